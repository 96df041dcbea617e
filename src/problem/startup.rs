//! Tells a compiler that never started from one that rejected a shader.

use oracles::process::Ending;
use oracles::run::Run;

/// A shell's statuses for a program that cannot be run or found, then Windows' for a library that
/// is of the wrong kind, is missing, lacks a function or fails to start, and cmd's for no program.
const STATUSES: [u32; 7] = [126, 127, 0xc000_007b, 0xc000_0135, 0xc000_0139, 0xc000_0142, 9009];

/// The status and the words with which the program gave up, if it never got to the shader.
pub(super) fn obstacle(run: &Run) -> Option<String> {
    let has_status = match run.ending {
        Ending::Exit(0) | Ending::Timeout | Ending::OutOfMemory => return None,
        Ending::Exit(status) => STATUSES.contains(&(status as u32)),
        Ending::Signal(_) => false,
    };
    let said = || run.log.lines().rfind(|line| !line.trim().is_empty()).map(str::to_owned);
    let by_status = has_status && run.outcome.signature().is_none();
    let reason = complaint(&run.log).or_else(|| by_status.then(|| said().unwrap_or_default()))?;
    let colon = if reason.is_empty() { "" } else { ": " };
    Some(format!("({}){colon}{}", run.ending, reason.trim()))
}

/// The line in which a loader, a shell, an interpreter or DXC's driver gives up.
fn complaint(log: &str) -> Option<String> {
    let giving_up = oracles::pattern!(
        r"(?mx)^[^|\n]*(?: error\ while\ loading\ shared\ libraries | :\ symbol\ lookup\ error:
            | version\ `[^'\n]+'\ not\ found\ \(required\ by | Error\ loading\ shared\ library
            | dyld(?:\[[0-9]+\])?:\ (?:Library\ not\ loaded|Symbol\ not\ found)
            | :\ command\ not\ found | :\ cannot\ execute | :\ Exec\ format\ error
            | is\ not\ recognized\ as\ an\ internal\ or\ external
            | err:module:import_dll | wine:\ (?:cannot\ find|could\ not\ load|failed\ to\ open)
            | ^(?:ModuleNotFoundError|ImportError):
            | (?i:(?:failed|unable)\ to\ load\ [^\n]*dxcompiler) )[^\n]*"
    );
    giving_up.find(log).map(|found| found.as_str().to_owned())
}
