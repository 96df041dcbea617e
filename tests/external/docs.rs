use crate::common::Scratch;
use crate::common::docs::run_examples;

#[test]
fn the_pages_run() {
    for page in [
        "reducing",
        "wrong-results",
        "handing-over",
        "workarounds",
        "anonymising",
        "bisecting",
        "triage",
        "watching",
        "compilers",
        "languages",
    ] {
        run_examples(&Scratch::with_compilers(), &format!("docs/{page}.md"));
    }
}
