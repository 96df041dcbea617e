//! The flags of `check`.

/// Run a command once, and print its verdict and signature
#[derive(clap::Args)]
pub(super) struct Check {}

impl Check {
    pub(super) fn run(self) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("`check` is not part of this build")
    }
}
