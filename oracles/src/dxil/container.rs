//! The parts of a DXIL container.

use std::ops::RangeInclusive;

use super::bitstream::{self, Entry};
use crate::dxc::is_container;

/// Where the header has the number of parts, which their offsets follow.
const PART_COUNT: usize = 28;
/// Where the `DXIL` part has its inner header, from which the bitcode's offset counts.
const BITCODE_HEADER: usize = 8;
/// Where the `PSV0` part has the least and the most lanes that the shader allows.
const WAVE_SIZES: usize = 20;

/// LLVM's number for a function's block, and for the records in it that are no instructions: the
/// count of basic blocks, and two forms of a debug location.
const FUNCTION: u64 = 12;
const NO_INSTRUCTIONS: [u64; 3] = [1, 33, 35];

/// A container that holds a shader, and not only its reflection or a root signature.
#[derive(Clone, Copy)]
pub struct Container<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) bitcode: &'a [u8],
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn part<'a>(container: &'a [u8], name: &[u8; 4]) -> Option<&'a [u8]> {
    let count = word(container, PART_COUNT)?;
    let offsets = (1..=count).map_while(|number| word(container, PART_COUNT + 4 * number));
    let mut parts = offsets.filter_map(|offset| container.get(offset..)?.strip_prefix(name));
    parts.find_map(|part| part.get(4..)?.get(..word(part, 0)?))
}

impl<'a> Container<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Container<'a>> {
        let header = part(bytes, b"DXIL").filter(|_| is_container(bytes))?.get(BITCODE_HEADER..)?;
        let bitcode = header.get(word(header, 8)?..)?.get(..word(header, 12)?)?;
        Some(Container { bytes, bitcode })
    }

    /// How many instructions the functions have. `None` if the bitcode is damaged.
    pub fn instructions(self) -> Option<usize> {
        let is_instruction = |entry: &&Entry| matches!(entry, Entry::Record(numbers) if !NO_INSTRUCTIONS.contains(&numbers[0]));
        let count = |entry: &Entry| match entry {
            Entry::Block(FUNCTION, body) => body.iter().filter(is_instruction).count(),
            _ => 0,
        };
        Some(bitstream::read(self.bitcode)?.1.iter().map(count).sum())
    }

    /// The wave sizes that `[WaveSize]` allows, or else all.
    pub fn wave_sizes(self) -> RangeInclusive<usize> {
        let state = part(self.bytes, b"PSV0").unwrap_or_default();
        let most = word(state, WAVE_SIZES + 4).filter(|most| *most > 0);
        word(state, WAVE_SIZES).unwrap_or(0)..=most.unwrap_or(usize::MAX)
    }
}
