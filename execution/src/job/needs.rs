//! What a module asks of a device, by the specification's rules for SPIR-V at run time.

use std::collections::BTreeSet;

use rspirv::spirv::{
    Capability, Decoration, ExecutionMode, ImageOperands, Op, Scope, StorageClass,
};
use serde::{Deserialize, Serialize};

use super::rewrite::is_redundant;
use crate::interface::Kind;
use crate::layout::Placed;
use crate::module::{Instruction, Module, Stage, Type};
use crate::numeric::Class;
use crate::program::Program;
use crate::slot::Slot;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Needs {
    pub capabilities: Vec<u32>,
    pub extensions: Vec<String>,
    /// The features and properties that the capabilities leave open, by their names in Vulkan.
    pub features: BTreeSet<String>,
    /// The features that only a portability driver may lack.
    pub portability_features: BTreeSet<String>,
    /// Whether it has operations on whole waves, and on quads.
    pub has_waves: bool,
    pub has_quads: bool,
    /// The most shared memory that a driver may count for it.
    pub shared_bytes: u64,
    /// The constant offsets with which it samples or fetches, and with which it gathers.
    pub texel_offsets: BTreeSet<i32>,
    pub gather_offsets: BTreeSet<i32>,
}

impl Needs {
    pub fn of(program: &Program) -> Needs {
        let module = &program.module;
        let capabilities: Vec<u32> = module.all(Op::Capability).map(|line| line.arg(0)).collect();
        let declares = |capability| capabilities.contains(&(capability as u32));
        let other_waves = [
            Capability::SubgroupBallotKHR,
            Capability::SubgroupVoteKHR,
            Capability::GroupNonUniformRotateKHR,
            Capability::GroupNonUniformPartitionedEXT,
        ];
        let resources = || program.resources.iter();
        let stores =
            resources().any(|resource| resource.is_writable && resource.kind != Kind::Target);
        let stores_in_pixels = stores && program.stage() == Stage::Pixel;
        let features = module.instructions.iter().filter_map(|line| feature(module, line));
        let portability_features = [
            ("mutableComparisonSamplers", resources().any(|resource| resource.compares)),
            ("shaderSampleRateInterpolationFunctions", declares(Capability::InterpolationFunction)),
        ];
        // glslang imports a vendor's instructions without declaring their extension.
        let lines = module.all(Op::Extension).chain(module.all(Op::ExtInstImport));
        let names = lines.filter(|line| !is_redundant(module, line)).map(|line| line.string(0));
        let has_several_targets =
            resources().any(|resource| matches!(resource.slot, Slot::Target(1..)));
        Needs {
            extensions: names.filter(|name| name.starts_with("SPV_")).collect(),
            features: features
                .chain(stores_in_pixels.then(|| "fragmentStoresAndAtomics".into()))
                .chain(needs_scalar_layout(module).then(|| "scalarBlockLayout".into()))
                .chain(has_several_targets.then(|| "independentBlend".into()))
                .collect(),
            portability_features: (portability_features.into_iter())
                .filter(|(_, is_needed)| *is_needed)
                .map(|(name, _)| name.into())
                .collect(),
            has_waves: program.uses_waves() || other_waves.into_iter().any(declares),
            has_quads: declares(Capability::GroupNonUniformQuad),
            shared_bytes: shared_bytes(module),
            texel_offsets: offsets(module, &["ImageSample", "ImageFetch"]),
            gather_offsets: offsets(module, &["ImageGather", "ImageDrefGather"]),
            capabilities,
        }
    }
}

fn needs_scalar_layout(module: &Module) -> bool {
    let is_block = |ty: &u32| {
        let has = |which| module.decoration_at(*ty, None, which).is_some();
        let has_offsets = module.member_decoration(*ty, 0, Decoration::Offset).is_some();
        has_offsets && (has(Decoration::Block) || has(Decoration::BufferBlock))
    };
    let mut blocks = module.all(Op::TypeStruct).map(|declaration| declaration.id).filter(is_block);
    blocks.any(|ty| Placed::new(ty).needs_scalar_layout(module))
}

/// The feature that an instruction needs besides its capability.
fn feature(module: &Module, instruction: &Instruction) -> Option<String> {
    let numeric = || module.numeric(instruction.ty);
    match instruction.op {
        Op::ExecutionMode | Op::ExecutionModeId => {
            match ExecutionMode::from_u32(instruction.arg(1))? {
                ExecutionMode::LocalSizeId => Some("maintenance4".into()),
                mode @ (ExecutionMode::DenormPreserve
                | ExecutionMode::DenormFlushToZero
                | ExecutionMode::SignedZeroInfNanPreserve
                | ExecutionMode::RoundingModeRTE
                | ExecutionMode::RoundingModeRTZ) => {
                    Some(format!("shader{mode:?}Float{}", instruction.arg(2)))
                }
                _ => None,
            }
        }
        Op::Variable if is_shared(instruction) && instruction.args.len() > 1 => {
            Some("shaderZeroInitializeWorkgroupMemory".into())
        }
        Op::ReadClockKHR if module.constant(instruction.arg(0))? == Scope::Device as u32 => {
            Some("shaderDeviceClock".into())
        }
        Op::FmaKHR => Some(format!("shaderFmaFloat{}", numeric().width)),
        Op::AtomicFAddEXT => atomic_feature(module, instruction, "AtomicAdd"),
        Op::AtomicFMinEXT | Op::AtomicFMaxEXT => {
            atomic_feature(module, instruction, "AtomicMinMax")
        }
        op if (Op::AtomicLoad..=Op::AtomicXor).contains(&op) => {
            atomic_feature(module, instruction, "Atomics")
        }
        op if (Op::GroupNonUniformElect..=Op::GroupNonUniformQuadSwap).contains(&op) => {
            // `OpGroupNonUniformAllEqual` gives a bool, whatever it compares.
            let compared = module.definition(instruction.arg(1));
            let compared = compared.filter(|_| op == Op::GroupNonUniformAllEqual);
            let numeric = compared.map_or_else(numeric, |value| module.numeric(value.ty));
            let is_plain =
                matches!((numeric.class, numeric.width), (_, 1 | 32) | (Class::Float, 64));
            (!is_plain).then(|| "shaderSubgroupExtendedTypes".into())
        }
        _ => None,
    }
}

