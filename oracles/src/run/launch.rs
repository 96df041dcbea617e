//! Turns a command into processes that work inside a sandbox, and collects what they leave there.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use super::mirror::{Copies, Mirror};
use super::{
    Candidate, Detail, Doubt, Files, Hindrance, Outcome, Run, RunOptions, Script, wrapper,
};
use crate::command::{Arg, Command, Role, Stage};
use crate::error::{Result, cannot};
use crate::files::normal;
use crate::process::{Finished, Process};
use crate::sys::{self, Observer};
use crate::text::decode;

/// A variable that is set in every run of ours.
pub const IN_RUN: &str = "SHADERBUG_IN_RUN";

/// One stage, ready to start.
pub(super) struct Invocation {
    pub(super) process: Process,
    pub(super) program: PathBuf,
    pub(super) is_library: bool,
    /// The file that the stage writes its diagnostics to.
    log_file: Option<PathBuf>,
}

pub(super) struct Launch {
    pub(super) stages: Vec<Invocation>,
    pub(super) input: PathBuf,
    /// The command with its paths inside the sandbox, and the folder that it starts in.
    command: Command,
    start: PathBuf,
    copies: Arc<Mutex<Copies>>,
    /// Whether the user's files are copied as the compiler looks them up.
    is_on_demand: bool,
    /// Whether the command runs on a search's files, and not on the user's.
    holds_candidate: bool,
    /// The folders that were too large to copy.
    left_out: Vec<PathBuf>,
    needs: wrapper::Needs,
}

impl Launch {
    pub(super) fn new(
        candidate: &Candidate,
        options: &RunOptions,
        sandbox: &Path,
    ) -> Result<Launch> {
        let mut command = candidate.command.clone();
        let holds_candidate = matches!(candidate.files, Files::Given { .. });
        if holds_candidate {
            command.rename_outputs("out");
        }
        let mut mirror = Mirror::of(&mut command, sandbox, holds_candidate);
        mirror.programs.extend(options.script.map(|script| script.program.clone()));
        let users_input =
            candidate.command.folder.join(candidate.command.input().unwrap_or_default());
        let mut needs = wrapper::Needs::of(&mirror.programs, &normal(&users_input));
        needs.writable.push(sandbox.to_owned());
        // A process that outlives its run, as Wine's server or a test script's helper does, could open no
        // file at all once nobody serves its lookups.
        let has_wine = needs.has_wine || command.stages.iter().any(Stage::has_wine);
        let is_on_demand =
            !holds_candidate && !has_wine && options.script.is_none() && sys::can_observe();
        let left_out = if is_on_demand { Vec::new() } else { mirror.add_small_folders() };
        let given = match candidate.files {
            Files::Given { files, needs } => {
                mirror.named.files.extend(needs.iter().cloned());
                files
            }
            // Even where lookups are served, those of a 32-bit program go unseen.
            Files::Users { patched, scan } => {
                mirror.named.files.extend(scan(candidate.command, &mirror.named));
                patched
            }
        };
        let start = mirror.start();
        let copies = Copies::make(mirror, given).map_err(cannot("copy the command's files"))?;
        let (input, copies) =
            (start.join(command.input().unwrap_or_default()), Arc::new(Mutex::new(copies)));
        let mut launch = Launch {
            stages: Vec::new(),
            input,
            command,
            start,
            copies,
            is_on_demand,
            holds_candidate,
            left_out,
            needs,
        };
        launch.stages = match options.script {
            Some(script) => vec![launch.of_script(script, sandbox)?],
            None => (launch.command.stages.iter())
                .map(|stage| launch.of_stage(stage, sandbox, options.detail))
                .collect::<Result<_>>()?,
        };
        Ok(launch)
    }

