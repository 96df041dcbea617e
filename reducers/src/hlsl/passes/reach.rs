//! The big bets: keep only what one function reaches, or what one statement depends on.

use std::collections::{HashMap, HashSet};

use crate::edit::{Edit, Patch};
use crate::hlsl::Dialect;
use crate::hlsl::orphans::is_output_argument;
use crate::hlsl::program::Role;
use crate::hlsl::rewrite::{cut, edit_of, inside, remove, write};
use crate::hlsl::shader::{Shader, access_path, is_written};
use crate::hlsl::tree::{Kind, Node};

/// With more functions than this, only the one that the crash names is tried alone.
const MAX_FOCUS: usize = 48;
/// A function is sliced for at most this many of its outputs, the last first.
const MAX_SLICES: usize = 6;

/// Whether a node is declared outside functions and structs.
fn is_unit(node: Node<'_>) -> bool {
    node.parent().is_some_and(|parent| {
        parent.is(Kind::Root) || parent.is(Kind::Members) && parent.parent_is(Kind::Namespace)
    }) && !node.is(Kind::Namespace)
}

/// Whether a node is a GLSL setting, such as `precision highp float;` or `layout(triangles) in;`.
fn is_setting(node: Node<'_>) -> bool {
    node.dialect() == Dialect::Glsl
        && node.is(Kind::Declaration)
        && node.subtree().all(|it| !matches!(it.kind(), Kind::Declarator | Kind::Record))
}

pub(super) fn unit_of(node: Node<'_>) -> Option<Node<'_>> {
    std::iter::once(node).chain(node.holders()).find(|it| is_unit(*it))
}

/// The declarations at file level, and which of them each one needs.
pub(super) struct Units<'a> {
    all: Vec<Node<'a>>,
    needs: HashMap<usize, Vec<usize>>,
}

impl<'a> Units<'a> {
    pub(super) fn new(shader: &'a Shader<'_>) -> Self {
        let unit = |id: &usize| unit_of(shader.tree.node(*id)).map(Node::id);
        let mut needs: HashMap<usize, Vec<usize>> = HashMap::new();
        for symbol in
            shader.symbols.iter().filter(|it| !matches!(it.role, Role::Local | Role::Parameter))
        {
            let homes: Vec<usize> = symbol.declarations.iter().filter_map(unit).collect();
            let mut users: Vec<usize> =
                symbol.uses.iter().chain(&symbol.mentions).filter_map(unit).collect();
            users.dedup();
            for user in users {
                needs.entry(user).or_default().extend(&homes);
            }
        }
        // Nothing names an extension. It goes with the types that it is about.
        let extends = |it: &Node| {
            it.is(Kind::Extension) || it.is(Kind::Function) && it.key() == "__func_extension"
        };
        for extension in shader.tree.nodes().filter(extends) {
            let head =
                extension.children().filter(|it| !matches!(it.kind(), Kind::Members | Kind::Block));
            for symbol in head.flat_map(|it| shader.used_in(it)) {
                for home in symbol.declarations.iter().filter_map(unit) {
                    needs.entry(home).or_default().extend(unit(&extension.id()));
                }
            }
        }
        Units { all: shader.tree.nodes().filter(|node| is_unit(*node)).collect(), needs }
    }

