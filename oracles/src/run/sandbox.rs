//! The folders that runs work in. Each is lent to one run at a time, and may house a resident compiler.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::resident::Resident;
use crate::command::Stage;
use crate::context::context;
use crate::error::{Result, cannot};

/// How many compilers each job keeps resident: the tested one, its references and its converters.
const RESIDENTS_PER_JOB: usize = 6;

struct Sandbox {
    folder: PathBuf,
    /// The stage that is kept resident here. `None` for a folder of plain runs.
    tenant: Option<Stage>,
    resident: Resident,
}

/// How many sandboxes there are, and the idle ones, the longest unused first.
#[derive(Default)]
pub(super) struct Sandboxes(Mutex<(usize, Vec<Sandbox>)>);

impl Sandboxes {
    /// Lends an empty folder, if possible one in which `tenant` is resident.
    pub(super) fn lend<R>(
        &self,
        tenant: Option<&Stage>,
        work: impl FnOnce(&Path, &mut Resident) -> Result<R>,
    ) -> Result<R> {
        let mut sandbox = self.take(tenant)?;
        let folder = &sandbox.folder;
        empty(folder).map_err(cannot(format!("write to {}", folder.display())))?;
        let result = work(folder, &mut sandbox.resident);
        self.lock().1.push(sandbox);
        result
    }

    /// Ends every resident compiler.
    pub(super) fn clear(&self) {
        self.lock().1.clear();
    }

    fn take(&self, tenant: Option<&Stage>) -> Result<Sandbox> {
        let (count, idle) = &mut *self.lock();
        if let Some(at) = idle.iter().rposition(|sandbox| sandbox.tenant.as_ref() == tenant) {
            return Ok(idle.remove(at));
        }
        let folder = if idle.len() > RESIDENTS_PER_JOB * context().jobs() {
            idle.remove(0).folder
        } else {
            *count += 1;
            // Paths of one length keep a compiler's heap alike from try to try.
            context().folder()?.join(format!("{count:03}"))
        };
        Ok(Sandbox { folder, tenant: tenant.cloned(), resident: Resident::default() })
    }

    fn lock(&self) -> MutexGuard<'_, (usize, Vec<Sandbox>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The folder itself stays, because a resident compiler may have it as its current one.
fn empty(folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::read_dir(folder)?.try_for_each(|entry| match entry? {
        entry if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path()),
        entry => fs::remove_file(entry.path()),
    })
}
