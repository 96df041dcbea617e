//! DXC's way from a shader to DXIL, taken apart: the high-level IR from its front end, and the
//! passes that dxopt then runs on that.

use crate::command::{Command, Purpose, Role, Stage};
use crate::dxc::{Program, is_optional_pass};

use crate::run::{Outcome, Run};
use crate::text::decode;

/// The passes after this word run on each function before any module pass does.
const FUNCTION_PASSES: &str = "-opt-fn-passes";
const MODULE_PASSES: &str = "-opt-mod-passes";

/// Writes DXC's own state into the module's metadata, so that the module can be saved.
const PAUSE: &str = "-hlsl-passes-pause";
const RESUME: &str = "-hlsl-passes-resume";

/// Passes that change nothing, but tell later passes what may alias, and about the target.
const ANALYSES: [&str; 5] = ["tti", "targetlibinfo", "tbaa", "scoped-noalias", "basicaa"];

pub struct Pipeline {
    /// The high-level IR, as text.
    pub ir: Vec<u8>,
    pub passes: Vec<Pass>,
    dxopt: Vec<String>,
    dxv: Vec<String>,
}

impl Pipeline {
    /// The pipeline of a dxc command, which `run` runs with other flags. `None` if its front end gives no IR.
    pub fn capture<E: From<crate::error::Error>>(
        shader: &Command,
        run: impl Fn(Command) -> Result<Run, E>,
    ) -> Result<Option<Pipeline>, E> {
        let (stage, folder) = (&shader.stages[0], &shader.folder);
        let library = stage.library(folder)?.display().to_string();
        let printed_with = |flag: &str| -> Result<Option<Vec<u8>>, E> {
            let mut command = shader.clone();
            command.stages.truncate(1);
            command.stages[0].program.clone_from(&library);
            command.retain(|arg| arg.role != Role::Output);
            command.stages[0].push(&[flag]);
            let run = run(command)?;
            Ok((run.outcome == Outcome::Compiled).then_some(run.stdout))
        };
        let (Some(ir), Some(listing)) = (printed_with("-fcgl")?, printed_with("-Odump")?) else {
            return Ok(None);
        };
        Ok(Some(Pipeline {
            ir,
            passes: parse(&decode(&listing)),
            dxopt: stage.dxc_program(Program::Dxopt, folder)?,
            dxv: stage.dxc_program(Program::Dxv, folder)?,
        }))
    }

    /// The command that runs these passes on the high-level IR in `file`, and prints the result.
    pub fn running(&self, file: &str, passes: &[Pass]) -> Vec<String> {
        [&self.dxopt, &[file.into()][..], &flags(passes), &["-S".into()]].concat()
    }

    /// The command that runs these passes as `running` does, and then validates the result.
    pub fn validating(&self, file: &str, passes: &[Pass]) -> Vec<String> {
        let (start, pipe) = (["-o=out.bc".into(), file.into()], ["&&".into()]);
        [&self.dxopt, &start[..], &flags(passes), &pipe, &self.dxv, &["out.bc".into()]].concat()
    }

    /// The command that prints the module as pass number `index` gets it.
    pub fn pausing_before(&self, file: &str, index: usize) -> Vec<String> {
        let pause = Pass { flag: PAUSE.into(), is_per_function: false };
        self.running(file, &[&self.passes[..index], &[pause]].concat())
    }

    /// The command that runs pass `index` on the paused module, with the analyses before it.
    pub fn resuming_at(&self, file: &str, index: usize) -> Vec<String> {
        let mut flags = vec![RESUME];
        for pass in self.passes[..index].iter().filter(|pass| ANALYSES.contains(&pass.name())) {
            flags.extend((!flags.contains(&&*pass.flag)).then_some(&*pass.flag));
        }
        flags.push(&self.passes[index].flag);
        let pass = |flag: &str| Pass { flag: flag.into(), is_per_function: false };
        self.running(file, &flags.into_iter().map(pass).collect::<Vec<_>>())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    /// The pass's flag with its options, as in `-instcombine,NoSink=0`.
    flag: String,
    is_per_function: bool,
}

impl Pass {
    pub fn name(&self) -> &str {
        self.flag[1..].split(',').next().unwrap_or_default()
    }

    /// Whether the pipeline still gives valid DXIL without this pass.
    pub fn is_optional(&self) -> bool {
        is_optional_pass(self.name())
    }
}

/// Whether a dxc stage makes SPIR-V, for which it has another pipeline altogether.
pub fn makes_spirv(stage: &Stage) -> bool {
    stage.args.iter().any(|arg| arg.is_for(Purpose::Spirv))
}

/// The passes in what `dxc -Odump` printed.
fn parse(listing: &str) -> Vec<Pass> {
    let mut is_per_function = false;
    let mut passes = Vec::new();
    for line in listing.lines().map(str::trim).filter(|line| line.starts_with('-')) {
        match line {
            FUNCTION_PASSES | MODULE_PASSES => is_per_function = line == FUNCTION_PASSES,
            flag => passes.push(Pass { flag: flag.to_owned(), is_per_function }),
        }
    }
    passes
}

/// dxopt's arguments for these passes. Any that follow them are module passes.
fn flags(passes: &[Pass]) -> Vec<String> {
    let (early, late): (Vec<_>, Vec<_>) = passes.iter().partition(|pass| pass.is_per_function);
    let mut flags: Vec<&str> = early.iter().map(|pass| &*pass.flag).collect();
    if !flags.is_empty() {
        flags.insert(0, FUNCTION_PASSES);
        flags.push(MODULE_PASSES);
    }
    flags.into_iter().chain(late.iter().map(|pass| &*pass.flag)).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "# Per-function passes\r\n-opt-fn-passes\r\n-tti\r\n-simplifycfg\r\n\
        # Per-module passes\r\n-opt-mod-passes\r\n-dxilgen\r\n-instcombine,NoSink=0\r\n\r\n";

    #[test]
    fn any_part_of_a_listing_keeps_each_pass_in_its_own_manager() {
        let passes = parse(LISTING);
        let names: Vec<_> = passes.iter().map(|pass| (pass.name(), pass.is_optional())).collect();
        assert_eq!(
            names,
            [("tti", false), ("simplifycfg", false), ("dxilgen", false), ("instcombine", true)]
        );
        assert_eq!(flags(&passes[..1]).join(" "), "-opt-fn-passes -tti -opt-mod-passes");
        assert_eq!(flags(&passes[2..]).join(" "), "-dxilgen -instcombine,NoSink=0");
        let pipeline =
            Pipeline { ir: Vec::new(), passes, dxopt: vec!["dxopt".into()], dxv: Vec::new() };
        assert_eq!(
            pipeline.pausing_before("a.ll", 3).join(" "),
            "dxopt a.ll -opt-fn-passes -tti -simplifycfg -opt-mod-passes -dxilgen -hlsl-passes-pause -S"
        );
        assert_eq!(
            pipeline.resuming_at("a.ll", 3).join(" "),
            "dxopt a.ll -hlsl-passes-resume -tti -instcombine,NoSink=0 -S"
        );
    }
}
