//! Turns the bytes of users' files and compilers' output into text, and searches it.

/// UTF-8, or UTF-16 where a byte order mark says so. The mark is dropped, and a byte that is not
/// valid, as in a Latin-1 comment, becomes U+FFFD. A CR on its own ends a line, as for a compiler.
pub fn decode(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    text.split("\r\n").map(|part| part.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n")
}

/// A regular expression that is compiled on first use.
#[macro_export]
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($source).expect("the pattern is well formed")
        });
        &*PATTERN
    }};
}
pub use pattern;
