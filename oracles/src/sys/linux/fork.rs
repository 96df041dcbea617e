//! Our side of the conversation with `preload.c`, which holds a compiler paused and forks it.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;
use std::time::Duration;

use super::trace;
use crate::sys::{Child, Event, PanicNotice, Supervision, Tracing, unix};

/// The first number of each message from `preload.c`.
const READY: i32 = 1;
const THREADED: i32 = 2;
const FORKED: i32 = 4;
const ENDED: i32 = 5;

/// What a compiler says on reaching the pause.
pub(crate) enum Greeting {
    Ready,
    /// A fork would have only one of the compiler's threads.
    Threaded,
    /// The compiler has written to a file that is still open.
    HasOpenFiles,
    /// The compiler ended without pausing.
    Never,
}

pub(crate) struct Channel(UnixStream);

/// A running copy of the paused compiler.
pub(crate) struct Fork {
    pub(crate) child: Child,
    /// Ends with the copy, and tells whether the paused compiler is still there.
    pub(crate) supervisor: JoinHandle<bool>,
}

impl Channel {
    /// The channel, and the compiler's end of it, which must become its stdin.
    pub(crate) fn new() -> io::Result<(Channel, Stdio)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((Channel(ours), OwnedFd::from(theirs).into()))
    }

    pub(crate) fn greeting(&self, limit: Duration) -> io::Result<Greeting> {
        self.0.set_read_timeout(Some(limit))?;
        let greeting = match receive(&self.0) {
            Ok([READY, ..]) => Greeting::Ready,
            Ok([THREADED, ..]) => Greeting::Threaded,
            Ok(_) => Greeting::HasOpenFiles,
            Err(_) => Greeting::Never,
        };
        self.0.set_read_timeout(None).map(|()| greeting)
    }

    /// Lets a copy go on from the pause, writing to `pipes` as its stdout and stderr.
    pub(crate) fn fork(
        &self,
        paused: &Child,
        pipes: (PipeWriter, PipeWriter),
        tracing: Tracing,
        events: Sender<Event>,
    ) -> io::Result<Fork> {
        let socket = self.0.try_clone()?;
        let Child::Group(paused) = paused else { return Err(io::ErrorKind::Unsupported.into()) };
        let request = [paused.parent_thread, pipes.0.as_raw_fd(), pipes.1.as_raw_fd()];
        (&socket).write_all(request.map(i32::to_ne_bytes).as_flattened())?;
        let [FORKED, pid, _] = receive(&socket)? else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        drop(pipes);
        unix::announce('+', pid);
        let supervisor = std::thread::Builder::new().spawn(move || {
            let _notice = PanicNotice(events.clone());
            let is_traced = trace::seize(pid);
            // The copy waits for this empty request, so that it cannot fault untraced.
            (&socket).write_all(&[0; size_of::<[i32; 3]>()]).ok();
            if is_traced {
                trace::follow(pid, tracing, &events);
            }
            let end = match receive(&socket) {
                Ok([ENDED, status, cpu]) => Some((status, Duration::from_micros(cpu as u64))),
                _ => None,
            };
            unix::finish(pid, end, &events);
            end.is_some()
        })?;
        Ok(Fork { child: Child::Group(unix::Group::new(pid, Supervision::Untraced)), supervisor })
    }
}

fn receive(mut socket: &UnixStream) -> io::Result<[i32; 3]> {
    let mut bytes = [[0; 4]; 3];
    socket.read_exact(bytes.as_flattened_mut())?;
    Ok(bytes.map(i32::from_ne_bytes))
}
