#![no_main]

use std::sync::Arc;

use shaderbug_reducers::preprocess::{self, FileId, Files, Header, Macros};

/// Form feeds part the files. A header's length says which of them it names.
struct Parts(Vec<Arc<str>>);

impl Files for Parts {
    fn find(&mut self, header: &Header, _: &[FileId]) -> Result<Option<FileId>, String> {
        Ok(Some(header.name.len()).filter(|&file| file < self.0.len()))
    }

    fn text(&self, file: FileId) -> Arc<str> {
        self.0[file].clone()
    }

    fn name(&self, file: FileId) -> String {
        file.to_string()
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut parts = Parts(text.split('\x0c').map(Arc::from).collect());
    for macros in [Macros::Expand, Macros::Keep] {
        let Ok(result) = preprocess::preprocess(&mut parts, &["A=1".into()], macros) else {
            continue;
        };
        assert!(result.includes.iter().all(|it| parts.0[it.within].get(it.span.clone()).is_some()));
    }
    let mut patches = preprocess::macro_expansions(text).flatten();
    assert!(patches.all(|patch| text.get(patch.span).is_some()));
    preprocess::from_line_markers(text, |_| true);
    preprocess::without_system_headers(text);
});
