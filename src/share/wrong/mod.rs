//! What `share/` gets for a wrong result: the least inputs that show it, pictures, the values for
//! the report, and a test.

mod offload;
mod shrink;

use std::fmt::Write;

use anyhow::{Context, Result};
use execution::{Inputs, Kind, Mismatch, Resource, Slot};
use oracles::Oracle;
use oracles::command::{Command, Role, quote};
use oracles::execute::WrongResult;
use reducers::anonymise::is_plain_number;
use reducers::audit::{Concern, Survivor};

use super::folder::Folder;
use super::inspect::Inspector;
use super::regression::RegressionTest;
use crate::case::Case;
use crate::execute::{buffers, picture, wrong_result};
use crate::markdown;

/// A report lists so many wrong values, and so many characters of a buffer.
const ROWS: usize = 16;
const LINE: usize = 400;
/// More of the user's values than this can be recognised by their order, however plain each is.
const MOST_KEPT: usize = 16;

pub(super) struct Exhibit {
    pub wrong: WrongResult,
    /// The user's own, for the audit.
    given: Inputs,
    tolerance: f64,
}

impl Exhibit {
    /// `None` unless the oracle's failure is a wrong result.
    pub fn of(case: &Case, oracle: &Oracle) -> Result<Option<Exhibit>> {
        let (criteria, is_wrong) =
            (oracle.criteria(), oracle.signature().kind == oracles::signature::Kind::Miscompile);
        let Some(execution) = criteria.execution.as_ref().filter(|_| is_wrong) else {
            return Ok(None);
        };
        let run = |choices| wrong_result(case, &execution.on(choices), criteria);
        let first = run(execution.choices().to_vec())?
            .context("the result no longer computes a wrong value")?;
        let wrong = shrink::inputs(first, &|inputs| run(vec![inputs]))?;
        Ok(Some(Exhibit {
            wrong,
            given: execution.given().clone(),
            tolerance: execution.tolerance().0,
        }))
    }

    /// Those that the shader starts with.
    fn inputs(&self) -> impl Iterator<Item = (Slot, &Resource, &[u8])> {
        let all = self
            .wrong
            .buffers
            .iter()
            .filter_map(|(&slot, bytes)| Some((slot, self.wrong.resource(slot)?, &bytes[..])));
        all.filter(|(_, resource, _)| resource.kind != Kind::Target)
    }

    /// Whether a buffer still has bytes of the user's that are not a few plain numbers.
    fn is_private(&self, slot: Slot, resource: &Resource, bytes: &[u8]) -> bool {
        let Some(own) = self.given.given_for(slot) else { return false };
        let (mut padding, mut kept) = (bytes.to_vec(), Vec::new());
        for (field, bits) in buffers::values(resource, bytes) {
            field.numeric.write(&mut padding, field.offset, 0);
            // The user's file may end within a value, whose rest is then zeros.
            let is_users = |at: usize| bytes[at] == own.get(at).copied().unwrap_or(0);
            if bits != 0 && (field.offset..field.offset + field.numeric.bytes()).all(is_users) {
                kept.push(field.numeric.value(bits));
            }
        }
        kept.len() > MOST_KEPT
            || !kept.into_iter().all(is_plain_number)
            || padding.iter().any(|&byte| byte != 0)
    }

    pub fn add_files(&self, folder: &mut Folder) -> Result<()> {
        for (slot, resource, bytes) in self.inputs() {
            let name = buffers::file_name(slot);
            let survivor = self
                .is_private(slot, resource, bytes)
                .then(|| Survivor::whole(&name, Concern::Data));
            folder.buffer(&format!("buffers/{name}"), bytes.to_vec(), survivor);
        }
        for (name, png) in picture::of_wrong_result(&self.wrong)? {
            folder.picture(name, png);
        }
        Ok(())
    }

    pub fn title(&self, case: &Case, inspector: &mut Inspector) -> String {
        let Mismatch { field, expected, got, .. } = self.wrong.mismatches[0];
        let values =
            format!("{} in place of {}", field.numeric.spell(got), field.numeric.spell(expected));
        inspector.accept_numbers(&values);
        let by = if self.wrong.is_drivers { " from the driver" } else { "" };
        format!(
            "Wrong result{by}{}: {values}",
            crate::execute::form(case).map(|it| format!(" with {it}")).unwrap_or_default()
        )
    }

