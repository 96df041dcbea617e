//! The one way into `share/`. Files are gathered here, their finished bytes and their names are
//! audited, and then all are written or none.

use std::fs;

use anyhow::{Context, Result};
use oracles::command::Command;
use oracles::files::make_executable;
use reducers::audit::{Concern, Survivor};

use super::Test;
use super::findings::Finding;
use super::inspect::Inspector;
use crate::case::Case;
use crate::output::OutputDir;
use crate::problem::{Attachment, AttachmentKind};

/// What `share/` is to hold.
#[derive(Default)]
pub(super) struct Folder {
    files: Vec<File>,
    /// What has passed another audit.
    audited: String,
}

struct File {
    name: String,
    bytes: Vec<u8>,
    contents: Contents,
}

#[derive(PartialEq)]
enum Contents {
    /// Code, with its bytes read back as text.
    Code(String),
    Text,
    Script,
    Attached(AttachmentKind),
}

impl Folder {
    /// Adds the files that the compiler reads, which are audited token by token.
    pub(super) fn code(&mut self, case: &Case) -> Result<()> {
        for (name, bytes) in case.files()?.files {
            let contents = Contents::Code(case.source.decode(&bytes)?);
            self.files.push(File { name, bytes, contents });
        }
        Ok(())
    }

    /// Adds a file that is audited word by word. It may repeat the code and the command.
    pub(super) fn text(&mut self, name: &str, text: String) {
        self.files.push(File { name: name.into(), bytes: text.into(), contents: Contents::Text });
    }

    /// Adds a script, which is audited word by word too.
    pub(super) fn script(&mut self, name: &str, text: String) {
        self.files.push(File { name: name.into(), bytes: text.into(), contents: Contents::Script });
    }

    pub(super) fn attachment(&mut self, Attachment { name, bytes, kind }: &Attachment) {
        self.files.push(File {
            name: name.clone(),
            bytes: bytes.clone(),
            contents: Contents::Attached(*kind),
        });
    }

    /// Adds the result of another reduction, such as the IR of this shader.
    pub(super) fn earlier_result(&mut self, test: &Test) {
        self.audited += &test.audited;
        self.text(&test.name, test.text.clone());
    }

    /// Audits everything, and writes it unless a finding blocks. `command` is the one that the
    /// files quote, and `judge` says what the survivors amount to.
    pub(super) fn deliver(
        self,
        command: &Command,
        inspector: &mut Inspector,
        judge: impl FnOnce(Vec<Survivor>) -> Vec<Finding>,
        out: &OutputDir,
    ) -> Result<Vec<Finding>> {
        let findings = judge(self.audit(command, inspector));
        let is_blocked = findings.iter().any(|finding| finding.blocks);
        replace(out, if is_blocked { &[] } else { &self.files }).context("cannot write share/")?;
        Ok(findings)
    }

    /// Removes what an earlier run has shared.
    pub(super) fn clear(out: &OutputDir) -> Result<()> {
        replace(out, &[]).context("cannot remove share/")
    }

    /// Code and commands have the stricter rules, so they go first, and vouch for their words.
    fn audit(&self, command: &Command, inspector: &mut Inspector) -> Vec<Survivor> {
        let mut survivors = Vec::new();
        for file in &self.files {
            if let Contents::Code(text) = &file.contents {
                survivors.extend(inspector.in_code(text));
                inspector.accept(text);
            }
            // We name attachments: a buffer after its register, which the code has too.
            if matches!(file.contents, Contents::Attached(_)) {
                inspector.accept(&file.name);
            }
            survivors.extend(file.name.split('/').flat_map(|part| inspector.in_word(part)));
        }
        survivors.extend(inspector.in_command(command));
        inspector.accept(&command.to_string());
        inspector.accept(&self.audited);
        for file in &self.files {
            let text = String::from_utf8_lossy(&file.bytes);
            survivors.extend(match &file.contents {
                Contents::Code(_) | Contents::Attached(AttachmentKind::Data) => {
                    inspector.denied_in(&text)
                }
                Contents::Attached(AttachmentKind::UsersData) => {
                    let name = file.name.rsplit('/').next().unwrap_or_default();
                    [inspector.denied_in(&text), vec![Survivor::whole(name, Concern::Data)]]
                        .concat()
                }
                Contents::Attached(AttachmentKind::Picture) => Vec::new(),
                // Markdown's escape would split a word in two.
                Contents::Text | Contents::Script => {
                    inspector.in_finished(&text.replace(r"\_", "_"))
                }
            });
        }
        survivors
    }
}

/// `share/` appears whole or not at all, and keeps nothing of an earlier run. One that the user has
/// changed is set aside.
fn replace(out: &OutputDir, files: &[File]) -> Result<()> {
    out.protect("share")?;
    let (draft, share) = (out.path("private/share.partial"), out.path("share"));
    for folder in [&draft, &share].into_iter().filter(|it| it.exists()) {
        fs::remove_dir_all(folder)?;
    }
    if files.is_empty() {
        return Ok(());
    }
    for file in files {
        let path = draft.join(&file.name);
        fs::create_dir_all(path.parent().unwrap_or(&draft))?;
        fs::write(&path, &file.bytes)?;
        if file.contents == Contents::Script {
            make_executable(&path)?;
        }
    }
    fs::rename(draft, share)?;
    out.mark_as_ours("share")
}
