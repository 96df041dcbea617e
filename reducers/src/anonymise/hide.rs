//! Hides every secret at once, and splits the list only when the judge says that this loses the
//! failure.

use super::{Namer, Role, Secret, Ways};
use crate::edit::{Patch, Span, united};

/// A name and what replaces it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Renamed {
    pub old: String,
    pub new: String,
    pub role: Role,
    /// Where the name first stands in the text.
    pub at: usize,
}

/// The patches that hide some of the secrets.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    pub patches: Vec<Patch>,
    pub names: Vec<Renamed>,
}

/// A secret that had to stay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kept {
    pub what: String,
    pub reason: String,
}

/// The result: as many secrets hidden as the judge allowed.
#[derive(Clone, Debug)]
pub struct Hidden {
    pub accepted: Attempt,
    pub kept: Vec<Kept>,
}

/// What a judge makes of an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    /// The compiler refuses the text, with this message.
    Rejected(String),
    FailureLost,
    /// A text that compiled now makes the compiler fail.
    NewFailure,
    /// The text takes another branch of an `#if`.
    OtherBranch,
}

/// [`hide_with_reasons`] for a judge that can only tell whether the failure is still there.
pub fn hide<E>(
    secrets: Vec<Secret>,
    namer: &mut Namer,
    keeps_failure: &mut dyn FnMut(&Attempt) -> Result<bool, E>,
) -> Result<Hidden, E> {
    hide_with_reasons(secrets, namer, &mut |attempt| {
        Ok(if keeps_failure(attempt)? { Outcome::Accepted } else { Outcome::FailureLost })
    })
}

/// Hides as many `secrets` as `judge` accepts, which it is taken to do for the text as it
/// stands. It is asked once if everything can go, and about `k log n` times if `k` secrets matter.
pub fn hide_with_reasons<E>(
    mut secrets: Vec<Secret>,
    namer: &mut Namer,
    judge: &mut dyn FnMut(&Attempt) -> Result<Outcome, E>,
) -> Result<Hidden, E> {
    // Names that vanish with a remark come late, so that they leave no gaps in the numbering.
    let removed = removed_spans(&secrets);
    secrets.sort_by_cached_key(|secret| match secret {
        Secret::Remark { .. } => 0,
        Secret::Name { places, .. } if places.iter().all(|place| covers(&removed, place)) => 2,
        Secret::Name { .. } => 1,
        Secret::Constant { .. } => 3,
    });
    let items: Vec<Item> = secrets.iter().filter_map(|secret| Item::new(secret, namer)).collect();
    let mut search = Search {
        hidden: Hidden { accepted: Attempt::default(), kept: Vec::new() },
        namer,
        judge,
        last: Outcome::Accepted,
    };
    search.settle(&items, false)?;
    Ok(search.hidden)
}

/// The spans that remarks delete, in order and apart.
fn removed_spans(secrets: &[Secret]) -> Vec<Span> {
    let ways = secrets.iter().filter_map(|secret| match secret {
        Secret::Remark { ways, .. } => ways.first(),
        _ => None,
    });
    united(ways.flatten().map(|patch| patch.span.clone()))
}

fn covers(spans: &[Span], place: &Span) -> bool {
    let after = spans.partition_point(|span| span.start <= place.start);
    after > 0 && place.end <= spans[after - 1].end
}

/// A secret with the first way to hide it.
struct Item<'s> {
    secret: &'s Secret,
    first: Attempt,
}

impl<'s> Item<'s> {
    fn new(secret: &'s Secret, namer: &mut Namer) -> Option<Self> {
        let first = match secret {
            Secret::Name { name, role, places } => {
                renaming(name, namer.fresh(*role), *role, places)
            }
            Secret::Remark { ways, .. } | Secret::Constant { ways, .. } => attempts(ways).next()?,
        };
        Some(Item { secret, first })
    }
}

fn renaming(old: &str, new: String, role: Role, places: &[Span]) -> Attempt {
    let patches = places.iter().map(|place| Patch::replace(place.clone(), new.as_str())).collect();
    let at = places.iter().map(|place| place.start).min().unwrap_or(0);
    Attempt { patches, names: vec![Renamed { old: old.to_owned(), new, role, at }] }
}

fn attempts(ways: &Ways) -> impl Iterator<Item = Attempt> {
    ways.iter().map(|way| Attempt { patches: way.clone(), names: Vec::new() })
}

struct Search<'a, E> {
    hidden: Hidden,
    namer: &'a mut Namer,
    judge: &'a mut dyn FnMut(&Attempt) -> Result<Outcome, E>,
    /// The judge's latest answer.
    last: Outcome,
}

