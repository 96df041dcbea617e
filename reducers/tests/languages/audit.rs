//! The real renamer, whole and broken on purpose, against the audit.

use shaderbug_reducers::anonymise::{Namer, Secret, hide};
use shaderbug_reducers::audit::{Audit, Survivor};
use shaderbug_reducers::edit::Document;
use shaderbug_reducers::hlsl::Hlsl;
use shaderbug_reducers::language::{Dialect, Hints};
use shaderbug_reducers::llvm::Llvm;
use shaderbug_reducers::spirv::Spirv;

/// The words that the audit finds once the renamer has hidden `secrets`.
fn survivors(language: &dyn Dialect, text: &str, secrets: Vec<Secret>) -> Vec<Survivor> {
    let (mut namer, mut audit) = (Namer::default(), Audit::default());
    namer.avoid(text);
    audit.learn_code(language, text);
    let hidden = hide(secrets, &mut namer, &mut |_| Ok::<_, ()>(true)).unwrap();
    audit.code(language, Document::new(text.to_owned()).apply(&hidden.accepted.patches).text())
}

#[test]
fn a_renamer_that_forgets_any_one_name_is_caught() {
    let cases: [(&dyn Dialect, &str); 3] = [
        (&Hlsl::new(Hints::default()), crate::hlsl::TERRAIN),
        (&Llvm::new(Hints::default()), crate::llvm::FOG),
        (&Spirv::new(Hints::default()), crate::spirv::TIDES),
    ];
    for (language, text) in cases {
        let text = &crate::formatted(language, text);
        let secrets = language.secrets(text);
        assert!(!survivors(language, text, secrets.clone()).iter().any(Survivor::is_private));
        let (mut caught, mut missed) = (0, Vec::new());
        for (forgotten, secret) in secrets.iter().enumerate() {
            let Secret::Name { name, .. } = secret else { continue };
            if language.is_public(name) {
                continue;
            }
            let mut rest = secrets.clone();
            rest.remove(forgotten);
            match survivors(language, text, rest)
                .iter()
                .any(|it| it.word.contains(name) || name.contains(&it.word) && it.is_private())
            {
                true => caught += 1,
                false => missed.push(name),
            }
        }
        assert!(caught > 10 && missed.is_empty(), "{caught} caught, but not {missed:?}");
    }
}
