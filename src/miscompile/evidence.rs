//! What a maintainer gets for a wrong result: its inputs, pictures, the values for the report, and a test.

use std::fmt::Write;

use anyhow::{Context, Result};
use execution::{Inputs, Kind, Mismatch, Resource, Slot};
use oracles::command::{Role, quote};
use reducers::lexicon::numbers::{Number, is_table};

use super::trial::Finding;
use super::wrong::WrongResult;
use super::{Miscompile, buffers, form, is_wrong_result, offload, picture};
use crate::case::Case;
use crate::markdown;
use crate::problem::{
    Attachment, AttachmentKind, Crash, Evidence, Passage, Problem, Symptom, TestSource,
};

/// A report lists so many wrong values, and so many characters of a buffer.
const ROWS: usize = 16;
const LINE: usize = 400;
/// More of the user's values than this can be recognised by their order, however plain each is.
const MOST_KEPT: usize = 16;

pub(super) fn of(symptom: &Miscompile, problem: &Problem, case: &Case) -> Result<Evidence> {
    let inputs = &symptom.choices[0];
    let (mut evidence, flags) = match is_wrong_result(problem) {
        true => of_wrong_result(symptom, problem, case)?,
        false => {
            // The driver or its validator has failed, which compiling alone does not show.
            let device = Some(symptom.devices()[0].describe()?.name.clone());
            let evidence =
                Evidence { device, test: TestSource::None, ..Crash.show(problem, case)? };
            match inputs.settings.is_empty() {
                true => (evidence, format!(" --fill {}", inputs.fill.number())),
                false => with_buffers(evidence, symptom, problem, case)?,
            }
        }
    };
    let replay =
        |module| format!("shaderbug run {} --groups {}{flags}", quote(module), groups(inputs, ","));
    evidence.replay = case.command.values(Role::Output).last().map(replay);
    evidence.settings.push(groups(inputs, ","));
    evidence.figures.insert("groups".into(), inputs.groups.into());
    Ok(evidence)
}

/// The evidence of a driver's failure on inputs that the search has found, which no flag generates.
fn with_buffers(
    mut evidence: Evidence,
    symptom: &Miscompile,
    problem: &Problem,
    case: &Case,
) -> Result<(Evidence, String)> {
    let Some(Finding::DeviceFailure(failure)) = symptom.finding(problem, case)? else {
        anyhow::bail!("the driver no longer fails on the result");
    };
    for (slot, bytes) in &failure.inputs.buffers(&[&failure.program])? {
        let resource = failure.program.resource(*slot).filter(|own| own.kind != Kind::Target);
        let file =
            resource.map(|resource| attachment(symptom, &failure.inputs, (*slot, resource, bytes)));
        evidence.attachments.extend(file);
        evidence.derived.push(slot.to_string());
    }
    Ok((evidence, " --buffers buffers".into()))
}

fn attachment(
    symptom: &Miscompile,
    inputs: &Inputs,
    (slot, resource, bytes): (Slot, &Resource, &[u8]),
) -> Attachment {
    let is_users = is_private(&symptom.given, slot, resource, bytes)
        || has_shaders_numbers(inputs, slot, resource, bytes);
    let kind = if is_users { AttachmentKind::UsersData } else { AttachmentKind::Data };
    Attachment {
        name: format!("buffers/{}", buffers::file_name(slot)),
        bytes: bytes.to_vec(),
        kind,
    }
}

/// Whether a buffer has a value that the search chose and that is not plain. The search takes
/// values from the shader's comparisons, so it may be a secret of the original.
fn has_shaders_numbers(inputs: &Inputs, slot: Slot, resource: &Resource, bytes: &[u8]) -> bool {
    buffers::values(resource, bytes).any(|(field, bits)| {
        let value = field.numeric.value(bits);
        inputs.is_steered(slot, field.offset) && (value.is_nan() || !Number::Real(value).is_plain())
    })
}

