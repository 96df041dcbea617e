//! What a command ran with, which decides whether its pass says anything about an earlier failure.

use std::path::Path;
use std::time::Duration;

use oracles::command::Command;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Conditions {
    /// Stands for what counted as a failure. Empty for the default: any crash, hang or invalid output.
    pub criteria: String,
    /// Whether a test script ran in place of the compiler.
    pub is_script: bool,
    /// The digest of that script, unless a shard or a history is too old to have it.
    pub script: Option<String>,
    /// The limits of a run, in time and in bytes.
    pub timeout: Option<Duration>,
    pub memory: Option<u64>,
    /// Each stage's program. Empty for a log and for a caught compile, which have only one compiler.
    pub programs: Vec<Program>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Program {
    /// The program as the command names it.
    word: String,
    path: String,
}

impl Program {
    pub(super) fn all_of(command: &Command) -> Vec<Program> {
        let programs = command.stages.iter().map(|stage| {
            let path = stage.program_path(&command.folder).unwrap_or_default();
            let path = oracles::files::normal(&path).display().to_string();
            Program { word: stage.program.clone(), path }
        });
        programs.collect()
    }

    /// A build in another place takes over only once the earlier one is gone.
    fn succeeds(&self, earlier: &Program) -> bool {
        self.word == earlier.word || self.path == earlier.path || !Path::new(&earlier.path).exists()
    }
}

impl Conditions {
    /// Whether a run with these conditions could show a failure that was seen with `earlier`.
    pub(super) fn could_show(&self, earlier: &Conditions) -> bool {
        let is_edited =
            self.script.as_ref().zip(earlier.script.as_ref()).is_some_and(|(a, b)| a != b);
        !is_edited && self.carries_on(earlier)
    }

    /// Whether these are the compiler and the criteria of `earlier`, but for edits of a script.
    pub(super) fn carries_on(&self, earlier: &Conditions) -> bool {
        // Whatever else a night looks for, a compiler that crashes does not pass.
        let looks_for_it =
            self.criteria == earlier.criteria || earlier.criteria.is_empty() && !self.is_script;
        let mut programs = self.programs.iter().zip(&earlier.programs);
        looks_for_it && programs.all(|(now, then)| now.succeeds(then))
    }

    /// The first program, as the command names it.
    pub(super) fn program(&self) -> Option<&str> {
        Some(&self.programs.first()?.word)
    }

    /// Tells apart the runs of one command with several compilers or criteria.
    pub(super) fn name(&self) -> String {
        let words = self.programs.iter().map(|program| &*program.word);
        Vec::from_iter(words.chain([&*self.criteria])).join(" ")
    }
}
