//! `--execute`: runs what a command has compiled beside what the reference has, and says whether
//! the two compute the same.

mod builds;
mod device;
mod host;
mod trial;
mod wrong;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use execution::{Fill, Inputs, Program, Tolerance};

use self::builds::{Builder, module_of};
pub use self::device::{Device, Ran};
pub use self::host::host;
use self::trial::Trial;
use self::wrong::Rules;
pub use self::wrong::WrongResult;
use crate::command::Command;
use crate::error::{Error, Result};
use crate::run::{Candidate, Outcome, Run, Settings};
use crate::signature::{Kind, Signature};

/// The builders, by what they compile. There are two witnesses at most.
const TESTED: usize = 0;
const REFERENCE: usize = 1;
const PLAIN: usize = 2;
const WITNESSES: usize = 3;

pub(crate) enum Finding {
    Agreement,
    Wrong(Box<WrongResult>),
    /// The module is invalid, or the driver crashed or hung on it.
    Failure(Box<Run>),
    /// The results differ, for this reason and by no compiler's fault.
    Excused(String),
    /// Why it cannot be run on these inputs.
    NotRun(String),
    /// Why it cannot be run on any.
    Unfit(String),
    /// The reference does not compile it.
    NoReference(Box<Run>),
}

/// How modules are run. Its copies share their devices and resident compilers.
#[derive(Clone)]
pub struct Execution {
    settings: Settings,
    tolerance: Tolerance,
    /// The user's groups and buffers.
    given: Inputs,
    /// They are tried in order.
    choices: Vec<Inputs>,
    rules: Option<Rules>,
    /// The tested one, and the reference's if that is another.
    devices: Arc<(Device, Option<Device>)>,
    builders: Arc<[OnceLock<Builder>; WITNESSES + 2]>,
}

impl Execution {
    /// It tries each varied fill around the `given` groups and buffers.
    pub fn new(
        device: Device,
        reference_device: Option<Device>,
        given: Inputs,
        tolerance: Tolerance,
        settings: Settings,
    ) -> Execution {
        let choices = Fill::VARIED.map(|fill| Inputs { fill, ..given.clone() }).into();
        let (devices, builders) = (Arc::new((device, reference_device)), Arc::default());
        Execution { settings, tolerance, given, choices, rules: None, devices, builders }
    }

    pub fn given(&self) -> &Inputs {
        &self.given
    }

    pub fn choices(&self) -> &[Inputs] {
        &self.choices
    }

    pub fn tolerance(&self) -> Tolerance {
        self.tolerance
    }

    /// Stands for all that the user has said, where a stopped job is found by its call.
    pub fn identity(&self) -> Vec<u8> {
        let devices =
            [Some(&self.devices.0), self.devices.1.as_ref()].map(|it| it.map(Device::wanted));
        let all = (self.given.groups, &self.given.given, self.tolerance.0, devices);
        postcard::to_stdvec(&all).expect("it has only plain data")
    }

    /// The tested device and the reference's, which may be the same.
    pub fn devices(&self) -> [&Device; 2] {
        [&self.devices.0, self.devices.1.as_ref().unwrap_or(&self.devices.0)]
    }

    pub fn has_two_devices(&self) -> bool {
        self.devices.1.is_some()
    }

    /// The runs of compilers besides the tested one.
    pub fn runs(&self) -> usize {
        self.builders.iter().filter_map(OnceLock::get).map(Builder::runs).sum()
    }

    /// One with resident compilers and a count of runs of its own.
    #[must_use]
    pub fn for_one_job(&self) -> Execution {
        Execution { builders: Arc::default(), ..self.clone() }
    }

    /// One that tries only these inputs.
    #[must_use]
    pub fn on(&self, choices: Vec<Inputs>) -> Execution {
        Execution { choices, ..self.clone() }
    }

    /// One for a reduction of this wrong result, which `candidate` has given: its inputs are frozen,
    /// and it takes no new hazard. Those of `witnesses` that side with the reference must go on to.
    pub fn holding(
        &self,
        wrong: &WrongResult,
        candidate: &Candidate,
        witnesses: &[Command],
        cancel: &AtomicBool,
    ) -> Result<Execution> {
        let (tested, reference) = (wrong.tested.clone(), wrong.reference.clone());
        let trial = Trial {
            execution: self,
            candidate,
            reference_command: None,
            is_fast: false,
            cancel,
            tested,
            reference,
            plain: Default::default(),
        };
        let mut siding = Vec::new();
        for witness in witnesses.iter().filter(|_| wrong.is_checked() && !wrong.is_drivers) {
            if trial.testimony(witness, &wrong.inputs, &wrong.traces[1])? == Some(true) {
                siding.push(witness.clone());
            }
        }
        Ok(Execution {
            rules: Some(Rules::of(wrong, siding)),
            ..self.on(vec![wrong.inputs.clone()])
        })
    }

