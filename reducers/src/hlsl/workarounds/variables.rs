//! Adds, changes and removes variables.

use super::code::{
    COMPONENTS, Code, Names, declared_as, inserting, of_patches, replacing_statement,
};
use super::effects::{
    changes, hoisting_point, is_only_read, is_own_call, is_private, is_pure, is_qualified,
    is_steady_index, mentions,
};
use super::facts::{declared_type, definition, exact_type, is_literal, parts, root, width};
use crate::analysis::Rewriting;
use crate::edit::Patch;
use crate::hlsl::Dialect;
use crate::hlsl::program::{Role, Symbol};
use crate::hlsl::shader::{Shader, access_path, statement_of};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;
use crate::hlsl::validity::{Direction, integer};

fn hoisted(shader: &Shader<'_>, value: Node<'_>, stem: &str, names: &Names) -> Option<Rewriting> {
    let is_inner =
        value.is_value() && !value.parent_is(Kind::Initializer) && !value.parent_is(Kind::Effect);
    let kind = exact_type(shader, value).filter(|kind| {
        is_inner && kind.is_nameable() && is_only_read(shader, value) && is_pure(shader, value)
    })?;
    let statement = hoisting_point(shader, value)?;
    let name = names.fresh(stem);
    inserting(
        statement,
        vec![Code::declaration(shader, &kind, &name, &Code::of(value))],
        vec![Code::text(name).at(value)],
    )
}

/// `f(b[i].xy);` becomes `float4 loaded = b[i]; f(loaded.xy);`.
pub(super) fn load_temporary(
    shader: &Shader<'_>,
    path: Node<'_>,
    names: &Names,
) -> Option<Rewriting> {
    let is_part_of_number = |node: Node<'_>| {
        matches!(node.kind(), Kind::Member | Kind::Index)
            && node.child(0).is_some_and(|whole| shader.type_of(whole).components().is_some())
    };
    let is_whole = access_path(path) == path
        || path.position() == 0 && path.parent().is_some_and(is_part_of_number);
    let is_load =
        root(shader, path).is_some() && !is_private(shader, path) && !path.is(Kind::Parenthesis);
    hoisted(
        shader,
        Some(path).filter(|path| is_load && is_whole && !is_part_of_number(*path))?,
        "loaded",
        names,
    )
}

/// `f(a + b);` becomes `float temp = a + b; f(temp);`.
pub(super) fn temporary(shader: &Shader<'_>, value: Node<'_>, names: &Names) -> Option<Rewriting> {
    let is_computed =
        matches!(value.kind(), Kind::Call | Kind::Binary | Kind::Ternary | Kind::Cast)
            || value.is(Kind::Member) && access_path(value) == value && is_private(shader, value);
    hoisted(shader, Some(value).filter(|_| is_computed)?, "temp", names)
}

/// `f(b[i]);` becomes `float written; f(written); b[i] = written;`.
pub(super) fn output_temporary(
    shader: &Shader<'_>,
    call: Node<'_>,
    names: &Names,
) -> Option<Rewriting> {
    let statement =
        call.parent().filter(|parent| call.is(Kind::Call) && parent.is(Kind::Effect))?;
    // Overloads may differ in which parameters are outputs.
    (!is_own_call(shader, call) || definition(shader, call).is_some()).then_some(())?;
    let outputs: Vec<Node<'_>> = call
        .operands()
        .filter(|operand| Direction::of_argument(shader, *operand) != Direction::In)
        .collect();
    let is_fixed = |part: Node<'_>| {
        let is_constant = |index: Node<'_>| {
            is_steady_index(shader, index)
                && !outputs.iter().any(|output| mentions(shader, index, *output))
        };
        !part.is(Kind::Index) || part.child(1).is_some_and(is_constant)
    };
    let (mut before, mut patches, mut after) = (Vec::new(), Vec::new(), Vec::new());
    for output in outputs.iter().filter(|output| {
        !output.is(Kind::Name) && Direction::of_argument(shader, **output) == Direction::Out
    }) {
        let kind = exact_type(shader, *output)
            .filter(|kind| kind.is_nameable() && parts(*output).all(is_fixed))?;
        let name = names.fresh("written");
        before.push(Code::text(format!("{} {name};", declared_as(shader, &kind))));
        after.push(Code::tight(&format!("$0 = {name};"), &[&Code::of(*output)]));
        patches.push(Code::text(name).at(*output));
    }
    let is_changed = !patches.is_empty();
    replacing_statement(
        statement,
        [before, vec![Code::patched(statement, patches)], after].concat(),
    )
    .filter(|_| is_changed)
}

