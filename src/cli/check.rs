//! The flags of `check`, and what it prints.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use oracles::Error;
use oracles::command::Role;
use oracles::run::{Detail, Outcome};
use oracles::signature::{Signature, compile_error};
use serde::Deserialize;
use serde_json::json;

use super::common::{Limits, Subject};
use super::failure::FailureFlags;
use super::{FINDING, TROUBLE, say};
use crate::output::read_text;
use crate::problem::retry::Patience;
use crate::problem::{Builds, Effort, Excess, Input, Problem, Shortfall, Tried, Verdict};

/// Tells `git bisect run` that a commit cannot be tested.
const SKIP: u8 = 125;
/// Tells `git bisect run` to stop, since the call itself is wrong.
pub(super) const ABORT: u8 = 128;

const EXAMPLES: &str = "\
Examples:
  shaderbug check -- clang-dxc Big.hlsl -E CSMain -T cs_6_2
  shaderbug check --json -- clang-dxc Big.hlsl -T cs_6_2 > bug.json
  git bisect run shaderbug check --git-bisect --like bug.json -- build/bin/clang-dxc Big.hlsl -T cs_6_2
  llvm-reduce big.ll --test=shaderbug --test-arg=check --test-arg=--interesting --test-arg=-- --test-arg=llc";

/// Run a command, and print its verdict, its signature and how it was understood
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Check {
    #[command(flatten)]
    subject: Subject,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Count only the failure in this file, from `check --json` or a result.json
    #[arg(long, value_name = "FILE")]
    like: Option<PathBuf>,
    /// Exit with 0 if it passes, 1 if it fails and 125 if that cannot be told, for `git bisect run`
    #[arg(long)]
    git_bisect: bool,
    /// Exit with 0 if it fails and 1 if not, as the test of another reducer
    #[arg(long, conflicts_with = "git_bisect")]
    interesting: bool,
    #[command(flatten)]
    failure: FailureFlags,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Deserialize)]
struct Recorded {
    signature: Signature,
}

impl Check {
    pub(super) fn run(self) -> Result<ExitCode> {
        self.limits.apply(1);
        let criteria = self.failure.criteria()?;
        let wanted = self.like.map(|path| {
            let recorded = serde_json::from_str::<Recorded>(&read_text(&path)?);
            recorded
                .map(|it| it.signature.migrated())
                .with_context(|| format!("{} holds no signature", path.display()))
        });
        let wanted = wanted.transpose()?;
        let runs = criteria.runs.unwrap_or(1);
        let problem = match self.subject.problem(criteria, true) {
            Err(error)
                if self.git_bisect
                    && matches!(error.downcast_ref(), Some(Error::NoSuchProgram(_))) =>
            {
                eprintln!("shaderbug: {error}");
                return Ok(ExitCode::from(SKIP));
            }
            problem => problem?,
        };

        let builds = if self.git_bisect { Builds::Different } else { Builds::Same };
        let problem = problem.wanting(wanted.into_iter().collect(), builds);
        // Only a search for one failure looks past a run that shows something else.
        let other_failures = if self.git_bisect || self.interesting || !problem.wanted().is_empty()
        {
            runs
        } else {
            1
        };
        let patience = Patience { rejections: runs, other_failures, ..Patience::of_passes(runs) };
        let tried = problem.test(Input::Original, Effort::Repeat(patience, Detail::Stack))?;
        if let Some(shortfall) =
            tried.shortfall.clone().filter(|it| it.is_of_set_up() && !self.git_bisect)
        {
            return Err(shortfall.into());
        }
        print(&tried, &problem, self.json)?;
        let is_weak = tried.verdict == Verdict::Reproduces { weak: true };
        if is_weak && !self.interesting {
            eprintln!("shaderbug: the match is weak, so another crash could be taken for this one");
        }
        Ok(ExitCode::from(match tried.verdict {
            verdict if self.interesting => u8::from(!verdict.reproduces()),
            _ if self.git_bisect && is_weak && problem.can_be_sure() => SKIP,
            Verdict::Reproduces { .. } => FINDING,
            Verdict::Absent => 0,
            _ if self.git_bisect => SKIP,
            _ if tried.is_unproven() || tried.is_undecided(&problem) => TROUBLE,
            _ => 0,
        }))
    }
}

