use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::schedule::Done;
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
    fn validity(&self, candidate: &str) -> Validity {
        WordList(candidate).is_well_formed().into()
    }
    fn is_well_formed(&self) -> bool {
        !self.0.contains('!') || self.0.contains("ok")
    }
}

const VALID: Options = Options { jobs: 1, keep_valid: true, max_tries: None };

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
    let [small, large] = [500, 5000].map(|n| run(&numbers(n), VALID, needed));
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

/// The search with a compiler that is so slow that all which start together end together. Also
/// gives every text that it was asked about.
fn in_lockstep(text: &str, options: Options, fails: fn(&str) -> bool) -> (Reduced, Vec<String>) {
    in_lockstep_with_room(text, options, ROOM, fails)
}

fn in_lockstep_with_room(
    text: &str,
    options: Options,
    room: usize,
    fails: fn(&str) -> bool,
) -> (Reduced, Vec<String>) {
    let asked = Mutex::new(Vec::new());
    let tester = |text: &str| {
        asked.lock().unwrap().push(text.to_owned());
        answer(fails(text))
    };
    let rules =
        Rules { language: &Words, passes: Words.passes(), policy: Policy::Valid, options, room };
    let standing = Standing { size: Words.size(text), valid: true };
    let mut schedule =
        Schedule::new(&rules, Best { document: Document::new(text.into()), standing });
    let mut running = Vec::new();
    loop {
        if let Some(stop) = schedule.advance(&mut |_| {}).unwrap() {
            return (schedule.finish(stop), asked.into_inner().unwrap());
        }
        match (running.len() < options.jobs).then(|| schedule.next_job()).flatten() {
            Some(job) => match workers::work(job.task, &tester, &job.cancel) {
                done @ Done::Planned { .. } => schedule.receive(job.node, done),
                done => running.push((job.node, done)),
            },
            None => running.drain(..).for_each(|(node, done)| schedule.receive(node, done)),
        }
    }
}

fn needs_six(text: &str) -> bool {
    ["<7>", "<90>", "<130>", "<131>", "<300>", "<444>"].iter().all(|word| text.contains(word))
}

#[test]
fn more_threads_wait_for_fewer_rounds() {
    let search = |jobs| {
        let options = Options { jobs, ..VALID };
        let Reduced { document, stats, .. } = in_lockstep(&numbers(500), options, needs_six).0;
        assert_eq!(Words.size(document.text()).tokens, 6);
        stats
    };
    let (one, sixteen) = (search(1), search(16));
    assert_eq!((one.rounds, sixteen.tries), (one.tries, one.tries));
    assert!(4 * sixteen.rounds <= one.rounds, "{} and {}", sixteen.rounds, one.rounds);
}

#[test]
fn a_thread_builds_on_a_success_that_is_not_known_yet() {
    let (result, _) = in_lockstep(&numbers(500), Options { jobs: 16, ..VALID }, |_| true);
    let improvements = in_lockstep(&numbers(500), VALID, |_| true).0.stats.tries.div_ceil(2);
    assert_eq!(result.document.text(), "");
    assert!(result.stats.rounds < improvements, "{} rounds", result.stats.rounds);
}

#[test]
fn the_successes_of_a_round_are_merged_in_one_try() {
    let (result, asked) = in_lockstep(&numbers(100), VALID, |_| true);
    let is_in_all = |word: &&str| asked[..2].iter().all(|text| text.contains(*word));
    assert!(asked[..2].iter().all(|text| Words.size(text).tokens > 90), "{asked:?}");
    assert!(asked[2].split_whitespace().all(|word| is_in_all(&word)), "{asked:?}");
    assert_eq!(result.document.text(), "");
}

#[test]
fn the_tokens_compiled_are_counted_and_stay_a_small_multiple_of_the_input() {
    let (result, asked) = in_lockstep(&numbers(5000), VALID, needs_six);
    let compiled: usize = asked.iter().map(|text| Words.size(text).tokens).sum();
    assert_eq!(result.stats.tokens_compiled(), compiled);
    assert!(compiled < 25 * 5000, "{compiled}");
}

