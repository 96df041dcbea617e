//! DXC's library in place of its programs. A child of ours, the host, loads the library and acts as
//! dxc, dxopt, dxv or dxa, either once or for one request after another.

mod com;
mod host;
mod library;
mod programs;

pub use host::host;
pub(crate) use host::{HOST, ensure_loaded};

/// The passes that only improve code. All others lower it, or clean up for one that does.
const OPTIONAL: &str = "adce alignment-from-assumptions bdce constmerge correlated-propagation \
    deadargelim dse dxil-erase-dead-region dxil-gvn-eliminate-region dxil-gvn-hoist \
    dxil-loop-deletion early-cse float2int functionattrs globalopt gvn hlsl-hca indvars \
    instcombine ipsccp jump-threading licm loop-deletion loop-unswitch mldst-motion reassociate \
    sccp";

/// A SPIR-V disassembler from the caller: the library has none, and this crate knows no languages.
pub type DisassembleSpirv = fn(&[u8]) -> Option<String>;

/// A program that the library can stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Dxc,
    /// Runs passes on IR.
    Dxopt,
    /// Validates DXIL.
    Dxv,
    /// Assembles DXIL into a container.
    Dxa,
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Program::Dxc => "dxc",
            Program::Dxopt => "dxopt",
            Program::Dxv => "dxv",
            Program::Dxa => "dxa",
        }
    }

    /// The program that the first word names, or else dxc, and the program's arguments.
    fn split(words: &[String]) -> (Program, &[String]) {
        let others = [Program::Dxopt, Program::Dxv, Program::Dxa];
        match others
            .into_iter()
            .find(|other| words.first().is_some_and(|word| word == other.name()))
        {
            Some(program) => (program, &words[1..]),
            None => (Program::Dxc, words),
        }
    }
}

/// The program that a file stands for, if its name is that of a library. Forks rename theirs.
pub(crate) fn stands_for(name: &str, args: &[String]) -> Option<Program> {
    crate::extension::is_library(name).then(|| Program::split(args).0)
}

pub(crate) fn needs_wine(name: &str) -> bool {
    !cfg!(windows) && name.to_ascii_lowercase().ends_with(".dll")
}

pub(crate) fn is_optional_pass(name: &str) -> bool {
    OPTIONAL.split(' ').any(|optional| optional == name)
}

/// Whether the bytes are a container, as DXC wraps DXIL in.
pub fn is_container(bytes: &[u8]) -> bool {
    bytes.starts_with(b"DXBC")
}
