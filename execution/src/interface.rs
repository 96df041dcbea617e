//! Reflection: the resources that a module's code uses.

use rspirv::spirv::{Decoration, Dim, ImageFormat, Op, StorageClass};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::module::{Instruction, Module, Stage, Type};
use crate::numeric::{Class, Numeric};
use crate::slot::{Register, Slot};
use crate::{Result, SIDE, Unsupported, unsupported};

/// An array of descriptors has at most this many buffers, which repeat if it is longer. An unsized
/// array gets this many.
const DISTINCT_ELEMENTS: u32 = 16;
/// The positions of `OpTypeImage`'s operands.
const DIM: usize = 1;
const ARRAYED: usize = 3;
const MULTISAMPLED: usize = 4;
const SAMPLED: usize = 5;
pub(crate) const FORMAT: usize = 6;

/// The instructions that compare a texel with a depth. Their first operand is the sampled image.
const COMPARISONS: [Op; 5] = [
    Op::ImageSampleDrefImplicitLod,
    Op::ImageSampleDrefExplicitLod,
    Op::ImageSampleProjDrefImplicitLod,
    Op::ImageSampleProjDrefExplicitLod,
    Op::ImageDrefGather,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    Line,
    Lines,
    Plane,
    Planes,
    Volume,
    Cube,
    Cubes,
}

