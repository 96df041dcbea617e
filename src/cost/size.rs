//! Compares the instructions of a compile's output with the reference's.

use std::collections::BTreeMap;

use anyhow::Result;
use oracles::command::Command;
use oracles::dxil::Container;
use oracles::run::Run;
use oracles::signature::{Kind, Signature};

use super::usage::Comparison;
use super::{Checked, Finding, Gap};
use crate::case::Product;
use crate::problem::{Attempt, Passage};

/// The least excess that counts. Any two compilers differ by a few instructions.
const FLOOR: usize = 5;
/// How many of the operations that differ most a report lists.
const LISTED: usize = 12;

/// The instructions of a run's output. `None` unless that is SPIR-V, DXIL or the text of LLVM IR.
pub(super) fn count(run: &Run) -> Option<usize> {
    let container = run.outputs.iter().find_map(|(_, bytes)| Container::new(bytes));
    container.map_or_else(|| Product::of(run).instructions(), Container::instructions)
}

pub(super) fn excess(comparison: &mut Comparison<'_>, factor: f64) -> Result<Checked> {
    comparison.tested.instructions = count(comparison.run);
    if let (Some(usage), Some((_, run))) = (&mut comparison.reference, &comparison.reference_run) {
        usage.instructions = count(run);
    }
    let Some((own, other)) = counts(comparison) else {
        return Ok(Err(match comparison.reference.and_then(|usage| usage.instructions) {
            Some(_) => Gap::Undecided("its output has no code, though the reference's has".into()),
            None => Gap::Unmeasurable(
                "only the instructions of SPIR-V, DXIL and the text of LLVM IR can be counted",
            ),
        }));
    };
    if own < other + FLOOR || (own as f64) < factor * other as f64 {
        return Ok(Ok(None));
    }
    let attempt = comparison.attempt;
    let differences = match &comparison.reference_run {
        Some((command, run)) => {
            differences(attempt, [(attempt.command, comparison.run), (command, run)])?
        }
        None => Vec::new(),
    };
    // What has grown most in the original must stay a large part of the excess, or it is another bug.
    let wanted = attempt.problem.wanted().first().map(|wanted| &wanted.message);
    let message = |row: &Row| format!("more {}", row.operation);
    let is_wanted =
        |row: &&Row| Some(&message(row)) == wanted && 2 * row.gain() >= differences[0].gain();
    let grown = differences.iter().find(is_wanted).or(differences.first());
    let mut run = comparison.run.clone();
    let message = grown.map(message).unwrap_or_default();
    run.fail_with(Signature { message, ..Signature::new(Kind::Larger, "") });
    let figures = sentence(comparison).unwrap_or_default() + ".";
    Ok(Ok(Some(Finding { run, figures, margin: None })))
}

fn counts(comparison: &Comparison<'_>) -> Option<(usize, usize)> {
    comparison.tested.instructions.zip(comparison.reference?.instructions)
}

pub(super) fn sentence(comparison: &Comparison<'_>) -> Option<String> {
    let (own, other) = counts(comparison)?;
    let ratio = own as f64 / other as f64;
    Some(format!("It makes {own} instructions, {ratio:.1} times the reference's {other}"))
}

/// How often the tested output has an operation, and how often the reference's.
struct Row {
    operation: String,
    counts: [usize; 2],
}

impl Row {
    fn gain(&self) -> isize {
        self.counts[0] as isize - self.counts[1] as isize
    }
}

/// The operations whose counts differ, the greatest gain first.
fn differences(attempt: &Attempt<'_>, sides: [(&Command, &Run); 2]) -> Result<Vec<Row>> {
    let mut all: BTreeMap<String, [usize; 2]> = BTreeMap::new();
    for (side, (command, run)) in sides.into_iter().enumerate() {
        let mut product = Product::of(run);
        if product.instructions().is_none() {
            // Binary DXIL names no operation, so its compiler is asked for a listing.
            product = Product::of(&attempt.compile_quickly(&Product::command(command))?);
        }
        let Some(operations) = product.operations() else { return Ok(Vec::new()) };
        for (operation, count) in operations {
            all.entry(operation.to_owned()).or_default()[side] = count;
        }
    }
    let mut rows =
        Vec::from_iter(all.into_iter().map(|(operation, counts)| Row { operation, counts }));
    rows.retain(|row| row.gain() != 0);
    rows.sort_by_key(|row| -row.gain());
    Ok(rows)
}

/// The report's table of the operations whose counts differ most.
pub(super) fn table(attempt: &Attempt<'_>) -> Result<Vec<Passage>> {
    let Some(reference) = attempt.reference() else { return Ok(Vec::new()) };
    let (own, other) = (attempt.compile(attempt.command)?, attempt.compile(&reference)?);
    let mut rows = differences(attempt, [(attempt.command, &own), (&reference, &other)])?;
    rows.sort_by_key(|row| -row.gain().abs());
    let head = "\n| Operation | Count | In the reference |\n|---|---|---|\n";
    let cells = |Row { operation, counts: [own, other] }| {
        [
            Passage::Own("| ".into()),
            Passage::Note(operation),
            Passage::Own(format!(" | {own} | {other} |\n")),
        ]
    };
    let head = (!rows.is_empty()).then(|| Passage::Own(head.into()));
    Ok(head.into_iter().chain(rows.into_iter().take(LISTED).flat_map(cells)).collect())
}
