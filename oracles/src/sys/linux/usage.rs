//! Reads from /proc what a process and its descendants have used.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use libc::pid_t;
use procfs::process::{MMPermissions, MMapPath, Process, Stat};
use procfs::{Current, Meminfo};

use crate::sys::Usage;

pub(in crate::sys) fn usage(leader: pid_t) -> Usage {
    let mut usage = Usage::default();
    visit(leader, |process, threads| {
        let ticks =
            (process.utime + process.stime).saturating_add_signed(process.cutime + process.cstime);
        usage.cpu += Duration::from_secs(ticks) / procfs::ticks_per_second() as u32;
        usage.memory += process.rss * procfs::page_size();
        // `t` waits for its tracer, which is us, and `D` for a disk.
        usage.is_runnable |= threads.iter().any(|thread| matches!(thread.state, 'R' | 't' | 'D'));
    });
    usage
}

/// The process and the id of the running thread that has had the most processor time.
pub(super) fn busiest_thread(leader: pid_t) -> Option<(pid_t, pid_t)> {
    let mut busiest = None;
    visit(leader, |process, threads| {
        for thread in threads.iter().filter(|thread| thread.state == 'R') {
            busiest = busiest.max(Some((thread.utime + thread.stime, (process.pid, thread.pid))));
        }
    });
    busiest.map(|(_, ids)| ids)
}

/// The most bytes that a process has had resident. `None` for any thread but its first.
///
/// The figure of `wait4` will not do, since it counts what the process held before `exec`: our own memory.
pub(super) fn peak_memory(thread: pid_t) -> Option<u64> {
    let status = Process::new(thread).ok()?.status().ok()?;
    Some(status.vmhwm.filter(|_| status.tgid == thread)? << 10)
}

/// Calls `each` with the state of every process from `leader` down, and with that of its threads.
fn visit(leader: pid_t, mut each: impl FnMut(&Stat, &[Stat])) {
    let mut pending = vec![leader];
    while let Some(pid) = pending.pop() {
        let Ok(process) = Process::new(pid) else { continue };
        let Ok(stat) = process.stat() else { continue };
        let mut threads = Vec::new();
        for thread in process.tasks().into_iter().flatten().flatten() {
            threads.extend(thread.stat());
            pending.extend(thread.children().into_iter().flatten().map(|child| child as pid_t));
        }
        each(&stat, &threads);
    }
}

pub(in crate::sys) fn loaded_files() -> Vec<PathBuf> {
    let maps = Process::myself().and_then(|process| process.maps()).into_iter().flatten();
    let code = maps.filter(|map| map.perms.contains(MMPermissions::EXECUTE));
    code.filter_map(|map| if let MMapPath::Path(path) = map.pathname { Some(path) } else { None })
        .collect()
}

/// The machine's memory, or what a container or a scheduler allows us of it.
pub(in crate::sys) fn physical_memory() -> Option<u64> {
    static BYTES: LazyLock<Option<u64>> = LazyLock::new(|| {
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let total = Meminfo::current().ok().map(|memory| memory.mem_total);
        total.into_iter().chain(cgroup_limit(&groups, Path::new("/sys/fs/cgroup"))).min()
    });
    *BYTES
}

/// The lowest memory limit of our cgroups and their ancestors. `groups` has lines of
/// `ID:CONTROLLERS:PATH`, in which version 2 names no controller.
fn cgroup_limit(groups: &str, mount: &Path) -> Option<u64> {
    let of_line = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let file = if controllers.is_empty() { "memory.max" } else { "memory.limit_in_bytes" };
        let limit = |group: &Path| {
            let text = std::fs::read_to_string(mount.join(controllers).join(group).join(file));
            text.ok()?.trim().parse::<u64>().ok()
        };
        Path::new(path).ancestors().filter_map(limit).min()
    };
    groups.lines().filter_map(of_line).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_memory_limit_is_the_lowest_of_a_cgroup_and_its_ancestors() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("memory.max", "9000"),
            ("job/memory.max", "4000"),
            ("job/step/memory.max", "max"),
            ("memory/job/memory.limit_in_bytes", "3000"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{limit}\n")).unwrap();
        }
        let limit = |groups| cgroup_limit(groups, mount.path());
        assert_eq!(limit("0::/job/step\n"), Some(4000));
        assert_eq!(limit("0::/\n"), Some(9000));
        assert_eq!(limit("5:cpu:/job\n4:memory:/job/step\n"), Some(3000));
        assert_eq!(limit("5:cpu:/job\n"), None);
    }
}
