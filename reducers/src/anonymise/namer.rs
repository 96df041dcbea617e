//! Makes short names by role, none of which is a word of the original.

use std::collections::{HashMap, HashSet};

use super::Role;

/// Hands out each name once.
#[derive(Clone, Default)]
pub struct Namer {
    /// The names in use, in lower case, since semantics and some file systems ignore case.
    taken: HashSet<String>,
    next: HashMap<Role, usize>,
}

/// Names of our pattern that some language reserves.
const RESERVED: [&str; 9] = ["f16", "f32", "f64", "f80", "f128", "bb", "do", "if", "in"];

impl Namer {
    /// Rules out every word of `text`.
    pub fn avoid(&mut self, text: &str) {
        for word in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            self.taken.insert(word.to_ascii_lowercase());
            // A semantic is renamed without its index.
            let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
            if stem.len() > 3 {
                self.taken.insert(stem.to_ascii_lowercase());
            }
        }
    }

    pub fn fresh(&mut self, role: Role) -> String {
        loop {
            let next = self.next.entry(role).or_default();
            let name = spell(role, *next);
            *next += 1;
            if self.claim(&name) {
                return name;
            }
        }
    }

    /// A stand-in of exactly `length` bytes, made from the fresh name `short` where that fits.
    pub fn of_length(&mut self, short: &str, length: usize) -> Option<String> {
        if short.len() < length {
            let padded = format!("{short:x<length$}");
            return self.claim(&padded).then_some(padded);
        }
        // These letters are no swizzle, register or literal suffix.
        let mut names = "jkno".chars().flat_map(|letter| {
            let numbers = (0..100).map(move |number| format!("{letter}{number}"));
            std::iter::once(letter.to_string()).chain(numbers)
        });
        names.find(|name| name.len() == length && self.claim(name))
    }

    fn claim(&mut self, name: &str) -> bool {
        !RESERVED.contains(&name) && self.taken.insert(name.to_ascii_lowercase())
    }
}

fn spell(role: Role, number: usize) -> String {
    let prefix = match role {
        // Digits at the end of a semantic are its index, so semantics count in letters.
        Role::Semantic => return format!("SEM{}", letters(number)),
        Role::Function => "f",
        Role::Type => "S",
        Role::TypeParameter => "T",
        Role::Member => "m",
        Role::Parameter => "p",
        Role::Variable => "v",
        Role::Global => "g",
        Role::Buffer => "buf",
        Role::Namespace => "ns",
        Role::Macro => "D",
        Role::Label => "bb",
        Role::File => "inc",
        Role::Text => "str",
        Role::Other => "n",
    };
    format!("{prefix}{number}")
}

/// A number as letters that sort in order: `A` to `Y`, then `ZAA` to `ZZZ`. Later ones only differ.
fn letters(number: usize) -> String {
    let letter = |number: usize| char::from(b'A' + (number % 26) as u8);
    match number.checked_sub(25) {
        None => letter(number).to_string(),
        Some(rest) => {
            let rounds = rest / (26 * 26);
            let more = "Z".repeat(rounds / 26);
            format!("{more}{}{}{}", letter(25 - rounds % 26), letter(rest / 26), letter(rest))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_names_avoid_the_words_of_the_original() {
        let mut namer = Namer::default();
        namer.avoid("float f0(float F1) : sema2 // f3");
        assert_eq!([namer.fresh(Role::Function), namer.fresh(Role::Function)], ["f2", "f4"]);
        assert_eq!(namer.fresh(Role::Semantic), "SEMB");
    }

    #[test]
    fn semantics_come_in_alphabetical_order() {
        let mut namer = Namer::default();
        assert!((0..700).map(|_| namer.fresh(Role::Semantic)).collect::<Vec<_>>().is_sorted());
    }

    #[test]
    fn stand_ins_have_the_length_asked_for() {
        let mut namer = Namer::default();
        namer.avoid("j");
        assert_eq!(namer.of_length("v0", 5).as_deref(), Some("v0xxx"));
        assert_eq!(namer.of_length("v1", 1).as_deref(), Some("k"));
        assert_eq!(namer.of_length("buf0", 3).as_deref(), Some("j10"));
    }
}
