//! Legalises, optimises and validates SPIR-V, by SPIRV-Tools.

use spirv_tools::TargetEnv;
use spirv_tools::error::Message;
use spirv_tools::opt::compiled::CompiledOptimizer;
use spirv_tools::opt::{Optimizer, Options, Passes};
use spirv_tools::val::{Validator, ValidatorOptions};

use crate::error::{Error, Result};
use crate::validator::Refusal;

/// The target environments. The front end writes SPIR-V 1.3, which Vulkan 1.0 does not take.
const ENVIRONMENTS: [(&str, TargetEnv); 5] = [
    ("vulkan1.0", TargetEnv::Vulkan_1_1),
    ("vulkan1.1", TargetEnv::Vulkan_1_1),
    ("vulkan1.2", TargetEnv::Vulkan_1_2),
    ("vulkan1.3", TargetEnv::Vulkan_1_3),
    ("universal1.6", TargetEnv::Universal_1_6),
];

/// The optimiser's passes, under spirv-opt's names for them.
const PASSES: &[(&str, Passes)] = &[
    ("eliminate-dead-branches", Passes::DeadBranchElim),
    ("merge-return", Passes::MergeReturn),
    ("inline-entry-points-exhaustive", Passes::InlineExhaustive),
    ("eliminate-dead-functions", Passes::EliminateDeadFunctions),
    ("private-to-local", Passes::PrivateToLocal),
    ("fix-storage-class", Passes::FixStorageClass),
    ("convert-local-access-chains", Passes::LocalAccessChainConvert),
    ("eliminate-local-single-block", Passes::LocalSingleBlockLoadStoreElim),
    ("eliminate-local-single-store", Passes::LocalSingleStoreElim),
    ("ssa-rewrite", Passes::SSARewrite),
    ("eliminate-dead-code-aggressive", Passes::AggressiveDCE),
    ("ccp", Passes::ConditionalConstantPropagation),
    ("simplify-instructions", Passes::Simplification),
    ("redundancy-elimination", Passes::RedundancyElimination),
    ("combine-access-chains", Passes::CombineAccessChains),
    ("copy-propagate-arrays", Passes::CopyPropagateArrays),
    ("vector-dce", Passes::VectorDCE),
    ("eliminate-dead-inserts", Passes::DeadInsertElim),
    ("reduce-load-size", Passes::ReduceLoadSize),
    ("if-conversion", Passes::IfConversion),
    ("merge-blocks", Passes::BlockMerge),
    ("wrap-opkill", Passes::WrapOpKill),
    ("relax-float-ops", Passes::RelaxFloatOps),
    ("convert-relaxed-to-half", Passes::ConvertRelaxedToHalf),
];

/// What `-Oconfig` takes: single passes, then the two groups that run by default.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|(name, _)| *name).chain(["legalize-hlsl", "O"])
}

pub(super) struct Optimiser {
    passes: Option<CompiledOptimizer>,
    environment: TargetEnv,
    /// Whether the result is held only to the rules for a module that is not yet legalised.
    is_raw: bool,
}

impl Optimiser {
    pub(super) fn new(passes: &[&str], environment: &str, is_raw: bool) -> Result<Optimiser> {
        let Some((_, environment)) =
            ENVIRONMENTS.into_iter().find(|(name, _)| *name == environment)
        else {
            let known = ENVIRONMENTS.map(|(name, _)| name).join(", ");
            return Err(Error::BadCommand(format!("-fspv-target-env takes one of {known}")));
        };
        let mut optimizer = CompiledOptimizer::with_env(environment);
        for &name in passes {
            match (name, PASSES.iter().find(|(known, _)| *known == name)) {
                (_, Some((_, pass))) => optimizer.register_pass(*pass),
                ("legalize-hlsl", _) => optimizer.register_hlsl_legalization_passes(),
                ("O", _) => optimizer.register_performance_passes(),
                _ => {
                    let known = pass_names().collect::<Vec<_>>().join(", ");
                    return Err(Error::BadCommand(format!(
                        "no pass is called {name}; there are {known}"
                    )));
                }
            };
        }
        Ok(Optimiser { passes: (!passes.is_empty()).then_some(optimizer), environment, is_raw })
    }

    /// The optimised module, or why there is none.
    pub(super) fn run(
        &self,
        mut module: Vec<u32>,
        validates: bool,
    ) -> std::result::Result<Vec<u32>, Refusal> {
        let rules = |before_legalization| ValidatorOptions {
            before_legalization,
            scalar_block_layout: true,
            ..ValidatorOptions::default()
        };
        let validate = |module: &[u32], before_legalization| {
            let validator = spirv_tools::val::create(Some(self.environment));
            validator.validate(module, Some(rules(before_legalization))).map_err(|error| {
                let said = error.diagnostic.map(|it| format!("{}\n{}", it.message, it.notes));
                Refusal::of_validator(said.unwrap_or_default())
            })
        };
        if let Some(optimizer) = &self.passes {
            let options = Options { validator_options: Some(rules(true)), ..Options::default() };
            let mut said = String::new();
            let mut listen = |message: Message| said += &format!("{}\n", message.message);
            match optimizer.optimize(&module, &mut listen, Some(options)) {
                Ok(optimised) => module = optimised.as_words().to_vec(),
                Err(_) => {
                    // The optimiser refuses invalid input, and that is the front end's fault.
                    validate(&module, true)?;
                    return Err(Refusal::NotOptimised(said));
                }
            }
        }
        if validates {
            validate(&module, self.is_raw)?;
        }
        Ok(module)
    }
}
