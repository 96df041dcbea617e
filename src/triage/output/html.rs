//! One page that needs no other file, and reads well without its script. `page.html` lays it out.

use std::sync::LazyLock;

use anyhow::Result;
use askama::Template;
use regex::Regex;

use super::LISTED;
use crate::triage::summary::{Note, Seen, Summary};

/// The height in pixels of the tallest bar in a trend.
const TREND_HEIGHT: usize = 28;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    summary: &'a Summary,
}

pub(super) fn page(summary: &Summary) -> Result<String> {
    // HTML has no way to hold these, not even escaped.
    let is_control = |it: char| it.is_control() && !it.is_ascii_whitespace();
    Ok(Page { summary }.render()?.replace(is_control, "\u{fffd}"))
}

fn seen(night: &Seen) -> String {
    let time = night.time.replace('T', " ").replace('Z', " UTC");
    format!("night {}, {time}, {}", night.number, night.compiler).trim_end_matches(", ").to_owned()
}

fn notes(notes: &[Note]) -> Vec<String> {
    notes.iter().map(|it| format!("{}: {}", it.input, it.message)).collect()
}

/// For each night, the count and the height of its bar.
fn bars(counts: &[usize]) -> Vec<(usize, usize)> {
    let most = counts.iter().copied().max().unwrap_or(0).max(1);
    counts.iter().map(|&count| (count, 2 + (TREND_HEIGHT - 2) * count / most)).collect()
}

/// The code in pieces, each with its class in the style sheet if it has one.
fn highlight(code: &str) -> Vec<(Option<&str>, &str)> {
    static PIECES: LazyLock<Regex> = LazyLock::new(|| {
        let types = r"(?:void|bool|u?int|float|half|double|ptr|i\d+)(?:\d(?:x\d)?)?|\w*(?:Buffer|Texture)\w*|vector|matrix";
        let words = "struct|cbuffer|static|const|groupshared|in|out|inout|return|if|else|for|while|do|switch|case|break|continue|define|declare|call|ret|Op[A-Z]\\w+";
        Regex::new(&format!(r#"(?<type>\b(?:{types})\b)|(?<word>\b(?:{words})\b)|(?<literal>\b\d[\w.]*|"[^"\n]*")|\w+|\W"#)).expect("the pattern is well formed")
    });
    let class = |found: &regex::Captures<'_>| {
        ["type", "word", "literal"].into_iter().find(|class| found.name(class).is_some())
    };
    let pieces = PIECES.captures_iter(code.trim_end());
    pieces.map(|found| (class(&found), found.get_match().as_str())).collect()
}
