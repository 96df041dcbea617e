//! What a symptom hands over for the report, as plain data. None of it has been audited yet.

use oracles::run::Run;
use oracles::signature::Signature;

pub(crate) struct Evidence {
    pub failure: Signature,
    /// A title in our own words, in place of that of `failure`.
    pub title: Option<String>,
    /// The run whose log and stack show the failure, for the report to quote.
    pub run: Option<Run>,
    /// The name of a device that took part, unless `results` has it.
    pub device: Option<String>,
    /// The command that shows the failure once the compiler has run, if the compiler does not.
    pub replay: Option<String>,
    /// The words of `replay` that come from the user's flags, to be audited as a command's are.
    pub settings: Vec<String>,
    /// The report's section on what was measured, in Markdown.
    pub results: Vec<Passage>,
    /// What the reference is, as a label for its command.
    pub reference_label: &'static str,
    pub attachments: Vec<Attachment>,
    pub test: TestSource,
    /// Texts whose words all come from the case or from the attachments, and so need no audit of their own.
    pub derived: Vec<String>,
    pub caveats: Vec<String>,
    /// Further keys for `result.json`.
    pub figures: serde_json::Map<String, serde_json::Value>,
}

pub(crate) enum Passage {
    /// Our own Markdown, whose numbers come from the attachments.
    Own(String),
    /// A sentence of our own, which may name things of the case.
    Note(String),
    /// The name that a driver gives its device.
    Device(String),
}

/// A file for `share/`.
pub(crate) struct Attachment {
    pub name: String,
    pub bytes: Vec<u8>,
    pub kind: AttachmentKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AttachmentKind {
    /// Data that is generated, or only a few plain numbers.
    Data,
    /// Data that is still the user's own.
    UsersData,
    /// A picture that is drawn from the other files.
    Picture,
}

/// Where the regression test comes from.
pub(crate) enum TestSource {
    /// Compiling shows the failure, so the test runs the command.
    Command,
    /// The symptom's own test: the code, and then data whose numbers come from the attachments.
    Written {
        name: String,
        code: String,
        data: String,
    },
    None,
}

impl Evidence {
    pub(crate) fn of_run(failure: Signature, run: Option<Run>) -> Evidence {
        let (title, device, replay, settings, results, attachments, derived, caveats, figures) =
            Default::default();
        let (reference_label, test) = ("This does not show it", TestSource::Command);
        Evidence {
            failure,
            title,
            run,
            device,
            replay,
            settings,
            results,
            reference_label,
            attachments,
            test,
            derived,
            caveats,
            figures,
        }
    }
}
