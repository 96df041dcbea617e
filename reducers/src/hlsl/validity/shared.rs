//! Finds reads of groupshared memory, and of static resources, that no store comes before. It
//! follows the entry point into its calls, in the order of the text.

use std::collections::{HashMap, HashSet};

use super::calls::Direction;
use super::entry::entry_points;
use super::writes::{goes_through_resource, is_target};
use super::{Findings, Rule, constants};
use crate::hlsl::Dialect;
use crate::hlsl::program::{Role, Symbol};
use crate::hlsl::shader::{Shader, access_path};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// Calls deeper than this are not followed.
const MAX_DEPTH: usize = 200;

/// One step from a variable towards the part that is meant.
#[derive(PartialEq, Eq, Hash)]
enum Step<'a> {
    Field(&'a str),
    Element(i64),
    /// A varying index or a swizzle.
    Any,
}

struct Walk<'a, 't> {
    shader: &'a Shader<'t>,
    findings: &'a mut Findings,
    /// For each variable that starts with no value, the parts that have been stored to.
    stores: HashMap<usize, HashSet<Vec<Step<'a>>>>,
    visited: HashSet<usize>,
}

/// Whether a global holds nothing until the shader stores to it.
pub(in crate::hlsl) fn starts_unset(shader: &Shader<'_>, symbol: &Symbol<'_>) -> bool {
    let declarator = shader.declaration(symbol);
    let has = |word| declarator.parent().is_some_and(|it| it.has_modifier(word));
    let mut parts = std::iter::successors(Some(shader.type_of(declarator)), |kind| match kind {
        Type::Array(element) => Some(element),
        _ => None,
    });
    symbol.role == Role::Global
        && declarator.find(Kind::Initializer).is_none()
        && (has(if shader.dialect() == Dialect::Glsl { "shared" } else { "groupshared" })
            || has("static") && parts.any(|kind| matches!(kind, Type::Object(..))))
}

pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) {
    let unset = shader.symbols.iter().enumerate().filter(|(_, it)| starts_unset(shader, it));
    let stores: HashMap<_, _> = unset.map(|(index, _)| (index, HashSet::new())).collect();
    if !stores.is_empty() {
        let mut walk = Walk { shader, findings, stores, visited: HashSet::new() };
        entry_points(shader).into_iter().for_each(|entry| walk.function(entry, 0));
    }
}

impl<'a> Walk<'a, '_> {
    /// Nodes come children first, so a store or a call is met after its operands.
    fn function(&mut self, function: Node<'a>, depth: usize) {
        if depth > MAX_DEPTH || !self.visited.insert(function.id()) {
            return;
        }
        let shader = self.shader;
        let mut pending: Vec<(Node, Node)> = Vec::new();
        for node in function.subtree() {
            if let Some(symbol) = node.child(0).filter(|_| node.is(Kind::Call))
                && let Some(symbol) = shader.symbol(symbol).filter(|it| it.role == Role::Function)
            {
                let callees = symbol.declarations.iter().map(|&id| shader.tree.node(id));
                callees.for_each(|callee| self.function(callee, depth + 1));
            }
            while let Some((_, name)) = pending.pop_if(|(store, _)| *store == node) {
                let steps = self.steps(name);
                let stores = shader.symbol_index(name).and_then(|it| self.stores.get_mut(&it));
                stores.map(|stores| stores.insert(steps));
            }
            let stores = shader.symbol_index(node).and_then(|it| self.stores.get(&it));
            let Some(stores) = stores.filter(|_| node.is(Kind::Name)) else { continue };
            let (path, steps) = (access_path(node), self.steps(node));
            let is_store = is_target(shader, node) && !goes_through_resource(shader, node);
            let is_replaced = Direction::of_argument(shader, path) == Direction::Out
                || path.parent().is_some_and(|it| it.is(Kind::Assignment) && it.key() == "=");
            if !(is_store && is_replaced || stores.iter().any(|store| overlap(store, &steps))) {
                let declarator = shader.symbol(node).map_or(node, |it| shader.declaration(it));
                self.findings.add(Rule::Uninitialised, node.key(), declarator);
            }
            let store = path.ancestors().find(|outer| !outer.is(Kind::Arguments));
            pending.extend(store.filter(|_| is_store).map(|store| (store, node)));
        }
    }

    fn steps(&self, name: Node<'a>) -> Vec<Step<'a>> {
        let path = access_path(name);
        let step = |access: Node<'a>| match access.child(1) {
            Some(index) if access.is(Kind::Index) => {
                constants::integer(self.shader, index).map_or(Step::Any, Step::Element)
            }
            _ if self.shader.symbol(access).is_some() => Step::Field(access.key()),
            _ => Step::Any,
        };
        name.ancestors().take_while(|access| path.contains(*access)).map(step).collect()
    }
}

/// Whether two parts of one variable may have a scalar in common.
fn overlap(one: &[Step<'_>], other: &[Step<'_>]) -> bool {
    one.iter().zip(other).all(|(one, other)| one == other || [one, other].contains(&&Step::Any))
}
