//! Reads from /proc what a process and its descendants have used.

use std::sync::LazyLock;
use std::time::Duration;

use libc::pid_t;
use procfs::process::Process;
use procfs::{Current, Meminfo};

use crate::sys::Usage;

pub(in crate::sys) fn usage(leader: pid_t) -> Usage {
    let mut usage = Usage::default();
    let mut pending = vec![leader];
    while let Some(pid) = pending.pop() {
        let Ok(process) = Process::new(pid) else { continue };
        let Ok(stat) = process.stat() else { continue };
        let ticks = (stat.utime + stat.stime).saturating_add_signed(stat.cutime + stat.cstime);
        usage.cpu += Duration::from_secs(ticks) / procfs::ticks_per_second() as u32;
        usage.memory += stat.rss * procfs::page_size();
        for thread in process.tasks().into_iter().flatten().flatten() {
            // `t` waits for its tracer, which is us, and `D` for a disk.
            usage.is_runnable |=
                thread.stat().is_ok_and(|stat| matches!(stat.state, 'R' | 't' | 'D'));
            pending.extend(thread.children().into_iter().flatten().map(|child| child as pid_t));
        }
    }
    usage
}

pub(in crate::sys) fn physical_memory() -> Option<u64> {
    static BYTES: LazyLock<Option<u64>> =
        LazyLock::new(|| Meminfo::current().ok().map(|memory| memory.mem_total));
    *BYTES
}
