//! Counts the features of the language that a shader uses. A compiler has many roads to one crash
//! site, and a candidate with a feature that the owner's shader lacks may have taken another.
//!
//! Every node is counted, unless it is among the few things that nearly any shader is made of. A
//! feature also counts as its simpler forms, such as an array as its element, so a shader can shrink.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::calls::{Direction, typed_part};
use super::constants::is_constant;
use super::control::condition;
use super::layout;
use super::writes::is_target;
use crate::hlsl::program::{Role, owner_of};
use crate::hlsl::shader::{Shader, access_path};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// The modifiers that say where a global lives.
const STORAGE_CLASSES: [&str; 7] =
    ["groupshared", "shared", "static", "buffer", "uniform", "in", "out"];

/// A hash of each feature. Live code vouches for dead code, but not the reverse.
#[derive(Clone, Default)]
pub(super) struct Census {
    /// The features that the syntax shows.
    spelt: FxHashSet<u64>,
    /// The features that depend on types, which a template hides.
    typed: FxHashSet<u64>,
}

impl Census {
    pub(super) fn of<'a>(
        shader: &'a Shader<'_>,
        nodes: impl Iterator<Item = Node<'a>>,
        is_live: &[bool],
    ) -> Census {
        let (census, visited, bindings) = Default::default();
        let mut counter = Counter { shader, census, visited, bindings, is_live: true };
        for node in nodes {
            counter.is_live = is_live[node.id()];
            counter.construct(node);
            counter.conversions(node);
        }
        counter.census
    }

    pub(super) fn is_within(&self, other: &Census) -> bool {
        self.is_spelt_within(other) && self.typed.is_subset(&other.typed)
    }

    pub(super) fn is_spelt_within(&self, other: &Census) -> bool {
        self.spelt.is_subset(&other.spelt)
    }

    pub(super) fn extend(&mut self, other: &Census) {
        self.spelt.extend(&other.spelt);
        self.typed.extend(&other.typed);
    }
}

struct Counter<'a, 't> {
    shader: &'a Shader<'t>,
    census: Census,
    /// A hash of each struct whose fields have been counted, with the place that it is kept in.
    visited: FxHashSet<u64>,
    /// The number and the space of each register that also serves as a binding.
    bindings: FxHashSet<String>,
    /// Whether an entry point reaches the node that is being counted.
    is_live: bool,
}

/// A type without its sizes and its scalar.
fn form<'t>(kind: &Type<'t>) -> &'t str {
    if kind.is_scalar() { "scalar" } else { super::conversions::class(kind) }
}

/// A scalar type without its sign.
fn family(kind: &Type<'_>) -> Option<&'static str> {
    kind.scalar_name().map(|scalar| scalar.trim_start_matches('u'))
}

fn is_plain(kind: &Type<'_>) -> bool {
    matches!(kind, Type::Numeric { rows: 0, .. } | Type::Unknown | Type::Void)
}

/// Where a variable lives.
fn storage<'a>(shader: &Shader<'_>, declarator: Node<'a>) -> &'a str {
    let Some(holder) = declarator.parent() else { return "" };
    let class = |holder: Node<'a>| {
        holder.find_all(Kind::Modifier).map(Node::key).find(|word| STORAGE_CLASSES.contains(word))
    };
    match shader.symbol(declarator).map(|symbol| symbol.role) {
        Some(Role::Parameter) => match Direction::of_parameter(holder) {
            _ if holder.enclosing(Kind::Function).is_some_and(|it| shader.is_entry(it)) => "stage",
            Direction::In => "parameter",
            Direction::Out | Direction::InOut => "reference",
        },
        _ if holder.has_modifier("const") && holder.has_modifier("static") => "constant",
        Some(Role::Global) => match declarator.enclosing(Kind::Buffer) {
            Some(buffer) => class(buffer).unwrap_or("cbuffer"),
            None => class(holder).unwrap_or("global"),
        },
        Some(Role::Field) => class(holder).unwrap_or("field"),
        _ => class(holder).unwrap_or("local"),
    }
}

