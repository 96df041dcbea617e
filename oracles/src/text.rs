//! Turns the bytes of users' files and compilers' output into text.

/// UTF-8, or UTF-16 where a byte order mark says so. The mark is dropped, and a byte that is not
/// valid, as in a Latin-1 comment, becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
