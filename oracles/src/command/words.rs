//! A command as stored files hold it: its words, which each release reads by its own rules.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Command, Stage};
use crate::error::Error;

#[derive(Serialize, Deserialize)]
pub(super) struct Words {
    /// Each stage's `NAME=value` words, launcher, program and arguments.
    stages: Vec<Vec<String>>,
    folder: PathBuf,
    /// The word that names the input, which an unknown compiler's words may leave in doubt.
    input: Option<String>,
}

impl From<Command> for Words {
    fn from(command: Command) -> Words {
        let words = |stage: &Stage| {
            let variables = stage.env.iter().map(|(name, value)| format!("{name}={value}"));
            variables.chain(stage.launcher.clone()).chain(stage.words()).collect()
        };
        Words {
            stages: command.stages.iter().map(words).collect(),
            input: command.input().map(str::to_owned),
            folder: command.folder,
        }
    }
}

impl TryFrom<Words> for Command {
    type Error = Error;

    fn try_from(words: Words) -> Result<Command, Error> {
        Command::of_stages(words.stages, words.folder, words.input.as_ref().map(Path::new))
    }
}
