//! The words that GLSL's grammar depends on, and the names of its types.

use std::sync::LazyLock;

use super::{Words, words};

pub(super) static KEYWORDS: Words = LazyLock::new(|| {
    words(
        "if else for while do switch case default break continue discard return struct const uniform in out inout",
    )
});

/// GLSL's qualifiers. Most came with a version or extension, and can name a variable without it.
pub(super) static QUALIFIERS: Words = LazyLock::new(|| {
    words(
        "const uniform buffer shared in out inout attribute varying centroid patch sample subroutine
        smooth flat noperspective invariant precise precision highp mediump lowp coherent volatile
        restrict readonly writeonly devicecoherent queuefamilycoherent workgroupcoherent
        subgroupcoherent shadercallcoherent nonprivate nontemporal nonuniformEXT pervertexEXT
        pervertexNV perprimitiveEXT perprimitiveNV perviewNV taskNV taskPayloadSharedEXT
        rayPayloadEXT rayPayloadInEXT hitAttributeEXT callableDataEXT callableDataInEXT rayPayloadNV
        rayPayloadInNV hitAttributeNV callableDataNV callableDataInNV hitObjectAttributeNV
        hitObjectAttributeEXT tileImageEXT __explicitInterpAMD spirv_by_reference spirv_literal
        resourceheap samplerheap inline noinline",
    )
});

pub(super) const LISTS: [&str; 8] = [
    "layout",
    "spirv_instruction",
    "spirv_execution_mode",
    "spirv_execution_mode_id",
    "spirv_decorate",
    "spirv_decorate_id",
    "spirv_decorate_string",
    "spirv_storage_class",
];

/// The digits of a number, if it ends with the suffix of one of the narrow floats.
pub fn narrow_float(number: &str) -> Option<&str> {
    let suffixes = ["bf", "fe5m2", "fe4m3", "fe2m1", "fe2m3", "fe3m2", "fue8m0", "fmxint8"];
    let mut digits = suffixes.iter().filter_map(|suffix| number.strip_suffix(suffix));
    digits.find(|digits| digits.contains(['.', 'e']) && digits.parse::<f64>().is_ok())
}

/// Each scalar, and what the names of its vectors and matrices start with.
const SCALARS: [(&str, &str); 16] = [
    ("float", ""),
    ("int", "i"),
    ("uint", "u"),
    ("bool", "b"),
    ("double", "d"),
    ("float16_t", "f16"),
    ("float32_t", "f32"),
    ("float64_t", "f64"),
    ("int8_t", "i8"),
    ("int16_t", "i16"),
    ("int32_t", "i32"),
    ("int64_t", "i64"),
    ("uint8_t", "u8"),
    ("uint16_t", "u16"),
    ("uint32_t", "u32"),
    ("uint64_t", "u64"),
];

/// A type's scalar, rows and columns. `mat2x3` is two vectors of three, so it has two rows.
pub(super) fn numeric_type(word: &str) -> Option<(&'static str, u8, u8)> {
    SCALARS
        .into_iter()
        .find_map(|(scalar, prefix)| {
            let has_matrices = scalar.starts_with(['f', 'd']);
            match *word.strip_prefix(prefix)?.as_bytes() {
                [b'v', b'e', b'c', n @ b'2'..=b'4'] => Some((scalar, 0, n - b'0')),
                [b'm', b'a', b't', n @ b'2'..=b'4'] if has_matrices => {
                    Some((scalar, n - b'0', n - b'0'))
                }
                [b'm', b'a', b't', r @ b'2'..=b'4', b'x', c @ b'2'..=b'4'] if has_matrices => {
                    Some((scalar, r - b'0', c - b'0'))
                }
                _ => None,
            }
        })
        .or_else(|| {
            SCALARS
                .into_iter()
                .find(|(scalar, _)| *scalar == word)
                .map(|(scalar, _)| (scalar, 0, 0))
        })
}

/// The inverse of `numeric_type`.
pub fn numeric_name(scalar: &str, rows: u8, columns: u8) -> String {
    let prefix =
        SCALARS.iter().find(|(known, _)| *known == scalar).map_or("", |(_, prefix)| prefix);
    match (rows, columns) {
        (_, 0) => scalar.to_owned(),
        (0, _) => format!("{prefix}vec{columns}"),
        _ if rows == columns => format!("{prefix}mat{rows}"),
        _ => format!("{prefix}mat{rows}x{columns}"),
    }
}

/// The scalar that a sampler, a texture or an image holds. `None` for any other word.
pub fn texel_scalar(word: &str) -> Option<&'static str> {
    const SHAPES: [&str; 11] = [
        "1D",
        "2D",
        "3D",
        "Cube",
        "2DRect",
        "Buffer",
        "2DMS",
        "1DArray",
        "2DArray",
        "CubeArray",
        "2DMSArray",
    ];
    let (prefix, shape) =
        ["sampler", "image", "texture"].iter().find_map(|it| word.split_once(it))?;
    let has_shape = SHAPES.contains(&shape.strip_suffix("Shadow").unwrap_or(shape));
    let is_texel = |known: &str| ["", "i", "u", "f16", "i64", "u64"].contains(&known);
    let found = SCALARS.iter().find(|(_, known)| *known == prefix && is_texel(known));
    found.filter(|_| has_shape).map(|(scalar, _)| *scalar)
}

pub(super) fn is_opaque_type(word: &str) -> bool {
    texel_scalar(word).is_some() || matches!(word, "sampler" | "samplerShadow" | "atomic_uint")
}
