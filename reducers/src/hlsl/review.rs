//! Reviews an edited shader with as little parsing as can be.

use super::abridge::Outline;
use super::shader::Shader;
use super::tree::Kind;
use super::{Dialect, ambiguity, orphans, validity};
use crate::language::{Checks, Review, Validity};
use crate::preprocess;

/// From this many tokens on, the functions that an edit cannot affect are not parsed again.
const LARGE: usize = 20_000;

pub(super) fn of(base: &Shader<'_>, edited: &str, checks: Checks) -> Review {
    match base.is_within(LARGE) || !can_be_abridged(base) {
        true => of_whole(base, None, edited, checks),
        false => of_abridged(base, edited, checks),
    }
}

/// Whether what an edit affects can be known: only in preprocessed HLSL that is not executed.
fn can_be_abridged(base: &Shader<'_>) -> bool {
    base.dialect() == Dialect::Hlsl
        && !base.hints.is_executed
        && base.hints.defines.is_none()
        && base.tree.all(Kind::Directive).all(|line| line.text().starts_with("#pragma"))
}

fn of_abridged(base: &Shader<'_>, edited: &str, checks: Checks) -> Review {
    let abridged = base.outline.get_or_init(|| Outline::new(base)).abridge(base, edited);
    of_whole(base, Some(&abridged.base), &abridged.edited, checks)
}

/// Reviews all of `edited`. Its validity is compared with `baseline` if given, or else with `base`.
fn of_whole(base: &Shader<'_>, baseline: Option<&str>, edited: &str, checks: Checks) -> Review {
    let mut program = None;
    if checks.orphans {
        let parsed = orphans::parse(base, edited);
        let patches = orphans::patches_of(base, &parsed);
        if !patches.is_empty() {
            return Review::Unfinished(patches);
        }
        program = Some(parsed).filter(|parsed| !orphans::names_a_ghost(base, parsed));
    }
    if !checks.validity && admits_all(base) {
        return Review::Sound;
    }
    let candidate = match program {
        Some(program) => Shader::of(edited, base.hints, program),
        None => Shader::new(edited, base.hints),
    };
    let abridged = baseline.map(|text| base.abridged(text));
    match &abridged {
        Some(abridged) => compare(abridged, &candidate, checks),
        None => compare(base, &candidate, checks),
    }
}

fn compare(base: &Shader<'_>, candidate: &Shader<'_>, checks: Checks) -> Review {
    Review::of(checks, Vec::new, || validity(base, candidate), || admits(base, candidate))
}

pub(super) fn validity(base: &Shader<'_>, candidate: &Shader<'_>) -> Validity {
    // A macro can hide anything from the parser, so the rules see the shader as the compiler does.
    let expand =
        |shader: &Shader<'_>| preprocess::expanded(shader.text, base.hints.defines.as_ref()?).ok();
    let is_kept = match (base.expanded.get_or_init(|| expand(base)), expand(candidate)) {
        (Some(before), Some(after)) => {
            validity::is_kept(&Shader::new(before, base.hints), &Shader::new(&after, base.hints))
        }
        _ => validity::is_kept(base, candidate),
    };
    match is_kept {
        true => Validity::Kept,
        false => Validity::Lost(validity::restoring_patches(base, candidate)),
    }
}

pub(super) fn admits_all(base: &Shader<'_>) -> bool {
    !base.hints.no_new_ub && !base.hints.is_executed
}

/// Whether a candidate brings in nothing that the hints rule out.
pub(super) fn admits(base: &Shader<'_>, candidate: &Shader<'_>) -> bool {
    let is_ambiguous = || base.hints.is_executed && ambiguity::is_gained(base, candidate);
    admits_all(base) || !is_ambiguous() && !validity::gains_undefined_read(base, candidate)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edit::Document;
    use crate::hlsl::passes;
    use crate::language::{Hints, Reading};

    const SHADERS: [(&str, &str); 5] = [
        (include_str!("../../../corpus/hlsl/cloth.hlsl"), "RelaxCloth"),
        (include_str!("../../../corpus/hlsl/embers.hlsl"), "StepEmbers"),
        (include_str!("../../../corpus/hlsl/palette.hlsl"), "PackRamps"),
        (include_str!("../../../corpus/hlsl/strips.hlsl"), "EmitStrip"),
        (
            "static float kept; namespace n { float inner(float x) { return x * x + 1; } }
            struct S { float a, b; float sum() { return a + b; } }; RWBuffer<float> data;
            float leaf(S s, int i) { float t = s.a * data[i]; return t + s.b; }
            void store(float x) { kept = x * 2 + data[1]; }
            float load() { float t = kept + data[2]; return t; }
            float method(S s) { float t = s.sum() + data[3]; return n::inner(t); }
            void fill(out float x) { x = data[4] + data[5] + data[6]; }
            float middle(float x) { S s = (S)x; fill(s.a); return leaf(s, 1) + method(s); }
            [numthreads(1, 1, 1)] void main() { store(1); data[0] = middle(load()); }",
            "main",
        ),
    ];

    /// The text that the reviews lead to, if it is sound.
    fn finish(mut text: Document, review: impl Fn(&str, Checks) -> Review) -> Option<String> {
        let mut checks = Checks { orphans: true, validity: true };
        loop {
            text = match review(text.text(), checks) {
                Review::Unfinished(patches) => text.apply(&patches),
                Review::Invalid(patches) if std::mem::take(&mut checks.orphans) => {
                    text.apply(&patches)
                }
                // The number in a fresh name counts nodes, of which an abridged parse has fewer.
                Review::Sound => {
                    let words = text.text().split_whitespace();
                    return Some(words.map(crate::anonymise::real_name).collect());
                }
                Review::Invalid(_) | Review::Refused => return None,
            };
        }
    }

    #[test]
    fn one_parse_or_an_abridged_one_finds_what_separate_whole_ones_do() {
        let mut skipped = 0;
        for (text, entry) in SHADERS {
            let hints = Hints { entry: Some(entry.into()), ..Hints::default() };
            let (base, document) = (Shader::new(text, &hints), Document::new(text.into()));
            skipped += Outline::new(&base).abridge(&base, text).edited.matches("{\n#").count();
            for (pass, (row, _)) in passes::of(Dialect::Hlsl).enumerate() {
                for edit in base.propose(pass).into_iter().take(5) {
                    let edited = document.apply(&edit.patches);
                    let expected = finish(edited.clone(), |text, checks| {
                        Review::of(checks, || base.orphans(text), || base.validity(text), || true)
                    });
                    let whole =
                        finish(edited.clone(), |text, checks| of_whole(&base, None, text, checks));
                    let abridged =
                        finish(edited.clone(), |text, checks| of_abridged(&base, text, checks));
                    let name = row.name;
                    assert_eq!(whole, expected, "{name}: {}", edited.text());
                    if can_be_abridged(&base) {
                        assert_eq!(abridged, expected, "{name}: {}", edited.text());
                    }
                }
            }
        }
        assert!(skipped >= 6, "{skipped}");
    }
}
