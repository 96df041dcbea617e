//! Which kind of operand comes next in an instruction. Both directions ask here, so they agree.

use std::collections::HashMap;

use rspirv::grammar::{
    ExtInstOp, InstructionTable, LogicalOperand, OperandKind, OperandQuantifier, ext_inst_table,
};
use rspirv::spirv::Op;

use super::literal::{Numeric, spell_string};
use crate::spirv::grammar::{self, Enumerant, Rule};
use crate::spirv::lex;

/// The operands still to come, the next one last.
#[derive(Default)]
pub(super) struct Expected(Vec<LogicalOperand>);

impl Expected {
    /// The operands of a rule, other than its result and that result's type.
    pub fn of(operands: &[LogicalOperand]) -> Self {
        let is_result = |kind| matches!(kind, OperandKind::IdResult | OperandKind::IdResultType);
        Expected(operands.iter().rev().filter(|it| !is_result(it.kind)).cloned().collect())
    }

    pub fn next(&mut self) -> Option<OperandKind> {
        use OperandKind::*;
        let LogicalOperand { kind, quantifier } = *self.0.last()?;
        if quantifier != OperandQuantifier::ZeroOrMore {
            self.0.pop();
        }
        let (first, second) = match kind {
            PairLiteralIntegerIdRef => (LiteralContextDependentNumber, IdRef),
            PairIdRefLiteralInteger => (IdRef, LiteralInteger),
            PairIdRefIdRef => (IdRef, IdRef),
            _ => return Some(kind),
        };
        self.0.push(LogicalOperand { kind: second, quantifier: OperandQuantifier::One });
        Some(first)
    }

    /// Notes the operands that enumerants bring. Those of a mask come in the order of its bits.
    pub fn follow(&mut self, enumerants: &[Enumerant]) {
        for enumerant in enumerants.iter().rev() {
            self.0.extend(enumerant.operand.additional_operands().into_iter().rev());
        }
    }

    /// Notes a raw word. If it stands for something that brings operands, those are unknown.
    pub fn skip(&mut self, kind: OperandKind) {
        use OperandKind::*;
        let may_bring_operands = matches!(
            kind,
            Decoration | ExecutionMode | LiteralString | LiteralSpecConstantOpInteger
        );
        if may_bring_operands || grammar::is_mask(kind) {
            self.0.clear();
        }
    }
}

/// The enumerants that make up a word of the binary.
pub(super) fn enumerants_in(kind: OperandKind, value: u32) -> Option<Vec<Enumerant>> {
    if !grammar::is_mask(kind) || value == 0 {
        return Some(vec![grammar::enumerant(kind, value)?]);
    }
    let bits = (0..32).map(|bit| value & 1 << bit).filter(|&bit| bit != 0);
    bits.map(|bit| grammar::enumerant(kind, bit)).collect()
}

/// The enumerants that make up a word of the text.
pub(super) fn enumerants_named(kind: OperandKind, word: &str) -> Option<Vec<Enumerant>> {
    let named = word.split('|').map(|name| grammar::enumerant_named(kind, name));
    let mut enumerants: Vec<Enumerant> = named.collect::<Option<_>>()?;
    enumerants.sort_by_key(|enumerant| enumerant.value);
    Some(enumerants)
}

/// What earlier instructions say about the operands of later ones.
#[derive(Default)]
pub(super) struct OperandContext {
    /// The numeric type of each id that is such a type, or a value of one.
    numerics: HashMap<u32, Numeric>,
    sets: HashMap<u32, &'static InstructionTable<ExtInstOp>>,
}

impl OperandContext {
    /// Learns from an instruction, whose `words` are those after the opcode.
    pub fn note(&mut self, rule: Rule, words: &[u32]) {
        match (rule.opcode, words) {
            (Op::TypeInt, &[id, width, signedness]) => {
                self.numerics.insert(id, Numeric::Integer { width, is_signed: signedness != 0 });
            }
            (Op::TypeFloat, &[id, width]) => {
                self.numerics.insert(id, Numeric::Float { width });
            }
            (Op::TypeFloat, &[id, _, _encoding]) => {
                self.numerics.insert(id, Numeric::Float { width: 0 });
            }
            (Op::ExtInstImport, [id, name @ ..]) => {
                let table =
                    spell_string(name).and_then(|it| ext_inst_table(lex::string_body(&it.0)?));
                self.sets.extend(table.map(|table| (*id, table)));
            }
            (_, [ty, id, ..]) if grammar::has_operand(rule, OperandKind::IdResultType) => {
                if let Some(&numeric) = self.numerics.get(ty) {
                    self.numerics.insert(*id, numeric);
                }
            }
            _ => {}
        }
    }

    /// The type of a literal of `kind`, in an instruction whose words after the opcode start
    /// with `words`. A constant's type and a switch's selector both come first.
    pub fn numeric(&self, kind: OperandKind, words: &[u32]) -> Option<Numeric> {
        match kind {
            OperandKind::LiteralInteger => Some(Numeric::WORD),
            OperandKind::LiteralFloat => Some(Numeric::Float { width: 32 }),
            OperandKind::LiteralContextDependentNumber => {
                Some(self.numerics.get(words.first()?).copied().unwrap_or(Numeric::WORD))
            }
            _ => None,
        }
    }

    pub fn set(&self, id: u32) -> Option<&'static InstructionTable<ExtInstOp>> {
        self.sets.get(&id).copied()
    }
}

pub(super) fn is_id(kind: OperandKind) -> bool {
    matches!(kind, OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics)
}
