//! Lists the passes of a compiler that takes each as a flag, as spirv-opt does.

use anyhow::Result;
use oracles::command::Role;
use oracles::text::decode;

use super::{Pass, Pipeline};

/// Takes the passes out of the command. `-O` and the like are spelt out as `--help` lists them.
/// `options` are the starts of the flags that are not passes.
pub(super) fn list(pipeline: &mut Pipeline, options: &[String]) -> Result<()> {
    let stage = &mut pipeline.command.stages[pipeline.stage];
    let program = stage.process(&pipeline.command.folder)?;
    let ask = |args: &[&str]| {
        let finished = program.clone().args(args).run()?;
        anyhow::Ok(decode(&finished.stdout) + &decode(&finished.stderr))
    };
    let help = ask(&["--help"])?;
    let is_pass = |arg: &mut oracles::command::Arg| {
        arg.role == Role::Other && !options.iter().any(|it| arg.flag().starts_with(it))
    };
    for arg in stage.args.extract_if(.., is_pass) {
        let flag = arg.words().join("=");
        let section = help
            .lines()
            .skip_while(|line| line.trim_end() != format!("  {flag}"))
            .skip(1)
            .take_while(|line| !line.starts_with("  -"));
        let mut names: Vec<String> = section
            .filter_map(|line| Some(format!("--{}", line.strip_prefix("\t\t")?.trim())))
            .collect();
        // Some passes have no flag of their own. They run only as part of the whole group.
        let is_known = |name: &String| {
            help.contains(&format!("\n  {}", name.split('=').next().unwrap_or(name)))
                || !ask(&[name, "-o", "-", "-"]).is_ok_and(|it| it.contains("Unknown flag"))
        };
        let listed = names.len();
        names.retain(is_known);
        names.extend((names.len() < listed || listed == 0).then_some(flag));
        pipeline.passes.extend(names.into_iter().map(|name| Pass { name, unit: None }));
    }
    Ok(())
}
