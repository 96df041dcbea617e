//! A program that stays up and does its work anew for each request. A request is one byte on its
//! stdin. It answers on stdout and stderr as a plain run would, and closes each with a trailer that
//! holds the exit status. So whatever it prints, up to a crash, belongs to the right request.

use std::io::{self, PipeWriter, Read, Write};
use std::process::Stdio;

use super::watch::{Limits, Watch};
use super::{Ending, Finished, Process};
use crate::error::{Result, cannot};
use crate::sys::{self, Child, Supervision};

/// Tells the program to serve, and not to run once.
const SERVE: &str = "SHADERBUG_SERVE";
/// Precedes the status. No compiler's text holds a NUL byte.
const END: &[u8] = b"\0end of answer\0";
pub(super) const TRAILER_SIZE: usize = END.len() + size_of::<i32>();
/// A compiler leaks, most of all when it fails, so it is replaced after this many requests.
const LIFETIME: u32 = 250;

pub(crate) struct Server {
    requests: PipeWriter,
    child: Child,
    watch: Watch,
    /// How many more requests the server may get.
    remaining: u32,
}

impl Server {
    pub(crate) fn start(
        process: &Process,
        limits: &Limits,
        supervision: Supervision,
    ) -> Result<Server> {
        let (stdin, requests) = io::pipe().map_err(cannot("start a resident compiler"))?;
        let mut watch = Watch::of_server();
        let (stdout, stderr) = watch.pipes(limits)?;
        let streams: [Stdio; 3] = [stdin.into(), stdout.into(), stderr.into()];
        let child = process.clone().env(SERVE, "1").start(streams, supervision, None, &watch)?;
        Ok(Server { requests, child, watch, remaining: LIFETIME })
    }

    /// Whether the server can take another request as a new one would.
    pub(crate) fn is_fit(&mut self) -> bool {
        self.remaining > 0 && self.watch.is_idle()
    }

    /// If the program ends instead of answering, that ending is the answer.
    pub(crate) fn ask(&mut self, limits: &Limits) -> Result<Finished> {
        self.remaining -= 1;
        // If nobody reads the request, the watch hears why.
        self.requests.write_all(b"\n").ok();
        let mut finished = self.watch.until_end(&self.child, limits)?;
        for output in [&mut finished.stdout, &mut finished.stderr] {
            if status_in(output).is_some() {
                output.truncate(output.len() - TRAILER_SIZE);
            }
        }
        // The server may have caught the fault, but its memory is not to be trusted.
        if finished.fault.is_some() {
            self.remaining = 0;
        }
        Ok(finished)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.watch.stop(&self.child);
    }
}

/// The program's side. Does `work`, which gives an exit status, once or for each request.
pub(crate) fn serve(mut work: impl FnMut() -> i32) -> i32 {
    if std::env::var_os(SERVE).is_none() {
        return work();
    }
    while io::stdin().read_exact(&mut [0]).is_ok() {
        let trailer = trailer(sys::host::exit_status(work()));
        io::stdout().write_all(&trailer).and_then(|()| io::stdout().flush()).ok();
        io::stderr().write_all(&trailer).ok();
    }
    0
}

fn trailer(status: i32) -> Vec<u8> {
    [END, &status.to_le_bytes()].concat()
}

/// How the request ended, if `output` ends with a trailer.
pub(super) fn status_in(output: &[u8]) -> Option<Ending> {
    let (rest, status) = output.split_last_chunk()?;
    rest.ends_with(END).then_some(Ending::Exit(i32::from_le_bytes(*status)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_trailer_gives_a_status() {
        let output = [b"error: x\n".to_vec(), trailer(-5)].concat();
        assert_eq!(status_in(&output), Some(Ending::Exit(-5)));
        assert!((0..output.len()).all(|cut| status_in(&output[..cut]).is_none()));
    }
}
