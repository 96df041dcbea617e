//! Tells the author's words from the language's, place by place.
//!
//! A word that the language does not have is the author's, so code that does not parse or resolve
//! is hidden too. A word that both have is renamed only if each of its places is certainly the
//! one's or the other's. Otherwise it stays, which gives away no more than a public word.

use super::items::Source;
use super::mentions::{Certainty, Mention, Scope};
use super::place::{self, Place, TextKind};
use super::semantics::Semantics;
use super::slang;
use super::survey::{Sort, Survey, is_local, sort};
use crate::anonymise::Role;
use crate::hlsl::Dialect;
use crate::hlsl::program::{self, Symbol};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;
use crate::hlsl::vocabulary::builtins::{self, Class};

/// With more overloads than this, a call is not matched against them.
const MAX_OVERLOADS: usize = 64;

pub(super) fn find(source: &Source, survey: &Survey) -> Vec<Mention> {
    let mut mentions: Vec<Mention> = read(source, survey).into_iter().map(|(_, it)| it).collect();
    for definition in source.definitions() {
        let scope = Scope::MacroParameter(definition.name.span.start);
        let items = definition.parameters.iter().chain(definition.body);
        let uses = items.filter(|item| definition.takes(item.text));
        mentions.extend(uses.map(|it| Mention::guessed(it.span.clone(), scope, Role::Parameter)));
    }
    mentions
}

/// Each place whose word is or may be the author's.
pub(super) fn read<'a>(source: &'a Source<'a>, survey: &Survey<'a>) -> Vec<(Place<'a>, Mention)> {
    let places = place::all(source, survey);
    let reader = Reader { survey, semantics: Semantics::new(&places, survey) };
    let mentioned = |place| reader.word(&place).map(|mention| (place, mention));
    places.into_iter().filter_map(mentioned).collect()
}

struct Reader<'s, 'a> {
    survey: &'s Survey<'a>,
    semantics: Semantics<'a>,
}

/// Whose word stands in a place.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Author,
    Language,
    Either,
}

fn mention(place: &Place, scope: Scope, role: Role, certainty: Certainty) -> Option<Mention> {
    Some(Mention { span: place.item.span.clone(), scope, role, certainty })
}

/// Makes the word stay in all its places.
fn ambiguous(place: &Place) -> Option<Mention> {
    mention(place, Scope::Unsure, Role::Other, Certainty::Ambiguous)
}

impl Reader<'_, '_> {
    /// The mention that a word makes. `None` if the word is certainly the language's here.
    fn word(&self, place: &Place) -> Option<Mention> {
        let (word, survey) = (place.word(), self.survey);
        if word == "main" || place.dialect.is_fixed(word) {
            return None;
        }
        if !survey.macros.contains(word)
            && let Some(reading) = slang::read(place, survey)
        {
            return reading.mention();
        }
        if survey.macros.contains(word) {
            // `#define lerp mix` may be in a branch that is not taken.
            return match place.dialect.is_exact(word) || place.is_reserved(survey) {
                true => ambiguous(place),
                false => mention(place, Scope::Unsure, Role::Macro, Certainty::Declared),
            };
        }
        if place.is_reserved(survey) {
            return None;
        }
        if self.semantics.has(place, survey) {
            let start = place.item.span.start;
            let span = start..start + builtins::without_index(word).len();
            let is_classic = !survey.has_system_values && place.is(Class::Semantic);
            return (!is_classic).then(|| Mention::guessed(span, Scope::Semantic, Role::Semantic));
        }
        if matches!(place.before[0], "." | "->") {
            return self.member(place);
        }
        if let Some(node) = place.node
            && let Some(symbol) = survey.program.symbol(node)
        {
            return match self.owner_of_resolved(place, node, symbol) {
                Owner::Author => self.resolved(place, node, symbol),
                Owner::Language => None,
                Owner::Either => ambiguous(place),
            };
        }
        let role = match place.next {
            _ if place.context == TextKind::Condition => Role::Macro,
            Some(next) if next.text == "(" => Role::Function,
            Some(next) if next.text == "::" => Role::Namespace,
            Some(next) if next.is_word() && place.context == TextKind::Code => Role::Type,
            _ => Role::Variable,
        };
        match self.owner_of_unresolved(place) {
            Owner::Author => mention(place, Scope::Unsure, role, Certainty::Guessed),
            Owner::Language => None,
            Owner::Either => ambiguous(place),
        }
    }

