//! LLVM bitcode and DXIL containers as text and back, through the user's own LLVM or DXC.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use oracles::command::Command;
use oracles::dxc::{self, Program};
use oracles::dxil::{self, Converter};
use oracles::process::{self, Process};
use oracles::text::decode;

use super::llvm_tools::{beside, names};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) enum Tools {
    Llvm { assembler: PathBuf, disassembler: PathBuf },
    Dxc(Box<Converter>),
}

impl Tools {
    /// The tools that can read `binary`, and write what the command's compiler can read.
    pub(super) fn of(command: &Command, binary: &[u8]) -> Result<Tools> {
        // Old bitcode may also be an old LLVM's own.
        let has_dxc = || command.stages[0].dxc_program(Program::Dxc, &command.folder).is_ok();
        if dxc::is_container(binary) || (dxil::is_old_bitcode(binary) && has_dxc()) {
            let converter =
                Converter::new(command, binary).context("cannot read a DXIL container")?;
            return Ok(Tools::Dxc(Box::new(converter)));
        }
        let compiler = command.stages[0].program_path(&command.folder)?;
        Ok(Tools::Llvm {
            assembler: find("llvm-as", &compiler)?,
            disassembler: find("llvm-dis", &compiler)?,
        })
    }

    pub(super) fn disassemble(&self, binary: &[u8]) -> Result<String> {
        match self {
            Tools::Llvm { disassembler, .. } => {
                match convert(Process::new(disassembler), binary)? {
                    Ok(text) => Ok(decode(&text)),
                    Err(why) => bail!("{} cannot read the input: {why}", disassembler.display()),
                }
            }
            Tools::Dxc(converter) => (converter.disassemble(binary)?)
                .map_err(|why| anyhow!("DXC cannot read the input as DXIL: {why}")),
        }
    }

    /// The binary, or else the assembler's complaint.
    pub(super) fn assemble(&self, text: &str) -> Result<Result<Vec<u8>, String>> {
        match self {
            // A module that is not valid can be the very thing that a compiler fails on.
            Tools::Llvm { assembler, .. } => {
                convert(Process::new(assembler).arg("-disable-verify"), text.as_bytes())
            }
            Tools::Dxc(converter) => Ok(converter.assemble(text)?),
        }
    }
}

/// Bitcode is tied to a version, so the compiler's own folder and suffix come first.
fn find(tool: &str, compiler: &Path) -> Result<PathBuf> {
    let on_path = || names(tool, compiler).find_map(|name| process::find(&name, Path::new(".")));
    beside(compiler, tool).map(PathBuf::from).or_else(on_path).with_context(|| {
        format!("bitcode needs {tool}, which is neither beside {} nor on PATH", compiler.display())
    })
}

fn convert(tool: Process, input: &[u8]) -> Result<Result<Vec<u8>, String>> {
    let cannot = "cannot write a temporary file";
    let folder = oracles::context().scratch()?;
    fs::write(folder.path().join("repro"), input).context(cannot)?;
    let tool = tool.args(["repro", "-o", "converted"]).folder(folder.path()).timeout(TIMEOUT);
    let finished = tool.run()?;
    if !finished.success() {
        return Ok(Err(format!("{} ({})", decode(&finished.stderr).trim_end(), finished.ending)));
    }
    Ok(Ok(fs::read(folder.path().join("converted")).context("cannot read a temporary file")?))
}
