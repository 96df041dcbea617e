//! The closed lists: what public compilers say, accept and reserve. No prefix is public.
//!
//! `scripts/list-public-words` writes the larger lists by asking the compilers.

pub(crate) mod messages;

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

type List = LazyLock<HashSet<&'static str>>;

fn read(lists: &[&'static str]) -> HashSet<&'static str> {
    let lines = lists.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).collect()
}

static ORDINARY: List = List::new(|| read(&[include_str!("ordinary.txt")]));
static WORDS: List = List::new(|| read(&[include_str!("words.txt"), include_str!("ours.txt")]));
static TYPE_WORDS: List = List::new(|| read(&[include_str!("type-words.txt")]));
static ARGUMENTS: List =
    List::new(|| read(&[include_str!("arguments.txt"), include_str!("arguments-extra.txt")]));
static LLVM: List = List::new(|| read(&[include_str!("llvm.txt"), include_str!("llvm-extra.txt")]));
static SPIRV_EXTENSIONS: List = List::new(|| read(&[include_str!("spirv-extensions.txt")]));

/// The extensions of shaders, of IR, and of what compilers write.
const FILE_EXTENSIONS: &str = "hlsl hlsli fx fxh glsl slang wgsl metal msl cl c cpp h inc i \
    vert tesc tese geom frag comp mesh task rgen rint rahit rchit rmiss rcall vs fs ps gs cs \
    usf ush compute shader ll bc spv spvasm spirv dxil dxbc cso dxo fxo o obj s asm bin out pdb \
    lib d dep txt log json yaml lst err ptx air md sh cmd test conf tmp tmp1 tmp2 tmp3";

/// The strings of several words that compilers put in metadata.
const LLVM_PHRASES: [&str; 9] = [
    "omnipotent char",
    "Simple C++ TBAA",
    "Simple C/C++ TBAA",
    "any pointer",
    "long long",
    "Debug Info Version",
    "Dwarf Version",
    "PIC Level",
    "PIE Level",
];

/// Public compilers and their tools, without `.exe` and a version.
const COMPILERS: &str = "dxc dxcompiler.dll libdxcompiler.so dxv dxa dxl dxr dxopt fxc clang \
    clang++ clang-dxc clang-cl llc opt lli llvm-as llvm-dis llvm-link llvm-spirv glslang \
    glslangvalidator glslc spirv-as spirv-dis spirv-opt spirv-val spirv-link spirv-lint \
    spirv-cross spirv-reflect spirv-remap slangc naga tint amdllpc rga metal \
    metal-shaderconverter spirv2nir spirv2dxil shaderbug";
/// Public programs that only run others, or look at their output.
const LAUNCHERS: &str = "sh bash env cmd wine python grep diff cmp cat test not filecheck timeout \
    valgrind xcrun";

/// The architectures, vendors, systems and environments of target triples, without versions.
const TRIPLE_PARTS: &str = "dxil dxilv spirv spirvv spirv32 spirv32v spirv64 spirv64v spir spir64 \
    amdgcn r600 nvptx nvptx64 x86_64 i386 i686 aarch64 arm arm64 armv riscv32 riscv64 wasm32 air64 \
    unknown none pc ms amd nvidia intel apple mesa w64 \
    dx shadermodel vulkan amdpal amdhsa mesa3d cuda linux windows darwin macosx ios android \
    gnu musl msvc elf opencl library compute pixel vertex geometry hull domain mesh amplification \
    raygeneration intersection anyhit closesthit miss callable rootsignature";

/// Whether any log or bug report may use this plain word, in any case, even if the original
/// declares it. The list holds nothing from the vocabulary of graphics.
pub(crate) fn is_ordinary(word: &str) -> bool {
    ORDINARY.contains(word.to_ascii_lowercase().as_str())
}

/// Whether this plain word, in any case, is ordinary or is in the symbols or messages of a compiler.
pub(crate) fn is_word(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    WORDS.contains(word.as_str()) || ORDINARY.contains(word.as_str())
}

/// Whether a compiler's help has this flag or value. Case, leading dashes and `no-` do not count.
pub fn is_argument(word: &str) -> bool {
    let word = word.trim_start_matches('-').to_ascii_lowercase();
    let positive = match word.split_once("no-") {
        Some((family @ ("" | "f" | "m" | "g" | "w"), rest)) => format!("{family}{rest}"),
        _ => word,
    };
    ARGUMENTS.contains(positive.as_str())
}

/// Whether LLVM or DXC has this keyword, intrinsic, type, attribute or name of metadata. An
/// intrinsic is listed without the types of its overloads.
pub fn is_llvm_name(name: &str) -> bool {
    LLVM.contains(name)
}

pub(crate) fn is_llvm_phrase(text: &str) -> bool {
    LLVM_PHRASES.contains(&text)
}

/// Whether DXC or clang puts this word in the name of a type, or of an overload for one.
pub(crate) fn is_type_word(word: &str) -> bool {
    TYPE_WORDS.contains(word)
}

/// Whether a file's name is that of a public compiler, such as `clang-dxc-22` or `dxc.exe`.
pub fn is_compiler(name: &str) -> bool {
    is_program_among(COMPILERS, name)
}

/// Whether a file's name is that of a public program of any kind.
pub fn is_program(name: &str) -> bool {
    is_compiler(name) || is_program_among(LAUNCHERS, name)
}

fn is_program_among(list: &str, name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = name.strip_suffix(".exe").unwrap_or(&name);
    let mut rests = list.split(' ').filter_map(|known| name.strip_prefix(known));
    rests.any(|rest| is_release(rest.trim_start_matches(['-', '_', '.'])))
}

/// Whether a text is empty or has the form of a release, which leaves no room for a date or a
/// changelist. DXC's have a year and a month, as `1.8.2407` does.
fn is_release(text: &str) -> bool {
    static RELEASE: LazyLock<Regex> = LazyLock::new(|| {
        let forms =
            r"^(?:[0-9]{1,2}(?:\.[1-9]?[0-9]){0,2}|1\.[0-9]{1,2}\.[12][0-9](?:0[1-9]|1[0-2]))?$";
        Regex::new(forms).expect("the pattern is well formed")
    });
    RELEASE.is_match(text)
}

pub fn is_spirv_extension(name: &str) -> bool {
    SPIRV_EXTENSIONS.contains(name)
}

pub fn is_file_extension(extension: &str) -> bool {
    FILE_EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}

/// Whether this may stand between the dashes of a target triple, as `shadermodel6.3` may.
pub(crate) fn is_triple_part(part: &str) -> bool {
    part.is_empty()
        || TRIPLE_PARTS.split(' ').filter_map(|known| part.strip_prefix(known)).any(is_release)
}
