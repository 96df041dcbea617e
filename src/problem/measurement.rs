//! What a compile has cost beside the reference's, where a verdict rests on that.

use oracles::signature::Signature;
use serde::{Deserialize, Serialize};

/// The least that one side's runs have used.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Usage {
    /// The processor time.
    pub seconds: f64,
    /// The peak memory, where the system tells.
    pub bytes: Option<u64>,
    /// The output's instructions, if they were asked for and can be counted.
    pub instructions: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Measurement {
    pub tested: Usage,
    /// `None` if nothing was compared with a reference.
    pub reference: Option<Usage>,
    /// The log of the reference, which has compiled the input.
    pub reference_log: Option<String>,
    /// How far a noisy figure is past what counts as the failure, as a factor.
    pub margin: Option<f64>,
    /// Why one of the checks has no answer, even if another has found a failure.
    pub undecided: Option<String>,
    /// Every failure that the figures show.
    pub excesses: Vec<Excess>,
}

#[derive(Clone, Debug)]
pub(crate) struct Excess {
    pub signature: Signature,
    /// The hottest stack's lines.
    pub stack: Vec<String>,
    /// The figures, as a sentence.
    pub figures: String,
}
