//! Tells the author's words from the language's, place by place. A word is the author's unless it
//! is known to be public where it stands, so code that does not parse or resolve is hidden too.

use std::collections::{HashMap, HashSet};

use super::items::{Directive, Item, Source};
use super::mentions::{Certainty, Mention, Scope};
use crate::anonymise::Role;
use crate::hlsl::program::{self, Program, Symbol};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;
use crate::hlsl::vocabulary::builtins::{self, Class};
use crate::hlsl::vocabulary::swizzle_length;

/// How many overloads, or tokens of an object, are looked at for one place.
const LOOK_LIMIT: usize = 64;

pub(super) fn find(source: &Source, program: &Program) -> Vec<Mention> {
    let reader = Reader::new(source, program);
    let mut mentions: Vec<Mention> = reader.read(&source.code, false).collect();
    for directive in &source.directives {
        mentions.extend(reader.directive(directive));
    }
    mentions
}

struct Reader<'a> {
    program: &'a Program<'a>,
    /// The node that each word is the key of, by the word's offset.
    nodes: HashMap<usize, Node<'a>>,
    words: HashSet<&'a str>,
    macros: HashSet<&'a str>,
    /// The roles that each spelling is declared in.
    declared: HashMap<&'a str, Vec<program::Role>>,
    /// Macros and techniques put the language's words in places that say nothing about them.
    is_loose: bool,
    is_glsl: bool,
    has_system_semantics: bool,
}

/// A word among its neighbours.
struct Place<'a> {
    item: &'a Item<'a>,
    before: [&'a str; 2],
    next: Option<&'a Item<'a>>,
    /// The word before the innermost open parenthesis.
    head: &'a str,
    node: Option<Node<'a>>,
    in_directive: bool,
}

impl Place<'_> {
    fn next_is(&self, texts: &[&str]) -> bool {
        self.next.is_some_and(|next| texts.contains(&next.text))
    }

    fn node_is(&self, kind: Kind) -> bool {
        self.node.is_some_and(|node| node.is(kind))
    }

    fn mention(&self, scope: Scope, role: Role, certainty: Certainty) -> Option<Mention> {
        Some(Mention { span: self.item.span.clone(), scope, role, certainty })
    }
}

impl<'a> Reader<'a> {
    fn new(source: &'a Source<'a>, program: &'a Program<'a>) -> Self {
        let mut nodes = HashMap::new();
        for node in program.tree.nodes() {
            let is_keyed = matches!(node.kind(), Kind::Name | Kind::Member | Kind::Attribute);
            if is_keyed || node.is(Kind::Annotation) || program.symbol(node).is_some() {
                nodes.entry(node.key_span().start).or_insert(node);
            }
        }
        let mut declared: HashMap<&str, Vec<program::Role>> = HashMap::new();
        for symbol in &program.symbols {
            let role = if is_member(program, symbol) { program::Role::Field } else { symbol.role };
            let roles = declared.entry(symbol.name).or_default();
            if !roles.contains(&role) {
                roles.push(role);
            }
        }
        let inside = source.macros().flat_map(|directive| &directive.items);
        let words: HashSet<&str> = source.code.iter().chain(inside).map(|it| it.text).collect();
        let macros: HashSet<&str> =
            source.macros().filter_map(|it| Some(it.operands().first()?.text)).collect();
        let has = |test: fn(&str) -> bool| words.iter().any(|word| test(word));
        Reader {
            program,
            nodes,
            declared,
            is_loose: !macros.is_empty()
                || has(|word| builtins::without_index(word) == "technique"),
            is_glsl: source.directives.iter().any(|directive| directive.name() == "version")
                || source.code.windows(2).any(|it| it[0].text == "layout" && it[1].text == "("),
            has_system_semantics: has(builtins::is_system_semantic),
            macros,
            words,
        }
    }

    fn directive(&self, directive: &'a Directive<'a>) -> Vec<Mention> {
        let operands = directive.operands();
        if directive.header().is_some() {
            return Vec::new();
        }
        let mut mentions: Vec<Mention> = self.read(operands, true).collect();
        match (directive.name(), operands) {
            ("define", [name, open, rest @ ..])
                if open.text == "(" && open.span.start == name.span.end =>
            {
                let list = rest.iter().take_while(|item| item.text != ")");
                let names: HashSet<&str> =
                    list.filter(|it| it.is_word()).map(|it| it.text).collect();
                let uses = rest.iter().filter(|item| names.contains(item.text));
                let starts: HashSet<usize> = uses.clone().map(|item| item.span.start).collect();
                mentions.retain(|mention| !starts.contains(&mention.span.start));
                let scope = Scope::MacroParameter(directive.span.start);
                mentions.extend(
                    uses.map(|it| Mention::guessed(it.span.clone(), scope, Role::Parameter)),
                );
            }
            ("if" | "elif" | "ifdef" | "ifndef" | "undef", _) => {
                mentions.iter_mut().for_each(|mention| mention.role = Role::Macro);
            }
            _ => {}
        }
        mentions
    }

