//! Runs a command's stages once, and says what happened. Does not know what was hoped for.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::command::{Arg, Command, Role, Stage, Tool};
use crate::error::Result;
use crate::goal::Script;
use crate::process::{Ending, Finished, Limits, Process};
use crate::signature::{self, Kind, Signature, Site};
use crate::sys::{self, Care};
use crate::text::decode;

const STDOUT_ROOM: usize = 64 << 20;
const EXCERPT_LINES: usize = 25;
/// What LLVM prints before a stack that it spends a long time looking up.
const LLVM_STACK_START: &str = "Stack dump without symbol names";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// A run that takes longer hangs.
    pub timeout: Duration,
    /// In bytes. By default, half of the machine's.
    pub memory: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Compiled,
    /// An ordinary error.
    Rejected,
    /// A hang is a failure of kind `Timeout`.
    Failed(Box<Signature>),
}

impl Outcome {
    pub fn signature(&self) -> Option<&Signature> {
        match self {
            Outcome::Failed(signature) => Some(signature),
            Outcome::Compiled | Outcome::Rejected => None,
        }
    }

    pub fn is_hang(&self) -> bool {
        self.signature().is_some_and(|signature| signature.kind == Kind::Timeout)
    }

    /// The `verdict` of the JSON formats.
    pub fn name(&self) -> &'static str {
        match self {
            Outcome::Compiled => "compiled",
            Outcome::Rejected => "rejected",
            Outcome::Failed(_) if self.is_hang() => "timeout",
            Outcome::Failed(_) => "failed",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Run {
    pub outcome: Outcome,
    /// Each stage's stdout, then its stderr.
    pub log: String,
    pub stdout: Vec<u8>,
    /// The files that it wrote, if they were asked for.
    pub outputs: Vec<(String, Vec<u8>)>,
    pub ending: Ending,
    /// The index of the last stage that ran.
    pub stage: usize,
    /// Where it took its first fatal signal.
    pub fault: Option<Site>,
    pub spent: Duration,
}

impl Run {
    /// The end of the log, for an error message.
    pub fn excerpt(&self) -> String {
        let lines: Vec<&str> = self.log.lines().collect();
        let kept = &lines[lines.len().saturating_sub(EXCERPT_LINES)..];
        let cut = |line: &&str| format!("  {}\n", line.chars().take(400).collect::<String>());
        kept.iter().map(cut).collect::<String>() + &format!("  ({})", self.ending)
    }
}

/// How to run.
#[derive(Clone, Copy)]
pub(crate) struct Manner<'a> {
    pub settings: Settings,
    pub symbolise: bool,
    pub keep_outputs: bool,
    /// If there are any, a run ends as soon as it is known whether it faults at one of them.
    pub wanted_sites: &'a [Site],
}

impl Manner<'_> {
    pub(crate) fn limits(&self) -> Limits<'_> {
        Limits {
            time: Some(self.settings.timeout),
            memory: self.settings.memory.or(sys::physical_memory().map(|all| all / 2)),
            stdout_room: STDOUT_ROOM,
            wanted_sites: self.wanted_sites,
            last_words: (!self.wanted_sites.is_empty()).then_some(LLVM_STACK_START),
        }
    }
}

/// A command made ready to start: one process for each stage, and the files that they write.
pub(crate) struct Launch {
    pub processes: Vec<Process>,
    outputs: Vec<String>,
}

impl Launch {
    /// To run in the user's own folder, with all that it writes sent to `sandbox`.
    pub(crate) fn in_place(command: &Command, sandbox: &Path, manner: &Manner) -> Result<Launch> {
        let mut command = command.clone();
        name_default_outputs(&mut command);
        let mut count = 0;
        command.map_outputs(|old| {
            count += 1;
            let name = Path::new(old).file_name().unwrap_or_default();
            sandbox.join(format!("{count}-{}", name.display())).display().to_string()
        });
        Launch::new(&command, &command.folder, sandbox, manner)
    }

    /// To run in `sandbox`, which holds the input. Other files are still the user's.
    pub(crate) fn in_sandbox(command: &Command, sandbox: &Path, manner: &Manner) -> Result<Launch> {
        let mut command = command.clone();
        command.rename_outputs("out");
        let folder = command.folder.clone();
        for arg in command.args_mut().filter(|arg| arg.role == Role::Other) {
            let path = folder.join(arg.value());
            if arg.value().contains(['.', '/']) && path.exists() {
                arg.set_value(&path.display().to_string());
            }
        }
        Launch::new(&command, sandbox, sandbox, manner)
    }

    pub(crate) fn of_script(script: &Script, input: &Path, sandbox: &Path) -> Launch {
        let process = Process::new(&script.program).args(&script.args).arg(input).folder(sandbox);
        Launch { processes: vec![confined(process, sandbox, false)], outputs: Vec::new() }
    }

