//! Removes and shortens what stands outside functions, and whole functions.

use crate::edit::{Edit, Patch};
use crate::language::Hints;
use crate::llvm::lex::TokenKind;
use crate::llvm::mend::erase_unused;
use crate::llvm::module::{Class, Module};
use crate::llvm::syntax::{Statement, Token};
use crate::llvm::validity::MANGLED_TYPES;

/// Keeps the function that the failure names, with or without those that it calls.
pub(super) fn focus<'m>(module: &'m Module<'m>, hints: &Hints) -> Vec<Edit> {
    let is_blamed = |it: &Statement<'_>| {
        it.name().map(Token::name) == hints.blamed.as_deref().map(|it| it.trim_start_matches('@'))
    };
    let Some(blamed) = module.of(Class::Define).find(is_blamed) else { return Vec::new() };
    let edit = |spares_callees: bool| {
        let is_callee =
            |it: &Statement<'_>| it.uses().any(|call| call.statement().function() != Some(*it));
        let others = module
            .of(Class::Define)
            .filter(|it| *it != blamed && !(spares_callees && is_callee(it)));
        blamed.edit(spares_callees, others.map(Statement::erase).collect())
    };
    vec![edit(false), edit(true)]
}

pub(super) fn remove<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |statement: Statement<'m>| {
        let odds = match statement.class() {
            Class::Label | Class::Instruction | Class::End => return None,
            Class::Type | Class::Comdat | Class::Node if !statement.is_unused() => return None,
            Class::Directive if statement.run().text().starts_with("target triple") => 0.1,
            Class::Define => 0.5,
            _ if statement.is_unused() => 2.0,
            _ => 0.4,
        };
        Some(statement.edit(0, vec![statement.erase()]).odds(odds))
    };
    module.statements().filter_map(edit).collect()
}

/// Removes the outer layers of the call graph, and leaves what they called.
pub(super) fn callers<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    Edit::starts_of(&erase_unused(module, |it| it.class() == Class::Define))
}

/// Drops named metadata, but not the functions and globals that only it refers to.
pub(super) fn listing<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    module.of(Class::NamedNode).map(|node| node.edit(0, vec![node.erase()])).collect()
}

pub(super) fn initializer<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    for global in module.of(Class::Global) {
        let Some(it) = global.body().items().first().and_then(|item| item.operand()) else {
            continue;
        };
        let is_external = it.value.len() == 0;
        let linkage =
            global.body().tokens().filter(|it| matches!(it.text(), "external" | "extern_weak"));
        let mut patches: Vec<Patch> = linkage.map(|it| it.group().delete()).collect();
        patches.push(it.value.replace(format!(
            "{}{}",
            if is_external { " " } else { "" },
            it.ty.filler()
        )));
        edits.push(global.edit(0, patches));
        // With opaque pointers, no use depends on the type.
        if it.ty.len() > 1 {
            edits.push(global.edit(
                1,
                vec![it.item.from(it.ty.start).replace(if is_external { "i32" } else { "i32 0" })],
            ));
        }
    }
    edits
}

/// Drops an operand of a metadata node, or makes it null.
pub(super) fn node<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in module.of(Class::Node).chain(module.of(Class::NamedNode)) {
        for item in node.body().groups().last().into_iter().flat_map(|list| list.inside().items()) {
            edits.push(Edit::new(vec![item.delete_item()]).at(item.span().start));
            if node.class() == Class::Node && item.word() != "null" && !item.text().contains(':') {
                edits.push(Edit::new(vec![item.replace("null")]).at(item.span().start));
            }
        }
    }
    edits
}

/// Cuts the types off an intrinsic's name. LLVM's reader works them out again.
pub(super) fn intrinsic<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut names: Vec<Token<'m>> = module
        .all()
        .tokens()
        .filter(|it| it.kind() == TokenKind::Global && it.is_intrinsic())
        .collect();
    names.sort_by_key(|it| it.name());
    let edit = |places: &[Token<'m>]| {
        let name = places[0].name();
        let cut = MANGLED_TYPES.iter().filter_map(|mark| name.find(mark)).min()?;
        Some(Edit::new(
            places.iter().map(|it| Patch::delete(it.inner().start + cut..it.inner().end)).collect(),
        ))
    };
    names.chunk_by(|a, b| a.name() == b.name()).filter_map(edit).collect()
}
