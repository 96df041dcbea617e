//! A compiler that is started once, paused where it opens a file, and forked for each run.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::path::Path;

use std::time::Duration;

use super::watch::{Limits, Watch};
use super::{Finished, Process};
use crate::error::{Error, Result, cannot};
use crate::sys::linux::fork::{Channel, Greeting};
use crate::sys::linux::preload;
use crate::sys::{Child, Supervision, Tracing};

const START_LIMIT: Duration = Duration::from_secs(30);

pub(crate) struct ForkServer {
    channel: Channel,
    /// What the compiler wrote to stdout and stderr before the pause, which belongs to every run.
    preamble: [Vec<u8>; 2],
    paused: Option<(Child, Watch)>,
}

impl ForkServer {
    /// Runs the process until it first opens the file at `pause_at`.
    pub(crate) fn start(process: Process, pause_at: &Path) -> Result<ForkServer> {
        if !preload::is_built() {
            return Err(Error::NotResident("its library is not available"));
        }
        if is_script(Path::new(&process.program)) {
            return Err(Error::NotResident("it is a script"));
        }
        let mut process = process.env("SHADERBUG_PAUSE_AT", pause_at);
        process.restraints.preloads = true;
        let failed = || cannot("start a resident compiler");
        let (channel, stdin) = Channel::new().map_err(failed())?;
        let [out, err] = [c"stdout", c"stderr"].map(preload::memory_file);
        let files = [out.map_err(failed())?, err.map_err(failed())?];
        let [out, err] = files.each_ref().map(File::try_clone);
        let streams = [stdin, out.map_err(failed())?.into(), err.map_err(failed())?.into()];
        let watch = Watch::new();
        let child = process.start(streams, Supervision::Untraced, None, &watch)?;
        let mut server =
            ForkServer { channel, preamble: Default::default(), paused: Some((child, watch)) };
        let refusal = match server.channel.greeting(START_LIMIT).map_err(failed())? {
            Greeting::Ready => {
                let read = |file: File| {
                    std::fs::read(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_default()
                };
                server.preamble = files.map(read);
                return Ok(server);
            }
            Greeting::Threaded => "it has started threads by the time it opens the input",
            Greeting::HasOpenFiles => "it has files open that a fork could not have to itself",
            Greeting::Never => "it is static, or leaves the input to another process",
        };
        Err(Error::NotResident(refusal))
    }

    /// Runs a copy of the compiler from the pause to its end.
    pub(crate) fn run(&mut self, limits: &Limits, tracing: Tracing) -> Result<Finished> {
        const LOST: Error = Error::NotResident("it ended while it was paused");
        let mut watch = Watch::new();
        let pipes = watch.pipes(limits)?;
        let (paused, _) = self.paused.as_ref().ok_or(LOST)?;
        let fork = self.channel.fork(paused, pipes, tracing, watch.sender()).map_err(|_| LOST)?;
        let mut finished = watch.until_end(&fork.child, limits)?;
        finished.stdout.splice(..0, self.preamble[0].iter().copied());
        finished.stderr.splice(..0, self.preamble[1].iter().copied());
        if fork.supervisor.join().unwrap_or(false) { Ok(finished) } else { Err(LOST) }
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        if let Some((child, mut watch)) = self.paused.take() {
            watch.stop(&child);
        }
    }
}

fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}
