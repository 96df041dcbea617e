//! The flags of `triage`.

/// Sort many failures into bugs, and say which are new
#[derive(clap::Args)]
pub(super) struct Triage {}

impl Triage {
    pub(super) fn run(self) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("`triage` is not part of this build")
    }
}
