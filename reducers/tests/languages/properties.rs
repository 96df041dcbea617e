//! Seeded damage to the corpus, under which the invariants and the search must hold.

use shaderbug_reducers::edit::fingerprint;
use shaderbug_reducers::hlsl::Hlsl;
use shaderbug_reducers::language::{Hints, Language};
use shaderbug_reducers::llvm::Llvm;
use shaderbug_reducers::search::Options;
use shaderbug_reducers::spirv::{self, Spirv};

use crate::{dialects, hlsl, invariants, llvm, reduce};

const ROUNDS: u64 = 60;

/// Cuts, repeats, moves and garbles stretches of a sample.
fn damaged(sample: &[u8], seed: u64) -> Vec<u8> {
    let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), sample.to_vec());
    for _ in 0..random.usize(1..8) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..40));
        let elsewhere = random.usize(..sample.len());
        let new: Vec<u8> = match random.u8(..4) {
            0 => Vec::new(),
            1 => sample[elsewhere..].iter().take(end - start).copied().collect(),
            2 => random
                .choice(["(", "}", "\"", "/*", "<", "é", "\\\n", "\r\n#", "%", "!"])
                .unwrap()
                .into(),
            _ => (start..end).map(|_| random.u8(..)).collect(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

fn holds(invariant: fn(&[u8]), samples: &[&[u8]]) {
    invariant(b"");
    for sample in samples {
        invariant(sample);
        (0..ROUNDS).for_each(|seed| invariant(&damaged(sample, seed)));
    }
}

#[test]
fn hlsl_is_lossless_and_its_edits_stay_in_bounds() {
    holds(invariants::of_hlsl, &[hlsl::MODERN.as_bytes(), hlsl::TERRAIN.as_bytes()]);
}

#[test]
fn the_other_languages_are_lossless_and_their_edits_stay_in_bounds() {
    let linked = format!("{}#= 1 frag\n{}", dialects::VERTEX, dialects::FRAGMENT);
    let modules = format!("{}#= 1 slang\n{}", dialects::LANTERNS, dialects::LENS);
    // They share most of their code with HLSL.
    for seed in 0..ROUNDS / 4 {
        invariants::of_glsl(&damaged(linked.as_bytes(), seed));
        invariants::of_slang(&damaged(modules.as_bytes(), seed));
        invariants::of_unknown(&damaged(dialects::FRAGMENT.as_bytes(), seed));
    }
}

#[test]
fn llvm_is_lossless_and_its_edits_stay_in_bounds() {
    holds(invariants::of_llvm, &[llvm::DXIL.as_bytes(), llvm::FOG.as_bytes()]);
}

#[test]
fn spirv_is_lossless_and_its_edits_stay_in_bounds() {
    let binary = spirv::assemble(crate::spirv::TIDES).unwrap();
    holds(invariants::of_spirv, &[crate::spirv::TIDES.as_bytes(), &binary]);
}

#[test]
fn the_search_ends_alike_on_one_thread_and_on_eight() {
    let cases: [(&dyn Language, &str, &str); 3] = [
        (&Hlsl::new(Hints::default()), hlsl::TERRAIN, "distance"),
        (&Llvm::new(Hints::default()), llvm::FOG, "fmul"),
        (&Spirv::new(Hints::default()), crate::spirv::TIDES, "OpPhi"),
    ];
    for (language, text, needed) in cases {
        for seed in 0..3 {
            // Far from monotonic, so that any change of order would show.
            let fails = |it: &str| it.contains(needed) && fingerprint((seed, it)).is_multiple_of(3);
            let [one, eight] = [1, 8]
                .map(|jobs| reduce(language, text, Options { jobs, ..Options::default() }, fails));
            assert_eq!(one, eight);
            assert!(fails(&one) && language.size(&one) < language.size(text), "{one}");
        }
    }
}
