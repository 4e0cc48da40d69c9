//! A Gaussian noise's log likelihood as a function of the scores, at a cost that does not grow with the outputs.
//!
//! Each error is linear in the scores, so a sum of squared errors is that of a few combinations of them. With `ar1` the
//! same holds for each value beside the one before it, with one block for each width of gap.

use super::censored::{CensoredStretches, SeenValue};
use super::components::Components;
use super::outputs::EmulatedOutput;
use crate::base::math::linalg;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, LN_SQRT_2PI};
use crate::problem::noise::{ErrorLaw, NoiseAt, PreparedData};
use crate::problem::{Lag, Noise};

pub struct Quadratic {
    /// Each row, times the scores and a final 1, is one combination of errors.
    rows: Matrix,
    blocks: Vec<LagBlock>,
    /// Their errors are the last rows.
    censored: Option<CensoredStretches>,
    constant: f64,
}

/// The values that lie equally far behind the one before them.
struct LagBlock {
    /// Absent for values that depend on no other. Otherwise the block's rows are followed by as many for those before.
    lag: Option<Lag>,
    values: usize,
    rows: usize,
}

/// What θ may change of the noise.
struct NoiseShape {
    scale: f64,
    rho: f64,
}

impl NoiseShape {
    fn of(noise: &NoiseAt) -> Self {
        match noise {
            NoiseAt::Additive(at) if !at.is_joint(None) => {
                Self { scale: if at.scale.0.len() == 1 { at.scale[0] } else { 1.0 }, rho: at.rho }
            }
            _ => Self { scale: 1.0, rho: 0.0 },
        }
    }
}

impl Quadratic {
    /// `None` unless the noise is Gaussian, with a shape that θ does not change. `noise` is at any θ.
    pub fn new(
        output: &EmulatedOutput,
        noise: &NoiseAt,
        observed: &PreparedData,
        components: &Components,
    ) -> Option<Self> {
        let transformed = observed.data.transformed.as_ref().filter(|_| output.is_direct())?;
        let has_censored = transformed.values.iter().any(|datum| datum.censored.is_some());
        let present: Vec<usize> = (0..transformed.values.len())
            .filter(|position| !transformed.values[*position].value.is_nan())
            .collect();
        let error = |position: usize, scale: f64| -> Vec<f64> {
            let column = output.columns.start + position;
            let offset = transformed.values[position].value - components.centre[column];
            components
                .basis
                .rows()
                .map(|component| -component[column])
                .chain([offset])
                .map(|entry| entry / scale)
                .collect()
        };
        let width = components.basis.height() + 1;
        let mut form = Self {
            rows: Matrix::with_width(width),
            blocks: Vec::new(),
            censored: None,
            constant: transformed.log_derivative,
        };
        match (output.noise.as_ref()?, noise, &observed.factored) {
            (_, _, Some(factored)) if !present.is_empty() && !has_censored => {
                let errors =
                    Matrix::from_rows(width, (0..transformed.values.len()).map(|value| error(value, 1.0)));
                let whitened = (0..width).map(|column| factored.whiten(&errors.column(column)));
                let whitened = linalg::transposed(&Matrix::from_rows(errors.height(), whitened));
                form.add(None, &whitened.select(present));
                form.constant += factored.log_height();
            }
            (Noise::Additive(declared), NoiseAt::Additive(at), _)
                if matches!(at.law, ErrorLaw::Normal)
                    && !at.is_joint(None)
                    && (at.scale.0.len() == 1 || declared.scale.is_constant()) =>
            {
                let scale = |position: usize| if at.scale.0.len() == 1 { 1.0 } else { at.scale[position] };
                let steps = declared.ar1.as_ref().map(|_| &at.geometry.steps);
                let order: Vec<usize> = steps.map_or(present.clone(), |steps| {
                    steps.order.iter().copied().filter(|value| present.binary_search(value).is_ok()).collect()
                });
                let mut pairs: Vec<(Option<Lag>, Vec<f64>)> = Vec::new();
                let mut seen: Vec<SeenValue> = Vec::new();
                for (index, &position) in order.iter().enumerate() {
                    let before = index.checked_sub(1).map(|index| order[index]);
                    let lag = before.and_then(|before| steps?.lag(before, position));
                    let both = [position].into_iter().chain(before.filter(|_| lag.is_some()));
                    let censored = transformed.values[position].censored;
                    let needs_filter = both.clone().any(|own| transformed.values[own].censored.is_some());
                    seen.push(SeenValue { position, censored, needs_filter });
                    if censored.is_none() {
                        form.constant -= scale(position).ln();
                    }
                    if !needs_filter {
                        pairs.push((lag, both.flat_map(|own| error(own, scale(own))).collect()));
                        form.constant -= LN_SQRT_2PI;
                    }
                }
                pairs.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
                for alike in pairs.chunk_by(|a, b| a.0 == b.0) {
                    form.add(
                        alike[0].0,
                        &Matrix::from_rows(alike[0].1.len(), alike.iter().map(|pair| &pair.1)),
                    );
                }
                form.censored = has_censored.then(|| CensoredStretches::among(&seen, steps));
                for value in form.censored.iter().flat_map(|stretches| &stretches.values) {
                    form.rows.push(&error(value.position, scale(value.position)));
                }
            }
            _ => return None,
        }
        // A matrix has no rows without a column, and an output may be all gaps.
        if form.rows.height() == 0 {
            form.rows.push(&vec![0.0; width]);
        }
        Some(form)
    }