/// The only declarator of a declaration, and its variable.
fn sole_variable<'a, 't>(shader: &'a Shader<'t>, declarator: Node<'_>) -> Option<&'a Symbol<'t>> {
    let declaration = declarator
        .parent()
        .filter(|parent| declarator.is(Kind::Declarator) && parent.is(Kind::Declaration))?;
    let is_sole = declaration.find_all(Kind::Declarator).count() == 1
        && crate::hlsl::rewrite::defined_type(declaration).is_none();
    shader
        .symbol(declarator)
        .filter(|symbol| is_sole && symbol.role.is_variable() && symbol.mentions.is_empty())
}

/// A rewriting that has looked at every use of a symbol.
pub(super) fn of_all_uses(
    shader: &Shader<'_>,
    symbol: &Symbol<'_>,
    patches: Vec<Patch>,
) -> Option<Rewriting> {
    let rewriting = of_patches(patches);
    let declared = shader.declaration(symbol);
    Some(match declared.enclosing(Kind::Function) {
        Some(function) => Rewriting { relies_on: vec![function.span()], ..rewriting },
        None => Rewriting {
            global: Some((symbol.name.to_owned(), symbol.uses.len() + symbol.declarations.len())),
            ..rewriting
        },
    })
}

pub(super) fn removal(statement: Node<'_>) -> Patch {
    match statement.parent().is_some_and(|parent| parent.kind().is_sequence()) {
        true => Patch::delete(statement.span()),
        false => Patch::replace(statement.span(), "{}"),
    }
}

/// `Buffer<int> b = g; f(b[0]);` becomes `f(g[0]);`, also for resources in a local array or struct.
pub(super) fn forward(shader: &Shader<'_>, name: Node<'_>, _: &Names) -> Option<Rewriting> {
    let declarator = shader.declaration(
        shader.symbol(name).filter(|_| matches!(name.kind(), Kind::Name | Kind::Declarator))?,
    );
    let (symbol, declaration) = (sole_variable(shader, declarator)?, declarator.parent()?);
    (symbol.role == Role::Local && !declaration.has_modifier("static")
        || symbol.role == Role::Global && declaration.has_modifier("static"))
    .then_some(())?;
    (!is_qualified(declaration)).then_some(())?;
    // The shortest path from each use that is a resource.
    let handle = |name| {
        let paths = Vec::from_iter(parts(access_path(name)));
        let found = paths.into_iter().rfind(|path| matches!(shader.type_of(*path), Type::Object(resource, _) if !resource.contains("Query")))?;
        parts(found)
            .all(|part| {
                !part.is(Kind::Index) || part.child(1).is_some_and(|index| index.is(Kind::Literal))
            })
            .then_some(found)
    };
    let (mut writes, mut reads) = (Vec::new(), Vec::new());
    for path in shader.uses(symbol).map(handle).collect::<Option<Vec<_>>>()? {
        match path.parent().filter(|parent| parent.is(Kind::Assignment) && path.position() == 0) {
            Some(write) if symbol.role == Role::Local => writes.push((
                path,
                write.parent().filter(|parent| parent.is(Kind::Effect))?,
                write.child(1)?,
            )),
            _ if !changes(shader, path) => reads.push(path),
            _ => return None,
        }
    }
    let key = |path: Node<'_>| {
        Vec::from_iter(parts(path).map(|part| {
            part.child(1)
                .filter(|_| part.is(Kind::Index))
                .map_or(Ok(part.key().to_owned()), |index| Err(integer(shader, index)))
        }))
    };
    let initial = declarator.find(Kind::Initializer).and_then(|initializer| initializer.child(0));
    let source = |read: Node<'_>| {
        let own = || writes.iter().filter(|(path, ..)| key(*path) == key(read));
        let is_repeated = |write: Node<'_>| {
            read.ancestors().any(|outer| {
                matches!(outer.kind(), Kind::For | Kind::While | Kind::Do)
                    && outer.contains(write)
                    && !outer.contains(declarator)
            })
        };
        let value = match own()
            .filter(|(_, write, _)| write.span().end <= read.span().start)
            .max_by_key(|(_, write, _)| write.span().start)
        {
            Some(&(_, write, value)) => write
                .parent()
                .is_some_and(|block| block.is(Kind::Block) && block.contains(read))
                .then_some(value),
            None if read.is(Kind::Name) => initial,
            None if read.is(Kind::Index) && read.child(0)?.is(Kind::Name) => initial
                .filter(|list| list.is(Kind::List))?
                .child(integer(shader, read.child(1)?)?.try_into().ok()?),
            None => None,
        };
        let is_steady = |name: Node<'_>| {
            let Some(used) = shader.symbol(name).filter(|used| used.role.is_variable()) else {
                return shader.symbol(name).is_none();
            };
            let is_hidden = read.enclosing(Kind::Function).is_some_and(|function| {
                function.subtree().any(|node| {
                    node.is(Kind::Declarator)
                        && node.key() == used.name
                        && node != shader.declaration(used)
                })
            });
            let is_memory = parts(access_path(name)).skip(1).any(|part| matches!(shader.type_of(part), Type::Object(resource, _) if resource.starts_with("RW")));
            used.name != symbol.name
                && !is_hidden
                && !is_memory
                && shader.is_visible(used, read)
                && !shader.uses(used).any(|name| changes(shader, name))
        };
        let value = value.filter(|value| {
            is_pure(shader, *value)
                && value.subtree().filter(|node| node.is(Kind::Name)).all(is_steady)
        })?;
        let is_in_switch = read
            .enclosing(Kind::Switch)
            .is_some_and(|switch| own().any(|(_, write, _)| switch.contains(*write)));
        (!is_in_switch
            && !own()
                .any(|(_, write, _)| is_repeated(*write) && read.span().end <= write.span().start))
        .then(|| Code::of(value).at(read))
    };
    let mut patches: Vec<Patch> = reads
        .iter()
        .map(|read| source(*read))
        .collect::<Option<_>>()
        .filter(|_| !reads.is_empty())?;
    writes
        .iter()
        .map(|(.., value)| *value)
        .chain(initial)
        .all(|value| is_pure(shader, value))
        .then_some(())?;
    patches.extend(writes.iter().map(|(_, write, _)| *write).chain([declaration]).map(removal));
    let paths = reads.iter().copied().chain(writes.iter().map(|(path, ..)| *path));
    let indices =
        paths.flat_map(parts).filter(|part| part.is(Kind::Index)).filter_map(|part| part.child(1));
    let literals = indices.map(|index| index.span().start).collect();
    Some(Rewriting { literals, ..of_all_uses(shader, symbol, patches)? })
}

