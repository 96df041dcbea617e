//! Removes what stands outside functions, and whole functions.

use rspirv::spirv::Op;

use crate::edit::Edit;
use crate::spirv::inst::Inst;
use crate::spirv::mend::{erase_unused, is_removable};
use crate::spirv::module::Module;

/// Removes all debug information at once, or all that is unused at once.
pub(super) fn strip(module: &Module<'_>) -> Vec<Edit> {
    let debug = module.insts().filter(|inst| inst.is_debug()).flat_map(Inst::erase).collect();
    let unused = erase_unused(module, |_| true);
    [debug, unused].into_iter().zip(0..).map(|(it, n)| Edit::new(it).at(0).variant(n)).collect()
}

pub(super) fn unused(module: &Module<'_>) -> Vec<Edit> {
    let unused = module.insts().filter(|inst| is_removable(*inst) && inst.is_unused());
    unused.map(|inst| inst.edit(0, inst.erase())).collect()
}

/// Removes the outer layers of a library's call graph, and leaves what they called.
pub(super) fn callers(module: &Module<'_>) -> Vec<Edit> {
    Edit::starts_of(&erase_unused(module, |inst| inst.op() == Op::Function))
}

/// Removes a function with its calls, a variable with its accesses, or one entry point of several.
pub(super) fn used(module: &Module<'_>) -> Vec<Edit> {
    let has_spare_entry = module.all(Op::EntryPoint).count() > 1
        || module.all(Op::Capability).any(|it| it.literal(0) == "Linkage");
    let can_go = |inst: &Inst<'_>| match inst.op() {
        Op::Variable => !inst.is_unused(),
        Op::Function => has_spare_entry || inst.users().all(|it| it.op() != Op::EntryPoint),
        Op::EntryPoint => has_spare_entry,
        _ => false,
    };
    module.insts().filter(can_go).map(|inst| inst.edit(0, inst.erase())).collect()
}

/// Removes a capability, an extension, a mode, a name or a decoration.
pub(super) fn annotation(module: &Module<'_>) -> Vec<Edit> {
    let can_go = |inst: &Inst<'_>| {
        inst.result().is_none() && !matches!(inst.op(), Op::MemoryModel | Op::EntryPoint)
    };
    let edit = |inst: Inst<'_>| {
        let is_layout = inst.op().is_annotation() && inst.decoration() != "RelaxedPrecision";
        let is_needed = is_layout || matches!(inst.op(), Op::Capability | Op::ExecutionMode);
        inst.edit(0, vec![inst.delete()]).odds(if is_needed { 0.4 } else { 2.0 })
    };
    module.globals().filter(can_go).map(edit).collect()
}