    /// The report's section. Its numbers all come from the files of `add_files`.
    pub fn markdown(&self, inspector: &mut Inspector) -> Result<String> {
        let wrong = &self.wrong;
        let [device, other] =
            wrong.devices.each_ref().map(|name| markdown::prose(&inspector.clean(name)));
        let mut text = match wrong.tested.stage() {
            execution::Stage::Compute => {
                format!("`Dispatch({})`", wrong.inputs.groups.map(|it| it.to_string()).join(", "))
            }
            execution::Stage::Pixel => {
                format!("One triangle over {0} by {0} pixels", execution::SIDE)
            }
        };
        write!(text, " on {device}")?;
        if other != device {
            write!(text, ". The expected values are those of {other}")?;
        }
        let line = |(slot, resource, bytes)| {
            let values = buffers::spell(buffers::values(resource, bytes));
            let end = values.char_indices().find(|&(at, it)| at > LINE && it == ',');
            format!(
                "{slot}: {}",
                end.map_or(values.clone(), |(at, _)| format!("{}, ...", &values[..at]))
            )
        };
        let inputs: Vec<String> = self.inputs().map(line).collect();
        let mut numbers = ".\n\n".to_owned();
        if !inputs.is_empty() {
            write!(
                numbers,
                "The input, which is also in `buffers/`:\n\n{}\n",
                markdown::block("text", &inputs.join("\n"))
            )?;
        }
        numbers += "| Buffer | Byte | Input | Expected | Got |\n|---|---|---|---|---|\n";
        for it in wrong.mismatches.iter().take(ROWS) {
            let first =
                it.field.numeric.read(&wrong.buffers[&it.slot], it.field.offset).unwrap_or(0);
            let values =
                [first, it.expected, it.got].map(|bits| it.field.numeric.spell(bits)).join(" | ");
            writeln!(numbers, "| {} | {} | {values} |", it.slot, it.field.offset)?;
        }
        if wrong.mismatches.len() > ROWS {
            writeln!(numbers, "\n{} values are wrong in all.", wrong.mismatches.len())?;
        }
        let pictures = picture::of_wrong_result(wrong)?;
        if !pictures.is_empty() {
            let links: Vec<String> =
                pictures.iter().map(|(name, _)| format!("![{name}]({name})")).collect();
            writeln!(numbers, "\n{}", links.join(" "))?;
        }
        inspector.accept_numbers(&numbers);
        wrong.buffers.keys().for_each(|slot| inspector.accept(&slot.to_string()));
        let caveats = wrong
            .caveats()
            .into_iter()
            .map(|it| format!("\nNote: {}.\n", markdown::prose(&inspector.clean(&it))));
        let caveats: String = caveats.collect();
        let assurance = "\nAn interpreter finds no undefined behaviour in this run, and gets the expected values too.\n";
        Ok(text + &numbers + if caveats.is_empty() { assurance } else { &caveats })
    }

    pub fn test(
        &self,
        case: &Case,
        oracle: &Oracle,
        inspector: &mut Inspector,
    ) -> Option<RegressionTest> {
        let (head, data) = offload::write(
            case,
            oracle.criteria().reference.as_ref(),
            &self.wrong,
            self.tolerance,
        )?;
        inspector.accept_numbers(&data);
        Some(RegressionTest { name: "test.test".into(), text: head + &data })
    }
}

/// The command that runs what `command` writes. Without an exhibit, its buffers are generated.
pub(super) fn run_line(
    command: &Command,
    inputs: &Inputs,
    exhibit: Option<&Exhibit>,
) -> Option<String> {
    let (module, groups) =
        (command.values(Role::Output).last()?, inputs.groups.map(|it| it.to_string()).join(","));
    let buffers = match exhibit {
        Some(exhibit) if exhibit.inputs().next().is_none() => String::new(),
        Some(_) => " --buffers buffers".into(),
        None => format!(" --fill {}", inputs.fill.number()),
    };
    Some(format!("shaderbug run {} --groups {groups}{buffers}", quote(module)))
}
