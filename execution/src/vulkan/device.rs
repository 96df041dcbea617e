//! Finds a device, and opens it with every feature that it has.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use rspirv::spirv::Capability;

use super::{Error, Result, failed};
use crate::job::Job;

/// The newest SPIR-V that Vulkan 1.0, 1.1, 1.2 and 1.3 take, by the minor version.
const NEWEST_SPIRV: [u32; 4] = [0, 3, 5, 6];

pub struct Device {
    pub name: String,
    pub wave_size: u32,
    pub(super) device: ash::Device,
    pub(super) queue: vk::Queue,
    pub(super) queue_family: u32,
    pub(super) memory: vk::PhysicalDeviceMemoryProperties,
    limits: vk::PhysicalDeviceLimits,
    minor_version: u32,
    lacking: Vec<Capability>,
    /// Holds the loader's library open.
    _entry: ash::Entry,
}

type Named = (vk::PhysicalDevice, String);

/// Loads Vulkan, and lists its devices.
fn list() -> Result<(ash::Entry, ash::Instance, Vec<Named>)> {
    // SAFETY: the loader is the system's, and each call gets valid structures.
    unsafe {
        let entry = ash::Entry::load()
            .map_err(|error| Error::NoVulkan(format!("cannot load Vulkan ({error})")))?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let none = || Error::NoVulkan("Vulkan finds no device".into());
        let instance = entry.create_instance(&info, None).map_err(|_| none())?;
        let found = instance
            .enumerate_physical_devices()
            .ok()
            .filter(|it| !it.is_empty())
            .ok_or_else(none)?;
        let named = |physical| {
            let properties = instance.get_physical_device_properties(physical);
            (
                physical,
                properties
                    .device_name_as_c_str()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned(),
            )
        };
        let devices = found.into_iter().map(named).collect();
        Ok((entry, instance, devices))
    }
}

/// The devices' numbers and names, one device a line.
pub fn names() -> Result<String> {
    Ok(numbered(&list()?.2))
}

fn numbered(devices: &[(vk::PhysicalDevice, String)]) -> String {
    let lines: Vec<String> =
        devices.iter().zip(0..).map(|((_, name), number)| format!("{number}: {name}")).collect();
    lines.join("\n")
}

impl Device {
    /// Opens the device with this number or this part of a name, or by default the first.
    pub fn open(wanted: Option<&str>) -> Result<Device> {
        let (entry, instance, devices) = list()?;
        let wanted = wanted.unwrap_or("0");
        // Mesa's lavapipe reports itself under the name of its OpenGL sibling.
        let part = wanted.to_lowercase().replace("lavapipe", "llvmpipe");
        let found = match wanted.parse::<usize>() {
            Ok(number) if number < devices.len() || wanted.len() < 3 => devices.get(number),
            _ => devices.iter().find(|(_, name)| name.to_lowercase().contains(&part)),
        };
        let unknown = || Error::NoSuchDevice { wanted: wanted.into(), known: numbered(&devices) };
        let (physical, name) = found.cloned().ok_or_else(unknown)?;
        // SAFETY: the device is this instance's.
        unsafe { Device::create(entry, &instance, physical, name) }
    }

    unsafe fn create(
        entry: ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        name: String,
    ) -> Result<Device> {
        // SAFETY: only what the device says that it has is asked for, and every chained structure
        // outlives the calls.
        unsafe {
            let properties = instance.get_physical_device_properties(physical);
            let minor_version = vk::api_version_minor(properties.api_version).min(3);
            if minor_version == 0 {
                return Err(Error::Lacks("Vulkan 1.1".into()));
            }
            let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
            instance.get_physical_device_properties2(
                physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups),
            );
            let offered =
                instance.enumerate_device_extension_properties(physical).unwrap_or_default();
            let (mut extensions, mut features) =
                (Vec::new(), vk::PhysicalDeviceFeatures2::default());
            let mut take = |name: &'static CStr| {
                let is_offered = offered.iter().any(|it| it.extension_name_as_c_str() == Ok(name));
                extensions.extend(is_offered.then_some(name.as_ptr()));
                is_offered
            };
            macro_rules! chain {
                ($($name:ident: $structure:ident if $condition:expr;)*) => {$(
                    let mut $name = vk::$structure::default();
                    if $condition {
                        features = features.push_next(&mut $name);
                    }
                )*};
            }
            chain! {
                of_1_1: PhysicalDeviceVulkan11Features if minor_version >= 2;
                of_1_2: PhysicalDeviceVulkan12Features if minor_version >= 2;
                of_1_3: PhysicalDeviceVulkan13Features if minor_version >= 3;
                robustness: PhysicalDeviceRobustness2FeaturesEXT if take(ext::robustness2::NAME);
                atomics: PhysicalDeviceShaderAtomicFloatFeaturesEXT if take(ext::shader_atomic_float::NAME);
                more_atomics: PhysicalDeviceShaderAtomicFloat2FeaturesEXT if take(ext::shader_atomic_float2::NAME);
                quads: PhysicalDeviceShaderQuadControlFeaturesKHR if take(khr::shader_quad_control::NAME);
                reconvergence: PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR if take(khr::shader_maximal_reconvergence::NAME);
                floats: PhysicalDeviceShaderFloatControls2FeaturesKHR if take(khr::shader_float_controls2::NAME);
                derivatives: PhysicalDeviceComputeShaderDerivativesFeaturesNV if take(c"VK_KHR_compute_shader_derivatives");
            }
            // These extensions hold only decorations that DXC's `-fspv-reflect` adds.
            take(ash::google::hlsl_functionality1::NAME);
            take(ash::google::user_type::NAME);
            instance.get_physical_device_features2(physical, &mut features);
            let core = features.features;

