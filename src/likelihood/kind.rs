//! Works out from the simulations what kind of number each output is.

use super::codes;
use super::encoding::{Encoding, Warp};
use super::layout::Omission;
use crate::base::math::matrix::Matrix;
use crate::base::math::regression::LeastSquares;
use crate::base::math::stats::{self, Interval};
use crate::problem::Kind;

const MOST_LEVELS: usize = 12;
const MOST_ATOMS: usize = 3;
const FEWEST_MEASURED: usize = 20;
/// A warp bends what may have been linear, so it must gain this many nats a row.
const WARP_MARGIN: f64 = 0.01;
/// This warp has a fitted centre and scale, and the mixture copes with mild tails by itself.
const ASINH_MARGIN: f64 = 0.25;
const FEWEST_FOR_EDGES: usize = 2000;
/// At a hard edge, the outermost 1% of the values span less than this share of what the next 10% do. Even ones span 0.1.
const HARD_EDGE: f64 = 0.25;
/// An edge is put this many mean spacings of the sample past the extreme, so that new data hardly ever lie beyond it.
const EDGE_ALLOWANCE: f64 = 15.0;

/// The distinct values in increasing order, each with the number of simulations that gave it in any copy.
struct ValueCounts(Vec<ValueCount>);

struct ValueCount {
    value: f64,
    count: usize,
}

fn by_origin<'a>(mut values: &'a [f64], origins: &'a [usize]) -> impl Iterator<Item = &'a [f64]> {
    origins.chunk_by(|a, b| a == b).map(move |copies| values.split_off(..copies.len()).unwrap_or_default())
}

impl ValueCounts {
    fn of(values: &[f64], origins: &[usize]) -> Self {
        let mut once = Vec::with_capacity(values.len());
        for copies in by_origin(values, origins) {
            once.extend(
                (0..copies.len())
                    .filter(|copy| !copies[..*copy].contains(&copies[*copy]))
                    .map(|copy| copies[copy]),
            );
        }
        let sorted = stats::sorted(&once);
        Self(
            sorted
                .chunk_by(|a, b| a == b)
                .map(|ties| ValueCount { value: ties[0], count: ties.len() })
                .collect(),
        )
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|entry| entry.value)
    }

    /// The spacing of the values, if they are whole numbers or often tied multiples of one step.
    fn step(&self) -> Option<f64> {
        let rows: usize = self.0.iter().map(|entry| entry.count).sum();
        let typical = self.0[self.0.len() / 2].value.abs();
        // Every float past 2⁵³ is whole, without being a count.
        let whole = typical < 1e13 && self.values().all(|value| value.fract() == 0.0);
        let smallest =
            self.0.windows(2).map(|pair| pair[1].value - pair[0].value).fold(f64::INFINITY, f64::min);
        let fits = self.values().all(|value| (value / smallest - (value / smallest).round()).abs() < 0.02);
        let tied = self.0.iter().filter(|entry| entry.count > 1).count() * 3 > self.0.len()
            && self.0.len() * 2 < rows;
        if fits && tied { Some(smallest) } else { whole.then_some(1.0) }
    }

    /// The commonest values among those that are frequent enough to have a probability of their own.
    fn atoms(&self, simulations: usize) -> Vec<f64> {
        let mut common: Vec<_> =
            self.0.iter().filter(|entry| entry.count >= (simulations / 100).max(5)).collect();
        common.sort_by_key(|entry| std::cmp::Reverse(entry.count));
        stats::sorted(&common.iter().take(MOST_ATOMS).map(|entry| entry.value).collect::<Vec<_>>())
    }
}

