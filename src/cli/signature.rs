//! The flags of `signature`.

/// Print the signature of each failure in saved logs
#[derive(clap::Args)]
pub(super) struct Signature {}

impl Signature {
    pub(super) fn run(self) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("`signature` is not part of this build")
    }
}
