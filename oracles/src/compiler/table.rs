//! Reads the records, and finds the one that a program belongs to.

use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;
use toml::{Table, Value};

use super::Compiler;
use crate::dxc;
use crate::error::{Error, Result, cannot};
use crate::text::decode;

const BUILT_IN_TEXT: &str = include_str!("built_in.toml");
/// The keys that say which programs a record is for. `like` does not take them over.
const OWN_KEYS: [&str; 5] = ["name", "programs", "first_argument", "recognised_by", "guessed_by"];

static BUILT_IN: LazyLock<Records> =
    LazyLock::new(|| read(BUILT_IN_TEXT, &[]).expect("the built-in records are well formed"));
static USERS: OnceLock<Vec<Compiler>> = OnceLock::new();

/// Each record, and its keys with those that it took over.
type Records = Vec<(Compiler, Table)>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    compiler: Vec<Table>,
}

/// Adds the records in the `shaderbug.toml` of the current folder, or the nearest above it. They
/// come before the built-in records. Only the first call counts.
pub fn add_users() -> Result<()> {
    let here = std::env::current_dir().map_err(cannot("find the current folder"))?;
    let nearest = here.ancestors().map(|it| it.join("shaderbug.toml")).find(|it| it.is_file());
    let Some(path) = &nearest else { return Ok(()) };
    let bytes = std::fs::read(path).map_err(cannot(format!("read {}", path.display())))?;
    let bad = |cause: String| Error::BadRecord { file: path.display().to_string(), cause };
    let mut users = Vec::new();
    for (mut compiler, _) in read(&decode(&bytes), &BUILT_IN).map_err(bad)? {
        let macros = compiler.macros.iter().map(|rule| rule.check());
        for checked in macros.chain(compiler.languages.iter().map(|rule| rule.check())) {
            checked.map_err(|error| bad(format!("compiler `{}`: {error}", compiler.name)))?;
        }
        compiler.is_users = true;
        users.push(compiler);
    }
    USERS.get_or_init(|| users);
    Ok(())
}

fn read(text: &str, built_in: &[(Compiler, Table)]) -> std::result::Result<Records, String> {
    let document: Document = toml::from_str(text).map_err(|error| error.to_string())?;
    let mut records = Records::new();
    for mut own in document.compiler {
        let name = own.get("name").and_then(Value::as_str).ok_or("a compiler has no `name`")?;
        let name = name.to_owned();
        let explain = |cause: &str| format!("compiler `{name}`: {}", cause.trim_end());
        let find = |name: &str| records.iter().chain(built_in).find(|(it, _)| it.name == name);
        if find(&name).is_some() {
            return Err(explain("that name is taken"));
        }
        let bases = own.remove("like").map_or(Ok(Vec::<String>::new()), Value::try_into);
        let mut keys = Table::new();
        for base in bases.map_err(|_| explain("`like` takes a list of names"))? {
            let (_, base) = find(&base).ok_or(explain(&format!("no compiler is called {base}")))?;
            let mut base = base.clone();
            base.retain(|key, _| !OWN_KEYS.contains(&key));
            overlay(&mut keys, base);
        }
        overlay(&mut keys, own);
        let compiler = keys.clone().try_into().map_err(|error| explain(&error.to_string()))?;
        records.push((compiler, keys));
    }
    Ok(records)
}

/// A later value replaces an earlier one, except in three keys: the first flag that fits wins,
/// and so do the last macro of a name and the last list for a purpose.
fn overlay(keys: &mut Table, later: Table) {
    for (key, value) in later {
        match (key.as_str(), keys.get_mut(&key), value) {
            ("flags", Some(Value::Array(all)), Value::Array(more)) => drop(all.splice(..0, more)),
            ("macros", Some(Value::Array(all)), Value::Array(more)) => all.extend(more),
            ("purposes", Some(Value::Table(all)), Value::Table(more)) => all.extend(more),
            (.., value) => drop(keys.insert(key, value)),
        }
    }
}

/// Whether any compiler that has a record may define this macro by itself.
pub fn is_predefined_by_any(name: &str) -> bool {
    let built_in = BUILT_IN.iter().map(|(compiler, _)| compiler);
    USERS.get().into_iter().flatten().chain(built_in).any(|compiler| compiler.may_predefine(name))
}

/// The record for a program's file name and its arguments.
pub fn recognise(program: &str, args: &[String]) -> &'static Compiler {
    let built_in = || BUILT_IN.iter().map(|(compiler, _)| compiler);
    let hosted = dxc::stands_for(program, args).map(dxc::Program::name);
    let program = program.to_ascii_lowercase();
    let program = program.trim_end_matches(".exe");
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || "-._".contains(c));
    let is_named = |compiler: &&Compiler| {
        let is_ours = |known: &String| {
            let known = known.to_ascii_lowercase();
            [program, unversioned].contains(&known.trim_end_matches(".exe"))
        };
        compiler.programs.iter().any(is_ours)
            && compiler.first_argument.as_ref().is_none_or(|word| args.first() == Some(word))
    };
    let is_told =
        |compiler: &&Compiler| args.iter().any(|arg| compiler.recognised_by.contains(arg));
    let is_guessed = |compiler: &&Compiler| has_profile(args, &compiler.guessed_by);
    (USERS.get().into_iter().flatten().find(|compiler| is_named(compiler) || is_told(compiler)))
        .or_else(|| built_in().find(|compiler| Some(&*compiler.name) == hosted))
        .or_else(|| built_in().find(is_told))
        .or_else(|| built_in().find(is_named))
        .or_else(|| built_in().find(is_guessed))
        .unwrap_or(&BUILT_IN[0].0)
}

/// Whether one of `flags` has a value such as `cs_6_0`.
fn has_profile(args: &[String], flags: &[String]) -> bool {
    let is_profile = |word: &str| matches!(word.split('_').collect::<Vec<_>>()[..], [_, major, _] if major.parse::<u8>().is_ok());
    args.iter().enumerate().any(|(at, word)| {
        match flags.iter().find_map(|flag| word.strip_prefix(flag)) {
            Some("") => args.get(at + 1).is_some_and(|next| is_profile(next)),
            Some(rest) => is_profile(rest),
            None => false,
        }
    })
}
