//! Checks entry points: their signatures, and that they keep what their stage needs.
//!
//! The stage is read from the shader, not from the command, so this holds for any compiler.

use std::collections::{BTreeSet, HashSet};

use super::calls::{Direction, typed_part};
use super::layout::{self, Layout};
use super::{Findings, Rule, spelling};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// Attributes without which some stage does not compile, in lower case.
const STAGE_ATTRIBUTES: &str = "shader numthreads maxvertexcount domain partitioning outputtopology \
    outputcontrolpoints patchconstantfunc nodelaunch nodedispatchgrid nodemaxdispatchgrid";
/// The modifiers that mark the primitive of a geometry shader, and the outputs of a mesh shader.
const STAGE_MODIFIERS: &str = "point line triangle lineadj triangleadj vertices indices";
/// Stages whose parameters are payloads, which have no semantics.
const PAYLOAD_STAGES: &str = "closesthit anyhit miss callable";
/// The intrinsics that an amplification or a mesh shader must call.
const STAGE_CALLS: &str = "DispatchMesh SetMeshOutputCounts";
/// How deep structs are followed, since malformed ones can contain themselves.
const MAX_DEPTH: usize = 6;

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known.eq_ignore_ascii_case(word))
}

pub(super) fn stage_attributes(function: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    function
        .find_all(Kind::Attribute)
        .filter(|attribute| is_among(STAGE_ATTRIBUTES, attribute.key()))
}

/// The string in an attribute such as `[shader("miss")]`.
fn quoted<'a>(function: Node<'a>, name: &str) -> Option<&'a str> {
    let attribute =
        stage_attributes(function).find(|attribute| attribute.key().eq_ignore_ascii_case(name))?;
    Some(attribute.operands().next()?.text().trim_matches('"'))
}

fn takes_payloads(function: Node<'_>) -> bool {
    quoted(function, "shader").is_some_and(|stage| is_among(PAYLOAD_STAGES, stage))
}

fn has_thread_group(function: Node<'_>) -> bool {
    quoted(function, "numthreads").is_some()
}

/// The function that the command names, or else the shaders of a library.
pub(super) fn entry_points<'a>(shader: &'a Shader<'_>) -> Vec<Node<'a>> {
    let functions = || {
        shader
            .functions()
            .map(|(function, _)| function)
            .filter(|function| function.enclosing(Kind::Record).is_none())
    };
    let is_marked = |function: &Node| {
        quoted(*function, "shader").is_some()
            || shader.hints.entry.is_none() && has_thread_group(*function)
    };
    functions().filter(|function| shader.is_entry(*function) || is_marked(function)).collect()
}

fn patch_function<'a>(shader: &'a Shader<'_>, hull: Node<'_>) -> Option<Node<'a>> {
    let name = quoted(hull, "patchconstantfunc")?;
    shader.functions().map(|(function, _)| function).find(|function| function.key() == name)
}

/// One input or output of a stage.
struct Element<'a, 't> {
    /// `in`, `out`, or the object or modifier that it comes with, such as `InputPatch`.
    channel: &'a str,
    /// The element's semantic, in lower case.
    semantic: Option<String>,
    kind: &'a Type<'t>,
    node: Node<'a>,
}

fn signature<'a, 't>(shader: &'a Shader<'t>, function: Node<'a>) -> Vec<Element<'a, 't>> {
    let mut elements = Vec::new();
    if !shader.returns_void(function) {
        flatten(shader, "out", function, shader.type_of(function), 0, &mut elements);
    }
    let (takes_payloads, is_node) =
        (takes_payloads(function), quoted(function, "shader") == Some("node"));
    for parameter in function.operands().filter(|parameter| parameter.text() != "void") {
        let node = typed_part(parameter);
        let kind = shader.type_of(node);
        if takes_payloads && matches!(kind, Type::Record(_))
            || is_node && !kind.is_nameable() && !matches!(kind, Type::Array(_))
            || parameter.has_modifier("payload")
            || parameter.has_modifier("indices")
        {
            continue;
        }
        let channels: &[&str] = match (kind, Direction::of_parameter(parameter)) {
            (Type::Object(name, _), _) => &[name],
            _ if parameter.has_modifier("primitives") => &["primitives"],
            (_, Direction::In) => &["in"],
            (_, Direction::Out) => &["out"],
            (_, Direction::InOut) => &["in", "out"],
        };
        channels.iter().for_each(|channel| flatten(shader, channel, node, kind, 0, &mut elements));
    }
    elements
}

