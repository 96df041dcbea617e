//! Compiles that succeed, but badly, as a symptom: `--slower`, `--hungrier`, `--larger` and `--unsteady`.

mod size;
mod steadiness;
mod usage;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use oracles::run::{Detail, Outcome, Resource, Run};
use oracles::signature::{Kind, Likeness, Signature};

pub(crate) use self::steadiness::RUNS as STEADY_RUNS;
use self::usage::Comparison;
use crate::case::{Case, Source};
use crate::problem::retry::Patience;
use crate::problem::{
    Attempt, Crash, Effort, Evidence, Excess, Input, Measurement, Observation, Passage, Problem,
    Shortfall, Symptom, TestSource, Usage, doubt,
};
use crate::progress::Progress;

/// How often a result that has been confirmed may be measured for its report, since noise can hide it.
const SHOWING_RUNS: u32 = 3;

/// How many times the reference's time, memory and instructions count as a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Factors {
    pub slower: Option<f64>,
    pub hungrier: Option<f64>,
    pub larger: Option<f64>,
}

#[derive(Clone, Default)]
pub(crate) struct Costs {
    pub factors: Factors,
    /// How many runs must give the same output.
    pub steady_runs: Option<u32>,
    /// Whether the factors are only defaults, so that one which cannot be measured is left out.
    pub is_survey: bool,
    /// What else is asked of a compile that succeeds. Its failures come first.
    pub execution: Option<Arc<dyn Symptom>>,
}

/// A failure that figures show.
struct Finding {
    /// The run that shows the failure, which is its outcome.
    run: Run,
    figures: String,
    /// For a noisy figure, how far past its limit it is.
    margin: Option<f64>,
}

/// Why a check has no answer.
enum Gap {
    /// The figure is not to be had for this system or this kind of output.
    Unmeasurable(&'static str),
    Undecided(String),
    /// A further run of the tested command has crashed or hung.
    Failure(Box<Run>),
}

/// A check's failure if there is one, or else why the check has no answer.
type Checked = Result<Option<Finding>, Gap>;

impl Gap {
    /// The gap that a further run leaves, unless it has compiled as the first did.
    fn after(run: &Run, is_reference: bool) -> Option<Gap> {
        match (&run.outcome, is_reference) {
            (Outcome::Compiled, _) => None,
            (Outcome::Failed(_), false) => Some(Gap::Failure(Box::new(run.clone()))),
            (_, false) => Some(Gap::Undecided("only some of its runs compile".into())),
            (_, true) => Some(Gap::Undecided("only some of the reference's runs compile".into())),
        }
    }
}

impl Costs {
    fn narrowed(&self, kind: Kind) -> Costs {
        let Factors { slower, hungrier, larger } = self.factors;
        let factors = Factors {
            slower: slower.filter(|_| kind == Kind::Slower),
            hungrier: hungrier.filter(|_| kind == Kind::Hungrier),
            larger: larger.filter(|_| kind == Kind::Larger),
        };
        let steady_runs = self.steady_runs.filter(|_| kind == Kind::Unsteady);
        Costs {
            factors,
            steady_runs: steady_runs.map(|runs| runs.max(STEADY_RUNS)),
            ..Costs::default()
        }
    }

    /// The symptom that speaks for a failure which is not measured.
    fn other(&self) -> &dyn Symptom {
        self.execution.as_deref().unwrap_or(&Crash)
    }

