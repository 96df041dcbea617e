//! A parsed shader and its symbol table: what each name stands for, and each value's type.

mod resolver;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Dialect;
use super::parser::parse;
use super::tree::{Kind, Node, Tree};
use super::type_table::TypeTable;
use super::types::Type;

/// The index that stands for no symbol, or for no scope.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Global,
    Local,
    Parameter,
    /// A member of a struct. The members of a cbuffer are globals.
    Field,
    Function,
    /// A struct, class, interface or enum.
    Record,
    Typedef,
    TypeParameter,
    Enumerator,
    Namespace,
    Buffer,
}

impl Role {
    pub fn is_variable(self) -> bool {
        matches!(self, Role::Global | Role::Local | Role::Parameter | Role::Field)
    }
}

/// One name in one scope. Overloads and prototypes of a function share a symbol.
#[derive(Debug)]
pub struct Symbol<'t> {
    pub name: &'t str,
    pub role: Role,
    /// Ids of the nodes whose key token declares it.
    pub declarations: SmallVec<[usize; 1]>,
    /// Ids of the `Name` and `Member` nodes whose key token refers to it.
    pub uses: SmallVec<[usize; 2]>,
    /// Ids of directives, opaque nodes and attribute strings that spell its name.
    pub mentions: Vec<usize>,
}

/// Types for names that have no declaration, because an edit has just removed it.
pub(super) type Ghosts<'t> = FxHashMap<&'t str, Type<'t>>;

pub struct Program<'t> {
    pub tree: Tree<'t>,
    pub symbols: Vec<Symbol<'t>>,
    /// For each node, the symbol that it declares or refers to.
    meanings: Vec<u32>,
    types: TypeTable<'t>,
}

impl<'t> Program<'t> {
    pub fn new(source: &'t [u8], dialect: Dialect) -> Self {
        Program::with_ghosts(source, dialect, &Ghosts::default())
    }

    pub(super) fn with_ghosts(source: &'t [u8], dialect: Dialect, ghosts: &Ghosts<'t>) -> Self {
        resolver::resolve(parse(source, dialect), ghosts)
    }

    pub fn dialect(&self) -> Dialect {
        self.tree.dialect
    }

    /// The index in `symbols` of what a node declares or refers to.
    pub fn symbol_index(&self, node: Node<'_>) -> Option<usize> {
        Some(self.meanings[node.id()]).filter(|&index| index != NONE).map(|index| index as usize)
    }

    pub fn symbol(&self, node: Node<'_>) -> Option<&Symbol<'t>> {
        self.symbol_index(node).map(|index| &self.symbols[index])
    }

    /// The type of a value, a `Type` node or a declarator, or a function's result.
    pub fn type_of(&self, node: Node<'_>) -> &Type<'t> {
        &self.types[node.id()]
    }

    /// A function's definition, or the first declaration of anything else.
    pub fn declaration(&self, symbol: &Symbol<'_>) -> Node<'_> {
        let mut all = symbol.declarations.iter().map(|&id| self.tree.node(id));
        let defined =
            all.find(|node| node.find(Kind::Block).or(node.find(Kind::Members)).is_some());
        defined.unwrap_or(self.tree.node(symbol.declarations[0]))
    }

    pub fn uses(&self, symbol: &Symbol<'_>) -> impl Iterator<Item = Node<'_>> + Clone {
        symbol.uses.iter().map(|&id| self.tree.node(id))
    }
}

/// The struct, interface or extension that a node declares a member of.
pub(super) fn owner_of(declaration: Node<'_>) -> Option<Node<'_>> {
    let item = match declaration.kind() {
        Kind::Declarator => declaration.parent()?,
        Kind::Record | Kind::Enum => declaration.parent()?.parent()?,
        _ => declaration,
    };
    item.parent().filter(|it| it.is(Kind::Members))?.parent().filter(|it| it.has_members())
}
