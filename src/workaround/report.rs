//! What `workaround` has found, as JSON and as text. All of it is private.

use std::path::{Path, PathBuf};

use oracles::command::Command;
use oracles::signature::Signature;
use serde::Serialize;

use super::flags::Passing;
use super::patch::FilePatches;
use super::places::{Place, Position};
use super::proof::{Proof, ProofKind};
use super::trial::Fate;
use crate::case::Product;
use crate::reduce::Figures;
use crate::share::Clearance;

#[derive(Clone, Default, Serialize)]
pub(crate) struct Findings {
    pub places: Vec<Place>,
    /// Whether the failure is gone once the places are taken out.
    pub every_place: bool,
    /// The title of another failure that shows then.
    pub behind: Option<String>,
    pub flags: Vec<FlagsOffer>,
    #[serde(rename = "patch_details")]
    pub patch: Option<PatchOffer>,
    pub tried: Vec<Tried>,
    /// False if the time ran out before a patch was found.
    pub finished: bool,
}

/// Other flags, or another release, with which the shader compiles.
#[derive(Clone, Serialize)]
pub(crate) struct FlagsOffer {
    pub change: String,
    /// The program, if it is another release.
    pub program: Option<String>,
    pub arguments: Vec<String>,
    pub instructions: Option<usize>,
    pub proof: Proof,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct PatchOffer {
    pub rewrites: Vec<String>,
    /// How many lines the patch removes and adds.
    pub lines: usize,
    pub instructions: Option<usize>,
    pub proof: Proof,
    pub apply_with: String,
    /// The patch as text.
    pub listing: String,
}

/// A change that is not offered, and why.
#[derive(Clone, Serialize)]
pub(crate) struct Tried {
    change: String,
    result: String,
}

/// What `result.json` holds.
#[derive(Serialize)]
pub(crate) struct Report {
    signature: Option<Signature>,
    pub trigger: Option<String>,
    #[serde(flatten)]
    pub findings: Findings,
    commands: Vec<Vec<String>>,
    patch: Option<PathBuf>,
    compiler_runs: usize,
    seconds: f64,
    /// Whether `share/` may be posted.
    pub verdict: Clearance,
}

impl Tried {
    pub(super) fn of(change: &str, fate: &Fate) -> Tried {
        let result = match fate {
            Fate::Passes | Fate::Fails => "it still fails".to_owned(),
            Fate::FailsOtherwise(title) => format!("it fails otherwise: {title}"),
            Fate::Unclear(reason) => reason.clone(),
        };
        Tried { change: change.to_owned(), result }
    }

    pub(super) fn refused(change: &str, reason: String) -> Tried {
        Tried { change: change.to_owned(), result: format!("it compiles, but {reason}") }
    }
}

impl FlagsOffer {
    pub(super) fn new(passing: &Passing, proof: Proof) -> FlagsOffer {
        let Passing { change, command: Command { stages, .. }, product, is_other_release } =
            passing;
        let words = Vec::from_iter(stages.iter().map(|stage| stage.words())).join(&"&&".to_owned());
        FlagsOffer {
            change: change.clone(),
            program: is_other_release.then(|| words[0].clone()),
            arguments: words[1..].to_vec(),
            instructions: product.as_ref().and_then(Product::instructions),
            proof,
        }
    }
}

impl PatchOffer {
    /// The offer for this patch and another shader's together. Each proof was of one patch alone.
    pub(crate) fn and(mut self, other: PatchOffer) -> PatchOffer {
        for name in other.rewrites {
            self.rewrites.extend((!self.rewrites.contains(&name)).then_some(name));
        }
        let proof = Proof::none("it joins the patches of several shaders");
        PatchOffer { instructions: None, proof, ..self }
    }

