//! Finds the secrets in strings, paths and numbers.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::items::{Item, Source};
use super::mentions::{Certainty, Mention, Scope};
use super::remarks::{crossed_out, is_remark};
use super::survey::{Sort, Survey};
use crate::anonymise::{Role, Secret, is_plain_number};
use crate::edit::{Patch, Span};
use crate::hlsl::Dialect;
use crate::hlsl::lexer::{TokenKind, hex_float};
use crate::hlsl::program::Program;
use crate::hlsl::tree::Kind;
use crate::hlsl::vocabulary::builtins::{self, Class};
use crate::hlsl::vocabulary::glsl::narrow_float;
use crate::lexicon::public::is_spirv_extension;

/// So many numbers in one list can be recognised by their order, however plain each is.
const SHORTEST_TABLE: usize = 8;
const LOW_REGISTERS: u64 = 99;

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
        let inside = inside_quotes(item);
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
            _ if item.text.starts_with('\'') => false,
            [only] if *only == inside && !word(only).starts_with(char::is_numeric) => true,
            _ => {
                head == "rootsignature"
                    || is_root_signature(word(&inside))
                    || words.iter().all(|it| {
                        is_string_word(dialect, word(it))
                            || ends_number(text, it)
                            || survey.declares(word(it))
                    })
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
    let is_strange = |item: &&Item| {
        item.kind == TokenKind::Number
            && Number::read(item.text).is_none()
            && !item.text.contains('#')
    };
    let numbers = source.code.iter().filter(is_strange).map(|item| item.span.clone());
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
        || Number::read(word.strip_suffix(['e', 'E']).unwrap_or(word)).is_some()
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
            plain += &after[..=after.len() - rest.len()];
        }
    }
    plain
}

/// Tables, then each number that is not plain. Equal numbers stay equal.
pub(super) fn numbers(source: &Source, program: &Program) -> Vec<Secret> {
    let mut secrets = tables(program);
    let mut places: Vec<(&str, Vec<Span>)> = Vec::new();
    let mut indices: HashMap<&str, usize> = HashMap::new();
    let items = source.code.iter().chain(source.macros().flat_map(|directive| &directive.items));
    // A condition's numbers choose the code and must stay, but not what only starts like one.
    let others =
        source.directives.iter().filter(|it| it.name() != "define" && it.header().is_none());
    let malformed = others.flat_map(|it| &it.items).filter(|it| Number::read(it.text).is_none());
    for item in items.chain(malformed).filter(|item| item.kind == TokenKind::Number) {
        let index = *indices.entry(item.text).or_insert(places.len());
        places.resize(places.len().max(index + 1), (item.text, Vec::new()));
        places[index].1.push(item.span.clone());
    }
    for (spelling, spans) in places {
        let way =
            |plain: String| spans.iter().map(|it| Patch::replace(it.clone(), &*plain)).collect();
        match Number::read(spelling) {
            Some(number) if is_plain_number(number.value) => {}
            Some(number) => secrets.push(Secret::Constant {
                value: spelling.to_owned(),
                ways: number.stand_ins().map(|value| way(number.spell(value))).into(),
            }),
            None if spelling.contains('#') => {}
            None => secrets.push(Secret::Remark {
                what: spelling.to_owned(),
                ways: vec![way("1".into()), way("1x".into())],
            }),
        }
    }
    secrets
}

