//! The real renamer, whole and broken on purpose, against the audit.

use shaderbug_reducers::anonymise::{Namer, Secret, hide};
use shaderbug_reducers::audit::{Audit, Survivor};
use shaderbug_reducers::edit::Document;
use shaderbug_reducers::hlsl::Hlsl;
use shaderbug_reducers::language::{Dialect, Hints};
use shaderbug_reducers::llvm::Llvm;
use shaderbug_reducers::spirv::Spirv;

/// The text once the renamer has hidden `secrets`, and the private words that the audit finds in it.
fn audited(language: &dyn Dialect, text: &str, secrets: Vec<Secret>) -> (String, Vec<Survivor>) {
    let (mut namer, mut audit) = (Namer::default(), Audit::default());
    namer.avoid(text);
    audit.learn_code(language, text);
    let hidden = hide(secrets, &mut namer, &mut |_| Ok::<_, ()>(true)).unwrap();
    let result = Document::new(text.to_owned()).apply(&hidden.accepted.patches).text().to_owned();
    let private = audit.code(language, &result).into_iter().filter(Survivor::is_private).collect();
    (result, private)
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
        assert_eq!(audited(language, text, secrets.clone()).1, []);
        let mut caught = 0;
        for (forgotten, secret) in secrets.iter().enumerate() {
            let Secret::Name { name, .. } = secret else { continue };
            let mut rest = secrets.clone();
            rest.remove(forgotten);
            let (result, private) = audited(language, text, rest);
            // A name inside a remark goes with it, and a public word tells nothing.
            if result.contains(name) && !language.is_public(name) {
                assert!(private.iter().any(|it| it.word.contains(name)), "{name} in:\n{result}");
                caught += 1;
            }
        }
        assert!(caught > 10, "{caught}");
    }
}
