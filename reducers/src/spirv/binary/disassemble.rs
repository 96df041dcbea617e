//! From a binary module to its text.

use std::collections::HashSet;

use rspirv::grammar::OperandKind;

use super::Error;
use super::header::{self, Header};
use super::literal::spell_string;
use super::operands::{Expected, OperandContext, enumerants_in, is_id};
use crate::spirv::grammar::{self, Rule};

/// The text of a binary module. `assemble` gives back the same bytes.
pub fn disassemble(bytes: &[u8]) -> Result<String, Error> {
    let (chunks, partial) = bytes.as_chunks();
    let is_big_endian = bytes.starts_with(&rspirv::spirv::MAGIC_NUMBER.to_be_bytes());
    let read = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let words: Vec<u32> = chunks.iter().map(|&chunk| read(chunk)).collect();
    let split = words.split_first_chunk().filter(|_| header::is_binary(bytes));
    let (head, body) = split.ok_or(Error::NoHeader)?;
    if !partial.is_empty() {
        return Err(Error::PartialWord(bytes.len()));
    }
    let defined = instructions(body).filter_map(|words| words.get(result_at(rule_of(words)?)?));
    let mut writer =
        Writer { defined: defined.copied().collect(), context: OperandContext::default() };
    let mut text = Header::write(*head, is_big_endian);
    for words in instructions(body) {
        text += &writer.instruction(words).join(" ");
        text.push('\n');
    }
    Ok(text)
}

/// Splits words into instructions. After a length that cannot be right, the rest is one.
fn instructions(mut rest: &[u32]) -> impl Iterator<Item = &[u32]> {
    std::iter::from_fn(move || match (rest.first()? >> 16) as usize {
        0 => rest.split_off(..rest.len()),
        length => rest.split_off(..length.min(rest.len())),
    })
}

fn result_at(rule: Rule) -> Option<usize> {
    rule.operands.iter().position(|it| it.kind == OperandKind::IdResult).map(|at| at + 1)
}

fn rule_of(words: &[u32]) -> Option<Rule> {
    let rule = grammar::rule_numbered(words[0] & 0xffff)?;
    let is_whole = (words[0] >> 16) as usize == words.len();
    (is_whole && result_at(rule).is_none_or(|at| at < words.len())).then_some(rule)
}

struct Writer {
    defined: HashSet<u32>,
    context: OperandContext,
}

impl Writer {
    fn instruction(&mut self, words: &[u32]) -> Vec<String> {
        let Some(rule) = rule_of(words) else {
            let operands = words[1..].iter().map(|&word| self.unexplained(word));
            return [format!("!{:#010x}", words[0])].into_iter().chain(operands).collect();
        };
        let result = result_at(rule).unwrap_or(0);
        let mut line = Vec::new();
        if result > 0 {
            line.push(format!("%{} =", words[result]));
        }
        line.push(format!("Op{}", rule.opname));
        if result > 1 {
            line.push(format!("%{}", words[1]));
        }
        let mut expected = Expected::of(rule.operands);
        let mut at = result + 1;
        while at < words.len() {
            let (spelling, length) = match expected.next() {
                None => (self.unexplained(words[at]), 1),
                Some(kind) => self.operand(kind, words, at, &mut expected).unwrap_or_else(|| {
                    expected.skip(kind);
                    (format!("!{}", words[at]), 1)
                }),
            };
            line.push(spelling);
            at += length;
        }
        self.context.note(rule, &words[1..]);
        line
    }

    /// Spells an unexplained word: as an id if it could be one, so that its definition stays.
    fn unexplained(&self, word: u32) -> String {
        format!("{}{word}", if self.defined.contains(&word) { '%' } else { '!' })
    }

    /// The spelling of the operand at `words[at]`, and how many words it takes.
    fn operand(
        &self,
        kind: OperandKind,
        words: &[u32],
        at: usize,
        expected: &mut Expected,
    ) -> Option<(String, usize)> {
        let word = words[at];
        if let Some(numeric) = self.context.numeric(kind, &words[1..]) {
            let parts = words.get(at..at + numeric.words())?;
            let bits = parts.iter().rev().fold(0, |bits, &part| bits << 32 | u64::from(part));
            return Some((numeric.spell(bits)?, parts.len()));
        }
        let spelling = match kind {
            _ if is_id(kind) => format!("%{word}"),
            OperandKind::LiteralString => return spell_string(&words[at..]),
            OperandKind::LiteralExtInstInteger => {
                match self.context.set(words[at - 1]).and_then(|set| set.lookup_opcode(word)) {
                    Some(rule) => {
                        *expected = Expected::of(rule.operands);
                        rule.opname.to_owned()
                    }
                    None => word.to_string(),
                }
            }
            OperandKind::LiteralSpecConstantOpInteger => {
                let rule = grammar::rule_numbered(word)?;
                *expected = Expected::of(rule.operands);
                rule.opname.to_owned()
            }
            _ => {
                let enumerants = enumerants_in(kind, word)?;
                expected.follow(&enumerants);
                enumerants.into_iter().map(|it| it.name).collect::<Vec<_>>().join("|")
            }
        };
        Some((spelling, 1))
    }
}
