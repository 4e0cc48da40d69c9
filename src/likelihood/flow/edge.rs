//! A least value that moves with θ, as a response time's does with the delay.
//!
//! Gaussians blur such an edge, and over many trials it is the edge that tells most. The logarithm of the distance from
//! it has no edge at all. It is fitted as the threshold of a three-parameter lognormal regression.

use crate::base::math::matrix::Matrix;
use crate::base::math::minimise::{Evaluation, minimise};
use crate::base::math::regression::LeastSquares;
use crate::base::math::stats;
use crate::likelihood::codes;
use crate::likelihood::encoding::{Encoding, Warp};
use crate::likelihood::nn::Unit;

const FEWEST_ROWS: usize = 300;
const MOST_ROWS: usize = 50_000;
const MOST_STEPS: usize = 120;
/// The least distances from the edge that are tried beside a pure shift, in sd.
const LOG_DISTANCES: [f64; 6] = [-5.0, -4.0, -3.2, -2.4, -1.6, -0.8];
/// In nats a row, over the best edge that stays put, and over the output's plain encoding.
const LEAST_GAIN: f64 = 0.01;
/// Within this many sd of 0, what moves is more likely the thin end of a positive value, so more is asked.
const NEAR_ZERO: f64 = 0.15;
const LEAST_GAIN_NEAR_ZERO: f64 = 0.06;
/// The edge keeps this many times as far from the values as the nearest few lie from each other, since new ones may be lower.
const CLEARANCE: f64 = 1.5;
const NEAREST: usize = 20;
/// The warp turns linear at this share of the 1% quantile of the distances, so that no value is ruled out altogether.
const KNEE: f64 = 0.02;

/// Linear in the inputs' own units.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub offset: f64,
    pub slopes: Vec<f64>,
    /// `Standardiser::growth_rates`, which lead back to those units.
    pub growth_rates: Vec<f64>,
}

/// An output as the distance from its edge.
pub struct Edged {
    pub edge: Edge,
    pub encoding: Encoding,
}

fn own_units(context: &[f64], growth_rates: &[f64]) -> impl Iterator<Item = f64> {
    let unit = |(value, rate): (&f64, &f64)| if *rate == 0.0 { *value } else { (rate * value).exp() };
    context.iter().zip(growth_rates).map(unit)
}

impl Edge {
    pub fn at(&self, context: &[f64]) -> f64 {
        let terms =
            own_units(context, &self.growth_rates).zip(&self.slopes).map(|(input, slope)| input * slope);
        self.offset + terms.sum::<f64>()
    }

    /// Adds `factor` times its gradient by the context.
    pub fn add_gradients(&self, context: &[f64], factor: f64, gradient: &mut [f64]) {
        for (at, (input, rate)) in own_units(context, &self.growth_rates).zip(&self.growth_rates).enumerate()
        {
            gradient[at] += factor * self.slopes[at] * if *rate == 0.0 { 1.0 } else { rate * input };
        }
    }

    /// `None` if the values, which `plain` encodes, show no edge that moves.
    pub fn find(values: &[f64], context: &Matrix, plain: &Encoding, growth_rates: &[f64]) -> Option<Edged> {
        let (measured, codes) = match plain {
            Encoding::Coded { measured, codes } => (&**measured, codes.values.clone()),
            _ => (plain, Vec::new()),
        };
        let rows: Vec<usize> = (0..values.len()).filter(|row| !codes.contains(&values[*row])).collect();
        let values: Vec<f64> = rows.iter().map(|row| values[*row]).collect();
        let (warp, step) = match measured {
            Encoding::Continuous { warp, atoms, .. } if atoms.is_empty() => (*warp, None),
            // Rounded so finely that the edge shows.
            Encoding::Count { warp, step, .. } if 20.0 * step < stats::sd(&values) => (*warp, Some(*step)),
            _ => return None,
        };
        if rows.len() < FEWEST_ROWS {
            return None;
        }
        let context = context.select(rows);
        let mut edge = EdgeProfile::new(&values, &context, growth_rates).best_edge(warp)?;
        let distances = |edge: &Self| -> Vec<f64> {
            values.iter().zip(context.rows()).map(|(value, context)| value - edge.at(context)).collect()
        };
        let sorted = stats::sorted(&distances(&edge));
        let margin = CLEARANCE * (sorted[NEAREST] - sorted[0]) + step.unwrap_or(0.0) - sorted[0];
        edge.offset -= margin;
        let warp = Warp::Asinh { centre: 0.0, scale: KNEE * (stats::quantile(&sorted, 0.01) + margin) };
        let measured = match step {
            Some(step) => Encoding::Count { warp, step, floored: false },
            None => Encoding::Continuous { warp, atoms: Vec::new(), gap: 1.0, floored: false, capped: false },
        };
        let tops: Vec<f64> =
            distances(&edge).iter().map(|distance| measured.encode(*distance).high).collect();
        Some(Edged { edge, encoding: codes::beside(measured, codes, &tops) })
    }
}

