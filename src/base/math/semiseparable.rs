//! The Cholesky factor of a covariance along a line, at a cost that is linear in its length.
//!
//! Value i and an earlier one j have the covariance hᵢᵀ Aᵢ … Aⱼ₊₁ gⱼ, through a state of D numbers. The factor is then a Kalman
//! filter, and its transpose the smoother of de Jong (1989).

use std::array::from_fn;

use super::triangular::Triangular;

type StateMatrix<const D: usize> = [[f64; D]; D];

/// A tridiagonal matrix. `above[i]` and `below[i]` join the states i and i + 1.
#[derive(Clone, Copy)]
pub struct Transition<const D: usize> {
    pub diagonal: [f64; D],
    pub above: [f64; D],
    pub below: [f64; D],
}

impl<const D: usize> Transition<D> {
    pub const ZERO: Self = Self { diagonal: [0.0; D], above: [0.0; D], below: [0.0; D] };

    fn times(&self, x: [f64; D]) -> [f64; D] {
        from_fn(|i| {
            let after = if i + 1 < D { self.above[i] * x[i + 1] } else { 0.0 };
            let before = if i > 0 { self.below[i - 1] * x[i - 1] } else { 0.0 };
            self.diagonal[i] * x[i] + after + before
        })
    }

    fn transposed(self) -> Self {
        Self { above: self.below, below: self.above, ..self }
    }

    /// A S Aᵀ, for a symmetric S.
    fn around(&self, symmetric: StateMatrix<D>) -> StateMatrix<D> {
        let half = symmetric.map(|row| self.times(row));
        from_fn(|i| self.times(from_fn(|j| half[j][i])))
    }
}

/// One value of the series.
pub struct LinkedValue<const D: usize> {
    /// A, from the value before.
    pub transition: Transition<D>,
    /// h.
    pub reading: [f64; D],
    /// g.
    pub loading: [f64; D],
    pub variance: f64,
}

struct Pivot<const D: usize> {
    transition: Transition<D>,
    reading: [f64; D],
    gain: [f64; D],
    /// Given the values before.
    sd: f64,
}

pub struct Semiseparable<const D: usize>(Vec<Pivot<D>>);

fn dot<const D: usize>(a: &[f64; D], b: &[f64; D]) -> f64 {
    (0..D).map(|i| a[i] * b[i]).sum()
}

fn plus_scaled<const D: usize>(to: [f64; D], factor: f64, from: &[f64; D]) -> [f64; D] {
    from_fn(|i| to[i] + factor * from[i])
}

impl<const D: usize> Semiseparable<D> {
    /// `None` unless the covariance is positive definite.
    pub fn of(values: impl ExactSizeIterator<Item = LinkedValue<D>>) -> Option<Self> {
        let (mut explained, mut pivots) = ([[0.0; D]; D], Vec::with_capacity(values.len()));
        for LinkedValue { transition, reading, loading, variance } in values {
            explained = transition.around(explained);
            let known: [f64; D] = from_fn(|i| dot(&explained[i], &reading));
            let left = Some(variance - dot(&known, &reading)).filter(|left| *left > 0.0)?;
            let gain: [f64; D] = from_fn(|i| (loading[i] - known[i]) / left);
            explained = from_fn(|i| plus_scaled(explained[i], left * gain[i], &gain));
            pivots.push(Pivot { transition, reading, gain, sd: left.sqrt() });
        }
        Some(Self(pivots))
    }

    /// `step` is given a value, what the state expects and the sd. It changes the value, and returns its innovation.
    fn forwards(&self, mut x: Vec<f64>, step: impl Fn(&mut f64, f64, f64) -> f64) -> Vec<f64> {
        let mut state = [0.0; D];
        for (pivot, value) in self.0.iter().zip(&mut x) {
            state = pivot.transition.times(state);
            state = plus_scaled(state, step(value, dot(&pivot.reading, &state), pivot.sd), &pivot.gain);
        }
        x
    }

    /// As `forwards`, for the transpose.
    fn backwards(&self, mut x: Vec<f64>, step: impl Fn(&mut f64, f64, f64) -> f64) -> Vec<f64> {
        let mut state = [0.0; D];
        for (pivot, value) in self.0.iter().zip(&mut x).rev() {
            state = plus_scaled(state, step(value, dot(&pivot.gain, &state), pivot.sd), &pivot.reading);
            state = pivot.transition.transposed().times(state);
        }
        x
    }
}

impl<const D: usize> Triangular for Semiseparable<D> {
    fn log_determinant(&self) -> f64 {
        // One logarithm serves several.
        2.0 * self.0.chunks(4).map(|some| some.iter().map(|one| one.sd).product::<f64>().ln()).sum::<f64>()
    }

    fn times(&self, x: Vec<f64>) -> Vec<f64> {
        self.forwards(x, |value, expected, sd| {
            let innovation = sd * *value;
            *value = expected + innovation;
            innovation
        })
    }

    fn transposed_times(&self, x: Vec<f64>) -> Vec<f64> {
        self.backwards(x, |value, later, sd| std::mem::replace(value, sd * (*value + later)))
    }

    fn solve(&self, x: Vec<f64>) -> Vec<f64> {
        self.forwards(x, |value, expected, sd| {
            let innovation = *value - expected;
            *value = innovation / sd;
            innovation
        })
    }

    fn solve_transposed(&self, x: Vec<f64>) -> Vec<f64> {
        self.backwards(x, |value, later, sd| {
            *value = *value / sd - later;
            *value
        })
    }

    fn precisions(&self) -> Vec<f64> {
        let (mut information, mut precisions) = ([[0.0; D]; D], vec![0.0; self.0.len()]);
        for (Pivot { transition, reading, gain, sd }, precision) in self.0.iter().zip(&mut precisions).rev() {
            let pulled: [f64; D] = from_fn(|i| dot(&information[i], gain));
            *precision = sd.powi(-2) + dot(&pulled, gain);
            let entry = |i: usize, j: usize| {
                information[i][j] + reading[i] * (*precision * reading[j] - pulled[j])
                    - pulled[i] * reading[j]
            };
            information = transition.transposed().around(from_fn(|i| from_fn(|j| entry(i, j))));
        }
        precisions
    }
}
