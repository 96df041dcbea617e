//! A C preprocessor that makes one self-contained text of a shader and its includes.
//!
//! It opens no file: includes come through [`Files`]. It refuses only what is past a limit, and
//! passes on whatever it does not understand, because the compiler judges the result.

mod condition;
mod directives;
mod layout;
mod lex;
mod lift;
mod macros;
mod markers;
mod single;
#[cfg(test)]
mod tests;
mod varying;
mod writer;

use std::sync::Arc;

use crate::edit::Span;

pub use lift::{FilePatch, Lifted, Lifter, same_tokens};
pub use markers::{from_line_markers, without_system_headers};
pub use single::macro_expansions;
pub use writer::{Origins, Provenance, SourceLocation};

/// The most bytes that a shader may have with its includes, before and after preprocessing.
pub const MAX_BYTES: usize = 32 << 20;
/// How deep includes may nest, and macro calls within the arguments of others.
pub const MAX_DEPTH: usize = 200;
/// Preprocessing may handle this many tokens, plus [`WORK_PER_TOKEN`] for each one in the files.
/// That keeps its time linear, and makes it quick to refuse a macro that doubles itself.
pub const FREE_WORK: usize = 2_000_000;
pub const WORK_PER_TOKEN: usize = 50;

/// A file's number. The main file is 0, and one file has one number however it is spelt.
pub type FileId = usize;

/// The operand of an `#include`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Header {
    pub name: String,
    pub angled: bool,
}

/// Where the preprocessor gets its files.
pub trait Files {
    /// The file that `header` names inside the last of `includers`, which starts with the main
    /// file. `None` leaves the `#include` to the compiler, as suits the compiler's own headers.
    fn find(&mut self, header: &Header, includers: &[FileId]) -> Result<Option<FileId>, String>;

    fn text(&self, file: FileId) -> Arc<str>;

    /// The name for `__FILE__` and for messages.
    fn name(&self, file: FileId) -> String;

    /// Whether the `$` of `$name` is a token of its own, as in Slang, rather than a letter.
    fn has_sigils(&self) -> bool {
        false
    }
}

/// What becomes of macros. Either way, includes are pasted in and comments go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Macros {
    /// Macros are expanded and conditionals settled.
    Expand,
    /// Macros stay, and so does every branch of a conditional, with the files that it includes.
    Keep,
}

/// An `#include` whose file was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Include {
    pub within: FileId,
    /// From the `#` to the end of the operand.
    pub span: Span,
    pub file: FileId,
}

#[derive(Debug)]
pub struct Preprocessed {
    pub text: String,
    pub origins: Origins,
    /// Each directive once, after those of the file that it brings in.
    pub includes: Vec<Include>,
    /// The headers that the compiler will look for and [`Files`] did not have.
    pub missing: Vec<Header>,
    /// Each condition that was evaluated, in order.
    pub conditions: Vec<Condition>,
    /// Whether a compiler may complain of a directive that has left no trace in the text: a macro
    /// that is defined anew, a condition that is not well formed or not closed, or a macro in `#line`.
    pub has_dubious_directive: bool,
}

/// The condition of an `#if`, `#ifdef` or `#elif`.
#[derive(Debug)]
pub struct Condition {
    pub holds: bool,
    /// The macros that it tests and that are not defined, unless the compiler defines them.
    pub undefined: Vec<String>,
    /// Its numbers, once its macros are expanded.
    pub numbers: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the shader grows past the limit of {} MB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("includes nest deeper than the limit of {MAX_DEPTH}; does a file include itself?")]
    IncludesTooDeep,
    #[error("macro calls nest deeper than the limit of {MAX_DEPTH}")]
    MacrosTooDeep,
    #[error(
        "macros and repeated includes expand past the limit of {FREE_WORK} tokens \
         plus {WORK_PER_TOKEN} times the shader's own"
    )]
    TooMuchExpansion,
    #[error("{0}")]
    Unreadable(String),
}

#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {refusal}")]
pub struct Error {
    pub file: String,
    pub line: usize,
    pub refusal: Refusal,
}

/// Preprocesses file 0. `defines` are spelt as after `-D`: `NAME`, `NAME=1` or `F(x)=x`.
pub fn preprocess(
    files: &mut dyn Files,
    defines: &[String],
    macros: Macros,
) -> Result<Preprocessed, Error> {
    directives::run(files, 0, defines, macros, &[])
}

/// Preprocesses `root`. Expanding leaves a definition of each of `named`: a compiler reads such a
/// macro by itself when a flag names it, as DXC does for a root signature.
pub fn preprocess_file(
    files: &mut dyn Files,
    root: FileId,
    defines: &[String],
    macros: Macros,
    named: &[&str],
) -> Result<Preprocessed, Error> {
    directives::run(
        files,
        root,
        defines,
        macros,
        if macros == Macros::Expand { named } else { &[] },
    )
}

/// The name in each `#include` of one file that spells it out, without its quotes.
pub fn included_names(text: &str) -> Vec<Span> {
    let mut symbols = lex::Symbols::default();
    let lexed = lex::Lexed::new(text, 0, &mut symbols);
    let name = |line: &lex::Line| match lexed.tokens(line) {
        [hash, word, first, ..] if [hash, word].map(|it| symbols.text(it)) == ["#", "include"] => {
            let rest = text[first.at as usize..line.end as usize].strip_prefix(['"', '<'])?;
            let start = first.at as usize + 1;
            Some(start..start + rest.find(['"', '>'])?)
        }
        _ => None,
    };
    lexed.lines.iter().filter_map(name).collect()
}

/// One text with its macros expanded and its conditionals settled. Any `#include` stays.
pub fn expanded(text: &str, defines: &[String]) -> Result<String, Error> {
    Ok(alone(text, defines)?.text)
}

/// The conditions that are evaluated in one text.
pub fn conditions(text: &str, defines: &[String]) -> Result<Vec<Condition>, Error> {
    Ok(alone(text, defines)?.conditions)
}

fn alone(text: &str, defines: &[String]) -> Result<Preprocessed, Error> {
    struct Alone(Arc<str>);
    impl Files for Alone {
        fn find(&mut self, _: &Header, _: &[FileId]) -> Result<Option<FileId>, String> {
            Ok(None)
        }

        fn text(&self, _: FileId) -> Arc<str> {
            self.0.clone()
        }

        fn name(&self, _: FileId) -> String {
            String::new()
        }
    }
    preprocess(&mut Alone(text.into()), defines, Macros::Expand)
}
