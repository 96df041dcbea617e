//! A parsed shader with its scopes resolved: what each name stands for, and each value's type.

use std::collections::HashMap;
use std::sync::Arc;

use super::Dialect;
use super::lexer::{self, TokenKind};
use super::parser::parse;
use super::tree::{Kind, Node, Tree};
use super::types::{MAX_RANK, Type};
use super::vocabulary;

/// How many base classes and used namespaces one look-up searches.
const MAX_IMPORTS: usize = 32;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Global,
    Local,
    Parameter,
    /// A member of a struct. Those of a cbuffer are globals.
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
    pub declarations: Vec<usize>,
    /// Ids of the `Name` and `Member` nodes whose key token refers to it.
    pub uses: Vec<usize>,
    /// Ids of directives, opaque nodes and attribute strings that spell its name.
    pub mentions: Vec<usize>,
}

/// Types for names that have no declaration, because an edit has just removed it.
pub(super) type Ghosts<'t> = HashMap<&'t str, Type<'t>>;

pub struct Program<'t> {
    pub tree: Tree<'t>,
    pub symbols: Vec<Symbol<'t>>,
    /// For each node, the symbol that it declares or refers to.
    meanings: Vec<u32>,
    types: Vec<Type<'t>>,
}

impl<'t> Program<'t> {
    pub fn new(source: &'t [u8], dialect: Dialect) -> Self {
        Program::with_ghosts(source, dialect, &Ghosts::new())
    }

