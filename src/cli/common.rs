//! Flags that several subcommands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use oracles::command::Command;
use oracles::extension::Content;
use oracles::{Settings, context};

use crate::bisect::{self, Commits, Recipe};
use crate::output::read_text;
use crate::problem::{Criteria, Problem};
use crate::share::Privacy;

/// A failing command, or a file for the embedded compiler or a test script.
#[derive(Args)]
pub(super) struct Subject {
    /// The input file: for the embedded compiler, for --test, or for a compiler we do not know
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// The profile for the embedded compiler, such as cs_6_0
    #[arg(short = 'T', value_name = "PROFILE", conflicts_with = "command")]
    profile: Option<String>,
    /// The entry point in FILE
    #[arg(short = 'E', value_name = "NAME", conflicts_with = "command")]
    entry: Option<String>,
    /// A macro for FILE
    #[arg(short = 'D', value_name = "NAME[=VALUE]", conflicts_with = "command")]
    defines: Vec<String>,
    /// A folder of includes for FILE
    #[arg(short = 'I', value_name = "DIR", conflicts_with = "command")]
    includes: Vec<String>,
    /// The command, as words or one string. Join stages with '&&'
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Subject {
    /// Whether there is a compiler to run.
    pub(super) fn names_a_compiler(&self) -> bool {
        !self.command.is_empty() || self.profile.is_some()
    }

    pub(super) fn problem(&self, criteria: Criteria, needs_compiler: bool) -> Result<Problem> {
        let goal = &criteria.goal;
        let command = match &self.file {
            _ if !self.command.is_empty() => {
                Command::parse(&self.command, Path::new("."), self.file.as_deref())?
            }
            None => bail!(
                "give the failing command after `--`, or a file with -T or --test; see --help"
            ),
            Some(file) => {
                let flags = [
                    ("-T", self.profile.as_slice()),
                    ("-E", self.entry.as_slice()),
                    ("-D", &self.defines),
                    ("-I", &self.includes),
                ];
                let flags = flags.into_iter().flat_map(|(flag, values)| {
                    values.iter().flat_map(move |value| [flag.to_owned(), value.clone()])
                });
                let mut words: Vec<String> =
                    std::iter::once(file.display().to_string()).chain(flags).collect();
                if let Some(script) = goal.script().filter(|_| self.profile.is_none()) {
                    words.insert(0, script.program.display().to_string());
                    Command::parse(&words, Path::new("."), Some(file))?
                } else {
                    let is_ir = Content::of(&words[0]) == Some(Content::SpirvBinary);
                    if criteria.symptom.is_comparison()
                        || matches!(goal, crate::problem::Goal::WrongOutput { .. })
                    {
                        words.extend(["-Fo", "out.spv"].map(String::from));
                    }
                    let command = Command::embedded(&words, Path::new("."))?;
                    command.verify_input()?;
                    ensure!(
                        self.profile.is_some() || is_ir || !needs_compiler,
                        "give a profile for the embedded compiler, such as -T cs_6_0, or a command after `--`"
                    );
                    command
                }
            }
        };
        let problem = Problem::new(command, criteria);
        if needs_compiler { problem.verify() } else { problem.command().verify_input() }?;
        Ok(problem)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct Limits {
    /// A run that takes longer than this hangs
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    timeout: Duration,
    /// A run that takes more memory than this fails [default: half of the machine's, or of the cgroup's]
    #[arg(long, value_name = "MB")]
    memory: Option<u32>,
}

impl Limits {
    /// Sets the limits of this process.
    pub(super) fn apply(&self, jobs: usize) {
        let memory = self.memory.map(|megabytes| u64::from(megabytes) << 20);
        context().configure(Settings { timeout: self.timeout, memory, jobs });
    }
}

pub(super) fn seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(
        !time.is_zero() && time.as_secs() < u64::from(u32::MAX),
        "it must be a positive number of seconds"
    );
    Ok(time)
}

#[derive(Args)]
#[command(next_help_heading = None)]
pub(super) struct Work {
    /// The folder for the results
    #[arg(short, long, value_name = "DIR", default_value = "shaderbug-out")]
    pub output: PathBuf,
    /// How many compilers run at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl Work {
    pub(super) fn jobs(&self) -> usize {
        self.jobs.map_or_else(
            || std::thread::available_parallelism().map_or(1, usize::from),
            usize::from,
        )
    }
}

#[derive(Args)]
#[command(next_help_heading = "Privacy")]
pub(super) struct Secrecy {
    /// A word of your own that must not reach share/, in any case or inside any word
    #[arg(long, value_name = "WORD")]
    deny: Vec<String>,
    /// A file of such words, one a line
    #[arg(long, value_name = "FILE")]
    deny_file: Vec<PathBuf>,
    /// A name, an argument, a program or a masked text that is not known to be public, but may be shared
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    allow: Vec<String>,
    /// The compilers come from a public repository, so the report may name their commits
    #[arg(long)]
    allow_commits: bool,
}

impl Secrecy {
    pub(super) fn privacy(mut self) -> Result<Privacy> {
        for path in self.deny_file {
            let text = read_text(&path)?;
            // A word that was misread would match nothing, and so be shared.
            anyhow::ensure!(
                !text.contains(['\0', char::REPLACEMENT_CHARACTER]),
                "{} is neither UTF-8, nor UTF-16 with a byte order mark",
                path.display()
            );
            self.deny.extend(text.lines().map(|line| line.trim().to_owned()));
        }
        Ok(Privacy {
            deny: self.deny,
            allow: self.allow,
            allow_commits: self.allow_commits,
            has_failure: true,
            ..Privacy::default()
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Commits")]
pub(super) struct Building {
    /// The compiler's git repository. Its checkout, index and branches are never touched
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// A shell command that builds the compiler, run in a worktree of ours. {jobs} stands for -j
    #[arg(long, value_name = "CMD", requires = "repo")]
    build: Option<String>,
    /// A shell command that puts a prebuilt compiler for {rev} in the worktree; tried before --build
    #[arg(long, value_name = "CMD", requires = "repo")]
    fetch: Option<String>,
    /// A file or folder of a build to cache by commit, from the worktree's top
    #[arg(long, value_name = "PATH", requires = "repo")]
    keep: Vec<PathBuf>,
    /// The folder for the worktree and the cache [default: ~/.cache/shaderbug/bisect]
    #[arg(long, value_name = "DIR", requires = "repo")]
    cache: Option<PathBuf>,
    /// Follow only the first parent of a merge
    #[arg(long, requires = "repo")]
    first_parent: bool,
    /// Suspect only the commits that touch this path
    #[arg(long, value_name = "PATH", requires = "repo")]
    path: Vec<String>,
}

impl Building {
    /// The commits to search. `None` without `--repo`.
    pub(super) fn commits(self, bad: Option<String>) -> Result<Option<Commits>> {
        let Building {
            repo: Some(repository),
            build,
            fetch,
            keep,
            cache,
            first_parent,
            path: paths,
        } = self
        else {
            return Ok(None);
        };
        ensure!(build.is_some() || fetch.is_some(), "--repo needs --build or --fetch");
        let bad = bisect::resolve(&repository, bad.as_deref().unwrap_or("HEAD"))?;
        Ok(Some(Commits {
            repository,
            good: None,
            bad,
            recipe: Recipe { build, fetch, keep, cache, jobs: context().jobs() },
            first_parent,
            paths,
        }))
    }
}
