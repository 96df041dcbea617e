//! Cuts a file into logical lines of preprocessing tokens. Comments and continuations end here.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::FileId;

/// A token's spelling, as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Symbol(u32);

impl Symbol {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub(super) struct Symbols {
    numbers: HashMap<Rc<str>, Symbol>,
    spellings: Vec<Rc<str>>,
    /// See [`super::Files::has_sigils`].
    pub(super) has_sigils: bool,
}

impl Symbols {
    pub(super) fn intern(&mut self, text: &str) -> Symbol {
        if let Some(&symbol) = self.numbers.get(text) {
            return symbol;
        }
        let symbol = Symbol(self.spellings.len() as u32);
        let text: Rc<str> = text.into();
        self.spellings.push(text.clone());
        self.numbers.insert(text, symbol);
        symbol
    }

    pub(super) fn text(&self, token: &Token) -> &str {
        &self.spellings[token.symbol.index()]
    }

    /// The spelling of `tokens[index]`, which is empty past the end.
    pub(super) fn at(&self, tokens: &[Token], index: usize) -> &str {
        tokens.get(index).map_or("", |token| self.text(token))
    }

    /// The tokens with one space wherever they had any.
    pub(super) fn spell(&self, tokens: &[Token]) -> String {
        let mut text = String::new();
        for token in tokens {
            if token.gap != Gap::NONE && !text.is_empty() {
                text.push(' ');
            }
            text.push_str(self.text(token));
        }
        text
    }
}

/// The white space before a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Gap {
    pub(super) newlines: u8,
    pub(super) spaces: u8,
}

impl Gap {
    pub(super) const NONE: Gap = Gap { newlines: 0, spaces: 0 };

    pub(super) fn on_one_line(self) -> Gap {
        Gap { newlines: 0, spaces: u8::from(self != Gap::NONE) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) symbol: Symbol,
    pub(super) file: u32,
    /// Its offset in the file, or that of the macro call that it came from.
    pub(super) at: u32,
    /// The file and the offset at which it is spelt, which a macro leaves alone.
    pub(super) spelt: [u32; 2],
    pub(super) gap: Gap,
    /// Met inside its own macro's expansion, so never to be expanded.
    pub(super) spent: bool,
}

pub(super) struct Line {
    tokens: Range<u32>,
    /// The offset in the file just past the last token.
    pub(super) end: u32,
}

pub(super) struct Lexed {
    tokens: Vec<Token>,
    /// The lines that have tokens.
    pub(super) lines: Vec<Line>,
    line_starts: Vec<u32>,
}

impl Lexed {
    pub(super) fn new(source: &str, file: FileId, symbols: &mut Symbols) -> Self {
        let spliced = Spliced::new(source);
        let text = spliced.text.as_str();
        let mut tokens = Vec::new();
        let mut lines: Vec<Line> = Vec::new();
        let mut gap = Gap { newlines: 1, spaces: 0 };
        let mut at = 0;
        while at < text.len() {
            let rest = &text[at..];
            let length = match rest.len() - rest.trim_start_matches('$').len() {
                sigils @ 1.. if symbols.has_sigils => sigils,
                _ => token_length(rest),
            };
            let piece = &rest[..length];
            if piece == "\n" {
                gap = Gap { newlines: (gap.newlines + 1).min(2), spaces: 0 };
            } else if is_blank(piece) {
                let width = if piece == "\t" { 4 } else { 1 };
                gap.spaces = gap.spaces.saturating_add(width);
            } else {
                let index = tokens.len() as u32;
                let end = spliced.original(at + length - 1) + 1;
                match lines.last_mut() {
                    Some(line) if gap.newlines == 0 => {
                        *line = Line { tokens: line.tokens.start..index + 1, end };
                    }
                    _ => lines.push(Line { tokens: index..index + 1, end }),
                }
                let (symbol, at) = (symbols.intern(piece), spliced.original(at));
                let file = file as u32;
                tokens.push(Token { symbol, file, at, spelt: [file, at], gap, spent: false });
                gap = Gap::NONE;
            }
            at += length;
        }
        let breaks = source.match_indices('\n').map(|(at, _)| at as u32 + 1);
        Lexed { tokens, lines, line_starts: std::iter::once(0).chain(breaks).collect() }
    }

