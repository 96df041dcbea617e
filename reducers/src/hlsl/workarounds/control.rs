//! Gives the same choices and loops another form.

use super::code::{Code, Names, of_patches, replacing, replacing_statement};
use super::effects::{
    changes, hoisting_point, indexes_resources, is_convergent, is_only_read, is_pure, mentions,
    names_itself,
};
use super::facts::{declared_type, exact_type, extent, is_same_code, unbracketed};
use crate::analysis::Rewriting;
use crate::edit::Patch;
use crate::hlsl::Dialect;
use crate::hlsl::parser::precedence::TERNARY;
use crate::hlsl::shader::{Shader, access_path, arms};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;
use crate::hlsl::validity::integer;

/// The most copies of one piece of code that a rewrite makes.
const MAX_COPIES: usize = 8;
const HINTS: [&str; 5] = ["unroll", "loop", "fastopt", "branch", "flatten"];

fn hint(statement: Node<'_>) -> Option<Node<'_>> {
    statement.find_all(Kind::Attribute).find(|attribute| HINTS.contains(&attribute.key()))
}

/// `[unroll(n)]` cuts a longer loop short in some compilers, so it is more than a hint.
fn with_hint(statement: Node<'_>, word: &str) -> Option<Rewriting> {
    let is_loop = matches!(statement.kind(), Kind::For | Kind::While | Kind::Do);
    let fits = if matches!(word, "unroll" | "loop") { is_loop } else { statement.is(Kind::If) };
    let patch = match hint(statement) {
        _ if !fits || statement.dialect() == Dialect::Glsl => return None,
        Some(old) if old.key() == word || old.find(Kind::Arguments).is_some() => return None,
        Some(old) => Patch::replace(old.key_span(), word),
        None => Patch::insert(statement.span().start, format!("[{word}] ")),
    };
    Some(of_patches(vec![patch]))
}

pub(super) fn unroll_attribute(_: &Shader<'_>, node: Node<'_>, _: &Names) -> Option<Rewriting> {
    with_hint(node, "unroll")
}

pub(super) fn loop_attribute(_: &Shader<'_>, node: Node<'_>, _: &Names) -> Option<Rewriting> {
    with_hint(node, "loop")
}

pub(super) fn branch_attribute(
    shader: &Shader<'_>,
    node: Node<'_>,
    _: &Names,
) -> Option<Rewriting> {
    with_hint(node, "branch").filter(|_| !is_convergent(shader, node))
}

pub(super) fn flatten_attribute(_: &Shader<'_>, node: Node<'_>, _: &Names) -> Option<Rewriting> {
    with_hint(node, "flatten")
}

pub(super) fn without_attribute(
    shader: &Shader<'_>,
    node: Node<'_>,
    _: &Names,
) -> Option<Rewriting> {
    // A derivative in a branch may rely on `[flatten]`.
    let is_hint = |old: &Node<'_>| {
        old.find(Kind::Arguments).is_none()
            && (old.key() != "flatten" || !is_convergent(shader, node))
    };
    let old = hint(node).filter(|_| node.kind().is_control()).filter(is_hint)?;
    Some(of_patches(vec![Patch::delete(old.span())]))
}

