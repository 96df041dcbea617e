//! The longest run of tokens that a result shares with its original.

use std::collections::HashMap;

use super::{Lexicon, TermKind};
use crate::edit::{Span, fingerprint};

/// A run of tokens that both texts have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SharedRun {
    pub tokens: usize,
    /// The run's place in the result.
    pub span: Span,
}

/// Finds the run, ignoring comments and strings so that removing them cannot hide one.
pub fn longest_shared_run(lexicon: &dyn Lexicon, original: &str, result: &str) -> SharedRun {
    let read = |text: &str| -> (Vec<u64>, Vec<Span>) {
        let terms = lexicon.terms(text).into_iter().filter(|term| term.kind != TermKind::Text);
        terms.map(|term| (fingerprint(&text[term.span.clone()]), term.span)).unzip()
    };
    let ((theirs, _), (ours, spans)) = (read(original), read(result));
    let mut best = SharedRun::default();
    let mut too_long = ours.len().min(theirs.len()) + 1;
    while best.tokens + 1 < too_long {
        // Runs are short as a rule, so growing first spares most of the halving.
        let tokens = (2 * best.tokens + 1).min(best.tokens.midpoint(too_long));
        let starts: HashMap<u64, usize> = window_hashes(&ours, tokens).zip(0..).collect();
        let shared = window_hashes(&theirs, tokens).zip(0..).find_map(|(hash, there)| {
            let here = *starts.get(&hash)?;
            (ours[here..here + tokens] == theirs[there..there + tokens]).then_some(here)
        });
        match shared {
            Some(at) => {
                best = SharedRun { tokens, span: spans[at].start..spans[at + tokens - 1].end }
            }
            None => too_long = tokens,
        }
    }
    best
}

/// A rolling hash of every window of `length` items.
fn window_hashes(items: &[u64], length: usize) -> impl Iterator<Item = u64> {
    const BASE: u64 = 0x9E37_79B9_7F4A_7C15;
    let weight_of_oldest = BASE.wrapping_pow(length as u32);
    let hashes = items.iter().enumerate().scan(0u64, move |hash, (at, item)| {
        let oldest = at.checked_sub(length).map_or(0, |at| items[at]);
        *hash = hash.wrapping_mul(BASE).wrapping_add(*item);
        *hash = hash.wrapping_sub(oldest.wrapping_mul(weight_of_oldest));
        Some(*hash)
    });
    hashes.skip(length - 1)
}
