//! The embedded compiler: HLSL → SPIR-V → legalise → optimise → validate, with dxc's flags.
//! It may crash, so only child processes call it: `shaderbug compile`, and a device's host.

mod front_end;
mod optimiser;
mod versions;

use std::fs;

pub use optimiser::pass_names;
pub use versions::VERSIONS;

use crate::command::{Command, Role};
use crate::error::{Error, Result, cannot};
use crate::run::WARM_UP;
use crate::text::decode;
use crate::validator::Refusal;

const SPIRV_MAGIC: u32 = 0x0723_0203;

/// Flags of dxc that mean nothing here, or name what is always so.
const IGNORED: &str = "spirv nologo HV Zi Zpc Ges Gis WX no-warnings Qembed_debug Qstrip_debug \
                       Qstrip_reflect all-resources-bound O1 O2 O3";

/// Validates a module by the rules of the newest Vulkan, with any layout of buffers.
pub(crate) fn validate(module: &[u8]) -> std::result::Result<(), Refusal> {
    let words = module.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let validator =
        optimiser::Optimiser::new(&[], "vulkan1.3", false).expect("the environment is listed");
    validator.run(words, true).map(drop)
}

/// Compiles and writes the output. The inner error is what the compiler has to say.
pub fn compile(command: &Command) -> Result<std::result::Result<(), String>> {
    let mut passes = vec!["legalize-hlsl", "O"];
    let (mut validates, mut has_16_bit_types) = (true, false);
    let (mut environment, mut is_raw) = ("vulkan1.1", false);
    for arg in command.args().filter(|arg| arg.role == Role::Other) {
        match arg.flag() {
            "Od" | "O0" => passes.truncate(1),
            "fcgl" => (passes, is_raw) = (Vec::new(), true),
            "fspv-target-env" => environment = arg.value(),
            "Oconfig" => {
                let names = arg.value().split(',').map(|name| name.trim_start_matches('-'));
                passes = names.filter(|name| !name.is_empty()).collect();
            }
            "Vd" => validates = false,
            "enable-16bit-types" => has_16_bit_types = true,
            flag if IGNORED.split_whitespace().any(|known| known == flag) => {}
            _ => {
                let words = arg.words().join(" ");
                return Err(Error::BadCommand(format!(
                    "the embedded compiler does not take `{words}`"
                )));
            }
        }
    }
    let optimiser = optimiser::Optimiser::new(&passes, environment, is_raw)?;
    command.verify_input()?;
    if std::env::var_os(WARM_UP).is_some() && command.profile().is_some() {
        front_end::compile(command, "void f() {}", has_16_bit_types)?.ok();
    }
    let path = command.input_path().unwrap_or_default();
    let bytes = fs::read(&path).map_err(cannot(format!("read {}", path.display())))?;
    let module = if bytes.starts_with(&SPIRV_MAGIC.to_le_bytes()) {
        Ok(bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect())
    } else {
        front_end::compile(command, &decode(&bytes), has_16_bit_types)?
    };
    let optimise = |module| optimiser.run(module, validates).map_err(|why| why.to_string());
    let module = match module.and_then(optimise) {
        Ok(module) => module,
        Err(message) => return Ok(Err(message)),
    };
    let bytes: Vec<u8> = module.into_iter().flat_map(u32::to_le_bytes).collect();
    for output in command.values(Role::Output) {
        fs::write(command.folder.join(output), &bytes)
            .map_err(cannot(format!("write {output}")))?;
    }
    Ok(Ok(()))
}
