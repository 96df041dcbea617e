//! Waits for a started program while holding it to its limits.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Finished;
use super::capture::Capture;
use super::clock::{Clock, Sampler};
use super::server::{TRAILER_SIZE, status_in};
use crate::context::context;
use crate::error::{Error, Result, cannot};
use crate::sys::{Address, Child, Event, Fault};

/// Everything but the cancel flag wakes the waiter at once.
const CANCEL_LATENCY: Duration = Duration::from_millis(2);

/// How long a daemon that left the process group may hold the pipes open.
const PIPE_GRACE: Duration = Duration::from_secs(2);
/// How long a server may go on with a cancelled request, since a new one takes about that to start.
const SERVER_GRACE: Duration = Duration::from_millis(200);
const STDERR_ROOM: usize = 2 << 20;
/// The frames of a second `throw` that need not be on the first one's stack: the function that
/// caught the first, and those that it calls to throw anew.
const RETHROW_DEPTH: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Limits<'a> {
    /// The time limit. Time spent waiting for a core does not count, where the system tells.
    pub(crate) time: Option<Duration>,
    /// Resident bytes, of all the program's processes together.
    pub(crate) memory: Option<u64>,
    pub(crate) stdout_room: usize,
    /// If any sites are listed, a fault anywhere else ends the run at once.
    pub(crate) wanted_sites: &'a [Address],
    /// Nothing that stderr says after these words matters.
    pub(crate) last_words: Option<&'static str>,
    pub(crate) sampler: Option<Sampler<'a>>,
    /// Cancels this run alone. The context's flag cancels all.
    pub(crate) cancel: Option<&'a AtomicBool>,
}

impl Limits<'_> {
    pub(crate) fn of_helper(time: Option<Duration>) -> Self {
        Limits {
            time,
            memory: None,
            stdout_room: 1 << 30,
            wanted_sites: &[],
            last_words: None,
            sampler: None,
            cancel: None,
        }
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        context().is_cancelled() || self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}

pub(crate) struct Watch {
    sender: Sender<Event>,
    events: Receiver<Event>,
    streams: [Arc<Mutex<Capture>>; 2],
    open_streams: usize,
    is_server: bool,
    has_ended: bool,
}

impl Watch {
    pub(crate) fn new() -> Self {
        let (sender, events) = channel();
        let streams = Default::default();
        Watch { sender, events, streams, open_streams: 0, is_server: false, has_ended: false }
    }

    /// A watch for a program that answers one request after another.
    pub(super) fn of_server() -> Self {
        Watch { is_server: true, ..Watch::new() }
    }

    /// Between a server's requests, any event means that it has ended or is about to.
    pub(super) fn is_idle(&mut self) -> bool {
        let event = self.events.try_recv();
        self.has_ended |= matches!(event, Ok(Event::Ended { .. } | Event::Lost));
        !self.has_ended && event.is_err()
    }

    /// Returns once the program is gone.
    pub(super) fn stop(&mut self, child: &Child) {
        while !self.has_ended {
            child.stop();
            self.has_ended = matches!(
                self.events.recv_timeout(CANCEL_LATENCY),
                Ok(Event::Ended { .. } | Event::Lost)
            );
        }
    }

    pub(crate) fn sender(&self) -> Sender<Event> {
        self.sender.clone()
    }

    /// The ends that the program writes its stdout and stderr to.
    pub(crate) fn pipes(&mut self, limits: &Limits) -> Result<(PipeWriter, PipeWriter)> {
        let mut pipe = |stream: usize, room, last_words| {
            let (reader, writer) = io::pipe()?;
            let (capture, sender) = (Arc::clone(&self.streams[stream]), self.sender());
            let is_server = self.is_server;
            std::thread::Builder::new()
                .spawn(move || drain(reader, &capture, room, last_words, is_server, &sender))?;
            self.open_streams += 1;
            Ok(writer)
        };
        pipe(0, limits.stdout_room, None)
            .and_then(|out| Ok((out, pipe(1, STDERR_ROOM, limits.last_words)?)))
            .map_err(cannot("capture a program's output"))
    }