#[test]
fn what_repeats_a_loss_waits_until_nothing_else_is_left() {
    let asked = Mutex::new(Vec::new());
    let tester = |text: &str| {
        asked.lock().unwrap().push(text.contains("fmod"));
        answer(text.contains("fmod"))
    };
    let step =
        |n: usize| format!("float f{n}(float x) {{ b[{n}] = x; return f{}(x) * {n}; }}", n - 1);
    let text = format!(
        "RWBuffer<float> b; float f0(float x) {{ return fmod(x, 3); }} {} void main() {{ b[0] = f12(1); }}",
        String::from_iter((1..=12).map(step))
    );
    let language = crate::hlsl::Hlsl::new(crate::language::Hints::default());
    let (start, stop) = (Document::new(text), AtomicBool::new(false));
    let result = reduce(&language, start, &tester, &VALID, &stop, &mut |_| {}).unwrap();
    assert!(language.size(result.document.text()).tokens <= 16, "{}", result.document.text());
    // Over sixty edits cut the chain of calls somewhere, and each would be a loss.
    let losses = asked.into_inner().unwrap().into_iter().filter(|is_kept| !is_kept).count();
    assert!(losses <= 30, "{losses}");
}

#[test]
fn edits_that_do_not_fit_in_memory_at_first_get_their_turn() {
    let needs_all_but_one =
        |text: &str| (0..40).all(|n| n == 17 || text.contains(&format!("<{n}>")));
    let (result, _) = in_lockstep_with_room(&numbers(40), VALID, 1, needs_all_but_one);
    assert_eq!(result.document.text(), numbers(40).replace("<17> ", ""));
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
        fn test(&self, _: &Document, _: &AtomicBool) -> Result<Answer, TesterError> {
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

/// `Words` with a coarse pass whose many edits are all invalid. It counts the words that it reviews.
struct Refusing(AtomicUsize);
struct RefusingList<'t>(WordList<'t>, &'t AtomicUsize);

impl Language for Refusing {
    fn passes(&self) -> Vec<Pass> {
        vec![Pass::new("spoil", Tier::Coarse, 0.01), Pass::new("word", Tier::Fine, 0.6)]
    }
    fn size(&self, text: &str) -> Size {
        Words.size(&text.replace('!', ""))
    }
    fn read<'t>(&'t self, text: &'t str) -> Box<dyn Reading + 't> {
        Box::new(RefusingList(WordList(text), &self.0))
    }
    fn format(&self, _: &str) -> Vec<Patch> {
        Vec::new()
    }
}

impl Reading for RefusingList<'_> {
    fn propose(&self, pass: usize) -> Vec<Edit> {
        let spoil = |edit: Edit| Edit::replace(edit.patches[0].span.clone(), "! ");
        let deletions = self.0.propose(0).into_iter();
        if pass == 0 { deletions.map(spoil).collect() } else { deletions.collect() }
    }
    fn orphans(&self, _: &str) -> Vec<Patch> {
        Vec::new()
    }
    fn validity(&self, candidate: &str) -> Validity {
        self.1.fetch_add(Words.size(candidate).tokens, Ordering::Relaxed);
        self.0.validity(candidate)
    }
    fn is_well_formed(&self) -> bool {
        true
    }
}

#[test]
fn a_pass_whose_edits_are_all_refused_does_not_hold_up_the_others() {
    const WORDS: usize = 3000;
    let (language, stop) = (Refusing(AtomicUsize::new(0)), AtomicBool::new(false));
    let (start, tester) =
        (Document::new(numbers(WORDS)), |text: &str| answer(text.contains("<7>")));
    let result = reduce(&language, start, &tester, &VALID, &stop, &mut |_| {}).unwrap();
    assert_eq!(result.document.text(), "<7> ");
    let reviewed = language.0.into_inner();
    assert!(reviewed < WORDS * WORDS / 10, "{reviewed}");
}
