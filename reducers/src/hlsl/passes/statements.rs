//! Removes statements, and the control flow around them.

use crate::edit::{Edit, Patch};
use crate::hlsl::rewrite::{cut, edit_of, inside, keep_only, put, remove, write};
use crate::hlsl::shader::{Shader, arms, is_statement};
use crate::hlsl::tree::{Kind, Node};

fn is_result(statement: Node<'_>) -> bool {
    statement.is(Kind::Return)
        && statement.child(0).is_some()
        && statement.parent().is_some_and(|it| it.parent_is(Kind::Function))
}

/// Removes either half of a long block.
pub(super) fn halve(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for block in shader.tree.all(Kind::Block) {
        let statements: Vec<Node> = block.children().filter(|it| !is_result(*it)).collect();
        if statements.len() >= 4 {
            let (first, second) = statements.split_at(statements.len() / 2);
            for (half, odds) in [(first, 0.6), (second, 1.0)] {
                let span = half[0].span().start..half[half.len() - 1].span().end;
                edits.push(edit_of(half[0], half.len(), vec![cut(span)]).odds(odds));
            }
        }
    }
    edits
}

pub(super) fn remove_one(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in shader.tree.nodes().filter(|node| is_statement(*node)) {
        let is_code = node.kind().is_control()
            || matches!(node.kind(), Kind::Effect | Kind::Return | Kind::Jump | Kind::Label);
        if is_code || node.is(Kind::Block) && node.parent_is(Kind::Block) {
            edits.push(edit_of(node, (), vec![remove(node)]).odds(if is_result(node) {
                0.1
            } else {
                1.0
            }));
        }
        if let (Kind::If, [then, otherwise]) = (node.kind(), &arms(node).collect::<Vec<_>>()[..]) {
            edits.push(edit_of(node, "else", vec![cut(then.span().end..otherwise.span().end)]));
            edits.push(
                edit_of(node, "then", vec![cut(then.span().start..otherwise.span().start)])
                    .odds(0.5),
            );
        }
        if node.is(Kind::Block) && node.parent().is_some_and(|it| it.kind().is_control()) {
            edits.push(edit_of(node, (), vec![remove(node)]).odds(0.5));
        }
    }
    for clause in
        shader.tree.all(Kind::ForClause).filter_map(|it| it.child(0)).filter(|it| it.is_value())
    {
        edits.push(edit_of(clause, "clause", vec![cut(clause.span())]).odds(0.3));
    }
    edits
}

/// Replaces a branch, a loop or a block by what is in it.
pub(super) fn unwrap(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for control in shader.tree.nodes().filter(|node| node.kind().is_control()) {
        let start = control.find(Kind::ForClause).and_then(|it| it.child(0));
        for (index, arm) in arms(control).enumerate() {
            let opens = arm.is(Kind::Block) && control.parent_is(Kind::Block);
            let mut patches =
                keep_only(control.span(), if opens { inside(arm) } else { arm.span() });
            if let Some(start) = start.filter(|_| control.parent_is(Kind::Block)) {
                patches[0] = write(patches[0].span.clone(), start.span());
            }
            let catches = |it: Node| it.kind().is_control() && !it.is(Kind::If);
            let is_loose = |it: &Node| {
                let is_bound = it.is(Kind::Label) || it.is(Kind::Jump) && it.key() != "discard";
                is_bound && it.ancestors().find(|it| catches(*it)) == Some(control)
            };
            let loose = || arm.subtree().filter(is_loose).map(remove);
            patches.extend(loose());
            edits.push(edit_of(control, index, patches));
            // A loop's first iteration is often a special one, so its counter also becomes 1.
            let counter = start.and_then(|it| shader.symbol(it.find(Kind::Declarator)?));
            let uses = counter.into_iter().flat_map(|counter| shader.uses(counter));
            let reads = uses.filter(|user| arm.contains(*user));
            let mut second: Vec<Patch> = reads.map(|user| write(user.span(), "1")).collect();
            if !second.is_empty() {
                second.extend(keep_only(control.span(), arm.span()).into_iter().chain(loose()));
                edits.push(edit_of(control, "second", second).odds(0.5));
            }
        }
        if let Some((condition, arm)) =
            control.children().find(|it| it.is_value()).zip(arms(control).next())
        {
            let as_effect = put(control.span(), [condition.span().into(), ";".into()]);
            edits.push(edit_of(control, "condition", vec![as_effect]).odds(0.15));
            if matches!(control.kind(), Kind::While | Kind::Do) {
                let endless = put(control.span(), ["for (;;)".into(), arm.span().into()]);
                edits.push(edit_of(control, "endless", vec![endless]).odds(0.2));
            }
        }
        // `while (c)` is shorter than `for (; c;)`.
        let clauses: Vec<Node> = control.find_all(Kind::ForClause).collect();
        if let (None, [_, condition, step], Some(arm)) = (start, &clauses[..], arms(control).next())
        {
            for clause in [condition, step].into_iter().filter(|it| !it.tokens().is_empty()) {
                let header = put(
                    control.span().start..arm.span().start,
                    ["while (".into(), clause.span().into(), ")".into()],
                );
                edits.push(edit_of(control, ("while", clause.position()), vec![header]));
            }
        }
    }
    for block in shader.tree.all(Kind::Block) {
        let is_lone_arm =
            block.children().len() == 1 && block.parent().is_some_and(|it| it.kind().is_control());
        if block.parent_is(Kind::Block) || is_lone_arm {
            edits.push(edit_of(block, (), keep_only(block.span(), inside(block))).odds(8.0));
        }
    }
    edits
}

/// Keeps only the computation of a value that is returned or stored.
pub(super) fn effect(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for statement in shader.tree.nodes().filter(|it| it.parent_is(Kind::Block)) {
        let value = match statement.kind() {
            Kind::Return => statement.child(0),
            Kind::Declaration => {
                statement.last_child().and_then(|it| it.find(Kind::Initializer)?.child(0))
            }
            _ => None,
        };
        if let Some(value) = value.filter(|it| !matches!(it.kind(), Kind::Literal | Kind::List)) {
            let patch: Patch = cut(statement.span().start..value.span().start);
            edits.push(edit_of(statement, (), vec![patch]));
        }
    }
    edits
}
