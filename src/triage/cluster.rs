//! Groups one night's failures by what they show. Knows nothing of other nights.

use std::collections::{BTreeMap, HashMap};

use oracles::signature::Signature;

use super::entry::Entry;

/// The places in `entries` of each cluster's members, the smallest input first. The largest
/// cluster comes first. Failures are in one cluster if any of their signatures are the same.
pub(super) fn of(entries: &[Entry]) -> Vec<Vec<usize>> {
    let failures =
        entries.iter().enumerate().filter_map(|(at, entry)| Some((at, entry.failure.as_deref()?)));
    let mut parents: Vec<usize> = (0..entries.len()).collect();
    let mut buckets: HashMap<_, Vec<(&Signature, usize)>> = HashMap::new();
    for (at, failure) in failures.clone() {
        for signature in failure.signatures() {
            let known = buckets.entry(signature.bucket()).or_default();
            match known.iter().find(|(other, _)| other.same_in_build(signature)) {
                Some(&(_, other)) => {
                    let (ours, theirs) = (root(&mut parents, at), root(&mut parents, other));
                    parents[ours.max(theirs)] = ours.min(theirs);
                }
                None => known.push((signature, at)),
            }
        }
    }
    let mut clusters: BTreeMap<usize, Vec<(usize, usize)>> = BTreeMap::new();
    for (at, failure) in failures {
        clusters.entry(root(&mut parents, at)).or_default().push((failure.bytes, at));
    }
    let sorted = |mut members: Vec<(usize, usize)>| {
        members.sort_unstable();
        members.into_iter().map(|(_, at)| at).collect()
    };
    let mut clusters: Vec<Vec<usize>> = clusters.into_values().map(sorted).collect();
    clusters.sort_by_key(|members| std::cmp::Reverse(members.len()));
    clusters
}

fn root(parents: &mut [usize], mut at: usize) -> usize {
    while parents[at] != at {
        parents[at] = parents[parents[at]];
        at = parents[at];
    }
    at
}
