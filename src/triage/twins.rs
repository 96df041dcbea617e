//! Finds the permutations that preprocess to the same text, so that only one of them is compiled.
//!
//! A twin takes over a verdict without a compile, so our own preprocessor only finds candidates. They
//! are twins if they differ only in macros that no file mentions, or if the compiler's preprocessor agrees.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use oracles::command::{Command, Purpose, Role};
use oracles::context;
use oracles::run::Outcome;

use super::TriageOptions;
use super::entry::Entry;
use super::when::Macros;
use crate::case::{Case, Layout, Source};
use crate::output::{digest, read_text};
use crate::problem::{Input, Problem};
use crate::progress::Progress;

/// One of a night's commands, with its entry before any run.
pub(super) type Listed = (Entry, Command);

/// What our own preprocessor makes of a command.
struct Expansion {
    problem: Problem,
    /// The digest of the text, and of the macros that may reach the compiler in another way.
    text: String,
    /// The command's macros that the shader could read.
    mentioned: Macros,
    /// For a compiler that cannot print its own text, the macros that conditions have taken for
    /// undefined. `None` if it may preprocess otherwise than we do.
    undefined: Option<Vec<String>>,
}

/// For the index of each twin, that of the earlier command whose verdict it takes.
pub(super) fn find(
    commands: &[Listed],
    options: &TriageOptions,
    progress: &Progress,
) -> HashMap<usize, usize> {
    // A pattern, a script or a reference with flags of its own may look at more than the shader's text.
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
    let permuted: HashSet<&String> =
        members.iter().flat_map(|(entry, _)| entry.macros.keys()).collect();
    let expansions = context().map(&members, |listed| {
        progress.status("comparing permutations");
        expand(listed, &permuted, options)
    });
    // The candidates, and among each of those the commands that mention the same macros.
    let mut classes: BTreeMap<_, BTreeMap<&Macros, (&Expansion, Vec<usize>)>> = BTreeMap::new();
    for ((entry, _), expansion) in members.iter().zip(&expansions) {
        let Some(expansion) = expansion else { continue };
        let class = classes
            .entry((&entry.family, &expansion.text, options.suspects.runs_of(entry)))
            .or_default();
        class.entry(&expansion.mentioned).or_insert((expansion, Vec::new())).1.push(entry.index);
    }
    let sets = classes
        .values()
        .enumerate()
        .flat_map(|(number, class)| class.values().map(move |set| (number, class.len(), set)));
    let sets = Vec::from_iter(sets);
    let views = context().map(&sets, |&(_, count, (expansion, _))| {
        (count > 1).then(|| compilers_view(expansion)).flatten()
    });
    let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for ((number, _, (_, indices)), view) in sets.into_iter().zip(views) {
        alike.entry((number, view.ok_or(indices[0]))).or_default().extend(indices);
    }
    let twins = |indices: Vec<usize>| {
        let first = indices.iter().copied().min().unwrap_or_default();
        indices.into_iter().filter(move |&index| index != first).map(move |index| (index, first))
    };
    alike.into_values().flat_map(twins).collect()
}

/// `permuted` are the macros that any of the night's permutations defines.
fn expand(
    (entry, command): &Listed,
    permuted: &HashSet<&String>,
    options: &TriageOptions,
) -> Option<Expansion> {
    let (source, problem) = (Source::load(command).ok()?, options.problem_of(command).ok()?);
    let ([unit], kept) = (&source.expansions()[..], Case::new(&source, Layout::MacrosKept).ok()?)
    else {
        return None;
    };
    let scripts =
        String::from_iter(problem.programs().iter().filter_map(|program| script(program)));
    let in_scripts = words(&scripts);
    // A wrapper can read a flag whose name it has, and the compiler's own headers a reserved name.
    let is_exposed = |name: &str| {
        name.starts_with('_')
            || in_scripts.contains(name)
            || in_scripts.contains(&*format!("D{name}"))
    };
    let exposed = Vec::from_iter(entry.macros.iter().filter(|(name, _)| is_exposed(name)));
    let flags = command.args().filter(|arg| arg.role != Role::Define).map(|arg| arg.value());
    let others = Vec::from_iter(flags.chain(entry.macros.values().map(String::as_str))).join(" ");
    let (text, mut in_shader) = (kept.text(), words(kept.text()));
    // The pasted text has joined continued lines, but lacks `#line` and what an `#include` expands.
    in_shader.extend(source.files.iter().flat_map(|file| words(&file.text)).chain(words(&others)));
    let (has_unread_file, pastes) = (text.contains("#include"), text.contains("##"));
    let may_be_read = |name: &str| {
        let is_word = |length| name.get(..length).is_some_and(|start| in_shader.contains(start));
        has_unread_file || is_word(name.len()) || pastes && (1..name.len()).any(is_word)
    };
    let mut mentioned = entry.macros.clone();
    mentioned.retain(|name, _| may_be_read(name));
    let undefined = Vec::from_iter(
        unit.conditions.iter().flat_map(|condition| condition.undefined.iter().cloned()),
    );
    let is_users = |name: &String| {
        !is_exposed(name) && (permuted.contains(name) || text.contains(&format!("define {name}")))
    };
    let is_sure =
        unit.missing.is_empty() && !unit.has_dubious_directive && undefined.iter().all(is_users);
    Some(Expansion {
        text: digest(format!("{exposed:?} {}", unit.text).as_bytes()),
        mentioned,
        undefined: is_sure.then_some(undefined),
        problem,
    })
}

/// Stands for what a command's compilers get to see after preprocessing. `None` if that is not known.
fn compilers_view(Expansion { problem, undefined, .. }: &Expansion) -> Option<Vec<String>> {
    let view = |command: &Command| {
        let Some(printer) = command.preprocessing() else {
            return Some(undefined.as_ref()?.join(" "));
        };
        let run = problem
            .run(&printer, Input::Original)
            .ok()
            .filter(|run| run.outcome == Outcome::Compiled)?;
        let printed = run.log.clone() + &run.product(oracles::text::decode);
        // Line markers have the paths of the run's own folder.
        let code =
            printed.lines().filter(|line| !oracles::pattern!(r"^#(?:line)? [0-9]").is_match(line));
        Some(digest(Vec::from_iter(code).join("\n").as_bytes()))
    };
    [problem.command()].into_iter().chain(&problem.criteria().reference).map(view).collect()
}

fn words(text: &str) -> HashSet<&str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect()
}

/// The text of a program that is a script.
fn script(program: &Path) -> Option<String> {
    let mut start = [0; 2];
    std::io::Read::read_exact(&mut std::fs::File::open(program).ok()?, &mut start).ok()?;
    let is_batch = program
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("bat") || end.eq_ignore_ascii_case("cmd"));
    (start == *b"#!" || is_batch).then(|| read_text(program).ok())?
}
