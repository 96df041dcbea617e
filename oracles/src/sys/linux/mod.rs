//! What only Linux offers: ptrace, /proc, and a compiler forked from a paused copy.

mod server;
mod trace;
mod usage;

pub(crate) use server::Server;
pub(super) use trace::{ask_to_be_traced, follow};
pub(super) use usage::{physical_memory, usage};
