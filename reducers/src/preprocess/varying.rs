//! Tells from the directives of all branches which macros differ between a shader's permutations.

use std::collections::{HashMap, HashSet};

/// The macros that another permutation may define otherwise, with all that use those.
pub(super) struct VaryingMacros<'a> {
    pub all: HashSet<&'a str>,
    /// The macros that may stand for a statement or a field in one permutation, and not in another.
    pub optional: HashSet<&'a str>,
}

impl<'a> VaryingMacros<'a> {
    /// `directives` are the tokens of each directive in any branch, from its `#` on.
    pub(super) fn of(directives: &[Vec<&'a str>]) -> Self {
        let mut definitions: HashMap<&str, Vec<&[&str]>> = HashMap::new();
        let mut all = HashSet::new();
        for directive in directives {
            match &directive[..] {
                [_, "define", name, rest @ ..] => definitions.entry(name).or_default().push(rest),
                [_, "if" | "ifdef" | "ifndef" | "elif", words @ ..] => all.extend(words),
                _ => {}
            }
        }
        all.retain(|name| definitions.contains_key(name));
        all.extend(
            definitions.iter().filter(|(_, bodies)| bodies.len() > 1).map(|(name, _)| *name),
        );
        let is_optional = |body: &&[&str]| {
            let is_only_parameters = body.first() == Some(&"(")
                && body.last() == Some(&")")
                && body.iter().filter(|word| **word == "(").count() == 1
                && body.iter().all(|word| !word.starts_with(|first: char| first.is_ascii_digit()));
            body.is_empty() || is_only_parameters || body.contains(&";")
        };
        // A macro for an attribute is empty where the compiler lacks that.
        let is_attribute = |body: &&[&str]| body.first() == Some(&"[") && body.last() == Some(&"]");
        let optional = all
            .iter()
            .copied()
            .filter(|name| {
                definitions[name].iter().any(is_optional)
                    && !definitions[name].iter().any(is_attribute)
            })
            .collect();
        let with_users = |mut names: HashSet<&'a str>| loop {
            let users = definitions.iter().filter(|(name, bodies)| {
                !names.contains(*name)
                    && bodies.iter().copied().flatten().any(|word| names.contains(word))
            });
            match Vec::from_iter(users.map(|(name, _)| *name)) {
                users if users.is_empty() => break names,
                users => names.extend(users),
            }
        };
        VaryingMacros { all: with_users(all), optional: with_users(optional) }
    }
}
