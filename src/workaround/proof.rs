//! Shows with a second compiler that a way round keeps the shader's meaning.

use anyhow::Result;
use oracles::command::{Command, Purpose};
use oracles::run::Outcome;
use serde::Serialize;

use crate::case::{Case, OtherCompiler, Product};
use crate::miscompile::offline::{Agreement, interpret_both};
use crate::problem::{Input, Problem};

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ProofKind {
    SameCode,
    Agreement,
    #[default]
    None,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Proof {
    pub kind: ProofKind,
    /// What was shown, or why nothing was.
    pub detail: String,
}

impl Proof {
    pub(super) fn none(reason: impl Into<String>) -> Proof {
        Proof { kind: ProofKind::None, detail: reason.into() }
    }
}

/// A compiler that compiles the original, with what it makes of that in each of its forms of output.
pub(super) struct Witness<'a> {
    problem: &'a Problem,
    /// The words that the user knows the compiler by.
    name: String,
    compiler: OtherCompiler,
    before: Vec<(Form, Product)>,
}

/// The output that the command asks for, or the other of DXIL and SPIR-V.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Own,
    Other,
}

impl<'a> Witness<'a> {
    /// `None` if the compiler does not compile the original.
    pub(super) fn new(
        problem: &'a Problem,
        name: String,
        compiler: OtherCompiler,
        original: &Case,
    ) -> Result<Option<Self>> {
        let mut witness = Witness { problem, name, compiler, before: Vec::new() };
        for form in [Form::Own, Form::Other] {
            witness.before.extend(witness.compile(original, form)?.map(|product| (form, product)));
        }
        Ok(Some(witness).filter(|witness| !witness.before.is_empty()))
    }

    fn compile(&self, case: &Case, form: Form) -> Result<Option<Product>> {
        let own = self.compiler.command(case)?;
        let Some(command) = (if form == Form::Own { Some(own) } else { other_form(own) }) else {
            return Ok(None);
        };
        let run = self.problem.run(&Product::command(&command), Input::Case(case))?;
        Ok((run.outcome == Outcome::Compiled).then(|| Product::of(&run)))
    }

    /// Whether this is the compiler that the user has named so.
    pub(super) fn is(&self, named: &str) -> bool {
        self.compiler.to_string() == named
    }

    fn module(&self) -> Option<&[u8]> {
        self.before.iter().find_map(|(_, product)| product.module.as_deref())
    }

    /// Compares what the compiler makes of a patched shader with the original's. The inner error says
    /// why the patch must not be offered.
    pub(super) fn of_patch(&self, patched: &Case) -> Result<Result<Proof, String>> {
        let (name, mut module) = (&self.name, None);
        for (form, before) in &self.before {
            let Some(after) = self.compile(patched, *form)? else {
                return Ok(Err(format!("{name} does not compile the patched shader")));
            };
            if *form == self.before[0].0 && !before.binds_like(&after) {
                return Ok(Err(format!("with {name}, the patch changes a binding")));
            }
            if before.is_same_code(&after) {
                return Ok(Ok(Proof {
                    kind: ProofKind::SameCode,
                    detail: format!("{name} makes the same code with the patch as without"),
                }));
            }
            module = module.or(after.module);
        }
        Ok(self.compare(
            module.as_deref(),
            &format!("what {name} makes with the patch and without"),
            true,
        ))
    }

    /// Compares the failing compiler's output, once that is past the bug, with this compiler's.
    pub(super) fn of_output(&self, product: Option<&Product>) -> Result<Proof, String> {
        self.compare(
            product.and_then(|product| product.module.as_deref()),
            &format!("its output and that of {}", self.name),
            false,
        )
    }

    /// Two compilers may lay data out differently, but one compiler may not.
    fn compare(
        &self,
        module: Option<&[u8]>,
        sides: &str,
        is_one_compiler: bool,
    ) -> Result<Proof, String> {
        let Some((reference, tested)) = self.module().zip(module) else {
            return Ok(Proof::none(format!("{sides} are not both SPIR-V, so they were not run")));
        };
        match interpret_both(reference, tested) {
            Agreement::Agree(basis) => Ok(Proof {
                kind: ProofKind::Agreement,
                detail: format!("{sides} agree when run: {basis}"),
            }),
            Agreement::Differ => Err(format!("{sides} compute different things")),
            Agreement::Conflict(what) if is_one_compiler => {
                Err(format!("{sides} differ in {what}"))
            }
            Agreement::Conflict(what) => {
                Ok(Proof::none(format!("{sides} differ in {what}, so they were not run")))
            }
            Agreement::Undecided(reason) => {
                Ok(Proof::none(format!("{sides} could not be compared: {reason}")))
            }
        }
    }
}

/// The command for SPIR-V in place of DXIL, or the reverse. LLVM brings more programs to the same
/// code, and only SPIR-V can be run.
fn other_form(mut command: Command) -> Option<Command> {
    let spirv_flags = &command.compiler().spirv_flags;
    let makes_both = !spirv_flags.is_empty() && command.stages.len() == 1;
    match command.args_for(Purpose::Spirv).count() {
        0 => command.stages[0].push(spirv_flags),
        _ => command.retain(|arg| {
            !arg.is_for(Purpose::Spirv)
                && !arg.is_for(Purpose::TargetEnvironment)
                && !arg.is_for(Purpose::DebugInformation)
        }),
    }
    makes_both.then_some(command)
}
