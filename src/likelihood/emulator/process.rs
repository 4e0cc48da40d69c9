//! A Gaussian process for several functions at once. They share a kernel, and so one predictive variance.

use std::sync::OnceLock;

use super::hyperparameters;
use super::kernel::{CovarianceKernel, KernelInputs, KernelTerm};
use crate::base::math::linalg::{self, Cholesky};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::likelihood::nn::Scaling;

/// The kernel is chosen on at most this many runs, or so many for each input, since each step of its search is cubic in them.
const MOST_FOR_KERNEL: usize = 250;
const FOR_EACH_INPUT: f64 = 2.5;

#[derive(Clone)]
pub struct GaussianProcess {
    /// Gives the inputs that were run a mean of 0 and an sd of 1.
    pub scaling: Scaling,
    pub kernel: CovarianceKernel,
    pub points: KernelInputs,
    /// A row for each point, and a column for each function.
    pub weights: Matrix,
    /// The Cholesky factor of the runs' covariance. Only variances need it.
    factor: OnceLock<Option<Cholesky>>,
    trend: OnceLock<Matrix>,
}

/// What the process would predict at each of its own points, had it not seen that one.
pub struct LeftOut {
    /// The true values less the predictions.
    pub errors: Matrix,
    pub variances: Vec<f64>,
}

fn scaled(scaling: &Scaling, inputs: &Matrix) -> Matrix {
    Matrix::from_fn(inputs.height(), inputs.width(), |row, column| {
        (inputs.row(row)[column] - scaling.0[column].centre) / scaling.0[column].spread
    })
}

impl GaussianProcess {
    pub fn new(scaling: Scaling, kernel: CovarianceKernel, scaled_inputs: Matrix, weights: Matrix) -> Self {
        Self {
            points: kernel.points(scaled_inputs),
            scaling,
            kernel,
            weights,
            factor: OnceLock::new(),
            trend: OnceLock::new(),
        }
    }

    pub fn fit(inputs: &Matrix, values: &Matrix) -> Self {
        let most = MOST_FOR_KERNEL.max((FOR_EACH_INPUT * inputs.width() as f64) as usize);
        let (scaling, sample) = (Scaling::of(inputs), stratified(inputs.height(), most));
        let kernel =
            hyperparameters::fit(&scaled(&scaling, &inputs.select(sample.clone())), &values.select(sample));
        Self::conditioned(scaling, kernel, inputs, values)
    }

    /// With a kernel that has been chosen already.
    pub fn conditioned(
        scaling: Scaling,
        mut kernel: CovarianceKernel,
        inputs: &Matrix,
        values: &Matrix,
    ) -> Self {
        let points = kernel.points(scaled(&scaling, inputs));
        let mut factor = Cholesky::of(&kernel.of_runs(&points));
        while factor.is_none() && kernel.nugget < 1e30 {
            kernel.nugget *= 10.0;
            factor = Cholesky::of(&kernel.of_runs(&points));
        }
        let unknown = || Matrix::filled(values.height(), values.width(), 0.0);
        let weights = factor.as_ref().map_or_else(unknown, |factor| factor.solve(values));
        Self { scaling, kernel, points, weights, factor: factor.into(), trend: OnceLock::new() }
    }

    fn factor(&self) -> Option<&Cholesky> {
        self.factor.get_or_init(|| Cholesky::of(&self.kernel.of_runs(&self.points))).as_ref()
    }

    pub fn at(&self, inputs: &Matrix) -> ProcessPrediction<'_> {
        let points = self.kernel.points(scaled(&self.scaling, inputs));
        ProcessPrediction { process: self, with_runs: self.kernel.between(&points, &self.points), points }
    }

    /// The means at these inputs, with the means to differentiate them. It is quicker than `at`, and knows no variance.
    pub fn differentiable_at(&self, inputs: &Matrix) -> Differentiable<'_> {
        let points = self.kernel.points(scaled(&self.scaling, inputs));
        let mut values = points.squared_distances(&self.points);
        let mut gradients = values.clone();
        for (value, derivative) in values.values_mut().iter_mut().zip(gradients.values_mut()) {
            KernelTerm { value: *value, derivative: *derivative } = self.kernel.stationary(*value);
        }
        let mut means = linalg::product(&values, &self.weights);
        stats::add_scaled(
            means.values_mut(),
            1.0,
            linalg::product(&points.inputs.beside(&[1.0]), self.trend()).values(),
        );
        Differentiable { process: self, images: points.images, gradients, means }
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
        let inverse = self.factor().map(Cholesky::inverse);
        let variance =
            |run: usize| inverse.as_ref().map_or(f64::NAN, |inverse| inverse.row(run)[run].recip());
        let variances: Vec<f64> = (0..self.weights.height()).map(variance).collect();
        let errors = Matrix::from_fn(variances.len(), self.weights.width(), |run, function| {
            self.weights.row(run)[function] * variances[run]
        });
        LeftOut { errors, variances }
    }
}

pub struct Differentiable<'a> {
    process: &'a GaussianProcess,
    images: Matrix,
    /// The kernel's derivative by the squared distance, between the inputs and the runs.
    gradients: Matrix,
    pub means: Matrix,
}

impl Differentiable<'_> {
    /// From a function's gradients by the means to those by the inputs.
    pub fn pull_back(&self, by_means: &Matrix) -> Matrix {
        let GaussianProcess { scaling, kernel, points, weights, .. } = self.process;
        let mut pulls = linalg::row_products(by_means, weights);
        pulls
            .values_mut()
            .iter_mut()
            .zip(self.gradients.values())
            .for_each(|(pull, derivative)| *pull *= 2.0 * derivative);
        let mut towards_runs = linalg::product(&pulls, &points.images);
        for ((row, image), pulls) in towards_runs.rows_mut().zip(self.images.rows()).zip(pulls.rows()) {
            stats::add_scaled(row, -pulls.iter().sum::<f64>(), image);
        }
        let (curved, linear) = (
            linalg::product(&towards_runs, &kernel.metric),
            linalg::row_products(by_means, self.process.trend()),
        );
        Matrix::from_fn(curved.height(), curved.width(), |row, column| {
            (linear.row(row)[column] - curved.row(row)[column]) / scaling.0[column].spread
        })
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
        self.process
            .factor()
            .map_or_else(|| self.with_runs.clone(), |factor| factor.whiten_rows(self.with_runs.clone()))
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
