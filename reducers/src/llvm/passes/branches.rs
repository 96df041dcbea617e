//! Simplifies control flow.

use crate::edit::{Edit, Patch};
use crate::language::Hints;
use crate::llvm::module::Module;
use crate::llvm::syntax::Statement;

/// Makes a block go one way only, or takes a case out of a switch.
pub(super) fn fold<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    for block in module.blocks().filter(|block| block.successors().nth(1).is_some()) {
        let Some(end) = block.terminator() else { continue };
        for target in block.successors().filter_map(Statement::label) {
            let is_back_edge = target.statement().dominates(end);
            let edit = end
                .edit(target.text(), vec![end.rewrite(format!("br label {}", target.reference()))]);
            edits.push(edit.odds(if is_back_edge { 0.2 } else { 1.0 }));
        }
        for cases in end.body().groups().filter(|it| end.opcode() == "switch" && it.word() == "[") {
            let ends: Vec<usize> =
                cases.tokens().filter(|it| it.text() == "label").map(|it| it.index + 2).collect();
            let starts = [cases.start + 1].into_iter().chain(ends.clone());
            edits.extend(
                starts
                    .zip(ends)
                    .map(|(start, end)| Edit::new(vec![cases.from(start).until(end).delete()])),
            );
        }
    }
    edits
}

/// An instruction that returns from a function without computing anything.
pub(super) fn plain_return(function: Statement<'_>) -> Option<String> {
    let ty = function.result_type()?;
    Some(if ty.text() == "void" {
        "ret void".into()
    } else {
        format!("ret {} {}", ty.text(), ty.filler())
    })
}

pub(super) fn return_early<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |block: Statement<'m>| {
        let end = block.terminator().filter(|it| it.opcode() != "ret")?;
        Some(end.edit(0, vec![end.rewrite(plain_return(block.function()?)?)]))
    };
    module.blocks().filter_map(edit).collect()
}

/// Appends a block to its only predecessor, leads past an empty block, or drops a needless label.
pub(super) fn join<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |block: Statement<'m>| {
        let (label, first) = (block.label()?, block.instructions().next()?);
        let in_phis = || label.uses().filter(|it| it.statement().opcode() == "phi");
        let patches = match (&block.predecessors()[..], block.successors().next()) {
            ([], _) if !block.is_reachable() => vec![Patch::delete(block.lines())],
            ([], _) if block.is_unused() => vec![block.erase()],
            ([from], _) if *from != block && from.successors().count() == 1 => {
                let phis = block.instructions().take_while(|it| it.opcode() == "phi");
                let moved =
                    block.instructions().skip(phis.count()).map(|it| it.line().into()).collect();
                let mut patches = vec![
                    Patch { span: from.terminator()?.line(), pieces: moved },
                    Patch::delete(block.lines()),
                ];
                match from.label() {
                    Some(own) => patches.extend(in_phis().map(|it| it.replace(own.reference()))),
                    None => patches
                        .push(Patch::insert(from.line().start, format!("{}:\n", label.text()))),
                }
                patches
            }
            ([_, ..], Some(next))
                if first.is_terminator() && next != block && block.successors().count() == 1 =>
            {
                let target = next.label()?.reference();
                label
                    .uses()
                    .filter(|it| it.statement().is_terminator())
                    .map(|it| it.replace(target.clone()))
                    .collect()
            }
            _ => return None,
        };
        Some(block.edit(0, patches))
    };
    module.blocks().filter_map(edit).collect()
}
