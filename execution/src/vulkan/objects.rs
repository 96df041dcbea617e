//! The Vulkan objects of one run, which are destroyed together.

use ash::prelude::VkResult;
use ash::vk;

use super::{Device, Error, Result, failed};

type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>);

pub(super) struct Objects<'d> {
    pub device: &'d ash::Device,
    pub owner: &'d Device,
    destructors: Vec<Box<dyn FnOnce() + 'd>>,
}

/// A buffer that the host can read and write for as long as its `Objects` lives.
#[derive(Clone, Copy)]
pub(super) struct Mapped {
    pub buffer: vk::Buffer,
    pub bytes: *const [u8],
}

impl<'d> Objects<'d> {
    pub fn new(owner: &'d Device, device: &'d ash::Device) -> Self {
        Objects { device, owner, destructors: Vec::new() }
    }

    /// Takes over what `call` has `created`.
    pub fn keep<T: Copy + 'd>(
        &mut self,
        call: &'static str,
        created: VkResult<T>,
        destroy: Destroy<T>,
    ) -> Result<T> {
        let (object, device) = (created.map_err(failed(call))?, self.device);
        // SAFETY: the run is over by then, and later objects are destroyed first.
        self.destructors.push(Box::new(move || unsafe { destroy(device, object, None) }));
        Ok(object)
    }

    /// A command buffer that is being recorded.
    pub fn commands(&mut self) -> Result<vk::CommandBuffer> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.owner.queue_family);
        // SAFETY: each call gets valid structures and handles of this device.
        unsafe {
            let pool = self.device.create_command_pool(&info, None);
            let pool = self.keep("vkCreateCommandPool", pool, ash::Device::destroy_command_pool)?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = self
                .device
                .allocate_command_buffers(&info)
                .map_err(failed("vkAllocateCommandBuffers"))?[0];
            self.device
                .begin_command_buffer(commands, &Default::default())
                .map_err(failed("vkBeginCommandBuffer"))?;
            Ok(commands)
        }
    }

    pub fn memory(
        &mut self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> Result<vk::DeviceMemory> {
        let fits = |&(ty, index): &(&vk::MemoryType, u32)| {
            needs.memory_type_bits >> index & 1 == 1 && ty.property_flags.contains(flags)
        };
        let found = self.owner.memory.memory_types_as_slice().iter().zip(0..).find(fits);
        let (_, index) = found.ok_or(Error::Lacks("memory that the host can see".into()))?;
        let info =
            vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        // SAFETY: the type is one of the device's.
        let memory = unsafe { self.device.allocate_memory(&info, None) };
        if memory == Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY) {
            return Err(Error::Lacks(format!("{} more bytes of memory", needs.size)));
        }
        self.keep("vkAllocateMemory", memory, ash::Device::free_memory)
    }

    pub fn buffer(&mut self, contents: &[u8], usage: vk::BufferUsageFlags) -> Result<Mapped> {
        let info = vk::BufferCreateInfo::default().size(contents.len() as u64).usage(usage);
        let visible =
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory is mapped whole, and is at least as long as `contents`.
        unsafe {
            let buffer = self.keep(
                "vkCreateBuffer",
                self.device.create_buffer(&info, None),
                ash::Device::destroy_buffer,
            )?;
            let memory =
                self.memory(self.device.get_buffer_memory_requirements(buffer), visible)?;
            self.device
                .bind_buffer_memory(buffer, memory, 0)
                .map_err(failed("vkBindBufferMemory"))?;
            let start = self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default());
            let start: *mut u8 = start.map_err(failed("vkMapMemory"))?.cast();
            start.copy_from_nonoverlapping(contents.as_ptr(), contents.len());
            Ok(Mapped { buffer, bytes: std::ptr::slice_from_raw_parts(start, contents.len()) })
        }
    }
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        self.destructors.drain(..).rev().for_each(|destroy| destroy());
    }
}
