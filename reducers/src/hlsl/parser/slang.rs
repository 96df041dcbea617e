//! Parses what only Slang has. Nearly all of its keywords are plain names where they start nothing.

use super::glsl::Rest;
use super::{Mark, Parsed, Parser};
use crate::hlsl::lexer::TokenKind;
use crate::hlsl::tree::Kind;

impl<'t> Parser<'t> {
    /// Notes the names of all types first, since a type may be used before it is declared.
    pub(super) fn note_types_ahead(&mut self) {
        let introducers = ["struct", "class", "interface", "enum", "typealias", "associatedtype"];
        let pairs = self.tree.tokens.windows(2);
        let declared = pairs
            .filter(|pair| introducers.contains(&pair[0].text) && pair[1].kind == TokenKind::Word);
        self.types.extend(declared.map(|pair| pair[1].text));
        self.types.insert("This");
    }

    /// The parser for the declaration that a keyword starts here.
    pub(super) fn slang_declaration(&self) -> Option<Rest<'t>> {
        let names = self.is_name(1);
        let names_file = names || self.peek_kind(1) == Some(TokenKind::String);
        Some(match self.peek(0) {
            _ if !self.is_slang() => return None,
            "import" | "__import" | "__include" | "implementing" if names_file => Self::import,
            "module" if names_file || self.peek(1) == ";" => Self::import,
            "var" | "let" if names => Self::variable,
            "func" if names || self.peek(1) == "operator" => Self::func,
            "__init" | "__subscript" => Self::special_method,
            "property" if names => Self::property,
            "extension" | "__extension" if names || matches!(self.peek(1), "<" | "(") => {
                Self::extension
            }
            "typealias" if names => Self::type_alias,
            "associatedtype" | "type_param" if names => Self::associated_type,
            "__func_extension" => Self::function_extension,
            "__constraint" => |parser, start| {
                parser.constraint()?;
                parser.end_of_declaration(start)
            },
            "__generic_value_param" => Self::variable,
            "__require_capability" => |parser, start| {
                parser.modifier();
                parser.expression()?;
                parser.end_of_declaration(start)
            },
            _ => return None,
        })
    }

    /// Whether `cbuffer Name { … } instance;` starts here.
    pub(super) fn buffer_has_instance(&self) -> bool {
        let closer = self.closers.get(self.at + 2).copied().flatten();
        let after = closer.filter(|_| self.is_slang() && self.peek(2) == "{");
        let after = after.map(|closer| closer as usize + 1 - self.at);
        after.is_some_and(|after| self.is_name(after) && self.peek(after + 1) == ";")
    }

    fn import(&mut self, start: Mark) -> Parsed {
        let keyword = self.advance();
        while self.peek_kind(0)? != TokenKind::Punctuation || self.is(".") {
            self.at += 1;
        }
        self.eat(";")?;
        self.finish(start, Kind::Import, keyword)
    }

    fn variable(&mut self, start: Mark) -> Parsed {
        self.modifier();
        self.ascribed_declarator(Self::value)?;
        self.end_of_declaration(start)
    }

    /// `name : Type = value`, of which only the name must be there.
    pub(super) fn ascribed_declarator(&mut self, value: fn(&mut Self) -> Parsed) -> Parsed {
        let start = self.mark();
        let key = self.name()?;
        self.ascription(":")?;
        self.suffixes(value)?;
        self.finish(start, Kind::Declarator, key)
    }

    fn ascription(&mut self, sign: &str) -> Parsed {
        if !self.is(sign) {
            return Some(());
        }
        self.node(Kind::Ascription, |parser| {
            parser.at += 1;
            parser.decorations()?;
            parser.attempt(Self::type_name)
        })
    }

    fn func(&mut self, start: Mark) -> Parsed {
        self.modifier();
        let key = self.function_name()?;
        self.function(start, key)
    }

    /// A constructor or a subscript.
    fn special_method(&mut self, start: Mark) -> Parsed {
        let key = self.advance();
        self.generic_parameters()?;
        self.function(start, key)
    }

    /// `__func_extension fwd_diff(f)(…) { … }` defines a derivative of `f`.
    fn function_extension(&mut self, start: Mark) -> Parsed {
        let key = self.advance();
        self.generic_parameters()?;
        let target = self.mark();
        self.path(false)?;
        self.arguments()?;
        self.finish(target, Kind::Call, target.token + 1)?;
        self.function(start, key)
    }

    /// What may follow a function's parameters.
    pub(super) fn slang_result(&mut self) -> Parsed {
        if !self.is_slang() {
            return Some(());
        }
        self.constraints()?;
        self.ascription("->")
    }

    /// `property name : Type { … }` or `property Type name { … }`.
    fn property(&mut self, start: Mark) -> Parsed {
        self.modifier();
        if self.peek(1) != ":" {
            self.decorations()?;
            self.type_name()?;
        }
        self.node(Kind::Declarator, |parser| {
            parser.name()?;
            parser.ascription(":")
        })?;
        if !self.is("{") {
            return self.end_of_declaration(start);
        }
        self.accessors()?;
        self.finish(start, Kind::Declaration, self.at - 1)
    }

    pub(super) fn accessors(&mut self) -> Parsed {
        self.braces(Kind::Accessors, |parser| {
            let start = parser.mark();
            if parser.is(";") || parser.peek_kind(0)? == TokenKind::Directive {
                return parser.item();
            }
            parser.decorations()?;
            let key = parser.name()?;
            if parser.is("(") {
                parser.parameters()?;
            }
            if parser.is("{") { parser.block() } else { parser.terminator() }?;
            parser.finish(start, Kind::Function, key)
        })
    }

    fn extension(&mut self, start: Mark) -> Parsed {
        let key = self.advance();
        self.generic_parameters()?;
        self.type_name()?;
        self.bases()?;
        self.constraints()?;
        self.braces(Kind::Members, Self::item)?;
        self.finish(start, Kind::Extension, key)
    }

    fn type_alias(&mut self, start: Mark) -> Parsed {
        self.at += 1;
        let key = self.name()?;
        self.generic_parameters()?;
        self.constraints()?;
        self.eat("=")?;
        self.decorations()?;
        self.type_name()?;
        self.constraints()?;
        self.terminator()?;
        self.finish(start, Kind::Alias, key)
    }

    fn associated_type(&mut self, start: Mark) -> Parsed {
        self.at += 1;
        self.types.insert(self.peek(0));
        let key = self.name()?;
        self.generic_parameters()?;
        self.bases()?;
        self.constraints()?;
        self.terminator()?;
        self.finish(start, Kind::TypeParameter, key)
    }

    /// The `<T : IFoo, let N : int>` after a name that is being declared, if there is one.
    pub(super) fn generic_parameters(&mut self) -> Parsed {
        match self.is_slang() && self.is("<") {
            true => self.node(Kind::TemplateHead, Self::generic_list),
            false => Some(()),
        }
    }

    pub(super) fn generic_list(&mut self) -> Parsed {
        self.eat("<")?;
        while self.eat(">").is_none() {
            self.attempt(Self::generic_parameter)?;
            if !self.is(">") {
                self.eat(",")?;
            }
        }
        Some(())
    }

    fn generic_parameter(&mut self) -> Parsed {
        let start = self.mark();
        if self.is("let") {
            self.modifier();
            self.eat("each");
            self.ascribed_declarator(Self::template_value)?;
            return self.finish(start, Kind::Parameter, start.token);
        }
        let introduction = usize::from(matches!(self.peek(0), "typename" | "each"));
        if !matches!(self.peek(introduction + 1), ":" | "=" | "," | ">") {
            return self.parameter_with(Self::template_value);
        }
        self.at += introduction;
        self.types.insert(self.peek(0));
        let key = self.name()?;
        if self.is(":") {
            self.base()?;
        }
        if self.eat("=").is_some() {
            self.type_name()?;
        }
        self.finish(start, Kind::TypeParameter, key)
    }

    /// `where T : IFoo`, `where T == int` and `throws E`, as many as follow.
    pub(super) fn constraints(&mut self) -> Parsed {
        while self.is_slang() && matches!(self.peek(0), "where" | "throws") {
            self.constraint()?;
        }
        Some(())
    }

    fn constraint(&mut self) -> Parsed {
        self.node(Kind::Constraint, |parser| {
            parser.at += 1;
            parser.eat("optional");
            if parser.peek(1) == "(" {
                // `where int(T) implicit`, or `where nonempty(T)`.
                parser.value()?;
                parser.eat("implicit");
                return Some(());
            }
            parser.decorations()?;
            parser.attempt(Self::type_name)?;
            if parser.is("(") {
                parser.arguments()?;
                parser.eat("implicit");
            }
            match parser.eat("==") {
                Some(()) => parser.generic_argument(),
                None => parser.bases(),
            }
        })
    }

    /// The inside of a `Type`: a name, a tuple or a function's type, made a pointer or an array.
    pub(super) fn slang_type(&mut self) -> Parsed {
        let element: fn(&mut Self) -> Parsed =
            |parser| parser.decorations().and_then(|()| parser.type_name());
        if self.eat("functype").is_some() {
            self.list(Kind::TypeArguments, ["(", ")"], element)?;
            return self.ascription("->");
        }
        if self.is("(") {
            self.list(Kind::TypeArguments, ["(", ")"], element)?;
        } else if self.peek(1) == "("
            && ["__first", "__last", "__trimFirst", "__trimLast", "__packBranch"]
                .contains(&self.peek(0))
        {
            self.at += 1;
            self.list(Kind::TypeArguments, ["(", ")"], Self::generic_argument)?;
        } else {
            self.path(true)?;
        }
        loop {
            match self.peek(0) {
                "*" => self.at += 1,
                "[" if self.peek(1) != "[" => self.dimensions()?,
                "." if self.is_name(1) => self.at += 2,
                "&" if self.is_name(1) => {
                    return self.eat("&").and_then(|()| self.attempt(Self::type_name));
                }
                _ => return Some(()),
            }
        }
    }

    /// A type or a value. A name that may be either is read as a value, which can resolve to both.
    pub(super) fn generic_argument(&mut self) -> Parsed {
        let whole = |parse: fn(&mut Self) -> Parsed| {
            move |parser: &mut Self| {
                parse(parser)
                    .filter(|()| matches!(parser.peek(0), "," | ">" | ")" | "{" | ";" | "where"))
            }
        };
        let as_type = whole(|parser| parser.decorations().and_then(|()| parser.type_name()));
        // Trying a list as a value and then as a type at each level would double the work at each.
        if self.is_type(self.peek(0)) && self.peek(1) != "."
            || self.peek(1) == "<"
            || self.starts_with_modifier()
        {
            let is_value = matches!(self.peek(1), "(");
            return if is_value {
                self.template_value()
            } else {
                self.decorations().and_then(|()| self.type_name())
            };
        }
        self.attempt(whole(Self::template_value)).or_else(|| self.attempt(as_type))
    }

    /// After a value, `<` opens generic arguments if they parse and no operand follows them.
    pub(super) fn generic_arguments_of_value(&mut self) {
        if self.is("<") {
            self.attempt(|parser| {
                parser.type_arguments()?;
                let followers =
                    ["(", ")", ".", "::", ";", ",", "]", "[", "}", "?", ":", "==", "!=", "*"];
                (followers.contains(&parser.peek(0)) || parser.in_angles && parser.is(">"))
                    .then_some(())
            });
        }
    }

    /// A name, which after a dot may be that of a constructor or an operator.
    pub(super) fn member_name(&mut self) -> Option<usize> {
        match self.peek(0) {
            "__init" | "__subscript" => Some(self.advance()),
            "operator" if self.is_slang() => {
                let key = self.advance();
                self.skip();
                Some(key)
            }
            _ => self.name(),
        }
    }

    pub(super) fn is_slang_prefix(&self) -> bool {
        self.is_slang()
            && match self.peek(0) {
                "*" | "&" => true,
                "try" | "new" => self.is_name(1),
                "no_diff" | "expand" | "each" => {
                    self.peek_kind(1) != Some(TokenKind::Punctuation)
                        || matches!(self.peek(1), "(" | "-")
                }
                _ => false,
            }
    }

    pub(super) fn starts_lambda(&self) -> bool {
        let closer = self
            .closers
            .get(self.at)
            .copied()
            .flatten()
            .filter(|_| self.is_slang() && self.is("("));
        closer.is_some_and(|closer| self.peek(closer as usize + 1 - self.at) == "=>")
    }

    pub(super) fn lambda(&mut self) -> Parsed {
        self.node(Kind::Lambda, |parser| {
            parser.parameters()?;
            parser.eat("=>")?;
            if parser.is("{") { parser.block() } else { parser.attempt(Self::value) }
        })
    }

    /// Parses `sizeof(T*)`, whose argument is no value.
    pub(super) fn size_of(&mut self) -> Parsed {
        let start = self.mark();
        self.path(false)?;
        let key = self.at;
        self.attempt(Self::arguments)
            .or_else(|| self.list(Kind::Arguments, ["(", ")"], Self::type_name))?;
        self.finish(start, Kind::Call, key)
    }

    pub(super) fn assembly(&mut self) -> Parsed {
        let start = self.mark();
        self.at += 1;
        let end = self.closers.get(self.at).copied().flatten().filter(|_| self.is("{"))? as usize;
        self.at += 1;
        while self.past_directives().at < end {
            self.node(Kind::Instruction, |parser| {
                while parser.at < end && parser.eat(";").is_none() {
                    parser.operand_of_instruction()?;
                }
                Some(())
            })?;
        }
        self.eat("}")?;
        self.finish(start, Kind::Assembly, start.token)
    }

    /// Parses an assembly operand. Only `$value`, `&variable` and `$$Type` come from the shader.
    fn operand_of_instruction(&mut self) -> Parsed {
        match self.tree.tokens[self.at].text {
            "$$" => self.eat("$$").and_then(|()| self.attempt(Self::type_name)),
            "$" | "&" | "!" => {
                self.at += 1;
                self.attempt(Self::postfix)
            }
            "__sampledType"
            | "__imageType"
            | "__sampledImageType"
            | "__convertTexel"
            | "__rayPayloadFromLocation"
            | "__rayAttributeFromLocation"
            | "__rayCallableFromLocation" => {
                self.at += 1;
                self.arguments()
            }
            "builtin" if self.peek(3) == ":" => {
                self.at += 4;
                self.attempt(Self::type_name)
            }
            _ => {
                self.at += 1;
                Some(())
            }
        }
    }

    /// The parser for the statement that a keyword or a label starts here.
    pub(super) fn slang_statement(&mut self) -> Option<Rest<'t>> {
        let catches = || {
            let closer = self.closers.get(self.at + 1).copied().flatten();
            closer.is_some_and(|closer| self.peek(closer as usize + 1 - self.at) == "catch")
        };
        let starts_statement = self.peek_kind(1) != Some(TokenKind::Punctuation)
            || matches!(self.peek(1), "{" | "++" | "--");
        Some(match self.peek(0) {
            _ if !self.is_slang() => return None,
            "defer" if starts_statement => |parser, start| parser.compound(start, 1),
            "__target_switch" | "__stage_switch" => |parser, start| parser.compound(start, 1),
            _ if self.is_name(0) && self.peek(1) == ":" => {
                |parser, start| parser.compound(start, 2)
            }
            "do" if catches() => Self::catch,
            "$" if self.peek(1) == "for" => Self::unrolled_loop,
            "throw" | "__intrinsic_asm" => |parser, start| {
                let key = parser.advance();
                parser.expression()?;
                parser.terminator()?;
                parser.finish(start, Kind::Jump, key)
            },
            "typealias" | "func" | "extension" | "__generic"
                if self.is_name(1) || self.is("__generic") =>
            {
                Self::declaration
            }
            _ => return None,
        })
    }

    /// A statement after so many tokens.
    fn compound(&mut self, start: Mark, head: usize) -> Parsed {
        let key = self.at;
        self.at += head;
        self.body()?;
        self.finish(start, Kind::Compound, key)
    }

    fn catch(&mut self, start: Mark) -> Parsed {
        let key = self.advance();
        self.body()?;
        while self.eat("catch").is_some() {
            if self.is("(") {
                self.parameters()?;
            }
            self.body()?;
        }
        self.finish(start, Kind::Compound, key)
    }

    /// `$for (i in Range(0, 4)) …`
    fn unrolled_loop(&mut self, start: Mark) -> Parsed {
        let key = self.at + 1;
        self.at += 2;
        self.eat("(")?;
        self.node(Kind::ForClause, |parser| {
            parser.node(Kind::Declaration, |parser| {
                parser.node(Kind::Declarator, |parser| parser.name().map(drop))
            })
        })?;
        self.eat("in")?;
        self.node(Kind::ForClause, Self::value)?;
        self.eat(")")?;
        self.body()?;
        self.finish(start, Kind::Compound, key)
    }
}
