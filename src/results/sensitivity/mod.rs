//! Which parameters matter: Sobol indices from a regression on a run's simulations. docs/method/sensitivity.md has the reasons.

mod redraws;
mod sobol;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

pub use sobol::SeriesIndices;

use crate::base::error::{Error, Result, first_few};
use crate::base::event::Event;
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::warning::{Code, Note, Warning};
use crate::problem::{Law, Prior, column_names};
use crate::results::prediction::{Predictor, Responses};
use redraws::Redraws;
use sobol::SobolDesign;

const MOST_DRAWS: usize = 65_536;
const MOST_DRAWN_VALUES: usize = 4_000_000;
const FEWEST_DRAWS: usize = 100;
/// The regression's error, over the variance of the mean, past which indices have a warning.
const MOST_UNEXPLAINED: f64 = 0.1;
/// The indices of a value that is nearly all noise say little, and need no warning.
const MOST_NOISE: f64 = 0.95;

/// The distribution of the parameters that indices are taken over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Over {
    /// What is still uncertain, given the data.
    #[default]
    Posterior,
    /// What matters before any data.
    Prior,
}

/// A row of sensitivity.csv. The numbers are NaN for a value that does not vary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SobolIndex {
    /// The value's, as in `head[3]`.
    pub name: String,
    /// A parameter or a condition.
    pub parameter: String,
    /// The share of the variance that knowing the parameter would remove.
    pub first: f64,
    /// The share that would be left if all the others were known.
    pub total: f64,
    /// About one sd of either index, from Monte Carlo and from the regression.
    pub error: f64,
    /// The share of a random value's variance that is noise. The indices are of the rest.
    pub noise: f64,
    /// The value's label, time or place.
    pub label: String,
}

/// The Sobol indices of every output, summary and prediction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sensitivity {
    /// What they are taken over.
    pub over: Over,
    /// The parameters and conditions that vary.
    pub parameters: Vec<String>,
    /// How they were worked out.
    pub notes: Vec<Warning>,
    /// Reasons to doubt them.
    pub warnings: Vec<Warning>,
    pub(crate) series: Vec<SeriesIndices>,
}

impl Serialize for Sensitivity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Sensitivity", 5)?;
        fields.serialize_field("over", &self.over)?;
        fields.serialize_field("parameters", &self.parameters)?;
        fields.serialize_field("indices", &self.indices().collect::<Vec<_>>())?;
        fields.serialize_field("notes", &self.notes)?;
        fields.serialize_field("warnings", &self.warnings)?;
        fields.end()
    }
}

impl SeriesIndices {
    /// For each parameter, the mean of these indices over the values that vary.
    pub fn averaged(indices: &Matrix) -> Vec<f64> {
        let mean = |row: &[f64]| {
            stats::mean(&row.iter().copied().filter(|index| !index.is_nan()).collect::<Vec<_>>())
        };
        indices.rows().map(mean).collect()
    }

    /// The parameters, by the larger of their two mean indices. None, if no value varies.
    pub fn ranking(&self) -> Vec<usize> {
        let (first, total) = (Self::averaged(&self.first), Self::averaged(&self.total));
        let mut order: Vec<usize> = (0..first.len()).filter(|input| !first[*input].is_nan()).collect();
        order.sort_by(|a, b| first[*b].max(total[*b]).total_cmp(&first[*a].max(total[*a])));
        order
    }
}

/// Whether the prior draws it whatever the others are.
fn is_independent(prior: &Prior, column: usize) -> bool {
    column < prior.width()
        && prior.stands_alone(column)
        && !matches!(prior.factor_of(column).law, Law::MultivariateNormal(..) | Law::Dirichlet)
}

impl Sensitivity {
    /// One for each value and parameter.
    pub fn indices(&self) -> impl Iterator<Item = SobolIndex> {
        self.series.iter().flat_map(move |series| {
            let length = series.noise.len();
            let names =
                column_names(&series.name, length).into_iter().zip(series.coordinates.value_labels(length));
            names.enumerate().flat_map(move |(value, (name, label))| {
                self.parameters.iter().enumerate().map(move |(input, parameter)| SobolIndex {
                    name: name.clone(),
                    parameter: parameter.clone(),
                    first: series.first.row(input)[value],
                    total: series.total.row(input)[value],
                    error: series.error.row(input)[value],
                    noise: series.noise[value],
                    label: label.clone(),
                })
            })
        })
    }

