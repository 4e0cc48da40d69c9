//! Noise that adds to a transform of the clean value: normal, lognormal, Box-Cox and Student's.
//!
//! With `ar1` the errors' normal scores are an AR(1) series. So each error keeps its marginal distribution.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::covariance::{Covariance, Factored};
use super::data::{Datum, OutputData, TransformedData};
use super::discrepancy::{Discrepancy, DiscrepancyAt};
use super::setting::{NoiseSetting, one_number};
use super::student;
use super::transform::Transform;
use crate::problem::coordinates::Coordinates;
use crate::problem::expression::{Expression, Inputs};
use crate::problem::geometry::{Geometry, ValueList};

#[derive(Clone, Debug)]
pub struct Additive {
    pub family: AdditiveFamily,
    pub scale: Expression,
    pub ar1: Option<Expression>,
    discrepancy: Option<Discrepancy>,
    coordinates: Arc<Coordinates>,
    worked_out: Arc<WorkedOut>,
}

/// What no θ changes, for the first length that is asked for.
#[derive(Default)]
struct WorkedOut {
    geometry: OnceLock<Geometry>,
    is_constant: OnceLock<bool>,
    /// The factor of all values, if the settings are constant.
    whole: OnceLock<Option<Factored>>,
}

impl std::fmt::Debug for WorkedOut {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("..")
    }
}

#[derive(Clone, Debug)]
pub enum AdditiveFamily {
    Normal,
    LogNormal,
    BoxCox { lambda: Expression },
    StudentT { df: Expression },
    MultivariateNormal(Arc<Covariance>),
}

pub struct AdditiveAt<'a> {
    pub transform: Transform,
    pub scale: NoiseSetting,
    pub law: ErrorLaw,
    pub rho: f64,
    pub discrepancy: Option<DiscrepancyAt>,
    pub geometry: Cow<'a, Geometry>,
    pub(super) covariance: Option<&'a Covariance>,
    pub(super) whole: Option<&'a OnceLock<Option<Factored>>>,
}

/// The distribution of an error, in units of its scale.
pub enum ErrorLaw {
    Normal,
    Student { df: NoiseSetting },
}

impl Additive {
    pub fn new(
        family: AdditiveFamily,
        scale: Expression,
        ar1: Option<Expression>,
        coordinates: Arc<Coordinates>,
    ) -> Self {
        Self { family, scale, ar1, discrepancy: None, coordinates, worked_out: Arc::default() }
    }

    pub fn with_discrepancy(self, discrepancy: Option<Discrepancy>) -> Self {
        Self { discrepancy, worked_out: Arc::default(), ..self }
    }

    pub fn discrepancy(&self) -> Option<&Discrepancy> {
        self.discrepancy.as_ref()
    }

    /// Whether the noise's own errors may correlate.
    pub fn is_correlated(&self) -> bool {
        self.ar1.is_some() || matches!(self.family, AdditiveFamily::MultivariateNormal(_))
    }

