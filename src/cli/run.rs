//! The flags of `run`, and what it prints.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use execution::{
    Budget, Buffers, Field, Fill, Inputs, Job, Knowledge, Mismatch, Program, Slot, Tolerance,
    Trace, compare, interpret,
};
use oracles::device::{Objection, Ran};
use oracles::dxil::Container;
use oracles::run::Run;
use serde_json::json;

use super::common::Limits;
use super::execution::Dispatch;
use super::{FINDING, say};
use crate::miscompile::{buffers, dxil, picture};
use crate::output::OutputDir;

const EXAMPLES: &str = "\
Examples:
  shaderbug run a.spv
  shaderbug run a.spv --groups 4,1,1 --buffer 0.t0=in.bin -o results
  shaderbug run out.spv --buffers share/buffers";

/// Run a compute or pixel shader's SPIR-V or DXIL on Vulkan, and print its buffers
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct RunModule {
    #[arg(value_name = "MODULE", required_unless_present = "list_devices")]
    module: Option<PathBuf>,
    /// Print each device's number and name
    #[arg(long, exclusive = true)]
    list_devices: bool,
    #[command(flatten)]
    dispatch: Dispatch,
    /// Which of the ways to generate buffers, in the order in which --execute tries them
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=Fill::VARIED.len() as i64))]
    fill: u8,
    /// Print JSON, with each buffer whole
    #[arg(long)]
    json: bool,
    /// Also write the results into this folder: each as bytes, and an image as PNG too
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
}

impl RunModule {
    pub(super) fn run(self) -> Result<ExitCode> {
        self.limits.apply(1);
        let device = self.dispatch.device();
        let Some(path) = &self.module else {
            return say(device.list()?).map(|()| ExitCode::SUCCESS);
        };
        let inputs =
            Inputs { fill: Fill::VARIED[usize::from(self.fill) - 1], ..self.dispatch.inputs()? };
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let cannot = || format!("cannot run {}", path.display());
        let program = if let Some(container) = Container::new(&bytes) {
            let translated = dxil::program(container, &self.dispatch.translator()?, &device)?;
            translated.map_err(anyhow::Error::msg).with_context(cannot)?
        } else {
            let program = Program::new(&bytes).with_context(cannot)?;
            match device.objection(&bytes)? {
                Some(Objection::Invalid(run)) => return self.fail(&run),
                Some(Objection::Unchecked(why)) => bail!("{}: {why}", cannot()),
                None => program,
            }
        };
        inputs.verify(&[&program]).with_context(cannot)?;
        let (before, description) =
            (inputs.buffers(&[&program]).with_context(cannot)?, device.describe()?);
        let trace =
            interpret(&program, &before, inputs.groups, description.wave_size, Budget::DEFAULT);
        let hazards = trace.hazards.iter().filter(|hazard| !hazard.cause.is_interpreters());
        let hazards: Vec<String> = hazards.map(|it| program.describe(*it)).collect();
        hazards.iter().for_each(|hazard| eprintln!("shaderbug: the shader {hazard}"));
        let job = Job::new(&program, &before, inputs.groups);
        let after = match device.run(job, oracles::context().settings().timeout, None)? {
            Ran::Outputs(outputs, _) => outputs,
            Ran::Unfit(reason) => bail!("{}: {reason}", cannot()),
            Ran::Failed(run) => return self.fail(&run),
        };
        let (outputs, tolerance) = ([&after, &trace.outputs(&program)], Tolerance::DEFAULT);
        let mut disputed =
            compare([&program; 2], outputs, &[&trace; 2], &|_| true, tolerance).mismatches;
        disputed.retain(|it| it.is_confirmed);
        if let Some(Mismatch { slot, field, expected, got, .. }) = disputed.first() {
            let (expected, got) = (field.numeric.spell(*expected), field.numeric.spell(*got));
            eprintln!(
                "shaderbug: in {slot} at byte {} the device gets {got}, and the interpreter {expected}",
                field.offset
            );
        }
        if let Some(folder) = &self.output {
            write(&program, &after, folder)?;
        }
        if !self.json {
            return print(&program, &before, &after, &trace).map(|()| ExitCode::SUCCESS);
        }
        let listed = |all: &Buffers| -> serde_json::Map<_, _> {
            let number = |(field, bits): (Field, u64)| {
                let spelt = field.numeric.spell(bits);
                spelt.parse().unwrap_or(json!(spelt))
            };
            let list = |slot, bytes| {
                program
                    .resource(slot)
                    .into_iter()
                    .flat_map(|it| buffers::values(it, bytes))
                    .map(number)
                    .collect()
            };
            all.iter().map(|(slot, bytes)| (slot.to_string(), list(*slot, bytes))).collect()
        };
        let confirmed = changed_and_defined(&program, [&before, &after], &trace);
        let confirmed = confirmed.saturating_sub(disputed.len());
        let (before, after, device) = (listed(&before), listed(&after), &description.name);
        say(
            json!({"format": 1, "verdict": "ran", "device": device, "groups": inputs.groups, "hazards": hazards, "checked": trace.is_complete(), "confirmed": confirmed, "disputed": disputed.len(), "before": before, "after": after}),
        )?;
        Ok(ExitCode::SUCCESS)
    }

