//! Finds the declarations that no entry point reaches.
//!
//! No compiler may be there to check the result, so this goes by spelling: whatever has the name
//! of something that is used stays. Only the names of local variables are left out of that.

use std::collections::{HashMap, HashSet};

use super::slang;
use super::survey::is_local;
use crate::analysis::Entries;
use crate::edit::Patch;
use crate::hlsl::Dialect;
use crate::hlsl::lexer::{self, TokenKind};
use crate::hlsl::program::{Program, Role};
use crate::hlsl::tree::{Kind, Node};

/// The types of a library's subobjects, which nothing refers to.
const SUBOBJECTS: [&str; 9] = [
    "GlobalRootSignature",
    "LocalRootSignature",
    "StateObjectConfig",
    "SubobjectToExportsAssociation",
    "RaytracingShaderConfig",
    "RaytracingPipelineConfig",
    "RaytracingPipelineConfig1",
    "TriangleHitGroup",
    "ProceduralPrimitiveHitGroup",
];

/// Patches that remove from `text`, whose macros are expanded, what `entries` do not reach.
/// `None` if it has no such entry point.
pub fn unused_declarations(
    text: &str,
    entries: Entries<'_>,
    dialect: Dialect,
) -> Option<Vec<Patch>> {
    let program = Program::new(text.as_bytes(), dialect);
    let units = Units::new(&program);
    let is_named = |unit: &Node, names: &[String]| {
        unit.is(Kind::Function) && names.iter().any(|name| name == unit.key())
    };
    let is_entry = |unit: &Node| match entries {
        Entries::Named(names) => is_named(unit, names),
        Entries::Library(names) => is_named(unit, names) || is_exported(*unit),
        Entries::Within(test) => test(unit.span().start),
    };
    let mut roots: Vec<Node> = units.all.iter().copied().filter(is_entry).collect();
    if matches!(entries, Entries::Within(_)) && roots.iter().any(|unit| unit.is(Kind::Function)) {
        roots.retain(|unit| unit.is(Kind::Function));
    }
    if roots.is_empty() {
        return None;
    }
    if let Entries::Named(names) = entries {
        roots.extend(names.iter().filter_map(|name| units.homes.get(name.as_str())).flatten());
    }
    roots.extend(units.all.iter().filter(|unit| is_used_unnamed(**unit)));
    let kept = units.reached(roots);
    let is_kept = |unit: Node| kept.contains(&unit.id());
    let outermost =
        units.all.iter().filter(|&&unit| !is_kept(unit) && holder(unit).is_none_or(is_kept));
    Some(outermost.map(|unit| removal(text, *unit)).collect())
}

/// What can go on its own: a declaration outside functions and structs, a namespace or a method.
struct Units<'a> {
    program: &'a Program<'a>,
    all: Vec<Node<'a>>,
    /// The units that declare each name.
    homes: HashMap<&'a str, Vec<Node<'a>>>,
    /// The offsets of the words that name a local variable or a parameter.
    locals: HashSet<usize>,
}

impl<'a> Units<'a> {
    fn new(program: &'a Program<'a>) -> Self {
        let all: Vec<Node> = program.tree.nodes().filter(|node| is_unit(*node)).collect();
        let mut homes: HashMap<&str, Vec<Node>> = HashMap::new();
        let mut locals = HashSet::new();
        for symbol in &program.symbols {
            let nodes = |ids: &'a [usize]| ids.iter().map(|&id| program.tree.node(id));
            if is_local(symbol) {
                let places = nodes(&symbol.declarations).chain(nodes(&symbol.uses));
                locals.extend(places.map(|node| node.key_span().start));
                continue;
            }
            for declaration in
                nodes(&symbol.declarations).filter(|node| is_named_from_outside(*node))
            {
                // Slang's `[Tweak]` uses `struct TweakAttribute`.
                let short = symbol.name.strip_suffix(slang::ATTRIBUTE);
                let short = short.filter(|_| slang::is_attribute_type(declaration));
                for name in short.into_iter().chain([symbol.name]) {
                    homes.entry(name).or_default().extend(unit_of(declaration));
                }
            }
        }
        for &unit in all.iter().filter(|unit| unit.is(Kind::Using)) {
            homes.entry(unit.find(Kind::Name).map_or("", Node::key)).or_default().push(unit);
        }
        Units { program, all, homes, locals }
    }

    fn reached(&self, mut pending: Vec<Node<'a>>) -> HashSet<usize> {
        let (mut kept, mut used) = (HashSet::new(), HashSet::new());
        // Methods whose name is used, by the name of the struct that nothing has reached yet.
        let mut waiting: HashMap<&str, Vec<Node>> = HashMap::new();
        while let Some(unit) = pending.pop() {
            if !kept.insert(unit.id()) {
                continue;
            }
            pending.extend(holder(unit));
            if let Some(namespace) = holder(unit).filter(|it| it.is(Kind::Namespace)) {
                let usings = self.homes.get(namespace.key()).into_iter().flatten();
                pending.extend(usings.filter(|it| it.is(Kind::Using)));
            }
            for word in self.words(unit) {
                if !used.insert(word) {
                    continue;
                }
                pending.extend(waiting.remove(word).into_iter().flatten());
                for &home in self.homes.get(word).into_iter().flatten() {
                    match self.owner(home).filter(|owner| !used.contains(owner)) {
                        Some(owner) => waiting.entry(owner).or_default().push(home),
                        None => pending.push(home),
                    }
                }
            }
        }
        kept
    }

