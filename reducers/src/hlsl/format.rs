//! Lays a shader out: one statement a line, two blanks a level, and no comments.

use std::collections::HashSet;

use super::Dialect;
use super::lexer::TokenKind;
use super::parser::parse;
use super::shader::is_statement;
use super::tree::{Kind, Node, Tree};
use crate::edit::Patch;

/// Deeper levels are not indented further, which keeps the text's growth linear.
const MAX_INDENT: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    Space,
    None,
    Line,
    Paragraph,
}

pub(super) fn patches(text: &str, dialect: Dialect) -> Vec<Patch> {
    let tree = parse(text.as_bytes(), dialect);
    let (tokens, gaps) = (tree.tokens(), gaps(&tree));
    let has_lines = |it: &Node| {
        it.kind().is_sequence() && !it.is(Kind::Root) && it.key() != "." && it.key() != "::"
    };
    let blocks: Vec<_> = tree.nodes().filter(has_lines).map(Node::token_range).collect();
    let opens: HashSet<usize> = blocks.iter().map(|it| it.start).collect();
    let closes: HashSet<usize> =
        blocks.iter().map(|it| it.end - 1).filter(|&it| tokens[it].text == "}").collect();
    let (mut patches, mut depth, mut done) = (Vec::new(), 0_usize, 0);
    for (index, token) in tokens.iter().enumerate() {
        depth -= usize::from(closes.contains(&index));
        let previous = index.checked_sub(1).map(|it| &tokens[it]);
        let indent =
            "  ".repeat(if token.kind == TokenKind::Directive { 0 } else { depth.min(MAX_INDENT) });
        let gap = match (gaps[index], previous) {
            (_, None) => String::new(),
            (Gap::Paragraph, _) => format!("\n\n{indent}"),
            (Gap::Line, _) => format!("\n{indent}"),
            // `- -x` and `1 .x` must not fuse.
            (Gap::None, Some(it)) if !would_fuse(it.text, token.text) => String::new(),
            // `>>` and `>=` are each two tokens that must stay together.
            (_, Some(it))
                if it.text == ">"
                    && it.span().end == token.span().start
                    && matches!(token.text, ">" | "=") =>
            {
                String::new()
            }
            _ => " ".into(),
        };
        patches.push(Patch::replace(done..token.span().start, gap));
        depth += usize::from(opens.contains(&index));
        done = token.span().end;
    }
    patches.push(Patch::replace(done..text.len(), if tokens.is_empty() { "" } else { "\n" }));
    patches
}

fn would_fuse(left: &str, right: &str) -> bool {
    let joined = format!("{left}{right}");
    super::lexer::tokens(joined.as_bytes()).next().is_none_or(|first| first.text != left)
}

/// What goes before each token.
fn gaps(tree: &Tree<'_>) -> Vec<Gap> {
    let tokens = tree.tokens();
    let mut gaps = vec![Gap::Space; tokens.len() + 2];
    let mut set = |index: usize, gap: Gap| gaps[index] = gaps[index].max(gap);
    for (index, token) in tokens.iter().enumerate() {
        if matches!(token.text, ")" | "]" | "," | ";" | "." | "::") {
            set(index, Gap::None);
        }
        if matches!(token.text, "(" | "[" | "." | "::") {
            set(index + 1, Gap::None);
        }
        if token.text == "("
            && index > 0
            && matches!(tokens[index - 1].text, "register" | "packoffset" | "layout")
        {
            set(index, Gap::None);
        }
        if token.kind == TokenKind::Directive {
            set(index, Gap::Line);
            set(index + 1, Gap::Line);
        }
    }
    for node in tree.nodes().filter(|node| !node.tokens().is_empty()) {
        let range = node.token_range();
        let end_of_first = node.child(0).map_or(range.start, |it| it.token_range().end);
        match node.kind() {
            Kind::Parameters if node.parent_is(Kind::Lambda) => {}
            Kind::Arguments | Kind::Parameters | Kind::Dimension | Kind::Settings => {
                set(range.start, Gap::None)
            }
            Kind::Index => set(end_of_first, Gap::None),
            Kind::Unary
                if node.tokens()[0].kind == TokenKind::Word && end_of_first == range.end => {}
            Kind::Unary if end_of_first == range.end => set(range.start + 1, Gap::None),
            Kind::Unary | Kind::Label => set(range.end - 1, Gap::None),
            Kind::Cast => {
                set(node.last_child().map_or(range.end, |it| it.token_range().start), Gap::None)
            }
            Kind::TypeArguments => [range.start, range.start + 1, range.end - 1]
                .into_iter()
                .for_each(|it| set(it, Gap::None)),
            Kind::TemplateHead if node.key() == "<" => {
                [range.start, range.start + 1, range.end - 1]
                    .into_iter()
                    .for_each(|it| set(it, Gap::None))
            }
            Kind::Member if tokens[end_of_first].text == "->" => {
                [end_of_first, end_of_first + 1].into_iter().for_each(|it| set(it, Gap::None))
            }
            Kind::Instruction => {
                let sigils =
                    range.clone().filter(|&at| matches!(tokens[at].text, "$" | "$$" | "%" | "&"));
                sigils.for_each(|at| set(at + 1, Gap::None));
            }
            Kind::TemplateHead => {
                [range.start + 2, range.end - 1].into_iter().for_each(|it| set(it, Gap::None));
                set(range.end, Gap::Line);
            }
            Kind::Attribute if node.parent_is(Kind::Function) => set(range.end, Gap::Line),
            Kind::Block | Kind::Members | Kind::Accessors | Kind::Assembly => {
                set(range.end - 1, if range.len() > 2 { Gap::Line } else { Gap::None })
            }
            _ => {}
        }
        if is_statement(node) && node.parent().is_some_and(|it| it.kind().is_sequence()) {
            let stands_apart =
                node.parent_is(Kind::Root) && node.tokens().iter().any(|it| it.text == "{");
            set(range.start, if stands_apart { Gap::Paragraph } else { Gap::Line });
            if stands_apart {
                set(range.end, Gap::Paragraph);
            }
        }
    }
    gaps
}
