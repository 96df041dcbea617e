//! Applies the audit to all that is about to be shared. It learns what is private from the
//! original alone, and hears from the renamer only why something had to stay.

use std::path::{Component, Path};

use oracles::command::{Command, Role, Stage};
use oracles::text::decode;
use reducers::anonymise::Kept;
use reducers::audit::{Audit, Concern, Survivor, longest_shared_run};
use serde::Serialize;

use super::scrub::Machine;
use super::{MASK, Privacy};
use crate::case::{Case, Files, Layout};

/// Something of the original that is still in the result.
#[derive(Serialize)]
pub(crate) struct Finding {
    pub word: String,
    pub what: String,
    /// Why it had to stay.
    pub reason: String,
    /// Whether it keeps `share/` from being written.
    pub blocks: bool,
}

pub(super) struct Verdict {
    pub findings: Vec<Finding>,
    /// Its tokens, and its text.
    pub longest_run: (usize, String),
}

pub(super) struct Inspector {
    audit: Audit,
    machine: Machine,
    keeps_names: bool,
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
        // Pasting tokens together makes names that no file spells.
        if case.format.is_source()
            && let Ok(expanded) = Case::new(source, Layout::Expanded)
        {
            audit.learn_code(&*language, expanded.text());
        }
        for (name, value) in
            source.command.defines().into_iter().filter(|_| case.format.is_source())
        {
            audit
                .learn_code(&*language, &format!("#define {name} {}\n", value.unwrap_or_default()));
        }
        machine.names.iter().for_each(|name| audit.learn_place(name));
        privacy.deny.iter().for_each(|word| audit.deny(word));
        Inspector { audit, machine, keeps_names: privacy.keep_names }
    }

    /// What is private in one word of a command. Any path is, since it leads to the user's files.
    pub(super) fn in_argument(&self, word: &str) -> Vec<Survivor> {
        let mut survivors = self.audit.argument(word);
        if self.machine.scrub(word) != word {
            survivors.push(Survivor {
                word: word.to_owned(),
                concern: Concern::Place,
                span: 0..word.len(),
            });
        }
        survivors
    }

    /// A program's name without its folder, or a neutral one if that says too much.
    pub(super) fn public_name(&self, stage: &Stage) -> String {
        match stage.name() {
            "test.sh" => stage.program.clone(),
            name if !stage.compiler.is_built_in() && !self.audit.prose(name).is_empty() => {
                "compiler".into()
            }
            name => name.to_owned(),
        }
    }

    /// A text that a tool wrote, without the machine and without the original's names.
    pub(super) fn clean(&self, text: &str) -> String {
        let text = self.machine.scrub(&oracles::signature::plain(text));
        let mut survivors = self.audit.prose(&text);
        survivors.retain(|it| !self.keeps_names || it.concern == Concern::Denied);
        survivors.sort_by_key(|it| it.span.start);
        let (mut clean, mut done) = (String::new(), 0);
        for Survivor { span, .. } in survivors {
            if done <= span.start {
                clean.extend([&text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        clean + &text[done..]
    }

    pub(super) fn inspect(
        &self,
        case: &Case,
        command: &Command,
        files: &Files,
        kept: &[Kept],
        privacy: &Privacy,
    ) -> Verdict {
        let language = case.language();
        let mut survivors = self.audit.code(&*language, case.text());
        for stage in &command.stages {
            let variables = stage.env.iter().map(|(name, value)| format!("{name}={value}"));
            // No vocabulary tells a compiler's variables from a studio's.
            survivors.extend(stage.env.iter().map(|(name, _)| Survivor {
                word: name.clone(),
                concern: Concern::Unknown,
                span: 0..name.len(),
            }));
            let words = stage
                .args
                .iter()
                .filter(|arg| arg.role != Role::Input)
                .flat_map(|arg| arg.words().iter().cloned());
            survivors.extend(variables.chain(words).flat_map(|word| self.in_argument(&word)));
        }
        for (name, value) in command.defines().into_iter().filter(|_| case.format.is_source()) {
            survivors.extend(
                self.audit
                    .code(&*language, &format!("#define {name} {}\n", value.unwrap_or_default())),
            );
        }
        for (name, bytes) in files {
            let found = self.audit.prose(&format!("{name}\n{}", decode(bytes)));
            survivors.extend(found.into_iter().filter(|it| it.concern == Concern::Denied));
        }
        survivors.sort_by(|a, b| (&a.word, a.concern).cmp(&(&b.word, b.concern)));
        survivors.dedup_by(|a, b| a.word == b.word);
        let finding = |survivor: Survivor| {
            let is_waived = privacy.keep_names && survivor.concern != Concern::Denied;
            let reason = match kept.iter().find(|it| it.what.contains(&survivor.word)) {
                Some(kept) => &kept.reason,
                None if is_waived => "--keep-names was given",
                None if survivor.concern == Concern::Number && !privacy.has_failure => {
                    "constants were kept"
                }
                None => "no safe way to replace it was found",
            };
            Finding {
                blocks: survivor.is_private()
                    && !is_waived
                    && !privacy.allow.contains(&survivor.word),
                what: survivor.concern.to_string(),
                reason: reason.to_owned(),
                word: survivor.word,
            }
        };
        let original: Vec<&str> = case.source.files.iter().map(|file| &*file.text).collect();
        let run = longest_shared_run(&*language, &original.join("\n"), case.text());
        let shared = case.text()[run.span].split_whitespace().collect::<Vec<_>>().join(" ");
        Verdict {
            findings: survivors.into_iter().map(finding).collect(),
            longest_run: (run.tokens, shared),
        }
    }
}
