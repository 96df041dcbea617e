//! The flags of `compile`.

/// Run the embedded HLSL to SPIR-V pipeline, with dxc's flags
#[derive(clap::Args)]
pub(super) struct Compile {}

impl Compile {
    pub(super) fn run(self) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("`compile` is not part of this build")
    }
}
