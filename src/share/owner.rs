//! Writes what only the shader's owner should see: the names, their places, and the audit.

use anyhow::Result;
use reducers::anonymise::Renamed;

use super::Privacy;
use super::inspect::Verdict;
use crate::case::Case;
use crate::output::OutputDir;

/// `case` still has its original names.
pub(super) fn write(
    case: &Case,
    names: &[Renamed],
    verdict: &Verdict,
    privacy: &Privacy,
    out: &OutputDir,
) -> Result<()> {
    let place =
        |offset| case.place(offset).map(|(file, line)| format!("{}:{line}", file.display()));
    let mut map = "shared\toriginal\trole\tplace\n".to_owned();
    for Renamed { old, new, role, at } in names {
        let role = format!("{role:?}").to_lowercase();
        map += &format!("{new}\t{old}\t{role}\t{}\n", place(*at).unwrap_or_default());
    }
    out.write("private/names.tsv", map)?;

    let (mut traced, mut offset) = (String::new(), 0);
    for line in case.text().split_inclusive('\n') {
        let (code, indent) = (line.trim_end(), line.len() - line.trim_start().len());
        let says_something = code.contains(char::is_alphanumeric) && !code.ends_with('\\');
        traced += &match place(offset + indent).filter(|_| says_something) {
            Some(place) => format!("{code:<60} {} {place}\n", case.format.comment()),
            None => format!("{code}\n"),
        };
        offset += line.len();
    }
    out.write("private/origins.txt", traced)?;
    out.write("private/audit.txt", audit(verdict, privacy))
}

fn audit(verdict: &Verdict, privacy: &Privacy) -> String {
    let mut text = String::new();
    if privacy.keep_names {
        text += "Nothing was anonymised, because --keep-names was given.\n";
    }
    text += match verdict.findings.is_empty() {
        true => "Every token in share/ is public vocabulary, a plain number or newly generated.\n",
        false => "These remain from the original:\n",
    };
    for finding in &verdict.findings {
        let label = if finding.blocks { "BLOCKS share/" } else { "remains" };
        text += &format!("  {label}: `{}`, {}; {}\n", finding.word, finding.what, finding.reason);
    }
    let (tokens, run) = &verdict.longest_run;
    let run: String = run.chars().take(400).collect();
    text + &format!(
        "\nThe longest run of tokens shared with the original is {tokens}: {run}\n\n\
         The structure of the code may still tell something about the original, such as which \
         features it uses and in what order. Read share/ before you post it.\n"
    )
}
