//! Finds the secrets in strings and paths.

use super::items::{Item, Source};
use super::mentions::{Certainty, Mention, Scope};
use super::numbers::{Literal, character};
use super::remarks::{crossed_out, is_remark};
use super::survey::{Sort, Survey};
use crate::anonymise::{Role, Secret};
use crate::edit::{Patch, Span};
use crate::hlsl::Dialect;
use crate::hlsl::lexer::TokenKind;
use crate::hlsl::vocabulary::builtins::{self, Class};
use crate::lexicon::numbers::is_plain;
use crate::lexicon::public::is_spirv_extension;
use crate::lexicon::words::pieces;

/// A string of more numbers than this is an address or a table, and no piece of a root signature.
const MOST_NUMBERS: usize = 3;

/// The attributes whose strings are one of the language's choices.
const CHOOSERS: [&str; 8] = [
    "format",
    "domain",
    "partitioning",
    "outputtopology",
    "shader",
    "nodelaunch",
    "builtin",
    "image_format",
];

/// The secrets of strings that are prose. Names in any other string, or in a path, join `mentions`.
pub(super) fn strings(
    source: &Source,
    survey: &Survey,
    mentions: &mut Vec<Mention>,
) -> Vec<Secret> {
    let (text, dialect) = (source.text, source.dialect);
    let mut items: Vec<&Item> = source.code.iter().collect();
    for directive in source.directives.iter().filter(|directive| !is_remark(directive)) {
        match directive.header() {
            Some(header) => mentions.extend(path(text, header)),
            None => items.extend(&directive.items),
        }
    }
    let mut secrets = Vec::new();
    for (at, item) in items.iter().enumerate().filter(|(_, it)| it.kind == TokenKind::String) {
        if character(item.text).is_some() {
            continue;
        }
        let inside = inside_quotes(item);
        if item.text.starts_with('\'') {
            let ways =
                vec![vec![Patch::replace(item.span.clone(), "1")], vec![crossed_out(text, inside)]];
            secrets.push(Secret::Remark { what: item.text.to_owned(), ways });
            continue;
        }
        if item.text.starts_with('R') {
            // Its delimiter is the author's too.
            let plain = format!("R\"({})\"", plain_string(&text[inside]));
            let ways = vec![vec![Patch::replace(item.span.clone(), plain)]];
            secrets.push(Secret::Remark { what: item.text.to_owned(), ways });
            continue;
        }
        let words: Vec<Span> = words(text, inside.clone()).collect();
        let word = |span: &Span| &text[span.clone()];
        let head = at.checked_sub(2).map_or("", |at| items[at].text).to_ascii_lowercase();
        let is_code = match &words[..] {
            [only] if *only == inside && !word(only).starts_with(char::is_numeric) => true,
            _ if head == "rootsignature" || is_root_signature(word(&inside)) => true,
            _ => {
                let numbers = words.iter().filter(|it| word(it).starts_with(char::is_numeric));
                let is_known = |it: &Span| {
                    is_string_word(dialect, word(it))
                        || ends_number(text, it)
                        || survey.declares(word(it))
                };
                numbers.count() <= MOST_NUMBERS && words.iter().all(is_known)
            }
        };
        let extension = text[inside.clone()].rsplit_once('.').map_or("", |(_, it)| it);
        if dialect.has(extension, Class::Extension) {
            mentions.extend(path(text, inside));
        } else if is_code {
            // Only a list of names can name something. A root signature has none.
            let can_name =
                !word(&inside).contains(['(', ')', ',', '=']) && !CHOOSERS.contains(&&*head);
            for span in words.iter().filter(|span| word(span) != "main" && !ends_number(text, span))
            {
                let may_name = can_name
                    && survey
                        .declares_as(word(span), &[Sort::Function, Sort::Constant, Sort::Other]);
                let certainty = match is_string_word(dialect, word(span)) {
                    false => Certainty::Guessed,
                    true if may_name && head == "patchconstantfunc" => Certainty::Guessed,
                    true if may_name => Certainty::Ambiguous,
                    true => continue,
                };
                mentions.push(Mention {
                    span: span.clone(),
                    scope: Scope::Outer,
                    role: Role::Text,
                    certainty,
                });
            }
        } else if inside.len() > 1 {
            let plain = Patch::replace(inside.clone(), plain_string(&text[inside.clone()]));
            let ways = vec![vec![plain], vec![crossed_out(text, inside)]];
            secrets.push(Secret::Remark { what: item.text.to_owned(), ways });
        }
    }
    secrets
}

/// The span of a string's contents: between its quotes, or a raw string's parentheses.
fn inside_quotes(string: &Item) -> Span {
    let open = string.text.find('(').filter(|_| string.text.starts_with('R'));
    let (before, after) = open.map_or((1, 1), |open| (open + 1, open));
    string.span.start + before..string.span.end - after
}

