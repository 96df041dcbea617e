//! Decides which places of one spelling get one new name.
//!
//! Giving every place the same name is always right, whatever the resolver missed, and it keeps
//! the shadowing and the clashes that a bug may need. So places are told apart only where their
//! scopes cannot meet.

use std::collections::HashMap;

use crate::anonymise::{Role, Secret};
use crate::edit::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    /// Declared outside functions and structs.
    Outer,
    /// It could mean anything of its spelling: it is in a macro or a method, or is not declared.
    Unsure,
    Member,
    /// After a dot, on an object whose type is not known.
    LooseMember,
    /// In the function that is this node.
    Local(usize),
    /// In the macro that starts at this offset.
    MacroParameter(usize),
    Semantic,
    File,
}

/// One place that names something of the author's.
pub(super) struct Mention {
    pub span: Span,
    pub scope: Scope,
    pub role: Role,
    pub certainty: Certainty,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// It may as well be the language's word, as `.x` in a template. Then the name must stay.
    Ambiguous,
    Declared,
    /// Nothing declares it, so its role is a guess.
    Guessed,
}

impl Mention {
    pub fn guessed(span: Span, scope: Scope, role: Role) -> Self {
        Mention { span, scope, role, certainty: Certainty::Guessed }
    }
}

pub(super) fn group(text: &str, mut mentions: Vec<Mention>) -> Vec<Secret> {
    mentions.sort_by_key(|mention| mention.span.start);
    let mut spreads: HashMap<&str, Spread> = HashMap::new();
    for mention in &mentions {
        let spread = spreads.entry(&text[mention.span.clone()]).or_default();
        spread.outer |= mention.scope == Scope::Outer;
        spread.unsure |= mention.scope == Scope::Unsure;
        spread.loose_member |= mention.scope == Scope::LooseMember;
    }
    let mut groups: Vec<Vec<&Mention>> = Vec::new();
    let mut numbers: HashMap<(String, Scope), usize> = HashMap::new();
    for mention in &mentions {
        let name = &text[mention.span.clone()];
        let key = match mention.scope {
            scope @ (Scope::Semantic | Scope::File) => (name.to_lowercase(), scope),
            scope => (name.to_owned(), spreads[name].widen(scope)),
        };
        let number = *numbers.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        groups[number].push(mention);
    }
    let secret = |group: Vec<&Mention>| {
        let surest = group.iter().min_by_key(|mention| mention.certainty)?;
        (surest.certainty != Certainty::Ambiguous).then(|| Secret::Name {
            name: text[surest.span.clone()].to_owned(),
            role: surest.role,
            places: group.iter().map(|mention| mention.span.clone()).collect(),
        })
    };
    groups.into_iter().filter_map(secret).collect()
}

/// The kinds of scope that one spelling turns up in.
#[derive(Default)]
struct Spread {
    outer: bool,
    unsure: bool,
    loose_member: bool,
}

impl Spread {
    fn widen(&self, scope: Scope) -> Scope {
        match scope {
            Scope::MacroParameter(_) => scope,
            _ if self.unsure || (self.outer && self.loose_member) => Scope::Outer,
            Scope::LooseMember => Scope::Member,
            Scope::Local(_) if self.outer => Scope::Outer,
            _ => scope,
        }
    }
}
