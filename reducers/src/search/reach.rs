//! Estimates what an edit takes with it, from the best text's definitions and their uses. Unlike
//! building the candidate, this parses nothing, so it can be done for every edit.

use crate::edit::{Edit, Piece, Span, united};
use crate::language::{Definition, Language};

pub(super) struct Dependencies {
    /// Each definition, with its tokens and the number of its uses.
    definitions: Vec<(Span, u32, u32)>,
    /// The offset of each use, in order, with the index of what it uses.
    uses: Vec<(u32, u32)>,
}

/// What an edit removes.
pub(super) struct Reach {
    /// The spans of the edit's patches, less what they copy, and then those of its orphans.
    pub spans: Vec<Span>,
    pub orphaned_tokens: usize,
}

impl Dependencies {
    pub fn new(language: &dyn Language, text: &str, definitions: Vec<Definition>) -> Self {
        let mut uses = Vec::new();
        let summary = |(index, Definition { span, uses: own }): (u32, Definition)| {
            uses.extend(own.iter().map(|&offset| (offset as u32, index)));
            (span.clone(), language.size(&text[span]).tokens as u32, own.len() as u32)
        };
        let definitions = (0..).zip(definitions).map(summary).collect();
        uses.sort_unstable();
        Dependencies { definitions, uses }
    }

    /// What an edit removes, found by following at most `steps` uses.
    pub fn reach(&self, edit: &Edit, mut steps: usize) -> Reach {
        let direct = removed_by(edit);
        let is_direct = |offset: usize| {
            let next = direct.get(direct.partition_point(|span| span.end <= offset));
            next.is_some_and(|span| span.contains(&offset))
        };
        let mut reach = Reach { spans: direct.clone(), orphaned_tokens: 0 };
        let mut lost = rustc_hash::FxHashMap::<u32, u32>::default();
        let mut next = 0;
        while let Some(span) = reach.spans.get(next).cloned() {
            let first = self.uses.partition_point(|&(offset, _)| (offset as usize) < span.start);
            for &(offset, index) in
                self.uses[first..].iter().take_while(|it| (it.0 as usize) < span.end)
            {
                let Some(rest) = steps.checked_sub(1) else { return reach };
                steps = rest;
                if next >= direct.len() && is_direct(offset as usize) {
                    continue;
                }
                let ((definition, tokens, uses), lost) =
                    (&self.definitions[index as usize], lost.entry(index).or_default());
                *lost += 1;
                if lost == uses && !span.contains(&definition.start) && !is_direct(definition.start)
                {
                    reach.spans.push(definition.clone());
                    reach.orphaned_tokens += *tokens as usize;
                }
            }
            next += 1;
        }
        reach
    }
}

/// The spans that an edit replaces and does not copy, in order and apart.
fn removed_by(edit: &Edit) -> Vec<Span> {
    let pieces = edit.patches.iter().flat_map(|patch| &patch.pieces);
    let copied = united(pieces.filter_map(|piece| match piece {
        Piece::Copy(span) => Some(span.clone()),
        Piece::New(_) => None,
    }));
    let mut removed = Vec::new();
    for mut span in united(edit.patches.iter().map(|patch| patch.span.clone())) {
        let later = copied[copied.partition_point(|copy| copy.end <= span.start)..].iter();
        for copy in later.take_while(|copy| copy.start < span.end) {
            removed.push(span.start..copy.start);
            span.start = copy.end;
        }
        removed.push(span);
    }
    removed.retain(|span| !span.is_empty());
    removed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edit::Patch;
    use crate::hlsl::Hlsl;
    use crate::language::Hints;

    #[test]
    fn an_edit_reaches_what_only_it_uses() {
        let text = "int a; int b; int f() { int t = a; return t + b; } void main() { f(); b; }";
        let language = Hlsl::new(Hints::default());
        let dependencies = Dependencies::new(&language, text, language.read(text).definitions());
        let call = text.find("f();").unwrap()..text.len() - " b; }".len();
        let reached = |edit: Edit| {
            let Reach { spans, orphaned_tokens } = dependencies.reach(&edit, usize::MAX);
            (Vec::from_iter(spans.into_iter().map(|span| &text[span])), orphaned_tokens)
        };
        let all = vec!["f();", "int f() { int t = a; return t + b; }", "int a;"];
        assert_eq!(reached(Edit::delete(call.clone())), (all, 19));
        let moved = Edit::new(vec![Patch::replace(call.clone(), call.start..call.end - 1)]);
        assert_eq!(reached(moved), (vec![";"], 0));
    }
}
