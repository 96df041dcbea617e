//! Our side of `resident.c`: a compiler paused where it opens its input, and forked on request.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use super::trace;
use crate::error::{Error, Result, cannot};
use crate::process::{Finished, Limits, Process, Watch};
use crate::sys::{Care, Child, Refusal, unix};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/resident.so"));

/// The first number of each message from `resident.c`.
const READY: i32 = 1;
const THREADED: i32 = 2;
const FORKED: i32 = 4;
const ENDED: i32 = 5;

const CANCEL_LATENCY: Duration = Duration::from_millis(2);
const START_LIMIT: Duration = Duration::from_secs(30);

pub(crate) struct Server {
    socket: UnixStream,
    /// What it wrote to stdout and stderr before the pause, which belongs to every run.
    preamble: [Vec<u8>; 2],
    paused: Option<(Child, Watch)>,
}

impl Server {
    /// Runs the process until it first opens the file at `pause_at`.
    pub(crate) fn start(
        process: Process,
        pause_at: &Path,
        cancel: &AtomicBool,
    ) -> Result<std::result::Result<Server, Refusal>> {
        let Some(preload) = preload() else { return Ok(Err("its library is not available")) };
        if process.is_script() {
            return Ok(Err("it is a script"));
        }
        let process = process.env("LD_PRELOAD", preload).env("SHADERBUG_PAUSE_AT", pause_at);
        let failed = || cannot("start a resident compiler");
        let (socket, theirs) = UnixStream::pair().map_err(failed())?;
        let [out, err] = [c"stdout", c"stderr"].map(memory_file);
        let files = [out.map_err(failed())?, err.map_err(failed())?];
        let [out, err] = files.each_ref().map(File::try_clone);
        let streams = [
            OwnedFd::from(theirs).into(),
            out.map_err(failed())?.into(),
            err.map_err(failed())?.into(),
        ];
        let watch = Watch::new();
        let child = process.start(streams, Care::Blunt, &watch)?;
        let mut server =
            Server { socket, preamble: Default::default(), paused: Some((child, watch)) };
        Ok(match server.greeting(cancel)? {
            Some(READY) => {
                server.preamble = files.map(|it| std::fs::read(path_of(&it)).unwrap_or_default());
                Ok(server)
            }
            Some(THREADED) => Err("it has started threads by the time it opens the input"),
            Some(_) => Err("it has files open that a fork could not have to itself"),
            None => Err("it is static, or leaves the input to another process"),
        })
    }

    fn greeting(&mut self, cancel: &AtomicBool) -> Result<Option<i32>> {
        let start = Instant::now();
        self.socket.set_read_timeout(Some(CANCEL_LATENCY)).map_err(cannot("use a socket"))?;
        let greeting = loop {
            match receive(&self.socket) {
                Err(_) if cancel.load(Ordering::Relaxed) => return Err(Error::Cancelled),
                Err(error)
                    if error.kind() == io::ErrorKind::WouldBlock
                        && start.elapsed() < START_LIMIT => {}
                other => break other.ok(),
            }
        };
        self.socket.set_read_timeout(None).map_err(cannot("use a socket"))?;
        Ok(greeting.map(|[kind, ..]| kind))
    }

    /// Lets a copy of the compiler go on from the pause. `None` means that the server is lost.
    pub(crate) fn fork(
        &mut self,
        limits: &Limits,
        cancel: &AtomicBool,
    ) -> Result<Option<Finished>> {
        let mut watch = Watch::new();
        let pipes = watch.pipes(limits)?;
        let request = [std::process::id() as i32, pipes.0.as_raw_fd(), pipes.1.as_raw_fd()];
        let reply = (&self.socket)
            .write_all(request.map(i32::to_ne_bytes).as_flattened())
            .and_then(|()| receive(&self.socket));
        drop(pipes);
        let Ok([FORKED, pid, _]) = reply else { return Ok(None) };
        unix::announce('+', pid);

        let (events, socket) = (watch.sender(), self.socket.try_clone());
        let socket = socket.map_err(cannot("use a socket"))?;
        let (report, is_alive) = channel();
        let supervise = move || {
            let is_traced = trace::seize(pid);
            // The copy waits for this empty request, so that it cannot fault untraced.
            (&socket).write_all(&[0; size_of::<[i32; 3]>()]).ok();
            if is_traced {
                trace::follow(pid, &events);
            }
            let end = match receive(&socket) {
                Ok([ENDED, status, cpu]) => Some((status, Duration::from_micros(cpu as u64))),
                _ => None,
            };
            report.send(end.is_some()).ok();
            unix::finish(pid, end, &events);
        };
        std::thread::Builder::new().spawn(supervise).map_err(cannot("start a thread"))?;

        let copy = Child::Group(unix::Group::new(pid, Care::Blunt));
        let mut finished = watch.until_end(&copy, limits, cancel)?;
        finished.stdout.splice(..0, self.preamble[0].iter().copied());
        finished.stderr.splice(..0, self.preamble[1].iter().copied());
        Ok((is_alive.recv() == Ok(true)).then_some(finished))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((child, watch)) = self.paused.take() {
            watch.until_end(&child, &Limits::of_helper(None), &AtomicBool::new(true)).ok();
        }
    }
}

fn receive(mut socket: &UnixStream) -> io::Result<[i32; 3]> {
    let mut bytes = [[0; 4]; 3];
    socket.read_exact(bytes.as_flattened_mut())?;
    Ok(bytes.map(i32::from_ne_bytes))
}

/// The value for `LD_PRELOAD`. The library lives in memory, since the temporary folder may forbid
/// running code, or have a blank in its path.
fn preload() -> Option<String> {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
        let mut file = memory_file(c"resident").ok().filter(|_| !LIBRARY.is_empty())?;
        file.write_all(LIBRARY).ok().map(|()| file)
    });
    let users = std::env::var("LD_PRELOAD").map(|list| format!(":{list}")).unwrap_or_default();
    Some(path_of(FILE.as_ref()?) + &users)
}

fn memory_file(name: &std::ffi::CStr) -> io::Result<File> {
    // SAFETY: the name ends with a zero byte, and nothing else owns the new descriptor.
    match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}
