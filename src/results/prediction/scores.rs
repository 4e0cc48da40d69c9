//! How well a forecast held observations that the calibration did not see.

use super::table::PredictedSeries;
use crate::base::error::{Error, Result};
use crate::base::math::stats;
use crate::results::checks::Score;
use crate::workflow::held_back::{HeldBack, Repeats};

/// Without the values that the run was `fitted` to, if they agree wherever both have one. `None` if no others are left.
pub fn unseen(mut held_back: HeldBack, fitted: &[f64]) -> Option<HeldBack> {
    let agrees = |(own, fitted): (&f64, &f64)| own.is_nan() || fitted.is_nan() || own == fitted;
    if held_back.values.iter().zip(fitted).all(agrees) {
        let seen = held_back.values.iter_mut().zip(fitted).filter(|(_, fitted)| !fitted.is_nan());
        seen.for_each(|(value, _)| *value = f64::NAN);
    }
    held_back.values.iter().any(|value| !value.is_nan()).then_some(held_back)
}

/// The continuous ranked probability score of these draws, in the form that does not depend on their number.
fn crps(sorted: &[f64], observed: f64) -> f64 {
    let count = sorted.len() as f64;
    let apart: f64 =
        sorted.iter().enumerate().map(|(rank, draw)| (2.0 * rank as f64 + 1.0 - count) * draw).sum();
    sorted.iter().map(|draw| (draw - observed).abs()).sum::<f64>() / count
        - apart / (count * (count - 1.0).max(1.0))
}

pub fn score(
    HeldBack { name, place, values, repeats, .. }: &HeldBack,
    series: &PredictedSeries,
) -> Result<Score> {
    let (draws, length) = (series.measured(), series.clean.width());
    let given = match repeats {
        Repeats::IfScalar if length == 1 => 1,
        Repeats::IfScalar => values.len(),
        Repeats::Every(given) => *given,
    };
    if given != length {
        let advice = "write `NA` for one that was not observed; the runs are kept";
        return Err(Error::input(
            place,
            format!("it has {given} values of `{name}`, and the program gives {length}; {advice}"),
        ));
    }
    let (mut inner, mut outer, mut scores) = (Vec::new(), Vec::new(), Vec::new());
    for position in series.positions() {
        let sorted = stats::sorted(
            &draws.column(position).into_iter().filter(|draw| draw.is_finite()).collect::<Vec<_>>(),
        );
        let own = values[position..].iter().step_by(length).filter(|value| !value.is_nan());
        for observed in own.filter(|_| !sorted.is_empty()) {
            let holds = |tail: f64| {
                f64::from(
                    (stats::quantile(&sorted, tail)..=stats::quantile(&sorted, 1.0 - tail))
                        .contains(observed),
                )
            };
            inner.push(holds(0.25));
            outer.push(holds(0.05));
            scores.push(crps(&sorted, *observed));
        }
    }
    if scores.is_empty() {
        return Err(Error::input(
            place,
            format!("`{name}` has no value to score these against; its `noise` may be for another length"),
        ));
    }
    Ok(Score {
        name: name.clone(),
        values: scores.len(),
        coverage_50: stats::mean(&inner),
        coverage_90: stats::mean(&outer),
        crps: stats::mean(&scores),
        with_noise: series.noisy.is_some(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crps_of_a_normal_forecast_has_its_closed_form() {
        let draws: Vec<f64> =
            (0..4000).map(|rank| stats::normal_quantile((f64::from(rank) + 0.5) / 4000.0)).collect();
        for z in [0.0, 0.7, -2.5] {
            let exact = z * (2.0 * stats::normal_cdf(z) - 1.0)
                + 2.0 * (-0.5 * z * z).exp() / std::f64::consts::TAU.sqrt()
                - std::f64::consts::PI.sqrt().recip();
            assert!((crps(&draws, z) - exact).abs() < 1e-3);
        }
    }
}
