//! Makes SPIR-V of DXIL with dxil-spirv, the translator of Proton's Direct3D 12.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Container, symbols};
use crate::context::context;
use crate::error::{Error, Result, cannot};
use crate::process::{self, Process};
use crate::text::decode;

pub const TRANSLATOR: &str = "dxil-spirv";
/// Raw and structured buffers become storage buffers, a typed one has the channels that it is given,
/// and a discarded pixel goes on helping its quad, as in Direct3D.
const FLAGS: [&str; 4] =
    ["--ssbo-uav", "--ssbo-srv", "--typed-uav-read-without-format", "--enable-shader-demote"];

#[derive(Clone)]
pub struct Translator {
    program: String,
}

impl Translator {
    /// The program that the user has named, or else the one on PATH, which only DXIL needs.
    pub fn new(named: Option<String>) -> Result<Translator> {
        let Some(named) = named else { return Ok(Translator { program: TRANSLATOR.into() }) };
        let found = find(&named).ok_or(Error::NoSuchProgram(named))?;
        Ok(Translator { program: found.display().to_string() })
    }

    /// The program's file, if there is one.
    pub fn path(&self) -> Option<PathBuf> {
        find(&self.program)
    }

    /// The module, or else why the translator has made none.
    pub fn translate(&self, container: Container) -> Result<std::result::Result<Vec<u8>, String>> {
        let program = self.path().ok_or_else(|| {
            Error::BadCommand(format!(
                "DXIL runs through {TRANSLATOR}, which is not on PATH; name it with --dxil-spirv, or \
                 have the compiler write SPIR-V"
            ))
        })?;
        let folder = context().scratch()?;
        let [input, output] = ["in.dxil", "out.spv"].map(|name| folder.path().join(name));
        let repaired = symbols::remove(container.bitcode);
        // The names tell whether two compilers have given a resource the same register.
        let form = if repaired.is_some() { "--raw-llvm" } else { "--use-reflection-names" };
        fs::write(&input, repaired.as_deref().unwrap_or(container.bytes))
            .map_err(cannot("write a temporary file"))?;
        let process = Process::new(program).arg(&input).arg("--output").arg(&output);
        let process = process.args(FLAGS).arg(form).folder(folder.path());
        let finished = process.timeout(context().settings().timeout).run()?;
        let module = fs::read(output).ok().filter(|_| finished.success());
        Ok(module.ok_or_else(|| {
            let log = decode(&finished.stderr);
            let error = log.lines().find_map(|line| line.strip_prefix("[ERROR]: "));
            match error {
                Some(error) => {
                    format!("{TRANSLATOR} cannot translate it: {}", error.trim_end_matches('.'))
                }
                None => format!("{TRANSLATOR} makes no module of it ({})", finished.ending),
            }
        }))
    }
}

fn find(program: &str) -> Option<PathBuf> {
    std::path::absolute(process::find(program, Path::new("."))?).ok()
}
