//! Holds a pipeline to the device's nominal wave size, which is the one that the interpreter uses.

use ash::vk;

use super::features::Offer;
use super::{Error, Result, limits, pipeline};
use crate::job::Job;

/// From this minor version of SPIR-V on, a driver may choose each pipeline's wave size.
const FIRST_VARYING_SPIRV: u32 = 6;
pub(super) const SIZE_CONTROL: &str = "subgroupSizeControl";

pub(super) struct Waves {
    pub size: u32,
    /// The stages that have waves.
    stages: vk::ShaderStageFlags,
    control: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
    can_fill: bool,
}

/// What a pipeline is told of its waves.
#[derive(Clone, Copy)]
pub(super) struct Pin {
    pub size: u32,
    /// Whether every lane of every wave must be a thread.
    pub is_full: bool,
}

impl Waves {
    /// # Safety
    /// The device must be the instance's, and the offer the device's.
    pub unsafe fn of(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        offer: &Offer,
    ) -> Waves {
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut control = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
        if offer.has_feature(SIZE_CONTROL) {
            all = all.push_next(&mut control);
        }
        // SAFETY: the device knows each chained structure.
        unsafe { instance.get_physical_device_properties2(physical, &mut all) };
        let can_fill = offer.has_feature("computeFullSubgroups");
        Waves {
            size: subgroups.subgroup_size,
            stages: subgroups.supported_stages,
            control,
            can_fill,
        }
    }

    /// How the job's waves get the nominal size. `None` if they have it anyway, or it does not matter.
    pub fn pin(&self, job: &Job) -> Result<Option<Pin>> {
        let (stage, control, size) = (pipeline::stage(job), &self.control, self.size);
        let is_compute = stage == vk::ShaderStageFlags::COMPUTE;
        let shaders = if is_compute { "compute shaders" } else { "pixel shaders" };
        if (job.needs.has_waves || job.needs.has_quads) && !self.stages.contains(stage) {
            return Err(Error::Lacks(format!("wave operations in {shaders}")));
        }
        let (least, most) = (control.min_subgroup_size, control.max_subgroup_size);
        if !job.needs.has_waves || least == most {
            return Ok(None);
        }
        if !control.required_subgroup_size_stages.contains(stage) || !(least..=most).contains(&size)
        {
            if job.spirv_version() < FIRST_VARYING_SPIRV {
                return Ok(None);
            }
            return Err(Error::Lacks(format!(
                "a fixed wave size in {shaders} of SPIR-V 1.6: it chooses among {least} to {most} lanes"
            )));
        }
        if is_compute {
            let waves = job.threads().div_ceil(size.into());
            limits::within(waves, "waves in a group", control.max_compute_workgroup_subgroups)?;
        }
        let is_full = is_compute && self.can_fill && job.group_size[0].is_multiple_of(size);
        Ok(Some(Pin { size, is_full }))
    }
}
