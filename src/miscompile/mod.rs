//! Wrong results, as a symptom: `--execute` runs what a command has compiled beside what the
//! reference has, and says whether the two compute the same.

mod ambiguity;
pub(crate) mod buffers;
pub(crate) mod dxil;
mod evidence;
mod inputs;
mod modules;
pub(crate) mod offline;
mod offload;
pub(crate) mod picture;
mod shifts;
mod shrink;
mod survey;
mod trial;
mod wrong;

use std::sync::Arc;

use anyhow::Result;
use execution::{Fill, Inputs, Tolerance};
use oracles::device::Device;
use oracles::dxil::Translator;
use oracles::run::{Outcome, Run};
use oracles::signature::{Kind, Likeness, Signature};

use self::trial::Finding;
use self::wrong::{Constraints, WrongResult};
use crate::case::{Case, Source};
use crate::output::digest;
use crate::problem::{Attempt, Evidence, Input, Observation, Problem, Shortfall, Symptom};
use crate::progress::Progress;

/// Which inputs a trial runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    /// The plain fills, and then those that a search on the reference finds.
    Searched,
    /// The one with this number among those that the search finds.
    Numbered(usize),
    /// The symptom's own choices.
    Listed,
}

/// How modules are run. Its copies share their devices.
#[derive(Clone)]
pub(crate) struct Miscompile {
    tolerance: Tolerance,
    /// The user's groups and buffers.
    given: Inputs,
    scope: Scope,
    /// The inputs to try, in order, if they are listed.
    choices: Vec<Inputs>,
    /// What a reduction holds each case to.
    constraints: Option<Constraints>,
    /// The tested device, and the reference's if that is another.
    devices: Arc<(Device, Option<Device>)>,
    translator: Translator,
}

impl Miscompile {
    /// A symptom that searches for inputs around the `given` groups and buffers.
    pub(crate) fn new(
        device: Device,
        reference_device: Option<Device>,
        given: Inputs,
        tolerance: Tolerance,
        translator: Translator,
    ) -> Result<Miscompile> {
        // Without a device, a night would otherwise give one error for each of its commands.
        [&device]
            .into_iter()
            .chain(&reference_device)
            .try_for_each(|it| it.describe().map(drop))?;
        let choices = Fill::VARIED.map(|fill| Inputs { fill, ..given.clone() }).into();
        Ok(Miscompile {
            tolerance,
            given,
            scope: Scope::Searched,
            choices,
            constraints: None,
            devices: Arc::new((device, reference_device)),
            translator,
        })
    }

    /// The tested device and the reference's, which may be the same.
    fn devices(&self) -> [&Device; 2] {
        [&self.devices.0, self.devices.1.as_ref().unwrap_or(&self.devices.0)]
    }

    fn has_two_devices(&self) -> bool {
        self.devices.1.is_some()
    }

    /// The same symptom on only these inputs.
    fn on(&self, choices: Vec<Inputs>) -> Miscompile {
        Miscompile { choices, scope: Scope::Listed, ..self.clone() }
    }

    fn into_problem(self, problem: &Problem) -> Problem {
        problem.with_criteria(|criteria| criteria.symptom = Arc::new(self))
    }

    /// The wrong result that a case gives, if it does. A case that comes again is not compiled
    /// again, so this is the cheap way to try other inputs.
    fn wrong_result(&self, problem: &Problem, case: &Case) -> Result<Option<WrongResult>> {
        Ok(match self.finding(problem, case)? {
            Some(Finding::Wrong(wrong)) => Some(*wrong),
            _ => None,
        })
    }

    /// What running a case comes to, if it compiles.
    fn finding(&self, problem: &Problem, case: &Case) -> Result<Option<Finding>> {
        let attempt = Attempt::of(problem, Input::Case(case))?;
        let run = attempt.compile(&case.command)?;
        (run.outcome == Outcome::Compiled).then(|| self.examine(&attempt, &run)).transpose()
    }

