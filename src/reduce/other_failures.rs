//! Keeps a shader for each other failure that a search meets, since that is a bug too. The shaders
//! have the original's names, so they are private.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use oracles::command::{Role, map_list, quote};
use oracles::run::Detail;
use oracles::signature::Signature;
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::output::{OutputDir, read_text};
use crate::problem::retry::Patience;
use crate::problem::{Effort, Input, Problem};

/// A compiler that corrupts its heap fails in a new way on nearly every try.
const MOST: usize = 10;
/// A shader that shows the wanted failure in one of so many runs has no other bug.
const RUNS: u32 = 3;
const RECORD: &str = "failure.json";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OtherFailure {
    pub title: String,
    signature: Signature,
    /// The shader that shows the failure.
    file: PathBuf,
    /// The line for a shell that reduces the shader.
    pub command: String,
}

pub(super) struct OtherFailures<'a> {
    out: &'a OutputDir,
    kept: Mutex<Vec<OtherFailure>>,
}

fn folder(number: usize) -> PathBuf {
    Path::new("private").join(format!("other-{number}"))
}

impl<'a> OtherFailures<'a> {
    /// Starts with the failures that a stopped run of the same call has kept.
    pub(super) fn open(out: &'a OutputDir) -> Self {
        let read = |number| {
            serde_json::from_str(&read_text(&out.path(folder(number).join(RECORD))).ok()?).ok()
        };
        OtherFailures { out, kept: Mutex::new((1..=MOST).map_while(read).collect()) }
    }

    pub(super) fn list(&self) -> Vec<OtherFailure> {
        self.kept.lock().expect("no holder panics").clone()
    }

    /// Keeps a case, if plain runs of it show a failure that is neither wanted nor kept yet.
    pub(super) fn keep(&self, problem: &Problem, case: &Case) -> Result<()> {
        let mut kept = self.kept.lock().expect("no holder panics");
        if kept.len() == MOST {
            return Ok(());
        }
        let patience = Patience { other_failures: RUNS, ..Patience::of_passes(1) };
        let tried = problem.test(Input::Case(case), Effort::Repeat(patience, Detail::Stack))?;
        // One function may fault at several instructions, and a reader could not tell those apart.
        let is_new = |seen: &&Signature| {
            let is_named_alike = |old: &OtherFailure| old.title == seen.title() && !seen.is_weak();
            !kept.iter().any(|old| old.signature.same_in_build(seen) || is_named_alike(old))
        };
        let Some(signature) = tried.other_failure().filter(is_new).cloned() else { return Ok(()) };
        let number = kept.len() + 1;
        let home = self.out.path(folder(number));
        for (name, bytes) in case.files()?.files {
            self.out.write(home.join(name), bytes)?;
        }
        let failure = OtherFailure {
            title: signature.title(),
            signature,
            file: home.join(case.name()),
            command: reduce_line(case, &home, &self.out.path(format!("other-{number}")))?,
        };
        self.out.write(home.join(RECORD), serde_json::to_vec_pretty(&failure)?)?;
        kept.push(failure);
        Ok(())
    }
}

/// The call of `reduce` for a case whose files are in `home`.
fn reduce_line(case: &Case, home: &Path, output: &Path) -> Result<String> {
    let mut command = case.command.clone();
    for arg in command.args_mut().filter(|arg| matches!(arg.role, Role::Input | Role::Linked)) {
        arg.set_value(&map_list(arg.value(), |name| home.join(name).display().to_string()));
    }
    let words = match &command.stages[..] {
        _ if command.folder != std::env::current_dir()? => {
            quote(&format!("cd {} && {command}", quote(&command.folder.to_string_lossy())))
        }
        [only] if only.env.is_empty() => command.to_string(),
        _ => quote(&command.to_string()),
    };
    Ok(format!("shaderbug reduce -o {} -- {words}", quote(&output.to_string_lossy())))
}
