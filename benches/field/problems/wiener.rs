//! The first passage of a Wiener process with drift and unit noise through either of two bounds.

use std::f64::consts::{PI, TAU};

use rand::RngExt;

use crate::Rng;

/// A series stops where its terms have fallen by e to this power.
const NEGLIGIBLE: f64 = 25.0;
/// In units of the squared separation. The small-time series converges faster below it.
const SMALL_TIME: f64 = 0.3;
/// In the same units; no passage that starts in the middle of the interval falls outside.
const EARLIEST: f64 = 1e-3;
const LATEST: f64 = 20.0;
const BISECTIONS: usize = 28;

#[derive(Clone, Copy)]
pub struct Wiener {
    pub drift: f64,
    pub separation: f64,
    /// As a share of the separation, from the lower bound.
    pub start: f64,
}

#[derive(Clone, Copy)]
pub enum Bound {
    Lower,
    Upper,
}

pub struct Passage {
    pub bound: Bound,
    pub time: f64,
}

impl Wiener {
    /// Inverts the distribution function, since Euler steps would overshoot the bounds.
    pub fn sample(self, rng: &mut Rng) -> Passage {
        let bound = if rng.random::<f64>() < self.lower_probability() { Bound::Lower } else { Bound::Upper };
        let process = self.with_lower(bound);
        let tail = rng.random::<f64>() * process.lower_probability();
        let [mut early, mut late] = [EARLIEST, LATEST].map(|time| time * self.separation.powi(2));
        for _ in 0..BISECTIONS {
            let middle = (early * late).sqrt();
            if process.lower_tail(middle) > tail { early = middle } else { late = middle }
        }
        Passage { bound, time: late }
    }

    /// By the two series of Navarro and Fuss (2009).
    pub fn log_density(self, Passage { bound, time }: Passage) -> f64 {
        if time <= 0.0 {
            return f64::NEG_INFINITY;
        }
        let Self { drift, separation, start } = self.with_lower(bound);
        let scaled = time / separation.powi(2);
        let (series, exponent) = if scaled < SMALL_TIME {
            let image = |k: i32| {
                let distance = start + 2.0 * f64::from(k);
                distance * ((start * start - distance * distance) / (2.0 * scaled)).exp()
            };
            (
                (-2..=1).map(image).sum::<f64>() / (TAU * scaled.powi(3)).sqrt(),
                -start * start / (2.0 * scaled),
            )
        } else {
            let mode =
                |wave: f64| wave * (wave * start).sin() * ((PI * PI - wave * wave) * scaled / 2.0).exp();
            (wavenumbers(scaled).map(mode).sum(), -PI * PI * scaled / 2.0)
        };
        (series / separation.powi(2)).ln() + exponent
            - drift * separation * start
            - drift * drift * time / 2.0
    }

    /// The process as seen with this bound below.
    fn with_lower(self, bound: Bound) -> Self {
        match bound {
            Bound::Lower => self,
            Bound::Upper => Self { drift: -self.drift, start: 1.0 - self.start, ..self },
        }
    }

    fn lower_probability(self) -> f64 {
        let rate = -2.0 * self.drift * self.separation;
        1.0 - if rate == 0.0 { self.start } else { (rate * self.start).exp_m1() / rate.exp_m1() }
    }

    /// The probability of reaching the lower bound first, and later than `time`.
    fn lower_tail(self, time: f64) -> f64 {
        let (scaled, drift) = (time / self.separation.powi(2), self.drift * self.separation);
        let mode = |wave: f64| {
            let decay = (drift * drift + wave * wave) / 2.0;
            wave * (wave * self.start).sin() * (-drift * self.start - decay * scaled).exp() / decay
        };
        wavenumbers(scaled).map(mode).sum()
    }
}

/// Those of the large-time series that matter at this scaled time.
fn wavenumbers(scaled: f64) -> impl Iterator<Item = f64> {
    let greatest = (PI * PI + 2.0 * NEGLIGIBLE / scaled).sqrt();
    (1..).map(|k| f64::from(k) * PI).take_while(move |&wave| wave <= greatest)
}
