//! The specification's table of what each SPIR-V capability and extension needs of a device.
//!
//! `scripts/list-vulkan-requirements` writes `registry.txt`, whose lines are of four kinds. A
//! *provider* is a version of Vulkan or a device extension.
//!
//! | Line | Meaning |
//! |---|---|
//! | `capability NAME WAY...` | Any one way will do: `PROVIDER`, or `FLAG@PROVIDER` |
//! | `spirv NAME WAY...` | The same for an extension of SPIR-V |
//! | `features PROVIDER TYPE FLAG...` | A structure of features, with its `sType` |
//! | `extension NAME VERSION NEEDED...` | The version that took it in or `-`, and what it depends on |

use rspirv::spirv::Capability;

const TABLE: &str = include_str!("registry.txt");

/// One way in which a device can have something.
#[derive(Clone, Copy)]
pub(super) struct Way {
    pub provider: &'static str,
    /// The feature or property that the provider must report too.
    pub flag: Option<&'static str>,
}

/// A structure that holds nothing but features.
pub(super) struct Structure {
    pub provider: &'static str,
    pub tag: i32,
    pub flags: Vec<&'static str>,
}

/// The second word of each line of this kind, and the words after it.
fn lines(kind: &str) -> impl Iterator<Item = (&'static str, impl Iterator<Item = &'static str>)> {
    TABLE.lines().filter_map(move |line| {
        let mut words = line.strip_prefix(kind)?.split_whitespace();
        Some((words.next()?, words))
    })
}

fn way(word: &'static str) -> Way {
    match word.split_once('@') {
        Some((flag, provider)) => Way { provider, flag: Some(flag) },
        None => Way { provider: word, flag: None },
    }
}

/// The ways to have a capability. There are none if Vulkan does not allow it.
pub(super) fn ways_to_capability(capability: Capability) -> Vec<Way> {
    let listed = lines("capability").filter(|(name, _)| name.parse() == Ok(capability));
    listed.flat_map(|(_, words)| words).map(way).collect()
}

pub(super) fn ways_to_extension(extension: &str) -> Vec<Way> {
    let listed = lines("spirv").filter(|(name, _)| *name == extension);
    listed.flat_map(|(_, words)| words).map(way).collect()
}

/// The ways to have a feature or a property that is known only by its name, the versions first.
pub(super) fn ways_to_flag(flag: &str) -> Vec<Way> {
    let features = structures().flat_map(|Structure { provider, flags, .. }| {
        flags.into_iter().map(move |flag| Way { provider, flag: Some(flag) })
    });
    let properties = lines("capability").flat_map(|(_, words)| words).map(way);
    features.chain(properties).filter(|way| way.flag == Some(flag)).collect()
}

/// The features and properties that stand for a capability.
pub(super) fn capability_flags() -> impl Iterator<Item = &'static str> {
    lines("capability").flat_map(|(_, words)| words).filter_map(|word| way(word).flag)
}

pub(super) fn structures() -> impl Iterator<Item = Structure> {
    lines("features").filter_map(|(provider, mut words)| {
        Some(Structure { provider, tag: words.next()?.parse().ok()?, flags: words.collect() })
    })
}

/// The minor version that a provider is, if it is one.
pub(super) fn version(provider: &str) -> Option<u32> {
    provider.strip_prefix("VK_VERSION_1_")?.parse().ok()
}

/// The minor version of which an extension has become a part.
pub(super) fn promotion(extension: &str) -> Option<u32> {
    version(lines("extension").find(|(name, _)| *name == extension)?.1.next()?)
}

/// The extensions that must be enabled with one, unless the device's version has taken them in.
pub(super) fn dependencies(extension: &str) -> impl Iterator<Item = &'static str> {
    let listed = lines("extension").filter(move |(name, _)| *name == extension);
    listed.flat_map(|(_, words)| words.skip(1))
}
