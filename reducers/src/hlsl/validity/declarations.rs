//! Checks syntax, names and declarations.

use std::collections::HashSet;

use super::{Findings, Rule, constants, conversions, layout, spelling};
use crate::hlsl::Dialect;
use crate::hlsl::lexer::{self, TokenKind};
use crate::hlsl::parser::match_brackets;
use crate::hlsl::program::{Role, Symbol};
use crate::hlsl::rewrite::defined_type;
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) {
    syntax(shader, findings);
    // A macro, or text that was not understood, may declare these names.
    let opaque = shader.tree.all(Kind::Opaque).flat_map(Node::tokens).map(|token| token.text);
    let hidden: HashSet<&str> =
        shader.tree.all(Kind::Directive).filter_map(macro_name).chain(opaque).collect();
    for node in shader.tree.nodes() {
        match node.kind() {
            Kind::Name if shader.symbol(node).is_some() || !hidden.contains(node.key()) => {
                name(shader, node, findings)
            }
            Kind::Declarator => variable(shader, node, findings),
            Kind::Dimension => dimension(shader, node, findings),
            Kind::Modifier => modifier(shader, node, findings),
            Kind::Attribute => attribute(shader, node, findings),
            Kind::Annotation => binding(shader, node, findings),
            Kind::Type
                if node.key() == "struct"
                    && node.child(0).is_some_and(|name| name.is(Kind::Name)) =>
            {
                findings.add(Rule::Unproven, spelling(node), node)
            }
            Kind::Members if shader.dialect() == Dialect::Glsl && node.child(0).is_none() => {
                findings.add(Rule::Declaration, "no members", node)
            }
            Kind::Using => findings.add(Rule::Unproven, spelling(node), node),
            Kind::Buffer if shader.dialect().is_reserved(node.key()) => {
                findings.add(Rule::Declaration, "a nameless buffer", node)
            }
            Kind::Literal if node.tokens().len() > 1 && !node.key().starts_with('"') => {
                findings.add(Rule::Syntax, "a string after a number", node)
            }
            Kind::Record | Kind::Enum
                if !node.parent().is_some_and(|kind| kind.parent_is(Kind::Declaration)) =>
            {
                findings.add(Rule::Declaration, node.key(), node)
            }
            Kind::Declaration => {
                let defines_name = defined_type(node).is_some_and(|kind| {
                    kind.is(Kind::Enum) || !shader.dialect().is_reserved(kind.key())
                });
                if !defines_name && node.find(Kind::Declarator).is_none() {
                    let kind = node.find(Kind::Type).filter(|_| shader.dialect() == Dialect::Glsl);
                    findings.add(
                        Rule::Declaration,
                        format!("{} declares nothing", kind.map_or("", Node::key)),
                        node,
                    );
                }
            }
            Kind::Function if node.parent_is(Kind::Block) || node.find(Kind::Type).is_none() => {
                findings.add(Rule::Declaration, node.key(), node);
            }
            _ => {}
        }
    }
    for symbol in shader.symbols.iter().filter(|symbol| is_redefined(shader, symbol)) {
        findings.add(
            Rule::Declaration,
            format!("two of {}", symbol.name),
            shader.declaration(symbol),
        );
    }
}

fn syntax(shader: &Shader<'_>, findings: &mut Findings) {
    let (root, tokens) = (shader.tree.root(), shader.tree.tokens());
    let closers = match_brackets(tokens);
    // Not understood is not the same as wrong, so such text may shrink. It may not spread.
    for number in 0..shader.tree.errors {
        findings.add(Rule::Syntax, number.to_string(), root);
    }
    for opaque in shader.tree.all(Kind::Opaque) {
        // Only what it has in brackets may change.
        let (mut outline, mut at) = (String::new(), opaque.token_range().start);
        while at < opaque.token_range().end {
            outline.extend([tokens[at].text, " "]);
            at = closers[at].map_or(at, |closer| closer as usize) + 1;
        }
        findings.add(Rule::Syntax, outline, opaque);
    }
    let brackets =
        tokens.iter().filter(|token| matches!(token.text, "(" | ")" | "[" | "]" | "{" | "}"));
    if brackets.count() != 2 * closers.iter().flatten().count() {
        findings.add(Rule::Syntax, "unpaired bracket", root);
    }
    for list in shader.tree.nodes().filter(|node| {
        matches!(
            node.kind(),
            Kind::Arguments | Kind::Parameters | Kind::TypeArguments | Kind::Declaration
        )
    }) {
        if list.tokens().iter().nth_back(1).is_some_and(|token| token.text == ",") {
            findings.add(Rule::Syntax, "trailing comma", list);
        }
    }
}

/// The words of a `#define`, from the macro's name on.
fn definition(directive: Node<'_>) -> Option<impl Iterator<Item = &str>> {
    let mut words = lexer::tokens(&directive.text().as_bytes()[1..]).map(|token| token.text);
    (words.next()? == "define").then_some(words)
}

