//! A module's five-word header, which the text keeps in comments as spirv-dis does.

use rspirv::spirv::MAGIC_NUMBER;

use crate::spirv::lex;

pub(super) const WORDS: usize = 5;

/// Whether bytes start with SPIR-V's magic number, in either byte order.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

/// What one comment of the header says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::spirv) enum Field {
    Title,
    BigEndian,
    Version(u32),
    Generator(u32),
    Bound(u32),
    Schema(u32),
}

/// The field that a comment states, if it says nothing else.
pub(in crate::spirv) fn field_of(comment: &str) -> Option<Field> {
    let word = |text: &str| u32::try_from(lex::integer(text)?).ok();
    let comment = comment.strip_prefix(';')?.trim();
    Some(match comment.split_once(": ").unwrap_or((comment, "")) {
        ("SPIR-V", "") => Field::Title,
        ("Endian", "big") => Field::BigEndian,
        ("Version", value) => Field::Version(match value.split_once('.') {
            Some((major, minor)) => {
                u32::from_be_bytes([0, major.parse().ok()?, minor.parse().ok()?, 0])
            }
            None => word(value)?,
        }),
        ("Generator", value) => Field::Generator(word(value)?),
        ("Bound", value) => Field::Bound(word(value)?),
        ("Schema", value) => Field::Schema(word(value)?),
        _ => return None,
    })
}

#[derive(Default)]
pub(super) struct Header {
    pub is_big_endian: bool,
    pub version: Option<u32>,
    pub generator: u32,
    pub bound: Option<u32>,
    pub schema: u32,
}

impl Header {
    /// Reads the comments that come before the first instruction.
    pub fn read(text: &str) -> Header {
        let mut header = Header::default();
        let comments =
            lex::pieces(text).map(|span| &text[span]).take_while(|it| it.starts_with(';'));
        for field in comments.filter_map(field_of) {
            match field {
                Field::Title => {}
                Field::BigEndian => header.is_big_endian = true,
                Field::Version(version) => header.version = Some(version),
                Field::Generator(generator) => header.generator = generator,
                Field::Bound(bound) => header.bound = Some(bound),
                Field::Schema(schema) => header.schema = schema,
            }
        }
        header
    }

    pub fn write(
        [_, version, generator, bound, schema]: [u32; WORDS],
        is_big_endian: bool,
    ) -> String {
        let mut text = match version.to_be_bytes() {
            [0, major, minor, 0] => format!("; SPIR-V\n; Version: {major}.{minor}\n"),
            _ => format!("; SPIR-V\n; Version: {version:#x}\n"),
        };
        if generator != 0 {
            text += &format!("; Generator: {generator:#x}\n");
        }
        text += &format!("; Bound: {bound}\n");
        if schema != 0 {
            text += &format!("; Schema: {schema}\n");
        }
        if is_big_endian {
            text += "; Endian: big\n";
        }
        text
    }
}
