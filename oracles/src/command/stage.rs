//! One program of a command, with its words grouped into arguments that each have a role.

use std::path::{Path, PathBuf};

use std::time::Duration;

use super::Command;
use super::launcher::{self, Prefix, is_wine};
use super::paths::{Translator, file_name};
use crate::compiler::{self, Compiler, Purpose, Role, Takes};
use crate::dxc;
use crate::error::{Error, Result, cannot};
use crate::extension::Content;
use crate::process::{self, Process};
use crate::text::decode;

/// As the program of an embedded stage, this name means the running executable.
pub(super) const SELF: &str = "shaderbug";

const VERSION_LIMIT: Duration = Duration::from_secs(10);

/// A flag with its values, or a file's name: words that stay or go together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arg {
    pub role: Role,
    words: Vec<String>,
    /// Where the value starts in the last word.
    value_at: usize,
    purposes: Vec<Purpose>,
}

impl Arg {
    fn new(role: Role, words: &[String], value_at: usize) -> Arg {
        Arg { role, words: words.to_vec(), value_at, purposes: Vec::new() }
    }

    pub fn is_for(&self, purpose: Purpose) -> bool {
        self.purposes.contains(&purpose)
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// The last value, without its flag. A flag that has no value gives itself.
    pub fn value(&self) -> &str {
        self.words.last().and_then(|word| word.get(self.value_at..)).unwrap_or_default()
    }

    pub fn set_value(&mut self, value: &str) {
        if let Some(word) = self.words.last_mut() {
            word.replace_range(self.value_at.., value);
        }
    }

    /// Whether the argument is a flag with a value.
    pub fn has_value(&self) -> bool {
        self.words.len() > 1 || self.value_at > 0
    }

    /// Changes the value. If the role is unknown, each word and each side of an `=` may be a value.
    pub fn map_values(&mut self, mut change: impl FnMut(&str) -> String) {
        if let (Role::Other, [others @ .., last]) = (self.role, &mut self.words[..]) {
            others.iter_mut().for_each(|word| *word = change(word));
            let flag = change(&last[..self.value_at]);
            last.replace_range(..self.value_at, &flag);
            self.value_at = flag.len();
        }
        let value = change(self.value());
        self.set_value(&value);
    }

    /// The flag without its value and its leading dashes or slash. Empty for a file's name.
    pub fn flag(&self) -> &str {
        let flag = match self.words.as_slice() {
            [word] if self.value_at > 0 => &word[..self.value_at],
            [word] if matches!(self.role, Role::Input | Role::Linked | Role::Intermediate) => {
                &word[..0]
            }
            words => words.first().map_or("", String::as_str),
        };
        flag.trim_start_matches(['-', '/']).trim_end_matches('=')
    }

    /// Whether the value names a file, and not stdout or a device.
    pub(crate) fn names_a_file(&self) -> bool {
        let value = self.value();
        let is_device = ["/dev/null", "/dev/stdout", "/dev/stderr"].contains(&value);
        !(value == "-" || is_device || value.eq_ignore_ascii_case("nul"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stage {
    /// The `NAME=value` words before the program.
    pub env: Vec<(String, String)>,
    /// The words that start the program: `env -u NAME`, and Wine.
    pub launcher: Vec<String>,
    pub program: String,
    pub compiler: &'static Compiler,
    pub args: Vec<Arg>,
}

impl Stage {
    /// `earlier` holds the stages before this one.
    pub(super) fn parse(words: &[String], earlier: &Command, hint: Option<&Path>) -> Result<Stage> {
        let (Prefix { env, launcher }, words) = launcher::split(words)?;
        let Some((program, words)) = words.split_first() else {
            return Err(Error::BadCommand("a stage of the command names no program".into()));
        };
        let compiler = compiler::recognise(file_name(program), words);
        let mut items = scan(words, compiler, &earlier.folder);
        let wine_prefix = env.iter().rfind(|(name, _)| name == "WINEPREFIX");
        let wine_prefix = wine_prefix.map(|(_, value)| value.as_str());
        let translator = Translator { folder: &earlier.folder, wine_prefix };
        let program = translator.path(program);
        let is_for_windows = is_windows_program(&launcher, &program);
        items.iter_mut().for_each(|item| item.translate(&translator, is_for_windows));
        let hint = hint.map(|hint| PathBuf::from(translator.path(&hint.to_string_lossy())));
        mark_files(&mut items, compiler, earlier, hint.as_deref());
        if !compiler.is_known() {
            mark_positional_output(&mut items, &earlier.folder);
        }
        mark_linked(&mut items, compiler);
        let mut args = group(items, compiler);
        let names_source =
            |arg: &Arg| compiler.source_entry_flags.iter().any(|it| it == arg.flag());
        if args.iter().any(names_source) {
            for arg in args.iter_mut().filter(|arg| arg.role == Role::Entry && !names_source(arg)) {
                arg.role = Role::Other;
            }
        }
        Ok(Stage { env, launcher, program, compiler, args })
    }

    /// Adds arguments, read by this compiler's rules. They go before a `--`, if there is one.
    pub fn push(&mut self, words: &[impl AsRef<str>]) {
        let words: Vec<String> = words.iter().map(|word| word.as_ref().to_owned()).collect();
        let at = self.args.iter().position(|arg| arg.words == ["--"]).unwrap_or(self.args.len());
        self.args.splice(at..at, group(scan(&words, self.compiler, Path::new("")), self.compiler));
    }

    /// The arguments that choose the language, the target or the passes, besides the profile.
    pub fn kept_flags(&self) -> impl Iterator<Item = &Arg> {
        let is_listed = |arg: &Arg| self.compiler.kept_flags.iter().any(|flag| flag == arg.flag());
        self.args.iter().filter(move |arg| arg.role == Role::Other && is_listed(arg))
    }

    /// The last argument for a purpose, which is the one that counts.
    pub fn last_for(&self, purpose: Purpose) -> Option<&Arg> {
        self.args.iter().rfind(|arg| arg.is_for(purpose))
    }

    /// The program, then its arguments.
    pub fn words(&self) -> Vec<String> {
        [&self.program].into_iter().chain(self.args.iter().flat_map(Arg::words)).cloned().collect()
    }

    /// The program without its folder.
    pub fn name(&self) -> &str {
        file_name(&self.program)
    }

    /// What the program says its version is. A program that we do not know is not asked.
    pub fn version(&self, folder: &Path) -> Option<String> {
        let compiler =
            if self.is_library() { compiler::recognise("dxc", &[]) } else { self.compiler };
        let flags = Some(&compiler.version).filter(|flags| !flags.is_empty())?;
        let process = self.process(folder).ok()?.args(flags).timeout(VERSION_LIMIT);
        let finished = process.run().ok()?;
        let said = decode(&finished.stdout) + &decode(&finished.stderr);
        let mut numbered =
            said.lines().filter(|line| line.contains(|it: char| it.is_ascii_digit()));
        numbered.next().map(|line| line.trim().to_owned())
    }

    /// Whether the stage runs a Windows program, on whichever system.
    pub(crate) fn is_for_windows(&self) -> bool {
        is_windows_program(&self.launcher, &self.program)
    }

    /// Whether Wine is the stage's launcher, or loads the stage's library.
    pub fn has_wine(&self) -> bool {
        self.launcher.iter().any(|word| is_wine(word)) || dxc::needs_wine(&self.program)
    }

    /// The launcher and the program with their variables, but without the arguments.
    pub fn process(&self, folder: &Path) -> Result<Process> {
        self.process_at(self.program_path(folder)?, folder)
    }

    /// The stage's process without its arguments, for a caller that has found the program already.
    pub(crate) fn process_at(&self, program: PathBuf, folder: &Path) -> Result<Process> {
        if self.is_library() {
            return self.host_process(&program, folder);
        }
        let wine = self.launcher.iter().find(|word| is_wine(word)).map(|wine| {
            process::find(wine, folder).ok_or_else(|| Error::NoSuchProgram(wine.clone()))
        });
        let wine = wine.transpose()?;
        let mut process = Process::new(wine.as_ref().unwrap_or(&program));
        for pair in self.launcher.windows(2).filter(|pair| pair[0] == "-u") {
            process = process.env_remove(&pair[1]);
        }
        for (name, value) in &self.env {
            process = process.env(name, value);
        }
        Ok(if wine.is_some() { process.running_wine().arg(program) } else { process })
    }

    /// The file that `program` would name in this stage's place.
    pub fn find(&self, program: &str, folder: &Path) -> Option<PathBuf> {
        process::find_as(
            program,
            folder,
            cfg!(windows) || self.has_wine() || crate::extension::is_library(program),
        )
    }

    pub fn program_path(&self, folder: &Path) -> Result<PathBuf> {
        if self.compiler.is_embedded() && self.program == SELF {
            if !cfg!(feature = "embedded") {
                return Err(Error::NotEmbedded);
            }
            return std::env::current_exe().map_err(cannot("find shaderbug's own executable"));
        }
        self.find(&self.program, folder).ok_or_else(|| Error::NoSuchProgram(self.program.clone()))
    }
}

fn is_windows_program(launcher: &[String], program: &str) -> bool {
    cfg!(windows)
        || launcher.iter().any(|word| is_wine(word))
        || program.to_ascii_lowercase().ends_with(".exe")
        || dxc::needs_wine(program)
}

fn is_source(word: &str) -> bool {
    Content::of(word).is_some_and(Content::is_source)
}

enum Item {
    Known(Arg),
    /// A flag that the record does not list. The words after it may be its values.
    Flag(String),
    Word(String),
}

impl Item {
    /// Writes the item's Windows paths as this system does. A word of unknown meaning changes only
    /// if it then names a file, or if a Windows program might take it for one.
    fn translate(&mut self, translator: &Translator, is_for_windows: bool) {
        let unknown = |word: &str| match translator.path(word) {
            _ if is_for_windows => translator.word(word),
            path if is_source(&path) || translator.folder.join(&path).exists() => path,
            _ => word.to_owned(),
        };
        match self {
            Item::Known(arg) => match arg.role {
                Role::SystemPath if is_for_windows => {}
                Role::Entry | Role::Profile | Role::Define | Role::Mode => {}
                Role::Other => arg.map_values(unknown),
                _ => arg.map_values(|path| translator.path(path)),
            },
            Item::Flag(word) | Item::Word(word) => *word = unknown(word),
        }
    }
}

fn scan(words: &[String], compiler: &Compiler, folder: &Path) -> Vec<Item> {
    let mut items = Vec::new();
    let mut rest = words;
    while let Some(word) = rest.first() {
        if word == "--" {
            items.push(Item::Known(Arg::new(Role::Mode, &rest[..1], 0)));
            items.extend(rest[1..].iter().cloned().map(Item::Word));
            break;
        }
        // `/Data/x.hlsl` is a path, though it starts like a definition.
        let is_path = || folder.join(word).is_file() || (is_source(word) && !word.contains('='));
        let dashed = match word.strip_prefix('/') {
            Some(flag) if compiler.slash_flags && !is_path() => format!("-{flag}"),
            _ => word.clone(),
        };
        let known = known_flag(&dashed, rest, compiler);
        rest = &rest[known.as_ref().map_or(1, |arg| arg.words.len())..];
        items.push(match known {
            Some(arg) => Item::Known(arg),
            None if dashed.starts_with('-') => Item::Flag(word.clone()),
            None => Item::Word(word.clone()),
        });
    }
    items
}

/// The argument that `words` starts with, if the record lists it. `dashed` is its first word.
fn known_flag(dashed: &str, words: &[String], compiler: &Compiler) -> Option<Arg> {
    let spellings = || {
        let flags = compiler.flags.iter();
        flags.flat_map(|flag| flag.names.split(' ').map(|name| (name, flag.role, flag.takes)))
    };
    if let Some((_, role, takes)) = spellings().find(|&(name, ..)| name == dashed) {
        let count = if takes == Takes::Nothing { 1 } else { 2 };
        return Some(Arg::new(role, words.get(..count)?, 0));
    }
    spellings().find_map(|(name, role, takes)| {
        let value = match takes {
            Takes::Nothing => return None,
            Takes::Value => dashed.strip_prefix(name)?.strip_prefix('=')?,
            Takes::Attached => dashed.strip_prefix(name)?,
        };
        Some(Arg::new(role, &words[..1], dashed.len() - value.len()))
    })
}

/// Finds the input among the bare words, and the files that earlier stages wrote.
fn mark_files(items: &mut [Item], compiler: &Compiler, earlier: &Command, hint: Option<&Path>) {
    let path = |word: &str| earlier.folder.join(word);
    let mut bare = Vec::new();
    for (index, item) in items.iter_mut().enumerate() {
        let Item::Word(word) = item else { continue };
        let written = |word: &str| earlier.values(Role::Output).find(|it| path(it) == path(word));
        if word.split(';').any(|part| written(part).is_some()) {
            let as_written = super::map_list(word, |part| written(part).unwrap_or(part).to_owned());
            *item = Item::Known(Arg::new(Role::Intermediate, &[as_written], 0));
        } else {
            bare.push((index, word.clone()));
        }
    }
    let first = |test: &dyn Fn(&str) -> bool| bare.iter().find(|(_, word)| test(word));
    let guess = || {
        first(&is_source)
            .or_else(|| first(&|word| Content::of(word).is_some_and(Content::is_ir)))
            .or_else(|| first(&|word| compiler.is_known() && path(word).is_file()))
            .or_else(|| first(&|word| compiler.is_known() && word.contains('.')))
    };
    let Some(input) = earlier.input_path().or(hint.map(|hint| earlier.folder.join(hint))) else {
        return mark(items, guess(), Role::Input);
    };
    let real = input.canonicalize().ok();
    let is_input = |word: &str| {
        path(word) == input || (real.is_some() && path(word).canonicalize().ok() == real)
    };
    if let Some(found) = first(&is_input) {
        return mark(items, Some(found), Role::Input);
    }
    if earlier.input().is_some() {
        // The stage reads a file that an earlier stage writes without being asked to.
        if compiler.is_known() && earlier.values(Role::Output).next().is_none() {
            mark(items, guess(), Role::Intermediate);
        } else if compiler.is_known() {
            // The stage compiles another shader, which a later stage links with the input.
            mark(items, first(&|word| is_source(word) && path(word).is_file()), Role::Linked);
        }
        return;
    }
    // An unknown compiler may take its input as `--source=FILE`.
    for item in items {
        if let Item::Flag(word) = item
            && let Some((flag, value)) = word.split_once('=')
            && is_input(value)
        {
            *item = Item::Known(Arg::new(Role::Input, std::slice::from_ref(word), flag.len() + 1));
        }
    }
}

/// Finds an output with no flag, as in `naga a.wgsl a.spv`. A file that exists may be a second
/// input, unless it is SPIR-V.
fn mark_positional_output(items: &mut [Item], folder: &Path) {
    let [.., Item::Known(input), Item::Word(last)] = &*items else { return };
    let is_output = match Content::of(last) {
        Some(Content::SpirvBinary) if is_source(input.value()) => true,
        content => content.is_some_and(|it| it != Content::Program) && !folder.join(last).exists(),
    };
    if input.role == Role::Input && is_output {
        let output = (items.len() - 1, last.clone());
        mark(items, Some(&output), Role::Output);
    }
}

/// Finds the other shaders of a stage that has the input.
fn mark_linked(items: &mut [Item], compiler: &Compiler) {
    let has_input =
        items.iter().any(|item| matches!(item, Item::Known(arg) if arg.role == Role::Input));
    for item in items.iter_mut().filter(|_| has_input && compiler.links_inputs) {
        if let Item::Word(word) = item
            && (compiler.linked_extension(word).is_some()
                || matches!(
                    Content::of(word),
                    Some(Content::Hlsl | Content::Glsl | Content::GlslStage | Content::Slang)
                ))
        {
            *item = Item::Known(Arg::new(Role::Linked, std::slice::from_ref(word), 0));
        }
    }
}

fn mark(items: &mut [Item], found: Option<&(usize, String)>, role: Role) {
    if let Some((index, word)) = found {
        items[*index] = Item::Known(Arg::new(role, std::slice::from_ref(word), 0));
    }
}

/// Gives each unlisted flag the bare words that follow it.
fn group(items: Vec<Item>, compiler: &Compiler) -> Vec<Arg> {
    let mut args: Vec<Arg> = Vec::new();
    let mut takes_more = false;
    for item in items {
        match (item, args.last_mut()) {
            (Item::Word(word), Some(flag)) if takes_more => flag.words.push(word),
            (Item::Word(word), _) => args.push(Arg::new(Role::Other, &[word], 0)),
            (Item::Flag(word), _) => {
                let value_at = word.find('=').map_or(0, |at| at + 1);
                takes_more = value_at == 0;
                args.push(Arg::new(Role::Other, &[word], value_at));
            }
            (Item::Known(arg), _) => {
                takes_more = false;
                args.push(arg);
            }
        }
    }
    args.iter_mut().for_each(|arg| arg.purposes = compiler.purposes_of(arg.flag()));
    args
}
