//! Modules that dxil-spirv has made of DXIL. They get back what the translation has lost: each
//! buffer's register class and types, and a location for each input.

mod accesses;
mod retype;

use rspirv::spirv::{Capability, Decoration, ExecutionMode, Op, StorageClass};

use crate::Result;
use crate::interface::{Kind, location_types};
use crate::module::Module;
use crate::program::Program;

impl Program {
    /// The program of a translated module.
    pub fn translated(bytes: &[u8]) -> Result<Program> {
        let module = Module::parse(bytes)?;
        let mut words = module.words.clone();
        let mut next_location = 0;
        for variable in module.all(Op::Variable) {
            let place = |which| module.decoration_at(variable.id, None, which);
            let mut set = |at: Option<usize>, value| {
                at.and_then(|at| words.get_mut(at)).into_iter().for_each(|word| *word = value);
            };
            // A UAV that is only read is `NonWritable` as an SRV is, but only the SRV is `Restrict`.
            // `Aliased` promises nothing, and takes the same room.
            if place(Decoration::Restrict).is_none() {
                set(place(Decoration::NonWritable).map(|at| at - 1), Decoration::Aliased as u32);
            }
            // A signature packs small inputs together. In order, they are where SPIR-V has them.
            let is_input = variable.arg(0) == StorageClass::Input as u32;
            if is_input && place(Decoration::Location).is_some() {
                set(place(Decoration::Location), next_location);
                set(place(Decoration::Component), 0);
                next_location += location_types(&module, module.pointee(variable.ty)).len() as u32;
            }
        }
        // Proton asks for exact denormals only where the device has them, but the program always does.
        for line in module.instructions.iter().rev() {
            let is_denormal = match line.op {
                Op::Capability => line.arg(0) == Capability::DenormPreserve as u32,
                Op::ExecutionMode => line.arg(1) == ExecutionMode::DenormPreserve as u32,
                _ => false,
            };
            if is_denormal {
                words.drain(line.args_at - 1..line.args_at + line.args.len());
            }
        }
        let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        let mut program = Program::new(&bytes)?;
        program.is_translated = true;
        program.retype_like(&program.clone());
        Ok(program)
    }

    pub fn is_translated(&self) -> bool {
        self.is_translated
    }

    /// Gives the buffers of a translated program the types that the code of `model` treats them as.
    pub fn retype_like(&mut self, model: &Program) {
        let accesses = accesses::of(&model.module);
        for resource in &mut self.resources {
            let Some(theirs) =
                model.resource(resource.slot).filter(|theirs| theirs.kind == resource.kind)
            else {
                continue;
            };
            let own = accesses.iter().filter(|access| theirs.variables.contains(&access.variable));
            let own = Vec::from_iter(own.copied());
            resource.layout = match resource.kind {
                Kind::ConstantBuffer => retype::fixed(&own, resource.layout.length(0)),
                Kind::StorageBuffer => retype::repeating(&own),
                _ => continue,
            };
            self.usages.insert(resource.slot, retype::usages(&own, &resource.layout));
        }
    }

    /// Lets a compiler's own SPIR-V take the buffers of a `translated` program, whose images have no
    /// format. False if it has a resource that the other lacks.
    pub fn bind_like(&mut self, translated: &Program) -> bool {
        self.resources.iter_mut().all(|own| {
            let theirs = translated.resource(own.slot).filter(|theirs| theirs.kind == own.kind);
            theirs
                .filter(|_| own.image.is_some())
                .inspect(|theirs| own.set_channels(theirs.channels));
            theirs.is_some()
        })
    }
}