fn print(tried: &Tried, problem: &Problem, as_json: bool) -> Result<()> {
    let command = problem.command();
    let Tried { failure, shortfall, caveats, basis, run, measurement, .. } = tried;
    let excesses = measurement.iter().flat_map(|measured| &measured.excesses);
    let is_failure = shortfall.is_none() && !run.outcome.is_hang();
    let verdict = match is_failure {
        true => "failed",
        false if tried.is_unproven() => "unknown",
        false => run.outcome.name(),
    };
    // Why there is no answer, if that is not the run's own error.
    let obstacle = tried.obstacle().filter(|_| tried.verdict == Verdict::Unknown);
    let values = |role| command.values(role).collect::<Vec<_>>();
    if as_json {
        return say(format_args!(
            "{:#}",
            json!({
                "format": 1,
                "verdict": verdict,
                "title": failure.as_ref().map(Signature::title),
                "signature": failure,
                "matches": tried.verdict.reproduces(),
                "weak": tried.verdict == Verdict::Reproduces { weak: true },
                "undecided": obstacle,
                "agree": tried.agrees(),
                "coverage": basis,
                "costs": measurement.as_ref().map(|measured| json!({ "tested": measured.tested, "reference": measured.reference })),
                "excesses": Vec::from_iter(excesses.map(|excess| &excess.signature)),
                "caveats": caveats,
                "command": command.to_string(),
                "compiler": command.compiler().name,
                "input": command.input(),
                "entry": command.entry(),
                "profile": command.profile(),
                "outputs": values(Role::Output),
                "defines": values(Role::Define),
                "include_dirs": values(Role::IncludeDir),
            })
        ));
    }
    match failure {
        Some(failure) => say(format_args!("{verdict}: {}", super::signature::describe(failure))),
        None if obstacle.is_some() && tried.is_undecided(problem) => Ok(()),
        None if run.outcome == Outcome::Rejected && !tried.is_unproven() => {
            // Where no line is known as an error, the compiler's last words may still explain.
            let last_words = run.log.lines().map(str::trim).rfind(|line| !line.is_empty());
            match last_words.filter(|_| compile_error(&run.log).is_none()) {
                Some(words) => say(format_args!("{verdict}: {words} ({})", run.ending)),
                None => say(format_args!("{verdict}: {}", run.complaint())),
            }
        }
        None if tried.agrees() => say("agree"),
        None => say(verdict),
    }?;
    let so_far = if tried.is_undecided(problem) { "the shader compiled, but " } else { "" };
    obstacle.iter().try_for_each(|reason| say(format_args!("undecided: {so_far}{reason}")))?;
    if let Some(basis) = basis {
        say(format_args!("coverage: {basis}"))?;
        let lines = basis.unreached_lines.iter().filter(|lines| !lines.is_empty());
        lines
            .into_iter()
            .try_for_each(|lines| say(format_args!("never reached: {}", lines.join(", "))))?;
    }
    for Excess { signature, figures, .. } in excesses {
        if Some(signature) != failure.as_ref() {
            say(format_args!("also: {signature}"))?;
        }
        say(format_args!("figures: {figures}"))?;
    }
    if let Some(Shortfall::WithinLimits(figures)) = shortfall {
        say(format_args!("figures: {figures}"))?;
    }
    caveats.iter().try_for_each(|caveat| say(format_args!("note: {caveat}")))?;
    say(format_args!("command: {command}\n  compiler {}", command.compiler().name))?;
    for (label, role, is_always_shown) in [
        ("input", Role::Input, true),
        ("entry", Role::Entry, true),
        ("profile", Role::Profile, true),
        ("outputs", Role::Output, true),
        ("defines", Role::Define, false),
        ("includes", Role::IncludeDir, false),
    ] {
        let mut values = values(role);
        values.dedup();
        match values.join(", ") {
            none if none.is_empty() && !is_always_shown => {}
            none if none.is_empty() => say(format_args!("  {label:<9}(not named)"))?,
            values => say(format_args!("  {label:<9}{values}"))?,
        }
    }
    Ok(())
}
