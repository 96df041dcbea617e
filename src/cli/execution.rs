//! The flags that say how a module is run, and `device-host`, the child that runs it.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use execution::{Buffers, Inputs, Slot, Tolerance};
use oracles::device::Device;
use oracles::dxil::Translator;

use crate::miscompile::{Miscompile, buffers};

#[derive(clap::Args)]
pub(super) struct Dispatch {
    /// The Vulkan device, by its number or a part of its name [default: the first]
    #[arg(long, value_name = "DEVICE")]
    device: Option<String>,
    /// How many groups of a compute shader run [default: 1,1,1]
    #[arg(long, value_name = "X,Y,Z", value_parser = groups)]
    groups: Option<[u32; 3]>,
    /// The bytes that a buffer starts with, as in 0.1=in.bin or 0.t1=in.bin. The rest are generated
    #[arg(long, value_name = "SET.BINDING=FILE", value_parser = buffer)]
    buffer: Vec<(Slot, PathBuf)>,
    /// A folder of such files, named as in share/buffers
    #[arg(long, value_name = "DIR")]
    buffers: Option<PathBuf>,
    /// The translator that makes SPIR-V of DXIL [default: dxil-spirv on PATH]
    #[arg(long, value_name = "PROGRAM")]
    dxil_spirv: Option<String>,
}

fn groups(text: &str) -> Result<[u32; 3]> {
    let counts: Vec<u32> = text.split(',').map(|it| it.trim().parse()).collect::<Result<_, _>>()?;
    ensure!(
        counts.len() <= 3 && !counts.contains(&0),
        "it must be up to three positive numbers, as in 4,4,1"
    );
    Ok([0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(1)))
}

fn buffer(text: &str) -> Result<(Slot, PathBuf)> {
    let (slot, path) = text.split_once('=').context("it must look like 0.1=in.bin")?;
    Ok((slot.parse().map_err(|why: String| anyhow!(why))?, path.into()))
}

impl Dispatch {
    pub(super) fn device(&self) -> Device {
        Device::new(self.device.clone())
    }

    pub(super) fn translator(&self) -> Result<Translator> {
        Ok(Translator::new(self.dxil_spirv.clone())?)
    }

    pub(super) fn inputs(&self) -> Result<Inputs> {
        let mut given = self.buffers.as_deref().map_or(Ok(Buffers::new()), buffers::read_folder)?;
        for (slot, path) in &self.buffer {
            given.insert(*slot, buffers::read(path)?.into());
        }
        Ok(Inputs { groups: self.groups.unwrap_or([1; 3]), given, ..Inputs::default() })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Wrong results")]
pub(super) struct ExecutionFlags {
    /// Also run the command's SPIR-V or DXIL on Vulkan. It fails if that computes something else than the
    /// reference's, or if the driver crashes
    #[arg(long, conflicts_with_all = super::failure::STATED)]
    execute: bool,
    /// The device that runs the reference, or else the same module [default: --device]
    #[arg(long, value_name = "DEVICE", requires = "execute")]
    reference_device: Option<String>,
    /// How far two floats may be apart, relative to the larger or to 1 [default: 0.0001]
    #[arg(long, value_name = "FRACTION", requires = "execute", value_parser = tolerance)]
    tolerance: Option<Tolerance>,
    #[command(flatten)]
    dispatch: Dispatch,
}

fn tolerance(text: &str) -> Result<Tolerance> {
    let fraction: f64 = text.parse()?;
    ensure!(fraction >= 0.0 && fraction.is_finite(), "it must be 0 or more");
    Ok(Tolerance(fraction))
}

impl ExecutionFlags {
    pub(super) fn symptom(self) -> Result<Option<Miscompile>> {
        let Dispatch { device, groups, buffer, buffers, dxil_spirv } = &self.dispatch;
        if !self.execute {
            let is_idle =
                device.is_none() && groups.is_none() && buffer.is_empty() && buffers.is_none();
            ensure!(is_idle, "--device, --groups, --buffer and --buffers need --execute");
            ensure!(dxil_spirv.is_none(), "--dxil-spirv needs --execute");
            return Ok(None);
        }
        let (other, tolerance) = (
            self.reference_device.map(Some).map(Device::new),
            self.tolerance.unwrap_or(Tolerance::DEFAULT),
        );
        let (inputs, translator) = (self.dispatch.inputs()?, self.dispatch.translator()?);
        Miscompile::new(self.dispatch.device(), other, inputs, tolerance, translator).map(Some)
    }
}

/// Validate modules and run them on a Vulkan device
#[derive(clap::Args)]
pub(super) struct DeviceHost {
    folder: PathBuf,
    device: Option<String>,
}

impl DeviceHost {
    pub(super) fn run(self) -> Result<ExitCode> {
        std::process::exit(oracles::device::host(&self.folder, self.device.as_deref()))
    }
}
