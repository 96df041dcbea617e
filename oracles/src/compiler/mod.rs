//! All that we know of each compiler, as one record. The built-in records are in `built_in.toml`,
//! and users add their own in `shaderbug.toml`. Knows no particular command, and runs nothing.

mod languages;
mod macros;
mod purposes;
mod table;

use std::hash::{Hash, Hasher};

use serde::Deserialize;

use self::languages::LanguageRule;
use self::macros::MacroRule;
pub use self::purposes::Purpose;
pub use self::table::{add_users, is_predefined_by_any, recognise};
use crate::extension::Content;

/// docs/compilers.md describes the fields for users.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compiler {
    pub name: String,
    /// File names, without `.exe` and a version.
    pub programs: Vec<String>,
    /// The subcommand without which `programs` do not count.
    first_argument: Option<String>,
    /// Arguments that mean this compiler, whatever the program is called.
    pub recognised_by: Vec<String>,
    /// Flags that mean this compiler when given a profile, if no record claims the program.
    guessed_by: Vec<String>,
    /// A flag that is not listed still works: words after it, other than the input, are its values.
    pub flags: Vec<Flag>,
    /// The flags for each purpose, without their dashes and separated by blanks.
    purposes: std::collections::BTreeMap<Purpose, String>,
    /// The front end that this compiler shares with others, which therefore share its bugs.
    pub front_end: Option<String>,
    /// Whether `/E` means `-E`.
    pub slash_flags: bool,
    /// Flags that name the entry point in the source, and so overrule any other entry flag.
    pub source_entry_flags: Vec<String>,
    /// The flag of an output file that takes the diagnostics.
    pub log_flag: Option<String>,
    /// Words for every run, such as those that switch crash reports off.
    pub always_add: Vec<String>,
    /// Whether the compiler writes a file even if the command names none.
    pub has_default_output: bool,
    /// What the compiler takes an input for if the extension says nothing.
    pub input: Option<Content>,
    /// How arguments choose the language of a shader. The first rule that fits counts.
    languages: Vec<LanguageRule>,
    /// Whether the compiler compiles all the shaders that a command names into one program.
    pub links_inputs: bool,
    /// The extensions of other texts that the compiler reads with them, such as its limits.
    pub linked_extensions: Vec<String>,
    /// Whether the compiler follows Slang's `import` and `__include`, in any language.
    pub imports_modules: bool,
    /// Whether any extension may mean something to the compiler.
    pub reads_extension: bool,
    /// Whether the compiler reads the stage from a name such as `a.comp.hlsl`.
    pub reads_stage_from_name: bool,
    pub include_order: IncludeOrder,
    /// Headers that the compiler includes by itself, before the input.
    pub implicit_includes: Vec<String>,
    /// Whether the compiler does the same long preparation between any input and its first include.
    pub prepares_before_includes: bool,
    macros: Vec<MacroRule>,
    /// How a command changes so as to print the preprocessed input.
    pub preprocess: Option<Rewrite>,
    /// The arguments that make the compiler print its version.
    pub version: Vec<String>,
    pub passes: Option<Passes>,
    /// The flags that may steer round a bug, and keep the shader's meaning and every check.
    pub alternatives: Vec<Alternative>,
    /// The words that switch one pass off, with `{}` for its name.
    pub disable_pass: Vec<String>,
    /// The passes that `disable_pass` takes, if the compiler does not list them as it runs.
    pub optional_passes: Vec<String>,
    /// Whether the compiler binds the resources that have no register before it optimises.
    pub binds_before_optimising: bool,
    pub ir: Option<IrCapture>,
    /// Whether the program only checks what an earlier stage wrote.
    pub is_validator: bool,
    /// Flags, without their dashes, that choose the language, the target or the passes. A valid
    /// result keeps them, even if the failure does not need them.
    pub kept_flags: Vec<String>,
    /// The flags that compile an HLSL shader, with `{profile}` or `{stage}`, and `{entry}`.
    pub hlsl_flags: Vec<String>,
    /// The flags that switch the optimiser off, and those that put line numbers into SPIR-V.
    pub unoptimised_flags: Vec<String>,
    pub line_flags: Vec<String>,
    /// The flags with which it makes SPIR-V in place of DXIL, with the same layouts.
    pub spirv_flags: Vec<String>,
    /// The form of the compiler's regression tests.
    pub test: Option<TestForm>,
    /// The lit suite whose conventions those tests follow.
    pub suite: Option<Suite>,
    /// The flags that stop the compiler after its front end, in place of any output.
    pub front_end_flags: Vec<String>,
    #[serde(skip)]
    is_users: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flag {
    /// The flag's spellings, separated by blanks.
    pub names: String,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub takes: Takes,
}

