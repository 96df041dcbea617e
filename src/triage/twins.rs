//! Finds the permutations that preprocess to the same text, so that only one of them is compiled.
//!
//! A twin takes over a verdict without a run. So commands are twins only where nothing but the text
//! can carry their macros to the compiler, and the compiler takes the branches that we take.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Mutex;

use oracles::command::{Command, Purpose};
use oracles::context;
use oracles::run::Outcome;

use super::TriageOptions;
use super::entry::{self, Entry};
use super::when::Macros;
use crate::case::{Case, Layout, Source};
use crate::output::digest;
use crate::problem::Input;
use crate::share::trapped;

/// One of a night's commands, with its entry before any run.
pub(super) type Listed = (Entry, Command);

/// For the index of each twin, that of the earlier command whose verdict it takes.
pub(super) fn find(commands: &[Listed], options: &TriageOptions) -> HashMap<usize, usize> {
    // A pattern, a script or a reference may look at more than the shader's text.
    if options.problem.goal().is_stated() || options.reference.is_some() {
        return HashMap::new();
    }
    let mut families: BTreeMap<_, Vec<&Listed>> = BTreeMap::new();
    // A command that is listed twice is meant to run twice.
    let mut seen = HashSet::new();
    for listed @ (entry, command) in commands {
        let has_flags_in_output = command.args_for(Purpose::DebugInformation).next().is_some();
        if !has_flags_in_output && seen.insert((&entry.family, &entry.macros)) {
            families.entry(&entry.family).or_default().push(listed);
        }
    }
    let members =
        Vec::from_iter(families.into_values().filter(|family| family.len() > 1).flatten());
    let mut classes: BTreeMap<_, Vec<(&Listed, BTreeSet<String>)>> = BTreeMap::new();
    for (&listed, expansion) in
        members.iter().zip(context().map(&members, |(_, command)| expand(command)))
    {
        let (entry, Some((text, undefined))) = (&listed.0, expansion) else { continue };
        // The compiler's own headers may read a macro with a reserved name.
        let reserved =
            Vec::from_iter(entry.macros.iter().filter(|(name, _)| name.starts_with('_')));
        let key = (&entry.family, text, reserved, options.suspects.runs_of(entry));
        classes.entry(key).or_default().push((listed, undefined));
    }
    let classes = Vec::from_iter(classes.into_values().filter(|class| class.len() > 1));
    let permuted: HashSet<&String> =
        commands.iter().flat_map(|(entry, _)| entry.macros.keys()).collect();
    let prober = Prober { options, permuted, asked: Mutex::default() };
    let twins = context().map(&classes, |class| {
        let indices = class.iter().map(|((entry, _), _)| entry.index);
        let pairs = indices.clone().skip(1).zip(indices.take(1).cycle());
        if prober.agrees(class) == Some(true) { pairs.collect() } else { Vec::new() }
    });
    twins.into_iter().flatten().collect()
}

/// The digest of a command's preprocessed text, and the macros that it has taken for undefined.
/// `None` if the compiler may see more than that text.
fn expand(command: &Command) -> Option<(String, BTreeSet<String>)> {
    let source = Source::load(command).ok()?;
    let [unit] = source.expansions()[..] else { return None };
    let undefined =
        unit.conditions.iter().flat_map(|condition| condition.undefined.iter().cloned());
    let is_whole = unit.missing.is_empty() && !unit.has_dubious_directive;
    is_whole.then(|| (digest(unit.text.as_bytes()), undefined.collect()))
}

/// Finds out whether compilers preprocess as we do.
struct Prober<'a> {
    options: &'a TriageOptions,
    /// The macros that any of the night's commands defines.
    permuted: HashSet<&'a String>,
    /// For a command without its input and macros, and some names: whether it defines none of them.
    asked: Mutex<HashMap<(String, Vec<String>), bool>>,
}

impl Prober<'_> {
    fn agrees(&self, class: &[(&Listed, BTreeSet<String>)]) -> Option<bool> {
        let (first, command) = class[0].0;
        let all: Vec<&Macros> = class.iter().map(|((entry, _), _)| &entry.macros).collect();
        let differs =
            |name: &&String| all.iter().any(|macros| macros.get(*name) != first.macros.get(*name));
        let differing: BTreeSet<&String> =
            all.iter().flat_map(|macros| macros.keys()).filter(differs).collect();
        let undefined: BTreeSet<&String> = class.iter().flat_map(|(_, names)| names).collect();
        let problem = self.options.problem_of(command).ok()?;
        let case = Case::new(&Source::load(command).ok()?, Layout::MacrosKept).ok()?;
        for program in problem.programs() {
            // A wrapper can read the flags itself, but only for a name that it has in it.
            if let Some(script) = script(&program) {
                let mut words =
                    script.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
                let is_named = |word: &str| {
                    differing
                        .iter()
                        .chain(&undefined)
                        .any(|name| word == *name || word.strip_prefix('D') == Some(name))
                };
                if words.any(is_named) {
                    return Some(false);
                }
            }
        }
        let mut commands = [command].into_iter().chain(&problem.criteria().reference);
        Some(commands.all(|command| {
            let mut case = Case::clone(&case);
            case.command = command.for_input_of(&case.command);
            case.command.rename_outputs("out");
            self.defines_none(&case, &undefined)
        }))
    }

    /// Whether a case's compiler defines none of these macros by itself.
    fn defines_none(&self, case: &Case, names: &BTreeSet<&String>) -> bool {
        let Some(mut printer) = case.command.preprocessing() else {
            // A compiler that cannot be asked is trusted only with the user's own macros.
            let is_guard = |name: &str| {
                !name.starts_with('_') && case.text().contains(&format!("define {name}"))
            };
            return names.iter().all(|name| self.permuted.contains(name) || is_guard(name));
        };
        printer.retain(|arg| arg.role != oracles::command::Role::Define);
        let names: Vec<String> = names.iter().map(|&name| name.clone()).collect();
        let key = (entry::family(&printer), names.clone());
        let asked = || self.asked.lock().expect("no holder panics");
        let known = asked().get(&key).copied();
        let answer = names.is_empty()
            || known.unwrap_or_else(|| {
                // Only GLSL's version bears on the answer.
                let version =
                    case.text().lines().find(|line| line.trim_start().starts_with("#version"));
                let bare = case.with(reducers::edit::Document::new(format!(
                    "{}\n",
                    version.unwrap_or_default()
                )));
                let run = self
                    .options
                    .problem
                    .run(&printer, Input::Case(&trapped(&bare, "ifdef", &names)));
                run.is_ok_and(|run| run.outcome == Outcome::Compiled)
            });
        asked().insert(key, answer);
        answer
    }
}

/// The text of a program that is a script.
fn script(program: &std::path::Path) -> Option<String> {
    let mut start = [0; 2];
    std::io::Read::read_exact(&mut std::fs::File::open(program).ok()?, &mut start).ok()?;
    let is_batch = program
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("bat") || end.eq_ignore_ascii_case("cmd"));
    (start == *b"#!" || is_batch).then(|| crate::output::read_text(program).ok())?
}
