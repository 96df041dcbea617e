//! Takes out of a command what is not known to be public, as far as the failure survives that.

use anyhow::Result;
use oracles::command::{Arg, Command, Role, Stage, quote};
use oracles::compiler::recognise;
use reducers::anonymise::plain_stand_ins;
use reducers::audit::{Concern, Survivor};

use super::inspect::Inspector;
use crate::case::Case;

/// What a program is called whose own name is private. A later one gets a number.
const COMPILER: &str = "compiler";
/// What a user's `--test` script is called.
pub(super) const TEST_SCRIPT: &str = "./test.sh";

type Holds<'a> = &'a dyn Fn(&Case) -> Result<bool>;

/// Drops or replaces each variable, extension and argument that is private, if the case still
/// `holds`. Returns the arguments that went, for the owner.
pub(super) fn hide(case: &mut Case, inspector: &Inspector, holds: Holds) -> Result<Vec<String>> {
    case.drop_variables(holds)?;
    hide_extensions(case, inspector, holds)?;
    let mut hidden = Vec::new();
    for (stage, index) in case.command.droppable().into_iter().rev() {
        let arg = &case.command.stages[stage].args[index];
        if !has_secret(inspector, inspector.in_argument(arg)) {
            continue;
        }
        let spelling = arg.words().iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        let mut without = case.clone();
        without.command = case.command.without(&[(stage, index)]);
        let mut stand_ins = with_plain_numbers(arg, inspector);
        if arg.has_value() || !arg.value().starts_with(['-', '/']) {
            let mut named = arg.clone();
            named.set_value(&unused_name(case, inspector));
            stand_ins.push(named);
        }
        stand_ins.retain(|arg| !has_secret(inspector, inspector.in_argument(arg)));
        let with = |arg: Arg| {
            let mut replaced = case.clone();
            replaced.command.stages[stage].args[index] = arg;
            replaced
        };
        let changes: Vec<Case> =
            [without].into_iter().chain(stand_ins.into_iter().map(with)).collect();
        for changed in changes {
            if adopt(case, changed, holds)? {
                hidden.insert(0, spelling);
                break;
            }
        }
    }
    Ok(hidden)
}

/// The argument with plain numbers in place of its others, in each way. The code's own rule has
/// dealt with those of a macro.
fn with_plain_numbers(arg: &Arg, inspector: &Inspector) -> Vec<Arg> {
    let way = |way: usize| {
        let mut replaced = arg.clone();
        replaced.map_values(|word| {
            let (survivors, mut word) = (inspector.in_word(word), word.to_owned());
            for number in survivors.iter().rev().filter(|it| it.concern == Concern::Number) {
                if let Some(plain) = plain_stand_ins(&number.word).get(way) {
                    word.replace_range(number.span.clone(), plain);
                }
            }
            word
        });
        (replaced != *arg && arg.role == Role::Other).then_some(replaced)
    };
    (0..).map_while(way).collect()
}

fn has_secret(inspector: &Inspector, survivors: Vec<Survivor>) -> bool {
    survivors.iter().any(|it| inspector.blocks(it))
}

fn adopt(case: &mut Case, changed: Case, holds: Holds) -> Result<bool> {
    let is_good = holds(&changed)?;
    if is_good {
        *case = changed;
    }
    Ok(is_good)
}

fn unused_name(case: &Case, inspector: &Inspector) -> String {
    let used = format!("{} {}", case.text(), case.command);
    let is_free = |name: &String| !used.contains(name) && inspector.in_word(name).is_empty();
    // A short `--deny` can rule out every name, and then the audit says so.
    (0..1000).map(|number| format!("n{number}")).find(is_free).unwrap_or_else(|| "n".into())
}

/// The stems of a case's files are ours already, but their extensions are the user's.
fn hide_extensions(case: &mut Case, inspector: &Inspector, holds: Holds) -> Result<()> {
    let is_file = |role| matches!(role, Role::Input | Role::Output | Role::Intermediate);
    let files = case.command.args().filter(|arg| is_file(arg.role));
    let names: Vec<String> = files.map(|arg| arg.value().to_owned()).collect();
    for (number, old) in names.iter().enumerate() {
        if !has_secret(inspector, inspector.in_word(old)) {
            continue;
        }
        let new = if old == case.name() {
            format!("repro.{}", case.format.usual_extension())
        } else {
            format!("out{number}.bin")
        };
        let mut renamed = case.clone();
        let places = renamed.command.args_mut().filter(|it| is_file(it.role) && it.value() == old);
        places.for_each(|arg| arg.set_value(&new));
        adopt(case, renamed, holds)?;
    }
    Ok(())
}

/// The command as it is posted, where each program has a public name and no folder.
pub(super) fn with_public_programs(command: &Command, inspector: &Inspector) -> Command {
    let mut shown = command.clone();
    for (number, stage) in shown.stages.iter_mut().enumerate() {
        *stage = stage.without_library();
        stage.program = public_name(stage, number, inspector);
        // What `env` unsets is in the user's own environment only.
        stage.launcher = stage.has_wine().then(|| "wine".into()).into_iter().collect();
    }
    shown
}

fn public_name(stage: &Stage, number: usize, inspector: &Inspector) -> String {
    // A program that only stands in for another, as one of `--also` may, has borrowed its record.
    let words: Vec<String> = stage.args.iter().flat_map(|arg| arg.words().to_vec()).collect();
    let is_own = stage.compiler.is_embedded() || recognise(stage.name(), &words).is_known();
    let usual = stage.compiler.programs.first().filter(|_| is_own && stage.compiler.is_built_in());
    let mut names = [stage.name()].into_iter().chain(usual.map(String::as_str));
    match names.find(|name| !has_secret(inspector, inspector.in_program(name))) {
        Some(name) => name.to_owned(),
        None if number == 0 => COMPILER.into(),
        None => format!("{COMPILER}{}", number + 1),
    }
}

pub(super) fn is_stand_in(program: &str) -> bool {
    let number = program.strip_prefix(COMPILER);
    program == TEST_SCRIPT || number.is_some_and(|it| it.is_empty() || it.parse::<u8>().is_ok())
}

/// A command that is only quoted, and so cannot be checked: what is private in it is masked.
pub(super) fn masked(command: &Command, inspector: &Inspector) -> String {
    let word = |word: &String| inspector.quote(word, inspector.in_word(word));
    let stage = |stage: &Stage| {
        let variables = stage.env.iter().map(|(name, value)| {
            let name = inspector.quote(name, inspector.in_variable(name));
            format!("{name}={}", word(value))
        });
        let args = stage.args.iter().flat_map(|arg| arg.words()).map(word);
        variables.chain([stage.program.clone()]).chain(args).collect::<Vec<_>>().join(" ")
    };
    let stages: Vec<_> =
        with_public_programs(command, inspector).stages.iter().map(stage).collect();
    stages.join(" && ")
}