fn condition(branch: Node<'_>) -> Option<Node<'_>> {
    branch.children().find(|child| child.kind().is_expression()).filter(|_| branch.is(Kind::If))
}

fn both_arms(branch: Node<'_>) -> Option<[Node<'_>; 2]> {
    Vec::from_iter(arms(branch)).try_into().ok().filter(|_| branch.is(Kind::If))
}

/// The statements that do what `statement` does with each of `values` in `place`, under conditions.
/// A declaration is split from its value first.
fn under_conditions(
    shader: &Shader<'_>,
    statement: Node<'_>,
    place: Node<'_>,
    choices: Vec<(Option<Code>, Code)>,
) -> Option<Rewriting> {
    let (mut lines, mut chain) = (Vec::new(), Vec::new());
    let declarator = statement.find(Kind::Declarator);
    if let Some(declarator) = declarator {
        let is_plain = statement.children().len() == 2
            && declarator.children().len() == 1
            && !names_itself(declarator);
        declared_type(shader, declarator).filter(|kind| is_plain && kind.is_nameable())?;
        lines.push(Code::tight(
            &format!("$0 {};", declarator.key()),
            &[&Code::of(statement.find(Kind::Type)?)],
        ));
    }
    for (condition, value) in choices {
        let code = match declarator {
            Some(declarator) => {
                let initial = declarator
                    .find(Kind::Initializer)?
                    .child(0)
                    .filter(|value| !value.is(Kind::List))?;
                Code::tight(
                    &format!("{} = $0;", declarator.key()),
                    &[&Code::patched(initial, vec![value.at(place)])],
                )
            }
            None => Code::patched(statement, vec![value.at(place)]),
        };
        chain.push(
            condition
                .map_or(code.clone(), |condition| Code::tight("if ($0) $1", &[&condition, &code])),
        );
    }
    lines.push(Code::join(chain, "\nelse "));
    replacing_statement(statement, lines)
        .filter(|_| !statement.is(Kind::If) && !is_convergent(shader, statement))
}

/// `f(c ? a : b);` becomes `if (c) f(a); else f(b);`.
pub(super) fn branch_for_choice(
    shader: &Shader<'_>,
    choice: Node<'_>,
    _: &Names,
) -> Option<Rewriting> {
    let kind = exact_type(shader, choice)
        .filter(|_| choice.is(Kind::Ternary) && is_pure(shader, choice))?;
    let [condition, first, second] = Vec::from_iter(choice.children()).try_into().ok()?;
    let place = std::iter::once(choice)
        .chain(choice.ancestors())
        .take_while(|node| unbracketed(*node) == choice)
        .last()?;
    let arm = |value| Code::converted(shader, value, &kind);
    let choices = vec![(Some(Code::of(unbracketed(condition))), arm(first)), (None, arm(second))];
    under_conditions(shader, hoisting_point(shader, choice)?, place, choices)
}

/// `if (c) x = a; else x = b;` becomes `x = c ? a : b;`.
pub(super) fn choice_for_branch(
    shader: &Shader<'_>,
    branch: Node<'_>,
    _: &Names,
) -> Option<Rewriting> {
    fn assignment(arm: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
        let only = if arm.is(Kind::Block) {
            arm.child(0).filter(|_| arm.children().len() == 1)?
        } else {
            arm
        };
        let assignment = only.child(0).filter(|node| {
            only.is(Kind::Effect) && node.is(Kind::Assignment) && node.operator() == "="
        })?;
        assignment.child(0).zip(assignment.child(1))
    }
    let (condition, [first, second]) = (condition(branch)?, both_arms(branch)?.map(assignment));
    let ((target, first), (other, second)) = (first?, second?);
    let kind = exact_type(shader, target)
        .filter(|kind| kind.components().is_some() && is_same_code(target, other))?;
    let is_scalar = exact_type(shader, condition).is_some_and(|kind| kind.is_scalar());
    // Before its 2021 version, HLSL computes both values of `?:`.
    (is_scalar
        && ![first, second].iter().any(|value| indexes_resources(shader, *value))
        && [condition, target, first, second].iter().all(|value| is_pure(shader, *value))
        && !is_convergent(shader, branch))
    .then_some(())?;
    let [first, second] = [first, second].map(|value| Code::converted(shader, value, &kind));
    replacing_statement(
        branch,
        vec![Code::tight(
            "$0 = #1 ? $2 : $3;",
            &[&Code::of(target), &Code::of(condition), &first, &second],
        )],
    )
}

/// `if (c) A else B` becomes `bool t = c; if (t) A if (!t) B`.
pub(super) fn split_branch(
    shader: &Shader<'_>,
    branch: Node<'_>,
    names: &Names,
) -> Option<Rewriting> {
    let (condition, [first, second]) = (condition(branch)?, both_arms(branch)?);
    (branch.parent_is(Kind::Block)
        && branch.find(Kind::Attribute).is_none()
        && !is_convergent(shader, branch))
    .then_some(())?;
    let keyword =
        shader.tree.tokens().get(first.token_range().end).filter(|_| !second.is(Kind::If))?;
    let (name, start) = (names.fresh("condition"), branch.span().start);
    let declaration = Code::tight(&format!("bool {name} = $0;\n"), &[&Code::of(condition)]);
    Some(of_patches(vec![
        Patch { span: start..start, pieces: declaration.pieces },
        Patch::replace(condition.span(), name.clone()),
        Patch::replace(keyword.span(), format!("if (!{name})")),
    ]))
}

/// `if (c) r = a; else r = b; f(r);` becomes `if (c) { r = a; f(r); } else { r = b; f(r); }`.
pub(super) fn sink(shader: &Shader<'_>, statement: Node<'_>, _: &Names) -> Option<Rewriting> {
    let block =
        statement.parent().filter(|block| block.is(Kind::Block) && statement.is(Kind::Effect))?;
    let branch = block.child(statement.position().checked_sub(1)?)?;
    let both = both_arms(branch).filter(|_| !is_convergent(shader, statement))?;
    let mut assigned =
        both[0].subtree().filter(|node| node.is(Kind::Assignment)).filter_map(|node| node.child(0));
    let is_hidden = branch.subtree().any(|node| {
        node.is(Kind::Declarator) && statement.tokens().iter().any(|token| token.text == node.key())
    });
    (assigned.any(|target| mentions(shader, statement, target)) && !is_hidden).then_some(())?;
    let mut patches = vec![Patch::delete(statement.span())];
    for arm in both {
        let (span, code) = match arm.last_child().filter(|_| arm.is(Kind::Block)) {
            Some(last) => {
                (last.span().end..last.span().end, Code::tight("\n$0", &[&Code::of(statement)]))
            }
            None => (arm.span(), Code::tight("{ $0 $1 }", &[&Code::of(arm), &Code::of(statement)])),
        };
        patches.push(Patch { span, pieces: code.pieces });
    }
    let both = branch.span().start..statement.span().end;
    Some(Rewriting { relies_on: vec![both], ..of_patches(patches) })
}

/// `v[i] = a;` becomes `if (i == 0) v[0] = a; else v[1] = a;`, and a read likewise with `?:`.
pub(super) fn branch_on_index(shader: &Shader<'_>, node: Node<'_>, _: &Names) -> Option<Rewriting> {
    let (whole, index) = (node.child(0).filter(|_| node.is(Kind::Index))?, node.child(1)?);
    let (count, literals) =
        extent(shader, whole).filter(|(count, _)| (2..=MAX_COPIES).contains(count))?;
    let scalar = exact_type(shader, index).filter(|kind| {
        kind.is_scalar() && integer(shader, index).is_none() && is_pure(shader, index)
    })?;
    let suffix = match (scalar.scalar_name()?, shader.dialect()) {
        ("uint", Dialect::Glsl) => "u",
        ("int" | "uint", _) => "",
        _ => return None,
    };
    let test = |number: usize| {
        (number + 1 < count)
            .then(|| Code::tight(&format!("#0 == {number}{suffix}"), &[&Code::of(index)]))
    };
    let path = access_path(node);
    let is_number = exact_type(shader, path).is_some_and(|kind| kind.components().is_some());
    if is_number
        && is_only_read(shader, path)
        && is_pure(shader, path)
        && !is_convergent(shader, path)
    {
        let choice = |number: usize| {
            let value = Code::patched(path, vec![Code::text(number.to_string()).at(index)]);
            test(number).map_or(value.clone(), |test| Code::tight("$0 ? $1", &[&test, &value]))
        };
        let chain = Code::fill("$0", TERNARY, &[&Code::join((0..count).map(choice), " : ")]);
        return Some(Rewriting { literals, ..replacing(path, chain)? });
    }
    let choices = (0..count).map(|number| (test(number), Code::text(number.to_string()))).collect();
    Some(Rewriting {
        literals,
        ..under_conditions(shader, hoisting_point(shader, index)?, index, choices)?
    })
}

/// `for (int i = 0; i < 2; i++) f(i);` becomes `f(0); f(1);`.
pub(super) fn unroll(shader: &Shader<'_>, node: Node<'_>, _: &Names) -> Option<Rewriting> {
    let clauses =
        node.find_all(Kind::ForClause).filter(|_| node.is(Kind::For)).map(|clause| clause.child(0));
    let [start, test, step] = Vec::from_iter(clauses.flatten()).try_into().ok()?;
    let [declarator] = Vec::from_iter(start.find_all(Kind::Declarator)).try_into().ok()?;
    let (counter, body) = (shader.symbol(declarator)?, arms(node).last()?);
    let is_counter = |value: Option<Node<'_>>| {
        value.is_some_and(|name| {
            name.is(Kind::Name) && shader.symbol_index(name) == shader.symbol_index(declarator)
        })
    };
    let is_counted = test.is(Kind::Binary)
        && is_counter(test.child(0))
        && step.is(Kind::Unary)
        && step.key() == "++"
        && is_counter(step.child(0));
    let bounds = [declarator.find(Kind::Initializer)?.child(0)?, test.child(1)?].map(unbracketed);
    let first = integer(shader, bounds[0]).filter(|first| is_counted && *first >= 0)?;
    let end = integer(shader, bounds[1])?
        .checked_add(["<", "<="].iter().position(|operator| *operator == test.operator())? as i64)?;
    let suffix = [("int", ""), ("uint", "u")]
        .into_iter()
        .find(|(scalar, _)| declared_type(shader, declarator) == Some(Type::scalar(scalar)))?
        .1;
    let uses: Vec<Node<'_>> = shader
        .uses(counter)
        .filter(|name| !test.contains(*name) && !step.contains(*name))
        .collect();
    let is_regular = uses.iter().all(|name| body.contains(*name) && !changes(shader, *name))
        && hint(node).is_none_or(|old| old.find(Kind::Arguments).is_none());
    let has_exit = body.subtree().any(|inner| {
        inner.is(Kind::Jump) && inner.key() != "discard"
            || inner.is(Kind::Modifier) && inner.key() == "static"
    });
    // A bound that is a macro or a constant may be another number in another permutation.
    let is_literal = bounds.iter().all(|bound| bound.is(Kind::Literal));
    (is_regular && is_literal && !has_exit && (1..=MAX_COPIES as i64).contains(&(end - first)))
        .then_some(())?;
    let only = body
        .child(0)
        .filter(|only| {
            body.is(Kind::Block) && body.children().len() == 1 && !only.is(Kind::Declaration)
        })
        .unwrap_or(body);
    // DXC computes with bare numbers in 64 bits, so a product of those would not wrap as an `int` does.
    let may_wrap = |name: Node<'_>| {
        let is_constant = |outer: &Node<'_>| {
            outer.subtree().all(|inner| {
                matches!(
                    inner.kind(),
                    Kind::Literal | Kind::Parenthesis | Kind::Unary | Kind::Binary
                ) || is_counter(Some(inner))
            })
        };
        name.ancestors()
            .take_while(is_constant)
            .any(|outer| outer.is(Kind::Binary) && matches!(outer.operator(), "*" | "<<"))
    };
    let pass = |number: i64| {
        let literal = Code::text(format!("{number}{suffix}"));
        let value = |name: &Node<'_>| match suffix.is_empty()
            && shader.dialect() == Dialect::Hlsl
            && may_wrap(*name)
        {
            true => literal.cast(Dialect::Hlsl, &Type::scalar("int")).at(*name),
            false => literal.clone().at(*name),
        };
        Code::patched(only, uses.iter().map(value).collect())
    };
    Some(Rewriting {
        literals: bounds.iter().map(|bound| bound.span().start).collect(),
        ..replacing_statement(node, (first..end).map(pass).collect())?
    })
}
