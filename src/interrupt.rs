//! Ctrl-C and SIGTERM as a flag that long jobs watch, so that they stop with their work saved.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The flag. From the first call on, an interrupt sets it instead of ending the process.
pub(crate) fn flag() -> &'static AtomicBool {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        if let Err(error) = ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::SeqCst)) {
            eprintln!("shaderbug: an interrupt will stop this run at once: {error}");
        }
    });
    &INTERRUPTED
}

pub(crate) fn requested() -> bool {
    flag().load(Ordering::SeqCst)
}
