//! What a device offers, and which of it a module needs enabled.

use std::collections::BTreeSet;
use std::ffi::c_void;

use ash::vk;
use rspirv::spirv::Capability;

use super::registry::{self, Structure, Way};
use super::{Error, Result};
use crate::job::Needs;

/// No structure of the registry has more features than this.
const MOST_FLAGS: usize = 64;
const PORTABILITY: &str = "VK_KHR_portability_subset";
/// The extensions that every run enables where they are offered. Vulkan demands the first, the
/// second contains a stray index, and the others allow the layouts that the validator does.
const ALWAYS: [&str; 4] = [
    PORTABILITY,
    "VK_EXT_robustness2",
    "VK_EXT_scalar_block_layout",
    "VK_KHR_uniform_buffer_standard_layout",
];
/// How the names of the features that a run may use start, besides those of capabilities. The rest
/// stay off, since some of them exclude these.
const USED: &str = "shader subgroup robustBuffer robustImage computeFullSubgroups maintenance4 \
    fragmentStoresAndAtomics independentBlend mutableComparisonSamplers scalarBlockLayout \
    uniformBufferStandardLayout workgroupMemoryExplicitLayout vulkanMemoryModel";

pub(super) type Extensions = BTreeSet<&'static str>;

/// Any structure of features, also one that is newer than `ash`: they differ only in their length.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Features {
    tag: vk::StructureType,
    pub next: *mut c_void,
    flags: [vk::Bool32; MOST_FLAGS],
}

impl Features {
    fn new(tag: vk::StructureType) -> Features {
        Features { tag, next: std::ptr::null_mut(), flags: [vk::FALSE; MOST_FLAGS] }
    }
}

pub(super) struct Offer {
    pub minor_version: u32,
    extensions: BTreeSet<String>,
    structures: Vec<(Structure, Features)>,
    /// The names of the properties that hold.
    properties: BTreeSet<String>,
}

impl Offer {
    /// # Safety
    /// The device must be the instance's, and of at least this version.
    pub unsafe fn of(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        minor_version: u32,
    ) -> Offer {
        // SAFETY: a structure is asked for only where its provider is offered, and outlives its call.
        unsafe {
            let listed = instance.enumerate_device_extension_properties(physical);
            let extensions = (listed.unwrap_or_default().iter())
                .filter_map(|extension| extension.extension_name_as_c_str().ok()?.to_str().ok())
                .map(str::to_owned)
                .collect();
            let (structures, properties) = Default::default();
            let mut offer = Offer { minor_version, extensions, structures, properties };
            let of_capabilities: BTreeSet<&str> = registry::capability_flags().collect();
            let is_used = |name: &str| {
                of_capabilities.contains(name)
                    || USED.split(' ').any(|start| name.starts_with(start))
            };
            for structure in registry::structures() {
                if !offer.provides(structure.provider) || offer.is_core(structure.provider) {
                    continue;
                }
                let mut own = Features::new(vk::StructureType::from_raw(structure.tag));
                let mut head = Features::new(vk::StructureType::PHYSICAL_DEVICE_FEATURES_2);
                let first = if own.tag == head.tag {
                    &raw mut own
                } else {
                    head.next = (&raw mut own).cast();
                    &raw mut head
                };
                instance.get_physical_device_features2(physical, &mut *first.cast());
                for (flag, name) in own.flags.iter_mut().zip(&structure.flags) {
                    *flag &= vk::Bool32::from(is_used(name));
                }
                offer.structures.push((structure, own));
            }
            let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
            let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
            let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
            if minor_version >= 2 || offer.provides("VK_KHR_shader_float_controls") {
                all = all.push_next(&mut floats);
            }
            instance.get_physical_device_properties2(physical, &mut all);
            offer.properties = subgroup_names(&subgroups).chain(float_names(&floats)).collect();
            offer
        }
    }

    pub fn provides(&self, provider: &str) -> bool {
        match registry::version(provider) {
            Some(minor) => minor <= self.minor_version,
            None => self.extensions.contains(provider),
        }
    }

