//! What the tests share: scratch folders, running the program, and finding the test compilers.

#![allow(dead_code, reason = "each of the two test programs uses a part")]

pub mod corpus;
pub mod docs;
pub mod history;
pub mod validation;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use self::validation::Validation;

pub const SHADERBUG: &str = env!("CARGO_BIN_EXE_shaderbug");

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// The embedded compiler fails an assertion on this.
pub const ASSERTS: &str = "void main(uint lane : SV_GroupIndex) { int2x3 ends; ends = lane; }\n";
/// The embedded compiler makes invalid SPIR-V of this.
pub const INVALID: &str =
    "RWByteAddressBuffer bins;\nvoid main() { uint old; bins.InterlockedAdd(0, 1, old); }\n";
/// A script that is the embedded compiler, but gets one built-in wrong.
pub const WRONG_LERP: &str = "{ echo '#define lerp(a, b, t) ((b) + (t) * ((a) - (b)))'; cat \"$1\"; } >w.hlsl && shift && exec shaderbug compile w.hlsl \"$@\"";
pub const COMPILES: &str = "void main() {}\n";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A folder to work in, with a temporary folder of its own beside it.
pub struct Scratch {
    root: PathBuf,
    path: Vec<PathBuf>,
    env: Vec<(&'static str, String)>,
    /// Before `both`, which holds its pipe.
    validation: Option<Validation>,
    both: TempDir,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    pub fn new() -> Self {
        let both = tempfile::tempdir().unwrap();
        let root = both.path().canonicalize().unwrap().join("work");
        let mut path = vec![Path::new(SHADERBUG).parent().unwrap().to_owned()];
        path.extend(env::split_paths(&env::var_os("PATH").unwrap()));
        let scratch = Scratch { root, path, env: Vec::new(), validation: None, both };
        fs::create_dir(scratch.root()).and_then(|()| fs::create_dir(scratch.tmp())).unwrap();
        scratch
    }

    /// As `new`, with the test compilers on PATH.
    pub fn with_compilers() -> Self {
        Scratch::new().and_compilers()
    }

    /// Also with lavapipe as the one Vulkan device, under the validation layer.
    pub fn and_compilers(mut self) -> Self {
        self.path.insert(1, installed("bin").into());
        self.env.push(("VK_DRIVER_FILES", installed("drivers/lavapipe.json")));
        self.env.push(("LD_LIBRARY_PATH", ["drivers", "validation"].map(installed).join(":")));
        let validation = Validation::start(self.both.path());
        self.env.extend(validation.variables());
        self.validation = Some(validation);
        self
    }

    /// All that the validation layer has said. Without this call, any message fails the test.
    pub fn validation_messages(mut self) -> String {
        self.validation.take().expect("the compilers are on PATH").finish()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The `TMPDIR` of whatever runs here.
    pub fn tmp(&self) -> PathBuf {
        self.both.path().join("tmp")
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub fn write(&self, relative: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }

    /// Writes an executable shell script.
    pub fn script(&self, relative: impl AsRef<Path>, body: impl AsRef<str>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // If we wrote it, another test's fork could hold it open, and it would be "text file busy".
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
        Ran::of(self.command("sh").args(["-c", write]).arg(path).arg(body.as_ref())).exits(0);
    }

    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        match fs::read(self.path(&relative)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("cannot read {}: {error}", relative.as_ref().display()),
        }
    }

    #[track_caller]
    pub fn json(&self, relative: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap()
    }

    /// The names and texts of all the files under a folder, as one text.
    pub fn read_all(&self, relative: &str) -> String {
        let files = walkdir::WalkDir::new(self.path(relative)).sort_by_file_name();
        let files = files.into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file());
        files
            .map(|it| format!("{}:\n{}\n", it.file_name().display(), self.read(it.path())))
            .collect()
    }

    /// Copies the repository's `corpus/` here.
    pub fn copy_corpus(&self) {
        Ran::of(self.command("cp").arg("-R").arg(repository().join("corpus")).arg(".")).exits(0);
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_remove("COMPILER");
        command.envs(self.env.iter().cloned());
        command.env("TMPDIR", self.tmp()).env("PATH", env::join_paths(&self.path).unwrap());
        command
    }

    pub fn shaderbug(&self, args: &[&str]) -> Ran {
        Ran::of(self.command(SHADERBUG).args(args))
    }

    pub fn sh(&self, line: impl AsRef<str>) -> Ran {
        Ran::of(self.command("sh").args(["-c", line.as_ref()]))
    }
}

/// A folder with the corpus in it.
pub fn with_corpus(scratch: Scratch) -> Scratch {
    scratch.copy_corpus();
    scratch
}

/// Builds costly.c as `program`, with the faults that these words set off.
pub fn build_costly(scratch: &Scratch, program: &str, bugs: &str) {
    let source = repository().join("tests/common/costly.c");
    fs::create_dir_all(scratch.path(program).parent().unwrap()).unwrap();
    let mut build = scratch.command("gcc");
    Ran::of(build.arg(source).args(["-O1", "-o", program, &format!("-DBUGS=\"{bugs}\"")])).exits(0);
}

/// A pixel shader that calls each of these built-ins on a line of its own, from the third on.
pub fn shader_with(built_ins: &str) -> String {
    let call = |name: &str| match name {
        "pow" | "min" | "max" | "dot" => format!("  glow += {name}(shade, shade);\n"),
        "lit" => "  glow += lit(shade, shade, shade).x;\n".to_owned(),
        _ => format!("  glow += {name}(shade);\n"),
    };
    let calls = String::from_iter(built_ins.split(' ').map(call));
    format!(
        "float main(float shade : A) : SV_Target {{\n  float glow = 0;\n{calls}  return glow;\n}}\n"
    )
}

/// Fails if the text holds any of the words, in any case.
#[track_caller]
pub fn assert_lacks(text: &str, words: &str) {
    let lower = text.to_lowercase();
    let found: Vec<&str> =
        words.split(' ').filter(|it| lower.contains(&it.to_lowercase())).collect();
    assert!(found.is_empty(), "{found:?} in:\n{text}");
}

/// A program that has run to its end.
#[derive(Debug)]
pub struct Ran {
    /// -1 if a signal killed it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let status = output.status.code().unwrap_or(-1);
        Ran { status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Ran {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        let is_said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(is_said, "no {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error} in:\n{}\n{}", self.stdout, self.stderr),
        }
    }
}

/// The path of a program in the folder that `scripts/install-test-compilers` prints.
pub fn compiler(name: &str) -> String {
    installed(&format!("bin/{name}"))
}

/// clang 21, 22 or 23, among the tools of its own version.
pub fn clang_dxc(version: u32) -> String {
    installed(&format!("llvm-{version}/bin/clang-dxc"))
}

pub fn installed(relative: &str) -> String {
    let usual = || env::home_dir().unwrap().join(".cache/shaderbug/test-compilers");
    let path = env::var_os("SHADERBUG_TEST_COMPILERS").map_or_else(usual, PathBuf::from);
    let path = path.join(relative);
    assert!(path.exists(), "no {}: run scripts/install-test-compilers", path.display());
    path.display().to_string()
}

/// Waits for something that another process brings about.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
