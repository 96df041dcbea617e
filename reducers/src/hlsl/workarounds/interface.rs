//! Changes to a shader's resources, which only a second compiler can show to be harmless.

use super::code::{Names, of_patches};
use super::variables::{of_all_uses, removal};
use crate::analysis::{DeclaredResource, Rewriting};
use crate::edit::Patch;
use crate::hlsl::Dialect;
use crate::hlsl::bindings::resources;
use crate::hlsl::program::Role;
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// Gives a resource the register that DXC would for SPIR-V: the first number that is free, in order.
pub(super) fn register(shader: &Shader<'_>, name: Node<'_>, _: &Names) -> Option<Rewriting> {
    let symbol = shader
        .symbol(name)
        .filter(|symbol| symbol.role == Role::Global && shader.dialect() != Dialect::Glsl)?;
    let declared = shader.declaration(symbol);
    let wanted = declared.enclosing(Kind::Buffer).unwrap_or(declared);
    (wanted.find(Kind::Annotation).is_none()).then_some(())?;
    let mut all = resources(&shader.tree);
    all.retain(|resource| {
        resource.type_name.ends_with("buffer")
            || shader.dialect().is_object_type(&resource.type_name)
    });
    let number = |resource: &DeclaredResource| resource.binding.or(resource.register);
    let mut free =
        (0..).filter(|free| !all.iter().any(|resource| number(resource) == Some((*free, 0))));
    let mut open = all
        .iter()
        .filter(|resource| number(resource).is_none())
        .map(|resource| (resource, free.next()));
    let (own, index) = open.find(|(resource, _)| resource.name == wanted.key())?;
    let class = match &*own.type_name {
        "cbuffer" | "ConstantBuffer" => 'b',
        other if other.starts_with("Sampler") => 's',
        other
            if ["RW", "Append", "Consume", "RasterizerOrdered"]
                .iter()
                .any(|start| other.starts_with(start)) =>
        {
            'u'
        }
        _ => 't',
    };
    let patch =
        Patch::replace(own.register_place.clone(), format!(" : register({class}{})", index?));
    // Each resource before it may take a number.
    let earlier = all.first()?.register_place.start..own.register_place.end;
    let relies_on = vec![earlier];
    Some(Rewriting { relies_on, ..of_patches(vec![patch]) })
}

/// Removes a resource, or a constant buffer with one member, that nothing uses.
pub(super) fn unused_resource(shader: &Shader<'_>, node: Node<'_>, _: &Names) -> Option<Rewriting> {
    let symbol = shader.symbol(node).filter(|symbol| {
        node.is(Kind::Declarator)
            && symbol.role == Role::Global
            && symbol.uses.is_empty()
            && symbol.mentions.is_empty()
    })?;
    let declaration =
        node.parent().filter(|declaration| declaration.find_all(Kind::Declarator).count() == 1)?;
    let whole = match node.enclosing(Kind::Buffer) {
        Some(buffer) => Some(buffer).filter(|_| {
            declaration.parent().is_some_and(|members| members.children().len() == 1)
        })?,
        None => Some(declaration).filter(|_| matches!(shader.type_of(node), Type::Object(..)))?,
    };
    of_all_uses(shader, symbol, vec![removal(whole)])
}
