//! Makes a candidate valid again where that is simple, so that a large edit is not lost to a detail.

use std::collections::BTreeSet;

use super::entry::{entry_points, stage_attributes};
use super::{Rule, new_findings};
use crate::edit::Patch;
use crate::hlsl::Dialect;
use crate::hlsl::program::Role;
use crate::hlsl::rewrite::{inside, return_zero, undeclare, write};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};

pub(in crate::hlsl) fn patches(base: &Shader<'_>, candidate: &Shader<'_>) -> Vec<Patch> {
    let mut mended = BTreeSet::new();
    let mend = |(rule, node): (Rule, Node)| {
        let patch = match rule {
            Rule::Uninitialised | Rule::MaybeUninitialised => initialise(candidate, node)?,
            Rule::MissingReturn => {
                let end = inside(node.find(Kind::Block)?).end;
                write(end..end, return_zero(candidate, node))
            }
            Rule::WriteToUniform if node.enclosing(Kind::Buffer).is_none() => {
                let start = node.parent()?.span().start;
                write(start..start, "static")
            }
            Rule::SharedMemory => write(node.span(), "static"),
            Rule::Unreached => undeclare(node)?,
            Rule::UnusedValue => into_variable(candidate, node)?,
            Rule::EmptyBody => write(node.span(), "{}"),
            _ => return None,
        };
        mended.insert((patch.span.start, node.id())).then_some(patch)
    };
    new_findings(base, candidate)
        .filter_map(mend)
        .chain(empty_entry_point(base, candidate))
        .collect()
}

/// Each variable that may be read before it is written, with a patch that gives it a value.
pub(in crate::hlsl) fn unset_variables(shader: &Shader<'_>) -> Vec<(usize, Patch)> {
    let findings = shader.findings().broken.iter();
    let unset = findings.filter(|((rule, _), _)| *rule == Rule::MaybeUninitialised);
    let ids: BTreeSet<usize> = unset.map(|(_, &id)| id).collect();
    ids.into_iter().filter_map(|id| Some((id, initialise(shader, shader.tree.node(id))?))).collect()
}

fn initialise(shader: &Shader<'_>, declarator: Node<'_>) -> Option<Patch> {
    let declaration = declarator.parent()?;
    let kind = shader.type_of(declaration.find(Kind::Type)?);
    let sizes: String = declarator.find_all(Kind::Dimension).map(Node::text).collect();
    let (dialect, role) = (shader.dialect(), shader.symbol(declarator)?.role);
    let zero = match kind {
        _ if !kind.is_nameable() => return None,
        _ if sizes.is_empty() => dialect.zero(kind)?,
        _ if dialect == Dialect::Hlsl => format!("({kind}{sizes})0"),
        _ => dialect.zero(shader.type_of(declarator))?,
    };
    let is_private = dialect == Dialect::Glsl && !declaration.has_modifier("shared");
    let can_have_value = role == Role::Local || role == Role::Global && is_private;
    match role {
        _ if can_have_value && declarator.find(Kind::Initializer).is_none() => {
            let end = declarator.span().end;
            Some(write(end..end, format!("= {zero}")))
        }
        Role::Parameter => {
            let start = inside(declarator.enclosing(Kind::Function)?.find(Kind::Block)?).start;
            Some(write(start..start, format!("{} = {zero};", declarator.key())))
        }
        _ => None,
    }
}

/// Makes a statement that only computes a value the declaration of a variable.
fn into_variable(shader: &Shader<'_>, value: Node<'_>) -> Option<Patch> {
    let (kind, start) = (shader.type_of(value), value.span().start);
    let head = || format!("{} {} =", shader.dialect().spell(kind), shader.fresh_name(value));
    (kind.is_nameable() && value.parent()?.parent_is(Kind::Block))
        .then(|| write(start..start, head()))
}

/// A trigger that was dead code in the original needs no more of an entry point than this.
fn empty_entry_point(base: &Shader<'_>, candidate: &Shader<'_>) -> Option<Patch> {
    let entry = *entry_points(base).first().filter(|_| entry_points(candidate).is_empty())?;
    let attributes: String = stage_attributes(entry).map(Node::text).collect();
    let end = candidate.text.len();
    Some(Patch::insert(end, format!("\n{attributes} void {}() {{}}\n", entry.key())))
}
