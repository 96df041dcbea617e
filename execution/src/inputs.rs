//! What a shader's buffers hold before it runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_bytes::ByteBuf;

use crate::interface::{Kind, Resource};
use crate::layout::Field;
use crate::numeric::{Class, Numeric};
use crate::program::Program;
use crate::slot::Slot;
use crate::{Result, SIDE, unsupported};

/// The size in bytes of a texture of any shape, which is also a generated buffer's least size.
const IMAGE_BYTES: usize = (SIDE * SIDE * 16) as usize;
/// A generated buffer has this many elements for each thread, up to `MOST_BYTES`.
const ELEMENTS_OF_A_THREAD: usize = 16;
const MOST_BYTES: usize = 16 << 20;
/// The number of corners of the triangle that a pixel shader is drawn over.
pub(crate) const CORNERS: usize = 3;

pub type Buffers = BTreeMap<Slot, ByteBuf>;

/// How buffers are generated. Each value depends only on this, its slot, its place and its type,
/// so it stays the same while the shader is cut down around it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    /// Integers up to 15, which suit as indices, and odd eighths, which add up exactly.
    Small(u8),
    /// Integers around zero, and whole numbers and halves for floats.
    Signed,
    /// Zeros and ones, and floats between the two.
    Unit,
    /// The limits of each integer type and their neighbours, and very large and small floats.
    Extreme,
    /// Any integer, and floats of many magnitudes.
    Wide,
    /// The random bits of `Wide` inverted, so that each value is tried with either sign.
    Opposite,
    /// This value everywhere.
    Uniform(f64),
}

impl Fill {
    /// The fills that give varied values, in the order in which they are tried.
    pub const VARIED: [Fill; 8] = [
        Fill::Small(0),
        Fill::Signed,
        Fill::Unit,
        Fill::Wide,
        Fill::Extreme,
        Fill::Small(1),
        Fill::Small(2),
        Fill::Opposite,
    ];

    /// The values to try for a uniform fill, the plainest first.
    pub const PLAIN: [f64; 10] = [0.0, 1.0, 2.0, -1.0, 3.0, 4.0, 8.0, 16.0, -2.0, 0.5];

    /// One scalar's bits. `is_constant` marks a constant buffer, which holds counts and divisors.
    fn value(self, numeric: Numeric, is_constant: bool, random: &mut fastrand::Rng) -> u64 {
        let (sign, magnitude) = (if random.bool() { 1.0 } else { -1.0 }, random.i32(-6..=10));
        let flip = if self == Fill::Opposite { u64::MAX } else { 0 };
        let small = f64::from(random.u8(..16) ^ flip as u8 & 15);
        let any = (random.u64(..) ^ flip) & numeric.mask();
        let eighths = (2.0 * small - 15.0) / 8.0;
        let value = match (self, numeric.is_float()) {
            (Fill::Uniform(value), _) => value,
            (Fill::Unit, true) => (2.0 * small + 1.0) / 32.0,
            (Fill::Small(_), true) if is_constant => eighths.abs(),
            (Fill::Small(_), true) => eighths,
            (Fill::Signed, true) => (small - 8.0) / 2.0,
            (Fill::Wide | Fill::Opposite, true) => eighths * 2f64.powi(magnitude),
            (Fill::Extreme, true) => {
                let large = numeric.smallest_normal().recip().powf(0.25).round();
                sign * [0.0, 1.0, 0.5, 2.5, 255.0, large, large.recip(), 256.0][small as usize / 2]
            }
            (Fill::Small(_) | Fill::Wide | Fill::Opposite, false) if is_constant => small + 1.0,
            (Fill::Small(_), false) => small,
            (Fill::Signed, false) => small - 8.0,
            (Fill::Unit, false) => small % 2.0,
            (Fill::Wide | Fill::Opposite, false) => return any,
            (Fill::Extreme, false) => {
                let (top, all) = (1 << (numeric.width - 1), numeric.mask());
                let choices = [0, 1, 2, top - 1, top, top + 1, all - 1, all];
                return choices[small as usize / 2];
            }
        };
        numeric.encode(value)
    }

    /// This fill's position in `VARIED`, from 1, or 0 if it is not there.
    pub fn number(self) -> usize {
        Fill::VARIED.iter().position(|&fill| fill == self).map_or(0, |at| at + 1)
    }
}

