//! The programs that work on DXC's IR: dxopt runs passes, dxv validates, and dxa assembles.

use super::{Failure, print, read, write};
use crate::dxc::com::Hresult;
use crate::dxc::is_container;
use crate::dxc::library::{Blob, Library, Operation};

/// `dxopt [-o=OUTPUT] INPUT PASS...`
pub(super) fn dxopt(library: &Library, args: &[String]) -> Result<(), Failure> {
    let output = args.first().and_then(|first| first.strip_prefix("-o="));
    let Some((input, passes)) = args[usize::from(output.is_some())..].split_first() else {
        return Err(Failure::Message("usage: dxopt [-o=OUTPUT] INPUT PASS...".into()));
    };
    let (bitcode, printed) = library.optimise(&read(library, input)?, passes)?;
    print(&printed);
    output.map_or(Ok(()), |path| write(path, bitcode.bytes()))
}

/// `dxv INPUT [-o SIGNED]`
pub(super) fn dxv(library: &Library, args: &[String]) -> Result<(), Failure> {
    let (input, output) = input_and_output("dxv", args)?;
    let mut container = read(library, input)?;
    let was_container = is_container(container.bytes());
    if !was_container {
        container = result_of(library.assemble(&container)?)?;
    }
    succeeded(&library.validate(&mut container)?)?;
    match output {
        Some(path) if was_container => write(path, container.bytes())?,
        Some(_) => print("Source was not a DxilContainer, no output file written."),
        None => {}
    }
    print("Validation succeeded.");
    Ok(())
}

/// `dxa INPUT [-o OUTPUT]`. As with the real dxa, IR that does not parse still gives status 0.
pub(super) fn dxa(library: &Library, args: &[String]) -> Result<(), Failure> {
    let (input, output) = input_and_output("dxa", args)?;
    let assembled = library.assemble(&read(library, input)?)?;
    if !assembled.errors.is_empty() {
        print(&format!("Errors or warnings:\n{}", assembled.errors));
    }
    let Ok(container) = result_of(assembled) else {
        print("Assembly failed.");
        return Ok(());
    };
    print("Assembly succeeded.");
    let default = format!("{}.dxbc", input.strip_suffix(".bc").unwrap_or(input));
    write(output.unwrap_or(&default), container.bytes())
}

fn input_and_output<'a>(
    program: &str,
    args: &'a [String],
) -> Result<(&'a str, Option<&'a str>), Failure> {
    let words: Vec<&str> = args
        .iter()
        .flat_map(|word| word.strip_prefix("-o=").map_or(vec![&**word], |path| vec!["-o", path]))
        .collect();
    match words[..] {
        [input] => Ok((input, None)),
        [input, "-o", output] | ["-o", output, input] => Ok((input, Some(output))),
        _ => Err(Failure::Message(format!("usage: {program} INPUT [-o OUTPUT]"))),
    }
}

fn succeeded(operation: &Operation) -> Result<(), Failure> {
    Hresult::check(operation.status).map_err(|code| match operation.errors.as_str() {
        "" => Failure::Code(code),
        errors => Failure::Message(errors.to_owned()),
    })
}

fn result_of(operation: Operation) -> Result<Blob, Failure> {
    succeeded(&operation)?;
    Ok(operation.result.ok_or(Hresult::NULL_POINTER)?)
}
