//! Finds the smallest patch that passes every check: first which rewrites cure the reproducer, and
//! then where the owner's files need them.

use std::collections::BTreeMap;

use anyhow::Result;
use reducers::edit::Span;

use super::draft::{Draft, Focus};
use super::patch::FilePatches;
use super::proof::{Proof, ProofKind, Witness};
use super::report::Tried;
use super::search::{Recipe, Search, shrink};
use super::trial::Trial;
use crate::case::{Layout, Product, Source};
use crate::problem::{Input, Problem};
use crate::reduce::Reduction;

pub(super) const NO_SECOND_COMPILER: &str =
    "there is no second compiler; name one with --valid-with";
/// A shader of up to so many tokens compiles about as fast as its reproducer, so it gets as many tries.
const SMALL_SHADER: usize = 2000;
/// How many patches are shrunk and checked, at most.
const MOST_CANDIDATES: usize = 8;
/// How many sound patches are compared, to offer the smallest.
const RIVALS: usize = 3;

pub(super) struct CheckedPatch {
    pub patches: FilePatches,
    pub rewrites: Vec<String>,
    pub product: Option<Product>,
    pub proof: Proof,
}

fn everywhere(source: &Source) -> Vec<(usize, Span)> {
    (0..source.files.len()).map(|file| (file, 0..usize::MAX)).collect()
}

pub(super) fn find(
    stated: &Problem,
    reduction: &Reduction<'_>,
    trial: &Trial<'_>,
    focus: &Focus,
    witness: Option<&Witness<'_>>,
    tried: &mut Vec<Tried>,
) -> Result<Option<CheckedPatch>> {
    let (original, layout) = (&reduction.original, reduction.original.layout);
    let rewrites = original.language().rewrites();
    if rewrites.is_empty() {
        return Ok(None);
    }
    let mut search = Search {
        trial,
        layout,
        rewrites: &rewrites,
        can_prove: witness.is_some(),
        fates: BTreeMap::new(),
    };
    let is_small = original.tokens() <= SMALL_SHADER;
    let recipes = if is_small { Vec::new() } else { cures_of_reproducer(reduction, &search)? };

    let (start, mut sound, mut seen) =
        (Draft::new(&original.source)?, Vec::<CheckedPatch>::new(), Vec::new());
    let mut take = |draft: Draft, focus: &Focus| {
        if seen.len() >= MOST_CANDIDATES || sound.len() >= RIVALS {
            return Ok(true);
        }
        let draft = shrink(&start, draft, focus, trial, layout)?;
        let patches = FilePatches::of(&original.source, &draft)?;
        if seen.contains(&patches.unified()) {
            return Ok(!sound.is_empty());
        }
        seen.push(patches.unified());
        let mut names: Vec<String> = Vec::new();
        for name in draft.recipe().iter().map(|rewrite| rewrites[*rewrite].name.to_owned()) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        let needs_proof = draft.plan.iter().any(|step| rewrites[step.rewrite].needs_proof);
        let checked = match trial.confirm(stated, Input::Patched(&patches.files()))? {
            Ok(product) => prove(witness, &draft, layout, product.as_ref(), needs_proof)?
                .map(|proof| (product, proof))
                .map_err(|reason| Tried::refused(&names.join(", "), reason)),
            Err(fate) => Err(Tried::of(&names.join(", "), &fate)),
        };
        match checked {
            Ok((product, proof)) => {
                sound.push(CheckedPatch { patches, rewrites: names, product, proof })
            }
            Err(refusal) => tried.push(refusal),
        }
        Ok(!sound.is_empty())
    };
    let all = everywhere(&original.source);
    let _ = search.follow(&start, &recipes, focus, &mut take)?
        || search.explore(&start, focus, false, &mut take)?
        || search.follow(&start, &recipes, &all, &mut take)?
        || is_small && search.explore(&start, &all, true, &mut take)?;
    let unhelpful = search
        .fates
        .iter()
        .filter(|(_, fate)| **fate != super::trial::Fate::Passes && sound.is_empty());
    tried.extend(unhelpful.map(|(rewrite, fate)| Tried::of(rewrites[*rewrite].name, fate)));
    Ok(sound
        .into_iter()
        .min_by_key(|patch| (patch.proof.kind == ProofKind::None, patch.patches.size())))
}

/// The sequences of rewrites with which the reproducer passes.
fn cures_of_reproducer(reduction: &Reduction<'_>, search: &Search<'_>) -> Result<Vec<Recipe>> {
    let (problem, reproducer) = reduction.result();
    let source = Source::of_case(reproducer)?;
    let (trial, start) = (Trial { problem, ..*search.trial }, Draft::new(&source)?);
    let mut search = Search { trial: &trial, fates: BTreeMap::new(), ..*search };
    let mut recipes = Vec::new();
    search.explore(&start, &everywhere(&source), true, &mut |draft, focus| {
        let recipe = shrink(&start, draft, focus, &trial, reproducer.layout)?.recipe();
        recipes.extend((!recipes.contains(&recipe)).then_some(recipe));
        Ok(true)
    })?;
    Ok(recipes)
}

/// The inner error says why a patch must not be offered.
fn prove(
    witness: Option<&Witness<'_>>,
    draft: &Draft,
    layout: Layout,
    product: Option<&Product>,
    needs_proof: bool,
) -> Result<Result<Proof, String>> {
    let Some(witness) = witness else { return Ok(Ok(Proof::none(NO_SECOND_COMPILER))) };
    // The failing compiler may get past its crash, and then compile the shader wrongly.
    let proof = witness
        .of_patch(&draft.case(layout)?)?
        .and_then(|proof| witness.of_output(product).map(|_| proof));
    Ok(proof.and_then(|proof| {
        if needs_proof && proof.kind == ProofKind::None { Err(proof.detail) } else { Ok(proof) }
    }))
}
