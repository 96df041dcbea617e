//! Stands for the fork server on systems that have none.

use std::path::Path;

use super::{Finished, Limits, Process};
use crate::error::{Error, Result};
use crate::sys::Tracing;

pub(crate) enum ForkServer {}

impl ForkServer {
    pub(crate) fn start(_: Process, _: &Path) -> Result<ForkServer> {
        Err(Error::NotResident("only Linux can fork it"))
    }

    pub(crate) fn run(&mut self, _: &Limits, _: Tracing) -> Result<Finished> {
        match *self {}
    }
}
