//! A Gaussian process for several functions at once. They share a kernel, and so one predictive variance.
//!
//! A function may be known at only some of the points. The variance is then that of the points at which all are.

use std::sync::OnceLock;

use super::hyperparameters::{self, Bending, Hyperparameters};
use super::inputs::InputMap;
use super::kernel::{CovarianceKernel, KernelInputs, KernelTerm};
use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::{stats, vectorised};
use crate::base::seed::stratified;
use crate::likelihood::nn::Scaling;
use crate::store::record::v6::Block;

/// The kernel is chosen on at most this many runs, or so many for each input, since each step of its search is cubic in them.
const MOST_FOR_KERNEL: usize = 250;
const FOR_EACH_INPUT: f64 = 2.5;

#[derive(Clone)]
pub struct GaussianProcess {
    pub map: InputMap,
    pub kernel: CovarianceKernel,
    pub points: KernelInputs,
    /// A row for each point, and a column for each function.
    pub weights: Matrix,
    /// Empty if every function is known at every point.
    pub blocks: Vec<Block>,
    /// The Cholesky factor of the covariance of the runs that have every function. Only variances need it.
    factor: OnceLock<Option<Cholesky>>,
    trend: OnceLock<Matrix>,
}

/// What the process would predict at each of its own points, had it not seen that one.
pub struct LeftOut {
    /// The true values less the predictions.
    pub errors: Matrix,
    /// NaN at a point that lacks some function.
    pub variances: Vec<f64>,
}

/// The functions in groups that have NaN in the same rows. Empty if none has any.
pub fn blocks_of(values: &Matrix) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    if !values.values().iter().any(|value| value.is_nan()) {
        return blocks;
    }
    for function in 0..values.width() {
        let points: Vec<usize> =
            (0..values.height()).filter(|point| !values.row(*point)[function].is_nan()).collect();
        match blocks.iter_mut().find(|block| block.points == points) {
            Some(block) => block.functions.push(function),
            None => blocks.push(Block { functions: vec![function], points }),
        }
    }
    blocks
}

/// The points that are in every block.
fn shared_points(blocks: &[Block], count: usize) -> Vec<usize> {
    (0..count).filter(|point| blocks.iter().all(|block| block.points.binary_search(point).is_ok())).collect()
}

fn square_part(matrix: &Matrix, indices: &[usize]) -> Matrix {
    matrix.select(indices.iter().copied()).select_columns(indices)
}

impl GaussianProcess {
    pub fn new(
        map: InputMap,
        kernel: CovarianceKernel,
        scaled_inputs: Matrix,
        weights: Matrix,
        blocks: Vec<Block>,
    ) -> Self {
        Self {
            points: kernel.points(scaled_inputs),
            map,
            kernel,
            weights,
            blocks,
            factor: OnceLock::new(),
            trend: OnceLock::new(),
        }
    }

    /// NaN in `values` is a function that is not known at that point.
    pub fn fit(inputs: &Matrix, values: &Matrix, bending: Bending) -> Self {
        let blocks = blocks_of(values);
        let whole = Block {
            functions: Vec::from_iter(0..values.width()),
            points: shared_points(&blocks, inputs.height()),
        };
        // Where few runs have every function, those that most runs have say more of the kernel.
        let largest = blocks.iter().max_by_key(|block| block.points.len());
        let Block { functions, points } =
            largest.filter(|block| block.points.len() > 2 * whole.points.len()).unwrap_or(&whole);
        let most = MOST_FOR_KERNEL.max((FOR_EACH_INPUT * inputs.width() as f64) as usize);
        let (unbent, sample) = (
            InputMap { scaling: Scaling::of(inputs), bends: Vec::new() },
            stratified(points.len(), most).map(|place| points[place]),
        );
        let Hyperparameters { kernel, bends } = hyperparameters::fit(
            &unbent.apply(&inputs.select(sample.clone())),
            &values.select(sample).select_columns(functions),
            bending,
        );
        Self::conditioned(InputMap { bends, ..unbent }, kernel, inputs, values)
    }