fn macro_name(directive: Node<'_>) -> Option<&str> {
    definition(directive)?.next()
}

pub(super) fn macro_body_spells(directive: Node<'_>, word: &str) -> bool {
    definition(directive).is_some_and(|words| words.skip(1).any(|other| other == word))
}

fn name(shader: &Shader<'_>, node: Node<'_>, findings: &mut Findings) {
    let word = node.key();
    let arguments = node.find(Kind::TypeArguments).map_or(0, |list| list.children().len());
    let position = match node.parent() {
        _ if node.is_value() => "value",
        Some(parent) if parent.is(Kind::Call) => "callee",
        _ => "type",
    };
    let Some(symbol) = shader.symbol(node) else {
        let is_plain_type = word == "void" || shader.dialect().numeric_type(word).is_some();
        let is_known = match (word, arguments) {
            ("this", 0) => node.enclosing(Kind::Record).is_some(),
            (_, 0) if is_plain_type => position != "value",
            ("Buffer" | "RWBuffer", 1) => position == "type",
            (_, 0) => {
                position == "type"
                    && word.starts_with("Texture")
                    && !word.contains("MS")
                    && shader.dialect().is_object_type(word)
            }
            _ => false,
        };
        if !is_known {
            let qualifier = node.find(Kind::Name).map_or("", Node::key);
            findings.add(
                Rule::Unproven,
                format!("{position} {qualifier}::{word}<{arguments}>"),
                node,
            );
        }
        if let Type::Object(_, element) = shader.type_of(node) {
            let is_texel = matches!(**element, Type::Numeric { rows: 0, .. });
            let fits = word.contains("Structured") && element.is_nameable()
                || is_texel
                    && (word.contains("Texture") || word.ends_with("Buffer"))
                    && !matches!(word, "ConstantBuffer" | "TextureBuffer");
            if !fits {
                findings.add(
                    Rule::Unproven,
                    format!("{word} of {}", conversions::class(element)),
                    node,
                );
            }
        }
        return;
    };
    let fits = match symbol.role {
        // Slang passes functions and types, and puts dots after types and namespaces.
        role if shader.dialect() == Dialect::Slang && !role.is_variable() => true,
        Role::Function => position == "callee",
        Role::Record | Role::Typedef | Role::TypeParameter => position != "value",
        Role::Namespace | Role::Buffer => position == "type" && !node.parent_is(Kind::Type),
        _ => position == "value",
    };
    let first = shader.tree.node(symbol.declarations[0]);
    let is_early = shader.dialect() != Dialect::Slang
        && first.key_span().start > node.span().start
        && first.enclosing(Kind::Record).is_none_or(|record| !record.contains(node));
    let is_own_value = symbol.role.is_variable() && first.contains(node);
    let is_incomplete =
        symbol.role == Role::Record && shader.declaration(symbol).find(Kind::Members).is_none();
    if !fits || is_early || is_own_value || is_incomplete {
        findings.add(Rule::Declaration, format!("{position} {word}"), node);
    }
    let owner = if first.is(Kind::Record) && first.find(Kind::TemplateHead).is_none() {
        first.enclosing(Kind::Declaration)
    } else {
        Some(first)
    };
    let head = owner.and_then(|owner| owner.find(Kind::TemplateHead));
    let parameters = head.map_or(0, |head| head.children().len());
    if arguments != parameters {
        findings.add(Rule::Unproven, format!("{word}<{arguments} of {parameters}>"), node);
    }
}

fn variable(shader: &Shader<'_>, declarator: Node<'_>, findings: &mut Findings) {
    let (Some(symbol), Some(declaration)) = (shader.symbol(declarator), declarator.parent()) else {
        return;
    };
    let kind = declaration.find(Kind::Type).map_or(&Type::Unknown, |kind| shader.type_of(kind));
    let has_value = declarator.find(Kind::Initializer).is_some();
    let is_constant = declaration.has_modifier("const")
        && (symbol.role == Role::Local || declaration.has_modifier("static"));
    let is_static = declaration.has_modifier("static");
    let contains_itself = |name: &&str| {
        symbol.role == Role::Field
            && !is_static
            && layout::record(shader, name).is_some_and(|record| record.contains(declarator))
    };
    let hides_parameter = symbol.role == Role::Local
        && declaration.parent().and_then(Node::parent).is_some_and(|function| {
            let mut names = function.operands().filter_map(|it| it.find(Kind::Declarator));
            function.is(Kind::Function) && names.any(|name| name.key() == symbol.name)
        });
    let is_wrong = *kind == Type::Void
        || is_constant && !has_value
        || has_value
            && (symbol.role == Role::Field && !is_static
                || declaration.has_modifier("groupshared"))
        || matches!(kind, Type::Record(name) if contains_itself(name))
        || shader.dialect().is_builtin_type(symbol.name)
        || matches!(symbol.name, "true" | "false" | "this")
        || hides_parameter;
    if is_wrong {
        findings.add(Rule::Declaration, symbol.name, declarator);
    }
    if let Type::Object(object, _) = kind {
        // A resource lives at file level, and a patch or a stream is a parameter.
        let is_at_home = match symbol.role {
            Role::Global => {
                !is_static
                    && !object.ends_with("Patch")
                    && !object.ends_with("Stream")
                    && !object.contains("Record")
                    && !object.contains("Node")
                    && *object != "RayQuery"
            }
            role => role == Role::Parameter,
        };
        if !is_at_home {
            findings.add(Rule::Unproven, format!("{:?} {object}", symbol.role), declarator);
        }
    }
    let is_uniform = symbol.role == Role::Global && !is_static;
    if *kind == Type::Unknown && !has_value {
        let name = declaration.find(Kind::Type).map_or("", Node::key);
        findings.add(
            Rule::Unproven,
            format!("{:?} {name} without a value", symbol.role),
            declarator,
        );
    } else if is_uniform
        && matches!(kind, Type::Numeric { rows: 1.., scalar, .. } if *scalar != "float")
    {
        // DXC cannot lay these out for SPIR-V.
        findings.add(Rule::Unproven, format!("uniform {kind}"), declarator);
    }
}