    fn resolved(&self, place: &Place, node: Node<'_>, symbol: &Symbol) -> Option<Mention> {
        let program = self.survey.program;
        let declaration = program.tree.node(symbol.declarations[0]);
        let function = declaration.ancestors().filter(|it| it.is(Kind::Function)).last();
        let scope = match (sort(program, symbol), function) {
            // A macro may put its argument after a dot, or in another scope.
            _ if self.survey.is_misread || place.in_macro_call => Scope::Unsure,
            (Sort::Field | Sort::Method, _) => Scope::Member,
            // The name of a work graph's output is also that of the node that it goes to.
            _ if is_node_output(program.type_of(declaration)) => Scope::Outer,
            (_, Some(function)) if is_local(symbol) => {
                Scope::Local { function: function.id(), sees_members: is_in_method(node) }
            }
            _ => Scope::Outer,
        };
        let role = match symbol.role {
            program::Role::Global => match program.type_of(declaration) {
                Type::Object(..) => Role::Buffer,
                _ => Role::Global,
            },
            program::Role::Local => Role::Variable,
            program::Role::Parameter => Role::Parameter,
            program::Role::Field => Role::Member,
            program::Role::Function => Role::Function,
            program::Role::Record | program::Role::Typedef => Role::Type,
            program::Role::TypeParameter => Role::TypeParameter,
            program::Role::Enumerator => Role::Other,
            program::Role::Namespace => Role::Namespace,
            program::Role::Buffer => Role::Buffer,
        };
        let mut mention = mention(place, scope, role, Certainty::Declared)?;
        if slang::is_attribute_type(declaration) {
            mention.span.end -= slang::ATTRIBUTE.len();
        }
        Some(mention)
    }

    fn owner_of_resolved(&self, place: &Place, node: Node<'_>, symbol: &Symbol) -> Owner {
        let survey = self.survey;
        if !place.dialect.is_builtin(place.word()) {
            return Owner::Author;
        }
        let sort = sort(survey.program, symbol);
        let is_outer = !is_local(symbol) && !matches!(sort, Sort::Field | Sort::Method);
        let is_predeclared = [Class::Constant, Class::Predeclared].iter().any(|&it| place.is(it))
            || (sort == Sort::Type && place.is(Class::Type));
        let is_swizzle = place.dialect.swizzle_length(place.word()).is_some();
        let doubts = [
            // It may be declared only for another language, or for an older compiler.
            is_outer && is_predeclared && survey.has_conditionals && !place.is(Class::Predeclared),
            // It may be what an interface of Slang's asks for.
            place.is(Class::Requirement)
                && !is_local(symbol)
                && place::inherits(survey.program.tree.node(symbol.declarations[0])),
            // A function's name may be a value in Slang, and its overloads are found in every module.
            place.dialect == Dialect::Slang
                && sort == Sort::Function
                && place.is(Class::Predeclared),
            // The shader adds to a namespace of the language.
            symbol.role == program::Role::Namespace && place.is(Class::Namespace),
            is_outer && survey.opens_namespace && place.is(Class::Qualified),
            // `GET(v, x)` may give `v.x`, and `TEXT(flags)` a part of a root signature.
            place.floats(survey)
                && (place.is(Class::Type) || is_swizzle && survey.computes_members),
            place.in_macro_call && survey.makes_strings && place.is(Class::RootSignature),
        ];
        match sort {
            _ if doubts.contains(&true) => Owner::Either,
            Sort::Function | Sort::Method if node.is(Kind::Name) => {
                self.owner_of_callee(place, node, symbol)
            }
            // A type of the author's that is called like an intrinsic.
            Sort::Type if place.is_called() && place.dialect.is_intrinsic(place.word(), None) => {
                Owner::Either
            }
            _ => Owner::Author,
        }
    }

