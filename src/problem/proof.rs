//! A pass needs proof, and an ordinary error needs its message. Any other run is undecided.

use oracles::run::{Doubt, Outcome, Run};
use oracles::signature;

/// Why a run that shows no failure says nothing of its shader.
pub(crate) fn doubt(run: &Run) -> Option<Doubt> {
    let has_error = || signature::compile_error(&run.log).is_some();
    match run.outcome {
        Outcome::Compiled => run.doubt.clone(),
        Outcome::Rejected if !has_error() => run
            .doubt
            .clone()
            .or_else(|| unexplained_line(&run.log).is_none().then_some(Doubt::Silent(run.ending))),
        Outcome::Rejected | Outcome::Failed(_) => None,
    }
}

/// The first line that a compile which went well would not have printed.
pub(crate) fn unexplained_line(log: &str) -> Option<String> {
    let harmless = oracles::pattern!(
        r"(?ix) ^\s*$ | (?:^|:\s*)(?:warning|note|remark)\b[^:]{0,12}: | ^\s*\d*\s*\|
            | ^[\s~]*\^[\s~^]*$ | ^\s*-->\ | ^In\ file\ included\ from\ | ^\d+\ warnings?\ generated
            | ^(?:compil\w+|build|validation)(?:\ \w+){0,2}\ (?:succeeded|successful)
            | ^exit\ (?:status|code):?\ 0\s*$"
    );
    let log = signature::plain(log);
    let lines: Vec<&str> = log.lines().collect();
    let is_harmless = |at: &usize| {
        let line = lines[*at];
        // glslang prints the name of its input, and DXC quotes a line above a caret.
        let is_file_name =
            !line.trim().contains(' ') && oracles::extension::is_compiler_input(line.trim());
        let is_quoted =
            lines.get(at + 1).is_some_and(|it| it.trim_matches([' ', '\t', '~']) == "^");
        is_file_name || is_quoted || harmless.is_match(line)
    };
    (0..lines.len())
        .find(|at| !is_harmless(at))
        .map(|at| lines[at].trim().chars().take(200).collect())
}
