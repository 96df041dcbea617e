//! The child process that validates modules and holds a Vulkan device, so that a driver's crash or
//! hang does not end this process. It stays up, and takes each request from a file.

use std::fs;
use std::path::{Path, PathBuf};

use execution::vulkan::{self, Device};
use execution::{Buffers, Job};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::process;
use crate::validator::Refusal;

/// The subcommand that calls [`host`].
pub(super) const HOST: &str = "device-host";
pub(super) const REQUEST: &str = "request";
pub(super) const ANSWER: &str = "answer";

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Validate(ByteBuf),
    Describe,
    List,
    Run(Box<Job>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Valid,
    Refused(Refusal),
    Description(Description),
    List(String),
    Outputs(Buffers),
    /// The module needs more than the device has.
    Unfit(String),
    /// A call of Vulkan failed.
    Failed(String),
    /// There is no such device, or no validator.
    Unavailable(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub wave_size: u32,
    /// The Vulkan loader, the driver and their libraries, where the system tells.
    pub libraries: Vec<PathBuf>,
}

/// Serves the requests in this folder, and gives the status to exit with.
pub fn host(folder: &Path, wanted: Option<&str>) -> i32 {
    let mut device = None;
    let mut serve = || {
        let request = postcard::from_bytes(&fs::read(folder.join(REQUEST)).ok()?).ok()?;
        let answer =
            answer(request, &mut device, wanted, folder).unwrap_or_else(|error| match error {
                vulkan::Error::Call { .. } if device.is_some() => Answer::Failed(error.to_string()),
                vulkan::Error::Lacks(_) if device.is_some() => Answer::Unfit(error.to_string()),
                _ => Answer::Unavailable(error.to_string()),
            });
        fs::write(folder.join(ANSWER), postcard::to_stdvec(&answer).ok()?).ok()
    };
    process::serve(|| i32::from(serve().is_none()))
}

fn answer(
    request: Request,
    device: &mut Option<Device>,
    wanted: Option<&str>,
    folder: &Path,
) -> Result<Answer, vulkan::Error> {
    let job = match request {
        Request::Validate(module) => return Ok(validate(&module, folder)),
        Request::List => return vulkan::names().map(Answer::List),
        Request::Describe => None,
        Request::Run(job) => Some(job),
    };
    let device = match device {
        Some(device) => device,
        None => device.insert(Device::open(wanted)?),
    };
    match job {
        Some(job) => device.run(&job).map(Answer::Outputs),
        None => Ok(Answer::Description(Description {
            name: device.name.clone(),
            wave_size: device.wave_size(),
            libraries: crate::sys::loaded_files(),
        })),
    }
}

#[cfg(feature = "embedded")]
fn validate(module: &[u8], _folder: &Path) -> Answer {
    crate::embedded::validate(module).map_or_else(Answer::Refused, |()| Answer::Valid)
}

#[cfg(not(feature = "embedded"))]
fn validate(module: &[u8], folder: &Path) -> Answer {
    let path = folder.join("module.spv");
    let rules = ["--target-env", "vulkan1.3", "--scalar-block-layout"];
    let run = || {
        fs::write(&path, module).map_err(crate::error::cannot("write a temporary file"))?;
        process::Process::new("spirv-val").args(rules).arg(&path).run()
    };
    match run() {
        Ok(finished) if finished.success() => Answer::Valid,
        Ok(finished) => {
            let said = crate::text::decode(&finished.stderr);
            let reason = said.splitn(3, ": ").last().unwrap_or_default();
            Answer::Refused(Refusal::of_validator(reason.to_owned()))
        }
        Err(error) => Answer::Unavailable(format!(
            "{error}. This shaderbug has no validator of its own, so it needs spirv-val on PATH to \
             run a module; the Vulkan SDK has it"
        )),
    }
}
