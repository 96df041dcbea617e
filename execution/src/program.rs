//! A module with its resources, and how far those of two modules correspond.

use std::collections::BTreeMap;

use rspirv::spirv::{Capability, Op};

use crate::Result;
use crate::hazard::{Cause, Hazard};
use crate::interface::{self, Kind, Resource, declared_channels};
use crate::module::{Instruction, Module, Stage, Type};
use crate::slot::Slot;
use crate::truth::{Usage, Usages};

/// The instruction of `NonSemantic.Shader.DebugInfo.100` that gives a line.
const DEBUG_LINE: u32 = 103;

/// A resource's name, its slot, and its slot in the reference.
type Displaced = (Option<String>, Slot, Slot);

#[derive(Clone)]
pub struct Program {
    pub(crate) module: Module,
    /// The resources that the module's code uses, in the order of their slots.
    pub resources: Vec<Resource>,
    /// What the code does with the integers of each buffer, by their offsets.
    pub(crate) usages: BTreeMap<Slot, BTreeMap<usize, Usage>>,
    pub(crate) is_translated: bool,
}

impl Program {
    pub fn new(bytes: &[u8]) -> Result<Program> {
        let module = Module::parse(bytes)?;
        let (resources, all) = (interface::resources(&module)?, Usages::of(&module));
        let mut usages: BTreeMap<Slot, BTreeMap<usize, Usage>> = BTreeMap::new();
        for resource in resources.iter().filter(|resource| resource.image.is_none()) {
            for variable in resource.variables.iter().filter_map(|&id| module.definition(id)) {
                let block = match *module.ty(module.pointee(variable.ty)) {
                    Type::Array { element, .. } => element,
                    _ => module.pointee(variable.ty),
                };
                for (offset, usage) in all.in_block(&module, variable.id, block) {
                    let known =
                        usages.entry(resource.slot).or_default().entry(offset).or_insert(usage);
                    *known = usage.max(*known);
                }
            }
        }
        Ok(Program { module, resources, usages, is_translated: false })
    }

    /// Says whether signed arithmetic wraps around in the shader's language. By default it does,
    /// unless the module says that it is from HLSL or Slang.
    pub fn set_wraps_signed(&mut self, wraps: bool) {
        self.module.wraps_signed = wraps;
    }

    /// Whether a field is taken for a `bool`, since the code only asks whether it is zero.
    pub(crate) fn is_bool(&self, resource: &Resource, offset: usize) -> bool {
        let first = || resource.layout.in_first_element(offset).unwrap_or(offset);
        self.usages
            .get(&resource.slot)
            .is_some_and(|usages| usages.get(&first()) == Some(&Usage::Truth))
    }

    pub fn stage(&self) -> Stage {
        self.module.entry.stage
    }

    /// The threads of one group, along each axis.
    pub fn group_size(&self) -> [u32; 3] {
        self.module.group_size()
    }

    /// Whether the program's results may depend on how many lanes a wave has.
    pub fn uses_waves(&self) -> bool {
        let waves = Capability::GroupNonUniform as u32..Capability::GroupNonUniformQuad as u32;
        self.module.all(Op::Capability).any(|it| waves.contains(&it.arg(0)))
    }

    /// Each type of number that the module declares.
    pub fn scalar_types(&self) -> impl Iterator<Item = crate::Numeric> {
        let declarations = self.module.all(Op::TypeInt).chain(self.module.all(Op::TypeFloat));
        declarations.map(|declaration| self.module.numeric(declaration.id))
    }

