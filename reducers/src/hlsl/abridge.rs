//! Spares the review of an edit to a large shader the functions that the edit cannot affect.
//!
//! Each such body is overwritten with a directive of the same length, which mentions what the body
//! uses. So all offsets stay, and what only that body uses is still no orphan.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::lexer::{self, TokenKind};
use super::program::{Role, Symbol};
use super::shader::Shader;
use super::tree::{Kind, Node};
use super::validity::starts_unset;
use crate::edit::Span;

/// Text at file level, up to a `;` or a `}`.
struct Chunk {
    span: Span,
    /// The offset of the chunk's first `{`, or else of its end.
    brace: usize,
}

fn chunks(text: &str) -> impl Iterator<Item = Chunk> {
    let (mut depth, mut start, mut brace) = (0_usize, None, None);
    lexer::tokens(text.as_bytes()).filter_map(move |token| {
        let (span, first) = (token.span(), *start.get_or_insert(token.span().start));
        match token.text {
            "{" => (depth, brace) = (depth + 1, brace.or(Some(span.start))),
            "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        let is_last = matches!(token.text, ";" | "}") || token.kind == TokenKind::Directive;
        (depth == 0 && is_last).then(|| {
            start = None;
            Chunk { span: first..span.end, brace: brace.take().unwrap_or(span.end) }
        })
    })
}

/// What a chunk of the best text means to the others.
struct Entry<'t> {
    chunk: Chunk,
    is_function: bool,
    /// Whether a directive can stand for its body.
    can_be_skipped: bool,
    declares: SmallVec<[&'t str; 1]>,
    /// The indices of the symbols that its body uses, other than its own.
    uses: SmallVec<[usize; 2]>,
}

pub(super) struct Outline<'t> {
    entries: Vec<Entry<'t>>,
    by_text: FxHashMap<&'t str, usize>,
}

/// The best text and an edited one, with the same function bodies left out of both.
pub(super) struct Abridged {
    pub base: String,
    pub edited: String,
}

/// Whether a declaration is named by a plain word at file level.
fn is_at_file_level(declaration: Node<'_>) -> bool {
    declaration
        .ancestors()
        .all(|outer| !matches!(outer.kind(), Kind::Record | Kind::Namespace | Kind::Enum))
}

/// Whether a global can carry a value between functions, which the validity rules follow.
fn is_state(shader: &Shader<'_>, symbol: &Symbol<'_>) -> bool {
    let declaration = shader.declaration(symbol).parent().filter(|_| symbol.role == Role::Global);
    declaration.is_some_and(|declaration| {
        !declaration.has_modifier("const")
            && ["static", "groupshared"].iter().any(|word| declaration.has_modifier(word))
    })
}

