//! Reads from /proc what a process and its descendants have used.

use std::fs;
use std::time::Duration;

use libc::pid_t;

use crate::sys::Usage;

/// Indices into the fields of `stat` that follow the program's name.
const STATE: usize = 0;
const CPU_TICKS: std::ops::Range<usize> = 11..15;
const RESIDENT_PAGES: usize = 21;

pub(in crate::sys) fn usage(leader: pid_t) -> Option<Usage> {
    let (tick, page) = (Duration::from_secs(1) / setting(libc::_SC_CLK_TCK)? as u32, page_size()?);
    let mut usage = Usage::default();
    let mut pending = vec![leader.to_string()];
    while let Some(pid) = pending.pop() {
        let Some(fields) = stat(&format!("/proc/{pid}/stat")) else { continue };
        let number =
            |index: usize| fields.get(index).and_then(|it| it.parse().ok()).unwrap_or(0u32);
        usage.cpu += tick * CPU_TICKS.map(number).sum();
        usage.memory += page * u64::from(number(RESIDENT_PAGES));
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let thread = thread.path().display().to_string();
            // `t` waits for its tracer, which is us, and `D` for a disk.
            let state = stat(&format!("{thread}/stat")).map(|mut fields| fields.swap_remove(STATE));
            usage.is_runnable |= matches!(state.as_deref(), Some("R" | "t" | "D"));
            let children = fs::read_to_string(format!("{thread}/children")).unwrap_or_default();
            pending.extend(children.split_whitespace().map(str::to_owned));
        }
    }
    Some(usage)
}

fn stat(path: &str) -> Option<Vec<String>> {
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.rsplit_once(") ")?.1.split(' ').take(RESIDENT_PAGES + 1).map(str::to_owned).collect())
}

pub(in crate::sys) fn physical_memory() -> Option<u64> {
    Some(setting(libc::_SC_PHYS_PAGES)? * page_size()?)
}

fn page_size() -> Option<u64> {
    setting(libc::_SC_PAGESIZE)
}

fn setting(name: i32) -> Option<u64> {
    // SAFETY: it takes no pointers.
    u64::try_from(unsafe { libc::sysconf(name) }).ok().filter(|&value| value > 0)
}
