//! Whatever edits a search makes, each call still leads to where its owner wrote it.

use std::sync::Arc;

use shaderbug_reducers::edit::Document;
use shaderbug_reducers::hlsl::{Dialect, Hlsl};
use shaderbug_reducers::language::Language;
use shaderbug_reducers::preprocess::{FileId, Files, Header, Macros, SourceLocation, preprocess};

/// Each built-in occurs once.
const FILES: [&str; 2] = [
    "#include \"waves.hlsli\"\nRWBuffer<float> b;\nvoid main() {\n  float height = sinh(b[0]);\n  float depth;\n  \
     depth = RIPPLE(\n    cosh(height));\n  b[1] = Swell(depth) +\n    OUTER(b[2]);\n}\n",
    "#define RIPPLE(x) \\\n  (tanh(x) * 2)\n#define INNER(x) asin(x)\n#define OUTER(x) (INNER(x) + 1)\n\
     float Swell(float x) {\n  float y = acos(x);\n  return atan(y);\n}\n",
];
type Line = (FileId, usize);
/// For each built-in, the file and the line of the code, and those that spell it.
const PLACES: [(&str, Line, Line); 6] = [
    ("sinh", (0, 4), (0, 4)),
    ("cosh", (0, 6), (0, 7)),
    ("tanh", (0, 6), (1, 2)),
    ("asin", (0, 9), (1, 3)),
    ("acos", (1, 6), (1, 6)),
    ("atan", (1, 7), (1, 7)),
];

struct Project;

impl Files for Project {
    fn find(&mut self, _: &Header, _: &[FileId]) -> Result<Option<FileId>, String> {
        Ok(Some(1))
    }

    fn text(&self, file: FileId) -> Arc<str> {
        FILES[file].into()
    }

    fn name(&self, file: FileId) -> String {
        file.to_string()
    }
}

#[test]
fn a_call_keeps_its_origin_through_inlining_and_macros() {
    let expanded = preprocess(&mut Project, &[], Macros::Expand).unwrap();
    let language = Hlsl::of(Dialect::Hlsl);
    let passes = language.passes();
    let line = |place: SourceLocation| {
        (place.file, FILES[place.file][..place.offset].matches('\n').count() + 1)
    };
    let (mut checked, mut inlined) = (0, 0);
    for seed in 0..300 {
        let (mut random, mut document) =
            (fastrand::Rng::with_seed(seed), Document::new(expanded.text.clone()));
        for _ in 0..6 {
            let is_inlining = random.bool();
            let choices = (0..passes.len())
                .filter(|pass| !is_inlining || passes[*pass].name.starts_with("inline"));
            let pass = random.choice(Vec::from_iter(choices)).unwrap();
            let Some(edit) = random.choice(language.read(document.text()).propose(pass)) else {
                continue;
            };
            inlined += usize::from(passes[pass].name.starts_with("inline"));
            document = document.apply(&edit.patches);
            document = document.apply(&language.format(document.text()));
            for (name, used, spelt) in PLACES {
                for (offset, _) in document.text().match_indices(name) {
                    let source = expanded.origins.provenance(document.origin(offset)).unwrap();
                    let found = (line(source.used), line(source.spelt.unwrap_or(source.used)));
                    assert_eq!(
                        found,
                        (used, spelt),
                        "seed {seed}, {name} after {}:\n{}",
                        passes[pass].name,
                        document.text()
                    );
                    checked += 1;
                }
            }
        }
    }
    assert!(checked > 1000 && inlined > 200, "{checked} {inlined}");
}
