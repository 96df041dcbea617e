//! Counts the features of LLVM IR that a module uses. A back end has many roads to one crash site,
//! and a candidate with a feature that the owner's IR lacks may have taken another.
//!
//! A type counts as each of its parts, so a vector can become its element, and a structure a member.

use rustc_hash::FxHashSet;

use super::lex::{TokenKind, is_among, is_numbered};
use super::module::{Class, Module};
use super::syntax::{Run, Statement, Token};

/// What any module is made of, so that edits may bring it in.
const PLAIN_OPCODES: &str = "ret br";
/// The opcodes that make sense with only constants for operands.
const TAKE_CONSTANTS: &str = "call alloca ret phi br switch";
const PLAIN_TYPES: &str = "void i32 label";

#[derive(PartialEq, Eq, Hash)]
enum Feature {
    Opcode(String),
    /// A part of a type, and the opcode or the place that has it.
    TypeIn(String, String),
    /// A branch, switch or select on a constant.
    FixedCondition(String),
    /// An operation on nothing but constants, which any front end folds.
    Foldable,
    /// A constant at this position of a call that makes a handle, such as a register or a range.
    Binding(usize, String),
    /// A phi or select whose handles are all one.
    NoChoiceOfHandle,
    /// Two calls make a handle from the same arguments, so they stand for one resource.
    RepeatedHandle,
    UnreachableBlock,
    /// The function of this name has no body.
    Undefined(String),
    /// No entry point reaches the function of this name.
    Unreached(String),
    /// A handle is loaded from the variable of this name, which nothing sets.
    UnsetHandle(String),
    Global {
        is_initialised: bool,
    },
    NoEntryPoint,
    NoTarget,
}

pub(super) struct Census(FxHashSet<Feature>);

impl Census {
    pub(super) fn of(module: &Module<'_>) -> Census {
        let mut census = Census(FxHashSet::default());
        let entry_points = entry_points(module);
        for statement in module.statements() {
            match statement.class() {
                Class::Instruction => census.instruction(statement),
                Class::Define | Class::Declare => census.head(statement, &entry_points),
                Class::Global => census.global(statement),
                _ => {}
            }
        }
        let has_target =
            module.of(Class::Directive).any(|line| line.run().text().starts_with("target triple"));
        let whole = [
            (module.blocks().any(|block| !block.is_reachable()), Feature::UnreachableBlock),
            (has_repeated_handle(module), Feature::RepeatedHandle),
            (entry_points.is_empty(), Feature::NoEntryPoint),
            (!has_target, Feature::NoTarget),
        ];
        census.0.extend(whole.into_iter().filter_map(|(has, feature)| has.then_some(feature)));
        if !entry_points.is_empty() {
            census.0.extend(unreached(module, &entry_points).map(Feature::Unreached));
        }
        census
    }

    pub(super) fn is_within(&self, other: &Census) -> bool {
        self.0.is_subset(&other.0)
    }

    fn instruction(&mut self, instruction: Statement<'_>) {
        let (opcode, operands) = (instruction.opcode(), instruction.operands());
        if !is_among(PLAIN_OPCODES, opcode) {
            self.0.insert(Feature::Opcode(opcode.into()));
        }
        let is_constant = |value: Run<'_>| value.only().is_some_and(|it| !it.is_reference());
        if is_among("br switch select", opcode)
            && operands.first().is_some_and(|condition| is_constant(condition.value))
        {
            self.0.insert(Feature::FixedCondition(opcode.into()));
        }
        if !is_among(TAKE_CONSTANTS, opcode)
            && !operands.is_empty()
            && operands.iter().all(|operand| is_constant(operand.value))
        {
            self.0.insert(Feature::Foldable);
        }
        if opcode == "call" && instruction.result_type().is_some_and(is_handle) {
            let constants = operands.iter().enumerate().filter(|(_, it)| is_constant(it.value));
            self.0.extend(constants.map(|(at, it)| Feature::Binding(at, it.value.text().into())));
        }
        if is_among("phi select", opcode)
            && let [first, others @ ..] =
                &Vec::from_iter(operands.iter().filter(|it| is_handle(it.ty)))[..]
            && others.iter().all(|other| other.value.reads_as(first.value))
        {
            self.0.insert(Feature::NoChoiceOfHandle);
        }
        // A function's head counts what it returns.
        if opcode != "ret" {
            let named = instruction.body().operand().filter(|_| opcode != "call");
            let types = named.iter().chain(&operands).map(|operand| operand.ty);
            for ty in types.chain(instruction.result_type()) {
                self.type_in(opcode, ty, |_| true);
            }
        }
        let loads_handle = opcode == "load" && instruction.result_type().is_some_and(is_handle);
        let variable = operands.first().and_then(|pointer| pointer.value.only()?.def());
        if let Some(variable) = variable.filter(|name| loads_handle && is_never_set(*name)) {
            self.0.insert(Feature::UnsetHandle(variable.text().into()));
        }
    }

