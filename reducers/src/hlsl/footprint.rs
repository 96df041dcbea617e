//! Makes a shader touch fewer elements of its buffers.

use super::shader::Shader;
use super::tree::{Kind, Node};
use crate::edit::Patch;

/// The patches that leave it one thread, and those that make each literal index 0.
pub(super) fn patches(shader: &Shader<'_>) -> [Vec<Patch>; 2] {
    let tree = &shader.tree;
    let attributes =
        tree.all(Kind::Attribute).filter(|it| it.key().eq_ignore_ascii_case("numthreads"));
    let settings = tree
        .all(Kind::Setting)
        .filter(|it| it.key().starts_with("local_size_") && !it.key().ends_with("_id"));
    let sizes = attributes
        .filter_map(|it| it.find(Kind::Arguments))
        .chain(settings)
        .flat_map(Node::children);
    let indices =
        tree.all(Kind::Index).filter_map(|it| it.child(1)).filter(|it| it.is(Kind::Literal));
    let set = |node: Node<'_>, value: &str| {
        (node.text() != value).then(|| Patch::replace(node.span(), value))
    };
    [sizes.filter_map(|it| set(it, "1")).collect(), indices.filter_map(|it| set(it, "0")).collect()]
}

#[cfg(test)]
mod tests {
    use crate::analysis::Analysis;
    use crate::edit::Document;
    use crate::hlsl::{Dialect, Hlsl};

    #[test]
    fn only_sizes_and_indices_change() {
        let smaller = |dialect, text: &str| {
            let patches = Hlsl::of(dialect).footprint_patches(text).concat();
            Document::new(text.into()).apply(&patches).text().to_owned()
        };
        assert_eq!(
            smaller(
                Dialect::Hlsl,
                "int a[4], b[3]; [numthreads((2 * 4), 1, 2)] void f() { a[b[2]] = a[3]; }"
            ),
            "int a[4], b[3]; [numthreads(1, 1, 1)] void f() { a[b[0]] = a[0]; }"
        );
        assert_eq!(
            smaller(Dialect::Glsl, "layout(local_size_x = 8) in;"),
            "layout(local_size_x = 1) in;"
        );
    }
}
