//! Works out from the simulations what each series is like: its kind, its delays, and any forcing.

use super::affine;
use super::affine::Regression;
use super::series::{Increments, Neighbourhood, PositionEffect, Series, Track};
use super::tracks::NEAR_LAGS;
use crate::base::math::linalg::{self, Eigen};
use crate::base::math::matrix::Matrix;
use crate::base::math::regression::{LeastSquares, chi_squared_score};
use crate::base::math::stats::{self, Interval};
use crate::base::math::whitening::Moments;
use crate::base::math::whitening::Whitening;
use crate::base::seed::stratified;
use crate::likelihood::encoding::Warp;
use crate::likelihood::nn::Unit;
use crate::likelihood::training_set::TrainingSet;
use crate::likelihood::{Omission, kind};
use crate::problem::Kind;

/// Longer lags than the near ones, up to this, are read if a test finds that they matter.
const LONGEST_LAG: usize = 100;
const MOST_FAR_LAGS: usize = 6;
/// If so many of the lags up to the next matter, the series has a long memory, and all of those are read.
const FEWEST_OF_LONG_MEMORY: usize = 4;
const LONG_MEMORY: usize = 32;
const SIGNIFICANT: f64 = 5.0;
const MOST_PATTERNS: usize = 8;
/// A pattern of forcing has this many times the largest variance that chance gives.
const PATTERN_MARGIN: f64 = 2.0;
/// Once there is one, weaker ones count towards the response.
const RESPONSE_MARGIN: f64 = 1.0;
/// Values that a regression or a test looks at, and that the search for patterns does.
const MOST_SAMPLED: usize = 30_000;
const MOST_IN_PATTERNS: usize = 1_000_000;
/// Patterns need this many simulations, unless those would have more than the next number of values.
const FEWEST_FOR_PATTERNS: usize = 200;
const MOST_COPIED: usize = 4_000_000;

/// An output's place in x, and what the user says of it.
pub struct OutputColumns<'a> {
    pub track: &'a Track,
    pub kind: Option<Kind>,
    /// Whether each column of x is modelled.
    pub is_modelled: &'a [bool],
}