    /// Judges a compile that has succeeded by its figures alone.
    fn measure(&self, attempt: &Attempt<'_>, run: Run) -> Result<Observation> {
        let (mut findings, mut gaps) = (Vec::new(), Vec::new());
        let mut comparison = Comparison::new(attempt, &run);
        if self.needs_reference() {
            if let Some(refusal) = comparison.run_reference(self.factors)? {
                return Ok(refusal);
            }
            let Factors { slower, hungrier, larger } = self.factors;
            let checks = [
                slower.map(|factor| comparison.excess(Resource::Time, factor)),
                hungrier.map(|factor| comparison.excess(Resource::Memory, factor)),
                larger.map(|factor| size::excess(&mut comparison, factor)),
            ];
            for check in checks.into_iter().flatten() {
                match check? {
                    Ok(finding) => findings.extend(finding),
                    Err(gap) => gaps.push(gap),
                }
            }
        }
        match self.steady_runs.map(|runs| steadiness::check(attempt, &run, runs)).transpose()? {
            Some(Ok(finding)) => findings.extend(finding),
            Some(Err(gap)) => gaps.push(gap),
            None => {}
        }
        let mut undecided = None;
        for gap in gaps {
            match gap {
                Gap::Failure(run) => return Ok(of_compiler(*run)),
                Gap::Unmeasurable(_) if self.is_survey => {}
                Gap::Unmeasurable(reason) => undecided = Some(reason.to_owned()),
                Gap::Undecided(reason) => undecided = Some(reason),
            }
        }
        let excess = |Finding { run, figures, .. }: &Finding| {
            let signature = run.outcome.signature()?.clone();
            Some(Excess { signature, stack: run.stack(), figures: figures.clone() })
        };
        let summary = comparison.summary(self.factors);
        let measurement = Measurement {
            margin: findings.first().and_then(|first| first.margin),
            excesses: findings.iter().filter_map(excess).collect(),
            undecided: undecided.clone(),
            ..comparison.into_measurement()
        };
        let observation = match (findings.into_iter().next(), undecided) {
            (Some(first), _) => of_compiler(first.run),
            (None, Some(gap)) => Observation::new(Err(Shortfall::NoFault(gap)), run),
            (None, None) => Observation::new(
                Err(summary.map_or(Shortfall::DoesNotFail, Shortfall::WithinLimits)),
                run,
            ),
        };
        Ok(Observation { measurement: Some(Box::new(measurement)), ..observation })
    }
}

/// A crash or invalid output is a failure, whatever the reference does.
fn of_compiler(run: Run) -> Observation {
    Observation::new(run.outcome.signature().cloned().ok_or(Shortfall::DoesNotFail), run)
}

impl Symptom for Costs {
    fn observe(&self, attempt: &Attempt<'_>, run: Run) -> Result<Observation> {
        if run.outcome != Outcome::Compiled || attempt.is_original() && doubt(&run).is_some() {
            return Ok(of_compiler(run));
        }
        let wanted = attempt.problem.wanted().first().map(|wanted| wanted.kind);
        match (wanted, &self.execution) {
            (Some(kind), _) if kind.is_measured() => self.narrowed(kind).measure(attempt, run),
            (Some(_), Some(execution)) => execution.observe(attempt, run),
            (Some(_), None) => Ok(of_compiler(run)),
            (None, None) => self.measure(attempt, run),
            (None, Some(execution)) => {
                let mut measured = self.measure(attempt, run.clone())?;
                let executed = execution.observe(attempt, run)?;
                if let (
                    Some(measurement),
                    Err(gap @ (Shortfall::NoFault(_) | Shortfall::CannotRun(_))),
                ) = (&mut measured.measurement, &executed.finding)
                {
                    measurement.undecided = Some(gap.to_string());
                }
                let has_passed = matches!(
                    measured.finding,
                    Err(Shortfall::DoesNotFail | Shortfall::WithinLimits(_))
                );
                Ok(match has_passed || executed.finding.is_ok() {
                    true => Observation { measurement: measured.measurement, ..executed },
                    false => Observation { basis: executed.basis, ..measured },
                })
            }
        }
    }

    /// A wrong result has much to pin, so it is told from the other failures first.
    fn pin(&self, problem: &Problem, source: &Arc<Source>, progress: &Progress) -> Result<Problem> {
        let Some(execution) = &self.execution else { return Ok(problem.clone()) };
        let first =
            problem.test(Input::Original, Effort::Repeat(Patience::of_passes(1), Detail::Site))?;
        let measured = first.failure.map(|failure| failure.kind).filter(|kind| kind.is_measured());
        let symptom = measured.and_then(|kind| self.only(kind)).unwrap_or(execution.clone());
        symptom.pin(
            &problem.with_criteria(|criteria| criteria.symptom = symptom.clone()),
            source,
            progress,
        )
    }

    fn likeness(&self, seen: &Signature, wanted: &Signature) -> Option<Likeness> {
        self.other().likeness(seen, wanted)
    }

    fn identify(
        &self,
        failure: &Signature,
        input: &str,
        reduced: Option<&Case>,
    ) -> Option<Signature> {
        self.other().identify(failure, input, reduced)
    }

    fn show(&self, problem: &Problem, case: &Case) -> Result<Evidence> {
        if !problem.signature().kind.is_measured() {
            return self.other().show(problem, case);
        }
        let tried = problem.test(
            Input::Case(case),
            Effort::Repeat(Patience::of_passes(SHOWING_RUNS), Detail::Stack),
        )?;
        let measurement = tried.measurement.filter(|_| tried.verdict.reproduces());
        let measurement = measurement.context("the result is no longer past the limit")?;
        let Excess { signature, figures, .. } = measurement.excesses[0].clone();
        let mut results = vec![Passage::Own(format!("{figures}\n"))];
        if signature.kind == Kind::Larger {
            results.extend(size::table(&Attempt::of(problem, Input::Case(case))?)?);
        }
        let sides = serde_json::json!({ "tested": measurement.tested, "reference": measurement.reference, "summary": figures });
        Ok(Evidence {
            title: (!signature.kind.is_sampled()).then(|| signature.title()),
            results,
            reference_label: "This is the reference",
            test: TestSource::None,

            figures: [("costs".to_owned(), sides)].into_iter().collect(),
            ..Evidence::of_run(
                signature.clone(),
                Some(tried.run).filter(|_| signature.kind.is_sampled()),
            )
        })
    }

    fn only(&self, kind: Kind) -> Option<Arc<dyn Symptom>> {
        match kind.is_measured() {
            true => Some(Arc::new(self.narrowed(kind))),
            false => self.execution.clone(),
        }
    }

    fn is_comparison(&self) -> bool {
        true
    }

    fn needs_reference(&self) -> bool {
        self.factors != Factors::default()
    }

    fn baseline(&self, problem: &Problem) -> Result<Option<Usage>> {
        usage::baseline(&Attempt::of(problem, Input::Original)?)
    }

    fn runs_output(&self) -> bool {
        self.other().runs_output()
    }

    fn libraries(&self) -> Vec<PathBuf> {
        self.other().libraries()
    }

    fn fingerprint(&self) -> Vec<u8> {
        let own = format!("{:?}", (self.factors, self.steady_runs, self.is_survey));
        [own.into_bytes(), self.other().fingerprint()].concat()
    }
}
