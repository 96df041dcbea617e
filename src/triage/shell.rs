//! Does to a listed command what a POSIX shell would do before it runs one, or refuses the command.
//! cmd's and PowerShell's lines are read whole by `oracles::command`.

use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Context, Result, bail, ensure};
use oracles::command::{is_posix, quote};

/// A line of one of these changes the shell for the lines after it.
const BUILT_INS: [&str; 12] = [
    ".", "alias", "cd", "declare", "export", "popd", "pushd", "set", "setlocal", "source",
    "ulimit", "unset",
];

/// Whether a line runs nothing, but would change how later lines run.
pub(super) fn changes_later_lines(line: &str) -> bool {
    let words = shlex::split(line).unwrap_or_else(|| line.split(' ').map(str::to_owned).collect());
    let first = words.first().map(|word| word.to_lowercase()).unwrap_or_default();
    let is_setting = BUILT_INS.contains(&&*first)
        || first.starts_with("$env:")
        || words.iter().all(|word| is_assignment(word));
    is_setting && !first.is_empty() && !line.contains(['&', ';'])
}

/// The line with its variables and `~` replaced, and without the redirections of its output.
pub(super) fn expand(line: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<String> {
    if !is_posix(line) {
        return Ok(line.to_owned());
    }
    let mut shell = Shell { rest: line.chars().peekable(), variable };
    let (mut words, mut written) = (Vec::new(), None);
    while let Some(next) = shell.skip_blanks() {
        match next {
            '#' => break,
            '&' | '>' => match (&*shell.operator(), written.take()) {
                ("&&", None) => words.push("&&".to_owned()),
                ("&&", Some(file)) => bail!(
                    "a later stage may read what `> {file}` writes, but triage captures all \
                     output; name the file with the compiler's own flag"
                ),
                (">&", earlier) => written = shell.target().map(|_| earlier)?,
                (">" | ">>" | "&>" | "&>>", earlier) => {
                    written = Some(shell.target()?).filter(|it| it != "/dev/null").or(earlier);
                }
                (operator, _) => return Err(refusal(operator)),
            },
            '<' | '|' | ';' | '(' | ')' => return Err(refusal(&next.to_string())),
            _ => {
                let stage = words.rsplit(|word| word == "&&").next().unwrap_or_default();
                let word = shell.word(stage.iter().all(|word| is_assignment(word)))?;
                let is_descriptor = word.parse::<u8>().is_ok() && shell.rest.peek() == Some(&'>');
                words.extend(Some(word).filter(|it| !is_descriptor && !it.trim().is_empty()));
            }
        }
    }
    Ok(words.join(" "))
}

fn refusal(what: &str) -> anyhow::Error {
    anyhow::anyhow!("the command has `{what}`, which needs a shell; put it in a script")
}

fn is_name_part(character: &char) -> bool {
    character.is_ascii_alphanumeric() || *character == '_'
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.chars().all(|it| is_name_part(&it)))
}

struct Shell<'a> {
    rest: Peekable<Chars<'a>>,
    variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Shell<'_> {
    fn take_while(&mut self, test: impl Fn(&char) -> bool) -> String {
        std::iter::from_fn(|| self.rest.next_if(&test)).collect()
    }

    fn skip_blanks(&mut self) -> Option<char> {
        self.take_while(char::is_ascii_whitespace);
        self.rest.peek().copied()
    }

    fn operator(&mut self) -> String {
        self.take_while(|it| "&>".contains(*it))
    }

    fn target(&mut self) -> Result<String> {
        self.skip_blanks();
        Some(self.word(false)?).filter(|it| !it.is_empty()).context("a `>` names no file")
    }

    /// One word as it was written, with each value put in as quoted text.
    fn word(&mut self, may_assign: bool) -> Result<String> {
        let (mut word, mut open_quote) = (String::new(), None);
        let is_end = |it: &char| it.is_ascii_whitespace() || "&><|;()".contains(*it);
        while let Some(next) = self.rest.next_if(|it| open_quote.is_some() || !is_end(it)) {
            let is_value = may_assign && is_assignment(&word);
            match (next, open_quote) {
                ('\'' | '"', None) => open_quote = Some(next),
                _ if open_quote == Some(next) => open_quote = None,
                (_, Some('\'')) => {}
                ('\\', _) => {
                    word.extend([next].into_iter().chain(self.rest.next()));
                    continue;
                }
                ('`', _) => return Err(refusal("`")),
                ('*' | '?', None) if !word.starts_with('-') && !is_value => {
                    bail!("the command has the pattern `{next}`; give each shader its own line")
                }
                ('~', None)
                    if (word.is_empty() || is_value && word.ends_with(['=', ':']))
                        && self.rest.peek().is_none_or(|it| *it == '/' || is_end(it)) =>
                {
                    word += &quote(&self.value_of("HOME")?);
                    continue;
                }
                ('$', _) if self.rest.peek().is_some_and(|it| !" \t\"/".contains(*it)) => {
                    let value = self.parameter()?;
                    word += &match open_quote {
                        Some(_) => format!("\"{}\"", quote(&value)),
                        None if is_value => quote(&value),
                        None => fields(&value),
                    };
                    continue;
                }
                _ => {}
            }
            word.push(next);
        }
        Ok(word)
    }

    /// The value of the `NAME` or `{NAME}` after a `$`.
    fn parameter(&mut self) -> Result<String> {
        let has_braces = self.rest.next_if_eq(&'{').is_some();
        let name = self.take_while(is_name_part);
        let is_plain = name.starts_with(|it: char| !it.is_ascii_digit())
            && (!has_braces || self.rest.next_if_eq(&'}').is_some());
        ensure!(is_plain, "of a shell's uses of `$`, only $NAME and ${{NAME}} work in a command");
        self.value_of(&name)
    }

    /// A shell would go on without it, and so compile something else.
    fn value_of(&self, name: &str) -> Result<String> {
        (self.variable)(name).with_context(|| format!("the command uses ${name}, which is not set"))
    }
}

