//! LLVM bitcode as text and back, through the tools of the user's own LLVM.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use oracles::command::Command;
use oracles::process::{self, Process};
use oracles::text::decode;

use crate::interrupt;

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Tools {
    assembler: PathBuf,
    disassembler: PathBuf,
}

impl Tools {
    pub(super) fn beside(command: &Command) -> Result<Tools> {
        let compiler = command.stages[0].program_path(&command.folder)?;
        Ok(Tools {
            assembler: find("llvm-as", &compiler)?,
            disassembler: find("llvm-dis", &compiler)?,
        })
    }

    pub(super) fn disassemble(&self, bitcode: &[u8]) -> Result<String> {
        match convert(Process::new(&self.disassembler), bitcode)? {
            Ok(text) => Ok(decode(&text)),
            Err(why) => bail!("{} cannot read the input: {why}", self.disassembler.display()),
        }
    }

    /// The bitcode, or else the assembler's complaint.
    pub(super) fn assemble(&self, text: &str) -> Result<Result<Vec<u8>, String>> {
        // A module that is not valid can be the very thing that a compiler fails on.
        convert(Process::new(&self.assembler).arg("-disable-verify"), text.as_bytes())
    }
}

/// Bitcode is tied to a version, so the compiler's own folder and suffix (`-22`) come first.
fn find(tool: &str, compiler: &Path) -> Result<PathBuf> {
    let real = compiler.canonicalize().unwrap_or(compiler.to_owned());
    let (mut beside, mut on_path) = (Vec::new(), Vec::new());
    for program in [compiler, &real] {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let version = name.rsplit_once('-').map(|(_, version)| version);
        let version = version.filter(|it| it.starts_with(|first: char| first.is_ascii_digit()));
        let versioned = version.map(|version| format!("{tool}-{version}"));
        let names = versioned.iter().map(String::as_str).chain([tool]);
        beside.extend(names.map(|name| program.with_file_name(name).display().to_string()));
        on_path.extend(versioned);
    }
    let mut places = beside.iter().chain(&on_path).map(String::as_str).chain([tool]);
    places.find_map(|place| process::find(place, Path::new("."))).with_context(|| {
        format!("bitcode needs {tool}, which is neither beside {} nor on PATH", compiler.display())
    })
}

fn convert(tool: Process, input: &[u8]) -> Result<Result<Vec<u8>, String>> {
    let cannot = "cannot write a temporary file";
    let folder = tempfile::tempdir().context(cannot)?;
    fs::write(folder.path().join("repro"), input).context(cannot)?;
    let tool = tool.args(["repro", "-o", "converted"]).folder(folder.path()).timeout(TIMEOUT);
    let finished = tool.run(interrupt::flag())?;
    if !finished.success() {
        return Ok(Err(format!("{} ({})", decode(&finished.stderr).trim_end(), finished.ending)));
    }
    Ok(Ok(fs::read(folder.path().join("converted")).context("cannot read a temporary file")?))
}
