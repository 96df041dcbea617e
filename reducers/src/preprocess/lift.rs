//! Carries patches over an expanded text back to the files that it was made from, in those files'
//! own layout. The caller checks the outcome, by preprocessing the patched files.

use std::cell::OnceCell;

use super::layout::Layout;
use super::lex::{Lexed, Symbols};
use super::varying::VaryingMacros;
use super::{FileId, Provenance, SourceLocation};
use crate::edit::{Patch, Piece, Span};

/// A patch over one file. Its copies are of that file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePatch {
    pub file: FileId,
    pub patch: Patch,
}

pub struct Lifted {
    pub patches: Vec<FilePatch>,
    /// What those come to in the expanded text.
    pub expanded: Vec<Patch>,
    /// Whether they change a macro's definition, and so all its calls.
    pub is_of_definition: bool,
}

/// The tokens of a text, and those of its lines that are directives.
struct Outline {
    tokens: Vec<Span>,
    directives: Vec<Span>,
}

impl Outline {
    fn of(text: &str) -> Outline {
        let mut symbols = Symbols::default();
        let lexed = Lexed::new(text, 0, &mut symbols);
        let span = |token: &super::lex::Token| {
            token.at as usize..token.at as usize + symbols.text(token).len()
        };
        let directives = lexed.lines.iter().filter(|line| symbols.at(lexed.tokens(line), 0) == "#");
        Outline {
            tokens: lexed.all().iter().map(span).collect(),
            directives: directives
                .map(|line| lexed.tokens(line)[0].at as usize..line.end as usize)
                .collect(),
        }
    }

    /// The index of the first token that ends after `offset`.
    fn at(&self, offset: usize) -> usize {
        self.tokens.partition_point(|token| token.end <= offset)
    }
}

/// Whether two texts differ only in white space and comments.
pub fn same_tokens(first: &str, second: &str) -> bool {
    let tokens =
        |text| Outline::of(text).tokens.into_iter().map(move |token| str::get(text, token));
    tokens(first).eq(tokens(second))
}

/// The stretch of a file in which a macro's tokens are spelt: its definition, or its call.
#[derive(Clone, PartialEq)]
pub(super) struct Region {
    pub file: FileId,
    pub span: Span,
}

pub struct Lifter<'a> {
    text: &'a str,
    outline: Outline,
    /// The provenance of each of the text's tokens.
    sources: Vec<Provenance>,
    files: Vec<(&'a str, OnceCell<Outline>)>,
    varying: OnceCell<VaryingMacros<'a>>,
}

impl<'a> Lifter<'a> {
    pub fn new(
        text: &'a str,
        provenance: impl Fn(usize) -> Option<Provenance>,
        files: Vec<&'a str>,
    ) -> Self {
        let outline = Outline::of(text);
        let unknown =
            Provenance { used: SourceLocation { file: usize::MAX, offset: 0 }, spelt: None };
        let sources =
            outline.tokens.iter().map(|token| provenance(token.start).unwrap_or(unknown)).collect();
        Lifter {
            text,
            outline,
            sources,
            files: files.into_iter().map(|file| (file, OnceCell::new())).collect(),
            varying: OnceCell::new(),
        }
    }

