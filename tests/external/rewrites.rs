//! Each rewrite of `workaround` leaves a shader's results as they are, alone and after others.

use std::collections::BTreeSet;

use execution::{Budget, Buffers, Fill, Inputs, Program, Tolerance, compare, interpret};
use reducers::analysis::Analysis;
use reducers::edit::{Document, Patch};
use reducers::hlsl::{Dialect, Hlsl};

use crate::common::{Scratch, repository};

/// How many seeded sequences of rewrites each language gets, and how long each is.
const SEQUENCES: u64 = 6;
const LENGTH: usize = 8;

/// Applies a rewrite at the chosen tokens, as far as its uses do not overlap.
fn rewritten(
    language: &Hlsl,
    text: &str,
    rewrite: usize,
    is_chosen: &dyn Fn(usize) -> bool,
) -> Option<String> {
    let mut patches: Vec<Patch> = Vec::new();
    for rewriting in language.rewritings(text, rewrite, is_chosen, &[]) {
        let is_free = |new: &Patch| {
            patches.iter().all(|old| old.span.end < new.span.start || new.span.end < old.span.start)
        };
        if rewriting.patches.iter().all(is_free) {
            patches.extend(rewriting.patches);
        }
    }
    (!patches.is_empty()).then(|| Document::new(text.to_owned()).apply(&patches).text().to_owned())
}

/// Gives the names of the rewrites that have applied on their own.
fn check(dialect: Dialect, file: &str, name: &str, command: &str) -> BTreeSet<&'static str> {
    let (scratch, language) = (Scratch::with_compilers(), Hlsl::of(dialect));
    let original =
        std::fs::read_to_string(repository().join("corpus/rewrites").join(file)).unwrap();
    let compile = |text: &str, what: &str| {
        scratch.write(name, text);
        let ran = scratch.sh(command);
        assert_eq!(ran.status, 0, "{what}:\n{text}\n{}{}", ran.stdout, ran.stderr);
        Program::new(&std::fs::read(scratch.path("a.spv")).unwrap()).unwrap()
    };
    let reference = compile(&original, "the original");
    let assert_same = |text: &str, what: &str| {
        let changed = compile(text, what);
        for fill in Fill::VARIED {
            let inputs = Inputs { fill, ..Inputs::default() };
            let buffers = inputs.buffers(&[&reference, &changed]).unwrap();
            let [new, old] = [&changed, &reference]
                .map(|program| interpret(program, &buffers, inputs.groups, 8, Budget::DEFAULT));
            let [got, expected]: [Buffers; 2] = [new.outputs(&changed), old.outputs(&reference)];
            let comparison = compare(
                [&changed, &reference],
                [&got, &expected],
                &[&new, &old],
                &|_| false,
                Tolerance::DEFAULT,
            );
            assert!(
                comparison.mismatches.is_empty(),
                "{what}: {:?}\n{text}",
                comparison.mismatches
            );
            assert!(old.result_count() > 40 && comparison.set_aside == 0, "{what}\n{text}");
        }
    };
    let (rewrites, mut applied) = (language.rewrites(), BTreeSet::new());
    for (index, rewrite) in rewrites.iter().enumerate() {
        let Some(once) = rewritten(&language, &original, index, &|_| true) else { continue };
        assert_same(&rewritten(&language, &once, index, &|_| true).unwrap_or(once), rewrite.name);
        applied.insert(rewrite.name);
    }
    for seed in 0..SEQUENCES {
        let (mut random, mut text, mut names) =
            (fastrand::Rng::with_seed(seed), original.clone(), Vec::new());
        for _ in 0..LENGTH {
            let (index, salt) = (random.usize(..rewrites.len()), random.u64(..));
            let is_chosen = |offset: usize| fastrand::Rng::with_seed(salt ^ offset as u64).bool();
            text = rewritten(&language, &text, index, &is_chosen).unwrap_or(text);
            names.push(rewrites[index].name);
        }
        assert_same(&text, &format!("seed {seed}: {names:?}"));
    }
    applied
}

#[test]
fn every_rewrite_keeps_what_hlsl_computes() {
    let applied = check(
        Dialect::Hlsl,
        "mixer.hlsl",
        "a.hlsl",
        "shaderbug compile a.hlsl -T cs_6_0 -Fo a.spv",
    );
    let all = Hlsl::of(Dialect::Hlsl).rewrites();
    let unused: Vec<&str> =
        all.iter().map(|rewrite| rewrite.name).filter(|name| !applied.contains(name)).collect();
    assert!(unused.is_empty(), "{unused:?}");
}

#[test]
fn the_rewrites_keep_what_slang_computes() {
    let command = "slangc a.slang -entry main -stage compute -target spirv -O0 -o a.spv";
    assert!(check(Dialect::Slang, "mixer.hlsl", "a.slang", command).len() > 25);
}

#[test]
fn the_rewrites_keep_what_glsl_computes() {
    assert!(check(Dialect::Glsl, "mixer.comp", "a.comp", "glslang -V a.comp -o a.spv").len() > 14);
}
