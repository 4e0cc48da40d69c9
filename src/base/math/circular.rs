//! Statistics of values on a circle, whose two ends are one point (Mardia and Jupp 2000).

use std::f64::consts::TAU;

use crate::base::math::stats::Interval;

/// The angle from the lower end, in radians.
pub fn angle(circle: Interval, value: f64) -> f64 {
    TAU * (value - circle.low) / circle.width()
}

pub fn value_at(circle: Interval, angle: f64) -> f64 {
    wrapped(circle, circle.low + circle.width() * angle / TAU)
}

/// The value moved by whole turns into the interval, without its upper end.
pub fn wrapped(circle: Interval, value: f64) -> f64 {
    let inside = circle.low + (value - circle.low).rem_euclid(circle.width());
    if inside < circle.high { inside } else { circle.low }
}

/// The value moved by whole turns to within half a turn of `centre`.
pub fn nearest(circle: Interval, centre: f64, value: f64) -> f64 {
    value - circle.width() * ((value - centre) / circle.width()).round()
}

pub struct CircularMoments {
    pub mean: f64,
    /// The sd of the wrapped normal distribution whose mean vector is as long.
    pub sd: f64,
}

pub fn moments(circle: Interval, values: &[f64]) -> CircularMoments {
    let mean_of = |part: &dyn Fn(f64) -> f64| {
        values.iter().map(|value| part(angle(circle, *value))).sum::<f64>() / values.len() as f64
    };
    let direction = mean_of(&f64::sin).atan2(mean_of(&f64::cos));
    // One less the vector's length, in a form that a narrow posterior does not lose to rounding.
    let dispersion = mean_of(&|angle| 2.0 * (0.5 * (angle - direction)).sin().powi(2));
    let sd = (-2.0 * (-dispersion.min(1.0 - 1e-12)).ln_1p()).sqrt();
    CircularMoments { mean: value_at(circle, direction), sd: circle.width() * sd / TAU }
}

/// Each value within half a turn of their mean.
pub fn unwrapped(circle: Interval, values: &[f64]) -> Vec<f64> {
    let centre = moments(circle, values).mean;
    values.iter().map(|value| nearest(circle, centre, *value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_around_midnight_have_their_mean_and_sd() {
        let day = Interval { low: 0.0, high: 24.0 };
        let noise = crate::testing::normals(10_000, 1, 1);
        let hours: Vec<f64> = noise.values().iter().map(|z| wrapped(day, 23.5 + 2.0 * z)).collect();
        let CircularMoments { mean, sd } = moments(day, &hours);
        assert!((mean - 23.5).abs() < 4.0 * 0.02 && (sd - 2.0).abs() < 4.0 * 0.015, "{mean} {sd}");
    }
}
