//! A word among its neighbours, and the places in which a word of the language is the language's.

use super::items::{Item, Source};
use super::survey::Survey;
use crate::hlsl::Dialect;
use crate::hlsl::lexer::TokenKind;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::vocabulary::builtins::Class;

/// The kind of text that a word stands in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TextKind {
    Code,
    /// The name that a `#define` defines, or its replacement.
    Macro,
    /// `#if`, `#undef` and the like.
    Condition,
    /// `#version`, `#pragma` and the rest.
    Directive,
}

pub(super) struct Place<'a> {
    pub dialect: Dialect,
    pub item: &'a Item<'a>,
    /// The two tokens before the word, the nearest first.
    pub before: [&'a str; 2],
    pub next: Option<&'a Item<'a>>,
    /// The word before the innermost open parenthesis.
    pub head: &'a str,
    pub node: Option<Node<'a>>,
    pub context: TextKind,
    pub in_macro_call: bool,
}

/// Every word but the parameters of macros and the paths of includes.
pub(super) fn all<'a>(source: &'a Source<'a>, survey: &Survey<'a>) -> Vec<Place<'a>> {
    let mut places = of_run(&source.code, TextKind::Code, survey);
    for directive in source.directives.iter().filter(|it| it.header().is_none()) {
        if let Some(definition) = directive.definition() {
            places.extend(of_run(std::slice::from_ref(definition.name), TextKind::Macro, survey));
            let body = of_run(definition.body, TextKind::Macro, survey);
            places.extend(body.into_iter().filter(|place| !definition.takes(place.word())));
            continue;
        }
        let context = match directive.name() {
            "if" | "elif" | "ifdef" | "ifndef" | "elifdef" | "elifndef" | "undef" => {
                TextKind::Condition
            }
            _ => TextKind::Directive,
        };
        places.extend(of_run(directive.operands(), context, survey));
    }
    places
}

fn of_run<'a>(run: &'a [Item<'a>], context: TextKind, survey: &Survey<'a>) -> Vec<Place<'a>> {
    // For each open parenthesis, the word before it and whether it is within a macro's call.
    let mut open: Vec<(&str, bool)> = Vec::new();
    let mut places = Vec::new();
    for (at, item) in run.iter().enumerate() {
        let back = |steps| at.checked_sub(steps).map_or("", |at: usize| run[at].text);
        let (head, in_macro_call) = open.last().copied().unwrap_or_default();
        match item.text {
            "(" => open.push((back(1), in_macro_call || survey.macros.contains(back(1)))),
            ")" => drop(open.pop()),
            _ if item.is_word() => places.push(Place {
                dialect: survey.program.dialect(),
                item,
                before: [back(1), back(2)],
                next: run.get(at + 1),
                head,
                node: survey.nodes.get(&item.span.start).copied(),
                context,
                in_macro_call,
            }),
            _ => {}
        }
    }
    places
}

