//! One series of builds that serves the searches for any number of failures.

use std::cell::RefCell;

use anyhow::Result;

use super::Bisection;
use super::builder::Builder;
use super::commits::{CommitSearch, Commits, Need};
use super::history::History;
use super::report::Report;
use super::search::Standing;
use super::worktree::Worktree;

/// A search that has not ended, and the commit that it would test next if it were alone.
struct Open<'a> {
    /// The search's place among all.
    number: usize,
    search: CommitSearch<'a>,
    wanted: String,
    /// `None` while the search is testing its ends.
    standing: Option<Standing>,
}

/// Runs searches that have one repository and one recipe. `on_end` gets each one's place and result as soon
/// as it ends. An error that is returned is one that they all share.
pub(super) fn bisect(
    searches: &[(&Commits, Bisection<'_>)],
    on_end: &mut dyn FnMut(usize, Result<Report>) -> Result<()>,
) -> Result<()> {
    let Some((shared, _)) = searches.first() else { return Ok(()) };
    let history = History::open(&shared.repository)?;
    let cache = shared.recipe.cache.as_deref();
    let worktree = Worktree::open(&shared.repository, history.common_folder()?, cache)?;
    let builder = RefCell::new(Builder::new(worktree, &shared.recipe)?);
    let mut open = Vec::new();
    for (number, &(commits, context)) in searches.iter().enumerate() {
        match CommitSearch::open(commits, &history, &builder, context) {
            Ok(search) => open.extend(advance(number, search, None, on_end)?),
            Err(error) => on_end(number, Err(error))?,
        }
    }
    while !open.is_empty() {
        // The search whose choice this is goes first, so the build counts against its allowance.
        let chosen = choose(&open, &history);
        open[..=chosen].rotate_right(1);
        let commit = open[0].wanted.clone();
        open[0].standing.into_iter().for_each(|standing| open[0].search.show(standing));
        for each in std::mem::take(&mut open) {
            if each.wanted == commit || each.search.information(&[&commit])[0] > 0.0 {
                open.extend(advance(each.number, each.search, Some(&commit), on_end)?);
            } else {
                open.push(each);
            }
        }
    }
    Ok(())
}

/// Has a search test a commit, if there is one, and gives it back unless it has ended.
fn advance<'a>(
    number: usize,
    mut search: CommitSearch<'a>,
    commit: Option<&str>,
    on_end: &mut dyn FnMut(usize, Result<Report>) -> Result<()>,
) -> Result<Option<Open<'a>>> {
    let need = commit.map_or(Ok(()), |commit| search.test(commit)).and_then(|()| search.need());
    let (wanted, standing) = match need {
        Ok(Need::End(commit)) => (commit, None),
        Ok(Need::Split(commit, standing)) => (commit, Some(standing)),
        Ok(Need::Nothing(report)) => {
            return on_end(number, search.close(Ok(*report))).map(|()| None);
        }
        Err(error) => return on_end(number, search.close(Err(error))).map(|()| None),
    };
    Ok(Some(Open { number, search, wanted, standing }))
}

/// The search whose wanted commit is built next: the one that tells all of them most.
fn choose(open: &[Open<'_>], history: &History) -> usize {
    let wanted: Vec<&str> = open.iter().map(|each| &*each.wanted).collect();
    // Ends go first, oldest first, since a later one may then divide the range of an earlier one.
    let older = |one: usize, other: usize| {
        let base = history.merge_base(wanted[one], wanted[other]).ok().flatten();
        if base.as_deref() == Some(wanted[one]) { one } else { other }
    };
    let end = (0..open.len()).filter(|&at| open[at].standing.is_none()).reduce(older);
    end.unwrap_or_else(|| {
        let bits: Vec<Vec<f64>> =
            open.iter().map(|each| each.search.information(&wanted)).collect();
        let total = |at: &usize| bits.iter().map(|bits| bits[*at]).sum::<f64>();
        (0..open.len()).max_by(|one, other| total(one).total_cmp(&total(other))).unwrap_or(0)
    })
}
