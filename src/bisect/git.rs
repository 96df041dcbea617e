//! Runs the `git` program, for all that libgit2 cannot do: worktrees, sparse and partial clones,
//! submodules and pathspecs.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, ensure};
use oracles::process::Process;
use oracles::text::decode;

/// Variables that git sets in its hooks. They would point a command at the user's own checkout.
const REDIRECTS: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// A process for which any git that it runs sees the repository of `folder`.
pub(super) fn within(process: Process, folder: &Path) -> Process {
    REDIRECTS.iter().fold(process.folder(folder), Process::env_remove)
}

/// Runs git, and gives its stdout. The user's hooks do not run.
pub(super) fn run(folder: &Path, args: &[impl AsRef<OsStr>]) -> Result<String> {
    let git = Process::new("git").args(["-c", "core.hooksPath=/dev/null"]).args(args);
    let finished = within(git, folder).env("GIT_TERMINAL_PROMPT", "0").run()?;
    let words: Vec<_> = args.iter().map(|it| it.as_ref().to_string_lossy()).collect();
    ensure!(
        finished.success(),
        "`git {}` failed: {}",
        words.join(" "),
        decode(&finished.stderr).trim()
    );
    Ok(decode(&finished.stdout))
}
