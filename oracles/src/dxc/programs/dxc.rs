//! dxc itself: compiles, preprocesses or disassembles, and writes the files that its flags name.

use std::path::Path;

use super::options::DxcArguments;
use super::{Failure, complain, print, read, write};
use crate::dxc::DisassembleSpirv;
use crate::dxc::com::Hresult;
use crate::dxc::library::{Blob, Compilation, Extra, Library};

/// Jobs of the real program that are not done here. None of them compiles a shader.
const UNSUPPORTED: [&str; 7] = [
    "link",
    "recompile",
    "extractrootsignature",
    "verifyrootsignature",
    "getprivate",
    "external",
    "external-fn",
];
/// dxc refuses a shorter file, which could not hold the magic number of a binary.
const SHORTEST_INPUT: usize = 4;
const BYTES_PER_HEADER_LINE: usize = 12;

pub(super) fn run(
    library: &Library,
    args: &[String],
    spirv: DisassembleSpirv,
) -> Result<i32, Failure> {
    let options = DxcArguments::parse(args, Path::is_file).map_err(|why| refusal(&why))?;
    if options.has("-version") {
        print(&format!("{}: {}", library.name, library.version()?));
        return Ok(0);
    }
    if let Some(flag) = UNSUPPORTED.iter().find(|flag| options.has(flag)) {
        return Err(refusal(&format!("-{flag} needs the dxc program, and not only its library.")));
    }
    let input = options.input.ok_or_else(|| refusal("Required input file argument is missing."))?;
    let dxc = Dxc { library, source: read(library, input)?, input, options, spirv };
    if dxc.options.has("P") {
        dxc.preprocess().map(|()| 0)
    } else if dxc.options.has("dumpbin") {
        dxc.write_program(&dxc.source).map(|()| 0)
    } else {
        dxc.compile()
    }
}

/// What dxc says for a call that failed without a message.
pub(super) fn explain(code: Hresult) -> String {
    let words = match (code, code.0 as u32) {
        (Hresult::OUT_OF_MEMORY, _) => "Out of Memory.",
        (Hresult::INVALID_ARGUMENT, _) => "Invalid argument.",
        (_, 0x80aa_000d) => "Invalid DXIL container.",
        (_, 0x80aa_000e) => "DXIL container is missing DXIL part.",
        (_, 0x80aa_001b) => "Internal Compiler Error - LLVM Fatal Error!",
        (_, 0x80aa_001c) => "Internal Compiler Error - UNREACHABLE executed!",
        (_, 0x80aa_001d) => "Internal Compiler Error - Cast of incompatible type!",
        (_, other) => return format!("error code {other:#010x}."),
    };
    words.to_owned()
}

fn refusal(why: &str) -> Failure {
    Failure::Message(format!("dxc failed : {why}"))
}

struct Dxc<'a> {
    library: &'a Library,
    options: DxcArguments<'a>,
    input: &'a str,
    source: Blob,
    spirv: DisassembleSpirv,
}

