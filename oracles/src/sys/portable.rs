//! Running a program with the standard library alone. It cannot see the program's own children.

use std::io;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use super::{Ending, Event};

/// The standard library cannot wait for a child and kill it at the same time.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

pub(crate) struct Child {
    must_stop: Arc<AtomicBool>,
}

impl Child {
    pub(super) fn stop(&self) {
        self.must_stop.store(true, Ordering::Relaxed);
    }
}

pub(super) fn spawn(mut command: Command, events: Sender<Event>) -> io::Result<Child> {
    let mut child = command.spawn()?;
    let handle = Child { must_stop: Arc::default() };
    let must_stop = Arc::clone(&handle.must_stop);
    std::thread::Builder::new().spawn(move || {
        let ending = loop {
            match child.try_wait() {
                Ok(Some(status)) => break super::ending(status),
                Ok(None) if must_stop.swap(false, Ordering::Relaxed) => drop(child.kill()),
                Ok(None) => std::thread::sleep(POLL_INTERVAL),
                Err(_) => break Ending::Exit(-1),
            }
        };
        events.send(Event::Ended { ending, cpu: None }).ok();
    })?;
    Ok(handle)
}
