//! The child process that loads DXC's library, so that a crash in it does not end this process.

use std::path::Path;

use super::library::Library;
use super::{DisassembleSpirv, programs};
use crate::error::{Error, Result, cannot};
use crate::process::{self, Ending, Finished};
use crate::sys;
use crate::text::decode;

/// The subcommand that calls [`host`].
pub(crate) const HOST: &str = "dxc-host";
/// How the host ends if [`host`] gives an error, and what it then puts before the message.
const REFUSAL: (Ending, &str) = (Ending::Exit(2), "shaderbug: ");

/// Acts as one of DXC's programs with these arguments, and gives the status to exit with.
pub fn host(library: &Path, words: &[String], spirv: DisassembleSpirv) -> Result<i32> {
    let path = std::path::absolute(library).map_err(cannot("find the current folder"))?;
    sys::host::run_as_dxc(&path, || {
        let library = Library::load(&path).map_err(|reason| {
            Error::BadCommand(format!("cannot use {} as DXC: {reason}", path.display()))
        })?;
        Ok(process::serve(|| programs::run(&library, words, spirv)))
    })
}

/// Fails if the host could not load the library, since that is no verdict on a shader.
pub(crate) fn ensure_loaded(finished: &Finished) -> Result<()> {
    let (ending, prefix) = REFUSAL;
    match finished.stderr.strip_prefix(prefix.as_bytes()) {
        Some(why) if finished.ending == ending => Err(Error::BadCommand(decode(why).trim().into())),
        _ => Ok(()),
    }
}
