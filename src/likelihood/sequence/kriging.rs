//! Predictions of a site from its neighbours, under a few fixed covariances.
//!
//! They carry the geometry, so that the networks need only weigh them: a blend of these is near the kriging of most fields.

use crate::base::math::linalg::Cholesky;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

/// The neighbours that a prediction weighs.
pub const PARENTS: usize = 16;

#[derive(Clone, Copy)]
enum Roughness {
    Exponential,
    Matern32,
    Gaussian,
}

/// A covariance of variance 1, and the noise on top of it.
#[derive(Clone, Copy)]
pub struct Reference {
    roughness: Roughness,
    /// In spacings of the sites.
    range: f64,
    nugget: f64,
    /// A direction in the first two axes, along which the range is `STRETCH` times as long.
    along: Option<[f64; 2]>,
}

const STRETCH: f64 = 3.0;
const DIAGONAL: f64 = std::f64::consts::FRAC_1_SQRT_2;

impl Reference {
    const fn new(roughness: Roughness, range: f64, nugget: f64) -> Self {
        Self { roughness, range, nugget, along: None }
    }

    const fn stretched(along: [f64; 2]) -> Self {
        Self { along: Some(along), ..Self::new(Roughness::Exponential, 4.0, 1e-3) }
    }

    fn between(self, a: &[f64], b: &[f64]) -> f64 {
        let mut square = crate::problem::squared_distance(a, b);
        if let (Some([east, north]), [_, _, ..]) = (self.along, a) {
            square -= (1.0 - STRETCH.powi(-2)) * (east * (a[0] - b[0]) + north * (a[1] - b[1])).powi(2);
        }
        let scaled = square.max(0.0).sqrt() / self.range;
        match self.roughness {
            Roughness::Exponential => (-scaled).exp(),
            Roughness::Matern32 => (1.0 + 3_f64.sqrt() * scaled) * (-(3_f64.sqrt()) * scaled).exp(),
            Roughness::Gaussian => (-0.5 * scaled * scaled).exp(),
        }
    }
}

/// A grid uses the first few, since its networks also weigh each neighbour by itself.
pub const REFERENCES: [Reference; 13] = [
    Reference::new(Roughness::Exponential, 8.0, 1e-3),
    Reference::new(Roughness::Exponential, 1.0, 1e-3),
    Reference::new(Roughness::Matern32, 4.0, 1e-4),
    Reference::new(Roughness::Exponential, 6.0, 0.3),
    Reference::new(Roughness::Gaussian, 2.5, 3e-3),
    Reference::new(Roughness::Exponential, 2.5, 0.05),
    Reference::new(Roughness::Exponential, 20.0, 1.5),
    Reference::new(Roughness::Matern32, 14.0, 1e-3),
    Reference::new(Roughness::Exponential, 30.0, 0.03),
    Reference::stretched([1.0, 0.0]),
    Reference::stretched([0.0, 1.0]),
    Reference::stretched([DIAGONAL, DIAGONAL]),
    Reference::stretched([DIAGONAL, -DIAGONAL]),
];
pub const REFERENCES_OF_GRIDS: usize = 5;
/// The first references, whose errors describe how well a site's neighbours lie.
const DESCRIBED: usize = 4;

/// For one arrangement of neighbours.
pub struct Kriging {
    /// A row for each reference.
    weights: Vec<[f32; PARENTS]>,
    /// The log variances that some of them leave, and what the second leaves to the mean.
    pub description: [f64; DESCRIBED + 1],
}

impl Kriging {
    /// `offsets` has a row for each neighbour.
    pub fn new(offsets: &Matrix, references: &[Reference]) -> Self {
        let (count, site) = (offsets.height(), vec![0.0; offsets.width()]);
        let mut kriging = Self { weights: Vec::new(), description: [0.0; DESCRIBED + 1] };
        for (index, reference) in references.iter().enumerate() {
            let among =
                Matrix::from_fn(count, count, |a, b| reference.between(offsets.row(a), offsets.row(b)));
            let shared: Vec<f64> = offsets.rows().map(|offset| reference.between(offset, &site)).collect();
            let factor =
                (count > 0).then(|| Cholesky::of(&among.plus_diagonal(|_| reference.nugget))).flatten();
            let weights = factor.map_or(vec![0.0; count], |factor| factor.solve_vector(shared.clone()));
            if index < DESCRIBED {
                kriging.description[index] =
                    (1.0 + reference.nugget - stats::dot(&weights, &shared)).max(1e-9).ln();
            }
            if index == 1 {
                kriging.description[DESCRIBED] = 1.0 - weights.iter().sum::<f64>();
            }
            kriging
                .weights
                .push(std::array::from_fn(|at| weights.get(at).map_or(0.0, |weight| *weight as f32)));
        }
        kriging
    }

    pub fn predictions(&self, values: &[f64; PARENTS]) -> impl Iterator<Item = f64> {
        self.weights
            .iter()
            .map(move |row| row.iter().zip(values).map(|(weight, value)| f64::from(*weight) * value).sum())
    }
}
