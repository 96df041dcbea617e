//! Makes a wrong result's buffers as short and as plain as they can be.

use super::wrong::WrongResult;
use anyhow::Result;
use execution::{Field, Fill, Inputs, Kind, Slot};
use reducers::lexicon::numbers::Number;

use super::buffers;

/// Each try runs both modules, and a shader may need thousands of values.
const MOST_TRIES: usize = 300;

type Run<'a> = &'a dyn Fn(Inputs) -> Result<Option<WrongResult>>;

struct Shrinker<'a> {
    best: WrongResult,
    run: Run<'a>,
    tries: usize,
}

/// `run` gives the wrong result on other inputs, if there is one.
pub(super) fn inputs(first: WrongResult, run: Run) -> Result<WrongResult> {
    let slots = first.buffers.keys().copied();
    let slots: Vec<Slot> =
        slots.filter(|&it| first.resource(it).is_some_and(|it| it.kind != Kind::Target)).collect();
    let mut shrinker = Shrinker { best: first, run, tries: 0 };
    for axis in 0..3 {
        while shrinker.best.inputs.groups[axis] > 1
            && shrinker.attempt(|it| it.groups[axis] /= 2)?
        {}
        // A count that is not plain would keep the result from being shared.
        let count = shrinker.best.inputs.groups[axis];
        if !Number::Whole(count.into()).is_plain() {
            let below = 1 << count.ilog2();
            if !shrinker.attempt(|it| it.groups[axis] = below)? {
                shrinker.attempt(|it| it.groups[axis] = below - 1 + below)?;
            }
        }
    }
    for &slot in &slots {
        shrinker.shorten(slot)?;
    }
    let mut places = Vec::new();
    for &slot in &slots {
        shrinker.clear_unread(slot)?;
        places.extend(
            shrinker
                .values(slot)
                .into_iter()
                .filter(|(_, bits)| *bits != 0)
                .map(|(field, _)| (slot, field)),
        );
    }
    shrinker.simplify(&places)?;
    Ok(shrinker.best)
}

impl Shrinker<'_> {
    /// Whether the result is still wrong after the change, which is then kept.
    fn attempt(&mut self, change: impl FnOnce(&mut Inputs)) -> Result<bool> {
        let before = Inputs { given: self.best.buffers.clone(), ..self.best.inputs.clone() };
        let mut inputs = before.clone();
        change(&mut inputs);
        if inputs == before || self.tries == MOST_TRIES {
            return Ok(inputs == before);
        }
        self.tries += 1;
        let is_sound = |new: &WrongResult| new.caveats().len() <= self.best.caveats().len();
        Ok((self.run)(inputs)?.filter(is_sound).map(|wrong| self.best = wrong).is_some())
    }

    fn values(&self, slot: Slot) -> Vec<(Field, u64)> {
        self.best
            .resource(slot)
            .into_iter()
            .flat_map(|it| buffers::values(it, &self.best.buffers[&slot]))
            .collect()
    }

    /// Cuts a buffer to what the interpreter saw the shader reach, and failing that by halves.
    fn shorten(&mut self, slot: Slot) -> Result<()> {
        let Some(layout) =
            self.best.resource(slot).map(|it| (it.layout.clone(), it.has_fixed_length()))
        else {
            return Ok(());
        };
        let (layout, is_fixed) = layout;
        let cut = |elements: usize| {
            let length = layout.length(elements.max(1));
            move |inputs: &mut Inputs| inputs.given.entry(slot).or_default().truncate(length)
        };
        if is_fixed {
            // The user's file may go on past what the shader declares. A texture's is padded again.
            return self.attempt(cut(layout.elements(self.best.buffers[&slot].len()))).map(drop);
        }
        let reach = self.best.traces.iter().filter_map(|trace| trace.reach(slot)).max();
        if self.attempt(cut(layout.elements(reach.map_or(0, |it| it + 1))))? {
            return Ok(());
        }
        while let elements @ 2.. = layout.elements(self.best.buffers[&slot].len())
            && self.attempt(cut(elements / 2))?
        {}
        Ok(())
    }

    /// Zeros the values that no side reads, or else at least what lies between the values.
    fn clear_unread(&mut self, slot: Slot) -> Result<()> {
        let is_varying = self.best.resource(slot).is_some_and(|it| it.kind == Kind::Input);
        let is_read = |field: Field| {
            is_varying || self.best.traces.iter().any(|trace| trace.reads(slot, field.offset))
        };
        let all = self.values(slot);
        for kept in [all.iter().copied().filter(|(field, _)| is_read(*field)).collect(), all] {
            let only_kept = |inputs: &mut Inputs| {
                let bytes = inputs.given.entry(slot).or_default();
                bytes.fill(0);
                kept.iter()
                    .for_each(|(field, bits)| field.numeric.write(bytes, field.offset, *bits));
            };
            if self.attempt(only_kept)? {
                break;
            }
        }
        Ok(())
    }

    /// Gives all these places one plain value, or else each half of them.
    fn simplify(&mut self, places: &[(Slot, Field)]) -> Result<()> {
        let mut values = Fill::PLAIN[..2].to_vec();
        if let [(slot, Field { offset, numeric })] = *places {
            let now = numeric.value(numeric.read(&self.best.buffers[&slot], offset).unwrap_or(0));
            let power = now.abs().log2().floor().exp2().copysign(now);
            values.extend(
                Fill::PLAIN[2..]
                    .iter()
                    .copied()
                    .chain([power, 2.0 * power, 2.0 * power - 1.0])
                    .chain((5..16).map(f64::from)),
            );
        }
        for value in values {
            let set = |inputs: &mut Inputs| {
                for (slot, Field { offset, numeric }) in places {
                    numeric.write(
                        inputs.given.entry(*slot).or_default(),
                        *offset,
                        numeric.encode(value),
                    );
                }
            };
            if self.attempt(set)? {
                return Ok(());
            }
        }
        if places.len() > 1 && self.tries < MOST_TRIES {
            let (first, second) = places.split_at(places.len() / 2);
            self.simplify(first).and_then(|()| self.simplify(second))?;
        }
        Ok(())
    }
}
