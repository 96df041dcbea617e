//! Asks a compiler driver which programs it runs.

use anyhow::Result;
use oracles::Oracle;
use oracles::command::Command;
use oracles::compiler::IrCapture;

use super::Case;

impl Case {
    /// The jobs that clang-dxc would run, as stages. `None` for any other first stage.
    pub(crate) fn driver_jobs(&self, oracle: &Oracle) -> Result<Option<Command>> {
        if self.command.compiler().ir != Some(IrCapture::ClangDxc) {
            return Ok(None);
        }
        let mut asking = self.clone();
        asking.command.stages.truncate(1);
        asking.command.stages[0].push(&["-###"]);
        let log = asking.observe(oracle)?.log;
        let jobs: Vec<Vec<String>> =
            log.lines().filter(|line| line.starts_with(" \"")).filter_map(shlex::split).collect();
        let words = jobs.join(&"&&".to_owned());
        Ok((!jobs.is_empty())
            .then(|| Command::parse(&words, &self.command.folder, None))
            .transpose()?)
    }
}
