//! Empties and inlines functions, and shortens their types.

use rspirv::spirv::Op;

use crate::edit::{Edit, Patch, Piece};
use crate::spirv::declare::Declarations;
use crate::spirv::inst::{Inst, Word};
use crate::spirv::module::Module;

pub(super) fn body<'m>(module: &'m Module<'m>) -> Vec<Edit> {
    let declarations = Declarations::of(module);
    let edit = |function: Inst<'m>| {
        let (entry, mut patches) = (function.blocks().next()?, Vec::new());
        let plain = declarations.plain_return(function, &mut patches)?;
        let body = entry.line().end..function.blocks().last()?.lines().end;
        patches.push(Patch::replace(body, plain + "\n"));
        Some(function.edit(0, patches))
    };
    module.all(Op::Function).filter_map(edit).collect()
}

fn is_return(inst: &Inst<'_>) -> bool {
    matches!(inst.op(), Op::Return | Op::ReturnValue)
}

/// Moves a function that returns only at its end into its one call.
pub(super) fn inline<'m>(module: &'m Module<'m>) -> Vec<Edit> {
    let edit = |call: Inst<'m>| {
        let callee = call
            .input(0)
            .filter(|it| it.users().take(2).count() == 1 && Some(*it) != call.function())?;
        let (first, last, here) = (callee.blocks().next()?, callee.blocks().last()?, call.block()?);
        let end = callee.contents().find(is_return).filter(|it| Some(*it) == last.terminator())?;
        let is_hoisted = |inst: &Inst<'_>| inst.op() == Op::Variable;
        let mut pieces = vec![Piece::from(format!("{first} = {here}\n"))];
        let bound = callee.parameters().zip(call.operands().skip(1));
        pieces.extend(bound.map(|(name, value)| format!("{name} = {}\n", value.text()).into()));
        let moved = callee.contents().filter(|it| (first.index + 1..end.index).contains(&it.index));
        pieces.extend(moved.filter(|it| !is_hoisted(it)).map(|it| it.line().into()));
        pieces.extend(end.operand(0).map(|value| format!("{call} = {}\n", value.text()).into()));
        let top = call.function()?.blocks().next()?.line().end;
        let variables = first.contents().filter(is_hoisted).map(|it| it.line().into()).collect();
        let mut patches = vec![
            Patch { span: call.line(), pieces },
            Patch { span: top..top, pieces: variables },
            Patch::delete(callee.lines()),
        ];
        if first != last {
            patches.extend(
                here.uses()
                    .filter(|word| word.inst().op() == Op::Phi)
                    .map(|word| word.replace(last)),
            );
        }
        Some(call.edit(0, patches))
    };
    module.all(Op::FunctionCall).filter_map(edit).collect()
}

fn calls(function: Inst<'_>) -> impl Iterator<Item = Inst<'_>> {
    function.users().filter(|user| user.op() == Op::FunctionCall)
}

/// Gives a function the type that has these operands, declared after every other type.
fn retype<'m>(
    function: Inst<'m>,
    parts: &[&str],
    declarations: &Declarations<'m>,
    patches: &mut Vec<Patch>,
) -> Option<()> {
    let last_global =
        function.module.inst(function.module.all(Op::Function).next()?.index.checked_sub(1)?);
    let ty = declarations.get(&format!("OpTypeFunction {}", parts.join(" ")), last_global, patches);
    patches.push(function.operand(1)?.replace(ty));
    Some(())
}

/// Drops a parameter with its arguments. A pointer becomes a local variable.
pub(super) fn parameter<'m>(module: &'m Module<'m>) -> Vec<Edit> {
    let declarations = Declarations::of(module);
    let edit = |function: Inst<'m>, at: usize, parameter: Inst<'m>| {
        let mut parts: Vec<&str> = function.input(1)?.operands().map(Word::text).collect();
        (at + 1 < parts.len()).then(|| parts.remove(at + 1))?;
        let mut patches = vec![parameter.delete()];
        retype(function, &parts, &declarations, &mut patches)?;
        patches.extend(calls(function).filter_map(|call| call.operand(at + 1)).map(Word::delete));
        if let Some(ty) =
            parameter.ty().filter(|ty| ty.op() == Op::TypePointer && ty.literal(0) == "Function")
        {
            patches.push(
                function
                    .blocks()
                    .next()?
                    .insert_after(&format!("{parameter} = OpVariable {ty} Function")),
            );
        }
        Some(parameter.edit(0, patches))
    };
    let all = module
        .all(Op::Function)
        .flat_map(|it| it.parameters().enumerate().map(move |(at, parameter)| (it, at, parameter)));
    all.filter_map(|(function, at, parameter)| edit(function, at, parameter)).collect()
}

/// Makes a function return nothing.
pub(super) fn result<'m>(module: &'m Module<'m>) -> Vec<Edit> {
    let declarations = Declarations::of(module);
    let edit = |function: Inst<'m>| {
        let void = module.all(Op::TypeVoid).next().filter(|void| function.ty() != Some(*void))?;
        let mut parts: Vec<&str> = function.input(1)?.operands().map(Word::text).collect();
        *parts.first_mut()? = void.name();
        let mut patches = vec![function.type_word()?.replace(void)];
        retype(function, &parts, &declarations, &mut patches)?;
        patches.extend(function.contents().filter(is_return).map(|it| it.rewrite("OpReturn")));
        for call in calls(function) {
            // Under a new id, the old one's uses dangle and get zeros.
            patches.extend([
                call.result()?.replace(module.fresh_id(call.name())),
                call.type_word()?.replace(void),
            ]);
        }
        Some(function.edit(0, patches))
    };
    module.all(Op::Function).filter_map(edit).collect()
}
