//! The flags of `reduce`, and what it prints.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oracles::command::Command;
use reducers::search::Stats;

use super::common::{Limits, Secrecy, Subject, Work, seconds};
use super::failure::FailureFlags;
use super::say;
use crate::case::OtherCompiler;
use crate::output::OutputDir;
use crate::problem::Residence;
use crate::progress::Progress;
use crate::reduce::{self, Figures, ReduceOptions};
use crate::share::{Privacy, Published};

const EXAMPLES: &str = "\
Examples:
  shaderbug reduce -- clang-dxc Big.hlsl -E CSMain -T cs_6_2 -O3 -D X=1 -I inc
  shaderbug reduce Big.hlsl -T cs_6_0 -E main
  shaderbug reduce -- llc -O3 big.ll
  shaderbug reduce --expect AtomicIAdd -- glslang -D -V -S comp -e main a.hlsl -o a.spv '&&' spirv-val a.spv
  shaderbug reduce --execute --reference 'dxc Big.hlsl -T cs_6_2 -spirv -Fo a.spv' -- clang-dxc Big.hlsl -T cs_6_2 -spirv -Fo b.spv
  shaderbug reduce Big.hlsl --test ./interesting.sh";

/// Shrink a failing shader, LLVM IR or SPIR-V to a tiny reproducer that is safe to post
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Reduce {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    work: Work,
    /// Also capture the IR that goes into the failing stage or pass, and reduce that
    #[arg(long, conflicts_with = "execute")]
    to_ir: bool,
    /// Give up validity and the entry point where that makes the result smaller
    #[arg(long, conflicts_with = "valid_with")]
    smallest: bool,
    /// A second compiler that must accept the result: a program, or a whole command as one string
    #[arg(long, value_name = "COMMAND")]
    valid_with: Option<String>,
    /// Programs, or whole commands, for a table in the report. Each that compiles the original
    /// must compile the result
    #[arg(long, value_name = "COMPILER", num_args = 1.., conflicts_with = "test")]
    also: Vec<String>,
    /// Bring in no poison, null pointers or uninitialised reads; for wrong-result bugs
    #[arg(long)]
    no_new_ub: bool,
    /// Start the compiler anew for each try, instead of forking a paused one
    #[arg(long)]
    no_resident: bool,
    /// Name in the report what `bisect` found, from its result.json
    #[arg(long, value_name = "FILE")]
    bisection: Option<PathBuf>,
    /// Show each accepted change as a diff
    #[arg(short, long)]
    verbose: bool,
    /// Show the tries, gains and time of each pass
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    failure: FailureFlags,
    #[command(flatten)]
    secrecy: Secrecy,
    /// Do not anonymise
    #[arg(long)]
    keep_names: bool,
    #[command(flatten)]
    limits: Limits,
    /// Stop searching after this long, and hand over the best so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Stop searching after so many tries
    #[arg(long, value_name = "N")]
    max_tries: Option<usize>,
}

