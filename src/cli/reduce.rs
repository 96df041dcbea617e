//! The flags of `reduce`.

/// Shrink a failing shader or IR to a tiny reproducer that is safe to post
#[derive(clap::Args)]
pub(super) struct Reduce {}

impl Reduce {
    pub(super) fn run(self) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("`reduce` is not part of this build")
    }
}
