//! Finds the paths in a stage's arguments and variables, also where we do not know their flags.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::{Mirror, is_device};
use crate::command::{Role, Stage, map_list};
use crate::extension::Content;
use crate::files::normal;

/// What may stand between the paths inside one word, as in `-Wl,-o,FILE` or `cc FILE >LOG`.
const SEPARATORS: [char; 13] = ['=', ',', ';', ':', ' ', '>', '<', '"', '\'', '(', ')', '|', '@'];
/// Programs whose first script is the real program.
const INTERPRETERS: [&str; 9] =
    ["python", "perl", "ruby", "node", "java", "dotnet", "sh", "bash", "pwsh"];
impl Mirror {
    pub(super) fn redirect_arguments(&mut self, stage: &mut Stage) {
        let name = stage.name().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_interpreter = INTERPRETERS.contains(&name);
        let is_guessed = !stage.compiler.is_known();
        let mut may_be_program = is_guessed;
        for arg in &mut stage.args {
            let (role, is_device) = (arg.role, !arg.names_a_file());
            let is_bare = !arg.words()[0].starts_with('-');
            may_be_program &= role != Role::Input;
            arg.map_values(|value| match role {
                // What we take for `-D`, `-E` or `-I` may be `-Dump=FILE` or the like.
                Role::Define | Role::Entry | Role::Profile if is_guessed => self.take_word(value),
                Role::IncludeDir if is_guessed && !self.folder.join(value).is_dir() => {
                    self.take_word(value)
                }
                Role::Define | Role::Entry | Role::Profile | Role::Mode => value.to_owned(),
                Role::Input | Role::Linked if self.sandbox.is_some() => value.to_owned(),
                Role::Output if is_device => value.to_owned(),
                Role::SystemPath => self.absolute_if_present(value),
                Role::Output => self.take_output(value),
                Role::Intermediate => map_list(value, |path| self.take_intermediate(path)),
                Role::IncludeDir => self.take_include_folder(value),
                Role::Input | Role::Linked => self.take_path(value),
                Role::Other
                    if may_be_program
                        && (is_bare || is_interpreter)
                        && is_program(&self.folder.join(value)) =>
                {
                    may_be_program = false;
                    self.add_program(self.folder.join(value));
                    self.folder.join(value).display().to_string()
                }
                Role::Other => self.take_word(value),
            });
        }
    }

    /// A list of libraries to link may hold one that no stage writes.
    fn take_intermediate(&mut self, text: &str) -> String {
        let is_written =
            self.outputs.is_empty() || self.outputs.contains(&normal(&self.folder.join(text)));
        if is_written { self.take_output(text) } else { self.take_path(text) }
    }

    /// Lists of folders to load from stay the user's. A file that any other variable names by a
    /// relative path is copied.
    pub(super) fn redirect_variables(&mut self, stage: &mut Stage) {
        for (name, value) in &mut stage.env {
            if name.ends_with("PATH") || name == "LD_PRELOAD" {
                let parts = std::env::split_paths(value)
                    .map(|part| self.absolute_if_present(&part.to_string_lossy()));
                if let Ok(joined) = std::env::join_paths(parts) {
                    *value = joined.display().to_string();
                }
            } else if Path::new(value).is_relative() && self.folder.join(&*value).is_file() {
                *value = self.take_path(value);
            }
        }
    }

    /// A word of unknown meaning, which may be a path or hold some.
    fn take_word(&mut self, word: &str) -> String {
        let path = self.folder.join(word);
        let is_whole_path = !word.starts_with('-')
            && (path.exists() || !word.contains(SEPARATORS) && self.looks_like_path(word));
        if is_whole_path {
            return self.take_path(word);
        }
        let mut changed = String::new();
        for (number, piece) in pieces(word).into_iter().enumerate() {
            let (part, separator) = piece.split_at(piece.trim_end_matches(SEPARATORS).len());
            // A path may follow a flag's letters directly, as in `-oFILE` or `/FoFILE`.
            let flag = part.strip_prefix(['-', '/']).map_or(0, |rest| {
                1 + rest
                    .find(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c))
                    .unwrap_or(rest.len())
            });
            // `-Xout/tmp/a` may mean `/tmp/a` or `out/tmp/a`. Only the first could do harm.
            let mut starts = [0, flag].into_iter().chain(2..flag);
            match starts.find(|&at| self.looks_like_path(&part[at..])) {
                // The start of a command line for a shell.
                Some(0)
                    if number == 0 && separator == " " && is_program(&self.folder.join(part)) =>
                {
                    changed += &self.folder.join(part).to_string_lossy();
                }
                Some(at) => changed.extend([&part[..at], &self.take_path(&part[at..])]),
                None => changed += part,
            }
            changed += separator;
        }
        changed
    }

    /// Whether the path's first part exists. That leaves out `/Zi`, and devices are left out too.
    fn looks_like_path(&self, text: &str) -> bool {
        let path = Path::new(text);
        let depth = path.components().position(|part| !is_root(part));
        let first: PathBuf = path.components().take(depth.map_or(0, |it| it + 1)).collect();
        let is_on_drive = cfg!(windows) && path.is_absolute();
        depth.is_some() && !is_device(path) && (is_on_drive || self.folder.join(first).exists())
    }
}

/// Splits after each separator, but not after the colon of a drive that exists.
fn pieces(word: &str) -> Vec<&str> {
    let is_drive = |colon: usize| {
        let root = word.get(colon.saturating_sub(1)..colon + 2).map(Path::new);
        cfg!(windows) && root.is_some_and(|root| root.is_absolute() && root.exists())
    };
    let ends = word.match_indices(SEPARATORS).map(|(at, _)| at).filter(|&at| !is_drive(at));
    let mut start = 0;
    let piece = |end| &word[std::mem::replace(&mut start, end)..end];
    ends.map(|at| at + 1).chain([word.len()]).map(piece).filter(|it| !it.is_empty()).collect()
}

fn is_root(part: Component) -> bool {
    matches!(part, Component::RootDir | Component::Prefix(_))
}

/// Whether a launcher or an interpreter could run the file.
fn is_program(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = path.is_file()
        && File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).is_ok();
    is_read
        && (Content::of(&path.to_string_lossy()) == Some(Content::Program)
            || start.starts_with(b"#!")
            || start == b"\x7fELF")
}
