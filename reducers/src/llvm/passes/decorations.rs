//! Removes flags, attributes, attached metadata, debug information and convergence tokens.

use crate::edit::{Edit, Patch};
use crate::language::Hints;
use crate::llvm::lex::{TokenKind, is_among};
use crate::llvm::mend::erase_unused;
use crate::llvm::module::{Class, Module};
use crate::llvm::syntax::{Run, Statement, Token};

/// Words before an instruction's first type that cannot be left out.
const NEEDED: &str = "call define declare global constant alias external addrspace eq ne ugt uge ult \
                      ule sgt sge slt sle oeq ogt oge olt ole one ord ueq une uno true false";

/// Each word of a run that could be left out, with its number, string or brackets.
fn optional_words<'m>(run: Run<'m>) -> Vec<Run<'m>> {
    let mut words: Vec<Run<'m>> = Vec::new();
    for group in run.groups() {
        let kind = group.first().map(Token::kind);
        match words.last_mut().filter(|last| last.end == group.start) {
            Some(last)
                if matches!(kind, Some(TokenKind::Number | TokenKind::Node))
                    || matches!(group.word(), "(" | "=") =>
            {
                last.end = group.end
            }
            Some(last)
                if kind == Some(TokenKind::Text)
                    && last
                        .last()
                        .is_some_and(|it| matches!(it.text(), "=" | "section" | "gc")) =>
            {
                last.end = group.end
            }
            _ if matches!(
                kind,
                Some(TokenKind::Word | TokenKind::Group | TokenKind::Text | TokenKind::MetaName)
            ) =>
            {
                words.push(group)
            }
            _ => {}
        }
    }
    words.retain(|it| !is_among(NEEDED, it.word()));
    words
}

fn decorations(statement: Statement<'_>) -> Vec<Patch> {
    let (body, class) = (statement.body(), statement.class());
    if class == Class::Attributes {
        let listed =
            body.groups().last().map(|list| optional_words(list.inside())).unwrap_or_default();
        return listed.iter().filter(|_| listed.len() > 1).map(|it| it.delete()).collect();
    }
    if !matches!(class, Class::Instruction | Class::Define | Class::Declare | Class::Global) {
        return Vec::new();
    }
    let mut words =
        body.operand().map(|first| optional_words(body.until(first.ty.start))).unwrap_or_default();
    // The operation of an `atomicrmw` is spelt like a flag.
    words.retain(|it| it.word() != statement.opcode() && statement.opcode() != "atomicrmw");
    if let Some((_, list)) = statement.callee().filter(|_| statement.opcode() != "invoke") {
        for argument in statement.arguments().into_iter().filter(|it| it.ty.word() != "metadata") {
            words.extend(optional_words(
                argument.item.from(argument.ty.end).until(argument.value.start),
            ));
        }
        words.extend(
            body.from(list.end)
                .items()
                .first()
                .filter(|it| it.start == list.end)
                .map(|it| optional_words(*it))
                .unwrap_or_default(),
        );
    }
    let is_attached =
        |it: &Run<'_>| it.word().starts_with('!') || is_among("align section comdat", it.word());
    let attached = body.items().into_iter().skip(1).filter(is_attached).map(Run::delete_item);
    words.into_iter().map(Run::delete).chain(attached).collect()
}

pub(super) fn remove<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |patch: Patch| {
        let middle = patch.span.start.midpoint(patch.span.end);
        Edit::new(vec![patch]).at(middle)
    };
    module.statements().flat_map(decorations).map(edit).collect()
}

/// Removes each group at once: debug information, what is unused, and each class's decorations.
pub(super) fn strip<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let of = |class| module.of(class).flat_map(decorations).collect();
    let groups = [
        debug_information(module),
        erase_unused(module, |it| it.class() != Class::Define),
        of(Class::Instruction),
        of(Class::Declare),
        of(Class::Global),
    ];
    groups
        .into_iter()
        .zip(0..)
        .map(|(patches, number)| Edit::new(patches).at(0).variant(number))
        .collect()
}

/// Patches that leave no debug information and no dangling use of it.
pub(in crate::llvm) fn debug_information(module: &Module<'_>) -> Vec<Patch> {
    let is_debug_node = |it: Statement<'_>| {
        it.class() == Class::Node
            && it.body().tokens().take(2).any(|it| it.text().starts_with("!DI"))
    };
    let mut patches = Vec::new();
    for statement in module.statements() {
        let named =
            statement.callee().map(|it| it.0).or(statement.run().first()).map_or("", Token::text);
        if is_debug_node(statement)
            || ["#dbg_", "@llvm.dbg.", "!llvm.dbg.", "!dx.source."]
                .iter()
                .any(|it| named.starts_with(it))
        {
            patches.push(statement.erase());
            continue;
        }
        for token in statement.body().tokens().filter(|it| {
            it.kind() == TokenKind::Node
                && it.def().is_some_and(|def| is_debug_node(def.statement()))
        }) {
            let attachment = Run { start: token.index - 1, ..token.group() };
            patches.push(match statement.class() {
                Class::Node => token.replace("null"),
                Class::NamedNode => statement.erase(),
                Class::Define | Class::Declare => attachment.delete(),
                _ => attachment.delete_item(),
            });
        }
    }
    patches
}

/// Removes all of a function's convergence tokens, since it must use them for all calls or none.
pub(super) fn convergence<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |function: Statement<'m>| {
        let patch = |call: Statement<'m>| match call
            .callee()?
            .0
            .name()
            .starts_with("llvm.experimental.convergence.")
        {
            true => Some(call.erase()),
            false => call
                .body()
                .groups()
                .find(|it| it.inside().word() == "\"convergencectrl\"")
                .map(Run::delete),
        };
        function.edit(0, function.instructions().filter_map(patch).collect())
    };
    module.of(Class::Define).map(edit).collect()
}

/// Writes a group's attributes where it is used.
pub(super) fn inline_group<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |group: Statement<'m>| {
        let listed = group.body().groups().last()?.inside().span();
        Some(group.edit(
            0,
            group.uses().map(|it| it.replace(listed.clone())).chain([group.erase()]).collect(),
        ))
    };
    module.of(Class::Attributes).filter_map(edit).collect()
}

/// Removes any word with its brackets, or any item of a statement, for what no other pass knows.
pub(super) fn words<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut patches = Vec::new();
    for token in module.all().tokens().filter(|it| it.text() == "(") {
        let word = token.previous().filter(|it| it.kind() == TokenKind::Word);
        patches.extend(word.map(|word| Run { start: word.index, ..token.group() }.delete()));
    }
    patches.extend(
        module
            .statements()
            .flat_map(|it| it.body().items().into_iter().skip(1))
            .map(Run::delete_item),
    );
    patches.into_iter().map(|patch| Edit::new(vec![patch])).collect()
}
