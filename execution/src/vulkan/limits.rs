//! Refuses a job beyond a device's limits: a driver may crash on one, and that is no bug.

use ash::vk::{self, DescriptorType as Type};

use super::resources::descriptor_type;
use super::{Error, Result};
use crate::interface::Kind;
use crate::job::{Binding, Job};
use crate::slot::Slot;

/// The newest SPIR-V that Vulkan 1.0, 1.1, 1.2 and 1.3 take, by the minor version.
const NEWEST_SPIRV: [u32; 4] = [0, 3, 5, 6];

pub(super) fn admit(
    job: &Job,
    limits: &vk::PhysicalDeviceLimits,
    minor_version: u32,
) -> Result<()> {
    if job.spirv_version() > NEWEST_SPIRV[minor_version as usize] {
        return Err(Error::Lacks(format!("SPIR-V 1.{}", job.spirv_version())));
    }
    of_threads(job, limits)?;
    of_descriptors(job, limits)?;
    of_buffers(job, limits)?;
    for (offsets, least, most) in [
        (&job.needs.texel_offsets, limits.min_texel_offset, limits.max_texel_offset),
        (&job.needs.gather_offsets, limits.min_texel_gather_offset, limits.max_texel_gather_offset),
    ] {
        if let Some(offset) = offsets.iter().find(|offset| !(least..=most as i32).contains(offset))
        {
            return Err(Error::Lacks(format!(
                "a texel offset of {offset}: it takes {least} to {most}"
            )));
        }
    }
    Ok(())
}

pub(super) fn within(wanted: u64, what: &str, most: u32) -> Result<()> {
    if wanted > most.into() {
        return Err(Error::Lacks(format!("room for {wanted} {what}: it takes {most}")));
    }
    Ok(())
}

fn of_threads(job: &Job, limits: &vk::PhysicalDeviceLimits) -> Result<()> {
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let (groups, size) = (job.groups[axis].into(), job.group_size[axis].into());
        within(groups, &format!("groups along {name}"), limits.max_compute_work_group_count[axis])?;
        within(size, &format!("threads along {name}"), limits.max_compute_work_group_size[axis])?;
    }
    within(job.threads(), "threads in a group", limits.max_compute_work_group_invocations)?;
    within(job.needs.shared_bytes, "bytes of shared memory", limits.max_compute_shared_memory_size)
}

fn of_descriptors(job: &Job, limits: &vk::PhysicalDeviceLimits) -> Result<()> {
    let count = |counts: &dyn Fn(&Binding) -> bool| -> u64 {
        let counted = job.bindings.iter().filter(|binding| counts(binding));
        counted.map(|binding| u64::from(binding.count)).sum()
    };
    let kinds: [(&str, &[Type], u32, u32); 5] = [
        (
            "samplers",
            &[Type::SAMPLER, Type::COMBINED_IMAGE_SAMPLER],
            limits.max_per_stage_descriptor_samplers,
            limits.max_descriptor_set_samplers,
        ),
        (
            "constant buffers",
            &[Type::UNIFORM_BUFFER],
            limits.max_per_stage_descriptor_uniform_buffers,
            limits.max_descriptor_set_uniform_buffers,
        ),
        (
            "storage buffers",
            &[Type::STORAGE_BUFFER],
            limits.max_per_stage_descriptor_storage_buffers,
            limits.max_descriptor_set_storage_buffers,
        ),
        (
            "sampled images",
            &[Type::SAMPLED_IMAGE, Type::COMBINED_IMAGE_SAMPLER, Type::UNIFORM_TEXEL_BUFFER],
            limits.max_per_stage_descriptor_sampled_images,
            limits.max_descriptor_set_sampled_images,
        ),
        (
            "storage images",
            &[Type::STORAGE_IMAGE, Type::STORAGE_TEXEL_BUFFER],
            limits.max_per_stage_descriptor_storage_images,
            limits.max_descriptor_set_storage_images,
        ),
    ];
    for (what, types, of_stage, of_set) in kinds {
        let wanted =
            count(&|binding| descriptor_type(binding).is_some_and(|ty| types.contains(&ty)));
        within(wanted, what, of_stage.min(of_set))?;
    }
    let resources = count(&|binding| {
        !matches!(binding.kind, Kind::Sampler | Kind::PushConstants | Kind::Input)
    });
    within(resources, "resources", limits.max_per_stage_resources)?;
    if job.vertex_code.is_some() {
        let written = count(&|binding| binding.is_writable);
        within(written, "written resources", limits.max_fragment_combined_output_resources)?;
    }
    // An image and the buffer that fills it each have memory of their own.
    let buffers = job.buffers.len() as u64;
    within(2 * buffers, "allocations", limits.max_memory_allocation_count)
}

fn of_buffers(job: &Job, limits: &vk::PhysicalDeviceLimits) -> Result<()> {
    for binding in &job.bindings {
        for &slot in &binding.slots {
            let length = job.buffers.get(&slot).map_or(0, |bytes| bytes.len() as u64);
            let bytes = |most| within(length, &format!("bytes in {slot}"), most);
            match (binding.kind, slot) {
                (Kind::ConstantBuffer, _) => bytes(limits.max_uniform_buffer_range),
                (Kind::StorageBuffer, _) => bytes(limits.max_storage_buffer_range),
                (Kind::PushConstants, _) => {
                    within(length, "bytes of push constants", limits.max_push_constants_size)
                }
                (Kind::TypedBuffer, _) => within(
                    length / u64::from(4 * binding.channels.1),
                    &format!("elements in {slot}"),
                    limits.max_texel_buffer_elements,
                ),
                // The position is an output of the vertex shader too.
                (_, Slot::Input(location)) => within(
                    u64::from(location) + 1,
                    "input locations",
                    limits
                        .max_fragment_input_components
                        .min(limits.max_vertex_output_components - 4)
                        / 4,
                ),
                (_, Slot::Target(location)) => within(
                    u64::from(location) + 1,
                    "targets",
                    limits.max_color_attachments.min(limits.max_fragment_output_attachments),
                ),
                _ => Ok(()),
            }?;
        }
    }
    Ok(())
}
