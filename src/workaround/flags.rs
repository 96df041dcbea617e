//! Looks for a way round by flags, or by another release. Only the flags that a compiler's record
//! lists are tried, so none is offered that switches a check off.

use anyhow::Result;
use oracles::command::{Command, Purpose, Role};
use oracles::compiler::Passes;
use reducers::analysis::Ambiguity;

use super::trial::{Fate, Trial};
use crate::bisect::listed_passes;
use crate::case::{Case, OtherCompiler, Product};
use crate::problem::{Input, Problem};
use crate::reduce::hints;

/// How many of a compiler's passes are switched off together, before each is tried alone.
const PASSES_AT_ONCE: usize = 8;

/// A command that passes.
pub(super) struct Passing {
    /// How the command differs from the user's, in a few words.
    pub change: String,
    pub command: Command,
    pub product: Option<Product>,
    pub is_other_release: bool,
}

pub(super) struct Flags<'a> {
    pub stated: &'a Problem,
    pub trial: &'a Trial<'a>,
    /// Each change that was tried and does not help.
    pub tried: Vec<(String, Fate)>,
}

impl Flags<'_> {
    /// The best choice of each kind that passes, then each of the `releases` that does.
    pub(super) fn find(
        &mut self,
        reproducer: &Case,
        releases: &[OtherCompiler],
    ) -> Result<Vec<Passing>> {
        let (own, mut found) = (self.stated.command(), Vec::new());
        if self.stated.goal().script().is_none() {
            for choices in alternatives(own) {
                found.extend(self.first_passing(choices)?);
            }
            let passes = self.without_one_pass(reproducer)?;
            found.extend(self.first_passing(passes)?);
        }
        for release in releases {
            let passing =
                self.first_passing(vec![(release.to_string(), release.for_original(own)?)])?;
            found.extend(passing.map(|passing| Passing { is_other_release: true, ..passing }));
        }
        Ok(found)
    }

    fn first_passing(&mut self, choices: Vec<(String, Command)>) -> Result<Option<Passing>> {
        for (change, command) in choices.into_iter().take_while(|_| self.trial.has_time()) {
            match self.trial.confirm_command(self.stated, &command)? {
                Ok(product) => {
                    return Ok(Some(Passing { change, command, product, is_other_release: false }));
                }
                // The compiler does not have this flag.
                Err(Fate::Unclear(reason))
                    if change.split_whitespace().any(|word| reason.contains(word)) => {}
                Err(fate) => self.tried.push((change, fate)),
            }
        }
        Ok(None)
    }

    /// The commands that each lack one pass, without which the reproducer passes.
    fn without_one_pass(&mut self, reproducer: &Case) -> Result<Vec<(String, Command)>> {
        let (own, last) = (self.stated.command(), reproducer.command.stages.len() - 1);
        let compiler = own.stages[last].compiler;
        if let Some(Passes::FlagsExcept(others)) = &compiler.passes {
            let args = own.stages[last].args.iter().enumerate().rev();
            // The shader may need legalising to be valid, which the check of the output finds.
            let passes = args.filter(|(_, arg)| {
                arg.role == Role::Other && !others.iter().any(|other| arg.flag().starts_with(other))
            });
            return Ok(passes
                .map(|(index, arg)| {
                    (format!("without {}", arg.words().join(" ")), own.without(&[(last, index)]))
                })
                .collect());
        }
        let filled = |command: &Command, words: &[String], value: &str| {
            let mut command = command.clone();
            command.stages[last]
                .push(&Vec::from_iter(words.iter().map(|word| word.replace("{}", value))));
            command
        };
        let passes_without = |names: &[String]| {
            let mut case = reproducer.clone();
            case.command = names
                .iter()
                .fold(case.command, |command, name| filled(&command, &compiler.disable_pass, name));
            self.trial.glance(&case)
        };
        let mut names = compiler.optional_passes.clone();
        if let (Some(Passes::Limit(limit)), false) =
            (&compiler.passes, compiler.disable_pass.is_empty())
        {
            let log = self
                .stated
                .run(&filled(&reproducer.command, limit, "-1"), Input::Case(reproducer))?
                .log;
            for (_, name, _) in listed_passes(&log) {
                names.extend((!names.iter().any(|known| known == name)).then(|| name.to_owned()));
            }
        }
        let mut commands = Vec::new();
        // DXC's own switches are for DXIL.
        let is_served =
            compiler.optional_passes.is_empty() || own.args_for(Purpose::Spirv).next().is_none();
        for group in names.chunks(PASSES_AT_ONCE).take_while(|_| is_served && self.trial.has_time())
        {
            match passes_without(group)? {
                Fate::Fails => continue,
                // This release does not have the flag.
                Fate::Unclear(_) => return Ok(commands),
                Fate::Passes | Fate::FailsOtherwise(_) => {}
            }
            for name in group {
                if passes_without(std::slice::from_ref(name))? == Fate::Passes {
                    commands.push((
                        compiler.disable_pass.join(" ").replace("{}", name),
                        filled(own, &compiler.disable_pass, name),
                    ));
                }
            }
        }
        if commands.is_empty() && is_served && !names.is_empty() {
            self.tried.push(("one pass switched off".into(), Fate::Fails));
        }
        Ok(commands)
    }
}

/// For each kind of flag that a stage's record lets change, the commands with each other choice.
fn alternatives(command: &Command) -> Vec<Vec<(String, Command)>> {
    let mut kinds = Vec::new();
    for (number, stage) in command.stages.iter().enumerate() {
        for alternative in stage
            .compiler
            .alternatives
            .iter()
            .filter(|kind| kind.needs.is_none_or(|purpose| stage.last_for(purpose).is_some()))
        {
            let old = stage.args.iter().filter(|arg| arg.is_for(alternative.replaces));
            let old = Vec::from_iter(old.map(|arg| arg.words().join(" "))).join(" ");
            let choice = |words: &String| {
                let mut other = command.clone();
                other.stages[number].args.retain(|arg| !arg.is_for(alternative.replaces));
                other.stages[number].push(&Vec::from_iter(words.split_whitespace()));
                (if words.is_empty() { format!("without {old}") } else { words.clone() }, other)
            };
            kinds
                .push(alternative.with.iter().filter(|words| **words != old).map(choice).collect());
        }
    }
    kinds
}

/// Whether a change of flags leaves the resources where they were. A compiler may bind those that
/// have no register after it has dropped the unused ones, so then another output must show it:
/// one of the `baselines`, which the user's own flags have made.
pub(super) fn keeps_bindings(passing: &Passing, original: &Case, baselines: &[&Product]) -> bool {
    let (Some(product), stage) = (&passing.product, &original.command.stages[0]) else {
        return true;
    };
    let is_dxc_for_spirv = stage.compiler.ir == Some(oracles::compiler::IrCapture::Dxc)
        && stage.last_for(Purpose::Spirv).is_some();
    let ambiguities = original.format.language(hints(original)).ambiguities(original.text());
    let is_fixed = stage.compiler.binds_before_optimising
        || is_dxc_for_spirv
        || ambiguities.iter().all(|found| found.ambiguity != Ambiguity::NoRegister);
    let shows_it = |baseline: &&Product| {
        product.bindings().keys().any(|name| baseline.bindings().contains_key(name))
    };
    let mut telling = baselines.iter().filter(|baseline| shows_it(baseline));
    telling.next().map_or(is_fixed || product.bindings().is_empty(), |baseline| {
        is_fixed || product.binds_like(baseline)
    })
}
