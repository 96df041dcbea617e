//! Gives a wrong result its identity. One wrong value looks like any other, so that takes a reduction.

use std::path::Path;

use anyhow::Result;
use oracles::command::Command;
use oracles::signature::{Kind, Signature};

use super::Options;
use crate::output::{OutputDir, digest};
use crate::progress::Progress;
use crate::{interrupt, reduce};

/// One that is not reduced, or cannot be, is known by its `input`. `folder` takes the reduction.
pub(super) fn signature(
    command: &Command,
    input: &str,
    is_drivers: bool,
    options: &Options,
    folder: &Path,
) -> Result<Signature> {
    let mut form = format!("not reduced, in {input}");
    if options.time_limit.is_some() {
        // The night's commands already run side by side.
        let mut reduction = reduce::Options::new(options.settings, 1);
        (reduction.time_limit, reduction.criteria) =
            (options.time_limit, options.criteria_for(command)?);
        match reduce::reduce(command, &reduction, &OutputDir::open(folder)?, &Progress::Silent) {
            Err(error) if interrupt::requested() => return Err(error),
            Ok(figures) if figures.finished || figures.published.warning.is_none() => {
                let whole =
                    || format!("the form {}", digest(figures.published.test.text.as_bytes()));
                form = format!("reduces to {}", figures.form.clone().unwrap_or_else(whole));
            }
            _ => {}
        }
    }
    let message = if is_drivers { format!("from the driver, {form}") } else { form };
    Ok(Signature { message, ..Signature::new(Kind::Miscompile, "") })
}
