//! Proposes changes of the inputs. It picks a value of a probe that is in the way, wishes it another,
//! and follows that wish back along the tape to an input, inverting each operation as well as it can.

use rspirv::spirv::Op;

use super::Probed;
use super::influence::{self, Level, Obstacle};
use crate::SIDE;
use crate::hazard::Cause;
use crate::inputs::Setting;
use crate::interpreter::tape::{Decision, NodeId, Operand, Operation};
use crate::layout::Field;
use crate::program::Program;
use crate::slot::Slot;

const SIZE: f64 = SIDE as f64;
/// Values that inputs often have: fractions, sizes and their reciprocals, counts and masks.
const FLOATS: [f64; 14] =
    [0.0, 1.0, 0.5, 0.75, 0.25, -0.5, -1.0, 2.0, 4.0, SIZE, 1.0 / SIZE, 0.125, 1.0 / 256.0, 1000.0];
const INTEGERS: [f64; 11] =
    [0.0, 1.0, 2.0, 3.0, 4.0, 8.0, 16.0, SIZE, 255.0, 1024.0, 0x3a00_3900 as f64];
/// The most operations that one proposal follows back.
const MOST_STEPS: usize = 2_000;
/// How often a proposal that changes nothing is made anew.
const ATTEMPTS: usize = 6;

struct Steering<'a> {
    program: &'a Program,
    from: &'a Probed,
    random: &'a mut fastrand::Rng,
    /// The operands that should get other values.
    wishes: Vec<(Operand, f64)>,
    settings: Vec<Setting>,
}

/// Settings that may bring an instruction above its level in `kept`. There may be none.
pub(super) fn propose(
    program: &Program,
    from: &Probed,
    kept: &[Level],
    random: &mut fastrand::Rng,
) -> Vec<Setting> {
    let mut steering = Steering { program, from, random, wishes: Vec::new(), settings: Vec::new() };
    let attempts = if steering.random.u8(..24) == 0 { 0 } else { ATTEMPTS };
    for _ in 0..attempts {
        match steering.random.u8(..10) {
            _ if from.candidate.is_endless => steering.shorten_a_loop(),
            0..3 => steering.take_a_new_way(kept),
            3..5 => steering.avoid_a_hazard(),
            5..9 => steering.uncover_an_instruction(kept),
            _ => steering.change_anything(),
        };
        for _ in 0..MOST_STEPS {
            let Some((operand, wanted)) = steering.wishes.pop() else { break };
            steering.follow(operand, wanted);
        }
        if !steering.settings.is_empty() {
            break;
        }
    }
    steering.settings
}

