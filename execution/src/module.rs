//! A SPIR-V module, indexed by id. It takes any words, and gives zeros for what they lack.

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{
    Decoration, ExecutionMode, ExecutionModel, MAGIC_NUMBER, Op, SourceLanguage, StorageClass,
};
use rustc_hash::FxHashMap;

use crate::numeric::{Class, Numeric};
use crate::{Result, Unsupported, unsupported};

const HEADER_WORDS: usize = 5;
/// SPIR-V's own limit on ids.
const MOST_IDS: u32 = 1 << 22;
const WORKGROUP_SIZE_BUILT_IN: u32 = rspirv::spirv::BuiltIn::WorkgroupSize as u32;

pub fn is_module(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compute,
    Pixel,
}

#[derive(Clone)]
pub(crate) struct Instruction {
    pub op: Op,
    /// The result's type and id, or 0.
    pub ty: u32,
    pub id: u32,
    /// The other operands.
    pub args: Vec<u32>,
    /// The index of the first of `args` among the module's words.
    pub args_at: usize,
    /// The type of the result's first scalar.
    pub numeric: Numeric,
    /// Whether the result is decorated `RelaxedPrecision`, or `NoSignedWrap`.
    pub is_relaxed: bool,
    pub has_no_signed_wrap: bool,
    /// Whether the instruction holds only debug information.
    pub is_remark: bool,
}

impl Instruction {
    pub fn arg(&self, index: usize) -> u32 {
        self.args.get(index).copied().unwrap_or(0)
    }

    pub fn args_from(&self, index: usize) -> &[u32] {
        self.args.get(index..).unwrap_or_default()
    }

    /// The string that starts at this operand.
    pub fn string(&self, index: usize) -> String {
        let bytes = self.args_from(index).iter().flat_map(|word| word.to_le_bytes());
        String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into()
    }
}

#[derive(Clone)]
pub(crate) enum Type {
    Scalar(Numeric),
    Vector {
        element: u32,
        count: u32,
    },
    Matrix {
        column: u32,
        count: u32,
    },
    /// An array. A runtime array has no count.
    Array {
        element: u32,
        count: Option<u32>,
    },
    Struct(Vec<u32>),
    Pointer(u32),
    /// An image, a sampler or the like.
    Opaque,
}

#[derive(Clone)]
struct Declared {
    ty: Type,
    /// The number of scalars in the type, and for a struct the number before each member.
    size: usize,
    before: Vec<usize>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub function: u32,
    pub name: String,
    pub stage: Stage,
}

#[derive(Clone)]
pub(crate) struct Module {
    pub words: Vec<u32>,
    pub instructions: Vec<Instruction>,
    pub entry: Entry,
    /// Whether the shader's language lets signed arithmetic wrap around, as SPIR-V itself does.
    pub wraps_signed: bool,
    /// The index of the first function's first instruction.
    code_start: usize,
    /// The index of the instruction that defines each id, or `u32::MAX`.
    definitions: Vec<u32>,
    /// The type that each instruction declares, by the instruction's index.
    types: Vec<Option<Declared>>,
    /// The index of the word that holds each decoration's value, by target, member and decoration.
    decorations: FxHashMap<(u32, Option<u32>, u32), usize>,
}