            let families = instance.get_physical_device_queue_family_properties(physical);
            let with = |flags| families.iter().position(|it| it.queue_flags.contains(flags));
            let family = with(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE);
            let queue_family =
                family.ok_or(Error::Lacks("a queue for graphics and compute".into()))? as u32;
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(queue_family)
                .queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .push_next(&mut features);
            let device =
                instance.create_device(physical, &info, None).map_err(failed("vkCreateDevice"))?;

            let has = [
                (Capability::Float64, core.shader_float64),
                (Capability::Int64, core.shader_int64),
                (Capability::Int16, core.shader_int16),
                (Capability::Geometry, core.geometry_shader),
                (Capability::Float16, of_1_2.shader_float16),
                (Capability::Int8, of_1_2.shader_int8),
                (Capability::Int64Atomics, of_1_2.shader_buffer_int64_atomics),
                (Capability::RuntimeDescriptorArray, of_1_2.runtime_descriptor_array),
                (Capability::StorageBuffer16BitAccess, of_1_1.storage_buffer16_bit_access),
                (Capability::VariablePointers, of_1_1.variable_pointers),
                (Capability::AtomicFloat32AddEXT, atomics.shader_buffer_float32_atomic_add),
                (
                    Capability::AtomicFloat32MinMaxEXT,
                    more_atomics.shader_buffer_float32_atomic_min_max,
                ),
                (Capability::QuadControlKHR, quads.shader_quad_control),
                (Capability::FloatControls2, floats.shader_float_controls2),
                (
                    Capability::ComputeDerivativeGroupQuadsKHR,
                    derivatives.compute_derivative_group_quads,
                ),
                (
                    Capability::ComputeDerivativeGroupLinearKHR,
                    derivatives.compute_derivative_group_linear,
                ),
                (Capability::GroupNonUniformPartitionedEXT, vk::FALSE),
                (Capability::RayQueryKHR, vk::FALSE),
            ];
            Ok(Device {
                name,
                wave_size: subgroups.subgroup_size,
                queue: device.get_device_queue(queue_family, 0),
                device,
                queue_family,
                memory: instance.get_physical_device_memory_properties(physical),
                limits: properties.limits,
                minor_version,
                lacking: has.into_iter().filter(|it| it.1 == vk::FALSE).map(|it| it.0).collect(),
                _entry: entry,
            })
        }
    }

    /// Refuses a job beyond the device's limits: a driver may crash on one, and that is no bug.
    pub(super) fn admit(&self, job: &Job) -> Result<()> {
        let (limits, spirv) = (&self.limits, job.code[1] >> 8 & 0xff);
        let exceeds =
            |wanted: [u32; 3], most: [u32; 3]| wanted.iter().zip(most).any(|(it, most)| *it > most);
        let threads: u64 = job.group_size.iter().fold(1, |all, &it| all.saturating_mul(it.into()));
        let descriptors: u64 = job.bindings.iter().map(|it| u64::from(it.count)).sum();
        let pushed = job.buffers.get(&crate::Slot::PushConstants).map_or(0, |it| it.len());
        let lack = match self.lacking.iter().find(|it| job.capabilities.contains(&(**it as u32))) {
            Some(capability) => format!("the capability {capability:?}"),
            None if spirv > NEWEST_SPIRV[self.minor_version as usize] => {
                format!("SPIR-V 1.{spirv}")
            }
            None if exceeds(job.groups, limits.max_compute_work_group_count) => {
                format!("room for {:?} groups", job.groups)
            }
            None if exceeds(job.group_size, limits.max_compute_work_group_size)
                || threads > limits.max_compute_work_group_invocations.into() =>
            {
                format!("room for groups of {:?} threads", job.group_size)
            }
            None if descriptors > limits.max_per_stage_resources.into() => {
                format!("room for {descriptors} descriptors")
            }
            None if pushed > limits.max_push_constants_size as usize => {
                format!("room for {pushed} bytes of push constants")
            }
            None => return Ok(()),
        };
        Err(Error::Lacks(lack))
    }
}
