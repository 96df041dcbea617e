//! What the decision about one word needs to know of the whole shader.

use std::collections::{HashMap, HashSet};

use super::items::{Item, Source};
use crate::edit::Span;
use crate::hlsl::Dialect;
use crate::hlsl::program::{Program, Role, Symbol};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;
use crate::hlsl::vocabulary::builtins::{self, Class};

/// An object of more nodes than this is taken to be of an unknown type.
const LARGEST_OBJECT: usize = 128;

/// What a spelling is declared as, as far as that limits where it can stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    Type,
    Function,
    Method,
    Field,
    /// A global, an enumerator or a template's parameter, which may be a compile-time constant.
    Constant,
    Other,
}

pub(super) struct Survey<'a> {
    pub program: &'a Program<'a>,
    /// The node that each word is the key of, by the word's offset.
    pub nodes: HashMap<usize, Node<'a>>,
    /// The tokens of the code and of the macros.
    pub tokens: HashSet<&'a str>,
    pub macros: HashSet<&'a str>,
    declared: HashMap<&'a str, Vec<Sort>>,
    /// The names of members, functions and types that are a struct here and something else there.
    two_faced: HashSet<&'a str>,
    /// Whether macros or techniques put the language's words in places that say nothing of them.
    pub is_loose: bool,
    /// Whether a macro or an `#if` leaves a bracket open, so that the tree's scopes may be wrong.
    pub is_misread: bool,
    /// Whether GLSL's functions and variables are in scope, as in Slang that imports them.
    pub is_glsl: bool,
    pub has_conditionals: bool,
    pub has_system_values: bool,
    /// Whether a macro or its parameter follows a dot, so that any word may end up as a swizzle.
    pub computes_members: bool,
    /// Whether a macro makes a string of its argument, such as a root signature.
    pub makes_strings: bool,
    /// Whether the shader uses or adds to a language namespace, whose names then need no qualifier.
    pub opens_namespace: bool,
    /// Whether the shader includes a header that comes with a compiler, or is a part of one.
    pub uses_library: bool,
    /// The instructions of each `spirv_asm`, in order.
    assembly: Vec<Span>,
}

impl<'a> Survey<'a> {
    pub fn new(source: &'a Source<'a>, program: &'a Program<'a>) -> Self {
        let mut nodes = HashMap::new();
        for node in program.tree.nodes() {
            let is_keyed = matches!(node.kind(), Kind::Name | Kind::Member | Kind::Attribute);
            if is_keyed || node.is(Kind::Annotation) || program.symbol(node).is_some() {
                nodes.entry(node.key_span().start).or_insert(node);
            }
        }
        let mut declared: HashMap<&str, Vec<Sort>> = HashMap::new();
        for symbol in &program.symbols {
            let (sorts, sort) = (declared.entry(symbol.name).or_default(), sort(program, symbol));
            if !sorts.contains(&sort) {
                sorts.push(sort);
            }
        }
        let definitions = source.definitions();
        let bodies = || definitions.iter().map(|definition| definition.body);
        let runs = || bodies().chain([&source.code[..]]);
        let tokens: HashSet<&str> = runs().flatten().map(|item| item.text).collect();
        let macros: HashSet<&str> = definitions.iter().map(|it| it.name.text).collect();
        let follows = |first: &str, test: &dyn Fn(&str) -> bool| {
            let mut pairs = runs().flat_map(|run| run.windows(2));
            pairs.any(|pair| pair[0].text == first && test(pair[1].text))
        };
        let parameter_follows_dot = definitions.iter().any(|definition| {
            let mut pairs = definition.body.windows(2);
            pairs.any(|pair| pair[0].text == "." && definition.takes(pair[1].text))
        });
        let has_directive =
            |names: &[&str]| source.directives.iter().any(|it| names.contains(&it.name()));
        let is_namespace = |word: &str| program.dialect().has(word, Class::Namespace);
        Survey {
            program,
            nodes,
            declared,
            two_faced: two_faced(program),
            is_loose: !macros.is_empty()
                || tokens
                    .iter()
                    .any(|word| builtins::without_index(word).eq_ignore_ascii_case("technique")),
            is_misread: !bodies().all(|body| is_balanced(body.iter()))
                || has_unbalanced_branch(source),
            is_glsl: match program.dialect() {
                Dialect::Hlsl => false,
                Dialect::Glsl => true,
                Dialect::Slang => {
                    has_directive(&["version"]) || follows("import", &|next| next == "glsl")
                }
            },
            has_conditionals: has_directive(&["if", "ifdef", "ifndef"]),
            has_system_values: tokens
                .iter()
                .any(|word| program.dialect().has(word, Class::SystemValue)),
            computes_members: parameter_follows_dot || follows(".", &|next| macros.contains(next)),
            makes_strings: bodies().flatten().any(|item| item.text.starts_with('#')),
            opens_namespace: follows("namespace", &is_namespace) || follows("using", &is_namespace),
            uses_library: ["linalg", "khr", "hlsl"].iter().any(|word| tokens.contains(word)),
            assembly: assembly(source, program),
            macros,
            tokens,
        }
    }

    pub fn is_in_assembly(&self, offset: usize) -> bool {
        let after = self.assembly.partition_point(|span| span.start <= offset);
        after > 0 && offset < self.assembly[after - 1].end
    }

    pub fn declares(&self, word: &str) -> bool {
        self.declared.contains_key(word)
    }

    pub fn declares_as(&self, word: &str, sorts: &[Sort]) -> bool {
        self.declared.get(word).is_some_and(|found| found.iter().any(|sort| sorts.contains(sort)))
    }

