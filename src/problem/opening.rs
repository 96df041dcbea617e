//! The first runs of an original, which start together.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::Result;
use oracles::{Error, context};

use super::Tried;
use super::retry::Timeouts;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Starts `count` runs with the whole time limit. Once one has ended, those that take far longer
/// are stray hangs, and are stopped and left out.
pub(super) fn side_by_side(
    count: usize,
    timeouts: &Timeouts,

    run: &(dyn Fn(&AtomicBool) -> Result<Tried> + Sync),
) -> Result<Vec<Tried>> {
    let (stop, (sender, receiver)) = (&AtomicBool::new(false), channel());
    let (started, mut deadline, mut results) = (Instant::now(), None, Vec::new());
    std::thread::scope(|scope| {
        let lanes: Vec<_> = std::iter::repeat_n(sender, count)
            .map(|sender| scope.spawn(move || drop(sender.send(run(stop)))))
            .collect();
        while results.len() < count {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(result) => {
                    result.iter().for_each(|tried| timeouts.learn(tried));
                    deadline.get_or_insert(Timeouts::limit_after(started.elapsed()));
                    results.push(result);
                }
                Err(_) if lanes.iter().all(|lane| lane.is_finished()) => break,
                Err(_) => {}
            }
            if deadline.is_some_and(|at| started.elapsed() > at) {
                stop.store(true, Ordering::Relaxed);
            }
        }
    });
    results.extend(receiver.try_iter());
    context().ensure_not_cancelled()?;
    let is_stopped = |error: &anyhow::Error| matches!(error.downcast_ref(), Some(Error::Cancelled));
    results.into_iter().filter(|result| !result.as_ref().is_err_and(is_stopped)).collect()
}
