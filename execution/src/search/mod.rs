//! Searches for inputs on which a module's instructions run and show in its results.
//!
//! Each candidate gets a probe: a few of its threads run in the interpreter, which records a tape.
//! `influence` reads from the tape how far each instruction shows, and `steer` which input to change
//! so that one more does. The search climbs until it gains no more, keeps that input, and starts
//! again for the instructions that are left. It counts steps and not time, so it is deterministic.

mod influence;
mod seeds;
mod steer;

use self::influence::{Influence, Level};
use crate::inputs::{Buffers, Fill, Inputs, Setting};
use crate::interpreter::tape::Recording;
use crate::interpreter::{Budget, Trace, probe};
use crate::module::Stage;
use crate::program::Program;
use crate::{Cause, Result};

/// The steps of the interpreter for all probes together.
const EFFORT: u64 = 14_000_000;
/// A probe costs so many steps besides those that it runs.
const OVERHEAD: u64 = 1_000;
/// The limits of a probe, which keep loops short.
const PROBE: Budget = Budget { of_a_thread: 30_000, in_all: 1_500_000 };
/// The most inputs that are kept, and the steps that their whole runs should take together.
const MOST_KEPT: usize = 16;
const KEPT_COST: u64 = 12_000_000;
/// The steps that the whole runs on plain fills should take together.
const FILLS_COST: u64 = 4_000_000;
/// A climb ends after so many probes without a gain, and the search after so many fruitless climbs.
const PATIENCE: usize = 60;
const FRUITLESS_CLIMBS: usize = 4;

/// Inputs, with what a probe has found out about them.
#[derive(Clone)]
struct Candidate {
    inputs: Inputs,
    /// The threads or quads that its probe runs, modulo their number.
    sample: Vec<u64>,
    /// How far each instruction shows, by its index.
    levels: Vec<Level>,
    /// The steps of a whole run.
    cost: u64,
    is_endless: bool,
}

/// A candidate with all that steering from it needs.
struct Probed {
    candidate: Candidate,
    buffers: Buffers,
    trace: Trace,
    recording: Recording,
    influence: Influence,
}

pub struct Search<'a> {
    program: &'a Program,
    wave_size: u32,
    budget: Budget,
    random: fastrand::Rng,
    spent: u64,
    /// The candidates that were the first to bring some instruction to some level.
    archive: Vec<Candidate>,
    /// Each instruction's highest level in any probe, and in the inputs that are kept.
    highest: Vec<Level>,
    kept: Vec<Level>,
    fills: Vec<Inputs>,
    spare: Recording,
}

impl Candidate {
    /// How much the candidate adds to these levels.
    fn gain(&self, over: &[Level]) -> u64 {
        self.levels.iter().zip(over).map(|(own, old)| u64::from(own.saturating_sub(*old))).sum()
    }

    /// Among equal gains, the candidate that keeps more alive is the better start for a change.
    fn merit(&self, over: &[Level]) -> f64 {
        let alive: u64 = self.levels.iter().map(|&level| u64::from(level)).sum();
        let dearness = 1.0 + self.cost as f64 * MOST_KEPT as f64 / KEPT_COST as f64 / 8.0;
        (self.gain(over) as f64 + alive as f64 / 64.0)
            / if self.is_endless { 4.0 } else { dearness }
    }
}

fn raise(levels: &mut [Level], by: &[Level]) {
    levels.iter_mut().zip(by).for_each(|(old, new)| *old = (*old).max(*new));
}

impl<'a> Search<'a> {
    /// Probes the plain fills around the groups and buffers that are `given`, which stay as they are.
    pub fn new(program: &'a Program, given: &Inputs, wave_size: u32) -> Result<Self> {
        let nothing = vec![0; program.module.instructions.len()];
        let mut search = Search {
            program,
            wave_size,
            budget: PROBE,
            random: fastrand::Rng::with_seed(0),
            spent: 0,
            archive: Vec::new(),
            highest: nothing.clone(),
            kept: nothing,
            fills: Vec::new(),
            spare: Recording::default(),
        };
        let mut fills = Vec::new();
        for fill in Fill::VARIED {
            fills.push(search.start(Inputs { fill, ..given.clone() })?.candidate);
        }
        search.archive.clone_from(&fills);
        search.choose_fills(&fills);
        Ok(search)
    }

    /// The plain fills that are worth a whole run, in their order. There is at least one.
    pub fn fills(&self) -> &[Inputs] {
        &self.fills
    }

    fn choose_fills(&mut self, fills: &[Candidate]) {
        let mut order: Vec<usize> = (0..fills.len()).collect();
        order.sort_by(|&a, &b| fills[b].merit(&self.kept).total_cmp(&fills[a].merit(&self.kept)));
        let (mut chosen, mut cost) = (Vec::new(), 0u64);
        for at in order {
            let total = cost.saturating_add(fills[at].cost);
            if chosen.is_empty() || !fills[at].is_endless && total <= FILLS_COST {
                raise(&mut self.kept, &fills[at].levels);
                chosen.push(at);
                cost = total;
            }
        }
        chosen.sort_unstable();
        self.fills = chosen.into_iter().map(|at| fills[at].inputs.clone()).collect();
    }

