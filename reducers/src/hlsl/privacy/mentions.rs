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
    /// The word is in a macro or was not resolved, so it could mean anything of its spelling.
    Unsure,
    Member,
    Local {
        /// The id of the outermost function around it.
        function: usize,
        sees_members: bool,
    },
    /// A parameter of the macro whose name is at this offset.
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
    /// The word may be the language's, as `min` in `#define PICK min`. Then the name must stay.
    Ambiguous,
    /// An ambiguous word after a dot, as `.x` in a template. Only a possible member must stay.
    AmbiguousMember,
    Declared,
    /// Nothing declares the word, so its role is a guess.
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
        if mention.certainty != Certainty::AmbiguousMember {
            spread.member |= mention.scope == Scope::Member || mention.role == Role::Member;
            spread.guessed |=
                mention.scope == Scope::Unsure && mention.certainty == Certainty::Guessed;
        }
    }
    mentions.retain(|mention| {
        let spread = &spreads[&text[mention.span.clone()]];
        mention.certainty != Certainty::AmbiguousMember || spread.member || spread.guessed
    });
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
        // A flag may name a function or a macro, and finds its new name by that role.
        let is_minor = |role| !matches!(role, Role::Function | Role::Macro);
        let surest = group.iter().min_by_key(|it| (it.certainty, is_minor(it.role)))?;
        (surest.certainty >= Certainty::Declared).then(|| Secret::Name {
            name: text[surest.span.clone()].to_owned(),
            role: surest.role,
            places: group.iter().map(|mention| mention.span.clone()).collect(),
        })
    };
    // DXC gives the outputs of a hull shader their SPIR-V locations in the alphabetical order of
    // their semantics. New names are handed out in that order too.
    groups.sort_by_key(|group| {
        (group[0].scope == Scope::Semantic).then(|| &text[group[0].span.clone()])
    });
    groups.into_iter().filter_map(secret).collect()
}

/// The kinds of scope that one spelling turns up in.
#[derive(Default)]
struct Spread {
    outer: bool,
    unsure: bool,
    member: bool,
    /// Whether the name may be declared where the parser does not see it.
    guessed: bool,
}

impl Spread {
    fn widen(&self, scope: Scope) -> Scope {
        match scope {
            Scope::MacroParameter(_) => scope,
            _ if self.unsure || self.outer => Scope::Outer,
            Scope::Local { sees_members: true, .. } if self.member => Scope::Member,
            // A struct inside a function sees that function's constants.
            Scope::Local { function, .. } => Scope::Local { function, sees_members: false },
            _ => scope,
        }
    }
}