    fn fail(&self, run: &Run) -> Result<ExitCode> {
        let (verdict, failure) = (run.outcome.name(), run.outcome.signature());
        match failure {
            _ if self.json => say(json!({"format": 1, "verdict": verdict, "signature": failure})),
            Some(failure) => {
                say(format_args!("{verdict}: {}", super::signature::describe(failure)))
            }
            None => say(format_args!("{verdict}: {}", run.complaint())),
        }?;
        Ok(ExitCode::from(FINDING))
    }
}

/// How many values the device has changed, of those that the interpreter finds defined.
fn changed_and_defined(program: &Program, [before, after]: [&Buffers; 2], trace: &Trace) -> usize {
    let count = |(&slot, bytes): (&Slot, &[u8])| {
        let values = buffers::values(program.resource(slot)?, bytes);
        let is_counted = |&(field, bits): &(Field, u64)| {
            field.numeric.read(&before[&slot], field.offset) != Some(bits)
                && matches!(trace.knowledge(slot, field), Knowledge::Value { .. })
        };
        Some(values.filter(is_counted).count())
    };
    after.iter().filter_map(|(slot, bytes)| count((slot, bytes))).sum()
}

/// Each buffer up to the last value that the shader reads or writes.
fn print(program: &Program, before: &Buffers, after: &Buffers, trace: &Trace) -> Result<()> {
    for (&slot, first) in before {
        let Some(resource) = program.resource(slot) else { continue };
        let changed = after
            .get(&slot)
            .and_then(|last| last.iter().zip(first.iter()).rposition(|(a, b)| a != b));
        let reach = trace.reach(slot).max(changed).unwrap_or(if resource.has_fixed_length() {
            first.len()
        } else {
            0
        });
        let line = |bytes| {
            buffers::spell(
                buffers::values(resource, bytes).filter(|(field, _)| field.offset <= reach),
            )
        };
        say(format_args!("{slot} before: {}", line(first)))?;
        if let Some(last) = after.get(&slot) {
            say(format_args!("{slot} after:  {}", line(last)))?;
        }
    }
    Ok(())
}

fn write(program: &Program, after: &Buffers, folder: &Path) -> Result<()> {
    let out = OutputDir::open(folder)?;
    for (&slot, bytes) in after {
        // Results get names of their own, so that a folder of inputs given here loses nothing.
        out.publish(&format!("results/{}", buffers::file_name(slot)), bytes)?;
        if let Some(png) =
            program.resource(slot).map_or(Ok(None), |it| picture::of_buffer(it, bytes))?
        {
            out.publish(&format!("results/{slot}.png"), png)?;
        }
    }
    Ok(())
}
