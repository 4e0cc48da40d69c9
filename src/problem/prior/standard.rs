//! The standardised features by which a regression sees θ and the conditions.
//!
//! Saved models work these out again from their workflow, so no coding may change.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use super::factor::Factor;
use super::law::Law;
use super::scalar::{Family, Scalar};
use crate::base::math::circular;
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::Interval;
use crate::problem::domain::{Domain, Levels};

/// How a fixed parameter that earlier simulations varied is read. A run folder stores this as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spacing {
    Linear,
    Logarithmic,
}

/// The features of one input.
#[derive(Clone, Debug)]
pub(super) enum Coding {
    Scalar(Scalar),
    Plain,
    Logarithm,
    CubeRoot,
    /// The cosine and the sine.
    Angle(Interval),
    /// An indicator for each level but the first.
    Indicators(Arc<Levels>),
    /// None: it follows from this many inputs before it, or tells nothing of a trial.
    After(usize),
}

impl Coding {
    pub fn of_domain(domain: &Domain) -> Self {
        match domain {
            Domain::Real | Domain::Whole => Self::Plain,
            Domain::Periodic(circle) => Self::Angle(*circle),
            Domain::Levels(levels) => Self::Indicators(levels.clone()),
        }
    }

    pub fn of_factor(factor: &Factor, element: usize) -> Self {
        match (factor.scalar(element), factor.family()) {
            (Some(scalar), _) => Self::Scalar(scalar),
            (_, Some(Family::LogUniform | Family::LogNormal { .. })) => Self::Logarithm,
            (_, Some(Family::Gamma { .. })) => Self::CubeRoot,
            _ if matches!(factor.law, Law::Dirichlet) && element + 1 == factor.columns.len() => {
                Self::After(element)
            }
            _ => Self::of_domain(&factor.support(element).domain),
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Angle(_) => 2,
            Self::Indicators(levels) => levels.values.len() - 1,
            Self::After(_) => 0,
            _ => 1,
        }
    }

    fn push(&self, value: f64, features: &mut Vec<f64>) {
        match self {
            Self::Scalar(scalar) => features.push(scalar.to_standard(value)),
            Self::Plain => features.push(value),
            Self::Logarithm => features.push(value.ln()),
            Self::CubeRoot => features.push(value.cbrt()),
            Self::Angle(circle) => {
                features.extend([f64::cos, f64::sin].map(|part| part(circular::angle(*circle, value))))
            }
            Self::Indicators(levels) => {
                features.extend(levels.values[1..].iter().map(|level| f64::from(*level == value)))
            }
            Self::After(_) => {}
        }
    }

    fn pull_back(&self, value: f64, by_features: &[f64]) -> f64 {
        match self {
            Self::Scalar(scalar) => by_features[0] * scalar.standard_derivative(value),
            Self::Plain => by_features[0],
            Self::Logarithm => by_features[0] / value,
            Self::CubeRoot => by_features[0] * value.cbrt() / (3.0 * value),
            Self::Angle(circle) => {
                let (sin, cos) = circular::angle(*circle, value).sin_cos();
                (by_features[1] * cos - by_features[0] * sin) * TAU / circle.width()
            }
            Self::Indicators(_) | Self::After(_) => 0.0,
        }
    }
}

/// A model keeps the one that it was trained with, whatever the prior becomes.
#[derive(Clone, Debug)]
pub struct Standardiser(Arc<[Coding]>);

impl Standardiser {
    pub(super) fn new(codings: Vec<Coding>) -> Self {
        Self(codings.into())
    }

    /// The features of the first so many inputs.
    pub fn width_of(&self, inputs: usize) -> usize {
        self.0[..inputs].iter().map(Coding::width).sum()
    }

    pub fn width(&self) -> usize {
        self.width_of(self.0.len())
    }

    /// `inputs` are θ, with or without the conditions.
    pub fn row(&self, inputs: &[f64]) -> Vec<f64> {
        let mut features = Vec::with_capacity(inputs.len());
        self.0.iter().zip(inputs).for_each(|(coding, value)| coding.push(*value, &mut features));
        features
    }

    pub fn rows(&self, inputs: &Matrix) -> Matrix {
        let mut features = Vec::with_capacity(inputs.values().len());
        for row in inputs.rows() {
            self.0.iter().zip(row).for_each(|(coding, value)| coding.push(*value, &mut features));
        }
        Matrix::from_values(self.width_of(inputs.width()), features)
    }

    /// The features that follow those of θ.
    pub fn conditions(&self, conditions: &[f64]) -> Vec<f64> {
        let (mut features, codings) = (Vec::new(), &self.0[self.0.len() - conditions.len()..]);
        codings.iter().zip(conditions).for_each(|(coding, value)| coding.push(*value, &mut features));
        features
    }

    /// The features that tell the values of these inputs, in order.
    pub fn features_of(&self, inputs: &[usize]) -> Vec<usize> {
        let mut starts = vec![0];
        self.0.iter().for_each(|coding| starts.push(starts[starts.len() - 1] + coding.width()));
        let own = |input: &usize| -> Range<usize> {
            let before = if let Coding::After(count) = self.0[*input] { count } else { 0 };
            starts[input - before]..starts[input + 1]
        };
        let mut features: Vec<usize> = inputs.iter().flat_map(own).collect();
        features.sort_unstable();
        features.dedup();
        features
    }

    /// For each feature, how fast the logarithm of its input grows with it; 0 if it is linear.
    pub fn growth_rates(&self) -> Vec<f64> {
        let rate = |coding: &Coding| match coding {
            Coding::Scalar(scalar) => scalar.growth_rate(),
            Coding::Logarithm => 1.0,
            _ => 0.0,
        };
        self.0.iter().flat_map(|coding| std::iter::repeat_n(rate(coding), coding.width())).collect()
    }

    /// From a gradient by the features to one by θ, for each row. Features past those of θ are passed over.
    pub fn pull_back(&self, thetas: &Matrix, by_features: Evaluations) -> Evaluations {
        let mut evaluations = Vec::with_capacity(thetas.values().len());
        for (theta, mut rest) in thetas.rows().zip(by_features.gradients.rows()) {
            for (coding, value) in self.0.iter().zip(theta) {
                evaluations
                    .push(coding.pull_back(*value, rest.split_off(..coding.width()).unwrap_or_default()));
            }
        }
        Evaluations {
            values: by_features.values,
            gradients: Matrix::from_values(thetas.width(), evaluations),
        }
    }
}
