//! Mends a rejected candidate at the place that the compiler's first error names.

use super::rewrite::{inside, remove, return_zero, write};
use super::shader::{Shader, is_statement};
use super::tree::{Kind, Node};
use crate::edit::Patch;

pub(super) fn patches(shader: &Shader<'_>, diagnostic: &str) -> Vec<Patch> {
    patch(shader, diagnostic).into_iter().collect()
}

fn patch(shader: &Shader<'_>, diagnostic: &str) -> Option<Patch> {
    let mut lines =
        diagnostic.lines().skip_while(|line| !line.to_ascii_lowercase().contains("error"));
    let message = lines.next()?;
    let (line, column) = place(message).or_else(|| place(lines.next()?))?;
    let mut text_lines = shader.text.split_inclusive('\n');
    let start: usize = text_lines.by_ref().take(line.checked_sub(1)?).map(str::len).sum();
    let text = text_lines.next()?;
    let at = start + column.map_or(text.len() - text.trim_start().len(), |it| it.saturating_sub(1));
    let around = |node: &Node| node.span().contains(&at);
    if message.contains("return a value") {
        let (function, body) = shader.functions().find(|(function, _)| around(function))?;
        let end = inside(body).end;
        return Some(write(end..end, return_zero(shader, function)));
    }
    let statement = shader.tree.nodes().filter(around).find(|node| is_statement(*node))?;
    let function = statement.enclosing(Kind::Function)?;
    Some(match statement.kind() {
        Kind::Return => write(statement.span(), return_zero(shader, function)),
        _ => remove(statement),
    })
}

/// The line and column in `file:3:7:`, `file:3:`, `file(3):` or `file(3,7):`.
fn place(message: &str) -> Option<(usize, Option<usize>)> {
    message.match_indices([':', '(']).find_map(|(at, _)| {
        let mut numbers = message[at + 1..].split([':', ',', ')']).map(|it| it.parse().ok());
        Some((numbers.next()??, numbers.next().flatten()))
    })
}
