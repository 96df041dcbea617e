//! The offloader's description of a pipeline, with its inputs and the results to expect.

use execution::{Buffers, Class, Kind, Numeric, Resource, SIDE, Slot, Stage};
use serde::Serialize;
use serde_saphyr::FlowSeq;

use super::bindings::Bound;
use crate::miscompile::buffers;
use crate::miscompile::wrong::WrongResult;

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Pipeline {
    shaders: Vec<Shader>,
    dispatch_parameters: Dispatch,
    buffers: Vec<Buffer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    samplers: Vec<Sampler>,
    results: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bindings: Option<Targets>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    push_constants: Vec<PushConstants>,
    /// The suite numbers its sets by their order.
    descriptor_sets: Vec<DescriptorSet>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Shader {
    stage: &'static str,
    entry: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Dispatch {
    #[serde(skip_serializing_if = "Option::is_none")]
    dispatch_group_count: Option<FlowSeq<Vec<u32>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    vertex_count: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Buffer {
    name: String,
    format: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    stride: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    channels: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_props: Option<Extent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    array_size: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fill_size: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fill_value: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Data>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Extent {
    height: u32,
    width: u32,
    depth: u32,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Data {
    One(FlowSeq<Vec<Number>>),
    Array(Vec<FlowSeq<Vec<Number>>>),
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
enum Number {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
    /// An infinity or a NaN, whose spelling in YAML the offloader does not know.
    Spelt(String),
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Sampler {
    name: String,
    address: &'static str,
    min_filter: &'static str,
    mag_filter: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Check {
    result: String,
    rule: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    epsilon: Option<f32>,
    actual: String,
    expected: String,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Targets {
    render_target: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct PushConstants {
    stage: &'static str,
    values: Vec<PushedValues>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct PushedValues {
    format: String,
    offset: u32,
    data: FlowSeq<Vec<Number>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct DescriptorSet {
    resources: Vec<Descriptor>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Descriptor {
    name: String,
    kind: &'static str,
    direct_x_binding: DirectXBinding,
    vulkan_binding: VulkanBinding,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DirectXBinding {
    register: u32,
    space: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct VulkanBinding {
    binding: u32,
}

/// The type in which a resource's bytes are listed, and the suite's name for it.
fn format(resource: &Resource) -> (Numeric, String) {
    let own = resource.layout.numeric().filter(|numeric| numeric.width > 8);
    let numeric = own.unwrap_or(Numeric::UINT);
    let name = match numeric.class {
        Class::Float => "Float",
        Class::Signed => "Int",
        Class::Unsigned | Class::Bool => "UInt",
    };
    (numeric, format!("{name}{}", numeric.width))
}

/// The suite takes a half as its bits.
fn number(numeric: Numeric, bits: u64) -> Number {
    let value = numeric.value(bits);
    match (numeric.class, numeric.width) {
        (Class::Float, 32 | 64) if !value.is_finite() => Number::Spelt(numeric.spell(bits)),
        (Class::Float, 32) => Number::Single(value as f32),
        (Class::Float, 64) => Number::Double(value),
        (Class::Signed, width) => {
            Number::Signed((bits << (64 - width)).cast_signed() >> (64 - width))
        }
        _ => Number::Unsigned(bits),
    }
}

fn numbers(numeric: Numeric, bytes: &[u8]) -> FlowSeq<Vec<Number>> {
    let all = (0..bytes.len()).step_by(numeric.bytes()).filter_map(|at| numeric.read(bytes, at));
    FlowSeq(all.map(|bits| number(numeric, bits)).collect())
}

impl Buffer {
    /// `None` for an array of descriptors that is longer than the buffers that we have for it.
    fn new(
        name: String,
        resource: &Resource,
        contents: &Buffers,
        has_stride: bool,
    ) -> Option<Buffer> {
        let ((numeric, format), stride) = (format(resource), resource.layout.stride);
        let is_image = matches!(resource.kind, Kind::Texture(_) | Kind::Target);
        let mut all: Vec<Vec<u8>> = resource
            .slots()
            .map(|slot| Some(contents.get(&slot)?.to_vec()))
            .collect::<Option<_>>()?;
        let longest =
            all.iter().map(Vec::len).max().filter(|_| all.len() == resource.count as usize)?;
        // The suite wants whole elements, and the buffers of an array equally long.
        let length = match is_image {
            true => (SIDE * SIDE) as usize * stride,
            false => longest.next_multiple_of(stride.max(numeric.bytes())),
        };
        all.iter_mut().for_each(|bytes| bytes.resize(length, 0));
        // The channels of a target that the shader does not write would be undefined.
        let channels =
            if resource.kind == Kind::Target { resource.channels.1 as usize } else { stride / 4 };
        if resource.kind == Kind::Target {
            all[0] =
                all[0].chunks(stride).flat_map(|texel| &texel[..4 * channels]).copied().collect();
        }
        let first = &all[0][..numeric.bytes()];
        let is_uniform = is_image && all.concat().chunks(first.len()).all(|value| value == first);
        let fill = numeric.read(first, 0).filter(|_| is_uniform);
        let data = || match &all[..] {
            [only] => Data::One(numbers(numeric, only)),
            _ => Data::Array(all.iter().map(|bytes| numbers(numeric, bytes)).collect()),
        };
        Some(Buffer {
            name,
            format,
            stride: has_stride.then_some(stride),
            channels: (resource.channels.1 > 0).then_some(channels),
            output_props: is_image.then_some(Extent { height: SIDE, width: SIDE, depth: 1 }),
            array_size: (all.len() > 1).then_some(all.len()),
            fill_size: fill.map(|_| all[0].len()),
            fill_value: fill.map(|bits| number(numeric, bits)),
            data: fill.is_none().then(data),
        })
    }
}

impl Pipeline {
    /// `None` if the suite cannot express one of the `resources`, of which `bound` are the descriptors.
    pub fn new(
        entry: &str,
        resources: &[&Resource],
        bound: &[Bound],
        wrong: &WrongResult,
        tolerance: f64,
    ) -> Option<Pipeline> {
        let mut pipeline = Pipeline::default();
        let stage = match wrong.tested.stage() {
            Stage::Compute => {
                pipeline.dispatch_parameters.dispatch_group_count =
                    Some(FlowSeq(wrong.inputs.groups.into()));
                "Compute"
            }
            Stage::Pixel => {
                pipeline.dispatch_parameters.vertex_count = Some(3);
                pipeline.shaders.push(Shader { stage: "Vertex", entry: "main".into() });
                "Pixel"
            }
        };
        pipeline.shaders.push(Shader { stage, entry: entry.into() });
        for descriptor in bound {
            pipeline.add_descriptor(descriptor, wrong, tolerance)?;
        }
        for resource in resources {
            match resource.slot {
                Slot::Binding { .. } | Slot::Input(_) => {}
                Slot::PushConstants => {
                    let (numeric, format) = format(resource);
                    let data = numbers(numeric, &wrong.buffers[&resource.slot]);
                    let values = vec![PushedValues { format, offset: 0, data }];
                    pipeline.push_constants.push(PushConstants { stage, values });
                }
                // The suite has one target, and no format with three channels.
                Slot::Target(0) if resource.channels.1 != 3 => {
                    pipeline.bindings = Some(Targets { render_target: "Target" });
                    pipeline.add_buffer("Target", resource, false, wrong, tolerance)?;
                }
                Slot::Target(_) => return None,
            }
        }
        Some(pipeline).filter(|pipeline| stage == "Compute" || pipeline.bindings.is_some())
    }

    fn add_descriptor(&mut self, bound: &Bound, wrong: &WrongResult, tolerance: f64) -> Option<()> {
        let &Bound { resource, kind, class, register: (register, space), binding: (binding, set) } =
            bound;
        let place = format!("{}{register}", class.letter());
        let name = if space == 0 { place } else { format!("{place}_{space}") };
        match resource.kind {
            _ if resource.compares => return None,
            Kind::Sampler => self.samplers.push(Sampler {
                name: name.clone(),
                address: "Repeat",
                min_filter: "Nearest",
                mag_filter: "Nearest",
            }),
            _ => self.add_buffer(&name, resource, kind.contains("Structured"), wrong, tolerance)?,
        }
        let sets = &mut self.descriptor_sets;
        sets.resize_with(sets.len().max(set as usize + 1), DescriptorSet::default);
        sets[set as usize].resources.push(Descriptor {
            name,
            kind,
            direct_x_binding: DirectXBinding { register, space },
            vulkan_binding: VulkanBinding { binding },
        });
        Some(())
    }

    fn add_buffer(
        &mut self,
        name: &str,
        resource: &Resource,
        has_stride: bool,
        wrong: &WrongResult,
        tolerance: f64,
    ) -> Option<()> {
        self.buffers.push(Buffer::new(name.into(), resource, &wrong.buffers, has_stride)?);
        if resource.is_writable {
            let expected = format!("Expected_{name}");
            self.buffers.push(Buffer::new(
                expected.clone(),
                resource,
                &wrong.expected,
                has_stride,
            )?);
            let epsilon = epsilon(resource, wrong, tolerance);
            let rule = if epsilon.is_some() { "BufferFloatEpsilon" } else { "BufferExact" };
            self.results.push(Check {
                result: name.into(),
                rule,
                epsilon,
                actual: name.into(),
                expected,
            });
        }
        Some(())
    }
}

/// One bound for all floats of a buffer: the tolerance of its largest, unless that would let the
/// wrong values pass.
fn epsilon(resource: &Resource, wrong: &WrongResult, tolerance: f64) -> Option<f32> {
    let numeric =
        Some(format(resource).0).filter(|numeric| numeric.is_float() && tolerance > 0.0)?;
    let expected =
        resource.slots().flat_map(|slot| buffers::values(resource, &wrong.expected[&slot]));
    let sizes = expected.map(|(_, bits)| numeric.value(bits).abs()).filter(|size| size.is_finite());
    let own = wrong.mismatches.iter().filter(|mismatch| mismatch.slot.element(0) == resource.slot);
    let errors =
        own.map(|mismatch| (numeric.value(mismatch.got) - numeric.value(mismatch.expected)).abs());
    let telling = errors.reduce(f64::max).map_or(f64::INFINITY, |error| error / 2.0);
    Some((tolerance * sizes.fold(1.0, f64::max)).min(telling) as f32)
}
