//! Has the compiler itself expand a shader's macros. Ours cannot know those that give the
//! compiler's version, nor those of its own headers.

use anyhow::Result;
use oracles::Oracle;
use oracles::command::Role;
use oracles::text::decode;
use reducers::edit::Document;
use reducers::preprocess::{LineMap, from_line_markers};

use super::{Case, Layout};

impl Case {
    /// This case, which has its macros kept, as the compiler's preprocessor prints it.
    pub(crate) fn expanded_by_compiler(&self, oracle: &Oracle) -> Result<Option<Case>> {
        let rewrite = self.command.compiler().preprocess.as_ref();
        let is_one_file = self.other_units().next().is_none();
        let Some(rewrite) = rewrite.filter(|_| is_one_file && oracle.goal().script().is_none())
        else {
            return Ok(None);
        };
        let mut printer = self.clone();
        printer.command.stages.truncate(1);
        let is_removed = |flag: &str| rewrite.remove.iter().any(|it| it == flag);
        printer.command.retain(|arg| arg.role != Role::Output && !is_removed(arg.flag()));
        printer.command.stages[0].push(&rewrite.add);
        let run = printer.observe(oracle)?;
        let printed = decode(run.outputs.first().map_or(&run.stdout, |(_, bytes)| bytes));
        let mut file = |name: &str| name.ends_with(self.name()).then_some(0);
        let (text, printed_lines) = from_line_markers(&printed, &mut file);
        if text.is_empty() {
            return Ok(None);
        }
        let (kept_starts, mut lines) = (line_starts(self.text()), LineMap::default());
        for start in line_starts(&text) {
            let kept_line = printed_lines.place(start).and_then(|place| place.line.checked_sub(1));
            if let Some(place) = kept_line.and_then(|line| self.origin(*kept_starts.get(line)?)) {
                lines.mark(start, place);
            }
        }
        let mut command = self.command.clone();
        command.retain(|arg| arg.role != Role::Define);
        Ok(Some(Case::of(&self.source, Layout::Expanded, command, Document::new(text), lines)))
    }
}

fn line_starts(text: &str) -> Vec<usize> {
    std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
}
