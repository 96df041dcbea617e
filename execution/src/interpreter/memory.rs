//! The memory that threads share, and who has touched each scalar of it.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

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
    /// Whether the cell's initial value was read.
    pub is_input: bool,
}

/// A buffer, an image, or a variable that a group shares.
pub(super) struct Region<'a> {
    /// The region's buffer. `None` for a variable, whose offsets count scalars and not bytes.
    pub buffer: Option<(Slot, &'a Resource, &'a [u8])>,
    pub cells: FxHashMap<usize, Cell>,
    /// The hazard, if any, that leaves the whole region undefined.
    pub spoilt: Option<Hazard>,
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

    /// A field's current value. `None` past the end of a buffer.
    pub fn peek(&self, region: usize, field: Field, at: u32) -> Option<Scalar> {
        let Region { buffer, cells, spoilt } = &self.regions[region];
        let first = match buffer {
            Some((.., bytes)) => {
                Scalar::new(field.numeric, field.numeric.read(bytes, field.offset)?)
            }
            None => Scalar::undefined(field.numeric, Hazard { cause: Cause::Uninitialised, at }),
        };
        let last = cells.get(&field.offset).and_then(|cell| cell.written).map_or(first, |it| it.0);
        Some(Scalar { numeric: field.numeric, hazard: spoilt.or(last.hazard), ..last })
    }

    pub fn read(&mut self, region: usize, field: Field, access: Access) -> Option<Scalar> {
        let (mut value, place) = (self.peek(region, field, access.at)?, (region, field.offset));
        let cell = self.regions[region].cells.entry(field.offset).or_default();
        cell.is_input |= cell.written.is_none();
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
        // The first writer stays on record, since the other may go on to read what it wrote.
        let access = writer.filter(|_| !is_change && access.atomic.is_none()).unwrap_or(access);
        self.regions[region].cells.entry(field.offset).or_default().written = Some((value, access));
        Some(())
    }
}
