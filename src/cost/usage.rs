//! Compares a compile's time and memory with the reference's, in as many runs as the noise needs.
//!
//! A busy machine only ever adds to a figure, so each side counts with its least. One lucky run of the
//! reference must not make a failure, so that has to hold against its median too.

use anyhow::Result;
use oracles::command::Command;
use oracles::run::{Detail, Outcome, Resource, Run, RunOptions, Sampling};
use oracles::signature::{Kind, Signature};

use super::{Checked, Factors, Finding, Gap, size};
use crate::problem::{Attempt, Measurement, Observation, Shortfall, Usage, doubt};

/// The least excess that counts, in seconds and in bytes. Start-up alone can differ by less.
const TIME_FLOOR: f64 = 0.1;
const MEMORY_FLOOR: f64 = 32.0 * MEGABYTE;
const FLOORS: &str = " (an excess counts from 0.1 s, 32 MB or 5 instructions)";
const MEGABYTE: f64 = (1 << 20) as f64;
/// After each run of both sides: the margins that are too near the limit to decide. One run never
/// shows a failure.
const UNDECIDED: [(f64, f64); 5] =
    [(0.7, f64::MAX), (0.85, 1.5), (0.9, 1.25), (0.95, 1.1), (1.0, 1.0)];

/// The two sides of one input.
pub(super) struct Comparison<'a> {
    pub attempt: &'a Attempt<'a>,
    /// The tested command's first run.
    pub run: &'a Run,
    pub tested: Usage,
    pub reference: Option<Usage>,
    /// The reference's command and its first run, unless a baseline stands for them.
    pub reference_run: Option<(Command, Run)>,
}

fn usage_of(run: &Run) -> Usage {
    Usage { seconds: run.cost.time.as_secs_f64(), bytes: run.cost.memory, instructions: None }
}

fn lower(usage: &mut Usage, run: &Run) {
    usage.seconds = usage.seconds.min(run.cost.time.as_secs_f64());
    usage.bytes = usage.bytes.into_iter().chain(run.cost.memory).min();
}

fn figure(usage: Usage, resource: Resource) -> Option<f64> {
    match resource {
        Resource::Time => Some(usage.seconds),
        Resource::Memory => usage.bytes.map(|bytes| bytes as f64),
    }
}

/// The least that the attempt's own command costs. `None` unless it always compiles.
pub(super) fn baseline(attempt: &Attempt<'_>) -> Result<Option<Usage>> {
    let mut least: Option<Usage> = None;
    for _ in UNDECIDED {
        let run = attempt.compile_anew(attempt.command, RunOptions::new(Detail::Site))?;
        if run.outcome != Outcome::Compiled || doubt(&run).is_some() {
            return Ok(None);
        }
        lower(
            least
                .get_or_insert_with(|| Usage { instructions: size::count(&run), ..usage_of(&run) }),
            &run,
        );
    }
    Ok(least)
}

impl<'a> Comparison<'a> {
    pub(super) fn new(attempt: &'a Attempt<'a>, run: &'a Run) -> Self {
        Comparison { attempt, run, tested: usage_of(run), reference: None, reference_run: None }
    }

    /// Gets the reference's first figures. Gives an observation if that settles the matter.
    pub(super) fn run_reference(&mut self, factors: Factors) -> Result<Option<Observation>> {
        let settled =
            |shortfall, run: &Run| Ok(Some(Observation::new(Err(shortfall), run.clone())));
        let is_only_time = factors == Factors { slower: factors.slower, ..Factors::default() };
        if is_only_time && !self.attempt.is_original() && self.tested.seconds < TIME_FLOOR {
            return settled(Shortfall::DoesNotFail, self.run);
        }
        let Some(command) = self.attempt.reference() else {
            self.reference = self.attempt.problem.criteria().baseline;
            return match self.reference {
                Some(_) => Ok(None),
                None => settled(Shortfall::NoFault("there is no reference".into()), self.run),
            };
        };
        let run = match factors.slower.or(factors.hungrier) {
            Some(_) => self.attempt.compile_anew(&command, RunOptions::new(Detail::Site))?,
            None => self.attempt.compile_quickly(&command)?,
        };
        let doubt = doubt(&run).filter(|_| self.attempt.is_original());
        if run.outcome != Outcome::Compiled || doubt.is_some() {
            let reason = doubt.map_or_else(|| run.complaint(), |doubt| doubt.to_string());
            return settled(Shortfall::ReferenceRejects(reason), &run);
        }
        (self.reference, self.reference_run) = (Some(usage_of(&run)), Some((command, run)));
        Ok(None)
    }