    /// Whether an extension is part of the device's version, whose structures then stand for its own.
    fn is_core(&self, extension: &str) -> bool {
        registry::promotion(extension).is_some_and(|minor| minor <= self.minor_version)
    }

    fn has(&self, Way { provider, flag }: Way) -> bool {
        let reports = |flag: &str| {
            let own =
                self.structures.iter().filter(|(structure, _)| structure.provider == provider);
            let mut features =
                own.flat_map(|(structure, features)| structure.flags.iter().zip(features.flags));
            self.properties.contains(flag) || features.any(|pair| pair == (&flag, vk::TRUE))
        };
        self.provides(provider) && flag.is_none_or(reports)
    }

    pub fn has_feature(&self, name: &str) -> bool {
        registry::ways_to_flag(name).into_iter().any(|way| self.has(way))
    }

    /// The device extensions that meet the needs. The first need that cannot be met is refused.
    pub fn extensions_for(&self, needs: &Needs) -> Result<Extensions> {
        let capabilities =
            needs.capabilities.iter().map(|&number| match Capability::from_u32(number) {
                Some(known) => {
                    (format!("the capability {known:?}"), registry::ways_to_capability(known))
                }
                None => (format!("the capability {number}"), Vec::new()),
            });
        let extensions = (needs.extensions.iter())
            .map(|name| (format!("the extension {name}"), registry::ways_to_extension(name)));
        let is_subset = self.provides(PORTABILITY);
        let features = (needs.features.iter())
            .chain(needs.portability_features.iter().filter(|_| is_subset))
            .map(|name| (format!("the feature {name}"), registry::ways_to_flag(name)));
        let is_needed = |name: &&str| self.provides(name) && !self.is_core(name);
        let mut chosen: Extensions = ALWAYS.into_iter().filter(is_needed).collect();
        for (need, ways) in capabilities.chain(extensions).chain(features) {
            let way = ways.into_iter().find(|way| self.has(*way)).ok_or(Error::Lacks(need))?;
            chosen.extend(Some(way.provider).filter(|name| registry::version(name).is_none()));
        }
        let needed = chosen.iter().flat_map(|name| registry::dependencies(name)).filter(is_needed);
        Ok(needed.chain(chosen.iter().copied()).collect())
    }

    /// The features that a run may use, of those that the device has of its version and of these extensions.
    pub fn features_with(&self, extensions: &Extensions) -> Vec<Features> {
        let is_enabled =
            |provider| registry::version(provider).is_some() || extensions.contains(provider);
        let enabled =
            self.structures.iter().filter(|(structure, _)| is_enabled(structure.provider));
        let mut features: Vec<Features> = enabled.map(|(_, features)| *features).collect();
        // A vendor's extension shares its structure with the one that it has become.
        features.sort_by_key(|features| features.tag);
        features.dedup_by_key(|features| features.tag);
        features
    }
}

/// The registry's names for the kinds of wave operation that a device has.
fn subgroup_names(
    subgroups: &vk::PhysicalDeviceSubgroupProperties,
) -> impl Iterator<Item = String> {
    use vk::SubgroupFeatureFlags as Flags;
    let supported = subgroups.supported_operations;
    [
        (Flags::BASIC, "BASIC_BIT"),
        (Flags::VOTE, "VOTE_BIT"),
        (Flags::ARITHMETIC, "ARITHMETIC_BIT"),
        (Flags::BALLOT, "BALLOT_BIT"),
        (Flags::SHUFFLE, "SHUFFLE_BIT"),
        (Flags::SHUFFLE_RELATIVE, "SHUFFLE_RELATIVE_BIT"),
        (Flags::CLUSTERED, "CLUSTERED_BIT"),
        (Flags::QUAD, "QUAD_BIT"),
        (Flags::PARTITIONED_NV, "PARTITIONED_BIT_NV"),
    ]
    .into_iter()
    .filter(move |(flag, _)| supported.contains(*flag))
    .map(|(_, name)| format!("VK_SUBGROUP_FEATURE_{name}"))
}

