//! The places in Slang whose words follow rules of their own: modules, labels, attributes that
//! the shader declares, and `spirv_asm`.

use super::mentions::{Certainty, Mention, Scope};
use super::place::Place;
use super::survey::Survey;
use crate::anonymise::Role;
use crate::hlsl::Dialect;
use crate::hlsl::modules;
use crate::hlsl::tree::{Kind, Node};
use crate::language::Hints;
use crate::lexicon::Lexicon;
use crate::spirv::Spirv;

/// `[Tag]` means the struct `TagAttribute`, so only the start of that name is the author's.
pub(super) const ATTRIBUTE: &str = "Attribute";

pub(super) enum Reading {
    Languages,
    Authors(Mention),
}

impl Reading {
    pub fn mention(self) -> Option<Mention> {
        match self {
            Reading::Languages => None,
            Reading::Authors(mention) => Some(mention),
        }
    }
}

/// How a word reads in one of these places. `None` if the usual rules apply.
pub(super) fn read(place: &Place, survey: &Survey) -> Option<Reading> {
    let (word, [before, earlier]) = (place.word(), place.before);
    let declared = |role| {
        let span = place.item.span.clone();
        Some(Reading::Authors(Mention {
            span,
            scope: Scope::Unsure,
            role,
            certainty: Certainty::Declared,
        }))
    };
    // slangc reads imports in HLSL too.
    if modules::is_public_name([earlier, before], word) {
        return Some(Reading::Languages);
    }
    if place.dialect != Dialect::Slang {
        return None;
    }
    if place.node.is_none() && survey.is_in_assembly(place.item.span.start) {
        return match before {
            "%" => declared(Role::Variable),
            "$" | "$$" | "&" | "." => None,
            _ => is_assembly_word(word).then_some(Reading::Languages),
        };
    }
    let is_label =
        place.node.is_none() && place.next_is(&[":"]) && ["{", "}", ";"].contains(&before);
    if is_label || before == "break" {
        return declared(Role::Label);
    }
    let opens_attribute =
        place.node_is(Kind::Attribute) || place.node.is_none() && [",", "["].contains(&before);
    if opens_attribute && survey.declares(&format!("{word}{ATTRIBUTE}")) {
        return declared(Role::Type);
    }
    None
}

/// Whether the word is SPIR-V's, or one that Slang adds to its assembly.
pub(super) fn is_assembly_word(word: &str) -> bool {
    let own = "result builtin glsl450 debugPrintf __truncate __entryPoint __sampledType __imageType \
        __sampledImageType __convertTexel __rayPayloadFromLocation __rayAttributeFromLocation \
        __rayCallableFromLocation";
    // An enumerant may follow the name of its kind, as in `ScopeDevice`.
    let kinds = "AddressingModel BuiltIn Capability Decoration Dim ExecutionMode ExecutionModel \
        FPFastMathMode FPRoundingMode FunctionControl GroupOperation ImageFormat ImageOperands \
        LoopControl MemoryAccess MemoryModel MemorySemantics RayFlags Scope SelectionControl StorageClass";
    let enumerants = kinds.split_whitespace().filter_map(|kind| word.strip_prefix(kind));
    let spirv = Spirv::new(Hints::default());
    own.split_whitespace().any(|known| known == word)
        || enumerants.chain([word]).any(|it| !it.is_empty() && spirv.is_public(it))
}

pub(super) fn is_attribute_type(declaration: Node<'_>) -> bool {
    let holder = declaration.enclosing(Kind::Declaration).filter(|_| declaration.is(Kind::Record));
    declaration.key().strip_suffix(ATTRIBUTE).is_some_and(|stem| !stem.is_empty())
        && holder
            .is_some_and(|it| it.find_all(Kind::Attribute).any(|it| it.key() == "__AttributeUsage"))
}

/// Whether a word selects from a tuple, as `_0` and `_2_1` do.
pub(super) fn is_tuple_swizzle(word: &str) -> bool {
    word.len().is_multiple_of(2)
        && word.len() <= 8
        && word.as_bytes().chunks(2).all(|pair| matches!(pair, [b'_', b'0'..=b'9']))
}
