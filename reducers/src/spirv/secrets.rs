//! What a module's author chose: named ids, strings, debug information and constants.

use std::collections::HashSet;

use rspirv::spirv::Op;

use super::binary::field_of;
use super::format::is_unnamed;
use super::inst::{Inst, Word};
use super::module::Module;
use super::{Spirv, lex, numbers};
use crate::anonymise::{Names, Role, Secret, Secrets, constants};
use crate::edit::Patch;
use crate::lexicon::Lexicon;
use crate::lexicon::numbers::{Number, Table};

impl Secrets for Spirv {
    fn secrets(&self, text: &str) -> Vec<Secret> {
        let module = Module::parse(text);
        let mut names = Names::default();
        for word in module.insts().flat_map(Inst::words) {
            let (spelling, span) = (word.text(), word.span());
            if spelling.starts_with('%') && !is_unnamed(spelling) {
                let role = match module.def(spelling).map(Inst::op) {
                    Some(Op::Function) => Role::Function,
                    Some(Op::Label) => Role::Label,
                    Some(op) if op.is_type() => Role::Type,
                    _ => Role::Variable,
                };
                names.add(text, span.start + 1..span.end, role, 0);
            } else if let Some(body) =
                lex::string_body(spelling).filter(|it| !matches!(*it, "" | "main"))
            {
                let role = match word.inst().op() {
                    Op::Extension | Op::ExtInstImport if self.is_public(body) => continue,
                    _ if super::is_builtin_name(body) => continue,
                    Op::EntryPoint => Role::Function,
                    _ => Role::Text,
                };
                // This prefix is what lets a tool skip a set that it does not know.
                let skippable = body.strip_prefix("NonSemantic.").filter(|it| !it.is_empty());
                let chosen = skippable.filter(|_| word.inst().op() == Op::ExtInstImport);
                let start = span.end - 1 - chosen.unwrap_or(body).len();
                names.add(text, start..span.end - 1, role, 1);
            }
        }
        let mut secrets = names.into_secrets();
        let mut remark = |what: &str, patches: Vec<Patch>| {
            secrets.extend(
                (!patches.is_empty())
                    .then(|| Secret::Remark { what: what.into(), ways: vec![patches] }),
            );
        };
        let comments = lex::pieces(text).filter(|it| {
            text[it.clone()].starts_with(';') && field_of(&text[it.clone()]).is_none()
        });
        remark("comments", comments.map(Patch::delete).collect());
        remark(
            "debug information",
            module.insts().filter(|it| it.is_debug()).flat_map(Inst::erase).collect(),
        );

        let tables =
            numbers::composites(&module).into_iter().filter_map(|(composite, literals)| {
                let value = Table::of(self, text, literals)?.name;
                Some(Secret::Constant { value, ways: without_table(composite) })
            });
        secrets.extend(tables);
        // Any plain number would make members overlap, so a gap is closed before that is tried.
        let gaps = numbers::spacings(&module).into_iter().filter(|(word, most)| {
            numbers::value(*word) > *most && !self.number(word.text()).is_some_and(Number::is_plain)
        });
        secrets.extend(gaps.map(|(word, most)| Secret::Constant {
            value: word.text().into(),
            ways: vec![vec![word.replace(most)]],
        }));
        secrets.extend(constants::numbers(self, text, respell));
        secrets
    }
}

fn respell(_: &str, new: Number) -> String {
    match new {
        Number::Whole(whole) => whole.to_string(),
        Number::Real(real) => format!("{real:?}"),
    }
}

/// Ways to make a composite no table: each array in it repeats its first element, or it is null.
/// The constants that only the table used go too, since their order tells as much.
fn without_table(composite: Inst) -> Vec<Vec<Patch>> {
    let mut parts = numbers::parts(composite);
    parts.sort_by_key(|part| std::cmp::Reverse(part.index));
    parts.dedup();
    let is_uniform = |part: Inst| part.ty().is_some_and(|kind| kind.op() != Op::TypeStruct);
    let way = |is_null: bool| {
        // The uses that the way takes out, by their offsets. A part comes before those that it uses.
        let (mut patches, mut lost) = (Vec::new(), HashSet::new());
        for &part in &parts {
            let is_orphan = part != composite
                && part.function().is_none()
                && part.real_uses().all(|word| lost.contains(&word.span().start));
            let mut operands = part.operands().filter(|word| word.def().is_some());
            if is_orphan || is_null && part == composite {
                let null =
                    format!("OpConstantNull {}", part.type_word().map_or("", |it| it.text()));
                patches.extend(if is_orphan { part.erase() } else { vec![part.rewrite(null)] });
                lost.extend(operands.map(|word| word.span().start));
            } else if let Some(first) = operands.next().filter(|_| !is_null && is_uniform(part)) {
                let kind = |word: Word| word.def().and_then(Inst::ty).map(|kind| kind.index);
                for word in operands.filter(|word| kind(*word) == kind(first)) {
                    patches.push(word.replace(first.text()));
                    lost.insert(word.span().start);
                }
            }
        }
        patches
    };
    let null = (composite.op() == Op::ConstantComposite).then(|| way(true));
    [way(false)].into_iter().filter(|way| !way.is_empty()).chain(null).collect()
}
