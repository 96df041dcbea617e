//! Narrows a failure of opt or llc to one pass.

use anyhow::Result;
use oracles::command::{Arg, Command, Purpose, Role};
use oracles::compiler::IrCapture;

use super::{Lead, Prober, words};
use crate::case::beside;
use crate::problem::{Goal, Problem};

const FILE: &str = "before.ll";
const VERIFIER: &str = "verify";
/// How the lines outside a function start.
const TOP_LEVEL: [&str; 11] = [
    ";",
    "%",
    "@",
    "$",
    "!",
    "define",
    "declare",
    "attributes",
    "target",
    "source_filename",
    "module",
];

pub(super) fn is_possible(command: &Command) -> bool {
    command.stages.len() == 1
        && matches!(command.compiler().ir, Some(IrCapture::Opt | IrCapture::Llc))
}

/// The problem of the one failing pass. `None` if no single pass fails alike.
pub(super) fn narrow(command: &Command, prober: &Prober<'_>) -> Result<Option<Problem>> {
    match command.compiler().ir {
        _ if !is_possible(command) => Ok(None),
        Some(IrCapture::Opt) => in_optimiser(command, prober),
        // llc's output exists only once all of its passes have run.
        _ if matches!(prober.problem.goal(), Goal::WrongOutput { .. }) => Ok(None),
        _ => in_back_end(command, prober),
    }
}

fn with(command: &Command, flags: &[&str]) -> Command {
    let mut command = command.clone();
    command.stages[0].push(flags);
    command
}

/// The command's words for the narrowed IR, without the arguments that are `replaced`.
fn on_narrowed(command: &Command, replaced: impl Fn(&Arg) -> bool, flags: &[&str]) -> Vec<String> {
    let mut command = command.clone();
    command.retain(|arg| !replaced(arg));
    command.set_input(FILE);
    [command.stages[0].words(), words(flags)].concat()
}

fn in_optimiser(command: &Command, prober: &Prober<'_>) -> Result<Option<Problem>> {
    let is_pipeline = |arg: &Arg| arg.is_for(Purpose::Optimisation);
    let running = |pass: &str| on_narrowed(command, is_pipeline, &[&format!("-passes={pass}")]);
    let pipeline = prober.run(&with(command, &["-print-pipeline-passes"]))?.log;
    let lead = |pass: &str, ir: Option<Vec<u8>>| {
        let mut spellings = vec![pass];
        for spelling in pipeline.split([',', '(', ')', '\n']) {
            if spelling.split('<').next() == Some(pass) && !spellings.contains(&spelling) {
                spellings.push(spelling);
            }
        }
        Lead { file: FILE, ir, commands: spellings.into_iter().map(running).collect() }
    };
    // Wrong output counts only if the IR does not show it before the pass.
    let nothing = running("verify");
    let reference =
        |_| matches!(prober.problem.goal(), Goal::WrongOutput { .. }).then_some(&nothing[..]);

    if let Some(pass) = &prober.problem.signature().pass {
        let ir = dumps(command, prober)?.pop().and_then(|dump| dump.ir).map(String::into_bytes);
        if let Some(narrowed) = prober.first_failing(&lead(pass, ir), &reference)? {
            return Ok(Some(narrowed));
        }
    }
    // No pass is running when the verifier fails or the output is wrong, so one is searched for.
    let limited = |count: usize| with(command, &[&format!("-opt-bisect-limit={count}")]);
    let log = prober.run(&limited(i32::MAX as usize - 1))?.log;
    let listed = log
        .lines()
        .filter_map(|line| line.strip_prefix("BISECT: running pass (")?.split_once(") "));
    let passes: Vec<(usize, &str)> = listed
        .filter_map(|(number, rest)| Some((number.parse().ok()?, rest.split(" on ").next()?)))
        .collect();
    let (mut passing, mut failing) = (0, passes.last().map_or(0, |(number, _)| *number));
    while passing + 1 < failing {
        let middle = passing.midpoint(failing);
        match prober.fails_alike(&prober.problem.for_ir(limited(middle), None))? {
            true => failing = middle,
            false => passing = middle,
        }
    }
    let Some((_, pass)) = passes.iter().find(|(number, _)| *number == failing) else {
        return Ok(None);
    };
    let mut before = limited(passing);
    before.retain(|arg| arg.role != Role::Output && !arg.is_for(Purpose::OutputForm));
    let ir = prober.run(&with(&before, &["-S", "-o", "out.ll"]))?.outputs.pop().map(|(_, ir)| ir);
    prober.first_failing(&lead(pass, ir), &reference)
}

