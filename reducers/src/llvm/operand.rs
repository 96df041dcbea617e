//! Finds the types and values inside statements. It reads shapes and not a list of flags and
//! attributes, so that it holds for every version.

use super::lex::{TokenKind, is_among, is_numbered};
use super::module::Class;
use super::syntax::{Run, Statement, Token};

const TYPES: &str = "void half bfloat float double fp128 x86_fp80 ppc_fp128 x86_amx x86_mmx label \
                     token metadata ptr target";
const CONSTANTS: &str = "true false null undef poison zeroinitializer none";
const EXPRESSIONS: &str = "splat getelementptr bitcast addrspacecast inttoptr ptrtoint ptrtoaddr trunc \
                           zext sext add sub mul xor and or shl icmp select blockaddress";
const BINARY: &str =
    "add sub mul udiv sdiv urem srem fadd fsub fmul fdiv frem shl lshr ashr and or xor";
const TERMINATORS: &str =
    "ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable";
const EFFECTS: &str = "store fence atomicrmw cmpxchg va_arg landingpad catchpad cleanuppad";

/// A type, attributes, and a value or a parameter's name. Any of them may be empty.
#[derive(Clone, Copy)]
pub(super) struct Operand<'m> {
    pub item: Run<'m>,
    pub ty: Run<'m>,
    pub value: Run<'m>,
}

impl<'m> Token<'m> {
    fn starts_type(self) -> bool {
        match self.kind() {
            TokenKind::Word => {
                is_among(TYPES, self.text())
                    || self.text().strip_prefix(['i', 'b']).is_some_and(is_numbered)
            }
            TokenKind::Local => {
                self.def().is_some_and(|def| def.statement().class() == Class::Type)
            }
            _ => matches!(self.text(), "[" | "{" | "<"),
        }
    }
}

impl<'m> Run<'m> {
    /// The type that the run starts with.
    pub fn leading_type(self) -> Option<Run<'m>> {
        self.first().filter(|first| first.starts_type())?;
        let suffixes =
            self.groups().skip(1).take_while(|it| matches!(it.word(), "*" | "(" | "addrspace"));
        Some(self.until(suffixes.last().or(self.groups().next())?.end))
    }

    pub fn operand(self) -> Option<Operand<'m>> {
        let ty = self.groups().find_map(|group| self.from(group.start).leading_type())?;
        Some(Operand { item: self, ty, value: self.from(ty.end).value() })
    }

    /// The first value, past any attributes.
    fn value(self) -> Run<'m> {
        let mut groups = self.groups();
        while let Some(group) = groups.next() {
            let end = match (group.first().map(Token::kind), group.word()) {
                (_, "align" | "section" | "partition") => {
                    groups.next();
                    continue;
                }
                (_, "to") => break,
                (_, word) if is_among(EXPRESSIONS, word) => {
                    groups.find(|it| it.word() == "(").map_or(group.end, |it| it.end)
                }
                (_, word) if is_among(CONSTANTS, word) => group.end,
                (Some(TokenKind::Word), _) | (_, "(") => continue,
                (Some(TokenKind::MetaName), _) | (_, "!") => self.end,
                _ => group.end,
            };
            return self.from(group.start).until(end);
        }
        self.from(self.end)
    }

    pub fn is_pointer(self) -> bool {
        self.word() == "ptr" || self.last().is_some_and(|it| it.text() == "*")
    }

    /// Whether a type holds numbers only, as far as it shows, so that it has a harmless zero.
    pub fn is_data(self) -> bool {
        let is_special = |it: Token<'_>| {
            is_among("ptr * target token label metadata void %dx.types.Handle", it.text())
        };
        self.len() > 0 && !self.tokens().any(is_special)
    }

    /// A constant of this type. Using it as a pointer or a handle is undefined behaviour.
    pub fn filler(self) -> &'static str {
        match self.only().map(Token::text) {
            Some("i1") => "false",
            Some("token") => "none",
            Some("half" | "bfloat" | "float" | "double") => "0.0",
            Some(word) if word.starts_with('i') => "0",
            _ if self.is_data() => "zeroinitializer",
            _ if self.is_pointer() => "null",
            _ => "undef",
        }
    }

    /// The element of a vector or an array type.
    pub fn element(self) -> Option<Run<'m>> {
        let inside = Some(self.first()?.group()).filter(|it| it.end == self.end)?.inside();
        let times = inside.tokens().nth(1).filter(|it| it.text() == "x")?;
        Some(inside.from(times.index + 1))
    }
}

