//! Gives groups that would have one title a title each.

use std::collections::{BTreeMap, BTreeSet};

use super::summary::Group;

/// How far down a stack two groups are still told apart by a caller.
const CALLERS: usize = 4;

/// Adds the first detail in which all groups of a title differ. In the end their ids do.
pub(super) fn make_unique<'a>(groups: impl Iterator<Item = &'a mut Group>) {
    let mut by_title: BTreeMap<String, Vec<&mut Group>> = BTreeMap::new();
    groups.for_each(|group| by_title.entry(group.title.clone()).or_default().push(group));
    for mut namesakes in by_title.into_values().filter(|it| it.len() > 1) {
        let details: Vec<_> = namesakes.iter().map(|group| details(group)).collect();
        let differs = |at: &usize| {
            details.iter().map(|it| &it[*at]).collect::<BTreeSet<_>>().len() == details.len()
        };
        let at = (0..details[0].len()).find(differs).expect("ids are unique");
        for (group, details) in namesakes.iter_mut().zip(&details) {
            group.title.extend(details[at].iter().map(|detail| format!(" ({detail})")));
        }
    }
}

fn details(group: &Group) -> Vec<Option<String>> {
    let (signature, only) =
        (&group.signature, group.members.first().filter(|_| group.members.len() == 1));
    let frame = |depth: usize| {
        let word = if depth == 0 { "in" } else { "from" };
        signature
            .frames
            .get(depth)
            .filter(|name| !group.title.contains(*name))
            .map(|name| format!("{word} {name}"))
    };
    let others = [
        signature.location.as_ref().map(|line| format!("at {line}")),
        signature.own_site().map(|site| format!("at {}+{:#x}", site.module, site.offset)),
        group.looks.first().map(|(build, _)| build.clone()).filter(|it| !it.is_empty()),
        group.pattern.as_ref().or(only).map(|shaders| format!("on {shaders}")),
        Some(group.id.clone()),
    ];
    (0..=CALLERS).map(frame).chain(others).collect()
}
