//! The words of the shading languages. This file has those that the grammar depends on.

pub(super) mod builtins;
pub(super) mod glsl;

use std::collections::HashSet;
use std::sync::LazyLock;

use super::Dialect;

type Words = LazyLock<HashSet<&'static str>>;

fn words(list: &'static str) -> HashSet<&'static str> {
    list.split_whitespace().collect()
}

/// Words that may precede a type. Those such as `sample` and `point` can also name a variable.
static MODIFIERS: Words = LazyLock::new(|| {
    words(
        "static const uniform extern volatile inline export precise shared groupshared in out inout
        typedef row_major column_major snorm unorm unsigned signed linear centroid nointerpolation
        noperspective sample center globallycoherent reordercoherent point line triangle lineadj
        triangleadj vertices indices primitives payload constexpr typename
        flat smooth highp mediump lowp readonly writeonly coherent restrict invariant buffer
        public private internal",
    )
});

static KEYWORDS: Words = LazyLock::new(|| {
    words(
        "if else for while do switch case default break continue discard return struct class
        interface enum namespace cbuffer tbuffer template typename typedef using operator static
        const uniform extern volatile inline export groupshared in out inout register packoffset",
    )
});

static OBJECTS: Words = LazyLock::new(|| {
    words(
        "vector matrix string Buffer RWBuffer StructuredBuffer RWStructuredBuffer ByteAddressBuffer
        RWByteAddressBuffer AppendStructuredBuffer ConsumeStructuredBuffer ConstantBuffer
        TextureBuffer Texture1D Texture1DArray Texture2D Texture2DArray Texture2DMS Texture2DMSArray
        Texture3D TextureCube TextureCubeArray RWTexture1D RWTexture1DArray RWTexture2D
        RWTexture2DArray RWTexture2DMS RWTexture2DMSArray RWTexture3D FeedbackTexture2D
        FeedbackTexture2DArray RasterizerOrderedBuffer RasterizerOrderedByteAddressBuffer
        RasterizerOrderedStructuredBuffer RasterizerOrderedTexture1D RasterizerOrderedTexture1DArray
        RasterizerOrderedTexture2D RasterizerOrderedTexture2DArray RasterizerOrderedTexture3D
        SamplerState SamplerComparisonState sampler sampler1D sampler2D sampler3D samplerCUBE
        InputPatch OutputPatch PointStream LineStream TriangleStream RaytracingAccelerationStructure
        RayQuery RayDesc BuiltInTriangleIntersectionAttributes SubpassInput SubpassInputMS
        DispatchNodeInputRecord RWDispatchNodeInputRecord GroupNodeInputRecords
        RWGroupNodeInputRecords ThreadNodeInputRecord RWThreadNodeInputRecord EmptyNodeInput
        NodeOutput NodeOutputArray EmptyNodeOutput EmptyNodeOutputArray ThreadNodeOutputRecords
        GroupNodeOutputRecords",
    )
});

/// HLSL's scalar types. Longer names come before those that they start with.
const SCALARS: [&str; 21] = [
    "float16_t",
    "float32_t",
    "float64_t",
    "float",
    "int16_t",
    "int32_t",
    "int64_t",
    "int",
    "uint16_t",
    "uint32_t",
    "uint64_t",
    "uint",
    "bool",
    "half",
    "double",
    "dword",
    "min16float",
    "min10float",
    "min16int",
    "min12int",
    "min16uint",
];

static SLANG_MODIFIERS: Words = LazyLock::new(|| {
    words(
        "no_diff override dyn some param dynamic_uniform pervertex require each expand __ref __constref
        __exported __global __prefix __postfix __extern_cpp __builtin hitAttributeEXT
        rayPayloadEXT rayPayloadInEXT callableDataEXT callableDataInEXT hitObjectAttributeNV",
    )
});

/// Slang's modifiers that take arguments.
static SLANG_LISTS: Words = LazyLock::new(|| {
    words(
        "layout __target_intrinsic __specialized_for_target __intrinsic_op __intrinsic_type __magic_type
        __glsl_extension __glsl_version __spirv_version __wgsl_extension __cuda_sm_version
        __implicit_conversion __builtin_requirement __builtin_type",
    )
});

impl Dialect {
    pub(in crate::hlsl) fn is_modifier(self, word: &str) -> bool {
        match self {
            Dialect::Hlsl => MODIFIERS.contains(word),
            Dialect::Glsl => glsl::QUALIFIERS.contains(word),
            Dialect::Slang => MODIFIERS.contains(word) || SLANG_MODIFIERS.contains(word),
        }
    }

    /// Whether a word is a modifier with a list in parentheses, as `layout` is.
    pub(in crate::hlsl) fn takes_settings(self, word: &str) -> bool {
        match self {
            Dialect::Hlsl => word == "layout",
            Dialect::Glsl => glsl::LISTS.contains(&word),
            Dialect::Slang => SLANG_LISTS.contains(word),
        }
    }

    /// Whether a word can never name a type, a variable or a function.
    pub(in crate::hlsl) fn is_reserved(self, word: &str) -> bool {
        match self {
            Dialect::Hlsl => KEYWORDS.contains(word),
            Dialect::Glsl => glsl::KEYWORDS.contains(word),
            Dialect::Slang => {
                KEYWORDS.contains(word)
                    && !matches!(word, "template" | "register" | "packoffset" | "in" | "out")
                    || matches!(word, "__init" | "__subscript" | "__func_extension")
            }
        }
    }

    /// Splits a name such as `float3x4` or `ivec2` into its scalar, rows and columns. A scalar has
    /// 0 rows and 0 columns, and a vector 0 rows.
    pub(in crate::hlsl) fn numeric_type(self, word: &str) -> Option<(&'static str, u8, u8)> {
        match self {
            Dialect::Hlsl | Dialect::Slang => numeric_type(word),
            Dialect::Glsl => glsl::numeric_type(word),
        }
    }

    pub(in crate::hlsl) fn is_object_type(self, word: &str) -> bool {
        match self {
            Dialect::Hlsl => OBJECTS.contains(word),
            Dialect::Glsl => glsl::is_opaque_type(word),
            Dialect::Slang => OBJECTS.contains(word) || word == "ParameterBlock",
        }
    }

    pub(in crate::hlsl) fn is_builtin_type(self, word: &str) -> bool {
        word == "void" || self.numeric_type(word).is_some() || self.is_object_type(word)
    }

    /// The number of components that a member name such as `xyz`, `st` or `_m00_m11` selects.
    pub(in crate::hlsl) fn swizzle_length(self, word: &str) -> Option<u8> {
        let is_of_texture =
            || (1..=4).contains(&word.len()) && word.bytes().all(|it| b"stpq".contains(&it));
        match self {
            Dialect::Glsl if is_of_texture() => Some(word.len() as u8),
            Dialect::Glsl if word.starts_with('_') => None,
            _ => swizzle_length(word),
        }
    }
}

fn numeric_type(word: &str) -> Option<(&'static str, u8, u8)> {
    if !matches!(word.as_bytes().first()?, b'f' | b'i' | b'u' | b'b' | b'h' | b'd' | b'm') {
        return None;
    }
    let scalar = SCALARS.into_iter().find(|scalar| word.starts_with(scalar))?;
    match word.as_bytes()[scalar.len()..] {
        [] => Some((scalar, 0, 0)),
        [n @ b'1'..=b'4'] => Some((scalar, 0, n - b'0')),
        [r @ b'1'..=b'4', b'x', c @ b'1'..=b'4'] => Some((scalar, r - b'0', c - b'0')),
        _ => None,
    }
}

fn swizzle_length(word: &str) -> Option<u8> {
    let within = |letters: &str| word.chars().all(|letter| letters.contains(letter));
    let length = match word.strip_prefix('_') {
        None if within("xyzw") || within("rgba") => word.len(),
        None => 0,
        Some(cells) => {
            let is_cell = |cell: &str| {
                matches!(
                    cell.as_bytes(),
                    [b'm', b'0'..=b'3', b'0'..=b'3'] | [b'1'..=b'4', b'1'..=b'4']
                )
            };
            if cells.split('_').all(is_cell) { cells.split('_').count() } else { 0 }
        }
    };
    (1..=4).contains(&length).then_some(length as u8)
}
