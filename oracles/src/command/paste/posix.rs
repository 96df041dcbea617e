//! Splits a line into words as a POSIX shell does, or refuses what would need a real shell.

use std::iter::Peekable;
use std::str::Chars;

use super::unclosed_quote;
use crate::error::{Error, Result};

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The words of a line that was written for a shell, with `&&` as a word. Variables and `~` are
/// replaced, and redirections of the output are dropped.
pub(super) fn split(line: &str) -> Result<Vec<String>> {
    read(line, Some(&|name| std::env::var(name).ok()))
}

/// The words of a text in which only quotes, backslashes and comments have a meaning, such as a
/// response file.
pub(in crate::command) fn split_literally(text: &str) -> Result<Vec<String>> {
    read(text, None)
}

fn read(text: &str, variables: Option<Variables>) -> Result<Vec<String>> {
    let joined = text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n") + "\n";
    let mut shell = Shell { text, rest: joined.chars().peekable(), variables };
    let (mut words, mut written) = (Vec::<String>::new(), None);
    while let Some(next) = shell.skip_blanks() {
        match next {
            '#' => drop(shell.take_while(|it| *it != '\n')),
            '&' | '>' if variables.is_some() => {
                match (&*shell.take_while(|it| "&>".contains(*it)), written.take()) {
                    ("&&", None) => words.push("&&".to_owned()),
                    ("&&", Some(file)) => {
                        return Err(Error::BadCommand(format!(
                            "a later stage may read what `> {file}` writes, but all output is \
                             captured; name the file with the compiler's own flag"
                        )));
                    }
                    (">&", earlier) => written = shell.target().map(|_| earlier)?,
                    (">" | ">>" | "&>" | "&>>", earlier) => {
                        written = Some(shell.target()?).filter(|it| it != "/dev/null").or(earlier);
                    }
                    (operator, _) => return Err(needs_shell(operator)),
                }
            }
            '<' | '|' | ';' | '(' | ')' if variables.is_some() => {
                return Err(needs_shell(&next.to_string()));
            }
            _ => {
                let stage = words.rsplit(|word| word == "&&").next().unwrap_or_default();
                let fields =
                    shell.word(stage.iter().all(|word| is_assignment(word) || word == "export"))?;
                let is_descriptor =
                    shell.rest.peek() == Some(&'>') && fields.concat().parse::<u8>().is_ok();
                words.extend(fields.into_iter().filter(|_| !is_descriptor));
            }
        }
    }
    Ok(words)
}

pub(super) fn needs_shell(operator: &str) -> Error {
    Error::BadCommand(format!(
        "the command has `{operator}`, which needs a shell, and only `&&` can join its stages; pass \
         files between them, or put it in a script for --test"
    ))
}

fn is_name_part(character: &char) -> bool {
    character.is_ascii_alphanumeric() || *character == '_'
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.chars().all(|it| is_name_part(&it)))
}

struct Shell<'a> {
    text: &'a str,
    rest: Peekable<Chars<'a>>,
    /// The shell's variables. `None` if the text is read literally.
    variables: Option<Variables<'a>>,
}

impl Shell<'_> {
    fn take_while(&mut self, test: impl Fn(&char) -> bool) -> String {
        std::iter::from_fn(|| self.rest.next_if(&test)).collect()
    }

    fn skip_blanks(&mut self) -> Option<char> {
        self.take_while(char::is_ascii_whitespace);
        self.rest.peek().copied()
    }

    /// The file that a redirection names.
    fn target(&mut self) -> Result<String> {
        self.skip_blanks();
        self.word(false)?.pop().ok_or(Error::BadCommand("a `>` names no file".into()))
    }

    /// The fields of one word. Blanks in a variable's value outside quotes make several.
    fn word(&mut self, may_assign: bool) -> Result<Vec<String>> {
        let (mut fields, mut field, mut quote) = (Vec::new(), None::<String>, None);
        let expands = self.variables.is_some();
        let is_end = |it: &char| it.is_ascii_whitespace() || expands && "&><|;".contains(*it);
        while let Some(next) = self.rest.next_if(|it| quote.is_some() || !is_end(it)) {
            let so_far = field.as_deref().unwrap_or_default();
            let is_value = may_assign && is_assignment(so_far);
            let text = match (next, quote) {
                ('\'' | '"', None) => quote.replace(next).into_iter().collect(),
                _ if quote.take_if(|open| *open == next).is_some() => String::new(),
                (_, Some('\'')) => next.into(),
                ('\\', _) => {
                    match self.rest.next_if(|it| quote.is_none() || "$`\"\\\n".contains(*it)) {
                        Some('\n') => continue,
                        escaped => escaped.unwrap_or(next).into(),
                    }
                }
                _ if !expands => next.into(),
                ('`', _) => return Err(needs_shell("`")),
                ('*' | '?', None) if !so_far.starts_with('-') && !is_value => {
                    let cause = format!("the command has the pattern `{next}`; name each shader");
                    return Err(Error::BadCommand(cause));
                }
                ('~', None)
                    if (field.is_none() || is_value && so_far.ends_with(['=', ':']))
                        && self.rest.peek().is_none_or(|it| *it == '/' || is_end(it)) =>
                {
                    self.value_of("HOME")?
                }
                ('$', _) if self.rest.peek().is_some_and(|it| !" \t\n\"/".contains(*it)) => {
                    let value = self.parameter()?;
                    for character in value.chars() {
                        match character.is_ascii_whitespace() && quote.is_none() && !is_value {
                            true => fields.extend(field.take()),
                            false => field.get_or_insert_default().push(character),
                        }
                    }
                    continue;
                }
                _ => next.into(),
            };
            field.get_or_insert_default().push_str(&text);
        }
        fields.extend(field);
        if quote.is_some() { Err(unclosed_quote(self.text)) } else { Ok(fields) }
    }

    /// The value of the `NAME` or `{NAME}` after a `$`.
    fn parameter(&mut self) -> Result<String> {
        let has_braces = self.rest.next_if_eq(&'{').is_some();
        let name = self.take_while(is_name_part);
        let is_plain = name.starts_with(|it: char| !it.is_ascii_digit())
            && (!has_braces || self.rest.next_if_eq(&'}').is_some());
        let refusal = "of a shell's uses of `$`, only $NAME and ${NAME} work in a command";
        if is_plain { self.value_of(&name) } else { Err(Error::BadCommand(refusal.into())) }
    }

    /// A shell would go on without a variable that is not set, and so compile something else.
    fn value_of(&self, name: &str) -> Result<String> {
        let value = self.variables.and_then(|variables| variables(name));
        value
            .ok_or_else(|| Error::BadCommand(format!("the command uses ${name}, which is not set")))
    }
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

    fn expand(line: &str) -> super::Result<Vec<String>> {
        let find = |name: &str| VARIABLES.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        super::read(line, Some(&find))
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
            let ours = expand(line).unwrap();
            assert_eq!(ours, real.lines().collect::<Vec<_>>(), "{line}");
        }
    }

    #[test]
    fn output_may_go_anywhere_unless_a_later_stage_could_read_it() {
        for redirection in [">a.txt", "2>e -O3 >> 'a b'", "&>$CC.log", ">/dev/null 2>&1", "1>&2"] {
            let line = expand(&format!("cc a.hlsl {redirection}")).unwrap().join(" ");
            assert_eq!(line.trim_end_matches(" -O3"), "cc a.hlsl", "{redirection}");
        }
        assert_eq!(
            expand("A=$FLAGS cc a 2>&1&&val b").unwrap(),
            ["A= -O3  -DA=\"1\" ", "cc", "a", "&&", "val", "b"]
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
