//! Numbers and strings, between their words and their spelling.

use crate::spirv::lex;

/// The type of a literal number.
#[derive(Clone, Copy)]
pub(super) enum Numeric {
    Integer { width: u32, is_signed: bool },
    Float { width: u32 },
}

impl Numeric {
    pub const WORD: Numeric = Numeric::Integer { width: 32, is_signed: false };

    pub fn words(self) -> usize {
        let (Numeric::Integer { width, .. } | Numeric::Float { width }) = self;
        if (33..=64).contains(&width) { 2 } else { 1 }
    }

    /// A spelling that encodes to exactly these bits, if there is one.
    pub fn spell(self, bits: u64) -> Option<String> {
        let text = match self {
            Numeric::Integer { is_signed: false, .. } => bits.to_string(),
            Numeric::Integer { .. } if self.words() == 2 => (bits as i64).to_string(),
            Numeric::Integer { .. } => (bits as i32).to_string(),
            Numeric::Float { width: 64 } => format!("{:?}", f64::from_bits(bits)),
            Numeric::Float { width: 32 } => match f32::from_bits(bits as u32) {
                // The shortest spelling of 2147483648 would end in 600.
                whole if whole.fract() == 0.0 && whole.abs() < 1e16 => format!("{whole:.0}"),
                other => format!("{other:?}"),
            },
            Numeric::Float { .. } => format!("{:?}", from_half(bits as u16)),
        };
        let text = text.strip_suffix(".0").unwrap_or(&text);
        (self.encode(text) == Some(bits)).then(|| text.to_owned())
    }

    pub fn encode(self, text: &str) -> Option<u64> {
        let Numeric::Float { width } = self else {
            let value = lex::integer(text)?;
            let fits = self.words() == 2 || (-1 << 31..1 << 32).contains(&value);
            return fits.then_some(value as u64 & u64::MAX >> (64 - 32 * self.words()));
        };
        let value = lex::number(text)?;
        match width {
            64 => Some(value.to_bits()),
            32 => Some(text.parse::<f32>().map_or(narrow(value, 8, 23), |it| it.to_bits().into())),
            16 => Some(narrow(value, 5, 10)),
            _ => None,
        }
    }
}

pub(crate) fn from_half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023) / 1024.0);
    let value = (fraction + f64::from(exponent.min(1))) * 2f64.powi(exponent.max(1) - 15);
    let value = if exponent == 31 { f64::NAN } else { value };
    if bits >> 15 == 1 { -value } else { value }
}

/// A narrower float's bits, rounded towards zero. The first exponent too large is infinity or NaN.
fn narrow(value: f64, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let bits = value.to_bits();
    let exponent = (bits >> 52 & 0x7ff) as i64 - 1023 + (1 << (exponent_bits - 1)) - 1;
    let fraction = bits & ((1 << 52) - 1);
    let magnitude = match u64::try_from(exponent) {
        Ok(exponent @ 1..) => {
            exponent.min((1 << exponent_bits) - 1) << fraction_bits
                | fraction >> (52 - fraction_bits)
        }
        _ => (fraction | 1 << 52) >> (53 - i64::from(fraction_bits) - exponent).min(63),
    };
    bits >> 63 << (exponent_bits + fraction_bits) | magnitude
}

/// A byte that is not UTF-8 is spelt as the private-use character this far above it, so that a
/// Latin-1 string is still a string to the anonymiser.
const BYTE_PLANE: u32 = 0xF700;

fn stands_for_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(BYTE_PLANE)?).ok().filter(|byte| !byte.is_ascii())
}

/// The string at the start of `words` in quotes, and how many words it takes.
pub(super) fn spell_string(words: &[u32]) -> Option<(String, usize)> {
    let length = words.iter().position(|word| word.to_le_bytes().contains(&0))? + 1;
    let mut bytes: Vec<u8> = words[..length].iter().flat_map(|word| word.to_le_bytes()).collect();
    while bytes.pop_if(|byte| *byte == 0).is_some() {}
    if bytes.contains(&0) {
        return None;
    }
    let as_character = |&byte: &u8| char::from_u32(BYTE_PLANE + u32::from(byte));
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' => text.extend(['\\', character]),
                _ if stands_for_byte(character).is_some() => {
                    text.extend(character.to_string().as_bytes().iter().filter_map(as_character));
                }
                _ => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(as_character));
    }
    Some((text + "\"", length))
}

pub(super) fn encode_string(word: &str, words: &mut Vec<u32>) -> Option<()> {
    let mut bytes = Vec::with_capacity(word.len() + 2);
    let mut characters = lex::string_body(word)?.chars();
    while let Some(character) = characters.next() {
        let character = if character == '\\' { characters.next()? } else { character };
        match stands_for_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    words.extend(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    Some(())
}