impl OutputColumns<'_> {
    fn values<'b>(&'b self, x: &'b [f64]) -> impl Iterator<Item = f64> + 'b {
        self.track.columns().map(|column| if self.is_modelled[column] { x[column] } else { f64::NAN })
    }

    /// With its kind alone, which is settled on every success. `observed` must be possible too.
    pub fn series(&self, data: &TrainingSet, observed: &Matrix) -> Result<Series, Omission> {
        let (increments, length) = (self.increments(&data.x, observed), self.track.length);
        let amounts = |x: &[f64]| increments.amounts(self.values(x)).collect::<Vec<_>>();
        let rows: Vec<usize> = stratified(data.x.height(), (MOST_COPIED / length).max(20)).collect();
        let simulated = Matrix::from_rows(length, rows.iter().map(|row| amounts(data.x.row(*row))));
        let observed = Matrix::from_rows(length, observed.rows().map(amounts));
        // A value at its limit says nothing of the kind of the others.
        let is_measured = |index: &usize| {
            let (value, limits) = (simulated.values()[*index], self.track.limits_at(index % length));
            !value.is_nan() && value != limits.low && value != limits.high
        };
        let sampled: Vec<usize> =
            stratified(simulated.values().len(), MOST_SAMPLED).filter(is_measured).collect();
        let values: Vec<f64> = sampled.iter().map(|index| simulated.values()[*index]).collect();
        let ends = data.x.rows().flat_map(|x| <[f64; 2]>::from(stats::range(&amounts(x))));
        let (low, high) = stats::range(&Vec::from_iter(ends.filter(|end| end.is_finite())));
        let expected: Vec<f64> =
            observed.values().iter().copied().filter(|value| !value.is_nan()).chain([low, high]).collect();

        // Each warp is judged by a regression on the value before, which is there under warps of every shape.
        let sorted = stats::sorted(&values);
        let (typical, least_size) = (
            stats::quantile(&sorted, 0.5),
            0.01 * (stats::quantile(&sorted, 0.9) - sorted.first().unwrap_or(&0.0)),
        );
        let logarithm =
            if low > 0.0 { Warp::Log } else { Warp::Asinh { centre: 0.0, scale: least_size.max(1e-300) } };
        let predictors = |index: &usize| {
            let before =
                Some(index % length).filter(|position| *position > 0).map(|_| simulated.values()[index - 1]);
            let before = before.filter(|value| !value.is_nan());
            let warped = [Warp::Identity, Warp::Root { offset: 0.0 }, logarithm]
                .map(|warp| warp.apply(before.unwrap_or(typical)));
            let place = [(index % length) as f64, f64::from(before.is_none())];
            [data.context.row(rows[index / length]), &warped, &place].concat()
        };
        let context = Matrix::from_rows(data.context.width() + 5, sampled.iter().map(predictors));
        if values.is_empty() {
            return Err(Omission::Ignored);
        }
        let mut encoding =
            kind::detect(&values, &sampled, &expected, self.kind, &context, &LeastSquares::new(&context))?;
        if self.track.is_catalogue() && self.kind.is_none() {
            let (low, high) = stats::range(&expected);
            encoding = kind::within_edges(encoding, &sorted, Interval { low, high });
        }
        let measured: Vec<f64> = sorted.into_iter().filter(|value| !encoding.is_code(*value)).collect();
        Ok(Series {
            track: self.track.clone(),
            given: 0,
            increments,
            typical: stats::quantile(&measured, 0.5),
            encoding,
            unit: Unit { centre: 0.0, spread: 1.0 },
            memory: 0.0,
            others: Vec::new(),
            forcing: Vec::new(),
            response: None,
        })
    }

    fn increments(&self, simulated: &Matrix, observed: &Matrix) -> Increments {
        let rows = || simulated.rows().chain(observed.rows());
        let present = |x| self.values(x).filter(|value| !value.is_nan());
        let goes = |way: fn(&f64, &f64) -> bool| rows().all(|x| present(x).is_sorted_by(way));
        let (low, high) = stats::range(&rows().filter_map(|x| present(x).next()).collect::<Vec<_>>());
        let is_plain = matches!(self.track.neighbourhood, Neighbourhood::Lags(_))
            && self.track.limits == [Interval::EVERYTHING]
            && self.kind.is_none();
        if !is_plain || present(simulated.row(0)).count() < 3 || low >= high {
            Increments::No
        } else if goes(|a, b| a <= b) {
            Increments::Rising {
                origin: if (0.0..high - low).contains(&low) { 0.0 } else { low - (high - low) },
            }
        } else if goes(|a, b| a >= b) {
            Increments::Falling { origin: high + (high - low) }
        } else {
            Increments::No
        }
    }

    /// The nearest earlier positions. The first stands in for any that there are not.
    fn parents(&self, position: usize) -> Vec<usize> {
        match self.track.map() {
            Some(map) => map.parents(position).chain(std::iter::repeat(0)).take(NEAR_LAGS).collect(),
            None => {
                (1..self.track.length.min(NEAR_LAGS + 1)).map(|lag| position.saturating_sub(lag)).collect()
            }
        }
    }

    /// Fits the rest of a series to the simulations that will be trained on.
    pub fn complete(&self, series: &mut Series, data: &TrainingSet) {
        let length = self.track.length;
        let data =
            data.sample((MOST_IN_PATTERNS / length).max(FEWEST_FOR_PATTERNS.min(MOST_COPIED / length)));
        let centres = data.x.rows().flat_map(|x| series.increments.amounts(self.values(x)));
        let centres: Vec<f64> = centres
            .map(|amount| if amount.is_nan() { amount } else { series.encoding.encode(amount).centre })
            .collect();
        series.unit =
            Unit::of(&centres.iter().copied().filter(|centre| !centre.is_nan()).collect::<Vec<_>>());
        if length == 1 || self.track.is_catalogue() {
            return;
        }
        let standardised = centres.iter().map(|centre| (centre - series.unit.centre) / series.unit.spread);
        let values = Matrix::from_values(length, standardised.collect());
        let parents = Vec::from_iter((0..length).map(|position| self.parents(position)));
        let steps =
            |row: &[f64]| Vec::from_iter((1..length).map(|at| (row[at] - row[parents[at][0]]).powi(2)));
        let pairs = values.rows().flat_map(steps);
        let half_square = 0.5 * stats::mean(&pairs.filter(|square| !square.is_nan()).collect::<Vec<_>>());
        series.memory = if half_square.is_nan() { 0.0 } else { (1.0 - half_square).clamp(-0.9, 0.9999) };

        let linear = LagRegression::new(values, &data.context, &parents);
        if let Neighbourhood::Lags(lags) = &mut series.track.neighbourhood {
            lags.extend(linear.far_lags());
        }
        if let Some(patterns) = linear.patterns() {
            (series.forcing, series.response) = (patterns.forcing(), patterns.response(&linear.by_context));
        }
    }
}

