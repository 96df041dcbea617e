//! Gives variables less to say: no initialiser, one for two, or a cheaper place to be declared.

use super::expressions::new_parameter;
use super::reach::unit_of;
use crate::edit::{Edit, Patch};
use crate::hlsl::program::Role;
use crate::hlsl::rewrite::{cut, edit_of, inside, remove, write};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};

/// Pairs of variables are tried up to this many tokens.
const PAIR_LIMIT: usize = 400;
const MERGE_CHOICES: usize = 2;

pub(super) fn initializer(shader: &Shader<'_>) -> Vec<Edit> {
    let removal = |(_, declarator): (_, Node)| {
        let mut patches = vec![cut(declarator.find(Kind::Initializer)?.span())];
        let constness =
            declarator.parent()?.find_all(Kind::Modifier).filter(|it| it.key() == "const");
        patches.extend(constness.map(|it| cut(it.span())));
        Some(edit_of(declarator, (), patches))
    };
    shader.variables().filter_map(removal).collect()
}

/// Lets one variable do the work of two.
pub(super) fn merge(shader: &Shader<'_>) -> Vec<Edit> {
    let variables: Vec<_> = shader.variables().filter(|_| shader.is_within(PAIR_LIMIT)).collect();
    let mut edits = Vec::new();
    for &(symbol, declarator) in variables.iter().filter(|(it, _)| !it.uses.is_empty()) {
        let partners = variables.iter().rev().filter(|(other, its)| {
            let reaches = match symbol.role {
                Role::Field => {
                    other.role == Role::Field
                        && its.enclosing(Kind::Record) == declarator.enclosing(Kind::Record)
                }
                _ => shader.uses(symbol).all(|it| shader.is_visible(other, it)),
            };
            *its != declarator
                && reaches
                && shader.type_of(*its).converts_to(shader.type_of(declarator))
        });
        for (other, _) in partners.take(MERGE_CHOICES) {
            let mut patches: Vec<Patch> =
                shader.uses(symbol).map(|it| write(it.key_span(), other.name)).collect();
            let statement =
                declarator.parent().filter(|it| it.find_all(Kind::Declarator).count() == 1);
            match statement.filter(|_| {
                symbol.role == Role::Local && declarator.find(Kind::Initializer).is_some()
            }) {
                Some(statement) => patches
                    .push(write(statement.span().start..declarator.key_span().end, other.name)),
                None if symbol.role == Role::Parameter => {
                    patches.extend(super::functions::without_parameter(
                        shader,
                        declarator.parent().unwrap_or(declarator),
                    ))
                }
                None => patches.push(remove(declarator)),
            }
            edits.push(edit_of(declarator, other.name, patches));
        }
    }
    // `int a; int b;` becomes `int a, b;`.
    for first in shader
        .tree
        .all(Kind::Declaration)
        .filter(|it| shader.is_within(PAIR_LIMIT / 4) && it.key() == ";")
    {
        let next = first.parent().and_then(|it| it.child(first.position() + 1));
        let Some(next) = next.filter(|_| first.find(Kind::Declarator).is_some()) else { continue };
        let same_type = |it: Node| {
            it.find(Kind::Type).map(Node::text) == first.find(Kind::Type).map(Node::text)
        };
        if let Some(declarator) = next.find(Kind::Declarator).filter(|_| same_type(next)) {
            edits.push(
                edit_of(
                    first,
                    ",",
                    vec![write(first.key_span().start..declarator.span().start, ",")],
                )
                .odds(4.0),
            );
        }
    }
    edits
}

/// `int a; a = 1;` becomes `int a = 1;`. If that was its only use, it must not go as an orphan.
pub(super) fn first_store(shader: &Shader<'_>) -> Vec<Edit> {
    let edit = |first: Node<'_>| {
        let own = first.find_all(Kind::Declarator).last().filter(|_| first.key() == ";")?;
        let next = first.parent()?.child(first.position() + 1)?;
        let store = next.child(0).filter(|it| it.is(Kind::Assignment) && it.key() == "=")?;
        let patch = cut(first.key_span().start..store.key_span().start);
        (store.child(0)?.text() == own.text()).then(|| edit_of(first, (), vec![patch]))
    };
    let declarations = shader.tree.all(Kind::Declaration);
    declarations.filter(|_| shader.is_within(PAIR_LIMIT / 4)).filter_map(edit).collect()
}

/// Moves a variable to where it is shorter to declare: a parameter needs no semicolon, a global no
/// semantic, and a local no storage class.
pub(super) fn relocate(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (symbol, declarator) in
        shader.variables().filter(|(it, _)| it.role != Role::Field && shader.is_within(PAIR_LIMIT))
    {
        let mut users = shader.uses(symbol).map(|it| it.enclosing(Kind::Function));
        let Some(function) =
            users.next().flatten().filter(|&first| users.all(|it| it == Some(first)))
        else {
            continue;
        };
        let Some((holder, kind)) =
            declarator.parent().and_then(|it| Some((it, it.find(Kind::Type)?)))
        else {
            continue;
        };
        let sizes: String = declarator.find_all(Kind::Dimension).map(Node::text).collect();
        let bare = format!("{} {}{sizes}", kind.text(), symbol.name);
        let removal = match symbol.role {
            Role::Parameter => super::functions::without_parameter(shader, holder),
            _ => vec![remove(declarator)],
        };
        let mut offer = |variant: &str, patch: Patch| {
            edits.push(edit_of(declarator, variant, [removal.clone(), vec![patch]].concat()))
        };
        let start = unit_of(function).unwrap_or(function).span().start;
        if symbol.role != Role::Parameter
            && let Some(patch) = new_parameter(shader, function, &bare)
        {
            offer("parameter", patch);
        }
        if symbol.role != Role::Global {
            offer("global", write(start..start, format!("{bare};")));
        }
        if symbol.role != Role::Local
            && let Some(start) = function.find(Kind::Block).map(|it| inside(it).start)
        {
            offer("local", write(start..start, format!("{bare};")));
        }
    }
    edits
}
