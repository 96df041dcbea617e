//! Tells apart the causes that bring a group's shaders to one crash site.
//!
//! A reproducer explains a member if the member, once shrunk, has ingredients like the reproducer's.
//! A member that none explains gives the reproducer of a further cause.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::reproducer::Reproducer;
use super::summary::Group;
use super::{Night, TriageOptions};
use crate::case::{Case, Layout, Source};
use crate::output::OutputDir;
use crate::problem::Problem;
use crate::progress::Progress;
use crate::reduce::{self, ReduceOptions};

type Ingredients = BTreeSet<String>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Causes {
    /// The first is that of the group's own reproducer.
    pub causes: Vec<Cause>,
    /// Tonight's members of which it is not known whether any reproducer explains them.
    pub unchecked_members: Vec<String>,
    /// For each command that has been checked, its place in `causes`, if the check could tell.
    checked_commands: BTreeMap<String, Option<usize>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Cause {
    /// What the reproducer is made of, such as `branch` or `array of resources`.
    pub ingredients: Ingredients,
    /// The output folder of the cause's reduction, within the night's.
    pub folder: String,
    /// Tonight's members that the reproducer explains.
    pub members: Vec<String>,
    #[serde(flatten)]
    pub result: Reproducer,
}

/// A member that has not been checked yet.
struct Member {
    /// The member's place among the night's entries.
    entry: usize,
    problem: Problem,
    whole: Case,
    ingredients: Ingredients,
}

/// Whether two reduced shaders show one cause. Either may keep an ingredient that it does not need,
/// but a shader that needs nothing in particular says nothing of one that does.
fn are_alike(one: &Ingredients, other: &Ingredients) -> bool {
    one.is_empty() == other.is_empty() && (one.is_subset(other) || other.is_subset(one))
}

impl Causes {
    /// Notes that the group's own reproducer was reduced from this command.
    pub(super) fn start_from(command: &str) -> Causes {
        Causes { checked_commands: [(command.to_owned(), Some(0))].into(), ..Causes::default() }
    }

    /// Lists tonight's members under their causes, and forgets the commands that no longer fail so.
    pub(super) fn sort_members(&mut self, entries: &[usize], night: &Night) {
        let entries = || entries.iter().map(|&at| &night.entries[at]);
        let commands: BTreeSet<&String> = entries().map(|entry| &entry.id).collect();
        self.checked_commands.retain(|command, _| commands.contains(command));
        let inputs_of = |cause: Option<usize>| {
            let cause_of = |command| self.checked_commands.get(command).copied().flatten();
            let own = entries().filter(|entry| cause_of(&entry.id) == cause);
            Vec::from_iter(own.map(|entry| entry.input.clone()).collect::<BTreeSet<_>>())
        };
        for (place, cause) in self.causes.iter_mut().enumerate() {
            cause.members = inputs_of(Some(place));
        }
        self.unchecked_members = if self.causes.is_empty() { Vec::new() } else { inputs_of(None) };
    }
}

/// Checks a group's members against its reproducers.
pub(super) struct CauseSearch<'a> {
    pub night: &'a Night,
    pub options: &'a TriageOptions,
    pub out: &'a OutputDir,
    pub progress: &'a Progress,
}

