//! The best result so far, on disk: for the user to take, and for the same call to resume from.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use oracles::Oracle;
use serde::{Deserialize, Serialize};

use super::Options;
use crate::case::{Case, Source, Stored};
use crate::output::{Job, OutputDir, digest};
use crate::progress::Progress;
use crate::{interrupt, stored};

const FORMAT: u32 = 2;
const STATE: &str = "private/state.json";
/// The state is in the last, so that a kill while they are set aside leaves the rest known as ours.
const FOLDERS: [&str; 2] = ["share", "private"];

/// The job, which keeps `anonymise` from replacing a reduction of the same command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Reduce,
    Anonymise,
}

#[derive(Serialize, Deserialize)]
struct State<T> {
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
        options: &Options,
        purpose: Purpose,
    ) -> Result<Self> {
        let call = name_of_call(source, options, purpose, false)?;
        let call_with_old_flag = name_of_call(source, options, purpose, true)?;
        let saved = Saved { out, source: source.clone(), call };
        match saved.read::<serde::de::IgnoredAny>()? {
            Some(state) if [&saved.call, &call_with_old_flag].contains(&&state.call) => {}
            Some(_) => out.set_aside(Job::Reduce, &FOLDERS)?,
            None => {
                let holds_files = |name: &&str| {
                    out.path(name).is_file() && Job::of_result(&out.path(name)).is_none()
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

    fn read<T: serde::de::DeserializeOwned>(&self) -> Result<Option<State<T>>> {
        let path = self.out.path(STATE);
        let Ok(bytes) = fs::read(&path) else { return Ok(None) };
        stored::parse(&bytes, FORMAT)
            .map(Some)
            .with_context(|| format!("cannot read {}", path.display()))
    }

    /// The best of an earlier run of this call.
    pub(super) fn best(&self) -> Result<Option<Case>> {
        Ok(self.read::<Stored>()?.map(|state| Case::restore(&self.source, state.best)))
    }

    /// The same, if it still fails.
    pub(super) fn resume(&self, oracle: &Oracle, progress: &Progress) -> Result<Option<Case>> {
        let Some(case) = self.best()? else { return Ok(None) };
        if !case.confirm(oracle)? {
            progress.note("the earlier result no longer shows the failure; it is set aside");
            self.out.set_aside(Job::Reduce, &FOLDERS)?;
            return Ok(None);
        }
        progress.note(&format!("resuming from {} tokens", case.tokens()));
        Ok(Some(case))
    }

    pub(super) fn keep(&self, case: &Case) -> Result<()> {
        let state = State { format: FORMAT, call: self.call.clone(), best: case.store() };
        self.out.write(STATE, serde_json::to_vec(&state)?)?;
        for (index, (name, bytes)) in case.files(case.text())?.into_iter().enumerate() {
            self.out.write(
                if index == 0 { best_name(case) } else { format!("private/{name}") },
                bytes,
            )?;
        }
        Ok(())
    }

    /// Adds to an error where the work so far is.
    pub(super) fn explain(&self, error: anyhow::Error, case: &Case) -> anyhow::Error {
        let cause =
            if interrupt::requested() { "interrupted".into() } else { format!("{error:#}") };
        let best = self.out.path(best_name(case));
        anyhow!("{cause}\nThe best so far is in {}. The same call resumes from it.", best.display())
    }
}

/// Stopped reductions are found by this, so it must stay the same from release to release.
/// `--keep-valid` was a part of it before it became the default.
fn name_of_call(
    source: &Source,
    options: &Options,
    purpose: Purpose,
    with_old_flag: bool,
) -> Result<String> {
    let (goal, mut command) = (&options.criteria.goal, source.command.clone());
    if goal.script().is_some_and(|script| script.program == *command.stages[0].program) {
        command.stages[0].program = "test.sh".into();
    }
    let texts: Vec<&str> = source.files.iter().map(|file| &*file.text).collect();
    let mut call = serde_json::to_vec(&(
        command.to_string(),
        texts,
        goal.patterns().map(|(_, list)| list),
        options.criteria.reference.as_ref().map(ToString::to_string),
        goal.script(),
        (with_old_flag, options.no_new_ub),
    ))?;
    if !options.search.keep_valid {
        call.extend(b"smallest");
    }
    if let Some(second) = &options.valid_with {
        call.extend(second.to_string().into_bytes());
    }
    call.extend(options.criteria.execution.iter().flat_map(|it| it.identity()));
    if purpose == Purpose::Anonymise {
        call.extend(b"anonymise");
    }
    Ok(digest(&call))
}

fn best_name(case: &Case) -> String {
    format!("private/best.{}", case.extension())
}