/// Half-lowered IR is nothing that a front end emits, and a fix may change it. So the IR stays as
/// the back end gets it, and only the command is narrowed: to opt with the one pass, to opt with
/// the passes that prepare for it too, or else to llc as far as that pass.
fn in_back_end(command: &Command, prober: &Prober<'_>) -> Result<Option<Problem>> {
    let dumps = dumps(command, prober)?;
    let Some(failing) = dumps.last() else { return Ok(None) };
    let mut commands = Vec::new();
    let llc = command.stages[0].program_path(&command.folder)?;
    // opt runs no machine pass.
    if let Some(opt) = beside(&llc, "opt").filter(|_| failing.ir.is_some()) {
        let changes = dumps.windows(2).filter(|pair| pair[0].ir != pair[1].ir);
        let mut passes: Vec<&str> = Vec::new();
        for pass in changes.map(|pair| &*pair[0].pass).chain([&*failing.pass]) {
            passes.extend((pass != VERIFIER && !passes.contains(&pass)).then_some(pass));
        }
        let is_shared = |arg: &&Arg| arg.is_for(Purpose::Triple) || arg.is_for(Purpose::NoVerifier);
        let shared = command.args().filter(is_shared).flat_map(Arg::words).cloned();
        let start: Vec<String> = words(&[&opt, "-S", FILE]).into_iter().chain(shared).collect();
        // opt knows some of a back end's passes only as flags of its legacy pass manager.
        let as_flags: Vec<String> = passes.iter().map(|pass| format!("-{pass}")).collect();
        if let Some(last) = passes.last() {
            let lists = [vec![format!("-passes={last}")], vec![format!("-{last}")], as_flags];
            commands.extend(lists.map(|list| [start.clone(), list].concat()));
        }
    }
    // The verifier runs several times, so the pipeline cannot be stopped at it by name.
    if failing.pass != VERIFIER {
        let is_replaced =
            |arg: &Arg| arg.is_for(Purpose::PipelineEnd) || arg.is_for(Purpose::OutputForm);
        commands.push(on_narrowed(
            command,
            is_replaced,
            &[&format!("-stop-after={}", failing.pass)],
        ));
    }
    commands.dedup();
    let ir = command.input_path().map(std::fs::read).transpose()?;
    prober.first_failing(&Lead { file: FILE, ir, commands }, &|_| None)
}

/// The module as one pass gets it.
struct Dump {
    /// For llc, the pass's name on the command line.
    pass: String,
    /// The module's text. `None` for machine IR.
    ir: Option<String>,
}

fn dumps(command: &Command, prober: &Prober<'_>) -> Result<Vec<Dump>> {
    let log = prober.run(&with(command, &["-print-before-all", "-print-module-scope"]))?.log;
    let dump = |section: &str| {
        let (title, rest) = section.split_once(" ***")?;
        let (tail, text) = rest.split_once('\n')?;
        let pass = title.rsplit_once('(').map_or(title, |(_, name)| name.trim_end_matches(')'));
        Some(Dump { pass: pass.to_owned(), ir: (tail != ":").then(|| leading_ir(text)) })
    };
    Ok(log.split("*** IR Dump Before ").skip(1).filter_map(dump).collect())
}

/// The module that a text starts with, without the crash report that may follow it.
fn leading_ir(text: &str) -> String {
    let mut is_in_function = false;
    let is_ir = |line: &&str| {
        let belongs = is_in_function
            || line.trim().is_empty()
            || TOP_LEVEL.iter().any(|start| line.starts_with(start));
        is_in_function = (is_in_function || line.starts_with("define")) && !line.starts_with('}');
        belongs
    };
    text.split_inclusive('\n').take_while(is_ir).collect()
}
