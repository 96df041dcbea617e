//! Keeps IR what a front end could emit. LLVM's verifier accepts far more than that: it lets a
//! target's intrinsic take an integer for a handle, and recent readers declare intrinsics unasked.

use std::collections::BTreeSet;

use super::census::{Census, attributes, is_handle};
use super::lex::TokenKind;
use super::module::{Class, Module};
use super::syntax::{Run, Statement, Token};

/// Functions whose types a back end relies on.
const TARGET_FUNCTIONS: [&str; 4] = ["llvm.spv.", "llvm.dx.", "dx.op.", "dx.hl."];
/// Where the part of an intrinsic's name starts that spells a handle or a structure.
pub(super) const MANGLED_TYPES: [&str; 4] = [".tspirv.", ".tdx.", ".s_", ".sl_"];
/// The named metadata without which a module is not DXIL.
const DXIL_METADATA: [&str; 4] =
    ["!dx.version", "!dx.valver", "!dx.shaderModel", "!dx.entryPoints"];

/// What a module has that only its front end can vouch for. A candidate may gain none of it.
pub(super) struct Oddities {
    forms: BTreeSet<String>,
    census: Census,
    undefined_values: usize,
    /// The DXIL metadata, which a candidate may not lose.
    metadata: BTreeSet<String>,
}

impl Oddities {
    pub(super) fn of(module: &Module<'_>) -> Oddities {
        let mut forms = BTreeSet::new();
        for statement in module.statements() {
            forms.extend(target_signature(statement));
            forms.extend(undeclared_callee(statement));
            forms.extend(broken_entry_point(statement));
            forms.extend(constant_handles(statement));
        }
        let undefined_values = module.of(Class::Instruction).map(undefined_values).sum();
        let metadata = module.of(Class::NamedNode).filter_map(dxil_metadata).collect();
        Oddities { forms, census: Census::of(module), undefined_values, metadata }
    }

    pub(super) fn are_among(&self, before: &Oddities) -> bool {
        self.forms.is_subset(&before.forms)
            && self.census.is_within(&before.census)
            && self.undefined_values <= before.undefined_values
            && self.metadata.is_superset(&before.metadata)
    }
}

/// A handle's kind, without the type of what it holds. A structure may lose members and its name.
fn outline(ty: Run<'_>) -> String {
    match ty.first() {
        _ if ty.word() == "target" => ty.tokens().take(3).map(Token::text).collect(),
        Some(name) if name.kind() == TokenKind::Local && !name.name().starts_with("dx.types.") => {
            "{}".into()
        }
        _ if ty.word() == "{" => "{}".into(),
        _ => ty.tokens().map(Token::text).collect(),
    }
}

fn target_signature(statement: Statement<'_>) -> Option<String> {
    let name = statement.callee()?.0.name();
    TARGET_FUNCTIONS.iter().find(|prefix| name.starts_with(*prefix))?;
    let stem = MANGLED_TYPES.iter().filter_map(|mark| name.find(mark)).min().unwrap_or(name.len());
    let types = statement
        .result_type()
        .into_iter()
        .chain(statement.arguments().into_iter().map(|argument| argument.ty));
    Some(format!("{} {:?}", &name[..stem], types.map(outline).collect::<Vec<_>>()))
}

fn undeclared_callee(statement: Statement<'_>) -> Option<String> {
    let (callee, _) = statement.callee().filter(|(callee, _)| callee.def().is_none())?;
    Some(format!("undeclared {}", callee.name()))
}

/// An entry point's fault: clang's take and return nothing, and a compute one has a thread group.
fn broken_entry_point(head: Statement<'_>) -> Option<String> {
    Some(head).filter(|head| head.class() == Class::Define)?;
    let has = |word: &str| attributes(head).any(|attribute| attribute == word);
    let is_broken = !head.arguments().is_empty()
        || head.result_type()?.text() != "void"
        || has("\"compute\"") && !has("\"hlsl.numthreads\"");
    (has("\"hlsl.shader\"") && is_broken).then(|| "a broken entry point".into())
}

/// The handles that are constants. Sound ones come from intrinsics, globals and parameters.
fn constant_handles(statement: Statement<'_>) -> Vec<String> {
    if statement.class() != Class::Instruction {
        return Vec::new();
    }
    let is_constant =
        |value: Run<'_>| value.only().is_some_and(|value| value.kind() != TokenKind::Local);
    let constants = statement
        .operands()
        .into_iter()
        .filter(|operand| is_handle(operand.ty) && is_constant(operand.value));
    constants
        .map(|operand| format!("{} of handle {}", statement.opcode(), operand.value.text()))
        .collect()
}

/// Counts undefined operands and null pointers, or 1 for a stack slot read but never written.
fn undefined_values(instruction: Statement<'_>) -> usize {
    let is_read = |user: Token<'_>| user.statement().opcode() == "load";
    if instruction.opcode() == "alloca" {
        return usize::from(!instruction.is_unused() && instruction.uses().all(is_read));
    }
    // A front end builds vectors and structures from an undefined one, and pads DXIL's operands.
    let skipped = match instruction.opcode() {
        "insertelement" | "insertvalue" => Some(0),
        "shufflevector" => Some(1),
        "call"
            if instruction
                .callee()
                .is_some_and(|(callee, _)| callee.name().starts_with("dx.op.")) =>
        {
            return 0;
        }
        _ => None,
    };
    let operands = instruction.operands().into_iter().enumerate();
    let undefined = |value: Run<'_>| matches!(value.text(), "undef" | "poison" | "null");
    operands
        .filter(|(position, operand)| Some(*position) != skipped && undefined(operand.value))
        .count()
}

/// A version in full, or the form of the first entry point's record.
fn dxil_metadata(named: Statement<'_>) -> Option<String> {
    let name = named.name().map(Token::text).filter(|name| DXIL_METADATA.contains(name))?;
    let first = named.body().tokens().find_map(Token::def)?.statement();
    let fields = first.body().groups().last()?.inside();
    if name != "!dx.entryPoints" {
        return Some(format!("{name} {}", outline(fields)));
    }
    let function = *fields.items().first()?;
    let head = function.last()?.def().map(|name| name.statement().class());
    Some(format!("{name} {} {} {head:?}", fields.items().len(), function.len()))
}
