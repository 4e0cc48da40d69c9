//! One round's flows: which outputs they model and how, for whichever rows the learner chooses.

use super::dataset::Dataset;
use crate::error::{Error, Result};
use crate::event::Stop;
use crate::flow::{Effort, Flow, Kind, Omission, SHORTEST_SERIES, Training, TrainingSet};
use crate::matrix::Matrix;
use crate::posterior::{Likelihood, Region};
use crate::seed::Seed;
use crate::workflow::{Observation, Plan};

/// An output of this many values, with no kind of its own, is a series if its order matters.
const LONG: usize = 200;

#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    pub plan: &'a Plan,
    pub data: &'a Dataset<'a>,
    pub observation: &'a Observation,
    pub effort: Effort,
    pub round: usize,
    pub seed: Seed,
    pub stop: &'a Stop,
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

/// A lesson with all that does not depend on the choice of rows.
pub struct Prepared<'a> {
    lesson: Lesson<'a>,
    success: Option<Flow>,
    outline: Outline,
}

/// How each column of x is to be treated.
#[derive(Default)]
struct Outline {
    kinds: Vec<Option<Kind>>,
    series: Vec<Vec<usize>>,
    omissions: Vec<Option<Omission>>,
}

impl<'a> Lesson<'a> {
    pub fn prepare(self) -> Result<Prepared<'a>> {
        let label = Outline { kinds: vec![Some(Kind::Label)], series: Vec::new(), omissions: vec![None] };
        let expected = Matrix::from_rows(1, [[1.0]]);
        let fit = || {
            Flow::fit(
                &self.data.outcomes(),
                Training { architecture: None, ..self.training(&label, &expected, "success") },
            )
        };
        let success =
            (self.plan.settings.failures_inform && self.data.failures() > 0).then(fit).transpose()?;
        Ok(Prepared { lesson: self, success, outline: self.outline(&self.observation.lacking())? })
    }

    /// `lacking` marks the columns to leave out.
    fn outline(&self, lacking: &[bool]) -> Result<Outline> {
        let mut outline = Outline::default();
        for ((imposed, length), piece) in
            self.plan.kinds.iter().zip(&self.observation.lengths).zip(&self.plan.measurement.pieces)
        {
            let columns = outline.kinds.len()..outline.kinds.len() + length;
            let present: Vec<usize> = columns.clone().filter(|column| !lacking[*column]).collect();
            let looks_like_series = || present.len() >= LONG && self.data.successes.is_ordered(&present);
            let kind = imposed.or_else(|| looks_like_series().then_some(Kind::Series));
            outline
                .kinds
                .extend(columns.map(|column| if lacking[column] { Some(Kind::Ignored) } else { kind }));
            if kind == Some(Kind::Series) && !present.is_empty() {
                if present.len() < SHORTEST_SERIES {
                    let cause = format!(
                        "a series needs {SHORTEST_SERIES} values, and this has {}; remove its `kind`",
                        present.len()
                    );
                    return Err(Error::input(format!("`{}`", piece.name), cause));
                }
                outline.series.push(present);
            }
        }
        outline.omissions = self.data.successes.screen(&outline.kinds);
        Ok(outline)
    }

    fn training<'b>(&'b self, outline: &'b Outline, expected: &'b Matrix, purpose: &str) -> Training<'b> {
        let (Self { effort, stop, progress, .. }, Outline { kinds, series, omissions }) = (*self, outline);
        let (architecture, seed) = (self.plan.settings.architecture, self.seed.child(purpose, self.round));
        Training { kinds, omissions, expected, series, architecture, effort, seed, stop, progress }
    }
}

impl Prepared<'_> {
    /// Learns from these rows of the successes a likelihood that serves each of `trials`.
    pub fn likelihood(&self, rows: &[usize], trials: &Matrix) -> Result<Likelihood> {
        let (lesson, successes) = (&self.lesson, &self.lesson.data.successes);
        let set: TrainingSet = lesson.data.training_set(rows);
        let fit =
            |outline: &Outline| Flow::fit(&set, lesson.training(outline, &lesson.observation.trials, "flow"));
        let region = Region::of(&successes.context.select(rows.iter().copied()), &successes.x);
        let mut likelihood = Likelihood {
            flow: fit(&self.outline)?,
            partial: Vec::new(),
            success: self.success.clone(),
            region,
        };
        let mut patterns: Vec<Vec<bool>> = Vec::new();
        for x in trials.rows().filter(|x| !lesson.observation.is_absent() && !likelihood.flow.serves(x)) {
            let lacking: Vec<bool> = x.iter().map(|value| value.is_nan()).collect();
            if !patterns.contains(&lacking) {
                likelihood.partial.push(fit(&lesson.outline(&lacking)?)?);
                patterns.push(lacking);
            }
        }
        Ok(likelihood)
    }
}