impl<E> Search<'_, E> {
    /// Hides what it can of `items`, and tells whether all went in their first way.
    fn settle(&mut self, items: &[Item], known_to_fail: bool) -> Result<bool, E> {
        if items.is_empty() {
            return Ok(true);
        }
        // A lone secret is always tried, so that one flaky run cannot make a name stay.
        if (!known_to_fail || items.len() == 1) && self.add(items.iter().map(|item| &item.first))? {
            return Ok(true);
        }
        if let [item] = items {
            self.try_other_ways(item)?;
            return Ok(false);
        }
        let middle = items.len() / 2;
        let left_is_innocent = self.settle(&items[..middle], false)?;
        let right_is_innocent = self.settle(&items[middle..], left_is_innocent)?;
        Ok(left_is_innocent && right_is_innocent)
    }

    fn try_other_ways(&mut self, item: &Item) -> Result<(), E> {
        let (what, others, reason): (_, Vec<Attempt>, _) = match item.secret {
            Secret::Name { name, role, places } => {
                let short = &item.first.names[0].new;
                let long = self.namer.of_length(short, name.len());
                let tried = long.as_ref().map_or(String::new(), |long| format!(" or to `{long}`"));
                let others = long.map(|long| renaming(name, long, *role, places));
                (name, others.into_iter().collect(), format!("it is renamed to `{short}`{tried}"))
            }
            Secret::Remark { what, ways } => {
                (what, attempts(ways).skip(1).collect(), "it is removed".to_owned())
            }
            Secret::Constant { value, ways } => {
                let others = attempts(ways).skip(1).collect();
                (value, others, "it is replaced by a plain value".to_owned())
            }
        };
        let first = self.last.clone();
        for other in &others {
            if self.add([other])? {
                return Ok(());
            }
        }
        let reason = match first {
            Outcome::Rejected(message) if message.is_empty() => {
                format!("the compiler rejects the file when {reason}")
            }
            Outcome::Rejected(message) => {
                format!("the compiler rejects the file when {reason} ({message})")
            }
            Outcome::NewFailure => format!("the compiler fails when {reason}"),
            Outcome::OtherBranch => format!("an #if may take another branch when {reason}"),
            Outcome::FailureLost | Outcome::Accepted => {
                format!("the failure is lost when {reason}")
            }
        };
        self.hidden.kept.push(Kept { what: what.clone(), reason });
        Ok(())
    }

    /// Accepts `more` on top of what is hidden already, if the failure survives that.
    fn add<'m>(&mut self, more: impl IntoIterator<Item = &'m Attempt>) -> Result<bool, E> {
        let mut attempt = self.hidden.accepted.clone();
        for part in more {
            attempt.patches.extend_from_slice(&part.patches);
            attempt.names.extend_from_slice(&part.names);
        }
        self.last = (self.judge)(&attempt)?;
        let kept = self.last == Outcome::Accepted;
        if kept {
            self.hidden.accepted = attempt;
        }
        Ok(kept)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;
    use crate::edit::Document;

    /// Hides every word of `text`, and gives the result, what was kept and the number of runs.
    fn check(text: &str, mut fails: impl FnMut(&str) -> bool) -> (String, Vec<Kept>, usize) {
        let secrets = text.split(' ').map(|word| {
            let start = word.as_ptr() as usize - text.as_ptr() as usize;
            let places = std::iter::once(start..start + word.len()).collect();
            Secret::Name { name: word.to_owned(), role: Role::Variable, places }
        });
        let document = Document::new(text.to_owned());
        let mut runs = 0;
        let Ok(hidden) = hide::<Infallible>(secrets.collect(), &mut Namer::default(), &mut |it| {
            runs += 1;
            Ok(fails(document.apply(&it.patches).text()))
        });
        (document.apply(&hidden.accepted.patches).text().to_owned(), hidden.kept, runs)
    }

    #[test]
    fn one_run_is_enough_when_no_name_matters() {
        assert_eq!(check("alpha beta gamma", |_| true), ("v0 v1 v2".to_owned(), Vec::new(), 1));
    }

    #[test]
    fn finds_the_one_name_that_matters_in_few_runs() {
        let text = (0..256).map(|n| format!("name{n}_")).collect::<Vec<_>>().join(" ");
        let (result, kept, runs) = check(&text, |text| text.contains("name77_"));
        assert_eq!(result.matches("name").count(), 1);
        assert_eq!(kept.len(), 1);
        assert!(kept[0].reason.contains("`v77` or to `v77xxxx`"), "{kept:?}");
        assert!(runs <= 18, "{runs} runs");
    }

    #[test]
    fn a_stand_in_of_the_same_length_comes_before_keeping_a_name() {
        let (result, kept, _) = check("a lengthy", |text| text.len() >= 9);
        assert_eq!((result.as_str(), kept.len()), ("v0 v1xxxxx", 0));
    }

    #[test]
    fn one_flaky_run_keeps_no_name() {
        let mut runs = 0..;
        assert_eq!(check("alpha beta", |_| runs.next() != Some(0)).0, "v0 v1");
    }
}