impl Module {
    pub fn parse(bytes: &[u8]) -> Result<Module> {
        if !is_module(bytes) {
            return unsupported("it is not a SPIR-V binary");
        }
        let words: Vec<u32> =
            bytes.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it)).collect();
        let instructions = split(&words)?;
        let entry = entry(&instructions)?;
        let (definitions, types, decorations) = Default::default();
        let code_start = instructions.iter().take_while(|next| next.op != Op::Function).count();
        let wraps_signed = !instructions.iter().any(|source| {
            let language = SourceLanguage::from_u32(source.arg(0));
            source.op == Op::Source
                && matches!(language, Some(SourceLanguage::HLSL | SourceLanguage::Slang))
        });
        let mut module = Module {
            words,
            instructions,
            entry,
            wraps_signed,
            code_start,
            definitions,
            types,
            decorations,
        };
        for at in 0..module.instructions.len() {
            module.define(module.instructions[at].id, at)?;
            let it = &module.instructions[at];
            match it.op {
                Op::Decorate => {
                    module.decorations.insert((it.arg(0), None, it.arg(1)), it.args_at + 2);
                }
                Op::MemberDecorate => {
                    let key = (it.arg(0), Some(it.arg(1)), it.arg(2));
                    module.decorations.insert(key, it.args_at + 3);
                }
                _ => {
                    if let Some(ty) = module.declared_type(it)?.filter(|_| it.id != 0) {
                        let declared = module.measured(ty);
                        module.types.resize(at, None);
                        module.types.push(Some(declared));
                    }
                }
            }
        }
        module.annotate();
        Ok(module)
    }

    fn define(&mut self, id: u32, at: usize) -> Result<()> {
        if id >= MOST_IDS {
            return unsupported(format!("it has the id %{id}, which is too large"));
        }
        if self.index_of(id).is_some() {
            return unsupported(format!("it defines %{id} twice"));
        }
        if id != 0 {
            self.definitions.resize(self.definitions.len().max(id as usize + 1), u32::MAX);
            self.definitions[id as usize] = at as u32;
        }
        Ok(())
    }

    fn measured(&self, ty: Type) -> Declared {
        let mut before = Vec::new();
        let size = match &ty {
            Type::Vector { count, .. } => *count as usize,
            Type::Matrix { column: element, count }
            | Type::Array { element, count: Some(count) } => {
                self.size(*element).saturating_mul(*count as usize)
            }
            Type::Struct(members) => members.iter().fold(0, |sum, &member| {
                before.push(sum);
                self.size(member).saturating_add(sum)
            }),
            _ => 1,
        };
        Declared { ty, size, before }
    }

    /// Notes in each instruction what the interpreter would otherwise look up at every step.
    fn annotate(&mut self) {
        let is_debug = |name: String| {
            ["NonSemantic.", "OpenCL.DebugInfo"].iter().any(|set| name.starts_with(set))
        };
        let debug_sets = self.all(Op::ExtInstImport).filter(|import| is_debug(import.string(0)));
        let debug_sets: Vec<u32> = debug_sets.map(|import| import.id).collect();
        for at in 0..self.instructions.len() {
            let Instruction { ty, id, .. } = self.instructions[at];
            let has = |which| self.decoration_at(id, None, which).is_some();
            let notes = (
                self.numeric(ty),
                has(Decoration::RelaxedPrecision),
                has(Decoration::NoSignedWrap),
            );
            let own = &mut self.instructions[at];
            (own.numeric, own.is_relaxed, own.has_no_signed_wrap) = notes;
            let is_extended = matches!(own.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
            own.is_remark = matches!(own.op, Op::Line | Op::NoLine)
                || is_extended && debug_sets.contains(&own.arg(0));
        }
    }

    fn declared(&self, id: u32) -> Option<&Declared> {
        self.types.get(self.index_of(id)?)?.as_ref()
    }

    fn declared_type(&self, it: &Instruction) -> Result<Option<Type>> {
        let scalar = |class| match it.arg(0) {
            width @ (8 | 16 | 32 | 64) => Ok(Type::Scalar(Numeric { class, width: width as u8 })),
            width => unsupported(format!("it has a number of {width} bits")),
        };
        // A part that is not declared yet could be the type itself.
        let part = |id: u32| if self.declared(id).is_some() { id } else { 0 };
        let element = part(it.arg(0));
        Ok(Some(match it.op {
            Op::TypeBool => Type::Scalar(Numeric::BOOL),
            Op::TypeInt if it.arg(1) == 1 => scalar(Class::Signed)?,
            Op::TypeInt => scalar(Class::Unsigned)?,
            Op::TypeFloat => scalar(Class::Float)?,
            Op::TypeVector => Type::Vector { element, count: it.arg(1) },
            Op::TypeMatrix => Type::Matrix { column: element, count: it.arg(1) },
            Op::TypeArray => match self.constant(it.arg(1)) {
                Some(count) => Type::Array { element, count: Some(count) },
                None => return unsupported("an array's length is computed from a specialisation"),
            },
            Op::TypeRuntimeArray => Type::Array { element, count: None },
            Op::TypeStruct => Type::Struct(it.args.iter().map(|&id| part(id)).collect()),
            Op::TypePointer if it.arg(0) == StorageClass::PhysicalStorageBuffer as u32 => {
                return unsupported("it uses the addresses of buffers");
            }
            Op::TypePointer => Type::Pointer(it.arg(1)),
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => Type::Opaque,
            _ => return Ok(None),
        }))
    }

    pub fn index_of(&self, id: u32) -> Option<usize> {
        self.definitions.get(id as usize).filter(|&&at| at != u32::MAX).map(|&at| at as usize)
    }

    pub fn definition(&self, id: u32) -> Option<&Instruction> {
        self.instructions.get(self.index_of(id)?)
    }

    pub fn ty(&self, id: u32) -> &Type {
        self.declared(id).map_or(&Type::Opaque, |declared| &declared.ty)
    }

    /// What a pointer type points to.
    pub fn pointee(&self, pointer: u32) -> u32 {
        match self.ty(pointer) {
            Type::Pointer(pointee) => *pointee,
            _ => 0,
        }
    }

    /// The type of the first scalar in a type.
    pub fn numeric(&self, ty: u32) -> Numeric {
        match self.ty(ty) {
            Type::Scalar(numeric) => *numeric,
            Type::Vector { element, .. }
            | Type::Array { element, .. }
            | Type::Matrix { column: element, .. } => self.numeric(*element),
            Type::Struct(members) if !members.is_empty() => self.numeric(members[0]),
            _ => Numeric::UINT,
        }
    }

    /// How many scalars a value of this type has. An opaque one counts as one.
    pub fn size(&self, ty: u32) -> usize {
        self.declared(ty).map_or(1, |declared| declared.size)
    }

    /// The type of a composite's part, and how many scalars precede it. `None` if there is none.
    pub fn part(&self, ty: u32, index: u32) -> Option<(u32, usize)> {
        match self.ty(ty) {
            Type::Struct(members) => {
                let before = *self.declared(ty)?.before.get(index as usize)?;
                Some((*members.get(index as usize)?, before))
            }
            Type::Vector { element, count }
            | Type::Matrix { column: element, count }
            | Type::Array { element, count: Some(count) } => (index < *count)
                .then(|| (*element, self.size(*element).saturating_mul(index as usize))),
            Type::Array { element, count: None } => Some((*element, index as usize)),
            _ => None,
        }
    }

    /// The variable that a load, a store or an access chain leads into.
    pub fn variable_of<'a>(&'a self, access: &'a Instruction) -> Option<&'a Instruction> {
        let is_access = |step: &&Instruction| {
            matches!(step.op, Op::Load | Op::Store | Op::AccessChain | Op::InBoundsAccessChain)
        };
        let steps = std::iter::successors(Some(access), |step| {
            self.definition(Some(*step).filter(is_access)?.arg(0))
        });
        steps.take(self.instructions.len()).last().filter(|last| last.op == Op::Variable)
    }

    /// The low word of an integer constant.
    pub fn constant(&self, id: u32) -> Option<u32> {
        let it = self.definition(id)?;
        matches!(it.op, Op::Constant | Op::SpecConstant | Op::ConstantNull).then(|| it.arg(0))
    }

    /// The index of the word that holds a decoration's value.
    pub fn decoration_at(&self, id: u32, member: Option<u32>, which: Decoration) -> Option<usize> {
        self.decorations.get(&(id, member, which as u32)).copied()
    }

    pub fn decoration(&self, id: u32, which: Decoration) -> Option<u32> {
        self.words.get(self.decoration_at(id, None, which)?).copied()
    }

    pub fn member_decoration(&self, id: u32, member: u32, which: Decoration) -> Option<u32> {
        self.words.get(self.decoration_at(id, Some(member), which)?).copied()
    }

    pub fn all(&self, op: Op) -> impl Iterator<Item = &Instruction> {
        self.instructions.iter().filter(move |it| it.op == op)
    }

    pub fn name(&self, id: u32) -> Option<String> {
        let found = self.all(Op::Name).find(|it| it.arg(0) == id);
        found.map(|it| it.string(1)).filter(|name| !name.is_empty())
    }

    /// The index of the first function's first instruction.
    pub fn code_start(&self) -> usize {
        self.code_start
    }

    /// The threads of one group, along each axis.
    pub fn group_size(&self) -> [u32; 3] {
        let of_ids =
            |ids: &[u32]| [0, 1, 2].map(|axis| ids.get(axis).and_then(|&it| self.constant(it)));
        let is_size = |it: &&Instruction| {
            it.op != Op::Variable
                && self.decoration(it.id, Decoration::BuiltIn) == Some(WORKGROUP_SIZE_BUILT_IN)
        };
        let constant = self.instructions.iter().find(is_size).map(|it| of_ids(&it.args));
        let mut modes = (self.all(Op::ExecutionMode).chain(self.all(Op::ExecutionModeId)))
            .filter(|it| it.arg(0) == self.entry.function);
        let mode = modes.find_map(|it| match ExecutionMode::from_u32(it.arg(1))? {
            ExecutionMode::LocalSize => Some([2, 3, 4].map(|at| Some(it.arg(at)))),
            ExecutionMode::LocalSizeId => Some(of_ids(it.args_from(2))),
            _ => None,
        });
        constant.or(mode).unwrap_or_default().map(|size| size.unwrap_or(1).max(1))
    }
}

