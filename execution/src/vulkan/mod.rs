//! Runs a job on a Vulkan device. A driver can crash or hang, so only a child process calls this.

mod device;
mod features;
mod limits;
mod objects;
mod pipeline;
mod registry;
mod resources;
mod waves;

use ash::vk;

pub use self::device::{Device, names};
use self::objects::Objects;
use self::resources::Resources;
use crate::inputs::Buffers;
use crate::job::Job;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0}. Install the Vulkan loader and a driver. Mesa's lavapipe needs no GPU: \
         `apt install libvulkan1 mesa-vulkan-drivers`, or conda-forge's mesa-lavapipe and \
         libvulkan-loader"
    )]
    NoVulkan(String),
    #[error("no Vulkan device is called `{wanted}`; there are:\n{known}")]
    NoSuchDevice { wanted: String, known: String },
    /// The job asks for more than the device has.
    #[error("the device lacks {0}")]
    Lacks(String),
    #[error("{call} failed with {result:?}")]
    Call { call: &'static str, result: vk::Result },
}

type Result<T> = std::result::Result<T, Error>;

/// A closure for `map_err` that names the call which failed.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |result| Error::Call { call, result }
}

impl Device {
    /// The job's writable buffers, as its shader leaves them.
    pub fn run(&mut self, job: &Job) -> Result<Buffers> {
        limits::admit(job, &self.limits, self.offer.minor_version)?;
        let (pin, mut needs) = (self.waves.pin(job)?, job.needs.clone());
        needs.features.extend(pin.map(|_| waves::SIZE_CONTROL.to_owned()));
        let device = &self.enable(self.offer.extensions_for(&needs)?)?;
        let mut objects = Objects::new(self, device);
        let commands = objects.commands()?;
        let resources = Resources::new(job, &mut objects, commands)?;
        barrier(device, commands);
        pipeline::record(job, pin, &resources, &mut objects, commands)?;
        barrier(device, commands);
        resources.copy_back(device, commands);
        barrier(device, commands);
        let submitted = [commands];
        let submission = vk::SubmitInfo::default().command_buffers(&submitted);
        // SAFETY: the commands are recorded, and all that they use lives until `objects` goes.
        unsafe {
            let queue = device.get_device_queue(self.queue_family, 0);
            device.end_command_buffer(commands).map_err(failed("vkEndCommandBuffer"))?;
            (device.queue_submit(queue, &[submission], vk::Fence::null()))
                .map_err(failed("vkQueueSubmit"))?;
            device.queue_wait_idle(queue).map_err(failed("vkQueueWaitIdle"))?;
        }
        Ok(resources.outputs())
    }
}

/// Makes all that came before visible to all that follows, and to the host.
fn barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    use vk::{AccessFlags as Access, PipelineStageFlags as Stages};
    let all = vk::MemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ);
    let (from, to) = (Stages::ALL_COMMANDS, Stages::ALL_COMMANDS | Stages::HOST);
    // SAFETY: the command buffer is being recorded.
    unsafe {
        device.cmd_pipeline_barrier(commands, from, to, Default::default(), &[all], &[], &[])
    };
}
