//! New code, put together from text and from copies of the shader's own.

use std::cell::RefCell;
use std::collections::HashSet;

use super::effects::has_precisions;
use super::facts::exact_type;
use crate::analysis::Rewriting;
use crate::edit::{Patch, Piece};
use crate::hlsl::Dialect;
use crate::hlsl::parser::precedence::{ASSIGNMENT, POSTFIX, UNARY};
use crate::hlsl::rewrite::{binding, fitted, patched};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

pub(super) const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

#[derive(Clone)]
pub(super) struct Code {
    pub pieces: Vec<Piece>,
    /// How tightly an expression holds together.
    binds: u8,
}

impl Code {
    pub(super) fn of(node: Node<'_>) -> Code {
        Code::patched(node, Vec::new())
    }

    /// A copy of a node with patches applied inside it.
    pub(super) fn patched(node: Node<'_>, patches: Vec<Patch>) -> Code {
        let is_replaced = patches.iter().any(|patch| patch.span == node.span());
        let mut pieces = patched(node.span(), patches);
        pieces.retain(|piece| !matches!(piece, Piece::Copy(span) if span.is_empty()));
        Code { pieces, binds: if is_replaced { ASSIGNMENT } else { binding(node) } }
    }

    /// A name, a number or a statement.
    pub(super) fn text(text: impl Into<String>) -> Code {
        Code { pieces: vec![text.into().into()], binds: POSTFIX }
    }

    /// Fills in a template. `$0` stands for the first part as an argument or a statement, `#0` as an
    /// operand, and `@0` before a dot or a bracket. Each gets the parentheses that it needs there.
    pub(super) fn fill(template: &str, binds: u8, parts: &[&Code]) -> Code {
        let (mut pieces, mut rest) = (Vec::new(), template);
        while let Some(at) = rest.find(['$', '#', '@']) {
            let part = parts[usize::from(rest.as_bytes()[at + 1] - b'0')];
            let needed = match rest.as_bytes()[at] {
                b'$' => ASSIGNMENT,
                b'#' => UNARY,
                _ => POSTFIX,
            };
            let (open, close) = if part.binds < needed { ("(", ")") } else { ("", "") };
            pieces.push(format!("{}{open}", &rest[..at]).into());
            pieces.extend(part.pieces.iter().cloned().chain([close.into()]));
            rest = &rest[at + 2..];
        }
        pieces.push(rest.into());
        pieces.retain(|piece| *piece != "".into());
        Code { pieces, binds }
    }

    /// A template that is a statement, or an expression that needs no parentheses.
    pub(super) fn tight(template: &str, parts: &[&Code]) -> Code {
        Code::fill(template, POSTFIX, parts)
    }

    pub(super) fn join(parts: impl IntoIterator<Item = Code>, separator: &str) -> Code {
        let mut pieces = Vec::new();
        for (index, part) in parts.into_iter().enumerate() {
            pieces.extend((index > 0).then(|| separator.into()));
            pieces.extend(part.pieces);
        }
        Code { pieces, binds: POSTFIX }
    }

    pub(super) fn call(name: &str, arguments: impl IntoIterator<Item = Code>) -> Code {
        Code::tight(&format!("{name}($0)"), &[&Code::join(arguments, ", ")])
    }

    pub(super) fn cast(&self, dialect: Dialect, target: &Type<'_>) -> Code {
        match dialect {
            Dialect::Glsl => Code::call(&dialect.spell(target), [self.clone()]),
            _ => Code::fill(&format!("({target})#0"), UNARY, &[self]),
        }
    }

    /// A copy of a value as the type `target`, with a cast unless it is known to have that type.
    pub(super) fn converted(shader: &Shader<'_>, value: Node<'_>, target: &Type<'_>) -> Code {
        match exact_type(shader, value) {
            Some(own) if own == *target => Code::of(value),
            _ => Code::of(value).cast(shader.dialect(), target),
        }
    }

