//! Makes an edited module whole again, so that a pass need only take things out.

use rustc_hash::{FxHashMap, FxHashSet};

use super::lex::TokenKind;
use super::module::{Class, Module};
use super::syntax::{Run, Statement, Token};
use crate::edit::Patch;
use crate::language::Definition;

type Fixup = fn(&Module<'_>, &Module<'_>) -> Vec<Patch>;

/// The patches of the first fix-up that has any. Flaws that `base` has too are left, since they may
/// be the trigger.
pub(super) fn patches(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let fixups: [Fixup; 5] = [commas, cut_off_blocks, phis, dangling, orphans];
    let mut patches = fixups.iter().map(|fixup| fixup(base, edited));
    patches.find(|patches| !patches.is_empty()).unwrap_or_default()
}

/// Deletes the commas that are left when neighbours in a list are deleted together.
fn commas(_: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let is_stray = |it: &Token<'_>| {
        it.text() == ","
            && it.previous().is_some_and(|it| matches!(it.text(), "(" | "{" | "[" | ","))
    };
    edited.all().tokens().filter(is_stray).map(|it| it.group().delete()).collect()
}

fn cut_off_blocks(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let is_cut_off = |block: &Statement<'_>| {
        let before = block.label().and_then(|label| base.counterpart(label));
        !block.is_reachable() && before.is_some_and(|it| it.statement().is_reachable())
    };
    edited.blocks().filter(is_cut_off).map(|block| Patch::delete(block.lines())).collect()
}

/// Gives each phi one entry for each edge into its block.
fn phis(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let mut patches = Vec::new();
    for phi in edited.statements().filter(|it| !has_right_entries(*it)) {
        let (Some(name), Some(block), Some(ty)) = (phi.name(), phi.block(), phi.result_type())
        else {
            continue;
        };
        if base.counterpart(name).is_some_and(|it| !has_right_entries(it.statement())) {
            continue;
        }
        let incoming = phi.incoming();
        let entry = |from: Statement<'_>| {
            let old = incoming.iter().find(|(_, block)| block.def() == from.label());
            Some(format!(
                "[ {}, {} ]",
                old.map_or(ty.filler(), |it| it.0.text()),
                from.label()?.reference()
            ))
        };
        let entries: Option<Vec<String>> = block.predecessors().into_iter().map(entry).collect();
        patches.push(match entries.filter(|it| !it.is_empty()) {
            Some(entries) => phi.body().from(ty.end).replace(entries.join(", ")),
            None => phi.erase(),
        });
    }
    patches
}

fn has_right_entries(phi: Statement<'_>) -> bool {
    let Some(block) = phi.block().filter(|_| phi.opcode() == "phi") else { return true };
    let mut named: Vec<usize> =
        phi.incoming().iter().map(|it| it.1.def().map_or(0, |def| def.statement().index)).collect();
    named.sort_unstable();
    block.predecessors().iter().map(|it| it.index).eq(named)
}

/// A use of what is gone gets a zero, or another pointer or handle. Failing that, it goes too.
fn dangling<'m>(base: &Module<'_>, edited: &'m Module<'_>) -> Vec<Patch> {
    let mut pending: Vec<Token<'m>> =
        edited.undefined().filter(|it| base.counterpart(*it).is_some()).collect();
    let (mut patches, mut erased) = (Vec::new(), FxHashSet::default());
    // Each statement is read once, since one call may have thousands of such uses.
    let (mut read, mut types) = (FxHashSet::default(), FxHashMap::default());
    while let Some(token) = pending.pop() {
        let user = token.statement();
        if read.insert(user.index) {
            let operands = user.operands().into_iter();
            types.extend(operands.filter_map(|it| Some((it.value.only()?.index, it.ty))));
        }
        let other = |ty: Run<'m>| {
            user.live_values(ty)
                .find(|it| ty.word() != "token" && !erased.contains(&it.statement().index))
        };
        let item = || innermost_item(token);
        let patch = match (user.class(), token.kind(), types.get(&token.index).copied()) {
            (_, TokenKind::Group, _) => token.group().delete(),
            (Class::Node, _, _) => item().replace("null"),
            (Class::NamedNode, _, _) => item().delete_item(),
            (Class::Define | Class::Declare, TokenKind::Node, _) => token
                .previous()
                .map_or(token.group(), |it| Run { start: it.index, ..token.group() })
                .delete(),
            (_, TokenKind::Node, _) if item().word().starts_with('!') && item().len() == 2 => {
                item().delete_item()
            }
            (Class::Instruction, _, Some(ty))
                if ty.is_data() || user.is_terminator() || user.opcode() == "phi" =>
            {
                token.replace(ty.filler())
            }
            (Class::Instruction, _, Some(ty)) if let Some(live) = other(ty) => {
                token.replace(live.text())
            }
            (Class::Instruction, ..) if user.is_terminator() => user.rewrite("unreachable"),
            _ if erased.insert(user.index) => {
                pending.extend(user.uses());
                user.erase()
            }
            _ => continue,
        };
        patches.push(patch);
    }
    patches
}

