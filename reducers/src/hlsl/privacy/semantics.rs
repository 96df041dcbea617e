//! Finds a shader's semantics, which need care: they ignore case, and end in an index that a new
//! name keeps.

use std::collections::HashSet;

use super::place::{Place, TextKind};
use super::survey::{Sort, Survey};
use crate::hlsl::tree::Kind;
use crate::hlsl::vocabulary::builtins;

pub(super) struct Semantics<'a> {
    /// Words that nothing declares and that seem to be a semantic somewhere. Each is taken for one
    /// everywhere, so that it gets one name even if that guess is wrong.
    undeclared: HashSet<&'a str>,
}

impl<'a> Semantics<'a> {
    pub fn new(places: &[Place<'a>], survey: &Survey<'a>) -> Self {
        let in_conditions = places.iter().filter(|place| place.context == TextKind::Condition);
        let tested: HashSet<&str> = in_conditions.map(Place::word).collect();
        let annotations = places.iter().filter(|place| is_annotation(place, survey));
        let names: HashSet<String> = annotations.map(|place| folded(place.word())).collect();
        let seems_one = |place: &&Place| {
            let word = place.word();
            let follows_colon =
                place.before[0] == ":" && place.node.is_none() && !place.next_is(&["("]);
            let is_shouted = !word.contains(char::is_lowercase);
            (follows_colon || place.floats(survey))
                && (is_shouted || names.contains(&folded(word)))
                && !(survey.declares(word) || survey.macros.contains(word) || tested.contains(word))
                && !place.dialect.is_exact(word)
                && (follows_colon
                    || !place.dialect.is_builtin(word)
                    || place.dialect.has(word, builtins::Class::Semantic))
        };
        Semantics { undeclared: places.iter().filter(seems_one).map(Place::word).collect() }
    }

    pub fn has(&self, place: &Place, survey: &Survey) -> bool {
        is_annotation(place, survey) || self.undeclared.contains(place.word())
    }
}

fn folded(word: &str) -> String {
    builtins::without_index(word).to_lowercase()
}

fn is_annotation(place: &Place, survey: &Survey) -> bool {
    let Some(node) = place.node.filter(|node| node.is(Kind::Annotation)) else { return false };
    // After a whole number in a struct, a constant is the width of a bit field.
    let is_width = |declarator| {
        let symbol = survey.program.symbol(declarator);
        let kind = survey.program.type_of(declarator);
        symbol.is_some_and(|symbol| super::survey::sort(survey.program, symbol) == Sort::Field)
            && kind.scalar_name().is_none_or(|scalar| kind.is_scalar() && !scalar.contains("float"))
            && survey.declares_as(place.word(), &[Sort::Constant, Sort::Field])
            && symbol.is_some_and(|symbol| symbol.name != place.word())
    };
    place.before[0] == ":" && !place.next_is(&["("]) && !node.parent().is_some_and(is_width)
}