/// Values that the search has chosen for one field, or for that field of each element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting {
    /// The resource's first slot. The setting holds for all its buffers.
    pub(crate) slot: Slot,
    /// The first field. Its type is that of its use, which a byte address buffer does not declare.
    pub(crate) field: Field,
    /// The bytes to the next field that is set, or 0 if there is none.
    pub(crate) stride: usize,
    /// The values lie around `centre`, at most `spread` away.
    pub(crate) centre: f64,
    pub(crate) spread: f64,
}

impl Setting {
    pub(crate) fn one(slot: Slot, field: Field, value: f64) -> Setting {
        Setting { slot, field, stride: 0, centre: value, spread: 0.0 }
    }

    fn covers(&self, offset: usize) -> bool {
        let distance = offset.checked_sub(self.field.offset);
        distance.is_some_and(|distance| distance.is_multiple_of(self.stride))
    }

    fn apply(&self, program: &Program, resource: &Resource, slot: Slot, bytes: &mut [u8]) {
        let (numeric, seed) = (self.field.numeric, seed_of(slot));
        let step = if self.stride == 0 { bytes.len() } else { self.stride };
        for offset in (self.field.offset..bytes.len()).step_by(step.max(1)) {
            let noise =
                2.0 * f64::from(fastrand::Rng::with_seed(seed ^ offset as u64).u8(..32)) - 31.0;
            let value = self.centre + self.spread * noise / 32.0;
            let value = match numeric.class {
                Class::Float if resource.compares => value.clamp(0.0, 1.0),
                Class::Float => value,
                _ if program.is_bool(resource, offset) => (value.round() != 0.0).into(),
                Class::Unsigned if self.centre >= 0.0 => value.round().abs(),
                _ => value.round(),
            };
            numeric.write(bytes, offset, numeric.encode(value));
        }
    }
}

