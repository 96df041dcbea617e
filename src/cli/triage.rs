//! The flags of `triage`, and of the subcommands that merge shards and steer groups.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args, Subcommand};

use super::common::{Building, Limits, Secrecy, Work, seconds};
use super::failure::{FailureFlags, STATED, Yardstick};
use super::{FINDING, TROUBLE, say};
use crate::bisect::Commits;
use crate::output::{JobKind, OutputDir};
use crate::progress::Progress;
use crate::spool::Spool;
use crate::triage::{
    self, Axis, CulpritSearch, Decision, History, Inputs, Night, Permute, Shard, TriageOptions,
};

const EXAMPLES: &str = "\
Examples:
  shaderbug triage --commands nightly.txt --db history.db
  shaderbug triage shaders/ --db history.db -- clang-dxc {} -T cs_6_2 -E CSMain
  shaderbug triage --spool /builds/spool --db history.db
  shaderbug triage --logs logs/
  shaderbug triage Uber.hlsl --permute SKIN=0,1 --permute LIGHTS=1,2,4 -- dxc {} -T ps_6_6
  shaderbug triage --commands nightly.txt --against old/dxc
  shaderbug triage --commands nightly.txt --shard 2/8 -o shard-2
  shaderbug triage merge shard-* --db history.db";

/// Sort many failures into bugs, say which are new, and make a reproducer for each of those
#[derive(Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(group = ArgGroup::new("inputs").required(true).args(["shaders", "commands", "logs", "spool"]))]
#[command(group = ArgGroup::new("compiler").multiple(true).args(["command", "test"]))]
pub(super) struct Triage {
    #[command(subcommand)]
    action: Option<TriageAction>,
    /// Shaders, or folders of them, for COMMAND or --test
    #[arg(value_name = "PATH", requires = "compiler")]
    shaders: Vec<PathBuf>,
    /// A file with a command a line, or a compile_commands.json
    #[arg(long, value_name = "FILE")]
    commands: Option<PathBuf>,
    /// The folder in which `watch` has stored a build's failed compiles
    #[arg(long, value_name = "DIR", conflicts_with = "permute")]
    spool: Option<PathBuf>,
    /// Saved logs, or folders of them
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["test", "reference", "output_has", "output_lacks", "runs", "against", "permute", "slower", "hungrier", "larger", "unsteady"])]
    logs: Vec<PathBuf>,
    /// Run only every Nth command, from the Ith, and leave the rest of the job to `triage merge`
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    /// The command, with {} for each shader's path
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["commands", "logs", "spool"])]
    command: Vec<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Common {
    /// The history, an SQLite file. Without one, every bug is new. A shard only reads it
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Compile each shader with each of these values of a macro. An empty value leaves it undefined
    #[arg(long, value_name = "NAME=A,B")]
    permute: Vec<Axis>,
    /// With more combinations than this, run a sample that has every pair of values
    #[arg(long, value_name = "N", default_value = "256", requires = "permute", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    permute_limit: u32,
    /// Run each command with this compiler too, and report what an upgrade from it changes
    /// [unless given: --slower 2 --hungrier 2 --larger 1.5, and two runs that must agree]
    #[arg(long, value_name = "OLD_COMPILER", conflicts_with_all = ["db", "reference"], conflicts_with_all = STATED)]
    against: Option<String>,
    /// Make no reproducers
    #[arg(long)]
    no_reduce: bool,
    /// Also find each bug's places in your files, and a patch or flags that get round it
    #[arg(long, conflicts_with = "no_reduce")]
    workarounds: bool,
    /// How long the search for each reproducer may take
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    time_limit: Duration,
    /// How long to go on checking whether a bug's reproducer explains its other shaders
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    causes_limit: u32,
    #[command(flatten)]
    work: Work,
    #[command(flatten)]
    building: Building,
    /// The revision that tonight's compiler was built from [default: HEAD]
    #[arg(long, value_name = "REV", requires = "repo")]
    revision: Option<String>,
    /// The revision that the old compiler was built from [default: look for one]
    #[arg(long, value_name = "REV", requires_all = ["repo", "against"])]
    good: Option<String>,
    /// The compiler's path in a worktree, such as {tree}/build/bin/dxc [default: its path in --repo]
    #[arg(long, value_name = "PATH", requires = "repo")]
    built_compiler: Option<String>,
    #[command(flatten)]
    failure: FailureFlags,
    #[command(flatten)]
    secrecy: Secrecy,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Args)]
struct GroupArgs {
    /// The history
    #[arg(long, value_name = "FILE")]
    db: PathBuf,
    /// The group
    id: String,
}

#[derive(Subcommand)]
enum TriageAction {
    /// Finish a night that ran as shards
    Merge {
        /// Each shard's folder
        #[arg(required = true, value_name = "DIR")]
        shards: Vec<PathBuf>,
        #[command(flatten)]
        common: Box<Common>,
    },
    /// Make other groups part of this one
    MergeGroups {
        #[command(flatten)]
        group: GroupArgs,
        #[arg(required = true, value_name = "OTHER")]
        others: Vec<String>,
    },
    /// Move some of a group's shaders to a group of their own
    Split {
        #[command(flatten)]
        group: GroupArgs,
        #[arg(required = true, value_name = "MEMBER")]
        members: Vec<String>,
    },
    /// Keep a group from counting as a finding
    Mute(GroupArgs),
    /// Undo `mute`
    Unmute(GroupArgs),
    /// Link a group to an issue, or with no URL remove its link
    Link {
        #[command(flatten)]
        group: GroupArgs,
        url: Option<String>,
    },
}