/// `float2x3 m;` becomes `float3 m[2];`, and `float2 v;` becomes `float v[2];`, if they are written by parts.
pub(super) fn array(shader: &Shader<'_>, name: Node<'_>, _: &Names) -> Option<Rewriting> {
    let declarator = shader.declaration(
        shader.symbol(name).filter(|_| matches!(name.kind(), Kind::Name | Kind::Declarator))?,
    );
    let (symbol, declaration, dialect) =
        (sole_variable(shader, declarator)?, declarator.parent()?, shader.dialect());
    let is_own = symbol.role == Role::Local
        || ["groupshared", "static"].iter().any(|word| declaration.has_modifier(word))
        || dialect == Dialect::Glsl && declaration.has_modifier("shared");
    let has_order = ["row_major", "column_major"].iter().any(|word| declaration.has_modifier(word));
    let kind = declared_type(shader, declarator).filter(|_| {
        is_own && !has_order && declarator.children().len() == 0 && symbol.role != Role::Field
    })?;
    let count = match kind {
        Type::Numeric { rows: rows @ 2.., columns: 2.., .. } => usize::from(rows),
        _ => width(&kind)?,
    };
    let element = |index: usize| Code::text(format!("{}[{index}]", symbol.name));
    let mut patches = vec![
        Patch::replace(declaration.find(Kind::Type)?.span(), dialect.spell(&kind.element())),
        Patch::insert(declarator.span().end, format!("[{count}]")),
    ];
    let is_indexed = |name: &Node<'_>| name.parent_is(Kind::Index) && name.position() == 0;
    for name in shader.uses(symbol).filter(|name| !is_indexed(name)) {
        let parent = name.parent()?;
        let letter = COMPONENTS.iter().position(|letter| {
            parent.is(Kind::Member) && parent.key() == *letter && width(&kind).is_some()
        });
        let is_spread = parent.is(Kind::Assignment)
            && parent.operator() == "="
            && name.position() == 0
            && parent.child(1).is_some_and(|value| {
                let is_scalar = is_literal(value)
                    || exact_type(shader, value).is_some_and(|kind| kind.is_scalar());
                is_scalar && is_pure(shader, value) && !mentions(shader, value, name)
            });
        match letter {
            Some(index) => patches.push(element(index).at(parent)),
            None if is_only_read(shader, name) => {
                patches.push(Code::call(&dialect.spell(&kind), (0..count).map(element)).at(name))
            }
            None if is_spread => {
                let store = |index| {
                    Code::tight(
                        "$0 = $1;",
                        &[&element(index), &Code::of(parent.child(1).unwrap_or(parent))],
                    )
                };
                patches.extend(
                    replacing_statement(
                        parent.parent().filter(|outer| outer.is(Kind::Effect))?,
                        (0..count).map(store).collect(),
                    )?
                    .patches,
                );
            }
            None => return None,
        }
    }
    of_all_uses(shader, symbol, patches)
        .filter(|_| shader.uses(symbol).any(|name| is_indexed(&name)))
}

