//! A language that we do not know, such as WGSL or Metal. It is taken to have C's comments and
//! brackets, and shrinks by lines, brackets and tokens. None of its words is known to be public.

use crate::anonymise::{Secret, Secrets};
use crate::edit::{Edit, Patch, Span, halves};
use crate::hlsl::lexer::{self, Token};
use crate::hlsl::match_brackets;
use crate::language::Tier::{Coarse, Fine};
use crate::language::{Language, Pass, Reading, Size, Validity};
use crate::lexicon::{Lexicon, Term};

/// The longest run of tokens that is deleted with no regard to what it is.
const WIDEST: usize = 6;

type Propose = fn(&Text<'_>) -> Vec<Edit>;

const PASSES: [(Pass, Propose); 6] = [
    (Pass::new("phrases", Coarse, 0.4), |text| text.phrases(&[";", "}"])),
    (Pass::new("lines", Coarse, 0.3), |text| text.lines()),
    (Pass::new("contents", Coarse, 0.3), |text| text.contents()),
    (Pass::new("elements", Fine, 0.2), |text| text.phrases(&[","])),
    (Pass::new("brackets", Fine, 0.15), |text| text.brackets()),
    (Pass::new("tokens", Fine, 0.06), |text| text.windows()),
];

pub struct Unknown;

struct Text<'t> {
    text: &'t str,
    tokens: Vec<Token<'t>>,
    /// The indices of the tokens that open and close each pair of brackets.
    pairs: Vec<(usize, usize)>,
}

impl crate::analysis::Analysis for Unknown {}

impl Language for Unknown {
    fn passes(&self) -> Vec<Pass> {
        PASSES.iter().map(|(pass, _)| pass.leaving_orphans()).collect()
    }

    fn size(&self, text: &str) -> Size {
        Size { tokens: lexer::tokens(text.as_bytes()).count(), weight: 0 }
    }

    fn read<'t>(&'t self, text: &'t str) -> Box<dyn Reading + 't> {
        Box::new(Text::new(text))
    }

    /// Drops comments and blank lines, and keeps the rest of the layout.
    fn format(&self, text: &str) -> Vec<Patch> {
        let (mut patches, mut done) = (Vec::new(), 0);
        for span in lexer::tokens(text.as_bytes()).map(|token| token.span()) {
            let gap = match text[done..span.start].rsplit_once('\n') {
                _ if done == 0 || done == span.start => String::new(),
                Some((_, last)) => format!("\n{}", &last[..last.len() - last.trim_start().len()]),
                None => " ".to_owned(),
            };
            patches.push(Patch::replace(done..span.start, gap));
            done = span.end;
        }
        patches.push(Patch::replace(done..text.len(), if done == 0 { "" } else { "\n" }));
        patches
    }
}

impl<'t> Text<'t> {
    fn new(text: &'t str) -> Self {
        let tokens: Vec<Token> = lexer::tokens(text.as_bytes()).collect();
        let closers = match_brackets(&tokens).into_iter().enumerate();
        let pairs = closers.filter_map(|(open, close)| Some((open, close? as usize))).collect();
        Text { text, tokens, pairs }
    }

    fn unpaired(&self) -> usize {
        let is_bracket = |token: &&Token| matches!(token.text, "(" | ")" | "[" | "]" | "{" | "}");
        self.tokens.iter().filter(is_bracket).count() - 2 * self.pairs.len()
    }

    /// The blank keeps the neighbours from fusing.
    fn cut(&self, run: Span) -> Patch {
        Patch::replace(
            self.tokens[run.start].span().start..self.tokens[run.end - 1].span().end,
            " ",
        )
    }

    fn deletion(&self, run: Span) -> Edit {
        Edit::new(vec![self.cut(run.clone())])
            .at(self.tokens[run.start].span().start)
            .variant(run.len())
    }

    /// Each of these adjacent runs, and ever smaller halves of them all.
    fn deletions(&self, runs: &[Span]) -> Vec<Edit> {
        let groups = halves(runs, 2).into_iter().chain(runs.chunks(1));
        groups.map(|group| self.deletion(group[0].start..group[group.len() - 1].end)).collect()
    }

    fn lines(&self) -> Vec<Edit> {
        let is_one_line =
            |a: &Token, b: &Token| !self.text[a.span().end..b.span().start].contains('\n');
        let mut start = 0;
        let lines = self.tokens.chunk_by(is_one_line).map(|line| {
            start += line.len();
            start - line.len()..start
        });
        self.deletions(&lines.collect::<Vec<_>>())
    }

    /// What lies between two of `ends` at one depth, such as a statement or an argument.
    fn phrases(&self, ends: &[&str]) -> Vec<Edit> {
        let insides = self.pairs.iter().map(|&(open, close)| open + 1..close);
        let mut edits = Vec::new();
        for Span { mut start, end } in insides.chain(std::iter::once(0..self.tokens.len())) {
            let (mut runs, mut at) = (Vec::new(), start);
            while at < end {
                let pair = self.pairs.binary_search_by_key(&at, |pair| pair.0).ok();
                at = pair.map_or(at, |pair| self.pairs[pair].1).min(end - 1) + 1;
                if ends.contains(&self.tokens[at - 1].text) || at == end && !runs.is_empty() {
                    runs.push(std::mem::replace(&mut start, at)..at);
                }
            }
            edits.extend(self.deletions(&runs));
        }
        edits
    }

    fn contents(&self) -> Vec<Edit> {
        let filled = self.pairs.iter().filter(|(open, close)| open + 1 < *close);
        filled.map(|&(open, close)| self.deletion(open + 1..close)).collect()
    }

    /// Drops a pair with what it holds, or drops it and perhaps the word before it from around that.
    fn brackets(&self) -> Vec<Edit> {
        let edits = |&(open, close): &(usize, usize)| {
            let around = |start| {
                Edit::new(vec![self.cut(start..open + 1), self.cut(close..close + 1)])
                    .variant(open - start)
            };
            [self.deletion(open..close + 1), around(open), around(open.saturating_sub(1))]
        };
        self.pairs.iter().flat_map(edits).collect()
    }

    fn windows(&self) -> Vec<Edit> {
        let runs = (1..=WIDEST)
            .flat_map(|width| (width..=self.tokens.len()).map(move |end| end - width..end));
        runs.map(|run| self.deletion(run.clone()).odds(1.0 / run.len() as f64)).collect()
    }
}

impl Reading for Text<'_> {
    fn propose(&self, pass: usize) -> Vec<Edit> {
        PASSES[pass].1(self)
    }

    fn orphans(&self, _: &str) -> Vec<Patch> {
        Vec::new()
    }

    fn validity(&self, candidate: &str) -> Validity {
        (Text::new(candidate).unpaired() <= self.unpaired()).into()
    }

    fn is_well_formed(&self) -> bool {
        self.unpaired() == 0
    }
}

impl Secrets for Unknown {
    fn secrets(&self, _: &str) -> Vec<Secret> {
        Vec::new()
    }
}

impl Lexicon for Unknown {
    fn terms(&self, _: &str) -> Vec<Term> {
        Vec::new()
    }

    fn is_public(&self, _: &str) -> bool {
        false
    }
}
