//! A target or a plain texture as a PNG file.

use super::wrong::WrongResult;
use anyhow::Result;
use execution::{Kind, Resource, SIDE, Shape};

use super::buffers;

/// Each texel is a square of so many pixels.
const ZOOM: u32 = 8;
const TEXELS: usize = (SIDE * SIDE) as usize;

type Colour = [u8; 3];

/// Each texel's channels. `None` for a resource that is no picture.
fn texels(resource: &Resource, bytes: &[u8]) -> Option<Vec<Vec<f64>>> {
    matches!(resource.kind, Kind::Target | Kind::Texture(Shape::Plane)).then(|| {
        let values: Vec<f64> = buffers::values(resource, bytes)
            .map(|(field, bits)| field.numeric.value(bits))
            .collect();
        values
            .chunks(resource.layout.stride / 4)
            .take(TEXELS)
            .map(|it| it[..resource.channels.1 as usize].to_vec())
            .collect()
    })
}

/// Red, green and blue, from black at 0 to full at 1. The range grows to hold all of `scale`.
fn colours(texels: &[Vec<f64>], scale: &[&[Vec<f64>]]) -> Vec<Colour> {
    let all = || {
        scale
            .iter()
            .flat_map(|it| it.iter())
            .flat_map(|it| it.iter().take(3))
            .filter(|it| it.is_finite())
    };
    let (least, most) =
        (all().fold(0.0, |least, it| it.min(least)), all().fold(1.0, |most, it| it.max(most)));
    let level = |texel: &[f64], channel: usize| {
        let value = texel.get(if texel.len() == 1 { 0 } else { channel }).unwrap_or(&least);
        ((value - least) / (most - least) * 255.0).round() as u8
    };
    texels.iter().map(|texel| [0, 1, 2].map(|channel| level(texel, channel))).collect()
}

fn encode(colours: &[Colour]) -> Result<Vec<u8>> {
    let (mut file, side) = (Vec::new(), SIDE * ZOOM);
    let mut encoder = png::Encoder::new(&mut file, side, side);
    encoder.set_color(png::ColorType::Rgb);
    let pixel = |at: u32| colours[(at / side / ZOOM * SIDE + at % side / ZOOM) as usize];
    encoder
        .write_header()?
        .write_image_data(&(0..side * side).flat_map(pixel).collect::<Vec<_>>())?;
    Ok(file)
}

pub(crate) fn of_buffer(resource: &Resource, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    texels(resource, bytes).map(|texels| encode(&colours(&texels, &[&texels]))).transpose()
}

/// The first picture that is wrong: as expected, as computed, and with each wrong texel white.
pub(super) fn of_wrong_result(wrong: &WrongResult) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let pictures = |slot| {
        let resource = wrong.reference.resource(slot)?;
        Some((
            slot,
            resource.layout.stride,
            texels(resource, &wrong.expected[&slot])?,
            texels(resource, &wrong.got[&slot])?,
        ))
    };
    let mut slots: Vec<_> = wrong.mismatches.iter().map(|it| it.slot).collect();
    slots.dedup();
    let Some((slot, stride, expected, got)) = slots.into_iter().find_map(pictures) else {
        return Ok(Vec::new());
    };
    let mut difference = vec![Colour::default(); TEXELS];
    for mismatch in wrong.mismatches.iter().filter(|it| it.slot == slot) {
        difference[mismatch.field.offset / stride] = [u8::MAX; 3];
    }
    Ok(vec![
        ("expected.png", encode(&colours(&expected, &[&expected, &got]))?),
        ("got.png", encode(&colours(&got, &[&expected, &got]))?),
        ("difference.png", encode(&difference)?),
    ])
}
