//! Splits any bytes into tokens. What lies between two tokens is white space and comments.

use super::Dialect;
use crate::edit::Span;

/// A longer token that is not UTF-8 is split.
const MAX_RAW_LENGTH: usize = (1 << 24) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or a keyword.
    Word,
    Number,
    /// A string or a character, with its quotes.
    String,
    /// An operator or a sign. `>` always stands alone, since `>>` can close two template lists.
    Punctuation,
    /// A whole preprocessor line with its continuations, without the line break.
    Directive,
    /// A run of bytes that mean nothing in a shader.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub kind: TokenKind,
    /// The token's text, or U+FFFD if its bytes are not UTF-8.
    pub text: &'t str,
    start: u32,
    /// The length of a token that is not UTF-8, or else 0. Unlike an end, it fits in the padding.
    raw_length: [u8; 3],
}

impl Token<'_> {
    pub fn span(&self) -> Span {
        let length = match self.raw_length {
            [0, 0, 0] => self.text.len(),
            [low, middle, high] => u32::from_le_bytes([low, middle, high, 0]) as usize,
        };
        self.start as usize..self.start as usize + length
    }
}

/// The tokens of a source, by the rules that the dialects share.
pub fn tokens(source: &[u8]) -> impl Iterator<Item = Token<'_>> {
    tokens_in(source, Dialect::Hlsl)
}

pub fn tokens_in(source: &[u8], dialect: Dialect) -> impl Iterator<Item = Token<'_>> {
    Lexer { source, dialect, at: 0, starts_line: true }
}

struct Lexer<'t> {
    source: &'t [u8],
    dialect: Dialect,
    at: usize,
    starts_line: bool,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

impl<'t> Iterator for Lexer<'t> {
    type Item = Token<'t>;

    fn next(&mut self) -> Option<Token<'t>> {
        self.skip_trivia();
        let start = self.at;
        let is_slang = self.dialect == Dialect::Slang;
        let (kind, length) = match self.rest() {
            [] => return None,
            [b'$', b'$', ..] | [b'-' | b'=', b'>', ..] if is_slang => (TokenKind::Punctuation, 2),
            [b'$', ..] if is_slang => (TokenKind::Punctuation, 1),
            rest @ [b'R', b'"', ..] if is_slang && let Some(length) = raw_string_length(rest) => {
                (TokenKind::String, length)
            }
            [b'^', b'^', ..] if self.dialect == Dialect::Glsl => (TokenKind::Punctuation, 2),
            [b'#', ..] if self.starts_line => (TokenKind::Directive, self.directive_length()),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                (TokenKind::Number, self.number_length())
            }
            [byte, ..] if is_word_byte(*byte) => (TokenKind::Word, self.length_while(is_word_byte)),
            rest @ [b'"' | b'\'', ..] => match quoted_length(rest) {
                Some(length) => (TokenKind::String, length),
                None => (TokenKind::Other, 1),
            },
            [b'<', b'<', b'=', ..] | [b'.', b'.', b'.', ..] => (TokenKind::Punctuation, 3),
            [a @ (b'+' | b'-' | b'&' | b'|' | b'<' | b':' | b'#'), b, ..] if a == b => {
                (TokenKind::Punctuation, 2)
            }
            [a, b'=', ..] if b"+-*/%&|^<=!".contains(a) => (TokenKind::Punctuation, 2),
            [byte, ..] if byte.is_ascii_punctuation() => (TokenKind::Punctuation, 1),
            _ => (TokenKind::Other, self.length_while(|byte| !byte.is_ascii()).max(1)),
        };
        let (text, raw_length) = match str::from_utf8(&self.rest()[..length]) {
            Ok(text) => (text, 0),
            Err(_) => ("\u{fffd}", length.min(MAX_RAW_LENGTH) as u32),
        };
        let [raw_length @ .., _] = raw_length.to_le_bytes();
        let token = Token { kind, text, start: start as u32, raw_length };
        (self.at, self.starts_line) = (token.span().end, false);
        Some(token)
    }
}

