//! Fits a module to the pipeline that runs it. Its functions compute what they did.

use rspirv::spirv::{Decoration, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::interface::{FORMAT, declared_channels, format_of};
use crate::module::{Instruction, Module};
use crate::program::Program;
use crate::slot::Slot;

const HEADER_WORDS: usize = 5;
/// Where the header has the version, and the bound on ids.
const VERSION: usize = 1;
const BOUND: usize = 3;
const SPIRV_1_4: u32 = 0x0001_0400;

/// The module's words, with each resource in set 0 at its index, each image in the format that it
/// is run with, and each target at its own location.
pub(super) fn for_device(program: &Program) -> Vec<u32> {
    let module = &program.module;
    let mut words = module.words.clone();
    for (resource, index) in program.resources.iter().zip(0..) {
        let mut values = vec![(Decoration::DescriptorSet, 0), (Decoration::Binding, index)];
        for &variable in &resource.variables {
            values.truncate(2);
            if let (Slot::Target(location), Some(1..)) =
                (resource.slot, module.decoration(variable, Decoration::Index))
            {
                values.extend([(Decoration::Location, location), (Decoration::Index, 0)]);
            }
            for &(which, value) in &values {
                if let Some(at) = module.decoration_at(variable, None, which) {
                    words[at] = value;
                }
            }
            if let Some(image) = image_of(module, variable)
                && resource.is_writable
                && declared_channels(image).is_some()
            {
                words[image.args_at + FORMAT] = format_of(resource.channels) as u32;
            }
        }
    }
    let bound: FxHashSet<u32> =
        program.resources.iter().flat_map(|resource| resource.variables.iter().copied()).collect();
    let (mut code, mut types) = (words[..HEADER_WORDS].to_vec(), Twins::default());
    let args =
        |instruction: &Instruction| words[instruction.args_at..][..instruction.args.len()].to_vec();
    for declaration in &module.instructions[..module.code_start()] {
        types.declare(declaration, args(declaration));
    }
    let mut widener = Widener::new(program);
    for (at, instruction) in module.instructions.iter().enumerate() {
        let (op, mut args) = (instruction.op, args(instruction));
        if types.firsts.contains_key(&instruction.id) || is_redundant(module, instruction) {
            continue;
        }
        if at == module.code_start() {
            code.append(&mut widener.declarations);
        }
        if op == Op::ImageWrite {
            widener.widen(module, &mut args, &mut code);
        }
        types.redirect(op, &mut args);
        if op == Op::EntryPoint {
            // Vulkan takes all that an entry point lists for used, and wants it bound or fed.
            let name_words = args.iter().skip(2).take_while(|word| *word >> 24 != 0).count() + 1;
            let mut interface = args.split_off(args.len().min(2 + name_words));
            interface
                .retain(|variable| bound.contains(variable) || !is_bindable(module, *variable));
            args.append(&mut interface);
        }
        let result = [types.first(instruction.ty), instruction.id];
        push(&mut code, op, result.into_iter().filter(|id| *id != 0).chain(args));
    }
    code[BOUND] = widener.bound;
    code
}

fn push(code: &mut Vec<u32>, op: Op, operands: impl IntoIterator<Item = u32>) {
    let start = code.len();
    code.push(op as u32);
    code.extend(operands);
    code[start] |= ((code.len() - start) as u32) << 16;
}

/// Whether an instruction declares the one extension that Vulkan has only as a part of SPIR-V 1.4.
pub(super) fn is_redundant(module: &Module, instruction: &Instruction) -> bool {
    instruction.op == Op::Extension
        && module.words[VERSION] >= SPIRV_1_4
        && instruction.string(0) == "SPV_KHR_no_integer_wrap_decoration"
}

/// Gives four channels to each written texel that may have fewer than its image, such as a `float3`.
/// The interpreter takes the added ones for undefined.
struct Widener {
    /// The type of four channels, by each type of texel that is too short.
    wider: FxHashMap<u32, u32>,
    /// The words of those types that the module lacks.
    declarations: Vec<u32>,
    bound: u32,
}

impl Widener {
    fn new(program: &Program) -> Widener {
        let module = &program.module;
        let images = program
            .resources
            .iter()
            .filter(|resource| resource.is_writable && resource.image.is_some());
        let most = images.map(|image| image.channels.1 as usize).max().unwrap_or(0);
        let fours = module.all(Op::TypeVector).filter(|vector| vector.arg(1) == 4);
        let mut fours: FxHashMap<u32, u32> =
            fours.map(|vector| (vector.arg(0), vector.id)).collect();
        let (mut wider, mut declarations, mut bound) =
            (FxHashMap::default(), Vec::new(), module.words[BOUND]);
        let texels = module.all(Op::ImageWrite).filter_map(|write| module.definition(write.arg(2)));
        for ty in texels.map(|texel| texel.ty).filter(|ty| module.size(*ty) < most) {
            let scalar = module.part(ty, 0).map_or(ty, |(scalar, _)| scalar);
            let four = fours.entry(scalar).or_insert_with(|| {
                push(&mut declarations, Op::TypeVector, [bound, scalar, 4]);
                bound += 1;
                bound - 1
            });
            wider.insert(ty, *four);
        }
        Widener { wider, declarations, bound }
    }

    /// Adds the instruction that widens the texel of a write with these operands, if it needs one.
    fn widen(&mut self, module: &Module, write: &mut [u32], code: &mut Vec<u32>) {
        let Some(texel) = write.get(2).and_then(|id| module.definition(*id)) else { return };
        let Some(&four) = self.wider.get(&texel.ty) else { return };
        let (head, count) = ([four, self.bound, texel.id, texel.id], module.size(texel.ty) as u32);
        match count {
            1 => push(code, Op::CompositeConstruct, head.into_iter().chain([texel.id; 2])),
            _ => push(code, Op::VectorShuffle, head.into_iter().chain((0..4).map(|at| at % count))),
        }
        write[2] = self.bound;
        self.bound += 1;
    }
}

/// The `OpTypeImage` of a variable that is an image or an array of them.
fn image_of(module: &Module, variable: u32) -> Option<&Instruction> {
    let ty = module.pointee(module.definition(variable)?.ty);
    let element = module.part(ty, 0).map_or(ty, |(element, _)| element);
    module.definition(element).filter(|image| image.op == Op::TypeImage)
}

/// Whether a variable is one that a pipeline must provide for: a descriptor, the push constants,
/// or an input or an output that is not built in.
fn is_bindable(module: &Module, id: u32) -> bool {
    let Some(variable) = module.definition(id) else { return false };
    let has = |id, member, which| module.decoration_at(id, member, which).is_some();
    variable.arg(0) == StorageClass::PushConstant as u32
        || has(id, None, Decoration::Binding)
        || has(id, None, Decoration::Location)
        || has(module.pointee(variable.ty), Some(0), Decoration::Location)
}

/// The types that new formats have made equal to earlier ones. SPIR-V forbids declaring an image or
/// a function's type twice.
#[derive(Default)]
struct Twins {
    /// The first equal type, by the id of each later one.
    firsts: FxHashMap<u32, u32>,
    declared: FxHashMap<(Op, Vec<u32>), u32>,
}

impl Twins {
    fn first(&self, ty: u32) -> u32 {
        self.firsts.get(&ty).copied().unwrap_or(ty)
    }

    fn declare(&mut self, declaration: &Instruction, mut args: Vec<u32>) {
        if matches!(declaration.op, Op::TypeImage | Op::TypeSampledImage | Op::TypeFunction) {
            self.redirect(declaration.op, &mut args);
            let first = *self.declared.entry((declaration.op, args)).or_insert(declaration.id);
            self.firsts.extend((first != declaration.id).then_some((declaration.id, first)));
        }
    }

    /// Points the operands that are types at the first of their twins.
    fn redirect(&self, op: Op, args: &mut [u32]) {
        let types = match op {
            Op::TypeStruct | Op::TypeFunction => 0..args.len(),
            Op::TypePointer | Op::Function => 1..2,
            Op::TypeArray | Op::TypeRuntimeArray | Op::TypeSampledImage => 0..1,
            Op::Name | Op::Decorate | Op::DecorateString => 0..1,
            _ => return,
        };
        args.get_mut(types).into_iter().flatten().for_each(|ty| *ty = self.first(*ty));
    }
}