impl<'a> Place<'a> {
    pub fn word(&self) -> &'a str {
        self.item.text
    }

    pub fn is(&self, class: Class) -> bool {
        self.dialect.has(self.word(), class)
    }

    pub fn next_is(&self, texts: &[&str]) -> bool {
        texts.contains(&self.next.map_or("", |next| next.text))
    }

    pub fn node_is(&self, kind: Kind) -> bool {
        self.node.is_some_and(|node| node.is(kind))
    }

    pub fn is_called(&self) -> bool {
        self.next_is(&["(", "<"])
    }

    /// Whether the word is a macro's whole argument or replacement, and so may land anywhere.
    pub fn floats(&self, survey: &Survey) -> bool {
        let is_argument = survey.macros.contains(self.head)
            && ["(", ","].contains(&self.before[0])
            && self.next_is(&[")", ","]);
        is_argument
            || (self.context == TextKind::Macro && self.before[0].is_empty() && self.next.is_none())
    }

    /// Whether no name of the author's can stand here, and the word is one that the language
    /// has for this place.
    pub fn is_reserved(&self, survey: &Survey) -> bool {
        let is_unparsed = self.node.is_none();
        let opens_attribute = self.before[0] == "["
            && (["", "[", "]", ";", "{", "}", ")"].contains(&self.before[1])
                && self.next_is(&["("])
                || ["", "[", ";", "{", "}"].contains(&self.before[1]));
        let lists = ["register", "packoffset", "layout", "read", "write"];
        let places = [
            (Class::Attribute, self.node_is(Kind::Attribute) || (is_unparsed && opens_attribute)),
            // `[[vk::binding(0)]]`, also as the second of a list.
            (Class::Attribute, is_unparsed && self.before == ["::", "vk"]),
            // `register(t0)`, `layout(binding = 0)`, `: read(miss)`.
            (Class::Setting, is_unparsed && lists.contains(&self.head) && self.before[0] != "="),
            (Class::Setting, self.node_is(Kind::Annotation) && self.next_is(&["("])),
            (
                Class::SystemValue,
                self.before[0] == ":"
                    && (self.node_is(Kind::Annotation) || !survey.declares(self.word())),
            ),
            // GLSL declares its built-in variables again to qualify them.
            (Class::GlslVariable, survey.is_glsl || self.dialect == Dialect::Slang),
            (
                Class::Setting,
                is_unparsed && self.dialect.takes_settings(self.head) && self.next_is(&["="]),
            ),
            (
                Class::Limit,
                self.context == TextKind::Code
                    && (self.next.is_some_and(|next| next.kind == TokenKind::Number)
                        || self.next_is(&["-"]) && !survey.declares(self.word())),
            ),
            // `[require(spirv)]`, or `case hlsl:` in a `__target_switch`.
            (Class::Capability, self.names_capability(survey)),
        ];
        places.into_iter().any(|(class, is_here)| is_here && self.is(class))
    }

    fn names_capability(&self, survey: &Survey) -> bool {
        let lists = [
            "require",
            "__requireCapability",
            "__target_intrinsic",
            "__specialized_for_target",
            "__glsl_extension",
        ];
        let switch = self
            .node
            .filter(|node| node.parent_is(Kind::Label))
            .and_then(|node| node.ancestors().nth(2));
        lists.contains(&self.head)
            || switch.is_some_and(|switch| switch.is(Kind::Compound))
            || self.before[0] == "__require_capability"
            || !survey.declares(self.word()) && self.before[0] == "case"
    }

    /// Whether the word is one that the language has for this place, where a name could stand too.
    pub fn suits_the_language(&self, survey: &Survey) -> bool {
        let is_unparsed = self.node.is_none();
        let is_slang = self.dialect == Dialect::Slang;
        let is_listed = ["[", "::", ","].contains(&self.before[0]) || self.head == "(";
        let is_qualified = self.before[0] == "::"
            && [Class::Namespace, Class::Qualified, Class::Type]
                .iter()
                .any(|&class| self.dialect.has(self.before[1], class));
        let ends_macro = self.context == TextKind::Macro && self.next.is_none();
        let follows_qualifier = [Class::Qualifier, Class::Keyword]
            .iter()
            .any(|&it| self.dialect.has(self.before[0], it));
        let has_states = ["sampler_state", "SamplerState", "SamplerComparisonState"]
            .iter()
            .any(|word| survey.tokens.contains(word));
        let places = [
            (Class::Type, true),
            (Class::Constant, true),
            (Class::SystemValue, true),
            (Class::GlslVariable, true),
            (Class::Predeclared, true),
            (
                Class::GlslFunction,
                self.is_called() && (survey.is_glsl || !survey.declares(self.word())),
            ),
            // `sample float x`, or the end of `#define FLAT in sample`.
            (
                Class::Qualifier,
                self.next.is_some_and(Item::is_word) || (ends_macro && follows_qualifier),
            ),
            // Slang's `get { … }`.
            (
                Class::Accessor,
                ["{", "}", ";", "]"].contains(&self.before[0]) && self.next_is(&["{", ";"]),
            ),
            (
                Class::Namespace,
                self.next_is(&["::"])
                    || self.before[0] == "namespace"
                    || is_slang && self.next_is(&["."]),
            ),
            (Class::Accessor, is_slang && is_unparsed && self.next_is(&["(", "{", ";"])),
            // An extension of a core type sees its members, and so does a struct with a core interface.
            (Class::CoreMember, self.before[0] == "::" || self.node.is_some_and(inherits)),
            (Class::Requirement, self.before[0] == "::" || self.node.is_some_and(inherits)),
            // Slang's keywords are names wherever the parser has taken them for one.
            (Class::Qualifier, is_slang && is_unparsed),
            (Class::Capability, !survey.declares(self.word()) && !self.head.is_empty()),
            (Class::Qualified, survey.opens_namespace || is_qualified),
            // `[branch, unroll(2)]` and `__attribute__((packed))`.
            (
                Class::Attribute,
                is_unparsed
                    && is_listed
                    && self.next_is(&["(", "]", ")", ","])
                    && !survey.declares(self.word()),
            ),
            (
                Class::Attribute,
                is_unparsed && self.head == "(" && survey.tokens.contains("__attribute__"),
            ),
            // `Filter = Wrap;` in the state block of an effect file.
            (
                Class::Setting,
                is_unparsed
                    && has_states
                    && self.next_is(&["=", ";"])
                    && !survey.declares(self.word()),
            ),
            (Class::Setting, self.head == "layout" && is_unparsed && self.before[0] != "="),
        ];
        places.into_iter().any(|(class, is_here)| is_here && self.is(class))
            || (is_slang && !survey.declares(self.word()) && self.dialect.is_intrinsic(self.word(), None))
            || (self.is_called() && self.dialect.is_intrinsic(self.word(), None))
            // `dx::HitObject::MakeNop`, `Matrix<…>::Splat`.
            || ((is_qualified || self.before == ["::", ">"]) && self.dialect.is_builtin(self.word()))
            || (self.before[0] == "::" && (self.is(Class::Method) || self.is(Class::LibraryMember) && survey.uses_library))
    }
}

/// Whether a node is in an extension, or in a type that has a base or an interface.
pub(super) fn inherits(node: Node<'_>) -> bool {
    node.ancestors().any(|outer| {
        outer.is(Kind::Extension) || outer.is(Kind::Record) && outer.find(Kind::Base).is_some()
    })
}
