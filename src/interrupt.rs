//! Turns Ctrl-C and SIGTERM into the context's cancel flag, so that long jobs stop with their work saved.

use std::time::Duration;

/// How long a job gets to notice the flag. Every file is replaced whole, so ending it loses nothing
/// that it had saved.
const GRACE: Duration = Duration::from_millis(1500);

/// From now on, an interrupt cancels the job before it ends the process with `status`.
pub(crate) fn handle(status: u8) {
    let stop = move || {
        oracles::context().cancel();
        std::thread::sleep(GRACE);
        eprintln!("shaderbug: interrupted; the same call resumes from what was saved");
        std::process::exit(status.into());
    };
    if let Err(error) = ctrlc::set_handler(stop) {
        eprintln!("shaderbug: an interrupt will stop this run at once: {error}");
    }
}
