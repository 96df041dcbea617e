//! Wine, shaderbug.exe, and the Windows programs that the tests run.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use crate::common::{Ran, SHADERBUG, Scratch, repository};

pub const OLD: &str = "1.8.2407";
pub const NEW: &str = "1.9.2602";

/// Which build of shaderbug runs a Windows compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// shaderbug.exe, under Wine.
    Windows,
    /// The Linux binary, with `wine` in front of the compiler.
    Linux,
}

pub const HOSTS: [Host; 2] = [Host::Windows, Host::Linux];

impl Host {
    /// Runs `shaderbug ARGUMENTS -- COMPILER`. The arguments are split at blanks, and the
    /// compiler's command is passed as one string.
    pub fn run(self, scratch: &Scratch, arguments: &str, compiler: &str) -> Ran {
        self.run_as_written(scratch, arguments, &format!("{}{compiler}", self.launcher()))
    }

    /// As `run`, for a command that has its launcher already.
    pub fn run_as_written(self, scratch: &Scratch, arguments: &str, compiler: &str) -> Ran {
        let mut shaderbug = match self {
            Host::Windows => shaderbug_exe(scratch),
            Host::Linux => command(scratch, SHADERBUG),
        };
        Ran::of(shaderbug.args(arguments.split(' ')).args(["--", compiler]))
    }

    pub fn launcher(self) -> &'static str {
        if self == Host::Linux { "wine " } else { "" }
    }
}

struct Setup {
    tools: PathBuf,
    programs: PathBuf,
    shaderbug: PathBuf,
}

/// Builds shaderbug.exe and the C programs, and starts Wine.
static SETUP: LazyLock<Setup> = LazyLock::new(|| {
    let script = |name: &str| {
        let mut command = Command::new(repository().join("scripts").join(name));
        command.current_dir(repository());
        command
    };
    let tools = PathBuf::from(Ran::of(&mut script("install-windows-tools")).exits(0).stdout.trim());
    Ran::of(script("cargo-windows").arg("build")).exits(0);
    let programs = Path::new(env!("CARGO_TARGET_TMPDIR")).to_owned();
    for (name, flags) in [("dxc", &["-municode", "-lole32"][..]), ("faulty", &["-g"])] {
        let mut gcc = Command::new("x86_64-w64-mingw32-gcc");
        gcc.arg(repository().join(format!("tests/windows/{name}.c"))).args(flags);
        Ran::of(gcc.arg("-o").arg(programs.join(format!("{name}.exe")))).exits(0);
    }
    // Else the first test would start Wine's services, and wait for them to close its pipes.
    let mut start = Command::new("sh");
    start
        .args(["-c", "wineserver --persistent=60; wineboot"])
        .env("WINEPREFIX", tools.join("wine"));
    assert!(start.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
    let shaderbug = programs.with_file_name("x86_64-pc-windows-gnu/debug/shaderbug.exe");
    Setup { tools, programs, shaderbug }
});

/// A folder with faulty.exe in it, and each release of DXC in a folder named after its version.
pub fn scratch() -> Scratch {
    let scratch = Scratch::new();
    fs::copy(SETUP.programs.join("faulty.exe"), scratch.path("faulty.exe")).unwrap();
    for version in [OLD, NEW] {
        let folder = scratch.path(version);
        fs::create_dir(&folder).unwrap();
        fs::copy(SETUP.programs.join("dxc.exe"), folder.join("dxc.exe")).unwrap();
        for library in ["dxcompiler.dll", "dxil.dll"] {
            let installed = SETUP.tools.join(format!("dxc-{version}/{library}"));
            std::os::unix::fs::symlink(installed, folder.join(library)).unwrap();
        }
    }
    scratch
}

/// A Linux program that finds the tests' Wine.
pub fn command(scratch: &Scratch, program: &str) -> Command {
    let mut command = scratch.command(program);
    command.env("WINEPREFIX", SETUP.tools.join("wine")).env("WINEDEBUG", "-all");
    // Debian's Wine looks for its server there.
    command.env("TMPDIR", env::temp_dir());
    command
}

pub fn path_of_shaderbug_exe() -> &'static Path {
    &SETUP.shaderbug
}

pub fn shaderbug_exe(scratch: &Scratch) -> Command {
    let mut wine = command(scratch, "wine");
    // Unlike Windows, Wine does not pass on the error mode that keeps its crash dialog shut.
    wine.env("WINEDLLOVERRIDES", "winedbg.exe=d").arg(&SETUP.shaderbug);
    wine
}

/// A Linux path as Windows programs see it under Wine.
pub fn on_drive(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}
