//! Writes what only the shader's owner should see: the names and their places.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use reducers::anonymise::{Renamed, real_name};

use crate::case::Case;
use crate::output::OutputDir;

/// `case` still has its original names.
pub(super) fn write(case: &Case, names: &[Renamed], out: &OutputDir) -> Result<()> {
    let place =
        |offset| case.place(offset).map(|(file, line)| format!("{}:{line}", file.display()));
    let real = RealNames::new(case);
    let mut map = "shared\toriginal\trole\tplace\n".to_owned();
    for Renamed { old, new, role, at } in names {
        let role = format!("{role:?}").to_lowercase();
        let old = real.restore(old);
        map += &format!("{new}\t{old}\t{role}\t{}\n", place(*at).unwrap_or_default());
    }
    for (_, name, file) in case.other_units() {
        map += &format!("{name}\t{0}\tfile\t{0}:1\n", file.display());
    }
    out.publish("private/names.tsv", map)?;

    let (mut traced, mut offset) = (String::new(), 0);
    for line in case.text().split_inclusive('\n') {
        let (code, indent) = (real.restore(line.trim_end()), line.len() - line.trim_start().len());
        for (_, name, _) in
            case.other_units().filter(|unit| (offset..offset + line.len()).contains(&unit.0))
        {
            traced += &format!("// {name}\n");
        }
        let says_something = code.contains(char::is_alphanumeric) && !code.ends_with('\\');
        // An edit may have brought several of the user's lines together.
        let words = oracles::pattern!(r"\b[A-Za-z_]\w*").find_iter(line);
        let mut places: Vec<String> = Vec::new();
        for (file, number) in
            words.flat_map(|word| case.places_of_word(offset + word.start(), word.as_str()))
        {
            let place = format!("{}:{number}", file.display());
            places.extend((!places.contains(&place)).then_some(place));
        }
        places.extend(place(offset + indent).filter(|_| places.is_empty()));
        traced += &match says_something && !places.is_empty() {
            true => format!("{code:<60} {} {}\n", case.format.comment(), places.join(", ")),
            false => format!("{code}\n"),
        };
        offset += line.len();
    }
    out.publish("private/origins.txt", traced)
}

/// For each name that a reduction made up, the name in the original that it stands for.
struct RealNames<'c>(HashMap<&'c str, String>);

impl<'c> RealNames<'c> {
    fn new(case: &'c Case) -> Self {
        let words = || case.text().split(is_separator);
        let is_original = |word| case.source.files.iter().any(|file| file.text.contains(word));
        let mut taken: HashSet<String> = words().map(str::to_owned).collect();
        let mut names = HashMap::new();
        for word in words().filter(|&word| real_name(word) != word && !is_original(word)) {
            // Two things that shared a name in different functions may be side by side now.
            let real = real_name(word);
            let mut choices =
                std::iter::once(real.to_owned()).chain((2..).map(|n| format!("{real}_{n}")));
            names
                .entry(word)
                .or_insert_with(|| choices.find(|it| taken.insert(it.clone())).unwrap_or_default());
        }
        RealNames(names)
    }

    fn restore(&self, text: &str) -> String {
        let parts = text.split_inclusive(is_separator).map(|part| {
            let (word, separator) = part.split_at(part.trim_end_matches(is_separator).len());
            format!("{}{separator}", self.0.get(word).map_or(word, String::as_str))
        });
        parts.collect()
    }
}

fn is_separator(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}