/// Chooses an encoding for `values` that also admits every value in `expected`. `design` is of `context`, which has a
/// row for each value.
pub fn detect(
    values: &[f64],
    origins: &[usize],
    expected: &[f64],
    imposed: Option<Kind>,
    context: &Matrix,
    design: &LeastSquares,
) -> Result<Encoding, Omission> {
    let codes = if imposed.is_none() { codes::find(&[values, expected].concat()) } else { Vec::new() };
    let rows: Vec<usize> = (0..values.len()).filter(|row| !codes.contains(&values[*row])).collect();
    if codes.is_empty() || rows.len() < FEWEST_MEASURED {
        return detect_measured(values, origins, expected, imposed, design);
    }
    let (values, origins): (Vec<f64>, Vec<usize>) =
        rows.iter().map(|row| (values[*row], origins[*row])).unzip();
    let expected: Vec<f64> = expected.iter().copied().filter(|value| !codes.contains(value)).collect();
    let mut measured =
        detect_measured(&values, &origins, &expected, None, &LeastSquares::new(&context.select(rows)))?;
    if let Encoding::Continuous { capped, .. } = &mut measured {
        // The upper tail is the codes'.
        *capped = false;
    }
    let tops: Vec<f64> = values.iter().chain(&expected).map(|value| measured.encode(*value).high).collect();
    Ok(codes::beside(measured, codes, &tops))
}

fn detect_measured(
    values: &[f64],
    origins: &[usize],
    expected: &[f64],
    imposed: Option<Kind>,
    context: &LeastSquares,
) -> Result<Encoding, Omission> {
    let (sorted, counts) = (stats::sorted(values), ValueCounts::of(values, origins));
    let commonest = counts.0.iter().max_by_key(|entry| entry.count).map_or(0.0, |entry| entry.value);
    let simulations = by_origin(values, origins).count();
    let exceptions =
        by_origin(values, origins).filter(|copies| copies.iter().any(|value| *value != commonest)).count();
    if imposed == Some(Kind::Ignored) {
        return Err(Omission::Ignored);
    } else if exceptions == 0 {
        return Err(Omission::Constant(commonest));
    }
    // A rare value tells much when it is the observed one, or when it marks an edge of the region.
    let observed_exception = expected.iter().any(|value| *value != commonest);
    if exceptions < 8 && exceptions * 200 < simulations && !observed_exception && imposed.is_none() {
        return Err(Omission::AlmostConstant(commonest));
    }

    let (low, high) = stats::range(&[&[sorted[0], sorted[sorted.len() - 1]], expected].concat());
    let label = Encoding::Label { levels: counts.values().collect() };
    let step = counts.step();
    let is_label = counts.0.len() <= MOST_LEVELS
        && counts.0.iter().filter(|entry| entry.count == 1).count() <= usize::from(counts.0.len() == 2)
        && (counts.0.len() == 2 || step != Some(1.0))
        && (step.is_none() || expected.iter().all(|value| label.admits(*value)));
    let spread = spread(&counts);
    let heavy = Warp::Asinh { centre: stats::quantile(&sorted, 0.5), scale: 2.0 * spread };
    let best = |warps: &[Warp], ignored: &[f64]| best_warp(warps, values, ignored, context);
    let count = |step: f64| {
        let mut warps = vec![Warp::Identity, heavy];
        if low >= 0.0 {
            warps = vec![
                Warp::Identity,
                Warp::Root { offset: 0.5 * step },
                Warp::Asinh { centre: 0.0, scale: step },
            ];
        }
        Encoding::Count { warp: best(&warps, &[]), step, floored: low >= 0.0 }
    };
    let continuous = |atoms: Vec<f64>, warps: &[Warp]| {
        let warp = best(warps, &atoms);
        let gap = stats::sd(&values.iter().map(|value| warp.apply(*value)).collect::<Vec<_>>());
        let (floored, capped) = (atoms.first() == Some(&low), atoms.last() == Some(&high));
        Encoding::Continuous { warp, atoms, gap, floored, capped }
    };
    // With zeros or both signs, the nearest thing to a logarithm turns linear below the small values.
    let sizes = stats::sorted(&counts.values().map(f64::abs).filter(|size| *size > 0.0).collect::<Vec<_>>());
    let logarithm =
        if low > 0.0 { Warp::Log } else { Warp::Asinh { centre: 0.0, scale: stats::quantile(&sizes, 0.05) } };
    let any = [Warp::Identity, heavy, logarithm];
    Ok(match (imposed, step) {
        (None, _) if is_label => label,
        (None, Some(step)) => count(step),
        (None, None) | (Some(Kind::Ignored | Kind::Series), _) => continuous(counts.atoms(simulations), &any),
        (Some(Kind::Real), _) => continuous(Vec::new(), &[Warp::Identity]),
        (Some(Kind::Positive), _) => continuous(Vec::new(), &[logarithm]),
        (Some(Kind::HeavyTailed), _) => continuous(Vec::new(), &[heavy]),
        (Some(Kind::ZeroInflated), _) => continuous(vec![0.0], &any),
        (Some(Kind::Count), _) => count(1.0),
        (Some(Kind::Label), _) => label,
    })
}