    fn read(&self, run: &'a [Item<'a>], in_directive: bool) -> impl Iterator<Item = Mention> {
        let mut heads: Vec<&str> = Vec::new();
        run.iter().enumerate().filter_map(move |(at, item)| {
            let back = |steps| at.checked_sub(steps).map_or("", |at: usize| run[at].text);
            match item.text {
                "(" => heads.push(back(1)),
                ")" => drop(heads.pop()),
                _ => {}
            }
            item.is_word().then_some(())?;
            self.word(&Place {
                item,
                before: [back(1), back(2)],
                next: run.get(at + 1),
                head: heads.last().unwrap_or(&""),
                node: self.nodes.get(&item.span.start).copied(),
                in_directive,
            })
        })
    }

    fn word(&self, place: &Place<'a>) -> Option<Mention> {
        let word = place.item.text;
        let is_glsl_builtin = self.is_glsl && builtins::has_reserved_prefix(word);
        if word == "main" || builtins::is_fixed(word) || is_glsl_builtin {
            return None;
        }
        if self.macros.contains(word) {
            // `#define lerp mix` may be in a branch that is not taken.
            let is_builtin = [Class::Type, Class::Qualifier, Class::Constant]
                .iter()
                .any(|&class| builtins::is(word, class));
            let stays = is_builtin || builtins::is_intrinsic(word, None);
            let certainty = if stays { Certainty::Ambiguous } else { Certainty::Declared };
            return place.mention(Scope::Unsure, Role::Macro, certainty);
        }
        if let Some(node) = place.node
            && let Some(symbol) = self.program.symbol(node)
        {
            let is_intrinsic = node.is(Kind::Name) && self.calls_intrinsic(node, symbol);
            return (!is_intrinsic).then(|| self.resolved(place, node, symbol))?;
        }
        if place.before[0] == "." {
            return self.member(place);
        }
        if self.is_semantic(place) {
            let name = builtins::without_index(word);
            let is_classic = !self.has_system_semantics && builtins::is(name, Class::Semantic);
            let span = place.item.span.start..place.item.span.start + name.len();
            let stays = is_classic || builtins::is_system_semantic(word);
            return (!stays).then(|| Mention::guessed(span, Scope::Semantic, Role::Semantic));
        }
        if self.is_public_here(place) {
            let may_be_overload =
                place.in_directive && self.declares(word, program::Role::Function);
            return may_be_overload
                .then(|| place.mention(Scope::Outer, Role::Function, Certainty::Ambiguous))?;
        }
        let role = match place.next {
            Some(next) if next.text == "(" => Role::Function,
            Some(next) if next.text == "::" => Role::Namespace,
            Some(next) if next.is_word() && !place.in_directive => Role::Type,
            _ => Role::Variable,
        };
        place.mention(Scope::Unsure, role, Certainty::Guessed)
    }

    fn declares(&self, word: &str, role: program::Role) -> bool {
        self.declared.get(word).is_some_and(|roles| roles.contains(&role))
    }

    fn resolved(&self, place: &Place, node: Node<'_>, symbol: &Symbol) -> Option<Mention> {
        let declaration = self.program.tree.node(symbol.declarations[0]);
        let function = node.enclosing(Kind::Function);
        let in_method =
            function.is_some_and(|it| it.enclosing(Kind::Record).or(it.find(Kind::Name)).is_some());
        let is_local = matches!(symbol.role, program::Role::Local | program::Role::Parameter);
        let scope = match declaration.enclosing(Kind::Function) {
            _ if in_method && !node.is(Kind::Member) => Scope::Unsure,
            _ if is_member(self.program, symbol) => Scope::Member,
            Some(function) if is_local => Scope::Local(function.id()),
            _ => Scope::Outer,
        };
        let role = match symbol.role {
            program::Role::Global => match self.program.type_of(declaration) {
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
        place.mention(scope, role, Certainty::Declared)
    }

    /// Whether a call goes to the intrinsic although the author has a function of that name. An
    /// intrinsic fits any numbers exactly, so only an overload that does so too can win.
    fn calls_intrinsic(&self, callee: Node<'_>, symbol: &Symbol) -> bool {
        let Some(call) = callee.parent().filter(|it| it.is(Kind::Call) && callee.position() == 0)
        else {
            return false;
        };
        let count = call.operands().count();
        let type_of = |node| self.program.type_of(node);
        if symbol.role != program::Role::Function
            || !builtins::is_intrinsic(symbol.name, Some(count))
            || is_member(self.program, symbol)
            || callee.find(Kind::Name).is_some()
            || call.operands().any(|it| matches!(type_of(it), Type::Record(_) | Type::Array(_)))
        {
            return false;
        }
        let fits = |(parameter, argument): (Node, Node)| {
            let wanted = parameter.find(Kind::Declarator).or(parameter.find(Kind::Type));
            let wanted = wanted.map_or(&Type::Unknown, |node| self.program.type_of(node));
            let given = self.program.type_of(argument);
            wanted == given
                || *wanted == Type::Unknown
                || (*given == Type::Unknown && !matches!(wanted, Type::Record(_)))
                || (argument.is(Kind::Literal) && wanted.is_scalar())
        };
        let overloads = symbol.declarations.iter().take(LOOK_LIMIT);
        !overloads.map(|&id| self.program.tree.node(id)).any(|overload| {
            overload.span().end <= call.span().start
                && overload.operands().count() == count
                && overload.operands().zip(call.operands()).all(fits)
        })
    }

    /// A word after a dot that the resolver found in no struct.
    fn member(&self, place: &Place) -> Option<Mention> {
        let word = place.item.text;
        let is_builtin = swizzle_length(word).is_some()
            || (place.next_is(&["(", "<"]) && builtins::is(word, Class::Method))
            || (builtins::is(word, Class::Field) && self.has_owner_of(place));
        if !is_builtin {
            return place.mention(Scope::LooseMember, Role::Member, Certainty::Guessed);
        }
        let object = place.node.and_then(|node| node.child(0));
        let is_known = object.is_some_and(|object| {
            let mut tokens = object.tokens().iter().rev().take(LOOK_LIMIT);
            *self.program.type_of(object) != Type::Unknown
                && !tokens.any(|token| token.text == "<" || self.macros.contains(token.text))
        });
        let may_be_generic = self.is_loose || self.words.contains("template") || word.len() < 4;
        let is_ambiguous = !is_known && may_be_generic && self.declares(word, program::Role::Field);
        is_ambiguous.then(|| place.mention(Scope::Member, Role::Member, Certainty::Ambiguous))?
    }

    /// Whether the shader uses a built-in type that has this field.
    fn has_owner_of(&self, place: &Place) -> bool {
        match place.item.text {
            "Origin" | "Direction" | "TMin" | "TMax" => self.words.contains("RayDesc"),
            "barycentrics" => self.words.contains("BuiltInTriangleIntersectionAttributes"),
            "mips" | "sample" => place.next_is(&["["]),
            _ => true,
        }
    }

    fn is_semantic(&self, place: &Place) -> bool {
        let word = place.item.text;
        if place.before[0] != ":" || place.next_is(&["("]) {
            return false;
        }
        match place.node {
            // A constant there is the width of a bit field.
            Some(node) => node.is(Kind::Annotation) && !self.declares(word, program::Role::Global),
            None => {
                let is_shouted =
                    !word.contains(char::is_lowercase) || builtins::is_system_semantic(word);
                is_shouted && !self.declared.contains_key(word)
            }
        }
    }

    fn is_public_here(&self, place: &Place) -> bool {
        let word = place.item.text;
        let is = |class| builtins::is(word, class);
        let is_declared = self.declared.contains_key(word);
        let is_called = place.next_is(&["(", "<"]);
        let is_bracketed = ["[", "::", ","].contains(&place.before[0]) && place.node.is_none();
        let is_attribute = place.node_is(Kind::Attribute) || place.head == "(" || is_bracketed;
        let is_listed = ["register", "packoffset", "layout", "read", "write"].contains(&place.head);
        let in_state_block = place.node.is_none() && place.next_is(&["=", ";"]) && !is_declared;
        let is_qualified =
            place.before[0] == "::" && builtins::is(place.before[1], Class::Namespace);
        let is_accessor =
            ["{", "}", ";", "]"].contains(&place.before[0]) && place.next_is(&["{", ";"]);
        let is_unplaced = self.is_loose || place.in_directive || is_qualified;

        is(Class::Type)
            || is(Class::Constant)
            || (is_called && builtins::is_intrinsic(word, None))
            || (is_called && self.is_glsl && is(Class::GlslFunction))
            || (is_called && place.before[0] == "::" && !is_declared && builtins::is_builtin(word))
            || (is(Class::Qualifier) && place.next.is_some_and(Item::is_word))
            || (is(Class::Accessor) && is_accessor && !is_declared)
            || (is(Class::Namespace) && (place.next_is(&["::"]) || place.before[0] == "namespace"))
            || (is(Class::Attribute)
                && is_attribute
                && place.next_is(&["(", "]", ")"])
                && (place.before[0] != "," || !is_declared))
            || (is(Class::Setting) && is_listed && place.before[0] != "=" && place.node.is_none())
            || (is(Class::Setting)
                && (place.node_is(Kind::Annotation) || (in_state_block && self.has_state_blocks())))
            || (!is_declared && builtins::has_reserved_prefix(word))
            || (!is_declared
                && is_unplaced
                && (builtins::is_builtin(word) || builtins::is_system_semantic(word)))
    }

    fn has_state_blocks(&self) -> bool {
        ["sampler_state", "SamplerState", "SamplerComparisonState"]
            .iter()
            .any(|it| self.words.contains(it))
    }
}

fn is_member(program: &Program, symbol: &Symbol) -> bool {
    let holder = program.tree.node(symbol.declarations[0]).parent();
    symbol.role == program::Role::Field
        || (symbol.role == program::Role::Function
            && holder.is_some_and(|it| it.parent_is(Kind::Record)))
}
