//! The best shader so far, with the questions that many passes ask of it.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::OnceLock;

use super::abridge::Outline;
use super::orphans::Before;
use super::program::{Program, Role, Symbol};
use super::tree::{Kind, Node};
use super::types::Type;
use super::validity::Findings;
use crate::anonymise::real_name;
use crate::language::Hints;

pub(super) struct Shader<'t> {
    pub text: &'t str,
    pub hints: &'t Hints,
    pub program: Program<'t>,
    pub before: OnceLock<Before<'t>>,
    pub outline: OnceLock<Outline<'t>>,
    /// The text with its macros expanded, if it has kept them.
    pub expanded: OnceLock<Option<String>>,
    findings: OnceLock<Findings>,
}

impl<'t> Deref for Shader<'t> {
    type Target = Program<'t>;

    fn deref(&self) -> &Program<'t> {
        &self.program
    }
}

impl<'t> Shader<'t> {
    pub fn new(text: &'t str, hints: &'t Hints) -> Self {
        Shader::of(text, hints, Program::new(text.as_bytes(), hints.dialect))
    }

    pub fn of(text: &'t str, hints: &'t Hints, program: Program<'t>) -> Self {
        let (before, outline, expanded, findings) = Default::default();
        Shader { text, hints, program, before, outline, expanded, findings }
    }

    /// The same shader without some function bodies, but still with the findings of those bodies.
    pub fn abridged<'a>(&'a self, text: &'a str) -> Shader<'a> {
        let shader = Shader::new(text, self.hints);
        shader.findings.get_or_init(|| Findings::of(&shader).and(self.findings()));
        shader
    }

    pub fn findings(&self) -> &Findings {
        self.findings.get_or_init(|| Findings::of(self))
    }

    /// Whether the shader has at most so many tokens. Passes with many edits a node wait for that.
    pub fn is_within(&self, tokens: usize) -> bool {
        self.tree.tokens().len() <= tokens
    }

    pub fn entry_name(&self) -> &'t str {
        self.hints.entry.as_deref().unwrap_or("main")
    }

    pub fn is_entry(&self, node: Node<'_>) -> bool {
        node.is(Kind::Function) && node.key() == self.entry_name()
    }

    /// Whether the crash names this function, plainly or mangled.
    pub fn is_blamed(&self, function: Node<'_>) -> bool {
        let name = function.key();
        self.hints.blamed.as_deref().is_some_and(|blamed| {
            blamed.rsplit("::").next() == Some(name)
                || blamed.contains(&format!("{}{name}", name.len()))
        })
    }

    /// Each function that has a body, with that body.
    pub fn functions(&self) -> impl Iterator<Item = (Node<'_>, Node<'_>)> {
        self.tree.all(Kind::Function).filter_map(|it| Some((it, it.find(Kind::Block)?)))
    }

    /// Each variable, parameter and field, with its declarator.
    pub fn variables(&self) -> impl Iterator<Item = (&Symbol<'t>, Node<'_>)> {
        let variables = self.symbols.iter().filter(|symbol| symbol.role.is_variable());
        variables.map(|symbol| (symbol, self.declaration(symbol)))
    }

    pub fn values(&self) -> impl Iterator<Item = Node<'_>> {
        self.tree.nodes().filter(|node| node.is_value())
    }

    /// The calls of a function, leaving out those that can only mean another overload.
    pub fn calls<'a>(&'a self, function: Node<'a>) -> Vec<Node<'a>> {
        let Some(symbol) = self.symbol(function) else { return Vec::new() };
        let calls = self.uses(symbol).filter_map(|it| it.parent()).filter(|it| it.is(Kind::Call));
        let fits = |call: &Node| call.operands().count() == function.operands().count();
        calls.filter(|call| symbol.declarations.len() == 1 || fits(call)).collect()
    }

    /// Whether a variable's name means that variable at `place`.
    pub fn is_visible(&self, symbol: &Symbol<'_>, place: Node<'_>) -> bool {
        let declarator = self.declaration(symbol);
        let scope = declarator.ancestors().find(|it| {
            matches!(
                it.kind(),
                Kind::Block | Kind::For | Kind::Function | Kind::Namespace | Kind::Root
            )
        });
        symbol.role != Role::Field
            && declarator.span().end <= place.span().start
            && scope.is_some_and(|scope| scope.contains(place))
    }

    /// A name that the shader does not use yet, and that differs for each place. It starts with
    /// the name that it stands for, which `real_name` gives back for the shader's owner.
    pub fn fresh_name(&self, place: Node<'_>) -> String {
        let is_named =
            matches!(place.kind(), Kind::Function | Kind::Declarator | Kind::Name | Kind::Member);
        let real = if is_named { real_name(place.key()) } else { "value" };
        let names = (place.id()..).map(|number| format!("{real}_t{number}_"));
        names.into_iter().find(|name| !self.text.contains(name)).expect("the text is finite")
    }

    /// The symbols that are used under a node, in order of first use.
    pub fn used_in<'a>(&'a self, node: Node<'a>) -> Vec<&'a Symbol<'t>> {
        let mut seen = HashSet::new();
        let uses = node.subtree().filter(|it| matches!(it.kind(), Kind::Name | Kind::Member));
        let indices =
            uses.filter_map(|it| self.symbol_index(it)).filter(|&index| seen.insert(index));
        indices.map(|index| &self.symbols[index]).collect()
    }

    pub fn returns_void(&self, function: Node<'_>) -> bool {
        *self.type_of(function) == Type::Void
    }
}

/// The whole of `a.b[i].c`, given any of its prefixes.
pub(super) fn access_path(mut node: Node<'_>) -> Node<'_> {
    while let Some(parent) = node.parent()
        && matches!(parent.kind(), Kind::Member | Kind::Index)
        && node.position() == 0
    {
        node = parent;
    }
    node
}

/// Whether a value is assigned to or stepped, in whole or in part.
pub(super) fn is_written(node: Node<'_>) -> bool {
    let path = access_path(node);
    path.parent().is_some_and(|parent| match parent.kind() {
        Kind::Assignment => path.position() == 0,
        Kind::Unary => matches!(parent.key(), "++" | "--"),
        _ => false,
    })
}

/// Whether a node is a statement or a declaration, rather than a part of one.
pub(super) fn is_statement(node: Node<'_>) -> bool {
    node.parent().is_some_and(|parent| match parent.kind() {
        Kind::If
        | Kind::While
        | Kind::Do
        | Kind::Switch
        | Kind::For
        | Kind::ForClause
        | Kind::Compound => {
            !node.kind().is_expression()
                && !matches!(node.kind(), Kind::Attribute | Kind::ForClause | Kind::Parameters)
        }
        kind => kind.is_sequence() && !node.is(Kind::Enumerator),
    })
}

/// The innermost statement or declaration that a node is, or is in.
pub(super) fn statement_of(node: Node<'_>) -> Option<Node<'_>> {
    std::iter::once(node).chain(node.holders()).find(|it| is_statement(*it))
}

/// The statements that a branch or a loop controls.
pub(super) fn arms(control: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    control.children().filter(|child| is_statement(*child))
}
