//! Keeps one sandbox's compiler up from try to try: paused at its input and forked for each, or,
//! for DXC's library, in a host that serves them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::command::{Command, Role};
use crate::error::{Error, Result, cannot};
use crate::extension::Content;
use crate::process::{Ending, Finished, ForkServer, Limits, Process, Server};
use crate::sys::{self, Supervision, Tracing};

/// What the main file includes, under [`Pause::AfterHeaders`].
const INCLUDED: &str = "repro.inc";
/// Asks the embedded compiler to build its tables before it opens the input.
pub(crate) const WARM_UP: &str = "SHADERBUG_WARM_UP";

/// Where a compiler pauses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    AtInput,
    /// The main file only includes the real input, so that the compiler has parsed its own headers,
    /// or built its tables of built-ins, before the pause.
    AfterHeaders,
    /// `AfterHeaders` for GLSL, whose built-ins depend on `#version`. That line is not moved out.
    AfterVersion,
    /// The host of a library needs no fork, so this works on every system.
    BetweenRequests,
}

impl Pause {
    /// The pauses that may suit a command, the best first.
    pub fn choices(command: &Command) -> &'static [Pause] {
        if command.stages[0].is_library() {
            return &[Pause::BetweenRequests];
        }
        if !sys::can_fork() {
            return &[];
        }
        let is_hlsl = command.input().is_some_and(|input| input.ends_with(".hlsl"));
        let compiler = command.compiler();
        match is_hlsl {
            // The compiler would have read the other shaders before a later pause.
            _ if command.values(Role::Linked).next().is_some() => &[Pause::AtInput],
            true if compiler.prepares_before_includes || !compiler.implicit_includes.is_empty() => {
                &[Pause::AfterHeaders, Pause::AtInput]
            }
            false
                if compiler.prepares_before_includes
                    && command.language() == Some(Content::Glsl) =>
            {
                &[Pause::AfterVersion, Pause::AtInput]
            }
            _ => &[Pause::AtInput],
        }
    }

    /// Lays out the sandbox's files as this pause needs them. Gives what the compiler reads before
    /// the pause, or `None` if this input does not allow it.
    fn arrange(self, input: &Path) -> Result<Option<String>> {
        let include = format!("#include \"{INCLUDED}\"\n");
        let failed = || cannot(format!("write {}", input.display()));
        let main = match self {
            Pause::AtInput | Pause::BetweenRequests => return Ok(Some(String::new())),
            // A run that is made again under other tracing finds the files laid out.
            _ if self.file(input).exists() => {
                return fs::read_to_string(input).map(Some).map_err(failed());
            }
            Pause::AfterHeaders => {
                fs::rename(input, self.file(input)).map_err(failed())?;
                include
            }
            Pause::AfterVersion => {
                let text = fs::read_to_string(input).unwrap_or_default();
                let Some((version, rest)) = split_version(&text) else { return Ok(None) };
                fs::write(self.file(input), rest).map_err(failed())?;
                format!("{version}\n#extension GL_GOOGLE_include_directive : require\n{include}")
            }
        };
        fs::write(input, &main).map_err(failed())?;
        Ok(Some(main))
    }

    /// The file at whose opening the compiler pauses.
    fn file(self, input: &Path) -> PathBuf {
        match self {
            Pause::AtInput | Pause::BetweenRequests => input.to_owned(),
            Pause::AfterHeaders | Pause::AfterVersion => input.with_file_name(INCLUDED),
        }
    }
}

/// The `#version` line that a text starts with, and the text with an empty line in its place.
fn split_version(text: &str) -> Option<(&str, String)> {
    let version = text.trim_start().lines().next().filter(|line| line.starts_with("#version"))?;
    Some((version, text.replacen(version, "", 1)))
}

#[derive(Default)]
pub(super) struct Resident {
    /// The paused compiler, with the text that it has read before its pause.
    forked: Option<(Process, String, ForkServer)>,
    /// The main file that the compiler has read. clang knows a file by its inode, so while it is
    /// paused, no later file may get the inode of this one.
    main_file: Option<fs::File>,
    hosts: Option<Hosts>,
}

