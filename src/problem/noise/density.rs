//! The density of an additive noise, its gradient, and its map to normal scores.

use super::additive::{AdditiveAt, ErrorLaw};
use super::data::{Datum, PreparedData, WithOutliers};
use super::setting::NoiseSetting;
use super::{autoregression, student};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Rng;
use crate::problem::outliers::OutlierLaw;

fn is_exact(datum: &Datum) -> bool {
    datum.censored.is_none() && !datum.value.is_nan()
}

fn values(data: &[Datum]) -> Vec<f64> {
    data.iter().map(|datum| datum.value).collect()
}

/// The sum of a function of a setting over the values that are neither missing nor censored.
fn sum_over(setting: &NoiseSetting, data: &[Datum], function: fn(f64) -> f64) -> f64 {
    let positions = (0..data.len()).filter(|index| is_exact(&data[*index]));
    match setting.0[..] {
        [shared] => positions.count() as f64 * function(shared),
        _ => positions.map(|position| function(setting[position])).sum(),
    }
}

impl AdditiveAt<'_> {
    /// `locations` are the clean values under the transform.
    pub fn log_density(&self, locations: &[f64], observed: &PreparedData) -> f64 {
        let data = self.transformed(&observed.data);
        if self.is_joint(None) {
            let misses = data.less(locations, |_| 1.0);
            let log = match &observed.factored {
                Some(factored) => Some(factored.log_density(&values(&misses))),
                None => self.matched(&misses, None).map(|matched| matched.log_density),
            };
            return data.log_derivative + log.unwrap_or(f64::NEG_INFINITY);
        }
        let mut errors = data.less(locations, |value| self.scale[value]);
        let mut total = data.log_derivative - sum_over(&self.scale, &data.values, f64::ln);
        let exact = || (0..data.values.len()).filter(|index| is_exact(&data.values[*index]));
        let is_plain = |error: &Datum| error.censored.is_none() && !error.value.is_infinite();
        match &self.law {
            ErrorLaw::Normal => {}
            ErrorLaw::Student { df } if df.0.len() == 1 && errors.iter().all(is_plain) => {
                if self.rho == 0.0 {
                    return total + student::log_density_of_all(df[0], &errors);
                }
                total += student::to_normal_scores(df[0], &mut errors);
            }
            ErrorLaw::Student { df } => {
                total += sum_over(df, &data.values, student::log_height);
                total += exact().map(|index| student::log_fall(df[index], errors[index].value)).sum::<f64>();
                if self.rho == 0.0 {
                    exact().for_each(|index| errors[index].value = f64::NAN);
                }
                // What is left to add is the copula, and the chance of the censored values.
                self.to_normal(&mut errors);
                let scores = exact().map(|index| errors[index].value).filter(|score| !score.is_nan());
                total -= scores.map(stats::normal_log_density).sum::<f64>();
            }
        }
        autoregression::filter(&errors, self.rho, &self.geometry.steps, |term| total += term.log_density);
        total
    }

    pub(super) fn with_outliers(
        &self,
        clean: &[f64],
        observed: &PreparedData,
        law: OutlierLaw,
    ) -> WithOutliers {
        let (locations, data) = (self.transform.apply_all(clean), self.transformed(&observed.data));
        if self.is_joint(Some(law)) {
            return match self.matched(&data.less(&locations, |_| 1.0), Some(law)) {
                Some(matched) => WithOutliers {
                    log_density: data.log_derivative + matched.log_density,
                    chances: matched.chances,
                },
                None => {
                    WithOutliers { log_density: f64::NEG_INFINITY, chances: vec![law.share; clean.len()] }
                }
            };
        }
        let mut constant = data.log_derivative - sum_over(&self.scale, &data.values, f64::ln);
        let term = |index: usize, Datum { value, censored }: Datum| match (&self.law, censored) {
            (ErrorLaw::Normal, None) => stats::normal_log_density(value),
            (ErrorLaw::Normal, Some(side)) => stats::normal_log_cdf(side.sign() * value),
            (ErrorLaw::Student { df }, None) => student::log_fall(df[index], value),
            (ErrorLaw::Student { df }, Some(side)) => {
                stats::normal_log_cdf(side.sign() * student::to_normal(df[index], value))
            }
        };
        if let ErrorLaw::Student { df } = &self.law {
            constant += sum_over(df, &data.values, student::log_height);
        }
        let (errors, log_scale) = (data.less(&locations, |value| self.scale[value]), law.scale.ln());
        let mixed = |(index, error): (usize, &Datum)| {
            let wide = Datum { value: error.value / law.scale, ..*error };
            let stretch = if error.censored.is_none() { log_scale } else { 0.0 };
            (!error.value.is_nan()).then(|| law.mix(term(index, *error), term(index, wide) - stretch))
        };
        WithOutliers::of_each(constant, errors.iter().enumerate().map(mixed))
    }

    /// By each clean value. `None` if there is no formula.
    pub(super) fn gradients(
        &self,
        clean: &[f64],
        observed: &PreparedData,
        outliers: Option<OutlierLaw>,
    ) -> Option<Vec<f64>> {
        let locations = self.transform.apply_all(clean);
        let mut pulls = if self.is_joint(outliers) {
            let matched = self.matched(&self.misses(&locations, &observed.data), outliers)?;
            matched.factored.solve(&matched.errors)
        } else {
            let pull = |(index, &Datum { value, censored }): (usize, &Datum)| {
                let pull = match &self.law {
                    _ if value.is_nan() => return Some(0.0),
                    ErrorLaw::Normal => value,
                    ErrorLaw::Student { df } => (df[index] + 1.0) * value / (df[index] + value * value),
                };
                (self.rho == 0.0 && censored.is_none() && outliers.is_none())
                    .then_some(pull / self.scale[index])
            };
            self.errors(&locations, &observed.data).iter().enumerate().map(pull).collect::<Option<_>>()?
        };
        for (pull, clean) in pulls.iter_mut().zip(clean).filter(|(pull, _)| **pull != 0.0) {
            *pull *= self.transform.derivative(*clean);
        }
        Some(pulls)
    }

    /// Errors that are taken together leave out the censored values. Student's are then taken to be the innovations.
    pub(super) fn forward(&self, clean: &[f64], observed: &PreparedData) -> Vec<f64> {
        let (locations, mut z) = (self.transform.apply_all(clean), vec![f64::NAN; clean.len()]);
        if self.is_joint(None) {
            let misses = self.misses(&locations, &observed.data);
            let own =
                observed.factored.is_none().then(|| self.factored(z.len(), |value| is_exact(&misses[value])));
            let Some(factored) = observed.factored.as_ref().or(own.iter().flatten().next()) else { return z };
            let mut innovations: Vec<Datum> =
                factored.whiten(&values(&misses)).into_iter().map(Datum::from).collect();
            self.to_normal(&mut innovations);
            return values(&innovations);
        }
        let mut errors = self.errors(&locations, &observed.data);
        self.to_normal(&mut errors);
        autoregression::filter(&errors, self.rho, &self.geometry.steps, |term| z[term.position] = term.score);
        z
    }

    pub(super) fn inverse(&self, clean: &[f64], z: &[f64]) -> Vec<f64> {
        if self.is_joint(None) {
            let innovations: Vec<f64> =
                z.iter().enumerate().map(|(index, z)| self.error_of(index, *z)).collect();
            return self.shifted(clean, self.with_whole(z.len(), |whole| whole.colour(&innovations)));
        }
        let mut scores = z.to_vec();
        autoregression::from_innovations(&mut scores, self.rho, &self.geometry.steps);
        (0..clean.len()).map(|index| self.with_score(index, clean[index], scores[index])).collect()
    }

    fn shifted(&self, clean: &[f64], errors: Option<Vec<f64>>) -> Vec<f64> {
        let errors = errors.unwrap_or_else(|| vec![f64::NAN; clean.len()]);
        clean.iter().zip(errors).map(|(value, error)| self.transform.shift(*value, error)).collect()
    }

    /// Independent errors of Student's law, and any discrepancy.
    pub(super) fn draw_student(&self, clean: &[f64], df: &NoiseSetting, rng: &mut Rng) -> Vec<f64> {
        let mut errors: Vec<f64> =
            (0..clean.len()).map(|index| self.scale[index] * student::draw(df[index], rng)).collect();
        let Some(discrepancy) = &self.discrepancy else { return self.shifted(clean, Some(errors)) };
        let process = discrepancy.correlogram.over(&self.geometry).map(|prior| prior.draw(rng));
        let add = |process: Vec<f64>| {
            errors
                .iter_mut()
                .enumerate()
                .for_each(|(index, error)| *error += discrepancy.sd[index] * process[index]);
            errors
        };
        self.shifted(clean, process.map(add))
    }

    /// Of the noise and any discrepancy together, on the scale on which they add.
    pub(super) fn sd(&self, index: usize) -> f64 {
        self.discrepancy.as_ref().map_or(self.scale[index], |own| self.scale[index].hypot(own.sd[index]))
    }

    /// `rows` are errors in units of that.
    pub(super) fn decorrelate(&self, rows: &mut Matrix) {
        if !self.is_joint(None) {
            return rows
                .rows_mut()
                .for_each(|row| autoregression::to_innovations(row, self.rho, &self.geometry.steps));
        }
        self.with_whole(rows.width(), |whole| {
            for row in rows.rows_mut() {
                row.iter_mut().enumerate().for_each(|(index, error)| *error *= self.sd(index));
                let whitened = whole.whiten(row);
                row.copy_from_slice(&whitened);
            }
        });
    }
}
