//! The upstream revisions that the embedded compiler is built from. They are stated here because
//! the glslang crate builds with a stale version header.

/// The revision of glslang, then that of SPIRV-Tools.
pub const VERSIONS: [&str; 2] =
    ["glslang 16.6.0 and later commits, at e1b562a", "SPIRV-Tools v2025.3, at 33e02568"];

#[cfg(test)]
mod tests {
    #[test]
    fn the_versions_are_those_of_the_locked_crates() {
        let lock = include_str!("../../../Cargo.lock");
        for (name, version) in [("glslang-sys", "0.9.2+e1b562a"), ("spirv-tools-sys", "0.13.3")] {
            let entry = format!("name = \"{name}\"\nversion = \"{version}\"");
            assert!(lock.contains(&entry), "{name} has changed, so VERSIONS must too");
        }
    }
}
