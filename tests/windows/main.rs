//! Tests under Wine, with what `scripts/install-windows-tools` installs. Most run twice: with
//! shaderbug.exe, and with the Linux binary and `wine` as a launcher.

#[path = "../common/mod.rs"]
mod common;
mod jobs;
mod library;
mod paths;
mod processes;
mod watch;
mod wine;
