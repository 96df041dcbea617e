//! The macros that each compiler defines by itself, as far as its command line tells them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    Clang,
    Dxc,
    Glslang,
    Slang,
}

/// What a command asks its compiler for.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Such as `cs_6_2`.
    pub profile: Option<String>,
    /// Such as `2021` or `202x`.
    pub language_version: Option<String>,
    pub spirv: bool,
    pub native_16_bit_types: bool,
}

/// Each stage's letters in a profile, its name in `__SHADER_STAGE_*`, and that macro's value.
const STAGES: [(&str, &str, u8); 9] = [
    ("ps", "PIXEL", 0),
    ("vs", "VERTEX", 1),
    ("gs", "GEOMETRY", 2),
    ("hs", "HULL", 3),
    ("ds", "DOMAIN", 4),
    ("cs", "COMPUTE", 5),
    ("lib", "LIBRARY", 6),
    ("ms", "MESH", 13),
    ("as", "AMPLIFICATION", 14),
];

impl Compiler {
    /// The compiler's macros, spelt as after `-D`. Those that give its version are not known.
    pub fn predefined(self, target: &Target) -> Vec<String> {
        let fixed: &[&str] = match self {
            Compiler::Clang => {
                &["__clang__", "__hlsl_clang", "__HLSL_202x=2028", "__HLSL_202y=2029"]
            }
            Compiler::Dxc => &["__hlsl_dx_compiler"],
            Compiler::Glslang => &["GL_core_profile", "GL_GOOGLE_include_directive"],
            Compiler::Slang => {
                &["__SLANG_COMPILER__", "__HLSL__", "__SLANG__=0", "__HLSL_VERSION=2018"]
            }
        };
        let mut defines: Vec<String> = fixed.iter().map(|&define| define.to_owned()).collect();
        if matches!(self, Compiler::Clang | Compiler::Dxc) {
            self.describe(target, &mut defines);
        }
        defines
    }

    fn describe(self, target: &Target, defines: &mut Vec<String>) {
        let default = if self == Compiler::Clang { "202x" } else { "2021" };
        let version = match target.language_version.as_deref().unwrap_or(default) {
            "202x" => "2028",
            "202y" => "2029",
            year => year,
        };
        defines.push(format!("__HLSL_VERSION={version}"));
        defines.extend(STAGES.map(|(_, name, value)| format!("__SHADER_STAGE_{name}={value}")));
        let profile: Vec<&str> = target.profile.iter().flat_map(|it| it.split('_')).collect();
        if let [letters, major, minor] = profile[..] {
            let stage = STAGES.iter().find(|stage| stage.0 == letters);
            defines.extend(stage.map(|stage| format!("__SHADER_TARGET_STAGE={}", stage.2)));
            // clang gives the shader model only when it makes DXIL.
            if self == Compiler::Dxc || !target.spirv {
                defines.push(format!("__SHADER_TARGET_MAJOR={major}"));
                defines.push(format!("__SHADER_TARGET_MINOR={minor}"));
            }
        }
        if target.native_16_bit_types {
            defines.push("__HLSL_ENABLE_16_BIT".into());
        }
        if target.spirv {
            defines.push("__spirv__".into());
            if self == Compiler::Clang {
                defines.extend(["__spirv", "__SPIRV", "__SPIRV__"].map(String::from));
            }
        }
    }
}
