//! Scalar types, and the values that their bits stand for.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Numeric {
    pub class: Class,
    /// The width in bits, from 1 to 64.
    pub width: u8,
}

impl Numeric {
    pub const BOOL: Numeric = Numeric { class: Class::Bool, width: 1 };
    pub const UINT: Numeric = Numeric { class: Class::Unsigned, width: 32 };
    pub const HALF: Numeric = Numeric { class: Class::Float, width: 16 };
    pub const FLOAT: Numeric = Numeric { class: Class::Float, width: 32 };

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn bytes(self) -> usize {
        usize::from(self.width.div_ceil(8))
    }

    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    /// The bits as a two's complement number.
    pub(crate) fn signed(self, bits: u64) -> i64 {
        (bits << (64 - self.width)).cast_signed() >> (64 - self.width)
    }

    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match (self.class, self.width) {
            (Class::Float, 16) => f16::from_bits(bits as u16).to_f64(),
            (Class::Float, 32) => f32::from_bits(bits as u32).into(),
            (Class::Float, _) => f64::from_bits(bits),
            (Class::Signed, _) => self.signed(bits) as f64,
            (Class::Bool | Class::Unsigned, _) => bits as f64,
        }
    }

    /// The bits of the nearest float, or of the integer that `value` wraps around to.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        match (self.class, self.width) {
            (Class::Float, 16) => f16::from_f64(value).to_bits().into(),
            (Class::Float, 32) => (value as f32).to_bits().into(),
            (Class::Float, _) => value.to_bits(),
            _ => value as i128 as u64 & self.mask(),
        }
    }

    /// The gap between 1 and the next float.
    pub(crate) fn epsilon(self) -> f64 {
        match self.width {
            16 => f16::EPSILON.to_f64(),
            32 => f32::EPSILON.into(),
            _ => f64::EPSILON,
        }
    }

    /// The smallest normal float. A device may take any float below it for zero.
    pub(crate) fn smallest_normal(self) -> f64 {
        match self.width {
            16 => f16::MIN_POSITIVE.to_f64(),
            32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        }
    }

    /// The bits of the scalar at `offset`. `None` past the end of `bytes`.
    pub fn read(self, bytes: &[u8], offset: usize) -> Option<u64> {
        let own = bytes.get(offset..offset + self.bytes())?;
        let mut whole = [0; 8];
        whole[..own.len()].copy_from_slice(own);
        Some(u64::from_le_bytes(whole))
    }

    /// Stores a scalar's bits at `offset`. Does nothing past the end of `bytes`.
    pub fn write(self, bytes: &mut [u8], offset: usize, bits: u64) {
        if let Some(own) = bytes.get_mut(offset..offset + self.bytes()) {
            own.copy_from_slice(&bits.to_le_bytes()[..self.bytes()]);
        }
    }

    /// The shortest spelling that reads back as the same value.
    pub fn spell(self, bits: u64) -> String {
        match (self.class, self.width) {
            (Class::Float, 64) => format!("{:?}", self.value(bits)),
            (Class::Float, _) => format!("{:?}", self.value(bits) as f32),
            (Class::Signed, _) => self.signed(bits).to_string(),
            (Class::Bool | Class::Unsigned, _) => bits.to_string(),
        }
    }
}

/// The type's name in HLSL.
impl fmt::Display for Numeric {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = match self.class {
            Class::Bool => return out.write_str("bool"),
            Class::Signed => "int",
            Class::Unsigned => "uint",
            Class::Float => "float",
        };
        match self.width {
            32 => out.write_str(name),
            width => write!(out, "{name}{width}_t"),
        }
    }
}
