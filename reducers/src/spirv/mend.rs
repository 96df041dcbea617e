//! Makes an edited module whole again, so that a pass need only take things out.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::declare::Declarations;
use super::inst::{Inst, Word};
use super::module::Module;
use crate::edit::Patch;
use crate::language::Definition;

type Fixup = fn(&Module<'_>, &Module<'_>) -> Vec<Patch>;

/// The patches of the first fix-up that has any. Flaws that `base` has too are left, since they may
/// be the trigger.
pub(super) fn patches(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let fixups: [Fixup; 6] = [repeats, aliases, cut_off_blocks, phis, dangling, orphans];
    let mut patches = fixups.iter().map(|fixup| fixup(base, edited));
    patches.find(|patches| !patches.is_empty()).unwrap_or_default()
}

/// Merges declarations that two edits both added, or that an edit made equal to an earlier one.
fn repeats(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let declarations = Declarations::of(edited);
    let mut patches = Vec::new();
    for inst in edited.globals().filter(|inst| inst.result().is_some()) {
        let is_changed =
            || base.counterpart(inst).is_none_or(|it| it.signature() != inst.signature());
        if edited.counterpart(inst) != Some(inst) && is_changed() {
            patches.push(inst.delete());
        } else if let Some(twin) = declarations.earlier_twin(inst).filter(|_| is_changed()) {
            patches.push(inst.rewrite(twin.name()));
        }
    }
    patches
}

fn aliases(_: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let mut patches = Vec::new();
    for inst in edited.insts() {
        let chain = std::iter::successors(inst.alias(), |word| word.def()?.alias());
        if let Some(target) = chain.take(edited.entries.len()).last() {
            patches.extend(inst.erase());
            patches.extend(inst.real_uses().map(|word| word.replace(target.text())));
        }
    }
    patches
}

fn cut_off_blocks(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let mut patches = Vec::new();
    for block in edited.blocks().filter(|block| !block.is_reachable()) {
        let before = base.counterpart(block);
        if !block.is_in_structure() {
            patches.extend(
                before
                    .is_none_or(Inst::is_in_structure)
                    .then(|| block.erase())
                    .into_iter()
                    .flatten(),
            );
        } else if block.is_named_by_header() && before.is_some_and(Inst::is_reachable) {
            // Its header still needs it, but not what it holds.
            let continued = block
                .uses()
                .find(|word| word.position() == Some(1) && word.inst().op() == Op::LoopMerge);
            let end = continued
                .and_then(|word| word.inst().block())
                .map_or("OpUnreachable".into(), |header| format!("OpBranch {header}"));
            if block.contents().next().is_some_and(|first| first.signature() != end) {
                patches.push(Patch::replace(block.line().end..block.lines().end, end + "\n"));
            }
        }
    }
    patches
}

/// Gives each phi one entry for each predecessor of its block.
fn phis(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let declarations = Declarations::of(edited);
    let mut patches = Vec::new();
    for phi in edited.all(Op::Phi).filter(|phi| !has_right_entries(*phi)) {
        let (Some(block), Some(ty)) = (phi.block(), phi.ty()) else { continue };
        if base.counterpart(phi).is_some_and(|it| !has_right_entries(it)) {
            continue;
        }
        let entry = |from: Inst<'_>| {
            let old = phi.pairs(0).find(|(_, label)| label.def() == Some(from));
            let value = old.map(|(value, _)| value.text().to_owned());
            Some(format!(" {} {from}", value.or_else(|| declarations.zero(ty, &mut patches))?))
        };
        match block
            .predecessors()
            .map(entry)
            .collect::<Option<String>>()
            .filter(|it| !it.is_empty())
        {
            Some(entries) => patches.push(phi.rewrite(format!("OpPhi {ty}{entries}"))),
            None => patches.extend(phi.erase()),
        }
    }
    patches
}

fn has_right_entries(phi: Inst<'_>) -> bool {
    phi.block().is_none_or(|block| {
        block.predecessors().len() == phi.pairs(0).count()
            && block.predecessors().all(|from| phi.pairs(0).any(|(_, it)| it.def() == Some(from)))
    })
}

