//! Simplifies control flow, and keeps it structured.

use rspirv::spirv::Op;

use crate::edit::{Edit, Patch, Piece};
use crate::spirv::declare::Declarations;
use crate::spirv::inst::Inst;
use crate::spirv::module::Module;

/// Makes a block go one way, or past the selection or loop that it heads.
pub(super) fn fold(module: &Module<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for block in module.blocks() {
        let Some(end) = block.terminator() else { continue };
        let (merge, successors) = (block.merge(), block.successors());
        let past = merge.and_then(|merge| merge.input(0));
        let ways =
            successors.iter().copied().filter(|it| end.op() != Op::Branch && Some(*it) != past);
        for target in ways.chain(past) {
            let mut patches = vec![end.rewrite(format!("OpBranch {target}"))];
            let still_loops = block.loop_merge().is_some() && Some(target) != past;
            patches.extend(merge.filter(|_| !still_loops).map(Inst::delete));
            edits.push(end.edit(target.name(), patches));
        }
        // Once through a loop's body: its back edge leaves it instead.
        if let (Some(merge), Some(past)) = (block.loop_merge(), past) {
            let back = block
                .predecessors()
                .filter(|from| block.dominates(*from))
                .filter_map(Inst::terminator);
            let patches = back.map(|end| end.rewrite(format!("OpBranch {past}")));
            edits.push(merge.edit(0, patches.chain([merge.delete()]).collect()));
        }
    }
    edits
}

pub(super) fn return_early(module: &Module<'_>) -> Vec<Edit> {
    let declarations = Declarations::of(module);
    let edit = |block: Inst<'_>| {
        let end = block.terminator().filter(|_| !block.successors().is_empty())?;
        let mut patches: Vec<Patch> = block.merge().map(Inst::delete).into_iter().collect();
        let plain =
            declarations.plain_return(module.inst(block.function()?.index), &mut patches)?;
        patches.push(end.rewrite(plain));
        Some(end.edit(0, patches))
    };
    module.blocks().filter_map(edit).collect()
}

/// Appends a block to its only predecessor.
pub(super) fn join(module: &Module<'_>) -> Vec<Edit> {
    let edit = |block: Inst<'_>| {
        let from = block.predecessors().next().filter(|_| block.predecessors().len() == 1)?;
        let end = from.terminator().filter(|end| end.op() == Op::Branch)?;
        if from == block || from.merge().is_some() || block.is_named_by_header() {
            return None;
        }
        let mut pieces = vec![Piece::from(format!("{block} = {from}\n"))];
        pieces.extend(block.contents().map(|inst| match inst.op() {
            Op::Phi => Piece::from(format!("{inst} = {}\n", inst.literal(0))),
            _ => Piece::from(inst.line()),
        }));
        Some(block.edit(0, vec![Patch { span: end.line(), pieces }, Patch::delete(block.lines())]))
    };
    module.blocks().filter_map(edit).collect()
}