/// The item that holds a token, in the nearest list around it.
fn innermost_item(token: Token<'_>) -> Run<'_> {
    let holds = |run: &Run<'_>| (run.start..run.end).contains(&token.index);
    let mut list = token.statement().body();
    while let Some(group) = list.groups().find(holds).filter(|group| group.len() > 1) {
        list = group.inside();
    }
    list.items().into_iter().find(holds).unwrap_or(token.group())
}

fn orphans(base: &Module<'_>, edited: &Module<'_>) -> Vec<Patch> {
    let was_needed = |it: Statement<'_>| {
        it.name()
            .and_then(|name| base.counterpart(name))
            .is_none_or(|it| !it.statement().is_unused())
    };
    erase_unused(edited, was_needed)
}

/// Erases the unused statements that pass `test`, and all that only they used.
pub(super) fn erase_unused(
    module: &Module<'_>,
    test: impl Fn(Statement<'_>) -> bool,
) -> Vec<Patch> {
    let mut counts: FxHashMap<usize, usize> = module
        .statements()
        .filter(|it| is_removable(*it))
        .map(|it| (it.index, it.uses().count()))
        .collect();
    let is_free = |it: &Statement<'_>| counts.get(&it.index) == Some(&0) && test(*it);
    let mut pending: Vec<Statement<'_>> = module.statements().filter(is_free).collect();
    let (mut patches, mut gone) = (Vec::new(), FxHashSet::default());
    while let Some(statement) = pending.pop() {
        patches.push(statement.erase());
        let length = if statement.class() == Class::Define { usize::MAX } else { 1 };
        let parts = statement.members().take(length).filter(|part| gone.insert(part.index));
        for (token, def) in
            parts.flat_map(|it| it.run().tokens()).filter_map(|it| Some((it, it.def()?)))
        {
            let owner = def.statement();
            let is_counted = owner.name() == Some(def)
                && owner != token.statement()
                && Some(owner) != token.statement().function();
            if let Some(count) = counts.get_mut(&owner.index).filter(|_| is_counted) {
                *count -= 1;
                pending.extend((*count == 0 && !is_entry_point(owner)).then_some(owner));
            }
        }
    }
    patches
}

pub(super) fn definitions(module: &Module<'_>) -> Vec<Definition> {
    let definition = |statement: Statement<'_>| Definition {
        span: statement.erase().span,
        uses: statement.uses().map(|token| token.span().start).collect(),
    };
    module
        .statements()
        .filter(|it| is_removable(*it) && !is_entry_point(*it))
        .map(definition)
        .collect()
}

pub(super) fn is_removable(statement: Statement<'_>) -> bool {
    match statement.class() {
        Class::Instruction => !statement.has_effect(),
        Class::Label | Class::NamedNode => false,
        _ => statement.name().is_some(),
    }
}

/// Whether only metadata names a function, as with DXIL's entry points. It does not go with that.
fn is_entry_point(statement: Statement<'_>) -> bool {
    statement.class() == Class::Define
        && statement.uses().all(|it| it.statement().class() == Class::Node)
}

/// The number of uses of names that are not defined, or not where they are used.
pub(super) fn faults(module: &Module<'_>) -> usize {
    let is_misplaced = |token: &Token<'_>| {
        let user = token.statement();
        let def =
            token.def().filter(|def| def != token && def.statement().class() == Class::Instruction);
        user.opcode() != "phi" && def.is_some_and(|def| !def.is_live_at(user))
    };
    module.undefined().count() + module.all().tokens().filter(is_misplaced).count()
}

/// Counts poison, null pointers, `unreachable`, and stack slots that are read but never written.
pub(super) fn undefined_behaviour(module: &Module<'_>) -> usize {
    let words = module.of(Class::Instruction).flat_map(|it| it.body().tokens());
    let is_blank = |it: &Statement<'_>| {
        it.opcode() == "alloca"
            && !it.is_unused()
            && it.uses().all(|it| it.statement().opcode() == "load")
    };
    words.filter(|it| matches!(it.text(), "poison" | "undef" | "null" | "unreachable")).count()
        + module.statements().filter(is_blank).count()
}
