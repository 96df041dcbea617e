//! A recursive-descent parser that always gives a tree. A declaration or statement that it does
//! not understand becomes one opaque node, and parsing goes on after it.

mod declarations;
mod expressions;
mod glsl;
mod slang;
mod statements;

pub(super) use self::expressions::precedence;

use rustc_hash::FxHashSet;

use super::Dialect;
use super::lexer::{self, Token, TokenKind};
use super::tree::{Kind, NodeData, Tree};

/// What is nested more deeply than this stays opaque, which keeps the stack small.
pub(super) const MAX_DEPTH: usize = 300;

/// `None` means that the tokens are not what was asked for. The caller rewinds.
type Parsed = Option<()>;

pub fn parse(source: &[u8], dialect: Dialect) -> Tree<'_> {
    let tokens: Vec<Token<'_>> = lexer::tokens_in(source, dialect).collect();
    let mut parser = Parser {
        closers: match_brackets(&tokens),
        tree: Tree {
            dialect,
            source,
            nodes: Vec::with_capacity(tokens.len()),
            kinds: Vec::with_capacity(tokens.len()),
            children: Vec::with_capacity(tokens.len()),
            tokens,
            errors: 0,
            holders: Default::default(),
        },
        at: 0,
        finished: Vec::new(),
        depth: 0,
        in_angles: false,
        types: FxHashSet::default(),
        templates: FxHashSet::default(),
    };
    if parser.is_slang() {
        parser.note_types_ahead();
    }
    let start = parser.mark();
    while !parser.at_end() {
        parser.or_opaque(Parser::item);
    }
    parser.finish(start, Kind::Root, 0);
    parser.tree
}

/// For each opening bracket, the index of the token that closes it.
pub(crate) fn match_brackets(tokens: &[Token<'_>]) -> Vec<Option<u32>> {
    let mut closers = vec![None; tokens.len()];
    let mut open: [Vec<usize>; 3] = Default::default();
    for (index, token) in tokens.iter().enumerate() {
        let [byte] = token.text.as_bytes() else { continue };
        if let Some(kind) = b"([{".iter().position(|opener| opener == byte) {
            open[kind].push(index);
        } else if let Some(kind) = b")]}".iter().position(|closer| closer == byte)
            && let Some(opener) = open[kind].pop()
        {
            closers[opener] = Some(index as u32);
            // Whatever was opened inside and is still open stays unclosed.
            for others in &mut open[..kind] {
                others.truncate(others.partition_point(|&other| other < opener));
            }
        }
    }
    closers
}

struct Parser<'t> {
    tree: Tree<'t>,
    closers: Vec<Option<u32>>,
    at: usize,
    /// Nodes that wait for their parent.
    finished: Vec<u32>,
    depth: usize,
    /// Whether the innermost bracket is a template's, so that `>` closes it and is no operator.
    in_angles: bool,
    /// Names declared so far as types, which tell a cast from a parenthesis.
    types: FxHashSet<&'t str>,
    /// Names declared so far as templates, which tell arguments from a comparison.
    templates: FxHashSet<&'t str>,
}

/// A point to start a node at, or to rewind to.
#[derive(Clone, Copy)]
struct Mark {
    token: usize,
    finished: usize,
    nodes: usize,
    children: usize,
    errors: usize,
}

impl<'t> Parser<'t> {
    fn mark(&self) -> Mark {
        Mark {
            token: self.at,
            finished: self.finished.len(),
            nodes: self.tree.nodes.len(),
            children: self.tree.children.len(),
            errors: self.tree.errors,
        }
    }

    /// Makes a node of all that was parsed since `start`.
    fn finish(&mut self, start: Mark, kind: Kind, key: usize) -> Parsed {
        let Tree { nodes, kinds, children, .. } = &mut self.tree;
        let id = nodes.len() as u32;
        for child in self.finished.drain(start.finished..) {
            nodes[child as usize].parent = id;
            children.push(child);
        }
        kinds.push(kind);
        nodes.push(NodeData {
            tokens: start.token as u32..self.at as u32,
            key: key as u32,
            parent: u32::MAX,
            first_descendant: start.nodes as u32,
            children_end: children.len() as u32,
        });
        self.finished.push(id);
        Some(())
    }

    /// Makes a node, keyed by its first token, of what `parse` reads.
    fn node(&mut self, kind: Kind, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let start = self.mark();
        parse(self)?;
        self.finish(start, kind, start.token)
    }