    pub(super) fn with_ghosts(source: &'t [u8], dialect: Dialect, ghosts: &Ghosts<'t>) -> Self {
        let tree = parse(source, dialect);
        let count = tree.nodes.len();
        let mut resolver = Resolver {
            tree: &tree,
            ghosts,
            scopes: vec![NONE; count],
            names: HashMap::new(),
            records: HashMap::new(),
            inner_scopes: HashMap::new(),
            imports: HashMap::new(),
            symbols: Vec::new(),
            meanings: vec![NONE; count],
            types: vec![Type::Unknown; count],
        };
        resolver.run();
        let Resolver { symbols, meanings, types, .. } = resolver;
        Program { tree, symbols, meanings, types }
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

struct Resolver<'a, 't> {
    tree: &'a Tree<'t>,
    ghosts: &'a Ghosts<'t>,
    /// For each node, the innermost scope around it. A scope is named by its node's id.
    scopes: Vec<u32>,
    names: HashMap<(u32, &'t str), u32>,
    records: HashMap<&'t str, u32>,
    /// For a namespace, struct or enum symbol, the scope that holds its members.
    inner_scopes: HashMap<u32, u32>,
    /// Scopes whose names are visible in another: bases, `using` and a method's struct.
    imports: HashMap<u32, Vec<u32>>,
    symbols: Vec<Symbol<'t>>,
    meanings: Vec<u32>,
    types: Vec<Type<'t>>,
}

impl<'a, 't> Resolver<'a, 't> {
    fn run(&mut self) {
        let tree = self.tree;
        for node in tree.nodes().rev() {
            let Some(parent) = node.parent() else { continue };
            let opens_scope = match parent.kind() {
                Kind::Root
                | Kind::Namespace
                | Kind::Record
                | Kind::Function
                | Kind::Block
                | Kind::For => true,
                Kind::Enum => {
                    matches!(parent.tokens().get(1).map(|it| it.text), Some("class" | "struct"))
                }
                Kind::Declaration | Kind::Alias => {
                    parent.child(0).is_some_and(|it| it.is(Kind::TemplateHead))
                }
                _ => false,
            };
            self.scopes[node.id()] =
                if opens_scope { parent.id() as u32 } else { self.scopes[parent.id()] };
        }
        // In source order, so that a namespace or struct is known before what is in it.
        let mut declaring: Vec<(Node<'a>, Role)> =
            tree.nodes().filter_map(|node| Some((node, role(node)?))).collect();
        declaring.sort_by_key(|(node, _)| node.key_span().start);
        for (node, role) in declaring {
            self.declare(node, role);
        }
        // A method can use members declared after it, so bodies are resolved last.
        let in_body = |resolver: &Self, node: Node<'_>| {
            let scope = resolver.scopes[node.id()];
            scope != NONE && matches!(tree.node(scope as usize).kind(), Kind::Block | Kind::For)
        };
        for bodies in [false, true] {
            for node in tree.nodes() {
                if in_body(self, node) == bodies {
                    self.resolve(node);
                    self.types[node.id()] = self.infer(node).unwrap_or_default();
                }
            }
        }
        self.find_mentions();
    }

    fn key(&self, node: Node<'_>) -> &'t str {
        self.tree.tokens.get(self.tree.nodes[node.id()].key as usize).map_or("", |token| token.text)
    }

    /// A reopened namespace shares the scope of its first part.
    fn canonical(&self, scope: u32) -> u32 {
        let node = self.tree.node(scope as usize);
        let symbol = node.is(Kind::Namespace).then(|| self.meanings[node.id()]);
        symbol.and_then(|symbol| self.inner_scopes.get(&symbol).copied()).unwrap_or(scope)
    }

    fn declare(&mut self, node: Node<'a>, role: Role) {
        let name = self.key(node);
        if vocabulary::is_reserved(name) {
            return;
        }
        let mut scope = self.scopes[node.id()];
        let is_template_head = node.ancestors().take(2).any(|it| it.is(Kind::TemplateHead));
        if !is_template_head && self.tree.node(scope as usize).is(Kind::Declaration) {
            scope = self.scopes[scope as usize];
        }
        if matches!(node.kind(), Kind::Function | Kind::Declarator | Kind::Record)
            && let Some(owner) = node.find(Kind::Name).and_then(|it| self.owner(scope, it))
        {
            // A definition outside its struct sees all that one inside would.
            let around = std::iter::successors(Some(owner), |&inner| {
                Some(self.scopes[inner as usize]).filter(|&outer| outer != NONE && outer != scope)
            });
            let around: Vec<u32> = around.collect();
            self.imports.entry(node.id() as u32).or_default().extend(around);
            scope = owner;
        }
        // A cbuffer's name is in no scope that an expression looks in.
        let scope = if role == Role::Buffer { node.id() as u32 } else { self.canonical(scope) };
        let next = self.symbols.len() as u32;
        let index = *self.names.entry((scope, name)).or_insert(next);
        if index == next {
            let (declarations, uses, mentions) = Default::default();
            self.symbols.push(Symbol { name, role, declarations, uses, mentions });
        }
        self.symbols[index as usize].declarations.push(node.id());
        self.meanings[node.id()] = index;
        if node.find(Kind::Members).is_some() && role != Role::Buffer {
            let has_own_scope =
                node.find(Kind::Members).is_some_and(|it| self.scopes[it.id()] == node.id() as u32);
            self.inner_scopes.entry(index).or_insert(if has_own_scope {
                node.id() as u32
            } else {
                scope
            });
            self.records.entry(name).or_insert(node.id() as u32);
        }
    }

    /// The scope that the `A::B` of `A::B::name` stands for, before any name has been resolved.
    fn owner(&self, from: u32, qualifier: Node<'_>) -> Option<u32> {
        let mut parts: Vec<Node> =
            std::iter::successors(Some(qualifier), |part| part.find(Kind::Name)).collect();
        let first = parts.pop()?;
        let inside = |symbol: u32| self.inner_scopes.get(&symbol).copied();
        let outermost = inside(self.look_up(from, self.key(first), first)?)?;
        let mut inwards = parts.iter().rev();
        inwards.try_fold(outermost, |scope, part| inside(self.member_of(scope, self.key(*part))?))
    }

    /// Looks in a scope, and then in those that it imports, the nearest first.
    fn member_of(&self, scope: u32, name: &'t str) -> Option<u32> {
        let scope = self.canonical(scope);
        if let Some(&own) = self.names.get(&(scope, name)) {
            return Some(own);
        }
        let mut queue: Vec<u32> =
            self.imports.get(&scope)?.iter().take(MAX_IMPORTS).copied().collect();
        let mut next = 0;
        while let Some(&imported) = queue.get(next) {
            let imported = self.canonical(imported);
            if let Some(&found) = self.names.get(&(imported, name)) {
                return Some(found);
            }
            let room = MAX_IMPORTS - queue.len();
            queue.extend(self.imports.get(&imported).into_iter().flatten().take(room));
            next += 1;
        }
        None
    }

    fn look_up(&self, mut scope: u32, name: &'t str, user: Node<'_>) -> Option<u32> {
        while scope != NONE {
            if let Some(index) = self.member_of(scope, name) {
                let symbol = &self.symbols[index as usize];
                let declared = self.tree.node(symbol.declarations[0]);
                let is_later = declared.key_span().start > user.span().start;
                let is_hidden = match symbol.role {
                    Role::Local | Role::Global | Role::Parameter if is_later => true,
                    role => role.is_variable() && !user.is_value(),
                };
                if !is_hidden {
                    return Some(index);
                }
            }
            scope = self.scopes[scope as usize];
        }
        None
    }

    fn resolve(&mut self, node: Node<'a>) {
        if let Some(index) = self.meaning(node) {
            self.meanings[node.id()] = index;
            self.symbols[index as usize].uses.push(node.id());
        }
    }

    /// The symbol that a name refers to. A base or a `using` has none, but makes others visible.
    fn meaning(&mut self, node: Node<'a>) -> Option<u32> {
        let (name, scope) = (self.key(node), self.scopes[node.id()]);
        match node.kind() {
            Kind::Name => match node.find(Kind::Name) {
                Some(qualifier) => self.scope_of(qualifier).and_then(|it| self.member_of(it, name)),
                None if vocabulary::numeric_type(name).is_some() => None,
                None if node.tokens()[0].text == "::" => {
                    self.member_of(self.tree.root().id() as u32, name)
                }
                None => self.look_up(scope, name, node).or_else(|| self.leaked_loop_variable(node)),
            },
            Kind::Member => node.child(0).and_then(|object| {
                let record = match &self.types[object.id()] {
                    Type::Object("ConstantBuffer" | "TextureBuffer", element) => element,
                    other => other,
                };
                let Type::Record(record) = record else { return None };
                self.member_of(*self.records.get(record)?, name)
            }),
            Kind::Base | Kind::Using => {
                let named = node.find(Kind::Type).unwrap_or(node).find(Kind::Name);
                let (named, scope) = (named?, self.canonical(scope));
                if node.is(Kind::Using) && node.tokens()[1].text != "namespace" {
                    let symbol = Some(self.meanings[named.id()]).filter(|&it| it != NONE)?;
                    self.names.entry((scope, self.key(named))).or_insert(symbol);
                } else if let Some(imported) = self.scope_of(named) {
                    self.imports.entry(scope).or_default().push(imported);
                }
                None
            }
            _ => None,
        }
    }

    /// Before HLSL 2021, the variable of a `for` loop outlives the loop.
    fn leaked_loop_variable(&self, user: Node<'a>) -> Option<u32> {
        if !user.is_value() || self.ghosts.contains_key(self.key(user)) {
            return None;
        }
        let mut statements = user.ancestors().take(64).filter(|it| it.parent_is(Kind::Block));
        statements.find_map(|statement| {
            let block = statement.parent()?;
            let mut earlier =
                (0..=statement.position()).rev().take(64).filter_map(|at| block.child(at));
            earlier.find_map(|it| {
                self.names
                    .get(&(it.id() as u32, self.key(user)))
                    .filter(|_| it.is(Kind::For))
                    .copied()
            })
        })
    }

    /// The scope inside the namespace, struct or enum that a name stands for.
    fn scope_of(&self, name: Node<'_>) -> Option<u32> {
        self.inner_scopes.get(&self.meanings[name.id()]).copied().or_else(|| {
            match self.types[name.id()] {
                Type::Record(record) => self.records.get(record).copied(),
                _ => None,
            }
        })
    }

    fn type_at(&self, node: Option<Node<'_>>) -> Option<&Type<'t>> {
        node.map(|node| &self.types[node.id()])
    }

    /// The type of what a name refers to. Of overloads, the first that takes `arity` arguments.
    fn type_of_reference(&self, node: Node<'_>, arity: Option<usize>) -> Option<Type<'t>> {
        let Some(symbol) = self.symbols.get(self.meanings[node.id()] as usize) else {
            return self.ghosts.get(self.key(node)).cloned();
        };
        let mut all = symbol.declarations.iter().take(16).map(|&id| self.tree.node(id));
        let fitting = all.find(|it| arity.is_none_or(|arity| it.operands().count() == arity));
        match fitting.unwrap_or(self.tree.node(symbol.declarations[0])) {
            record if record.is(Kind::Record) => Some(Type::Record(symbol.name)),
            declaration => Some(self.types[declaration.id()].clone()),
        }
    }

    fn with_dimensions(&self, element: Option<Node<'_>>, holder: Node<'_>) -> Option<Type<'t>> {
        let rank = holder.find_all(Kind::Dimension).count();
        let element = self.type_at(element)?.clone();
        let known = std::iter::successors(Some(element.clone()), |it| {
            matches!(it, Type::Array(_) | Type::Object(..)).then(|| it.element())
        });
        (rank + known.count() <= MAX_RANK)
            .then(|| (0..rank).fold(element, |it, _| Type::Array(Arc::new(it))))
    }

    fn infer(&mut self, node: Node<'a>) -> Option<Type<'t>> {
        let key = self.key(node);
        if node.is(Kind::Record) {
            // An unnamed struct goes by the name of what is declared with it.
            let declarator = node.parent()?.parent()?.find(Kind::Declarator);
            let name = if vocabulary::is_reserved(key) { self.key(declarator?) } else { key };
            self.records.entry(name).or_insert(node.id() as u32);
            return Some(Type::Record(name));
        }
        let child = |index| self.type_at(node.child(index));
        match node.kind() {
            Kind::Enum | Kind::Enumerator => Some(Type::scalar("int")),
            Kind::Type | Kind::Parenthesis => self.type_at(node.last_child()).cloned(),
            Kind::Function => self.type_at(node.find(Kind::Type)).cloned(),
            Kind::Declarator => self.with_dimensions(node.parent()?.find(Kind::Type), node),
            Kind::Cast | Kind::Alias => self.with_dimensions(node.find(Kind::Type), node),
            Kind::Name if key == "this" => {
                let owner = node.enclosing(Kind::Function)?.find(Kind::Name);
                Some(Type::Record(self.key(owner.or(node.enclosing(Kind::Record))?)))
            }
            Kind::Name => self.type_of_reference(node, None).or_else(|| {
                let arguments = node.find(Kind::TypeArguments);
                let size = |index| arguments?.child(index)?.text().parse().ok();
                let element = arguments.and_then(|it| self.with_dimensions(it.child(0), it));
                Some(Type::builtin(key, element, [size(1), size(2)]))
            }),
            Kind::Literal => Some(Type::of_literal(key)),
            Kind::Unary if key == "!" => Some(Type::of_operator("==", child(0)?, child(0)?)),
            Kind::Unary | Kind::Assignment => child(0).cloned(),
            Kind::Binary => Some(Type::of_operator(node.operator(), child(0)?, child(1)?)),
            Kind::Ternary if child(1) == child(2) => child(1).cloned(),
            Kind::Ternary => Some(child(1)?.combined(child(2)?)),
            Kind::Index => Some(child(0)?.element()),
            Kind::Member if child(0)?.components().is_some() => Some(child(0)?.swizzled(key)),
            Kind::Member => self.type_of_reference(node, None),
            Kind::Call => {
                let callee = node.child(0)?;
                let arguments: Vec<&Type<'t>> =
                    node.operands().map(|it| &self.types[it.id()]).collect();
                self.type_of_reference(callee, Some(arguments.len())).or_else(|| {
                    match callee.kind() {
                        Kind::Member => {
                            Some(self.type_at(callee.child(0))?.of_method(self.key(callee)))
                        }
                        _ if child(0)?.is_nameable() => child(0).cloned(),
                        _ => Some(Type::of_intrinsic(self.key(callee), &arguments)),
                    }
                })
            }
            _ => None,
        }
    }

    fn find_mentions(&mut self) {
        for node in self.tree.nodes() {
            let is_quoted_name = node.is(Kind::Literal)
                && node.parent().is_some_and(|it| it.parent_is(Kind::Attribute));
            if !(is_quoted_name || matches!(node.kind(), Kind::Opaque | Kind::Directive)) {
                continue;
            }
            for token in &self.tree.tokens[node.token_range()] {
                let inner = match token.kind {
                    TokenKind::Directive | TokenKind::String => token.text.get(1..).unwrap_or(""),
                    _ => token.text,
                };
                for word in lexer::tokens(inner.as_bytes()).filter(|it| it.kind == TokenKind::Word)
                {
                    let mut scopes = std::iter::successors(Some(self.scopes[node.id()]), |&it| {
                        Some(self.scopes[it as usize]).filter(|&it| it != NONE)
                    });
                    if let Some(index) = scopes.find_map(|scope| self.member_of(scope, word.text)) {
                        self.symbols[index as usize].mentions.push(node.id());
                    }
                }
            }
        }
    }
}

fn role(node: Node<'_>) -> Option<Role> {
    Some(match node.kind() {
        Kind::Function => Role::Function,
        Kind::Record | Kind::Enum => Role::Record,
        Kind::Enumerator => Role::Enumerator,
        Kind::Alias => Role::Typedef,
        Kind::TypeParameter => Role::TypeParameter,
        Kind::Namespace => Role::Namespace,
        Kind::Buffer => Role::Buffer,
        Kind::Declarator => {
            let declaration = node.parent()?;
            let holder = declaration.parent()?;
            let mut decorations = declaration.children().take_while(|it| !it.is(Kind::Declarator));
            match holder.kind() {
                _ if decorations.any(|it| it.key() == "typedef") => Role::Typedef,
                Kind::Parameters | Kind::TemplateHead => Role::Parameter,
                Kind::Members if holder.parent_is(Kind::Record) => Role::Field,
                Kind::Root | Kind::Members => Role::Global,
                _ => Role::Local,
            }
        }
        _ => return None,
    })
}
