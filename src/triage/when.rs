//! Works out the smallest condition on the macros that tells a failure's permutations from the others.

use std::collections::{BTreeMap, BTreeSet};

/// The macros of one command. One that is undefined is missing.
pub(super) type Macros = BTreeMap<String, String>;
/// Each macro that matters, with the values that it may have. The empty value is "undefined".
pub(super) type When = BTreeMap<String, Vec<String>>;

/// How many sets of macros are tried in the search for the smallest.
const MOST_SETS: usize = 20_000;

type Term<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

fn value<'a>(macros: &'a Macros, name: &str) -> &'a str {
    macros.get(name).map_or("", String::as_str)
}

fn admits(term: &Term<'_>, macros: &Macros) -> bool {
    term.iter().all(|(name, values)| values.contains(value(macros, name)))
}

/// Alternatives, of which each of `failing` meets one, and none of `others` any. No set of macros may be in both.
pub(super) fn alternatives(failing: &[&Macros], others: &[&Macros]) -> Vec<When> {
    let names: BTreeSet<&str> =
        failing.iter().chain(others).flat_map(|macros| macros.keys()).map(String::as_str).collect();
    let (mut terms, mut pending) = (Vec::new(), failing.to_vec());
    while !pending.is_empty() {
        let mut term: Term = names.iter().map(|&name| (name, BTreeSet::new())).collect();
        for macros in pending.iter().chain(failing) {
            if !admits(&term, macros) {
                let mut wider = term.clone();
                wider.iter_mut().for_each(|(name, values)| values.extend([value(macros, name)]));
                if !others.iter().any(|other| admits(&wider, other)) {
                    term = wider;
                }
            }
        }
        let needed = needed_macros(&term, others);
        term.retain(|name, _| needed.contains(name));
        pending.retain(|macros| !admits(&term, macros));
        terms.push(term);
    }
    // A later alternative may cover all that an earlier one was made for.
    for at in (0..terms.len()).rev() {
        let term = terms.remove(at);
        if !failing.iter().all(|macros| terms.iter().any(|other| admits(other, macros))) {
            terms.insert(at, term);
        }
    }
    let own = |term: Term| {
        term.into_iter().map(|(name, values)| (name.to_owned(), sorted(values))).collect()
    };
    terms.into_iter().map(own).collect()
}

/// The fewest of a term's macros that still keep out all the `others`.
fn needed_macros<'a>(term: &Term<'a>, others: &[&Macros]) -> Vec<&'a str> {
    let reasons = |macros: &&Macros| -> Vec<&'a str> {
        term.iter()
            .filter(|(name, values)| !values.contains(value(macros, name)))
            .map(|(name, _)| *name)
            .collect()
    };
    let mut reasons = Vec::from_iter(others.iter().map(reasons).collect::<BTreeSet<_>>());
    reasons.sort_by_key(Vec::len);
    let unmet =
        |set: &[&str]| reasons.iter().find(|names| !names.iter().any(|name| set.contains(name)));
    let mut sets = std::collections::VecDeque::from([Vec::new()]);
    for _ in 0..MOST_SETS {
        let Some(set) = sets.pop_front() else { break };
        let Some(names) = unmet(&set) else { return set };
        sets.extend(names.iter().map(|name| [&set[..], &[*name]].concat()));
    }
    // Past the limit, it is enough that no macro can be dropped.
    let mut set: Vec<&str> = term.keys().copied().collect();
    for at in (0..set.len()).rev() {
        let name = set.remove(at);
        set.extend(unmet(&set).and(Some(name)));
    }
    set
}

/// Values in the order of their numbers, where they are numbers.
fn sorted(values: BTreeSet<&str>) -> Vec<String> {
    let mut values: Vec<String> = values.into_iter().map(str::to_owned).collect();
    values.sort_by_key(|value| value.parse::<i64>().ok());
    values
}

/// Each of these macros, with the values that it has in any of `failing`.
pub(super) fn values_of<'a>(names: impl Iterator<Item = &'a String>, failing: &[&Macros]) -> When {
    names
        .map(|name| {
            (name.clone(), sorted(failing.iter().map(|macros| value(macros, name)).collect()))
        })
        .collect()
}

/// A condition in words, such as `SKIN=1 and LIGHTS=2|4`.
pub(super) fn text(when: &When) -> String {
    let one = |(name, values): (&String, &Vec<String>)| match &values[..] {
        [only] if only.is_empty() => format!("{name} undefined"),
        _ => {
            let words =
                values.iter().map(|value| if value.is_empty() { "undefined" } else { value });
            format!("{name}={}", Vec::from_iter(words).join("|"))
        }
    };
    Vec::from_iter(when.iter().map(one)).join(" and ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The condition of the rows that `fails`, among all with `A` and `B` up to 1, and `C` up to 2.
    fn condition(fails: impl Fn(u32, u32, u32) -> bool) -> (Vec<When>, Vec<(Macros, bool)>) {
        let row = |number: u32| {
            let (a, b, c) = (number % 2, number / 2 % 2, number / 4);
            let macros = [("A", a), ("B", b), ("C", c)]
                .map(|(name, value)| (name.into(), value.to_string()));
            (Macros::from(macros), fails(a, b, c))
        };
        let rows: Vec<(Macros, bool)> = (0..12).map(row).collect();
        let those =
            |wanted| Vec::from_iter(rows.iter().filter(|row| row.1 == wanted).map(|row| &row.0));
        (alternatives(&those(true), &those(false)), rows)
    }

    #[test]
    fn a_condition_names_only_the_macros_that_matter() {
        let words =
            |fails: fn(u32, u32, u32) -> bool| Vec::from_iter(condition(fails).0.iter().map(text));
        assert_eq!(words(|a, _, c| a == 1 && c > 0), ["A=1 and C=1|2"]);
        assert_eq!(words(|a, b, _| a == 1 || b == 1), ["A=1", "B=1"]);
        assert_eq!(words(|a, b, _| a != b), ["A=1 and B=0", "A=0 and B=1"]);
        assert_eq!(words(|_, _, _| true), [""]);
    }

    #[test]
    fn a_condition_holds_for_just_the_failing_rows() {
        for failing in (1..1 << 12).step_by(7) {
            let (terms, rows) = condition(|a, b, c| failing >> (a + 2 * b + 4 * c) & 1 == 1);
            for (macros, fails) in rows {
                let holds =
                    |when: &When| when.iter().all(|(name, values)| values.contains(&macros[name]));
                assert_eq!(terms.iter().any(holds), fails, "{failing:b}: {terms:?}");
            }
        }
    }
}
