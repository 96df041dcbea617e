//! One Vulkan device, as a host for each try that is using it at the moment.

mod host;

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use execution::{Buffers, Job};

pub use self::host::host;
use self::host::{ANSWER, Answer, Description, HOST, REQUEST, Request};
use crate::context::context;
use crate::error::{Error, Result, cannot};
use crate::process::{Ending, Limits, Process, Server};
use crate::run::{Detail, Outcome, Run};

use crate::signature::{Kind, Signature};
use crate::symbols::Symbols;
use crate::sys::{Fault, Supervision, Tracing};
use crate::text::decode;
use crate::validator::Refusal;

/// The time limit of a request that takes no time but a driver's start.
const START_LIMIT: Duration = Duration::from_secs(60);
/// A request with no more time than this is left to end when it is cancelled.
const SHORT: Duration = Duration::from_secs(10);

/// What became of a module.
pub enum Ran {
    Outputs(Buffers, Duration),
    /// The module needs more than the device has.
    Unfit(String),
    /// The driver crashed, hung or gave up.
    Failed(Box<Run>),
}

/// Why the validator does not let a module run.
pub enum Objection {
    /// The validator's complaint, as a failed run.
    Invalid(Box<Run>),
    /// The validator cannot tell, for this reason.
    Unchecked(String),
}

pub struct Device {
    /// The device's number, or a part of its name.
    wanted: Option<String>,
    idle: Mutex<Vec<Host>>,
    description: OnceLock<Description>,
    symbols: Symbols,
}

struct Host {
    /// The first field, so that the server has ended when its folder is removed.
    server: Server,
    folder: tempfile::TempDir,
}

impl Device {
    /// The `wanted` device, or else the first. Nothing is started yet.
    pub fn new(wanted: Option<String>) -> Device {
        let (idle, description, symbols) = Default::default();
        Device { wanted, idle, description, symbols }
    }

    pub fn wanted(&self) -> Option<&str> {
        self.wanted.as_deref()
    }

    pub fn describe(&self) -> Result<&Description> {
        if let Some(known) = self.description.get() {
            return Ok(known);
        }
        match self.ask(&Request::Describe, START_LIMIT, None)? {
            (Some(Answer::Description(description)), _) => {
                Ok(self.description.get_or_init(|| description))
            }
            (_, run) => Err(cannot_start(&run)),
        }
    }

    /// Every device after its number, one a line.
    pub fn list(&self) -> Result<String> {
        match self.ask(&Request::List, START_LIMIT, None)? {
            (Some(Answer::List(list)), _) => Ok(list),
            (_, run) => Err(cannot_start(&run)),
        }
    }

    pub fn objection(&self, module: &[u8]) -> Result<Option<Objection>> {
        Ok(match self.ask(&Request::Validate(module.to_vec().into()), SHORT, None)? {
            (Some(Answer::Valid), _) => None,
            (Some(Answer::Refused(Refusal::Unknown(why))), _) => Some(Objection::Unchecked(why)),
            (Some(Answer::Refused(refusal)), _) => {
                let run = Run::from_log(&refusal.to_string(), Ending::Exit(1));
                Some(Objection::Invalid(run.into()))
            }
            (_, run) => Some(Objection::Invalid(run.into())),
        })
    }

    pub fn run(&self, job: Job, limit: Duration, cancel: Option<&AtomicBool>) -> Result<Ran> {
        Ok(match self.ask(&Request::Run(Box::new(job)), limit, cancel)? {
            (Some(Answer::Outputs(outputs)), run) => Ran::Outputs(outputs, run.spent),
            (Some(Answer::Unfit(reason)), _) => Ran::Unfit(reason),
            (Some(Answer::Failed(message)), mut run) => {
                run.log += &format!("{message}\n");
                (run.outcome, run.ending) = (
                    Outcome::Failed(Box::new(Signature::new(Kind::Fatal, &message))),
                    Ending::Exit(1),
                );
                Ran::Failed(Box::new(run))
            }
            (_, mut run) => {
                // A driver has no ordinary errors.
                if run.outcome.signature().is_none() {
                    let message = format!("the driver ends its process with {}", run.ending);
                    run.outcome = Outcome::Failed(Box::new(Signature::new(Kind::Fatal, &message)));
                }
                Ran::Failed(Box::new(run))
            }
        })
    }

    /// The answer, if the host lived to give one, and what it printed and how it ended.
    fn ask(
        &self,
        request: &Request,
        limit: Duration,
        cancel: Option<&AtomicBool>,
    ) -> Result<(Option<Answer>, Run)> {
        if context().is_cancelled() || cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(Error::Cancelled);
        }
        // A new host takes longer to start than a short request takes to end.
        let limits =
            Limits { cancel: cancel.filter(|_| limit > SHORT), ..Limits::of_helper(Some(limit)) };
        let idle = || self.idle.lock().expect("no holder panics");
        let used = idle().pop().and_then(|mut host| host.server.is_fit().then_some(host));
        let mut host = used.map_or_else(|| self.start(&limits), Ok)?;
        let [request_path, answer_path] =
            [REQUEST, ANSWER].map(|name| host.folder.path().join(name));
        let bytes = postcard::to_stdvec(request).expect("a request has only plain data");
        fs::write(request_path, bytes)
            .and_then(|()| fs::write(&answer_path, ""))
            .map_err(cannot("write a temporary file"))?;
        let mut finished = host.server.ask(&limits)?;
        finished.fault.iter_mut().for_each(cut_at_host);
        let written = fs::read(answer_path).ok().filter(|_| finished.success());
        let answer = written.and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let log = decode(&finished.stdout) + &decode(&finished.stderr);
        let run = Run::of_stage(finished, log, Detail::Stack, Default::default(), &self.symbols);
        match answer {
            Some(Answer::Unavailable(reason)) => return Err(Error::NoDevice(reason)),
            // A device that has been lost stays lost.
            Some(Answer::Failed(_)) | None => {}
            Some(_) => idle().push(host),
        }
        Ok((answer, run))
    }

    fn start(&self, limits: &Limits) -> Result<Host> {
        let (folder, own) = (
            context().scratch()?,
            std::env::current_exe().map_err(cannot("find shaderbug's own executable"))?,
        );
        // Drivers keep what they compile on disk, and that must not outlive the job.
        let process = Process::new(own)
            .arg(HOST)
            .arg("--")
            .arg(folder.path())
            .args(&self.wanted)
            .env("__GL_SHADER_DISK_CACHE", "0");
        let process = process
            .env("MESA_SHADER_CACHE_DIR", folder.path())
            .env("AMD_VK_USE_PIPELINE_CACHE", "0");
        Ok(Host {
            server: Server::start(&process, limits, Supervision::Traced(Tracing::Stack))?,
            folder,
        })
    }
}

/// Our own calls of the driver are no part of its bug.
fn cut_at_host(fault: &mut Fault) {
    let own = std::env::current_exe().unwrap_or_default();
    if let Some(first @ 1..) = fault.stack.iter().position(|frame| frame.module == own) {
        fault.stack.truncate(first);
    }
}

fn cannot_start(run: &Run) -> Error {
    Error::NoDevice(format!("the Vulkan driver does not start:\n{}", run.excerpt()))
}