/// The unknown words in strings, and the strange numbers, that only the compiler can give a meaning to.
pub(super) fn names_for_the_compiler<'s>(source: &'s Source) -> impl Iterator<Item = Span> + 's {
    let (text, dialect) = (source.text, source.dialect);
    let is_chosen = |head: &str| {
        CHOOSERS.iter().chain(&["ext_extension"]).any(|chooser| chooser.eq_ignore_ascii_case(head))
    };
    let strings = source.code.windows(3).filter(move |run| {
        run[2].kind == TokenKind::String
            && (is_chosen(run[0].text) || is_root_signature(run[2].text))
    });
    let quoted = strings.flat_map(move |run| words(text, run[2].span.clone()));
    let numbers = source.code.iter().filter(|it| is_malformed_number(it)).map(|it| it.span.clone());
    quoted
        .filter(move |word| {
            !ends_number(text, word) && !is_string_word(dialect, &text[word.clone()])
        })
        .chain(numbers)
}

/// Whether a string is a root signature, or one of the pieces that macros make one from.
fn is_root_signature(string: &str) -> bool {
    let heads = string.split_inclusive('(').filter_map(|part| part.strip_suffix('('));
    let mut heads =
        heads.filter_map(|part| part.trim_end().rsplit(|c: char| !c.is_alphanumeric()).next());
    heads.any(|head| head.len() > 1 && Dialect::Hlsl.has(head, Class::RootSignature))
}

fn is_string_word(dialect: Dialect, word: &str) -> bool {
    dialect.has(word, Class::Quoted)
        || dialect.has(word, Class::RootSignature)
        || builtins::is_register(word)
        || is_spirv_extension(word)
        // A sign ends a word, also within `3.4e+38f`.
        || word.starts_with(char::is_numeric)
            && Literal::read(word.strip_suffix(['e', 'E']).unwrap_or(word)).is_some()
}

/// Whether the word is the suffix of a number such as `1.f`.
fn ends_number(text: &str, word: &Span) -> bool {
    let digits = text[..word.start].strip_suffix('.');
    &text[word.clone()] == "f"
        && digits.is_some_and(|it| it.ends_with(|c: char| c.is_ascii_digit()))
}

fn words(text: &str, within: Span) -> impl Iterator<Item = Span> {
    parts(text, within, |c| !c.is_alphanumeric() && c != '_')
}

fn parts(text: &str, within: Span, separates: fn(char) -> bool) -> impl Iterator<Item = Span> {
    text[within].split(separates).filter(|part| !part.is_empty()).map(|part| {
        let start = part.as_ptr() as usize - text.as_ptr() as usize;
        start..start + part.len()
    })
}

/// Each folder's name, and the file's without a well-known extension.
fn path(text: &str, span: Span) -> impl Iterator<Item = Mention> {
    let is_builtin = Dialect::Hlsl.has(&text[span.clone()], Class::Header);
    let names = parts(text, span, |c| c == '/' || c == '\\');
    names.filter(move |name| !is_builtin && !matches!(&text[name.clone()], "." | "..")).map(
        |mut name| {
            if let Some((stem, extension)) = text[name.clone()].rsplit_once('.')
                && Dialect::Hlsl.has(extension, Class::Extension)
            {
                name.end = name.start + stem.len();
            }
            Mention::guessed(name, Scope::File, Role::File)
        },
    )
}

/// `x`, and the conversions that `printf` needs for its arguments.
fn plain_string(string: &str) -> String {
    let mut plain = "x".to_owned();
    for after in string.replace("%%", "").split('%').skip(1) {
        let rest = after.trim_start_matches(|c: char| c.is_ascii_digit() || ".-+#vlh".contains(c));
        if rest.starts_with(|c| "diuoxXfFeEgGaAcs".contains(c)) {
            plain += " %";
            let (flags, conversion) = (&after[..after.len() - rest.len()], &rest[..1]);
            plain.extend([if has_plain_digits(flags) { flags } else { "" }, conversion]);
        }
    }
    plain
}

/// Whether each run of digits in a text is a plain number.
pub(super) fn has_plain_digits(text: &str) -> bool {
    pieces(text, |c| c.is_ascii_digit()).all(|(_, digits)| is_plain(digits))
}

/// What starts like a number and is none.
pub(super) fn malformed_numbers(source: &Source) -> Vec<Secret> {
    let directives = source.directives.iter().filter(|directive| directive.header().is_none());
    let items = source.code.iter().chain(directives.flat_map(|directive| &directive.items));
    let secret = |item: &Item| Secret::Remark {
        what: item.text.to_owned(),
        ways: ["1", "1x"].map(|plain| vec![Patch::replace(item.span.clone(), plain)]).into(),
    };
    items.filter(|item| is_malformed_number(item)).map(secret).collect()
}

fn is_malformed_number(item: &Item) -> bool {
    item.kind == TokenKind::Number && Literal::read(item.text).is_none()
}