/// What an autoregression leaves of a series, in which to look for more. Each table has a row for each simulation.
struct LagRegression {
    values: Matrix,
    /// 0 in a gap.
    residuals: Matrix,
    /// Whitened, and then a column of ones.
    context: Matrix,
    by_context: Whitening,
}

impl LagRegression {
    fn new(mut values: Matrix, context: &Matrix, parents: &[Vec<usize>]) -> Self {
        let (length, is_gap): (usize, Vec<bool>) =
            (values.width(), values.values().iter().map(|value| value.is_nan()).collect());
        for row in values.rows_mut() {
            for at in 0..length {
                if row[at].is_nan() {
                    row[at] = if at == 0 { 0.0 } else { row[parents[at][0]] };
                }
            }
        }
        let lagged = |index: usize| -> Vec<f64> {
            let (row, at) = (values.row(index / length), index % length);
            parents[at].iter().map(|parent| if at == 0 { 0.0 } else { row[*parent] }).collect()
        };
        let sampled: Vec<usize> =
            stratified(values.values().len(), MOST_SAMPLED).filter(|index| !is_gap[*index]).collect();
        let row = |index: &usize| {
            [context.row(index / length), &lagged(*index), &[values.values()[*index]]].concat()
        };
        let (first_lag, response) = (context.width(), context.width() + parents[0].len());
        let moments = Moments::of(Matrix::from_rows(response + 1, sampled.iter().map(row)));
        let regression = Regression::fit(&moments, first_lag, 0.0);
        let [by_context, by_lags] =
            [0..first_lag, first_lag..response].map(|columns| affine::whitening(&moments, columns));
        let centred = Matrix::from_rows(context.width(), context.rows().map(|row| by_context.centred(row)));
        let residual = |row: usize, at: usize| {
            let expected = regression.of_context(centred.row(row))
                + regression.of_features(&by_lags.centred(&lagged(row * length + at)));
            if is_gap[row * length + at] {
                0.0
            } else {
                ((values.row(row)[at] - expected) / regression.unit).clamp(-5.0, 5.0)
            }
        };
        Self {
            residuals: Matrix::from_fn(values.height(), length, residual),
            context: Matrix::from_rows(
                by_context.width() + 1,
                centred.rows().map(|row| by_context.whitened(row).chain([1.0]).collect::<Vec<_>>()),
            ),
            values,
            by_context,
        }
    }