/// Moves the hard edges of a continuous encoding to infinity, such as a survey's threshold, which no mixture of normals
/// fits. `sorted` are many of its values, and all lie within `extremes`.
pub fn within_edges(encoding: Encoding, sorted: &[f64], extremes: Interval) -> Encoding {
    let is_plain = matches!(&encoding, Encoding::Continuous { atoms, .. } if atoms.is_empty());
    if !is_plain || sorted.len() < FEWEST_FOR_EDGES {
        return encoding;
    }
    let quantile = |share: f64| stats::quantile(sorted, share);
    // Near a hard edge, the quantiles are evenly spaced. In a tail they spread out.
    let edge = |extreme: f64, near: f64, further: f64| {
        ((extreme - near).abs() < HARD_EDGE * (near - further).abs())
            .then(|| extreme + (extreme - near) * EDGE_ALLOWANCE / (0.01 * sorted.len() as f64))
    };
    let low = edge(extremes.low, quantile(0.01), quantile(0.11));
    let high = edge(extremes.high, quantile(0.99), quantile(0.89));
    // The logarithm has dealt with an edge at 0.
    let is_at_zero = encoding.warp() == Warp::Log && extremes.low < 0.1 * quantile(0.01);
    if high.is_none() && (low.is_none() || is_at_zero) {
        return encoding;
    }
    let warp = Warp::Between { low: low.or(is_at_zero.then_some(0.0)), high };
    Encoding::Continuous { warp, atoms: Vec::new(), gap: 1.0, floored: false, capped: false }
}

/// The interquartile range of the distinct values, which is never zero.
fn spread(counts: &ValueCounts) -> f64 {
    let distinct: Vec<f64> = counts.values().collect();
    stats::quantile(&distinct, 0.75) - stats::quantile(&distinct, 0.25)
}

