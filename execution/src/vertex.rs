//! The vertex shader that goes with a pixel shader: one triangle over the whole target, whose
//! corners carry the pixel shader's inputs.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionModel, FunctionControl, MemoryModel,
    StorageClass,
};

use crate::SIDE;
use crate::inputs::{Buffers, CORNERS};
use crate::numeric::{Class, Numeric};
use crate::program::Program;
use crate::slot::Slot;

pub(crate) const DEPTH: f32 = 0.5;
const POSITIONS: [[f32; 4]; CORNERS] =
    [[-1.0, -1.0, DEPTH, 1.0], [3.0, -1.0, DEPTH, 1.0], [-1.0, 3.0, DEPTH, 1.0]];

/// How much each corner counts at the centre of a pixel.
pub(crate) fn weights(pixel: [u32; 2]) -> [f64; CORNERS] {
    let [right, down] = pixel.map(|it| (f64::from(it) + 0.5) / f64::from(2 * SIDE));
    [1.0 - right - down, right, down]
}

/// One channel of an input, at each corner.
pub(crate) fn corners(input: &[u8], channel: usize) -> [u64; CORNERS] {
    [0, 1, 2].map(|corner| Numeric::UINT.read(input, 16 * corner + 4 * channel).unwrap_or(0))
}

pub(crate) fn shader(pixel: &Program, buffers: &Buffers) -> Vec<u32> {
    build(pixel, buffers).expect("each instruction is added to an open block")
}

fn build(pixel: &Program, buffers: &Buffers) -> Result<Vec<u32>, Error> {
    let mut builder = Builder::new();
    builder.set_version(1, 0);
    builder.capability(Capability::Shader);
    builder.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
    let (void, int) = (builder.type_void(), builder.type_int(32, 1));
    let (boolean, signature) = (builder.type_bool(), builder.type_function(void, []));
    let mut interface = Vec::new();
    let mut declare = |builder: &mut Builder, ty, class, (which, value)| {
        let pointer = builder.type_pointer(None, class, ty);
        let variable = builder.variable(pointer, None, class, None);
        builder.decorate(variable, which, [value]);
        interface.push(variable);
        variable
    };
    let built_in = |which| (Decoration::BuiltIn, Operand::BuiltIn(which));
    let index = declare(&mut builder, int, StorageClass::Input, built_in(BuiltIn::VertexIndex));

    let position = (0..4).map(|at| POSITIONS.map(|corner| corner[at].to_bits().into())).collect();
    let mut outputs: Vec<(_, Numeric, Vec<[u64; CORNERS]>)> =
        vec![(built_in(BuiltIn::Position), Numeric::FLOAT, position)];
    for resource in &pixel.resources {
        if let (Slot::Input(location), Some(bytes)) = (resource.slot, buffers.get(&resource.slot)) {
            let (numeric, count) = resource.channels;
            let channels = (0..count as usize).map(|channel| corners(bytes, channel)).collect();
            outputs.push((
                (Decoration::Location, Operand::LiteralBit32(location)),
                numeric,
                channels,
            ));
        }
    }
    let mut stores = Vec::new();
    for (decoration, numeric, channels) in outputs {
        let scalar = match numeric.class {
            Class::Float => builder.type_float(32, None),
            class => builder.type_int(32, (class == Class::Signed).into()),
        };
        let count = channels.len() as u32;
        let ty = if count == 1 { scalar } else { builder.type_vector(scalar, count) };
        let variable = declare(&mut builder, ty, StorageClass::Output, decoration);
        stores.push((variable, ty, scalar, channels));
    }

    let main = builder.begin_function(void, None, FunctionControl::NONE, signature)?;
    builder.begin_block(None)?;
    let corner = builder.load(int, None, index, None, [])?;
    let [one, two] = [1, 2].map(|number| builder.constant_bit32(int, number));
    let is_second = builder.i_equal(boolean, None, corner, one)?;
    let is_third = builder.i_equal(boolean, None, corner, two)?;
    for (variable, ty, scalar, channels) in stores {
        let mut parts = Vec::new();
        for channel in channels {
            let [first, second, third] =
                channel.map(|it| builder.constant_bit32(scalar, it as u32));
            let earlier = builder.select(scalar, None, is_second, second, first)?;
            parts.push(builder.select(scalar, None, is_third, third, earlier)?);
        }
        let value = match parts[..] {
            [only] => only,
            _ => builder.composite_construct(ty, None, parts)?,
        };
        builder.store(variable, value, None, [])?;
    }
    builder.ret()?;
    builder.end_function()?;
    builder.entry_point(ExecutionModel::Vertex, main, "main", interface);
    Ok(builder.module().assemble())
}