/// The registry's names for the float controls that a device has.
fn float_names(floats: &vk::PhysicalDeviceFloatControlsProperties) -> impl Iterator<Item = String> {
    let controls = [
        ("SignedZeroInfNanPreserve", 16, floats.shader_signed_zero_inf_nan_preserve_float16),
        ("SignedZeroInfNanPreserve", 32, floats.shader_signed_zero_inf_nan_preserve_float32),
        ("SignedZeroInfNanPreserve", 64, floats.shader_signed_zero_inf_nan_preserve_float64),
        ("DenormPreserve", 16, floats.shader_denorm_preserve_float16),
        ("DenormPreserve", 32, floats.shader_denorm_preserve_float32),
        ("DenormPreserve", 64, floats.shader_denorm_preserve_float64),
        ("DenormFlushToZero", 16, floats.shader_denorm_flush_to_zero_float16),
        ("DenormFlushToZero", 32, floats.shader_denorm_flush_to_zero_float32),
        ("DenormFlushToZero", 64, floats.shader_denorm_flush_to_zero_float64),
        ("RoundingModeRTE", 16, floats.shader_rounding_mode_rte_float16),
        ("RoundingModeRTE", 32, floats.shader_rounding_mode_rte_float32),
        ("RoundingModeRTE", 64, floats.shader_rounding_mode_rte_float64),
        ("RoundingModeRTZ", 16, floats.shader_rounding_mode_rtz_float16),
        ("RoundingModeRTZ", 32, floats.shader_rounding_mode_rtz_float32),
        ("RoundingModeRTZ", 64, floats.shader_rounding_mode_rtz_float64),
    ];
    let supported = controls.into_iter().filter(|(.., has)| *has == vk::TRUE);
    supported.map(|(mode, width, _)| format!("shader{mode}Float{width}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device of this version with these extensions, and with every feature but `lacking`.
    fn offer(minor_version: u32, extensions: &str, lacking: &str) -> Offer {
        let extensions = extensions.split_whitespace().map(str::to_owned).collect();
        let (structures, properties) = Default::default();
        let mut offer = Offer { minor_version, extensions, structures, properties };
        for structure in registry::structures() {
            let mut features = Features::new(vk::StructureType::from_raw(structure.tag));
            assert!(structure.flags.len() <= MOST_FLAGS, "{}", structure.provider);
            for (flag, name) in features.flags.iter_mut().zip(&structure.flags) {
                *flag = (*name != lacking).into();
            }
            if offer.provides(structure.provider) && !offer.is_core(structure.provider) {
                offer.structures.push((structure, features));
            }
        }
        offer
    }

    fn enabled(offer: &Offer, capability: Capability) -> String {
        let needs = Needs { capabilities: vec![capability as u32], ..Needs::default() };
        match offer.extensions_for(&needs) {
            Ok(extensions) => Vec::from_iter(extensions).join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn an_extension_is_enabled_only_where_the_version_lacks_it() {
        let half = "VK_KHR_shader_float16_int8";
        assert_eq!(enabled(&offer(1, half, ""), Capability::Float16), half);
        assert_eq!(enabled(&offer(1, half, ""), Capability::Shader), "");
        assert_eq!(enabled(&offer(2, half, ""), Capability::Float16), "");
    }

    #[test]
    fn an_extension_brings_what_it_depends_on() {
        let both = "VK_KHR_create_renderpass2 VK_KHR_fragment_shading_rate";
        let rate = Capability::FragmentShadingRateKHR;
        assert_eq!(enabled(&offer(1, both, ""), rate), both);
        assert_eq!(enabled(&offer(3, both, ""), rate), "VK_KHR_fragment_shading_rate");
    }

    #[test]
    fn what_is_not_offered_or_not_allowed_is_refused_by_name() {
        for (offer, capability) in [
            (offer(1, "", ""), Capability::Float16),
            (offer(3, "VK_KHR_shader_float16_int8", "shaderFloat16"), Capability::Float16),
            (offer(3, "", "sampleRateShading"), Capability::InterpolationFunction),
            (offer(3, "", ""), Capability::GroupNonUniformClustered),
            (offer(3, "", ""), Capability::Kernel),
        ] {
            let refusal = format!("the device lacks the capability {capability:?}");
            assert_eq!(enabled(&offer, capability), refusal);
        }
    }
}
