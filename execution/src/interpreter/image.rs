//! Textures and typed buffers. Each has one level, and each sampler takes the nearest texel,
//! repeats, and passes a depth that is less than the texel or equal to it.

use rspirv::spirv::{ImageOperands, Op};

use super::machine::Machine;
use super::scalar::{Math, Precision, Scalar};
use super::tape::NodeId;
use super::thread::Thread;
use super::values::{Pointer, Space};
use crate::hazard::{Cause, Hazard};
use crate::interface::{Kind, Shape};
use crate::layout::{Field, Placed};
use crate::module::Instruction;
use crate::numeric::{Class, Numeric};

const INT: Numeric = Numeric { class: Class::Signed, width: 32 };
/// The fewest steps between two texels that a device must tell apart.
const SUBTEXELS: f32 = 16.0;
/// A device may hold a sample's coordinate in fixed point, so one beyond so many texels is not exact.
const FARTHEST: f64 = 16384.0;

pub(super) fn is_read(op: Op) -> bool {
    (Op::ImageSampleImplicitLod..=Op::ImageRead).contains(&op)
        || (Op::ImageQuerySizeLod..=Op::ImageQuerySamples).contains(&op)
}

struct Image {
    region: usize,
    /// The image's size along each coordinate, the layer last.
    sizes: Vec<u32>,
    /// The number of coordinates, not counting the layer.
    axes: usize,
    is_cube: bool,
    channels: (Numeric, u32),
}

impl Image {
    /// The offset of a texel, or why there is none.
    fn locate(&self, coordinates: &[Scalar], math: Math) -> Result<usize, Hazard> {
        let stride = 4 * self.channels.1 as usize;
        self.sizes.iter().zip(coordinates).rev().try_fold(0, |offset, (&size, &coordinate)| {
            let stray = (coordinate.bits >= size.into())
                .then(|| math.blame(Cause::OutOfRange, &[coordinate]));
            let next = offset * size as usize + coordinate.bits as usize * stride;
            math.doubt(coordinate).or(stray).map_or(Ok(next), Err)
        })
    }

    fn channel(&self, offset: usize, channel: u32) -> Field {
        Field { offset: offset + 4 * channel as usize, numeric: self.channels.0 }
    }

    fn fetch(&self, coordinates: &[Scalar], math: Math) -> Result<Footprint, Hazard> {
        let offset = self.locate(coordinates, math)?;
        Ok(Footprint { offsets: vec![offset], node: joined(coordinates, math) })
    }

    /// The texel nearest to a point, which is first moved by `corner` and `shift`, in texels.
    fn nearest(
        &self,
        point: &[Scalar],
        corner: [f64; 2],
        shift: &[Scalar],
        math: Math,
    ) -> Result<Footprint, Hazard> {
        let float = math.giving(Numeric::FLOAT);
        let on_face = if self.is_cube { Some(cube_face(point, float)?) } else { None };
        let point = on_face.as_ref().map_or(point, |point| &point[..]);
        let (mut offsets, mut scaled) = (vec![0], Vec::with_capacity(3));
        for (axis, (&size, &coordinate)) in self.sizes.iter().zip(point).enumerate().rev() {
            let (is_layer, length) = (axis >= self.axes, f64::from(size));
            let (scale, start) = if is_layer {
                (1.0, 0.5)
            } else {
                (length, corner.get(axis).copied().unwrap_or(0.0))
            };
            let shift = shift.get(axis).copied().unwrap_or(Scalar::new(INT, 0));
            let place =
                float.exact(&[coordinate, shift], |[x, shift, _]| x * scale + start + shift);
            let error = f64::from(place.error.unwrap_or(0.0) + (2.0 * SUBTEXELS).recip());
            let is_sharp = error < 0.5 && place.value().abs() < FARTHEST;
            place
                .hazard
                .or_else(|| (!is_sharp).then(|| math.blame(Cause::Rounding, &[place])))
                .map_or(Ok(()), Err)?;
            let texel = |error: f64| match (place.value() + error).floor() {
                texel if is_layer || self.is_cube => texel.clamp(0.0, length - 1.0) as usize,
                texel => texel.rem_euclid(length) as usize,
            };
            let own = texel(0.0);
            let other = [texel(-error), texel(error)].into_iter().find(|&texel| texel != own);
            let moved = |texel| offsets.iter().map(move |offset| offset * size as usize + texel);
            offsets = moved(own).chain(other.into_iter().flat_map(moved)).collect();
            scaled.push(place);
        }
        if offsets.len() > 1 && !self.channels.0.is_float() {
            return Err(math.blame(Cause::Rounding, &scaled));
        }
        offsets.iter_mut().for_each(|offset| *offset *= 4 * self.channels.1 as usize);
        Ok(Footprint { offsets, node: joined(&scaled, math) })
    }
}

