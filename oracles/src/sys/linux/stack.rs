//! Says in which module, and where in it, a stopped thread and its callers are.

use std::path::Path;

use libc::pid_t;
use procfs::process::{MMPermissions, MMapPath, MemoryMap, Process};

use crate::sys::{Address, Tracing};

/// A bad access this close to the stack pointer is beyond the stack's end. A function's frame is
/// seldom larger, and Linux maps nothing else this close below the main thread's stack.
const LARGEST_FRAME: u64 = 1 << 20;

/// A stretch of memory that holds a file's code.
pub(super) struct Mapping<'a> {
    pub(super) map: &'a MemoryMap,
    pub(super) file: &'a Path,
}

impl Mapping<'_> {
    pub(super) fn holds(&self, address: u64) -> bool {
        (self.map.address.0..self.map.address.1).contains(&address)
    }
}

/// The current instruction, then the return addresses if `tracing` asks for them.
pub(super) fn of(thread: pid_t, tracing: Tracing) -> Vec<Address> {
    let maps = Process::new(thread).and_then(|process| process.maps());
    let mappings: Vec<Mapping> = (maps.iter().flatten())
        .filter(|map| map.perms.contains(MMPermissions::EXECUTE))
        .filter_map(|map| match &map.pathname {
            MMapPath::Path(file) => Some(Mapping { map, file }),
            _ => None,
        })
        .collect();
    let mut addresses = vec![pointers(thread).map_or(0, |(_, counter)| counter)];
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if tracing != Tracing::Site {
        addresses.extend(super::unwind::return_addresses(thread, &mappings).unwrap_or_default());
    }
    let locate = |address: u64| match mappings.iter().find(|mapping| mapping.holds(address)) {
        Some(Mapping { map, file }) => Address {
            module: file.to_string_lossy().trim_end_matches(" (deleted)").into(),
            offset: address - map.address.0 + map.offset,
        },
        None => Address::unmapped(),
    };
    addresses.into_iter().map(locate).collect()
}

/// Whether the thread has stopped because it ran out of stack.
pub(super) fn has_overflowed(thread: pid_t) -> bool {
    // SAFETY: the struct is plain data, the kernel fills it, and a SIGSEGV has an address.
    let accessed = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::ptrace(libc::PTRACE_GETSIGINFO, thread, 0 as libc::c_long, &raw mut info);
        (info.si_signo == libc::SIGSEGV).then(|| info.si_addr() as u64)
    };
    // An access far above the stack pointer has overrun a local array, which is another bug.
    accessed.zip(pointers(thread)).is_some_and(|(accessed, (top, _))| {
        accessed.abs_diff(top) < LARGEST_FRAME && (accessed <= top || !is_writable(thread, top))
    })
}

fn is_writable(thread: pid_t, address: u64) -> bool {
    let maps = Process::new(thread).and_then(|process| process.maps());
    maps.iter().flatten().any(|map| {
        (map.address.0..map.address.1).contains(&address)
            && map.perms.contains(MMPermissions::WRITE)
    })
}

/// The stack pointer and the program counter, which end the `syscall` file on every architecture.
fn pointers(thread: pid_t) -> Option<(u64, u64)> {
    let registers = std::fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
    let mut words = registers.split_whitespace().rev();
    let mut next = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let counter = next()?;
    Some((next()?, counter))
}
