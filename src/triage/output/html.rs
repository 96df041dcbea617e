//! One page that needs no other file, and reads well without its script. `page.html` lays it out.

use std::sync::LazyLock;

use anyhow::Result;
use askama::Template;
use regex::Regex;

use super::{LISTED, plot};
use crate::triage::summary::{Group, Note, Origin, Seen, Summary};

/// The height in pixels of the tallest bar in a trend.
const TREND_HEIGHT: usize = 18;
/// The pixels from one bar to the next.
const BAR_STEP: usize = 4;
/// A longer table gets links to its parts.
const ROWS_IN_VIEW: usize = 12;
/// How much of a commit's hash the table shows.
const SHORT_HASH: usize = 10;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    summary: &'a Summary,
    rows: Vec<Row<'a>>,
}

/// A group, with the word for its status.
type Row<'a> = (&'static str, &'a Group);

pub(super) fn page(summary: &Summary) -> Result<String> {
    // HTML has no way to hold control characters, not even escaped.
    let is_control = |it: char| it.is_control() && !it.is_ascii_whitespace();
    let checked = summary.groups.iter().map(|group| (group.status.name(), group));
    let rows = checked.chain(summary.unchecked.iter().map(|group| ("unchecked", group))).collect();
    Ok(Page { summary, rows }.render()?.replace(is_control, "\u{fffd}"))
}

fn time(night: &Seen) -> String {
    night.time.replace('T', " ").replace('Z', " UTC")
}

fn seen(night: &Seen) -> String {
    format!("night {}, {}, {}", night.number, time(night), night.compiler)
        .trim_end_matches(", ")
        .to_owned()
}

fn by_status<'a>(rows: &'a [Row<'a>]) -> Vec<&'a [Row<'a>]> {
    rows.chunk_by(|one, next| one.0 == next.0).collect()
}

/// The words that stand beside a title in the table.
fn tags(group: &Group) -> Vec<&'static str> {
    let others = [
        (group.origin.is_none() && group.regressed > 0, "spreading"),
        (group.count == 0 && !group.now_failing.is_empty(), "hidden"),
        (group.muted, "muted"),
        (group.weak, "weak"),
    ];
    let origin = group.origin.filter(|it| *it != Origin::FirstRun).map(Origin::name);
    origin.into_iter().chain(others.into_iter().filter(|it| it.0).map(|it| it.1)).collect()
}

fn culprit(group: &Group) -> String {
    group.follow_up.culprit.iter().flat_map(|hash| hash.chars().take(SHORT_HASH)).collect()
}

fn notes(notes: &[Note]) -> Vec<String> {
    notes.iter().map(Note::line).collect()
}

/// An SVG path with a bar for each night.
fn bars(counts: &[usize]) -> String {
    let most = counts.iter().copied().max().unwrap_or(0).max(1);
    let bar = |(night, count): (usize, &usize)| {
        let height = 1 + ((TREND_HEIGHT - 1) * count).div_ceil(most);
        format!("M{} {TREND_HEIGHT}v-{height}h3v{height}", BAR_STEP * night)
    };
    counts.iter().enumerate().map(bar).collect()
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
