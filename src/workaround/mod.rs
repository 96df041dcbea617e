//! The `workaround` job: every place in the owner's files that triggers a failure, and a way round it.
//!
//! `places` finds the places, `flags` tries other flags, and `search` tries rewrites, on the
//! reproducer first. A `draft` carries those to the owner's files, and `proof` checks the meaning.

mod draft;
mod flags;
mod minimise;
mod patch;
mod places;
mod proof;
mod report;
mod rewriting;
mod search;
mod trial;

use std::time::{Duration, Instant};

use anyhow::Result;
use oracles::files::FileSet;

use self::flags::{Flags, Passing};
pub(crate) use self::patch::FilePatches;
pub(crate) use self::places::Place;
use self::proof::{Proof, Witness};
pub(crate) use self::report::{Findings, PatchOffer, Report};
use self::report::{FlagsOffer, Tried};
use self::trial::Trial;
use crate::case::{Case, OtherCompiler, Product};
use crate::miscompile::offline::Validator;
use crate::output::{JobKind, OutputDir};
use crate::problem::{Input, Problem};
use crate::progress::Progress;
use crate::reduce::{self, ReduceOptions, Reduction};

pub(crate) const PATCH_FILE: &str = "private/workaround.patch";

pub(crate) struct WorkaroundOptions {
    /// The options of the first reduction.
    pub reduction: ReduceOptions,
    /// The compiler that shows that the meaning is kept.
    pub valid_with: Option<OtherCompiler>,
    /// Other releases to offer.
    pub also: Vec<OtherCompiler>,
    /// The time for the places, and as much again for the ways round.
    pub time_limit: Duration,
}

pub(crate) fn run(
    stated: &Problem,
    options: &WorkaroundOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Report> {
    let (start, runs) = (Instant::now(), oracles::run::runs_so_far());
    out.withdraw_result(JobKind::Workaround)?;
    out.withdraw(PATCH_FILE)?;
    let reduction = reduce::search(stated, &options.reduction, out, progress)?;
    let (findings, patches) = find(stated, &reduction, options, progress)?;
    let figures = reduction.publish(&options.reduction, out, progress)?;
    patches.iter().try_for_each(|patches| out.publish(PATCH_FILE, patches.unified()))?;
    let patch = patches.map(|_| out.path(PATCH_FILE));
    let seconds = (start.elapsed().as_secs_f64() * 100.0).round() / 100.0;
    let report = Report::new(findings, patch, figures, oracles::run::runs_so_far() - runs, seconds);
    out.write_result(JobKind::Workaround, &report)?;
    Ok(report)
}

/// Finds the places and the ways round for a failure that has been reduced.
pub(crate) fn find(
    stated: &Problem,
    reduction: &Reduction<'_>,
    options: &WorkaroundOptions,
    progress: &Progress,
) -> Result<(Findings, Option<FilePatches>)> {
    let (validator, original) = (Validator::new(), &reduction.original);
    let trial_until =
        |deadline| Trial { problem: &reduction.problem, validator: &validator, deadline };
    if !original.format.is_source() {
        progress.note("IR has no places and gets no patch, so only flags and releases are tried");
    }
    progress.status("finding every place");
    let places = places::find(reduction, &trial_until(Instant::now() + options.time_limit))?;

    progress.status("trying other flags");
    let trial = trial_until(Instant::now() + options.time_limit);
    let mut flags = Flags { stated, trial: &trial, tried: Vec::new() };
    let passing = flags.find(reduction.result().1, &options.also)?;
    let mut tried: Vec<Tried> =
        flags.tried.iter().map(|(change, fate)| Tried::of(change, fate)).collect();
    let second = second_compiler(stated, original, options, &passing, progress)?;

    progress.status("trying rewrites");
    // The failing compiler with other flags can vouch for a patch, though not for those flags.
    let own = second
        .is_none()
        .then(|| passing.iter().find(|passing| !passing.is_other_release))
        .flatten();
    let own = own.map(|passing| {
        Witness::new(
            stated,
            format!("the compiler with {}", passing.change),
            OtherCompiler::Command(passing.command.clone()),
            original,
        )
    });
    let own = own.transpose()?.flatten();
    let patch = rewriting::find(
        stated,
        reduction,
        &trial,
        &places.focus,
        second.as_ref().or(own.as_ref()),
        &mut tried,
    )?;

    let remainder = places.remainder.as_ref().filter(|_| !passing.is_empty() && patch.is_none());
    let remainder = remainder
        .map(|case| trial.product(&case.command, Input::Case(case)))
        .transpose()?
        .and_then(Result::ok)
        .flatten();
    let patched = patch.as_ref().and_then(|patch| patch.product.as_ref());
    let baselines: Vec<&Product> = patched.into_iter().chain(&remainder).collect();
    let mut offers = Vec::new();
    for passing in &passing {
        let proof = match &second {
            _ if !passing.is_other_release
                && !flags::keeps_bindings(passing, original, &baselines) =>
            {
                Err("it may bind the resources without a register elsewhere".to_owned())
            }
            Some(witness) if witness.is(&passing.change) => {
                Ok(Proof::none("it is the second compiler itself"))
            }
            Some(witness) => witness.of_output(passing.product.as_ref()),
            None => Ok(Proof::none(rewriting::NO_SECOND_COMPILER)),
        };
        match proof {
            Ok(proof) => offers.push(FlagsOffer::new(passing, proof)),
            Err(reason) => tried.push(Tried::refused(&passing.change, reason)),
        }
    }
    let offer = patch.as_ref().map(|patch| {
        let (rewrites, proof) = (patch.rewrites.clone(), patch.proof.clone());
        let instructions = patched.and_then(Product::instructions);
        PatchOffer { rewrites, instructions, proof, ..PatchOffer::default() }
            .of_whole(&patch.patches, &original.source.command.folder)
    });
    let is_exhausted = offer.is_some() || trial.has_time();
    let findings = Findings {
        places: places.all,
        every_place: places.is_complete,
        behind: places.behind,
        flags: offers,
        patch: offer,
        tried,
        finished: is_exhausted,
    };
    Ok((findings, patch.map(|patch| patch.patches)))
}

/// The first of the user's other compilers that compiles the original.
fn second_compiler<'a>(
    stated: &'a Problem,
    original: &Case,
    options: &WorkaroundOptions,
    passing: &[Passing],
    progress: &Progress,
) -> Result<Option<Witness<'a>>> {
    let reference = stated.criteria().reference.clone().map(OtherCompiler::Command);
    let releases = options
        .also
        .iter()
        .filter(|release| passing.iter().any(|passing| passing.change == release.to_string()));
    for compiler in options.valid_with.iter().chain(&reference).chain(releases) {
        let name = compiler.command(original)?.stages[0].name().to_owned();
        match Witness::new(stated, name, compiler.clone(), original)? {
            Some(witness) => return Ok(Some(witness)),
            None => progress.note(&format!(
                "{compiler} does not compile the original, so it can prove nothing"
            )),
        }
    }
    Ok(None)
}

/// Whether a command compiles to valid output once `files` stand in for the user's.
pub(crate) fn passes_with(stated: &Problem, files: &FileSet) -> Result<bool> {
    let validator = Validator::new();
    let trial = Trial { problem: stated, validator: &validator, deadline: Instant::now() };
    Ok(trial.confirm(stated, Input::Patched(files))?.is_ok())
}
