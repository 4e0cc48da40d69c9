//! Statistics of images and maps that need no likelihood, by which one that the simulator cannot give is known.
//!
//! A posterior takes up what it can of such an image, and learnt summaries see only what tells of θ.

use rayon::prelude::*;

use super::Dataset;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::math::whitening::{Moments, Whitening};
use crate::base::seed::stratified;
use crate::problem::{Field, LagClass, Measurement, Observation, squared_distance};
use crate::store::record::v6::Textures;

const MOST_SIMULATIONS: usize = 600;
const FEWEST_SIMULATIONS: usize = 60;
/// An image is held against the simulations that are most like it, among which the statistics go together linearly.
const NEAREST: usize = 200;
const FEWEST_SITES: usize = 48;
/// An image is odd if a statistic, given the earlier ones, is this many sd off, and so many times as far as any simulation's.
const LEAST_SIZE: f64 = 6.0;
const MARGIN: f64 = 1.5;
/// Further gaps than this share would make its statistics noisier than the simulations'.
const MOST_NEW_GAPS: f64 = 0.05;
const MOST_TRIALS: usize = 50;
const FIRST_STATISTICS: [&str; 2] = ["its mean", "its spread"];
const LAST_STATISTICS: [&str; 2] = ["the tails of its differences between neighbours", "its skewness"];

/// What is least like the simulations in one channel of an observed image.
pub struct Oddity {
    pub observable: usize,
    pub trial: usize,
    pub statistic: String,
    /// In sd, and the most that is allowed.
    pub size: f64,
    pub limit: f64,
}

/// They are of absolute values, so that heavy tails do not drown them. `None` if one is undefined, as for a blank image.
fn statistics(mut values: Vec<f64>, absent: &[usize], classes: &[LagClass]) -> Option<Vec<f64>> {
    absent.iter().for_each(|site| values[*site] = f64::NAN);
    let present: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let mean = stats::mean(&present);
    let moment = |measure: fn(f64) -> f64| {
        present.iter().map(|value| measure(value - mean)).sum::<f64>() / present.len() as f64
    };
    let (spread, first) = (moment(f64::abs), classes.first()?);
    let mut all = vec![mean, spread.ln()];
    all.extend(classes.iter().map(|class| (class.mean(&values, f64::abs) / spread).ln()));
    all.push((first.mean(&values, |gap| gap * gap).sqrt() / first.mean(&values, f64::abs)).ln());
    all.push(moment(|gap| gap * gap.abs()) / moment(|gap| gap * gap));
    all.iter().all(|statistic| statistic.is_finite()).then_some(all)
}

/// One for each channel of each image and map. Simulations are not censored as the data are, so those are left out.
pub fn of_simulations(Dataset { successes, measurement, .. }: &Dataset) -> Vec<Textures> {
    let (rows, mut all) = (Vec::from_iter(stratified(successes.x.height(), MOST_SIMULATIONS)), Vec::new());
    for (observable, (own, columns)) in measurement.columns().enumerate() {
        let output = (0..measurement.outputs.len()).find(|output| own.is_output(*output));
        let Some(output) = output.map(|output| &measurement.outputs[output]) else { continue };
        let Field { sites, channels } = measurement.field_of(own, columns.len());
        let is_compared = own.kind != Some(crate::problem::Kind::Ignored) && output.limits.is_empty();
        if !sites.is_map() || sites.count() < FEWEST_SITES || !is_compared {
            continue;
        }
        let classes = LagClass::all_of(&sites);
        for (index, channel) in channels.into_iter().enumerate() {
            let is_absent = |site: &usize| output.unobserved.binary_search(&channel.position(*site)).is_ok();
            let absent: Vec<usize> = (0..sites.count()).filter(is_absent).collect();
            let of_row = |row: &usize| {
                let values = channel.of(&successes.x.row(*row)[columns.clone()], sites.count());
                Some(statistics(values, &absent, &classes)?.into_iter().map(|value| value as f32).collect())
            };
            let rows = rows.par_iter().filter_map(of_row).collect();
            all.push(Textures { observable, channel: index, absent, rows });
        }
    }
    all.retain(|textures| textures.rows.len() >= FEWEST_SIMULATIONS);
    all
}

/// That of each trial that can be judged.
pub fn oddities(textures: &Textures, measurement: &Measurement, observation: &Observation) -> Vec<Oddity> {
    let Textures { observable, channel, absent, rows } = textures;
    let Some(columns) = observation.columns().nth(*observable) else { return Vec::new() };
    let Field { sites, channels } =
        measurement.field_of(&measurement.observables[*observable], columns.len());
    let classes = LagClass::all_of(&sites);
    let simulated =
        Matrix::from_values(rows[0].len(), rows.iter().flatten().map(|value| f64::from(*value)).collect());
    let name = |statistic: usize| match statistic.checked_sub(FIRST_STATISTICS.len()) {
        None => FIRST_STATISTICS[statistic].to_owned(),
        Some(class) if class >= classes.len() => LAST_STATISTICS[class - classes.len()].to_owned(),
        Some(class) => format!(
            "the differences between values {} steps apart",
            stats::rounded(classes[class].distance, 2)
        ),
    };
    let judge = |trial: usize| {
        let values =
            channels.get(*channel)?.of(&observation.trials.row(trial)[columns.clone()], sites.count());
        let is_new_gap = |site: &usize| values[*site].is_nan() && absent.binary_search(site).is_err();
        let new_gaps =
            (0..values.len()).filter(is_new_gap).count() as f64 / (values.len() - absent.len()) as f64;
        let own = statistics(values, absent, &classes)
            .filter(|own| own.len() == simulated.width() && new_gaps <= MOST_NEW_GAPS)?;
        let (statistic, size, limit) = furthest(&own, &simulated)?;
        Some(Oddity { observable: *observable, trial, statistic: name(statistic), size, limit })
    };
    stratified(observation.trials.height(), MOST_TRIALS).filter_map(judge).collect()
}

/// The statistic that is furthest off for its limit, with its size and that limit.
fn furthest(own: &[f64], simulated: &Matrix) -> Option<(usize, f64, f64)> {
    let spreads: Vec<f64> =
        (0..own.len()).map(|column| stats::sd(&simulated.column(column)).max(1e-300)).collect();
    let scaled = |row: &[f64]| Vec::from_iter(row.iter().zip(&spreads).map(|(value, spread)| value / spread));
    let distances: Vec<f64> =
        simulated.rows().map(|row| squared_distance(&scaled(row), &scaled(own))).collect();
    let mut order: Vec<usize> = (0..distances.len()).collect();
    order.sort_by(|a, b| distances[*a].total_cmp(&distances[*b]));
    let near = simulated.select(order.into_iter().take(NEAREST));
    let whitening = Whitening::of(&Moments::of(near.clone()), 1e-4);
    let sizes = |row: &[f64]| Vec::from_iter(whitening.whitened(&whitening.centred(row)).map(f64::abs));
    let others = Matrix::from_rows(whitening.width(), near.rows().map(sizes));
    let judged = sizes(own).into_iter().zip(&whitening.rows).enumerate().map(|(at, (size, weights))| {
        (weights.len() - 1, size, LEAST_SIZE.max(MARGIN * stats::range(&others.column(at)).1))
    });
    judged.max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)))
}