/// The length of an array, unless it is a table, which can only get small by getting shorter.
fn length(shader: &Shader<'_>, array: Node<'_>) -> Option<usize> {
    let outer = std::iter::successors(Some(array), |it| it.child(0).filter(|_| it.is(Kind::Index)));
    let (depth, variable) = outer.enumerate().last()?;
    let declarator = shader.declaration(shader.symbol(variable)?);
    let is_table =
        declarator.find(Kind::Initializer).is_some_and(|it| it.find(Kind::List).is_some());
    layout::length(shader, declarator.find_all(Kind::Dimension).nth(depth).filter(|_| !is_table)?)
}

impl Counter<'_, '_> {
    fn hashes(&self, feature: impl Hash) -> [u64; 2] {
        [false, self.is_live].map(|is_live| FxBuildHasher.hash_one((is_live, &feature)))
    }

    fn count(&mut self, feature: impl Hash) {
        let hashes = self.hashes(feature);
        self.census.spelt.extend(hashes);
    }

    fn count_typed(&mut self, feature: impl Hash) {
        let hashes = self.hashes(feature);
        self.census.typed.extend(hashes);
    }

    fn construct(&mut self, node: Node<'_>) {
        let (shader, kind) = (self.shader, node.kind());
        match kind {
            Kind::Root | Kind::Block | Kind::Parenthesis | Kind::Literal | Kind::Return => {}
            Kind::Declaration | Kind::Type | Kind::Initializer | Kind::Arguments => {}
            Kind::Cast | Kind::Parameters | Kind::Parameter | Kind::Effect => {}
            Kind::Member => {
                let object = node.child(0).map(|object| form(shader.type_of(object)));
                if matches!(object, Some("scalar" | "matrix")) {
                    self.count_typed(("a swizzle", object));
                }
            }
            Kind::Declarator => self.variable(node),
            Kind::Name => self.access(node),
            Kind::Call => self.call(node),
            Kind::Function => {
                // A method is a function that is passed its object.
                if let Some(owner) = owner_of(node) {
                    self.stored("parameter", &Type::Record(owner.key()), false);
                    self.count_typed(("local", false, "struct"));
                }
                let is_entry = shader.is_entry(node);
                self.count((kind as u8, is_entry, node.has_modifier("static")));
                self.stored(if is_entry { "stage" } else { "result" }, shader.type_of(node), false);
            }
            Kind::Buffer => self.binding(node, node),
            Kind::Members => self.count((kind as u8, node.child(0).is_none())),
            Kind::Assignment if node.operator() == "=" => {}
            Kind::Assignment | Kind::Binary => {
                self.count(("operator", node.operator()));
                if !is_plain(shader.type_of(node)) {
                    self.count_typed((node.operator(), form(shader.type_of(node))));
                }
            }
            Kind::Unary | Kind::Jump | Kind::Modifier | Kind::Attribute | Kind::Setting => {
                self.count((kind as u8, node.key()));
            }
            Kind::Dimension => self.count((kind as u8, node.child(0).is_none())),
            _ => self.count(kind as u8),
        }
        if (kind.is_control() || kind == Kind::Ternary)
            && condition(node).is_none_or(|test| is_constant(shader, test))
        {
            self.count((kind as u8, "a fixed condition"));
        }
    }

    fn variable(&mut self, declarator: Node<'_>) {
        let Some(symbol) = self.shader.symbol(declarator).filter(|it| it.role.is_variable()) else {
            return;
        };
        let (storage, kind) = (storage(self.shader, declarator), self.shader.type_of(declarator));
        // Inlining makes a local of a parameter.
        let simpler: &[&str] = match storage {
            "reference" => &["parameter", "local"],
            "parameter" | "stage" => &["local"],
            _ => &[],
        };
        simpler.iter().chain([&storage]).for_each(|place| self.stored(place, kind, false));
        if matches!(storage, "static" | "global" | "constant") {
            self.count((storage, "is initialised", declarator.find(Kind::Initializer).is_some()));
        }
        if let Some(declaration) = declarator.parent().filter(|_| symbol.role == Role::Global)
            && matches!(storage, "global" | "uniform" | "buffer")
            && declarator.enclosing(Kind::Buffer).is_none()
        {
            self.binding(declarator, declaration);
        }
    }