impl<'t> Outline<'t> {
    pub fn new(shader: &Shader<'t>) -> Self {
        let entry = |chunk| Entry {
            chunk,
            is_function: false,
            can_be_skipped: false,
            declares: SmallVec::new(),
            uses: SmallVec::new(),
        };
        let mut entries: Vec<Entry> = chunks(shader.text).map(entry).collect();
        let home = |entries: &[Entry], node: Node<'_>| {
            let at = node.key_span().start;
            Some(entries.partition_point(|entry| entry.chunk.span.end <= at))
                .filter(|&it| it < entries.len())
        };
        for (function, body) in shader.functions().filter(|(it, _)| it.parent_is(Kind::Root)) {
            let Some(index) = home(&entries, function) else { continue };
            let entry = &mut entries[index];
            entry.is_function =
                (&entry.chunk.span, entry.chunk.brace) == (&function.span(), body.span().start);
            entry.can_be_skipped = entry.is_function
                && !shader.is_entry(function)
                && function.find(Kind::Name).or(function.find(Kind::Attribute)).is_none()
                // Its callers' variables would seem unset, and an edit could then leave them so.
                && !function.subtree().any(|node| node.has_modifier("out"))
                && !body
                    .subtree()
                    .any(|node| matches!(node.kind(), Kind::Opaque | Kind::Directive));
        }
        // A function that uses unset memory stands for it, since the order of such uses counts.
        let mut ordered = FxHashSet::default();
        for (index, symbol) in shader.symbols.iter().enumerate() {
            if starts_unset(shader, symbol) || ordered.contains(&index) {
                let users = shader.uses(symbol).filter_map(|user| user.enclosing(Kind::Function));
                ordered.extend(users.filter_map(|function| shader.symbol_index(function)));
            }
            let declaration = shader.declaration(symbol);
            if declaration.enclosing(Kind::Function).is_some() {
                continue;
            }
            for &id in &symbol.declarations {
                if let Some(home) = home(&entries, shader.tree.node(id)) {
                    entries[home].declares.push(symbol.name);
                }
            }
            let can_be_mentioned = (symbol.role == Role::Field || is_at_file_level(declaration))
                && !is_state(shader, symbol)
                && !ordered.contains(&index);
            for user in shader.uses(symbol) {
                let Some(entry) = home(&entries, user).map(|home| &mut entries[home]) else {
                    continue;
                };
                if entry.uses.last() != Some(&index) {
                    entry.uses.push(index);
                    entry.can_be_skipped &= can_be_mentioned;
                }
            }
        }
        let texts = entries.iter().map(|entry| &shader.text[entry.chunk.span.clone()]);
        let mut by_text = FxHashMap::default();
        for (index, text) in texts.enumerate() {
            by_text.entry(text).or_insert(index);
        }
        Outline { entries, by_text }
    }

    pub fn abridge(&self, shader: &Shader<'t>, edited: &str) -> Abridged {
        let mut places: Vec<Option<usize>> = vec![None; self.entries.len()];
        let mut changed_heads = FxHashSet::default();
        for chunk in chunks(edited) {
            match self.by_text.get(&edited[chunk.span.clone()]) {
                Some(&index) if places[index].is_none() => places[index] = Some(chunk.span.start),
                _ => drop(changed_heads.insert(&edited[chunk.span.start..chunk.brace])),
            }
        }
        let mut affected: FxHashSet<&str> = FxHashSet::default();
        for (entry, _) in self.entries.iter().zip(&places).filter(|(_, place)| place.is_none()) {
            let head = &shader.text[entry.chunk.span.start..entry.chunk.brace];
            if !(entry.is_function && changed_heads.contains(head)) {
                affected.extend(&entry.declares);
            }
        }
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let changed_words: FxHashSet<&str> =
            changed_heads.iter().flat_map(|head| head.split(|c| !is_word(c))).collect();
        let mut abridged = Abridged { base: shader.text.to_owned(), edited: edited.to_owned() };
        for (entry, place) in self.entries.iter().zip(places).filter(|(it, _)| it.can_be_skipped) {
            let Chunk { span, brace } = &entry.chunk;
            let used = || entry.uses.iter().map(|&index| &shader.symbols[index]);
            let is_needed = match place {
                Some(_) => used().any(|symbol| affected.contains(symbol.name)),
                // A changed function is compared with its new form. A deleted one is not.
                None => entry.declares.iter().any(|name| changed_words.contains(name)),
            };
            let names =
                used().filter(|symbol| symbol.role != Role::Field).map(|symbol| symbol.name);
            let (mentions, length) =
                (format!("{{\n#{}", Vec::from_iter(names).join(" ")), span.end - brace);
            if is_needed || mentions.len() + 2 > length {
                continue;
            }
            let body = mentions.clone() + &" ".repeat(length - 2 - mentions.len()) + "\n}";
            abridged.base.replace_range(*brace..span.end, &body);
            if let Some(start) = place.map(|place| place + brace - span.start) {
                abridged.edited.replace_range(start..start + length, &body);
            }
        }
        abridged
    }
}
