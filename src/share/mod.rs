//! Turns a failing case into `share/`, which is safe to post, and `private/`, which explains it.

mod inspect;
mod owner;
mod rename;
mod report;
mod scrub;

use std::fs;

use anyhow::{Context, Result};
use oracles::Oracle;
use serde::Serialize;

pub(crate) use self::inspect::Finding;
use self::inspect::Inspector;
use crate::case::{Case, Files};
use crate::output::OutputDir;
use crate::progress::Progress;

/// Stands in a log for a private word.
const MASK: &str = "<private>";

#[derive(Clone, Default)]
pub(crate) struct Privacy {
    pub keep_names: bool,
    /// Whether there is a failure, which is what lets constants be replaced safely.
    pub has_failure: bool,
    /// Replace constants even so.
    pub constants: bool,
    pub deny: Vec<String>,
    pub allow: Vec<String>,
    /// What a bisection found, as a sentence for the report.
    pub origin: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Published {
    /// False if something private survived, so that `share/` was not written.
    pub shared: bool,
    pub anonymised: bool,
    pub survivors: Vec<Finding>,
    /// The longest run of tokens that the result has in common with the original.
    pub longest_shared_run: usize,
    /// The command and the code, as they are shared.
    #[serde(skip)]
    pub test: Test,
}

/// A reproducer that has passed the audit.
#[derive(Clone, Default)]
pub(crate) struct Test {
    pub name: String,
    pub syntax: &'static str,
    pub command: String,
    pub text: String,
}

/// `ir` is a second reproducer to put beside the first. Returns the case as it is shared.
pub(crate) fn publish(
    case: &Case,
    oracle: Option<&Oracle>,
    privacy: &Privacy,
    ir: Option<&Test>,
    out: &OutputDir,
    progress: &Progress,
) -> Result<(Case, Published)> {
    progress.status("anonymising");
    let inspector = Inspector::new(case, privacy);
    let hidden = rename::hide(case, oracle, privacy, &inspector)?;
    let result = &hidden.case;
    let mut shown = result.command.clone();
    if oracle.is_some_and(|oracle| oracle.goal().script().is_some()) {
        shown.stages[0].program = "./test.sh".into();
    }
    for stage in shown.stages.iter_mut().filter(|_| !privacy.keep_names) {
        stage.program = inspector.public_name(stage);
    }
    let test = Test {
        name: result.name().to_owned(),
        syntax: result.format.syntax(),
        command: shown.to_string(),
        text: result.text().to_owned(),
    };
    let mut files = result.files(result.text())?;
    let script = format!(
        "#!/bin/sh\n# Run this in its own folder. COMPILER chooses the compiler.\n{}\n",
        shown.shell_script()
    );
    files.push(("repro.sh".into(), script.into()));
    files.extend(ir.map(|ir| (ir.name.clone(), ir.text.clone().into())));
    if let Some(oracle) = oracle.filter(|_| privacy.has_failure) {
        let report = report::write(result, &test, ir, oracle, privacy, &inspector)?;
        out.write("private/log.txt", report.raw_log)?;
        files.push(("report.md".into(), report.markdown.into()));
    }

    let verdict = inspector.inspect(result, &shown, &files, &hidden.kept, privacy);
    let shared = !verdict.findings.iter().any(|finding| finding.blocks);
    owner::write(case, &hidden.names, &verdict, privacy, out)?;
    replace_folder(out, if shared { files } else { Vec::new() }).context("cannot write share/")?;
    let published = Published {
        shared,
        anonymised: !privacy.keep_names,
        survivors: verdict.findings,
        longest_shared_run: verdict.longest_run.0,
        test,
    };
    Ok((hidden.case, published))
}

/// `share/` appears whole or not at all, and keeps nothing of an earlier run.
fn replace_folder(out: &OutputDir, files: Files) -> std::io::Result<()> {
    let (draft, share) = (out.path("private/share.partial"), out.path("share"));
    for folder in [&draft, &share].into_iter().filter(|it| it.exists()) {
        fs::remove_dir_all(folder)?;
    }
    if files.is_empty() {
        return Ok(());
    }
    fs::create_dir_all(&draft)?;
    files.iter().try_for_each(|(name, bytes)| fs::write(draft.join(name), bytes))?;
    fs::rename(draft, share)
}
