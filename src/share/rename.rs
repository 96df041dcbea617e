//! Hides the secrets of a case's text and its command together, checking each step.

use anyhow::Result;
use oracles::Oracle;
use oracles::command::Role;
use reducers::anonymise::{self, Attempt, Kept, Namer, Renamed, Secret};
use reducers::edit::{Document, Patch, Piece};

use super::Privacy;
use crate::case::Case;

pub(super) struct Hidden {
    pub case: Case,
    /// Their offsets are into the text before it was hidden.
    pub names: Vec<Renamed>,
    pub kept: Vec<Kept>,
}

pub(super) fn hide(case: &Case, oracle: Option<&Oracle>, privacy: &Privacy) -> Result<Hidden> {
    if privacy.keep_names {
        return Ok(Hidden { case: case.clone(), names: Vec::new(), kept: Vec::new() });
    }
    let holds = |case: &Case| oracle.map_or(Ok(true), |oracle| case.confirm(oracle));
    let whole = Whole::new(case);
    let mut secrets = case.language().secrets(&format!("{}{}", whole.defines.text(), case.text()));
    secrets.retain(|it| {
        privacy.has_failure || privacy.constants || !matches!(it, Secret::Constant { .. })
    });
    let mut namer = Namer::default();
    case.source.files.iter().for_each(|file| namer.avoid(&file.text));
    namer.avoid(&case.source.command.to_string());
    namer.avoid(case.text());
    let hidden = anonymise::hide(secrets, &mut namer, &mut |attempt| holds(&whole.with(attempt)))?;

    let result = whole.with(&hidden.accepted);
    let mut names = hidden.accepted.names;
    names.iter_mut().for_each(|name| name.at = name.at.saturating_sub(whole.defines.text().len()));
    Ok(Hidden { case: result, names, kept: hidden.kept })
}

/// A case whose `-D` flags are seen as `#define` lines before its text.
struct Whole<'a> {
    case: &'a Case,
    defines: Document,
}

impl<'a> Whole<'a> {
    fn new(case: &'a Case) -> Self {
        let defines = case.command.defines().into_iter().filter(|_| case.format.is_source());
        let line = |(name, value): (String, Option<String>)| {
            format!("#define {name} {}\n", value.unwrap_or_default().replace('\n', " "))
        };
        Whole { case, defines: Document::new(defines.map(line).collect()) }
    }

    fn with(&self, attempt: &Attempt) -> Case {
        let start = self.defines.text().len();
        let (of_defines, of_text): (Vec<&Patch>, Vec<&Patch>) =
            attempt.patches.iter().partition(|it| it.span.start < start);
        let shift = |patch: &&Patch| {
            let piece = |piece: &Piece| match piece {
                Piece::Copy(span) => Piece::Copy(span.start - start..span.end - start),
                new => new.clone(),
            };
            Patch {
                span: patch.span.start - start..patch.span.end - start,
                pieces: patch.pieces.iter().map(piece).collect(),
            }
        };
        let mut case = self
            .case
            .with(self.case.document.apply(&of_text.iter().map(shift).collect::<Vec<_>>()));
        let defines = self.defines.apply(of_defines.into_iter().filter(|it| it.span.end <= start));
        let mut lines = defines
            .text()
            .lines()
            .filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        for arg in case.command.args_mut() {
            match arg.role {
                Role::Define => match lines.next() {
                    Some((name, value)) if arg.value().contains('=') => {
                        arg.set_value(&format!("{name}={value}"))
                    }
                    Some((name, _)) => arg.set_value(name),
                    None => {}
                },
                Role::Entry | Role::Other if !arg.value().starts_with('-') => {
                    let is_outer = |it: &&Renamed| {
                        matches!(
                            it.role,
                            anonymise::Role::Function
                                | anonymise::Role::Macro
                                | anonymise::Role::Global
                                | anonymise::Role::Text
                        )
                    };
                    let new = |word: &'_ str| {
                        attempt
                            .names
                            .iter()
                            .filter(is_outer)
                            .find(|it| it.old == word)
                            .map_or(word.to_owned(), |it| it.new.clone())
                    };
                    arg.set_value(&arg.value().split(';').map(new).collect::<Vec<_>>().join(";"));
                }
                _ => {}
            }
        }
        case
    }
}
