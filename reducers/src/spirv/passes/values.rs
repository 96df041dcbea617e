//! Removes instructions from blocks, and replaces values with others.

use std::collections::HashMap;

use rspirv::grammar::OperandQuantifier;
use rspirv::spirv::Op;

use crate::edit::{Edit, halves};
use crate::spirv::inst::{Inst, Word};
use crate::spirv::module::Module;

fn in_blocks<'m>(module: &'m Module<'m>) -> impl Iterator<Item = Inst<'m>> {
    module.insts().filter(|inst| inst.block().is_some() && !inst.is_structure())
}

/// Removes runs of a function's stores and calls. What they need follows as orphans.
pub(super) fn halve(module: &Module<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.all(Op::Function) {
        let effects: Vec<Inst<'_>> =
            function.contents().filter(|it| it.has_effect() && !it.is_structure()).collect();
        for run in halves(&effects, 3) {
            edits.push(run[0].edit(run.len(), run.iter().flat_map(|it| it.erase()).collect()));
        }
    }
    edits
}

pub(super) fn effect(module: &Module<'_>) -> Vec<Edit> {
    in_blocks(module).filter(|it| it.has_effect()).map(|it| it.edit(0, it.erase())).collect()
}

/// Removes an instruction but leaves its operands behind, since dead code can be the trigger.
pub(super) fn alone(module: &Module<'_>) -> Vec<Edit> {
    in_blocks(module).filter(|it| it.is_unused()).map(|it| it.edit(0, it.erase())).collect()
}

pub(super) fn zero(module: &Module<'_>) -> Vec<Edit> {
    let composites = module.globals().filter(|inst| inst.is_construction());
    let values =
        in_blocks(module).chain(composites).filter(|it| !it.has_effect() && !it.is_unused());
    let edit = |inst: Inst<'_>| match (inst.function(), inst.ty()) {
        (None, Some(ty)) => inst.edit(0, vec![inst.rewrite(format!("OpConstantNull {ty}"))]),
        _ => inst.edit(0, inst.erase()),
    };
    values.filter(|inst| inst.op() != Op::Variable).map(edit).collect()
}

fn stand_in(inst: Inst<'_>, other: Inst<'_>) -> Edit {
    inst.edit(other.name(), vec![inst.rewrite(other.name())])
}

/// A value becomes one of its own operands, or one of theirs.
pub(super) fn operand(module: &Module<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for inst in in_blocks(module).filter(|inst| inst.is_value() && !inst.is_unused()) {
        let near = inst.operands().filter_map(Word::def).take(8);
        let far = near
            .clone()
            .filter(|it| it.block().is_some() && it.ty() != inst.ty())
            .flat_map(|it| it.operands().take(4));
        let fits = |it: &Inst<'_>| {
            it.is_value() && it.ty() == inst.ty() && *it != inst && it.dominates(inst)
        };
        edits.extend(
            near.chain(far.filter_map(Word::def)).filter(fits).map(|it| stand_in(inst, it)),
        );
    }
    edits
}

/// A load becomes the value that was last stored there.
pub(super) fn forward(module: &Module<'_>) -> Vec<Edit> {
    let (mut stored, mut edits) = (HashMap::new(), Vec::new());
    for inst in in_blocks(module) {
        match (inst.op(), inst.input(0), inst.input(1)) {
            (Op::Store, Some(pointer), Some(value)) => drop(stored.insert(pointer, (inst, value))),
            (Op::Load, Some(pointer), _) => {
                let Some(&(store, value)) = stored.get(&pointer).filter(|it| it.1.dominates(inst))
                else {
                    continue;
                };
                let mut edit = stand_in(inst, value);
                edit.patches.extend((pointer.users().take(3).count() == 2).then(|| store.delete()));
                edits.push(edit);
            }
            _ => {}
        }
    }
    edits
}

/// A value, a constant or a variable becomes the first or the latest of its type.
pub(super) fn merge(module: &Module<'_>) -> Vec<Edit> {
    let (mut seen, mut edits) = (HashMap::new(), Vec::new());
    for inst in module.insts().filter(|inst| inst.is_value()) {
        let (first, latest) = seen.entry(inst.ty()).or_insert((inst, inst));
        let others = [Some(*first), Some(*latest).filter(|it| it != first)].into_iter().flatten();
        if !inst.is_unused() && !inst.is_structure() {
            edits.extend(
                others.filter(|it| *it != inst && it.dominates(inst)).map(|it| stand_in(inst, it)),
            );
        }
        *latest = inst;
    }
    edits
}

/// A store moves down to the next one in its block, and takes that one's value in place of its own.
pub(super) fn share_store(module: &Module<'_>) -> Vec<Edit> {
    let stores: Vec<Inst<'_>> = module.all(Op::Store).collect();
    let edit = |&[first, next]: &[Inst<'_>; 2]| {
        let (pointer, old, new) = (first.operand(0)?.text(), first.input(1)?, next.input(1)?);
        let moved = next.insert_after(&format!("OpStore {pointer} {new}"));
        let is_freed = old.users().take(2).count() == 1;
        (first.block() == next.block() && old.ty() == new.ty() && is_freed)
            .then(|| first.edit(0, vec![first.delete(), moved]))
    };
    stores.array_windows().filter_map(edit).collect()
}

/// Drops the hints on a function, a selection or a loop: all of them, or one of several.
pub(super) fn hints(module: &Module<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for inst in module.insts() {
        let position = match inst.op() {
            Op::Function => 0,
            Op::SelectionMerge => 1,
            Op::LoopMerge => 2,
            _ => continue,
        };
        let Some(mask) = inst.operand(position).filter(|mask| mask.text() != "None") else {
            continue;
        };
        // Some hints on a loop take operands.
        let operands = inst.truncate(position + 1).filter(|_| inst.op() == Op::LoopMerge);
        edits.push(inst.edit("", [mask.replace("None")].into_iter().chain(operands).collect()));
        for hint in mask.text().split('|').filter(|hint| *hint != mask.text()) {
            let others: Vec<&str> = mask.text().split('|').filter(|other| *other != hint).collect();
            edits.push(inst.edit(hint, vec![mask.replace(others.join("|"))]).odds(0.5));
        }
    }
    edits
}

/// Drops memory and image operands, initialisers, weights, and a switch's cases.
pub(super) fn optional_operands(module: &Module<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for inst in module.insts() {
        let Some(rule) = inst.rule() else { continue };
        let head = usize::from(inst.result().is_some()) + usize::from(inst.type_word().is_some());
        let optional = rule
            .operands
            .iter()
            .skip(head)
            .position(|it| it.quantifier == OperandQuantifier::ZeroOrOne);
        let from = if inst.op() == Op::BranchConditional { Some(3) } else { optional };
        edits.extend(from.and_then(|at| inst.truncate(at)).map(|patch| inst.edit("", vec![patch])));
        if inst.op() == Op::Switch {
            edits.extend(
                inst.pairs(2).map(|(case, _)| inst.edit(case.text(), vec![case.delete_pair()])),
            );
        }
    }
    edits
}