impl Dxc<'_> {
    /// Preprocesses the input. The real program gives status 0 even if this fails.
    fn preprocess(&self) -> Result<(), Failure> {
        let done = self.library.preprocess(&self.source, self.input, &self.options.for_library)?;
        complain(&done.errors);
        match done.result.filter(|_| done.status >= 0) {
            Some(text) => write(&self.path_or("Fi", "i"), self.library.text(&text)?),
            None => Ok(()),
        }
    }

    /// Compiles the input, and gives the exit status, which is the compilation's HRESULT.
    fn compile(&self) -> Result<i32, Failure> {
        let (library, options) = (self.library, &self.options);
        let profile =
            options.value("T").ok_or_else(|| refusal("Target profile argument is missing"))?;
        if self.source.bytes().len() < SHORTEST_INPUT {
            return Err(Hresult::INVALID_ARGUMENT.into());
        }
        let mut args = options.for_library.clone();
        let profile = promote(profile, &mut args);
        let done = library.compile(&Compilation {
            source: &self.source,
            name: self.input,
            entry: self.entry(),
            profile: &profile,
            args: &args,
            has_pdb: options.has("Fd"),
        })?;
        // The real program has checked the flags before the library sees them.
        if Hresult(done.status) == Hresult::INVALID_ARGUMENT && !done.errors.starts_with("Internal")
        {
            return Err(refusal(&done.errors));
        }
        match options.value("Fe") {
            Some(path) => write(path, &done.errors)?,
            None if done.status < 0 || !options.has("no-warnings") => complain(&done.errors),
            None => {}
        }
        let Some(result) = &done.result else { return Ok(done.status) };
        if options.has("MF") || options.has("MD") {
            write(&self.path_or("MF", "d"), library.text(result)?)?;
        } else if ["M", "Odump", "ast-dump", "ast-dump-implicit"]
            .iter()
            .any(|flag| options.has(flag))
        {
            print(&library.text(result)?);
        } else if done.status >= 0 {
            self.write_program(result)?;
            let extras = [
                ("Fd", Extra::Pdb),
                ("Fre", Extra::Reflection),
                ("Frs", Extra::RootSignature),
                ("Fsh", Extra::Hash),
            ];
            for (flag, kind) in extras {
                let Some(path) = options.value(flag) else { continue };
                let Some((blob, own_name)) = library.extra(&done, kind) else { continue };
                let name = if path.ends_with(['/', '\\']) { own_name.as_str() } else { "" };
                write(&format!("{path}{name}"), blob.bytes())?;
            }
        }
        Ok(done.status)
    }

    /// Writes the compiled program. Its listing goes to stdout unless a flag names a file.
    fn write_program(&self, program: &Blob) -> Result<(), Failure> {
        let [object, listing, header] = ["Fo", "Fc", "Fh"].map(|flag| self.options.value(flag));
        if let Some(path) = object {
            write(path, program.bytes())?;
        }
        if listing.or(header).is_none() && (object.is_some() || self.options.has("Fd")) {
            return Ok(());
        }
        let text = self.disassemble(program)?;
        if let Some(path) = header {
            let default = format!("g_{}", self.entry());
            write(
                path,
                c_header(&text, self.options.value("Vn").unwrap_or(&default), program.bytes()),
            )?;
        }
        match listing {
            Some(path) => write(path, text)?,
            None if header.is_none() => print(&text),
            None => {}
        }
        Ok(())
    }

    fn disassemble(&self, program: &Blob) -> Result<String, Failure> {
        if self.options.has("spirv") {
            let why = "Internal Compiler Error - unable to disassemble generated SPIR-V.";
            (self.spirv)(program.bytes()).ok_or_else(|| refusal(why))
        } else if self.options.value("T").is_some_and(|profile| profile.starts_with("rootsig_")) {
            Ok("Disassembly failed".into())
        } else {
            Ok(self.library.disassemble(program)?)
        }
    }

    fn entry(&self) -> &str {
        self.options.value("E").unwrap_or("main")
    }

    /// The flag's value, or else the input's path with this extension.
    fn path_or(&self, flag: &str, extension: &str) -> String {
        let default = || Path::new(self.input).with_extension(extension).display().to_string();
        self.options.value(flag).map_or_else(default, str::to_owned)
    }
}

/// Promotes a profile of shader model 4 or 5 to 6.0. Before 5.1, it keeps fxc's registers.
fn promote(profile: &str, args: &mut Vec<String>) -> String {
    let Some((stage, model @ ("4_0" | "4_1" | "5_0" | "5_1"))) = profile.split_once('_') else {
        return profile.to_owned();
    };
    complain("warning: Promoting older shader model profile to 6.0 version.");
    if model != "5_1" {
        args.push("-flegacy-resource-reservation".into());
    }
    format!("{stage}_6_0")
}

fn c_header(listing: &str, variable: &str, program: &[u8]) -> String {
    let line = |bytes: &[u8]| {
        bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", ")
    };
    let lines = program.chunks(BYTES_PER_HEADER_LINE).map(line).collect::<Vec<_>>().join(",\n  ");
    format!("#if 0\n{listing}\n#endif\n\nconst unsigned char {variable}[] = {{\n  {lines}\n}};\n")
        .replace('\n', "\r\n")
}