/// What an argument is to its command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Input,
    /// A shader besides the input, which is compiled into one program with it.
    Linked,
    Entry,
    Profile,
    Define,
    IncludeDir,
    Output,
    /// A file that an earlier stage wrote.
    Intermediate,
    /// A file or folder of the compiler's own, such as an SDK. It is only read, so no run copies it.
    SystemPath,
    /// Chooses what the program is, as `-cc1` does. Never dropped.
    Mode,
    #[default]
    Other,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Takes {
    Nothing,
    /// `-o X` or `-o=X`.
    #[default]
    Value,
    /// `-D X` or `-DX`.
    Attached,
}

/// Where `#include "name"` is looked for before the `-I` folders.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IncludeOrder {
    /// Beside the file that has the directive, then beside the one that included that, and so on.
    #[default]
    AllIncluders,
    DirectIncluder,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rewrite {
    pub add: Vec<String>,
    /// Flags, without their dashes.
    pub remove: Vec<String>,
}

/// Flags that can take the place of those for one purpose.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alternative {
    pub replaces: Purpose,
    /// Each choice as words with blanks between, the best first. An empty one only drops the old flags.
    pub with: Vec<String>,
    /// The purpose of a flag that the command must have.
    pub needs: Option<Purpose>,
}

/// How to run only a compiler's first passes.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Passes {
    /// Words that act as LLVM's `-opt-bisect-limit`, with `{}` for the count.
    Limit(Vec<String>),
    /// Each flag is a pass, except those that start with one of these prefixes.
    FlagsExcept(Vec<String>),
    /// DXC has no limit, so its passes are run by dxopt, or listed with `-Oconfig` for SPIR-V.
    Dxc,
}

/// Which way of capturing the IR inside a compiler works for that compiler.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IrCapture {
    ClangDxc,
    ClangCc1,
    Dxc,
    Embedded,
    /// opt and llc read IR, which can be narrowed to one of their passes.
    Opt,
    Llc,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestForm {
    /// `RUN:` lines for LLVM's lit, which call the program by this name.
    Lit(String),
    /// A `//TEST` line for slang-test.
    Slang,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suite {
    /// LLVM's and clang's.
    Llvm,
    Dxc,
}

impl Compiler {
    /// Whether the record is of a public compiler, and not a guess or a user's own.
    pub fn is_built_in(&self) -> bool {
        self.is_known() && !self.is_users
    }

    /// Whether a record describes this very program.
    pub fn is_known(&self) -> bool {
        !self.programs.is_empty() || !self.recognised_by.is_empty()
    }

    /// The extension of a file that the compiler reads with the shaders, if that is what `name` is.
    pub fn linked_extension(&self, name: &str) -> Option<&str> {
        let (_, extension) = name.rsplit_once('.')?;
        self.linked_extensions.iter().map(String::as_str).find(|known| *known == extension)
    }

    /// Whether the compiler is `shaderbug compile`.
    pub fn is_embedded(&self) -> bool {
        self.ir == Some(IrCapture::Embedded)
    }
}

impl PartialEq for Compiler {
    fn eq(&self, other: &Compiler) -> bool {
        self.name == other.name
    }
}

impl Eq for Compiler {}

impl Hash for Compiler {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl std::fmt::Debug for Compiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}
