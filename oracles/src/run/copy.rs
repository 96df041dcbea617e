//! A copy of the user's files that outlives a run.

use std::path::{Path, PathBuf};

use super::mirror::Mirror;
use crate::command::Command;
use crate::error::{Result, cannot};

/// Copies all that the command may read into `folder`, as for a run of it. Gives the command for
/// the copies, and the folder that stands for the root of the file system.
pub fn copy_inputs(command: &Command, folder: &Path) -> Result<(Command, PathBuf)> {
    let (mut mirror, mut copy) = (Mirror::of_users_tree(&command.folder, folder), command.clone());
    mirror.furnish(&mut copy).map_err(cannot("copy the command's files"))?;
    copy.folder = mirror.start();
    Ok((copy, mirror.top()))
}
