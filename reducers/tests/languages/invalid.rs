//! Reads `invalid.txt`. The tests with a real DXC use it too, to check the table itself.

#[allow(dead_code, reason = "each of the two test programs reads only some fields")]
pub struct Breakage {
    pub profile: &'static str,
    pub valid: &'static str,
    pub broken: String,
    /// It compiles, but reads something that is undefined.
    pub is_undefined: bool,
}

pub fn breakages() -> impl Iterator<Item = Breakage> {
    include_str!("invalid.txt").split("\n\n").skip(1).flat_map(|paragraph| {
        let mut lines = paragraph.lines();
        let (profile, valid) = (lines.next().unwrap(), lines.next().unwrap());
        lines.map(move |line| {
            let change = line.strip_prefix("undefined: ");
            let (old, new) = change.unwrap_or(line).split_once(" =>").unwrap();
            assert!(valid.contains(old), "{line}");
            let broken = valid.replacen(old, new, 1);
            Breakage { profile, valid, broken, is_undefined: change.is_some() }
        })
    })
}
