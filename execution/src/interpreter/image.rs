//! Textures and typed buffers. Each has one level, and each sampler takes the nearest texel and
//! repeats.

use rspirv::spirv::{ImageOperands, Op};

use super::machine::Machine;
use super::scalar::{Math, Scalar};
use super::thread::{Pointer, Space, Thread};
use crate::hazard::{Cause, Hazard};
use crate::interface::{Kind, Shape};
use crate::layout::{Field, Placed};
use crate::module::Instruction;
use crate::numeric::{Class, Numeric};

const INT: Numeric = Numeric { class: Class::Signed, width: 32 };
/// The fewest steps between two texels that a device must tell apart.
const SUBTEXELS: f32 = 16.0;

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
            let stray = (coordinate.bits >= size.into()).then(|| math.hazard(Cause::OutOfRange));
            let next = offset * size as usize + coordinate.bits as usize * stride;
            math.doubt(coordinate).or(stray).map_or(Ok(next), Err)
        })
    }

    fn channel(&self, offset: usize, channel: u32) -> Field {
        Field { offset: offset + 4 * channel as usize, numeric: self.channels.0 }
    }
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
        let handle = self.scalar(thread, it.arg(0))?;
        if handle.hazard.is_some() {
            return self.filled(it.ty, handle.hazard);
        }
        let (image, count) = (self.image(handle.bits as usize)?, self.module.size(it.ty));
        let mask_at = if it.op == Op::ImageGather { 3 } else { 2 };
        let operand = |wanted| self.data(thread, Self::image_operand(it, mask_at, wanted)?);
        let shift = operand(ImageOperands::CONST_OFFSET).or_else(|| operand(ImageOperands::OFFSET));
        let shift = |axis: usize| {
            shift.as_ref().and_then(|it| it.get(axis).copied()).unwrap_or(Scalar::new(INT, 0))
        };
        let level = match it.op {
            Op::ImageQuerySizeLod => self.data(thread, it.arg(1)),
            Op::ImageFetch => operand(ImageOperands::LOD),
            _ => None,
        };
        if let Some(level) =
            level.and_then(|it| it.first().copied()).filter(|it| it.bits > 0 || it.hazard.is_some())
        {
            return self.filled(it.ty, level.hazard.or(Some(math.hazard(Cause::OutOfRange))));
        }
        let int = math.giving(INT);
        // `corner` is how far from the given point a gather's texel lies, in texels.
        let nearest = |point: &[Scalar], corner: [f64; 3]| -> Vec<Scalar> {
            let axis = |(axis, (&size, &coordinate)): (usize, (&u32, &Scalar))| {
                let size = f64::from(size);
                if axis >= image.axes {
                    return int.exact(&[coordinate], |[x, ..]| {
                        x.round_ties_even().clamp(0.0, size - 1.0)
                    });
                }
                let mut scaled = math
                    .giving(Numeric::FLOAT)
                    .exact(&[coordinate], |[x, ..]| x * size + corner[axis]);
                scaled.error = scaled.error.map(|error| error + (2.0 * SUBTEXELS).recip());
                int.exact(&[scaled, shift(axis)], |[x, shift, _]| {
                    (x.floor() + shift).rem_euclid(size)
                })
            };
            image.sizes.iter().zip(point).enumerate().map(axis).collect()
        };
        let point = self.data(thread, it.arg(1)).unwrap_or_default();
        let texels: Vec<(Vec<Scalar>, u32)> = match it.op {
            Op::ImageQueryLevels => return Some(vec![math.constant(1.0)]),
            Op::ImageQuerySize | Op::ImageQuerySizeLod if !image.is_cube || count == 2 => {
                return Some(
                    image.sizes.iter().take(count).map(|&it| math.constant(it.into())).collect(),
                );
            }
            Op::ImageFetch | Op::ImageRead => {
                let moved = |(axis, &x): (usize, &Scalar)| {
                    int.integer(&[x, shift(axis)], || Ok(x.bits.wrapping_add(shift(axis).bits)))
                };
                let place: Vec<Scalar> = point.iter().enumerate().map(moved).collect();
                (0..count as u32).map(|channel| (place.clone(), channel)).collect()
            }
            Op::ImageSampleImplicitLod | Op::ImageSampleExplicitLod if !image.is_cube => {
                let place = nearest(&point, [0.0; 3]);
                (0..count as u32).map(|channel| (place.clone(), channel)).collect()
            }
            Op::ImageGather
                if !image.is_cube && operand(ImageOperands::CONST_OFFSETS).is_none() =>
            {
                let channel = self.scalar(thread, it.arg(2))?.bits as u32;
                let corners =
                    [[-0.5, 0.5, 0.0], [0.5, 0.5, 0.0], [0.5, -0.5, 0.0], [-0.5, -0.5, 0.0]];
                corners.into_iter().map(|corner| (nearest(&point, corner), channel)).collect()
            }
            _ => return self.unknown(it, math),
        };
        let access = self.access(thread, image.region, math);
        let read = |(place, channel): (Vec<Scalar>, u32)| match image.locate(&place, math) {
            Err(hazard) => Scalar::undefined(math.numeric, self.stray(hazard)),
            Ok(_) if channel >= image.channels.1 => math.constant(u8::from(channel == 3).into()),
            Ok(offset) => self.read(image.region, image.channel(offset, channel), access),
        };
        Some(texels.into_iter().map(read).collect())
    }

    pub fn write_texel(&mut self, thread: &Thread, it: &Instruction, math: Math) -> Option<()> {
        let (handle, texel) = (self.scalar(thread, it.arg(0))?, self.data(thread, it.arg(2))?);
        let image = self.image(handle.bits as usize).filter(|_| handle.hazard.is_none())?;
        match image.locate(&self.data(thread, it.arg(1))?, math) {
            _ if thread.is_discarded => {}
            // A device drops such a write.
            Err(hazard) if hazard.at == math.at && hazard.cause == Cause::OutOfRange => {
                self.note(hazard)
            }
            Err(hazard) => self.spoil(image.region, hazard),
            Ok(offset) => {
                let access = self.access(thread, image.region, math);
                for channel in 0..image.channels.1 {
                    let field = image.channel(offset, channel);
                    match texel.get(channel as usize) {
                        Some(value) => self.write(image.region, field, *value, access),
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
        let Pointer { space: Space::Handle(region), hazard, .. } =
            self.pointer(thread, it.arg(0))?
        else {
            return None;
        };
        let offset = self.image(region)?.locate(&self.data(thread, it.arg(1))?, math);
        let placed = Placed::new(self.module.pointee(it.ty)).at(offset.unwrap_or(0));
        Some(Pointer { space: Space::Buffer(region), placed, hazard: hazard.or(offset.err()) })
    }
}