/// The warp under which a linear regression on the context has the highest likelihood, as in Box and Cox.
fn best_warp(warps: &[Warp], values: &[f64], atoms: &[f64], context: &LeastSquares) -> Warp {
    let sample: Vec<f64> = context.rows().map(|row| values[row]).collect();
    let points: Vec<f64> = sample.iter().copied().filter(|value| !atoms.contains(value)).collect();
    let score = |warp: Warp| {
        let warped = |values: &[f64]| values.iter().map(|value| warp.apply(*value)).collect::<Vec<_>>();
        let spread = if atoms.is_empty() {
            context.residual_sd(&warped(&sample))
        } else {
            stats::sd(&warped(&points))
        };
        let log_derivative =
            points.iter().map(|value| warp.log_derivative(*value)).sum::<f64>() / points.len() as f64;
        let margin = match warp {
            Warp::Identity => 0.0,
            Warp::Asinh { .. } => ASINH_MARGIN,
            Warp::Log | Warp::Root { .. } | Warp::Between { .. } => WARP_MARGIN,
        };
        let score = log_derivative - spread.ln() - margin;
        if score.is_nan() { f64::NEG_INFINITY } else { score }
    };
    let scored = warps.iter().rev().map(|warp| (score(*warp), *warp));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(Warp::Identity, |best| best.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seed::{Rng, Seed};
    use crate::testing::normal;
    use rand::RngExt;
    use rand_distr::{Cauchy, Poisson};

    #[test]
    fn hard_edges_are_found_and_tails_are_none() {
        type Draw = fn(&mut Rng) -> f64;
        let cases: [(Draw, [Option<f64>; 2]); 5] = [
            (|rng| 3.0 / rng.random::<f64>(), [Some(3.0), None]),
            (|rng| 24.0 + rng.random::<f64>().ln(), [None, Some(24.0)]),
            (|rng| rng.random_range(-1.0..2.0), [Some(-1.0), Some(2.0)]),
            (|rng| normal(rng), [None, None]),
            (|rng| normal(rng).exp(), [None, None]),
        ];
        let plain = Encoding::Continuous {
            warp: Warp::Identity,
            atoms: Vec::new(),
            gap: 1.0,
            floored: false,
            capped: false,
        };
        for (draw, edges) in cases {
            let mut rng = Seed::new(2).rng();
            let sorted = stats::sorted(&Vec::from_iter((0..20_000).map(|_| draw(&mut rng))));
            let encoding =
                within_edges(plain.clone(), &sorted, Interval { low: sorted[0], high: sorted[19_999] });
            let warp = encoding.warp();
            let found = if let Warp::Between { low, high } = warp { [low, high] } else { [None; 2] };
            assert_eq!(found.map(|edge| edge.map(|edge| (100.0 * edge).round() / 100.0)), edges);
            for value in [sorted[0], sorted[7000], sorted[19_999]] {
                let slope = (warp.apply(value + 1e-7) - warp.apply(value - 1e-7)) / 2e-7;
                assert!((slope.ln() - warp.log_derivative(value)).abs() < 1e-3);
                assert!(encoding.admits(value) && (warp.invert(warp.apply(value)) - value).abs() < 1e-6);
            }
        }
    }

    #[test]
    fn each_kind_is_recognised_and_its_values_round_trip() {
        type Output = fn(f64, &mut Rng) -> f64;
        let cases: [(&str, Output); 14] = [
            ("real", |t, rng| t + normal(rng)),
            ("real", |t, rng| 1e20 * (t + normal(rng))),
            ("real", |t, rng| 1e9 + 1e-3 * (t + normal(rng))),
            ("positive", |t, rng| (3.0 * t + normal(rng)).exp()),
            ("heavy-tailed", |t, rng| rng.sample(Cauchy::new(t, 1.0).unwrap())),
            ("count", |t, rng| rng.sample(Poisson::new((4.0 * t).exp()).unwrap())),
            ("count, in steps of 0.250", |t, rng| (4.0 * (t + normal(rng))).round() / 4.0),
            ("positive, or the code -999", |t, rng| if t > 1.0 { -999.0 } else { (t + normal(rng)).exp() }),
            ("real, or the code 98 or 99", |t, rng| {
                if t.abs() > 1.5 { 98.0 + f64::from(t > 0.0) } else { t + normal(rng) }
            }),
            ("count, or the code -999", |t, rng| if t > 2.0 { -999.0 } else { (20.0 * normal(rng)).round() }),
            ("binary", |t, rng| f64::from(normal(rng) < t)),
            ("label", |_, rng| 10.0 * f64::from(rng.random_range(1..4))),
            ("zero-inflated", |t, rng| (t + normal(rng)).max(0.0)),
            ("zero-inflated", |t, rng| if rng.random() { 0.0 } else { t + normal(rng) }),
        ];
        let mut rng = Seed::new(1).rng();
        let context = Matrix::from_rows(1, (0..2000).map(|_| [normal(&mut rng)]));
        for (name, output) in cases {
            let values: Vec<f64> = context.rows().map(|theta| output(theta[0], &mut rng)).collect();
            let encoding = detect(
                &values,
                &(0..2000).collect::<Vec<_>>(),
                &[],
                None,
                &context,
                &LeastSquares::new(&context),
            )
            .unwrap();
            assert_eq!(encoding.describe(), name);
            for value in values {
                let decoded = encoding.decode(encoding.encode(value).centre);
                assert!(
                    (decoded - value).abs() <= 1e-9 * (1.0 + value.abs()),
                    "{name}: {value} became {decoded}"
                );
            }
        }
    }
}
