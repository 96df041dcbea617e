//! The kinds of input, how each is recognised, and the language that reduces it.

use std::path::Path;

use oracles::command::{Command, Tool};
use reducers::hlsl::Hlsl;
use reducers::language::{Dialect, Hints};
use reducers::llvm::Llvm;
use reducers::spirv::{self, Spirv};

/// The stages that glslang and glslc read from a file's name, as in `a.comp` or `a.comp.hlsl`.
const STAGES: &str = "vert tesc tese geom frag comp mesh task rgen rint rahit rchit rmiss rcall";
/// Extensions that choose a language other than HLSL.
const OTHER_LANGUAGES: &str = "glsl slang cl c cpp";

/// A binary is always held as text, and encoded for each try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// Also GLSL and Slang, which go through the same tolerant reader.
    Hlsl,
    Llvm,
    Bitcode,
    SpirvText,
    Spirv,
}

impl Format {
    pub(super) fn of(command: &Command, bytes: &[u8]) -> Format {
        let is_bitcode =
            [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"].iter().any(|it| bytes.starts_with(*it));
        match (extension(input(command)).as_str(), command.tool()) {
            _ if is_bitcode => Format::Bitcode,
            _ if spirv::is_binary(bytes) => Format::Spirv,
            ("spvasm", _) => Format::SpirvText,
            ("ll", _) | (_, Tool::Llc | Tool::Opt) => Format::Llvm,
            _ if bytes.starts_with(b"; SPIR-V") => Format::SpirvText,
            _ if bytes.starts_with(b"; ModuleID") => Format::Llvm,
            _ => Format::Hlsl,
        }
    }

    pub(crate) fn language(self, hints: Hints) -> Box<dyn Dialect> {
        match self {
            Format::Hlsl => Box::new(Hlsl::new(hints)),
            Format::Llvm | Format::Bitcode => Box::new(Llvm::new(hints)),
            Format::SpirvText | Format::Spirv => Box::new(Spirv::new(hints)),
        }
    }

    /// What starts a comment that runs to the end of its line.
    pub(crate) fn comment(self) -> &'static str {
        if self == Format::Hlsl { "//" } else { ";" }
    }

    /// The name by which Markdown highlights its text.
    pub(crate) fn syntax(self) -> &'static str {
        match self {
            Format::Hlsl => "hlsl",
            Format::Llvm | Format::Bitcode => "llvm",
            Format::SpirvText | Format::Spirv => "spirv",
        }
    }

    /// The result's extension. It keeps of the input's own what a compiler may read from it.
    pub(super) fn extension(self, command: &Command) -> String {
        match self {
            Format::Hlsl => shader_extension(input(command), command.tool()),
            Format::Llvm => "ll".into(),
            Format::Bitcode => "bc".into(),
            Format::SpirvText => "spvasm".into(),
            Format::Spirv => "spv".into(),
        }
    }
}

/// A compiler's output as text that patterns can match.
pub(crate) fn render(bytes: &[u8]) -> String {
    spirv::disassemble(bytes).unwrap_or_else(|_| oracles::text::decode(bytes))
}

fn input(command: &Command) -> &Path {
    Path::new(command.input().unwrap_or_default())
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn shader_extension(input: &Path, tool: Tool) -> String {
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let own = extension(input);
    let matters = is_in(STAGES, &own) || is_in(OTHER_LANGUAGES, &own) || tool == Tool::Unknown;
    let last = if matters && !own.is_empty() { own } else { "hlsl".into() };
    let stage = extension(Path::new(input.file_stem().unwrap_or_default()));
    let reads_stage = matches!(tool, Tool::Glslang | Tool::Glslc | Tool::Unknown);
    if reads_stage && is_in(STAGES, &stage) { format!("{stage}.{last}") } else { last }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extension_stays_only_where_a_compiler_may_read_it() {
        let cases = [
            ("Blur.USF", Tool::Dxc, "hlsl"),
            ("Blur.comp.hlsl", Tool::Dxc, "hlsl"),
            ("Blur.comp.hlsl", Tool::Glslang, "comp.hlsl"),
            ("Blur.v2.frag", Tool::Glslc, "frag"),
            ("Blur.slang", Tool::Slangc, "slang"),
            ("Blur.pssl", Tool::Unknown, "pssl"),
            ("Blur", Tool::Unknown, "hlsl"),
        ];
        for (input, tool, expected) in cases {
            assert_eq!(shader_extension(Path::new(input), tool), expected, "{input}");
        }
    }
}