    pub(super) fn declaration(
        shader: &Shader<'_>,
        kind: &Type<'_>,
        name: &str,
        value: &Code,
    ) -> Code {
        Code::tight(&format!("{} {name} = $0;", declared_as(shader, kind)), &[value])
    }

    /// The patch that puts this expression where `place` is.
    pub(super) fn at(self, place: Node<'_>) -> Patch {
        // A sign before the place and one at the start of the code would make `--` or `++`.
        let follows_sign = place.ancestors().any(|outer| {
            matches!(outer.key(), "-" | "+") && outer.key_span().end == place.span().start
        });
        let pieces = match follows_sign && self.binds < POSTFIX {
            true => Code::tight("@0", &[&self]).pieces,
            false => fitted(place, self.pieces, self.binds),
        };
        Patch { span: place.span(), pieces }
    }

    fn on_one_line(mut self) -> Code {
        for piece in &mut self.pieces {
            if let Piece::New(text) = piece {
                *text = text.replace('\n', " ").replace('\t', "");
            }
        }
        self
    }
}

/// The words that declare a new variable which loses nothing of a value.
pub(super) fn declared_as(shader: &Shader<'_>, kind: &Type<'_>) -> String {
    let takes_precision = matches!(kind.scalar_name(), Some("float" | "int" | "uint"));
    let precision = if takes_precision && has_precisions(shader) { "highp " } else { "" };
    format!("{precision}{}", shader.dialect().spell(kind))
}

pub(super) fn of_patches(patches: Vec<Patch>) -> Rewriting {
    Rewriting { anchor: 0, patches, relies_on: Vec::new(), literals: Vec::new(), global: None }
}

pub(super) fn replacing(value: Node<'_>, code: Code) -> Option<Rewriting> {
    Some(of_patches(vec![code.at(value)]))
}

/// Puts statements where `statement` is, in braces if that is the arm of a branch or a loop.
pub(super) fn replacing_statement(statement: Node<'_>, lines: Vec<Code>) -> Option<Rewriting> {
    let mut code = Code::join(lines, "\n");
    match statement.parent()?.kind() {
        Kind::Block => {}
        Kind::If | Kind::For | Kind::While | Kind::Do => {
            code = Code::tight("{ $0 }", &[&code]).on_one_line()
        }
        _ => return None,
    }
    Some(of_patches(vec![Patch { span: statement.span(), pieces: code.pieces }]))
}

/// Puts statements before `statement`, and patches that.
pub(super) fn inserting(
    statement: Node<'_>,
    lines: Vec<Code>,
    patches: Vec<Patch>,
) -> Option<Rewriting> {
    if statement.is(Kind::If) && statement.parent_is(Kind::Block) {
        // The branch's arms stay untouched, so that they can be rewritten too.
        let (start, code) =
            (statement.span().start, Code::tight("$0\n", &[&Code::join(lines, "\n")]));
        return Some(of_patches(
            [vec![Patch { span: start..start, pieces: code.pieces }], patches].concat(),
        ));
    }
    replacing_statement(statement, [lines, vec![Code::patched(statement, patches)]].concat())
}

/// Gives out names that neither the shader, nor its files, nor its language has.
pub(super) struct Names {
    dialect: Dialect,
    taken: RefCell<HashSet<String>>,
}

impl Names {
    pub(super) fn of(shader: &Shader<'_>, taken: &[&str]) -> Names {
        let symbols = shader.symbols.iter().map(|symbol| symbol.name);
        let names = symbols.chain(shader.tree.all(Kind::Name).map(Node::key));
        let distinct: HashSet<&str> = names.chain(taken.iter().copied()).collect();
        Names {
            dialect: shader.dialect(),
            taken: RefCell::new(distinct.into_iter().map(str::to_owned).collect()),
        }
    }

    pub(super) fn fresh(&self, stem: &str) -> String {
        let bare = stem.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let mut names =
            std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{bare}{number}")));
        let is_free = |name: &String| {
            !self.dialect.is_exact(name)
                && !self.dialect.is_fixed(name)
                && self.taken.borrow_mut().insert(name.clone())
        };
        names.find(is_free).unwrap_or_default()
    }
}
