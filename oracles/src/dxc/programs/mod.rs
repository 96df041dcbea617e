//! DXC's programs, which are thin fronts for its library. Each stand-in here prints the words and
//! gives the status of the real program, so that a failure found here shows there too.

mod dxc;
mod ir;
mod options;

use std::fs;
use std::io::{self, Write};

use super::com::Hresult;
use super::library::{Blob, Library};
use super::{DisassembleSpirv, Program};

/// Why a program gives up.
enum Failure {
    /// An HRESULT, for which each program has its own words.
    Code(Hresult),
    Message(String),
}

impl From<Hresult> for Failure {
    fn from(code: Hresult) -> Failure {
        Failure::Code(code)
    }
}

/// Runs the program that the first word names, or else dxc, and gives its exit status.
pub(super) fn run(library: &Library, words: &[String], spirv: DisassembleSpirv) -> i32 {
    let (program, args) = Program::split(words);
    let result = match program {
        Program::Dxc => dxc::run(library, args, spirv),
        Program::Dxopt => ir::dxopt(library, args).map(|()| 0),
        Program::Dxv => ir::dxv(library, args).map(|()| 0),
        Program::Dxa => ir::dxa(library, args).map(|()| 0),
    };
    result.unwrap_or_else(|failure| {
        let message = match (failure, program) {
            (Failure::Message(message), _) => message,
            (Failure::Code(code), Program::Dxc) => format!("dxc failed : {}", dxc::explain(code)),
            (Failure::Code(code), Program::Dxopt) => coded("Operation", code),
            (Failure::Code(code), Program::Dxv) => coded("Validation", code),
            (Failure::Code(code), Program::Dxa) => coded("Assembly", code),
        };
        if program == Program::Dxc {
            complain(&message)
        } else {
            print(&message)
        }
        1
    })
}

fn coded(step: &str, Hresult(code): Hresult) -> String {
    format!("{step} failed - error code {code:#010x}.")
}

/// Prints a text, and ignores a closed stream.
fn print(text: &str) {
    if !text.is_empty() {
        writeln!(io::stdout(), "{text}").ok();
    }
}

fn complain(text: &str) {
    if !text.is_empty() {
        writeln!(io::stderr(), "{text}").ok();
    }
}

fn read(library: &Library, path: &str) -> Result<Blob, Failure> {
    fs::metadata(path).map_err(|cause| Failure::Message(format!("{cause} {path}")))?;
    Ok(library.read(path)?)
}

fn write(path: &str, contents: impl AsRef<[u8]>) -> Result<(), Failure> {
    fs::write(path, contents).map_err(|cause| Failure::Message(format!("{cause} {path}")))
}
