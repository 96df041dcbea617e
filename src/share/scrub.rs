//! Takes the machine out of a text that a compiler or git wrote: paths, addresses, user and host.

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use regex::{Captures, Regex};

/// Accounts and hosts that name nobody, and that a log may use as ordinary words.
const ANONYMOUS: [&str; 7] = ["root", "user", "build", "test", "runner", "local", "localhost"];

/// The user and the machine that this runs on.
pub(super) struct Machine {
    pub names: Vec<String>,
}

impl Machine {
    pub fn current() -> Self {
        let variables = ["USER", "USERNAME", "LOGNAME", "HOSTNAME", "COMPUTERNAME", "USERDOMAIN"];
        let files = ["/proc/sys/kernel/hostname", "/etc/hostname"];
        let home = env::home_dir().and_then(|home| Some(home.file_name()?.to_str()?.to_owned()));
        let names = (variables.iter().filter_map(|name| env::var(name).ok()))
            .chain(files.iter().filter_map(|path| fs::read_to_string(Path::new(path)).ok()))
            .chain(home);
        Machine::named(names)
    }

    fn named(names: impl Iterator<Item = String>) -> Self {
        // A host goes by its first label too.
        let mut names: Vec<String> = names
            .flat_map(|name| {
                [name.trim(), name.trim().split('.').next().unwrap_or("")].map(String::from)
            })
            .filter(|name| name.len() > 2 && !ANONYMOUS.contains(&name.to_lowercase().as_str()))
            .collect();
        names.sort_by(|a, b| (b.len(), a).cmp(&(a.len(), b)));
        names.dedup();
        Machine { names }
    }

    pub fn scrub(&self, text: &str) -> String {
        let text = PLACE.replace_all(text, |found: &Captures| {
            if let Some(path) = found.name("path") {
                format!("{}{}", &found["before"], file_name(path.as_str()))
            } else if PUBLIC_SITE.is_match(&found[0]) {
                found[0].to_owned()
            } else {
                "<address>".to_owned()
            }
        });
        // A pointer differs from run to run, and so tells a reader nothing.
        let pointer = oracles::pattern!(r"(^|[^+\w])0x0*[1-9a-fA-F][0-9a-fA-F]{8,11}\b");
        let text = pointer.replace_all(&text, "$1<address>");
        if self.names.is_empty() {
            return text.into_owned();
        }
        let names: Vec<String> = self.names.iter().map(|name| regex::escape(name)).collect();
        let names = Regex::new(&format!(r"(?i)\b(?:{})\b", names.join("|")));
        names.expect("escaped names are a pattern").replace_all(&text, super::MASK).into_owned()
    }
}

/// A URL, a mail or ssh address, or a path. The folders of an absolute path may hold spaces.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    let part = r#"[^\s/\\'"`<>()\[\]:,;|=*]"#;
    let folder = format!(r"{part}+(?: (?:[[^-]&&{part}]{part}*|\(x86\)))*[/\\]+");
    let absolute = format!(r"(?:[A-Za-z]:|~|\.\.?)?[/\\]+(?:{folder})+{part}*");
    let relative = format!(r"(?:{part}+[/\\])+{part}+\.[A-Za-z]\w*");
    let before = r#"^|[\s'"`(\[<=,:]-[A-Za-z]+|[\s'"`(\[<=,:]"#;
    Regex::new(&format!(
        r#"(?m)\b[a-z][a-z+]*://[^\s'"`<>)]+|[\w.+-]+@[A-Za-z][\w-]*\.[A-Za-z][\w.-]*(?::[\w/.~-]+)?|(?<before>{before})(?<path>{absolute}|{relative})"#
    ))
    .expect("the pattern is well formed")
});

static PUBLIC_SITE: LazyLock<Regex> = LazyLock::new(|| {
    let owners = "llvm|microsoft/DirectXShaderCompiler|KhronosGroup|shader-slang|conda-forge";
    Regex::new(&format!(r"(?i)^(?:https://|git@)github\.com[/:](?:{owners})(?:[/.]|$)"))
        .expect("the pattern is well formed")
});

/// A file's name says where in the compiler something happened. A folder's name helps no one.
fn file_name(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or("");
    let has_extension = name.trim_matches('.').contains('.');
    if has_extension { name } else { "<path>" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_of_a_place_only_what_helps_the_reader() {
        let machine =
            Machine::named(["ada", "kiln.example.org\n", "root"].map(String::from).into_iter());
        for (log, clean) in [
            ("cc: /home/a b/llvm/lib/Value.cpp:12: failed", "cc: Value.cpp:12: failed"),
            (r"file C:\Program Files (x86)\Orca\Sema.cpp, line 3", "file Sema.cpp, line 3"),
            (r"at \\server\share\orca\x.h", "at x.h"),
            ("/opt/orca/llc -I/srv/orca -o ../orca/a.s", "<path> -I<path> -o a.s"),
            ("(/opt/orca/libLLVM.so.22+0x1f) orca/lib/A.cpp", "(libLLVM.so.22+0x1f) A.cpp"),
            ("1.0 (https://me:key@git.example.org/llvm 58ff)", "1.0 (<address> 58ff)"),
            (
                "(git@git.example.org:orca/llvm.git) by <a@example.org>",
                "(<address>) by <<address>>",
            ),
            ("Ada on kiln, kiln.example.org: adapt", "<private> on <private>, <private>: adapt"),
        ] {
            assert_eq!(machine.scrub(log), clean);
        }
        for untouched in [
            "report to https://github.com/llvm/llvm-project/issues/ and include",
            "root signature: a / b, x/y, load/store // note",
            "call @llvm.dx.handle(ptr @g0) in memcpy@GLIBC_2.2.5",
        ] {
            assert_eq!(machine.scrub(untouched), untouched);
        }
    }
}
