//! Says which of a night's commands an error or a bug concerns: their compilers and their permutations.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::entry::Entry;
use super::when::{self, Macros, When};

/// A condition shows at most so many of its alternatives.
const SHOWN: usize = 4;

#[derive(Default, Serialize)]
pub(crate) struct Scope {
    pub compilers: Vec<String>,
    /// Each macro that matters, with the values that fail.
    pub when: When,
    /// The condition in words, such as `SKIN=1 and LIGHTS=2: 4 of 24`.
    pub condition: Option<String>,
    /// The condition's alternatives, each in the form of `when`.
    pub alternatives: Vec<When>,
    /// The first member's command, as a line for a shell.
    pub command: Option<String>,
}

/// A night's commands that have a verdict, by the shader and the flags that they share.
pub(super) struct Families<'a> {
    members: HashMap<&'a str, Vec<&'a Entry>>,
    /// The ways in which commands have named each program.
    spellings: HashMap<&'a str, HashSet<Option<&'a str>>>,
}

impl<'a> Families<'a> {
    pub(super) fn of(entries: &'a [Entry]) -> Self {
        let mut families = Families { members: HashMap::new(), spellings: HashMap::new() };
        for entry in entries.iter().filter(|entry| entry.has_verdict() && !entry.is_further) {
            if let Some(family) = &entry.family {
                families.members.entry(family).or_default().push(entry);
            }
            if let Some(tool) = &entry.tool {
                families.spellings.entry(tool).or_default().insert(entry.conditions.program());
            }
        }
        let varies =
            |members: &[&Entry]| members.iter().any(|entry| entry.macros != members[0].macros);
        families.members.retain(|_, members| varies(members));
        families
    }

    pub(super) fn scope(&self, members: &[&Entry]) -> Scope {
        let compilers: BTreeSet<&str> =
            members.iter().filter_map(|entry| self.compiler(entry)).collect();
        let mut scope = Scope {
            compilers: compilers.into_iter().map(str::to_owned).collect(),
            command: members.iter().find_map(|entry| entry.line.clone()),
            ..Scope::default()
        };
        let mut families: Vec<&str> = Vec::new();
        for family in members.iter().filter_map(|entry| entry.family.as_deref()) {
            if self.members.contains_key(family) && !families.contains(&family) {
                families.push(family);
            }
        }
        // Shaders whose macros mean different things have no condition in common.
        let is_short =
            |scope: &Scope| scope.condition.is_some() && scope.alternatives.len() <= SHOWN;
        for count in [families.len(), 1].into_iter().filter(|_| !families.is_empty()) {
            if !is_short(&scope) {
                self.add_condition(&mut scope, members, &families[..count]);
            }
        }
        scope
    }

    /// A program's name or, if two share that, its path as the command has it.
    fn compiler<'e>(&self, entry: &'e Entry) -> Option<&'e str> {
        let name = entry.tool.as_deref()?;
        let is_shared = self.spellings.get(name).is_some_and(|spellings| spellings.len() > 1);
        entry.conditions.program().filter(|_| is_shared).or(Some(name))
    }

    fn add_condition(&self, scope: &mut Scope, members: &[&Entry], families: &[&str]) {
        let indices: HashSet<usize> = members.iter().map(|entry| entry.index).collect();
        let all: Vec<&Entry> =
            families.iter().flat_map(|family| &self.members[family]).copied().collect();
        let those = |fail: bool| -> BTreeSet<&Macros> {
            all.iter()
                .filter(|entry| indices.contains(&entry.index) == fail)
                .map(|entry| &entry.macros)
                .collect()
        };
        let (failing, others) = (those(true), those(false));
        if families.len() > 1 && !failing.is_disjoint(&others) {
            return;
        }
        let (others, failing) =
            (Vec::from_iter(others.difference(&failing).copied()), Vec::from_iter(failing.clone()));
        let count = all.iter().filter(|entry| indices.contains(&entry.index)).count();
        // A spool has no compile that passed, so all that can be said is what the failures share.
        let is_caught = all[0].folder.is_none();
        scope.alternatives = match is_caught {
            true => {
                let mut shared = when::values_of(failing[0].keys(), &failing);
                shared.retain(|_, values| values.len() == 1);
                vec![shared]
            }
            false => when::alternatives(&failing, &others),
        };
        scope.when = when::values_of(scope.alternatives.iter().flat_map(When::keys), &failing);
        let mut words: Vec<String> =
            scope.alternatives.iter().take(SHOWN).map(when::text).collect();
        words.extend((scope.alternatives.len() > SHOWN).then(|| "others".to_owned()));
        let words =
            if scope.when.is_empty() { "any macros".to_owned() } else { words.join(", or ") };
        let share =
            if is_caught { format!("{count} caught") } else { format!("{count} of {}", all.len()) };
        let inputs =
            Vec::from_iter(all.iter().map(|entry| entry.input.clone()).collect::<BTreeSet<_>>());
        let place = match count == members.len() {
            true => String::new(),
            false => format!(" in {}", super::summary::extent(&inputs)),
        };
        scope.condition = Some(format!("{words}: {share}{place}"));
    }
}
