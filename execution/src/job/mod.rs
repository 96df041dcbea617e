//! All that a device needs for one run, as data that can be sent to another process.

mod needs;
mod rewrite;

use serde::{Deserialize, Serialize};

pub(crate) use self::needs::Needs;
use crate::inputs::Buffers;
use crate::interface::{Kind, Resource};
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
    pub(crate) needs: Needs,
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
        let binding = |resource: &Resource| Binding {
            kind: resource.kind,
            is_writable: resource.is_writable,
            compares: resource.compares,
            count: resource.count,
            channels: resource.channels,
            slots: resource.slots().collect(),
        };
        let own = buffers.iter().filter(|(slot, _)| program.resource(**slot).is_some());
        Job {
            code: rewrite::for_device(program),
            entry: program.module.entry.name.clone(),
            needs: Needs::of(program),
            vertex_code: (program.stage() == Stage::Pixel)
                .then(|| vertex::shader(program, buffers)),
            group_size: program.group_size(),
            groups,
            bindings: program.resources.iter().map(binding).collect(),
            buffers: own.map(|(slot, bytes)| (*slot, bytes.clone())).collect(),
        }
    }

    /// The module's minor version.
    pub(crate) fn spirv_version(&self) -> u32 {
        self.code[1] >> 8 & 0xff
    }

    /// The threads of one group.
    pub(crate) fn threads(&self) -> u64 {
        self.group_size.iter().fold(1, |all, &count| all.saturating_mul(count.into()))
    }
}
