//! Finds the other tools of one build of LLVM.

use std::path::Path;

use oracles::process::find;

/// A tool in the folder of `program`, perhaps with the same version suffix, as in `llc-22`.
pub(super) fn beside(program: &Path, tool: &str) -> Option<String> {
    let real = program.canonicalize().ok()?;
    let name = real.file_name()?.to_string_lossy();
    let suffix = name.rfind('-').map(|at| &name[at..]);
    let suffix =
        suffix.filter(|suffix| suffix.contains(|c: char| c.is_ascii_digit())).unwrap_or("");
    let names = [format!("./{tool}{suffix}"), format!("./{tool}")];
    names.iter().find_map(|name| find(name, real.parent()?)).map(|path| path.display().to_string())
}
