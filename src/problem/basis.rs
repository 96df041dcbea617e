//! What a verdict on a shader's results rests on.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Basis {
    /// How many sets of inputs were run.
    pub inputs: usize,
    /// How many of the reference's instructions ran on any of them, and how many it has.
    pub instructions_run: usize,
    pub instructions: usize,
    /// How many values that the reference writes and defines were compared, over all inputs.
    pub values_compared: usize,
    /// The source lines of which nothing ran, such as `a.hlsl:12-15`. `None` if they are not known.
    pub unreached_lines: Option<Vec<String>>,
}

impl Basis {
    /// The share of the instructions that ran, rounded down so that 100 means all.
    pub(crate) fn percent(&self) -> usize {
        100 * self.instructions_run / self.instructions.max(1)
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let inputs = if self.inputs == 1 { "input" } else { "inputs" };
        let values = if self.values_compared == 1 { "value was" } else { "values were" };
        write!(
            out,
            "{}% of {} instructions ran on {} {inputs}, and {} {values} compared",
            self.percent(),
            self.instructions,
            self.inputs,
            self.values_compared
        )
    }
}
