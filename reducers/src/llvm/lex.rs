//! Splits LLVM IR of any version into tokens. Every byte that is not white space is in one.

use crate::edit::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum TokenKind {
    /// `%name`: a value, a block or a type.
    Local,
    Global,
    Comdat,
    /// `!7`
    Node,
    /// `!dbg`, `!DIFile` or `!llvm.ident`.
    MetaName,
    /// `#7`
    Group,
    /// A block's name, without the colon after it.
    Label,
    /// A string, with any `c` or `!` before the quotes.
    Text,
    Word,
    Number,
    Punctuation,
    Comment,
}

pub(super) fn tokens(text: &str) -> impl Iterator<Item = (TokenKind, Span)> {
    let bytes = text.as_bytes();
    let run = move |from: usize, test: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|it| test(it)).count()
    };
    let name = move |from| {
        run(from, |it| it.is_ascii_alphanumeric() || b"-$._\\".contains(it) || !it.is_ascii())
    };
    let string = move |from: usize| {
        let end = run(from + 1, |it| !b"\"\n".contains(it));
        end + usize::from(bytes.get(end) == Some(&b'"'))
    };
    let (mut at, mut opens_line) = (0, true);
    std::iter::from_fn(move || {
        while bytes.get(at)?.is_ascii_whitespace() {
            opens_line |= bytes[at] == b'\n';
            at += 1;
        }
        let (start, next) = (at, bytes.get(at + 1).copied().unwrap_or(b' '));
        let named = |kind| (kind, if next == b'"' { string(start + 1) } else { name(start + 1) });
        let (mut kind, end) = match bytes[at] {
            b';' => (TokenKind::Comment, run(at, |it| !b"\r\n".contains(it))),
            b'"' => (TokenKind::Text, string(at)),
            b'c' | b'!' if next == b'"' => (TokenKind::Text, string(at + 1)),
            b'%' => named(TokenKind::Local),
            b'@' => named(TokenKind::Global),
            b'$' => named(TokenKind::Comdat),
            b'!' if next.is_ascii_digit() => named(TokenKind::Node),
            b'!' if name(at + 1) > at + 1 => named(TokenKind::MetaName),
            b'#' if next.is_ascii_digit() => named(TokenKind::Group),
            b'#' => named(TokenKind::Word),
            b'0'..=b'9' | b'-' => match name(at) {
                end if bytes.get(end) == Some(&b'+') => (TokenKind::Number, name(end + 1)),
                end => (TokenKind::Number, end),
            },
            b'f' if text[at..].starts_with("f0x") => (TokenKind::Number, name(at)),
            _ if name(at) > at => (TokenKind::Word, name(at)),
            _ => (TokenKind::Punctuation, at + 1),
        };
        if opens_line
            && bytes.get(end) == Some(&b':')
            && matches!(kind, TokenKind::Word | TokenKind::Number | TokenKind::Text)
        {
            kind = TokenKind::Label;
        }
        (at, opens_line) = (end, false);
        Some((kind, start..end))
    })
}

pub(super) fn code(text: &str) -> impl Iterator<Item = (TokenKind, Span)> {
    tokens(text).filter(|(kind, _)| *kind != TokenKind::Comment)
}

/// A name or a string without its sigil and quotes.
pub(super) fn inner(text: &str, kind: TokenKind, span: Span) -> Span {
    let spelling = &text[span.clone()];
    match spelling.find('"') {
        Some(quote) => {
            let is_closed = spelling.len() > quote + 1 && spelling.ends_with('"');
            span.start + quote + 1..span.end - usize::from(is_closed)
        }
        None if matches!(
            kind,
            TokenKind::Label | TokenKind::Word | TokenKind::Number | TokenKind::Punctuation
        ) =>
        {
            span
        }
        None => span.start + 1..span.end,
    }
}

pub(super) fn is_numbered(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}
