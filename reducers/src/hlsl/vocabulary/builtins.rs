//! The words that belong to the shading languages, each with the places where it has that meaning.
//! Every word is listed exactly: `GL_`, `SV_` and the like do not make a word the language's.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::hlsl::Dialect;
use crate::lexicon::public::is_spirv_extension;

/// Where a word is the language's. Anywhere else it is the author's, as `offset` is outside an
/// attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Keyword,
    /// A keyword before another word, and otherwise a name.
    Qualifier,
    Accessor,
    Type,
    Constant,
    /// An intrinsic, with its number of arguments where users often overload it.
    Function(Option<usize>),
    GlslFunction,
    /// A built-in variable, which a GLSL shader may declare again to qualify it.
    GlslVariable,
    /// A name that only some compilers declare, so a shader that declares it means its own.
    Predeclared,
    Method,
    /// A member of a class in a header that comes with a compiler.
    LibraryMember,
    /// A member of a type in Slang's core module.
    CoreMember,
    /// A member that an interface of Slang's core module asks for, by this very name.
    Requirement,
    /// A target, a stage or a feature that Slang code can require or switch on.
    Capability,
    Field,
    Namespace,
    /// A name after one of the language's namespaces.
    Qualified,
    Attribute,
    /// A word in `layout(…)`, `register(…)`, a state block or the like.
    Setting,
    /// A limit in glslang's `.conf` file, which its value follows.
    Limit,
    /// A semantic that Direct3D 9 gave a meaning.
    Semantic,
    /// An `SV_` semantic, without its index.
    SystemValue,
    /// An attribute's value.
    Quoted,
    RootSignature,
    Directive,
    /// A pragma that changes what the shader means.
    Pragma,
    Extension,
    /// A header that comes with a compiler.
    Header,
}

impl Class {
    fn of_heading(heading: &str) -> Class {
        match heading {
            "keyword" => Class::Keyword,
            "qualifier" => Class::Qualifier,
            "accessor" => Class::Accessor,
            "type" => Class::Type,
            "constant" => Class::Constant,
            "function" => Class::Function(None),
            "function of 1" => Class::Function(Some(1)),
            "function of 2" => Class::Function(Some(2)),
            "function of 3" => Class::Function(Some(3)),
            "glsl function" => Class::GlslFunction,
            "glsl variable" => Class::GlslVariable,
            "predeclared" => Class::Predeclared,
            "library member" => Class::LibraryMember,
            "system value" => Class::SystemValue,
            "method" => Class::Method,
            "core member" => Class::CoreMember,
            "requirement" => Class::Requirement,
            "capability" => Class::Capability,
            "field" => Class::Field,
            "namespace" => Class::Namespace,
            "qualified" => Class::Qualified,
            "attribute" => Class::Attribute,
            "setting" => Class::Setting,
            "limit" => Class::Limit,
            "semantic" => Class::Semantic,
            "quoted" => Class::Quoted,
            "root signature" => Class::RootSignature,
            "directive" => Class::Directive,
            "pragma" => Class::Pragma,
            "extension" => Class::Extension,
            "header" => Class::Header,
            _ => unreachable!("the lists have no heading `{heading}`"),
        }
    }

    /// Whether words of this class match in any case. The lists have them in lower case.
    fn ignores_case(self) -> bool {
        use Class::*;
        matches!(
            self,
            Attribute | Setting | Semantic | SystemValue | Quoted | RootSignature | Extension
        )
    }
}

type Words = HashMap<String, Vec<Class>>;

const OF_GLSL: [&str; 3] =
    [include_str!("preprocessor.txt"), include_str!("glsl.txt"), include_str!("glslang.txt")];
/// HLSL's word lists. Headers are shared between languages, and glslang and slangc add words.
const OF_HLSL: [&str; 3] =
    [include_str!("hlsl.txt"), include_str!("slang.txt"), include_str!("compilers.txt")];
const GLSL_ONLY: &str = include_str!("glsl-only.txt");
const SLANG_ONLY: &str = include_str!("slang-only.txt");

static HLSL: LazyLock<Words> = LazyLock::new(|| read(&[&OF_HLSL, &OF_GLSL]));
static GLSL: LazyLock<Words> = LazyLock::new(|| read(&[&OF_GLSL, &[GLSL_ONLY]]));
static SLANG: LazyLock<Words> = LazyLock::new(|| read(&[&OF_HLSL, &OF_GLSL, &[SLANG_ONLY]]));