fn shard(text: &str) -> Result<Shard> {
    let (index, count) = text.split_once('/').context("it must look like 2/8")?;
    let shard = Shard { index: index.parse()?, count: count.parse()? };
    ensure!((1..=shard.count).contains(&shard.index), "I must be from 1 to N");
    Ok(shard)
}

impl Triage {
    pub(super) fn run(self) -> Result<ExitCode> {
        let (db, decision) = match self.action {
            None => {
                let inputs = match (self.commands, self.spool) {
                    (Some(file), _) => Inputs::Commands(file),
                    (_, Some(folder)) => Inputs::Spool(Spool(folder)),
                    _ if self.logs.is_empty() => Inputs::Shaders(self.shaders, self.command),
                    _ => Inputs::Logs(self.logs),
                };
                let shard = self.shard.unwrap_or(Shard { index: 1, count: 1 });
                return self.common.run(self.shard.is_some(), |options, _, out, progress| {
                    Night::run(&inputs, shard, options, out, progress)
                });
            }
            Some(TriageAction::Merge { shards, common }) => {
                return common
                    .run(false, |options, history, _, _| Night::merge(&shards, options, history));
            }
            Some(TriageAction::MergeGroups { group: GroupArgs { db, id }, others }) => {
                (db, Decision::Merge { into: id, others })
            }
            Some(TriageAction::Split { group: GroupArgs { db, id }, members }) => {
                (db, Decision::Split { id, inputs: members })
            }
            Some(TriageAction::Mute(GroupArgs { db, id })) => {
                (db, Decision::Mute { id, muted: true })
            }
            Some(TriageAction::Unmute(GroupArgs { db, id })) => {
                (db, Decision::Mute { id, muted: false })
            }
            Some(TriageAction::Link { group: GroupArgs { db, id }, url }) => {
                (db, Decision::Link { id, url })
            }
        };
        ensure!(db.is_file(), "no such history: {}", db.display());
        say(History::open(Some(&db))?.decide(&decision)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Common {
    fn run(
        self,
        is_shard: bool,
        night: impl FnOnce(&TriageOptions, &History, &OutputDir, &Progress) -> Result<Night>,
    ) -> Result<ExitCode> {
        let out = OutputDir::open(&self.work.output)?;
        if is_shard {
            Night::withdraw_shard(&out)?;
        } else {
            triage::write_unfinished("It is still running, or it was stopped.", &out)?;
        }
        let ended = self.run_in(&out, is_shard, night);
        // A night that fails while it reduces has written its own reports by then.
        if let Err(error) = &ended
            && !is_shard
            && !out.has_result(JobKind::Triage)
        {
            triage::write_unfinished(&format!("{error:#}"), &out).ok();
        }
        ended
    }

    fn run_in(
        mut self,
        out: &OutputDir,
        is_shard: bool,
        night: impl FnOnce(&TriageOptions, &History, &OutputDir, &Progress) -> Result<Night>,
    ) -> Result<ExitCode> {
        self.limits.apply(self.work.jobs());
        // A scheduler gives all its jobs the same flags, but only the merge has the repository.
        let commits = if is_shard { None } else { self.building.commits(self.revision)? };
        let mut history = History::open(self.db.as_deref().filter(|db| !is_shard || db.exists()))?;
        let yardstick = match (&self.against, &self.failure.reference) {
            (Some(_), _) => Yardstick::OldCompiler,
            (None, Some(_)) => Yardstick::Own,
            (None, None) => Yardstick::None,
        };
        let commits = commits.map(|commits| Commits { good: self.good, ..commits });
        let options = TriageOptions {
            against: self.against,
            permute: Permute::new(self.permute, self.permute_limit as usize)?,
            suspects: history.suspects()?,
            is_shard,
            finds_workarounds: self.workarounds,
            reference: self.failure.reference.take(),
            problem: crate::problem::Problem::new(
                Default::default(),
                self.failure.criteria_with(yardstick)?,
            )
            .with_learned_timeouts(),
            time_limit: Some(self.time_limit).filter(|_| !self.no_reduce),
            causes_limit: Duration::from_secs(self.causes_limit.into()),
            privacy: self.secrecy.privacy()?,
            bisection: commits
                .map(|commits| CulpritSearch { commits, compiler: self.built_compiler }),
        };
        let progress = Progress::on_stderr();
        let mut night = night(&options, &history, out, &progress)?;
        if is_shard {
            night.save_shard(out, &progress)?;
            say(format_args!(
                "{} results are in {}, for `triage merge`",
                night.entries.len(),
                self.work.output.display()
            ))?;
            return Ok(ExitCode::SUCCESS);
        }
        let summary = triage::conclude(night, &mut history, &options, out, &progress)?;
        drop(progress);
        say(format_args!(
            "{}\n\nThe page is {}",
            summary.for_terminal().trim_end(),
            self.work.output.join("index.html").display()
        ))?;
        for warning in &summary.warnings {
            eprintln!("shaderbug: {}", warning.message.replace(char::is_control, " "));
        }
        Ok(ExitCode::from(match (summary.has_finding(), summary.is_in_doubt()) {
            (true, _) => FINDING,
            (false, true) => TROUBLE,
            (false, false) => 0,
        }))
    }
}