    /// The further inputs that together show the most, numbered on from the plain fills.
    pub fn finish(mut self) -> Result<Vec<Inputs>> {
        if self.is_complete() {
            return Ok(Vec::new());
        }
        for inputs in seeds::of(self.program, &self.fills[0]) {
            let seed = self.start(inputs)?.candidate;
            self.archive.push(seed);
        }
        if self.archive.iter().all(|candidate| candidate.is_endless) {
            self.budget.of_a_thread = Budget::DEFAULT.of_a_thread;
        }
        let (mut found, mut cost, mut fruitless) = (Vec::new(), 0u64, 0);
        while found.len() < MOST_KEPT
            && cost < KEPT_COST
            && fruitless < FRUITLESS_CLIMBS
            && !self.is_complete()
        {
            let start = match fruitless {
                0 => self.best().clone(),
                _ => self.archive[self.random.usize(..self.archive.len())].clone(),
            };
            // Early climbs have the most to gain.
            let share = EFFORT.saturating_sub(self.spent) / 5;
            self.climb(start, self.spent + share)?;
            let best = self.best().clone();
            if best.gain(&self.kept) < influence::RAN.into() || best.is_endless {
                fruitless += 1;
                continue;
            }
            raise(&mut self.kept, &best.levels);
            cost = cost.saturating_add(best.cost);
            found
                .push(Inputs { number: Some(Fill::VARIED.len() + found.len() + 1), ..best.inputs });
        }
        Ok(found)
    }

    /// Whether every instruction has run, and every one that computes has shown.
    fn is_complete(&self) -> bool {
        let working = crate::coverage::working_instructions(&self.program.module);
        working.into_iter().all(|at| {
            self.kept[at] == influence::RAN
                && !influence::computes(&self.program.module.instructions[at])
                || self.kept[at] == influence::SHOWN
        })
    }

    fn best(&self) -> &Candidate {
        let merits = self.archive.iter().map(|candidate| (candidate, candidate.merit(&self.kept)));
        merits.max_by(|a, b| a.1.total_cmp(&b.1)).expect("the fills are in the archive").0
    }

    fn climb(&mut self, start: Candidate, until: u64) -> Result<()> {
        if self.spent >= until {
            return Ok(());
        }
        let mut here = self.probe(self.buffers(&start.inputs)?, start.inputs, start.sample);
        let (mut merit, mut idle) = (here.candidate.merit(&self.kept), 0);
        while idle < PATIENCE && self.spent < until {
            idle += 1;
            // A change may need a second one before it pays, so a loss gets another step.
            let mut next = self.step(&here);
            if next.candidate.merit(&self.kept) < merit && self.random.u8(..3) == 0 {
                let further = self.step(&next);
                self.spare = std::mem::replace(&mut next, further).recording;
            }
            let new = next.candidate.merit(&self.kept);
            if next.candidate.gain(&self.kept) > here.candidate.gain(&self.kept) && new > merit {
                idle = 0;
            }
            if new >= merit {
                merit = new;
                std::mem::swap(&mut here, &mut next);
            }
            self.spare = next.recording;
        }
        self.archive.push(here.candidate);
        Ok(())
    }

    /// Probes a change of a candidate.
    fn step(&mut self, from: &Probed) -> Probed {
        let (mut inputs, mut sample) =
            (from.candidate.inputs.clone(), from.candidate.sample.clone());
        let mut buffers = from.buffers.clone();
        let settings: Vec<Setting> =
            steer::propose(self.program, from, &self.kept, &mut self.random);
        if settings.is_empty() {
            let at = self.random.usize(..sample.len());
            sample[at] = self.random.u32(..).into();
        }
        for setting in settings {
            inputs.set(setting, self.program, &mut buffers);
        }
        self.probe(buffers, inputs, sample)
    }

    fn buffers(&self, inputs: &Inputs) -> Result<Buffers> {
        Inputs { groups: [1; 3], ..inputs.clone() }.buffers(&[self.program])
    }

    fn start(&mut self, inputs: Inputs) -> Result<Probed> {
        let [width, height, depth] = self.program.group_size().map(u64::from);
        // The first thread often has work of its own. The others are away from the edges.
        let inner = |x: u64, y: u64| width * x / 8 + width * (height.saturating_mul(depth) * y / 8);
        let sample = match self.program.stage() {
            Stage::Compute => {
                vec![0, inner(3, 4), inner(5, 3) + 1, inner(6, 6)]
            }
            Stage::Pixel => vec![7 * u64::from(crate::SIDE) / 2 + 6],
        };
        Ok(self.probe(self.buffers(&inputs)?, inputs, sample))
    }

    fn probe(&mut self, buffers: Buffers, inputs: Inputs, sample: Vec<u64>) -> Probed {
        let spare = std::mem::take(&mut self.spare);
        let (trace, recording) = probe(
            self.program,
            &buffers,
            inputs.groups,
            self.wave_size,
            self.budget,
            &sample,
            spare,
        );
        let bytes: usize = buffers.values().map(|bytes| bytes.len()).sum();
        self.spent += OVERHEAD + trace.steps + (bytes / 512 + self.kept.len() / 8) as u64;
        let influence = Influence::of(self.program, &trace, &recording);
        let is_endless = trace.hazards.iter().any(|hazard| hazard.cause == Cause::Endless);
        let levels = influence.levels.clone();
        // A device may spend any time in such a loop.
        let is_open = trace.hazards.iter().any(|hazard| hazard.cause == Cause::UndefinedLoop);
        let cost = trace.cost.max(if is_open { FILLS_COST } else { 0 });
        let candidate = Candidate { inputs, sample, levels, cost, is_endless };
        if !is_endless && candidate.gain(&self.highest) > 0 {
            raise(&mut self.highest, &candidate.levels);
            self.archive.push(candidate.clone());
        }
        Probed { candidate, buffers, trace, recording, influence }
    }
}
