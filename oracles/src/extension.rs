//! The one list of the extensions that we know, and what each says about a file.

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    Hlsl,
    /// HLSL that is only ever included.
    Header,
    Glsl,
    /// GLSL for the stage that the extension names, as in `a.comp`.
    GlslStage,
    Slang,
    /// OpenCL C.
    CShader,
    Metal,
    /// C or C++.
    C,
    Wgsl,
    LlvmText,
    /// Bitcode, bare or in a DXIL container.
    LlvmBitcode,
    SpirvText,
    SpirvBinary,
    /// Something that a launcher or an interpreter runs.
    Program,
}

const EXTENSIONS: [(&str, Content); 14] = [
    ("hlsl fx usf compute shader", Content::Hlsl),
    ("hlsli fxh ush", Content::Header),
    ("glsl", Content::Glsl),
    (
        "vert tesc tese geom frag comp mesh task rgen rint rahit rchit rmiss rcall",
        Content::GlslStage,
    ),
    ("slang", Content::Slang),
    ("cl", Content::CShader),
    ("metal msl", Content::Metal),
    ("c cpp", Content::C),
    ("wgsl", Content::Wgsl),
    ("ll", Content::LlvmText),
    ("bc dxil", Content::LlvmBitcode),
    ("spvasm", Content::SpirvText),
    ("spv", Content::SpirvBinary),
    ("exe dll so dylib bat cmd ps1 sh py pl js jar", Content::Program),
];

impl Content {
    /// What a file holds, by the last extension of its name, in any case.
    pub fn of(name: &str) -> Option<Content> {
        let (_, extension) = name.rsplit_once('.')?;
        let lists = |list: &str| list.split(' ').any(|known| known.eq_ignore_ascii_case(extension));
        EXTENSIONS.iter().find(|(list, _)| lists(list)).map(|(_, content)| *content)
    }

    pub fn is_ir(self) -> bool {
        use Content::{LlvmBitcode, LlvmText, SpirvBinary, SpirvText};
        matches!(self, LlvmText | LlvmBitcode | SpirvText | SpirvBinary)
    }

    pub fn is_source(self) -> bool {
        !self.is_ir() && self != Content::Program
    }
}

/// Whether a file in a folder of shaders is one to compile: a shader or IR, but no header, and
/// none of the engine's own C++.
pub fn is_compiler_input(name: &str) -> bool {
    !matches!(Content::of(name), None | Some(Content::Header | Content::C | Content::Program))
}

/// Whether a file's name is that of a shared library, on any system.
pub fn is_library(name: &str) -> bool {
    crate::pattern!(r"(?i-u)\.(?:dll|dylib|so(?:\.[0-9]+)*)$").is_match(name)
}
