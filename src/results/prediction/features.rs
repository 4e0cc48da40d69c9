//! A few features of x that tell what it says of one value, beyond what θ says.
//!
//! They are the columns that tell most, and a ridge regression on all the rest. The same is done with the sizes of the
//! values, which tell of a spread.

use crate::base::math::linalg::{self, Eigen};
use crate::base::math::matrix::Matrix;
use crate::base::math::regression::LeastSquares;
use crate::base::math::stats;

/// Up to this many columns are all taken as they are.
const FEW: usize = 6;
/// Among more columns than this, those are kept that correlate most with some target.
const MOST_COLUMNS: usize = 1000;
const MOST_LEVELS: usize = 4;
const MOST_SIZES: usize = 2;
/// Past what the best of so many unrelated columns would gain, in units of χ².
const MARGIN: f64 = 6.0;
/// The furthest value of a normal sample is under 2 of its ranges from 10% to 90%.
const HEAVY: f64 = 5.0;
/// The ridge penalties to try, as shares of the rows, since each column has a variance near 1.
const PENALTIES: [f64; 9] = [1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1000.0];

/// Standardised, and logarithmic in its tails if a few large values would outweigh the rest. `values` may go on past `rows`.
fn stabilised(values: &[f64], rows: usize) -> Vec<f64> {
    let sorted = stats::sorted(&values[..rows]);
    let [low, median, high] = [0.1, 0.5, 0.9].map(|share| stats::quantile(&sorted, share));
    let (unit, furthest) = (high - low, (median - sorted[0]).max(sorted[rows - 1] - median));
    let map = |value: &f64| {
        if unit > 0.0 && furthest > HEAVY * unit { ((value - median) / unit).asinh() } else { *value }
    };
    let mapped: Vec<f64> = values.iter().map(map).collect();
    let (mean, sd) = (stats::mean(&mapped[..rows]), stats::sd(&mapped[..rows]));
    mapped.iter().map(|value| if sd > 0.0 { (value - mean) / sd } else { 0.0 }).collect()
}

/// The χ² of a correlation, which holds whatever the spread of each run.
fn evidence(regressor: &[f64], target: &[f64]) -> f64 {
    let products: Vec<f64> = regressor.iter().zip(target).map(|(a, b)| a * b).collect();
    let total: f64 = products.iter().sum();
    total * total.abs() / stats::dot(&products, &products).max(f64::MIN_POSITIVE)
}

/// Regressors, each a row with a value for every run and then for the observation.
struct Design {
    columns: Matrix,
    /// The columns of the runs alone, less what θ explains.
    residuals: Matrix,
    gram: Matrix,
    eigen: Option<Eigen>,
    /// The residuals along each eigenvector.
    principal: Matrix,
}

impl Design {
    fn new(columns: Matrix, of_theta: &LeastSquares) -> Self {
        let runs = columns.width() - 1;
        let residuals =
            Matrix::from_rows(runs, columns.rows().map(|column| of_theta.residuals(&column[..runs])));
        let gram = linalg::row_products(&residuals, &residuals);
        let eigen = Eigen::of(&gram);
        let principal =
            eigen.as_ref().map(|eigen| linalg::product(&eigen.vectors, &residuals)).unwrap_or_default();
        Self { columns, residuals, gram, eigen, principal }
    }

    /// Features for `target`, which is left with what they do not explain. Single columns serve a Markov chain, and a ridge
    /// regression alone an effect that all columns share.
    fn explain(&self, target: &mut Vec<f64>, most: usize) -> Vec<Vec<f64>> {
        let mut after_ridge = target.clone();
        let dense = self.ridge(&mut after_ridge);
        let mut sparse = self.select(target, most);
        if !sparse.is_empty() {
            sparse.extend(self.ridge(target));
        }
        // The columns were picked for their fit to these very runs.
        let optimism =
            1.0 + sparse.len() as f64 * (2.0 * (self.gram.height() as f64).ln()) / target.len() as f64;
        if sparse.is_empty()
            || stats::dot(&after_ridge, &after_ridge) < optimism * stats::dot(target, target)
                && dense.is_some()
        {
            *target = after_ridge;
            return Vec::from_iter(dense);
        }
        sparse
    }

    /// One column after another, for as long as each tells more than chance would.
    fn select(&self, target: &mut [f64], most: usize) -> Vec<Vec<f64>> {
        let mut features = Vec::new();
        let (size, runs) = (self.gram.height(), target.len() as f64);
        let mut left: Vec<f64> = (0..size).map(|column| self.gram.row(column)[column]).collect();
        let (mut directions, threshold) = (Vec::<Vec<f64>>::new(), 2.0 * (size as f64).ln() + MARGIN);
        for _ in 0..most {
            let gain = |column: usize| match left[column] > 1e-9 * runs {
                true => stats::dot(self.residuals.row(column), target).powi(2) / left[column],
                false => 0.0,
            };
            let (best, gain) = (0..size)
                .map(|column| (column, gain(column)))
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .unwrap_or_default();
            if runs * gain <= threshold * stats::dot(target, target).max(1e-20) {
                break;
            }
            let mut direction = self.residuals.row(best).to_vec();
            for earlier in &directions {
                let along = stats::dot(earlier, &direction);
                stats::add_scaled(&mut direction, -along, earlier);
            }
            if evidence(&direction, target).abs() < threshold {
                break;
            }
            let length = stats::dot(&direction, &direction).sqrt();
            direction.iter_mut().for_each(|value| *value /= length);
            let along = stats::dot(&direction, target);
            stats::add_scaled(target, -along, &direction);
            left.iter_mut()
                .zip(self.residuals.rows())
                .for_each(|(left, column)| *left -= stats::dot(column, &direction).powi(2));
            directions.push(direction);
            features.push(self.columns.row(best).to_vec());
        }
        features
    }