    /// With a kernel that has been chosen already.
    pub fn conditioned(
        map: InputMap,
        mut kernel: CovarianceKernel,
        inputs: &Matrix,
        values: &Matrix,
    ) -> Self {
        let points = kernel.points(map.apply(inputs));
        let mut factor = Cholesky::of(&kernel.of_runs(&points));
        while factor.is_none() && kernel.nugget < 1e30 {
            kernel.nugget *= 10.0;
            factor = Cholesky::of(&kernel.of_runs(&points));
        }
        let (blocks, mut weights) = (blocks_of(values), Matrix::filled(values.height(), values.width(), 0.0));
        if blocks.is_empty() {
            weights = factor.as_ref().map_or(weights, |factor| factor.solve(values));
            return Self {
                map,
                kernel,
                points,
                weights,
                blocks,
                factor: factor.into(),
                trend: OnceLock::new(),
            };
        }
        let covariance = kernel.of_runs(&points);
        for Block { functions, points } in &blocks {
            let Some(factor) = Cholesky::of(&square_part(&covariance, points)) else { continue };
            let own = factor.solve(&values.select(points.iter().copied()).select_columns(functions));
            for (point, row) in points.iter().zip(own.rows()) {
                functions
                    .iter()
                    .zip(row)
                    .for_each(|(function, weight)| weights.row_mut(*point)[*function] = *weight);
            }
        }
        Self::new(map, kernel, points.inputs, weights, blocks)
    }

    fn whole_points(&self) -> Vec<usize> {
        shared_points(&self.blocks, self.weights.height())
    }

    fn factor(&self) -> Option<&Cholesky> {
        let factor = || Cholesky::of(&square_part(&self.kernel.of_runs(&self.points), &self.whole_points()));
        self.factor.get_or_init(factor).as_ref()
    }

    pub fn at(&self, inputs: &Matrix) -> ProcessPrediction<'_> {
        let points = self.kernel.points(self.map.apply(inputs));
        ProcessPrediction { process: self, with_runs: self.kernel.between(&points, &self.points), points }
    }

    pub fn at_own_points(&self) -> Matrix {
        linalg::product(&self.kernel.between(&self.points, &self.points), &self.weights)
    }

    /// The means at these inputs, with the means to differentiate them. It is quicker than `at`, and knows no variance.
    pub fn differentiable_at(&self, inputs: &Matrix) -> Differentiable<'_> {
        let points = self.kernel.points(self.map.apply(inputs));
        let mut values = points.squared_distances(&self.points);
        let mut gradients = values.clone();
        vectorised(
            #[inline(always)]
            || {
                for (value, derivative) in values.values_mut().iter_mut().zip(gradients.values_mut()) {
                    KernelTerm { value: *value, derivative: *derivative } = self.kernel.stationary(*value);
                }
            },
        );
        let mut means = linalg::product(&values, &self.weights);
        stats::add_scaled(
            means.values_mut(),
            1.0,
            linalg::product(&points.inputs.beside(&[1.0]), self.trend()).values(),
        );
        Differentiable { process: self, points, gradients, means }
    }

    /// The linear part's coefficients: a row for each input, and one for the constant.
    fn trend(&self) -> &Matrix {
        self.trend.get_or_init(|| {
            let mut trend = linalg::column_products(&self.points.inputs.beside(&[1.0]), &self.weights);
            trend.values_mut().iter_mut().for_each(|coefficient| *coefficient *= self.kernel.linear);
            trend
        })
    }

    /// In closed form (Rasmussen and Williams 2006, section 5.4.2).
    pub fn left_out(&self) -> LeftOut {
        let of_points = |factor: Option<&Cholesky>, points: &[usize]| {
            let mut variances = vec![f64::NAN; self.weights.height()];
            if let Some(inverse) = factor.map(Cholesky::inverse) {
                points
                    .iter()
                    .enumerate()
                    .for_each(|(at, point)| variances[*point] = inverse.row(at)[at].recip());
            }
            variances
        };
        let variances = of_points(self.factor(), &self.whole_points());
        let mut errors = Matrix::from_fn(variances.len(), self.weights.width(), |run, function| {
            self.weights.row(run)[function] * variances[run]
        });
        for Block { functions, points } in &self.blocks {
            let factor = Cholesky::of(&square_part(&self.kernel.of_runs(&self.points), points));
            for (run, variance) in of_points(factor.as_ref(), points).into_iter().enumerate() {
                // Where a function is not known, it has been left out already.
                let variance = if variance.is_nan() { 0.0 } else { variance };
                functions.iter().for_each(|function| {
                    errors.row_mut(run)[*function] = self.weights.row(run)[*function] * variance
                });
            }
        }
        LeftOut { errors, variances }
    }
}

pub struct Differentiable<'a> {
    process: &'a GaussianProcess,
    points: KernelInputs,
    /// The kernel's derivative by the squared distance, between the inputs and the runs.
    gradients: Matrix,
    pub means: Matrix,
}

