//! Sorts dxc's command line into what the program itself acts on and what the library gets.
//! The library checks its own flags, so those that a fork has added work too.

use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    Nothing,
    /// The value is the next word.
    Separate,
    /// The value is the rest of the word, or else the next word.
    Attached,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReadBy {
    /// Only the program reads the flag. The library would refuse it, or is told in another way.
    Program,
    /// The library gets the flag too. It is listed for the program to see it, or because its value
    /// may name a file that is not the input.
    Both,
}

/// The flags that the program knows, from DXC's `HLSLOptions.td`. Each may start with `-` or `/`.
const FLAGS: &[(&str, Takes, ReadBy)] = &[
    (
        "-version nologo verbose v Cc Ni No Lx dumpbin P disable-exception-handling",
        Takes::Nothing,
        ReadBy::Program,
    ),
    ("link recompile extractrootsignature", Takes::Nothing, ReadBy::Program),
    ("M MD Odump ast-dump ast-dump-implicit spirv no-warnings", Takes::Nothing, ReadBy::Both),
    ("external external-fn", Takes::Separate, ReadBy::Program),
    ("Fre Frs Fsh", Takes::Separate, ReadBy::Both),
    ("E T Fc Fh Fi Vn getprivate verifyrootsignature", Takes::Attached, ReadBy::Program),
    (
        "D I Fo Fe Fd MF setrootsignature setprivate import-binding-table",
        Takes::Attached,
        ReadBy::Both,
    ),
    ("include imacros", Takes::Attached, ReadBy::Both),
];

#[derive(Debug, Default)]
pub(super) struct DxcArguments<'a> {
    pub input: Option<&'a str>,
    pub for_library: Vec<String>,
    /// The listed flags, with their values.
    flags: Vec<(&'static str, &'a str)>,
}

impl<'a> DxcArguments<'a> {
    /// Parses dxc's arguments. Only the library knows which plain words are values of its flags, so
    /// the input is taken to be the last one that names a file.
    pub fn parse(args: &'a [String], is_file: impl Fn(&Path) -> bool) -> Result<Self, String> {
        let mut options = DxcArguments::default();
        let mut plain: Vec<(usize, &str)> = Vec::new();
        let mut words = args.iter();
        while let Some(word) = words.next() {
            let is_path = word.starts_with('/') && is_file(Path::new(word));
            let Some((name, takes, reader)) = listed(word).filter(|_| !is_path) else {
                if is_path || !word.starts_with(['-', '/']) {
                    plain.push((options.for_library.len(), word));
                }
                options.for_library.push(word.clone());
                continue;
            };
            let attached = &word[1 + name.len()..];
            let missing = || format!("Argument to '{word}' is missing.");
            let separate = match takes != Takes::Nothing && attached.is_empty() {
                true => Some(words.next().ok_or_else(missing)?),
                false => None,
            };
            options.flags.push((name, separate.map_or(attached, String::as_str)));
            if reader == ReadBy::Both {
                options.for_library.extend([word].into_iter().chain(separate).cloned());
            }
        }
        let input = plain.iter().rfind(|(_, word)| is_file(Path::new(word))).or(plain.last());
        if let Some(&(index, word)) = input {
            options.for_library.remove(index);
            options.input = Some(word);
        }
        Ok(options)
    }

    /// The last value given, which is empty for a flag that takes none.
    pub fn value(&self, flag: &str) -> Option<&'a str> {
        self.flags.iter().rfind(|(name, _)| *name == flag).map(|(_, value)| *value)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.value(flag).is_some()
    }
}

fn listed(word: &str) -> Option<(&'static str, Takes, ReadBy)> {
    let word = word.strip_prefix(['-', '/'])?;
    let mut flags = FLAGS.iter().flat_map(|&(names, takes, reader)| {
        names.split(' ').map(move |name| (name, takes, reader))
    });
    flags.find(|&(name, takes, _)| {
        word == name || takes == Takes::Attached && word.starts_with(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    fn is_file(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension != "missing")
    }

    #[test]
    fn the_input_is_told_from_the_values_of_flags() {
        let cases = [
            ("a.hlsl -Fo out.dxil -HV 2021", "a.hlsl", "-Fo out.dxil -HV 2021"),
            ("-fork-flag 3 /Tcs_6_0 a.usf -E Main -nologo", "a.usf", "-fork-flag 3"),
            ("/Data/a.hlsl /DX=1 /Zi /Fc a.txt", "/Data/a.hlsl", "/DX=1 /Zi"),
            (
                "a.hlsl -setrootsignature a.rs -Fre a.bin",
                "a.hlsl",
                "-setrootsignature a.rs -Fre a.bin",
            ),
            ("-Vd a.missing", "a.missing", "-Vd"),
        ];
        for (line, input, for_library) in cases {
            let args = words(line);
            let options = DxcArguments::parse(&args, is_file).unwrap();
            assert_eq!((options.input, options.for_library), (Some(input), words(for_library)));
        }
    }

    #[test]
    fn a_value_is_attached_or_separate_and_the_last_one_counts() {
        let args = words("-T ps_6_0 /Tcs_6_6 -Fo a -MD a.hlsl");
        let options = DxcArguments::parse(&args, is_file).unwrap();
        assert_eq!((options.value("T"), options.value("Fo")), (Some("cs_6_6"), Some("a")));
        assert!(options.has("MD") && !options.has("M") && !options.has("D"));
        let error = DxcArguments::parse(&words("a.hlsl -Fo"), is_file).unwrap_err();
        assert_eq!(error, "Argument to '-Fo' is missing.");
    }
}
