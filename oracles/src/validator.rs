//! Tells a SPIR-V validator's complaint about a module from its ignorance of a newer SPIR-V.

use serde::{Deserialize, Serialize};

use crate::text::pattern;

/// Khronos numbers opcodes and enumerants below this, so a larger number is no new feature.
const ENUMERANTS: u32 = 1 << 16;

/// Why SPIRV-Tools does not take a module. It is displayed in dxc's words.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("fatal error: generated SPIR-V is invalid: {0}")]
    Invalid(String),
    /// The module may be valid.
    #[error("error: {0}")]
    Unknown(String),
    #[error("fatal error: failed to optimize SPIR-V: {0}")]
    NotOptimised(String),
}

impl Refusal {
    pub(crate) fn of_validator(complaint: String) -> Refusal {
        ignorance(&complaint).map_or(Refusal::Invalid(complaint), Refusal::Unknown)
    }
}

/// If a validator's complaint says only that its grammar lacks a word of the module, a sentence
/// that says so without blaming anyone.
fn ignorance(complaint: &str) -> Option<String> {
    let lack = pattern!(
        r"(?x) Invalid\ (?:opcode|extended\ instruction\ number|[\w\ ]+\ operand):\ (?<number>[0-9]+)
        | Invalid\ extended\ instruction\ import\ '[^']*'
        | Invalid\ SPIR-V\ binary\ version\ (?:1\.[7-9]|2\.[0-9])"
    );
    let found = lack.captures(complaint)?;
    let is_enumerant = |digits: &str| digits.parse().is_ok_and(|it: u32| it < ENUMERANTS);
    found.name("number").is_none_or(|number| is_enumerant(number.as_str())).then(|| {
        let word = found[0].trim_start_matches("Invalid ").replace(':', "");
        format!("the validator does not know the module's {word}, which may be newer than it")
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_gap_in_the_grammar_is_ignorance() {
        for (complaint, is_ignorance) in [
            ("Invalid capability operand: 6030", true),
            ("Invalid opcode: 4427", true),
            ("Invalid source language operand: 14, if you are creating a new source", true),
            ("Invalid extended instruction import 'Vendor.Set.1'", true),
            ("Invalid SPIR-V binary version 1.7 for target environment SPIR-V 1.6.", true),
            ("Invalid SPIR-V binary version 1.6 for target environment SPIR-V 1.3.", false),
            ("Invalid storage class operand: 2147483647", false),
            ("AtomicIAdd: expected Value to be of type Result Type", false),
        ] {
            assert_eq!(super::ignorance(complaint).is_some(), is_ignorance, "{complaint}");
        }
    }
}
