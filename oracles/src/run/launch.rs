//! Turns a command into processes that work inside a sandbox, and collects what they leave there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::mirror::Mirror;
use super::{Candidate, Detail, Outcome, Run, RunOptions, Script};
use crate::command::{Arg, Command, Role, Stage};
use crate::error::{Result, cannot};
use crate::process::{Finished, Process};
use crate::text::decode;

/// A variable that is set in every run of ours.
pub const IN_RUN: &str = "SHADERBUG_IN_RUN";

/// One stage, ready to start.
pub(super) struct Step {
    pub(super) process: Process,
    pub(super) program: PathBuf,
    pub(super) is_library: bool,
    /// The file that it writes its diagnostics to.
    log_file: Option<PathBuf>,
}

pub(super) struct Launch {
    pub(super) steps: Vec<Step>,
    pub(super) input: PathBuf,
    /// With its paths inside the sandbox.
    command: Command,
    mirror: Mirror,
    /// The files before the run, if outputs are wanted and the command names none.
    before: Option<BTreeMap<PathBuf, SystemTime>>,
}

impl Launch {
    pub(super) fn new(
        candidate: &Candidate,
        options: &RunOptions,
        sandbox: &Path,
    ) -> Result<Launch> {
        let mut command = candidate.command.clone();
        let mut mirror = match candidate.files {
            [] => Mirror::of_users_tree(&command.folder, sandbox),
            _ => {
                command.rename_outputs("out");
                Mirror::beside_candidate(&command.folder, sandbox)
            }
        };
        mirror.furnish(&mut command).map_err(cannot("copy the command's files"))?;
        let input = mirror.start().join(command.input().unwrap_or_default());
        let mut launch = Launch { steps: Vec::new(), input, command, mirror, before: None };
        launch.steps = match options.script {
            Some(script) => vec![launch.script_step(script, sandbox)?],
            None => (launch.command.stages.iter())
                .map(|stage| launch.step(stage, sandbox, options.detail))
                .collect::<Result<_>>()?,
        };
        if options.keep_outputs && launch.named_outputs().next().is_none() {
            launch.before = Some(launch.files());
        }
        Ok(launch)
    }

    fn step(&self, stage: &Stage, sandbox: &Path, detail: Detail) -> Result<Step> {
        let (mut stage, start) = (stage.clone(), self.mirror.start());
        stage.push(&stage.compiler.always_add);
        let program = stage.program_path(&self.command.folder)?;
        let process = stage.process_at(program.clone(), &self.command.folder)?;
        let process = process.args(stage.args.iter().flat_map(Arg::words)).folder(&start);
        // Debian's Wine finds its server under TMPDIR, and no Windows program reads that.
        let process = if stage.has_wine() { process } else { process.env("TMPDIR", sandbox) };
        let is_log = |arg: &&Arg| stage.compiler.log_flag.as_deref() == Some(arg.flag());
        let log_file = stage.args.iter().rfind(is_log).filter(|arg| arg.names_a_file());
        let log_file = log_file.map(|arg| start.join(arg.value()));
        Ok(Step {
            process: confined(process, sandbox, detail),
            program,
            is_library: stage.is_library(),
            log_file,
        })
    }

    /// The script starts beside its file. Variables tell it the command that it stands for.
    fn script_step(&mut self, script: &Script, sandbox: &Path) -> Result<Step> {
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
                .env("SHADERBUG_COMMAND", command.line_in(&self.mirror.start()));
        }
        let process = confined(process.env("TMPDIR", sandbox), sandbox, Detail::Site);
        Ok(Step { process, program: script.program.clone(), is_library: false, log_file: None })
    }

    /// All that a stage said, with the user's paths in place of their copies'.
    pub(super) fn log(&self, step: &Step, finished: &Finished) -> String {
        let filed = step.log_file.as_ref().and_then(|path| fs::read(path).ok()).unwrap_or_default();
        self.mirror.unmirror(decode(&finished.stdout) + &decode(&filed) + &decode(&finished.stderr))
    }

    pub(super) fn finish(&self, run: &mut Run, options: &RunOptions) {
        if run.outcome == Outcome::Rejected {
            run.log.extend(self.mirror.notes());
        }
        if !options.keep_outputs {
            return;
        }
        let writes_unasked = self.command.stages.iter().any(|it| it.compiler.has_default_output);
        let paths: Vec<PathBuf> = match &self.before {
            None => self.named_outputs().collect(),
            Some(before) if writes_unasked || run.stdout.is_empty() => {
                let written = |(path, time): &(PathBuf, SystemTime)| before.get(path) != Some(time);
                self.files().into_iter().filter(written).map(|(path, _)| path).collect()
            }
            Some(_) => Vec::new(),
        };
        let read = |path: PathBuf| Some((path.display().to_string(), fs::read(&path).ok()?));
        run.outputs = paths.into_iter().filter_map(read).collect();
    }

    fn named_outputs(&self) -> impl Iterator<Item = PathBuf> {
        let named =
            self.command.args().filter(|arg| arg.role == Role::Output && arg.names_a_file());
        named.map(|arg| self.mirror.start().join(arg.value()))
    }

    /// Each file that the run can reach, and when it was last written.
    fn files(&self) -> BTreeMap<PathBuf, SystemTime> {
        let entries = walkdir::WalkDir::new(self.mirror.top()).into_iter().flatten();
        let dated = |entry: walkdir::DirEntry| {
            let time = entry.metadata().ok()?.modified().ok()?;
            Some((entry.into_path(), time))
        };
        entries.filter(|entry| entry.file_type().is_file()).filter_map(dated).collect()
    }
}

/// Without crash reports, and with its temporary files in the sandbox.
fn confined(mut process: Process, sandbox: &Path, detail: Detail) -> Process {
    for name in ["TEMP", "TMP"] {
        process = process.env(name, sandbox);
    }
    process = process.env("LLVM_DISABLE_CRASH_REPORT", "1").env(IN_RUN, "1");
    match detail {
        Detail::Full => process.env_remove("LLVM_DISABLE_SYMBOLIZATION"),
        Detail::Site | Detail::Stack => process.env("LLVM_DISABLE_SYMBOLIZATION", "1"),
    }
}