    fn observation(&self, finding: Finding, mut run: Run) -> Observation {
        let (shortfall, basis) = match finding {
            Finding::Wrong(wrong) => {
                // Outside a reduction the shader stays the same, and so does the wrong value's place.
                let (signature, caveats) =
                    (wrong.signature(self.constraints.is_none()), wrong.notes());
                run.log.extend(
                    [&signature.title()].into_iter().chain(&caveats).map(|it| format!("{it}\n")),
                );
                run.outcome = Outcome::Failed(Box::new(signature.clone()));
                return Observation {
                    finding: Ok(signature),
                    run,
                    caveats,
                    basis: Some(wrong.basis),
                    measurement: None,
                };
            }
            Finding::Failure(failure) => {
                run.go_on_with(*failure);
                return of_compiler(run);
            }
            Finding::DeviceFailure(failure) => {
                run.go_on_with(failure.run);
                return Observation { caveats: Vec::from_iter(failure.caveat), ..of_compiler(run) };
            }
            Finding::Agreement(basis, note) => {
                let agreement = Observation::new(Err(Shortfall::DoesNotFail), run);
                return Observation {
                    caveats: Vec::from_iter(note),
                    basis: Some(basis),
                    ..agreement
                };
            }
            Finding::Undecided(reason, basis) => (Shortfall::NoFault(reason), basis),
            Finding::Unfit(reason) => (Shortfall::CannotRun(reason), None),
            Finding::NoReference(other) => {
                run = *other;
                (Shortfall::ReferenceRejects(run.complaint()), None)
            }
        };
        Observation { basis, ..Observation::new(Err(shortfall), run) }
    }
}

/// A crash or an invalid module is a failure, whatever the reference does.
fn of_compiler(run: Run) -> Observation {
    Observation::new(run.outcome.signature().cloned().ok_or(Shortfall::DoesNotFail), run)
}

/// Whether an established problem is about wrong values, and not about a driver's crash.
fn is_wrong_result(problem: &Problem) -> bool {
    problem.signature().kind == Kind::Miscompile
}

/// What a reduced case is made of, in words of its language, such as `sign` or `+, bool`.
fn form(case: &Case) -> Option<String> {
    Some(case.language().features(case.text()).join(", ")).filter(|form| !form.is_empty())
}

impl Symptom for Miscompile {
    fn observe(&self, attempt: &Attempt<'_>, run: Run) -> Result<Observation> {
        if run.outcome != Outcome::Compiled {
            return Ok(of_compiler(run));
        }
        // A wanted wrong result says which inputs and which value to look at.
        let wanted = attempt.problem.wanted().iter().find(|wanted| wanted.fill.is_some());
        let narrowed = wanted.and_then(|wanted| wanted.fill).and_then(|number| {
            match self.choices.iter().find(|inputs| inputs.number() == number) {
                Some(inputs) => Some(self.on(vec![inputs.clone()])),
                None if self.scope == Scope::Listed || number <= Fill::VARIED.len() => None,
                None => Some(Miscompile { scope: Scope::Numbered(number), ..self.clone() }),
            }
        });
        let mut finding = narrowed.as_ref().unwrap_or(self).examine(attempt, &run)?;
        // A driver's crash is gone once the module runs, whatever it computes.
        let is_crash = |wanted: &Signature| wanted.kind != Kind::Miscompile;
        if let Finding::Undecided(_, Some(basis)) = &finding
            && basis.inputs > 0
            && attempt.problem.wanted().first().is_some_and(is_crash)
        {
            finding = Finding::Agreement(basis.clone(), None);
        }
        if let Finding::Wrong(wrong) = &mut finding {
            let place = wanted.and_then(|wanted| wanted.location.clone());
            wrong.mismatches.sort_by_key(|mismatch| Some(wrong::place(mismatch)) != place);
            // A reduction takes ambiguous code out before it starts.
            if self.constraints.is_none()
                && attempt.is_original()
                && let Some(reason) =
                    self.on(vec![wrong.inputs.clone()]).needed_ambiguity(attempt.problem)?
            {
                finding = Finding::Undecided(reason, Some(wrong.basis.clone()));
            }
        }
        Ok(self.observation(finding, run))
    }

