//! The best result so far, on disk: for the user to take, and for the same call to resume from.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use oracles::Oracle;
use serde::{Deserialize, Serialize};

use super::Options;
use crate::case::{Case, Source, Stored};
use crate::interrupt;
use crate::output::{OutputDir, digest, parse_versioned};
use crate::progress::Progress;

const FORMAT: u32 = 1;
const STATE: &str = "private/state.json";
const RESULTS: [&str; 3] = ["private", "share", "result.json"];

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
    ) -> Result<Self> {
        let goal = &options.goal;
        let patterns = goal.patterns().map(|(_, list)| list);
        let reference = goal.reference.as_ref().map(ToString::to_string);
        let texts: Vec<&str> = source.files.iter().map(|file| &*file.text).collect();
        let choices = (options.search.keep_valid, options.no_new_ub);
        let call = digest(&serde_json::to_vec(&(
            source.command.to_string(),
            texts,
            patterns,
            reference,
            &goal.test,
            choices,
        ))?);
        let saved = Saved { out, source: source.clone(), call };
        match saved.read::<serde::de::IgnoredAny>()? {
            Some(state) if state.call == saved.call => {}
            Some(_) => saved.set_aside().context("cannot set the earlier result aside")?,
            None => {
                let holds_files = |name: &&str| {
                    out.path(name).is_file()
                        || fs::read_dir(out.path(name)).is_ok_and(|it| {
                            it.flatten().any(|file| {
                                file.path().extension().is_none_or(|it| it != "partial")
                            })
                        })
                };
                if let Some(name) = RESULTS.into_iter().find(holds_files) {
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
        parse_versioned(&bytes, FORMAT)
            .map(Some)
            .with_context(|| format!("cannot read {}", path.display()))
    }

    fn set_aside(&self) -> std::io::Result<()> {
        let folders = (1..).map(|number| self.out.path(format!("earlier/{number}")));
        let folder = folders.into_iter().find(|it| !it.exists()).unwrap_or_default();
        fs::create_dir_all(&folder)?;
        // The state goes last, so that a kill in between leaves the rest known to be ours.
        let mut present = RESULTS.into_iter().rev().filter(|name| self.out.path(name).exists());
        present.try_for_each(|name| fs::rename(self.out.path(name), folder.join(name)))
    }

    /// The best of an earlier run of this call, if it still fails.
    pub(super) fn resume(&self, oracle: &Oracle, progress: &Progress) -> Result<Option<Case>> {
        let Some(state) = self.read::<Stored>()? else { return Ok(None) };
        let case = Case::restore(&self.source, state.best);
        if !case.confirm(oracle)? {
            progress.note("the earlier result no longer shows the failure; it is set aside");
            self.set_aside().context("cannot set the earlier result aside")?;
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

fn best_name(case: &Case) -> String {
    format!("private/best.{}", case.extension())
}
