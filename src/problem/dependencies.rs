//! Learns what a problem's verdicts rest on, for a job that stores them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use oracles::command::{Arg, Command};

use super::Problem;
use crate::manifest::Dependencies;

impl Problem {
    /// The same question, which takes note of all that its runs on the user's files look up.
    pub(crate) fn recording(&self) -> Problem {
        self.derived(|problem| problem.lookups = Some(Arc::default()))
    }

    /// What the runs since `recording` rest on. Where the system does not tell, it is the files
    /// that the commands name, their includes, and the libraries beside their programs.
    pub(crate) fn dependencies(&self) -> Dependencies {
        let mut dependencies = match &self.lookups {
            Some(lookups) => lookups.lock().expect("no holder panics").clone(),
            None => {
                let mut unknown = Dependencies::default();
                unknown.add(None);
                unknown
            }
        };
        let programs = self.programs();
        if dependencies.is_partial {
            let script = self.goal().script().into_iter().flat_map(|script| &script.args);
            let commands = || [&self.command].into_iter().chain(&self.criteria.reference);
            let named = commands().flat_map(named_files).chain(script.map(PathBuf::from));
            let beside = programs.iter().flat_map(|program| libraries_beside(program));
            dependencies.paths.extend(named.filter(|path| path.is_file()).chain(beside));
        }
        dependencies.paths.extend(programs.into_iter().chain(self.symptom().libraries()));
        dependencies
    }

    /// What decides how the command is run, besides its words: its folder and its compilers' records.
    pub(crate) fn setting(&self) -> String {
        let commands = [&self.command].into_iter().chain(&self.criteria.reference);
        let compilers = commands.flat_map(|command| &command.stages).map(|stage| stage.compiler);
        let records = compilers.map(|record| (&record.name, &record.always_add, &record.log_flag));
        format!("{:?}", (&self.command.folder, Vec::from_iter(records), self.command.products()))
    }

    /// The programs of the command and of the reference, and any test script.
    pub(crate) fn programs(&self) -> Vec<PathBuf> {
        let commands = [&self.command].into_iter().chain(&self.criteria.reference);
        let stages = commands.flat_map(|command| {
            command.stages.iter().flat_map(|stage| stage.program_path(&command.folder))
        });
        stages.chain(self.goal().script().map(|script| script.program.clone())).collect()
    }
}

fn named_files(command: &Command) -> Vec<PathBuf> {
    let is_read = |arg: &&Arg| arg.role != oracles::command::Role::Output;
    let named = command.args().filter(is_read).map(|arg| command.folder.join(arg.value()));
    named.chain(crate::case::scan(command, &Default::default())).collect()
}

fn libraries_beside(program: &Path) -> Vec<PathBuf> {
    let entries = program.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
    let libraries = entries
        .filter(|entry| oracles::extension::is_library(&entry.file_name().to_string_lossy()));
    libraries.map(|entry| entry.path()).collect()
}