    /// The wrong result that a candidate gives, if it does. A text that comes again is not compiled
    /// again, so this is the cheap way to try other inputs.
    pub fn wrong_result(
        &self,
        candidate: &Candidate,
        reference: Option<&Command>,
        cancel: &AtomicBool,
    ) -> Result<Option<WrongResult>> {
        let run = self.builder(TESTED)?.compile(candidate, false, cancel)?;
        if run.outcome != Outcome::Compiled {
            return Ok(None);
        }
        Ok(match self.examine(&run, candidate, reference, &self.choices, false, cancel)? {
            Finding::Wrong(wrong) => Some(*wrong),
            _ => None,
        })
    }

    fn builder(&self, index: usize) -> Result<&Builder> {
        if let Some(builder) = self.builders[index].get() {
            return Ok(builder);
        }
        let builder = Builder::new(self.settings)?;
        Ok(self.builders[index].get_or_init(|| builder))
    }

    /// Runs the module of a run that has compiled. A wrong result in `known` says which inputs and
    /// which value to look at.
    pub(crate) fn inspect(
        &self,
        run: &Run,
        candidate: &Candidate,
        reference: Option<&Command>,
        known: &[Signature],
        is_fast: bool,
        cancel: &AtomicBool,
    ) -> Result<Finding> {
        let place = known
            .iter()
            .filter(|it| it.kind == Kind::Miscompile)
            .find_map(|it| it.location.as_deref());
        let named = self.choices.iter().position(|it| {
            place.is_some_and(|place| place.ends_with(&wrong::fill_suffix(it.fill)))
        });
        let choices = named.map_or(&self.choices[..], |at| &self.choices[at..=at]);
        let mut finding = self.examine(run, candidate, reference, choices, is_fast, cancel)?;
        if let Finding::Wrong(wrong) = &mut finding {
            let fill = wrong.inputs.fill;
            wrong.mismatches.sort_by_key(|it| Some(&*wrong::place(fill, it)) != place);
        }
        Ok(finding)
    }

    /// Outside a reduction it says where the wrong value is, since the shader stays the same.
    pub(crate) fn signature(&self, wrong: &WrongResult) -> Signature {
        wrong.signature(self.rules.is_none())
    }

    fn examine(
        &self,
        run: &Run,
        candidate: &Candidate,
        reference: Option<&Command>,
        choices: &[Inputs],
        is_fast: bool,
        cancel: &AtomicBool,
    ) -> Result<Finding> {
        let device = self.devices()[0];
        let no_module = |whose: &str| {
            Error::BadCommand(format!(
                "--execute runs SPIR-V, and {whose} writes none; give it an output file and, for DXC \
                 or clang, -spirv"
            ))
        };
        let module = match module_of(run) {
            Some(module) => module,
            None if candidate.files.is_empty() => return Err(no_module("the command")),
            None => return Ok(Finding::Unfit("the command writes no SPIR-V".into())),
        };
        if let Some(objection) = device.objection(module, cancel)? {
            return Ok(Finding::Failure(Box::new(objection)));
        }
        let mut tested = match Program::new(module) {
            Ok(program) => program,
            Err(reason) => return Ok(Finding::Unfit(reason.to_string())),
        };
        let mut other = tested.clone();
        if let Some(command) = reference {
            let run = self.builder(REFERENCE)?.compile(
                &Candidate { command, ..*candidate },
                is_fast,
                cancel,
            )?;
            let module = match module_of(&run) {
                _ if run.outcome != Outcome::Compiled => {
                    return Ok(Finding::NoReference(Box::new((*run).clone())));
                }
                Some(module) => module,
                None if candidate.files.is_empty() => {
                    return Err(no_module("the --reference command"));
                }
                None => return Ok(Finding::Unfit("the reference writes no SPIR-V".into())),
            };
            other = match (device.objection(module, cancel)?, Program::new(module)) {
                (Some(objection), _) => {
                    return Ok(Finding::Unfit(format!(
                        "the reference's module is invalid: {}",
                        objection
                            .outcome
                            .signature()
                            .map_or(objection.complaint(), |it| it.message.clone())
                    )));
                }
                (None, Err(reason)) => {
                    return Ok(Finding::Unfit(format!("for the reference, {reason}")));
                }
                (None, Ok(program)) => program,
            };
            tested.adopt(&other);
            other.adopt(&tested);
        }
        if let Some(Err(reason)) =
            candidate.files.is_empty().then(|| self.given.verify(&[&tested, &other]))
        {
            return Ok(Finding::Unfit(reason.to_string()));
        }
        let trial = Trial {
            execution: self,
            candidate,
            reference_command: reference,
            is_fast,
            cancel,
            tested,
            reference: other,
            plain: Default::default(),
        };
        trial.search(choices)
    }
}
