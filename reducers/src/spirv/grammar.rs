//! The Khronos grammar, as `rspirv` has it: opcodes and enumerants by name and by number.

use std::sync::LazyLock;

use rspirv::binary::Disassemble;
use rspirv::dr::Operand;
use rspirv::grammar::{INSTRUCTION_TABLE, Instruction, OperandKind};
use rspirv::spirv;
use rustc_hash::FxHashMap;

pub(super) type Rule = &'static Instruction<'static>;

/// A name without its vendor's suffix. Promotion to the core changes nothing else.
fn stem(name: &str) -> &str {
    let suffixes = ["KHR", "EXT", "NV", "GOOGLE", "INTEL", "ALTERA"];
    suffixes.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// The instruction called `name`, which has no `Op` in front.
pub(super) fn rule_named(name: &str) -> Option<Rule> {
    static RULES: LazyLock<FxHashMap<&str, Rule>> = LazyLock::new(|| {
        let stems = INSTRUCTION_TABLE.iter().map(|rule| (stem(rule.opname), rule));
        stems.chain(INSTRUCTION_TABLE.iter().map(|rule| (rule.opname, rule))).collect()
    });
    RULES.get(name).or_else(|| RULES.get(stem(name))).copied()
}

pub(super) fn rule_numbered(opcode: u32) -> Option<Rule> {
    static RULES: LazyLock<FxHashMap<u32, Rule>> =
        LazyLock::new(|| INSTRUCTION_TABLE.iter().map(|rule| (rule.opcode as u32, rule)).collect());
    RULES.get(&opcode).copied()
}

pub(super) fn has_operand(rule: Rule, kind: OperandKind) -> bool {
    rule.operands.iter().take(2).any(|operand| operand.kind == kind)
}

/// One value of an enumeration, or one bit of a mask.
pub(super) struct Enumerant {
    pub name: String,
    pub value: u32,
    /// The value in `rspirv`, which knows the operands that follow and the capabilities needed.
    pub operand: Operand,
}

macro_rules! enumerations {
    (masks: $($mask:ident)*; values: $($kind:ident)*) => {
        /// Every kind of operand that is spelt with names.
        const KINDS: &[OperandKind] = &[$(OperandKind::$mask,)* $(OperandKind::$kind,)*];

        pub(super) fn is_mask(kind: OperandKind) -> bool {
            matches!(kind, $(OperandKind::$mask)|*)
        }

        pub(super) fn enumerant(kind: OperandKind, value: u32) -> Option<Enumerant> {
            let (name, operand) = match kind {
                $(OperandKind::$mask => {
                    let mask = spirv::$mask::from_bits(value)?;
                    (mask.disassemble(), Operand::$mask(mask))
                })*
                $(OperandKind::$kind => {
                    let operand = Operand::$kind(spirv::$kind::from_u32(value)?);
                    (operand.to_string(), operand)
                })*
                _ => return None,
            };
            Some(Enumerant { name, value, operand })
        }

        pub(super) fn enumerant_named(kind: OperandKind, name: &str) -> Option<Enumerant> {
            match kind {
                $(OperandKind::$mask)|* => (0..32)
                    .map(|bit| 1 << bit)
                    .chain([0])
                    .filter_map(|value| enumerant(kind, value))
                    .find(|it| stem(&it.name) == stem(name)),
                // Rust's names cannot start with a digit, as `2D` does.
                OperandKind::Dim if !name.starts_with("Dim") => {
                    enumerant_named(kind, &format!("Dim{name}"))
                }
                $(OperandKind::$kind => enumerant(kind, name.parse::<spirv::$kind>().ok()? as u32),)*
                _ => None,
            }
        }
    };
}

enumerations! {
    masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl
        MemorySemantics MemoryAccess KernelProfilingInfo RayFlags FragmentShadingRate
        RawAccessChainOperands CooperativeMatrixOperands CooperativeMatrixReduce
        TensorAddressingOperands MatrixMultiplyAccumulateOperands TensorOperands;
    values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass
        Dim SamplerAddressingMode SamplerFilterMode ImageFormat ImageChannelOrder
        ImageChannelDataType FPRoundingMode FPDenormMode QuantizationModes FPOperationMode
        OverflowModes LinkageType AccessQualifier HostAccessQualifier FunctionParameterAttribute
        Decoration BuiltIn Scope GroupOperation KernelEnqueueFlags Capability RayQueryIntersection
        RayQueryCommittedIntersectionType RayQueryCandidateIntersectionType PackedVectorFormat
        CooperativeMatrixLayout CooperativeMatrixUse TensorClampMode InitializationModeQualifier
        LoadCacheControl StoreCacheControl NamedMaximumNumberOfRegisters FPEncoding
        CooperativeVectorMatrixLayout ComponentType
}

/// The extended instruction sets whose grammars are known.
pub(super) const SETS: &[&str] = &[
    "GLSL.std.450",
    "OpenCL.std",
    "DebugInfo",
    "OpenCL.DebugInfo.100",
    "NonSemantic.Shader.DebugInfo.100",
    "NonSemantic.DebugPrintf",
    "NonSemantic.DebugBreak",
    "NonSemantic.ClspvReflection",
    "NonSemantic.VkspReflection",
    "SPV_AMD_gcn_shader",
    "SPV_AMD_shader_ballot",
    "SPV_AMD_shader_explicit_vertex_parameter",
    "SPV_AMD_shader_trinary_minmax",
    "Arm.MotionEngine.100",
    "TOSA.001000.1",
];

/// Whether a word names an opcode, an enumerant or an extended instruction.
pub(super) fn is_keyword(word: &str) -> bool {
    let mut extended =
        SETS.iter().filter_map(|set| rspirv::grammar::ext_inst_table(set)).flat_map(|it| it.iter());
    word.strip_prefix("Op").and_then(rule_named).is_some()
        || extended.any(|rule| rule.opname == word)
        || KINDS.iter().any(|&kind| enumerant_named(kind, word).is_some())
}
