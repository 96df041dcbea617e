//! Ctrl-C and SIGTERM as a flag that long jobs watch, so that they stop with their work saved.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// How long a job gets to notice the flag. Every file is replaced whole, so ending it loses nothing
/// that it had saved.
const GRACE: Duration = Duration::from_millis(1500);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The flag. From the first call on, an interrupt sets it before it ends the process.
pub(crate) fn flag() -> &'static AtomicBool {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        if let Err(error) = ctrlc::set_handler(stop) {
            eprintln!("shaderbug: an interrupt will stop this run at once: {error}");
        }
    });
    &INTERRUPTED
}

pub(crate) fn requested() -> bool {
    flag().load(Ordering::SeqCst)
}

fn stop() {
    INTERRUPTED.store(true, Ordering::SeqCst);
    std::thread::sleep(GRACE);
    eprintln!("shaderbug: interrupted; the same call resumes from what was saved");
    std::process::exit(crate::cli::TROUBLE.into());
}