impl Steering<'_> {
    fn pick<T>(&mut self, all: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.choice(all.into_iter().collect::<Vec<T>>())
    }

    fn one_of<const N: usize>(&mut self, values: [f64; N]) -> f64 {
        values[self.random.usize(..N)]
    }

    fn is_variable(&self, operand: &Operand) -> bool {
        self.from.recording.node(operand.node).is_variable
    }

    fn variable_among(&mut self, operands: &[Operand]) -> Option<usize> {
        let variable = (0..operands.len()).filter(|&at| self.is_variable(&operands[at]));
        self.pick(variable.collect::<Vec<_>>())
    }

    fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.from.recording.decisions.iter().filter(|decision| self.is_variable(&decision.selector))
    }

    /// The values of a decision's selector that lead elsewhere, each with its label.
    fn other_ways(&self, decision: &Decision) -> Vec<(f64, u32)> {
        let (branch, numeric) =
            (&self.program.module.instructions[decision.at as usize], decision.selector.numeric);
        let mut ways = match branch.op {
            Op::Switch => {
                let cases = branch.args_from(2).chunks_exact(numeric.bytes().div_ceil(4) + 1);
                let cases: Vec<_> = cases
                    .map(|case| (numeric.value(case[0].into()), case[case.len() - 1]))
                    .collect();
                let beyond = cases.iter().fold(0.0, |most, case| case.0.max(most)) + 1.0;
                [cases, vec![(beyond, branch.arg(1))]].concat()
            }
            _ => vec![(1.0, branch.arg(1)), (0.0, branch.arg(2))],
        };
        ways.retain(|way| way.1 != decision.label);
        ways
    }

    /// Turns a branch towards a block that this probe has not run, and best one that has more to show.
    fn take_a_new_way(&mut self, kept: &[Level]) -> Option<()> {
        let (module, ran) = (&self.program.module, &self.from.trace.ran);
        let is_choosy = self.random.u8(..4) > 0;
        let is_worthy = |start: usize| {
            let block =
                (start + 1..ran.len()).take_while(|&at| module.instructions[at].op != Op::Label);
            kept[start] == 0
                || block.into_iter().any(|at| {
                    kept[at] < influence::SHOWN && influence::computes(&module.instructions[at])
                })
        };
        let mut counts = vec![0u8; ran.len()];
        let mut ways = Vec::new();
        for decision in self.decisions() {
            let count = &mut counts[decision.at as usize];
            *count = count.saturating_add(1);
            for (value, label) in if *count <= 4 { self.other_ways(decision) } else { Vec::new() } {
                let start = module.index_of(label)?;
                if !is_choosy || !ran[start] && is_worthy(start) {
                    ways.push((decision.selector, value));
                }
            }
        }
        let wish = self.pick(ways)?;
        self.wishes.push(wish);
        Some(())
    }

    /// Leaves a loop that does not end in one of its first rounds.
    fn shorten_a_loop(&mut self) -> Option<()> {
        let all: Vec<Decision> = self.decisions().copied().collect();
        let Some(late) = self.pick(all.iter().rev().take(all.len() / 2 + 1)) else {
            return self.change_anything();
        };
        let early = self.pick(all.iter().filter(|decision| decision.at == late.at).take(5))?;
        let (value, _) = self.pick(self.other_ways(early))?;
        self.wishes.push((early.selector, value));
        Some(())
    }

    fn avoid_a_hazard(&mut self) -> Option<()> {
        let (trace, faults) = (&self.from.trace, &self.from.recording.faults);
        let harmful = self.pick(trace.losses())?;
        let own = faults.iter().filter(|fault| fault.0 == harmful);
        let Some(&(hazard, operand)) = self.pick(own) else {
            // The bits of a float were used, or the cause is in how the threads work together.
            return self.change_anything();
        };
        let now = operand.value;
        let wanted = match hazard.cause {
            Cause::OutOfRange => self.one_of([0.0, 1.0, 2.0, 5.0, (now / 16.0).trunc().abs()]),
            Cause::Rounding => {
                now + self.one_of([0.3, -0.3, 0.02, -0.02]) * self.one_of([1.0, now])
            }
            _ if operand.numeric.is_float() => self.one_of([0.5, 0.75, 2.0, -now, now / 16.0]),
            _ => self.one_of([1.0, 2.0, 4.0, 8.0]),
        };
        self.wishes.push((operand, wanted));
        Some(())
    }

    fn uncover_an_instruction(&mut self, kept: &[Level]) -> Option<()> {
        let influence = &self.from.influence;
        let hidden = (0..kept.len()).filter(|&at| {
            influence.nodes[at] != 0 && kept[at].max(influence.levels[at]) < influence::SHOWN
        });
        let node = influence.nodes[self.pick(hidden)?];
        match influence.obstacles(node)[self.random.usize(..2)] {
            Some(obstacle) if self.random.u8(..5) > 0 => self.clear(obstacle),
            _ => {
                // An operand may be too small to matter, or like the other.
                let operands = self.from.recording.operands(node);
                let operand = operands[self.variable_among(operands)?];
                let wanted = self.any_value(operand);
                self.wishes.push((operand, wanted));
                Some(())
            }
        }
    }

    /// Wishes that a node no longer swallows an operand.
    fn clear(&mut self, (node, index): Obstacle) -> Option<()> {
        let operands = self.from.recording.operands(node);
        let own = operands[index];
        let other = self.pick((0..operands.len()).filter(|&at| at != index)).map(|at| operands[at]);
        let wish = match (self.from.recording.node(node).operation, other) {
            (Operation::Select, _) if index == 1 => (operands[2], 1.0 - operands[2].value),
            (Operation::Logic, Some(other)) => (other, 1.0 - other.value),
            (Operation::Indexed, _) => {
                (operands[0], operands[0].value * self.one_of([0.5, 1.5]) + 1.0)
            }
            // A weight that is zero or tiny, or a bound or a term that outweighs the operand.
            (_, Some(other))
                if self.is_variable(&other) && (self.random.bool() || !self.is_variable(&own)) =>
            {
                let wanted = match other.value.abs() < 1.0 / 64.0 && self.random.u8(..4) > 0 {
                    true => self.one_of([0.5, 0.75, 1.0]),
                    false => self.beyond(other, own.value),
                };
                (other, wanted)
            }
            (_, Some(other)) if self.random.u8(..4) > 0 => match operands {
                [_, low, high] if index == 0 => {
                    (own, low.value + (high.value - low.value) * self.one_of([0.25, 0.5, 0.75]))
                }
                _ => (own, self.beyond(own, other.value)),
            },
            _ => (own, self.one_of([0.5, 0.25, 0.75, -0.5, own.value / 16.0])),
        };
        self.wishes.push(wish);
        Some(())
    }

    fn change_anything(&mut self) -> Option<()> {
        let recording = &self.from.recording;
        for _ in 0..self.random.usize(1..4) {
            let operands = recording.operands(self.random.u32(..recording.nodes.len() as NodeId));
            let operand = operands[self.variable_among(operands)?];
            let wanted = self.any_value(operand);
            self.wishes.push((operand, wanted));
        }
        Some(())
    }

    /// Another value for an operand, with no aim.
    fn any_value(&mut self, operand: Operand) -> f64 {
        match self.random.u8(..3) {
            _ if operand.numeric.width == 1 => 1.0 - operand.value,
            0 if operand.value != 0.0 => operand.value * self.one_of([-1.0, 2.0, 0.5, 8.0, 0.125]),
            _ if operand.numeric.is_float() => self.one_of(FLOATS),
            _ => self.one_of(INTEGERS),
        }
    }

    /// A value on the other side of a bound from an operand.
    fn beyond(&mut self, operand: Operand, bound: f64) -> f64 {
        let gap = bound - operand.value;
        let direction = if gap == 0.0 { self.one_of([1.0, -1.0]) } else { gap.signum() };
        let margin = match operand.numeric.is_float() {
            true if bound != 0.0 && self.random.u8(..3) > 0 => {
                bound.abs() * self.one_of([0.25, 0.5, 0.9, 0.5, 3.0])
            }
            true => self.one_of([0.5, 0.25, 0.75, 4.0]),
            false if direction < 0.0 => self.one_of([0.0, 1.0, 1.0, (bound / 2.0).ceil().abs()]),
            false => self.one_of([0.0, 1.0, 2.0, 4.0, (SIZE - bound).max(8.0)]),
        };
        bound + direction * margin
    }

    /// Passes a wish for an operand on to the operands of its node, or grants it at an input.
    fn follow(&mut self, operand: Operand, wanted: f64) -> Option<()> {
        let (node, operands) =
            (self.from.recording.node(operand.node), self.from.recording.operands(operand.node));
        if !node.is_variable || !wanted.is_finite() {
            return None;
        }
        match node.operation {
            Operation::Input(slot, offset) => {
                self.grant(
                    slot,
                    Field { offset: offset as usize, numeric: operand.numeric },
                    wanted,
                );
            }
            Operation::Indexed if self.is_variable(&operands[0]) => {
                self.wishes.push((Operand { node: operands[0].node, ..operand }, wanted))
            }
            Operation::Indexed => {
                let index = Operand {
                    value: self.from.recording.node(operands[1].node).value,
                    ..operands[1]
                };
                let wanted = self.random.u8(..8).into();
                self.wishes.push((index, wanted));
            }
            Operation::Select => {
                let [chosen, other, condition] = *operands else { return None };
                let is_nearer = (other.value - wanted).abs() < (chosen.value - wanted).abs();
                let turns = !self.is_variable(&chosen)
                    || is_nearer && self.is_variable(&condition) && self.random.bool();
                self.wishes.push(if turns {
                    (condition, 1.0 - condition.value)
                } else {
                    (chosen, wanted)
                });
            }
            // If no operand decides alone, they all must turn.
            Operation::Logic if operands.iter().all(|operand| operand.slope == 0.0) => {
                self.wishes.extend(operands.iter().map(|operand| (*operand, 1.0 - operand.value)));
            }
            Operation::Logic => {
                let deciding = self.pick(operands.iter().filter(|operand| operand.slope != 0.0))?;
                self.wishes.push((*deciding, 1.0 - deciding.value));
            }
            Operation::Comparison => {
                let at = self.variable_among(operands)?;
                let (own, bound) = (operands[at], operands[operands.len() - 1 - at].value);
                let op = self.program.module.instructions[node.at as usize].op;
                let is_equality = matches!(op, Op::IEqual | Op::INotEqual)
                    || (Op::FOrdEqual..=Op::FUnordNotEqual).contains(&op);
                let wanted = match is_equality {
                    true if own.value != bound => bound,
                    true if !own.numeric.is_float() && self.random.bool() => bound + 1.0,
                    true if !own.numeric.is_float() => self.random.u32(..).into(),
                    false if own.value == bound && !own.numeric.is_float() => {
                        bound + self.one_of([1.0, -1.0, 4.0, SIZE])
                    }
                    _ => self.beyond(own, bound),
                };
                self.wishes.push((own, wanted));
            }
            Operation::Arithmetic => return self.invert(operand, wanted),
        }
        Some(())
    }

    /// Takes a step of Newton's method in one operand of an arithmetic node.
    fn invert(&mut self, result: Operand, wanted: f64) -> Option<()> {
        let operands = self.from.recording.operands(result.node);
        let change = wanted - result.value;
        // An operand that must change by less of itself is the likelier, so a sum's large terms are.
        let strength = |operand: &Operand| match (operand.slope
            * operand.value.abs().max(1.0 / 64.0)
            / change)
            .abs()
        {
            _ if !self.is_variable(operand) => 0.0,
            strength if strength.is_nan() => 0.0,
            strength => strength.clamp(1.0 / 64.0, 1.0),
        };
        let strengths: Vec<f64> = operands.iter().map(strength).collect();
        let mut lot = self.random.f64() * strengths.iter().sum::<f64>();
        let at = strengths.iter().position(|&strength| {
            lot -= strength;
            lot < 0.0
        })?;
        let own = operands[at];
        if own.slope == 0.0 && own.numeric.is_float() && self.random.bool() {
            return self.clear((result.node, at));
        }
        let (ratio, elasticity) = (wanted / result.value, own.slope * own.value / result.value);
        let is_power = own.numeric.is_float()
            && ratio > 0.0
            && ratio.is_finite()
            && elasticity != 0.0
            && (operands.len() == 1 || own.slope.abs() != 1.0);
        let op =
            self.program.module.instructions[self.from.recording.node(result.node).at as usize].op;
        let [own_bits, now, then] =
            [own.value, result.value, wanted].map(|value| value as i64 as u64);
        let next = match op {
            Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor if at < 2 => {
                own.numeric.value((own_bits ^ now ^ then) & own.numeric.mask())
            }
            _ if own.slope == 0.0 => wanted,
            _ if is_power => own.value * ratio.powf(elasticity.recip().clamp(-4.0, 4.0)),
            _ => own.value + change / own.slope,
        };
        // An integer's change is rounded away from nothing.
        let whole = own.value + (next - own.value).abs().ceil().copysign(next - own.value);
        self.wishes.push((own, if own.numeric.is_float() { next } else { whole }));
        Some(())
    }

    /// Sets an input, and mostly its like in each element, so that other threads go the same way.
    fn grant(&mut self, slot: Slot, field: Field, wanted: f64) -> Option<()> {
        let layout = &self.program.resource(slot)?.layout;
        if self.from.candidate.inputs.given_for(slot).is_some() {
            return None;
        }
        // Short fractions add up exactly, and are easier to read.
        let unit = (wanted.abs().log2().floor() - 6.0).exp2();
        let is_rounded =
            field.numeric.is_float() && wanted != 0.0 && f64::from(wanted as f32) != wanted;
        let centre = if is_rounded { (wanted / unit).round() * unit } else { wanted };
        let one = Setting::one(slot.element(0), field, centre);
        let is_raw = layout.element.len() == 1 && self.program.resource(slot)?.image.is_none();
        let setting = match layout.in_first_element(field.offset) {
            Some(offset) if self.random.u8(..if is_raw { 2 } else { 6 }) > 0 => {
                let spread = match field.numeric.is_float() {
                    true => {
                        centre.abs() * self.one_of([0.0, 1.0 / 256.0, 1.0 / 16.0, 0.25, 0.25, 0.75])
                    }
                    false => self.one_of([0.0, 0.0, 1.0, 2.0, (centre / 2.0).abs()]),
                };
                Setting { field: Field { offset, ..field }, stride: layout.stride, spread, ..one }
            }
            _ => one,
        };
        self.settings.push(setting);
        Some(())
    }
}