/// The evidence, and the flags with which `shaderbug run` finds the buffers.
fn of_wrong_result(
    symptom: &Miscompile,
    problem: &Problem,
    case: &Case,
) -> Result<(Evidence, String)> {
    let wrong = symptom
        .wrong_result(problem, case)?
        .context("the result no longer computes a wrong value")?;
    let buffer = |contents| attachment(symptom, &wrong.inputs, contents);
    let mut attachments: Vec<Attachment> = first_contents(&wrong).map(buffer).collect();
    let flags = if attachments.is_empty() { "" } else { " --buffers buffers" };
    let pictures = picture::of_wrong_result(&wrong)?;
    let results = results(&wrong, pictures.iter().map(|(name, _)| *name).collect())?;
    let picture = |(name, bytes): (&str, _)| Attachment {
        name: name.into(),
        bytes,
        kind: AttachmentKind::Picture,
    };
    attachments.extend(pictures.into_iter().map(picture));

    let Mismatch { field, expected, got, .. } = wrong.mismatches[0];
    let [got, expected] = [got, expected].map(|bits| field.numeric.spell(bits));
    let by = if wrong.is_drivers { " from the driver" } else { "" };
    let with = form(case).map(|form| format!(" with {form}")).unwrap_or_default();
    let test =
        offload::write(case, problem.criteria().reference.as_ref(), &wrong, symptom.tolerance.0);
    let evidence = Evidence {
        title: Some(format!("Wrong result{by}{with}: {got} in place of {expected}")),
        results,
        reference_label: "This gives the expected values",
        attachments,
        test: test.map_or(TestSource::None, |(code, data)| TestSource::Written {
            name: "test.test".into(),
            code,
            data,
        }),
        derived: wrong.buffers.keys().map(Slot::to_string).collect(),
        caveats: wrong.notes(),
        ..Evidence::of_run(wrong.signature(false), None)
    };
    Ok((evidence, flags.into()))
}

fn groups(inputs: &Inputs, separator: &str) -> String {
    inputs.groups.map(|count| count.to_string()).join(separator)
}

/// The buffers that the shader starts with.
fn first_contents(wrong: &WrongResult) -> impl Iterator<Item = (Slot, &Resource, &[u8])> {
    let all = wrong
        .buffers
        .iter()
        .filter_map(|(&slot, bytes)| Some((slot, wrong.resource(slot)?, &bytes[..])));
    all.filter(|(_, resource, _)| resource.kind != Kind::Target)
}

/// Whether a buffer still has bytes of the user's that are not a few plain numbers.
fn is_private(given: &Inputs, slot: Slot, resource: &Resource, bytes: &[u8]) -> bool {
    let Some(own) = given.given_for(slot) else { return false };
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
        || is_table(&kept)
        || !kept.into_iter().all(|value| !value.is_nan() && Number::Real(value).is_plain())
        || padding.iter().any(|&byte| byte != 0)
}

/// The report's section on the values.
fn results(wrong: &WrongResult, pictures: Vec<&str>) -> Result<Vec<Passage>> {
    let dispatch = match wrong.tested.stage() {
        execution::Stage::Compute => format!("`Dispatch({})` on ", groups(&wrong.inputs, ", ")),
        execution::Stage::Pixel => {
            format!("One triangle over {0} by {0} pixels on ", execution::SIDE)
        }
    };
    let [device, other] = wrong.devices.clone();
    let mut passages = vec![Passage::Own(dispatch), Passage::Device(device.clone())];
    if other != device {
        passages.extend([
            Passage::Own(". The expected values are those of ".into()),
            Passage::Device(other),
        ]);
    }
    let line = |(slot, resource, bytes)| {
        let values = buffers::spell(buffers::values(resource, bytes));
        let end = values.char_indices().find(|&(at, it)| at > LINE && it == ',');
        format!(
            "{slot}: {}",
            end.map_or(values.clone(), |(at, _)| format!("{}, ...", &values[..at]))
        )
    };
    let (inputs, mut text): (Vec<String>, _) =
        (first_contents(wrong).map(line).collect(), ".\n\n".to_owned());
    if !inputs.is_empty() {
        let block = markdown::block("text", &inputs.join("\n"));
        write!(text, "The input, which is also in `buffers/`:\n\n{block}\n")?;
    }
    text += "| Buffer | Byte | Input | Expected | Got |\n|---|---|---|---|---|\n";
    for Mismatch { slot, field, expected, got, .. } in wrong.mismatches.iter().take(ROWS) {
        let first = field.numeric.read(&wrong.buffers[slot], field.offset).unwrap_or(0);
        let values = [first, *expected, *got].map(|bits| field.numeric.spell(bits)).join(" | ");
        writeln!(text, "| {slot} | {} | {values} |", field.offset)?;
    }
    if wrong.mismatches.len() > ROWS {
        writeln!(text, "\n{} values are wrong in all.", wrong.mismatches.len())?;
    }
    if !pictures.is_empty() {
        let links: Vec<String> = pictures.iter().map(|name| format!("![{name}]({name})")).collect();
        writeln!(text, "\n{}", links.join(" "))?;
    }
    if wrong.caveats().is_empty() {
        text += "\nAn interpreter finds no undefined behaviour in this run, and gets the expected values too.\n";
    }
    passages.push(Passage::Own(text));
    for caveat in wrong.notes() {
        passages.extend([
            Passage::Own("\nNote: ".into()),
            Passage::Note(caveat),
            Passage::Own(".\n".into()),
        ]);
    }
    Ok(passages)
}