/// A use of what is gone gets a zero. Where there can be none, its instruction goes too.
fn dangling(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let declarations = Declarations::of(edited);
    let (mut patches, mut zeros, mut erased) =
        (Vec::new(), FxHashMap::default(), FxHashSet::default());
    let mut pending: Vec<Word<'_>> =
        edited.undefined().filter(|it| base.def(it.text()).is_some()).collect();
    while let Some(word) = pending.pop() {
        let user = word.inst();
        let def = word.def().or_else(|| base.def(word.text())).filter(|def| def.is_value());
        let ty = def.and_then(Inst::type_word).and_then(|ty| edited.def(ty.text()));
        if word.is_mention() {
            patches.push(word.delete_mention());
        } else if let Some(ty) = ty.filter(|_| user.function().is_some() && !user.is_debug())
            && let Some(zero) =
                zeros.entry(ty).or_insert_with(|| declarations.zero(ty, &mut patches))
        {
            patches.push(word.replace(zero));
        } else if user.is_merge() {
            patches.push(user.delete());
        } else if user.block().and_then(Inst::terminator) == Some(user) {
            patches.push(user.rewrite("OpUnreachable"));
        } else if erased.insert(user) {
            patches.extend(user.erase());
            pending.extend(user.real_uses());
        }
    }
    patches
}

fn orphans(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let was_needed = |inst: Inst<'_>| base.counterpart(inst).is_none_or(|it| !it.is_unused());
    erase_unused(edited, was_needed)
}

/// Erases the unused instructions that pass `test`, and all that only they used.
pub(super) fn erase_unused(module: &Module<'_>, test: impl Fn(Inst<'_>) -> bool) -> Vec<Patch> {
    let mut counts: Vec<usize> = module.insts().map(|inst| inst.real_uses().count()).collect();
    let is_free = |inst: &Inst<'_>| counts[inst.index] == 0 && is_removable(*inst) && test(*inst);
    let mut pending: Vec<Inst<'_>> = module.insts().filter(is_free).collect();
    let (mut patches, mut gone) = (Vec::new(), FxHashSet::default());
    while let Some(inst) = pending.pop() {
        patches.extend(inst.erase());
        let parts = [inst].into_iter().chain(inst.contents()).filter(|part| gone.insert(*part));
        for def in parts.flat_map(Inst::ids).filter(|word| !word.is_mention()).filter_map(Word::def)
        {
            counts[def.index] -= 1;
            if counts[def.index] == 0 && is_removable(def) {
                pending.push(def);
            }
        }
    }
    patches
}

pub(super) fn definitions(module: &Module<'_>) -> Vec<Definition> {
    let definition = |inst: Inst<'_>| Definition {
        span: inst.lines(),
        uses: inst.real_uses().map(|word| word.span().start).collect(),
    };
    module.insts().filter(|inst| is_removable(*inst)).map(definition).collect()
}

pub(super) fn is_removable(inst: Inst<'_>) -> bool {
    inst.result().is_some()
        && !inst.has_effect()
        && (inst.op() == Op::Function || !inst.is_structure())
}

/// The number of uses of ids that are not defined, or not where they are used.
pub(super) fn faults(module: &Module<'_>) -> usize {
    let is_misplaced = |word: &Word<'_>| {
        let user = word.inst();
        word.def().is_none_or(|def| {
            def.is_value()
                && user.block().is_some()
                && user.op() != Op::Phi
                && (def == user || !def.dominates(user))
        })
    };
    module.insts().flat_map(Inst::ids).filter(is_misplaced).count()
}

/// Counts undefined values, and variables that are read but never written.
pub(super) fn undefined_reads(module: &Module<'_>) -> usize {
    let is_write = |inst: &Inst<'_>| inst.op() != Op::Load && !inst.is_access_chain();
    let pointers =
        module.insts().filter(is_write).flat_map(Inst::operands).filter(|it| !it.is_mention());
    let written: FxHashSet<Inst<'_>> = pointers.filter_map(Word::def).map(Inst::root).collect();
    let read = module.all(Op::Load).filter_map(|load| load.input(0)).map(Inst::root);
    let is_blank = |variable: &Inst<'_>| {
        matches!(variable.storage(), "Function" | "Private" | "Workgroup")
            && variable.operand(1).is_none()
            && !written.contains(variable)
    };
    module.all(Op::Undef).count() + read.filter(is_blank).count()
}
