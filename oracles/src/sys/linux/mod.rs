//! What only Linux offers: ptrace, /proc, Landlock, seccomp, and a compiler forked from a paused copy.

mod confine;
pub(crate) mod fork;
pub(super) mod lookups;
pub(crate) mod preload;
mod stack;
mod trace;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod unwind;
mod usage;
#[cfg(target_arch = "x86_64")]
mod wine;

pub(super) use confine::restrain;
pub(super) use trace::{ask_for_stack, ask_to_be_traced, follow};
pub(super) use usage::{loaded_files, physical_memory, usage};