    /// Removes all that `roots` do not need, apart from `spared`, directives and unparsed text.
    pub(super) fn keep(&self, roots: &[Node<'a>], spared: Option<Node<'a>>) -> Vec<Patch> {
        let always = self.all.iter().filter(|it| {
            matches!(it.kind(), Kind::Directive | Kind::Opaque | Kind::Using | Kind::Import)
                || is_setting(**it)
        });
        let mut pending: Vec<usize> = roots.iter().chain(always).map(|it| it.id()).collect();
        let mut kept: HashSet<usize> = spared.map(Node::id).into_iter().collect();
        while let Some(unit) = pending.pop() {
            if kept.insert(unit) {
                pending.extend(self.needs.get(&unit).into_iter().flatten());
            }
        }
        let runs = self.all.chunk_by(|a, b| {
            kept.contains(&a.id()) == kept.contains(&b.id()) && a.parent() == b.parent()
        });
        let dropped = runs.filter(|run| !kept.contains(&run[0].id()));
        dropped.map(|run| cut(run[0].span().start..run[run.len() - 1].span().end)).collect()
    }
}

pub(super) fn unreachable(shader: &Shader<'_>) -> Vec<Edit> {
    let is_root = |function: &Node| {
        shader.is_entry(*function)
            || shader.hints.entry.is_none()
                && (function.has_modifier("export")
                    || function.find_all(Kind::Attribute).any(|it| it.key() == "shader"))
    };
    let roots: Vec<Node> =
        shader.tree.all(Kind::Function).filter(is_root).filter_map(unit_of).collect();
    let Some(&root) = roots.first() else { return Vec::new() };
    vec![edit_of(root, (), Units::new(shader).keep(&roots, None))]
}

/// The patches of `unreachable`, if they remove a function.
pub(in crate::hlsl) fn dead_code(shader: &Shader<'_>) -> Vec<Patch> {
    let patches: Vec<Patch> =
        unreachable(shader).into_iter().flat_map(|edit| edit.patches).collect();
    let is_removed = |(function, _): (Node, Node)| {
        let at = function.span().start;
        let next = patches.partition_point(|patch| patch.span.end <= at);
        patches.get(next).is_some_and(|patch| patch.span.contains(&at))
    };
    if shader.functions().any(is_removed) { patches } else { Vec::new() }
}

/// Keeps one function: as it is, exported so that it is still compiled, as the entry point, or as
/// all that the entry point calls.
pub(super) fn focus(shader: &Shader<'_>) -> Vec<Edit> {
    let functions: Vec<Node> =
        shader.functions().map(|(it, _)| it).filter(|it| is_unit(*it)).collect();
    let entry = functions.iter().find(|it| shader.is_entry(**it));
    let units = Units::new(shader);
    let mut edits = Vec::new();
    for &function in functions.iter().filter(|it| !shader.is_entry(**it)) {
        if functions.len() > MAX_FOCUS && !shader.is_blamed(function) {
            continue;
        }
        let odds =
            if shader.is_blamed(function) { 8.0 } else { 2.0 / (functions.len() as f64 + 1.0) };
        let alone = units.keep(&[function], None);
        if alone.is_empty() {
            continue;
        }
        let with = |more: Vec<Patch>| [alone.clone(), more].concat();
        let start =
            function.children().find(|it| !it.is(Kind::Attribute)).unwrap_or(function).span().start;
        edits.push(edit_of(function, "alone", alone.clone()).odds(odds));
        let is_plain =
            function.find(Kind::Modifier).or(function.find(Kind::TemplateHead)).is_none();
        if let Some(export) = shader.dialect().export().filter(|_| is_plain) {
            edits.push(
                edit_of(function, export, with(vec![write(start..start, export)])).odds(odds),
            );
        }
        if let Some(entry) = entry {
            let mut promotion: Vec<Patch> =
                entry.find_all(Kind::Attribute).map(|it| write(start..start, it.span())).collect();
            promotion.push(write(function.key_span(), entry.key_span()));
            edits.push(edit_of(function, "entry", with(promotion)).odds(odds / 2.0));
            if let Some(body) = entry.find(Kind::Block) {
                let call = write(inside(body), lone_call(shader, function));
                // The entry point's head may name structs.
                let head = entry.children().filter(|child| *child != body);
                let named = head.flat_map(|child| shader.used_in(child));
                let homes = named.filter_map(|symbol| unit_of(shader.declaration(symbol)));
                let roots: Vec<Node> = homes.chain([function]).collect();
                let patches = [units.keep(&roots, Some(*entry)), vec![call]].concat();
                edits.push(edit_of(function, "called", patches).odds(odds));
            }
        }
    }
    edits
}

/// Statements that call a function on new variables.
fn lone_call(shader: &Shader<'_>, function: Node<'_>) -> String {
    let (mut statements, mut names) = (String::new(), Vec::new());
    for parameter in function.operands() {
        let (Some(kind), Some(declarator)) =
            (parameter.find(Kind::Type), parameter.find(Kind::Declarator))
        else {
            continue;
        };
        let sizes: String = declarator.find_all(Kind::Dimension).map(Node::text).collect();
        let name = shader.fresh_name(declarator);
        statements += &format!("{} {name}{sizes}; ", kind.text());
        names.push(name);
    }
    format!("{statements}{}({});", function.key(), names.join(", "))
}

/// Keeps one output of a function, and the statements that feed it.
pub(super) fn slice(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (_, body) in shader.functions() {
        let is_leaf = |it: &Node| {
            matches!(it.kind(), Kind::Effect | Kind::Declaration | Kind::Return)
                && !it.parent_is(Kind::ForClause)
        };
        let leaves: Vec<Node> = body.subtree().filter(is_leaf).collect();
        let stores: Vec<Vec<usize>> = leaves.iter().map(|leaf| stored_by(shader, *leaf)).collect();
        let is_output =
            |&index: &usize| stores[index].iter().all(|&it| shader.symbols[it].role != Role::Local);
        for output in (0..leaves.len()).rev().filter(is_output).take(MAX_SLICES) {
            let mut wanted = HashSet::new();
            let mut kept = HashSet::new();
            for index in (0..=output).rev() {
                if index == output || stores[index].iter().any(|it| wanted.contains(it)) {
                    let guards = leaves[index]
                        .ancestors()
                        .take_while(|it| body.contains(*it))
                        .filter(|it| it.kind().is_control());
                    let guards: Vec<Node> = guards.collect();
                    let headers = guards
                        .iter()
                        .flat_map(|it| it.children())
                        .filter(|it| it.kind().is_expression() || it.is(Kind::ForClause));
                    let read = headers.chain([leaves[index]]).flat_map(Node::subtree);
                    wanted.extend(read.filter_map(|it| shader.symbol_index(it)));
                    kept.extend(guards.iter().chain([&leaves[index]]).map(|it| it.id()));
                }
            }
            let goes =
                |it: &Node| (is_leaf(it) || it.kind().is_control()) && !kept.contains(&it.id());
            let is_result = |it: &Node| it.is(Kind::Return) && it.parent() == Some(body);
            let outermost =
                |it: &Node| !it.ancestors().take_while(|it| body.contains(*it)).any(|it| goes(&it));
            let patches: Vec<Patch> = body
                .subtree()
                .filter(goes)
                .filter(|it| !is_result(it))
                .filter(outermost)
                .map(remove)
                .collect();
            if patches.len() > 2 {
                edits.push(edit_of(leaves[output], (), patches));
            }
        }
    }
    edits
}

/// The variables that a statement declares or stores to.
fn stored_by(shader: &Shader<'_>, statement: Node<'_>) -> Vec<usize> {
    let stores = |it: &Node| {
        it.is(Kind::Declarator)
            || it.is(Kind::Name)
                && (is_written(*it) || is_output_argument(shader, access_path(*it)))
    };
    statement.subtree().filter(stores).filter_map(|it| shader.symbol_index(it)).collect()
}