    pub(super) fn all(&self) -> &[Token] {
        &self.tokens
    }

    pub(super) fn tokens(&self, line: &Line) -> &[Token] {
        &self.tokens[line.tokens.start as usize..line.tokens.end as usize]
    }

    /// The physical line of an offset, from 1.
    pub(super) fn line_number(&self, at: u32) -> usize {
        self.line_starts.partition_point(|&start| start <= at)
    }
}

/// A text without its line continuations.
struct Spliced {
    text: String,
    /// For each continuation: where it stood in `text`, and how many bytes have gone up to there.
    cuts: Vec<(usize, usize)>,
}

impl Spliced {
    fn new(source: &str) -> Self {
        let mut spliced = Spliced { text: String::with_capacity(source.len()), cuts: Vec::new() };
        let mut read = 0;
        for line in source.split_inclusive('\n') {
            read += line.len();
            match line.trim_ascii_end().strip_suffix('\\') {
                Some(continued) => {
                    spliced.text.push_str(continued);
                    spliced.cuts.push((spliced.text.len(), read - spliced.text.len()));
                }
                None => spliced.text.push_str(line),
            }
        }
        spliced
    }

    fn original(&self, at: usize) -> u32 {
        let passed = self.cuts.partition_point(|&(cut, _)| cut <= at);
        (at + self.cuts[..passed].last().map_or(0, |&(_, gone)| gone)) as u32
    }
}

fn is_blank(piece: &str) -> bool {
    matches!(piece.as_bytes(), [b' ' | b'\t' | b'\r' | 0x0b | 0x0c] | [b'/', b'/' | b'*', ..])
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

pub(super) fn is_name(spelling: &str) -> bool {
    spelling.bytes().next().is_some_and(|byte| is_word_byte(byte) && !byte.is_ascii_digit())
}

/// The length of the token, comment or blank that starts `text`, which is not empty.
pub(super) fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    match bytes {
        [b'/', b'/', ..] => text.find('\n').unwrap_or(text.len()),
        [b'/', b'*', ..] => text[2..].find("*/").map_or(text.len(), |end| end + 4),
        [b'"' | b'\'', ..] => literal_length(text),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number_length(bytes),
        [first, ..] if is_word_byte(*first) => {
            bytes.iter().position(|&byte| !is_word_byte(byte)).unwrap_or(bytes.len())
        }
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => 3,
        [b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..]
        | [b'<' | b'>' | b'=' | b'!', b'=', ..]
        | [b'-', b'>', ..] => 2,
        [first @ (b'+' | b'-' | b'&' | b'|' | b'<' | b'>' | b':' | b'#'), second, ..]
            if first == second =>
        {
            2
        }
        _ => 1,
    }
}

/// A literal that is not closed takes the rest of its line, as an apostrophe in `#if 0` does.
fn literal_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut escaped = false;
    for (at, &byte) in bytes.iter().enumerate().skip(1) {
        match byte {
            b'\n' | b'\r' => return at,
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            _ if byte == bytes[0] => return at + 1,
            _ => {}
        }
    }
    bytes.len()
}

fn number_length(bytes: &[u8]) -> usize {
    let exponent = if matches!(bytes, [b'0', b'x' | b'X', ..]) { b'p' } else { b'e' };
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => bytes[at - 1].to_ascii_lowercase() == exponent,
        // The older compilers spell infinity `1.#INF`.
        b'#' => bytes[at - 1] == b'.' && bytes[at..].starts_with(b"#INF"),
        byte => byte == b'.' || is_word_byte(byte),
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}
