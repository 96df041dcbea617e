//! Finishes an edit: mends the uses of what it removed, and removes what it left unused.

use rustc_hash::{FxHashMap, FxHashSet};

use super::program::{Ghosts, Program, Role, Symbol};
use super::rewrite::{constant, cut, remove, undeclare, write};
use super::shader::{Shader, access_path, is_written, statement_of};
use super::tree::{Kind, Node};
use super::types::Type;
use crate::edit::Patch;
use crate::language::Definition;

/// What was true of the text before the edit.
pub(super) struct Before<'t> {
    ghosts: Ghosts<'t>,
    /// The symbols that were unused already. They are no orphans, and may be the trigger.
    unused: FxHashSet<(&'t str, &'t str)>,
}

impl<'t> Before<'t> {
    fn new(program: &Program<'t>) -> Self {
        let mut before = Before { ghosts: Ghosts::default(), unused: FxHashSet::default() };
        for symbol in &program.symbols {
            if symbol.role.is_variable() || matches!(symbol.role, Role::Function | Role::Enumerator)
            {
                before
                    .ghosts
                    .insert(symbol.name, program.type_of(program.declaration(symbol)).clone());
            }
            if symbol.uses.is_empty() && symbol.mentions.is_empty() {
                before.unused.insert(identity(program, symbol));
            }
        }
        // Such a name is also an intrinsic's, or was dangling already.
        for name in program.tree.all(Kind::Name).filter(|name| program.symbol(*name).is_none()) {
            before.ghosts.remove(name.key());
        }
        before
    }
}

/// A symbol's name, and that of the function that it is in.
fn identity<'t>(program: &Program<'t>, symbol: &Symbol<'t>) -> (&'t str, &'t str) {
    let function = program.declaration(symbol).enclosing(Kind::Function);
    (symbol.name, function.and_then(|it| program.symbol(it)).map_or("", |it| it.name))
}

fn before<'a, 't>(base: &'a Shader<'t>) -> &'a Before<'t> {
    base.before.get_or_init(|| Before::new(&base.program))
}

/// Parses an edited text. Names that the edit left without a declaration keep their types.
pub(super) fn parse<'e>(base: &'e Shader<'_>, edited: &'e str) -> Program<'e> {
    Program::with_ghosts(edited.as_bytes(), base.dialect(), &before(base).ghosts)
}

/// Whether the result of `parse` may differ from that of a plain one.
pub(super) fn names_a_ghost(base: &Shader<'_>, program: &Program<'_>) -> bool {
    let is_swizzle =
        |member: Node| member.child(0).is_some_and(|it| program.type_of(it).components().is_some());
    program.tree.nodes().any(|node| {
        (node.is(Kind::Name) || node.is(Kind::Member) && !is_swizzle(node))
            && program.symbol(node).is_none()
            && before(base).ghosts.contains_key(node.key())
    })
}

pub(super) fn patches_of(base: &Shader<'_>, program: &Program<'_>) -> Vec<Patch> {
    let before = before(base);
    let dangling = program.tree.nodes().filter(|node| is_dangling(program, before, *node));
    let mends: Vec<Patch> = dangling.filter_map(|node| mend(program, node)).collect();
    if mends.is_empty() { unused(program, before, base.entry_name()) } else { mends }
}

fn is_dangling(program: &Program<'_>, before: &Before<'_>, node: Node<'_>) -> bool {
    let is_use = match node.kind() {
        Kind::Name => node.is_value() || node.parent_is(Kind::Call),
        Kind::Member => {
            node.child(0).is_some_and(|it| matches!(program.type_of(it), Type::Record(_)))
        }
        _ => false,
    };
    is_use && program.symbol(node).is_none() && before.ghosts.contains_key(node.key())
}

/// Replaces the smallest expression around a dangling name that has a constant, or else drops it.
fn mend(program: &Program<'_>, name: Node<'_>) -> Option<Patch> {
    let mut node = access_path(name);
    loop {
        let parent = node.parent()?;
        if parent.is(Kind::Effect) {
            return Some(remove(parent));
        }
        if parent.is(Kind::ForClause) {
            return Some(cut(node.span()));
        }
        let is_needed_as_place = is_written(node) || is_output_argument(program, node);
        if node.is_value() && !is_needed_as_place {
            let is_size = matches!(parent.kind(), Kind::Dimension | Kind::TypeArguments)
                || parent.parent_is(Kind::Attribute)
                || parent.is(Kind::Binary) && matches!(parent.key(), "/" | "%");
            if let Some(zero) = constant(program, node, if is_size { "1" } else { "0" }) {
                return Some(write(node.span(), zero));
            }
        }
        node = match parent.kind() {
            Kind::Arguments => access_path(parent.parent()?),
            kind if kind.is_expression() => access_path(parent),
            _ => return statement_of(node).map(remove),
        };
    }
}

