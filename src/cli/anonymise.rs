//! The flags of `anonymise`.

/// Hide a shader's names and comments without shrinking it
#[derive(clap::Args)]
pub(super) struct Anonymise {}

impl Anonymise {
    pub(super) fn run(self) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("`anonymise` is not part of this build")
    }
}
