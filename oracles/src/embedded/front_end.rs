//! HLSL to SPIR-V, by glslang.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use glslang::error::GlslangError;
use glslang::include::{IncludeHandler, IncludeResult, IncludeType};
use glslang::{
    Compiler, CompilerOptions, Shader, ShaderInput, ShaderMessage, ShaderOptions, ShaderSource,
    ShaderStage, SourceLanguage, SpirvVersion, Target, VulkanVersion,
};

use crate::command::Command;
use crate::error::{Error, Result};
use crate::text::decode;

/// The deepest nesting of includes. A file that includes itself would otherwise never end.
const MAX_INCLUDE_DEPTH: usize = 200;

/// The module, or the diagnostics.
pub(super) fn compile(
    command: &Command,
    text: &str,
    has_16_bit_types: bool,
) -> Result<std::result::Result<Vec<u32>, String>> {
    let stage = stage(command.profile().unwrap_or_default())?;
    let mut messages = ShaderMessage::READ_HLSL
        | ShaderMessage::SPV_RULES
        | ShaderMessage::VULKAN_RULES
        | ShaderMessage::HLSL_OFFSETS
        | ShaderMessage::HLSL_LEGALIZATION;
    messages.set(ShaderMessage::HLSL_ENABLE_16BIT_TYPES, has_16_bit_types);
    let options = CompilerOptions {
        source_language: SourceLanguage::HLSL,
        target: Target::Vulkan {
            version: VulkanVersion::Vulkan1_1,
            spirv_version: SpirvVersion::SPIRV1_3,
        },
        version_profile: None,
        messages,
    };
    let defines = command.defines();
    let defines: Vec<(&str, Option<&str>)> =
        defines.iter().map(|(name, value)| (&**name, value.as_deref().or(Some("1")))).collect();
    let (source, mut includes) = (ShaderSource::from(c_text(text)), Includes(command));
    let compiler = Compiler::acquire().expect("glslang's start-up cannot fail");
    let input = ShaderInput::new(&source, stage, &options, Some(&defines), Some(&mut includes));
    let module = input.and_then(|input| {
        let mut builder = Shader::new(compiler, input);
        builder.options(ShaderOptions::AUTO_MAP_BINDINGS | ShaderOptions::AUTO_MAP_LOCATIONS);
        builder.entry_point(command.entry().unwrap_or("main"));
        builder.parse()?.compile()
    });
    Ok(module.map_err(|error| match error {
        GlslangError::ParseError(said) | GlslangError::LinkError(said) => said.log,
        other => format!("ERROR: {other}"),
    }))
}

/// The text with blanks for its zero bytes, at which the library's strings would end.
fn c_text(text: &str) -> String {
    text.replace('\0', " ")
}

fn stage(profile: &str) -> Result<ShaderStage> {
    Ok(match profile.split('_').next() {
        Some("vs") => ShaderStage::Vertex,
        Some("hs") => ShaderStage::TesselationControl,
        Some("ds") => ShaderStage::TesselationEvaluation,
        Some("gs") => ShaderStage::Geometry,
        Some("ps") => ShaderStage::Fragment,
        Some("cs") => ShaderStage::Compute,
        _ => {
            return Err(Error::BadCommand(format!(
                "the embedded compiler needs -T with a vs, hs, ds, gs, ps or cs profile, such as \
                 cs_6_0, and not `{profile}`"
            )));
        }
    })
}

/// glslang ignores `#pragma once`, so a file that has it gets an include guard.
fn guarded(text: String, path: &Path) -> String {
    let is_once = |line: &str| {
        let directive = line.trim_start().strip_prefix('#').unwrap_or_default();
        directive.split_whitespace().take(2).eq(["pragma", "once"])
    };
    if !text.lines().any(is_once) {
        return text;
    }
    let mut hasher = DefaultHasher::new();
    path.canonicalize().ok().hash(&mut hasher);
    let guard = format!("SHADERBUG_ONCE_{:X}", hasher.finish());
    format!("#ifndef {guard}\n#define {guard}\n#line 1\n{text}\n#endif\n")
}

struct Includes<'c>(&'c Command);

impl IncludeHandler for Includes<'_> {
    fn include(
        &mut self,
        _: IncludeType,
        name: &str,
        within: &str,
        depth: usize,
    ) -> Option<IncludeResult> {
        let main = self.0.input_path().filter(|_| depth <= MAX_INCLUDE_DEPTH)?;
        let beside = |file: &Path| file.parent().map(Path::to_owned);
        let near = beside(Path::new(within)).into_iter();
        near.chain(self.0.include_dirs()).chain(beside(&main)).find_map(|folder| {
            let path = folder.join(name.replace('\\', "/"));
            let data = guarded(c_text(&decode(&std::fs::read(&path).ok()?)), &path);
            Some(IncludeResult { name: path.display().to_string(), data })
        })
    }
}
