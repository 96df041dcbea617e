//! The one judge: whether a run shows the failure that is wanted, or another, or none.

use oracles::process::Ending;
use oracles::run::{Detail, Outcome};
use oracles::signature::{Kind, Likeness, Signature};

use super::retry::Tally;
use super::{Observation, Problem, Shortfall, Tried, Verdict, proof, startup};

/// With this status a script says that it cannot tell, as for `git bisect run`.
const SCRIPT_SKIP: Ending = Ending::Exit(125);

/// Where two failures were seen, which decides what can be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builds {
    /// In one build, so addresses count.
    Same,
    /// In different builds, so only messages and names count.
    Different,
    /// In programs that may share their libraries, such as clang and llc.
    Related,
}

impl Builds {
    /// How far two failures look like one bug.
    pub(crate) fn compare(self, seen: &Signature, known: &Signature) -> Likeness {
        let in_build = || match seen.same_in_build(known) {
            true if seen.is_weak() || known.is_weak() => Likeness::Weak,
            true => Likeness::Same,
            false => Likeness::Different,
        };
        match self {
            Builds::Same => in_build(),
            Builds::Different => seen.across_builds(known),
            Builds::Related if seen.across_builds(known) == Likeness::Same => Likeness::Same,
            Builds::Related if seen.is_dxc_code_for(known) => Likeness::Weak,
            Builds::Related => in_build(),
        }
    }
}

pub(super) fn decide(problem: &Problem, observation: Observation, detail: Detail) -> Tried {
    let Observation { finding, run, caveats, basis, measurement } = observation;
    let alike = finding.as_ref().map(|seen| likeness(problem, &comparable(problem, seen, detail)));
    let is_script = problem.goal().script().is_some();
    let verdict = match (alike, &run.outcome) {
        (Ok(Likeness::Same), _) => Verdict::Reproduces { weak: false },
        (Ok(Likeness::Weak), _) => Verdict::Reproduces { weak: true },
        // What the reference does too is no bug.
        (Err(Shortfall::ReferenceFailsToo), _) => Verdict::Absent,
        (
            Err(Shortfall::ReferenceRejects(_) | Shortfall::NoFault(_) | Shortfall::CannotRun(_)),
            _,
        ) => Verdict::Unknown,
        (_, outcome) if outcome.is_hang() => Verdict::Hang,
        (_, Outcome::Failed(_)) => Verdict::OtherFailure,
        (_, Outcome::Rejected) if !is_script || run.ending == SCRIPT_SKIP => Verdict::Rejected,
        (_, Outcome::Rejected | Outcome::Compiled) => Verdict::Absent,
    };
    let other = run.outcome.signature().filter(|_| verdict != Verdict::Unknown);
    let failure = finding.as_ref().ok().or(other).cloned();
    Tried {
        verdict,
        failure,
        shortfall: finding.err(),
        caveats,
        basis,
        measurement,
        run,
        tally: Tally::default(),
    }
}

/// Takes back the verdict on a run in which the compiler never got to the shader, unless that is
/// the very failure that the user has stated. On the user's own files, it also takes back a pass
/// without proof and a rejection without a message.
pub(super) fn with_set_up(tried: Tried, problem: &Problem, is_original: bool) -> Tried {
    let hindrance = tried.run.hindrance.clone().filter(|_| is_original);
    let needs_proof = is_original
        && problem.goal().script().is_none()
        && matches!(tried.verdict, Verdict::Absent | Verdict::Rejected);
    let doubt = needs_proof.then(|| proof::doubt(&tried.run)).flatten();
    match startup::obstacle(&tried.run)
        .map(Shortfall::NotStarted)
        .or(hindrance.map(Shortfall::Hindered))
        .or(doubt.map(Shortfall::Unproven))
    {
        Some(shortfall) if !(problem.goal().is_stated() && tried.verdict.reproduces()) => {
            Tried { verdict: Verdict::Unknown, failure: None, shortfall: Some(shortfall), ..tried }
        }
        _ => tried,
    }
}

/// Debug information adds inlined frames, which the wanted signatures of this build were read without.
pub(super) fn comparable(problem: &Problem, seen: &Signature, detail: Detail) -> Signature {
    let keeps_frames = detail != Detail::Full || problem.builds != Builds::Same;
    Signature {
        frames: if keeps_frames { seen.frames.clone() } else { Vec::new() },
        ..seen.clone()
    }
}

/// How far a failure that meets the criteria looks like the wanted one.
pub(super) fn likeness(problem: &Problem, seen: &Signature) -> Likeness {
    let compare = |wanted: &Signature| match problem.symptom().likeness(seen, wanted) {
        Some(likeness) => likeness,
        // The user's limit says what the failure is, wherever another build spends the excess.
        None if problem.builds != Builds::Same && wanted.kind.is_measured() => {
            match seen.kind == wanted.kind {
                true => Likeness::Same,
                false => Likeness::Different,
            }
        }
        // If the samples have shown no place, none can be asked for.
        None if wanted.kind.is_sampled()
            && wanted.site.is_none()
            && seen.kind == wanted.kind
            && !problem.goal().is_stated() =>
        {
            Likeness::Weak
        }
        None if !problem.goal().is_stated() => problem.builds.compare(seen, wanted),
        None if fits_stated(problem, seen, wanted) => Likeness::Same,
        None => Likeness::Different,
    };
    problem.wanted.iter().map(compare).max().unwrap_or(Likeness::Same)
}

/// The user's patterns say what the failure is, but another failure's log can quote the very
/// words. So the patterns that match the wanted message must match this message too.
fn fits_stated(problem: &Problem, seen: &Signature, wanted: &Signature) -> bool {
    let patterns = problem.goal().log_patterns().iter();
    let mut naming = patterns.filter(|pattern| pattern.is_match(&wanted.message));
    let is_named = wanted.kind == Kind::Expected || naming.all(|it| it.is_match(&seen.message));
    let is_in_place = match wanted.own_site() {
        _ if problem.builds != Builds::Same => true,
        Some(_) => seen.same_in_build(wanted),
        None => seen.kind == wanted.kind,
    };
    is_named && is_in_place
}