/// The regression's negative log likelihood as a function of the edge, with all else at its best. Everything is standardised.
struct EdgeProfile<'a> {
    design: LeastSquares,
    values: Vec<f64>,
    unit: Unit,
    inputs: Vec<Vec<f64>>,
    input_units: Vec<Unit>,
    growth_rates: &'a [f64],
}

impl<'a> EdgeProfile<'a> {
    fn new(values: &[f64], context: &Matrix, growth_rates: &'a [f64]) -> Self {
        let design = LeastSquares::on_rows(context, MOST_ROWS);
        let values: Vec<f64> = design.rows().map(|row| values[row]).collect();
        let own = design.rows().map(|row| own_units(context.row(row), growth_rates).collect::<Vec<_>>());
        let own = Matrix::from_rows(context.width(), own);
        let columns = || (0..own.width()).map(|input| own.column(input));
        Self {
            unit: Unit::of(&values),
            values: stats::standardised(&values),
            inputs: columns().map(|column| stats::standardised(&column)).collect(),
            input_units: columns().map(|column| Unit::of(&column)).collect(),
            design,
            growth_rates,
        }
    }

    /// It touches the lowest value. The best lognormal stands off from a true edge, which would then be blurred again.
    fn best_edge(&self, plain: Warp) -> Option<Edge> {
        let search = |start: Vec<f64>| minimise(start, MOST_STEPS, 1e-5, |point| self.evaluate(point));
        let fixed = search(vec![-1.0]);
        let mut moving = search([vec![0.0], vec![0.0; self.inputs.len()]].concat());
        let to_beat = self.evaluate(&fixed)?.value.min(self.value_under(plain));
        let lowest = stats::range(&self.less_slopes(&moving[1..])).0;
        let is_near_zero = plain == Warp::Log && lowest + self.unit.centre / self.unit.spread < NEAR_ZERO;
        let least_gain = if is_near_zero { LEAST_GAIN_NEAR_ZERO } else { LEAST_GAIN };
        // An edge further off than this only stands in for no warp at all.
        if self.evaluate(&moving)?.value > to_beat - least_gain || moving[0] > 0.0 {
            return None;
        }
        if let Some(shift) = self.pure_shift(&moving) {
            moving = shift;
        }
        let lowest = stats::range(&self.less_slopes(&moving[1..])).0;
        let slopes: Vec<f64> = moving[1..]
            .iter()
            .zip(&self.input_units)
            .map(|(slope, input)| slope * self.unit.spread / input.spread)
            .collect();
        let at_centres: f64 =
            slopes.iter().zip(&self.input_units).map(|(slope, input)| slope * input.centre).sum();
        let offset = self.unit.centre + self.unit.spread * lowest - at_centres;
        Some(Edge { offset, slopes, growth_rates: self.growth_rates.to_vec() })
    }

    /// The point at which one input alone moves the edge, if that fits as well as `free`. The other slopes err wherever θ
    /// changes the spread too, and an edge that is only near the true one is blurred again.
    fn pure_shift(&self, free: &[f64]) -> Option<Vec<f64>> {
        let at_best = |slopes: &[f64]| {
            let rest = self.less_slopes(slopes);
            LOG_DISTANCES
                .map(|least| self.value_with_spread(&rest, least.exp()))
                .into_iter()
                .fold(f64::INFINITY, f64::min)
        };
        let shift = |input: usize| {
            let mut slopes = vec![0.0; self.inputs.len()];
            slopes[input] = free[1 + input];
            (at_best(&slopes), slopes)
        };
        let (value, slopes) = (0..self.inputs.len()).map(shift).min_by(|a, b| a.0.total_cmp(&b.0))?;
        (value < at_best(&free[1..]) + LEAST_GAIN).then(|| [&free[..1], &slopes].concat())
    }

