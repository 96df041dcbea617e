//! Has the kernel refuse a program's writes outside its own folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

use super::preload;
use crate::sys::{Restraints, Supervision, Tracing};

/// These folders hold devices and a process's own settings, which any program may write to.
const SYSTEM_FOLDERS: [&str; 2] = ["/dev", "/proc"];

/// Restrains the calling thread, which is about to start `command`, and gives the thread's id.
///
/// The thread is confined with its child because Landlock lets a program open the descriptors of
/// only those threads that are confined as it is, and our library reaches it as a descriptor.
pub(in crate::sys) fn restrain(
    command: &mut Command,
    restraints: &Restraints,
    supervision: Supervision,
) -> libc::pid_t {
    // SAFETY: it takes no pointers. Releases run on glibc 2.17, which has no function for it.
    let thread = unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t;
    if restraints.preloads || supervision == Supervision::Traced(Tracing::Throws) {
        command.envs(preload::list(thread).map(|list| ("LD_PRELOAD", list)));
    }
    // A kernel without Landlock confines nothing. The command's paths still lead to copies.
    restraints.writable.as_deref().map(allow_writes_only_in);
    thread
}

fn allow_writes_only_in(places: &[PathBuf]) -> Result<(), landlock::RulesetError> {
    let writes = AccessFs::from_write(ABI::V3);
    let places = places.iter().map(PathBuf::as_path).chain(SYSTEM_FOLDERS.map(Path::new));
    let rules = Ruleset::default().handle_access(writes)?.create()?;
    rules.add_rules(path_beneath_rules(places, writes))?.restrict_self().map(drop)
}
