//! DXIL containers and DXC's bitcode as text and back, through a resident library.

use std::path::Path;

use crate::command::Command;
use crate::dxc::{Program, is_container};
use crate::error::Result;
use crate::files::FileSet;
use crate::run::{self, Candidate, Detail, Files, Outcome, Pause, RunOptions};
use crate::text::decode;

/// Where a container has the hash that the validator signs it with. Unsigned, it is all zeros.
const HASH: std::ops::Range<usize> = 4..20;
/// Since LLVM 3.8, a block that identifies the producer comes before the module's.
const MODULE_FIRST: &[u8] = b"BC\xc0\xde\x21";

/// Whether the bytes are bitcode of LLVM 3.7 or before, as DXC's is.
pub fn is_old_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MODULE_FIRST)
}

/// Makes text of one binary, and turns any text into a binary of the same kind.
pub struct Converter {
    disassembler: Command,
    /// The commands that assemble. Each takes what the one before it wrote.
    assemblers: Vec<Command>,
}

impl Converter {
    /// A converter that uses the command's own library. If `original` is signed, so is all that is
    /// assembled, which means that it has passed validation.
    pub fn new(command: &Command, original: &[u8]) -> Result<Converter> {
        let step = |program, input: &str, args: &str| {
            let mut words = command.stages[0].dxc_program(program, &command.folder)?;
            words.extend(args.split(' ').map(|word| word.replace("{}", input)));
            Command::parse(&words, &command.folder, Some(Path::new(input)))
        };
        let mut assemblers = vec![match is_container(original) {
            true => step(Program::Dxa, "repro.ll", "{} -o out.dxil")?,
            false => step(Program::Dxopt, "repro.ll", "-o=out.bc {}")?,
        }];
        let has_hash = original.get(HASH).is_some_and(|hash| hash.iter().any(|&byte| byte != 0));
        if is_container(original) && has_hash {
            assemblers.push(step(Program::Dxv, "repro.dxil", "{} -o out.dxil")?);
        }
        let disassembler = step(Program::Dxc, "repro.dxil", "-dumpbin {} -Fc out.ll")?;
        Ok(Converter { disassembler, assemblers })
    }

    /// The text, or else the library's complaint.
    pub fn disassemble(&self, binary: &[u8]) -> Result<Converted<String>> {
        Ok(convert(&self.disassembler, binary.to_vec())?.map(|text| decode(&text)))
    }

    /// The binary, or else the library's complaint.
    pub fn assemble(&self, text: &str) -> Result<Converted<Vec<u8>>> {
        let mut bytes = text.as_bytes().to_vec();
        for step in &self.assemblers {
            match convert(step, bytes)? {
                Ok(converted) => bytes = converted,
                complaint => return Ok(complaint),
            }
        }
        Ok(Ok(bytes))
    }
}

type Converted<T> = std::result::Result<T, String>;

/// Runs a command that turns one file into another.
fn convert(command: &Command, input: Vec<u8>) -> Result<Converted<Vec<u8>>> {
    let files = Files::Given {
        files: &FileSet::of_one(command.input().unwrap_or_default(), input),
        needs: &[],
    };
    let options = RunOptions {
        pause: Some(Pause::BetweenRequests),
        ..RunOptions::new(Detail::Site).keeping_outputs()
    };
    let mut run = run::run(&Candidate { command, files }, &options)?;
    Ok(match run.outputs.pop() {
        Some((_, output)) if run.outcome == Outcome::Compiled => Ok(output),
        _ => Err(run.excerpt().trim().to_owned()),
    })
}
