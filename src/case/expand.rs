//! Has the compiler itself expand a shader's macros. Ours cannot know those that give the
//! compiler's version, nor those of its own headers.

use anyhow::Result;
use oracles::Oracle;
use oracles::command::{Role, Tool};
use oracles::text::decode;
use reducers::preprocess::{LineMap, from_line_markers};

use super::{Case, Layout};
use crate::interrupt;

impl Case {
    /// This case, which has its macros kept, as the compiler's preprocessor prints it.
    pub(crate) fn expanded_by_compiler(&self, oracle: &Oracle) -> Result<Option<Case>> {
        let flags: &[&str] = match self.command.tool() {
            _ if oracle.goal().test.is_some() => return Ok(None),
            Tool::ClangDxc => &["-Xclang", "-E"],
            Tool::Dxc => &["-P", "-Fi", "out.i"],
            Tool::ClangCc1 | Tool::Clang | Tool::Glslang | Tool::Glslc | Tool::Slangc => &["-E"],
            _ => return Ok(None),
        };
        let mut printer = self.clone();
        printer.command.stages.truncate(1);
        // glslang refuses to preprocess if it is also asked for SPIR-V.
        let is_glslang = self.command.tool() == Tool::Glslang;
        printer
            .command
            .retain(|arg| arg.role != Role::Output && !(is_glslang && arg.flag() == "V"));
        printer.command.stages[0].push(flags);
        let tried = printer.try_with(self.text(), |it| oracle.confirm(it, interrupt::flag()))?;
        let Some(run) = tried.map(|tried| tried.run) else { return Ok(None) };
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
        Ok(Some(Case::of(&self.source, Layout::Expanded, command, text, lines)))
    }
}

fn line_starts(text: &str) -> Vec<usize> {
    std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
}