/// Each number of a register or a space that is not plain. It becomes the first that is unused.
pub(super) fn registers(source: &Source) -> Vec<Secret> {
    let runs = source.macros().map(|directive| &directive.items).chain([&source.code]);
    let mut places: BTreeMap<u64, Vec<Span>> = BTreeMap::new();
    for run in runs {
        let starts = (0..run.len()).filter(|&at| run[at].text == "register");
        for item in starts.flat_map(|at| run[at..].iter().take(6).take_while(|it| it.text != ")")) {
            let Some(digits) = builtins::register_number(item.text) else { continue };
            let span = item.span.end - digits.len()..item.span.end;
            places.entry(digits.parse().unwrap_or(u64::MAX - 1)).or_default().push(span);
        }
    }
    let taken: HashSet<u64> = places.keys().copied().collect();
    let mut free = (0..).filter(|number| !taken.contains(number));
    // Shaders count their registers up, and so the low ones tell nothing.
    let high = places
        .into_iter()
        .filter(|&(number, _)| number > LOW_REGISTERS && !is_plain_number(number as f64));
    let secret = |((number, spans), plain): ((u64, Vec<Span>), u64)| Secret::Constant {
        value: number.to_string(),
        ways: vec![spans.into_iter().map(|span| Patch::replace(span, plain.to_string())).collect()],
    };
    high.zip(&mut free).map(secret).collect()
}

fn tables(program: &Program) -> Vec<Secret> {
    let lists = program.tree.all(Kind::List).filter(|list| list.parent_is(Kind::Initializer));
    let table = |list: crate::hlsl::tree::Node| {
        let literals = list.subtree().filter(|node| node.is(Kind::Literal));
        let numbers: Vec<_> =
            literals.filter_map(|it| Some((it.span(), Number::read(it.text())?))).collect();
        let is_plain = numbers.iter().all(|(_, number)| number.value == 0.0 || number.value == 1.0);
        (numbers.len() >= SHORTEST_TABLE && !is_plain).then(|| {
            let values = [1.0, 0.0].into_iter().cycle();
            let patches = (numbers.iter().zip(values))
                .map(|((span, number), value)| Patch::replace(span.clone(), number.spell(value)));
            Secret::Constant {
                value: format!("a table of {} numbers", numbers.len()),
                ways: vec![patches.collect()],
            }
        })
    };
    lists.filter_map(table).collect()
}

struct Number<'t> {
    value: f64,
    is_float: bool,
    suffix: &'t str,
}

impl<'t> Number<'t> {
    fn read(spelling: &'t str) -> Option<Self> {
        if let Some((value, suffix)) = hex_float(spelling) {
            return Some(Number { value, is_float: true, suffix });
        }
        if let Some(digits) = narrow_float(spelling) {
            return Some(Number {
                value: digits.parse().ok()?,
                is_float: true,
                suffix: &spelling[digits.len()..],
            });
        }
        let (radix, body) = match spelling.get(..2) {
            Some("0x" | "0X") => (16, &spelling[2..]),
            Some("0b" | "0B") => (2, &spelling[2..]),
            _ => (10, spelling),
        };
        let suffixes = if radix == 10 { "uUlLsSzZfFhH" } else { "uUlLsSzZ" };
        let (digits, suffix) = body.split_at(body.trim_end_matches(|c| suffixes.contains(c)).len());
        let value = match radix {
            // No suffix is longer, so more letters are a word.
            _ if suffix.len() > 3 => return None,
            10 if digits.starts_with(char::is_alphabetic) => return None,
            10 => digits.parse().ok()?,
            _ => u64::from_str_radix(digits, radix).ok()? as f64,
        };
        let is_float = radix == 10 && spelling.contains(['.', 'e', 'E', 'f', 'F', 'h', 'H']);
        Some(Number { value, is_float, suffix })
    }

    /// The numbers to try instead. An integer may size an array, so the first keeps its magnitude.
    fn stand_ins(&self) -> [f64; 2] {
        let exponent = self.value.log2();
        match self.is_float {
            true if self.value < 1.0 => [0.5, 1.0],
            true => [2.0, 1.0],
            false if exponent < 30.0 => [exponent.ceil().exp2(), 1.0],
            false => [exponent.floor().min(62.0).exp2(), 1.0],
        }
    }

    fn spell(&self, value: f64) -> String {
        match self.is_float {
            true => format!("{value:?}{}", self.suffix),
            false => format!("{}{}", value as u64, self.suffix),
        }
    }
}