    fn new(command: &Command, folder: &Path, sandbox: &Path, manner: &Manner) -> Result<Launch> {
        let process = |stage: &Stage| {
            let mut stage = stage.clone();
            if matches!(stage.tool, Tool::ClangDxc | Tool::Clang) {
                stage.push(&["-fno-crash-diagnostics"]);
            }
            let mut process = Process::new(stage.program_path(&command.folder)?)
                .args(stage.args.iter().flat_map(Arg::words))
                .folder(folder);
            for (name, value) in &stage.env {
                process = process.env(name, value);
            }
            Ok(confined(process, sandbox, manner.symbolise))
        };
        let outputs = command.args().filter(|arg| arg.role == Role::Output && arg.names_a_file());
        Ok(Launch {
            processes: command.stages.iter().map(process).collect::<Result<_>>()?,
            outputs: outputs.map(|arg| folder.join(arg.value()).display().to_string()).collect(),
        })
    }

    /// Runs the stages until one fails. `first` is the first one's result, if it has run already.
    pub(crate) fn run(
        &self,
        mut first: Option<Finished>,
        manner: &Manner,
        cancel: &AtomicBool,
    ) -> Result<Run> {
        let mut run = Run {
            outcome: Outcome::Compiled,
            log: String::new(),
            stdout: Vec::new(),
            outputs: Vec::new(),
            ending: Ending::Exit(0),
            stage: 0,
            fault: None,
            spent: Duration::ZERO,
        };
        for (stage, process) in self.processes.iter().enumerate() {
            let finished = match first.take() {
                Some(finished) => finished,
                None => process.run_within(&manner.limits(), Care::Traced, cancel)?,
            };
            let log = decode(&finished.stdout) + &decode(&finished.stderr);
            run.outcome = outcome(&finished, &log);
            run.log += &log;
            run.stdout.extend(finished.stdout);
            (run.ending, run.stage) = (finished.ending, stage);
            run.spent = run.spent.max(finished.spent);
            if run.outcome != Outcome::Compiled {
                run.fault = finished.fault;
                break;
            }
        }
        if manner.keep_outputs {
            let read = |path: &String| Some((path.clone(), fs::read(path).ok()?));
            run.outputs = self.outputs.iter().filter_map(read).collect();
        }
        Ok(run)
    }
}

/// Without crash reports, and with its temporary files in the sandbox.
fn confined(mut process: Process, sandbox: &Path, symbolise: bool) -> Process {
    for name in ["TMPDIR", "TEMP", "TMP"] {
        process = process.env(name, sandbox);
    }
    process = process.env("LLVM_DISABLE_CRASH_REPORT", "1");
    match symbolise {
        true => process.env_remove("LLVM_DISABLE_SYMBOLIZATION"),
        false => process.env("LLVM_DISABLE_SYMBOLIZATION", "1"),
    }
}

/// Tells a tool that would choose its output's name where to write, so that it can be moved.
fn name_default_outputs(command: &mut Command) {
    for index in 0..command.stages.len() {
        let later = command.stages[index + 1..].iter().flat_map(|stage| &stage.args);
        let read = later.filter(|arg| arg.role == Role::Intermediate).map(Arg::value).next();
        let name = read.unwrap_or("out").to_owned();
        let stage = &mut command.stages[index];
        let prints = |arg: &Arg| arg.role == Role::Output || arg.flag() == "E";
        // Unless it is asked for SPIR-V, glslang writes nothing and refuses `-o`.
        let makes_spirv = |arg: &Arg| {
            arg.flag().starts_with(['V', 'G', 'H']) || matches!(arg.flag(), "target-env" | "client")
        };
        if stage.tool.has_default_output()
            && !stage.args.iter().any(prints)
            && (stage.tool != Tool::Glslang || stage.args.iter().any(makes_spirv))
        {
            stage.push(&["-o", &name]);
        }
    }
}

fn outcome(finished: &Finished, log: &str) -> Outcome {
    let bare = |message: &str| Signature::new(Kind::Signal, message);
    let mut signature = match finished.ending {
        Ending::Exit(0) => return Outcome::Compiled,
        Ending::Timeout => Signature::new(Kind::Timeout, ""),
        Ending::OutOfMemory => Signature::new(Kind::Fatal, "out of memory"),
        ending => match (signature::read(log).into_iter().next(), ending) {
            (Some(signature), _) => signature,
            _ if finished.fault.is_some() => bare(""),
            (_, Ending::Signal(signal)) => bare(&sys::signal_name(signal)),
            // Windows gives an exception's code as the status.
            (_, Ending::Exit(status)) if status < -1 => {
                signature::windows_exception(&format!("{status:#x}"))
            }
            _ => return Outcome::Rejected,
        },
    };
    if signature.kind == Kind::Signal && finished.fault.is_some() {
        signature.site.clone_from(&finished.fault);
    }
    Outcome::Failed(Box::new(signature))
}