impl Reduce {
    pub(super) fn run(self) -> Result<ExitCode> {
        self.limits.apply(self.work.jobs());
        let criteria = self.failure.criteria()?;
        let problem = self.subject.problem(criteria, true)?;
        let command = problem.command().clone();
        let origin = self.bisection.map(|path| crate::bisect::sentence(&path)).transpose()?;
        let valid_with = self.valid_with.map(|text| OtherCompiler::parse(&text, &command));
        let valid_with = valid_with.transpose().context("cannot use --valid-with")?;
        let also = self.also.iter().map(|text| OtherCompiler::parse(text, &command));
        let also = also.collect::<Result<_>>().context("cannot use --also")?;
        let suggests_dxc = !self.smallest && valid_with.is_none();
        let problem = problem.with_criteria(|criteria| criteria.valid_with = valid_with);
        let options = ReduceOptions {
            keep_valid: !self.smallest,
            max_tries: self.max_tries,
            also,
            keeps_other_failures: problem.goal().script().is_none(),
            no_new_ub: self.no_new_ub,
            residence: match (self.no_resident, self.verbose) {
                (true, _) => Residence::Never,
                (false, false) => Residence::IfPossible,
                (false, true) => Residence::Explained,
            },
            searched: None,
            verbose: self.verbose,
            time_limit: self.time_limit,
            to_ir: self.to_ir,
            privacy: Privacy { keep_names: self.keep_names, origin, ..self.secrecy.privacy()? },
        };
        let out = OutputDir::open(&self.work.output)?;
        let figures = reduce::reduce(&problem, &options, &out, &Progress::on_stderr())?;
        let warning = figures.published.warning.as_ref();
        if let Some(warning) = warning {
            say(format_args!("WARNING: {warning}"))?;
        }
        for caveat in &figures.published.caveats {
            say(format_args!("WARNING: {caveat}"))?;
        }
        if self.stats {
            print_stats(&figures.stats)?;
        }
        if figures.published.shared && warning.is_none() {
            say(&figures.published.test.text)?;
        }
        let Figures { tokens_before, tokens_after, compiler_runs, seconds, .. } = figures;
        let ending = if figures.finished { "" } else { "; a limit ended the search" };
        say(format_args!(
            "{tokens_before} -> {tokens_after} tokens in {compiler_runs} compiler runs and {seconds:.1} s{ending}"
        ))?;
        let costs =
            figures.published.figures.get("costs").and_then(|costs| costs["summary"].as_str());
        costs.map(say).transpose()?;
        if let Some(why) = figures.published.no_test {
            say(format_args!("There is no regression test: {why}"))?;
        }
        if suggests_dxc && has_other_dxc(&command) {
            say("DXC is on PATH: with `--valid-with dxc`, it must accept the result too")?;
        }
        let on_ir = figures.ir.iter().flat_map(|ir| &ir.other_failures);
        for other in figures.other_failures.iter().chain(on_ir) {
            say(format_args!("another failure on the way: {}\n  {}", other.title, other.command))?;
        }
        conclude(&figures)
    }
}

/// Whether there is a DXC on PATH that could compile the shader, and is not the one that fails.
fn has_other_dxc(failing: &Command) -> bool {
    let path = |command: &Command| command.stages[0].program_path(&command.folder).ok();
    let dxc = OtherCompiler::parse("dxc", failing).and_then(|dxc| dxc.for_original(failing));
    dxc.is_ok_and(|dxc| path(&dxc) != path(failing))
}

/// Ends a job with its verdict.
pub(super) fn conclude(figures: &Figures) -> Result<ExitCode> {
    let Published { shared, verdict, .. } = &figures.published;
    ensure!(shared, "{}", verdict.text.join("\n"));
    say(verdict.text.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}

fn print_stats(stats: &Stats) -> Result<()> {
    say(format_args!(
        "{:<18}{:>7}{:>7}{:>10}{:>14}{:>17}{:>9}{:>12}{:>12}",
        "pass",
        "tries",
        "kept",
        "rejected",
        "tokens saved",
        "tokens compiled",
        "seconds",
        "edits kept",
        "edits lost"
    ))?;
    for it in
        stats.passes.iter().filter(|pass| pass.tries + pass.edits_kept > 0 || pass.edits_lost > 0.0)
    {
        let seconds = it.time.as_secs_f64();
        say(format_args!(
            "{:<18}{:>7}{:>7}{:>10}{:>14}{:>17}{seconds:>9.2}{:>12}{:>12.1}",
            it.name,
            it.tries,
            it.successes,
            it.rejections,
            it.tokens_saved,
            it.tokens_compiled,
            it.edits_kept,
            it.edits_lost
        ))?;
    }
    let (Stats { tries, rounds, .. }, tokens) = (stats, stats.tokens_compiled());
    say(format_args!("{tries} tries in {rounds} rounds compiled {tokens} tokens"))?;
    say(format_args!("parsing and planning took {:.2} s\n", stats.own_time.as_secs_f64()))
}