/// Checks that a register or an offset suits its variable.
fn binding(shader: &Shader<'_>, annotation: Node<'_>, findings: &mut Findings) {
    let Some(owner) = annotation.parent() else { return };
    let is_semantic = annotation.tokens().len() == 2
        && !shader.dialect().is_reserved(annotation.key())
        && annotation.tokens()[1].kind == TokenKind::Word;
    if !is_semantic {
        let (class, is_in_buffer) =
            (conversions::class(shader.type_of(owner)), owner.enclosing(Kind::Buffer).is_some());
        findings.add(
            Rule::Unproven,
            format!("{} on {class} {is_in_buffer}", spelling(annotation)),
            annotation,
        );
    }
}

fn dimension(shader: &Shader<'_>, dimension: Node<'_>, findings: &mut Findings) {
    let Some(owner) = dimension.parent() else { return };
    let fits = match dimension.child(0) {
        Some(size) => {
            constants::is_constant(shader, size)
                && shader.type_of(size).scalar_name() != Some("float")
                && constants::integer(shader, size).is_none_or(|size| size > 0)
        }
        None => {
            let is_table = matches!(shader.type_of(owner).element(), Type::Object(..))
                && shader.symbol(owner).is_some_and(|symbol| symbol.role == Role::Global);
            dimension.position() == 0 && (is_table || owner.find(Kind::Initializer).is_some())
        }
    };
    if !fits || shader.type_of(owner).element() == Type::Void {
        findings.add(Rule::Declaration, format!("size of {}", owner.key()), dimension);
    }
}

fn modifier(shader: &Shader<'_>, modifier: Node<'_>, findings: &mut Findings) {
    let Some(owner) = modifier.parent() else { return };
    let declared = owner.find(Kind::Declarator).unwrap_or(owner);
    let role = shader.symbol(declared).map(|symbol| symbol.role);
    let is_known = match (modifier.key(), role) {
        ("export", Some(Role::Function)) => {
            owner.enclosing(Kind::Record).is_none() && !owner.has_modifier("static")
        }
        // `entry` checks that the stage has shared memory.
        ("static" | "groupshared", Some(Role::Global)) => true,
        _ => false,
    };
    if !is_known {
        let needs = match modifier.key() {
            "row_major" | "column_major" | "globallycoherent" => {
                conversions::class(shader.type_of(declared))
            }
            _ => "",
        };
        findings.add(Rule::Unproven, format!("{} on {role:?} {needs}", modifier.key()), modifier);
    }
}

fn attribute(shader: &Shader<'_>, attribute: Node<'_>, findings: &mut Findings) {
    let owner = attribute.parent().map(|owner| match owner.kind() {
        Kind::While | Kind::Do => Kind::For,
        kind => kind,
    });
    let takes_any_count = ["numthreads", "maxvertexcount", "unroll"]
        .contains(&&*attribute.key().to_ascii_lowercase());
    let is_count = |value: Node| constants::integer(shader, value).is_some_and(|count| count > 0);
    let form = match attribute.find(Kind::Arguments) {
        Some(list) if takes_any_count && list.children().all(is_count) => {
            let others = attribute.tokens().len() - list.tokens().len();
            format!("{} {} {others}", attribute.key(), list.children().len())
        }
        _ => spelling(attribute),
    };
    findings.add(Rule::Unproven, format!("{form} on {owner:?}"), attribute);
}

fn is_redefined(shader: &Shader<'_>, symbol: &Symbol<'_>) -> bool {
    let declarations = symbol.declarations.iter().map(|&id| shader.tree.node(id));
    match symbol.role {
        Role::Namespace => false,
        Role::Function => declarations.clone().any(|node| !node.is(Kind::Function)),
        Role::Record => declarations.filter(|node| node.find(Kind::Members).is_some()).count() > 1,
        _ => symbol.declarations.len() > 1,
    }
}
