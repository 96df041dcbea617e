//! The kinds of input, how each is recognised, and the language that reduces it.

use std::path::Path;

use oracles::command::Command;
use oracles::compiler::Compiler;
use oracles::extension::Content;
use reducers::hlsl::{Dialect, Hlsl};
use reducers::language::{FullLanguage, Hints};
use reducers::llvm::Llvm;
use reducers::spirv::{self, Spirv};
use reducers::unknown::Unknown;

/// A binary is always held as text, and encoded for each try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Hlsl,
    Glsl,
    Slang,
    Wgsl,
    Metal,
    OpenCl,
    /// Any other text. It is read as HLSL is, since consoles' shader languages descend from that.
    OtherSource,
    Llvm,
    Bitcode,
    /// A DXIL container.
    Dxil,
    SpirvText,
    Spirv,
}

impl Format {
    pub(crate) fn of(command: &Command, bytes: &[u8]) -> Format {
        let is_bitcode =
            [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"].iter().any(|it| bytes.starts_with(*it));
        let content = Content::of(command.input().unwrap_or_default());
        match content.filter(|it| it.is_ir()).or(command.language()).or(content) {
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
            Some(Content::Metal) => Format::Metal,
            Some(Content::CShader) => Format::OpenCl,
            _ => Format::OtherSource,
        }
    }

    /// Whether the format is a language that people write, and no IR.
    pub(crate) fn is_source(self) -> bool {
        !matches!(
            self,
            Format::Llvm | Format::Bitcode | Format::Dxil | Format::SpirvText | Format::Spirv
        )
    }

    /// Whether the format has includes and macros.
    pub(crate) fn has_preprocessor(self) -> bool {
        self.is_source() && self != Format::Wgsl
    }

    fn dialect(self) -> Dialect {
        match self {
            Format::Glsl => Dialect::Glsl,
            Format::Slang => Dialect::Slang,
            _ => Dialect::Hlsl,
        }
    }

    /// The name of a language whose words we do not know, and so cannot anonymise.
    pub(crate) fn unknown_language(self) -> Option<&'static str> {
        match self {
            Format::Wgsl => Some("WGSL"),
            Format::Metal => Some("Metal"),
            Format::OpenCl => Some("OpenCL C"),
            _ => None,
        }
    }

    pub(crate) fn language(self, hints: Hints) -> Box<dyn FullLanguage> {
        match self {
            Format::Llvm | Format::Bitcode | Format::Dxil => Box::new(Llvm::new(hints)),
            Format::SpirvText | Format::Spirv => Box::new(Spirv::new(hints)),
            Format::Wgsl | Format::Metal | Format::OpenCl => Box::new(Unknown),
            _ => Box::new(Hlsl::new(Hints { dialect: self.dialect(), ..hints })),
        }
    }

    /// What starts a comment that runs to the end of its line.
    pub(crate) fn comment(self) -> &'static str {
        if self.is_source() { "//" } else { ";" }
    }

    /// The name by which Markdown highlights the format's text.
    pub(crate) fn syntax(self) -> &'static str {
        match self {
            Format::Hlsl | Format::OtherSource => "hlsl",
            Format::Slang => "slang",
            Format::Metal => "metal",
            Format::OpenCl => "opencl",
            Format::Glsl => "glsl",
            Format::Wgsl => "wgsl",
            Format::Llvm | Format::Bitcode | Format::Dxil => "llvm",
            Format::SpirvText | Format::Spirv => "spirv",
        }
    }

    /// The extension of a shader whose own says nothing, or is private.
    pub(crate) fn usual_extension(self) -> &'static str {
        if self == Format::OpenCl { "cl" } else { self.syntax() }
    }

    /// The extension of a header that stays a file.
    pub(super) fn header_extension(self) -> &'static str {
        match self {
            Format::Hlsl | Format::OtherSource => "hlsli",
            Format::Glsl => "glsl",
            _ => "h",
        }
    }

    /// The extension of what stands for the file `name`. It keeps what a compiler may read from it.
    pub(super) fn extension(self, name: &str, compiler: &Compiler) -> String {
        match self {
            Format::Llvm => "ll".into(),
            Format::Bitcode => "bc".into(),
            Format::Dxil => "dxil".into(),
            Format::SpirvText => "spvasm".into(),
            Format::Spirv => "spv".into(),
            _ if let Some(extension) = compiler.linked_extension(name) => extension.into(),
            _ => shader_extension(name, compiler, self.usual_extension()),
        }
    }
}

pub(crate) use spirv::{assemble as assemble_spirv, disassemble as disassemble_spirv};

/// A compiler's output as text that patterns can match.
pub(crate) fn render(bytes: &[u8]) -> String {
    spirv::disassemble(bytes).unwrap_or_else(|_| oracles::text::decode(bytes))
}

fn shader_extension(input: &str, compiler: &Compiler, usual: &str) -> String {
    let extension = |path: &Path| Some(path.extension()?.to_string_lossy().to_lowercase());
    let (path, content) = (Path::new(input), Content::of(input));
    let chooses_language =
        content.is_some_and(|it| it.is_source() && !matches!(it, Content::Hlsl | Content::Header));
    let last = extension(path).filter(|_| chooses_language || compiler.reads_extension);
    let last = last.unwrap_or(usual.into());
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
    fn the_command_chooses_the_language_and_the_extension() {
        let cases = [
            ("dxc Blur.USF", "hlsl", Format::Hlsl),
            ("dxc Blur.comp.hlsl", "hlsl", Format::Hlsl),
            ("glslang Blur.comp.hlsl", "comp.hlsl", Format::Hlsl),
            ("glslang -D Blur.comp", "comp", Format::Hlsl),
            ("glslang -S comp Blur.hlsl", "glsl", Format::Glsl),
            ("glslc Blur.v2.frag", "frag", Format::Glsl),
            ("glslc -fshader-stage=frag blur.fs", "glsl", Format::Glsl),
            ("glslc -x hlsl blur.frag", "frag", Format::Hlsl),
            ("slangc Blur.slang", "slang", Format::Slang),
            ("slangc -lang slang Blur.hlsl", "slang", Format::Slang),
            ("xcrun metal Blur.metal", "metal", Format::Metal),
            ("pssl-cc -T cs_6_0 Blur.fxh", "fxh", Format::Hlsl),
        ];
        for (line, extension, format) in cases {
            let command = Command::parse(&[line.into()], Path::new("."), None).unwrap();
            let found = Format::of(&command, &[]);
            let name = command.input().unwrap();
            assert_eq!(
                (&*found.extension(name, command.compiler()), found),
                (extension, format),
                "{line}"
            );
        }
    }
}