fn flatten<'a, 't>(
    shader: &'a Shader<'t>,
    channel: &'a str,
    node: Node<'a>,
    kind: &'a Type<'t>,
    depth: usize,
    elements: &mut Vec<Element<'a, 't>>,
) {
    let semantic =
        node.find(Kind::Annotation).map(|annotation| annotation.key().to_ascii_lowercase());
    match kind {
        Type::Array(inner) | Type::Object(_, inner) if semantic.is_none() => {
            flatten(shader, channel, node, inner, depth, elements);
        }
        Type::Record(name) if semantic.is_none() && depth < MAX_DEPTH => {
            for field in layout::fields(shader, name).unwrap_or_default() {
                flatten(shader, channel, field, shader.type_of(field), depth + 1, elements);
            }
        }
        _ => elements.push(Element { channel, semantic, kind, node }),
    }
}

/// Whether a semantic is known to allow a type. Otherwise it must keep the type that it has.
fn allows(semantic: &str, kind: &Type<'_>) -> bool {
    let &Type::Numeric { scalar, rows: 0, columns } = kind else {
        return !semantic.starts_with("sv_") && kind.components().is_some();
    };
    match semantic.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "sv_dispatchthreadid" | "sv_groupid" | "sv_groupthreadid" => {
            matches!(scalar, "int" | "uint") && columns <= 3
        }
        "sv_target" => matches!(scalar, "int" | "uint" | "float"),
        other => !other.starts_with("sv_"),
    }
}

pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) {
    let entries = entry_points(shader);
    for &entry in &entries {
        for operand in entry.operands() {
            parameter(shader, entry, typed_part(operand), findings);
        }
        if quoted(entry, "patchconstantfunc").is_some() && patch_function(shader, entry).is_none() {
            findings.add(Rule::Declaration, "no patch constant function", entry);
        }
        for (part, function) in
            [Some(entry), patch_function(shader, entry)].into_iter().flatten().enumerate()
        {
            let mut seen = HashSet::new();
            for Element { channel, semantic, kind, node } in signature(shader, function) {
                let Some(semantic) = semantic else {
                    findings.add(Rule::Semantic, format!("none on {}", node.key()), node);
                    continue;
                };
                // Which semantics a stage takes is left to the original.
                let subject = format!("{} {part} {channel} {semantic}", entry.key());
                if !allows(&semantic, kind) {
                    let lengths: Vec<_> = node
                        .find_all(Kind::Dimension)
                        .map(|it| layout::length(shader, it))
                        .collect();
                    findings.add(Rule::Semantic, format!("{subject} {kind:?} {lengths:?}"), node);
                }
                if !seen.insert(subject.clone()) {
                    findings.add(Rule::Semantic, format!("{subject} twice"), node);
                }
                findings.add(Rule::Semantic, subject, node);
            }
        }
        if shader
            .symbol(entry)
            .is_some_and(|symbol| !symbol.uses.is_empty() || symbol.declarations.len() > 1)
            || entry.find(Kind::Modifier).is_some()
        {
            findings.add(Rule::Declaration, format!("{} as a plain function", entry.key()), entry);
        }
    }
    if !entries.iter().any(|entry| has_thread_group(*entry)) {
        for modifier in
            shader.tree.all(Kind::Modifier).filter(|modifier| modifier.key() == "groupshared")
        {
            findings.add(Rule::SharedMemory, "", modifier);
        }
    }
}

fn parameter(shader: &Shader<'_>, entry: Node<'_>, declarator: Node<'_>, findings: &mut Findings) {
    let kind = shader.type_of(declarator);
    let held = if kind.is_nameable() { kind.clone() } else { kind.element() };
    if Layout::of_type(shader, &held).scalars() == Some(0) {
        findings.add(Rule::Semantic, format!("nothing in {}", declarator.key()), declarator);
    }
    // The validator wants each output written, and only `Append` writes to a stream.
    let appends = || {
        shader.tree.all(Kind::Member).any(|member| {
            member.key() == "Append"
                && member.child(0).is_some_and(|stream| shader.type_of(stream) == kind)
        })
    };
    if matches!(kind, Type::Object(name, _) if name.ends_with("Stream")) && !appends() {
        findings.add(Rule::Semantic, format!("{} appends nothing", entry.key()), declarator);
    }
}