    /// Whether a call goes to the author's function or to the intrinsic of that name.
    fn owner_of_callee(&self, place: &Place, callee: Node<'_>, symbol: &Symbol) -> Owner {
        let survey = self.survey;
        let is_glsl = survey.is_glsl && place.is(Class::GlslFunction);
        let is_intrinsic = |count| is_glsl || place.dialect.is_intrinsic(symbol.name, count);
        let is_qualified = callee.find(Kind::Name).is_some();
        if is_qualified || !(is_intrinsic(None) || place.is(Class::Predeclared)) {
            return Owner::Author;
        }
        let call = callee.parent().filter(|it| it.is(Kind::Call) && callee.position() == 0);
        let Some(call) = call.filter(|_| symbol.declarations.len() <= MAX_OVERLOADS) else {
            return Owner::Either;
        };
        let arguments: Vec<&Type> = call.operands().map(|it| survey.certain_type(it)).collect();
        let has_macro = call.operands().any(|it| survey.macros.contains(it.key()));
        let may_take_them = |overload: Node| {
            let parameters: Vec<Node> = overload.operands().collect();
            let is_needed = |it: &&Node| it.subtree().all(|part| !part.is(Kind::Initializer));
            let may_take = |(parameter, argument): (&Node, &&Type)| {
                let wanted = parameter.find(Kind::Type).map(|kind| survey.certain_type(kind));
                !matches!((wanted, argument), (Some(Type::Record(_)), Type::Numeric { .. }))
            };
            (parameters.iter().filter(is_needed).count()..=parameters.len())
                .contains(&arguments.len())
                && parameters.iter().zip(&arguments).all(may_take)
        };
        let mut overloads = symbol.declarations.iter().map(|&id| survey.program.tree.node(id));
        if arguments.iter().any(|argument| matches!(argument, Type::Record(_)))
            && !place.is(Class::Function(None))
        {
            // Only intrinsics such as `TraceRay` take a struct.
            Owner::Author
        } else if has_macro {
            Owner::Either
        } else if !overloads.any(may_take_them) {
            // Overloads in other scopes are not among these.
            let is_alone = survey
                .program
                .symbols
                .iter()
                .filter(|it| it.name == symbol.name && it.role == program::Role::Function)
                .count()
                == 1;
            if is_alone && is_intrinsic(Some(arguments.len())) {
                Owner::Language
            } else {
                Owner::Either
            }
        } else if is_intrinsic(Some(arguments.len())) {
            Owner::Either
        } else {
            Owner::Author
        }
    }

    fn owner_of_unresolved(&self, place: &Place) -> Owner {
        let (word, survey) = (place.word(), self.survey);
        let is_declared = survey.declares(word);
        // A macro may hold a register, or take one as its argument.
        let may_be_register = builtins::is_register(word)
            && place.dialect != Dialect::Glsl
            && !word.starts_with(char::is_uppercase)
            && (place.context == TextKind::Macro || place.in_macro_call);
        // The language's names come after its own qualifiers, or after an alias that the shader declares.
        let qualifier = place.before[1];
        let is_foreign = place.before[0] == "::"
            && qualifier.starts_with(char::is_alphabetic)
            && !place.dialect.is_builtin(qualifier)
            && !survey.declares(qualifier)
            && !survey.macros.contains(qualifier);
        if may_be_register && !is_declared {
            return Owner::Language;
        }
        if !place.dialect.is_builtin(word) || is_foreign {
            return Owner::Author;
        }
        if place.suits_the_language(survey) {
            let in_type = place.node.is_some_and(|node| node.parent_is(Kind::Type));
            let is_outside_methods = place.node.is_some_and(|node| !is_in_method(node));
            let may_be_declared = if in_type
                || (place.is(Class::Qualifier) && place.next.is_some_and(|it| it.is_word()))
            {
                survey.declares_as(word, &[Sort::Type])
            } else if place.next_is(&["("]) && is_outside_methods && place.before[0] != "::" {
                survey.declares_as(word, &[Sort::Type, Sort::Function])
            } else if place.next_is(&["("]) {
                survey.declares_as(word, &[Sort::Type, Sort::Function, Sort::Method])
            } else {
                // Where the parser saw nothing, this may itself be a declaration.
                true
            };
            // A name that is declared where the parser saw nothing must stay wherever it is used.
            let is_unseen =
                !is_declared && place.node.is_none() && !place.next.is_some_and(|it| it.is_word());
            return if may_be_declared || is_unseen { Owner::Either } else { Owner::Language };
        }
        let is_placeless = survey.is_loose || place.context != TextKind::Code;
        let may_be_quoted =
            place.in_macro_call && survey.makes_strings && place.is(Class::RootSignature);
        let may_land_anywhere = place.floats(survey)
            && match place.dialect.swizzle_length(word) {
                Some(_) => survey.computes_members,
                None => place.dialect.is_exact(word) || builtins::is_register(word),
            };
        match is_declared {
            false if is_placeless => Owner::Either,
            true if may_be_quoted || may_land_anywhere || place.context == TextKind::Directive => {
                Owner::Either
            }
            _ => Owner::Author,
        }
    }

