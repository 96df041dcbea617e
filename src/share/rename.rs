//! Hides the secrets of a case's text and its command together, checking each step.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::iter::repeat;

use anyhow::{Result, bail};
use oracles::command::Role;
use oracles::run::Run;
use oracles::signature;
use reducers::anonymise::{self, Attempt, Hidden, Kept, Namer, Outcome, Renamed, Secret};
use reducers::edit::{Document, Patch, Piece};

use super::{Privacy, flags};
use crate::case::{Case, Layout};
use crate::problem::{Effort, Goal, Input, Problem, Verdict};

const UNDECLARED: &str = "nothing declares it, so it may be the compiler's own or need a -D; \
    name a compiler to check that, or give --rename-undeclared";
const PREDEFINED: &str =
    "the compiler or a flag may define it, so that a new name would change an #if";
/// One stand-in can make another number telling, so constants are hidden up to this often.
const CONSTANT_ROUNDS: usize = 4;

/// Gives the hidden case, its new names, and what had to stay.
pub(super) fn hide(
    case: &Case,
    problem: Option<&Problem>,
    privacy: &Privacy,
) -> Result<(Case, Vec<Renamed>, Vec<Kept>)> {
    if privacy.keep_names {
        return Ok((case.clone(), Vec::new(), Vec::new()));
    }
    let mut namer = Namer::default();
    case.source.files.iter().for_each(|file| namer.avoid(&file.text));
    namer.avoid(&case.source.command.to_string());
    namer.avoid(case.text());
    let whole = Whole::new(case, flags::aliases(&case.command, &mut namer));
    let text = whole.text();
    let undeclared = match problem {
        None if !privacy.rename_undeclared => undeclared(case, &text)?,
        _ => BTreeSet::new(),
    };
    let predefined = privacy.predefined.iter().flat_map(|macros| macros.0.iter().cloned());
    let reasons =
        undeclared.into_iter().zip(repeat(UNDECLARED)).chain(predefined.zip(repeat(PREDEFINED)));
    let mut kept: Vec<Kept> =
        reasons.map(|(what, reason)| Kept { what, reason: reason.into() }).collect();
    let mut secrets = case.language().secrets(&text);
    secrets.retain(|secret| match secret {
        Secret::Constant { .. } => false,
        Secret::Name { name: what, .. } | Secret::Remark { what, .. } => !is_kept(&kept, what),
    });
    let Hidden { accepted, kept: more } = whole.hide(&secrets, &namer, problem, privacy)?;
    kept.extend(more);
    let mut result = whole.with(&accepted);
    let rounds = if privacy.has_failure || !privacy.keep_constants { CONSTANT_ROUNDS } else { 0 };
    for _ in 0..rounds {
        let whole = Whole::new(&result, HashMap::new());
        let mut secrets = result.language().secrets(&whole.text());
        secrets.retain(|it| matches!(it, Secret::Constant { value, .. } if !is_kept(&kept, value)));
        let hidden = whole.hide(&secrets, &namer, problem, privacy)?;
        kept.extend(hidden.kept);
        if hidden.accepted.patches.is_empty() {
            break;
        }
        result = whole.with(&hidden.accepted);
    }

    let mut names = accepted.names;
    names.iter_mut().for_each(|name| name.at = name.at.saturating_sub(whole.defines.text().len()));
    Ok((result, names, kept))
}

fn is_kept(kept: &[Kept], what: &str) -> bool {
    kept.iter().any(|kept| kept.what == what)
}

/// `original` is the case before anything is hidden.
fn judge(
    case: &Case,
    original: &Case,
    problem: &Problem,
    was_rejected: &OnceCell<bool>,
) -> Result<Outcome> {
    let tried = problem.test(Input::Case(case), Effort::Confirm)?;
    let error_of = |run: &Run| signature::compile_error(&run.log);
    Ok(match tried.verdict {
        Verdict::Reproduces { .. } => Outcome::Accepted,
        Verdict::Rejected => {
            if was_rejected.get().is_none() {
                let run = problem.run(&original.command, Input::Case(original))?;
                was_rejected.get_or_init(|| error_of(&run).is_some());
            }
            // Where the failure comes with an error, another error is no sign of a broken file.
            match was_rejected.get() == Some(&true) && !matches!(problem.goal(), Goal::Compiles) {
                true => Outcome::FailureLost,
                false => Outcome::Rejected(error_of(&tried.run).unwrap_or_default()),
            }
        }
        _ if matches!(problem.goal(), Goal::Compiles) => Outcome::NewFailure,
        _ => Outcome::FailureLost,
    })
}

/// The names that renaming may break the shader by, as far as only a compiler could tell.
fn undeclared(case: &Case, whole_text: &str) -> Result<BTreeSet<String>> {
    if !case.format.is_source() {
        return Ok(BTreeSet::new());
    }
    let expanded = match case.layout {
        Layout::Expanded => case.clone(),
        _ => Case::new(&case.source, Layout::Expanded)?,
    };
    if let Some(module) = case.source.missing_module() {
        bail!(
            "cannot find the module `{module}`, so the result would not compile; give its folder with -I"
        );
    }
    if let Some(header) = case.language().missing_include(expanded.text()) {
        bail!(
            "cannot find the include {header}, so the result would not compile; give its folder \
             with -I, name a compiler that has it, or give --rename-undeclared"
        );
    }
    Ok(case.language().undeclared_names(expanded.text(), whole_text))
}

/// A case whose `-D` flags are seen as `#define` lines before its text.
struct Whole<'a> {
    case: &'a Case,
    defines: Document,
    aliases: HashMap<String, String>,
}

impl<'a> Whole<'a> {
    fn new(case: &'a Case, aliases: HashMap<String, String>) -> Self {
        let defines = case.command.defines().into_iter().filter(|_| case.format.is_source());
        let line = |(name, value): (String, Option<String>)| {
            format!("#define {name} {}\n", value.unwrap_or_default().replace('\n', " "))
        };
        Whole { case, defines: Document::new(defines.map(line).collect()), aliases }
    }

    fn text(&self) -> String {
        format!("{}{}", self.defines.text(), self.case.text())
    }

    /// Hides as many `secrets` of [`Self::text`] as the failure and the branches of `#if` allow.
    fn hide(
        &self,
        secrets: &[Secret],
        namer: &Namer,
        problem: Option<&Problem>,
        privacy: &Privacy,
    ) -> Result<Hidden> {
        let branches =
            |case: &Case| privacy.predefined.as_ref().map(|macros| macros.branches(case));
        let taken = branches(self.case);
        let was_rejected = OnceCell::new();
        let mut outcome = |attempt: &Attempt| {
            let case = self.with(attempt);
            match problem {
                _ if branches(&case) != taken => Ok(Outcome::OtherBranch),
                Some(problem) => judge(&case, self.case, problem, &was_rejected),
                None => Ok(Outcome::Accepted),
            }
        };
        anonymise::hide_with_reasons(secrets.to_vec(), &mut namer.clone(), &mut outcome)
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
        for arg in case.command.args_mut().filter(|arg| arg.role == Role::Define) {
            match lines.next() {
                Some((name, value)) if arg.value().contains('=') => {
                    arg.set_value(&format!("{name}={value}"))
                }
                Some((name, _)) => arg.set_value(name),
                None => {}
            }
        }
        flags::rename(&mut case.command, &attempt.names, &self.aliases);
        case
    }
}
