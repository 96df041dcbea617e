//! What a failure shows of the commit that may have brought it: functions, files and words.

use std::collections::BTreeSet;
use std::path::Path;

use oracles::command::Command;
use oracles::pattern;
use oracles::signature::{Kind, Signature};
use reducers::language::Hints;
use reducers::lexicon::TermKind;

use super::git;
use crate::case::{Format, render};

/// A shorter word is in too many commit messages to mean anything.
const SHORTEST_WORD: usize = 4;
/// A function that is defined in more files than this has too common a name to be placed.
const MOST_DEFINITIONS: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Clues {
    /// The stack, innermost first.
    pub frames: Vec<Frame>,
    /// The base name of the file that an assertion names.
    pub asserting_file: Option<String>,
    pub pass: Option<String>,
    /// The shader's built-ins and the message's identifiers, in lower case.
    pub words: BTreeSet<String>,
}

#[derive(Clone)]
pub(super) struct Frame {
    /// The function's name, without its scope.
    pub function: String,
    /// The class or namespace that the function is in.
    scope: String,
    /// The base names of the files that it may be in.
    pub files: Vec<String>,
}

impl Frame {
    /// Reads a line of a clean stack, such as `llvm::Lowerer::run (Lowerer.cpp:12)`.
    fn read(line: &str) -> Option<Frame> {
        let found = pattern!(r"^(.*?)(?: \(([^()]+):\d+\))?$").captures(line)?;
        // A lambda stands for the function that it is written in.
        let is_name =
            |part: &&str| pattern!(r"^[A-Za-z_]\w*$").is_match(part) && *part != "operator";
        let mut names = found[1].rsplit("::").filter(is_name).map(str::to_owned);
        let files = found.get(2).map(|file| file.as_str().to_owned()).into_iter().collect();
        Some(Frame { function: names.next()?, scope: names.next().unwrap_or_default(), files })
    }
}

impl Clues {
    pub(super) fn of(failure: &Signature, stack: &[String]) -> Clues {
        let stack = if stack.is_empty() { &failure.frames } else { stack };
        // An assertion quotes names that are local to the compiler, and any other message the IR's.
        let message = if failure.kind == Kind::Assertion { "" } else { &failure.message };
        let identifiers = pattern!(r"\w*(?:[a-z][A-Z]|\w_\w)\w*").find_iter(message);
        let location = failure.location.as_deref().and_then(|location| location.rsplit_once(':'));
        Clues {
            frames: stack.iter().filter_map(|line| Frame::read(line)).collect(),
            asserting_file: location.map(|(file, _)| file.to_owned()),
            pass: failure.pass.clone(),
            words: identifiers.map(|word| word.as_str().to_lowercase()).collect(),
        }
    }

    /// Adds the built-ins that one of the command's source files uses.
    pub(super) fn add_built_ins(&mut self, command: &Command, file: &[u8]) {
        let (language, text) = (Format::of(command, file).language(Hints::default()), render(file));
        let terms = language.terms(&text).into_iter().filter(|term| term.kind != TermKind::Text);
        let words = terms.map(|term| &text[term.span]).filter(|word| language.is_public(word));
        self.words.extend(words.filter(|word| word.len() >= SHORTEST_WORD).map(str::to_lowercase));
    }

    /// Without debug information a stack names no files, so its functions are looked up in `tree`.
    /// Only files that are checked out are read, so a partial clone fetches nothing.
    pub(super) fn locate_functions(&mut self, tree: &Path) {
        let mut unplaced: Vec<&mut Frame> =
            self.frames.iter_mut().filter(|frame| frame.files.is_empty()).collect();
        if unplaced.is_empty() {
            return;
        }
        let names: Vec<&str> = unplaced.iter().map(|frame| &*frame.function).collect();
        let unindented = format!(r"^([A-Za-z_].*[ :*&])?({}) ?\(", names.join("|"));
        let grep = ["grep", "--no-color", "--no-line-number", "--no-column", "-zIE", &unindented];
        let found = git::run(tree, &[&grep[..], &["--", "*.c", "*.cc", "*.cpp"]].concat());
        let found = found.unwrap_or_default();
        let lines: Vec<(&str, &str)> =
            found.lines().filter_map(|line| line.split_once('\0')).collect();
        for frame in &mut unplaced {
            let defining = |name: &str| -> BTreeSet<&str> {
                let is_name = |word: &str| word == name;
                let is_end = |letter: char| !letter.is_alphanumeric() && !"_:".contains(letter);
                let lines = lines.iter().filter(|(_, line)| line.split(is_end).any(is_name));
                lines.map(|(path, _)| base_name(path)).collect()
            };
            let names = [format!("{}::{}", frame.scope, frame.function), frame.function.clone()];
            let files = names.iter().map(|name| defining(name)).find(|files| !files.is_empty());
            let files = files.filter(|files| files.len() <= MOST_DEFINITIONS);
            frame.files.extend(files.into_iter().flatten().map(str::to_owned));
        }
    }
}

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_gives_its_function_and_its_file() {
        let read = |line| Frame::read(line).map(|frame| (frame.function, frame.files.concat()));
        let frame = |function: &str, file: &str| Some((function.to_owned(), file.to_owned()));
        assert_eq!(read("llvm::Lowerer::run (Lowerer.cpp:12)"), frame("run", "Lowerer.cpp"));
        assert_eq!(read("(anonymous namespace)::fold::$_0::operator()"), frame("fold", ""));
        assert_eq!(read("libLLVM.so+0x12"), None);
        assert_eq!(read("dxc (no symbols)"), None);
    }

    #[test]
    fn words_are_built_ins_and_neither_names_nor_comments() {
        let command = Command::parse(&["dxc a.hlsl".into()], Path::new("."), None).unwrap();
        let mut clues = Clues::of(&Signature::new(Kind::Invalid, "the OpAtomicIAdd is wrong"), &[]);
        clues.add_built_ins(&command, b"int tide = WaveActiveSum(swell); // saturate");
        assert_eq!(Vec::from_iter(clues.words), ["opatomiciadd", "waveactivesum"]);
    }
}