fn seed_of(slot: Slot) -> u64 {
    let name = slot.to_string().bytes().fold(0u64, |hash, byte| hash << 7 ^ u64::from(byte));
    name.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inputs {
    /// How many groups of a compute shader run, along each axis.
    pub groups: [u32; 3],
    pub fill: Fill,
    /// Buffers to use in place of generated ones. A slot with no register matches any register.
    pub given: Buffers,
    /// What the search has changed in the fill, in order.
    pub settings: Vec<Setting>,
    /// The number of inputs that the search has found.
    pub number: Option<usize>,
}

impl Default for Inputs {
    fn default() -> Inputs {
        let (given, settings, number) = Default::default();
        Inputs { groups: [1; 3], fill: Fill::VARIED[0], given, settings, number }
    }
}

impl Inputs {
    /// The number that names these inputs among those that are tried, from 1.
    pub fn number(&self) -> usize {
        self.number.unwrap_or(self.fill.number())
    }

    /// Whether the search has chosen a field's value, which may then be a number of the shader's.
    pub fn is_steered(&self, slot: Slot, offset: usize) -> bool {
        self.settings
            .iter()
            .any(|setting| setting.slot == slot.element(0) && setting.covers(offset))
    }

    /// Adds a setting, and applies it to buffers that are of these inputs.
    pub(crate) fn set(&mut self, setting: Setting, program: &Program, buffers: &mut Buffers) {
        self.settings.retain(|old| {
            let is_hidden = setting.covers(old.field.offset) && setting.stride >= old.stride;
            old.slot != setting.slot || !is_hidden
        });
        self.settings.push(setting);
        let Some(resource) = program.resource(setting.slot) else { return };
        for slot in resource.slots().filter(|&slot| self.given_for(slot).is_none()) {
            buffers
                .get_mut(&slot)
                .into_iter()
                .for_each(|bytes| setting.apply(program, resource, slot, bytes));
        }
    }

    /// The same inputs for a program whose buffers have moved to other slots.
    #[must_use]
    pub fn moved(&self, moves: &BTreeMap<Slot, Slot>) -> Inputs {
        let buffer = |(&old, &new): (&Slot, &Slot)| Some((new, self.given_for(old)?.clone()));
        let setting = |old: &Setting| Some(Setting { slot: *moves.get(&old.slot)?, ..*old });
        Inputs {
            given: moves.iter().filter_map(buffer).collect(),
            settings: self.settings.iter().filter_map(setting).collect(),
            ..*self
        }
    }

    /// The given buffer that serves a slot.
    pub fn given_for(&self, slot: Slot) -> Option<&ByteBuf> {
        self.given.get(&slot).or_else(|| self.given.get(&slot.without_register()))
    }

    /// Refuses a given buffer that none of the programs would take, which is likely a slip.
    pub fn verify(&self, programs: &[&Program]) -> Result<()> {
        let resources = programs.iter().flat_map(|it| &it.resources);
        let slots: BTreeSet<Slot> = resources.flat_map(Resource::slots).collect();
        let is_used =
            |given: &Slot| slots.iter().any(|it| [*it, it.without_register()].contains(given));
        let known: Vec<String> = slots.iter().map(Slot::to_string).collect();
        match self.given.keys().find(|given| !is_used(given)) {
            Some(stray) => {
                unsupported(format!("it uses no buffer {stray}, only these: {}", known.join(", ")))
            }
            None => Ok(()),
        }
    }

    /// A buffer for each slot of any of the programs, laid out for the first program with the slot.
    pub fn buffers(&self, programs: &[&Program]) -> Result<Buffers> {
        let mut buffers = Buffers::new();
        let resources =
            programs.iter().flat_map(|it| it.resources.iter().map(move |own| (it, own)));
        for (program, resource) in resources {
            let threads = self.groups.into_iter().chain(program.group_size());
            let threads = threads.fold(1, |all: usize, count| all.saturating_mul(count as usize));
            let length = usual_length(resource, threads);
            for slot in resource.slots() {
                let given = self.given_for(slot).filter(|_| resource.kind != Kind::Target);
                if given.is_some_and(|it| resource.image.is_some() && it.len() > length)
                    && resource.has_fixed_length()
                {
                    return unsupported(format!(
                        "the file for the texture {slot} has more than {length} bytes"
                    ));
                }
                let new = || {
                    given.cloned().unwrap_or_else(|| self.generate(program, resource, slot, length))
                };
                let buffer = buffers.entry(slot).or_insert_with(new);
                let least =
                    if resource.has_fixed_length() { length } else { resource.layout.length(1) };
                let padded = buffer.len().max(least).next_multiple_of(4);
                buffer.resize(padded, 0);
            }
        }
        Ok(buffers)
    }

    fn generate(
        &self,
        program: &Program,
        resource: &Resource,
        slot: Slot,
        length: usize,
    ) -> ByteBuf {
        let mut bytes = vec![0; length];
        let number = if self.fill == Fill::Opposite { Fill::Wide } else { self.fill }.number();
        let seed = seed_of(slot) ^ (number as u64) << 56;
        let is_constant = matches!(resource.kind, Kind::ConstantBuffer | Kind::PushConstants);
        // A depth lies between 0 and 1.
        let fill = if resource.compares { Fill::Unit } else { self.fill };
        for field in resource.layout.fields(length).filter(|_| resource.kind != Kind::Target) {
            let mut random = fastrand::Rng::with_seed(seed ^ field.offset as u64);
            let bits = fill.value(field.numeric, is_constant, &mut random);
            let bits = if program.is_bool(resource, field.offset) { bits & 1 } else { bits };
            field.numeric.write(&mut bytes, field.offset, bits);
        }
        for setting in self.settings.iter().filter(|setting| setting.slot == resource.slot) {
            setting.apply(program, resource, slot, &mut bytes);
        }
        bytes.into()
    }
}

fn usual_length(resource: &Resource, threads: usize) -> usize {
    let layout = &resource.layout;
    match resource.kind {
        Kind::Texture(_) | Kind::SampledTexture(_) | Kind::Target => IMAGE_BYTES,
        Kind::Input => layout.length(CORNERS),
        _ if layout.stride == 0 => layout.length(0),
        _ => {
            let wanted = threads.saturating_mul(ELEMENTS_OF_A_THREAD * layout.stride);
            layout.length((wanted.clamp(IMAGE_BYTES, MOST_BYTES) / layout.stride).max(1))
        }
    }
}