/// Where a read finds its texel.
struct Footprint {
    /// The texel's offset, and then those that rounding may give instead.
    offsets: Vec<usize>,
    /// The tape's node for the coordinates.
    node: NodeId,
}

/// One node that depends on all the coordinates.
fn joined(coordinates: &[Scalar], math: Math) -> NodeId {
    let join = |node, &coordinate: &Scalar| math.indexed(coordinate, node, || 0.75).node;
    coordinates.iter().fold(0, |node, coordinate| join(node, coordinate).max(node))
}

/// A direction and a cube's number, as two coordinates on a face and the face's layer.
fn cube_face(point: &[Scalar], math: Math) -> Result<[Scalar; 3], Hazard> {
    point.iter().find_map(|part| part.hazard).map_or(Ok(()), Err)?;
    let [x, y, z, ..] = *point else { return Err(math.hazard(Cause::NotInterpreted)) };
    let size = |axis: usize, sign: f64| {
        point[axis].value().abs() * (1.0 + sign / 1024.0)
            + sign * f64::from(point[axis].error.unwrap_or(0.0))
    };
    let is_major =
        |&axis: &usize| (1..3).all(|step| size(axis, -1.0) > size((axis + step) % 3, 1.0));
    let axis = (0..3).find(is_major).ok_or_else(|| math.blame(Cause::Rounding, &[x, y, z]))?;
    let sign = point[axis].value().signum();
    let across = [[(z, -sign), (y, -1.0)], [(x, 1.0), (z, sign)], [(x, sign), (y, -1.0)]][axis];
    let [s, t] = across.map(|(part, sign)| {
        math.float(&[part, point[axis]], Precision::CLOSE, |[part, major, _]| {
            0.5 * sign * part / major.abs() + 0.5
        })
    });
    let face = 2.0 * axis as f64 + f64::from(sign < 0.0);
    let cubes = f64::from(Shape::Cubes.extent()[3] / 6);
    let cube = point.get(3).copied().unwrap_or(math.constant(0.0));
    let cube = math
        .giving(INT)
        .exact(&[cube], |[cube, ..]| cube.round_ties_even().clamp(0.0, cubes - 1.0));
    Ok([s, t, math.exact(&[cube], |[cube, ..]| 6.0 * cube + face)])
}

