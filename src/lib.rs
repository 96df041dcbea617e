//! Reduces, anonymises, bisects and triages shader compiler failures.
//!
//! The stable interface is the command line, its exit statuses and its JSON.

mod cli;
mod diff;
mod interrupt;
mod output;
mod progress;

pub use cli::main;
