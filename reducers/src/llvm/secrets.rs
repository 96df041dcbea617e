//! What a module's author chose: symbols, types, strings, debug information and constants.

use super::lex::{self, Kind, is_among};
use super::module::{Class, Module};
use super::syntax::Token;
use super::{Llvm, passes};
use crate::anonymise::{Names, Role, Secret, Secrets, is_plain_number};
use crate::audit::Lexicon;
use crate::edit::{Patch, Span};

/// Globals share their scope with strings, since metadata names an entry point by one.
const SYMBOLS: usize = usize::MAX;
const TYPES: usize = usize::MAX - 1;

impl Secrets for Llvm {
    fn secrets(&self, text: &str) -> Vec<Secret> {
        let module = Module::parse(text);
        let mut types: Vec<&str> = module
            .of(Class::Type)
            .filter_map(|it| it.name())
            .map(Token::name)
            .filter(|it| !is_reserved(it))
            .collect();
        types.sort_by_key(|name| std::cmp::Reverse(name.len()));
        let (mut names, mut others) = (Names::default(), Vec::new());
        for token in module.all().tokens() {
            let (name, owner) = (token.name(), token.def().map(Token::statement));
            let class = owner.map(|it| it.class());
            let (role, scope) = match token.kind() {
                Kind::Global if is_reserved(name) => {
                    types_inside(token, &types)
                        .into_iter()
                        .for_each(|place| names.add(text, place, Role::Type, TYPES));
                    continue;
                }
                Kind::Number => {
                    others.extend(constant(token));
                    continue;
                }
                _ if name.is_empty()
                    || name == "main"
                    || lex::is_numbered(name)
                    || is_reserved(name) && token.kind() != Kind::Text =>
                {
                    continue;
                }
                Kind::Global if matches!(class, Some(Class::Define | Class::Declare)) => {
                    (Role::Function, SYMBOLS)
                }
                Kind::Global | Kind::Comdat => (Role::Global, SYMBOLS),
                Kind::Local if class == Some(Class::Type) => (Role::Type, TYPES),
                Kind::Local | Kind::Label => {
                    let role =
                        if class == Some(Class::Label) { Role::Label } else { Role::Variable };
                    (role, token.statement().function().map_or(0, |it| it.index))
                }
                Kind::MetaName if !self.is_public(name) => (Role::Other, SYMBOLS),
                Kind::Text if token.text().starts_with('c') => {
                    others.push(bytes(token));
                    continue;
                }
                Kind::Text if !is_compilers(token) && !self.is_public(name) => {
                    (Role::Text, SYMBOLS)
                }
                _ => continue,
            };
            names.add(text, token.inner(), role, scope);
        }
        let comments =
            lex::tokens(text).filter(|it| it.0 == Kind::Comment).map(|it| Patch::delete(it.1));
        let file_names = module
            .of(Class::Directive)
            .filter(|it| it.run().word() == "source_filename")
            .map(|it| it.erase());
        for (what, patches) in [
            ("comments", comments.collect()),
            ("source_filename", file_names.collect()),
            ("debug information", passes::debug_information(&module)),
        ] {
            others.extend(
                (!patches.is_empty())
                    .then(|| Secret::Remark { what: what.into(), ways: vec![patches] }),
            );
        }
        names.into_secrets().into_iter().chain(others).collect()
    }
}

fn is_reserved(name: &str) -> bool {
    ["llvm.", "dx.", "hlsl.", "spirv.", "__spirv_"].iter().any(|prefix| name.starts_with(prefix))
}

/// A triple, a layout, a target type's name, a bundle's tag or an attribute's key.
fn is_compilers(string: Token<'_>) -> bool {
    let (before, class) = (string.previous().map_or("", Token::text), string.statement().class());
    let opener = string.previous().and_then(Token::previous).map_or("", Token::text);
    class == Class::Directive && string.statement().run().word() == "target"
        || before == "(" && is_among("target syncscope", opener)
        || string.next().is_some_and(|it| matches!(it.text(), "=" | "("))
}

/// The types' names inside an intrinsic's. One that is no longer defined runs to the name's end.
fn types_inside(intrinsic: Token<'_>, types: &[&str]) -> Vec<Span> {
    let (name, start) = (intrinsic.name(), intrinsic.inner().start);
    let (mut places, mut at) = (Vec::new(), 0);
    while at < name.len() {
        let (before, rest) = name.split_at(at);
        let is_mangled = before
            .strip_suffix("s_")
            .is_some_and(|it| it.ends_with(|it: char| it.is_ascii_digit() || "._".contains(it)));
        let is_overload = name.starts_with("dx.")
            && before.matches('.').count() >= 3
            && before.ends_with(['.', '%', '"'])
            || before.ends_with("\\22");
        let known = types.iter().find(|it| (is_mangled || is_overload) && rest.starts_with(*it));
        let length = known.map(|it| it.len()).or(is_mangled.then_some(rest.len()));
        places.extend(length.map(|length| start + at..start + at + length));
        at += length.unwrap_or_else(|| rest.chars().next().map_or(1, char::len_utf8));
    }
    places
}

/// An array of characters keeps its length, which its type states.
fn bytes(string: Token<'_>) -> Secret {
    let body = string.name().trim_end_matches("\\00");
    let length = body.len().saturating_sub(
        body.matches("\\\\").count() + 2 * body.replace("\\\\", "").matches('\\').count(),
    );
    let place = string.inner().start..string.inner().start + body.len();
    Secret::Remark {
        what: body.into(),
        ways: vec![vec![Patch::replace(place, "x".repeat(length))]],
    }
}

fn constant(number: Token<'_>) -> Option<Secret> {
    let (text, before) = (number.text(), number.previous()?.text());
    let is_value =
        matches!(number.statement().class(), Class::Instruction | Class::Global | Class::Node)
            && !matches!(before, "align" | "(" | ":")
            && number.next().is_none_or(|it| it.text() != "x");
    let value = match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).map_or(f64::NAN, f64::from_bits),
        None => text.parse().ok()?,
    };
    let plain = if text.contains(['.', 'x']) { ["2.0", "1.0", "0.5"] } else { ["7", "1", "64"] };
    (is_value && !is_plain_number(value)).then(|| Secret::Constant {
        value: text.into(),
        ways: plain.map(|it| vec![number.replace(it)]).into(),
    })
}
