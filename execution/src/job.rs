//! All that a device needs for one run, as data that can be sent to another process.

use rspirv::spirv::{Decoration, Op};
use serde::{Deserialize, Serialize};

use crate::inputs::Buffers;
use crate::interface::{FORMAT, Kind, declared_channels, format_of};
use crate::module::Stage;
use crate::numeric::Numeric;
use crate::program::Program;
use crate::slot::Slot;
use crate::vertex;

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The module's words. Each resource is in set 0, and its binding is its index in `bindings`.
    pub(crate) code: Vec<u32>,
    pub(crate) entry: String,
    pub(crate) capabilities: Vec<u32>,
    /// The vertex shader that goes with a pixel shader.
    pub(crate) vertex_code: Option<Vec<u32>>,
    pub(crate) group_size: [u32; 3],
    /// The groups to dispatch along each axis. With none, the pipeline is built but nothing runs.
    pub(crate) groups: [u32; 3],
    pub(crate) bindings: Vec<Binding>,
    pub(crate) buffers: Buffers,
}

/// What a device needs to know of a resource.
#[derive(Serialize, Deserialize)]
pub(crate) struct Binding {
    pub kind: Kind,
    pub is_writable: bool,
    pub compares: bool,
    pub count: u32,
    pub channels: (Numeric, u32),
    pub slots: Vec<Slot>,
}

impl Job {
    /// The job of running `program`. `buffers` has a buffer for each of its slots.
    pub fn new(program: &Program, buffers: &Buffers, groups: [u32; 3]) -> Job {
        let (module, mut bindings) = (&program.module, Vec::new());
        let mut code = module.words.clone();
        for (resource, index) in program.resources.iter().zip(0..) {
            for &variable in &resource.variables {
                for (which, value) in [(Decoration::DescriptorSet, 0), (Decoration::Binding, index)]
                {
                    if let Some(at) = module.decoration_at(variable, None, which) {
                        code[at] = value;
                    }
                }
            }
            let image = resource.image.map(|at| &module.instructions[at]);
            if let Some(image) =
                image.filter(|it| resource.is_writable && declared_channels(it).is_some())
            {
                code[image.args_at + FORMAT] = format_of(resource.channels) as u32;
            }
            bindings.push(Binding {
                kind: resource.kind,
                is_writable: resource.is_writable,
                compares: resource.compares,
                count: resource.count,
                channels: resource.channels,
                slots: resource.slots().collect(),
            });
        }
        let own = buffers.iter().filter(|(slot, _)| program.resource(**slot).is_some());
        Job {
            code,
            entry: module.entry.name.clone(),
            capabilities: module.all(Op::Capability).map(|it| it.arg(0)).collect(),
            vertex_code: (program.stage() == Stage::Pixel)
                .then(|| vertex::shader(program, buffers)),
            group_size: program.group_size(),
            groups,
            bindings,
            buffers: own.map(|(slot, bytes)| (*slot, bytes.clone())).collect(),
        }
    }
}
