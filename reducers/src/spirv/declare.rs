//! Finds the types and constants that an edit needs, and declares those that are missing.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::inst::Inst;
use super::module::Module;
use crate::edit::{Patch, fingerprint};

/// A module's plain types and constants, by what they say.
pub(super) struct Declarations<'m> {
    module: &'m Module<'m>,
    known: FxHashMap<String, Inst<'m>>,
}

impl<'m> Declarations<'m> {
    pub fn of(module: &'m Module<'m>) -> Self {
        let mut known = FxHashMap::default();
        for inst in module.globals().filter(|inst| inst.is_interchangeable()) {
            known.entry(inst.signature()).or_insert(inst);
        }
        Declarations { module, known }
    }

    /// The first declaration that says the same as `inst`, if that is another one.
    pub fn earlier_twin(&self, inst: Inst<'m>) -> Option<Inst<'m>> {
        let twin = inst.is_interchangeable().then(|| self.known.get(&inst.signature()))??;
        (*twin != inst).then_some(*twin)
    }

    /// The id of the declaration `body`. A new one is put after `after`, which must be the last
    /// of the ids that it uses.
    pub fn get(&self, body: &str, after: Inst<'m>, patches: &mut Vec<Patch>) -> String {
        if let Some(known) = self.known.get(body) {
            return known.name().to_owned();
        }
        let name = self.module.fresh_id(body);
        let patch = after.insert_after(&format!("{name} = {body}"));
        // Asking twice in one edit declares it twice. That is mended like a batch that does so.
        patches.push(patch);
        name
    }

    pub fn integer(&self, ty: Inst<'m>, value: usize, patches: &mut Vec<Patch>) -> String {
        self.get(&format!("OpConstant {ty} {value}"), ty, patches)
    }

    /// A zero of a type, unless that would be a null pointer or a null handle.
    pub fn zero(&self, ty: Inst<'m>, patches: &mut Vec<Patch>) -> Option<String> {
        let null = format!("OpConstantNull {ty}");
        let body = match ty.op() {
            _ if !ty.is_data() || ty.function().is_some() => return None,
            _ if self.known.contains_key(&null) => null,
            Op::TypeInt | Op::TypeFloat => format!("OpConstant {ty} 0"),
            Op::TypeBool => format!("OpConstantFalse {ty}"),
            _ => null,
        };
        Some(self.get(&body, ty, patches))
    }

    /// An instruction that returns from a function without computing anything.
    pub fn plain_return(&self, function: Inst<'m>, patches: &mut Vec<Patch>) -> Option<String> {
        match function.ty()? {
            void if void.op() == Op::TypeVoid => Some("OpReturn".to_owned()),
            ty => Some(format!("OpReturnValue {}", self.zero(ty, patches)?)),
        }
    }
}

impl Module<'_> {
    /// An id that is not in use. Edits that ask with the same `purpose` get the same one.
    pub fn fresh_id(&self, purpose: &str) -> String {
        let mut number = fingerprint(purpose) >> 24;
        while self.def(&format!("%new.{number}")).is_some() {
            number += 1;
        }
        format!("%new.{number}")
    }
}

impl Inst<'_> {
    /// Whether any other global that says the same would do as well.
    fn is_interchangeable(self) -> bool {
        use Op::*;
        let is_constant = matches!(
            self.op(),
            Constant | ConstantTrue | ConstantFalse | ConstantNull | ConstantComposite | Undef
        );
        (is_constant || self.op().is_type())
            && self.function().is_none()
            && self.result().is_some()
            && self.decorations().next().is_none()
    }
}