    fn pin(&self, problem: &Problem, source: &Arc<Source>, progress: &Progress) -> Result<Problem> {
        self.freeze(problem, source, progress)
    }

    fn prepare(&self, problem: &Problem, original: &Case) -> Result<Case> {
        if !is_wrong_result(problem) {
            return Ok(original.clone());
        }
        let settled = ambiguity::settle(original.clone(), problem, &|case| problem.confirms(case))?;
        settled.map_err(|reason| anyhow::anyhow!("{}: {reason}", inputs::NO_MISCOMPILE))
    }

    fn simplify(&self, problem: &Problem, case: &Case) -> Result<Option<(Problem, Case)>> {
        if is_wrong_result(problem) { self.on_plainer_inputs(problem, case) } else { Ok(None) }
    }

    fn with_plain_flags(&self, problem: &Problem, case: &Case) -> Result<Option<(Problem, Case)>> {
        if is_wrong_result(problem) { self.with_plain_shifts(problem, case) } else { Ok(None) }
    }

    fn simplify_inputs(&self, problem: &Problem, case: &Case) -> Result<Problem> {
        let first = is_wrong_result(problem).then(|| self.wrong_result(problem, case));
        let Some(first) = first.transpose()?.flatten() else { return Ok(problem.clone()) };
        let least =
            shrink::inputs(first, &|inputs| self.on(vec![inputs]).wrong_result(problem, case))?;
        Ok(self.on(vec![least.inputs]).into_problem(problem))
    }

    /// In any build, a wrong value in another place may be another bug.
    fn likeness(&self, seen: &Signature, wanted: &Signature) -> Option<Likeness> {
        let is_in_place = wanted.location.is_none()
            || (&wanted.location, wanted.fill) == (&seen.location, seen.fill);
        let is_same = seen.message == wanted.message && is_in_place;
        (seen.kind == Kind::Miscompile).then_some(if is_same {
            Likeness::Same
        } else {
            Likeness::Different
        })
    }

    /// One wrong value looks like any other, so it is known by what it reduces to.
    fn identify(
        &self,
        failure: &Signature,
        input: &str,
        reduced: Option<&Case>,
    ) -> Option<Signature> {
        let whole = |case: &Case| format!("the form {}", digest(case.listing().as_bytes()));
        let form = match reduced {
            Some(case) => format!("reduces to {}", form(case).unwrap_or_else(|| whole(case))),
            None => format!("not reduced, in {input}"),
        };
        let message =
            if wrong::blames_driver(failure) { format!("from the driver, {form}") } else { form };
        (failure.kind == Kind::Miscompile)
            .then(|| Signature { message, ..Signature::new(Kind::Miscompile, "") })
    }

    fn show(&self, problem: &Problem, case: &Case) -> Result<Evidence> {
        evidence::of(self, problem, case)
    }

    fn runs_output(&self) -> bool {
        true
    }

    fn compares_results(&self, failure: &Signature) -> bool {
        failure.kind == Kind::Miscompile
    }

    fn libraries(&self) -> Vec<std::path::PathBuf> {
        let described = self.devices().into_iter().flat_map(Device::describe);
        described
            .flat_map(|device| device.libraries.clone())
            .chain(self.translator.path())
            .collect()
    }

    fn fingerprint(&self) -> Vec<u8> {
        let devices =
            [Some(&self.devices.0), self.devices.1.as_ref()].map(|it| it.map(Device::wanted));
        let all = (self.given.groups, &self.given.given, self.tolerance.0, devices);
        postcard::to_stdvec(&all).expect("it has only plain data")
    }
}
