//! What a test comes to, and why it is not the failure if it is not.

use oracles::process::Ending;
use oracles::run::{Doubt, Hindrance, Run};
use oracles::signature::Signature;

use super::retry::Tally;
use super::{Basis, Measurement};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// If `weak`, nothing contradicts the match, but another bug could look the same.
    Reproduces {
        weak: bool,
    },
    Absent,
    /// An ordinary error, so the failure had no chance to show.
    Rejected,
    /// Another failure, which may be hiding the wanted one.
    OtherFailure,
    /// A hang, where that is not what is wanted.
    Hang,
    /// The run says nothing either way. Its [`Shortfall`] says why.
    Unknown,
}

impl Verdict {
    pub(crate) fn reproduces(self) -> bool {
        matches!(self, Verdict::Reproduces { .. })
    }
}

/// Why a run does not meet the criteria.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Shortfall {
    #[error("the command does not fail")]
    DoesNotFail,
    #[error("the command does not fail: {0}")]
    WithinLimits(String),
    #[error("the command does not compile the input")]
    DoesNotCompile,
    #[error("the test script ends with {0}, and 0 means failing")]
    ScriptDeclines(Ending),
    #[error("nothing matches --expect '{0}'")]
    LogLacks(String),
    #[error("the command does not succeed, so it has no output to match")]
    NoOutput,
    #[error("nothing matches --output-has '{0}'")]
    OutputLacks(String),
    #[error("something matches --output-lacks '{0}'")]
    OutputHas(String),
    #[error("the --reference command shows the failure too")]
    ReferenceFailsToo,
    #[error("the --reference command does not compile the input: {0}")]
    ReferenceRejects(String),
    /// Why the two sides' results neither blame a compiler nor clear it.
    #[error("{0}")]
    NoFault(String),
    #[error("it cannot be run: {0}")]
    CannotRun(String),
    #[error("the compiler cannot start {0}")]
    NotStarted(String),
    #[error("{0}")]
    Hindered(Hindrance),
    #[error("{0}")]
    Unproven(Doubt),
    #[error("it cannot be assembled: {0}")]
    NotAssembled(String),
    #[error("the validator refuses it")]
    InvalidModule,
    #[error("the second compiler refuses it")]
    SecondCompilerRejects,
    #[error("it gets a warning that the original does not")]
    NewWarning,
}

impl Shortfall {
    /// Whether the compiler never had a fair chance at the shader.
    pub(crate) fn is_of_set_up(&self) -> bool {
        matches!(self, Shortfall::NotStarted(_) | Shortfall::Hindered(_))
    }
}

/// The last run of a test, and the verdict on it.
#[derive(Clone, Debug)]
pub(crate) struct Tried {
    pub verdict: Verdict,
    /// The failure that the run shows, whether or not that is the wanted one.
    pub failure: Option<Signature>,
    /// Why the run does not meet the criteria. `None` if it does.
    pub shortfall: Option<Shortfall>,
    /// What the user should know before trusting the verdict.
    pub caveats: Vec<String>,
    /// What the verdict rests on, if the shader was run.
    pub basis: Option<Basis>,
    /// The figures, if the compile was compared with further runs.
    pub measurement: Option<Box<Measurement>>,
    pub run: Run,
    /// All the runs of the test.
    pub tally: Tally,
}

impl Tried {
    pub(super) fn rejected(run: Run, shortfall: Shortfall) -> Tried {
        let (verdict, shortfall) = (Verdict::Rejected, Some(shortfall));
        Tried {
            verdict,
            failure: None,
            shortfall,
            caveats: vec![],
            basis: None,
            measurement: None,
            run,
            tally: Tally::default(),
        }
    }

    /// Whether the run shows neither a failure, nor an ordinary error, nor that the compiler worked.
    pub(crate) fn is_unproven(&self) -> bool {
        matches!(self.shortfall, Some(Shortfall::Unproven(_)))
    }

    /// Whether the shader compiled and was to be compared, but nothing can be said.
    pub(crate) fn is_undecided(&self, problem: &super::Problem) -> bool {
        let is_open = matches!(
            self.shortfall,
            Some(Shortfall::NoFault(_) | Shortfall::CannotRun(_) | Shortfall::ReferenceRejects(_))
        );
        is_open && problem.symptom().is_comparison()
    }

    /// Whether the shader's results were compared, and none is wrong.
    pub(crate) fn agrees(&self) -> bool {
        self.verdict == Verdict::Absent
            && self.basis.as_ref().is_some_and(|basis| basis.values_compared > 0)
    }

    /// The crash or the invalid output that the compiler shows in place of the wanted failure.
    pub(crate) fn other_failure(&self) -> Option<&Signature> {
        self.run.outcome.signature().filter(|_| self.verdict == Verdict::OtherFailure)
    }

    /// Why the test gives no answer, if it gives none.
    pub(crate) fn obstacle(&self) -> Option<String> {
        match self.verdict {
            Verdict::Reproduces { .. } | Verdict::Absent => None,
            Verdict::Hang => Some("it timed out".into()),
            Verdict::OtherFailure => {
                self.failure.as_ref().map(|other| format!("another failure: {other}"))
            }
            Verdict::Unknown => self.shortfall.as_ref().map(Shortfall::to_string),
            Verdict::Rejected => Some(format!("the input is rejected: {}", self.run.complaint())),
        }
    }
}

/// Why a job cannot start from an original.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NotShown {
    #[error(
        "the command does not fail: it compiles the input on {runs} of {runs} runs. If it fails \
         only now and then, ask for more with --runs N. Its output:\n{output}"
    )]
    DoesNotFail { runs: u32, output: String },
    #[error(
        "the command ends with an ordinary compile error, not a compiler failure. If this error \
         is the bug, name it with --expect REGEX. Its output:\n{output}"
    )]
    OrdinaryError { output: String },
    #[error("{reason}. The output:\n{output}")]
    CriteriaNotMet { reason: Shortfall, output: String },
}

impl NotShown {
    /// Why a job cannot start from an original that has given `tried` in each of so many runs.
    pub(crate) fn of(tried: &Tried, runs: u32) -> NotShown {
        let output = tried.run.excerpt();
        match (tried.shortfall.clone().unwrap_or(Shortfall::DoesNotFail), tried.verdict) {
            (Shortfall::DoesNotFail, Verdict::Rejected) => NotShown::OrdinaryError { output },
            (Shortfall::DoesNotFail, _) => NotShown::DoesNotFail { runs, output },
            (reason, _) => NotShown::CriteriaNotMet { reason, output },
        }
    }
}
