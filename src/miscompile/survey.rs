//! Runs a trial on one set of inputs after another, and says what they come to together.

use anyhow::Result;
use execution::{Coverage, Hazard, Inputs, Search, Trace};

use super::Scope;
use super::trial::{Finding, Round, Trial};
use super::wrong::WrongResult;
use crate::problem::Basis;

/// What the rounds so far have shown.
#[derive(Default)]
struct Survey {
    coverage: Coverage,
    /// The inputs that were the first to run some instruction.
    pioneers: Vec<Inputs>,
    rounds: usize,
    values: usize,
    wrong: Option<Box<WrongResult>>,
    /// A difference that is neither wrong nor allowed, which leaves the whole undecided.
    doubt: Option<String>,
    /// The first difference that the shader allows.
    excuse: Option<String>,
    /// Why the first inputs that could not be run could not.
    obstacle: Option<String>,
    /// The first hazard that cost a value, with its inputs.
    loss: Option<(Inputs, Hazard)>,
}

impl Survey {
    fn add(&mut self, inputs: &Inputs, right: &Trace) {
        self.rounds += 1;
        if self.coverage.add(right) {
            self.pioneers.push(inputs.clone());
        }
        if self.loss.is_none() {
            self.loss = right.losses().first().map(|hazard| (inputs.clone(), *hazard));
        }
    }
}

impl Trial<'_> {
    /// Tries the `choices`, or whatever inputs the symptom's scope finds around the user's.
    pub fn search(&self, choices: &[Inputs]) -> Result<Finding> {
        let mut survey = Survey::default();
        let scope = self.symptom.scope;
        if scope == Scope::Listed {
            let ending = self.run_all(choices, &mut survey)?;
            return ending.map_or_else(|| self.conclude(survey), Ok);
        }
        let wave_size = self.symptom.devices()[1].describe()?.wave_size;
        let unfit = |reason: execution::Unsupported| Ok(Finding::Unfit(reason.to_string()));
        let search = match Search::new(&self.reference, &self.symptom.given, wave_size) {
            Ok(search) => search,
            Err(reason) => return unfit(reason),
        };
        if scope == Scope::Searched
            && let Some(ending) = self.run_all(search.fills(), &mut survey)?
        {
            return Ok(ending);
        }
        if survey.wrong.is_none() {
            let mut found = match search.finish() {
                Ok(found) => found,
                Err(reason) => return unfit(reason),
            };
            if let Scope::Numbered(number) = scope {
                found.retain(|inputs| inputs.number() == number);
            }
            if let Some(ending) = self.run_all(&found, &mut survey)? {
                return Ok(ending);
            }
        }
        self.conclude(survey)
    }

    /// Runs until there is a wrong result without hazards. The finding, if any, ends the trial.
    fn run_all(&self, choices: &[Inputs], survey: &mut Survey) -> Result<Option<Finding>> {
        for inputs in choices {
            oracles::context().ensure_not_cancelled()?;
            if survey.wrong.as_ref().is_some_and(|wrong| wrong.caveats().is_empty()) {
                break;
            }
            let buffers = match inputs.buffers(&[&self.reference, &self.tested]) {
                Ok(buffers) => buffers,
                Err(reason) => return Ok(Some(Finding::Unfit(reason.to_string()))),
            };
            let right = self.trace_reference(&buffers, inputs)?;
            if survey.wrong.is_some() && !right.hazards.is_empty() {
                continue;
            }
            // Wholly undefined results can show nothing, and a device may take long over them.
            let is_undefined =
                right.result_count() == 0 && right.is_complete() && !right.losses().is_empty();
            if is_undefined && survey.rounds > 0 && self.symptom.scope == Scope::Searched {
                continue;
            }
            if self.is_endless(&right).is_none() {
                survey.add(inputs, &right);
            }
            match self.on(inputs, buffers, right)? {
                Round::Alike { values, excuse } => {
                    survey.values += values;
                    survey.excuse = survey.excuse.take().or(excuse);
                }
                Round::Wrong(wrong) => {
                    survey.values += wrong.traces[1].result_count();
                    if survey.wrong.is_none() || wrong.caveats().is_empty() {
                        survey.wrong = Some(wrong);
                    }
                }
                Round::Doubt(reason) => survey.doubt = survey.doubt.take().or(Some(reason)),
                Round::NotRun(reason) => survey.obstacle = survey.obstacle.take().or(Some(reason)),
                Round::Ends(_) if survey.wrong.is_some() => break,
                Round::Ends(finding) => return Ok(Some(finding)),
            }
        }
        Ok(None)
    }

    fn conclude(&self, mut survey: Survey) -> Result<Finding> {
        let (instructions_run, instructions) = survey.coverage.count(&self.reference);
        let mut basis = Basis {
            inputs: survey.rounds,
            instructions_run,
            instructions,
            values_compared: survey.values,
            unreached_lines: None,
        };
        if let Some(wrong) = survey.wrong.take() {
            return Ok(Finding::Wrong(Box::new(WrongResult { basis, ..*wrong })));
        }
        if self.symptom.scope == Scope::Searched && self.attempt.is_original() {
            basis.unreached_lines = match instructions_run == instructions {
                true => Some(Vec::new()),
                false => self.unreached_lines(&survey)?,
            };
        }
        // A reduction asks only whether the wrong result is still there.
        let has_evidence = survey.values > 0
            || self.symptom.constraints.is_some()
            || !self.has_two_sides() && survey.rounds > 0;
        let reason = match (survey.doubt, survey.excuse, survey.obstacle, survey.loss) {
            (Some(doubt), ..) => doubt,
            (None, excuse, ..) if has_evidence => {
                let note = |excuse| format!("some values differ, which is allowed, since {excuse}");
                return Ok(Finding::Agreement(basis, excuse.map(note)));
            }
            (None, Some(excuse), ..) => format!("the results differ, but {excuse}"),
            (None, None, Some(obstacle), _) => format!("nothing was compared, since {obstacle}"),
            (None, None, None, Some((inputs, hazard))) => {
                format!("nothing was compared, since {}", self.explain(&inputs, hazard)?)
            }
            (None, None, None, None) => {
                "nothing was compared, since the shader wrote no exact enough value on any input"
                    .into()
            }
        };
        Ok(Finding::Undecided(reason, Some(basis)))
    }

    /// The lines that no input has reached, if need be from a build of the reference that has lines.
    fn unreached_lines(&self, survey: &Survey) -> Result<Option<Vec<String>>> {
        if let Some(lines) = survey.coverage.unreached_lines(&self.reference) {
            return Ok(Some(lines));
        }
        let mut command = self.attempt.reference().unwrap_or_else(|| self.attempt.command.clone());
        let flags = &command.compiler().line_flags;
        command.stages.truncate(1);
        command.stages[0].push(flags);
        let built = if flags.is_empty() { None } else { self.build(&command)? };
        let (Some(program), mut coverage) = (built, Coverage::default()) else { return Ok(None) };
        for inputs in &survey.pioneers {
            self.trace_other(&program, inputs)?.inspect(|trace| _ = coverage.add(trace));
        }
        Ok(coverage.unreached_lines(&program))
    }
}
