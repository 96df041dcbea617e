//! Finds where a run has spent its time or gained its memory, from samples of its stack.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use super::Detail;
use super::outcome::named;
use crate::process::Sample;
use crate::signature::{Profile, Site, is_system_module};
use crate::symbols::Symbols;
use crate::sys::Address;

/// The share of the samples that the innermost function must have: in a hang, which never leaves
/// its loop, and in a run that ends.
const HANG_SHARE: f64 = 0.9;
const HOT_SHARE: f64 = 0.5;
/// The share that is enough for the function that is looked for. A small shader spends more of its
/// time on start-up.
const FOCUS_SHARE: f64 = 0.3;
/// Fewer samples than this show no hang.
const LEAST_SAMPLES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Time,
    Memory,
}

/// How a run is sampled. By default, only in the second half of its time limit, in case it hangs.
#[derive(Clone, Copy, Default)]
pub struct Sampling<'a> {
    /// Sample the whole run, to learn where it uses this.
    pub resource: Option<Resource>,
    /// The function that is looked for. A run that is in it, or below, gets it as its place.
    pub focus: Option<&'a Site>,
    /// A run hangs once it has stayed in `focus` for this long, and for as long as it took to get there.
    pub dwell: Option<Duration>,
}

impl Sampling<'_> {
    /// The time at which sampling starts. `None` if the run gets no samples.
    pub(super) fn start(&self, detail: Detail, limit: Duration) -> Option<Duration> {
        match self.resource.is_some() || self.focus.and(self.dwell).is_some() {
            true => Some(Duration::ZERO),
            false => (detail != Detail::Site || self.focus.is_some()).then_some(limit / 2),
        }
    }

    /// A test for `Sampler::shows_hang`, for one run.
    pub(super) fn dwelling(self, symbols: &Symbols) -> impl Fn(&Sample) -> bool {
        let visits = RefCell::new(Vec::new());
        move |sample| {
            let (Some(focus), Some(dwell)) = (self.focus, self.dwell) else { return false };
            let visits = &mut *visits.borrow_mut();
            let is_inside = functions(sample, symbols).iter().any(|start| is_at(start, focus));
            visits.push((sample.time, is_inside));
            let Some(since) = sample.time.checked_sub(dwell.max(sample.time / 2)) else {
                return false;
            };
            let recent = &visits[visits.partition_point(|(time, _)| *time < since)..];
            let inside = recent.iter().filter(|(_, is_inside)| *is_inside).count();
            recent.len() >= LEAST_SAMPLES && 2 * inside > recent.len()
        }
    }

    /// The calls that lead to where the run has been most. `None` without telling samples.
    pub(super) fn profile(
        &self,
        samples: &[Sample],
        hangs: bool,
        symbols: &Symbols,
    ) -> Option<Profile> {
        let since = if hangs { samples.last()?.time / 2 } else { Duration::ZERO };
        let used = |sample: &Sample| match self.resource {
            Some(Resource::Memory) if !hangs => sample.memory as f64,
            _ => sample.time.as_secs_f64(),
        };
        let (mut stacks, mut used_before) = (Vec::new(), 0.0);
        for sample in samples {
            let gain = used(sample) - std::mem::replace(&mut used_before, used(sample));
            let frames = if sample.time < since { Vec::new() } else { functions(sample, symbols) };
            stacks.extend((!frames.is_empty()).then_some((if hangs { 1.0 } else { gain }, frames)));
        }
        let total: f64 = stacks.iter().map(|(weight, _)| weight).sum();
        let mut shares: HashMap<&Address, f64> = HashMap::new();
        for (weight, frames) in &stacks {
            frames.iter().for_each(|start| *shares.entry(start).or_default() += weight / total);
        }
        let is_focus = |start: &Address| self.focus.is_some_and(|focus| is_at(start, focus));
        let focus = shares.iter().find(|(start, share)| is_focus(start) && **share >= FOCUS_SHARE);
        // A few stacks cannot be walked to their end, so the focus's callers may have less than it has.
        let least = focus
            .map_or(if hangs { HANG_SHARE } else { HOT_SHARE }, |(_, share)| share * HOT_SHARE);
        let common = stacks.iter().map(|(_, frames)| {
            let outer = frames.iter().skip_while(|start| focus.is_some() && !is_focus(start));
            Vec::from_iter(outer.filter(|start| shares[start] >= least))
        });
        let path = common.max_by_key(Vec::len).filter(|path| !path.is_empty())?;
        // Names are looked up as for return addresses, which lie past a function's first byte.
        let inside = |start: &&Address| Address { offset: start.offset + 1, ..(*start).clone() };
        let mut frames = named(&Vec::from_iter(path.iter().map(inside)), Detail::Stack, symbols);
        frames.iter_mut().zip(&path).for_each(|(frame, start)| frame.offset = start.offset);
        Profile::of(&frames)
    }
}

/// The start of each of the compiler's own functions on a stack, innermost first, and each only once.
fn functions(sample: &Sample, symbols: &Symbols) -> Vec<Address> {
    let mut starts: Vec<Address> = Vec::new();
    for (address, start) in sample.stack.iter().zip(symbols.function_starts(&sample.stack)).rev() {
        let is_new = |offset: &u64| starts.iter().all(|outer| outer.offset != *offset);
        if let Some(offset) =
            start.filter(is_new).filter(|_| !is_system_module(&module_name(address)))
        {
            starts.push(Address { offset, ..address.clone() });
        }
    }
    starts.reverse();
    starts
}

fn is_at(start: &Address, site: &Site) -> bool {
    start.offset == site.offset && module_name(start) == site.module
}

pub(super) fn module_name(address: &Address) -> String {
    address.module.file_name().unwrap_or_default().display().to_string()
}
