//! The flags of `signature`, and what it prints.

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use oracles::signature;
use oracles::text::decode;
use serde_json::json;

use super::say;
use crate::output::read_text;

/// Print the signature of each failure in saved or pasted logs
#[derive(clap::Args)]
pub(super) struct Signature {
    /// A log, or - for stdin
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

impl Signature {
    pub(super) fn run(self) -> Result<ExitCode> {
        let mut entries = Vec::new();
        for path in &self.logs {
            let log = if path.as_os_str() == "-" {
                let mut bytes = Vec::new();
                std::io::stdin().read_to_end(&mut bytes).context("cannot read stdin")?;
                decode(&bytes)
            } else {
                read_text(path)?
            };
            let (name, failures) =
                (path.display().to_string(), signature::read(&signature::unwrapped(&log)));
            if !self.json && failures.is_empty() {
                let error = signature::compile_error(&log);
                let error = error.map(|error| format!(", but an ordinary error: {error}"));
                say(format_args!("{name}: no compiler failure{}", error.unwrap_or_default()))?;
            }
            for failure in failures {
                if !self.json {
                    say(format_args!("{name}: {}", describe(&failure)))?;
                }
                entries.push(json!({ "log": name, "verdict": "failed", "title": failure.title(), "signature": failure }));
            }
        }
        if self.json {
            say(format_args!("{:#}", json!(entries)))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The title, then a line for each part that is known.
pub(super) fn describe(signature: &signature::Signature) -> String {
    let parts = [
        ("kind", Some(signature.kind.to_string())),
        ("message", Some(signature.message.clone())),
        ("pass", signature.pass.clone()),
        (
            if signature.kind == signature::Kind::Miscompile { "value" } else { "source" },
            signature.location.clone(),
        ),
        ("site", signature.site.as_ref().map(ToString::to_string)),
        ("frames", Some(signature.frames.join(" < "))),
    ];
    let known = parts
        .into_iter()
        .filter_map(|(label, value)| Some((label, value.filter(|it| !it.is_empty())?)));
    known.fold(signature.title(), |text, (label, value)| format!("{text}\n  {label:<8}{value}"))
}
