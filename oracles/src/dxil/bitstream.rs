//! LLVM's bitstream, read into blocks and records and written again without abbreviations.

const MAGIC: &[u8] = b"BC\xc0\xde";
/// The four abbreviations that need no definition, and the bits that they take.
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const PLAIN_BITS: u32 = 2;
/// The block that defines abbreviations for other blocks, and its record that names one of those.
const BLOCK_INFO: u64 = 0;
const SET_BLOCK: u64 = 1;
const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
/// A module's blocks nest three deep.
const DEEPEST: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Entry {
    Block(u64, Vec<Entry>),
    /// A record's code, and then its operands.
    Record(Vec<u64>),
}

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Array,
    Character,
}

/// The first block's id and entries. `None` if it is damaged, or has a blob, which DXIL never does.
pub(super) fn read(bitcode: &[u8]) -> Option<(u64, Vec<Entry>)> {
    let mut reader = Reader { bytes: bitcode.strip_prefix(MAGIC)?, bit: 0, shared: Vec::new() };
    (reader.fixed(PLAIN_BITS)? == ENTER_BLOCK).then(|| reader.block(0))?
}

struct Reader<'a> {
    bytes: &'a [u8],
    bit: usize,
    /// The abbreviations for all blocks of one id.
    shared: Vec<(u64, Vec<Operand>)>,
}

impl Reader<'_> {
    fn fixed(&mut self, width: u32) -> Option<u64> {
        (0..width).try_fold(0, |value, place| {
            let bit = self.bytes.get(self.bit / 8)? >> (self.bit % 8) & 1;
            self.bit += 1;
            Some(value | u64::from(bit).checked_shl(place)?)
        })
    }

    /// A number in chunks, each of whose top bit says that another follows.
    fn variable(&mut self, width: u32) -> Option<u64> {
        let (mut value, mut shift, own) = (0, 0, width.checked_sub(1)?);
        loop {
            value |= self.fixed(own)?.checked_shl(shift)?;
            shift += own;
            if self.fixed(1)? == 0 {
                return Some(value);
            }
        }
    }

    fn list<T>(
        &mut self,
        width: u32,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let count = self.variable(width).filter(|count| *count <= 8 * self.bytes.len() as u64)?;
        (0..count).map(|_| item(self)).collect()
    }

    fn block(&mut self, depth: usize) -> Option<(u64, Vec<Entry>)> {
        let (id, width) = (self.variable(8)?, self.variable(4).filter(|_| depth < DEEPEST)? as u32);
        self.bit = self.bit.next_multiple_of(32) + 32;
        let shared = self.shared.iter().filter(|(owner, _)| *owner == id);
        let mut abbreviations = Vec::from_iter(shared.map(|(_, operands)| operands.clone()));
        let (mut entries, mut described) = (Vec::new(), 0);
        loop {
            match self.fixed(width)? {
                END_BLOCK => break,
                ENTER_BLOCK => match self.block(depth + 1)? {
                    (BLOCK_INFO, _) => {}
                    (id, inner) => entries.push(Entry::Block(id, inner)),
                },
                DEFINE => match self.list(5, Self::operand)? {
                    operands if id == BLOCK_INFO => self.shared.push((described, operands)),
                    operands => abbreviations.push(operands),
                },
                PLAIN_RECORD => {
                    let code = self.variable(6)?;
                    let operands = self.list(6, |reader| reader.variable(6))?;
                    if (id, code) == (BLOCK_INFO, SET_BLOCK) {
                        described = *operands.first()?;
                    }
                    entries.push(Entry::Record([vec![code], operands].concat()));
                }
                number => entries.push(self.record(abbreviations.get(number as usize - 4)?)?),
            }
        }
        self.bit = self.bit.next_multiple_of(32);
        Some((id, entries))
    }

    fn operand(&mut self) -> Option<Operand> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Operand::Literal);
        }
        match self.fixed(3)? {
            1 => Some(Operand::Fixed(self.variable(5)? as u32)),
            2 => Some(Operand::Variable(self.variable(5)? as u32)),
            3 => Some(Operand::Array),
            4 => Some(Operand::Character),
            _ => None,
        }
    }

    fn scalar(&mut self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Literal(value) => Some(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Character => Some(CHARACTERS[self.fixed(6)? as usize].into()),
            Operand::Array => None,
        }
    }

    fn record(&mut self, abbreviation: &[Operand]) -> Option<Entry> {
        let (mut operands, mut numbers) = (abbreviation.iter().copied(), Vec::new());
        while let Some(operand) = operands.next() {
            if let Operand::Array = operand {
                let element = operands.next()?;
                numbers.extend(self.list(6, |reader| reader.scalar(element))?);
            } else {
                numbers.push(self.scalar(operand)?);
            }
        }
        (!numbers.is_empty()).then_some(Entry::Record(numbers))
    }
}

/// The bitcode of one block.
pub(super) fn write(id: u64, entries: &[Entry]) -> Vec<u8> {
    let mut writer = Writer { bytes: MAGIC.into(), bit: 32 };
    writer.block(id, entries);
    writer.bytes
}

struct Writer {
    bytes: Vec<u8>,
    bit: usize,
}

impl Writer {
    fn fixed(&mut self, value: u64, width: u32) {
        for place in 0..width {
            self.bytes.resize(self.bit / 8 + 1, 0);
            self.bytes[self.bit / 8] |= u8::from(value >> place & 1 == 1) << (self.bit % 8);
            self.bit += 1;
        }
    }

    fn variable(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.bit = self.bit.next_multiple_of(32);
        self.bytes.resize(self.bit / 8, 0);
    }

    fn block(&mut self, id: u64, entries: &[Entry]) {
        self.fixed(ENTER_BLOCK, PLAIN_BITS);
        self.variable(id, 8);
        self.variable(PLAIN_BITS.into(), 4);
        self.align();
        self.fixed(0, 32);
        let start = self.bytes.len();
        for entry in entries {
            match entry {
                Entry::Block(id, inner) => self.block(*id, inner),
                Entry::Record(numbers) => {
                    self.fixed(PLAIN_RECORD, PLAIN_BITS);
                    let head = [numbers[0], numbers.len() as u64 - 1];
                    head.iter().chain(&numbers[1..]).for_each(|number| self.variable(*number, 6));
                }
            }
        }
        self.fixed(END_BLOCK, PLAIN_BITS);
        self.align();
        let words = (self.bytes.len() - start) as u32 / 4;
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
    }
}
