//! LLVM IR as text, from DXC's dialect of 3.7 to the latest.

mod census;
mod flow;
mod format;
mod lex;
mod lexicon;
mod mend;
mod module;
mod numbers;
mod operand;
mod passes;
mod reserved;
mod secrets;
mod syntax;
mod validity;

use std::sync::OnceLock;

use self::lex::TokenKind;
use self::module::{Class, Module};
use crate::edit::{Edit, Patch};
use crate::language::{Checks, Definition, Hints, Language, Pass, Reading, Review, Size, Validity};

pub struct Llvm {
    hints: Hints,
}

impl Llvm {
    pub fn new(hints: Hints) -> Self {
        Llvm { hints }
    }
}

/// What the parser makes of a text: the text printed from its statements, and whether every
/// statement is of a known class.
pub fn round_trip(text: &str) -> (String, bool) {
    let (module, mut printed, mut done) = (Module::parse(text), String::new(), 0);
    for token in module.statements().flat_map(|it| it.run().tokens()) {
        let gap = &text[done..token.span().start];
        printed.extend([if lex::code(gap).next().is_none() { gap } else { "" }, token.text()]);
        done = token.span().end;
    }
    let tail = Some(&text[done..]).filter(|tail| lex::code(tail).next().is_none());
    (printed + tail.unwrap_or(""), module.of(Class::Other).next().is_none())
}

struct Parsed<'t> {
    module: Module<'t>,
    hints: &'t Hints,
    oddities: OnceLock<validity::Oddities>,
}

impl crate::analysis::Analysis for Llvm {}

impl Language for Llvm {
    fn passes(&self) -> Vec<Pass> {
        passes::ALL.iter().map(|(pass, _)| *pass).collect()
    }

    fn size(&self, text: &str) -> Size {
        lex::code(text).fold(Size::default(), |size, (kind, span)| {
            let weight = match (kind, &text[span]) {
                (_, "0" | "0.0" | "false" | "zeroinitializer" | "void") => 1,
                (_, "undef" | "poison" | "null") => 4,
                (TokenKind::Number | TokenKind::Text, spelling) => 1 + spelling.len(),
                (TokenKind::Global, name) if name.starts_with("@llvm.") => name.len(),
                _ => 3,
            };
            Size { tokens: size.tokens + 1, weight: size.weight + weight }
        })
    }

    fn read<'t>(&'t self, text: &'t str) -> Box<dyn Reading + 't> {
        Box::new(Parsed {
            module: Module::parse(text),
            hints: &self.hints,
            oddities: OnceLock::new(),
        })
    }

    fn format(&self, text: &str) -> Vec<Patch> {
        format::patches(&Module::parse(text))
    }
}

impl Reading for Parsed<'_> {
    fn propose(&self, pass: usize) -> Vec<Edit> {
        let mut edits = passes::ALL[pass].1(&self.module, self.hints);
        edits.retain(|edit| !edit.patches.is_empty());
        edits
    }

    fn orphans(&self, edited: &str) -> Vec<Patch> {
        mend::patches(&self.module, &Module::parse(edited))
    }

    fn definitions(&self) -> Vec<Definition> {
        mend::definitions(&self.module)
    }

    fn admits(&self, candidate: &str) -> bool {
        self.is_no_worse(&Module::parse(candidate))
    }

    fn validity(&self, candidate: &str) -> Validity {
        self.validity_of(&Module::parse(candidate))
    }

    fn review(&self, edited: &str, checks: Checks) -> Review {
        let edited = Module::parse(edited);
        let orphans = || mend::patches(&self.module, &edited);
        Review::of(checks, orphans, || self.validity_of(&edited), || self.is_no_worse(&edited))
    }

    fn is_well_formed(&self) -> bool {
        mend::faults(&self.module) == 0
    }
}

impl Parsed<'_> {
    fn is_no_worse(&self, candidate: &Module<'_>) -> bool {
        let has_no_more = |count: fn(&Module<'_>) -> usize| {
            let now = count(candidate);
            now == 0 || now <= count(&self.module)
        };
        has_no_more(mend::faults)
            && (!self.hints.no_new_ub || has_no_more(mend::undefined_behaviour))
    }

    fn validity_of(&self, candidate: &Module<'_>) -> Validity {
        let before = self.oddities.get_or_init(|| validity::Oddities::of(&self.module));
        validity::Oddities::of(candidate).are_among(before).into()
    }
}
