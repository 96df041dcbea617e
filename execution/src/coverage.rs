//! How much of a module's code has run.

use std::collections::{BTreeMap, BTreeSet};

use rspirv::spirv::Op;

use crate::interpreter::Trace;
use crate::module::Module;
use crate::program::Program;

/// The instructions of one program that have run in any of its traces.
#[derive(Clone, Debug, Default)]
pub struct Coverage(Vec<bool>);

impl Coverage {
    /// Takes in a trace, and says whether it ran anything new.
    pub fn add(&mut self, trace: &Trace) -> bool {
        self.0.resize(trace.ran.len(), false);
        let news = self.0.iter_mut().zip(&trace.ran).filter(|(old, new)| !**old && **new);
        news.map(|(old, _)| *old = true).count() > 0
    }

    fn has(&self, at: usize) -> bool {
        self.0.get(at) == Some(&true)
    }

    /// How many of the program's instructions have run, and how many it has.
    pub fn count(&self, program: &Program) -> (usize, usize) {
        let all = working_instructions(&program.module);
        (all.iter().filter(|&&at| self.has(at)).count(), all.len())
    }

    /// The source lines of which no instruction has run, such as `a.hlsl:12-15`. A range may span
    /// lines that have no code. `None` if the module has no line numbers.
    pub fn unreached_lines(&self, program: &Program) -> Option<Vec<String>> {
        let working: BTreeSet<usize> = working_instructions(&program.module).into_iter().collect();
        let (mut reached, mut current) = (BTreeMap::new(), None);
        for (at, instruction) in program.module.instructions.iter().enumerate() {
            if matches!(instruction.op, Op::Label | Op::NoLine) {
                current = None;
            }
            current = program.line(instruction).or(current);
            if let Some(line) = current.as_ref().filter(|_| working.contains(&at)) {
                *reached.entry(line.clone()).or_insert(false) |= self.has(at);
            }
        }
        let lines: Vec<((String, u32), bool)> = reached.into_iter().collect();
        let alike = lines.chunk_by(|one, next| (&one.0.0, one.1) == (&next.0.0, next.1));
        let range =
            |lines: &[((String, u32), bool)]| match (&lines[0].0, lines[lines.len() - 1].0.1) {
                ((file, first), last) if *first == last => format!("{file}:{first}"),
                ((file, first), last) => format!("{file}:{first}-{last}"),
            };
        (!lines.is_empty()).then(|| alike.filter(|lines| !lines[0].1).map(range).collect())
    }
}

/// The indices of the instructions that do work, in the entry point and all that it calls.
pub(crate) fn working_instructions(module: &Module) -> Vec<usize> {
    let (mut pending, mut seen, mut found) =
        (vec![module.entry.function], BTreeSet::new(), Vec::new());
    while let Some(function) = pending.pop() {
        let Some(start) = module.index_of(function).filter(|_| seen.insert(function)) else {
            continue;
        };
        let code = module.instructions.iter().enumerate().skip(start + 1);
        for (at, next) in code.take_while(|(_, next)| next.op != Op::FunctionEnd) {
            match next.op {
                Op::Label | Op::Branch | Op::LoopMerge | Op::SelectionMerge | Op::Unreachable => {}
                Op::FunctionParameter | Op::Variable | Op::Undef | Op::Nop => {}
                _ if next.is_remark => {}
                _ => found.push(at),
            }
            pending.extend((next.op == Op::FunctionCall).then(|| next.arg(0)));
        }
    }
    found.sort_unstable();
    found
}
