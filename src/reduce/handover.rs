//! The last steps of `reduce` and `anonymise`: from a finished case to the folders of results.

use anyhow::Result;
use oracles::context;

use crate::case::Case;
use crate::output::OutputDir;
use crate::problem::Problem;
use crate::progress::Progress;
use crate::share::{self, Extras, Hidden, Privacy, Published, Versions};

pub(super) struct Handover {
    /// The case before it was hidden.
    case: Case,
    problem: Option<Problem>,
    /// The error is the name of a language that cannot be anonymised.
    hidden: Result<Hidden, &'static str>,
    versions: Versions,
}

impl Handover {
    /// Anonymises a case, and makes its other inputs as plain as they can then be.
    pub(super) fn prepare(
        case: &Case,
        problem: Option<&Problem>,
        privacy: &Privacy,
        progress: &Progress,
    ) -> Result<Handover> {
        if let Some(language) = case.format.unknown_language().filter(|_| !privacy.keep_names) {
            let (case, versions) = (case.clone(), Versions::default());
            return Ok(Handover { case, problem: None, hidden: Err(language), versions });
        }
        progress.status("anonymising");
        let to_hide = problem.filter(|_| !privacy.keep_names);
        let plainer = to_hide.map(|problem| problem.symptom().with_plain_flags(problem, case));
        let plainer = plainer.transpose()?.flatten();
        let (problem, case) =
            plainer.as_ref().map_or((problem, case), |(problem, case)| (Some(problem), case));
        let failing = problem.filter(|_| privacy.has_failure);
        let (hidden, versions) = context().join(
            || share::hide(case, problem, privacy),
            || failing.map(|problem| Versions::ask(case, problem)).unwrap_or_default(),
        );
        let hidden = hidden?;
        let problem =
            problem.map(|problem| problem.symptom().simplify_inputs(problem, &hidden.case));
        Ok(Handover {
            case: case.clone(),
            problem: problem.transpose()?,
            hidden: Ok(hidden),
            versions,
        })
    }

    /// Writes the folders. Returns the case as it is shared.
    pub(super) fn publish(
        self,
        privacy: &Privacy,
        extras: &Extras<'_>,
        out: &OutputDir,
    ) -> Result<(Case, Published)> {
        let Handover { case, problem, hidden, versions } = self;
        match hidden {
            Ok(hidden) => {
                let (shared, problem) = (hidden.case.clone(), problem.as_ref());
                Ok((
                    shared,
                    share::publish(&case, hidden, problem, &versions, privacy, extras, out)?,
                ))
            }
            Err(language) => Ok((case, share::withhold(language, out)?)),
        }
    }
}
