//! Removes comments, and names numbered values: most versions insist that numbers have no gaps,
//! so nothing numbered could be deleted.

use std::collections::HashSet;

use super::lex::{self, TokenKind};
use super::module::{Class, Module};
use super::syntax::{Statement, Token};
use crate::edit::Patch;

pub(super) fn patches(module: &Module<'_>) -> Vec<Patch> {
    let names: HashSet<&str> = module.all().tokens().map(Token::name).collect();
    let clashes = |prefix: &String| {
        names.iter().any(|it| it.strip_prefix(prefix).is_some_and(lex::is_numbered))
    };
    let prefix = (1..).map(|length| "n".repeat(length)).find(|it| !clashes(it)).unwrap_or_default();
    let mut patches = layout(module);
    for token in module.all().tokens() {
        let is_type = token.def().is_some_and(|def| def.statement().class() == Class::Type);
        if matches!(token.kind(), TokenKind::Local | TokenKind::Global | TokenKind::Label)
            && !is_type
            && lex::is_numbered(token.name())
            && !token.text().contains('"')
        {
            patches.push(Patch::replace(token.inner(), format!("{prefix}{}", token.name())));
        }
    }
    for function in module.of(Class::Define) {
        patches.extend(implicit_names(function, &prefix));
    }
    patches
}

fn layout(module: &Module<'_>) -> Vec<Patch> {
    let (mut patches, mut done, mut previous) = (Vec::new(), 0, None);
    for statement in module.statements() {
        let class = statement.class();
        let gap = match (previous, class) {
            (None, _) => "",
            (_, Class::Instruction) => "\n  ",
            (_, Class::End) | (Some(Class::Define), _) => "\n",
            (Some(before), _) if before == class => "\n",
            _ => "\n\n",
        };
        let span = statement.run().span();
        patches.push(Patch::replace(done..span.start, gap));
        for token in statement.run().tokens().skip(1) {
            let between = module.token(token.index - 1).span().end..token.span().start;
            let is_odd = |it: &str| it.contains(';') || it.len() > 1 && !it.contains('\n');
            patches.extend(
                is_odd(&module.text[between.clone()]).then(|| Patch::replace(between, " ")),
            );
        }
        (done, previous) = (span.end, Some(class));
    }
    patches.push(Patch::replace(done..module.text.len(), if done == 0 { "" } else { "\n" }));
    patches
}

/// Spells out the numbers that parameters and blocks without a name have, where they are used.
fn implicit_names(function: Statement<'_>, prefix: &str) -> Vec<Patch> {
    let tokens = function.members().flat_map(|it| it.run().tokens());
    let wanted: HashSet<&str> = tokens
        .filter(|it| it.kind() == TokenKind::Local && it.def().is_none())
        .map(Token::name)
        .collect();
    let (mut patches, mut next) = (Vec::new(), 0_usize);
    // Counts a definition, and returns its name if it lacks one that is wanted.
    let mut count = |name: Option<Token<'_>>| {
        let number = name.map_or(Some(next), |it| it.name().parse().ok())?;
        next = number.saturating_add(1);
        (name.is_none() && wanted.contains(&*number.to_string()))
            .then(|| format!("{prefix}{number}"))
    };
    for parameter in function.arguments().into_iter().filter(|it| it.item.word() != "...") {
        patches.extend(
            count(parameter.value.only())
                .map(|name| Patch::insert(parameter.item.span().end, format!(" %{name}"))),
        );
    }
    for statement in function.members().filter(|it| it.block().is_some()) {
        let start = statement.run().span().start;
        if statement.block() == Some(statement) {
            patches.extend(
                count(statement.label()).map(|name| Patch::insert(start, format!("{name}:\n  "))),
            );
        }
        let yields = || match statement.opcode() {
            "call" | "invoke" => statement.result_type().is_some_and(|it| it.word() != "void"),
            "store" | "fence" | "uselistorder" => false,
            opcode => !statement.is_terminator() && !opcode.starts_with('#'),
        };
        if statement.class() == Class::Instruction && (statement.name().is_some() || yields()) {
            patches.extend(
                count(statement.name()).map(|name| Patch::insert(start, format!("%{name} = "))),
            );
        }
    }
    patches
}
