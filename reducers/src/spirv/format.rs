//! Lays assembly out with one instruction a line, and numbers its unnamed ids from 1.

use std::collections::HashMap;

use super::binary::{Field, field_of};
use super::inst::Inst;
use super::lex;
use super::module::Module;
use crate::edit::Patch;

pub(super) fn patches(module: &Module<'_>) -> Vec<Patch> {
    let text = module.text;
    let comments = lex::pieces(text).map(|span| &text[span]).take_while(|it| it.starts_with(';'));
    let matters = |it: &&str| {
        matches!(field_of(it), Some(Field::Title | Field::Version(_) | Field::BigEndian))
    };
    let mut gap: String = comments.filter(matters).flat_map(|it| [it, "\n"]).collect();
    // A raw word may be an id, which could not be renumbered with the rest.
    let has_raw_words = module.insts().flat_map(Inst::words).any(|it| it.text().starts_with('!'));
    let unnamed = module.insts().map(Inst::name).filter(|name| is_unnamed(name) && !has_raw_words);
    let mut numbers: HashMap<&str, usize> = unnamed.zip(1..).collect();
    for word in module.undefined().filter(|word| is_unnamed(word.text()) && !has_raw_words) {
        let next = module.entries.len() + numbers.len();
        numbers.entry(word.text()).or_insert(next);
    }
    let (mut patches, mut done) = (Vec::new(), 0);
    for inst in module.insts() {
        for word in inst.words() {
            if text[done..word.span().start] != gap {
                patches.push(Patch::replace(done..word.span().start, gap));
            }
            patches.extend(numbers.get(word.text()).map(|it| word.replace(format!("%{it}"))));
            (gap, done) = (" ".into(), word.span().end);
        }
        gap = "\n".into();
    }
    patches.push(Patch::replace(done..text.len(), gap));
    patches
}

/// A number, or an id that an edit made up.
pub(super) fn is_unnamed(id: &str) -> bool {
    let digits = id.strip_prefix("%new.").or(id.strip_prefix('%'));
    digits.is_some_and(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit()))
}
