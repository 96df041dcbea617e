//! Fills a program's symbol table: finds scopes, declares and looks up names, and infers types.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Ghosts, NONE, Program, Role, Symbol, owner_of};
use crate::hlsl::Dialect;
use crate::hlsl::lexer::{self, TokenKind};
use crate::hlsl::tree::{Kind, Node, Tree};
use crate::hlsl::type_table::TypeTable;
use crate::hlsl::types::{MAX_RANK, Type};

/// How many base classes and used namespaces one look-up searches.
const MAX_IMPORTS: usize = 32;

pub(super) fn resolve<'t>(tree: Tree<'t>, ghosts: &Ghosts<'t>) -> Program<'t> {
    let count = tree.nodes.len();
    let mut resolver = Resolver {
        tree: &tree,
        ghosts,
        scopes: vec![NONE; count],
        names: FxHashMap::default(),
        records: FxHashMap::default(),
        inner_scopes: FxHashMap::default(),
        imports: FxHashMap::default(),
        symbols: Vec::new(),
        meanings: vec![NONE; count],
        types: TypeTable::new(count),
    };
    resolver.run();
    let Resolver { symbols, meanings, types, .. } = resolver;
    Program { tree, symbols, meanings, types }
}

struct Resolver<'a, 't> {
    tree: &'a Tree<'t>,
    ghosts: &'a Ghosts<'t>,
    /// For each node, the innermost scope around it. A scope is named by its node's id.
    scopes: Vec<u32>,
    names: FxHashMap<(u32, &'t str), u32>,
    records: FxHashMap<&'t str, u32>,
    /// For a namespace, struct or enum symbol, the scope that holds its members.
    inner_scopes: FxHashMap<u32, u32>,
    /// Scopes whose names are visible in another: bases, `using` and a method's struct.
    imports: FxHashMap<u32, Vec<u32>>,
    symbols: Vec<Symbol<'t>>,
    meanings: Vec<u32>,
    types: TypeTable<'t>,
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
                | Kind::For
                | Kind::Extension
                | Kind::Lambda
                | Kind::Compound => true,
                Kind::If | Kind::While => parent.child(0).is_some_and(|it| it.is(Kind::ForClause)),
                Kind::Enum => {
                    matches!(parent.tokens().get(1).map(|it| it.text), Some("class" | "struct"))
                }
                Kind::Declaration | Kind::Alias if tree.dialect == Dialect::Slang => {
                    parent.children().take(8).any(|it| it.is(Kind::TemplateHead))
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
        tree.all(Kind::Extension).for_each(|extension| self.extend(extension));
        // A method can use members declared after it, so bodies are resolved last.
        let in_body = |resolver: &Self, node: Node<'_>| {
            let scope = resolver.scopes[node.id()];
            scope != NONE
                && matches!(
                    tree.node(scope as usize).kind(),
                    Kind::Block
                        | Kind::For
                        | Kind::If
                        | Kind::While
                        | Kind::Lambda
                        | Kind::Compound
                )
        };
        for bodies in [false, true] {
            for node in tree.nodes() {
                if in_body(self, node) == bodies {
                    self.resolve(node);
                    if let Some(kind) = self.infer(node) {
                        self.types.set(node.id(), kind);
                    }
                }
            }
        }
        self.find_mentions();
        if tree.dialect == Dialect::Slang {
            self.find_mentions_of_members();
        }
    }

