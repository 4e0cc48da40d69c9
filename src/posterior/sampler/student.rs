//! Multivariate Student densities, one at a time and many side by side.

use crate::base::math::linalg::Cholesky;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::math::vectorised;

pub const MOST_COMPONENTS: usize = 64;
/// Components that are worked out together, in the lanes of a register.
const WIDE: usize = 8;

#[derive(Clone)]
pub struct StudentComponent {
    /// The log weight less the log determinant of the Cholesky factor.
    pub log_height: f64,
    pub weight: f64,
    pub mean: Vec<f64>,
    /// The lower Cholesky factor and its inverse, each row by row without the zeros.
    pub factor: Vec<f64>,
    pub inverse: Vec<f64>,
}

impl StudentComponent {
    pub fn new(weight: f64, mean: Vec<f64>, covariance: &Matrix) -> Option<Self> {
        let (size, cholesky) = (mean.len(), Cholesky::of(covariance)?);
        let transposed_inverse = cholesky.whiten_rows(Matrix::identity(size));
        let triangle = || (0..size).flat_map(|i| (0..=i).map(move |j| (i, j)));
        let log_height = weight.ln() - 0.5 * cholesky.log_determinant();
        log_height.is_finite().then(|| Self {
            log_height,
            weight,
            mean,
            factor: triangle().map(|(i, j)| cholesky.lower(i, j)).collect(),
            inverse: triangle().map(|(i, j)| transposed_inverse.row(j)[i]).collect(),
        })
    }

    /// Up to a constant that all components share.
    pub fn log_density(&self, point: &[f64]) -> f64 {
        let (size, freedom) = (point.len() as f64, freedom(point.len()));
        self.log_height - 0.5 * (freedom + size) * (1.0 + self.squared_distance(point) / freedom).ln()
    }

    pub fn squared_distance(&self, point: &[f64]) -> f64 {
        let (mut rest, mut squares) = (&self.inverse[..], 0.0);
        for length in 1..=point.len() {
            let (row, after) = rest.split_at(length);
            let z: f64 =
                row.iter().zip(point).zip(&self.mean).map(|((entry, x), mean)| entry * (x - mean)).sum();
            (rest, squares) = (after, squares + z * z);
        }
        squares
    }
}

/// The components' degrees of freedom. Heavy tails reach along a curved ridge to where no particle has been.
pub fn freedom(size: usize) -> f64 {
    1.0 + size as f64
}

type Lanes = [f64; WIDE];

/// Components laid out to be evaluated together. Their densities are half-integer powers, and need no logarithm.
pub struct Packed {
    size: usize,
    log_unit: f64,
    /// For each few components: their heights, the scores of the origin, and the rows of their inverse factors.
    lanes: Vec<Lanes>,
}

/// Each component's density is e^`log_unit` times its entry.
pub struct Densities {
    pub relative: [f64; MOST_COMPONENTS],
    pub log_unit: f64,
}

impl Packed {
    pub fn of(components: &[StudentComponent]) -> Self {
        let log_unit = stats::range(&components.iter().map(|one| one.log_height).collect::<Vec<_>>()).1;
        let size = components.first().map_or(0, |one| one.mean.len());
        let mut lanes = Vec::new();
        for few in components.chunks(WIDE) {
            let across = |entry: &dyn Fn(&StudentComponent) -> f64| {
                std::array::from_fn(|lane| few.get(lane).map_or(0.0, entry))
            };
            lanes.push(across(&|one| (one.log_height - log_unit).exp()));
            lanes.extend((0..size).map(|at| {
                across(&|one| -stats::dot(&one.inverse[at * (at + 1) / 2..][..=at], &one.mean[..=at]))
            }));
            lanes.extend((0..few[0].inverse.len()).map(|at| across(&|one| one.inverse[at])));
        }
        Self { size, log_unit, lanes }
    }

    pub fn densities(&self, point: &[f64]) -> Densities {
        let (size, mut relative) = (self.size, [0.0; MOST_COMPONENTS]);
        let blocks = self.lanes.chunks_exact(1 + size + size * (size + 1) / 2);
        vectorised(
            #[inline(always)]
            || {
                for (block, densities) in blocks.zip(relative.as_chunks_mut::<WIDE>().0) {
                    *densities = densities_of(block, point);
                }
            },
        );
        Densities { relative, log_unit: self.log_unit }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain loops over the lanes become vector instructions")]
fn densities_of(block: &[Lanes], point: &[f64]) -> Lanes {
    let (size, mut squares) = (point.len(), [0.0; WIDE]);
    let (origins, mut inverse) = block[1..].split_at(size);
    for length in 1..=size {
        let ((row, later), mut score) = (inverse.split_at(length), origins[length - 1]);
        for (entries, x) in row.iter().zip(point) {
            for lane in 0..WIDE {
                score[lane] += entries[lane] * x;
            }
        }
        for lane in 0..WIDE {
            squares[lane] += score[lane] * score[lane];
        }
        inverse = later;
    }
    // With `freedom`, the exponent is the size and a half.
    let (mut ratios, mut densities) = ([0.0; WIDE], block[0]);
    for lane in 0..WIDE {
        ratios[lane] = freedom(size) / (freedom(size) + squares[lane]);
        densities[lane] *= ratios[lane].sqrt();
    }
    for _ in 0..size {
        for lane in 0..WIDE {
            densities[lane] *= ratios[lane];
        }
    }
    densities
}