    pub fn resource(&self, slot: Slot) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.slot == slot.element(0))
    }

    /// Each buffer's slot, and its slot in a build of the same code with other bindings.
    pub fn slots_in(&self, rebuilt: &Program) -> Vec<(Slot, Slot)> {
        let moved = |own: &Resource| {
            let new = rebuilt.resources.iter().find(|new| new.variables == own.variables);
            let slot = match (own.slot, new.map(|new| new.slot)) {
                (Slot::Binding { register, .. }, Some(Slot::Binding { set, binding, .. })) => {
                    Slot::Binding { set, binding, register, element: 0 }
                }
                _ => own.slot,
            };
            own.slots().zip((0..).map(move |index| slot.element(index)))
        };
        self.resources.iter().flat_map(moved).collect()
    }

    /// A constant buffer that only one of two programs reads.
    pub fn lone_constants(&self, other: &Program) -> Option<Slot> {
        [(self, other), (other, self)].into_iter().find_map(|(one, other)| {
            let constants = one.resources.iter().filter(|own| own.kind == Kind::ConstantBuffer);
            constants.map(|own| own.slot).find(|&slot| other.resource(slot).is_none())
        })
    }

    /// Takes over what `other` says and this module leaves open: that a buffer is only read, how
    /// many channels an image has, and which integers are `bool`s.
    pub fn adopt(&mut self, other: &Program) {
        let unmatched: Vec<&Resource> =
            other.resources.iter().filter(|it| self.resource(it.slot).is_none()).collect();
        for own in &mut self.resources {
            let is_twin = |it: &&&Resource| {
                (it.slot.without_register(), it.kind, it.is_writable)
                    == (own.slot.without_register(), Kind::StorageBuffer, false)
            };
            match (other.resource(own.slot), own.image) {
                (None, _) if own.kind == Kind::StorageBuffer => {
                    if let Some(twin) = unmatched.iter().find(is_twin) {
                        let usages = self.usages.remove(&own.slot);
                        self.usages.extend(usages.map(|usages| (twin.slot, usages)));
                        (own.slot, own.is_writable) = (twin.slot, false);
                    }
                }
                (Some(theirs), Some(image))
                    if theirs.kind == own.kind
                        && declared_channels(&self.module.instructions[image]).is_none() =>
                {
                    own.set_channels((own.channels.0, theirs.channels.1));
                }
                _ => {}
            }
        }
        for (slot, usages) in &other.usages {
            for (&offset, _) in usages.iter().filter(|(_, usage)| **usage == Usage::Truth) {
                let own =
                    self.usages.entry(*slot).or_default().entry(offset).or_insert(Usage::Truth);
                *own = Usage::Truth.max(*own);
            }
        }
    }

    /// How two programs take their inputs differently, so that their results cannot be compared. It
    /// completes "the two modules differ in ...".
    pub fn conflict(&self, reference: &Program) -> Option<String> {
        if self.stage() != reference.stage() {
            return Some("their stage".into());
        }
        if let Some((name, own, other)) = self.moved(reference).or_else(|| self.strays(reference)) {
            let name = name.map_or("a resource".into(), |name| format!("`{name}`"));
            return Some(format!(
                "a binding: {name} is at {own}, and in the reference at {other}. Give each resource \
                 a `register`, and both compilers the same shifts"
            ));
        }
        self.resources.iter().find_map(|own| {
            let (slot, other) = (own.slot, reference.resource(own.slot)?);
            let (ours, theirs) = (own.channels.1, other.channels.1);
            match own.layout.conflict(&other.layout) {
                _ if own.kind != other.kind => Some(format!(
                    "a binding: {slot} is a {:?} against a {:?}",
                    own.kind, other.kind
                )),
                _ if own.image.is_some() && ours != theirs => {
                    Some(format!("the image format of {slot}: {ours} channels against {theirs}"))
                }
                conflict => Some(format!(
                    "the layout of {slot}: {}. Give both compilers the same layout rules",
                    conflict?
                )),
            }
        })
    }

    /// Each variable's name, with its slot. Several may share one.
    fn names(&self) -> impl Iterator<Item = (String, Slot)> {
        self.resources.iter().flat_map(move |it| {
            it.variables.iter().filter_map(move |&id| Some((self.module.name(id)?, it.slot)))
        })
    }

    /// A name that the reference has only at other slots.
    fn moved(&self, reference: &Program) -> Option<Displaced> {
        let theirs: Vec<(String, Slot)> = reference.names().collect();
        self.names().filter(|own| !theirs.contains(own)).find_map(|(name, slot)| {
            let (_, other) = theirs.iter().find(|it| it.0 == name)?;
            Some((Some(name), slot, *other))
        })
    }

    /// A resource of each program that the other lacks, if the two could be the same resource. A
    /// lone one may just have been optimised out.
    fn strays(&self, reference: &Program) -> Option<Displaced> {
        let sort = |it: &Resource| match it.kind {
            Kind::PushConstants => Kind::ConstantBuffer,
            kind => kind,
        };
        self.resources.iter().filter(|it| reference.resource(it.slot).is_none()).find_map(|own| {
            let mut theirs =
                reference.resources.iter().filter(|it| self.resource(it.slot).is_none());
            Some((own.name.clone(), own.slot, theirs.find(|it| sort(it) == sort(own))?.slot))
        })
    }

    /// A hazard in words, such as "reads an uninitialised value, `x`, at a.hlsl:3".
    pub fn describe(&self, hazard: Hazard) -> String {
        let (module, at) = (&self.module, hazard.at as usize);
        let Some(it) = module.instructions.get(at) else { return hazard.cause.to_string() };
        let subject = match hazard.cause {
            Cause::NotInterpreted => Some(format!("Op{:?}", it.op)),
            Cause::Uninitialised
            | Cause::UninitialisedShared
            | Cause::OutOfRange
            | Cause::Race
            | Cause::VaryingDescriptor => {
                module.variable_of(it).and_then(|variable| module.name(variable.id))
            }
            _ => None,
        };
        let before = || module.instructions[..=at].iter().rev();
        let function = before().find(|it| it.op == Op::Function).and_then(|it| module.name(it.id));
        let line = before().take_while(|it| it.op != Op::Function).find_map(|it| self.line(it));
        let place = (line.map(|(file, line)| format!(" at {file}:{line}"))).or_else(|| {
            Some(format!(" in {}", function?.trim_start_matches('@').split('(').next()?))
        });
        let subject = subject.map(|name| format!(" (`{name}`)"));
        format!("{}{}{}", hazard.cause, subject.unwrap_or_default(), place.unwrap_or_default())
    }

    /// The file and line that an instruction announces.
    pub(crate) fn line(&self, it: &Instruction) -> Option<(String, u32)> {
        let module = &self.module;
        let (file, line) = match it.op {
            Op::Line => (it.arg(0), it.arg(1)),
            Op::ExtInst if it.is_remark && it.arg(1) == DEBUG_LINE => {
                (module.definition(it.arg(2))?.arg(2), module.constant(it.arg(3))?)
            }
            _ => return None,
        };
        let path = module.definition(file)?.string(0);
        let name = path.rsplit(['/', '\\']).next().filter(|name| !name.is_empty());
        Some((name.unwrap_or("input").to_owned(), line))
    }
}