    /// As `evaluate`, with a spread that is linear in the inputs too.
    fn value_with_spread(&self, rest: &[f64], least: f64) -> f64 {
        let lowest = stats::range(rest).0;
        let logs: Vec<f64> = rest.iter().map(|value| (value - lowest + least).ln()).collect();
        let sizes: Vec<f64> = self.design.residuals(&logs).iter().map(|residual| residual.abs()).collect();
        let floor = 0.1 * stats::mean(&sizes);
        let spreads = stats::difference(&sizes, &self.design.residuals(&sizes))
            .into_iter()
            .map(|spread| spread.max(floor));
        let (squares, log_spreads): (Vec<f64>, Vec<f64>) =
            sizes.iter().zip(spreads).map(|(size, spread)| ((size / spread).powi(2), spread.ln())).unzip();
        0.5 * stats::mean(&squares).ln() + stats::mean(&log_spreads) + stats::mean(&logs)
    }

    fn less_slopes(&self, slopes: &[f64]) -> Vec<f64> {
        let mut rest = self.values.clone();
        for (slope, input) in slopes.iter().zip(&self.inputs) {
            rest.iter_mut().zip(input).for_each(|(value, input)| *value -= slope * input);
        }
        rest
    }

    /// `point` is the logarithm of the least distance, and then any slopes. So no value is ever beyond the edge.
    fn evaluate(&self, point: &[f64]) -> Option<Evaluation> {
        let (rest, least) = (self.less_slopes(&point[1..]), point[0].exp());
        let nearest = (0..rest.len()).min_by(|a, b| rest[*a].total_cmp(&rest[*b]))?;
        let distances: Vec<f64> = rest.iter().map(|value| value - rest[nearest] + least).collect();
        let logs: Vec<f64> = distances.iter().map(|distance| distance.ln()).collect();
        let (residuals, count) = (self.design.residuals(&logs), logs.len() as f64);
        let variance = stats::dot(&residuals, &residuals) / count;
        let by_distance: Vec<f64> = residuals
            .iter()
            .zip(&distances)
            .map(|(residual, distance)| (residual / variance + 1.0) / (distance * count))
            .collect();
        let total: f64 = by_distance.iter().sum();
        let by_slope = self.inputs[..point.len() - 1]
            .iter()
            .map(|input| total * input[nearest] - stats::dot(&by_distance, input));
        let value = 0.5 * variance.ln() + stats::mean(&logs);
        value
            .is_finite()
            .then(|| Evaluation { value, gradient: [total * least].into_iter().chain(by_slope).collect() })
    }

    fn value_under(&self, warp: Warp) -> f64 {
        let own = || self.values.iter().map(|value| self.unit.centre + self.unit.spread * value);
        let log_derivative = stats::mean(&own().map(|value| warp.log_derivative(value)).collect::<Vec<_>>());
        let spread = self.design.residual_sd(&own().map(|value| warp.apply(value)).collect::<Vec<_>>());
        spread.ln() - log_derivative - self.unit.spread.ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seed::Seed;
    use crate::testing::{normal, normals};

    #[test]
    fn a_delay_alone_moves_the_edge_though_another_parameter_sets_the_spread() {
        let (context, mut rng) = (normals(5000, 2, 1), Seed::new(2).rng());
        let time = |theta: &[f64]| {
            0.1 * theta[0] + (0.5 * (0.25 * theta[1]).exp() * normal(&mut rng).min(normal(&mut rng))).exp()
        };
        let plain = Encoding::Continuous {
            warp: Warp::Identity,
            atoms: Vec::new(),
            gap: 1.0,
            floored: false,
            capped: false,
        };
        let edge =
            Edge::find(&Vec::from_iter(context.rows().map(time)), &context, &plain, &[0.0; 2]).unwrap().edge;
        assert!((edge.slopes[0] - 0.1).abs() < 0.03 && edge.slopes[1] == 0.0, "{edge:?}");
    }
}
