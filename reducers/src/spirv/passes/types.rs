//! Makes types smaller, with the instructions that take them apart and put them together.

use std::collections::HashMap;

use rspirv::spirv::Op;

use crate::edit::{Edit, Patch};
use crate::spirv::declare::Declarations;
use crate::spirv::inst::{Inst, Word};
use crate::spirv::module::Module;

/// For each composite type, the indices into it.
fn indices<'m>(module: &'m Module<'m>) -> HashMap<Inst<'m>, Vec<Word<'m>>> {
    let mut all: HashMap<Inst<'m>, Vec<Word<'m>>> = HashMap::new();
    for step in module.insts().filter_map(Inst::path).flatten() {
        all.entry(step.container).or_default().push(step.index);
    }
    all
}

fn constructions(ty: Inst<'_>) -> impl Iterator<Item = Inst<'_>> {
    ty.users().filter(move |user| user.is_construction() && user.ty() == Some(ty))
}

/// Drops a member that nothing indexes.
pub(super) fn member<'m>(module: &'m Module<'m>) -> Vec<Edit> {
    let (declarations, indices) = (Declarations::of(module), indices(module));
    let edit = |ty: Inst<'m>, at: usize| {
        let mut patches = vec![ty.operand(at)?.delete()];
        let notes = ty.uses().map(Word::inst).filter(|it| it.is_member_annotation());
        for word in indices
            .get(&ty)
            .into_iter()
            .flatten()
            .copied()
            .chain(notes.filter_map(|it| it.operand(1)))
        {
            let index = word.index()?;
            if index == at {
                patches.push(word.inst().is_member_annotation().then(|| word.inst().delete())?);
            } else if index > at {
                let lower = match word.def().and_then(Inst::ty) {
                    Some(integer) => declarations.integer(integer, index - 1, &mut patches),
                    None => (index - 1).to_string(),
                };
                patches.push(word.replace(lower));
            }
        }
        patches.extend(constructions(ty).filter_map(|it| it.operand(at)).map(Word::delete));
        Some(Edit::new(patches))
    };
    let members = module
        .all(Op::TypeStruct)
        .flat_map(|ty| (0..ty.operands().count()).map(move |at| (ty, at)));
    members.filter_map(|(ty, at)| edit(ty, at)).collect()
}

/// An access chain into a variable becomes a variable of its own, in the same storage class.
pub(super) fn narrow<'m>(module: &'m Module<'m>) -> Vec<Edit> {
    let edit = |chain: Inst<'m>| {
        let (variable, ty) =
            (Some(chain.root()).filter(|it| it.op() == Op::Variable)?, chain.ty()?);
        let after = if variable.index > ty.index { variable } else { ty };
        let declared =
            after.insert_after(&format!("{chain} = OpVariable {ty} {}", variable.storage()));
        let mut patches = vec![chain.delete(), declared];
        for mention in variable.uses().filter(|word| word.is_mention()) {
            let is_listed = mention.inst().op() == Op::EntryPoint;
            patches
                .extend(is_listed.then(|| Patch::insert(mention.span().end, format!(" {chain}"))));
        }
        Some(chain.edit(0, patches))
    };
    module.insts().filter(|inst| inst.is_access_chain()).filter_map(edit).collect()
}

/// An array or a structure of one member becomes its element, and a type an earlier one like it.
pub(super) fn simplify<'m>(module: &'m Module<'m>) -> Vec<Edit> {
    let (indices, mut first, mut edits) = (indices(module), HashMap::new(), Vec::new());
    for ty in module.globals().filter(|inst| inst.op().is_type()) {
        let earlier = *first.entry(ty.op()).or_insert(ty);
        if earlier != ty
            && matches!(ty.op(), Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::TypeMatrix)
        {
            edits.push(ty.edit(0, vec![ty.rewrite(earlier.name())]));
        }
        let Some(part) =
            ty.part(Some(0)).filter(|_| ty.op() != Op::TypeStruct || ty.length() == Some(1))
        else {
            continue;
        };
        let mut patches = vec![ty.rewrite(part.name())];
        for index in indices.get(&ty).into_iter().flatten() {
            let user = index.inst();
            let is_last = user.path().is_some_and(|steps| steps.len() == 1);
            patches.push(if is_last { user.rewrite(user.literal(0)) } else { index.delete() });
        }
        patches.extend(constructions(ty).map(|it| it.rewrite(it.literal(0))));
        edits.push(ty.edit(1, patches));
    }
    edits
}