    pub(super) fn excess(&mut self, resource: Resource, factor: f64) -> Result<Checked> {
        let (kind, floor) = match resource {
            Resource::Time => (Kind::Slower, TIME_FLOOR),
            Resource::Memory => (Kind::Hungrier, MEMORY_FLOOR),
        };
        let sampling =
            Sampling { resource: Some(resource), focus: self.attempt.focus(), dwell: None };
        let options = RunOptions::new(Detail::Site);
        let (mut sampled, mut references) =
            (None::<Run>, Vec::from_iter(self.figures(resource).map(|(_, other)| other)));
        for (runs, (too_low, high_enough)) in (1..).zip(UNDECIDED) {
            let Some((own, other)) = self.figures(resource) else {
                return Ok(Err(Gap::Unmeasurable(
                    "this system does not tell how much memory it takes",
                )));
            };
            let margin_over = |other: f64| (own / (factor * other)).min((own - other) / floor);
            references.sort_by(f64::total_cmp);
            let margin = margin_over(references[references.len() / 2]);
            let required = self.attempt.margin_of_try().unwrap_or(1.0);
            // More runs can only lower the tested figure.
            if margin_over(other) < required * too_low || own < floor {
                break;
            }
            // A plain run has the last word on a try.
            let is_sure = margin >= high_enough || required > 1.0;
            if let Some(mut run) = sampled.take_if(|_| is_sure && margin >= required) {
                run.fail_with(Signature::new(kind, ""));
                let figures = format!("{}, in the best of {runs} runs.", self.sentence(resource));
                return Ok(Ok(Some(Finding { run, figures, margin: Some(margin) })));
            }
            if runs == UNDECIDED.len() || sampled.is_some() && required > 1.0 {
                break;
            }
            let run = self
                .attempt
                .compile_anew(self.attempt.command, RunOptions { sampling, ..options })?;
            let again = self
                .reference_run
                .as_ref()
                .map(|(command, _)| self.attempt.compile_anew(command, options));
            let again = again.transpose()?;
            if let Some(gap) = Gap::after(&run, false).or_else(|| Gap::after(again.as_ref()?, true))
            {
                return Ok(Err(gap));
            }
            self.reference.iter_mut().zip(&again).for_each(|(usage, run)| lower(usage, run));
            references.extend(again.and_then(|run| figure(usage_of(&run), resource)));
            lower(&mut self.tested, &run);
            sampled = Some(run);
        }
        Ok(Ok(None))
    }

    /// The tested side's figure, and the reference's.
    fn figures(&self, resource: Resource) -> Option<(f64, f64)> {
        figure(self.tested, resource).zip(figure(self.reference?, resource))
    }

    fn sentence(&self, resource: Resource) -> String {
        let (own, other) = self.figures(resource).unwrap_or_default();
        let ratio = own / other;
        match resource {
            Resource::Time => format!(
                "It takes {own:.3} s of processor time, {ratio:.1} times the reference's {other:.3} s"
            ),
            Resource::Memory => {
                let (own, other) = (own / MEGABYTE, other / MEGABYTE);
                format!(
                    "It takes {own:.0} MB at its peak, {ratio:.1} times the reference's {other:.0} MB"
                )
            }
        }
    }

    /// The figures that were asked about, for a compile that is within its limits.
    pub(super) fn summary(&self, factors: Factors) -> Option<String> {
        let resources = [
            factors.slower.and(Some(Resource::Time)),
            factors.hungrier.and(Some(Resource::Memory)),
        ];
        let known =
            resources.into_iter().flatten().filter(|&resource| self.figures(resource).is_some());
        let sentences: Vec<String> =
            known.map(|resource| self.sentence(resource)).chain(size::sentence(self)).collect();
        (!sentences.is_empty()).then(|| sentences.join("; ").replace("It ", "it ") + FLOORS)
    }

    pub(super) fn into_measurement(self) -> Measurement {
        let reference_log = self.reference_run.map(|(_, run)| run.log);
        Measurement {
            tested: self.tested,
            reference: self.reference,
            reference_log,
            ..Measurement::default()
        }
    }
}