    fn head(&mut self, head: Statement<'_>, entry_points: &[Statement<'_>]) {
        let Some(name) = head.name().filter(|name| !name.is_intrinsic()) else { return };
        if head.class() == Class::Declare {
            self.0.insert(Feature::Undefined(name.name().into()));
        }
        // Any function may take and return numbers, but a stage decides what its entry point does.
        let is_entry = entry_points.contains(&head);
        let counts = |part: &str| is_entry || part.starts_with("ptr") || part.starts_with("handle");
        let whose = if is_entry { "an entry point's" } else { "a function's" };
        for parameter in head.arguments() {
            self.type_in(&format!("{whose} parameter"), parameter.ty, counts);
        }
        if let Some(ty) = head.result_type() {
            self.type_in(&format!("{whose} result"), ty, counts);
        }
    }

    fn global(&mut self, global: Statement<'_>) {
        let Some(contents) = global.body().items().first().and_then(|item| item.operand()) else {
            return;
        };
        self.0.insert(Feature::Global { is_initialised: contents.value.len() > 0 });
        self.type_in("a global", contents.ty, |_| true);
        let space = address_space(global.body().until(contents.ty.start));
        self.0.insert(Feature::TypeIn(space.into(), "a global's address".into()));
    }

    fn type_in(&mut self, place: &str, ty: Run<'_>, counts: impl Fn(&str) -> bool) {
        let counted = parts(ty).into_iter().filter(|part| counts(part));
        self.0.extend(counted.map(|part| Feature::TypeIn(part, place.into())));
    }
}

pub(super) fn is_handle(ty: Run<'_>) -> bool {
    ty.word() == "target" || ty.word().starts_with("%dx.types.") && ty.word().ends_with("Handle")
}

/// The number in the first `addrspace(N)` of a run.
fn address_space(run: Run<'_>) -> &str {
    let word = run.tokens().find(|token| token.text() == "addrspace");
    word.and_then(Token::next).map_or("0", |open| open.group().inside().text())
}

/// The kinds of type that a type is made of, through its named structures.
fn parts(ty: Run<'_>) -> Vec<String> {
    let (mut pending, mut expanded, mut parts) = (vec![ty], FxHashSet::default(), Vec::new());
    while let Some(run) = pending.pop() {
        for token in run.tokens() {
            let following = run.from(token.index + 1);
            parts.push(match token.text() {
                _ if is_handle(token.group()) => {
                    format!("handle {}", following.from(token.index + 2).word())
                }
                _ if token.kind() == TokenKind::Local => {
                    let named = token.def().filter(|name| expanded.insert(name.index));
                    pending.extend(named.map(|name| name.statement().body()));
                    continue;
                }
                "ptr" => format!("ptr {}", address_space(following.until(token.index + 5))),
                "*" => "ptr".into(),
                "<" if following.word() != "{" => "vector".into(),
                "[" => "array".into(),
                "{" => "structure".into(),
                word if is_among(PLAIN_TYPES, word) => continue,
                word if is_among("half bfloat float double token", word)
                    || word.strip_prefix('i').is_some_and(is_numbered) =>
                {
                    word.into()
                }
                _ => continue,
            });
        }
    }
    parts
}

fn has_repeated_handle(module: &Module<'_>) -> bool {
    let mut seen = FxHashSet::default();
    let calls = module.of(Class::Instruction).filter(|it| it.opcode() == "call");
    calls.filter(|call| call.result_type().is_some_and(is_handle)).any(|call| {
        // A resource's name, which is a pointer, does not tell it from another at its register.
        let arguments = call.arguments().into_iter().filter(|it| !it.ty.is_pointer());
        let values: Vec<&str> = arguments.map(|argument| argument.value.text()).collect();
        let function = call.function().map(|head| head.index);
        !seen.insert((function, call.callee().map(|(name, _)| name.text()), values))
    })
}

/// Whether a global or a stack slot is only ever loaded from.
fn is_never_set(variable: Token<'_>) -> bool {
    let declaration = variable.statement();
    let mut users = declaration.uses().map(Token::statement);
    (declaration.class() == Class::Global || declaration.opcode() == "alloca")
        && users.all(|user| user.class() != Class::Instruction || user.opcode() == "load")
}

/// A function's attributes, with those of its groups.
pub(super) fn attributes<'m>(head: Statement<'m>) -> impl Iterator<Item = &'m str> {
    let groups = head.run().tokens().filter(|token| token.kind() == TokenKind::Group);
    let runs = groups.filter_map(Token::def).map(|group| group.statement().run());
    runs.chain([head.run()]).flat_map(Run::tokens).map(Token::text)
}

/// The functions that clang has marked as shaders, or that DXIL's metadata lists.
fn entry_points<'m>(module: &'m Module<'m>) -> Vec<Statement<'m>> {
    let used_by =
        |user: Statement<'m>| user.body().tokens().filter_map(Token::def).map(Token::statement);
    let is_list = |node: &Statement<'_>| node.run().word() == "!dx.entryPoints";
    let listed = module.of(Class::NamedNode).filter(is_list).flat_map(used_by).flat_map(used_by);
    let marked =
        module.of(Class::Define).filter(|head| attributes(*head).any(|it| it == "\"hlsl.shader\""));
    marked.chain(listed.filter(|named| named.class() == Class::Define)).collect()
}

/// The names of the functions that are reached neither from an entry point, nor from a global or
/// metadata, as constructors and a hull shader's patch function are.
fn unreached<'m>(
    module: &'m Module<'m>,
    entry_points: &[Statement<'m>],
) -> impl Iterator<Item = String> {
    let is_listed =
        |head: &Statement<'_>| head.uses().any(|user| user.statement().function().is_none());
    let mut pending: Vec<Statement<'m>> = module.of(Class::Define).filter(is_listed).collect();
    pending.extend(entry_points);
    let mut reached = FxHashSet::default();
    while let Some(function) = pending.pop() {
        if reached.insert(function.index) {
            let tokens = function.instructions().flat_map(|instruction| instruction.run().tokens());
            let named =
                tokens.filter(|token| token.kind() == TokenKind::Global).filter_map(Token::def);
            pending.extend(named.map(Token::statement).filter(|it| it.class() == Class::Define));
        }
    }
    let left = module.of(Class::Define).filter(move |head| !reached.contains(&head.index));
    left.filter_map(|head| Some(head.name()?.name().to_owned()))
}
