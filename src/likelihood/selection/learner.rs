//! What it takes to be a form of likelihood: to say when it applies, and to be fitted.

use std::ops::Range;
use std::sync::OnceLock;

use serde::Serialize;

use crate::base::error::Result;
use crate::base::math::regression::LeastSquares;
use crate::base::math::stats;
use crate::likelihood::explosions::Explosions;
use crate::likelihood::flow::{FlowOptions, Outline, Summarised};
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::{Dataset, Form, Forms, Likelihood, Region, TrainedFor, sizes};
use crate::problem::{Kind, Observable, Observation, Prior};

const LEAST_CORRELATION: f64 = 0.25;
/// Neighbours are alike if their quartiles differ by less than this share of the range between them.
const MOST_SHIFT: f64 = 0.25;

/// One form, as it is learnt in one round. It may keep whatever its fits have in common.
pub trait Learner {
    fn form(&self) -> Form;

    /// The terms on which the form enters this round's comparison. `None` if it does not apply.
    fn entry(&self) -> Result<Option<Terms>>;

    /// Learns from the simulations at these positions a likelihood that serves each trial of `served`.
    fn fit(&self, positions: &[usize], served: &Observation, options: FlowOptions) -> Result<Learnt>;
}

pub struct Terms {
    /// A form wins over those of a lower rank only by a significant lead.
    pub rank: u8,
    /// The nats that this lead must also amount to.
    pub least_lead: f64,
    /// How long it is trained for the comparison.
    pub effort: Effort,
}

impl Terms {
    pub fn of_rank(rank: u8) -> Self {
        Self { rank, least_lead: 0.0, effort: Effort::brief(0.4) }
    }
}

pub struct Learnt {
    pub likelihood: Box<dyn Likelihood>,
    pub region: Region,
}

/// What a round's model is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Phase {
    /// It only places the next simulations.
    Proposal,
    /// It gives the posterior.
    Final,
}

/// What every learner of one round is given.
pub struct FitContext<'a> {
    pub data: &'a Dataset<'a>,
    pub prior: &'a Prior,
    pub observation: &'a Observation,
    pub forms: &'a Forms,
    pub phase: Phase,
    pub coverage: TrainedFor,
    /// Whether the simulations were placed with no regard to the observation.
    pub is_amortized: bool,
    /// In a hierarchy, the log density of each simulation's θ under the latest proposals.
    pub nearness: Option<&'a [f64]>,
    /// Empty until a learner asks for [`Self::outline`].
    pub outline: OnceLock<Outline>,
}

impl FitContext<'_> {
    /// Whether the workflow and the pilot allow a form to give the posterior.
    pub(super) fn allows(&self, form: Form) -> bool {
        let Forms { chosen, architecture, emulated } = self.forms;
        if emulated.is_some() || form == Form::Emulator {
            return emulated.is_some() && form == Form::Emulator;
        }
        if self.data.measurement.catalogue().is_some() {
            return form == Form::Sequence;
        }
        let implied = (architecture.is_some() || self.has_declared_summaries()).then_some(Form::Flow);
        chosen.or(implied).is_none_or(|chosen| chosen.profile().name == form.profile().name)
    }

    /// The most values that were observed of any output whose kind passes the test.
    pub(super) fn longest(&self, test: fn(Option<Kind>) -> bool) -> Option<usize> {
        let lacking = self.observation.lacking();
        let observables = self.data.measurement.observables.iter().zip(self.observation.columns());
        let passing = observables.filter(|(observable, _)| test(observable.kind));
        passing.map(|(_, columns)| columns.filter(|column| !lacking[*column]).count()).max()
    }

    /// Whether some output's values are alike, and each goes with the next beyond what θ explains. A flow would learn that for
    /// each by itself.
    pub(super) fn has_correlated_series(&self) -> bool {
        let successes = &self.data.successes;
        let design = LeastSquares::polynomial(&successes.context);
        let residuals = |column: usize| {
            let values = stats::ranks(&Vec::from_iter(design.rows().map(|row| successes.x.row(row)[column])));
            stats::standardised(&design.residuals(&values))
        };
        let is_alike = |columns: &Range<usize>| {
            let bands: Vec<stats::Band> =
                columns.clone().filter_map(|column| stats::band(successes.x.column(column))).collect();
            let is_near = |a: &stats::Band, b: &stats::Band| {
                (1..4).all(|at| (a[at] - b[at]).abs() < MOST_SHIFT * (a[3] - a[1]))
            };
            bands.windows(2).all(|pair| is_near(&pair[0], &pair[1]))
        };
        let is_correlated = |columns: Range<usize>| {
            let each: Vec<Vec<f64>> = columns.map(residuals).collect();
            each.windows(2)
                .all(|pair| stats::dot(&pair[0], &pair[1]).abs() > LEAST_CORRELATION * pair[0].len() as f64)
        };
        self.observation
            .columns()
            .filter(|columns| columns.len() >= sizes::SHORTEST_SEQUENCE)
            .filter(is_alike)
            .any(is_correlated)
    }

    /// None, if the model is to serve any observation.
    pub(super) fn explosions(&self) -> Explosions {
        match self.coverage {
            TrainedFor::Posterior if !self.observation.is_absent() => {
                Explosions::find(self.data, self.observation)
            }
            _ => Explosions::default(),
        }
    }

    pub(super) fn has_declared_summaries(&self) -> bool {
        self.data.measurement.observables.iter().any(|observable| observable.kind == Some(Kind::Series))
    }

    /// A limit belongs to one position, so no form that mixes positions can take it.
    pub(super) fn is_censored(&self) -> bool {
        !self.observation.censored.is_empty()
    }

    /// Whether networks for each value would take long, only to lose to the sequence form.
    pub(super) fn is_too_large_for_flow(&self) -> bool {
        let measurement = self.data.measurement;
        let is_large_map = |(one, columns): (&Observable, Range<usize>)| {
            columns.len() > sizes::LONG && measurement.field_of(one, columns.len()).sites.is_map()
        };
        self.allows(Form::Sequence)
            && (measurement.width() > sizes::MOST_IN_FLOW || measurement.columns().any(is_large_map))
    }

    /// How a flow would treat each column of x.
    pub(super) fn outline(&self) -> Result<&Outline> {
        if let Some(outline) = self.outline.get() {
            return Ok(outline);
        }
        let outline = Outline::of(self.data, self.observation, Summarised::Declared)?;
        Ok(self.outline.get_or_init(|| outline))
    }

    /// A likelihood that is to be trusted where these simulations lie.
    pub(super) fn learnt(&self, likelihood: impl Likelihood + 'static, positions: &[usize]) -> Learnt {
        Learnt {
            likelihood: Box::new(likelihood),
            region: Region::of(self.data, positions).with_textures(self.data),
        }
    }
}
