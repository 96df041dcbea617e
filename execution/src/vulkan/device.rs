//! Finds a device, and opens it with the extensions that a job needs.

use std::ffi::CString;

use ash::{khr, vk};

use super::features::{Extensions, Offer};
use super::waves::Waves;
use super::{Error, Result, failed};
use crate::job::Needs;

/// So many logical devices stay open: one for each side of a comparison.
const KEPT_OPEN: usize = 2;

pub struct Device {
    pub name: String,
    pub(super) offer: Offer,
    pub(super) waves: Waves,
    pub(super) limits: vk::PhysicalDeviceLimits,
    pub(super) memory: vk::PhysicalDeviceMemoryProperties,
    pub(super) queue_family: u32,
    /// The logical devices, the one used last at the end.
    open: Vec<(Extensions, ash::Device)>,
    physical: vk::PhysicalDevice,
    instance: ash::Instance,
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
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        // The loader hides a portability driver, such as MoltenVK, unless it is asked for.
        let offered = entry.enumerate_instance_extension_properties(None).unwrap_or_default();
        let portability = khr::portability_enumeration::NAME;
        let extensions = [portability.as_ptr()];
        if offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(portability)) {
            info = (info.enabled_extension_names(&extensions))
                .flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }
        let none = || Error::NoVulkan("Vulkan finds no device".into());
        let instance = entry.create_instance(&info, None).map_err(|_| none())?;
        let found = instance
            .enumerate_physical_devices()
            .ok()
            .filter(|found| !found.is_empty())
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
        let mut device = unsafe {
            let properties = instance.get_physical_device_properties(physical);
            let minor_version = vk::api_version_minor(properties.api_version).min(3);
            if minor_version == 0 {
                return Err(Error::Lacks("Vulkan 1.1".into()));
            }
            let families = instance.get_physical_device_queue_family_properties(physical);
            let both = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
            let family = families.iter().position(|family| family.queue_flags.contains(both));
            let family = family.ok_or(Error::Lacks("a queue for graphics and compute".into()))?;
            let offer = Offer::of(&instance, physical, minor_version);
            Device {
                name,
                waves: Waves::of(&instance, physical, &offer),
                offer,
                limits: properties.limits,
                memory: instance.get_physical_device_memory_properties(physical),
                queue_family: family as u32,
                open: Vec::new(),
                physical,
                instance,
                _entry: entry,
            }
        };
        device.enable(device.offer.extensions_for(&Needs::default())?)?;
        Ok(device)
    }

    pub fn wave_size(&self) -> u32 {
        self.waves.size
    }

    /// A logical device with these extensions. Some exclude others, so none has them all.
    pub(super) fn enable(&mut self, extensions: Extensions) -> Result<ash::Device> {
        let device = match self.open.iter().position(|(enabled, _)| *enabled == extensions) {
            Some(index) => self.open.remove(index).1,
            None => self.create(&extensions)?,
        };
        self.open.push((extensions, device.clone()));
        if self.open.len() > KEPT_OPEN {
            // SAFETY: each run has waited for its queue, and has destroyed its objects.
            unsafe { self.open.remove(0).1.destroy_device(None) };
        }
        Ok(device)
    }

    fn create(&self, extensions: &Extensions) -> Result<ash::Device> {
        let names: Vec<CString> = extensions.iter().flat_map(|name| CString::new(*name)).collect();
        let pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(self.queue_family)
            .queue_priorities(&[1.0])];
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&pointers);
        let mut structures = self.offer.features_with(extensions);
        for features in &mut structures {
            features.next = info.p_next.cast_mut();
            info.p_next = std::ptr::from_mut(features).cast();
        }
        // SAFETY: only what the device offers is asked for, and the chain outlives the call.
        unsafe { self.instance.create_device(self.physical, &info, None) }
            .map_err(failed("vkCreateDevice"))
    }

    /// Refuses an image whose format the device does not have for its shape and use.
    pub(super) fn admit_image(&self, info: &vk::ImageCreateInfo, what: &str) -> Result<()> {
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = *info;
        // SAFETY: the device is this instance's.
        let found = unsafe {
            self.instance.get_physical_device_image_format_properties(
                self.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        };
        found.map(drop).map_err(|_| Error::Lacks(format!("a format for {what}")))
    }
}