/// Renames a local variable, a parameter or a function that has the name of something else.
pub(super) fn rename(shader: &Shader<'_>, name: Node<'_>, names: &Names) -> Option<Rewriting> {
    let symbol = shader.symbol(name).filter(|symbol| {
        matches!(name.kind(), Kind::Name | Kind::Declarator | Kind::Function)
            && symbol.mentions.is_empty()
    })?;
    let declared = shader.declaration(symbol);
    // The names of an entry point and of its parameters are a part of the shader's interface.
    let owner =
        if declared.is(Kind::Function) { declared } else { declared.enclosing(Kind::Function)? };
    let is_free = match symbol.role {
        Role::Local => true,
        Role::Parameter => !may_be_entry(shader, owner),
        Role::Function => {
            !may_be_entry(shader, owner)
                && owner.parent_is(Kind::Root)
                && !shader.dialect().is_intrinsic(symbol.name, None)
        }
        _ => false,
    };
    let is_outer = |other: &Symbol<'_>| {
        other.name == symbol.name
            && !std::ptr::eq(other, symbol)
            && (!matches!(other.role, Role::Local | Role::Parameter)
                || owner.contains(shader.declaration(other)))
    };
    (is_free && (shader.dialect().is_builtin(symbol.name) || shader.symbols.iter().any(is_outer)))
        .then_some(())?;
    let new = names.fresh(&format!("{}_", symbol.name));
    let all = symbol.declarations.iter().chain(&symbol.uses).map(|&id| shader.tree.node(id));
    of_all_uses(
        shader,
        symbol,
        all.map(|node| Patch::replace(node.key_span(), new.as_str())).collect(),
    )
}

/// Whether a declaration has a semantic, or names a type that has one.
fn has_semantic(shader: &Shader<'_>, declaration: Node<'_>) -> bool {
    let mut pending = vec![declaration];
    let mut next = 0;
    while let Some(&node) = pending.get(next) {
        if node.subtree().any(|inner| inner.is(Kind::Annotation)) {
            return true;
        }
        let is_in_signature = |name: &Node<'_>| {
            name.is(Kind::Name)
                && name.parent_is(Kind::Type)
                && name.enclosing(Kind::Block).is_none()
        };
        let types = node
            .subtree()
            .filter(is_in_signature)
            .filter_map(|name| statement_of(shader.declaration(shader.symbol(name)?)));
        for named in types {
            if !pending.contains(&named) {
                pending.push(named);
            }
        }
        next += 1;
    }
    false
}

/// Whether this command or another may start at a function.
fn may_be_entry(shader: &Shader<'_>, function: Node<'_>) -> bool {
    let is_marked = has_semantic(shader, function) || function.find(Kind::Attribute).is_some();
    shader.is_entry(function)
        || is_marked
        || ["export", "public"].iter().any(|word| function.has_modifier(word))
}

/// Removes a function that nothing calls, or a variable of the shader's own that nothing uses.
pub(super) fn dead_code(shader: &Shader<'_>, node: Node<'_>, _: &Names) -> Option<Rewriting> {
    let symbol = shader
        .symbol(node)
        .filter(|symbol| symbol.uses.is_empty() && symbol.mentions.is_empty())?;
    if node.is(Kind::Function) {
        let is_dead = node.parent_is(Kind::Root)
            && !may_be_entry(shader, node)
            && !node.key().starts_with("operator");
        let all = symbol.declarations.iter().map(|&id| removal(shader.tree.node(id)));
        return of_all_uses(shader, symbol, all.collect()).filter(|_| is_dead);
    }
    let declaration = statement_of(node).filter(|_| sole_variable(shader, node).is_some())?;
    let is_own = symbol.role == Role::Local
        || symbol.role == Role::Global
            && ["static", "groupshared"].iter().any(|word| declaration.has_modifier(word));
    of_all_uses(shader, symbol, vec![removal(declaration)])
        .filter(|_| is_own && is_pure(shader, node) && !declaration.parent_is(Kind::ForClause))
}
