//! The words of the shading languages. This file has those that the grammar depends on.

pub(super) mod builtins;

use std::collections::HashSet;
use std::sync::LazyLock;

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

/// Longer names come before those that they start with.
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

pub fn is_modifier(word: &str) -> bool {
    MODIFIERS.contains(word)
}

/// Whether a word can never name a type, a variable or a function.
pub fn is_reserved(word: &str) -> bool {
    KEYWORDS.contains(word)
}

/// Splits a name such as `float3x4` into its scalar, rows and columns. A scalar has 0 rows and
/// 0 columns, and a vector 0 rows.
pub fn numeric_type(word: &str) -> Option<(&'static str, u8, u8)> {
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

pub fn is_object_type(word: &str) -> bool {
    OBJECTS.contains(word)
}

pub fn is_builtin_type(word: &str) -> bool {
    word == "void" || numeric_type(word).is_some() || is_object_type(word)
}

/// The number of components that a member name such as `xyz`, `rg` or `_m00_m11` selects.
pub fn swizzle_length(word: &str) -> Option<u8> {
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