fn split(words: &[u32]) -> Result<Vec<Instruction>> {
    let (mut instructions, mut at) = (Vec::new(), HEADER_WORDS);
    while let Some(&first) = words.get(at) {
        let (opcode, end) = (first as u16, at + (first >> 16) as usize);
        let grammar = INSTRUCTION_TABLE
            .lookup_opcode(opcode.into())
            .ok_or_else(|| Unsupported(format!("it has the unknown opcode {opcode}")))?;
        let has = |kind| usize::from(grammar.operands.iter().any(|it| it.kind == kind));
        let (has_type, has_id) = (has(OperandKind::IdResultType), has(OperandKind::IdResult));
        let args_at = at + 1 + has_type + has_id;
        let Some(args) = words.get(args_at..end) else { return unsupported("it is cut short") };
        instructions.push(Instruction {
            op: grammar.opcode,
            ty: if has_type == 1 { words[at + 1] } else { 0 },
            id: if has_id == 1 { words[args_at - 1] } else { 0 },
            args: args.to_vec(),
            args_at,
            numeric: Numeric::UINT,
            is_relaxed: false,
            has_no_signed_wrap: false,
            is_remark: false,
        });
        at = end;
    }
    Ok(instructions)
}

/// The first entry point that can be run.
fn entry(instructions: &[Instruction]) -> Result<Entry> {
    let entries = || instructions.iter().filter(|it| it.op == Op::EntryPoint);
    let model = |it: &Instruction| ExecutionModel::from_u32(it.arg(0));
    let runnable = entries().find_map(|it| {
        let stage = match model(it)? {
            ExecutionModel::GLCompute => Stage::Compute,
            ExecutionModel::Fragment => Stage::Pixel,
            _ => return None,
        };
        Some(Entry { function: it.arg(1), name: it.string(2), stage })
    });
    runnable.ok_or_else(|| {
        Unsupported(match entries().find_map(model) {
            Some(model) => {
                format!("its stage is {model:?}, and only compute and pixel shaders run")
            }
            None => "it has no entry point".into(),
        })
    })
}
