//! Commands that ask a compiler about its own work, made from the one that has it compile.

use std::path::Path;

use super::{Command, Purpose, Role, paste};
use crate::compiler::IrCapture;
use crate::error::Result;

impl Command {
    /// The command that prints the preprocessed input, if the compiler's record says how.
    pub fn preprocessing(&self) -> Option<Command> {
        let (rewrite, mut printer) = (self.compiler().preprocess.as_ref()?, self.clone());
        printer.stages.truncate(1);
        printer.retain(|arg| {
            arg.role != Role::Output && rewrite.remove.iter().all(|it| it != arg.flag())
        });
        printer.stages[0].push(&rewrite.add);
        Some(printer)
    }

    /// The command with another first program, which is a file or else one of the same name in a folder.
    pub fn with_release(&self, release: &str) -> Option<Command> {
        let (mut command, name) = (self.clone(), self.stages[0].name());
        let places =
            [release.to_owned(), format!("{release}/bin/{name}"), format!("{release}/{name}")];
        let program = places.iter().find_map(|place| self.stages[0].find(place, Path::new(".")))?;
        command.stages[0].program = std::path::absolute(program).ok()?.display().to_string();
        Some(command)
    }

    /// The passes that the embedded compiler runs for this command, as `-Oconfig` lists them.
    pub fn embedded_passes(&self) -> &str {
        match self.stages[0].last_for(Purpose::PassList) {
            Some(list) => list.value(),
            None if self.stages[0].last_for(Purpose::NoOptimisation).is_some() => "legalize-hlsl",
            None => "legalize-hlsl,O",
        }
    }

    /// The command that has clang-dxc print the jobs that it would run. `None` for any other compiler.
    pub fn asking_for_jobs(&self) -> Option<Command> {
        let mut asking =
            Some(self.clone()).filter(|it| it.compiler().ir == Some(IrCapture::ClangDxc))?;
        asking.stages.truncate(1);
        asking.stages[0].push(&["-###"]);
        Some(asking)
    }

    /// The jobs in the log of [`Self::asking_for_jobs`]'s command, as stages.
    pub fn jobs_in(&self, log: &str) -> Result<Option<Command>> {
        let lines = log.lines().filter(|line| line.starts_with(" \""));
        let jobs: Vec<Vec<String>> =
            lines.filter_map(|line| paste::split_literally(line).ok()).collect();
        (!jobs.is_empty())
            .then(|| Command::parse(&jobs.join(&"&&".to_owned()), &self.folder, None))
            .transpose()
    }
}