/// An atomic operation on anything but a 32-bit integer has a feature for each type and place.
fn atomic_feature(module: &Module, atomic: &Instruction, operation: &str) -> Option<String> {
    let pointer = module.definition(atomic.arg(0))?.ty;
    let place = match StorageClass::from_u32(module.definition(pointer)?.arg(0))? {
        StorageClass::Workgroup => "Shared",
        StorageClass::Image => "Image",
        _ => "Buffer",
    };
    let ty = module.pointee(pointer);
    let Type::Scalar(numeric) = *module.ty(ty) else { return None };
    match (numeric.is_float(), numeric.width) {
        (true, width) => Some(format!("shader{place}Float{width}{operation}")),
        (false, 64) => Some(format!("shader{place}Int64Atomics")),
        _ => None,
    }
}

fn is_shared(variable: &Instruction) -> bool {
    variable.arg(0) == StorageClass::Workgroup as u32
}

/// A driver may lay shared variables out as loosely as a storage buffer's standard layout does.
fn shared_bytes(module: &Module) -> u64 {
    let code = &module.instructions[module.code_start()..];
    let is_used = |id| code.iter().any(|instruction| instruction.args.contains(&id));
    let shared = module.all(Op::Variable).filter(|variable| is_shared(variable));
    let used = shared.filter(|variable| is_used(variable.id));
    in_sequence(module, used.map(|variable| module.pointee(variable.ty))).0
}

/// The size and the alignment of values of these types, one after the other.
fn in_sequence(module: &Module, types: impl Iterator<Item = u32>) -> (u64, u64) {
    types.map(|ty| standard_layout(module, ty)).fold((0, 1), |(end, most), (size, alignment)| {
        (padded(end, alignment).saturating_add(size), most.max(alignment))
    })
}

fn padded(size: u64, alignment: u64) -> u64 {
    size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX)
}

/// A type's size and alignment.
fn standard_layout(module: &Module, ty: u32) -> (u64, u64) {
    match *module.ty(ty) {
        Type::Vector { element, count } => {
            let (size, count) = (standard_layout(module, element).0, u64::from(count));
            (size * count, size * count.next_power_of_two())
        }
        Type::Matrix { column: element, count } | Type::Array { element, count: Some(count) } => {
            let (size, alignment) = standard_layout(module, element);
            (padded(size, alignment).saturating_mul(count.into()), alignment)
        }
        Type::Struct(ref members) => {
            let (size, alignment) = in_sequence(module, members.iter().copied());
            (padded(size, alignment), alignment)
        }
        Type::Scalar(numeric) if numeric.class != Class::Bool => {
            (numeric.bytes() as u64, numeric.bytes() as u64)
        }
        _ => (4, 4),
    }
}

/// The constant offsets of the instructions whose names start like one of these.
fn offsets(module: &Module, families: &[&str]) -> BTreeSet<i32> {
    let images = Op::ImageSampleImplicitLod..=Op::ImageDrefGather;
    let mut pending = Vec::new();
    for read in module.instructions.iter().filter(|instruction| images.contains(&instruction.op)) {
        let name = format!("{:?}", read.op);
        let mask_at = if name.contains("Dref") || name.contains("Gather") { 3 } else { 2 };
        let mask = ImageOperands::from_bits_truncate(read.arg(mask_at));
        let any =
            ImageOperands::CONST_OFFSET | ImageOperands::OFFSET | ImageOperands::CONST_OFFSETS;
        if mask.intersects(any) && families.iter().any(|family| name.starts_with(family)) {
            let levels = mask & (ImageOperands::BIAS | ImageOperands::LOD);
            let gradients = if mask.contains(ImageOperands::GRAD) { 2 } else { 0 };
            pending.push(read.arg(mask_at + 1 + levels.bits().count_ones() as usize + gradients));
        }
    }
    let mut offsets = BTreeSet::new();
    while let Some(id) = pending.pop() {
        match module.definition(id) {
            Some(parts) if parts.op == Op::ConstantComposite => pending.extend(&parts.args),
            _ => offsets.extend(module.constant(id).map(u32::cast_signed)),
        }
    }
    offsets
}
