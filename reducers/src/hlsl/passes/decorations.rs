//! Drops semantics, registers, attributes, modifiers and template arguments.

use crate::edit::Edit;
use crate::hlsl::rewrite::{cut, defined_type, edit_of};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};

fn is_block(declaration: Node<'_>) -> bool {
    declaration.is(Kind::Buffer) || defined_type(declaration).is_some_and(Node::is_block)
}

pub(super) fn remove(shader: &Shader<'_>) -> Vec<Edit> {
    let removal = |node: Node| {
        let of_entry = node.enclosing(Kind::Function).is_some_and(|it| shader.is_entry(it))
            && node.enclosing(Kind::Block).is_none();
        let odds = match node.kind() {
            Kind::Attribute | Kind::Annotation if of_entry => 0.2,
            Kind::Attribute | Kind::Annotation => 1.0,
            Kind::Modifier
                if matches!(node.key(), "typedef" | "var" | "let" | "func" | "property") =>
            {
                return None;
            }
            // An interface block is no longer one without its storage qualifier.
            Kind::Modifier
                if matches!(node.key(), "uniform" | "buffer" | "in" | "out")
                    && node.parent().is_some_and(is_block) =>
            {
                return None;
            }
            Kind::Modifier => 0.6,
            Kind::TypeArguments => 0.1,
            Kind::Initializer if node.parent().is_some_and(|it| it.parent_is(Kind::Parameter)) => {
                0.3
            }
            _ => return None,
        };
        Some(edit_of(node, (), vec![cut(node.span())]).odds(odds))
    };
    shader.tree.nodes().filter_map(removal).collect()
}
