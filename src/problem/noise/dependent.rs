//! An additive noise whose errors must be taken together: with a discrepancy, a covariance matrix, or `ar1` and outliers.

use super::additive::{AdditiveAt, ErrorLaw};
use super::covariance::{ErrorCovariance, Factored, NoiseCorrelation};
use super::data::{Datum, PreparedData};
use super::propagation::{self, Matched, NormalPart, OwnError};
use super::setting::NoiseSetting;
use super::student;
use crate::base::math::stats;
use crate::base::seed::Rng;
use crate::problem::geometry::Geometry;
use crate::problem::outliers::OutlierLaw;

/// The law of the error that a value has apart from those that correlate.
fn parts(usual: Vec<NormalPart>, outliers: Option<OutlierLaw>) -> Vec<NormalPart> {
    let Some(OutlierLaw { share, scale }) = outliers.filter(|law| law.share > 0.0) else { return usual };
    let part = |part: &NormalPart, is_outlier: bool| match is_outlier {
        false => NormalPart { log_weight: part.log_weight + (-share).ln_1p(), ..*part },
        // A correlated noise goes on beneath an outlier, and gives it one unit of its variance.
        true => NormalPart {
            log_weight: part.log_weight + share.ln(),
            variance: if part.variance == 0.0 { scale * scale - 1.0 } else { scale * scale * part.variance },
            is_outlier,
        },
    };
    [false, true]
        .into_iter()
        .flat_map(|is_outlier| usual.iter().map(move |one| part(one, is_outlier)))
        .collect()
}

fn only(variance: f64) -> Vec<NormalPart> {
    vec![NormalPart { log_weight: 0.0, variance, is_outlier: false }]
}

impl AdditiveAt<'_> {
    /// Whether no simple recursion gives its density.
    pub fn is_joint(&self, outliers: Option<OutlierLaw>) -> bool {
        self.discrepancy.is_some() || self.covariance.is_some() || outliers.is_some() && self.rho != 0.0
    }

    /// Roughly the work of one evaluation of errors that are taken together, in densities of an independent one.
    pub fn cost(&self, length: usize, outliers: Option<OutlierLaw>) -> usize {
        let sweeps = if outliers.is_some() || matches!(self.law, ErrorLaw::Student { .. }) { 10 } else { 1 };
        match self.error_covariance().line() {
            _ if !self.is_joint(outliers) => 0,
            Some(_) => sweeps * 2 * length,
            None => sweeps * length * length / 2,
        }
    }

    /// `None` if the errors of the noise itself are independent.
    pub fn dependence(&self) -> Option<NoiseCorrelation<'_>> {
        self.covariance
            .map(NoiseCorrelation::Given)
            .or((self.rho != 0.0).then_some(NoiseCorrelation::Ar1(self.rho)))
    }

    pub(super) fn error_covariance(&self) -> ErrorCovariance<'_> {
        ErrorCovariance {
            geometry: &self.geometry,
            discrepancy: self.discrepancy.as_ref().map(|own| (own.correlogram, &own.sd)),
            noise: self.dependence().map(|dependence| (dependence, &self.scale)),
        }
    }

    /// The variance of a value's independent error, as if that were normal.
    fn own_variance(&self, value: usize) -> f64 {
        if self.dependence().is_some() { 0.0 } else { self.scale[value].powi(2) }
    }

    /// Of the values that pass the test. One whose noise has no width, as in a gap of its error bars, gets a little.
    pub(super) fn factored(&self, length: usize, is_present: impl Fn(usize) -> bool) -> Option<Factored> {
        let widest = self.scale.0.iter().copied().fold(0.0, f64::max);
        let variance = |value: usize| match self.scale[value] {
            _ if !is_present(value) => f64::NAN,
            0.0 => (1e-3 * widest).powi(2),
            _ => self.own_variance(value),
        };
        self.error_covariance().factored(&(0..length).map(variance).collect::<Vec<_>>())
    }

    /// Applies a function to the factor of all values.
    pub(super) fn with_whole<T>(&self, length: usize, apply: impl FnOnce(&Factored) -> T) -> Option<T> {
        match self.whole {
            Some(kept) => kept.get_or_init(|| self.factored(length, |_| true)).as_ref().map(apply),
            None => self.factored(length, |_| true).as_ref().map(apply),
        }
    }

    /// `errors` are on the scale on which the noise adds.
    pub(super) fn matched(&self, errors: &[Datum], outliers: Option<OutlierLaw>) -> Option<Matched> {
        let laws: Vec<Vec<NormalPart>> = match &self.law {
            _ if self.dependence().is_some() => vec![parts(only(0.0), outliers)],
            ErrorLaw::Normal => vec![parts(only(1.0), outliers)],
            ErrorLaw::Student { df } => {
                df.0.iter().map(|df| parts(student::as_mixture(*df), outliers)).collect()
            }
        };
        propagation::propagate(self.error_covariance(), errors, |value| OwnError {
            scale: self.scale[value],
            parts: &laws[value.min(laws.len() - 1)],
            variance: self.own_variance(value),
        })
    }

    /// The discrepancy over its sd at every value of `prior`, of which these data's come first. `prior` is its covariance.
    pub fn discrepancy_given(
        &self,
        clean: &[f64],
        observed: &PreparedData,
        outliers: Option<OutlierLaw>,
        prior: &Factored,
        rng: &mut Rng,
    ) -> Option<Vec<f64>> {
        let matched =
            self.matched(&self.misses(&self.transform.apply_all(clean), &observed.data), outliers)?;
        let rest = ErrorCovariance { discrepancy: None, ..self.error_covariance() };
        draw_given(prior, &self.discrepancy.as_ref()?.sd, rest, &matched, rng)
    }

    /// Likewise the normal scores of a correlated noise. `clean` includes any discrepancy, and `geometry` has all values.
    pub fn scores_given(
        &self,
        clean: &[f64],
        observed: &PreparedData,
        outliers: Option<OutlierLaw>,
        geometry: &Geometry,
        rng: &mut Rng,
    ) -> Option<Vec<f64>> {
        let mut scores = self.errors(&self.transform.apply_all(clean), &observed.data);
        self.to_normal(&mut scores);
        let (unit, law) = (NoiseSetting(vec![1.0]), parts(only(0.0), outliers));
        let own = ErrorCovariance {
            geometry: &self.geometry,
            discrepancy: None,
            noise: Some((self.dependence()?, &unit)),
        };
        let matched =
            propagation::propagate(own, &scores, |_| OwnError { scale: 1.0, parts: &law, variance: 0.0 })?;
        let prior = ErrorCovariance { geometry, ..own }.factored_alone()?;
        draw_given(&prior, &unit, ErrorCovariance { noise: None, ..own }, &matched, rng)
    }
}

/// A free draw, corrected by how far data that were drawn with it miss the real ones (Matheron's rule). The errors are `sd`
/// times the process, and the `rest`.
fn draw_given(
    prior: &Factored,
    sd: &NoiseSetting,
    rest: ErrorCovariance,
    matched: &Matched,
    rng: &mut Rng,
) -> Option<Vec<f64>> {
    let (mut process, rest) = (prior.draw(rng), rest.factored(&matched.variances)?.draw(rng));
    let miss = |(value, error): (usize, &f64)| error - sd[value] * process[value] - rest[value];
    let mut pulls = matched.factored.solve(&matched.errors.iter().enumerate().map(miss).collect::<Vec<_>>());
    pulls.iter_mut().enumerate().for_each(|(value, pull)| *pull *= sd[value]);
    stats::add_scaled(&mut process, 1.0, &prior.times(pulls));
    Some(process)
}
