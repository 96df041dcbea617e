//! Parses declarations and types.

use super::{Mark, Parsed, Parser};
use crate::hlsl::lexer::TokenKind;
use crate::hlsl::tree::Kind;
use crate::hlsl::vocabulary::builtins::Class;

impl Parser<'_> {
    /// What can stand at file level, in a namespace, a cbuffer or a struct.
    pub(super) fn item(&mut self) -> Parsed {
        let start = self.mark();
        if self.peek_kind(0)? == TokenKind::Directive {
            let key = self.advance();
            return self.finish(start, Kind::Directive, key);
        }
        let is_access =
            matches!(self.peek(0), "public" | "private" | "protected") && self.peek(1) == ":";
        if is_access || self.is(";") {
            self.at += 1 + usize::from(is_access);
            return self.finish(start, Kind::Empty, start.token);
        }
        self.attributes()?;
        self.declaration(start)
    }

    /// A declaration whose leading attributes, from `start` on, have been read.
    pub(super) fn declaration(&mut self, start: Mark) -> Parsed {
        let is_template = self.is_keyword("template");
        while self.is_keyword("template") {
            self.node(Kind::TemplateHead, Self::template_head)?;
        }
        if !self.is_hlsl() {
            self.decorations()?;
        }
        if let Some(parse) = self.slang_declaration().or_else(|| self.glsl_declaration(start)) {
            return parse(self, start);
        }
        match self.peek(0) {
            _ if self.is_name(0) => {}
            "namespace" => return self.group(start, Kind::Namespace),
            "cbuffer" | "tbuffer" if self.buffer_has_instance() => self.modifier(),
            "cbuffer" | "tbuffer" => return self.group(start, Kind::Buffer),
            "using" => return self.using(start),
            _ => {}
        }
        self.decorations()?;
        if is_template && matches!(self.peek(0), "struct" | "class") {
            self.templates.insert(self.peek(1));
        }
        let is_conversion = self.is_keyword("operator");
        if !is_conversion {
            self.type_name()?;
            // Slang needs no `;` after the braces of a type.
            let declares =
                self.is_name(0) && [";", ",", "=", "[", ":", "("].contains(&self.peek(1));
            let declares = declares && !(self.is_slang() && self.peek(1) == "(");
            if self.tree.tokens[self.at - 1].text == "}" && !self.is(";") && !declares {
                self.tree.errors += usize::from(!self.is_slang());
                return self.finish(start, Kind::Declaration, self.at - 1);
            }
            self.decorations()?;
        }
        if let Some(key) = self.function_name() {
            if is_template {
                self.templates.insert(self.tree.tokens[key].text);
            }
            return self.function(start, key);
        }
        let is_typedef = self.finished[start.finished..].iter().any(|&id| {
            let node = self.tree.node(id as usize);
            node.is(Kind::Modifier) && node.key() == "typedef"
        });
        while self.is_name(0) || self.is_slang() && self.is("*") {
            if is_typedef {
                self.types.insert(self.peek(0));
            }
            self.declarator()?;
            if self.eat(",").is_none() {
                break;
            }
        }
        self.terminator()?;
        self.finish(start, Kind::Declaration, self.at - 1)
    }

    fn group(&mut self, start: Mark, kind: Kind) -> Parsed {
        let keyword = self.advance();
        let key = self.name().unwrap_or(keyword);
        if self.is_slang() && matches!(self.peek(0), "." | "::") {
            // `namespace a.b {` is one namespace in another.
            self.node(Kind::Members, |parser| {
                parser.attempt(|parser| parser.group(parser.mark(), kind))
            })?;
            return self.finish(start, kind, key);
        }
        self.annotations()?;
        self.braces(Kind::Members, Self::item)?;
        self.eat(";");
        self.finish(start, kind, key)
    }

    fn using(&mut self, start: Mark) -> Parsed {
        let keyword = self.advance();
        if self.peek(1) != "=" {
            self.eat("namespace");
            self.path(true)?;
            self.terminator()?;
            return self.finish(start, Kind::Using, keyword);
        }
        self.types.insert(self.peek(0));
        let key = self.name()?;
        self.eat("=")?;
        self.decorations()?;
        self.type_name()?;
        self.dimensions()?;
        self.terminator()?;
        self.finish(start, Kind::Alias, key)
    }

    fn template_head(&mut self) -> Parsed {
        self.at += 1;
        self.eat("<")?;
        while self.eat(">").is_none() {
            let start = self.mark();
            if matches!(self.peek(0), "typename" | "class") && !matches!(self.peek(2), "::" | "<") {
                let keyword = self.advance();
                self.eat("...");
                self.types.extend(self.is_name(0).then(|| self.peek(0)));
                let key = self.name().unwrap_or(keyword);
                if self.eat("=").is_some() {
                    self.decorations()?;
                    self.type_name()?;
                }
                self.finish(start, Kind::TypeParameter, key);
            } else {
                self.parameter_with(Self::template_value)?;
            }
            if !self.is(">") {
                self.eat(",")?;
            }
        }
        Some(())
    }

    /// The `A::B<T>::` before a name that is being declared, if there is one.
    fn qualifier(&mut self) {
        let start = self.mark();
        while self.is_name(0) && (self.peek(1) == "::" || self.peek(1) == "<" && self.is_hlsl()) {
            let name = self.at;
            let part = self.attempt(|parser| {
                parser.at += 1;
                parser.arguments_of_template(name, true);
                parser.is("::").then_some(())
            });
            if part.is_none() {
                return;
            }
            self.finish(start, Kind::Name, name);
            self.at += 1;
        }
    }

    /// Reads what names a function, if that is what follows, and gives the name's token.
    pub(super) fn function_name(&mut self) -> Option<usize> {
        let mut key = None;
        self.attempt(|parser| {
            parser.qualifier();
            if parser.is_keyword("operator") {
                key = Some(parser.advance());
                parser.skip();
                while matches!(parser.peek(0), ">" | "=" | ":") {
                    parser.at += 1;
                }
            } else {
                key = Some(parser.name()?);
                if parser.is("<") && !parser.is_slang() {
                    parser.type_arguments()?;
                }
            }
            parser.generic_parameters()?;
            parser.is("(").then_some(())
        })?;
        key
    }

    pub(super) fn function(&mut self, start: Mark, key: usize) -> Parsed {
        self.parameters()?;
        if self.is_hlsl() {
            self.dimensions()?;
        }
        if self.is("const") {
            self.modifier();
        }
        if self.is_glsl() {
            self.attributes()?;
        }
        self.slang_result()?;
        self.annotations()?;
        self.constraints()?;
        match self.peek(0) {
            "{" if self.tree.tokens[key].text == "__subscript" => self.accessors(),
            "{" => self.block(),
            _ => self.terminator(),
        }?;
        self.finish(start, Kind::Function, key)
    }

    pub(super) fn parameters(&mut self) -> Parsed {
        self.list(Kind::Parameters, ["(", ")"], |parser| parser.parameter_with(Self::value))
    }

    pub(super) fn parameter_with(&mut self, default: fn(&mut Self) -> Parsed) -> Parsed {
        self.node(Kind::Parameter, |parser| {
            parser.decorations()?;
            if parser.is_glsl() && parser.eat("...").is_some() {
                return Some(());
            }
            if parser.is_slang() && parser.peek(1) == ":" && !parser.is_type(parser.peek(0)) {
                return parser.ascribed_declarator(default);
            }
            parser.type_name()?;
            parser.decorations_before_a_name();
            if parser.is_name(0) {
                parser.declarator_with(default)
            } else {
                parser.suffixes(default)
            }
        })
    }

    pub(super) fn declarator(&mut self) -> Parsed {
        self.declarator_with(Self::value)
    }

    fn declarator_with(&mut self, value: fn(&mut Self) -> Parsed) -> Parsed {
        let start = self.mark();
        while self.is_slang() && self.eat("*").is_some() {}
        self.qualifier();
        let key = self.name()?;
        self.suffixes(value)?;
        self.finish(start, Kind::Declarator, key)
    }

    pub(super) fn suffixes(&mut self, value: fn(&mut Self) -> Parsed) -> Parsed {
        self.dimensions()?;
        self.annotations()?;
        // The annotations and state blocks of effect files.
        if self.is("<") && self.is_name(1) && self.is_name(2) {
            self.node(Kind::Annotation, |parser| {
                while parser.eat(">").is_none() {
                    parser.peek_kind(0).filter(|_| !matches!(parser.peek(0), "{" | "}"))?;
                    parser.skip();
                }
                Some(())
            })?;
        }
        if self.is("{") || self.is("=") && self.peek(1) == "sampler_state" {
            return self.node(Kind::Annotation, |parser| {
                parser.at += if parser.is("=") { 2 } else { 0 };
                parser.skip();
                Some(())
            });
        }
        if self.is("=") {
            self.node(Kind::Initializer, |parser| parser.eat("=").and_then(|()| value(parser)))?;
        }
        Some(())
    }

    pub(super) fn dimensions(&mut self) -> Parsed {
        while self.is("[") && self.peek(1) != "[" {
            self.node(Kind::Dimension, |parser| {
                parser.at += 1;
                parser.eat("]").or_else(|| parser.expression().and_then(|()| parser.eat("]")))
            })?;
        }
        Some(())
    }

    pub(super) fn annotations(&mut self) -> Parsed {
        while self.is(":") {
            let start = self.mark();
            self.at += 1;
            let key = self.at;
            matches!(self.peek_kind(0)?, TokenKind::Word | TokenKind::Number)
                .then(|| self.at += 1)?;
            if self.is("(") {
                self.skip();
            }
            self.finish(start, Kind::Annotation, key);
        }
        Some(())
    }

    pub(super) fn attributes(&mut self) -> Parsed {
        while self.is("[") {
            let start = self.mark();
            let end = self.closers[self.at]? as usize;
            self.at += 1;
            self.eat("[");
            while self.peek(1) == "::" && self.at + 2 < end {
                self.at += 2;
            }
            let key = self.at;
            if self.peek(1) == "("
                && self.closers[self.at + 1].is_some_and(|it| (it as usize) < end)
            {
                self.at += 1;
                self.attempt(Self::arguments);
            }
            (self.at <= end).then(|| self.at = end + 1)?;
            self.finish(start, Kind::Attribute, key);
        }
        Some(())
    }

    pub(super) fn starts_with_modifier(&self) -> bool {
        // Slang lets an attribute follow a modifier.
        let precedes_word = self.peek_kind(1) == Some(TokenKind::Word)
            || self.is_slang()
                && self.peek(1) == "["
                && matches!(self.peek(0), "public" | "private" | "internal" | "override");
        match self.peek(0) {
            word if self.tree.dialect.takes_settings(word) => {
                self.peek(1) == "(" || self.is_slang() && word.starts_with("__")
            }
            "unsigned" | "signed" if !self.is_glsl() => {
                self.tree.dialect.numeric_type(self.peek(1)).is_some()
            }
            word => {
                self.tree.dialect.is_modifier(word)
                    && (precedes_word || self.tree.dialect.is_reserved(word))
            }
        }
    }

    pub(super) fn modifier(&mut self) {
        let (start, word) = (self.mark(), self.peek(0));
        self.at += 1;
        if self.tree.dialect.takes_settings(word)
            && self.is("(")
            && (self.is_hlsl() || self.attempt(Self::settings).is_none())
        {
            self.skip();
        }
        self.finish(start, Kind::Modifier, start.token);
    }

    /// Attributes and modifiers, in any order.
    pub(super) fn decorations(&mut self) -> Parsed {
        loop {
            self.attributes()?;
            if self.is_slang() && self.is("__generic") {
                self.node(Kind::TemplateHead, |parser| {
                    parser.at += 1;
                    parser.generic_list()
                })?;
                continue;
            }
            if !self.starts_with_modifier() {
                return Some(());
            }
            self.modifier();
        }
    }

    fn decorations_before_a_name(&mut self) {
        while self.starts_with_modifier() {
            self.modifier();
        }
    }

    pub(super) fn type_name(&mut self) -> Parsed {
        self.node(Kind::Type, |parser| {
            match parser.peek(0) {
                "struct" | "class" | "interface" if !parser.is_name(0) => return parser.record(),
                "enum" if !parser.is_name(0) => return parser.enumeration(),
                _ if parser.starts_block() => return parser.record(),
                _ if parser.is_slang() => return parser.slang_type(),
                "spirv_type" if parser.is_glsl() => parser.at += 1,
                _ => parser.path(true)?,
            }
            if parser.is_glsl() {
                if parser.tree.tokens[parser.at - 1].text == "spirv_type" {
                    parser.settings()?;
                }
                parser.dimensions()?;
            }
            Some(())
        })
    }

    /// Whether an interface block of GLSL starts here, after its qualifiers.
    pub(super) fn starts_block(&self) -> bool {
        // In Slang's `-> no_diff float {`, the braces are a body.
        let is_result = self.is_slang() && self.is_type(self.peek(0));
        self.is_name(0) && self.peek(1) == "{" && self.follows_modifier() && !is_result
    }

    fn follows_modifier(&self) -> bool {
        self.finished.last().is_some_and(|&id| {
            let node = self.tree.node(id as usize);
            node.is(Kind::Modifier) && node.token_range().end == self.at
        })
    }

    fn record(&mut self) -> Parsed {
        let start = self.mark();
        self.at += usize::from(!self.is_name(0));
        self.attributes()?;
        self.attempt(|parser| {
            parser.qualifier();
            matches!(parser.peek(1), "{" | ":").then_some(())
        });
        let is_slangs = self.is_slang() && matches!(self.peek(1), "=" | "where");
        if self.is_name(0) && !is_slangs && !matches!(self.peek(1), "{" | ":" | ";" | "<" | "final")
        {
            return self.path(true);
        }
        self.types.extend(self.is_name(0).then(|| self.peek(0)));
        let key = self.name().unwrap_or(start.token);
        self.generic_parameters()?;
        if self.is("<") {
            self.type_arguments()?;
        }
        self.eat("final");
        self.bases()?;
        self.constraints()?;
        // A type that Slang fills in at link time.
        if self.is_slang() && self.eat("=").is_some() {
            self.attempt(Self::type_name)?;
        }
        if self.is("{") {
            self.braces(Kind::Members, Self::item)?;
        }
        self.finish(start, Kind::Record, key)
    }

    pub(super) fn bases(&mut self) -> Parsed {
        let mut separator = ":";
        while self.is(separator) {
            self.base()?;
            separator = ",";
        }
        Some(())
    }

    pub(super) fn base(&mut self) -> Parsed {
        self.node(Kind::Base, |parser| {
            parser.at += 1;
            parser.decorations_before_a_name();
            parser.attempt(Self::type_name)
        })
    }

    fn enumeration(&mut self) -> Parsed {
        let start = self.mark();
        self.at += 1;
        self.eat("class").or_else(|| self.eat("struct"));
        self.types.extend(self.is_name(0).then(|| self.peek(0)));
        let key = self.name().unwrap_or(start.token);
        if self.is_slang() {
            self.generic_parameters()?;
            self.bases()?;
        } else if self.is(":") {
            self.node(Kind::Base, |parser| {
                parser.at += 1;
                parser.decorations_before_a_name();
                parser.node(Kind::Type, |parser| parser.path(true))
            })?;
        }
        if self.is("{") {
            self.list(Kind::Members, ["{", "}"], |parser| {
                parser.node(Kind::Enumerator, |parser| {
                    parser.name()?;
                    if parser.eat("=").is_some() { parser.value() } else { Some(()) }
                })
            })?;
        }
        self.finish(start, Kind::Enum, key)
    }

    /// A name with its qualifiers. In a type, `<` after any word opens template arguments.
    pub(super) fn path(&mut self, is_type: bool) -> Parsed {
        let start = self.mark();
        self.eat("::");
        loop {
            self.at += usize::from(self.is_keyword("template"));
            let key = self.member_name()?;
            self.arguments_of_template(key, is_type);
            self.finish(start, Kind::Name, key);
            if !(self.is("::") || is_type && self.is_slang() && self.is(".")) {
                return Some(());
            }
            self.at += 1;
        }
    }

    /// Reads template arguments after the name at `key`, unless the `<` there is a comparison.
    pub(super) fn arguments_of_template(&mut self, key: usize, is_type: bool) {
        let name = self.tree.tokens[key].text;
        if self.is_slang() && !is_type {
            self.generic_arguments_of_value();
        } else if self.is("<")
            && (is_type
                || self.templates.contains(name)
                || self.is_glsl() && self.tree.dialect.has(name, Class::Type)
                || self.tree.dialect.is_object_type(name)
                || self.is_type(self.peek(1)) && self.peek(2) != "(")
        {
            self.attempt(Self::type_arguments);
        }
    }

    pub(super) fn type_arguments(&mut self) -> Parsed {
        // Looking for the end first keeps a row of `a < b < c …` from being tried in every way.
        let mut ahead =
            (self.at..self.tree.tokens.len()).take(256).map(|at| self.tree.tokens[at].text);
        let mut depth = 0;
        ahead
            .find(|&text| {
                depth += i32::from(text == "<") - i32::from(text == ">");
                depth == 0 || matches!(text, ";" | "{" | "}")
            })
            .filter(|&text| text == ">")?;
        self.list(Kind::TypeArguments, ["<", ">"], |parser| {
            if parser.is_slang() {
                return parser.generic_argument();
            }
            let is_qualified_type = parser.peek(1) == "::" && parser.is_type(parser.peek(2));
            let is_type = parser.is_type(parser.peek(0)) && !matches!(parser.peek(1), "(" | "::");
            if is_type
                || is_qualified_type
                || parser.is("spirv_type")
                || parser.starts_with_modifier()
            {
                parser.decorations()?;
                parser.type_name()?;
                parser.dimensions()
            } else {
                parser.template_value()
            }
        })
    }
}
