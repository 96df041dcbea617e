//! Reduces, anonymises, bisects and triages shader compiler failures.
//!
//! The stable interface is the command line, its exit statuses and its JSON.

mod bisect;
mod case;
mod cli;
mod cost;
mod diff;

mod interrupt;
mod manifest;
mod markdown;
mod miscompile;
mod output;
mod problem;
mod progress;
mod reduce;
mod share;
mod spool;
mod stored;
mod triage;
mod watch;
mod workaround;

pub use cli::main;