    /// The name of the struct that a method or a static member is of no use without.
    fn owner(&self, unit: Node<'a>) -> Option<&'a str> {
        let record = unit.parent()?.parent().filter(|it| it.is(Kind::Record));
        let named = unit.find(Kind::Declarator).unwrap_or(unit).find(Kind::Name);
        let owner = record.or(named.filter(|_| !unit.is(Kind::Using)))?;
        self.program.symbol(owner).filter(|it| it.role == Role::Record).map(|it| it.name)
    }

    /// The words of a unit that may name another, apart from those of the units inside it.
    fn words(&self, unit: Node<'a>) -> Vec<&'a str> {
        if unit.is(Kind::Namespace) {
            return Vec::new();
        }
        let mut inner =
            unit.subtree().filter(|&node| node != unit && is_unit(node)).map(Node::span).peekable();
        let mut words = Vec::new();
        for token in unit.tokens() {
            let start = token.span().start;
            while inner.next_if(|span| span.end <= start).is_some() {}
            match token.kind {
                _ if inner.peek().is_some_and(|span| span.start <= start) => {}
                TokenKind::Word if !self.locals.contains(&start) => words.push(token.text),
                TokenKind::String | TokenKind::Directive => {
                    words.extend(lexer::tokens(&token.text.as_bytes()[1..]).map(|word| word.text));
                }
                _ => {}
            }
        }
        words
    }
}

fn is_unit(node: Node<'_>) -> bool {
    let Some(parent) = node.parent() else { return false };
    let is_method = node.is(Kind::Function)
        && parent.parent_is(Kind::Record)
        // In Slang, an interface may ask for it.
        && node.dialect() != Dialect::Slang
        && node.key() != "operator"
        && node.enclosing(Kind::Function).is_none();
    parent.is(Kind::Root)
        || is_method
        || (parent.is(Kind::Members) && parent.parent_is(Kind::Namespace))
}

fn unit_of(node: Node<'_>) -> Option<Node<'_>> {
    std::iter::once(node).chain(node.ancestors()).find(|node| is_unit(*node))
}

fn holder(unit: Node<'_>) -> Option<Node<'_>> {
    unit_of(unit.parent()?)
}

/// Whether using a declaration's name can be the only reason to keep its unit. A field is of no
/// use without its struct's name, but those of GLSL's blocks are.
fn is_named_from_outside(declaration: Node<'_>) -> bool {
    let is_struct =
        |node: Node| node.is(Kind::Record) && ["struct", "class"].contains(&node.tokens()[0].text);
    let is_field = declaration.is(Kind::Declarator) && declaration.ancestors().any(is_struct);
    let is_hidden =
        declaration.enclosing(Kind::Function).is_some() || declaration.is(Kind::TypeParameter);
    !is_field && !is_hidden
}

fn is_exported(unit: Node<'_>) -> bool {
    let is_stage = |attribute: Node| attribute.key().eq_ignore_ascii_case("shader");
    let is_subobject = unit.find(Kind::Type).is_some_and(|kind| SUBOBJECTS.contains(&kind.text()));
    is_subobject || unit.has_modifier("export") || unit.find_all(Kind::Attribute).any(is_stage)
}

/// Whether a unit may matter although nothing spells its name.
fn is_used_unnamed(unit: Node<'_>) -> bool {
    // GLSL's `layout(local_size_x = 8) in;` declares nothing.
    let is_setting = unit.is(Kind::Declaration)
        && (unit.has_modifier("layout")
            || unit.dialect() == Dialect::Glsl && unit.find(Kind::Modifier).is_some())
        && unit.find(Kind::Declarator).is_none();
    let calls_method =
        |node: Node| node.is(Kind::Call) && node.child(0).is_some_and(|it| it.is(Kind::Member));
    // Such as `static uint slot = buffer.IncrementCounter();`.
    let has_effect = unit.is(Kind::Declaration)
        && !unit.has_modifier("const")
        && unit.find_all(Kind::Declarator).flat_map(Node::subtree).any(calls_method);
    let uses_builtin = unit.is(Kind::Using)
        && unit.find(Kind::Name).is_some_and(|name| name.dialect().is_builtin(name.key()));
    matches!(unit.kind(), Kind::Directive | Kind::Opaque | Kind::Import | Kind::Extension)
        // Slang finds a derivative by the function that it names.
        || unit.find_all(Kind::Attribute).any(|it| it.key().ends_with("Of"))
        || (unit.is(Kind::Function) && matches!(unit.key(), "operator" | "__func_extension"))
        || is_setting
        || has_effect
        || uses_builtin
}

/// Removes a unit with the white space before it, so that no empty lines pile up.
fn removal(text: &str, unit: Node<'_>) -> Patch {
    let span = unit.span();
    let before = text[..span.start].trim_end();
    let ends_line = text[span.end..].trim_start_matches([' ', '\t']).starts_with('\n');
    let start = if ends_line { before.len() } else { span.start };
    Patch::delete(start..span.end)
}
