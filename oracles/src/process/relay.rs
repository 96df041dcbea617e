//! Runs a program in our place: it has our stdin, variables and process group, its output is
//! passed on as it comes, and we end as it did. All that we add is a copy of that output.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use super::capture::Capture;
pub use crate::sys::relay::{end_as, is_request_to_stop};
use crate::sys::{Ending, relay as native};
use crate::text::decode;

/// How much of the start of each stream is kept, besides its end.
const HEAD_ROOM: usize = 64 << 10;
/// The most bytes that a pipe takes in one piece, whatever other programs write to it.
const PIPE_BUF: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };
/// We write this into a pipe once the program has ended, and so know when all its output has been
/// read. The pipe's own end may never come, since a daemon that the program started can hold it.
const END_MARK: &[u8] = b"\0\xff shaderbug: end of output \xfe\0";

pub struct Relayed {
    pub ending: Ending,
    /// The program's stdout, then its stderr.
    pub log: String,
    /// False if a stream went straight to a terminal, so that the program kept its colours.
    pub is_log_whole: bool,
    /// Why some of the program's output could not be passed on, if someone was there to read it.
    pub write_error: Option<io::Error>,
}

/// An error means that the program did not start.
pub fn run(program: &OsStr, args: &[OsString]) -> io::Result<Relayed> {
    let mut command = Command::new(program);
    command.args(args);
    let [stdout, stderr] = native::own_streams();
    // Both streams lead to one file, as after `2>&1`. One pipe then keeps the lines in order.
    let is_one_stream =
        stdout.as_ref().zip(stderr.as_ref()).is_some_and(|(a, b)| native::is_same_file(a, b));
    let stdout = stdout.and_then(Tee::start);
    let stderr = stderr.filter(|_| !is_one_stream).and_then(Tee::start);
    let of_stderr = if is_one_stream { &stdout } else { &stderr };
    let is_log_whole = stdout.is_some() && of_stderr.is_some();
    if let Some(tee) = &stdout {
        command.stdout(tee.input.try_clone()?);
    }
    if let Some(tee) = of_stderr {
        command.stderr(tee.input.try_clone()?);
    }
    let ending = native::run(command)?;
    let (mut log, mut write_error) = (String::new(), None);
    for copy in [stdout, stderr].into_iter().flatten().filter_map(Tee::finish) {
        log += &decode(&copy.capture.into_bytes());
        write_error = write_error.or(copy.error.filter(|it| it.kind() != ErrorKind::BrokenPipe));
    }
    Ok(Relayed { ending, log, is_log_whole, write_error })
}

/// A pipe, and the thread that copies it to one of our streams.
struct Tee {
    input: PipeWriter,
    has_ended: Arc<AtomicBool>,
    thread: JoinHandle<(StreamCopy, Option<PipeReader>)>,
}

struct StreamCopy {
    stream: File,
    capture: Capture,
    error: Option<io::Error>,
}

impl Tee {
    /// `None` leaves the stream itself to the program.
    fn start(stream: File) -> Option<Tee> {
        if stream.is_terminal() {
            return None;
        }
        let ((output, input), has_ended) = (io::pipe().ok()?, Arc::new(AtomicBool::new(false)));
        let flag = Arc::clone(&has_ended);
        let work = move || {
            let mut copy = StreamCopy { stream, capture: Capture::default(), error: None };
            let rest = copy.read_to_mark(output, &flag);
            (copy, rest)
        };
        Some(Tee { input, has_ended, thread: std::thread::Builder::new().spawn(work).ok()? })
    }

    fn finish(mut self) -> Option<StreamCopy> {
        self.has_ended.store(true, Ordering::SeqCst);
        self.input.write_all(END_MARK).ok();
        drop(self.input);
        let (copy, rest) = self.thread.join().ok()?;
        rest.into_iter().for_each(|pipe| native::pass_on_the_rest(pipe, &copy.stream));
        Some(copy)
    }
}

impl StreamCopy {
    /// Gives the pipe back, or closes it if our own reader has left, for the program to notice.
    fn read_to_mark(&mut self, mut pipe: PipeReader, has_ended: &AtomicBool) -> Option<PipeReader> {
        let (mut buffer, mut held) = (vec![0; 1 << 16], Vec::new());
        while self.error.as_ref().is_none_or(|it| it.kind() != ErrorKind::BrokenPipe) {
            let bytes = match pipe.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => break,
                Ok(count) => &buffer[..count],
            };
            if !has_ended.load(Ordering::SeqCst) {
                self.pass_on(bytes);
                continue;
            }
            held.extend_from_slice(bytes);
            if let Some(at) = held.windows(END_MARK.len()).position(|it| it == END_MARK) {
                held.drain(at..at + END_MARK.len());
                self.pass_on(&held);
                return Some(pipe);
            }
        }
        None
    }

    fn pass_on(&mut self, mut bytes: &[u8]) {
        self.capture.push(bytes, HEAD_ROOM);
        while !bytes.is_empty() && self.error.is_none() {
            match self.stream.write(whole_lines(bytes)) {
                Ok(0) => self.error = Some(ErrorKind::WriteZero.into()),
                Ok(count) => bytes = &bytes[count..],
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Some build tools hand out pipes that do not block.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                Err(error) => self.error = Some(error),
            }
        }
    }
}

/// The first lines, as many as a pipe takes in one piece, and at least one.
fn whole_lines(bytes: &[u8]) -> &[u8] {
    let is_end = |byte: &u8| *byte == b'\n';
    let end = bytes.get(..PIPE_BUF).and_then(|fitting| {
        fitting.iter().rposition(is_end).or_else(|| bytes.iter().position(is_end))
    });
    end.map_or(bytes, |end| &bytes[..=end])
}
