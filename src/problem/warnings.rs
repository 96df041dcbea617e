//! The kinds of warning in a compiler's log.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use oracles::signature::plain;
use regex::Regex;

/// A warning, with its code if it has one, and then its message.
static WARNING: LazyLock<Regex> = LazyLock::new(|| {
    let place = r"^(?:[^\s|][^\n|]*?: ?)?";
    Regex::new(&format!(r"(?mi){place}warning(?:[ \[]([A-Z]*[0-9]+)\]?)?:(.*)"))
        .expect("it is valid")
});
/// The parts of a message that differ from shader to shader: places, quotations, ids and numbers.
static DETAIL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\S+:[0-9]+:|'[^']*'|"[^"]*"|[%@][\w.]+|-?[0-9][\w.]*"#).expect("it is valid")
});

/// Each warning by its code, by its flag, or else by its message without details.
#[derive(Clone)]
pub(crate) struct Warnings(BTreeSet<String>);

impl Warnings {
    pub(crate) fn of(log: &str) -> Warnings {
        Warnings(WARNING.captures_iter(&plain(log)).map(|warning| kind(&warning)).collect())
    }

    /// The line of the first warning of each kind that a log has besides these.
    pub(crate) fn new_in(&self, log: &str) -> Vec<String> {
        let (log, mut known) = (plain(log), self.0.clone());
        let new = WARNING.captures_iter(&log).filter(|warning| known.insert(kind(warning)));
        new.map(|warning| warning[0].trim().to_owned()).collect()
    }

    /// A regular expression for a message, whatever its places, quotations and numbers.
    pub(crate) fn pattern_for(message: &str) -> String {
        let parts = DETAIL.split(message).map(str::trim).filter(|part| !part.is_empty());
        Vec::from_iter(parts.map(regex::escape)).join(".*")
    }

    /// Whether a log has no other kind of warning than these.
    pub(super) fn cover(&self, log: &str) -> bool {
        self.new_in(log).is_empty()
    }
}

fn kind(warning: &regex::Captures<'_>) -> String {
    match (warning.get(1), warning[2].rsplit_once("[-W")) {
        (Some(code), _) => code.as_str().to_owned(),
        (None, Some((_, flag))) => flag.to_owned(),
        (None, None) => DETAIL.replace_all(&warning[2], "").into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::Warnings;

    #[test]
    fn a_warning_is_known_by_its_kind_wherever_it_is() {
        for [original, alike, other] in [
            [
                "a.hlsl:3:9: warning: implicit truncation of vector type [-Wconversion]",
                "C:\\my work\\b.hlsl:1:2: warning: 'float' loses precision [-Wconversion]",
                "a.hlsl:3:9: warning: expression result unused [-Wunused-value]",
            ],
            [
                "a.slang(4): warning 30081: implicit conversion from 'int' to 'bool'",
                "a.slang(9): warning 30081: implicit conversion",
                "warning[E41016]: use of uninitialized variable",
            ],
            [
                "WARNING: a.frag:12: 'fog' : unrecognized attribute",
                "WARNING: repro.frag:1: 'v0' : unrecognized attribute",
                "WARNING: a.frag:12: 'fog' : deprecated",
            ],
        ] {
            let allowed = Warnings::of(original);
            assert!(allowed.cover(alike) && !allowed.cover(other), "{original}");
            assert!(allowed.cover("    3 | int warning: 1;\n1 warning generated.\n"));
        }
    }
}