impl Differentiable<'_> {
    /// The change of the means for a small change of each row of inputs.
    pub fn push_forward(&self, changes: &Matrix) -> Matrix {
        let GaussianProcess { map, kernel, points, weights, .. } = self.process;
        let changes = map.times_slopes(&self.points.inputs, changes);
        let of_images = linalg::row_products(&changes, &kernel.metric);
        let mut of_kernel = linalg::row_products(&of_images, &points.images);
        for (row, entries) in of_kernel.rows_mut().enumerate() {
            let own = stats::dot(of_images.row(row), self.points.images.row(row));
            entries
                .iter_mut()
                .zip(self.gradients.row(row))
                .for_each(|(entry, derivative)| *entry = 2.0 * derivative * (own - *entry));
        }
        let mut total = linalg::product(&of_kernel, weights);
        stats::add_scaled(
            total.values_mut(),
            1.0,
            linalg::product(&changes.beside(&[0.0]), self.process.trend()).values(),
        );
        total
    }

    /// From a function's gradients by the means to those by the inputs.
    pub fn pull_back(&self, by_means: &Matrix) -> Matrix {
        let linear = linalg::row_products(by_means, self.process.trend()).split(self.points.inputs.width()).0;
        self.through_kernel(linalg::row_products(by_means, &self.process.weights), &linear)
    }

    /// The gradients of the variances by the inputs. `prediction` is at the same inputs.
    pub fn variance_gradients(&self, prediction: &ProcessPrediction) -> Matrix {
        let (process, whole) = (self.process, self.process.whole_points());
        let mut weights = Matrix::filled(self.means.height(), process.weights.height(), 0.0);
        if let Some(factor) = process.factor() {
            let solved = factor.solve(&linalg::transposed(&prediction.with_runs.select_columns(&whole)));
            for (run, own) in whole.iter().zip(solved.rows()) {
                weights.rows_mut().zip(own).for_each(|(row, weight)| row[*run] = *weight);
            }
        }
        let mut linear = linalg::product(&weights, &process.points.inputs);
        stats::add_scaled(linear.values_mut(), -1.0, self.points.inputs.values());
        self.through_kernel(weights, &linear.scaled(process.kernel.linear)).scaled(-2.0)
    }

    /// The gradients of a weighted sum of the kernel at the runs. `linear` are those of its linear part, in the kernel's inputs.
    fn through_kernel(&self, mut pulls: Matrix, linear: &Matrix) -> Matrix {
        let GaussianProcess { map, kernel, points, .. } = self.process;
        pulls
            .values_mut()
            .iter_mut()
            .zip(self.gradients.values())
            .for_each(|(pull, derivative)| *pull *= 2.0 * derivative);
        let mut towards_runs = linalg::product(&pulls, &points.images);
        for ((row, image), pulls) in towards_runs.rows_mut().zip(self.points.images.rows()).zip(pulls.rows())
        {
            stats::add_scaled(row, -pulls.iter().sum::<f64>(), image);
        }
        let curved = linalg::product(&towards_runs, &kernel.metric);
        let sums = Matrix::from_values(curved.width(), stats::difference(linear.values(), curved.values()));
        map.times_slopes(&self.points.inputs, &sums)
    }
}

/// The process at some inputs. Variances are in units of a function's amplitude.
pub struct ProcessPrediction<'a> {
    process: &'a GaussianProcess,
    pub points: KernelInputs,
    /// The kernel between those inputs and the runs.
    with_runs: Matrix,
}

impl ProcessPrediction<'_> {
    pub fn means(&self) -> Matrix {
        linalg::product(&self.with_runs, &self.process.weights)
    }

    fn explained(&self) -> Matrix {
        let with_runs = match self.process.blocks.is_empty() {
            true => self.with_runs.clone(),
            false => self.with_runs.select_columns(&self.process.whole_points()),
        };
        match self.process.factor() {
            Some(factor) => factor.whiten_rows(with_runs),
            None => with_runs,
        }
    }

    pub fn variances(&self) -> Vec<f64> {
        let kernel = &self.process.kernel;
        let left = |(input, explained): (&[f64], &[f64])| {
            (kernel.variance(input) - stats::dot(explained, explained)).max(kernel.nugget)
        };
        self.points.inputs.rows().zip(self.explained().rows()).map(left).collect()
    }

    /// The covariance of what runs at these inputs would give.
    pub fn covariance(&self) -> Matrix {
        let (mut covariance, explained) = (self.process.kernel.of_runs(&self.points), self.explained());
        covariance
            .values_mut()
            .iter_mut()
            .zip(linalg::row_products(&explained, &explained).values())
            .for_each(|(entry, known)| *entry -= known);
        covariance
    }
}