    /// Counts each part of a type as a thing that is kept in `place`.
    fn stored(&mut self, place: &str, kind: &Type<'_>, is_in_array: bool) {
        if let Some(family) = family(kind).filter(|family| !matches!(*family, "int" | "float")) {
            self.count_typed((place, family));
        }
        let is_usual = matches!(place, "local" | "field") && is_plain(kind) && !is_in_array;
        if is_usual || *kind == Type::Void {
            return;
        }
        self.count_typed((place, form(kind), false));
        self.count_typed((place, form(kind), is_in_array));
        match kind {
            Type::Array(element) => self.stored(place, element, true),
            Type::Object(name, element) => self.stored(name, element, false),
            // An array of scalars is laid out and loaded unlike one of vectors, so it is no simpler form.
            Type::Numeric { .. } if !kind.is_scalar() => self.stored(place, &kind.element(), false),
            Type::Record(name) if self.is_first_visit(place, name, is_in_array) => {
                for field in layout::fields(self.shader, name).unwrap_or_default() {
                    self.stored(place, self.shader.type_of(field), is_in_array);
                }
            }
            _ => {}
        }
    }

    fn is_first_visit(&mut self, place: &str, record: &str, is_in_array: bool) -> bool {
        self.visited.insert(FxBuildHasher.hash_one((self.is_live, place, record, is_in_array)))
    }

    /// A resource without a register needs implicit binding, so each one counts by its name.
    fn binding(&mut self, resource: Node<'_>, declaration: Node<'_>) {
        let register = resource.find_all(Kind::Annotation).find(|node| node.key() == "register");
        let decorations = declaration.children().take_while(|it| !it.is(Kind::Type));
        let is_binding = |node: Node| {
            matches!(node.kind(), Kind::Attribute | Kind::Setting)
                && matches!(node.key(), "binding" | "push_constant" | "constant_id")
        };
        let mut decorations =
            decorations.filter(|it| !it.is(Kind::Members)).flat_map(Node::subtree);
        // HLSL's loose uniforms share one buffer.
        let is_loose = self.shader.type_of(resource).components().is_some();
        let name = if is_loose { "$Globals" } else { resource.key() };
        match (register, decorations.any(is_binding)) {
            (None, has_binding) => {
                self.count((name, "has no register"));
                if !has_binding {
                    self.count((name, "has no binding"));
                }
            }
            // For Vulkan, `t0` and `u0` are one binding.
            (Some(register), false) => {
                let numbers: String =
                    register.text().matches(|c: char| c.is_ascii_digit() || c == ',').collect();
                if !self.bindings.insert(numbers) {
                    self.count("two registers with one number");
                }
            }
            (Some(_), true) => {}
        }
    }

    /// Counts how a variable, or the part of it that the name starts, is read or written.
    fn access(&mut self, name: Node<'_>) {
        let shader = self.shader;
        let Some(symbol) = shader.symbol(name).filter(|it| it.role.is_variable()) else { return };
        let mut place = match storage(shader, shader.declaration(symbol)) {
            "parameter" | "reference" | "field" => "local",
            place => place,
        };
        let (path, is_write) = (access_path(name), is_target(shader, name));
        let mut whole = name;
        while let Some(part) = whole.parent().filter(|_| whole != path) {
            let kind = shader.type_of(whole);
            if let Type::Object(object, _) = kind {
                place = object;
            } else if part.child(1).is_some_and(|it| it.is_value() && !is_constant(shader, it)) {
                self.count_typed((place, "has a varying index into", form(kind)));
                // The index may be out of the bounds of a shorter array.
                let width = length(shader, whole).map(|length| length.max(1).ilog2());
                for width in width.into_iter().flat_map(|width| width..u32::BITS) {
                    self.count_typed(("a varying index of this many bits", width));
                }
            }
            if is_write && place != "local" && kind.components().is_some() {
                self.count_typed((place, "has a write to a part of", form(kind)));
            }
            whole = part;
        }
        let is_replaced =
            path.parent().is_some_and(|it| it.is(Kind::Assignment) && it.key() == "=");
        let kind = shader.type_of(path);
        for is_write in [is_write, is_write && is_replaced] {
            if place != "local" {
                self.count_typed((place, is_write));
            }
            if !is_plain(kind) {
                self.count_typed((place, is_write, form(kind)));
            }
        }
    }

