//! What a module's author chose: symbols, types, strings, debug information and constants.

use super::lex::{self, TokenKind};
use super::module::{Class, Module};
use super::syntax::{Statement, Token};
use super::{Llvm, numbers, passes, reserved};
use crate::anonymise::{Names, Role, Secret, Secrets, constants};
use crate::edit::{Patch, Span};
use crate::lexicon::public;

/// The scope of globals, and also of strings, since metadata names an entry point by a string.
const SYMBOLS: usize = usize::MAX;
const TYPES: usize = usize::MAX - 1;

impl Secrets for Llvm {
    fn secrets(&self, text: &str) -> Vec<Secret> {
        let module = Module::parse(text);
        let types = Types::of(&module);
        let (mut names, mut others) = (Names::default(), Vec::new());
        for token in module.all().tokens() {
            let (name, owner) = (token.name(), token.def().map(Token::statement));
            let class = owner.map(|it| it.class());
            let is_type = token.kind() == TokenKind::Local && class == Some(Class::Type);
            if (is_type || token.kind() == TokenKind::Global)
                && let Some(parts) = types.chosen_parts(name, is_type)
            {
                let start = token.inner().start;
                for part in parts {
                    names.add(text, start + part.start..start + part.end, Role::Type, TYPES);
                }
                continue;
            }
            let (role, scope) = match token.kind() {
                TokenKind::Text if token.text().starts_with('c') => {
                    others.push(bytes(token));
                    continue;
                }
                TokenKind::Text if token.statement().run().word() == "target" => {
                    others.extend(target(token));
                    continue;
                }
                _ if name.is_empty() || name == "main" => continue,
                TokenKind::Text if is_constraints(token) => continue,
                TokenKind::Text if !reserved::is_compilers_string(name) => (Role::Text, SYMBOLS),
                _ if lex::is_numbered(name) => continue,
                TokenKind::Global if matches!(class, Some(Class::Define | Class::Declare)) => {
                    (Role::Function, SYMBOLS)
                }
                TokenKind::Global | TokenKind::Comdat => (Role::Global, SYMBOLS),
                TokenKind::Local | TokenKind::Label => {
                    let role =
                        if class == Some(Class::Label) { Role::Label } else { Role::Variable };
                    (role, function_of(token).map_or(0, |it| it.index))
                }
                TokenKind::MetaName if !public::is_llvm_name(name) => (Role::Other, SYMBOLS),
                _ => continue,
            };
            names.add(text, token.inner(), role, scope);
        }
        let comments =
            lex::tokens(text).filter(|it| it.0 == TokenKind::Comment).map(|it| Patch::delete(it.1));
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
        others.extend(constants::tables(self, text, numbers::respell));
        others.extend(constants::numbers(self, text, numbers::respell));
        names.into_secrets().into_iter().chain(others).collect()
    }
}

/// The token before the comma that a token follows.
fn earlier_item(token: Token<'_>) -> Option<Token<'_>> {
    token.previous().filter(|it| it.text() == ",")?.previous()
}

/// Whether a string is the second of inline assembly's two, and names only registers.
fn is_constraints(string: Token<'_>) -> bool {
    earlier_item(string).is_some_and(|it| it.text().starts_with('"'))
        && reserved::is_constraints(string.name())
}

/// The function that a local name belongs to. In `blockaddress(@f, %b)`, that is `@f`.
fn function_of(local: Token<'_>) -> Option<Statement<'_>> {
    let addressed = earlier_item(local).filter(|function| {
        function.previous().and_then(Token::previous).is_some_and(|it| it.text() == "blockaddress")
    });
    addressed.and_then(Token::def).unwrap_or(local).statement().function()
}

/// A module's named types.
struct Types<'m> {
    /// The types' names, the longest first.
    names: Vec<&'m str>,
    /// Whether the IR is DXC's, which tells resources and matrices by their types' names, so that
    /// only words of those names are renamed.
    is_dxc: bool,
}

impl<'m> Types<'m> {
    fn of(module: &'m Module<'m>) -> Self {
        let mut names: Vec<&str> =
            module.of(Class::Type).filter_map(|it| it.name()).map(Token::name).collect();
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        let marks = ["dx.op.", "dx.hl.", "dx.types.", "dxil-ms-dx"];
        let is_dxc = |token: Token<'_>| marks.iter().any(|mark| token.name().starts_with(mark));
        Types { names, is_dxc: module.all().tokens().any(is_dxc) }
    }

    /// What to rename in a type's name, or in a reserved name. `None` for any other name.
    fn chosen_parts(&self, name: &str, is_type: bool) -> Option<Vec<Span>> {
        let known = |text: &str| {
            let is_first =
                |it: &&&str| text.strip_prefix(**it).is_some_and(|it| it.starts_with('s'));
            self.names.iter().find(is_first).map(|it| it.len())
        };
        let parts = match reserved::chosen_parts(name, known) {
            Some(parts) => parts,
            None if !is_type => return None,
            None if lex::is_numbered(name) || name.is_empty() => Vec::new(),
            None => std::iter::once(0..name.len()).collect(),
        };
        let words = |part: Span| {
            let start = part.start;
            reserved::chosen_words(&name[part]).map(move |it| start + it.start..start + it.end)
        };
        Some(if self.is_dxc { parts.into_iter().flat_map(words).collect() } else { parts })
    }
}

/// A triple or a data layout that is not wholly public.
fn target(string: Token<'_>) -> Option<Secret> {
    let (text, erased) = (string.name(), vec![string.statement().erase()]);
    let ways = if string.statement().run().tokens().any(|it| it.text() == "triple") {
        let known = |part| if public::is_triple_part(part) { part } else { "unknown" };
        let triple = text.split('-').map(known).collect::<Vec<_>>().join("-");
        (triple != text).then(|| vec![vec![Patch::replace(string.inner(), triple)], erased])
    } else {
        (!reserved::is_data_layout(text)).then(|| vec![erased])
    };
    ways.map(|ways| Secret::Remark { what: text.into(), ways })
}

/// The secret in an array of characters. It keeps its length, which its type states.
fn bytes(string: Token<'_>) -> Secret {
    let body = string.name().trim_end_matches("\\00");
    let length = numbers::byte_length(body);
    let place = string.inner().start..string.inner().start + body.len();
    Secret::Remark {
        what: body.into(),
        ways: vec![vec![Patch::replace(place, "x".repeat(length))]],
    }
}
