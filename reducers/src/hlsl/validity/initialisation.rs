//! Finds reads of variables that hold nothing yet, outputs that are left unwritten, and functions
//! that can end without a result. It follows each field, component and element of a short array.

use std::collections::HashMap;

use super::calls::Direction;
use super::control::{condition, is_loop};
use super::conversions::swizzle;
use super::layout::Layout;
use super::writes::{goes_through_resource, is_target};
use super::{Findings, Rule, constants};
use crate::hlsl::Dialect;
use crate::hlsl::program::Role;
use crate::hlsl::shader::{Shader, access_path, arms};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// One bit for each scalar of a variable.
type Mask = u128;
/// The elements of a longer array share their bits.
const MAX_ELEMENTS: usize = 8;

/// For each variable, the scalars that some path to here leaves unwritten. `None` if no path
/// leads here.
type Unwritten = Option<HashMap<usize, Mask>>;

pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) {
    for (function, body) in shader.functions() {
        let mut walk = Walk {
            shader,
            findings,
            variables: HashMap::new(),
            outputs: Vec::new(),
            unwritten: Some(HashMap::new()),
            at_breaks: Vec::new(),
        };
        let mut mesh_outputs = Vec::new();
        for parameter in function
            .operands()
            .filter(|parameter| Direction::of_parameter(*parameter) == Direction::Out)
        {
            let Some(declarator) = parameter.find(Kind::Declarator) else {
                walk.findings.add(Rule::Uninitialised, "a nameless output", parameter);
                continue;
            };
            let is_mesh = ["vertices", "primitives", "indices"]
                .iter()
                .any(|word| parameter.has_modifier(word));
            walk.declare(declarator);
            (if is_mesh { &mut mesh_outputs } else { &mut walk.outputs })
                .extend(shader.symbol_index(declarator));
        }
        walk.statement(body);
        if walk.unwritten.is_some() && !shader.returns_void(function) {
            walk.findings.add(Rule::MissingReturn, function.key(), function);
        }
        walk.leave();
        // Each thread of a mesh shader writes only some elements.
        for symbol in mesh_outputs {
            if let Some(Variable { layout: Layout::Array(_, element), never_written }) =
                walk.variables.get(&symbol)
                && never_written & ones(width(element)) != 0
            {
                let declarator = shader.declaration(&shader.symbols[symbol]);
                walk.findings.add(
                    Rule::Semantic,
                    format!("{} is unwritten", declarator.key()),
                    declarator,
                );
            }
        }
    }
    for (symbol, declarator) in shader.variables() {
        let is_shared = declarator.parent().is_some_and(|it| it.has_modifier("groupshared"));
        // In GLSL, a global with no qualifier is private to the invocation.
        let is_private = shader.dialect() == Dialect::Glsl
            && declarator.find(Kind::Initializer).is_none()
            && declarator.parent().is_some_and(|it| {
                it.parent_is(Kind::Root)
                    && it.find(Kind::Modifier).is_none()
                    && it.find(Kind::Type).is_some_and(|it| shader.type_of(it).is_nameable())
            });
        if (is_shared || is_private)
            && !symbol.uses.is_empty()
            && !shader.uses(symbol).any(|name| is_target(shader, name))
        {
            findings.add(Rule::Uninitialised, symbol.name, declarator);
        }
    }
}

struct Variable<'a> {
    layout: Layout<'a>,
    /// The scalars that nothing so far has written, on any path.
    never_written: Mask,
}

struct Walk<'a, 't> {
    shader: &'a Shader<'t>,
    findings: &'a mut Findings,
    /// The variables that start with no value, by symbol.
    variables: HashMap<usize, Variable<'a>>,
    outputs: Vec<usize>,
    unwritten: Unwritten,
    /// For each loop or switch around here, the state that its `break`s bring together.
    at_breaks: Vec<Unwritten>,
}

fn join(one: Unwritten, other: Unwritten) -> Unwritten {
    let (mut one, other) = match (one, other) {
        (Some(one), Some(other)) => (one, other),
        (one, other) => return one.or(other),
    };
    other.into_iter().for_each(|(symbol, mask)| *one.entry(symbol).or_default() |= mask);
    Some(one)
}

fn width(layout: &Layout<'_>) -> usize {
    match layout {
        Layout::Opaque => 1,
        Layout::Components(count) => *count,
        Layout::Array(length, element) => slots(*length).saturating_mul(width(element)),
        Layout::Record(fields) => {
            fields.iter().fold(0, |sum, (_, field)| sum.saturating_add(width(field)))
        }
    }
}