    fn call(&mut self, call: Node<'_>) {
        let Some(callee) = call.child(0) else { return };
        let shader = self.shader;
        if let Some(function) = shader.symbol(callee).map(|symbol| shader.declaration(symbol)) {
            self.count("a call");
            let is_only = shader.symbol(callee).is_some_and(|it| it.declarations.len() == 1);
            for (argument, parameter) in call.operands().zip(function.operands()) {
                if is_only {
                    self.conversion(argument, shader.type_of(typed_part(parameter)));
                }
            }
        } else if callee.is(Kind::Name) && shader.type_of(callee).is_nameable() {
            call.operands().for_each(|part| self.cast(part, shader.type_of(call)));
        } else {
            self.count((callee.key(), call.operands().count()));
            let varying = call.operands().enumerate().filter(|(_, it)| !is_constant(shader, *it));
            for (position, argument) in varying {
                let kind = shader.type_of(argument);
                self.count_typed((callee.key(), position, family(kind)));
                self.count_typed((callee.key(), position, "scalar"));
                self.count_typed((callee.key(), position, form(kind)));
            }
        }
    }

    /// Counts the conversions that a node applies to its operands.
    fn conversions(&mut self, node: Node<'_>) {
        let shader = self.shader;
        let mut values = node.children().filter(|child| child.is_value());
        let wanted = match node.kind() {
            Kind::Cast => return values.for_each(|value| self.cast(value, shader.type_of(node))),
            Kind::Initializer => node.parent().map(|it| shader.type_of(it).clone()),
            Kind::Return => node.enclosing(Kind::Function).map(|it| shader.type_of(it).clone()),
            Kind::Assignment => values.next().map(|it| shader.type_of(it).clone()),
            Kind::Binary if node.key() != "," => {
                values.clone().map(|it| shader.type_of(it).clone()).reduce(|a, b| a.combined(&b))
            }
            Kind::Index => {
                values.next().and(node.child(1)).map(|index| match *shader.type_of(index) {
                    Type::Numeric { rows, columns, .. } => {
                        Type::Numeric { scalar: "int", rows, columns }
                    }
                    _ => Type::Unknown,
                })
            }
            Kind::If | Kind::While | Kind::Do | Kind::For | Kind::Ternary => {
                condition(node).iter().for_each(|it| self.conversion(*it, &Type::scalar("bool")));
                values.next();
                Some(shader.type_of(node).clone())
            }
            _ => None,
        };
        if let Some(wanted) = wanted {
            values.for_each(|value| self.conversion(value, &wanted));
        }
    }

    fn conversion(&mut self, value: Node<'_>, wanted: &Type<'_>) {
        let given = self.shader.type_of(value);
        let Some((from, to)) = given.components().zip(wanted.components()) else { return };
        if from > to {
            self.count_typed(("an implicit truncation", form(given), form(wanted)));
        } else if form(given) != form(wanted) && !(given.is_scalar() && is_plain(wanted)) {
            self.count_typed(("a change of shape", form(given), form(wanted)));
        }
        self.change_of_scalar(value, wanted);
    }

    fn cast(&mut self, value: Node<'_>, wanted: &Type<'_>) {
        let given = self.shader.type_of(value);
        if !is_plain(wanted) || !is_constant(self.shader, value) {
            let shape = |kind| Some(form(kind)).filter(|_| !is_plain(kind));
            self.count_typed(("a cast", shape(given), shape(wanted)));
        }
        self.change_of_scalar(value, wanted);
    }

    fn change_of_scalar(&mut self, value: Node<'_>, wanted: &Type<'_>) {
        let families = family(self.shader.type_of(value)).zip(family(wanted));
        // A compiler folds a constant, but a float may be out of an integer's range.
        let is_safe = |(from, to): (&str, &str)| {
            from == to
                || is_constant(self.shader, value) && (from.contains("int") || !to.contains("int"))
        };
        if !families.is_none_or(is_safe) {
            self.count_typed(("a conversion", families));
        }
    }
}
