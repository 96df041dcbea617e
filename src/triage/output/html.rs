//! One page that needs no other file, and reads well without its script.

use std::sync::LazyLock;

use regex::Regex;

use super::{LISTED, escape};
use crate::triage::summary::{Group, Note, Seen, Summary};

pub(super) fn page(summary: &Summary) -> String {
    let (headline, tally, night) = (summary.headline(), summary.tally(), seen(&summary.night));
    let mut body: String = summary.groups.iter().map(group).collect();
    for (heading, listed) in summary.sections() {
        body +=
            &format!("<section><h2>{heading}: {}</h2>{}</section>\n", listed.len(), notes(listed));
    }
    body.extend(summary.unchecked_line().map(|line| format!("<p>{line}</p>")));
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    format!(
        r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Shader bugs: {headline}</title><style>{style}</style>
<header><h1>Shader bugs: {headline}</h1><p>{tally}.<br>{night}</p>
<p class="private">This page holds private names. Post only a group's bug report or its <code>share/</code> folder.</p>
<input id="filter" type="search" aria-label="Filter" placeholder="Filter by shader, pass, status or id"> <span id="shown" role="status"></span></header>
<main>{body}</main><script>{script}</script></html>
"#
    )
}

fn seen(night: &Seen) -> String {
    escape(
        format!(
            "night {}, {}, {}",
            night.number,
            night.time.replace('T', " ").replace('Z', " UTC"),
            night.compiler
        )
        .trim_end_matches(", "),
    )
}

fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items
        .len()
        .checked_sub(LISTED + 1)
        .map(|it| format!("and {} more, in result.json", it + 1));
    format!(
        "<ul>{}</ul>",
        items
            .take(LISTED)
            .chain(more)
            .map(|it| format!("<li>{}</li>", escape(&it)))
            .collect::<String>()
    )
}

fn notes(notes: &[Note]) -> String {
    list(notes.iter().map(|it| format!("{}: {}", it.input, it.message)))
}

fn group(group: &Group) -> String {
    let (id, status, title, extent) =
        (&group.id, group.status.name(), escape(&group.title), escape(&group.extent()));
    let link = group
        .url
        .as_ref()
        .map(|url| format!(r#" · <a href="{0}" rel="noreferrer">{0}</a>"#, escape(url)))
        .unwrap_or_default();
    let mut html = format!(
        r#"<section class="{status}" id="bug-{id}">{}<h2><span class="status">{status}</span> {title}</h2><p><b>{extent}</b> · <code>{id}</code>{link}</p>"#,
        trend(&group.trend)
    );
    html.extend(group.remarks().map(|it| format!(r#"<p class="remark">{}</p>"#, escape(&it))));
    html.extend(
        group
            .follow_up
            .reproducer
            .as_ref()
            .map(|code| format!("<pre>{}</pre>", highlight(code.trim_end()))),
    );
    html.extend(
        group
            .follow_up
            .report
            .as_ref()
            .map(|it| format!(r#"<button data-report="{}">Copy bug report</button>"#, escape(it))),
    );
    let mut details = |summary: &str, body: String| {
        html += &format!("<details><summary>{summary}</summary>{body}</details>")
    };
    details("Shaders", list(group.members.iter().cloned()));
    if !group.stack.is_empty() {
        details("Stack", format!("<pre>{}</pre>", escape(&group.stack.join("\n"))));
    }
    if !group.now_failing.is_empty() {
        details("Now failing in another way", notes(&group.now_failing));
    }
    let (first, last) = (seen(&group.first_seen), seen(&group.last_seen));
    html + &format!(
        r#"<p class="fine">{}<br>First seen: {first}<br>Last seen: {last}</p></section>"#,
        escape(&group.evidence)
    ) + "\n"
}

/// A bar for each night.
fn trend(counts: &[usize]) -> String {
    let most = counts.iter().copied().max().unwrap_or(0).max(1);
    let bar = |(at, &count): (usize, &usize)| {
        let height = 2 + 26 * count / most;
        format!(
            r#"<rect x="{}" y="{}" width="5" height="{height}"><title>{count}</title></rect>"#,
            7 * at,
            28 - height
        )
    };
    let bars: String = counts.iter().enumerate().map(bar).collect();
    format!(
        r#"<svg role="img" aria-label="Shaders on each night: {counts:?}" width="{}" height="28">{bars}</svg>"#,
        7 * counts.len()
    )
}

fn highlight(code: &str) -> String {
    static PIECES: LazyLock<Regex> = LazyLock::new(|| {
        let types = r"(?:void|bool|u?int|float|half|double|ptr|i\d+)(?:\d(?:x\d)?)?|\w*(?:Buffer|Texture)\w*|vector|matrix";
        let words = "struct|cbuffer|static|const|groupshared|in|out|inout|return|if|else|for|while|do|switch|case|break|continue|define|declare|call|ret|Op[A-Z]\\w+";
        Regex::new(&format!(r#"(?<type>\b(?:{types})\b)|(?<word>\b(?:{words})\b)|(?<literal>\b\d[\w.]*|"[^"\n]*")|\w+|\W"#)).expect("the pattern is well formed")
    });
    let piece = |found: regex::Captures<'_>| match ["type", "word", "literal"]
        .into_iter()
        .find(|class| found.name(class).is_some())
    {
        Some(class) => format!(r#"<span class="{class}">{}</span>"#, escape(&found[0])),
        None => escape(&found[0]),
    };
    PIECES.captures_iter(code).map(piece).collect()
}