impl Machine<'_> {
    fn image(&self, region: usize) -> Option<Image> {
        let (_, resource, bytes) = self.memory.regions.get(region)?.buffer?;
        let (sizes, axes, is_cube) = match resource.kind {
            Kind::Texture(shape) | Kind::SampledTexture(shape) => {
                let [width, height, depth, layers] = shape.extent();
                match shape {
                    Shape::Line => (vec![width], 1, false),
                    Shape::Lines => (vec![width, layers], 1, false),
                    Shape::Plane => (vec![width, height], 2, false),
                    Shape::Planes => (vec![width, height, layers], 2, false),
                    Shape::Volume => (vec![width, height, depth], 3, false),
                    Shape::Cube | Shape::Cubes => (vec![width, height, layers], 2, true),
                }
            }
            _ => (vec![bytes.len().checked_div(resource.layout.stride)? as u32], 1, false),
        };
        Some(Image { region, sizes, axes, is_cube, channels: resource.channels })
    }

    /// The id of an optional operand. The mask is operand `at`.
    fn image_operand(it: &Instruction, at: usize, wanted: ImageOperands) -> Option<u32> {
        let mask = ImageOperands::from_bits_retain(*it.args.get(at)?);
        let before = (mask.bits() & (wanted.bits() - 1)).count_ones() as usize;
        let has_gradients =
            wanted.bits() > ImageOperands::GRAD.bits() && mask.contains(ImageOperands::GRAD);
        mask.contains(wanted).then(|| it.arg(at + 1 + before + usize::from(has_gradients)))
    }

    pub fn read_image(
        &mut self,
        thread: &Thread,
        it: &Instruction,
        math: Math,
    ) -> Option<Vec<Scalar>> {
        let handle = thread.scalar(it.arg(0))?;
        if handle.hazard.is_some() {
            return self.filled(it.ty, handle.hazard);
        }
        let (image, count) = (self.image(handle.bits as usize)?, self.module.size(it.ty));
        let is_gather = matches!(it.op, Op::ImageGather | Op::ImageDrefGather);
        let is_comparison = matches!(
            it.op,
            Op::ImageSampleDrefImplicitLod | Op::ImageSampleDrefExplicitLod | Op::ImageDrefGather
        );
        let mask_at = if is_gather || is_comparison { 3 } else { 2 };
        let operand = |wanted| thread.data(Self::image_operand(it, mask_at, wanted)?);
        let shift = operand(ImageOperands::CONST_OFFSET).or_else(|| operand(ImageOperands::OFFSET));
        let shift = shift.unwrap_or_default();
        let level = match it.op {
            Op::ImageQuerySizeLod => thread.scalar(it.arg(1)),
            Op::ImageFetch => operand(ImageOperands::LOD).and_then(|level| level.first().copied()),
            _ => None,
        };
        if let Some(level) = level.filter(|level| level.bits > 0 || level.hazard.is_some()) {
            return self
                .filled(it.ty, level.hazard.or(Some(math.blame(Cause::OutOfRange, &[level]))));
        }
        let point = thread.data(it.arg(1)).unwrap_or_default();
        let point = &point[..point
            .len()
            .min(image.sizes.len() + usize::from(image.is_cube && image.sizes[2] > 6))];
        let footprints = match it.op {
            Op::ImageQueryLevels => return Some(vec![math.constant(1.0)]),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let layers = |axis| if image.is_cube && axis == 2 { 6 } else { 1 };
                let size =
                    |(axis, &size): (usize, &u32)| math.constant((size / layers(axis)).into());
                return Some(image.sizes.iter().take(count).enumerate().map(size).collect());
            }
            Op::ImageFetch | Op::ImageRead => {
                let moved = |(axis, &x): (usize, &Scalar)| match shift.get(axis) {
                    Some(&by) => {
                        math.giving(INT).integer(&[x, by], || Ok(x.bits.wrapping_add(by.bits)))
                    }
                    None => x,
                };
                vec![image.fetch(&point.iter().enumerate().map(moved).collect::<Vec<_>>(), math)]
            }
            // At a cube's edges, a gather takes texels from other faces.
            _ if is_gather && image.is_cube => return self.unknown(it, math),
            _ if is_gather => match operand(ImageOperands::CONST_OFFSETS) {
                Some(shifts) => shifts
                    .chunks(2)
                    .map(|shift| image.nearest(point, [-0.5; 2], shift, math))
                    .collect(),
                None => [[-0.5, 0.5], [0.5, 0.5], [0.5, -0.5], [-0.5, -0.5]]
                    .map(|corner| image.nearest(point, corner, shift, math))
                    .into(),
            },
            op if is_comparison
                || matches!(op, Op::ImageSampleImplicitLod | Op::ImageSampleExplicitLod) =>
            {
                vec![image.nearest(point, [0.0; 2], shift, math)]
            }
            _ => return self.unknown(it, math),
        };
        let third = if mask_at == 3 { Some(thread.scalar(it.arg(2))?) } else { None };
        let access = self.access(thread, image.region, math);
        let read = |part: usize| {
            let channel = match third {
                Some(_) if is_comparison => 0,
                Some(component) => component.bits as u32,
                None => part as u32,
            };
            let Footprint { offsets, node } =
                match footprints.get(if is_gather { part } else { 0 })? {
                    Err(hazard) => {
                        return Some(Scalar::undefined(math.numeric, self.stray(*hazard)));
                    }
                    Ok(_) if channel >= image.channels.1 => {
                        return Some(math.constant(u8::from(channel == 3).into()));
                    }
                    Ok(footprint) => footprint,
                };
            let mut texel = |offset: usize, math: Math| {
                let texel =
                    self.read(image.region, image.channel(offset, channel), access, *node, math);
                third.filter(|_| is_comparison).map_or(texel, |depth| {
                    math.exact(&[depth, texel], |[depth, texel, _]| f64::from(depth <= texel))
                })
            };
            let mut value = texel(offsets[0], math);
            // The texels that rounding may give instead make up the value's error.
            for &offset in &offsets[1..] {
                let other = texel(offset, Math { tape: None, ..math });
                let gap = (other.value() - value.value()).abs() as f32 + other.error.unwrap_or(0.0);
                value.error = Some(gap.max(value.error.unwrap_or(0.0)));
                value.hazard = value
                    .hazard
                    .or(other.hazard)
                    .or((!gap.is_finite()).then(|| math.hazard(Cause::Rounding)));
            }
            Some(value)
        };
        (0..count).map(read).collect()
    }

    pub fn write_texel(&mut self, thread: &Thread, it: &Instruction, math: Math) -> Option<()> {
        let (handle, texel) = (thread.scalar(it.arg(0))?, thread.data(it.arg(2))?);
        let image = self.image(handle.bits as usize).filter(|_| handle.hazard.is_none())?;
        let point = thread.data(it.arg(1))?;
        match image.locate(point, math) {
            _ if thread.is_discarded => {}
            // A device drops such a write.
            Err(hazard) if hazard.at == math.at && hazard.cause == Cause::OutOfRange => {
                self.note(hazard)
            }
            Err(hazard) => {
                let fields = (0..image.channels.1).map(|channel| image.channel(0, channel));
                self.scatter(image.region, hazard, fields.zip(texel.iter().copied()), thread);
            }
            Ok(offset) => {
                let (access, node) = (self.access(thread, image.region, math), joined(point, math));
                for channel in 0..image.channels.1 {
                    let field = image.channel(offset, channel);
                    match texel.get(channel as usize) {
                        Some(&value) => {
                            let value = math.indexed(value, node, || value.value() / 4.0);
                            self.write(image.region, field, value, access);
                        }
                        None => {
                            let unset = math.giving(field.numeric).undefined(Cause::UnusedChannel);
                            self.memory.write(image.region, field, unset, access);
                        }
                    }
                }
            }
        }
        Some(())
    }

    pub fn texel_pointer(&self, thread: &Thread, it: &Instruction, math: Math) -> Option<Pointer> {
        let Pointer { space: Space::Handle(region), hazard, .. } = thread.pointer(it.arg(0))?
        else {
            return None;
        };
        let offset = self.image(region)?.locate(thread.data(it.arg(1))?, math);
        let placed = Placed::new(self.module.pointee(it.ty)).at(offset.unwrap_or(0));
        Some(Pointer {
            space: Space::Buffer(region),
            placed,
            hazard: hazard.or(offset.err()),
            index: 0,
        })
    }
}
