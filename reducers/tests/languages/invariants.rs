//! What must hold for any bytes. The property tests and the fuzzers both call these.

use shaderbug_reducers::anonymise::Secret;
use shaderbug_reducers::audit::Audit;
use shaderbug_reducers::edit::{Document, Patch};
use shaderbug_reducers::language::{FullLanguage, Hints, Validity};
use shaderbug_reducers::{hlsl, llvm, spirv, unknown};

/// How many edits of each pass are followed through to their orphans.
const FOLLOWED: usize = 2;

pub fn of_hlsl(bytes: &[u8]) {
    of_shader(bytes, hlsl::Dialect::Hlsl);
}

pub fn of_glsl(bytes: &[u8]) {
    of_shader(bytes, hlsl::Dialect::Glsl);
}

pub fn of_slang(bytes: &[u8]) {
    of_shader(bytes, hlsl::Dialect::Slang);
}

pub fn of_unknown(bytes: &[u8]) {
    of_edits(&unknown::Unknown, &String::from_utf8_lossy(bytes));
}

fn of_shader(bytes: &[u8], dialect: hlsl::Dialect) {
    assert_eq!(hlsl::round_trip(bytes, dialect).0, bytes);
    of_edits(&hlsl::Hlsl::of(dialect), &String::from_utf8_lossy(bytes));
}

pub fn of_llvm(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    assert_eq!(llvm::round_trip(&text).0, text);
    of_edits(&llvm::Llvm::new(Hints::default()), &text);
}

/// Takes a binary or assembly.
pub fn of_spirv(bytes: &[u8]) {
    let text =
        spirv::disassemble(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
    if let Ok(binary) = spirv::assemble(&text)
        && let Ok(again) = spirv::disassemble(&binary)
    {
        assert_eq!(spirv::assemble(&again).ok(), Some(binary), "{again}");
    }
    of_edits(&spirv::Spirv::new(Hints::default()), &text);
}

fn of_edits(language: &dyn FullLanguage, text: &str) {
    let (document, reading) = (Document::new(text.to_owned()), language.read(text));
    reading.is_well_formed();
    assert_eq!(reading.validity(text), Validity::Kept);
    apply(&document, &language.format(text));
    for pass in 0..language.passes().len() {
        for (number, edit) in reading.propose(pass).iter().enumerate() {
            let edited = apply(&document, &edit.patches);
            if number < FOLLOWED {
                apply(&edited, &reading.orphans(edited.text()));
                reading.admits(edited.text());
                if let Validity::Lost(patches) = reading.validity(edited.text()) {
                    apply(&edited, &patches);
                }
            }
        }
    }
    for secret in language.secrets(text) {
        let ways = match secret {
            Secret::Name { places, .. } => vec![places.into_iter().map(Patch::delete).collect()],
            Secret::Remark { ways, .. } | Secret::Constant { ways, .. } => ways,
        };
        ways.iter().for_each(|way| drop(apply(&document, way)));
    }
    let mut audit = Audit::default();
    audit.learn_code(language, text);
    assert!(audit.code(language, text).iter().all(|it| text.get(it.span.clone()).is_some()));
}

fn apply(document: &Document, patches: &[Patch]) -> Document {
    for patch in patches {
        assert!(document.text().get(patch.span.clone()).is_some(), "{patch:?} is out of bounds");
    }
    document.apply(patches)
}
