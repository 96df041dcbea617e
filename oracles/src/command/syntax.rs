//! The tools that we know, and for each the flags that have a role or take a value.
//!
//! To add a compiler: a `Tool`, its name in `Tool::recognise`, and a table in `Tool::flags`.
//! A flag that no table lists still works: words that follow it, other than the input, are
//! taken as its values.

use serde::{Deserialize, Serialize};

use super::Role::{self, Define, Entry, IncludeDir, Mode, Other, Output, Profile};
use Takes::{Attached, Nothing, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    /// `shaderbug compile`.
    Embedded,
    /// Also `clang --driver-mode=dxc`.
    ClangDxc,
    ClangCc1,
    /// clang's ordinary driver.
    Clang,
    Dxc,
    Glslang,
    Glslc,
    Slangc,
    Llc,
    Opt,
    LlvmSpirv,
    SpirvOpt,
    SpirvVal,
    SpirvCross,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    Nothing,
    /// `-o X` or `-o=X`.
    Value,
    /// `-D X` or `-DX`.
    Attached,
}

/// Spellings separated by blanks, their role, and how they take a value.
pub(super) type Flags = &'static [(&'static str, Role, Takes)];

const DXC: Flags = &[
    ("compile", Mode, Nothing),
    ("--driver-mode", Mode, Value),
    ("-E --E", Entry, Attached),
    ("-T", Profile, Attached),
    ("-D", Define, Attached),
    ("-I", IncludeDir, Attached),
    ("-Fo -Fc -Fh -Fd -Fe -Fi -Fre -Frs -Fsh -MF -Po", Output, Attached),
    ("-Xclang -mllvm -HV -Vn -exports -setrootsignature -setprivate -include", Other, Value),
];

const CLANG: Flags = &[
    ("-cc1", Mode, Nothing),
    ("-x", Mode, Value),
    ("-hlsl-entry", Entry, Value),
    ("-D", Define, Attached),
    ("-I", IncludeDir, Attached),
    ("-o -MF -dependency-file -serialize-diagnostic-file -opt-record-file", Output, Value),
    ("-Xclang -mllvm -triple -target -main-file-name -include -MT -dumpdir", Other, Value),
];

const GLSLANG: Flags = &[
    // Alone, it means that the input is HLSL.
    ("-D", Other, Nothing),
    ("-D", Define, Attached),
    ("--D --define-macro", Define, Value),
    ("-e --entry-point --source-entrypoint --sep", Entry, Value),
    ("-S", Profile, Value),
    ("-I", IncludeDir, Attached),
    ("-o --depfile", Output, Value),
];

const GLSLC: Flags = &[
    ("-fentry-point", Entry, Value),
    ("-fshader-stage", Profile, Value),
    ("-D", Define, Attached),
    ("-I", IncludeDir, Attached),
    ("-o", Output, Attached),
    ("-MF", Output, Value),
    ("-x -MT -flimit-file", Other, Value),
];

const SLANGC: Flags = &[
    ("-entry", Entry, Value),
    ("-profile", Profile, Value),
    ("-D", Define, Attached),
    ("-I", IncludeDir, Attached),
    ("-o -depfile -reflection-json -dump-repro", Output, Value),
    ("-target -stage -lang -r -module-name", Other, Value),
];

const LLVM: Flags = &[("-o --o -pass-remarks-output --pass-remarks-output", Output, Value)];

const SPIRV_TOOLS: Flags = &[("-o", Output, Value), ("--target-env", Other, Value)];

const SPIRV_CROSS: Flags =
    &[("--entry", Entry, Value), ("--stage", Profile, Value), ("--output", Output, Value)];

/// What nearly every compiler means by these.
const COMMON: Flags = &[
    ("-D", Define, Attached),
    ("-I", IncludeDir, Attached),
    ("-o --output -Fo -Fc", Output, Value),
    ("-entry --entry --entry-point", Entry, Value),
];

impl Tool {
    /// `name` is the program's file name.
    pub(super) fn recognise(name: &str, args: &[String]) -> Tool {
        let name = name.to_ascii_lowercase();
        let name = name.trim_end_matches(".exe");
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || "-._".contains(c));
        let has = |wanted: &str| args.iter().any(|word| word == wanted);
        match name {
            "shaderbug" if args.first().is_some_and(|word| word == "compile") => Tool::Embedded,
            _ if has("-cc1") => Tool::ClangCc1,
            _ if has("--driver-mode=dxc") => Tool::ClangDxc,
            "clang-dxc" => Tool::ClangDxc,
            "clang" | "clang++" => Tool::Clang,
            "dxc" => Tool::Dxc,
            "glslang" | "glslangvalidator" => Tool::Glslang,
            "glslc" => Tool::Glslc,
            "slangc" => Tool::Slangc,
            "llc" => Tool::Llc,
            "opt" => Tool::Opt,
            "llvm-spirv" => Tool::LlvmSpirv,
            "spirv-opt" => Tool::SpirvOpt,
            "spirv-val" => Tool::SpirvVal,
            "spirv-cross" => Tool::SpirvCross,
            _ => Tool::Unknown,
        }
    }

    pub fn is_clang(self) -> bool {
        matches!(self, Tool::ClangDxc | Tool::ClangCc1 | Tool::Clang)
    }

    /// Whether it may write a file that its command line does not name.
    pub(crate) fn has_default_output(self) -> bool {
        use Tool::{Clang, ClangCc1, Glslang, Glslc, Llc, LlvmSpirv};
        matches!(self, Clang | ClangCc1 | Glslang | Glslc | Llc | LlvmSpirv)
    }

    /// Its flags, and whether they may start with a slash.
    pub(super) fn flags(self, args: &[String]) -> (Flags, bool) {
        match self {
            Tool::Embedded | Tool::ClangDxc | Tool::Dxc => (DXC, true),
            Tool::ClangCc1 | Tool::Clang => (CLANG, false),
            Tool::Glslang => (GLSLANG, false),
            Tool::Glslc => (GLSLC, false),
            Tool::Slangc => (SLANGC, false),
            Tool::Llc | Tool::Opt | Tool::LlvmSpirv => (LLVM, false),
            Tool::SpirvOpt | Tool::SpirvVal => (SPIRV_TOOLS, false),
            Tool::SpirvCross => (SPIRV_CROSS, false),
            Tool::Unknown if has_dxc_profile(args) => (DXC, true),
            Tool::Unknown => (COMMON, false),
        }
    }
}

/// fxc, consoles' compilers and wrappers give themselves away with `-T cs_6_0`.
fn has_dxc_profile(args: &[String]) -> bool {
    let is_profile = |word: &str| {
        let parts: Vec<&str> = word.split('_').collect();
        parts.len() == 3 && parts[1].parse::<u8>().is_ok()
    };
    args.iter().enumerate().any(|(at, word)| {
        match word.strip_prefix("-T").or(word.strip_prefix("/T")) {
            Some("") => args.get(at + 1).is_some_and(|next| is_profile(next)),
            Some(rest) => is_profile(rest),
            None => false,
        }
    })
}
