//! Removes instructions, and replaces values with others.

use crate::edit::{Edit, Patch, halves};
use crate::language::Hints;
use crate::llvm::lex::TokenKind;
use crate::llvm::module::{Class, Module};
use crate::llvm::syntax::{Statement, Token};

/// An instruction that nothing else keeps alive.
fn is_root(statement: &Statement<'_>) -> bool {
    statement.class() == Class::Instruction
        && !statement.is_terminator()
        && (statement.has_effect() || statement.is_unused())
}

/// Removes runs of a function's stores and calls. What they need follows as orphans.
pub(super) fn halve<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.of(Class::Define) {
        let roots: Vec<Statement<'m>> = function.members().filter(is_root).collect();
        for run in halves(&roots, 3) {
            edits.push(run[0].edit(run.len(), run.iter().map(|it| it.erase()).collect()));
        }
    }
    edits
}

pub(super) fn effect<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    module.statements().filter(is_root).map(|it| it.edit(0, vec![it.erase()])).collect()
}

/// Removes an instruction but leaves its operands behind, since dead code can be the trigger.
pub(super) fn alone<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |it: Statement<'m>| match it.operands()[..] {
        [result] if it.opcode() == "ret" => {
            Some(it.edit(0, vec![result.value.replace(result.ty.filler())]))
        }
        _ => (is_root(&it) && it.is_unused()).then(|| it.edit(0, vec![it.erase()])),
    };
    module.of(Class::Instruction).filter_map(edit).collect()
}

fn used_values<'m>(module: &'m Module<'m>) -> impl Iterator<Item = (Statement<'m>, Token<'m>)> {
    let used = module.of(Class::Instruction).filter(|it| !is_root(it) && !it.is_terminator());
    used.filter_map(|it| Some((it, it.name()?)))
}

pub(super) fn zero<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    used_values(module).map(|(it, _)| it.edit(0, vec![it.erase()])).collect()
}

/// A value becomes one of its own operands, or what was stored where it is loaded from.
pub(super) fn operand<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (statement, name) in used_values(module) {
        let Some(ty) = name.value_type() else { continue };
        let mut operands = statement.operands();
        if let Some(pointer) = operands
            .first()
            .and_then(|it| it.value.only()?.def())
            .filter(|_| statement.opcode() == "load")
        {
            let stores =
                pointer.uses().take(8).map(Token::statement).filter(|it| it.opcode() == "store");
            operands = stores.filter_map(|store| store.operands().first().copied()).collect();
        }
        for other in operands.into_iter().filter(|it| it.ty.reads_as(ty)).take(4).map(|it| it.value)
        {
            if other.only().and_then(Token::def).is_none_or(|def| def.is_live_at(statement)) {
                let patches = statement.uses().map(|it| it.replace(other.span()));
                edits.push(
                    statement.edit(
                        other.text(),
                        [statement.erase()].into_iter().chain(patches).collect(),
                    ),
                );
            }
        }
    }
    edits
}

/// One operand becomes a zero or another live value. A null pointer is the last resort.
pub(super) fn one_use<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    for statement in module.of(Class::Instruction) {
        for (position, operand) in statement.operands().into_iter().enumerate() {
            let edit = |new: &str| {
                statement.edit((position, new), vec![Patch::replace(operand.value.span(), new)])
            };
            let (filler, is_data) = (operand.ty.filler(), operand.ty.is_data());
            if operand.value.text() != filler && operand.ty.word() != "metadata" {
                edits.push(edit(filler).odds(if is_data { 1.0 } else { 0.4 }));
            }
            let is_named = operand
                .value
                .only()
                .is_some_and(|it| matches!(it.kind(), TokenKind::Local | TokenKind::Global));
            if is_named || operand.value.len() > 1 {
                let others = statement
                    .live_values(operand.ty)
                    .filter(|it| it.text() != operand.value.text());
                edits.extend(others.last().map(|it| edit(it.text()).odds(0.6)));
            }
        }
    }
    edits
}

/// An address becomes a fixed number of bytes from its base. LLVM's own passes lower indices to
/// that, so a failure after them no longer needs the loop or the types that fed the index.
pub(super) fn byte_offset<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |address: Statement<'m>| {
        let base = *address.operands().first().filter(|base| base.ty.word() == "ptr")?;
        let lowered = format!("getelementptr i8, {} {}, i64 4", base.ty.text(), base.value.text());
        Some(address.edit(0, vec![address.body().replace(lowered)]))
    };
    let addresses = module.of(Class::Instruction).filter(|it| it.opcode() == "getelementptr");
    addresses.filter_map(edit).collect()
}
