//! Commands that ask a compiler about its own work, made from the one that has it compile.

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
