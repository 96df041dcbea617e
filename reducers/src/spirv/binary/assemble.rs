//! From a text to its binary module.

use std::collections::HashMap;

use rspirv::grammar::OperandKind;
use rspirv::spirv::MAGIC_NUMBER;

use super::Error;
use super::header::{self, Header};
use super::literal::{Numeric, encode_string};
use super::operands::{Expected, OperandContext, enumerants_named};
use crate::spirv::inst::{Inst, Word};
use crate::spirv::module::Module;
use crate::spirv::{grammar, lex};

/// The version that spirv-as writes when it is not told one.
const LATEST_VERSION: u32 = 0x0001_0600;

/// Encodes assembly, valid or not. Numbered ids keep their numbers, and named ones follow them.
pub fn assemble(text: &str) -> Result<Vec<u8>, Error> {
    let (module, header) = (Module::parse(text), Header::read(text));
    let numbers = module.insts().flat_map(Inst::words).filter_map(|word| numbered(word.text()));
    let mut encoder = Encoder {
        words: vec![0; header::WORDS],
        named: HashMap::new(),
        last_id: numbers.max().unwrap_or(0),
        context: OperandContext::default(),
    };
    for inst in module.insts() {
        encoder.instruction(inst).map_err(|span| Error::Word {
            line: text[..span.start].matches('\n').count() + 1,
            word: text[span].chars().take(40).collect(),
        })?;
    }
    let needed = encoder.last_id.saturating_add(1);
    let bound = header.bound.filter(|_| encoder.named.is_empty()).unwrap_or(needed);
    let version = header.version.unwrap_or(LATEST_VERSION);
    let head = [MAGIC_NUMBER, version, header.generator, bound, header.schema];
    encoder.words[..header::WORDS].copy_from_slice(&head);
    let write = if header.is_big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
    Ok(encoder.words.into_iter().flat_map(write).collect())
}

fn numbered(word: &str) -> Option<u32> {
    word.strip_prefix('%').filter(|it| *it == "0" || !it.starts_with(['0', '+']))?.parse().ok()
}

struct Encoder<'m> {
    words: Vec<u32>,
    named: HashMap<&'m str, u32>,
    last_id: u32,
    context: OperandContext,
}

impl<'m> Encoder<'m> {
    fn instruction(&mut self, inst: Inst<'m>) -> Result<(), crate::edit::Span> {
        let start = self.words.len();
        let mut expected = Expected::default();
        match inst.rule() {
            Some(rule) => {
                self.words.push(rule.opcode as u32);
                expected = Expected::of(rule.operands);
            }
            None if inst.words().next().is_some_and(|it| it.text().starts_with('!')) => {}
            None => return Err(inst.body().next().map_or(inst.span(), Word::span)),
        }
        for word in inst.type_word().into_iter().chain(inst.result()) {
            self.plain(word.text()).ok_or(word.span())?;
        }
        for word in inst.operands() {
            self.operand(word.text(), start, &mut expected).ok_or(word.span())?;
        }
        if let Some(rule) = inst.rule() {
            let length = u16::try_from(self.words.len() - start).map_err(|_| inst.span())?;
            self.words[start] |= u32::from(length) << 16;
            self.context.note(rule, &self.words[start + 1..]);
        }
        Ok(())
    }

    /// Encodes a word whose spelling says what it is.
    fn plain(&mut self, word: &'m str) -> Option<()> {
        let value = match word.as_bytes()[0] {
            b'"' => return encode_string(word, &mut self.words),
            b'%' => numbered(word).unwrap_or_else(|| {
                *self.named.entry(word).or_insert_with(|| {
                    self.last_id = self.last_id.saturating_add(1);
                    self.last_id
                })
            }),
            _ => Numeric::WORD.encode(word.strip_prefix('!').unwrap_or(word))? as u32,
        };
        self.words.push(value);
        Some(())
    }

    fn operand(&mut self, word: &'m str, start: usize, expected: &mut Expected) -> Option<()> {
        let Some(kind) = expected.next() else { return self.plain(word) };
        if word.starts_with('!') {
            expected.skip(kind);
        }
        if word.starts_with(['%', '"', '!']) {
            return self.plain(word);
        }
        if let Some(numeric) = self.context.numeric(kind, &self.words[start + 1..]) {
            let bits = numeric.encode(word)?;
            self.words.extend(&[bits as u32, (bits >> 32) as u32][..numeric.words()]);
            return Some(());
        }
        let value = match kind {
            _ if lex::integer(word).is_some() => return self.plain(word),
            OperandKind::LiteralExtInstInteger => {
                let set = self.context.set(*self.words.last()?)?;
                let rule = set.iter().find(|rule| rule.opname == word)?;
                *expected = Expected::of(rule.operands);
                rule.opcode.into()
            }
            OperandKind::LiteralSpecConstantOpInteger => {
                let rule = grammar::rule_named(word)?;
                *expected = Expected::of(rule.operands);
                rule.opcode as u32
            }
            _ => {
                let enumerants = enumerants_named(kind, word)?;
                expected.follow(&enumerants);
                enumerants.iter().fold(0, |mask, enumerant| mask | enumerant.value)
            }
        };
        self.words.push(value);
        Some(())
    }
}
