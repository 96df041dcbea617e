//! Progress on stderr: one live line on a terminal, and plain lines anywhere else.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// A log gets a status line at most this often.
const PLAIN_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) enum Progress {
    Live(ProgressBar),
    Plain {
        last_status: Mutex<Option<Instant>>,
    },
    /// No progress, for a job that runs inside another.
    Silent,
}

impl Progress {
    pub(crate) fn on_stderr() -> Self {
        if !std::io::stderr().is_terminal() {
            return Progress::Plain { last_status: Mutex::new(None) };
        }
        let style = ProgressStyle::with_template("{spinner:.green} {elapsed:>3} {wide_msg}")
            .expect("the template is well formed");
        let bar = ProgressBar::new_spinner().with_style(style);
        bar.enable_steady_tick(Duration::from_millis(120));
        Progress::Live(bar)
    }

    /// Where the job stands now. The next status replaces it.
    pub(crate) fn status(&self, text: &str) {
        match self {
            Progress::Live(bar) => bar.set_message(text.to_owned()),
            Progress::Plain { last_status } => {
                let mut last = last_status.lock().expect("no holder of this lock panics");
                if last.is_none_or(|at| at.elapsed() >= PLAIN_INTERVAL) {
                    *last = Some(Instant::now());
                    eprintln!("{text}");
                }
            }
            Progress::Silent => {}
        }
    }

    /// Something that the user should still be able to read afterwards.
    pub(crate) fn note(&self, text: &str) {
        match self {
            Progress::Live(bar) => bar.suspend(|| eprintln!("{text}")),
            Progress::Plain { .. } => eprintln!("{text}"),
            Progress::Silent => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Progress::Live(bar) = self {
            bar.finish_and_clear();
        }
    }
}