    /// Waits until the program ends, or until a server ends its answer if that comes first.
    pub(crate) fn until_end(&mut self, child: &Child, limits: &Limits) -> Result<Finished> {
        let (used, grace) = match self.is_server {
            true => (child.usage().unwrap_or_default().cpu, SERVER_GRACE),
            false => (Duration::ZERO, Duration::ZERO),
        };
        let (mut clock, mut answers, mut cancelled_at) = (Clock::start(used), 0, None);
        let (mut fault, mut stopped_for, mut is_cancelled) = (None, None, false);
        let mut throw: Option<Fault> = None;
        let (mut crashed_below, mut killed_below, mut has_failed_below) = (None, None, false);
        let (ending, cpu) = loop {
            match self.events.recv_timeout(CANCEL_LATENCY) {
                Ok(Event::Ended { ending, cpu }) => {
                    self.has_ended = true;
                    break (ending, cpu);
                }
                Ok(Event::Lost) => {
                    self.has_ended = true;
                    child.stop();
                    return Err(cannot("follow a program")(io::Error::other(
                        "its thread has panicked",
                    )));
                }
                Ok(Event::Answered(ending)) => {
                    answers += 1;
                    if answers == self.streams.len() && !is_cancelled && stopped_for.is_none() {
                        break (ending, None);
                    }
                }
                Ok(Event::Closed) => self.open_streams -= 1,
                Ok(Event::Fault(first)) => {
                    let wanted = limits.wanted_sites;
                    if !wanted.is_empty() && !wanted.contains(&first.stack[0]) {
                        child.stop();
                    }
                    fault = Some(first);
                }
                Ok(Event::Died { signal, is_crash: true }) => crashed_below = Some(signal),
                Ok(Event::Died { signal, is_crash: false }) => killed_below = Some(signal),
                Ok(Event::FailedBelow) => has_failed_below = true,
                Ok(Event::Stack(stack)) => clock.note_stack(stack, limits),
                Ok(Event::PeakMemory(bytes)) => clock.note_peak(bytes),
                Ok(Event::Throw(next)) => {
                    if !throw.as_ref().is_some_and(|earlier| passes_on(&next, earlier)) {
                        throw = Some(next);
                    }
                }
                // The tracer reports the fault before a handler can print the last words.
                Ok(Event::LastWords) if fault.is_some() => child.stop(),
                Ok(Event::LastWords) | Err(_) => {}
            }
            if !is_cancelled && stopped_for.is_none() {
                is_cancelled = limits.is_cancelled()
                    && cancelled_at.get_or_insert_with(Instant::now).elapsed() >= grace;
                stopped_for = clock.exceeded(child, limits);
            }
            if is_cancelled || stopped_for.is_some() {
                child.stop();
            }
        };
        let (spent, cost) = (clock.spent(cpu), clock.cost(cpu));
        while self.has_ended
            && self.open_streams > 0
            && let Ok(event) = self.events.recv_timeout(PIPE_GRACE)
        {
            self.open_streams -= usize::from(matches!(event, Event::Closed));
        }
        if is_cancelled {
            return Err(Error::Cancelled);
        }
        let [stdout, stderr] =
            self.streams.each_ref().map(|it| std::mem::take(&mut *lock(it)).into_bytes());
        // Only an assertion's text is wanted, and it is followed by an abort or a breakpoint.
        let deliberate = fault.as_ref().filter(|fault: &&Fault| fault.is_deliberate());
        let stderr = [deliberate.map_or(&[][..], |fault| &fault.debug_string), &stderr].concat();
        let ending = stopped_for.unwrap_or(ending);
        Ok(Finished {
            ending,
            stdout,
            stderr,
            fault,
            throw,
            crashed_below,
            killed_below,
            has_failed_below,
            spent,
            cost,
            samples: clock.samples,
        })
    }
}

/// Whether `later` only reports `earlier` from further out, as a driver does with a failed status.
fn passes_on(later: &Fault, earlier: &Fault) -> bool {
    // Both stacks start with the same frames of the runtime.
    let runtime = later.stack.iter().zip(&earlier.stack).take_while(|(a, b)| a == b).count();
    let outer = later.stack.get(runtime + RETHROW_DEPTH..).unwrap_or_default();
    later.stack.len() < earlier.stack.len() && earlier.stack.ends_with(outer)
}

fn lock(capture: &Mutex<Capture>) -> MutexGuard<'_, Capture> {
    capture.lock().unwrap_or_else(PoisonError::into_inner)
}

fn drain(
    mut pipe: PipeReader,
    capture: &Mutex<Capture>,
    room: usize,
    last_words: Option<&str>,
    is_server: bool,
    events: &Sender<Event>,
) {
    let mut buffer = [0; 1 << 14];
    loop {
        let count = match pipe.read(&mut buffer) {
            Ok(count) if count > 0 => count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            _ => break,
        };
        let mut capture = lock(capture);
        capture.push(&buffer[..count], room);
        if last_words.is_some_and(|text| capture.just_had(text, count)) {
            events.send(Event::LastWords).ok();
        }
        if is_server && let Some(ending) = status_in(&capture.end(TRAILER_SIZE)) {
            events.send(Event::Answered(ending)).ok();
        }
    }
    events.send(Event::Closed).ok();
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::process::Process;
    use crate::sys::{PanicNotice, Supervision};

    #[test]
    fn a_panic_of_the_thread_that_follows_a_program_ends_the_wait() {
        let (mut watch, streams) = (Watch::new(), [(); 3].map(|()| std::process::Stdio::null()));
        let sleeper = Process::new("sleep").arg("600");
        let child = sleeper.start(streams, Supervision::Untraced, None, &watch).unwrap();
        let notice = PanicNotice(watch.sender());
        let follower = std::thread::spawn(move || panic!("{:p}", &notice));
        let error = watch.until_end(&child, &Limits::of_helper(None)).unwrap_err();
        assert!(follower.join().is_err() && error.to_string().contains("panicked"), "{error}");
    }
}