    pub fn name(&self) -> &'static str {
        match self.family {
            AdditiveFamily::Normal => "normal",
            AdditiveFamily::LogNormal => "lognormal",
            AdditiveFamily::BoxCox { .. } => "box_cox",
            AdditiveFamily::StudentT { .. } => "student_t",
            AdditiveFamily::MultivariateNormal(_) => "multivariate_normal",
        }
    }

    /// The key of its scale in a workflow.
    pub fn scale_name(&self) -> &'static str {
        match self.family {
            AdditiveFamily::Normal | AdditiveFamily::BoxCox { .. } => "sd",
            AdditiveFamily::LogNormal => "sigma",
            AdditiveFamily::StudentT { .. } => "scale",
            AdditiveFamily::MultivariateNormal(_) => "covariance",
        }
    }

    pub(super) fn settings(&self) -> Vec<&Expression> {
        let shape = match &self.family {
            AdditiveFamily::BoxCox { lambda: shape } | AdditiveFamily::StudentT { df: shape } => Some(shape),
            AdditiveFamily::Normal | AdditiveFamily::LogNormal | AdditiveFamily::MultivariateNormal(_) => {
                None
            }
        };
        let of_discrepancy = self.discrepancy.iter().flat_map(Discrepancy::settings);
        [&self.scale].into_iter().chain(shape).chain(&self.ar1).chain(of_discrepancy).collect()
    }

    pub(super) fn is_constant(&self) -> bool {
        *self
            .worked_out
            .is_constant
            .get_or_init(|| self.settings().iter().all(|setting| setting.is_constant()))
    }

    pub fn transform(&self, inputs: Inputs) -> Result<Transform, String> {
        Ok(match &self.family {
            AdditiveFamily::Normal
            | AdditiveFamily::StudentT { .. }
            | AdditiveFamily::MultivariateNormal(_) => Transform::Identity,
            AdditiveFamily::LogNormal => Transform::Log,
            AdditiveFamily::BoxCox { lambda } => Transform::box_cox(one_number("lambda", lambda, inputs)?),
        })
    }

    pub(super) fn fixed_transform(&self) -> Option<Transform> {
        match &self.family {
            AdditiveFamily::BoxCox { lambda } if !lambda.is_constant() => None,
            _ => self.transform(Inputs::default()).ok(),
        }
    }

    pub(super) fn geometry(&self, length: usize) -> Cow<'_, Geometry> {
        let work_out = || Geometry::of(&[ValueList { coordinates: &self.coordinates, length }]);
        match self.worked_out.geometry.get_or_init(work_out) {
            kept if kept.points.height() == length => Cow::Borrowed(kept),
            _ => Cow::Owned(work_out()),
        }
    }

    pub fn at(&self, inputs: Inputs, length: usize) -> Result<AdditiveAt<'_>, String> {
        let rho = self.ar1.as_ref().map_or(Ok(0.0), |rho| one_number("ar1", rho, inputs))?;
        if rho.is_nan() || rho.abs() >= 1.0 {
            return Err(format!("its `ar1` is {rho}, and must lie between -1 and 1"));
        }
        let (law, covariance) = match &self.family {
            AdditiveFamily::StudentT { df } => {
                (ErrorLaw::Student { df: NoiseSetting::of("`df`", df, inputs, length)? }, None)
            }
            AdditiveFamily::MultivariateNormal(covariance) if covariance.sds.len() != length => {
                let rows = covariance.sds.len();
                return Err(format!("its covariance has {rows} rows, and the output has {length} values"));
            }
            AdditiveFamily::MultivariateNormal(covariance) => (ErrorLaw::Normal, Some(&**covariance)),
            AdditiveFamily::Normal | AdditiveFamily::LogNormal | AdditiveFamily::BoxCox { .. } => {
                (ErrorLaw::Normal, None)
            }
        };
        // Independent errors have no use for a geometry, and their lists may be of any length.
        let geometry =
            self.geometry(if self.is_correlated() || self.discrepancy.is_some() { length } else { 0 });
        Ok(AdditiveAt {
            transform: self.transform(inputs)?,
            scale: NoiseSetting::of("scale", &self.scale, inputs, length)?,
            discrepancy: self.discrepancy.as_ref().map(|own| own.at(inputs, length)).transpose()?,
            whole: (self.is_constant() && matches!(geometry, Cow::Borrowed(_)))
                .then_some(&self.worked_out.whole),
            geometry,
            covariance,
            law,
            rho,
        })
    }
}

impl AdditiveAt<'_> {
    pub(super) fn transformed<'b>(&self, data: &'b OutputData) -> Cow<'b, TransformedData> {
        data.transformed
            .as_ref()
            .map_or_else(|| Cow::Owned(TransformedData::new(&data.values, self.transform)), Cow::Borrowed)
    }

    /// The data less `locations`, which are the clean values under the transform.
    pub(super) fn misses(&self, locations: &[f64], data: &OutputData) -> Vec<Datum> {
        self.transformed(data).less(locations, |_| 1.0)
    }

    /// Each of those in units of its scale.
    pub(super) fn errors(&self, locations: &[f64], data: &OutputData) -> Vec<Datum> {
        self.transformed(data).less(locations, |value| self.scale[value])
    }

    pub(super) fn to_normal(&self, errors: &mut [Datum]) {
        match &self.law {
            ErrorLaw::Normal => {}
            ErrorLaw::Student { df } => {
                for (index, error) in errors.iter_mut().enumerate().filter(|(_, error)| !error.value.is_nan())
                {
                    error.value = student::to_normal(df[index], error.value);
                }
            }
        }
    }

    /// The error, in units of its scale, that has this normal score.
    pub(super) fn error_of(&self, index: usize, score: f64) -> f64 {
        match &self.law {
            ErrorLaw::Normal => score,
            ErrorLaw::Student { df } => student::from_normal(df[index], score),
        }
    }

    /// A clean value with the noise that has this normal score.
    pub fn with_score(&self, index: usize, clean: f64, score: f64) -> f64 {
        self.transform.shift(clean, self.scale[index] * self.error_of(index, score))
    }
}
