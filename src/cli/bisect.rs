//! The flags of `bisect`.

/// Find the commit, release or pass that brought a failure
#[derive(clap::Args)]
pub(super) struct Bisect {}

impl Bisect {
    pub(super) fn run(self) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("`bisect` is not part of this build")
    }
}