fn read(lists: &[&[&str]]) -> Words {
    let (lists, mut words) = (lists.concat(), Words::new());
    let mut class = Class::Keyword;
    for line in lists.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with('#')) {
        match line.strip_prefix('[') {
            Some(heading) => class = Class::of_heading(heading.trim_end_matches(']')),
            None => (line.split_whitespace().flat_map(expand))
                .for_each(|word| words.entry(word).or_default().push(class)),
        }
    }
    words
}

fn expand(pattern: &str) -> Vec<String> {
    let braces = pattern.split_once('{').and_then(|(a, rest)| Some((a, rest.split_once('}')?)));
    let Some((before, (choices, after))) = braces else { return vec![pattern.to_owned()] };
    choices.split(',').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

impl Dialect {
    fn words(self) -> &'static Words {
        match self {
            Dialect::Hlsl => &HLSL,
            Dialect::Glsl => &GLSL,
            Dialect::Slang => &SLANG,
        }
    }

    fn classes(self, word: &str) -> impl Iterator<Item = Class> {
        let listed = move |word: &str| self.words().get(word).into_iter().flatten().copied();
        listed(word).chain(listed(&word.to_ascii_lowercase()).filter(|class| class.ignores_case()))
    }

    pub(in crate::hlsl) fn has(self, word: &str, class: Class) -> bool {
        let is_listed = |word| self.classes(word).any(|it| it == class);
        match class {
            Class::Keyword => self.is_reserved(word) || is_listed(word),
            Class::Qualifier => self.is_modifier(word) || is_listed(word),
            Class::Type => self.is_builtin_type(word) || is_listed(word),
            Class::Setting if self == Dialect::Glsl => is_listed(word),
            Class::Setting => {
                is_register(word) || is_listed(word) || self.has(word, Class::RootSignature)
            }
            Class::Semantic | Class::SystemValue => is_listed(without_index(word)),
            _ => is_listed(word),
        }
    }

    /// Whether an intrinsic of this name may take so many arguments. `None` asks about any number.
    pub(in crate::hlsl) fn is_intrinsic(self, word: &str, arguments: Option<usize>) -> bool {
        self.classes(word).any(|class| match class {
            Class::Function(takes) => takes.is_none() || arguments.is_none() || takes == arguments,
            _ => false,
        })
    }

    /// Whether the word is the language's wherever it stands, so that declaring it changes nothing.
    pub(in crate::hlsl) fn is_fixed(self, word: &str) -> bool {
        self.has(word, Class::Keyword) || word == "void" || self.numeric_type(word).is_some()
    }

    /// Whether the word means something to a compiler in just this spelling, apart from being the
    /// name of a semantic or a setting.
    pub(in crate::hlsl) fn is_exact(self, word: &str) -> bool {
        let is_meant = |class: &Class| {
            !matches!(class, Class::Semantic | Class::Quoted | Class::Extension | Class::Limit)
        };
        self.words().get(word).is_some_and(|classes| classes.iter().any(is_meant))
            || [Class::Qualifier, Class::Type, Class::SystemValue]
                .iter()
                .any(|&class| self.has(word, class))
            || self.swizzle_length(word).is_some()
    }

    /// Whether the word is the language's in any place at all.
    pub(in crate::hlsl) fn is_builtin(self, word: &str) -> bool {
        self.classes(word).next().is_some()
            || [Class::Keyword, Class::Qualifier, Class::Type, Class::Semantic, Class::SystemValue]
                .iter()
                .any(|&it| self.has(word, it))
            || self != Dialect::Glsl && is_register(word) && without_index(word).len() < word.len()
            || self.swizzle_length(word).is_some()
            || is_spirv_extension(word)
    }
}

/// Whether a word is a register or a space, such as `t0` or `space1`.
pub fn is_register(word: &str) -> bool {
    register_number(word).is_some()
}

/// The `12` of `t12`.
pub fn register_number(word: &str) -> Option<&str> {
    let (kind, number) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
    let kinds = ["b", "c", "i", "s", "t", "u", "space"];
    let is_known = kinds.iter().any(|known| known.eq_ignore_ascii_case(kind));
    (is_known && number.bytes().all(|byte| byte.is_ascii_digit())).then_some(number)
}

/// A semantic's name. More digits than an index has are a part of the name, and may be a secret.
pub fn without_index(word: &str) -> &str {
    const LONGEST_INDEX: usize = 2;
    let name = word.trim_end_matches(|c: char| c.is_ascii_digit());
    if word.len() - name.len() <= LONGEST_INDEX { name } else { word }
}
