//! The kinds of input, how each is recognised, and the language that reduces it.

use std::path::Path;

use oracles::command::Command;
use oracles::compiler::Compiler;
use oracles::extension::Content;
use reducers::hlsl::{Dialect, Hlsl};
use reducers::language::{FullLanguage, Hints};
use reducers::llvm::Llvm;
use reducers::spirv::{self, Spirv};

/// A binary is always held as text, and encoded for each try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Hlsl,
    Glsl,
    Slang,
    Wgsl,
    /// Any other text. It is read as C is, since consoles' shader languages descend from that.
    OtherSource,
    Llvm,
    Bitcode,
    /// A DXIL container.
    Dxil,
    SpirvText,
    Spirv,
}

impl Format {
    pub(super) fn of(command: &Command, bytes: &[u8]) -> Format {
        let is_bitcode =
            [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"].iter().any(|it| bytes.starts_with(*it));
        let content = Content::of(command.input().unwrap_or_default());
        match content.filter(|it| it.is_ir()).or(command.compiler().input).or(content) {
            _ if oracles::dxc::is_container(bytes) => Format::Dxil,
            _ if is_bitcode => Format::Bitcode,
            _ if spirv::is_binary(bytes) => Format::Spirv,
            Some(Content::SpirvText) => Format::SpirvText,
            Some(Content::LlvmText | Content::LlvmBitcode) => Format::Llvm,
            _ if bytes.starts_with(b"; SPIR-V") => Format::SpirvText,
            _ if bytes.starts_with(b"; ModuleID") => Format::Llvm,
            Some(Content::Hlsl | Content::Header) => Format::Hlsl,
            Some(Content::Glsl | Content::GlslStage) => Format::Glsl,
            Some(Content::Slang) => Format::Slang,
            Some(Content::Wgsl) => Format::Wgsl,
            _ => Format::OtherSource,
        }
    }

    /// Whether it is a language that people write, and no IR.
    pub(crate) fn is_source(self) -> bool {
        !matches!(
            self,
            Format::Llvm | Format::Bitcode | Format::Dxil | Format::SpirvText | Format::Spirv
        )
    }

    /// Whether it has includes and macros.
    pub(crate) fn has_preprocessor(self) -> bool {
        self.is_source() && self != Format::Wgsl
    }

    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Format::Glsl => Dialect::Glsl,
            Format::Slang => Dialect::Slang,
            _ => Dialect::Hlsl,
        }
    }

    /// Every source language goes through HLSL's tolerant reader.
    pub(crate) fn language(self, hints: Hints) -> Box<dyn FullLanguage> {
        match self {
            Format::Llvm | Format::Bitcode | Format::Dxil => Box::new(Llvm::new(hints)),
            Format::SpirvText | Format::Spirv => Box::new(Spirv::new(hints)),
            _ => Box::new(Hlsl::new(Hints { dialect: self.dialect(), ..hints })),
        }
    }

    /// What starts a comment that runs to the end of its line.
    pub(crate) fn comment(self) -> &'static str {
        if self.is_source() { "//" } else { ";" }
    }

    /// The name by which Markdown highlights its text.
    pub(crate) fn syntax(self) -> &'static str {
        match self {
            Format::Hlsl | Format::Slang | Format::OtherSource => "hlsl",
            Format::Glsl => "glsl",
            Format::Wgsl => "wgsl",
            Format::Llvm | Format::Bitcode | Format::Dxil => "llvm",
            Format::SpirvText | Format::Spirv => "spirv",
        }
    }

    /// The result's extension. It keeps of the input's own what a compiler may read from it.
    pub(super) fn extension(self, command: &Command) -> String {
        match self {
            Format::Llvm => "ll".into(),
            Format::Bitcode => "bc".into(),
            Format::Dxil => "dxil".into(),
            Format::SpirvText => "spvasm".into(),
            Format::Spirv => "spv".into(),
            _ => shader_extension(command.input().unwrap_or_default(), command.compiler()),
        }
    }
}

/// A compiler's output as text that patterns can match.
pub(crate) fn render(bytes: &[u8]) -> String {
    spirv::disassemble(bytes).unwrap_or_else(|_| oracles::text::decode(bytes))
}

fn shader_extension(input: &str, compiler: &Compiler) -> String {
    let extension = |path: &Path| Some(path.extension()?.to_string_lossy().to_lowercase());
    let (path, content) = (Path::new(input), Content::of(input));
    let chooses_language =
        content.is_some_and(|it| it.is_source() && !matches!(it, Content::Hlsl | Content::Header));
    let last = extension(path).filter(|_| chooses_language || compiler.reads_extension);
    let last = last.unwrap_or("hlsl".into());
    let stem = Path::new(path.file_stem().unwrap_or_default());
    let names_stage = Content::of(&stem.to_string_lossy()) == Some(Content::GlslStage);
    match extension(stem) {
        Some(stage)
            if names_stage && (compiler.reads_stage_from_name || compiler.reads_extension) =>
        {
            format!("{stage}.{last}")
        }
        _ => last,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extension_stays_only_where_a_compiler_may_read_it() {
        let cases = [
            ("Blur.USF", "dxc", "hlsl"),
            ("Blur.comp.hlsl", "dxc", "hlsl"),
            ("Blur.comp.hlsl", "glslang", "comp.hlsl"),
            ("Blur.v2.frag", "glslc", "frag"),
            ("Blur.slang", "slangc", "slang"),
            ("Blur.pssl", "pssl-cc", "pssl"),
            ("Blur", "pssl-cc", "hlsl"),
        ];
        for (input, program, expected) in cases {
            assert_eq!(
                shader_extension(input, oracles::compiler::recognise(program, &[])),
                expected,
                "{input}"
            );
        }
    }
}