    /// The lags at which the value, its square or its innovation predicts the residual, perhaps with a sign that θ decides.
    fn far_lags(&self) -> Vec<usize> {
        let length = self.values.width();
        let score = |lag: usize| {
            let (mut sums, mut squares) =
                (vec![0.0; self.context.width() + 2], vec![1e-300; self.context.width() + 2]);
            for index in stratified(self.values.height() * (length - lag), MOST_SAMPLED) {
                let (row, at) = (index / (length - lag), index % (length - lag));
                let (value, innovation) =
                    (self.values.row(row)[at].clamp(-3.0, 3.0), self.residuals.row(row)[at]);
                let terms = self
                    .context
                    .row(row)
                    .iter()
                    .map(|input| input * innovation)
                    .chain([value, value * value - 1.0]);
                for ((sum, square), term) in sums.iter_mut().zip(&mut squares).zip(terms) {
                    let product = term * self.residuals.row(row)[at + lag];
                    (*sum, *square) = (*sum + product, *square + product * product);
                }
            }
            chi_squared_score(
                &sums.iter().zip(&squares).map(|(sum, square)| sum * sum / square).collect::<Vec<_>>(),
            )
        };
        let mut scored: Vec<(f64, usize)> =
            (NEAR_LAGS + 1..=LONGEST_LAG.min(length / 2)).map(|lag| (score(lag), lag)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let significant = scored.iter().filter(|(score, _)| *score > SIGNIFICANT).map(|(_, lag)| *lag);
        let mut lags: Vec<usize> = significant.clone().take(MOST_FAR_LAGS).collect();
        if significant.filter(|lag| *lag <= LONG_MEMORY).count() >= FEWEST_OF_LONG_MEMORY {
            lags.extend(NEAR_LAGS + 1..=LONG_MEMORY.min(length / 2));
        }
        lags.sort_unstable();
        lags.dedup();
        lags
    }

    /// The principal components, over the positions, of the residuals' mean, size and slopes on θ.
    fn patterns(&self) -> Option<Patterns> {
        let (count, length) = (self.residuals.height(), self.residuals.width());
        let sizes: Vec<f64> = self.residuals.values().iter().map(|residual| residual.abs()).collect();
        let sizes = Matrix::from_values(length, stats::standardised(&sizes));
        let slopes = linalg::column_products(&self.context, &self.residuals);
        let of_sizes = linalg::column_products(&Matrix::filled(count, 1, 1.0), &sizes);
        // Each entry is standard normal if the positions are alike.
        let contrast = |sums: &[f64]| {
            let mean = stats::mean(sums);
            sums.iter().map(|sum| (sum - mean) / (count as f64).sqrt()).collect::<Vec<_>>()
        };
        let contrasts = Matrix::from_rows(length, slopes.rows().chain(of_sizes.rows()).map(contrast));
        let chance = ((length as f64).sqrt() + (contrasts.height() as f64).sqrt()).powi(2);
        let Eigen { values, vectors } = Eigen::of(&linalg::row_products(&contrasts, &contrasts))?;
        let strengths = values.iter().map(|value| value / chance).collect();
        Some(Patterns { strengths, courses: linalg::product(&vectors, &contrasts), loadings: vectors })
    }
}

/// Each table has a row for each component, from the strongest.
struct Patterns {
    /// In units of the largest variance that chance gives.
    strengths: Vec<f64>,
    /// Over the positions.
    courses: Matrix,
    /// On the whitened context, and then on the mean and the size.
    loadings: Matrix,
}

impl Patterns {
    fn above(&self, margin: f64) -> usize {
        self.strengths.partition_point(|strength| *strength > margin)
    }

    fn forcing(&self) -> Vec<Vec<f64>> {
        self.courses
            .rows()
            .take(self.above(PATTERN_MARGIN).min(MOST_PATTERNS))
            .map(stats::standardised)
            .collect()
    }

    fn response(&self, whitening: &Whitening) -> Option<PositionEffect> {
        let (kept, width) = (0..self.above(RESPONSE_MARGIN), whitening.width());
        let of_context = |component: usize| {
            let loadings = &self.loadings.row(component)[..width];
            self.strengths[component] * stats::dot(loadings, loadings)
        };
        kept.clone().find(|component| of_context(*component) > PATTERN_MARGIN)?;
        let whitened = linalg::column_products(
            &self.courses.select(kept.clone()),
            &self.loadings.select(kept).split(width).0,
        );
        let sd = (stats::dot(whitened.values(), whitened.values()) / whitened.height() as f64).sqrt();
        let weights = Matrix::from_fn(width, whitening.centre.len(), |row, input| {
            whitening.rows[row].get(input).map_or(0.0, |weight| weight / sd)
        });
        let slopes = linalg::product(&whitened, &weights).rows().map(<[f64]>::to_vec).collect();
        Some(PositionEffect { centre: whitening.centre.clone(), slopes })
    }
}