pub(super) fn is_output_argument(program: &Program<'_>, node: Node<'_>) -> bool {
    let callee =
        node.parent().filter(|it| it.is(Kind::Arguments)).and_then(|it| it.parent()?.child(0));
    let Some(callee) = callee else { return false };
    match program.symbol(callee) {
        Some(symbol) => program
            .declaration(symbol)
            .operands()
            .nth(node.position())
            .is_some_and(|it| it.has_modifier("out") || it.has_modifier("inout")),
        None if callee.key().starts_with("Interlocked") => node.position() != 1,
        None => {
            matches!(callee.key(), "GetDimensions" | "sincos" | "modf" | "frexp")
                && node.position() > 0
        }
    }
}

/// Removes each declaration that has lost its last use, and in turn what only it used.
fn unused(program: &Program<'_>, before: &Before<'_>, entry: &str) -> Vec<Patch> {
    let mut counts: Vec<usize> =
        program.symbols.iter().map(|it| it.uses.len() + it.mentions.len()).collect();
    let mut pending: Vec<usize> = (0..counts.len()).filter(|&index| counts[index] == 0).collect();
    let (mut patches, mut gone, mut shortened) =
        (Vec::new(), FxHashSet::default(), FxHashSet::default());
    let mut mentioned: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    for (index, symbol) in program.symbols.iter().enumerate() {
        symbol.mentions.iter().for_each(|&id| mentioned.entry(id).or_default().push(index));
    }
    while let Some(index) = pending.pop() {
        let symbol = &program.symbols[index];
        if symbol.name == entry
            || !goes_when_unused(program, symbol)
            || before.unused.contains(&identity(program, symbol))
        {
            continue;
        }
        for declaration in symbol.declarations.iter().map(|&id| program.tree.node(id)) {
            // Two removals from one list could leave a comma, so the second waits for the next call.
            let list = declaration.parent().filter(|_| declaration.is(Kind::Declarator));
            let Some(patch) =
                undeclare(declaration).filter(|_| list.is_none_or(|it| shortened.insert(it.id())))
            else {
                continue;
            };
            let whole = list.filter(|it| it.span() == patch.span).unwrap_or(declaration);
            patches.push(patch);
            for user in whole.subtree() {
                let is_use = matches!(user.kind(), Kind::Name | Kind::Member);
                let named = program.symbol_index(user).filter(|_| is_use && gone.insert(user.id()));
                let is_mention =
                    matches!(user.kind(), Kind::Directive | Kind::Opaque | Kind::Literal);
                let mentions = is_mention.then(|| mentioned.remove(&user.id())).flatten();
                for used in named.into_iter().chain(mentions.into_iter().flatten()) {
                    counts[used] -= 1;
                    pending.extend((counts[used] == 0).then_some(used));
                }
            }
        }
    }
    patches
}

pub(super) fn definitions(shader: &Shader<'_>) -> Vec<Definition> {
    let goes = |symbol: &&Symbol| {
        symbol.name != shader.entry_name()
            && symbol.mentions.is_empty()
            && goes_when_unused(shader, symbol)
    };
    let definition = |symbol: &Symbol| {
        let span = undeclare(shader.declaration(symbol))?.span;
        Some(Definition {
            span,
            uses: shader.uses(symbol).map(|user| user.key_span().start).collect(),
        })
    };
    shader.symbols.iter().filter(goes).filter_map(definition).collect()
}

/// Whether an unused symbol is removed. Fields, parameters and members of a cbuffer stay, since
/// their neighbours' places depend on them.
fn goes_when_unused(program: &Program<'_>, symbol: &Symbol<'_>) -> bool {
    let declaration = program.declaration(symbol);
    match symbol.role {
        Role::Global => declaration.enclosing(Kind::Buffer).is_none(),
        Role::Record => declaration.is(Kind::Record),
        Role::Local | Role::Function | Role::Typedef => true,
        _ => false,
    }
}
