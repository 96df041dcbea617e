//! Finds what the entry points do not reach. A compiler treats dead code differently from live
//! code, so a trigger that has fallen out of reach may show another bug.

use rustc_hash::FxHashMap;

use super::calls::{callees, parameter_types};
use super::entry::entry_points;
use super::{Findings, Rule};
use crate::hlsl::program::{Role, Symbol, owner_of};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};

/// Follows names from item to item. An item is a function, a global, a typedef, or any other
/// declaration at file level, without the items inside it.
struct Walk<'a, 't> {
    shader: &'a Shader<'t>,
    /// For each node, the id of the innermost item that it is, or is in.
    items: Vec<usize>,
    /// The symbols that each directive, string or opaque node spells, by the node's id.
    mentioned: FxHashMap<usize, Vec<&'a Symbol<'t>>>,
    /// For each item's id, whether the walk has come to it.
    is_visited: Vec<bool>,
}

fn is_at_file_level(node: Node<'_>) -> bool {
    node.parent().is_some_and(|parent| {
        parent.is(Kind::Root) || parent.is(Kind::Members) && parent.parent_is(Kind::Namespace)
    })
}

fn is_item(shader: &Shader<'_>, node: Node<'_>) -> bool {
    match node.kind() {
        Kind::Function if shader.symbol(node).is_some() => true,
        Kind::Declarator => node.parent().is_some_and(is_at_file_level),
        kind => kind == Kind::Root || is_at_file_level(node),
    }
}

/// Whether an item takes effect without being named, as an operator or an extension does.
fn is_implicit(shader: &Shader<'_>, item: Node<'_>) -> bool {
    match item.kind() {
        Kind::Function => shader.symbol(item).is_none(),
        kind => matches!(kind, Kind::Directive | Kind::Opaque | Kind::Using | Kind::Extension),
    }
}

impl<'a, 't> Walk<'a, 't> {
    fn new(shader: &'a Shader<'t>) -> Self {
        let mut items = vec![0; shader.tree.root().id() + 1];
        for node in shader.tree.nodes().rev() {
            let parent = node.parent().filter(|_| !is_item(shader, node));
            items[node.id()] = parent.map_or(node.id(), |parent| items[parent.id()]);
        }
        let mut mentioned: FxHashMap<usize, Vec<_>> = FxHashMap::default();
        for symbol in &shader.symbols {
            symbol.mentions.iter().for_each(|&id| mentioned.entry(id).or_default().push(symbol));
        }
        Walk { shader, is_visited: vec![false; items.len()], items, mentioned }
    }

    fn visit(&mut self, starts: impl Iterator<Item = Node<'a>>) {
        let shader = self.shader;
        let mut pending: Vec<usize> = starts.map(Node::id).collect();
        while let Some(id) = pending.pop() {
            let item = shader.tree.node(self.items[id]);
            if std::mem::replace(&mut self.is_visited[item.id()], true) {
                continue;
            }
            pending.extend(item.parent().map(Node::id));
            for node in item.subtree().filter(|node| self.items[node.id()] == item.id()) {
                let mentioned = self.mentioned.get(&node.id()).into_iter().flatten();
                pending.extend(mentioned.flat_map(|symbol| &symbol.declarations));
                let is_use = matches!(node.kind(), Kind::Name | Kind::Member);
                let call = node.parent().filter(|parent| parent.is(Kind::Call));
                match (shader.symbol(node).filter(|_| is_use), call) {
                    (Some(symbol), Some(call)) => pending.extend(callees(shader, symbol, call)),
                    (Some(symbol), None) => pending.extend(&symbol.declarations),
                    (None, _) => {}
                }
            }
        }
    }

    fn has_visited(&self, node: Node<'_>) -> bool {
        self.is_visited[self.items[node.id()]]
    }
}

/// Notes each declaration that no entry point reaches, and whether any function still needs it.
/// Returns for each node whether it is live. All are, in a shader without entry or export.
pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) -> Vec<bool> {
    let functions = || shader.tree.all(Kind::Function);
    let exports = functions().filter(|function| function.has_modifier("export"));
    let entries: Vec<Node> = exports.chain(entry_points(shader)).collect();
    if entries.is_empty() {
        return vec![true; shader.tree.root().id() + 1];
    }
    let mut walk = Walk::new(shader);
    let implicit =
        shader.tree.nodes().filter(|node| is_at_file_level(*node) && is_implicit(shader, *node));
    walk.visit(entries.into_iter().chain(implicit));
    let is_live: Vec<bool> = shader.tree.nodes().map(|node| walk.has_visited(node)).collect();
    walk.visit(functions());
    for symbol in &shader.symbols {
        let declarations = symbol.declarations.iter().map(|&id| shader.tree.node(id));
        for declaration in declarations.clone() {
            let owner = owner_of(declaration).map_or("", Node::key);
            let subject = match symbol.role {
                Role::Function if is_live[declaration.id()] => continue,
                Role::Function if declarations.clone().any(|overload| is_live[overload.id()]) => {
                    format!("{owner}::{}{:?}", symbol.name, parameter_types(shader, declaration))
                }
                Role::Function => format!("{owner}::{}", symbol.name),
                Role::Global | Role::Buffer | Role::Record | Role::Typedef
                    if !is_live[declaration.id()] =>
                {
                    findings.add(Rule::OnlyInDeadCode, symbol.name, declaration);
                    if walk.has_visited(declaration) {
                        continue;
                    }
                    symbol.name.to_owned()
                }
                _ => continue,
            };
            findings.add(Rule::Unreached, subject, declaration);
        }
    }
    is_live
}