    /// Parses one level deeper, and leaves no trace if that fails.
    fn attempt(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let start = self.mark();
        self.depth += 1;
        let parsed = if self.depth <= MAX_DEPTH { parse(self) } else { None };
        self.depth -= 1;
        if parsed.is_none() {
            self.at = start.token;
            self.finished.truncate(start.finished);
            self.tree.nodes.truncate(start.nodes);
            self.tree.kinds.truncate(start.nodes);
            self.tree.children.truncate(start.children);
            self.tree.errors = start.errors;
        }
        parsed
    }

    /// Parses what stands in a template's angle brackets, or in brackets of another kind.
    fn bracketed(&mut self, in_angles: bool, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let outer = std::mem::replace(&mut self.in_angles, in_angles);
        let parsed = parse(self);
        self.in_angles = outer;
        parsed
    }

    /// Parses one declaration or statement, or else skips to where it seems to end.
    fn or_opaque(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) {
        if self.attempt(parse).is_some() {
            return;
        }
        let start = self.mark();
        loop {
            let is_last = matches!(self.peek(0), ";" | "{" | "}");
            self.skip();
            if is_last || self.at_end() || self.is("}") {
                break;
            }
        }
        self.tree.errors += 1;
        self.finish(start, Kind::Opaque, start.token);
    }

    /// Declarations or statements in braces. The end of the file closes them too.
    fn braces(&mut self, kind: Kind, parse: fn(&mut Self) -> Parsed) -> Parsed {
        self.node(kind, |parser| {
            parser.eat("{")?;
            while !parser.at_end() && !parser.is("}") {
                parser.or_opaque(parse);
            }
            parser.tree.errors += usize::from(parser.eat("}").is_none());
            Some(())
        })
    }

    /// Elements with commas between them, in brackets.
    fn list(
        &mut self,
        kind: Kind,
        [open, close]: [&str; 2],
        element: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        self.node(kind, |parser| {
            parser.eat(open)?;
            while parser.past_directives().eat(close).is_none() {
                parser.attempt(element)?;
                if !parser.past_directives().is(close) {
                    parser.eat(",")?;
                }
            }
            Some(())
        })
    }

    /// Passes over directives, which inside a list or an expression are treated as comments.
    fn past_directives(&mut self) -> &mut Self {
        while self.peek_kind(0) == Some(TokenKind::Directive) {
            self.at += 1;
        }
        self
    }

    /// A `;`. One that is missing before `}` or the end is an error that changes no structure.
    fn terminator(&mut self) -> Parsed {
        self.attempt(|parser| parser.past_directives().eat(";"))
            .or_else(|| (self.at_end() || self.is("}")).then(|| self.tree.errors += 1))
    }

    fn is_hlsl(&self) -> bool {
        self.tree.dialect == Dialect::Hlsl
    }

    fn is_glsl(&self) -> bool {
        self.tree.dialect == Dialect::Glsl
    }

    fn is_slang(&self) -> bool {
        self.tree.dialect == Dialect::Slang
    }

    /// Whether the next word is this keyword. In another dialect it may be a plain name.
    fn is_keyword(&self, word: &str) -> bool {
        self.is(word) && !self.is_name(0)
    }

    fn at_end(&self) -> bool {
        self.at >= self.tree.tokens.len()
    }

    fn peek(&self, ahead: usize) -> &'t str {
        self.tree.tokens.get(self.at + ahead).map_or("", |token| token.text)
    }

    fn peek_kind(&self, ahead: usize) -> Option<TokenKind> {
        self.tree.tokens.get(self.at + ahead).map(|token| token.kind)
    }

    fn is(&self, text: &str) -> bool {
        self.peek(0) == text
    }

    fn is_name(&self, ahead: usize) -> bool {
        self.peek_kind(ahead) == Some(TokenKind::Word)
            && !self.tree.dialect.is_reserved(self.peek(ahead))
    }

    fn is_type(&self, word: &str) -> bool {
        self.tree.dialect.is_builtin_type(word) || self.types.contains(word)
    }

    fn eat(&mut self, text: &str) -> Parsed {
        self.is(text).then(|| self.at += 1)
    }

    /// Takes a name and gives its token's index.
    fn name(&mut self) -> Option<usize> {
        self.is_name(0).then(|| self.advance())
    }

    /// Takes any token and gives its index.
    fn advance(&mut self) -> usize {
        self.at += 1;
        self.at - 1
    }

    /// Passes one token, or a whole pair of brackets.
    fn skip(&mut self) {
        if let Some(closer) = self.closers.get(self.at) {
            self.at = closer.map_or(self.at, |closer| closer as usize) + 1;
        }
    }
}
