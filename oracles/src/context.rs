//! What a process has only one of: its limits, its threads, its cancel flag, its temporary folder
//! and the watchdog that clears up if it is killed.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use rayon::prelude::*;
use tempfile::TempDir;

use crate::error::{Error, Result, cannot};
use crate::sys;

/// The stack of a thread that may parse. It is as large as a main thread's, since parsers recurse.
pub const STACK_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// A run that takes longer hangs.
    pub timeout: Duration,
    /// The bytes that a run may use. By default, half of the machine's.
    pub memory: Option<u64>,
    /// How many compilers may run at once.
    pub jobs: usize,
}

#[derive(Default)]
pub struct Context {
    settings: OnceLock<Settings>,
    is_cancelled: AtomicBool,
    pool: OnceLock<rayon::ThreadPool>,
    /// How many compilers are running, and the signal that one has ended.
    running: (Mutex<usize>, Condvar),
    folder: Mutex<Option<TempDir>>,
}

pub fn context() -> &'static Context {
    static CONTEXT: LazyLock<Context> = LazyLock::new(Context::default);
    &CONTEXT
}

impl Context {
    /// Takes the user's limits, which must come before the first run.
    pub fn configure(&self, settings: Settings) {
        let memory = settings.memory.or(sys::physical_memory().map(|all| all / 2));
        self.settings.set(Settings { memory, ..settings }).expect("nothing has run yet");
    }

    pub fn settings(&self) -> Settings {
        let timeout = Duration::from_secs(30);
        *self.settings.get_or_init(|| Settings { timeout, memory: None, jobs: 1 })
    }

    pub fn jobs(&self) -> usize {
        self.settings().jobs
    }

    /// Stops every program that is running, and lets no other start.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::SeqCst)
    }

    pub fn ensure_not_cancelled(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs both closures at once. With a single job, `first` comes first.
    pub fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        self.pool().join(first, second)
    }

    /// Does the work on as many items at once as there are jobs.
    pub fn map<I: Sync, R: Send>(&self, items: &[I], work: impl Fn(&I) -> R + Sync) -> Vec<R> {
        self.pool().install(|| items.par_iter().with_max_len(1).map(&work).collect())
    }

    fn pool(&self) -> &rayon::ThreadPool {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs()).stack_size(STACK_BYTES);
        self.pool.get_or_init(|| pool.build().expect("threads can be started"))
    }

    /// Runs a compiler as soon as the job limit allows, whichever thread asks.
    pub(crate) fn within_job_limit<R>(&self, run: impl FnOnce() -> R) -> R {
        struct Permit<'a>(&'a (Mutex<usize>, Condvar));
        impl Drop for Permit<'_> {
            fn drop(&mut self) {
                *self.0.0.lock().expect("no holder panics") -= 1;
                self.0.1.notify_one();
            }
        }
        let (count, ended) = &self.running;
        let is_full = |count: &mut usize| *count >= self.jobs();
        let count = count.lock().and_then(|count| ended.wait_while(count, is_full));
        count.map(|mut count| *count += 1).expect("no holder panics");
        let _permit = Permit(&self.running);
        run()
    }

    /// The temporary folder. The first call makes it, and starts the watchdog.
    pub(crate) fn folder(&self) -> Result<PathBuf> {
        let mut folder = self.folder.lock().expect("no holder panics");
        if let Some(folder) = &*folder {
            return Ok(folder.path().to_owned());
        }
        // The kernel tells a program's current folder without links, and we must recognise it.
        let parent = dunce::canonicalize(std::env::temp_dir());
        let made =
            parent.and_then(|it| tempfile::Builder::new().prefix("shaderbug-").tempdir_in(it));
        let path = folder.insert(made.map_err(cannot("make a temporary folder"))?).path();
        sys::start_watchdog(path);
        Ok(path.to_owned())
    }

    /// A new folder inside the temporary one.
    pub fn scratch(&self) -> Result<TempDir> {
        tempfile::tempdir_in(self.folder()?).map_err(cannot("make a temporary folder"))
    }

    /// Removes the temporary folder.
    pub(crate) fn close(&self) {
        self.folder.lock().expect("no holder panics").take();
    }
}
