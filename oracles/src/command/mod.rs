//! A compiler's command line as data that can be edited and printed. Runs nothing.

mod launcher;
mod library;
mod paste;
mod paths;
mod script;
mod stage;
mod variants;
mod words;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::compiler::Compiler;
pub use crate::compiler::{Purpose, Role};
use crate::error::{Error, Result, cannot};
use crate::extension::Content;
pub use paste::split;
pub use script::quote;
pub use stage::{Arg, Stage};

/// One or more programs joined by `&&`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "words::Words", try_from = "words::Words")]
pub struct Command {
    pub stages: Vec<Stage>,
    /// The absolute folder in which relative paths start.
    pub folder: PathBuf,
}

impl Command {
    /// Reads a command as users paste it: as words or one string, with `&&`, `@file` and
    /// `NAME=value`, behind a prompt, among its output, or as the name of clang's crash script.
    /// `input` names the input file where the command leaves a doubt.
    /// Neither the program nor its input need exist yet.
    pub fn parse(words: &[String], folder: &Path, input: Option<&Path>) -> Result<Command> {
        let folder = std::path::absolute(folder.join("."))
            .map_err(cannot("find the current folder"))?
            .components()
            .collect();
        let (folder, stage_words) = paste::stages(words, folder, input)?;
        Command::of_stages(stage_words, folder, input)
    }

    fn of_stages(
        stage_words: Vec<Vec<String>>,
        folder: PathBuf,
        input: Option<&Path>,
    ) -> Result<Command> {
        let mut command = Command { stages: Vec::new(), folder };
        for words in stage_words {
            let stage = Stage::parse(&words, &command, input)?;
            command.stages.push(stage);
        }
        match input {
            Some(input) if command.input().is_none() => {
                Err(Error::BadCommand(format!("the command does not name {}", input.display())))
            }
            _ => Ok(command),
        }
    }

    /// `shaderbug compile WORDS`, run by this very program.
    pub fn embedded(dxc_words: &[String], folder: &Path) -> Result<Command> {
        let start = [stage::SELF, "compile"].map(String::from);
        Command::parse(&[&start, dxc_words].concat(), folder, None)
    }

    /// Whether the input and every program exist.
    pub fn verify(&self) -> Result<()> {
        self.verify_input().and_then(|()| self.verify_programs())
    }

    pub fn verify_programs(&self) -> Result<()> {
        self.stages.iter().try_for_each(|stage| stage.program_path(&self.folder).map(drop))
    }

    pub fn verify_input(&self) -> Result<()> {
        let input = self.input().ok_or_else(|| {
            Error::BadCommand(
                "cannot tell which argument is the input file; name it before `--` too".into(),
            )
        })?;
        if self.folder.join(input).is_file() {
            Ok(())
        } else {
            Err(Error::NoSuchFile(input.to_owned()))
        }
    }