impl Shape {
    /// An image's width, height, depth and layers. No shape has more texels than a plane.
    pub fn extent(self) -> [u32; 4] {
        match self {
            Shape::Line => [SIDE, 1, 1, 1],
            Shape::Lines => [SIDE, 1, 1, 16],
            Shape::Plane => [SIDE, SIDE, 1, 1],
            Shape::Planes => [SIDE / 2, SIDE / 2, 1, 4],
            Shape::Volume => [SIDE / 2, SIDE / 4, SIDE / 4, 1],
            Shape::Cube => [SIDE / 4, SIDE / 4, 1, 6],
            Shape::Cubes => [SIDE / 4, SIDE / 4, 1, 12],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    ConstantBuffer,
    /// A structured or byte address buffer.
    StorageBuffer,
    TypedBuffer,
    Texture(Shape),
    /// A texture and its sampler in one, as GLSL has them.
    SampledTexture(Shape),
    Sampler,
    PushConstants,
    /// A pixel shader's input: four channels for each of the triangle's three corners.
    Input,
    Target,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub slot: Slot,
    pub name: Option<String>,
    pub kind: Kind,
    pub is_writable: bool,
    /// Whether the resource takes part in sampling with a depth comparison.
    pub compares: bool,
    /// The number of descriptors in the binding.
    pub count: u32,
    /// The type of a texel's or a location's channels, and how many the shader has.
    pub channels: (Numeric, u32),
    pub layout: Layout,
    /// The ids of the variables bound to it. Several may stand for one buffer.
    pub(crate) variables: Vec<u32>,
    /// The index of its `OpTypeImage`, if it has one.
    pub(crate) image: Option<usize>,
}

impl Resource {
    /// The slot of each of the resource's buffers.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        let (slot, count) = (self.slot, self.count.min(DISTINCT_ELEMENTS));
        let count = if self.kind == Kind::Sampler { 0 } else { count };
        (0..count).map(move |index| slot.element(index))
    }

    /// Whether the resource's buffer has a fixed length, however far the shader indexes.
    pub fn has_fixed_length(&self) -> bool {
        !matches!(self.kind, Kind::StorageBuffer | Kind::TypedBuffer) || self.layout.stride == 0
    }

    pub(crate) fn set_channels(&mut self, channels: (Numeric, u32)) {
        let stored = if matches!(self.kind, Kind::Input | Kind::Target) { 4 } else { channels.1 };
        (self.channels, self.layout) = (channels, Layout::of_texels(channels.0, stored));
    }

    fn new(module: &Module, variable: &Instruction, slot: Slot, kind: Kind) -> Resource {
        Resource {
            slot,
            name: module.name(variable.id),
            kind,
            is_writable: kind == Kind::Target,
            compares: false,
            count: 1,
            channels: (Numeric::UINT, 0),
            layout: Layout::default(),
            variables: vec![variable.id],
            image: None,
        }
    }
}

pub(crate) fn resources(module: &Module) -> Result<Vec<Resource>> {
    let (globals, code) = module.instructions.split_at(module.code_start());
    let used: FxHashSet<u32> = code.iter().flat_map(pointer_operands).copied().collect();
    let comparing = comparing_variables(module)?;
    let mut resources: Vec<Resource> = Vec::new();
    for variable in globals.iter().filter(|it| it.op == Op::Variable && used.contains(&it.id)) {
        let ty = module.pointee(variable.ty);
        let found = match StorageClass::from_u32(variable.arg(0)) {
            Some(StorageClass::PushConstant) => {
                let own = Resource::new(module, variable, Slot::PushConstants, Kind::PushConstants);
                vec![Resource { layout: Layout::of_block(module, ty)?, ..own }]
            }
            Some(StorageClass::Input | StorageClass::Output) => locations(module, variable)?,
            Some(
                StorageClass::Uniform | StorageClass::UniformConstant | StorageClass::StorageBuffer,
            ) => vec![descriptor(module, variable, comparing.contains(&variable.id))?],
            _ => Vec::new(),
        };
        for resource in found {
            match resources.iter_mut().find(|known| known.slot == resource.slot) {
                None => resources.push(resource),
                Some(known) if known.kind == resource.kind => known.variables.push(variable.id),
                Some(_) => return unsupported(format!("unlike resources share {}", resource.slot)),
            }
        }
    }
    resources.sort_by_key(|resource| resource.slot);
    Ok(resources)
}

/// The operands of an instruction that may be variables.
fn pointer_operands(it: &Instruction) -> &[u32] {
    match it.op {
        Op::FunctionCall | Op::Phi | Op::Select => &it.args,
        Op::Store | Op::CopyMemory => &it.args[..it.args.len().min(2)],
        Op::Line | Op::Variable | Op::Function => &[],
        // GLSL's `interpolateAt` takes an input by its address.
        Op::ExtInst if (76..=78).contains(&it.arg(1)) => it.args_from(2),
        _ => &it.args[..it.args.len().min(1)],
    }
}

/// The textures and samplers that comparisons are made with.
fn comparing_variables(module: &Module) -> Result<FxHashSet<u32>> {
    let comparisons = module.instructions.iter().filter(|it| COMPARISONS.contains(&it.op));
    let mut pending: Vec<u32> = comparisons.map(|it| it.arg(0)).collect();
    let mut seen = FxHashSet::default();
    while let Some(id) = pending.pop() {
        match module.definition(id).filter(|_| seen.insert(id)) {
            Some(it) if it.op == Op::SampledImage => pending.extend(&it.args),
            Some(it) if matches!(it.op, Op::Load | Op::AccessChain | Op::CopyObject) => {
                pending.push(it.arg(0));
            }
            Some(parameter) if parameter.op == Op::FunctionParameter => {
                let earlier = module.instructions[..module.index_of(id).unwrap_or(0)].iter().rev();
                let mut head = earlier.filter(|next| !next.is_remark).enumerate();
                let Some((place, function)) = head.find(|(_, next)| next.op == Op::Function) else {
                    continue;
                };
                let calls = module.all(Op::FunctionCall).filter(|call| call.arg(0) == function.id);
                pending.extend(calls.map(|call| call.arg(1 + place)));
            }
            Some(local)
                if local.op == Op::Variable && local.arg(0) == StorageClass::Function as u32 =>
            {
                let stores = module.all(Op::Store).filter(|store| store.arg(0) == id);
                pending.extend(stores.map(|store| store.arg(1)));
            }
            Some(other) if other.op != Op::Variable => {
                return unsupported("a comparison sampler is passed around; optimise the module");
            }
            _ => {}
        }
    }
    Ok(seen)
}

fn descriptor(module: &Module, variable: &Instruction, compares: bool) -> Result<Resource> {
    let (ty, count) = match *module.ty(module.pointee(variable.ty)) {
        Type::Array { element, count } => (element, count.unwrap_or(DISTINCT_ELEMENTS)),
        _ => (module.pointee(variable.ty), 1),
    };
    let own = Resource::new(module, variable, Slot::PushConstants, Kind::Sampler);
    let mut resource = Resource { count, compares, ..own };
    let has = |id, member, which| module.decoration_at(id, member, which).is_some();
    match module.definition(ty).map(|it| (it.op, it.arg(0))) {
        Some((Op::TypeSampler, _)) => {}
        Some((Op::TypeImage, _)) => describe_image(module, ty, Kind::Texture, &mut resource)?,
        Some((Op::TypeSampledImage, image)) => {
            describe_image(module, image, Kind::SampledTexture, &mut resource)?;
        }
        Some((Op::TypeStruct, _)) => {
            let is_storage = variable.arg(0) == StorageClass::StorageBuffer as u32
                || has(ty, None, Decoration::BufferBlock);
            resource.kind = if is_storage { Kind::StorageBuffer } else { Kind::ConstantBuffer };
            let members = module.definition(ty).map_or(0, |it| it.args.len() as u32);
            resource.is_writable = is_storage
                && !has(variable.id, None, Decoration::NonWritable)
                && !(0..members).all(|member| has(ty, Some(member), Decoration::NonWritable));
            resource.layout = Layout::of_block(module, ty)?;
        }
        other => {
            let op = other.map_or(Op::Nop, |(op, _)| op);
            return unsupported(format!("it has a resource of Op{op:?}"));
        }
    }
    let register = match resource.kind {
        Kind::ConstantBuffer => Register::Constant,
        Kind::Sampler => Register::Sampler,
        _ if resource.is_writable => Register::Writable,
        _ => Register::ReadOnly,
    };
    let given = |which| {
        let missing = || Unsupported("a resource has no binding".into());
        module.decoration(variable.id, which).ok_or_else(missing)
    };
    let (set, binding) = (given(Decoration::DescriptorSet)?, given(Decoration::Binding)?);
    let slot = Slot::Binding { set, binding, register: Some(register), element: 0 };
    Ok(Resource { slot, ..resource })
}

fn describe_image(
    module: &Module,
    ty: u32,
    kind: fn(Shape) -> Kind,
    resource: &mut Resource,
) -> Result<()> {
    let Some(image) = module.definition(ty) else { return unsupported("an image has no type") };
    let by_layers = |one, many| kind(if image.arg(ARRAYED) == 1 { many } else { one });
    resource.kind = match Dim::from_u32(image.arg(DIM)) {
        _ if image.arg(MULTISAMPLED) == 1 => return unsupported("it has a multisampled texture"),
        Some(Dim::Dim1D) => by_layers(Shape::Line, Shape::Lines),
        Some(Dim::Dim2D) => by_layers(Shape::Plane, Shape::Planes),
        Some(Dim::Dim3D) => kind(Shape::Volume),
        Some(Dim::DimCube) => by_layers(Shape::Cube, Shape::Cubes),
        Some(Dim::DimBuffer) => Kind::TypedBuffer,
        _ => return unsupported("it has a subpass input"),
    };
    let numeric = module.numeric(image.arg(0));
    if numeric.width != 32 {
        return unsupported(format!("it has a texture or a typed buffer of {numeric}"));
    }
    (resource.is_writable, resource.image) = (image.arg(SAMPLED) == 2, module.index_of(ty));
    let declared = declared_channels(image).filter(|_| resource.is_writable);
    resource.set_channels((numeric, if resource.compares { 1 } else { declared.unwrap_or(4) }));
    Ok(())
}

/// How many channels an `OpTypeImage` has, if it names a format.
pub(crate) fn declared_channels(image: &Instruction) -> Option<u32> {
    let format =
        ImageFormat::from_u32(image.arg(FORMAT)).filter(|it| *it != ImageFormat::Unknown)?;
    let name = format!("{format:?}");
    Some(match name.chars().take_while(char::is_ascii_alphabetic).count() {
        _ if format == ImageFormat::R11fG11fB10f => 4,
        1 => 1,
        2 => 2,
        _ => 4,
    })
}

/// The format that an image is run with, whichever it declares.
pub(crate) fn format_of((numeric, channels): (Numeric, u32)) -> ImageFormat {
    use ImageFormat::{R32f, R32i, R32ui, Rg32f, Rg32i, Rg32ui, Rgba32f, Rgba32i, Rgba32ui};
    let formats = match numeric.class {
        Class::Float => [R32f, Rg32f, Rgba32f],
        Class::Signed => [R32i, Rg32i, Rgba32i],
        Class::Unsigned | Class::Bool => [R32ui, Rg32ui, Rgba32ui],
    };
    formats[channels as usize / 2]
}

/// The scalars and vectors of a pixel shader's input or output, each of which has a location.
pub(crate) fn location_types(module: &Module, ty: u32) -> Vec<u32> {
    match module.ty(ty) {
        Type::Scalar(_) | Type::Vector { .. } => vec![ty],
        Type::Array { count: None, .. } => Vec::new(),
        _ => (0..)
            .map_while(|index| module.part(ty, index))
            .flat_map(|(part, _)| location_types(module, part))
            .collect(),
    }
}

fn locations(module: &Module, variable: &Instruction) -> Result<Vec<Resource>> {
    let has = |id, member, which| module.decoration_at(id, member, which).is_some();
    if has(module.pointee(variable.ty), Some(0), Decoration::Location) {
        return unsupported("the members of an input or an output have locations of their own");
    }
    if has(variable.id, None, Decoration::PerVertexKHR) {
        return unsupported("it reads an input at each vertex");
    }
    let first = module.decoration(variable.id, Decoration::Location);
    let Some(first) = first.filter(|_| module.entry.stage == Stage::Pixel) else {
        return Ok(Vec::new());
    };
    if module.decoration(variable.id, Decoration::Component).is_some_and(|value| value > 0) {
        return unsupported("several inputs or outputs share a location");
    }
    // The second source of dual-source blending is the next target, as in Direct3D.
    let first =
        first.saturating_add(module.decoration(variable.id, Decoration::Index).unwrap_or(0));
    let resource = |(location, ty): (u32, u32)| {
        let mut resource = match variable.arg(0) == StorageClass::Input as u32 {
            true => Resource::new(module, variable, Slot::Input(location), Kind::Input),
            false => Resource::new(module, variable, Slot::Target(location), Kind::Target),
        };
        let numeric = module.numeric(ty);
        if numeric.width != 32 {
            return unsupported(format!("an input or an output is a {numeric}"));
        }
        resource.set_channels((numeric, module.size(ty) as u32));
        Ok(resource)
    };
    (first..).zip(location_types(module, module.pointee(variable.ty))).map(resource).collect()
}