    /// Each run's value is what it would be had the run been left out, so that it fits no better than the observation's.
    /// `None` if it explains no more than chance.
    fn ridge(&self, target: &mut Vec<f64>) -> Option<Vec<f64>> {
        let (eigen, runs, total) = (self.eigen.as_ref()?, target.len() as f64, stats::dot(target, target));
        let along: Vec<f64> = self.principal.rows().map(|direction| stats::dot(direction, target)).collect();
        // Generalised cross-validation.
        let error = |penalty: &f64| {
            let (mut explained, mut freedom) = (0.0, 0.0);
            for (value, along) in eigen.values.iter().map(|value| value.max(0.0)).zip(&along) {
                let inverse = (value + penalty).recip();
                (explained, freedom) = (
                    explained + along * along * inverse * (2.0 - value * inverse),
                    freedom + value * inverse,
                );
            }
            (total - explained).max(0.0) / (1.0 - freedom / runs).max(0.05).powi(2)
        };
        let penalty =
            PENALTIES.iter().map(|share| share * runs).min_by(|a, b| error(a).total_cmp(&error(b)))?;
        if runs * (total - error(&penalty)) <= MARGIN * total.max(1e-20) {
            return None;
        }
        let inverses: Vec<f64> =
            eigen.values.iter().map(|value| (value.max(0.0) + penalty).recip()).collect();
        let weights = Matrix::of_row(
            &along.iter().zip(&inverses).map(|(along, inverse)| along * inverse).collect::<Vec<_>>(),
        );
        let mut feature =
            linalg::product(&linalg::product(&weights, &eigen.vectors), &self.columns).values().to_vec();
        let mut residuals = stats::difference(target, linalg::product(&weights, &self.principal).values());
        let mut leverages = vec![0.0; target.len()];
        for (direction, inverse) in self.principal.rows().zip(&inverses) {
            leverages
                .iter_mut()
                .zip(direction)
                .for_each(|(leverage, value)| *leverage += value * value * inverse);
        }
        for ((value, residual), leverage) in feature.iter_mut().zip(&mut residuals).zip(leverages) {
            *residual /= (1.0 - leverage).max(0.01);
            *value -= leverage * *residual;
        }
        (evidence(&stats::difference(target, &residuals), target) > MARGIN).then(|| {
            *target = residuals;
            feature
        })
    }
}

pub struct Features {
    of_theta: LeastSquares,
    /// The features that every target is given.
    constant: Vec<Vec<f64>>,
    /// The designs for the targets' levels and for their sizes.
    designs: Option<[Design; 2]>,
}

impl Features {
    /// `x` has a row for each run and then the observed one. `ends` are its columns that end a series, and `targets` has a
    /// row for each value that will be asked about.
    pub fn new(thetas: &Matrix, x: &Matrix, ends: &[usize], targets: &Matrix) -> Self {
        let (runs, of_theta) = (thetas.height(), LeastSquares::on_rows(thetas, usize::MAX));
        let mut levels =
            Matrix::from_rows(runs + 1, (0..x.width()).map(|column| stabilised(&x.column(column), runs)));
        if x.width() <= FEW {
            return Self { of_theta, constant: levels.rows().map(<[f64]>::to_vec).collect(), designs: None };
        }
        let constant = ends.iter().map(|end| levels.row(*end).to_vec()).collect();
        if x.width() > MOST_COLUMNS {
            let unexplained =
                |target: &[f64]| [stats::standardised(&of_theta.residuals(target)), vec![0.0]].concat();
            let products =
                linalg::row_products(&levels, &Matrix::from_rows(runs + 1, targets.rows().map(unexplained)));
            let strongest: Vec<f64> =
                products.rows().map(|row| row.iter().fold(0.0, |most, one| one.abs().max(most))).collect();
            let mut order: Vec<usize> = (0..x.width()).collect();
            order.sort_by(|a, b| strongest[*b].total_cmp(&strongest[*a]));
            levels = levels.select(order[..MOST_COLUMNS].iter().copied());
        }
        let sizes = Matrix::from_values(runs + 1, levels.values().iter().map(|value| value.abs()).collect());
        let designs = rayon::join(|| Design::new(levels, &of_theta), || Design::new(sizes, &of_theta));
        Self { of_theta, constant, designs: Some(designs.into()) }
    }

    /// Each has a value for every run, and then for the observation.
    pub fn of(&self, target: &[f64]) -> Vec<Vec<f64>> {
        let mut features = Vec::new();
        if let Some([levels, sizes]) = &self.designs {
            let mut left = self.of_theta.residuals(&stabilised(target, target.len()));
            features = levels.explain(&mut left, MOST_LEVELS);
            let mut spread =
                self.of_theta.residuals(&left.iter().map(|value| value.abs()).collect::<Vec<_>>());
            features.extend(sizes.explain(&mut spread, MOST_SIZES));
        }
        let further: Vec<Vec<f64>> =
            self.constant.iter().filter(|one| !features.contains(one)).cloned().collect();
        [features, further].concat()
    }
}
