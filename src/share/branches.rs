//! Which branches of `#if` a shader takes, and the macros of its compiler that decide that.

use std::collections::BTreeSet;

use anyhow::Result;
use oracles::compiler::is_predefined_by_any;
use reducers::edit::Patch;
use reducers::preprocess::{self, Condition};

use crate::case::{Case, Format, Layout};
use crate::problem::Problem;

/// The macros that a shader tests and its command does not define, but its compiler does or may.
#[derive(Clone, Default)]
pub(crate) struct Predefined(pub BTreeSet<String>);

impl Predefined {
    /// Asks the compiler. `case` has its macros kept.
    pub(crate) fn found(case: &Case, problem: &Problem) -> Result<Predefined> {
        let names: Vec<String> = undefined(case).into_iter().collect();
        let is_any = |names: &[String]| {
            anyhow::Ok(!names.is_empty() && !problem.confirms(&trapped(case, "ifdef", names))?)
        };
        // The command may also behave differently for a reason that is not the traps.
        let mut pending =
            Vec::from_iter((is_any(&names)? && problem.confirms(case)?).then_some(&names[..]));
        let mut found = BTreeSet::new();
        while let Some(group) = pending.pop() {
            if let [name] = group {
                found.insert(name.clone());
                continue;
            }
            for half in <[_; 2]>::from(group.split_at(group.len() / 2)) {
                pending.extend(is_any(half)?.then_some(half));
            }
        }
        Ok(Predefined(found))
    }

    /// Goes by what is known of a compiler that may not run. The embedded one stands for any.
    pub(crate) fn suspected(case: &Case) -> Predefined {
        let (compiler, unsettled) = (case.command.compiler(), case.command.unsettled_macros());
        let is_own = |name: &String| case.text().contains(&format!("define {name}"));
        let is_suspect = |name: &String| {
            unsettled.contains(name)
                || name.starts_with("__has_")
                // GLSL has a macro for each extension of the compiler. `#version` decides `GL_ES`.
                || case.format == Format::Glsl && name.starts_with("GL_") && name != "GL_ES"
                || compiler.is_embedded() && is_predefined_by_any(name)
                // C reserves these names for compilers, and no shader is C++.
                || !compiler.is_known() && name.starts_with("__") && name != "__cplusplus" && !is_own(name)
        };
        Predefined(undefined(case).into_iter().filter(is_suspect).collect())
    }

    /// Whether the compiler of a case that has its macros kept still defines them all.
    pub(super) fn hold_for(&self, case: &Case, problem: &Problem) -> Result<bool> {
        let names: Vec<String> = self.0.iter().cloned().collect();
        Ok(names.is_empty() || problem.confirms(&trapped(case, "ifndef", &names))?)
    }

    /// What must stay equal for a case to take the same branches: the answer of each condition,
    /// and the numbers of those that only the compiler can answer.
    pub(super) fn branches(&self, case: &Case) -> Vec<(bool, Vec<String>)> {
        let branch = |Condition { holds, undefined, numbers }| {
            let is_open = undefined.iter().any(|name| self.0.contains(name));
            (holds, if is_open { numbers } else { Vec::new() })
        };
        conditions(case).into_iter().map(branch).collect()
    }
}

fn conditions(case: &Case) -> Vec<Condition> {
    if case.layout == Layout::Expanded {
        return Vec::new();
    }
    preprocess::conditions(case.text(), &case.command.all_defines()).unwrap_or_default()
}

fn undefined(case: &Case) -> BTreeSet<String> {
    conditions(case).into_iter().flat_map(|condition| condition.undefined).collect()
}

/// The case with an error at its start for each of `names` that passes `directive`.
fn trapped(case: &Case, directive: &str, names: &[String]) -> Case {
    let traps = names.iter().map(|name| format!("\n#{directive} {name}\n#error\n#endif\n"));
    // GLSL's `#version` must come first.
    let text = case.text();
    let version = text.find("#version").and_then(|at| Some(at + text[at..].find('\n')?));
    case.with(
        case.document.apply([&Patch::insert(version.unwrap_or(0), traps.collect::<String>())]),
    )
}