    fn add(&mut self, lag: Option<Lag>, errors: &Matrix) {
        let compressed = linalg::compressed(errors);
        let (own, before) = compressed.split(self.rows.width());
        own.rows().chain(before.rows()).for_each(|row| self.rows.push(row));
        self.blocks.push(LagBlock { lag, values: errors.height(), rows: compressed.height() });
    }

    /// A row for each row of scores, to pass to `log_density`.
    pub fn combinations(&self, scores: &Matrix) -> Matrix {
        linalg::row_products(&scores.beside(&[1.0]), &self.rows)
    }

    /// From gradients by the combinations to those by the scores, with one more column that means nothing.
    pub fn pull_back(&self, by_combinations: &Matrix) -> Matrix {
        linalg::product(by_combinations, &self.rows)
    }

    pub fn is_differentiable(&self) -> bool {
        self.censored.is_none()
    }

    /// Turns one row of combinations into the gradient of `log_density` by them.
    pub fn differentiate(&self, noise: &NoiseAt, mut combinations: &mut [f64]) {
        let NoiseShape { scale, rho } = NoiseShape::of(noise);
        for block in &self.blocks {
            let correlation = block.lag.map_or(0.0, |lag| lag.correlation(rho));
            let own = combinations.split_off_mut(..block.rows).unwrap_or_default();
            let before =
                combinations.split_off_mut(..block.lag.map_or(0, |_| block.rows)).unwrap_or_default();
            stats::add_scaled(own, -correlation, before);
            own.iter_mut().for_each(|error| *error /= -scale * scale * (1.0 - correlation * correlation));
            before.iter_mut().zip(own).for_each(|(before, own)| *before = -correlation * *own);
        }
    }

    pub fn log_density(&self, noise: &NoiseAt, mut combinations: &[f64]) -> f64 {
        let (NoiseShape { scale, rho }, mut total) = (NoiseShape::of(noise), self.constant);
        for block in &self.blocks {
            let mut next = || combinations.split_off(..block.rows).unwrap_or_default();
            let (own, correlation) = (next(), block.lag.map_or(0.0, |lag| lag.correlation(rho)));
            let squares = match block.lag {
                None => stats::dot(own, own),
                Some(_) => {
                    own.iter().zip(next()).map(|(own, before)| (own - correlation * before).powi(2)).sum()
                }
            };
            let variance = scale * scale * (1.0 - correlation * correlation);
            total -= 0.5 * (squares / variance + block.values as f64 * variance.ln());
        }
        total
            + self.censored.as_ref().map_or(0.0, |stretches| stretches.log_density(combinations, scale, rho))
    }
}
