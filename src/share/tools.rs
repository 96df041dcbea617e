//! Finds the tools that a report is about: each stage, any validator that the compiler runs by
//! itself and, for the embedded compiler, the public programs that do the same.

use anyhow::Result;
use oracles::command::{Command, Purpose, Role, Stage, quote};
use oracles::compiler::recognise;
use oracles::context;

use crate::case::{Case, translated};
use crate::problem::Problem;

pub(super) struct Tools {
    /// What a maintainer runs, with a stage for each tool.
    pub pipeline: Command,
    /// For the embedded compiler: the project at fault, and the versions that are built in.
    pub embedded: Option<(&'static str, Vec<&'static str>)>,
    /// What each stage of any other pipeline says of its version. It may hold private words.
    pub versions: Vec<Option<String>>,
}

/// What a command's programs say of their versions, asked while other work goes on.
#[derive(Default)]
pub(crate) struct Versions(Vec<(Stage, Option<String>)>);

impl Versions {
    pub(crate) fn ask(case: &Case, problem: &Problem) -> Versions {
        let command = &case.command;
        if command.compiler().is_embedded() || problem.goal().script().is_some() {
            return Versions::default();
        }
        let ask = |stage: &Stage| (stage.clone(), stage.version(&command.folder));
        Versions(context().map(&command.stages, ask))
    }

    /// The version of each stage. A program that was started in another way is asked anew.
    fn of(&self, command: &Command) -> Vec<Option<String>> {
        let version = |stage: &Stage| {
            let known = self.0.iter().find(|(asked, _)| {
                (&asked.launcher, &asked.program, &asked.env)
                    == (&stage.launcher, &stage.program, &stage.env)
            });
            known.map_or_else(|| stage.version(&command.folder), |(_, version)| version.clone())
        };
        command.stages.iter().map(version).collect()
    }
}

pub(super) fn find(case: &Case, problem: &Problem, versions: &Versions) -> Result<Tools> {
    if case.command.compiler().is_embedded()
        && let Some(tools) = unembedded(case, problem)?
    {
        return Ok(tools);
    }
    let mut pipeline = case.command.clone();
    let jobs = problem.driver_jobs(case)?.into_iter().flat_map(|jobs| jobs.stages);
    let validators = jobs.filter(|job| job.compiler.is_validator && job.compiler.is_built_in());
    if let Some(output) = case.command.values(Role::Output).next() {
        for (position, mut validator) in validators.enumerate() {
            validator.args.retain(|arg| arg.role != Role::Output);
            let inputs = validator.args.iter_mut().filter(|arg| arg.role == Role::Intermediate);
            inputs.for_each(|arg| arg.set_value(output));
            pipeline.stages.insert(position + 1, validator);
        }
    }
    Ok(Tools { versions: versions.of(&pipeline), pipeline, embedded: None })
}

/// glslang, spirv-opt and spirv-val with the embedded compiler's settings, as far as the fault.
fn unembedded(case: &Case, problem: &Problem) -> Result<Option<Tools>> {
    let command = &case.command;
    let given = |purpose| command.stages[0].last_for(purpose).map(|arg| arg.value());
    let shows_with = |flags: &[&str]| {
        let mut shorter = case.clone();
        shorter.command.retain(|arg| !arg.is_for(Purpose::Optimisation));
        shorter.command.stages[0].push(flags);
        problem.confirms(&shorter)
    };
    let environment = match given(Purpose::TargetEnvironment) {
        None | Some("vulkan1.0") => "vulkan1.1",
        Some("universal1.6") => "spv1.6",
        Some(other) => other,
    };
    let rules = format!("--target-env={environment} --scalar-block-layout");
    let (mut stages, mut module) = (Vec::new(), case.name());
    if case.format.is_source() {
        let Some(flags) = translated(recognise("glslang", &[]), command, &case.source.command)
        else {
            return Ok(None);
        };
        let defines =
            command.values(Role::Define).map(|define| format!("--define-macro {}", quote(define)));
        let narrow =
            given(Purpose::SixteenBitTypes).map(|_| "--hlsl-enable-16bit-types".to_owned());
        let flags: Vec<String> = flags.into_iter().chain(defines).chain(narrow).collect();
        stages.push(format!(
            "glslang {} --target-env vulkan1.1 -Od {module} -o out.spv",
            flags.join(" ")
        ));
        module = "out.spv";
    }
    let validate =
        |module: &str, more: &str| format!("spirv-val {}{more} {module}", rules.replace('=', " "));
    let project = if case.format.is_source() && shows_with(&["-fcgl", "-Vd"])? {
        "glslang"
    } else if shows_with(&["-fcgl"])? {
        stages.push(validate(module, " --before-hlsl-legalization"));
        if case.format.is_source() { "glslang" } else { "SPIRV-Tools" }
    } else {
        let passes = command.embedded_passes();
        let names = passes
            .split(',')
            .map(|name| name.trim_start_matches('-'))
            .filter(|name| !name.is_empty());
        let flags: String = names
            .map(|name| if name == "O" { " -O".into() } else { format!(" --{name}") })
            .collect();
        stages.push(format!(
            "spirv-opt {rules} --before-hlsl-legalization{flags} {module} -o out1.spv"
        ));
        stages.extend(
            (!shows_with(&[&format!("-Oconfig={passes}"), "-Vd"])?)
                .then(|| validate("out1.spv", "")),
        );
        "SPIRV-Tools"
    };
    let pipeline = Command::parse(&[stages.join(" && ")], &command.folder, None)?;
    let mut versions = oracles::embedded_versions();
    let is_used = |version: &&str| {
        pipeline
            .stages
            .iter()
            .any(|stage| (stage.name() == "glslang") == version.starts_with("glslang"))
    };
    versions.retain(is_used);
    Ok(Some(Tools { pipeline, embedded: Some((project, versions)), versions: Vec::new() }))
}