/// The host of a library, and the one that will take its place.
struct Hosts {
    process: Process,
    tracing: Tracing,
    serving: Server,
    /// It starts only once a host has had to be replaced, since most failures leave theirs up.
    spare: Option<Server>,
}

impl Resident {
    pub(super) fn run(
        &mut self,
        process: &Process,
        (pause, input): (Pause, &Path),
        limits: &Limits,
        tracing: Tracing,
    ) -> Result<Finished> {
        process.wait_for_wine()?;
        if pause == Pause::BetweenRequests {
            return self.ask_host(process, limits, tracing);
        }
        let (pause, read) = match pause.arrange(input)? {
            Some(read) => (pause, read),
            None => (Pause::AtInput, String::new()),
        };
        self.forked.take_if(|(started, its, _)| (&*started, &*its) != (process, &read));
        let server = match &mut self.forked {
            Some((.., server)) => server,
            None => {
                self.main_file = fs::File::open(input).ok();
                let server =
                    ForkServer::start(process.clone().env(WARM_UP, "1"), &pause.file(input))?;
                &mut self.forked.insert((process.clone(), read, server)).2
            }
        };
        let finished = server.run(limits, tracing);
        // Forks share one layout of memory, on which a hang may depend, so a hang gets a new one.
        self.forked.take_if(|_| match &finished {
            Ok(finished) => finished.ending == Ending::Timeout,
            Err(error) => matches!(error, Error::NotResident(_)),
        });
        finished
    }

    /// A host that has crashed, hung or been stopped is replaced by the spare, which has loaded the
    /// library in the meantime.
    fn ask_host(
        &mut self,
        process: &Process,
        limits: &Limits,
        tracing: Tracing,
    ) -> Result<Finished> {
        let start = || Server::start(process, limits, Supervision::Traced(tracing));
        self.hosts.take_if(|hosts| (&hosts.process, hosts.tracing) != (process, tracing));
        let Some(hosts) = &mut self.hosts else {
            let hosts = Hosts { process: process.clone(), tracing, serving: start()?, spare: None };
            return self.hosts.insert(hosts).serving.ask(limits);
        };
        if !hosts.serving.is_fit() {
            hosts.serving = hosts.spare.take_if(Server::is_fit).map_or_else(start, Ok)?;
            hosts.spare = start().ok();
        }
        hosts.serving.ask(limits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_main_file_keeps_only_the_version_and_an_include() {
        let arranged = |pause: Pause, text: &str| {
            let folder = tempfile::tempdir().unwrap();
            let input = folder.path().join("a.comp");
            fs::write(&input, text).unwrap();
            let main = pause.arrange(&input).unwrap()?;
            assert_eq!(pause.arrange(&input).unwrap().as_ref(), Some(&main));
            let included = fs::read_to_string(pause.file(&input)).unwrap();
            Some([main.lines().next()?.to_owned(), included])
        };
        let headers = arranged(Pause::AfterHeaders, "int a;").unwrap();
        assert_eq!(headers, ["#include \"repro.inc\"", "int a;"]);
        let version = arranged(Pause::AfterVersion, "\n#version 450\nint a;").unwrap();
        assert_eq!(version, ["#version 450", "\n\nint a;"]);
        assert_eq!(arranged(Pause::AfterVersion, "int a;"), None);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn glslang_pauses_late_unless_it_links_shaders() {
        let first = |line: &str| {
            Pause::choices(&Command::parse(&[line.to_owned()], Path::new("."), None).unwrap())[0]
        };
        assert!(first("glslang -D -V a.hlsl") == Pause::AfterHeaders);
        assert!(first("glslang -V a.comp") == Pause::AfterVersion);
        assert!(first("glslang -V -l a.vert b.frag") == Pause::AtInput);
    }
}