fn slots(length: Option<usize>) -> usize {
    length.filter(|length| (1..=MAX_ELEMENTS).contains(length)).unwrap_or(1)
}

fn ones(count: usize) -> Mask {
    (1 << count) - 1
}

impl<'a> Walk<'a, '_> {
    fn declare(&mut self, declarator: Node<'a>) {
        let Some(symbol) = self.shader.symbol_index(declarator) else { return };
        let layout = Some(Layout::of_variable(self.shader, declarator));
        let layout =
            layout.filter(|layout| width(layout) < Mask::BITS as usize).unwrap_or(Layout::Opaque);
        let all = ones(width(&layout));
        self.variables.insert(symbol, Variable { layout, never_written: all });
        if let Some(unwritten) = &mut self.unwritten {
            unwritten.insert(symbol, all);
        }
    }

    fn statement(&mut self, node: Node<'a>) {
        match node.kind() {
            Kind::Block | Kind::ForClause | Kind::Compound if node.key() != "defer" => {
                node.children().for_each(|child| self.statement(child))
            }
            Kind::Declaration => {
                node.find_all(Kind::Declarator).for_each(|it| self.local(node, it))
            }
            Kind::If => {
                condition(node).into_iter().for_each(|test| self.expression(test));
                let (mut arms, mut skipped) = (arms(node), self.unwritten.clone());
                arms.next().into_iter().for_each(|arm| self.statement(arm));
                std::mem::swap(&mut self.unwritten, &mut skipped);
                arms.for_each(|arm| self.statement(arm));
                self.unwritten = join(self.unwritten.take(), skipped);
            }
            _ if is_loop(node) => self.repetition(node),
            Kind::Switch => self.switch(node),
            Kind::Return => {
                self.expression(node);
                self.leave();
            }
            // Unlike in GLSL, a pixel goes on after `discard`.
            Kind::Jump if node.key() == "discard" && node.dialect() != Dialect::Glsl => {}
            Kind::Jump => {
                let state = self.unwritten.take();
                if let Some(at_break) = self.at_breaks.last_mut() {
                    *at_break = join(at_break.take(), state);
                }
            }
            Kind::Function | Kind::Compound => {}
            _ => self.expression(node),
        }
    }

    fn local(&mut self, declaration: Node<'a>, declarator: Node<'a>) {
        let starts_ready = declaration.has_modifier("static")
            || declaration.has_modifier("typedef")
            || matches!(self.shader.type_of(declarator), Type::Object("RayQuery", _));
        if starts_ready {
            return;
        }
        self.declare(declarator);
        if let Some(value) = declarator.find(Kind::Initializer) {
            self.expression(value);
            if let Some(symbol) = self.shader.symbol_index(declarator) {
                self.variables.remove(&symbol);
                if let Some(unwritten) = &mut self.unwritten {
                    unwritten.remove(&symbol);
                }
            }
        }
    }

    fn repetition(&mut self, node: Node<'a>) {
        let clauses: Vec<Node> = node.find_all(Kind::ForClause).collect();
        clauses.first().into_iter().for_each(|start| self.statement(*start));
        let mut skipped = None;
        if let Some(test) = condition(node).filter(|_| !node.is(Kind::Do)) {
            self.expression(test);
            skipped = self.unwritten.clone();
        }
        self.at_breaks.push(None);
        arms(node).for_each(|body| self.statement(body));
        self.unwritten = join(self.unwritten.take(), self.at_breaks.pop().flatten());
        let last = if node.is(Kind::Do) { condition(node) } else { clauses.get(2).copied() };
        last.into_iter().for_each(|step| self.expression(step));
        self.unwritten = join(self.unwritten.take(), skipped);
    }

    fn switch(&mut self, node: Node<'a>) {
        condition(node).into_iter().for_each(|value| self.expression(value));
        let (before, mut has_default) = (self.unwritten.take(), false);
        self.at_breaks.push(None);
        for statement in arms(node).flat_map(Node::children) {
            if statement.is(Kind::Label) {
                has_default |= statement.key() == "default";
                self.unwritten = join(self.unwritten.take(), before.clone());
            } else {
                self.statement(statement);
            }
        }
        let ends = join(self.unwritten.take(), self.at_breaks.pop().flatten());
        self.unwritten = join(ends, before.filter(|_| !has_default));
    }

    /// Leaves the function, whereupon the caller reads the outputs.
    fn leave(&mut self) {
        for symbol in self.outputs.clone() {
            self.read(symbol, Mask::MAX);
        }
        self.unwritten = None;
    }

    /// Walks an expression, taking all its reads to come before its writes.
    fn expression(&mut self, expression: Node<'a>) {
        let mut writes = Vec::new();
        for name in expression.subtree().filter(|node| node.is(Kind::Name)) {
            let Some(symbol) = self.shader.symbol_index(name) else { continue };
            let Some(variable) = self.variables.get(&symbol) else { continue };
            let (mask, path) = (self.select(&variable.layout, name), access_path(name));
            let is_assigned = path.position() == 0
                && path
                    .parent()
                    .is_some_and(|store| store.is(Kind::Assignment) && store.operator() == "=");
            let is_store = is_assigned
                || Direction::of_argument(self.shader, path) == Direction::Out
                || self.is_setter(path);
            if is_store && !goes_through_resource(self.shader, name) {
                writes.push((symbol, mask));
            } else {
                self.read(symbol, mask);
            }
        }
        for (symbol, mask) in writes {
            self.variables.entry(symbol).and_modify(|variable| variable.never_written &= !mask);
            if let Some(state) = &mut self.unwritten
                && let Some(unwritten) = state.remove(&symbol)
                // Each branch copies the state, so it holds no variable that is wholly written.
                && unwritten & !mask != 0
            {
                state.insert(symbol, unwritten & !mask);
            }
        }
    }

    /// Whether a path names a method that stores to a field, which is taken to fill the object.
    fn is_setter(&self, path: Node<'_>) -> bool {
        let method = self.shader.symbol(path).filter(|symbol| symbol.role == Role::Function);
        let is_field = |name: Node| {
            name.key() == "this"
                || self.shader.symbol(name).is_some_and(|symbol| symbol.role == Role::Field)
        };
        method.is_some_and(|method| {
            let mut inside = self.shader.declaration(method).subtree();
            inside.any(|node| node.is(Kind::Name) && is_field(node) && is_target(self.shader, node))
        })
    }

    /// The scalars that the access path from `name` on may mean.
    fn select(&self, mut layout: &Layout<'_>, name: Node<'_>) -> Mask {
        // A bit for the first scalar of each part that is still meant.
        let (mut starts, mut node): (Mask, _) = (1, name);
        while let Some(access) = node.parent().filter(|_| access_path(node) != node) {
            let index = access.child(1).filter(|_| access.is(Kind::Index));
            let at = index
                .and_then(|index| usize::try_from(constants::integer(self.shader, index)?).ok());
            match (layout, access.kind()) {
                (Layout::Record(fields), Kind::Member) => {
                    let Some(at) = fields.iter().position(|(name, _)| *name == access.key()) else {
                        break;
                    };
                    starts <<= fields[..at].iter().map(|(_, field)| width(field)).sum::<usize>();
                    layout = &fields[at].1;
                }
                (Layout::Array(length, element), Kind::Index) => {
                    let meant = (0..slots(*length))
                        .filter(|&slot| slots(*length) == 1 || at.is_none_or(|at| at == slot));
                    starts = meant.fold(0, |all, slot| all | starts << (slot * width(element)));
                    layout = element;
                }
                (&Layout::Components(count), _) => {
                    let letters = swizzle(access.key(), false)
                        .map(|cells| cells.iter().fold(0, |all, cell| all | 1 << cell.1));
                    let chosen = letters.or(at.filter(|&at| at < count).map(|at| 1 << at));
                    return starts * (chosen.unwrap_or(Mask::MAX) & ones(count));
                }
                _ => break,
            }
            node = access;
        }
        starts * ones(width(layout))
    }

    fn read(&mut self, symbol: usize, mask: Mask) {
        let unwritten = self.unwritten.as_ref().and_then(|state| state.get(&symbol));
        let (Some(variable), Some(unwritten)) = (self.variables.get(&symbol), unwritten) else {
            return;
        };
        let declarator = self.shader.declaration(&self.shader.symbols[symbol]);
        // Fields are told apart, since many shaders leave one of them unset.
        let parts: Vec<(&str, usize)> = match &variable.layout {
            Layout::Record(fields) => {
                fields.iter().map(|(name, field)| (*name, width(field))).collect()
            }
            whole => vec![("", width(whole))],
        };
        let mut start = 0;
        for (field, width) in parts {
            let missing = mask & unwritten & ones(width) << start;
            for (rule, scalars) in [
                (Rule::MaybeUninitialised, missing),
                (Rule::Uninitialised, missing & variable.never_written),
            ] {
                if scalars != 0 {
                    self.findings.add(rule, format!("{}.{field}", declarator.key()), declarator);
                }
            }
            start += width;
        }
    }
}
