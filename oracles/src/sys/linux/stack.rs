//! Says in which module, and where in it, a stopped thread and its callers are.

use std::path::Path;

use libc::pid_t;
use procfs::process::{MMPermissions, MMapPath, MemoryMap, Process};

use crate::sys::{Address, Tracing};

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
    let mut addresses = vec![program_counter(thread).unwrap_or(0)];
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

/// On every architecture, the thread's `syscall` file ends with the program counter.
fn program_counter(thread: pid_t) -> Option<u64> {
    let registers = std::fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
    u64::from_str_radix(registers.split_whitespace().last()?.strip_prefix("0x")?, 16).ok()
}
