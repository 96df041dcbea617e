//! Gives each resource of a test a register and a Vulkan binding of its own, in the shader too.
//!
//! The suite compiles one source for every API, and so takes no shifts. Without them, `t0` and `u0`
//! would share a binding.

use execution::{Kind, Register, Resource, Slot};
use reducers::analysis::DeclaredResource;
use reducers::edit::Patch;

use crate::case::Case;
use crate::miscompile::wrong::WrongResult;

/// The types that the suite binds, with its name for each and their class of register.
const TYPES: [(&str, &str, Register); 11] = [
    ("cbuffer", "ConstantBuffer", Register::Constant),
    ("ConstantBuffer", "ConstantBuffer", Register::Constant),
    ("SamplerState", "Sampler", Register::Sampler),
    ("Buffer", "Buffer", Register::ReadOnly),
    ("ByteAddressBuffer", "ByteAddressBuffer", Register::ReadOnly),
    ("StructuredBuffer", "StructuredBuffer", Register::ReadOnly),
    ("Texture2D", "Texture2D", Register::ReadOnly),
    ("RWBuffer", "RWBuffer", Register::Writable),
    ("RWByteAddressBuffer", "RWByteAddressBuffer", Register::Writable),
    ("RWStructuredBuffer", "RWStructuredBuffer", Register::Writable),
    ("RWTexture2D", "RWTexture2D", Register::Writable),
];
/// Every Vulkan device has this many descriptor sets.
const SETS: u32 = 4;

pub(super) struct Bound<'a> {
    pub resource: &'a Resource,
    /// The suite's name for the resource's type.
    pub kind: &'static str,
    pub class: Register,
    /// The register and its space.
    pub register: (u32, u32),
    /// The binding and its set.
    pub binding: (u32, u32),
}

/// The shader with its bindings spelt out, and each descriptor. `None` if one has no declaration
/// that the suite can bind.
pub(super) fn assign<'a>(
    case: &Case,
    resources: &[&'a Resource],
    wrong: &WrongResult,
) -> Option<(String, Vec<Bound<'a>>)> {
    let all = case.language().resources(case.text());
    let (mut bound, mut patches): (Vec<Bound>, _) = (Vec::new(), Vec::new());
    let mut taken: Vec<&DeclaredResource> = Vec::new();
    for resource in
        resources.iter().filter(|resource| matches!(resource.slot, Slot::Binding { .. }))
    {
        let declared = declaration(&all, resource, wrong).filter(|own| !taken.contains(own))?;
        taken.push(declared);
        let (_, kind, class) = listed(declared)?;
        let register = declared.register.unwrap_or_else(|| {
            // The next register may belong to an array before it, so this one comes after them all.
            let named = all.iter().filter(|other| listed(other).is_some_and(|row| row.2 == class));
            let last = named
                .filter_map(|other| other.register)
                .map(|(number, _)| number + longest(resources));
            let given = bound.iter().filter(|other| other.class == class);
            let ends = given.map(|other| other.register.0 + other.resource.count);
            let number = last.chain(ends).max().unwrap_or(0);
            let text = format!(" : register({}{number})", class.letter());
            patches.push(Patch::replace(declared.register_place.clone(), text));
            (number, 0)
        });
        let usual = declared.binding.unwrap_or(register);
        let is_free = |place: &(u32, u32)| {
            place.1 < SETS && bound.iter().all(|other| other.binding != *place)
        };
        let is_unnamed = |place: &(u32, u32)| {
            all.iter().all(|other| other.binding.or(other.register) != Some(*place))
        };
        let unnamed = (0..).map(|number| (number, 0)).filter(is_unnamed);
        let binding = [usual].into_iter().chain(unnamed).find(is_free)?;
        if binding != usual {
            let place = declared.binding_place.clone()?;
            let gap = if place.is_empty() { " " } else { "" };
            patches.push(Patch::replace(place, format!("[[vk::binding({})]]{gap}", binding.0)));
        }
        bound.push(Bound { resource, kind, class, register, binding });
    }
    Some((case.document.apply(&patches).text().to_owned(), bound))
}

fn longest(resources: &[&Resource]) -> u32 {
    resources.iter().map(|resource| resource.count).max().unwrap_or(1)
}

fn listed(declared: &DeclaredResource) -> Option<(&'static str, &'static str, Register)> {
    TYPES.into_iter().find(|(name, ..)| *name == declared.type_name)
}

/// The declaration with the name that either module has for a resource, or else the only one that
/// fits its type, or its type and its place.
fn declaration<'d>(
    all: &'d [DeclaredResource],
    resource: &Resource,
    wrong: &WrongResult,
) -> Option<&'d DeclaredResource> {
    let Slot::Binding { set, binding, register: Some(register), .. } = resource.slot else {
        return None;
    };
    let fits = |declared: &&DeclaredResource| {
        listed(declared).is_some_and(|(_, kind, class)| {
            let own = match kind.trim_start_matches("RW") {
                "ConstantBuffer" => Kind::ConstantBuffer,
                "Sampler" => Kind::Sampler,
                "Buffer" => Kind::TypedBuffer,
                "Texture2D" => Kind::Texture(execution::Shape::Plane),
                _ => Kind::StorageBuffer,
            };
            (own, class) == (resource.kind, register)
        })
    };
    let names =
        [&wrong.reference, &wrong.tested].map(|side| side.resource(resource.slot)?.name.as_ref());
    let only = |holds: &dyn Fn(&DeclaredResource) -> bool| {
        let mut matching = all.iter().filter(fits).filter(|declared| holds(declared));
        matching.next().filter(|_| matching.next().is_none())
    };
    only(&|declared| names.contains(&Some(&declared.name))).or_else(|| only(&|_| true)).or_else(
        || only(&|declared| declared.binding.or(declared.register) == Some((binding, set))),
    )
}