/// A value outside quotes, whose blanks part words.
fn fields(value: &str) -> String {
    let quoted = |field: &str| if field.is_empty() { String::new() } else { quote(field) };
    value.split([' ', '\t', '\n']).map(quoted).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    const VARIABLES: [(&str, &str); 5] = [
        ("HOME", "/home/my files"),
        ("FLAGS", " -O3  -DA=\"1\" "),
        ("DIR", "it's $here"),
        ("NONE", ""),
        ("CC", "dxc"),
    ];

    fn expand(line: &str) -> anyhow::Result<String> {
        let find = |name: &str| VARIABLES.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        super::expand(line, &find)
    }

    #[cfg(unix)]
    #[test]
    fn words_are_those_that_the_real_shell_makes() {
        for line in [
            "$CC a.hlsl $FLAGS x${FLAGS}y",
            r#"cc "$DIR/a.hlsl" -I"${DIR}" -I$DIR '$DIR' \$DIR "\$DIR" "it's $CC""#,
            r#"cc $NONE "$NONE" a$NONE '' -D 'A>B' "-DX=(1|2)" -DY=2*3 $ a#b # a comment"#,
            "cc ~/a.hlsl ~ -I~/inc '~/b' a~",
        ] {
            let mut shell = std::process::Command::new("sh");
            shell.args(["-c", &format!("printf '%s\\n' {line}")]).envs(VARIABLES);
            let real = String::from_utf8(shell.output().unwrap().stdout).unwrap();
            let ours = shlex::split(&expand(line).unwrap()).unwrap();
            assert_eq!(ours, real.lines().collect::<Vec<_>>(), "{line}");
        }
    }

    #[test]
    fn output_may_go_anywhere_unless_a_later_stage_could_read_it() {
        for redirection in [">a.txt", "2>e -O3 >> 'a b'", "&>$CC.log", ">/dev/null 2>&1", "1>&2"] {
            let line = expand(&format!("cc a.hlsl {redirection}")).unwrap();
            assert_eq!(line.trim_end_matches(" -O3"), "cc a.hlsl", "{redirection}");
        }
        assert_eq!(
            expand("A=$FLAGS cc a 2>&1&&val b").unwrap(),
            "A=' -O3  -DA=\"1\" ' cc a && val b"
        );
    }

    #[test]
    fn the_rest_is_refused() {
        for (tail, cause) in [
            (">a.spv 2>&1 && val a.spv", "> a.spv"),
            ("<in", "`<`"),
            ("|tee", "`|`"),
            ("|| true", "`|`"),
            (";cc b", "`;`"),
            ("&", "`&`"),
            (">", "names no file"),
            ("$(pwd)", "only $NAME"),
            ("${CC:-x}", "only $NAME"),
            ("$1", "only $NAME"),
            ("\"`pwd`\"", "needs a shell"),
            ("*.hlsl", "pattern"),
            ("-D$UNSET", "$UNSET, which is not set"),
        ] {
            let error = expand(&format!("cc a.hlsl {tail}")).unwrap_err().to_string();
            assert!(error.contains(cause), "{tail}: {error}");
        }
    }
}