impl CauseSearch<'_> {
    /// Starts no further check once `budget` is spent. `members` are places among the night's entries.
    pub(super) fn run(&self, group: &mut Group, members: &[usize], budget: Duration) -> Result<()> {
        let (own, found) = (&group.follow_up.result, &mut group.follow_up.causes);
        let Some(reproducer) = &own.reproducer else { return Ok(()) };
        let is_due = |at: &&usize| {
            found.causes.is_empty() || !found.checked_commands.contains_key(self.command(**at))
        };
        // Reading the members may take half the budget, since there can be thousands.
        let start = Instant::now();
        let due = members.iter().filter(is_due).enumerate();
        let due = due.take_while(|(count, _)| *count == 0 || start.elapsed() < budget / 2);
        let mut pending: Vec<Member> = due.filter_map(|(_, &at)| self.member(at)).collect();
        if let Some(first) = pending.first().filter(|_| found.causes.is_empty()) {
            let ingredients = first.whole.language().ingredients(reproducer).unwrap_or_default();
            let folder = format!("groups/{}", group.id);
            found.causes.push(Cause {
                ingredients,
                folder,
                members: Vec::new(),
                result: own.clone(),
            });
        }
        // Commands that compile the same code have the same cause.
        let code = |case: &Case| (case.text().to_owned(), case.command.entry().map(String::from));
        let mut by_code = HashMap::new();
        pending.retain(|member| {
            let known = found.checked_commands.get(self.command(member.entry));
            by_code.extend(known.map(|cause| (code(&member.whole), *cause)));
            known.is_none()
        });
        while !pending.is_empty() && start.elapsed() < budget {
            // A member that lacks an ingredient of each reproducer is the likeliest to be news.
            let is_unlike = |member: &Member| {
                found.causes.iter().all(|cause| !cause.ingredients.is_subset(&member.ingredients))
            };
            let member = pending.remove(pending.iter().position(is_unlike).unwrap_or(0));
            let cause = match by_code.get(&code(&member.whole)) {
                Some(cause) => *cause,
                None => self.cause_of(&member, &group.id, &mut found.causes)?,
            };
            by_code.insert(code(&member.whole), cause);
            found.checked_commands.insert(self.command(member.entry).to_owned(), cause);
        }
        Ok(())
    }

    fn command(&self, entry: usize) -> &str {
        &self.night.entries[entry].id
    }

    /// `None` if the member cannot be read, or its language has no ingredients.
    fn member(&self, entry: usize) -> Option<Member> {
        let problem = self.night.problem_of(entry, self.options, self.out).ok()?;
        let whole = Case::new(&Source::load(problem.command()).ok()?, Layout::Expanded).ok()?;
        let ingredients = whole.language().ingredients(whole.text())?;
        Some(Member { entry, problem, whole, ingredients })
    }

    /// The place of a member's cause, which is added if it is new. `None` if there is no telling.
    fn cause_of(
        &self,
        member: &Member,
        id: &str,
        causes: &mut Vec<Cause>,
    ) -> Result<Option<usize>> {
        let input = &self.night.entries[member.entry].input;
        self.progress.status(&format!("checking whether a reproducer of {id} explains {input}"));
        let (scratch, options) = (oracles::context().scratch()?, self.options.reduction());
        let out = OutputDir::open(scratch.path())?;
        let reduction = reduce::search(&member.problem, &options, &out, &Progress::Silent);
        oracles::context().ensure_not_cancelled()?;
        let Some((reduction, ingredients)) =
            reduction.ok().and_then(|it| it.ingredients().map(|ingredients| (it, ingredients)))
        else {
            return Ok(None);
        };
        let equal = causes.iter().position(|cause| cause.ingredients == ingredients);
        let alike = || causes.iter().position(|cause| are_alike(&cause.ingredients, &ingredients));
        // A search that was cut short may yet lose what makes it like or unlike a reproducer.
        if !reduction.is_finished() {
            let lacks = |cause: &Cause| !cause.ingredients.is_subset(&ingredients);
            if equal.is_some() || !causes.iter().all(lacks) {
                return Ok(equal);
            }
        }
        if let Some(place) = equal.or_else(alike) {
            return Ok(Some(place));
        }
        self.progress.note(&format!("no reproducer of {id} explains {input}, so it gets its own"));
        let folder = format!("groups/{id}/causes/{}", causes.len() + 1);
        let options = ReduceOptions { searched: Some(reduction.searched()), ..options };
        let result = Reproducer::make(Ok(member.problem.clone()), &options, self.out, &folder)?;
        causes.push(Cause { ingredients, folder, members: Vec::new(), result });
        Ok(Some(causes.len() - 1))
    }
}