/// What an entry point has that its stage cannot do without.
fn needs(shader: &Shader<'_>, entry: Node<'_>) -> BTreeSet<String> {
    let mut needs: BTreeSet<String> =
        stage_attributes(entry).map(|attribute| attribute.key().to_ascii_lowercase()).collect();

    for parameter in entry.operands() {
        let modifiers: String = parameter
            .find_all(Kind::Modifier)
            .map(Node::key)
            .filter(|word| *word != "in" && *word != "const")
            .collect();
        let declarator = typed_part(parameter);
        let lengths: Vec<_> =
            declarator.find_all(Kind::Dimension).map(|it| layout::length(shader, it)).collect();
        match shader.type_of(declarator) {
            Type::Object(name, _) if name.ends_with("Stream") => {
                needs.insert(format!("{modifiers} {name}"));
            }
            Type::Object(name, record) if name.contains("NodeInputRecord") => {
                let fields = layout::fields(shader, &record.to_string()).unwrap_or_default();
                let semantics = fields.into_iter().filter_map(|field| field.find(Kind::Annotation));
                needs.extend(semantics.map(|semantic| semantic.key().to_ascii_lowercase()));
            }
            Type::Record(_) | Type::Object(..) if takes_payloads(entry) => {
                needs.insert(format!("{modifiers} struct {}", parameter.position()));
            }
            kind if parameter
                .find_all(Kind::Modifier)
                .any(|modifier| is_among(STAGE_MODIFIERS, modifier.key())) =>
            {
                let indices = parameter.has_modifier("indices").then_some(kind);
                needs.insert(format!("{modifiers} {lengths:?} {indices:?}"));
            }
            _ => {}
        }
    }
    let is_mesh = entry.operands().any(|parameter| parameter.has_modifier("vertices"));
    let factors = patch_function(shader, entry).map(|function| signature(shader, function));
    for element in factors.into_iter().flatten().chain(signature(shader, entry)) {
        needs.extend(element.semantic.filter(|semantic| {
            let is_output = element.channel == "out";
            semantic.ends_with("tessfactor") && is_output
                || is_mesh && semantic == "sv_position"
                || semantic == "sv_outputcontrolpointid"
        }));
    }
    let calls =
        shader.tree.all(Kind::Name).map(Node::key).filter(|name| is_among(STAGE_CALLS, name));
    if quoted(entry, "shader").is_none_or(|stage| is_among("amplification mesh", stage)) {
        needs.extend(calls.map(str::to_owned));
    }
    needs
}

/// Numbers in the head of an entry point that must agree with others, or with the code.
fn fixed_numbers(shader: &Shader<'_>, entry: Node<'_>) -> BTreeSet<String> {
    let needs_quads = |node: Node| {
        let name = node.key();
        node.parent_is(Kind::Call)
            && (["ddx", "ddy", "fwidth", "Quad", "CalculateLevel"]
                .iter()
                .any(|start| name.starts_with(start))
                || matches!(name, "Sample" | "SampleBias" | "SampleCmp"))
    };
    let is_fixed = |attribute: &Node| match attribute.key().to_ascii_lowercase().as_str() {
        "numthreads" => shader.tree.nodes().any(needs_quads),
        name => name == "outputcontrolpoints",
    };
    let functions = [Some(entry), patch_function(shader, entry)].into_iter().flatten();
    let patches = functions.flat_map(Node::operands).filter_map(|parameter| {
        let name =
            parameter.find(Kind::Type)?.child(0).filter(|name| name.key().ends_with("Patch"))?;
        Some(format!("{} {}", name.key(), spelling(name.find(Kind::TypeArguments)?.child(1)?)))
    });
    stage_attributes(entry).filter(is_fixed).map(spelling).chain(patches).collect()
}

/// Whether a candidate keeps its entry points whole. A library may lose all of them but one.
pub(super) fn is_kept(base: &Shader<'_>, candidate: &Shader<'_>) -> bool {
    let (before, after) = (entry_points(base), entry_points(candidate));
    let is_whole = |entry: &Node| {
        before.iter().find(|old| old.key() == entry.key()).is_none_or(|old| {
            needs(base, *old).is_subset(&needs(candidate, *entry))
                && fixed_numbers(candidate, *entry).is_subset(&fixed_numbers(base, *old))
        })
    };
    let has_named = |entries: &[Node]| entries.iter().any(|entry| base.is_entry(*entry));
    let exports =
        |shader: &Shader| shader.functions().any(|(function, _)| function.has_modifier("export"));
    let version = |shader: &Shader| {
        shader.tree.all(Kind::Directive).any(|line| line.text().contains("version"))
    };
    (!after.is_empty() || before.is_empty() && (exports(candidate) || !exports(base)))
        && (has_named(&after) || !has_named(&before))
        && after.iter().all(is_whole)
        && (version(candidate) || !version(base))
}