    /// The type of a value, unless a macro, an overload or another branch may make it another kind.
    pub fn certain_type(&self, value: Node<'_>) -> &Type<'a> {
        let is_certain = !self.is_misread
            && value.subtree().nth(LARGEST_OBJECT).is_none()
            && value.subtree().all(|node| self.is_plain(node) && self.is_declared_plainly(node));
        if is_certain { self.program.type_of(value) } else { &Type::Unknown }
    }

    /// Whether a node that is a name has one meaning, and one that is known.
    fn is_plain(&self, node: Node<'_>) -> bool {
        let word = node.key();
        match node.kind() {
            Kind::Name | Kind::Member if self.macros.contains(word) => false,
            Kind::Name | Kind::Member if self.program.dialect().is_fixed(word) => true,
            // Such as `Load<S>`, whose result the resolver does not work out.
            Kind::Member if node.find(Kind::TypeArguments).is_some() => false,
            Kind::Name | Kind::Member => match self.program.symbol(node) {
                Some(symbol) if is_local(symbol) => {
                    has_one_shape(self.program, &symbol.declarations)
                }
                Some(_) => !self.two_faced.contains(word),
                None => self.program.dialect().is_builtin(word),
            },
            _ => true,
        }
    }

    fn is_declared_plainly(&self, node: Node<'_>) -> bool {
        let Some(symbol) = self.program.symbol(node) else { return true };
        let declaration = self.program.tree.node(symbol.declarations[0]);
        let holder = declaration.parent().filter(|_| declaration.is(Kind::Declarator));
        let named =
            holder.unwrap_or(declaration).find(Kind::Type).and_then(|it| it.find(Kind::Name));
        named.is_none_or(|name| name.subtree().all(|part| self.is_plain(part)))
    }
}

pub(super) fn is_local(symbol: &Symbol) -> bool {
    matches!(symbol.role, Role::Local | Role::Parameter)
}

/// The instructions in the tree, and the blocks in macros, which the tree does not show.
fn assembly(source: &Source, program: &Program) -> Vec<Span> {
    let bodies = source.macros().flat_map(|it| it.items.split_inclusive(|item| item.text == "}"));
    let blocks = bodies.filter_map(|items| {
        let keyword = items.iter().find(|item| item.text == "spirv_asm")?;
        Some(keyword.span.end..items.last()?.span.end)
    });
    let mut spans: Vec<Span> = program.tree.all(Kind::Instruction).map(Node::span).collect();
    spans.extend(blocks.filter(|block| !block.is_empty()));
    spans.sort_by_key(|span| span.start);
    spans
}

pub(super) fn sort(program: &Program, symbol: &Symbol) -> Sort {
    let declaration = program.tree.node(symbol.declarations[0]);
    let holder = declaration.parent();
    match symbol.role {
        Role::Record | Role::Typedef | Role::TypeParameter => Sort::Type,
        Role::Function if holder.and_then(Node::parent).is_some_and(Node::has_members) => {
            Sort::Method
        }
        Role::Function => Sort::Function,
        Role::Field => Sort::Field,
        Role::Global | Role::Enumerator => Sort::Constant,
        Role::Parameter if declaration.enclosing(Kind::TemplateHead).is_some() => Sort::Constant,
        Role::Local | Role::Parameter | Role::Namespace | Role::Buffer => Sort::Other,
    }
}

fn two_faced<'a>(program: &Program<'a>) -> HashSet<&'a str> {
    let mut declarations: HashMap<&str, Vec<usize>> = HashMap::new();
    for symbol in program.symbols.iter().filter(|symbol| !is_local(symbol)) {
        declarations.entry(symbol.name).or_default().extend(&symbol.declarations);
    }
    declarations.retain(|_, nodes| !has_one_shape(program, nodes));
    declarations.into_keys().collect()
}

fn has_one_shape(program: &Program, declarations: &[usize]) -> bool {
    let type_of = |&id: &usize| program.type_of(program.tree.node(id));
    declarations.windows(2).all(|pair| have_one_shape(type_of(&pair[0]), type_of(&pair[1])))
}

/// Whether a member of one type is the language's just when that member of the other is.
fn have_one_shape(first: &Type, second: &Type) -> bool {
    match (first, second) {
        (Type::Array(first), Type::Array(second))
        | (Type::Object(_, first), Type::Object(_, second)) => have_one_shape(first, second),
        _ => std::mem::discriminant(first) == std::mem::discriminant(second),
    }
}

fn is_balanced<'i>(items: impl Iterator<Item = &'i Item<'i>>) -> bool {
    let mut depths = items.scan(0_isize, |depth, item| {
        *depth += depth_change(item);
        Some(*depth)
    });
    depths.try_fold(0, |_, depth| (depth >= 0).then_some(depth)) == Some(0)
}

fn depth_change(item: &Item) -> isize {
    match item.text {
        "(" | "{" => 1,
        ")" | "}" => -1,
        _ => 0,
    }
}

fn has_unbalanced_branch(source: &Source) -> bool {
    let (mut code, mut depth, mut open) = (source.code.iter().peekable(), 0, Vec::new());
    source.directives.iter().any(|directive| {
        while let Some(item) = code.next_if(|item| item.span.start < directive.span.start) {
            depth += depth_change(item);
        }
        let started = match directive.name() {
            "if" | "ifdef" | "ifndef" => {
                open.push(depth);
                None
            }
            "else" | "elif" | "elifdef" | "elifndef" => open.last().copied(),
            "endif" => open.pop(),
            _ => None,
        };
        started.is_some_and(|started| started != depth)
    })
}