    fn key(&self, node: Node<'_>) -> &'t str {
        self.tree.tokens.get(self.tree.nodes[node.id()].key as usize).map_or("", |token| token.text)
    }

    /// The scope that stands for `scope`: a reopened namespace shares that of its first part.
    fn canonical(&self, scope: u32) -> u32 {
        let node = self.tree.node(scope as usize);
        let symbol = node.is(Kind::Namespace).then(|| self.meanings[node.id()]);
        symbol.and_then(|symbol| self.inner_scopes.get(&symbol).copied()).unwrap_or(scope)
    }

    fn declare(&mut self, node: Node<'a>, role: Role) {
        let name = self.key(node);
        if self.tree.dialect.is_reserved(name) {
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

    /// Lets a struct and its extension see each other's members.
    fn extend(&mut self, extension: Node<'a>) {
        let own = extension.id() as u32;
        let name = extension.find(Kind::Type).and_then(|kind| kind.find(Kind::Name));
        if let Some(record) = name.and_then(|name| self.owner(own, name)) {
            self.imports.entry(own).or_default().push(record);
            self.imports.entry(record).or_default().push(own);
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
                    // Slang's declarations have no order, outside functions.
                    role if role != Role::Local && self.tree.dialect == Dialect::Slang => {
                        role.is_variable() && !user.is_value()
                    }
                    Role::Local | Role::Global | Role::Parameter if is_later => true,
                    role => role.is_variable() && !user.is_value(),
                };
                // The name of an interface block is no type, and hides nothing.
                let is_hidden = is_hidden || user.is_value() && declared.is_block();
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
                None if self.tree.dialect.numeric_type(name).is_some() => None,
                None if node.tokens()[0].text == "::" => {
                    self.member_of(self.tree.root().id() as u32, name)
                }
                None => self.look_up(scope, name, node).or_else(|| self.leaked_loop_variable(node)),
            },
            Kind::Member => node.child(0).and_then(|object| {
                // Slang also puts a dot after a namespace, a struct or an enum.
                if let Some(&inner) = self.inner_scopes.get(&self.meanings[object.id()]) {
                    return self.member_of(inner, name);
                }
                let record = match &self.types[object.id()] {
                    Type::Object(
                        "ConstantBuffer" | "TextureBuffer" | "ParameterBlock",
                        element,
                    ) => element,
                    other => other,
                };
                let Type::Record(record) = record else { return None };
                self.member_of(*self.records.get(record)?, name)
            }),
            Kind::Base
                if !node.parent().is_some_and(|it| it.has_members() || it.is(Kind::Enum)) =>
            {
                None
            }
            Kind::Base | Kind::Using => {
                let named = node.find(Kind::Type).unwrap_or(node).find(Kind::Name);
                let (named, scope) = (named?, self.canonical(scope));
                if node.is(Kind::Using)
                    && node.tokens()[1].text != "namespace"
                    && self.tree.dialect != Dialect::Slang
                {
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

    /// The loop variable that a name means after its `for`, which it outlives before HLSL 2021.
    fn leaked_loop_variable(&self, user: Node<'a>) -> Option<u32> {
        if self.tree.dialect != Dialect::Hlsl
            || !user.is_value()
            || self.ghosts.contains_key(self.key(user))
        {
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
            let name = if self.tree.dialect.is_reserved(key) { self.key(declarator?) } else { key };
            self.records.entry(name).or_insert(node.id() as u32);
            return Some(Type::Record(name));
        }
        let (child, dialect) = (|index| self.type_at(node.child(index)), self.tree.dialect);
        match node.kind() {
            Kind::Enum | Kind::Enumerator => Some(Type::scalar("int")),
            Kind::Type if dialect != Dialect::Hlsl => {
                let is_plain = node.child(0)?.token_range().end == node.token_range().end
                    || node.last_child()?.is(Kind::Dimension) && node.tokens().last()?.text == "]";
                self.with_dimensions(node.child(0).filter(|_| is_plain), node)
            }
            Kind::Type | Kind::Parenthesis | Kind::Ascription => {
                self.type_at(node.last_child()).cloned()
            }
            Kind::Function => match node.find(Kind::Type).or(node.find(Kind::Ascription)) {
                None if node.has_modifier("func") || matches!(key, "__init" | "set") => {
                    Some(Type::Void)
                }
                result => self.with_dimensions(result, node),
            },
            Kind::Declarator if node.tokens()[0].text == "*" => None,
            Kind::Declarator => {
                let written = node.parent()?.find(Kind::Type).or(node.find(Kind::Ascription));
                self.with_dimensions(
                    written.or_else(|| node.find(Kind::Initializer)?.child(0)),
                    node,
                )
            }
            Kind::Cast | Kind::Alias => self.with_dimensions(node.find(Kind::Type), node),
            Kind::Name
                if key == "this"
                    && let Some(extension) = node.enclosing(Kind::Extension) =>
            {
                self.type_at(extension.find(Kind::Type)).cloned()
            }
            Kind::Name if key == "this" && dialect != Dialect::Glsl => {
                let owner = node.enclosing(Kind::Function)?.find(Kind::Name);
                Some(Type::Record(self.key(owner.or(node.enclosing(Kind::Record))?)))
            }
            Kind::Name => self.type_of_reference(node, None).or_else(|| {
                let arguments = node.find(Kind::TypeArguments);
                let size = |index| arguments?.child(index)?.text().parse().ok();
                let element = arguments.and_then(|it| self.with_dimensions(it.child(0), it));
                Some(Type::builtin(dialect, key, element, [size(1), size(2)]))
            }),
            Kind::Literal => Some(Type::of_literal(key)),
            Kind::Unary if key == "!" => Some(Type::of_operator("==", child(0)?, child(0)?)),
            Kind::Unary if matches!(key, "*" | "&") => None,
            Kind::Binary if matches!(key, "is" | "as") => {
                (key == "is").then(|| Type::scalar("bool"))
            }
            Kind::Binary if dialect == Dialect::Glsl => {
                Some(Type::of_glsl_operator(node.operator(), child(0)?, child(1)?))
            }
            Kind::Unary | Kind::Assignment => child(0).cloned(),
            Kind::Binary => Some(Type::of_operator(node.operator(), child(0)?, child(1)?)),
            Kind::Ternary if child(1) == child(2) => child(1).cloned(),
            Kind::Ternary => Some(child(1)?.combined(child(2)?)),
            Kind::Index => Some(child(0)?.element()),
            Kind::Member
                if child(0)?.components().is_some() && self.meanings[node.id()] == NONE =>
            {
                Some(child(0)?.swizzled(dialect, key))
            }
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
                        // `float[2](a, b)`
                        Kind::Index if dialect != Dialect::Hlsl => self
                            .with_dimensions(callee.child(0), callee)
                            .map(|element| Type::Array(Arc::new(element))),
                        _ if child(0)?.is_nameable() => child(0).cloned(),
                        _ => Some(Type::of_call(dialect, self.key(callee), &arguments)),
                    }
                })
            }
            _ => None,
        }
    }

    /// Notes mentions of members: through a generic or interface, a name may mean any so named.
    fn find_mentions_of_members(&mut self) {
        let mut spelt: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for node in self.tree.nodes() {
            let symbol = self.symbols.get(self.meanings[node.id()] as usize);
            let is_loose = match symbol {
                None => {
                    node.is(Kind::Member) || node.is(Kind::Name) && node.find(Kind::Name).is_some()
                }
                Some(symbol) => {
                    symbol.declarations[0] == node.id()
                        && owner_of(node).is_some_and(|it| it.tokens()[0].text == "interface")
                }
            };
            if is_loose {
                spelt.entry(self.key(node)).or_default().push(node.id());
            }
        }
        for symbol in &mut self.symbols {
            let own = symbol.declarations[0];
            if owner_of(self.tree.node(own)).is_some() {
                let places = spelt.get(symbol.name).into_iter().flatten();
                symbol.mentions.extend(places.filter(|&&id| id != own).take(MAX_IMPORTS));
            }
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
                for word in lexer::tokens_in(inner.as_bytes(), self.tree.dialect)
                    .filter(|it| it.kind == TokenKind::Word)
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
        Kind::Function if !node.parent_is(Kind::Accessors) => Role::Function,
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
                Kind::Members if holder.parent().is_some_and(Node::has_members) => Role::Field,
                Kind::Root | Kind::Members => Role::Global,
                _ => Role::Local,
            }
        }
        _ => return None,
    })
}
