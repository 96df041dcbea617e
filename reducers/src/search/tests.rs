use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::*;
use crate::edit::{Edit, Patch, fingerprint};
use crate::language::{Pass, Reading, Tier, Validity};

/// A language of words, with one pass that deletes a word. The word `!` is invalid without `ok`.
struct Words;
struct WordList<'t>(&'t str);

impl Language for Words {
    fn passes(&self) -> Vec<Pass> {
        vec![Pass::new("word", Tier::Coarse, 0.6)]
    }
    fn size(&self, text: &str) -> Size {
        Size { tokens: text.split_whitespace().count(), weight: 0 }
    }
    fn read<'t>(&'t self, text: &'t str) -> Box<dyn Reading + 't> {
        Box::new(WordList(text))
    }
    fn format(&self, _: &str) -> Vec<Patch> {
        Vec::new()
    }
}

impl Reading for WordList<'_> {
    fn propose(&self, _: usize) -> Vec<Edit> {
        let mut start = 0;
        let word = |word: &str| {
            start += word.len();
            Edit::delete(start - word.len()..start)
        };
        self.0.split_inclusive(' ').map(word).collect()
    }
    fn orphans(&self, _: &str) -> Vec<Patch> {
        Vec::new()
    }
    fn repair(&self, candidate: &str, diagnostic: &str) -> Vec<Patch> {
        let at = candidate.find(diagnostic);
        at.map(|at| Patch::delete(at..at + diagnostic.len())).into_iter().collect()
    }
    fn validity(&self, candidate: &str) -> Validity {
        WordList(candidate).is_well_formed().into()
    }
    fn is_well_formed(&self) -> bool {
        !self.0.contains('!') || self.0.contains("ok")
    }
}

fn numbers(count: usize) -> String {
    (0..count).map(|n| format!("<{n}> ")).collect()
}

fn answer(fails: bool) -> Answer {
    if fails { Answer::Reproduces { valid: true } } else { Answer::Absent }
}

fn run(text: &str, options: Options, tester: impl Fn(&str) -> Answer + Sync) -> Reduced {
    let start = Document::new(text.to_owned());
    reduce(&Words, start, &tester, &options, &AtomicBool::new(false), &mut |_| {}).unwrap()
}

#[test]
fn tries_grow_with_the_logarithm_of_the_input() {
    let needed = |text: &str| answer(["<7>", "<130>", "<444>"].iter().all(|w| text.contains(w)));
    let [small, large] = [500, 5000].map(|n| run(&numbers(n), Options::default(), needed));
    for result in [&small, &large] {
        assert_eq!(result.document.text(), "<7> <130> <444> ");
        assert_eq!(result.stop, Stop::NoProgress);
    }
    assert!(small.stats.tries < 100, "{}", small.stats.tries);
    assert!(large.stats.tries < 2 * small.stats.tries, "{}", large.stats.tries);
}

#[test]
fn more_threads_never_change_the_result() {
    for seed in 0..25 {
        // Arbitrary and far from monotonic, so that any change of order would show.
        let tester = |text: &str| {
            let roll = fingerprint((seed, text));
            std::thread::sleep(std::time::Duration::from_micros(roll % 300));
            answer(text.contains("<3>") && text.contains("<30>") && roll % 5 < 2)
        };
        let [one, eight] =
            [1, 8].map(|jobs| run(&numbers(60), Options { jobs, ..Options::default() }, tester));
        assert_eq!(one.document, eight.document, "seed {seed}");
        assert_eq!(one.stats.tries, eight.stats.tries, "seed {seed}");
    }
}

#[test]
fn a_budget_counts_tries() {
    let options = Options { max_tries: Some(5), ..Options::default() };
    let result = run(&numbers(200), options, |text| answer(text.matches('<').count() > 100));
    assert_eq!((result.stop, result.stats.tries), (Stop::Budget, 5));
}

#[test]
fn size_wins_unless_validity_is_asked_for() {
    let tester = |text: &str| answer(text.contains('!'));
    assert_eq!(run("a ok ! b ", Options::default(), tester).document.text(), "! ");
    let options = Options { keep_valid: true, ..Options::default() };
    assert_eq!(run("a ok ! b ", options, tester).document.text(), "ok ! ");
}

#[test]
fn the_compilers_errors_count_only_if_the_start_has_none() {
    let options = Options { keep_valid: true, ..Options::default() };
    let reduced = |start: &str| {
        let tester = |text: &str| match text.contains('!') {
            true => Answer::Reproduces { valid: text.contains("typed") },
            false => Answer::Absent,
        };
        run(start, options, tester).document.text().to_owned()
    };
    assert_eq!(reduced("a typed ok ! "), "typed ok ! ");
    assert_eq!(reduced("a ok ! "), "ok ! ");
}

#[test]
fn a_diagnostic_repairs_a_rejected_candidate() {
    let tester = |text: &str| match (text.contains('('), text.contains(')')) {
        (true, false) => Answer::Rejected("( ".into()),
        (false, true) => Answer::Rejected(") ".into()),
        _ => answer(text.contains("bug")),
    };
    assert_eq!(run("( bug ) ", Options::default(), tester).document.text(), "bug ");
}

#[test]
fn an_interrupt_keeps_the_best_so_far() {
    let stop = AtomicBool::new(false);
    let mut best = String::new();
    let mut watch = |event: Event<'_>| {
        if let Event::Improved { after, .. } = event {
            best = after.text().to_owned();
            stop.store(true, Ordering::Relaxed);
        }
    };
    let tester = |text: &str| answer(text.contains("<50>"));
    let start = Document::new(numbers(100));
    let result = reduce(&Words, start, &tester, &Options::default(), &stop, &mut watch).unwrap();
    assert_eq!(result.stop, Stop::Interrupted);
    assert_eq!(result.document.text(), best);
    assert!((2..100).contains(&Words.size(&best).tokens));
}

#[test]
fn a_tester_that_cannot_answer_ends_the_search() {
    struct FullDisk(AtomicUsize);
    impl Tester for FullDisk {
        fn test(&self, _: &str, _: &AtomicBool) -> Result<Answer, TesterError> {
            self.0.fetch_add(1, Ordering::Relaxed);
            Err("no space".into())
        }
    }
    let (tester, stop) = (FullDisk(AtomicUsize::new(0)), AtomicBool::new(false));
    let start = Document::new(numbers(9));
    let result = reduce(&Words, start, &tester, &Options::default(), &stop, &mut |_| {});
    assert_eq!(result.err().unwrap().to_string(), "no space");
    assert_eq!(tester.0.into_inner(), 1);
}
