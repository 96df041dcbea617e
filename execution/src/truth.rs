//! Finds the `bool`s of buffers. SPIR-V stores them as integers, so only their use gives them away.

use std::collections::BTreeMap;

use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use crate::layout::Placed;
use crate::module::{Instruction, Module, Type};
use crate::numeric::{Class, Numeric};

/// What a module does with an integer of a buffer. The last that applies counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Usage {
    /// It is copied, or its lowest bit is taken, as may happen to a `bool` too.
    Neutral,
    /// It is compared with zero.
    Truth,
    Number,
}

/// A member by its number, in a buffer's variable or, further in, in a struct's type.
type Member = (u32, u32);

pub(crate) struct Usages(FxHashMap<Member, Usage>);

impl Usages {
    pub fn of(module: &Module) -> Usages {
        let mut origins: FxHashMap<u32, Member> = FxHashMap::default();
        let twins = stored_twins(module);
        let member = |step, index: &dyn Fn(u32) -> u32| {
            member(module, step, index).map(|(ty, number)| (*twins.get(&ty).unwrap_or(&ty), number))
        };
        let mut usages: FxHashMap<Member, Usage> = FxHashMap::default();
        for user in module.instructions[module.code_start()..].iter().filter(|next| !next.is_remark)
        {
            let passed = origins.get(&user.arg(0)).copied();
            let (origin, used) = match user.op {
                Op::AccessChain | Op::InBoundsAccessChain => (
                    member(user, &|id| module.constant(id).unwrap_or(0)).or(passed),
                    user.args_from(1),
                ),
                Op::CompositeExtract => (member(user, &|index| index).or(passed), &[][..]),
                Op::Load | Op::CopyObject | Op::CopyLogical | Op::VectorShuffle => {
                    (passed, &[][..])
                }
                Op::Store => (None, &user.args[user.args.len().min(1)..user.args.len().min(2)]),
                // The other operands of these are literals.
                Op::ExtInst => (None, user.args_from(2)),
                Op::Switch => (None, &user.args[..user.args.len().min(1)]),
                Op::SelectionMerge | Op::LoopMerge | Op::Variable | Op::Function => continue,
                _ => (None, &user.args[..]),
            };
            for member in used.iter().filter_map(|id| origins.get(id)) {
                let usage = usages.entry(*member).or_insert(Usage::Neutral);
                *usage = usage_by(module, user).max(*usage);
            }
            origins.extend(origin.map(|origin| (user.id, origin)));
        }
        Usages(usages)
    }

    /// The usage of a buffer's integers by their offsets, with one element of a runtime array.
    pub fn in_block(&self, module: &Module, variable: u32, block: u32) -> BTreeMap<usize, Usage> {
        let mut found = BTreeMap::new();
        self.collect(module, Placed::new(block), Some(variable), None, &mut found);
        found
    }

    fn collect(
        &self,
        module: &Module,
        placed: Placed,
        variable: Option<u32>,
        usage: Option<Usage>,
        found: &mut BTreeMap<usize, Usage>,
    ) {
        let ty = module.ty(placed.ty);
        if matches!(ty, Type::Scalar(Numeric { class: Class::Signed | Class::Unsigned, width: 32 }))
        {
            found.extend(usage.map(|usage| (placed.offset, usage)));
        }
        let count = if matches!(ty, Type::Array { count: None, .. }) { 1 } else { u32::MAX };
        for (index, part) in
            (0..count).map_while(|index| Some((index, placed.part(module, index)?)))
        {
            let usage = match ty {
                Type::Struct(_) => self.0.get(&(variable.unwrap_or(placed.ty), index)).copied(),
                _ => usage,
            };
            self.collect(module, part, None, usage, found);
        }
    }
}

/// For each type that a module copies a buffer's struct to, the type that it has in the buffer.
fn stored_twins(module: &Module) -> FxHashMap<u32, u32> {
    let types = |copy: &Instruction| Some((copy.ty, module.definition(copy.arg(0))?.ty));
    let mut pending: Vec<(u32, u32)> = module.all(Op::CopyLogical).filter_map(types).collect();
    let mut twins = FxHashMap::default();
    while let Some((own, stored)) = pending.pop() {
        match (module.ty(own), module.ty(stored)) {
            (Type::Array { element: own, .. }, Type::Array { element: stored, .. }) => {
                pending.push((*own, *stored))
            }
            (Type::Struct(members), Type::Struct(stored_members))
                if module.member_decoration(stored, 0, Decoration::Offset).is_some()
                    && twins.insert(own, stored).is_none() =>
            {
                pending.extend(members.iter().copied().zip(stored_members.iter().copied()));
            }
            _ => {}
        }
    }
    twins
}

/// The innermost struct member on the path of an access chain or an extraction.
fn member(module: &Module, step: &Instruction, index: impl Fn(u32) -> u32) -> Option<Member> {
    let base = module.definition(step.arg(0))?;
    let mut variable = (base.op == Op::Variable && module.index_of(base.id)? < module.code_start())
        .then_some(base.id);
    let mut ty = if step.op == Op::CompositeExtract { base.ty } else { module.pointee(base.ty) };
    let mut member = None;
    for index in step.args_from(1).iter().map(|&word| index(word)) {
        if matches!(module.ty(ty), Type::Struct(_)) {
            member = Some((variable.take().unwrap_or(ty), index));
        }
        ty = module.part(ty, index)?.0;
    }
    member
}

fn usage_by(module: &Module, user: &Instruction) -> Usage {
    let has = |value: u32| {
        let is_value = |id: &u32| module.constant(*id) == Some(value);
        let is_splat = |id: &u32| {
            module.definition(*id).is_some_and(|all| {
                matches!(all.op, Op::ConstantComposite | Op::CompositeConstruct)
                    && all.args.iter().all(is_value)
            })
        };
        user.args.iter().any(|id| is_value(id) || is_splat(id))
    };
    let is_to_own = || {
        module
            .variable_of(user)
            .is_none_or(|variable| module.index_of(variable.id) >= Some(module.code_start()))
    };
    match user.op {
        Op::IEqual | Op::INotEqual if has(0) => Usage::Truth,
        Op::IEqual | Op::BitwiseAnd if has(1) => Usage::Neutral,
        // What becomes of a local copy is not followed.
        Op::Store if is_to_own() => Usage::Number,
        Op::Store | Op::CompositeConstruct => Usage::Neutral,
        _ => Usage::Number,
    }
}
