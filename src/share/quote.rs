//! Quotes what programs say in a report: logs, frames, titles, versions and a bisection's finding.
//! Each is cut down to what is public, and the owner is told what went.

use std::collections::BTreeSet;
use std::sync::Mutex;

use oracles::pattern;
use oracles::signature::{self, Kind, Signature};
use reducers::audit::{Concern, Excerpt, Survivor, Version, commits_in, is_public_device};
use reducers::lexicon::public;

use super::MASK;
use super::clearance::Masked;
use super::inspect::Inspector;

/// What the version of a compiler becomes if its line is not that of a public release.
const PRIVATE_BUILD: &str = "a private build";
/// So many lines of the log are asked whether they vouch for an excerpt.
const WITNESSES: usize = 3;
/// A longer line of a log vouches for nothing, since it would take long to audit.
const LONGEST_WITNESS: usize = 4000;

/// What has been quoted so far.
#[derive(Default)]
pub(super) struct Quotes {
    /// The failure's whole log. A part of one of its messages passes where the message does.
    log: Vec<String>,
    passed: Mutex<String>,
    masked: Mutex<BTreeSet<Masked>>,
}

impl Inspector {
    /// Learns the log that titles, patterns and shortened lines are taken from.
    pub(super) fn witness(&mut self, log: &str) {
        let log = signature::plain(log);
        let lines = log.lines().filter(|line| line.len() <= LONGEST_WITNESS);
        self.quotes.log = lines.map(str::to_owned).collect();
    }

    /// Lets the report repeat all that was quoted, and returns what was masked.
    pub(super) fn close_quotes(&mut self) -> Vec<Masked> {
        let Quotes { passed, masked, .. } = std::mem::take(&mut self.quotes);
        self.accept(&passed.into_inner().expect("no quoting has panicked"));
        masked.into_inner().expect("no quoting has panicked").into_iter().collect()
    }

    /// Lines that a program printed, with only what is known to be public.
    pub(super) fn clean(&self, text: &str) -> String {
        self.clean_excerpt(text, Excerpt::Lines)
    }

    fn clean_excerpt(&self, text: &str, excerpt: Excerpt) -> String {
        let text = self.scrub(text);
        self.quote(&text, self.unvouched(self.audit.log(&text, excerpt)))
    }

    pub(super) fn clean_frame(&self, frame: &str) -> String {
        let frame = self.scrub(frame);
        self.quote(&frame, self.audit.frame(&frame))
    }

    /// A sentence of our own, which may name things of the case.
    pub(super) fn clean_own(&self, text: &str) -> String {
        self.quote(text, self.audit.finished(text))
    }

    /// A failure's title, made anew from its fields, each of which is audited first.
    pub(super) fn clean_title(&self, failure: &Signature) -> String {
        let excerpt = match failure.kind {
            Kind::Assertion => Excerpt::Condition,
            _ => Excerpt::Slot,
        };
        let mut clean = failure.clone();
        clean.pass = clean.pass.map(|pass| self.clean_excerpt(&pass, Excerpt::Slot));
        // Only those fields are cleaned that the title shows, since each mask is reported.
        let shown = failure.title();
        for frame in clean.frames.iter_mut().filter(|frame| shown.contains(frame.as_str())) {
            *frame = self.clean_frame(frame);
        }
        clean.location =
            clean.location.map(|it| if shown.contains(&it) { self.clean(&it) } else { it });
        let title = clean.title_with(&self.clean_excerpt(&failure.quoted_message(), excerpt));
        match failure.site.as_ref().map(|site| format!("{}+{:#x}", site.module, site.offset)) {
            Some(site) if title.contains(&site) => title.replace(&site, &self.clean(&site)),
            _ => title,
        }
    }

    /// One of the user's regular expressions, whose literal parts must be public.
    pub(super) fn clean_pattern(&self, pattern: &str) -> String {
        self.quote(pattern, self.in_pattern(pattern))
    }

    pub(super) fn is_public_pattern(&self, pattern: &str) -> bool {
        !self.in_pattern(pattern).iter().any(|survivor| self.blocks(survivor))
    }

    fn in_pattern(&self, pattern: &str) -> Vec<Survivor> {
        let syntax =
            pattern!(r"\\[a-zA-Z]|\(\?[a-zA-Z-]*[:)]|\[\^?(?:\w-\w|[^\w\]]|_)+\]|\.[*+]|[|\\]");
        // Each literal part gets a line of its own, at the same offset.
        let parts =
            syntax.replace_all(pattern, |found: &regex::Captures| "\n".repeat(found[0].len()));
        self.unvouched(self.audit.log(&parts, Excerpt::Slot))
    }

