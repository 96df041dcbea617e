//! The syntax tree: every token of the source, under nodes that say what the tokens are.

use std::ops::Range;
use std::sync::OnceLock;

use super::Dialect;
use super::lexer::Token;
use crate::edit::Span;

/// A walk past more operators than this looks its end up in a table.
const SHORT_CHAIN: usize = 64;

/// What a node is. The comments give its children, and its key token in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Items.
    Root,
    /// (name) `Members`.
    Namespace,
    /// A cbuffer, a tbuffer, or a block of GLSL that has no instance: (name) decorations, `Members`.
    Buffer,
    /// A struct, class, interface or block: (name, or else the keyword) a qualifying `Name`,
    /// Slang's `TemplateHead`, `Base`s, `Constraint`s, `Members`.
    Record,
    /// Slang's `extension`: (keyword) `TemplateHead`, `Type`, `Base`s, `Constraint`s, `Members`.
    Extension,
    /// (name, or else the keyword) `Enumerator`s.
    Enum,
    /// (name) a value.
    Enumerator,
    /// (`:` or `,`) `Type`.
    Base,
    /// Items in braces.
    Members,
    /// `template <…>`, or the `<…>` of a generic: `TypeParameter`s and `Parameter`s.
    TemplateHead,
    /// Also an associated type: (name) `Base`s, a default `Type`.
    TypeParameter,
    /// Slang's `where …` or `throws …`: `Type`s and `Base`s.
    Constraint,
    /// Slang's `: T` or `-> T` after what has that type: `Type`.
    Ascription,
    /// The braces of a property or a subscript: a `Function` for each accessor.
    Accessors,
    /// Slang's `import`, `__include`, `module` or `implementing`, with a file's name.
    Import,
    /// (name) decorations, `Type`, a qualifying `Name`, `Parameters`, `Dimension`s, `Annotation`s,
    /// `Block`.
    Function,
    Parameters,
    /// Decorations, `Type`, `Declarator`.
    Parameter,
    /// Variables, typedefs or a type: (last token) decorations, `Type`, `Declarator`s.
    Declaration,
    /// (name) a qualifying `Name`, `Dimension`s, `Annotation`s, `Initializer`.
    Declarator,
    /// `using name = Type;`: (name) `TemplateHead`, `Type`.
    Alias,
    /// `using namespace a;` or `using a::b;`: `Name`.
    Using,
    Dimension,
    /// (`=`) a value.
    Initializer,
    /// A semantic, register, packoffset, bit width or state block: (the token after `:`).
    Annotation,
    /// `[name(…)]` or `[[name(…)]]`: (name) `Arguments`.
    Attribute,
    /// For `layout(…)` and the like, `Settings`.
    Modifier,
    Settings,
    /// `name` or `name = value`: a value.
    Setting,
    /// A `Name`, `Record` or `Enum`, and in GLSL and Slang `Dimension`s. Slang makes types of types.
    Type,
    TypeArguments,

    Block,
    /// Condition, statement, statement.
    If,
    /// `ForClause` three times, statement.
    For,
    /// A declaration, an expression statement, an expression or nothing.
    ForClause,
    /// Condition, statement.
    While,
    /// Statement, condition.
    Do,
    /// Value, statement.
    Switch,
    /// Any other statement that holds statements: `defer`, `do`…`catch`, `__target_switch`, or one
    /// with a label.
    Compound,
    /// `case x:` or `default:`.
    Label,
    Return,
    /// `break`, `continue`, `discard` or `throw`.
    Jump,
    /// (last token) an expression.
    Effect,
    /// A lone `;`, or an access label such as `public:`.
    Empty,
    Directive,
    /// Tokens that were not understood.
    Opaque,

    /// (last word) a qualifying `Name`, `TypeArguments`.
    Name,
    Literal,
    Parenthesis,
    /// (operator) operand. It may be prefix or postfix.
    Unary,
    /// (operator) left, right.
    Binary,
    /// (operator) target, value.
    Assignment,
    /// (`?`) condition, value, value.
    Ternary,
    /// `Type`, `Dimension`s, operand.
    Cast,
    /// (`(`) callee, `Arguments`.
    Call,
    Arguments,
    /// (`[`) array, index.
    Index,
    /// (name) object, `TypeArguments`.
    Member,
    /// Values in braces.
    List,
    /// `Parameters`, and a value or a `Block`.
    Lambda,
    /// `spirv_asm { … }`: `Instruction`s.
    Assembly,
    /// The values and `Type`s that it takes from the shader.
    Instruction,
}

impl Kind {
    pub fn is_expression(self) -> bool {
        use Kind::*;
        matches!(self, Name | Literal | Parenthesis | Unary | Binary | Assignment | Ternary)
            || matches!(self, Cast | Call | Index | Member | List | Lambda | Assembly)
    }

    /// Whether the node is a link of a chain such as `a + b + c`, which nests as deep as it is long.
    fn is_operator(self) -> bool {
        matches!(self, Kind::Binary | Kind::Assignment | Kind::Ternary)
    }

