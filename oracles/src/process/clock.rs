//! Measures a running program: its time, its memory, and now and then its stack.

use std::time::{Duration, Instant};

use super::Limits;
use crate::sys::{Address, Child, Ending};

/// How often a program's usage is read, and how often while it is sampled. Linux counts in steps of 10 ms.
const READING_INTERVAL: Duration = Duration::from_millis(20);
const SAMPLING_INTERVAL: Duration = Duration::from_millis(10);
/// The next stack is due once a run is longer by its length over this, so long runs have few.
const SAMPLES_PER_LENGTH: u32 = 64;

/// What a run has used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// The processor time of all its processes, or where the system does not tell, all its time.
    pub time: Duration,
    /// The most bytes that it has had resident, where the system tells.
    pub memory: Option<u64>,
}

/// A running program's stack, with the time and the memory that the program had used by then.
#[derive(Clone, Debug)]
pub(crate) struct Sample {
    pub(crate) time: Duration,
    pub(crate) memory: u64,
    pub(crate) stack: Vec<Address>,
}

#[derive(Clone, Copy)]
pub(crate) struct Sampler<'a> {
    /// The program's time at which sampling starts.
    pub(crate) from: Duration,
    /// Hears of each sample, and says whether the program can be stopped as hanging.
    pub(crate) shows_hang: &'a dyn Fn(&Sample) -> bool,
}

/// Charges a program for the CPU time that it uses and for the time that it sleeps, so that a
/// loaded machine does not look like a hang. Where the system does not tell, all time counts.
pub(super) struct Clock {
    read_at: Instant,
    /// The CPU time that was used before the clock started.
    before: Duration,
    cpu: Duration,
    asleep: Duration,
    /// The most memory in any reading, and the most that a process has reported at its exit.
    most_memory: u64,
    peak_at_exit: Option<u64>,
    next_sample: Duration,
    has_shown_hang: bool,
    pub(super) samples: Vec<Sample>,
}

impl Clock {
    pub(super) fn start(before: Duration) -> Self {
        let (cpu, asleep, most_memory, peak_at_exit, next_sample, has_shown_hang, samples) =
            Default::default();
        let read_at = Instant::now();
        Clock {
            read_at,
            before,
            cpu,
            asleep,
            most_memory,
            peak_at_exit,
            next_sample,
            has_shown_hang,
            samples,
        }
    }

    /// Reads the program's usage if that is due, and says which limit it has passed.
    pub(super) fn exceeded(&mut self, child: &Child, limits: &Limits) -> Option<Ending> {
        let is_sampling = limits.sampler.is_some_and(|sampler| self.time() >= sampler.from);
        let (interval, due) = (
            self.read_at.elapsed(),
            if is_sampling { SAMPLING_INTERVAL } else { READING_INTERVAL },
        );
        if interval < due || (limits.time.is_none() && limits.memory.is_none()) {
            return None;
        }
        self.read_at = Instant::now();
        let usage = child.usage().unwrap_or_default();
        self.cpu = self.cpu.max(usage.cpu.saturating_sub(self.before));
        self.most_memory = self.most_memory.max(usage.memory);
        if !usage.is_runnable {
            // A late reading says little about the time before it.
            self.asleep += interval.min(2 * READING_INTERVAL);
        }
        if is_sampling && self.time() > self.next_sample {
            self.next_sample = self.time() + self.time() / SAMPLES_PER_LENGTH;
            child.ask_for_stack();
        }
        if limits.memory.is_some_and(|limit| usage.memory > limit) {
            return Some(Ending::OutOfMemory);
        }
        let is_late = limits.time.is_some_and(|limit| self.time() > limit);
        (is_late || self.has_shown_hang).then_some(Ending::Timeout)
    }

    pub(super) fn note_stack(&mut self, stack: Vec<Address>, limits: &Limits) {
        let sample = Sample { time: self.time(), memory: self.most_memory, stack };
        self.has_shown_hang |= limits.sampler.is_some_and(|sampler| (sampler.shows_hang)(&sample));
        self.samples.push(sample);
    }

    pub(super) fn note_peak(&mut self, bytes: u64) {
        self.peak_at_exit = self.peak_at_exit.max(Some(bytes));
    }

    fn time(&self) -> Duration {
        self.cpu + self.asleep
    }

    /// `cpu` is the time that the system has reported at the program's end.
    pub(super) fn spent(&self, cpu: Option<Duration>) -> Duration {
        let unread = self.cpu + self.read_at.elapsed();
        self.asleep + cpu.map_or(unread, |cpu| cpu.saturating_sub(self.before).max(self.cpu))
    }

    pub(super) fn cost(&self, cpu: Option<Duration>) -> Cost {
        let time = cpu.filter(|cpu| !cpu.is_zero()).unwrap_or_else(|| self.spent(None));
        Cost {
            time,
            memory: self.peak_at_exit.or(Some(self.most_memory).filter(|&bytes| bytes > 0)),
        }
    }
}
