//! The words that belong to the shading languages, each with the places where it has that meaning.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::hlsl::vocabulary as parser;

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
    /// With its number of arguments, where user's overloads are common enough for that to help.
    Function(Option<usize>),
    GlslFunction,
    Method,
    Field,
    Namespace,
    /// After one of the language's namespaces.
    Qualified,
    Attribute,
    /// In `layout(…)`, `register(…)`, a state block or the like.
    Setting,
    /// A semantic that Direct3D 9 gave a meaning.
    Semantic,
    /// An attribute's value.
    Quoted,
    /// A word of a root signature, or a part of one between underscores.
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
            "method" => Class::Method,
            "field" => Class::Field,
            "namespace" => Class::Namespace,
            "qualified" => Class::Qualified,
            "attribute" => Class::Attribute,
            "setting" => Class::Setting,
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

    /// The lists have such words in lower case.
    fn ignores_case(self) -> bool {
        use Class::*;
        matches!(self, Attribute | Setting | Semantic | Quoted | RootSignature | Extension)
    }
}

static WORDS: LazyLock<HashMap<String, Vec<Class>>> = LazyLock::new(|| {
    let lists = [include_str!("hlsl.txt"), include_str!("glsl.txt"), include_str!("slang.txt")];
    let mut words: HashMap<String, Vec<Class>> = HashMap::new();
    let mut class = Class::Keyword;
    for line in lists.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with('#')) {
        match line.strip_prefix('[') {
            Some(heading) => class = Class::of_heading(heading.trim_end_matches(']')),
            None => (line.split_whitespace().flat_map(expand))
                .for_each(|word| words.entry(word).or_default().push(class)),
        }
    }
    words
});

fn expand(pattern: &str) -> Vec<String> {
    let braces = pattern.split_once('{').and_then(|(a, rest)| Some((a, rest.split_once('}')?)));
    let Some((before, (choices, after))) = braces else { return vec![pattern.to_owned()] };
    choices.split(',').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

fn classes(word: &str) -> impl Iterator<Item = Class> {
    let listed = |word: &str| WORDS.get(word).into_iter().flatten().copied();
    listed(word).chain(listed(&word.to_ascii_lowercase()).filter(|class| class.ignores_case()))
}

pub fn is(word: &str, class: Class) -> bool {
    let is_listed = |word| classes(word).any(|it| it == class);
    match class {
        Class::Keyword => parser::is_reserved(word) || is_listed(word),
        Class::Qualifier => parser::is_modifier(word) || is_listed(word),
        Class::Type => parser::is_builtin_type(word) || is_listed(word),
        Class::Setting => is_register(word) || is_listed(word) || is(word, Class::RootSignature),
        Class::RootSignature => word.split('_').all(is_listed),
        _ => is_listed(word),
    }
}

/// Whether an intrinsic of this name may take so many arguments. `None` asks about any number.
pub fn is_intrinsic(word: &str, arguments: Option<usize>) -> bool {
    classes(word).any(|class| match class {
        Class::Function(takes) => takes.is_none() || arguments.is_none() || takes == arguments,
        _ => false,
    })
}

/// Whether the word is the language's wherever it stands, so that declaring it changes nothing.
pub fn is_fixed(word: &str) -> bool {
    is(word, Class::Keyword) || word == "void" || parser::numeric_type(word).is_some()
}

/// Such as `t0` or `space1`.
pub fn is_register(word: &str) -> bool {
    let kind = without_index(word);
    let kinds = ["b", "c", "s", "t", "u", "space"];
    kind.len() < word.len() && kinds.iter().any(|known| known.eq_ignore_ascii_case(kind))
}

pub fn is_system_semantic(word: &str) -> bool {
    word.get(..3).is_some_and(|prefix| prefix.eq_ignore_ascii_case("SV_"))
}

/// Whether the word is in a family that compilers keep for themselves and add to all the time.
pub fn has_reserved_prefix(word: &str) -> bool {
    ["__builtin_", "gl_", "GL_", "SPV_"].iter().any(|prefix| word.starts_with(prefix))
}

pub fn without_index(word: &str) -> &str {
    word.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// Whether the word is the language's in any place at all.
pub fn is_builtin(word: &str) -> bool {
    classes(word).next().is_some()
        || [Class::Keyword, Class::Qualifier, Class::Type, Class::Setting]
            .iter()
            .any(|&it| is(word, it))
        || is(without_index(word), Class::Semantic)
        || parser::swizzle_length(word).is_some()
}