    /// Whether the children are declarations or statements, any of which can simply go.
    pub fn is_sequence(self) -> bool {
        matches!(self, Kind::Root | Kind::Members | Kind::Block | Kind::Accessors | Kind::Assembly)
    }

    pub fn is_control(self) -> bool {
        matches!(
            self,
            Kind::If | Kind::For | Kind::While | Kind::Do | Kind::Switch | Kind::Compound
        )
    }
}

pub(super) struct NodeData {
    pub tokens: Range<u32>,
    pub key: u32,
    pub parent: u32,
    /// Nodes are stored children first, so a subtree is the ids from this one up to its root.
    pub first_descendant: u32,
    /// The end of the node's children in `Tree::children`. They start where the last node's end.
    pub children_end: u32,
}

pub struct Tree<'t> {
    pub dialect: Dialect,
    pub(super) source: &'t [u8],
    pub(super) tokens: Vec<Token<'t>>,
    pub(super) nodes: Vec<NodeData>,
    /// The kind of each node. Apart from the rest, it needs no padding and is quick to search.
    pub(super) kinds: Vec<Kind>,
    pub(super) children: Vec<u32>,
    pub(super) errors: usize,
    /// For each node, its nearest ancestor that is no operator. Only long chains need this.
    pub(super) holders: OnceLock<Vec<u32>>,
}

impl<'t> Tree<'t> {
    pub fn tokens(&self) -> &[Token<'t>] {
        &self.tokens
    }

