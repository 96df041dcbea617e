//! Reads the lines that say what took part in a failure: a compiler's version, and a device's name.

use std::sync::LazyLock;

use regex::Regex;

use super::slot::regex;
use super::words::words;

/// What a public build may say besides its release. None of it is shared.
const BUILD_WORDS: &str = "v git dev rc main master HEAD release exp ubuntu deb u fc el g sdk vulkan \
    unknown hash T Fedora";
/// The words in the names of devices that are on sale.
const DEVICE_WORDS: &str = "llvmpipe llvm bits swiftshader device subzero nvidia geforce rtx gtx ti \
    super laptop gpu quadro tesla amd radeon rx xt xtx pro graphics radv intel r tm arc iris xe uhd \
    hd adreno mali apple max ultra microsoft basic render driver";

/// What a version line says, as far as it has the form that a public compiler gives it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Each product with its release, such as `clang version 22.1.0`. `None` for a private build.
    pub release: Option<String>,
    pub commits: Vec<String>,
    /// Whether the build is from between two releases, so that only a commit tells which it is.
    pub is_snapshot: bool,
}

impl Version {
    /// A line that names no product counts only if it comes from a program with a public name.
    pub fn read(line: &str, is_program_public: bool) -> Version {
        static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"[0-9]git\b|\bdev\b|\.0\.[0-9]{4}\b|-[1-9][0-9]*-g[0-9a-f]{7}")
        });
        let releases: Option<Vec<String>> =
            line.split("; ").map(|part| release_in(part.trim(), is_program_public)).collect();
        Version {
            release: releases.map(|releases| releases.join("; ")),
            commits: commits_in(line).map(str::to_owned).collect(),
            is_snapshot: SNAPSHOT.is_match(line),
        }
    }
}

/// The words of a text that have the form of git's hashes.
pub fn commits_in(text: &str) -> impl Iterator<Item = &str> {
    static HASH: LazyLock<Regex> = LazyLock::new(|| regex(r"\bg?([0-9a-f]{7,40})\b"));
    HASH.captures_iter(text).map(|found| found.extract::<1>().1[0])
}

fn release_in(line: &str, is_program_public: bool) -> Option<String> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) ^(?<product> (?:(?:Ubuntu|Debian|Homebrew|Apple)\ )? (?:clang|LLVM)\ version\ | Glslang\ Version:\ 
                | (?:SPIRV-Tools|shaderc|glslang|shaderbug|dxc(?:\ version)?)\ 
                | (?:lib)?(?:dxcompiler|dxil)\.(?:dll|so|dylib):\  )?
            (?:[0-9]{1,2}: | 1\.[0-9]{1,2}\ -\  | 1\.[0-9]{1,2}\([0-9]+-[0-9a-f]+\)\()?
            (?<release> 1\.[0-9]{1,2}\.[12][0-9](?:0[1-9]|1[0-2])(?:\.[0-9]{1,3})?
                | v?(?:20[0-9]{2}|[0-9]{1,2})(?:\.[0-9]{1,2}){1,2}(?:git|-rc[0-9])? )
            \b(?<rest>.*)",
        )
    });
    static REPOSITORY: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?:https://|git@)github\.com[/:](?:llvm/llvm-project|conda-forge/(?:clang|llvm)dev-feedstock)(?:\.git)?",
        )
    });
    let found = LINE.captures(line)?;
    let product = found.name("product").map_or("", |product| product.as_str());
    let rest = REPOSITORY.replace(&found["rest"], "");
    let is_usual = |(_, word): (usize, &str)| {
        let mut names = word.split(|it: char| it.is_ascii_digit()).filter(|it| !it.is_empty());
        commits_in(word).next().is_some()
            || names.all(|name| BUILD_WORDS.split(' ').any(|known| known == name))
    };
    let is_public = (is_program_public || !product.is_empty()) && words(&rest).all(is_usual);
    is_public.then(|| format!("{product}{}", &found["release"]))
}

/// Whether a device's name has only its maker's words, and models and versions.
pub fn is_public_device(name: &str) -> bool {
    static MODEL: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^(?:[A-Z]{0,2}|NAVI|GFX)[0-9]{1,4}[A-Z]{0,2}$"));
    words(name).all(|(_, word)| {
        MODEL.is_match(word)
            || DEVICE_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word))
    })
}