impl<'m> Statement<'m> {
    pub fn opcode(self) -> &'m str {
        if self.class() != Class::Instruction {
            return "";
        }
        let mut words = self.body().tokens().map(Token::text);
        words.find(|it| !matches!(*it, "tail" | "musttail" | "notail")).unwrap_or("")
    }

    pub fn is_terminator(self) -> bool {
        is_among(TERMINATORS, self.opcode())
    }

    /// Whether an instruction may do more than yield its result. An intrinsic with a result is
    /// taken not to.
    pub fn has_effect(self) -> bool {
        match self.opcode() {
            "call" => self.name().is_none(),
            opcode => self.name().is_none() || self.is_terminator() || is_among(EFFECTS, opcode),
        }
    }

    /// The function that a call calls or a head names, and the brackets after it.
    pub fn callee(self) -> Option<(Token<'m>, Run<'m>)> {
        let name = match self.class() {
            Class::Define | Class::Declare => self.name()?,
            _ if matches!(self.opcode(), "call" | "invoke") => {
                self.body().operand()?.value.only()?
            }
            _ => return None,
        };
        Some((name, name.next().filter(|it| it.text() == "(")?.group()))
    }

    /// A call's arguments, or a head's parameters.
    pub fn arguments(self) -> Vec<Operand<'m>> {
        let items = self.callee().map(|(_, list)| list.inside().items()).unwrap_or_default();
        let untyped = |item: Run<'m>| Operand { item, ty: item, value: item.from(item.end) };
        items.into_iter().map(|item| item.operand().unwrap_or(untyped(item))).collect()
    }

    /// The names of a head's parameters. Names are not linked yet, so it cannot ask what is a type.
    pub fn parameter_names(self) -> Vec<Token<'m>> {
        let list =
            matches!(self.class(), Class::Define | Class::Declare).then(|| self.callee()).flatten();
        let items = list.map(|(_, list)| list.inside().items()).unwrap_or_default();
        let named = items.into_iter().filter(|item| item.len() > 1);
        named.filter_map(Run::last).filter(|it| it.kind() == TokenKind::Local).collect()
    }

    /// Each incoming value of a phi, and the block that it comes from.
    pub fn incoming(self) -> Vec<(Run<'m>, Token<'m>)> {
        let ty = self.body().operand().filter(|_| self.opcode() == "phi").map(|it| it.ty);
        let entries = ty
            .into_iter()
            .flat_map(|ty| self.body().from(ty.end).groups())
            .filter(|it| it.word() == "[");
        let entry = |group: Run<'m>| match group.inside().items()[..] {
            [value, block] => Some((value, block.only()?)),
            _ => None,
        };
        entries.filter_map(entry).collect()
    }

    /// The values that an instruction uses, other than its callee.
    pub fn operands(self) -> Vec<Operand<'m>> {
        let (items, opcode) = (self.body().items(), self.opcode());
        let first = items.first().and_then(|item| item.operand());
        let like_first = |value: Run<'m>| Some(Operand { item: value, ty: first?.ty, value });
        let mut operands: Vec<Operand<'m>> = match opcode {
            "call" | "invoke" => self.arguments(),
            "phi" => {
                self.incoming().into_iter().filter_map(|(value, _)| like_first(value)).collect()
            }
            _ if is_among(BINARY, opcode) || matches!(opcode, "icmp" | "fcmp") => {
                first.into_iter().chain(items.get(1).copied().and_then(like_first)).collect()
            }
            _ => items
                .into_iter()
                .filter(|it| !it.word().starts_with('!'))
                .filter_map(Run::operand)
                .collect(),
        };
        operands.retain(|it| it.value.len() > 0 && it.ty.word() != "label");
        operands
    }

    /// The type that a head returns or an instruction yields, if the statement spells it.
    pub fn result_type(self) -> Option<Run<'m>> {
        let body = self.body();
        let first = body.operand()?.ty;
        match self.opcode() {
            "call" | "invoke" => Some(self.without_signature(first)),
            "" | "load" | "phi" | "fneg" | "freeze" | "insertelement" | "insertvalue" => {
                Some(first)
            }
            "extractelement" => first.element(),
            "select" => Some(self.operands().get(1)?.ty),
            "getelementptr" => Some(self.operands().first()?.ty).filter(|it| it.word() == "ptr"),
            opcode if is_among(BINARY, opcode) => Some(first),
            _ => body.from(body.groups().find(|it| it.word() == "to")?.end).leading_type(),
        }
    }

    /// The result's type alone, since a call may spell its callee's whole type.
    fn without_signature(self, ty: Run<'m>) -> Run<'m> {
        let is_list = |it: &Run<'m>| {
            it.word() == "("
                && it
                    .first()
                    .and_then(Token::previous)
                    .is_some_and(|it| !matches!(it.text(), "target" | "addrspace"))
        };
        ty.groups().find(is_list).map_or(ty, |list| ty.until(list.start))
    }
}

impl<'m> Token<'m> {
    /// The operand whose whole value this token is.
    pub fn as_operand(self) -> Option<Operand<'m>> {
        self.statement().operands().into_iter().find(|it| it.value.only() == Some(self))
    }

    /// The type of the value that this token defines.
    pub fn value_type(self) -> Option<Run<'m>> {
        let statement = self.statement();
        let spelt = match statement.class() {
            Class::Instruction => statement.result_type(),
            Class::Define => statement
                .arguments()
                .into_iter()
                .find(|it| it.value.only() == Some(self))
                .map(|it| it.ty),
            _ => None,
        };
        spelt.or_else(|| self.uses().take(4).find_map(Token::as_operand).map(|it| it.ty))
    }

    /// Whether the value that this token defines may be used by an instruction.
    pub fn is_live_at(self, user: Statement<'m>) -> bool {
        let def = self.statement();
        match def.class() {
            Class::Instruction => def != user && def.dominates(user),
            _ => self.kind() == TokenKind::Global || user.function() == Some(def),
        }
    }
}

/// How far back a live value is looked for.
const REACH: usize = 48;

impl<'m> Statement<'m> {
    /// Values of a type that this instruction could use, the nearest first.
    pub fn live_values(self, ty: Run<'m>) -> impl Iterator<Item = Token<'m>> {
        let head = self.function().unwrap_or(self);
        let earlier =
            (head.index + 1..self.index).rev().take(REACH).map(move |it| self.module.statement(it));
        let globals = self.module.statements().take(REACH).filter(|it| it.class() == Class::Global);
        let values =
            earlier.filter(|it| it.class() == Class::Instruction).filter_map(Statement::name);
        let all = values.chain(head.parameter_names()).chain(globals.filter_map(Statement::name));
        let is_phi = self.opcode() == "phi";
        all.filter(move |it| {
            !is_phi && it.value_type().is_some_and(|it| it.reads_as(ty)) && it.is_live_at(self)
        })
    }
}
