//! What a module's author chose: named ids, strings, debug information and constants.

use std::collections::HashMap;

use rspirv::spirv::Op;

use super::binary::field_of;
use super::format::is_unnamed;
use super::inst::Inst;
use super::module::Module;
use super::{Spirv, lex};
use crate::anonymise::{Names, Role, Secret, Secrets, is_plain_number};
use crate::edit::Patch;
use crate::lexicon::Lexicon;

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

        let mut counts: HashMap<&str, usize> = HashMap::new();
        for constant in
            module.insts().filter(|it| matches!(it.op(), Op::Constant | Op::SpecConstant))
        {
            let Some(word) = constant.operand(0) else { continue };
            if lex::number(word.text()).is_some_and(|value| !is_plain_number(value)) {
                // Constants that differ should go on differing, or folding may lose the failure.
                let count =
                    counts.entry(constant.type_word().map_or("", |it| it.text())).or_default();
                *count += 1;
                let ways = [*count % 15 + 2, 1, 256].map(|plain| vec![word.replace(plain)]).into();
                secrets.push(Secret::Constant { value: word.text().into(), ways });
            }
        }
        secrets
    }
}
