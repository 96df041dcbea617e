//! Empties and inlines functions, and changes their parameters and results.

use super::branches::plain_return;
use crate::edit::{Edit, Patch, Piece};
use crate::language::Hints;
use crate::llvm::lex::is_among;
use crate::llvm::module::{Class, Module};
use crate::llvm::syntax::{Statement, Token};

/// Words that a declaration may not have.
const LINKAGES: &str = "private internal linkonce linkonce_odr weak weak_odr available_externally";

fn calls<'m>(function: Statement<'m>) -> impl Iterator<Item = Statement<'m>> {
    let uses = function.name().into_iter().flat_map(Token::uses);
    uses.filter(|it| it.statement().callee().is_some_and(|(callee, _)| callee == *it))
        .map(Token::statement)
}

/// Functions whose types are the author's to choose.
fn own<'m>(module: &'m Module<'m>) -> impl Iterator<Item = Statement<'m>> {
    let heads = module.of(Class::Define).chain(module.of(Class::Declare));
    heads.filter(|it| it.name().is_some_and(|name| !name.is_intrinsic()))
}

pub(super) fn body<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edits = |function: Statement<'m>| {
        let (head, end) = (function.run(), function.members().next_back()?);
        let inside = function.line().end..end.line().start.max(function.line().end);
        let emptied = function
            .edit(0, vec![Patch::replace(inside, format!("  {}\n", plain_return(function)?))]);
        let tail = Patch::delete(function.callee()?.1.span().end..end.run().span().end);
        let linkage =
            head.tokens().filter(|it| is_among(LINKAGES, it.text())).map(|it| it.group().delete());
        let declared = function
            .edit(1, [head.first()?.replace("declare"), tail].into_iter().chain(linkage).collect());
        Some([Some(emptied), Some(declared).filter(|_| !function.is_unused())])
    };
    module.of(Class::Define).filter_map(edits).flatten().flatten().collect()
}

/// Drops a parameter with its arguments, or only its name.
pub(super) fn parameter<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in own(module) {
        for (position, parameter) in function.arguments().into_iter().enumerate() {
            let arguments = calls(function)
                .filter_map(|call| call.arguments().get(position).map(|it| it.item.delete_item()));
            let patches = [parameter.item.delete_item()].into_iter().chain(arguments).collect();
            let is_used = parameter.value.only().is_some_and(|name| name.uses().next().is_some());
            edits.push(Edit::new(patches).odds(if is_used { 0.3 } else { 1.0 }));
            edits.extend(
                parameter
                    .value
                    .only()
                    .filter(|_| !is_used)
                    .map(|it| Edit::new(vec![it.group().delete()]).variant(1).odds(0.3)),
            );
        }
    }
    edits
}

/// Makes an instruction's value a parameter, which no optimiser can see through.
pub(super) fn add_parameter<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |statement: Statement<'m>| {
        let (function, name) =
            (statement.function()?, statement.name().filter(|_| !statement.is_unused())?);
        let ty =
            name.value_type().filter(|ty| ty.word() != "token" && !statement.is_terminator())?;
        let append = |to: Statement<'m>, value: &str| {
            // `mend` takes the comma away again if the list was empty.
            Some(Patch::insert(
                to.callee()?.1.last()?.span().start,
                format!(", {} {value}", ty.text()),
            ))
        };
        let mut patches = vec![statement.erase(), append(function, name.text())?];
        patches.extend(calls(function).filter_map(|call| append(call, ty.filler())));
        Some(statement.edit(0, patches))
    };
    module.of(Class::Instruction).filter_map(edit).collect()
}

/// Makes a function return another type. `value` is what the instruction `at` now returns.
fn retype<'m>(
    function: Statement<'m>,
    ty: &str,
    at: Option<(Statement<'m>, &str)>,
) -> Option<Vec<Patch>> {
    let (old, name) = (function.result_type()?, function.name()?);
    let mut patches =
        vec![function.run().from(function.run().start + 1).until(old.end).replace(ty)];
    for end in function.instructions().filter(|it| it.opcode() == "ret") {
        let value =
            at.filter(|it| it.0 == end).map_or(if ty == "void" { "" } else { "undef" }, |it| it.1);
        patches.push(end.rewrite(format!("ret {ty} {value}").trim_end()));
    }
    for call in calls(function) {
        patches.push(
            call.run().until(call.callee()?.1.start).replace(format!("call {ty} {}", name.text())),
        );
    }
    Some(patches)
}

pub(super) fn result<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let valued = own(module).filter(|it| it.result_type().is_some_and(|ty| ty.text() != "void"));
    valued.filter_map(|it| Some(it.edit(0, retype(it, "void", None)?))).collect()
}

/// How many of a function's last values are offered as its result.
const RESULTS: usize = 12;

/// Returns a value instead of computing on with it or storing it.
pub(super) fn return_value<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.of(Class::Define) {
        let Some(end) = function.instructions().rfind(|it| it.opcode() == "ret") else { continue };
        for name in function.instructions().rev().filter_map(Statement::name).take(RESULTS) {
            let Some(ty) = name.value_type().filter(|_| name.is_live_at(end)) else { continue };
            let Some(mut patches) = retype(function, ty.text(), Some((end, name.text()))) else {
                continue;
            };
            let later = function.instructions().filter(|it| {
                it.index > name.statement().index && it.has_effect() && !it.is_terminator()
            });
            patches.extend(later.map(Statement::erase));
            edits.push(name.statement().edit(0, patches));
        }
    }
    edits
}

/// Moves a function of one block into its one call.
pub(super) fn inline<'m>(module: &'m Module<'m>, _: &Hints) -> Vec<Edit> {
    let edit = |function: Statement<'m>| {
        let call = calls(function)
            .next()
            .filter(|it| function.uses().count() == 1 && it.function() != Some(function))?;
        let end = function
            .instructions()
            .find(|it| it.is_terminator())
            .filter(|it| it.opcode() == "ret")?;
        let bound: Vec<_> = function.arguments().into_iter().zip(call.arguments()).collect();
        let spell = |token: Token<'m>| match token
            .def()
            .filter(|def| def.statement().function() == Some(function))
        {
            Some(def) => {
                match bound.iter().find(|(parameter, _)| parameter.value.only() == Some(def)) {
                    Some((_, argument)) => argument.value.text().to_owned(),
                    None => format!("%i{}.{}", call.index, def.index),
                }
            }
            None => token.text().to_owned(),
        };
        let mut pieces: Vec<Piece> = Vec::new();
        for statement in function.instructions().take_while(|it| *it != end) {
            let mut done = statement.line().start;
            for token in statement.run().tokens().filter(|it| it.def().is_some()) {
                pieces.extend([Piece::from(done..token.span().start), spell(token).into()]);
                done = token.span().end;
            }
            pieces.push((done..statement.line().end).into());
        }
        let mut patches = vec![Patch { span: call.line(), pieces }, function.erase()];
        if let Some(result) = end.operands().first() {
            let value = result.value.only().map_or(result.value.text().to_owned(), spell);
            patches.extend(call.uses().map(|it| it.replace(value.clone())));
        }
        Some(call.edit(0, patches))
    };
    module.of(Class::Define).filter_map(edit).collect()
}
