//! Applies the audit to a case: learns what is private from the original alone, and then tells what
//! is not public in code, in a command, or in a finished file.

use std::path::{Component, Path};

use oracles::command::{Arg, Command, Role};
use reducers::audit::{Audit, Concern, Survivor};
use reducers::language::FullLanguage;
use reducers::lexicon::public;

use super::quote::Quotes;
use super::scrub::Machine;
use super::{MASK, Privacy};
use crate::case::{Case, Layout};

pub(super) struct Inspector {
    pub(super) audit: Audit,
    machine: Machine,
    language: Box<dyn FullLanguage>,
    /// Whether `-D` flags are code in the case's language.
    has_macros: bool,
    pub(super) privacy: Privacy,
    pub(super) quotes: Quotes,
}

impl Inspector {
    pub(super) fn new(case: &Case, privacy: &Privacy) -> Self {
        let (mut audit, machine) = (Audit::default(), Machine::current());
        let (source, language) = (&case.source, case.language());
        for file in &source.files {
            audit.learn_code(&*language, &file.text);
            audit.learn_place(&file.path.file_stem().unwrap_or_default().to_string_lossy());
            let whole = source.command.folder.join(&file.path);
            for folder in whole.parent().into_iter().flat_map(Path::components) {
                if let Component::Normal(name) = folder {
                    audit.learn_folder(&name.to_string_lossy());
                }
            }
        }
        let has_macros = case.format.is_source();
        if has_macros {
            // Pasting tokens together makes names that no file spells.
            if let Ok(expanded) = Case::new(source, Layout::Expanded) {
                audit.learn_code(&*language, expanded.text());
            }
            for define in source.command.values(Role::Define) {
                audit.learn_code(&*language, &as_directive(define));
            }
        }
        machine.names.iter().for_each(|name| audit.learn_place(name));
        privacy.deny.iter().for_each(|word| audit.deny(word));
        privacy.allow.iter().for_each(|word| audit.allow(word));
        let (privacy, quotes) = (privacy.clone(), Quotes::default());
        Inspector { audit, machine, language, has_macros, privacy, quotes }
    }

    /// Reads the numbers of a hidden case's files and `-D` flags together.
    pub(super) fn learn_result(&mut self, case: &Case) {
        let defines = case.command.values(Role::Define).filter(|_| self.has_macros);
        let text = defines.map(as_directive).collect::<String>() + case.text();
        self.audit.learn_result(&*self.language, &text);
    }

    /// Lets other files repeat the words of a text that is audited by a rule of its own.
    pub(super) fn accept(&mut self, text: &str) {
        self.audit.accept(text);
    }

    /// Lets other files repeat only the numbers of a text, which come from audited buffers.
    pub(super) fn accept_numbers(&mut self, text: &str) {
        let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
        words
            .filter(|word| word.starts_with(|it: char| it.is_ascii_digit()))
            .for_each(|word| self.audit.accept(word));
    }

    /// Whether a survivor would keep `share/` from being written.
    pub(super) fn blocks(&self, survivor: &Survivor) -> bool {
        survivor.is_private() && !self.privacy.waives(survivor)
    }

    pub(super) fn in_code(&self, text: &str) -> Vec<Survivor> {
        self.audit.code(&*self.language, text)
    }

    pub(super) fn denied_in(&self, text: &str) -> Vec<Survivor> {
        self.audit.denied_in(text)
    }

    /// The survivors in a finished file that is not code.
    pub(super) fn in_finished(&self, text: &str) -> Vec<Survivor> {
        if self.privacy.keep_names { self.denied_in(text) } else { self.audit.finished(text) }
    }

    /// The survivors in one word of a command, or in a file's name.
    pub(super) fn in_word(&self, word: &str) -> Vec<Survivor> {
        self.audit.argument(word)
    }

    pub(super) fn in_argument(&self, arg: &Arg) -> Vec<Survivor> {
        if arg.role == Role::Define && self.has_macros {
            let whole = arg.words().concat();
            let flag = whole.strip_suffix(arg.value()).unwrap_or(&whole);
            return [self.in_word(flag), self.in_code(&as_directive(arg.value()))].concat();
        }
        arg.words().iter().flat_map(|word| self.in_word(word)).collect()
    }

    pub(super) fn in_program(&self, name: &str) -> Vec<Survivor> {
        let mut survivors = self.denied_in(name);
        if !public::is_program(name) && !super::command::is_stand_in(name) {
            survivors.push(Survivor::whole(name, Concern::Unknown));
        }
        survivors
    }

    /// No vocabulary tells a compiler's environment variables from a studio's.
    pub(super) fn in_variable(&self, name: &str) -> Vec<Survivor> {
        [self.denied_in(name), vec![Survivor::whole(name, Concern::Unknown)]].concat()
    }

    pub(super) fn in_command(&self, command: &Command) -> Vec<Survivor> {
        let mut survivors = Vec::new();
        for stage in &command.stages {
            for (name, value) in &stage.env {
                survivors.extend(self.in_variable(name));
                survivors.extend(self.in_word(value));
            }
            survivors.extend(self.in_program(&stage.program));
            survivors.extend(stage.args.iter().flat_map(|arg| self.in_argument(arg)));
        }
        survivors
    }

    /// A text that a tool wrote, without colours, folders, addresses, the user and the host.
    pub(super) fn scrub(&self, text: &str) -> String {
        self.machine.scrub(&oracles::signature::plain(text))
    }

    /// A text with `MASK` in place of each survivor that the user does not allow.
    pub(super) fn mask(&self, text: &str, mut survivors: Vec<Survivor>) -> String {
        survivors.retain(|it| self.blocks(it));
        survivors.sort_by_key(|it| it.span.start);
        let (mut masked, mut done) = (String::new(), 0);
        for Survivor { span, .. } in survivors {
            if done <= span.start {
                masked.extend([&text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        masked + &text[done..]
    }
}

/// The directive that `-D NAME=value` stands for.
fn as_directive(define: &str) -> String {
    format!("#define {}\n", define.replacen('=', " ", 1))
}
