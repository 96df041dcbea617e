//! Finds the names that a shader uses and nothing declares. Such a name may be a compiler's own
//! that our lists lack, so only a compiler can tell whether it is safe to rename.

use std::collections::{BTreeSet, HashSet};

use super::items::Source;
use super::literals;
use super::mentions::{Certainty, Scope};
use super::names;
use super::place::{Place, TextKind};
use super::remarks::is_remark;
use super::survey::Survey;
use crate::hlsl::Dialect;
use crate::hlsl::program::Program;
use crate::hlsl::tree::Kind;
use crate::hlsl::vocabulary::builtins::Class;

/// The first header that a preprocessed shader still includes and that comes with no compiler.
pub fn missing_include(expanded: &str) -> Option<&str> {
    let source = Source::new(expanded, Dialect::Hlsl);
    let mut headers = source.directives.iter().filter_map(|it| expanded.get(it.header()?));
    headers.find(|header| !Dialect::Hlsl.has(header, Class::Header))
}

/// The undeclared names of `expanded`, a shader as its compiler reads it. What `whole` declares
/// in a branch that was not taken counts as declared.
pub fn undeclared_names(expanded: &str, whole: &str, dialect: Dialect) -> BTreeSet<String> {
    let (source, program) =
        (Source::new(expanded, dialect), Program::new(expanded.as_bytes(), dialect));
    let survey = Survey::new(&source, &program);
    let mentions = names::read(&source, &survey);
    let mut unparsed: Vec<_> = (program.tree.nodes())
        .filter(|node| {
            node.is(Kind::Opaque) || node.is(Kind::Annotation) && node.text().ends_with(['}', '>'])
        })
        .map(|node| node.span())
        .collect();
    unparsed.sort_by_key(|span| span.start);
    let is_unparsed = |place: &Place| {
        let after = unparsed.partition_point(|span| span.start <= place.item.span.start);
        after > 0 && place.item.span.end <= unparsed[after - 1].end
    };
    let perhaps_declared: HashSet<&str> = (mentions.iter())
        .filter(|(place, _)| is_unparsed(place) && may_declare(place))
        .map(|(place, _)| place.word())
        .collect();
    let remarks: Vec<_> =
        source.directives.iter().filter(|it| is_remark(it)).map(|it| &it.span).collect();
    let is_needed = |place: &Place| {
        place.context == TextKind::Code
            || !remarks.iter().any(|span| span.contains(&place.item.span.start))
    };

    let mut names = BTreeSet::new();
    for (place, mention) in &mentions {
        let word = place.word();
        // Any other semantic is declared by being used.
        let is_system_value = word.get(..3).is_some_and(|it| it.eq_ignore_ascii_case("SV_"));
        if mention.certainty == Certainty::Guessed
            && (mention.scope != Scope::Semantic || is_system_value)
            && is_needed(place)
            && !perhaps_declared.contains(word)
        {
            names.insert(&expanded[mention.span.clone()]);
        }
    }
    names.extend(literals::names_for_the_compiler(&source).map(|span| &expanded[span]));

    let (source, program) = (Source::new(whole, dialect), Program::new(whole.as_bytes(), dialect));
    let survey = Survey::new(&source, &program);
    names.retain(|name| !survey.declares(name) && !survey.macros.contains(name));
    names.into_iter().map(str::to_owned).collect()
}

/// Whether a word that the parser did not understand may be declared where it stands.
fn may_declare(place: &Place) -> bool {
    let before = place.before[0];
    let follows_type = before == ">"
        || before.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !["return", "else", "case"].contains(&before);
    follows_type
        || (before != "." && !place.next_is(&["("]) && !place.dialect.is_builtin(place.word()))
}