    fn copies(&self) -> MutexGuard<'_, Copies> {
        self.copies.lock().expect("no holder panics")
    }

    pub(super) fn observer(&self) -> Option<Observer> {
        let copies = Some(Arc::clone(&self.copies)).filter(|_| self.is_on_demand)?;
        Some(Arc::new(move |path, lookup| {
            copies.lock().expect("no holder panics").serve(path, lookup)
        }))
    }

    fn of_stage(&self, stage: &Stage, sandbox: &Path, detail: Detail) -> Result<Invocation> {
        let (mut stage, start) = (stage.clone(), &self.start);
        stage.push(&stage.compiler.always_add);
        let program = stage.program_path(&self.command.folder)?;
        let process = stage.process_at(program.clone(), &self.command.folder)?;
        let process = process.args(stage.args.iter().flat_map(Arg::words)).folder(start);
        let process = if stage.has_wine() { process } else { self.confined(process, sandbox) };
        let is_log = |arg: &&Arg| stage.compiler.log_flag.as_deref() == Some(arg.flag());
        let log_file = stage.args.iter().rfind(is_log).filter(|arg| arg.names_a_file());
        let log_file = log_file.map(|arg| start.join(arg.value()));
        Ok(Invocation {
            process: quiet(process, sandbox, detail),
            program,
            is_library: stage.is_library(),
            log_file,
        })
    }

    /// The script starts beside its file. Variables tell it the command that it stands for.
    fn of_script(&mut self, script: &Script, sandbox: &Path) -> Result<Invocation> {
        if let Some(name) = &script.input_name
            && !self.input.ends_with(name)
        {
            let named = self.input.with_file_name(name);
            fs::rename(&self.input, &named).map_err(cannot("rename a temporary file"))?;
            self.command.set_input(name);
            self.input = named;
        }
        let beside = self.input.parent().unwrap_or(sandbox);
        let mut process =
            Process::new(&script.program).args(&script.args).arg(&self.input).folder(beside);
        let mut command = self.command.clone();
        for stage in &mut command.stages {
            if let Ok(path) = stage.program_path(&command.folder) {
                stage.program = path.display().to_string();
            }
        }
        if Path::new(&command.stages[0].program) != script.program {
            process = process
                .env("SHADERBUG_COMPILER", &command.stages[0].program)
                .env("SHADERBUG_COMMAND", command.line_in(&self.start));
        }
        let process = quiet(self.confined(process, sandbox), sandbox, Detail::Site);
        Ok(Invocation {
            process,
            program: script.program.clone(),
            is_library: false,
            log_file: None,
        })
    }

    /// Wine is left alone. Debian's finds its server under TMPDIR, and that server opens files on the
    /// program's behalf, so confining the program would gain nothing.
    fn confined(&self, process: Process, sandbox: &Path) -> Process {
        if self.needs.has_wine {
            return process;
        }
        process.env("TMPDIR", sandbox).writing_only(self.needs.writable.clone())
    }

    /// All that a stage said, with the user's paths in place of their copies'.
    pub(super) fn log(&self, stage: &Invocation, finished: &Finished) -> String {
        let filed =
            stage.log_file.as_ref().and_then(|path| fs::read(path).ok()).unwrap_or_default();
        self.copies()
            .mirror
            .unmirror(decode(&finished.stdout) + &decode(&filed) + &decode(&finished.stderr))
    }

    /// Adds to a run that has ended what it has read and written.
    pub(super) fn finish(&self, mut run: Run, options: &RunOptions) -> Result<Run> {
        let mut copies = self.copies();
        copies.error.take().map_or(Ok(()), Err).map_err(cannot("copy the command's files"))?;
        run.reads = self.is_on_demand.then(|| {
            let mut reads = std::mem::take(&mut copies.reads);
            // A 32-bit program's lookups go unseen.
            let named = copies.mirror.named.files.iter().map(|file| normal(file));
            reads.others.extend(named.filter(|file| !reads.opened.contains(file)));
            reads
        });
        if run.outcome == Outcome::Rejected {
            let refusal = run.log.lines().find(|line| line.contains("Permission denied"));
            let refusal = refusal
                .filter(|_| cfg!(target_os = "linux"))
                .map(|line| Hindrance::Refused(line.trim().into()));
            run.hindrance = refusal.or(self.left_out.first().cloned().map(Hindrance::NotCopied));
        }
        // Wine's server ends threads and processes with signals as a matter of course.
        if self.needs.has_wine || self.command.stages.iter().any(Stage::has_wine) {
            run.doubt = None;
        }
        if run.outcome == Outcome::Compiled && !self.holds_candidate && options.script.is_none() {
            let missing = self.missing_output(&copies);
            // A wrapper that writes the output after an error has tried something else.
            let has_output = missing.is_none() && !self.command.products().is_empty();
            run.doubt.take_if(|doubt| has_output && matches!(doubt, Doubt::DroppedError(_)));
            run.doubt = run.doubt.or(missing.map(Doubt::NoOutput));
        }
        if options.keep_outputs {
            let named =
                self.command.args().filter(|arg| arg.role == Role::Output && arg.names_a_file());
            let mut paths: Vec<PathBuf> = named.map(|arg| self.start.join(arg.value())).collect();
            let writes_unasked =
                self.command.stages.iter().any(|it| it.compiler.has_default_output);
            if paths.is_empty() && (writes_unasked || run.stdout.is_empty()) {
                paths = copies.written();
            }
            let read = |path: PathBuf| Some((path.display().to_string(), fs::read(&path).ok()?));
            run.outputs = paths.into_iter().filter_map(read).collect();
        }
        Ok(run)
    }

    /// One of the command's products, if the run has written none of them.
    fn missing_output(&self, copies: &Copies) -> Option<String> {
        let named = self.command.products();
        let is_there = |name: &&str| {
            let path = normal(&self.start.join(name));
            // Some tools take the name as a stem.
            let extends = |it: &PathBuf| it.to_string_lossy().starts_with(&*path.to_string_lossy());
            self.start.join(name).exists() || copies.written().iter().any(extends)
        };
        let first = named.first().filter(|_| !named.iter().any(is_there))?;
        Some(copies.mirror.unmirror((*first).to_owned()))
    }
}

/// The process without crash reports, and with Windows' temporary files in the sandbox.
fn quiet(mut process: Process, sandbox: &Path, detail: Detail) -> Process {
    for name in ["TEMP", "TMP"] {
        process = process.env(name, sandbox);
    }
    process = process.env("LLVM_DISABLE_CRASH_REPORT", "1").env(IN_RUN, "1");
    match detail {
        Detail::Full => process.env_remove("LLVM_DISABLE_SYMBOLIZATION"),
        Detail::Site | Detail::Stack => process.env("LLVM_DISABLE_SYMBOLIZATION", "1"),
    }
}
