//! What a measurement is expected to tell: the variance that it explains of the target, across draws of both from the posterior.

use rayon::prelude::*;

use crate::base::math::linalg::{self, Eigen};
use crate::base::math::matrix::Matrix;
use crate::base::math::regression::LeastSquares;
use crate::base::math::smoother::{Smoother, column_squares, rank_scores};
use crate::base::math::stats;

const MOST_CHOSEN: usize = 5;
/// A further measurement must remove this share of the variance that is left.
const LEAST_GAIN: f64 = 0.01;
/// Ridge penalties to try, as shares of the rows.
const PENALTIES: [f64; 10] = [1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 0.3, 1.0, 3.0, 30.0];

pub struct Candidates<'a> {
    /// Centred, with a row for each draw.
    target: &'a Matrix,
    squares: Vec<f64>,
    /// A row for each candidate, with what it would measure at each draw.
    measured: Matrix,
    /// The expected variance ratio of each by itself.
    pub ratios: Vec<f64>,
}

/// One step of the greedy list.
pub struct Chosen {
    pub candidate: usize,
    /// With it and all before it.
    pub ratio: f64,
}

impl<'a> Candidates<'a> {
    pub fn new(target: &'a Matrix, measured: Matrix) -> Self {
        let squares = column_squares(target);
        let ratio = |candidate: usize| {
            let explained = Smoother::new(measured.row(candidate)).explained(target, &squares);
            (1.0 - explained.iter().sum::<f64>() / squares.iter().sum::<f64>()).clamp(0.0, 1.0)
        };
        let ratios = (0..measured.height()).into_par_iter().map(ratio).collect();
        Self { target, squares, measured, ratios }
    }

    /// The variance ratio of these together, by a ridge regression whose penalty is cross-validated.
    pub fn together(&self, candidates: &[usize]) -> f64 {
        let count = self.target.height();
        let rows = Matrix::from_rows(
            count,
            candidates.iter().map(|one| stats::standardised(self.measured.row(*one))),
        );
        let is_wide = rows.height() > count;
        let gram =
            if is_wide { linalg::column_products(&rows, &rows) } else { linalg::row_products(&rows, &rows) };
        let best_alone = candidates.iter().map(|one| self.ratios[*one]).fold(1.0, f64::min);
        let Some(Eigen { values, vectors }) = Eigen::of(&gram) else { return best_alone };
        let directions = if is_wide { vectors } else { linalg::product(&vectors, &rows) };
        let products = linalg::product(&directions, self.target);
        let whole: f64 = self.squares.iter().sum();
        let ratio = |penalty: f64| {
            let (mut left, mut terms) = (whole, 1.0);
            for ((value, direction), along) in values.iter().zip(directions.rows()).zip(products.rows()) {
                let kept = value.max(0.0) / (value.max(0.0) + penalty * count as f64);
                left -= kept * (2.0 - kept) * stats::dot(along, along)
                    / stats::dot(direction, direction).max(f64::MIN_POSITIVE);
                terms += kept;
            }
            left.max(0.0) / whole / (1.0 - terms / count as f64).max(0.01).powi(2)
        };
        PENALTIES.map(ratio).into_iter().fold(best_alone, f64::min)
    }

    /// The measurement itself, and a cubic in its normal score.
    fn terms(&self, candidate: usize) -> [Vec<f64>; 4] {
        let scores = rank_scores(self.measured.row(candidate));
        let power = |power: i32| scores.iter().map(|score| score.powi(power)).collect();
        [self.measured.row(candidate).to_vec(), power(1), power(2), power(3)]
    }

    /// The best few, each given those before it.
    pub fn greedy(&self) -> Vec<Chosen> {
        let (count, all) = (self.target.height(), 0..self.ratios.len());
        let mut fit = LeastSquares::on_rows(&Matrix::filled(count, 1, 0.0), usize::MAX);
        // The best of many useless candidates gains this much by chance.
        let least = LEAST_GAIN.max((2.0 * (all.len() as f64).ln() + 4.0) / count as f64);
        let (mut chosen, mut gains): (Vec<Chosen>, Vec<f64>) =
            (Vec::new(), self.ratios.iter().map(|ratio| 1.0 - ratio).collect());
        while let Some(best) =
            all.clone().max_by(|a, b| gains[*a].total_cmp(&gains[*b])).filter(|best| gains[*best] > least)
        {
            let ratio = chosen.last().map_or(1.0, |last| last.ratio) * (1.0 - gains[best]);
            chosen.push(Chosen { candidate: best, ratio });
            if chosen.len() == MOST_CHOSEN || ratio < LEAST_GAIN.powi(2) {
                break;
            }
            self.terms(best).iter().for_each(|term| fit.add(term));
            let left = Matrix::from_rows(
                count,
                (0..self.target.width()).map(|column| fit.residuals(&self.target.column(column))),
            );
            let gain = |candidate: usize| {
                let mut wider = fit.clone();
                self.terms(candidate).iter().for_each(|term| wider.add(term));
                let added = &wider.basis()[fit.basis().len()..];
                let explained: f64 =
                    added.iter().flat_map(|term| linalg::times(&left, term)).map(|along| along * along).sum();
                explained / stats::dot(left.values(), left.values()) - added.len() as f64 / count as f64
            };
            gains = all.clone().into_par_iter().map(gain).collect();
        }
        chosen
    }
}