    /// A public release, or else `PRIVATE_BUILD`. `program` is the one that gave the line.
    pub(super) fn clean_version(&self, line: &str, program: &str) -> String {
        let line = signature::plain(line);
        if self.privacy.waives(&Survivor::whole(&line, Concern::Unknown)) {
            let line = self.scrub(&line);
            return self.quote(&line, self.denied_in(&line));
        }
        let Version { release, mut commits, is_snapshot } =
            Version::read(&line, public::is_compiler(program));
        if release.is_none() {
            self.note(Masked::shown_by_allow(&line));
        }
        let all = commits.clone();
        commits.retain(|commit| self.allows_commit(commit));
        if release.is_some() && is_snapshot && commits != all {
            self.note(Masked::shown_by_allow_commits(&all.join(", ")));
        }
        let mut version = release.unwrap_or_else(|| PRIVATE_BUILD.into());
        if !commits.is_empty() {
            version += &format!(" ({})", commits.join(", "));
        }
        self.quote(&version, self.denied_in(&version))
    }

    fn allows_commit(&self, commit: &str) -> bool {
        self.privacy.allow_commits
            || self.privacy.waives(&Survivor::whole(commit, Concern::Unknown))
    }

    pub(super) fn clean_device(&self, name: &str) -> String {
        let whole = (!is_public_device(name)).then(|| Survivor::whole(name, Concern::Unknown));
        self.quote(name, self.denied_in(name).into_iter().chain(whole).collect())
    }

    /// A bisection's sentence. `None` if it names a commit that is not allowed, and so says nothing.
    pub(super) fn clean_bisection(&self, sentence: &str) -> Option<String> {
        if let Some(found) =
            pattern!(r"^(.*)( is the first (?:bad|fixed) compiler.*)").captures(sentence)
        {
            return Some(self.clean_version(&found[1], "") + &self.clean(&found[2]));
        }
        if !pattern!(r"the first (?:bad|fixed) commit").is_match(sentence) {
            return Some(self.clean_excerpt(sentence, Excerpt::Slot));
        }
        let commits: Vec<&str> = commits_in(sentence).collect();
        if !commits.iter().all(|commit| self.allows_commit(commit)) {
            self.note(Masked::shown_by_allow_commits(sentence));
            return None;
        }
        let blank = |text: String, commit: &&str| text.replace(commit, &" ".repeat(commit.len()));
        let rest = commits.iter().fold(sentence.to_owned(), blank);
        let survivors = [self.audit.log(&rest, Excerpt::Slot), self.denied_in(sentence)].concat();
        Some(self.quote(sentence, survivors))
    }

    /// Drops each survivor that the log has inside a line where it is public.
    fn unvouched(&self, mut survivors: Vec<Survivor>) -> Vec<Survivor> {
        let is_vouched = |text: &str| {
            let first = text.split_whitespace().max_by_key(|word| word.len()).unwrap_or_default();
            let lines = self.quotes.log.iter().filter(|line| line.contains(first));
            let tidy = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            let text = tidy(text);
            let lines = lines.map(|line| self.scrub(&tidy(line)));
            lines.filter_map(|line| Some((line.find(&text)?, line))).take(WITNESSES).any(
                |(at, line)| {
                    let private = self.audit.log(&line, Excerpt::Lines);
                    private.iter().all(|it| it.span.end <= at || at + text.len() <= it.span.start)
                },
            )
        };
        survivors.retain(|it| it.concern != Concern::Unknown || !is_vouched(&it.word));
        survivors
    }

    /// Masks the survivors, and keeps account of both what went and what is left.
    pub(super) fn quote(&self, text: &str, survivors: Vec<Survivor>) -> String {
        let masked = survivors.iter().filter(|it| self.blocks(it) && it.concern != Concern::Denied);
        masked.for_each(|survivor| self.note(Masked::shown_by_allow(&survivor.word)));
        let clean = self.mask(text, survivors);
        let mut passed = self.quotes.passed.lock().expect("no quoting has panicked");
        passed.extend([&clean.replace(MASK, " "), "\n"]);
        clean
    }

    fn note(&self, masked: Masked) {
        self.quotes.masked.lock().expect("no quoting has panicked").insert(masked);
    }
}