    /// The first stage's compiler.
    pub fn compiler(&self) -> &'static Compiler {
        self.stages[0].compiler
    }

    /// The command with `from` replaced by `to` in every word, and in its folder.
    #[must_use]
    pub fn replacing(&self, from: &str, to: &str) -> Command {
        let mut command = self.clone();
        command.folder = self.folder.to_string_lossy().replace(from, to).into();
        for stage in &mut command.stages {
            stage.program = stage.program.replace(from, to);
            stage.env.iter_mut().for_each(|(_, value)| *value = value.replace(from, to));
            stage.args.iter_mut().for_each(|arg| arg.map_values(|value| value.replace(from, to)));
        }
        command
    }

    pub fn args(&self) -> impl Iterator<Item = &Arg> {
        self.stages.iter().flat_map(|stage| &stage.args)
    }

    pub fn args_mut(&mut self) -> impl Iterator<Item = &mut Arg> {
        self.stages.iter_mut().flat_map(|stage| &mut stage.args)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Arg) -> bool) {
        for stage in &mut self.stages {
            stage.args.retain(&mut keep);
        }
    }

    /// The values of the arguments that have this role, in order.
    pub fn values(&self, role: Role) -> impl Iterator<Item = &str> {
        self.args().filter(move |arg| arg.role == role).map(Arg::value)
    }

    /// The arguments that are for this purpose, in order.
    pub fn args_for(&self, purpose: Purpose) -> impl Iterator<Item = &Arg> {
        self.args().filter(move |arg| arg.is_for(purpose))
    }

    pub fn input(&self) -> Option<&str> {
        self.values(Role::Input).next()
    }

    pub fn input_path(&self) -> Option<PathBuf> {
        self.input().map(|input| self.folder.join(input))
    }

    /// The outputs of the last stage that names any. A compile that goes well writes at least one,
    /// though not all: there may be no debug information, for example.
    pub fn products(&self) -> Vec<&str> {
        for stage in self.stages.iter().rev() {
            let is_product = |arg: &&Arg| {
                let is_log = stage.compiler.log_flag.as_deref() == Some(arg.flag());
                arg.role == Role::Output && arg.names_a_file() && !is_log
            };
            let named: Vec<&str> = stage.args.iter().filter(is_product).map(Arg::value).collect();
            let is_given = |flag: &String| stage.args.iter().any(|arg| arg.words().contains(flag));
            let front_end = &stage.compiler.front_end_flags;
            let stops_early = !front_end.is_empty() && front_end.iter().all(is_given);
            if !named.is_empty() {
                return if stops_early { Vec::new() } else { named };
            }
        }
        Vec::new()
    }

    pub fn set_input(&mut self, path: &str) {
        self.args_mut().filter(|arg| arg.role == Role::Input).for_each(|arg| arg.set_value(path));
    }

    /// The entry point's name in the source, if the command gives one.
    pub fn entry(&self) -> Option<&str> {
        self.values(Role::Entry).next()
    }

    /// Renames the entry point wherever the command names it.
    pub fn set_entry(&mut self, name: &str) {
        let old = self.entry().map(str::to_owned);
        self.args_mut()
            .filter(|arg| arg.role == Role::Entry && Some(arg.value()) == old.as_deref())
            .for_each(|arg| arg.set_value(name));
    }

    /// This command, for the files and the entry point that `other` compiles.
    #[must_use]
    pub fn for_input_of(&self, other: &Command) -> Command {
        let mut command = self.clone();
        command.set_input(other.input().unwrap_or_default());
        command.retain(|arg| arg.role != Role::IncludeDir);
        if self.values(Role::Linked).count() == other.values(Role::Linked).count() {
            let own = command.args_mut().filter(|arg| arg.role == Role::Linked);
            own.zip(other.values(Role::Linked)).for_each(|(arg, path)| arg.set_value(path));
        } else {
            command.retain(|arg| arg.role != Role::Linked);
            let linked = other.stages[0].args.iter().filter(|arg| arg.role == Role::Linked);
            command.stages[0].args.extend(linked.cloned());
        }
        other.entry().into_iter().for_each(|entry| command.set_entry(entry));
        command
    }

    pub fn profile(&self) -> Option<&str> {
        self.values(Role::Profile).next()
    }

    /// Each macro's name, and its value if it has one.
    pub fn defines(&self) -> Vec<(String, Option<String>)> {
        let split = |define: &str| match define.split_once('=') {
            Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
            None => (define.to_owned(), None),
        };
        self.values(Role::Define).map(split).collect()
    }

    /// The first stage's arguments, as the patterns in a compiler's record see them.
    fn plain_args(&self) -> Vec<String> {
        let plain = |arg: &Arg| match arg.flag() {
            "" => arg.value().to_owned(),
            flag if arg.has_value() => format!("{flag}={}", arg.value()),
            flag => flag.to_owned(),
        };
        self.stages[0].args.iter().map(plain).collect()
    }

    /// What the compiler takes the input for, unless it goes by the extension.
    pub fn language(&self) -> Option<Content> {
        self.compiler().language(&self.plain_args())
    }

    /// The compiler's own macros, then the command's, spelt as after `-D`.
    pub fn all_defines(&self) -> Vec<String> {
        let mut defines = self.compiler().predefined(&self.plain_args(), self.profile());
        defines.retain(|define| !define.contains('{'));
        for arg in self.args() {
            if arg.role == Role::Define {
                defines.push(arg.value().to_owned());
            } else if arg.is_for(Purpose::Undefines) {
                defines.retain(|define| define.split(['=', '(']).next() != Some(arg.value()));
            }
        }
        defines
    }

    /// The compiler's own macros whose values the command does not tell, such as its version.
    pub fn unsettled_macros(&self) -> Vec<String> {
        let defines = self.compiler().predefined(&self.plain_args(), self.profile());
        let names = defines.iter().filter_map(|define| Some(define.split_once("={")?.0));
        names.map(str::to_owned).collect()
    }

    pub fn include_dirs(&self) -> Vec<PathBuf> {
        self.values(Role::IncludeDir).map(|dir| self.folder.join(dir)).collect()
    }

    /// The stage and index of each argument that a command might do without. An output that a
    /// later stage reads is not among them.
    pub fn droppable(&self) -> Vec<(usize, usize)> {
        let is_droppable = |arg: &Arg| match arg.role {
            Role::Input | Role::Linked | Role::Intermediate | Role::Mode => false,
            Role::Output => !self
                .values(Role::Intermediate)
                .flat_map(|list| list.split(';'))
                .any(|read| read == arg.value()),
            Role::Entry | Role::Profile | Role::Define | Role::IncludeDir => true,
            Role::SystemPath | Role::Other => true,
        };
        let mut places = Vec::new();
        for (number, stage) in self.stages.iter().enumerate() {
            let may_go = |arg| is_droppable(arg) && !self.lowers_for_later_stage(number, arg);
            let indices = (0..stage.args.len()).filter(|&index| may_go(&stage.args[index]));
            places.extend(indices.map(|index| (number, index)));
        }
        places
    }

    #[must_use]
    pub fn without(&self, places: &[(usize, usize)]) -> Command {
        let mut command = self.clone();
        for (number, stage) in command.stages.iter_mut().enumerate() {
            let mut kept = (0..).map(|index| !places.contains(&(number, index)));
            stage.args.retain(|_| kept.next() == Some(true));
        }
        command
    }

    /// Drops each linked shader that is `gone`, and any stage that is there only to compile it.
    pub fn drop_linked(&mut self, is_gone: impl Fn(&str) -> bool) {
        let is_dropped = |arg: &Arg| arg.role == Role::Linked && is_gone(arg.value());
        let is_for_it = |stage: &mut Stage| {
            stage.args.iter().any(is_dropped)
                && stage.args.iter().all(|arg| arg.role != Role::Input)
        };
        let dropped = Command {
            stages: self.stages.extract_if(.., is_for_it).collect(),
            ..Command::default()
        };
        self.retain(|arg| !is_dropped(arg));
        for arg in self.args_mut().filter(|arg| arg.role == Role::Intermediate) {
            let is_written = |path: &&str| dropped.values(Role::Output).all(|gone| gone != *path);
            arg.set_value(&arg.value().split(';').filter(is_written).collect::<Vec<_>>().join(";"));
        }
    }

    /// Makes every file that the command writes `STEM.ext` in the current folder. A number keeps
    /// apart those that would clash with one another or with the input.
    pub fn rename_outputs(&mut self, stem: &str) {
        let mut taken: Vec<String> = self.input().map(str::to_owned).into_iter().collect();
        self.map_outputs(|old| {
            let extension = Path::new(old).extension().map(|it| format!(".{}", it.display()));
            let extension = extension.unwrap_or_default();
            let mut new = format!("{stem}{extension}");
            if taken.contains(&new) {
                new = format!("{stem}{}{extension}", taken.len());
            }
            taken.push(new.clone());
            new
        });
    }

    /// Gives each distinct output file a new path, also where later stages read it.
    fn map_outputs(&mut self, mut new_path: impl FnMut(&str) -> String) {
        let mut moved: Vec<(String, String)> = Vec::new();
        for arg in self.args_mut() {
            let known = moved.iter().find(|(old, _)| old == arg.value());
            match (arg.role, known) {
                (Role::Intermediate, _) => arg.set_value(&map_list(arg.value(), |path| {
                    moved
                        .iter()
                        .find(|(old, _)| old == path)
                        .map_or(path, |(_, new)| new)
                        .to_owned()
                })),
                (Role::Output, Some((_, new))) => arg.set_value(new),
                (Role::Output, None) if arg.names_a_file() => {
                    let new = new_path(arg.value());
                    moved.push((arg.value().to_owned(), new.clone()));
                    arg.set_value(&new);
                }
                _ => {}
            }
        }
    }
}

/// Changes each path of a list such as `a.lib;b.lib`, which is how DXC is given what it links.
pub fn map_list(list: &str, change: impl FnMut(&str) -> String) -> String {
    list.split(';').map(change).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod paste_tests;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod windows_tests;
