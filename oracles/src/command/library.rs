//! Stages whose program is DXC's library, and the library that belongs to any other stage.

use std::path::{Path, PathBuf};

use super::launcher::is_wine;
use super::{Arg, Command, Stage};
use crate::dxc::{self, Program, needs_wine, stands_for};
use crate::error::{Error, Result, cannot};
use crate::extension::is_library;
use crate::process::{self, Process};

/// Where DXC's releases and build trees keep the library, seen from the folder of their programs.
const PLACES: [&str; 5] = [
    "dxcompiler.dll",
    "libdxcompiler.so",
    "../lib/libdxcompiler.so",
    "libdxcompiler.dylib",
    "../lib/libdxcompiler.dylib",
];

impl Stage {
    pub fn is_library(&self) -> bool {
        is_library(&self.program)
    }

    /// The host of this stage's library, without the arguments. Only a Windows program can load a
    /// DLL, so other systems run shaderbug.exe with Wine.
    pub(super) fn host_process(&self, library: &Path, folder: &Path) -> Result<Process> {
        let mut program =
            std::env::current_exe().map_err(cannot("find shaderbug's own executable"))?;
        let mut host = self.clone();
        if needs_wine(&self.program) {
            program.set_file_name("shaderbug.exe");
            if !program.is_file() {
                return Err(Error::BadCommand(format!(
                    "only a Windows program can load {}, so it needs Wine and shaderbug's Windows \
                     build, as {}",
                    self.name(),
                    program.display()
                )));
            }
            if !host.launcher.iter().any(|word| is_wine(word)) {
                host.launcher.push("wine".into());
            }
        }
        host.program = program.display().to_string();
        Ok(host.process(folder)?.arg(dxc::HOST).arg(library))
    }

    /// The stage as anyone can run it: one of DXC's own programs in place of its library.
    #[must_use]
    pub fn without_library(&self) -> Stage {
        let mut stage = self.clone();
        let first = self.args.first().map_or(&[][..], |arg| arg.words());
        if let Some(program) = stands_for(&self.program, first) {
            stage.args.drain(..usize::from(program != Program::Dxc));
            stage.launcher.retain(|word| !is_wine(word));
            stage.env.retain(|(name, _)| !name.starts_with("WINE"));
            stage.program = program.name().into();
        }
        stage
    }

    /// The words that run one of DXC's programs through the library of this stage's own build, or
    /// else of the dxc on `PATH`. DXC's releases come without most of those programs.
    pub fn dxc_program(&self, program: Program, folder: &Path) -> Result<Vec<String>> {
        let library = self.library(folder)?.display().to_string();
        let variables = self.env.iter().map(|(name, value)| format!("{name}={value}"));
        let mode = (program != Program::Dxc).then(|| program.name().to_owned());
        Ok(variables.chain(self.launcher.clone()).chain([library]).chain(mode).collect())
    }

    pub(crate) fn library(&self, folder: &Path) -> Result<PathBuf> {
        let own = self.program_path(folder)?;
        if self.is_library() {
            return Ok(own);
        }
        let programs = [own].into_iter().chain(process::find("dxc", folder));
        let linked = programs.flat_map(|path| [Some(path.clone()), path.canonicalize().ok()]);
        let mut places =
            linked.flatten().flat_map(|path| PLACES.map(|place| path.with_file_name(place)));
        places.find(|place| place.is_file()).ok_or_else(|| {
            Error::BadCommand(format!(
                "this needs dxcompiler.dll or libdxcompiler.so, which is neither with {} nor with a \
                 dxc on PATH",
                self.program
            ))
        })
    }
}

impl Command {
    /// Whether an argument of this stage is a pass without which a later stage gets no DXIL at all.
    /// A validator might then still say the same, but for no fault of the compiler's.
    pub(super) fn lowers_for_later_stage(&self, stage: usize, arg: &Arg) -> bool {
        stage + 1 < self.stages.len()
            && self.stages[stage].compiler.name == Program::Dxopt.name()
            && !dxc::is_optional_pass(arg.flag().split(',').next().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::command::Command;

    #[test]
    fn a_library_is_read_and_shown_as_the_program_that_it_stands_for() {
        let cases = [
            ("Engine/dxcompiler.dll a.hlsl /T cs_6_0", "dxc", "dxc a.hlsl /T cs_6_0"),
            ("DXCOMPILER_X.DLL a.hlsl", "dxc", "dxc a.hlsl"),
            ("lib/libdxcompiler.so.3.7 dxopt a.ll -gvn", "dxopt", "dxopt a.ll -gvn"),
            ("libdxcompiler.dylib dxv a.dxil", "dxv", "dxv a.dxil"),
            ("bin/dxopt a.ll -gvn", "dxopt", "bin/dxopt a.ll -gvn"),
            ("lib.so/dxc a.hlsl", "dxc", "lib.so/dxc a.hlsl"),
        ];
        for (line, compiler, shown) in cases {
            let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
            let command = Command::parse(&words, Path::new("."), None).unwrap();
            assert_eq!(command.compiler().name, compiler, "{line}");
            assert!(command.input().is_some_and(|input| input.starts_with("a.")), "{line}");
            assert_eq!(command.stages[0].without_library().words().join(" "), shown);
        }
    }
}
