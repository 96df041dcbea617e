//! The names of the buffers that a shader reads and writes, as in `0.u1`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// HLSL's class of register. Compilers give `t0` and `u0` the same binding unless told otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Register {
    Constant,
    ReadOnly,
    Writable,
    Sampler,
}

const LETTERS: [(char, Register); 4] = [
    ('b', Register::Constant),
    ('t', Register::ReadOnly),
    ('u', Register::Writable),
    ('s', Register::Sampler),
];

impl Register {
    pub fn letter(self) -> char {
        LETTERS[self as usize].0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Slot {
    Binding {
        set: u32,
        binding: u32,
        /// The register's class. `None`, where a user has left it out, stands for any.
        register: Option<Register>,
        /// The buffer's index in an array of descriptors.
        element: u32,
    },
    PushConstants,
    /// A pixel shader's input at this location.
    Input(u32),
    /// A pixel shader's output at this location.
    Target(u32),
}

impl Slot {
    #[must_use]
    pub fn element(mut self, index: u32) -> Slot {
        if let Slot::Binding { element, .. } = &mut self {
            *element = index;
        }
        self
    }

    #[must_use]
    pub fn without_register(mut self) -> Slot {
        if let Slot::Binding { register, .. } = &mut self {
            *register = None;
        }
        self
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Slot::Binding { set, binding, register, element } => {
                let letter: String = register.map(Register::letter).into_iter().collect();
                write!(out, "{set}.{letter}{binding}")?;
                if element > 0 { write!(out, ".{element}") } else { Ok(()) }
            }
            Slot::PushConstants => out.write_str("push"),
            Slot::Input(location) => write!(out, "input{location}"),
            Slot::Target(location) => write!(out, "target{location}"),
        }
    }
}

impl FromStr for Slot {
    type Err = String;

    fn from_str(text: &str) -> Result<Slot, String> {
        let numbered = |prefix: &str| text.strip_prefix(prefix)?.parse().ok();
        let binding = || {
            let (set, rest) = text.split_once('.')?;
            let (own, element) = rest.split_once('.').unwrap_or((rest, "0"));
            let class = LETTERS.into_iter().find(|(letter, _)| own.starts_with(*letter));
            Some(Slot::Binding {
                set: set.parse().ok()?,
                binding: own[usize::from(class.is_some())..].parse().ok()?,
                register: class.map(|(_, register)| register),
                element: element.parse().ok()?,
            })
        };
        ((text == "push").then_some(Slot::PushConstants))
            .or_else(|| numbered("input").map(Slot::Input))
            .or_else(|| numbered("target").map(Slot::Target))
            .or_else(binding)
            .ok_or_else(|| {
                format!("`{text}` names no buffer; write SET.BINDING, as in 0.1 or 0.u1, or `push`")
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reads_back_as_its_slot() {
        for name in ["0.u1", "3.b12", "0.t2.7", "1.4", "push", "input2", "target0"] {
            assert_eq!(name.parse::<Slot>().unwrap().to_string(), name);
        }
        for name in ["", "0", "0.x1", "0.u", "u1", "0.1.", "input", "0.é"] {
            assert!(name.parse::<Slot>().is_err(), "{name}");
        }
    }
}
