//! The best result so far, on disk: for the user to take, and for the same call to resume from.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use serde::{Deserialize, Serialize};

use super::ReduceOptions;
use crate::case::{Case, Source, Stored};
use crate::output::{JobKind, OutputDir, digest};
use crate::problem::Problem;
use crate::progress::Progress;
use crate::stored;

const FORMAT: u32 = 3;
const STATE: &str = "private/state.json";
/// The last folder holds the state, so a kill while setting them aside leaves the rest known.
const FOLDERS: [&str; 2] = ["share", "private"];

/// The job, which keeps `anonymise` from replacing a reduction of the same command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SavedJob {
    Reduce,
    Anonymise,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint<T> {
    format: u32,
    /// Stands for the command, the files and the options that change the result.
    call: String,
    best: T,
}

pub(super) struct Saved<'a> {
    out: &'a OutputDir,
    source: Arc<Source>,
    call: String,
}

impl<'a> Saved<'a> {
    /// Moves the result of any other call to `earlier/N`.
    pub(super) fn open(
        out: &'a OutputDir,
        source: &Arc<Source>,
        stated: &Problem,
        options: &ReduceOptions,
        job: SavedJob,
    ) -> Result<Self> {
        let call = name_of_call(source, stated.criteria(), options, job, false)?;
        let call_with_old_flag = name_of_call(source, stated.criteria(), options, job, true)?;
        let saved = Saved { out, source: source.clone(), call };
        match saved.read::<serde::de::IgnoredAny>()? {
            Some(state) if [&saved.call, &call_with_old_flag].contains(&&state.call) => {}
            Some(_) => out.set_aside(JobKind::Reduce, &FOLDERS)?,
            None => {
                let holds_files = |name: &&str| {
                    out.path(name).is_file() && JobKind::of_result(&out.path(name)).is_none()
                        || fs::read_dir(out.path(name)).is_ok_and(|it| {
                            it.flatten().any(|file| {
                                file.path().extension().is_none_or(|it| it != "partial")
                            })
                        })
                };
                if let Some(name) = FOLDERS.into_iter().chain(["result.json"]).find(holds_files) {
                    bail!(
                        "{} was not written by `reduce`; choose another folder with -o",
                        out.path(name).display()
                    );
                }
            }
        }
        Ok(saved)
    }

    fn read<T: serde::de::DeserializeOwned>(&self) -> Result<Option<Checkpoint<T>>> {
        let path = self.out.path(STATE);
        let Ok(bytes) = fs::read(&path) else { return Ok(None) };
        stored::parse(&bytes, FORMAT)
            .map(Some)
            .with_context(|| format!("cannot read {}", path.display()))
    }

    /// The `given` case or else the best of an earlier run of this call, if it still fails. It comes with
    /// the problem that it shows, since that run may have gone on to a simpler one.
    pub(super) fn resume(
        &self,
        given: Option<Case>,
        problem: &Problem,
        progress: &Progress,
    ) -> Result<Option<(Problem, Case)>> {
        let stored = self.read::<Stored>()?.map(|state| Case::restore(&self.source, state.best));
        let Some(case) = given.or(stored) else { return Ok(None) };
        let resumed = match problem.confirms(&case)? {
            true => Some((problem.clone(), case)),
            false => problem.symptom().simplify(problem, &case)?,
        };
        match &resumed {
            Some((_, case)) => progress.note(&format!("resuming from {} tokens", case.tokens())),
            None => {
                progress.note("the earlier result no longer shows the failure; it is set aside");
                self.out.set_aside(JobKind::Reduce, &FOLDERS)?;
            }
        }
        Ok(resumed)
    }

    pub(super) fn keep(&self, case: &Case) -> Result<()> {
        let state = Checkpoint { format: FORMAT, call: self.call.clone(), best: case.store() };
        self.out.write(STATE, serde_json::to_vec(&state)?)?;
        for (index, (name, bytes)) in case.files()?.files.into_iter().enumerate() {
            let name = if index == 0 { best_name(case) } else { format!("private/{name}") };
            self.out.publish(&name, bytes)?;
        }
        Ok(())
    }

    /// Adds to an error where the work so far is.
    pub(super) fn explain(&self, error: anyhow::Error, case: &Case) -> anyhow::Error {
        let cause = if oracles::context().is_cancelled() {
            "interrupted".into()
        } else {
            format!("{error:#}")
        };
        let best = self.out.path(best_name(case));
        anyhow!("{cause}\nThe best so far is in {}. The same call resumes from it.", best.display())
    }
}

/// Stopped reductions are found by this name, so it must stay the same from release to release. In
/// format 1, the call could have a flag for keeping validity, which is now the default.
fn name_of_call(
    source: &Source,
    criteria: &crate::problem::Criteria,
    options: &ReduceOptions,
    job: SavedJob,
    with_old_flag: bool,
) -> Result<String> {
    let (goal, mut command) = (&criteria.goal, source.command.clone());
    if goal.script().is_some_and(|script| script.program == *command.stages[0].program) {
        command.stages[0].program = "test.sh".into();
    }
    let texts: Vec<&str> = source.files.iter().map(|file| &*file.text).collect();
    let mut call = serde_json::to_vec(&(
        command.to_string(),
        texts,
        goal.patterns().map(|(_, list)| list),
        criteria.reference.as_ref().map(ToString::to_string),
        goal.script(),
        (with_old_flag, options.no_new_ub),
    ))?;
    if !options.keep_valid {
        call.extend(b"smallest");
    }
    if let Some(second) = &criteria.valid_with {
        call.extend(second.to_string().into_bytes());
    }
    call.extend(criteria.symptom.fingerprint());
    if job == SavedJob::Anonymise {
        call.extend(b"anonymise");
    }
    Ok(digest(&call))
}

fn best_name(case: &Case) -> String {
    format!("private/best.{}", case.extension())
}