    /// `posterior` has the run's draws of the joint θ.
    pub(crate) fn of(predictor: &Predictor, over: Over, posterior: &Matrix) -> Result<Self> {
        let (joint, problem) = (predictor.joint, predictor.joint.problem);
        let draws = match over {
            Over::Posterior => joint.some_inputs(posterior),
            Over::Prior => {
                let (count, mut rng) =
                    (MOST_DRAWS.min(MOST_DRAWN_VALUES / joint.width()), predictor.seed.rng());
                joint.some_inputs(&Matrix::from_rows(joint.width(), (0..count).map(|_| joint.draw(&mut rng))))
            }
        };
        if draws.height() < FEWEST_DRAWS {
            let cause = format!(
                "indices need at least {FEWEST_DRAWS} draws; raise `inference.draws`, and run it again"
            );
            return Err(Error::input("the posterior", cause));
        }
        let varies = |column: &usize| {
            !problem.prior.has_default(*column)
                && draws.rows().any(|row| row[*column] != draws.row(0)[*column])
        };
        let columns: Vec<usize> = (0..draws.width()).filter(varies).collect();
        let example =
            predictor.data.successes.origins.first().map(|first| predictor.data.simulations[*first]);
        let values = example.map_or(0, |run| {
            run.outputs.iter().map(Vec::len).filter(|length| *length <= limits::PREDICTED).sum()
        });
        if values * columns.len() > limits::INDICES {
            let cause = format!(
                "{values} values by {} parameters are more indices than the limit of {}",
                columns.len(),
                limits::INDICES
            );
            return Err(Error::input("the run", cause));
        }
        let Responses { each, lacking } = predictor.responses(&draws)?;
        if each.is_empty() || columns.is_empty() {
            let cause = format!(
                "indices need enough simulations that succeeded, and a list of one length, up to the limit of {} values",
                limits::PREDICTED
            );
            return Err(Error::input("the run", cause));
        }
        let is_dependent =
            |column: &usize| over == Over::Posterior || !is_independent(&problem.prior, *column);
        let dependent: Vec<usize> = columns.iter().copied().filter(is_dependent).collect();
        let has_dependence = dependent.len() > 1;
        let design = SobolDesign {
            redraws: Redraws::new(&draws, dependent, &problem.prior),
            draws: &draws,
            columns: &columns,
            stop: predictor.stop,
        };
        let mut series = Vec::new();
        for (done, response) in each.iter().enumerate() {
            (predictor.notify)(Event::Predicted { done, total: each.len() });
            series.push(design.indices(response)?);
        }
        let names = problem.inputs();
        let failed = predictor.data.causes.iter().flatten().count();
        Ok(Self {
            over,
            parameters: columns.iter().map(|column| names[*column].clone()).collect(),
            notes: notes(over, has_dependence, &series, &lacking, failed),
            warnings: Vec::from_iter(inaccuracy(over, &series)),
            series,
        })
    }
}

fn notes(
    over: Over,
    has_dependence: bool,
    series: &[SeriesIndices],
    lacking: &[String],
    failed: usize,
) -> Vec<Warning> {
    let method = match has_dependence {
        true => format!(
            "Parameters depend on each other under the {over}, and the indices keep that dependence: `first` includes what a parameter \
             tells through the others, and `total` only what none of them can tell, so it may be the smaller."
        ),
        false => format!("The parameters are independent under the {over}."),
    };
    let random: Vec<String> = series
        .iter()
        .filter(|one| one.noise.iter().any(|share| *share > 0.0))
        .map(|one| one.name.clone())
        .collect();
    let messages = [
        Some(method),
        (!random.is_empty()).then(|| {
            format!("The indices of {} are of the mean at given parameters; `noise` is the share of the variance that is random.", first_few(random.into_iter()))
        }),
        (failed > 0).then(|| format!("{failed} simulations failed. Where they did, the others are extrapolated.")),
        (!lacking.is_empty()).then(|| {
            format!("There are no indices of {}: too few simulations gave it, or its length varies or is past the limit.", first_few(lacking.iter().cloned()))
        }),
    ];
    messages.into_iter().flatten().map(|message| Warning::note(Note::Method, message)).collect()
}

fn inaccuracy(over: Over, series: &[SeriesIndices]) -> Option<Warning> {
    let is_poor = |one: &&SeriesIndices| {
        let poor = one
            .unexplained
            .iter()
            .zip(&one.noise)
            .filter(|(error, noise)| **error > MOST_UNEXPLAINED && **noise < MOST_NOISE);
        10 * poor.count() > one.noise.len()
    };
    let names: Vec<String> = series.iter().filter(is_poor).map(|one| one.name.clone()).collect();
    let advice = match over {
        Over::Prior => "A run with `inference.rounds: 1` spreads its simulations over the prior.",
        Over::Posterior => "More simulations would help.",
    };
    (!names.is_empty()).then(|| {
        let message = format!(
            "The simulations leave over a tenth of the variance of {} unexplained across the {over}, so see `error` beside each index. {advice}",
            first_few(names.into_iter())
        );
        Warning::new(Code::PredictionInaccurate, message)
    })
}
