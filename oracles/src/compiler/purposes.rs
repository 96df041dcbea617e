//! What a flag is for, where a job must know more of it than its role.

use serde::Deserialize;

use super::Compiler;

/// A record's `purposes` lists the flags for each purpose. One flag can have several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Chooses the passes, by a level or by a list.
    Optimisation,
    /// Switches the optimiser off.
    NoOptimisation,
    /// Puts debug information into the output.
    DebugInformation,
    /// Lists the passes.
    PassList,
    /// Stops the pipeline at a pass.
    PipelineEnd,
    /// Chooses the form of the output, or stops before the back end.
    OutputForm,
    /// Switches LLVM's verifier off.
    NoVerifier,
    /// Hands its value to the front end, or to LLVM.
    FrontEndOption,
    LlvmOption,
    Triple,
    /// Names the language of the output.
    Target,
    /// Makes SPIR-V in place of DXIL.
    Spirv,
    TargetEnvironment,
    LanguageVersion,
    SixteenBitTypes,
    /// Changes where data lies in a buffer.
    Layout,
    /// Lists a library's functions as `function` or `alias,alias=function`, with `;` between.
    Exports,
    /// Takes a semantic, types as in `Pair<A,B>`, or a macro that the compiler reads itself.
    NamesSemantic,
    NamesTypes,
    NamesMacro,
    /// Takes back the definition of a macro.
    Undefines,
    /// Finds resources by their names, in a text that the renamer does not follow.
    BindingTable,
    /// Names a folder of system headers, as build systems also do for a project's own dependencies.
    SystemHeaders,
}

impl Compiler {
    /// The purposes of a flag, which is given without its dashes.
    pub fn purposes_of(&self, flag: &str) -> Vec<Purpose> {
        let listing =
            self.purposes.iter().filter(|(_, names)| names.split(' ').any(|name| name == flag));
        listing.map(|(purpose, _)| *purpose).collect()
    }
}