impl<'t> Lexer<'t> {
    fn rest(&self) -> &'t [u8] {
        &self.source[self.at..]
    }

    fn length_while(&self, belongs: impl Fn(u8) -> bool) -> usize {
        self.rest().iter().take_while(|&&byte| belongs(byte)).count()
    }

    fn skip_trivia(&mut self) {
        loop {
            self.at += match self.rest() {
                [b'\n', ..] => {
                    self.starts_line = true;
                    1
                }
                [b' ' | b'\t' | b'\r' | 0x0b | 0x0c, ..] => 1,
                [0xef, 0xbb, 0xbf, ..] if self.at == 0 => 3,
                rest => match continuation_length(rest).or_else(|| comment_length(rest)) {
                    Some(length) => length,
                    None => return,
                },
            };
        }
    }

    fn directive_length(&self) -> usize {
        let rest = self.rest();
        let (mut at, mut end) = (1, 1);
        loop {
            let here = &rest[at..];
            match here {
                [] | [b'\n', ..] => return end,
                [b' ' | b'\t' | b'\r', ..] => at += 1,
                _ => match continuation_length(here).or_else(|| comment_length(here)) {
                    Some(length) => at += length,
                    None => {
                        at += if here[0] == b'"' { quoted_length(here).unwrap_or(1) } else { 1 };
                        end = at;
                    }
                },
            }
        }
    }

    /// The length of the number here. `1.xxx` ends in a swizzle, while `1.e5f` and `1.#INF` do not.
    fn number_length(&self) -> usize {
        let rest = self.rest();
        let is_hex = matches!(rest, [b'0', b'x' | b'X', ..]);
        let (mut at, mut has_point) = (0, false);
        loop {
            at += match &rest[at..] {
                [b'.', b'x' | b'r', ..] => return at,
                [b'.', b'#', ..] if !has_point => {
                    has_point = true;
                    2
                }
                [b'#', b'I', b'N', b'F', ..] if self.dialect == Dialect::Slang => 1,
                [b'.', ..] if !has_point => {
                    has_point = true;
                    1
                }
                [b'e' | b'E', b'+' | b'-', ..] if !is_hex => 2,
                [b'p' | b'P', b'+' | b'-', ..] if is_hex => 2,
                [byte, ..] if is_word_byte(*byte) => 1,
                _ => return at,
            };
        }
    }
}

/// The value and the suffix of a number such as `0x1.8p-3f`.
pub(super) fn hex_float(number: &str) -> Option<(f64, &str)> {
    let body = number.strip_prefix("0x").or(number.strip_prefix("0X"))?;
    let (mantissa, rest) = body.split_once(['p', 'P'])?;
    let (exponent, suffix) =
        rest.split_at(rest.trim_end_matches(['f', 'F', 'h', 'H', 'l', 'L']).len());
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = f64::from(exponent.parse::<i16>().ok()?) - 4.0 * fraction.len() as f64;
    (suffix.len() <= 2).then(|| (digits as f64 * exponent.exp2(), suffix))
}

fn continuation_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'\\', b'\n', ..] => Some(2),
        [b'\\', b'\r', b'\n', ..] => Some(3),
        _ => None,
    }
}

fn comment_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'/', b'*', body @ ..] => {
            Some(body.windows(2).position(|pair| pair == b"*/").map_or(text.len(), |at| at + 4))
        }
        [b'/', b'/', ..] => {
            let mut at = 2;
            while text.get(at).is_some_and(|&byte| byte != b'\n') {
                at += continuation_length(&text[at..]).unwrap_or(1);
            }
            Some(at)
        }
        _ => None,
    }
}

/// The length of Slang's `R"end(…)end"`. `None` if it is not closed.
fn raw_string_length(text: &[u8]) -> Option<usize> {
    const LONGEST_DELIMITER: usize = 16;
    let open = text.iter().take(LONGEST_DELIMITER + 3).position(|&byte| byte == b'(')?;
    let end = [b")", &text[2..open], b"\""].concat();
    Some(open + text[open..].windows(end.len()).position(|run| run == end)? + end.len())
}

/// The length of a quoted literal. `None` if the quote is not closed on its line.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += match &text[at.min(text.len())..] {
            [] | [b'\n', ..] => return None,
            escape @ [b'\\', ..] => continuation_length(escape).unwrap_or(2),
            [byte, ..] if *byte == text[0] => return Some(at + 1),
            _ => 1,
        };
    }
}

#[cfg(test)]
mod tests {
    fn split(source: &str) -> Vec<&str> {
        super::tokens(source.as_bytes()).map(|token| token.text).collect()
    }

    #[test]
    fn numbers_end_before_a_swizzle() {
        assert_eq!(
            split("1.xx 1.5.r .5e-3f 0xE+1"),
            ["1", ".", "xx", "1.5", ".", "r", ".5e-3f", "0xE", "+", "1"]
        );
    }

    #[test]
    fn a_directive_runs_through_continuations_and_comments() {
        let source = "  #define A 1 /* x\n */ + \\\r\n 2 // note\r\nb # c";
        assert_eq!(split(source), ["#define A 1 /* x\n */ + \\\r\n 2", "b", "#", "c"]);
    }

    #[test]
    fn comment_marks_in_strings_are_text() {
        assert_eq!(split(r#""a//\"b" // c"#), [r#""a//\"b""#]);
    }
}
