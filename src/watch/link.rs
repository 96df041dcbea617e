//! Being called through a link or a copy that has a compiler's name.

use std::env;
use std::path::{Path, PathBuf};

use super::{DEFAULT_MEGABYTES, NOT_FOUND, Watch, fail};
use crate::output::read_text;
use crate::spool::Spool;

/// The job, if this process was started under a compiler's name. People rename the program for
/// other reasons too, so the name must be a known compiler's, or lead to another program.
pub(crate) fn as_compiler(is_subcommand: fn(&str) -> bool) -> Option<Watch> {
    let mut words = env::args_os().peekable();
    let called = PathBuf::from(words.next()?);
    let name = called.file_name()?.to_string_lossy();
    if name.to_ascii_lowercase().starts_with("shaderbug") {
        return None;
    }
    let own = own_path(&called)?;
    let file = read_text(&own.with_added_extension("watch")).ok();
    let in_file = |key: &str| {
        let mut pairs = file.as_ref()?.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(it, _)| it.trim() == key).map(|(_, value)| value.trim().trim_matches('"'))
    };
    let beside = |path: &str| own.with_file_name("").join(path);
    let spool = env::var_os("SHADERBUG_SPOOL").filter(|it| !it.is_empty()).map(PathBuf::from);
    let spool = spool.or_else(|| in_file("spool").map(beside));
    let size = env::var("SHADERBUG_MAX_SIZE").ok().or(in_file("max-size").map(str::to_owned));
    let compiler = in_file("compiler").map(beside).or_else(|| next_on_path(&own));
    let is_for_us = words.peek().and_then(|word| word.to_str()).is_some_and(is_subcommand);
    let is_set_up = file.is_some() || compiler.is_some() && !is_for_us;
    if !is_set_up && !oracles::compiler::recognise(&name, &[]).is_known() {
        return None;
    }
    let Some(compiler) = compiler.filter(|it| !is_same_file(it, &own)) else {
        let hint = format!("name it as `compiler = PATH` in {}.watch", own.display());
        fail(&format!("the real {name} does not follow this one on PATH; {hint}"), NOT_FOUND)
    };
    Some(Watch {
        spool: spool.map(Spool),
        megabytes: size.and_then(|it| it.parse().ok()).unwrap_or(DEFAULT_MEGABYTES),
        program: compiler.into(),
        args: words.collect(),
    })
}

/// The link or the copy itself, which `current_exe` would see through if it is a link.
fn own_path(called: &Path) -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    if program.file_stem() == called.file_stem() {
        return Some(program);
    }
    let found = oracles::process::find(called.to_str()?, &env::current_dir().ok()?);
    // A caller can give any name, or have searched a PATH that it did not hand on.
    let found = found.filter(|it| is_same_file(it, &program));
    Some(found.unwrap_or(program.with_file_name(called.file_name()?)))
}

/// Only later folders count, so that two copies never call each other for ever.
fn next_on_path(own: &Path) -> Option<PathBuf> {
    let (name, home) = (own.file_name()?, own.parent()?);
    let mut programs: Vec<(PathBuf, PathBuf)> = Vec::new();
    for folder in env::split_paths(&env::var_os("PATH")?) {
        let path = Path::new(".").join(folder).join(name);
        if path.is_file()
            && let Ok(real) = path.parent()?.canonicalize()
            && programs.iter().all(|(_, seen)| *seen != real)
        {
            programs.push((path, real));
        }
    }
    let home = home.canonicalize().ok()?;
    let start = programs.iter().position(|(_, folder)| *folder == home).map_or(0, |at| at + 1);
    let program = env::current_exe().ok()?;
    programs.drain(start..).map(|(path, _)| path).find(|path| !is_same_file(path, &program))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