    /// A word after a dot.
    fn member(&self, place: &Place) -> Option<Mention> {
        let (word, survey) = (place.word(), self.survey);
        let is_builtin = place.dialect.swizzle_length(word).is_some()
            || (place.is(Class::Method) && place.next_is(&["(", "<", ""]))
            || (place.is(Class::LibraryMember) && survey.uses_library)
            || place.is(Class::CoreMember)
            || place.is(Class::Requirement)
            || (place.dialect == Dialect::Slang && slang::is_tuple_swizzle(word))
            || (place.dialect == Dialect::Slang
                && place.dialect.has(place.before[1], Class::Namespace)
                && place.dialect.is_builtin(word))
            || (place.is(Class::Field) && self.has_type_with_field(place));
        let resolved = place.node.and_then(|node| Some((node, survey.program.symbol(node)?)));
        let object = place.node.and_then(|node| node.child(0));
        let owner = match object.map_or(&Type::Unknown, |object| survey.certain_type(object)) {
            _ if !is_builtin => Owner::Author,
            _ if place.head == "packoffset" => Owner::Language,
            // Slang can add members to any type, and looks through a pointer or a block to find them.
            _ if place.dialect == Dialect::Slang
                && let Some((node, symbol)) = resolved =>
            {
                let is_certain = object.is_some_and(|object| {
                    *survey.certain_type(object) != Type::Unknown
                        || survey.program.symbol(object).is_some_and(|it| !it.role.is_variable())
                });
                if is_certain { self.owner_of_resolved(place, node, symbol) } else { Owner::Either }
            }
            Type::Numeric { .. }
                if place.dialect == Dialect::Slang
                    && place.dialect.swizzle_length(word).is_none() =>
            {
                Owner::Either
            }
            Type::Object("ConstantBuffer" | "TextureBuffer" | "ParameterBlock", _)
                if place.dialect == Dialect::Slang =>
            {
                Owner::Either
            }
            Type::Object("ConstantBuffer" | "TextureBuffer", _) => Owner::Author,
            // A struct such as `RayDesc` may be declared only for an older compiler.
            Type::Record(name) if place.dialect.has(name, Class::Type) => Owner::Either,
            Type::Record(_) if resolved.is_some() => Owner::Author,
            Type::Record(_) | Type::Unknown | Type::Void => Owner::Either,
            Type::Numeric { .. } | Type::Object(..) | Type::Array(_) => Owner::Language,
        };
        match (owner, resolved) {
            (Owner::Language, _) => None,
            (Owner::Either, _) => {
                mention(place, Scope::Member, Role::Member, Certainty::AmbiguousMember)
            }
            (Owner::Author, Some((node, symbol))) => self.resolved(place, node, symbol),
            (Owner::Author, None) => {
                mention(place, Scope::Member, Role::Member, Certainty::Guessed)
            }
        }
    }

    /// Whether the shader uses a built-in type that has this field.
    fn has_type_with_field(&self, place: &Place) -> bool {
        let uses = |word| self.survey.tokens.contains(word);
        match place.word() {
            // The uniforms of fixed-function OpenGL, such as `gl_Fog.color`.
            _ if place.dialect == Dialect::Glsl => {
                place.node.is_none_or(|node| node.tokens()[0].text.starts_with("gl_"))
            }
            "Origin" | "Direction" | "TMin" | "TMax" => uses("RayDesc"),
            "barycentrics" => uses("BuiltInTriangleIntersectionAttributes"),
            "p0" | "p1" | "p2" => {
                let kinds = ["", "Candidate", "Committed"];
                kinds.iter().any(|kind| {
                    self.survey.tokens.contains(&*format!("{kind}TriangleObjectPositions"))
                })
            }
            "mips" | "sample" => place.next_is(&["[", ""]),
            _ => true,
        }
    }
}

fn is_node_output(kind: &Type) -> bool {
    matches!(kind, Type::Object(name, _) if name.trim_end_matches("Array").ends_with("NodeOutput"))
}

/// Whether the members of some struct are in scope at a node.
fn is_in_method(node: Node<'_>) -> bool {
    node.ancestors().any(|outer| {
        outer.has_members() || (outer.is(Kind::Function) && outer.find(Kind::Name).is_some())
    })
}
