//! A night's reports. Names and messages come from users' files, and stay text in every format.

mod html;
mod junit;
mod text;

use anyhow::Result;

use super::{Night, Summary};
use crate::output::OutputDir;

/// How many members or notes a report lists before it only counts the rest.
const LISTED: usize = 200;

pub(super) fn write(summary: &Summary, night: &Night, out: &OutputDir) -> Result<()> {
    out.write_result(summary)?;
    out.write("summary.md", text::markdown(summary))?;
    out.write("junit.xml", junit::report(summary, night))?;
    out.write("index.html", html::page(summary))
}

/// For HTML and XML, in an element or a quoted attribute. XML cannot hold most control characters.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '&' | '<' | '>' | '"' | '\'' => escaped += &format!("&#{};", u32::from(character)),
            '\n' | '\t' => escaped.push(character),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}
