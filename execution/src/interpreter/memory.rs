//! The memory that threads share, and who has touched each scalar of it.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::overlap;
use super::scalar::Scalar;
use crate::hazard::{Cause, Hazard};
use crate::interface::Resource;
use crate::layout::Field;
use crate::slot::Slot;

/// The worst hazard at each region and offset where threads' accesses have clashed.
pub(super) type Conflicts = FxHashMap<(usize, usize), Hazard>;

/// One thread's access to one scalar.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub thread: u64,
    pub group: u64,
    /// How many barriers for this kind of memory its group has passed.
    pub epoch: u32,
    pub atomic: Option<Op>,
    /// The instruction's index.
    pub at: u32,
}

impl Access {
    fn is_concurrent_with(self, other: Access) -> bool {
        self.thread != other.thread && (self.group != other.group || self.epoch == other.epoch)
    }
}

#[derive(Clone, Default)]
pub(super) struct Cell {
    pub written: Option<(Scalar, Access)>,
    /// Earlier reads. Two are enough for any later write to find one by another thread.
    readers: [Option<Access>; 2],
}

/// A buffer, an image, or a variable that a group shares.
#[derive(Default)]
pub(super) struct Region<'a> {
    /// The region's buffer. `None` for a variable, whose offsets count scalars and not bytes.
    pub buffer: Option<(Slot, &'a Resource, &'a [u8])>,
    pub cells: FxHashMap<usize, Cell>,
    /// The offsets whose initial values were read.
    pub inputs: FxHashSet<usize>,
    /// The values that were stored where an atomic counter says, as `Append` does, each with its
    /// field in the first element and its thread.
    pub appended: Vec<(Field, Scalar, u64)>,
    /// The hazard, if any, that leaves the whole region undefined.
    pub spoilt: Option<Hazard>,
    /// The widths of the scalars that a buffer's cells have held, which are powers of two, as a mask.
    pub widths: u8,
}

impl Region<'_> {
    /// The written scalars of other widths that share bytes with a field.
    fn overlaps(&self, field: Field) -> Vec<(usize, Scalar, Access)> {
        match self.widths & !field.numeric.width {
            0 => Vec::new(),
            _ => overlap::others(&self.cells, field),
        }
    }
}

/// The regions that threads share, and the races on them. A read cannot see a later write, so a
/// shader with conflicts is run again, with each `known` one undefined from the start.
pub(super) struct ShaderMemory<'a> {
    pub regions: Vec<Region<'a>>,
    pub known: Conflicts,
    pub found: Conflicts,
}

impl ShaderMemory<'_> {
    fn meet(&mut self, place: (usize, usize), access: Access, other: Access) {
        let are_atomic = access.atomic.and(other.atomic).is_some();
        let cause = if are_atomic { Cause::AtomicOrder } else { Cause::Race };
        let hazard = self.found.entry(place).or_insert(Hazard { cause, at: access.at });
        if cause == Cause::Race && hazard.cause != cause {
            *hazard = Hazard { cause, at: access.at };
        }
    }

    /// Notes each race of an access with a write of another width.
    fn meet_overlaps(&mut self, region: usize, field: Field, access: Access) {
        for (offset, _, writer) in self.regions[region].overlaps(field) {
            if writer.is_concurrent_with(access) {
                self.meet((region, offset), access, writer);
                self.meet((region, field.offset), access, writer);
            }
        }
    }

    /// A field's current value. `None` past the end of a buffer.
    pub fn peek(&self, region: usize, field: Field, at: u32) -> Option<Scalar> {
        let Region { buffer, cells, spoilt, .. } = &self.regions[region];
        let first = match buffer {
            Some((.., bytes)) => {
                Scalar::new(field.numeric, field.numeric.read(bytes, field.offset)?)
            }
            None => {
                Scalar::undefined(field.numeric, Hazard { cause: Cause::UninitialisedShared, at })
            }
        };
        let last = match &self.regions[region].overlaps(field)[..] {
            [] => {
                cells.get(&field.offset).and_then(|cell| cell.written).map_or(first, |last| last.0)
            }
            others => overlap::merged(first, field, others),
        };
        let last = Scalar { numeric: field.numeric, ..last };
        Some(spoilt.map_or(last, |hazard| Scalar::undefined(field.numeric, hazard)))
    }

    pub fn read(&mut self, region: usize, field: Field, access: Access) -> Option<Scalar> {
        let (mut value, place) = (self.peek(region, field, access.at)?, (region, field.offset));
        self.meet_overlaps(region, field, access);
        let Region { buffer, cells, inputs, .. } = &mut self.regions[region];
        if buffer.is_some_and(|(_, resource, _)| !resource.is_writable) && cells.is_empty() {
            inputs.insert(field.offset);
            return Some(value);
        }
        let cell = cells.entry(field.offset).or_default();
        if cell.written.is_none() {
            inputs.insert(field.offset);
        }
        let is_second = cell.readers[0].is_some_and(|first| first.is_concurrent_with(access));
        cell.readers[usize::from(is_second)] = Some(access);
        if let Some((_, writer)) = cell.written.filter(|it| it.1.is_concurrent_with(access)) {
            self.meet(place, access, writer);
        }
        // Once all atomic operations are done, their order no longer shows.
        let conflict = self.known.get(&place);
        if let Some(hazard) =
            conflict.filter(|it| it.cause == Cause::Race || access.atomic.is_some())
        {
            value.hazard = Some(*hazard);
        }
        Some(value)
    }

    /// Stores a scalar. `None` past the end of a buffer. An unchanged value races with nothing.
    pub fn write(
        &mut self,
        region: usize,
        field: Field,
        mut value: Scalar,
        access: Access,
    ) -> Option<()> {
        let (old, place) = (self.peek(region, field, access.at)?, (region, field.offset));
        let is_change = old.hazard.or(value.hazard).is_some() || old.bits != value.bits;
        if self.regions[region].widths & !field.numeric.width != 0 {
            self.meet_overlaps(region, field, access);
            overlap::cut(&mut self.regions[region].cells, field);
        }
        if self.regions[region].buffer.is_some() {
            self.regions[region].widths |= field.numeric.width;
        }
        let cell = self.regions[region].cells.entry(field.offset).or_default();
        let writer =
            cell.written.map(|(_, writer)| writer).filter(|it| it.is_concurrent_with(access));
        let readers = cell.readers.into_iter().flatten().filter(|it| it.is_concurrent_with(access));
        for other in
            writer.into_iter().chain(readers).filter(|_| is_change || access.atomic.is_some())
        {
            self.meet(place, access, other);
        }
        let exchanges = matches!(
            access.atomic,
            Some(Op::AtomicExchange | Op::AtomicCompareExchange | Op::AtomicStore)
        );
        if writer.is_some_and(|other| other.atomic != access.atomic || exchanges && is_change)
            && access.atomic.is_some()
        {
            value.hazard = Some(Hazard { cause: Cause::AtomicOrder, at: access.at });
        }
        if let Some(race) = self.known.get(&place).filter(|it| it.cause == Cause::Race) {
            value.hazard = Some(*race);
        }
        // Either thread's value may be the last, and equal bits here may have unlike errors.
        if writer.is_some() && access.atomic.is_none() && old.error > value.error {
            value.error = old.error;
        }
        // The first writer stays on record, since the other may go on to read what it wrote.
        let access = writer.filter(|_| !is_change && access.atomic.is_none()).unwrap_or(access);
        self.regions[region].cells.entry(field.offset).or_default().written = Some((value, access));
        Some(())
    }
}
