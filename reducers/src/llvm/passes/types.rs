//! Makes types smaller, everywhere that they are spelt.

use std::collections::BTreeMap;

use crate::edit::{Edit, Patch};
use crate::language::Hints;
use crate::llvm::lex::TokenKind;
use crate::llvm::module::{Class, Module};
use crate::llvm::syntax::{Run, Token};

/// A longer type is edited only where it is outermost. Listing every level of a deep one would
/// take time and memory by the square of its depth.
const LONGEST_INNER_TYPE: usize = 128;

/// Every bracketed type, with all of its places.
fn composites<'m>(module: &'m Module<'m>) -> impl Iterator<Item = Vec<Run<'m>>> {
    let mut places: BTreeMap<Vec<&str>, Vec<Run<'m>>> = BTreeMap::new();
    let mut outer_end = 0;
    for token in module.all().tokens().filter(|it| it.statement().class() != Class::Attributes) {
        if token.index < outer_end && token.group().len() > LONGEST_INNER_TYPE {
            continue;
        }
        let ty = match (token.text(), token.next()) {
            ("target", Some(next)) if next.text() == "(" => {
                Run { start: token.index, ..next.group() }
            }
            ("<" | "[", _) if token.group().element().is_some() => token.group(),
            ("{", _) if is_structure(token.group()) => token.group(),
            _ => continue,
        };
        outer_end = outer_end.max(ty.end);
        places.entry(ty.tokens().map(Token::text).collect()).or_default().push(ty);
    }
    places.into_values()
}

fn is_structure(group: Run<'_>) -> bool {
    group.len() > 2
        && group
            .inside()
            .items()
            .iter()
            .all(|it| it.leading_type().is_some_and(|ty| ty.end == it.end))
}

/// A type with the angle brackets around it, if it is a packed structure.
fn whole(ty: Run<'_>) -> Run<'_> {
    let outer = ty.first().and_then(Token::previous).map(Token::group);
    outer.filter(|it| it.word() == "<" && it.end == ty.end + 1 && ty.word() == "{").unwrap_or(ty)
}

/// Drops a member of a structure.
pub(super) fn member<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    for places in composites(module).filter(|places| places[0].word() == "{") {
        let members: Vec<Vec<Run<'m>>> = places.iter().map(|it| it.inside().items()).collect();
        for position in 0..members[0].len() {
            let is_last = position + 1 == members[0].len();
            edits.push(
                Edit::new(members.iter().map(|it| it[position].delete_item()).collect())
                    .odds(if is_last { 1.5 } else { 0.7 }),
            );
        }
    }
    edits
}

/// A composite becomes one of its parts, a named type its body, and an address space the default.
pub(super) fn simplify<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut everywhere = |places: &[Run<'m>], new: &str| {
        let mut patches: Vec<Patch> = places.iter().map(|it| whole(*it).replace(new)).collect();
        // Constants of the old type would not fit the new.
        let values = places
            .iter()
            .filter_map(|it| it.first()?.statement().run().from(whole(*it).end).groups().next());
        let literal = values.filter(|it| {
            matches!(it.word(), "<" | "[" | "{") && it.element().is_none() && it.len() > 2
                || it.word().starts_with("c\"")
        });
        patches.extend(literal.map(|it| it.replace("zeroinitializer")));
        edits.push(Edit::new(patches).at(places[0].span().start));
    };
    for places in composites(module) {
        let ty = places[0];
        match ty.element() {
            Some(element) => everywhere(&places, element.text()),
            None if ty.word() == "{" => {
                ty.inside().items().iter().take(4).for_each(|it| everywhere(&places, it.text()))
            }
            None => everywhere(&places, "i32"),
        }
        if ty.element().is_some_and(|it| it.len() > 1) || ty.word() == "[" && ty.element().is_some()
        {
            everywhere(&places, "i32");
        }
    }
    for named in module.of(Class::Type).filter(|it| !it.is_unused()) {
        let places: Vec<Run<'m>> = named.uses().map(Token::group).collect();
        everywhere(&places, "i32");
        everywhere(&places, named.body().from(named.body().start + 1).text());
    }
    let mut spaces: BTreeMap<&str, Vec<Patch>> = BTreeMap::new();
    for word in
        module.all().tokens().filter(|it| it.kind() == TokenKind::Word && it.text() == "addrspace")
    {
        let Some(space) = word.next().map(|it| Run { start: word.index, ..it.group() }) else {
            continue;
        };
        spaces.entry(space.text()).or_default().push(space.delete());
    }
    edits.extend(spaces.into_values().map(Edit::new));
    edits
}