    /// The same offer, for all of `patches`, whose paths start at `folder`.
    pub(crate) fn of_whole(self, patches: &FilePatches, folder: &Path) -> PatchOffer {
        let (lines, apply_with) = (patches.size().0, patches.git_command(folder));
        PatchOffer { lines, apply_with, listing: patches.listing(), ..self }
    }
}

impl Report {
    pub(super) fn new(
        findings: Findings,
        patch: Option<PathBuf>,
        figures: Figures,
        compiler_runs: usize,
        seconds: f64,
    ) -> Report {
        let commands = findings.commands();
        let (signature, trigger, verdict) =
            (figures.signature, figures.trigger, figures.published.verdict);
        Report { signature, trigger, findings, commands, patch, compiler_runs, seconds, verdict }
    }
}

impl Position {
    /// As compilers print it, for editors to follow.
    fn shown(&self, folder: &Path, remark: &str) -> String {
        let Position { file, line, column, source } = self;
        let source: String = source
            .trim()
            .chars()
            .map(|letter| if letter.is_control() { ' ' } else { letter })
            .collect();
        format!("{}:{line}:{column}: {remark}{source}\n", folder.join(file).display())
    }
}

impl Proof {
    fn shown(&self) -> String {
        format!(
            "{}: {}",
            if self.kind == ProofKind::None { "No proof of the meaning" } else { "Proof" },
            self.detail
        )
    }
}

impl Findings {
    /// The arguments of each offer of flags, for the same program.
    pub(crate) fn commands(&self) -> Vec<Vec<String>> {
        let own = self.flags.iter().filter(|offer| offer.program.is_none());
        own.map(|offer| offer.arguments.clone()).collect()
    }

    /// The places, each with its path from `folder`.
    pub(crate) fn places_text(&self, folder: &Path) -> String {
        let count = self.places.len();
        let mut text = match (count, self.every_place) {
            (0, _) => "No place was found.\n".to_owned(),
            (1, true) => "1 place triggers it:\n".to_owned(),
            (_, true) => format!("{count} places trigger it:\n"),
            (_, false) => "These places trigger it, and there are more:\n".to_owned(),
        };
        for Place { position, definition } in &self.places {
            text += &position.shown(folder, "");
            text.extend(
                definition.iter().map(|definition| definition.shown(folder, "note: in the macro ")),
            );
        }
        text.extend(
            self.behind
                .iter()
                .map(|title| format!("Without them, another failure shows: {title}\n")),
        );
        text
    }

    /// The ways round, or else what was tried. `patch` is the path of the patch's file.
    pub(crate) fn offers_text(&self, patch: &Path) -> String {
        let (mut text, baseline) =
            (String::new(), self.patch.as_ref().and_then(|offer| offer.instructions));
        if let Some(offer) = &self.patch {
            let path = oracles::command::quote(&patch.display().to_string());
            text += &format!(
                "\nA patch gets round it, by {}:\n{}{}\n",
                offer.rewrites.join(", "),
                offer.listing,
                offer.proof.shown()
            );
            text +=
                &format!("Apply it in the command's folder with: {} {path}\n", offer.apply_with);
        }
        for offer in &self.flags {
            let cost = match (offer.instructions, baseline) {
                (Some(count), Some(patched)) => {
                    format!(", with {count} instructions against the patch's {patched}")
                }
                (Some(count), None) => format!(", with {count} instructions"),
                (None, _) => String::new(),
            };
            let preposition = if offer.change.starts_with("without ") { "" } else { "with " };
            text += &format!(
                "\nIt compiles {preposition}{}{cost}\n{}\n",
                offer.change,
                offer.proof.shown()
            );
        }
        if self.patch.is_none() {
            let lack = if self.flags.is_empty() { "way round" } else { "patch" };
            text += &format!(
                "\nNo {lack} was found{}.{}\n",
                if self.finished { "" } else { " within --time-limit" },
                if self.tried.is_empty() { "" } else { " Tried:" }
            );
            let mut results: Vec<(&str, Vec<&str>)> = Vec::new();
            for Tried { change, result } in &self.tried {
                match results.iter_mut().find(|(known, _)| known == result) {
                    Some((_, changes)) => changes.push(change),
                    None => results.push((result, vec![change])),
                }
            }
            text.extend(
                results
                    .iter()
                    .map(|(result, changes)| format!("  {}: {result}\n", changes.join("; "))),
            );
        }
        text
    }
}