    pub fn node(&self, id: usize) -> Node<'_> {
        Node { tree: self, id: id as u32 }
    }

    pub fn root(&self) -> Node<'_> {
        self.node(self.nodes.len() - 1)
    }

    /// Every node, children before their parent.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Node<'_>> {
        self.root().subtree()
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = Node<'_>> {
        self.nodes().filter(move |node| node.is(kind))
    }

    fn find_holders(&self) -> Vec<u32> {
        let mut holders = vec![0; self.nodes.len()];
        for node in self.nodes().rev() {
            let Some(parent) = node.parent() else { continue };
            holders[node.id()] =
                if parent.kind().is_operator() { holders[parent.id()] } else { parent.id };
        }
        holders
    }

    /// Whether anything was left unparsed or unclosed.
    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// The source, put together again by walking the nodes: each gives its own tokens and its
    /// children's, with the white space and comments before them.
    pub fn print(&self) -> Vec<u8> {
        let mut printed = Vec::with_capacity(self.source.len());
        let gap_start =
            |token: usize| token.checked_sub(1).map_or(0, |i| self.tokens[i].span().end);
        let mut open = vec![(self.root(), 0, 0)];
        while let Some((node, child, token)) = open.pop() {
            let next = node.child(child);
            let end = next.map_or(node.token_range().end, |next| next.token_range().start);
            printed.extend_from_slice(&self.source[gap_start(token)..gap_start(end)]);
            if let Some(next) = next {
                open.extend([(node, child + 1, next.token_range().end), (next, 0, end)]);
            }
        }
        printed.extend_from_slice(&self.source[gap_start(self.tokens.len())..]);
        printed
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree<'a>,
    id: u32,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<'a> Node<'a> {
    fn data(self) -> &'a NodeData {
        &self.tree.nodes[self.id as usize]
    }

    pub fn id(self) -> usize {
        self.id as usize
    }

    pub fn dialect(self) -> Dialect {
        self.tree.dialect
    }

    pub fn kind(self) -> Kind {
        self.tree.kinds[self.id()]
    }

    pub fn is(self, kind: Kind) -> bool {
        self.kind() == kind
    }

    pub fn token_range(self) -> Range<usize> {
        self.data().tokens.start as usize..self.data().tokens.end as usize
    }

    pub fn tokens(self) -> &'a [Token<'a>] {
        &self.tree.tokens[self.token_range()]
    }

    /// The span from the node's first token to its last. Without tokens, it is empty at that place.
    pub fn span(self) -> Span {
        match self.tokens() {
            [first, .., last] => first.span().start..last.span().end,
            [only] => only.span(),
            [] => {
                let before = self.token_range().start.checked_sub(1);
                let at = before.map_or(0, |token| self.tree.tokens[token].span().end);
                at..at
            }
        }
    }

    pub fn text(self) -> &'a str {
        str::from_utf8(&self.tree.source[self.span()]).unwrap_or("\u{fffd}")
    }

    /// The text of the key token: a name, an operator or the first token. See `Kind`.
    pub fn key(self) -> &'a str {
        self.tree.tokens.get(self.data().key as usize).map_or("", |token| token.text)
    }

    pub fn key_span(self) -> Span {
        self.tree.tokens.get(self.data().key as usize).map_or(self.span(), Token::span)
    }

    /// The operator of a `Binary` or an `Assignment`, which for `>>` is more than its key token.
    pub fn operator(self) -> &'a str {
        str::from_utf8(&self.tree.source[self.operator_span()]).unwrap_or("")
    }

    pub fn operator_span(self) -> Span {
        let last = self.child(1).map(|right| &self.tree.tokens[right.token_range().start - 1]);
        self.key_span().start..last.map_or(self.key_span().end, |token| token.span().end)
    }

    pub fn parent(self) -> Option<Node<'a>> {
        let parent = self.data().parent;
        (parent != u32::MAX).then_some(Node { id: parent, ..self })
    }

    pub fn parent_is(self, kind: Kind) -> bool {
        self.parent().is_some_and(|parent| parent.is(kind))
    }

    /// The node's parent, and so on outwards.
    pub fn ancestors(self) -> impl Iterator<Item = Node<'a>> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    /// The ancestors that are not operators. However long a chain is, they are few.
    pub fn holders(self) -> impl Iterator<Item = Node<'a>> {
        std::iter::successors(self.holder(), |node| node.holder())
    }

    fn holder(self) -> Option<Node<'a>> {
        self.parent()?;
        let near = self.ancestors().take(SHORT_CHAIN).find(|node| !node.kind().is_operator());
        let table = || self.tree.holders.get_or_init(|| self.tree.find_holders());
        Some(near.unwrap_or_else(|| Node { id: table()[self.id()], ..self }))
    }

    pub fn enclosing(self, kind: Kind) -> Option<Node<'a>> {
        match kind.is_operator() {
            true => self.ancestors().find(|node| node.is(kind)),
            false => self.holders().find(|node| node.is(kind)),
        }
    }

    fn child_ids(self) -> &'a [u32] {
        let start = self.id().checked_sub(1).map_or(0, |last| self.tree.nodes[last].children_end);
        &self.tree.children[start as usize..self.data().children_end as usize]
    }

    pub fn children(self) -> impl DoubleEndedIterator<Item = Node<'a>> + ExactSizeIterator + Clone {
        self.child_ids().iter().map(move |&id| Node { id, ..self })
    }

    pub fn child(self, index: usize) -> Option<Node<'a>> {
        self.child_ids().get(index).map(|&id| Node { id, ..self })
    }

    pub fn last_child(self) -> Option<Node<'a>> {
        self.children().next_back()
    }

    /// The node's index among its parent's children.
    pub fn position(self) -> usize {
        self.parent().map_or(0, |parent| parent.child_ids().partition_point(|&id| id < self.id))
    }

    pub fn find(self, kind: Kind) -> Option<Node<'a>> {
        self.children().find(|child| child.is(kind))
    }

    pub fn find_all(self, kind: Kind) -> impl Iterator<Item = Node<'a>> + Clone {
        self.children().filter(move |child| child.is(kind))
    }

    /// The node's descendants, children first, and then the node itself.
    pub fn subtree(self) -> impl DoubleEndedIterator<Item = Node<'a>> + Clone {
        (self.data().first_descendant..=self.id).map(move |id| Node { id, ..self })
    }

    /// Whether `other` is this node or inside it.
    pub fn contains(self, other: Node<'_>) -> bool {
        (self.data().first_descendant..=self.id).contains(&other.id)
    }

    pub fn has_modifier(self, word: &str) -> bool {
        self.find_all(Kind::Modifier).any(|modifier| modifier.key() == word)
    }

    /// Whether the node is a struct, an interface or an extension of one.
    pub fn has_members(self) -> bool {
        matches!(self.kind(), Kind::Record | Kind::Extension)
    }

    /// Whether the node is an interface block of GLSL with an instance, or a buffer reference.
    pub fn is_block(self) -> bool {
        self.is(Kind::Record) && !matches!(self.tokens()[0].text, "struct" | "class" | "interface")
    }

    /// Whether the node computes a value, unlike a type's name or the name of what is called.
    pub fn is_value(self) -> bool {
        self.kind().is_expression()
            && self.parent().is_some_and(|parent| match parent.kind() {
                Kind::Type | Kind::Name | Kind::Function | Kind::Using => false,
                Kind::Declarator | Kind::Record => false,
                Kind::Call => self.position() > 0,
                _ => true,
            })
    }

    /// The arguments of a call, or the parameters of a function.
    pub fn operands(self) -> impl Iterator<Item = Node<'a>> + Clone {
        let list = self.find(Kind::Arguments).or_else(|| self.find(Kind::Parameters));
        list.into_iter().flat_map(Node::children)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_holders_of_a_node_are_its_ancestors_without_the_operators() {
        let (sum, stores) = ("f(a + 1) * 2 + ".repeat(150), "a = b ? 1 : ".repeat(150));
        let source = format!("void main() {{ if (c) x = g({sum} 1); {stores} 0; }}");
        let tree = crate::hlsl::parser::parse(source.as_bytes(), Dialect::Hlsl);
        for node in tree.nodes() {
            assert!(
                node.holders().eq(node.ancestors().filter(|outer| !outer.kind().is_operator()))
            );
        }
        assert!(!tree.has_errors() && tree.holders.get().is_some());
    }
}