    /// The tokens that start within a span of a file.
    fn words_in(&self, file: FileId, span: &Span) -> Vec<&'a str> {
        let Some(outline) = self.outline_of(file) else { return Vec::new() };
        let tokens = outline.tokens[outline.at(span.start)..]
            .iter()
            .take_while(|token| token.start < span.end);
        tokens.filter_map(|token| self.files[file].0.get(token.clone())).collect()
    }

    /// The tokens of all the files, in any branch or definition.
    pub fn words(&self) -> Vec<&'a str> {
        (0..self.files.len()).flat_map(|file| self.words_in(file, &(0..usize::MAX))).collect()
    }

    fn varying(&self) -> &VaryingMacros<'a> {
        self.varying.get_or_init(|| {
            let in_file = |file| {
                let lines =
                    self.outline_of(file).into_iter().flat_map(|outline| &outline.directives);
                lines.map(move |line| self.words_in(file, line))
            };
            VaryingMacros::of(&Vec::from_iter((0..self.files.len()).flat_map(in_file)))
        })
    }

    fn outline_of(&self, file: FileId) -> Option<&Outline> {
        self.files.get(file).map(|(text, outline)| outline.get_or_init(|| Outline::of(text)))
    }

    /// Where the token at `offset` comes from, if a macro's definition spells it.
    pub fn definition_of(&self, offset: usize) -> Option<SourceLocation> {
        let spelt = self.sources.get(self.outline.at(offset))?.spelt?;
        self.directive_around(spelt).map(|_| spelt)
    }

    /// Where the token at `offset` stands in the code: itself, in an argument, or as a macro's call.
    pub fn use_of(&self, offset: usize) -> Option<SourceLocation> {
        let source = self.sources.get(self.outline.at(offset))?;
        let is_in_argument = |spelt: &SourceLocation| {
            spelt.file == source.used.file && self.directive_around(*spelt).is_none()
        };
        Some(source.spelt.filter(is_in_argument).unwrap_or(source.used))
            .filter(|place| place.file < self.files.len())
    }

    /// Whether the tokens at two offsets stand in one macro's definition.
    pub fn is_spelt_together(&self, first: usize, second: usize) -> bool {
        let [first, second] =
            [first, second].map(|offset| self.directive_around(self.definition_of(offset)?));
        first.is_some() && first == second
    }

    /// Whether a macro has made the first or the last token of a span.
    pub fn touches_macro(&self, span: &Span) -> bool {
        let ends = [span.start, span.end.saturating_sub(1).max(span.start)]
            .map(|offset| self.outline.at(offset));
        ends.iter()
            .any(|index| self.sources.get(*index).is_some_and(|source| source.spelt.is_some()))
    }

    /// The file and the stretch of it that a span of the text comes from.
    pub fn extent_of(&self, span: &Span) -> Option<(FileId, Span)> {
        self.in_file(self.whole_calls(self.tokens_in(span)))
            .map(|region| (region.file, region.span))
    }

    /// The offset of each token in the expanded text.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        self.outline.tokens.iter().map(|token| token.start)
    }

    fn directive_around(&self, place: SourceLocation) -> Option<Region> {
        let all = &self.outline_of(place.file)?.directives;
        let line = all.get(all.partition_point(|line| line.end <= place.offset))?;
        line.contains(&place.offset).then(|| Region { file: place.file, span: line.clone() })
    }

    /// Whether the files have the code of `span`, and no more, whatever macros are defined.
    pub fn is_unconditional(&self, span: &Span) -> bool {
        let tokens = self.tokens_in(span);
        let whole = self.whole_calls(tokens.clone());
        tokens.is_empty() || self.in_file(whole).is_some_and(|region| !self.is_conditional(&region))
    }

    /// Whether a region has a directive, or a macro that may stand for more or fewer statements.
    fn is_conditional(&self, Region { file, span }: &Region) -> bool {
        let has_directive = self
            .outline_of(*file)
            .is_none_or(|outline| outline.directives.iter().any(|line| span.contains(&line.start)));
        has_directive
            || self.words_in(*file, span).iter().any(|word| self.varying().optional.contains(word))
    }

    /// Whether a region may be the rest of a statement that a conditional branch before it starts.
    fn continues_branch(&self, Region { file, span }: &Region) -> bool {
        let Some(outline) = self.outline_of(*file) else { return true };
        let before = outline.tokens[..outline.at(span.start)].iter().rev();
        let is_in_directive = |token: &Span| {
            self.directive_around(SourceLocation { file: *file, offset: token.start }).is_some()
        };
        let last = before.enumerate().find(|(_, token)| !is_in_directive(token));
        last.is_some_and(|(skipped, token)| {
            skipped > 0
                && !matches!(self.files[*file].0.get(token.clone()), Some(";" | "{" | "}" | "]"))
        })
    }

    /// Whether a token may be written as it is expanded, since no other permutation expands it otherwise.
    fn is_constant(&self, index: usize) -> bool {
        let Some(spelt) = self.sources[index].spelt else { return true };
        // The macro of a flag is spelt in no file.
        spelt.file < self.files.len()
            && self.in_file(self.whole_calls(index..index + 1)).is_some_and(|call| {
                self.words_in(call.file, &call.span)
                    .iter()
                    .all(|word| !self.varying().all.contains(word))
            })
    }

    /// How often a word occurs in all the files, in any branch or definition.
    pub fn mentions(&self, word: &str) -> usize {
        let files = (0..self.files.len()).filter(|file| self.files[*file].0.contains(word));
        files
            .flat_map(|file| self.words_in(file, &(0..usize::MAX)))
            .filter(|other| *other == word)
            .count()
    }

    fn tokens_in(&self, span: &Span) -> Span {
        let first = self.outline.at(span.start);
        first..self.outline.tokens.partition_point(|token| token.start < span.end).max(first)
    }

    fn is_same_call(&self, first: usize, second: usize) -> bool {
        let [Some(first), Some(second)] = [first, second].map(|index| self.sources.get(index))
        else {
            return false;
        };
        first.spelt.is_some() && second.spelt.is_some() && first.used == second.used
    }

    /// Widens a range of tokens so that it cuts no macro's expansion in two.
    fn whole_calls(&self, mut tokens: Span) -> Span {
        while self.is_same_call(tokens.start.wrapping_sub(1), tokens.start) {
            tokens.start -= 1;
        }
        while self.is_same_call(tokens.end.wrapping_sub(1), tokens.end) {
            tokens.end += 1;
        }
        tokens
    }

    /// The text in a file that a range of whole expansions and plain tokens comes from.
    fn in_file(&self, tokens: Span) -> Option<Region> {
        let (first, last) =
            (self.sources.get(tokens.start)?.used, self.sources.get(tokens.end.checked_sub(1)?)?);
        let (outline, text) = (self.outline_of(last.used.file)?, self.files[last.used.file].0);
        let mut index = outline.at(last.used.offset);
        // A macro's call takes in the brackets that follow its name, up to the next token that is left.
        let next = self.sources.get(tokens.end).map(|source| source.used);
        let is_taken = |token: &Span| {
            next != Some(SourceLocation { file: last.used.file, offset: token.start })
        };
        while last.spelt.is_some()
            && outline
                .tokens
                .get(index + 1)
                .is_some_and(|token| text.get(token.clone()) == Some("(") && is_taken(token))
        {
            let mut depth = 0;
            let closes = |token: &Span| {
                depth += i32::from(text.get(token.clone()) == Some("("))
                    - i32::from(text.get(token.clone()) == Some(")"));
                depth == 0
            };
            index += 1 + outline.tokens[index + 1..].iter().position(closes)?;
        }
        let span = first.offset..outline.tokens.get(index)?.end;
        (first.file == last.used.file && !span.is_empty() && text.get(span.clone()).is_some())
            .then_some(Region { file: first.file, span })
    }

    /// The patches over the files. If they all lie within one macro's expansion, they go to its
    /// argument or, with `edits_definitions`, to its definition. Any other call that they cut is spelt out.
    pub fn lift(&self, patches: &[Patch], edits_definitions: bool) -> Option<Lifted> {
        let first = self.tokens_in(&patches.first()?.span);
        let call = self.whole_calls(first.start..first.start + 1);
        if self.sources.get(first.start)?.spelt.is_some() {
            let spelt = self.sources
                [first.start.saturating_sub(1).max(call.start)..(first.end + 1).min(call.end)]
                .iter();
            let definitions = spelt.filter_map(|source| self.directive_around(source.spelt?));
            let arguments = self.in_file(call.clone()).map(|region| (region, false));
            let mut regions = arguments
                .into_iter()
                .chain(definitions.filter(|_| edits_definitions).map(|region| (region, true)));
            if let Some(lifted) = regions.find_map(|(region, is_definition)| {
                self.lift_into(&region, is_definition, &call, patches)
            }) {
                return Some(lifted);
            }
        }
        Some(Lifted {
            patches: self.lift_into_code(patches)?,
            expanded: patches.to_vec(),
            is_of_definition: false,
        })
    }

    fn lift_into(
        &self,
        region: &Region,
        is_definition: bool,
        call: &Span,
        patches: &[Patch],
    ) -> Option<Lifted> {
        let (outline, text) = (self.outline_of(region.file)?, self.files[region.file].0);
        // The index of the region's token that spells one of the expansion's.
        let spelling = |index: usize| {
            let spelt = self.sources.get(index).filter(|_| call.contains(&index))?.spelt?;
            (spelt.file == region.file && region.span.contains(&spelt.offset))
                .then(|| outline.at(spelt.offset))
        };
        // A parameter or an inner macro has left no token of the region, so its neighbours tell where it is.
        let locate = |span: &Span| {
            let tokens = self.tokens_in(span);
            let beside = |index: usize| spelling(index).filter(|_| is_definition);
            let first = spelling(tokens.start)
                .or_else(|| Some(beside(tokens.start.checked_sub(1)?)? + 1))?;
            let last = spelling(tokens.end.checked_sub(1)?)
                .or_else(|| beside(tokens.end)?.checked_sub(1))?;
            let is_parameter = first == last && spelling(tokens.start).is_none();
            let span = outline.tokens.get(first)?.start..outline.tokens.get(last)?.end;
            (!tokens.is_empty() && first <= last).then_some((span, is_parameter))
        };
        let mut lifted =
            Lifted { patches: Vec::new(), expanded: Vec::new(), is_of_definition: is_definition };
        for patch in patches {
            let (mut written, mut expanded) = (String::new(), Vec::new());
            for (index, piece) in patch.pieces.iter().enumerate() {
                match piece {
                    Piece::New(new) => {
                        written += &new.replace('\n', " ").replace('\t', "");
                        expanded.push(piece.clone());
                    }
                    Piece::Copy(span) => {
                        let (source, is_parameter) = locate(span)?;
                        let is_enclosed = written.trim_end().ends_with(['(', ',', '['])
                            && matches!(patch.pieces.get(index + 1), Some(Piece::New(next)) if next.starts_with([')', ',', ']']));
                        // Another call may pass an argument that binds less tightly.
                        let (open, close) =
                            if is_parameter && !is_enclosed { ("(", ")") } else { ("", "") };
                        written.extend([open, text.get(source)?, close]);
                        expanded.extend([open.into(), piece.clone(), close.into()]);
                    }
                }
            }
            lifted.patches.push(FilePatch {
                file: region.file,
                patch: Patch::replace(locate(&patch.span)?.0, written),
            });
            lifted.expanded.push(Patch { span: patch.span.clone(), pieces: expanded });
        }
        Some(lifted)
    }

    fn lift_into_code(&self, patches: &[Patch]) -> Option<Vec<FilePatch>> {
        let mut patches = patches.to_vec();
        patches.sort_by_key(|patch| (patch.span.start, patch.span.end));
        // The patches that cut one call become one patch over all of it.
        let mut merged: Vec<(Span, Vec<Patch>)> = Vec::new();
        for patch in patches {
            let tokens = self.whole_calls(self.tokens_in(&patch.span));
            match merged.last_mut() {
                Some((range, group)) if tokens.start < range.end => {
                    range.end = range.end.max(tokens.end);
                    group.push(patch);
                }
                _ => merged.push((tokens, vec![patch])),
            }
        }
        merged.into_iter().map(|(tokens, group)| self.lift_group(tokens, group)).collect()
    }

    fn lift_group(&self, tokens: Span, patches: Vec<Patch>) -> Option<FilePatch> {
        let (region, mut pieces) = if tokens.is_empty() {
            // An insertion goes before the token that it touches, or else after the one before.
            let is_before = self
                .outline
                .tokens
                .get(tokens.start)
                .is_some_and(|token| token.start == patches[0].span.start);
            let index = if is_before { tokens.start } else { tokens.start.checked_sub(1)? };
            let Region { file, span } = self.in_file(self.whole_calls(index..index + 1))?;
            let at = if is_before { span.start } else { span.end };
            (Region { file, span: at..at }, Vec::new())
        } else {
            (
                self.in_file(tokens.clone()).filter(|region| !self.is_conditional(region))?,
                Vec::new(),
            )
        };
        (!self.continues_branch(&region)).then_some(())?;
        let whole = match tokens.is_empty() {
            true => patches[0].span.clone(),
            false => {
                self.outline.tokens[tokens.start].start..self.outline.tokens[tokens.end - 1].end
            }
        };
        let mut done = whole.start;
        for patch in patches {
            pieces.extend((done < patch.span.start).then_some(Piece::Copy(done..patch.span.start)));
            pieces.extend(patch.pieces);
            done = patch.span.end;
        }
        pieces.extend((done < whole.end).then_some(Piece::Copy(done..whole.end)));
        let mut writer = Layout::at(self.files[region.file].0, region.clone());
        for piece in &pieces {
            match piece {
                Piece::New(text) => writer.write(text),
                Piece::Copy(span) => self.copy(span, &mut writer)?,
            }
        }
        Some(writer.finish())
    }

    /// Copies code as the files spell it, but for the part of a macro's expansion at either end.
    fn copy(&self, span: &Span, writer: &mut Layout<'_>) -> Option<()> {
        let mut tokens = self.tokens_in(span);
        let all = tokens.clone();
        while !tokens.is_empty() && self.is_same_call(tokens.start.wrapping_sub(1), tokens.start) {
            tokens.start += 1;
        }
        while !tokens.is_empty() && self.is_same_call(tokens.end - 1, tokens.end) {
            tokens.end -= 1;
        }
        if tokens.is_empty()
            || self.outline.tokens[all.start].start < span.start
            || span.end < self.outline.tokens[all.end - 1].end
        {
            writer.write_expanded(&self.text[span.clone()]);
            return all.into_iter().all(|index| self.is_constant(index)).then_some(());
        }
        (all.start..tokens.start)
            .chain(tokens.end..all.end)
            .all(|index| self.is_constant(index))
            .then_some(())?;
        let region = self.in_file(tokens.clone()).filter(|region| !self.is_conditional(region))?;
        writer.write_expanded(&self.text[span.start..self.outline.tokens[tokens.start].start]);
        writer.copy(self.files[region.file].0, &region);
        writer.write_expanded(&self.text[self.outline.tokens[tokens.end - 1].end..span.end]);
        Some(())
    }
}
