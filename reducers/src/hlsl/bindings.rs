//! Finds where a shader declares its resources, and where it binds them.

use super::tree::{Kind, Node, Tree};
use crate::analysis::DeclaredResource;

/// Each constant buffer and each global variable that is no `static`, `groupshared` or typedef.
pub(super) fn resources(tree: &Tree<'_>) -> Vec<DeclaredResource> {
    let is_global = |node: &Node<'_>| {
        node.ancestors()
            .all(|outer| matches!(outer.kind(), Kind::Root | Kind::Namespace | Kind::Members))
    };
    let mut found = Vec::new();
    for node in tree.nodes().filter(is_global) {
        let is_own =
            ["static", "groupshared", "typedef"].iter().any(|word| node.has_modifier(word));
        match node.kind() {
            Kind::Buffer => {
                let keyword = node.tokens().iter().find(|token| token.text.ends_with("buffer"));
                found.push(resource(node, node, keyword.map_or("", |token| token.text)));
            }
            Kind::Declaration if !is_own => {
                let name = node.find(Kind::Type).and_then(|ty| ty.find(Kind::Name));
                let declarators = node.find_all(Kind::Declarator);
                found
                    .extend(declarators.map(|own| resource(node, own, name.map_or("", Node::key))));
            }
            _ => {}
        }
    }
    found
}

fn resource(declaration: Node<'_>, own: Node<'_>, type_name: &str) -> DeclaredResource {
    let annotation = own.find_all(Kind::Annotation).find(|node| node.key() == "register");
    let number = |prefixes: &[&str]| {
        let mut words = annotation?.tokens().iter().map(|token| token.text.to_ascii_lowercase());
        words.find_map(|word| {
            prefixes.iter().find_map(|prefix| word.strip_prefix(prefix)?.parse().ok())
        })
    };
    let attribute = declaration.find_all(Kind::Attribute).find(|node| node.key() == "binding");
    let binding = attribute.and_then(|attribute| {
        let mut numbers = attribute.operands().map(|operand| operand.text().parse().ok());
        Some((numbers.next()??, numbers.next().unwrap_or(Some(0))?))
    });
    let start = declaration.span().start;
    let last = own.children().rfind(|child| child.is(Kind::Dimension));
    DeclaredResource {
        name: own.key().to_owned(),
        type_name: type_name.to_owned(),
        register: number(&["b", "t", "u", "s"])
            .map(|index| (index, number(&["space"]).unwrap_or(0))),
        register_place: annotation.map_or_else(
            || {
                let end = last.map_or(own.key_span(), Node::span).end;
                end..end
            },
            Node::span,
        ),
        binding,
        binding_place: (declaration.find_all(Kind::Declarator).count() <= 1)
            .then(|| attribute.map_or(start..start, Node::span)),
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::Analysis;
    use crate::hlsl::{Dialect, Hlsl};

    #[test]
    fn each_resource_is_found_with_its_places() {
        let text = "static int own; struct S { int member; };
            [[vk::binding(4, 1)]] globallycoherent RWBuffer<int> a[2] : register(U3, space2);
            namespace n { cbuffer C { int constant; } } Texture2D b : register(t1), c[3];
            void main() { int local; }";
        let found = Hlsl::of(Dialect::Hlsl).resources(text).into_iter().map(|resource| {
            let place = resource.register_place;
            format!(
                "{} {} {:?} {:?} {:?} `{}|{}`",
                resource.type_name,
                resource.name,
                resource.register,
                resource.binding,
                resource.binding_place.map(|span| &text[span]),
                &text[place.start - 2..place.start],
                &text[place],
            )
        });
        assert_eq!(
            Vec::from_iter(found),
            [
                "RWBuffer a Some((3, 2)) Some((4, 1)) Some(\"[[vk::binding(4, 1)]]\") `] |: register(U3, space2)`",
                "cbuffer C None None Some(\"\") ` C|`",
                "Texture2D b Some((1, 0)) None None `b |: register(t1)`",
                "Texture2D c None None None `3]|`",
            ]
        );
    }
}
