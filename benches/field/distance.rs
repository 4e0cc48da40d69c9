//! How far one sample lies from an exact one.

use statrs::statistics::Statistics;

use crate::draws::Draws;

const CELLS: usize = 12;

/// One parameter's draws against the exact ones.
pub struct Marginal {
    pub name: String,
    /// On cells of equal exact mass.
    pub total_variation: f64,
    /// Of the mean, in exact sd.
    pub shift: f64,
    pub sd_ratio: f64,
}

pub fn marginals(draws: &Draws, exact: &Draws) -> Vec<Marginal> {
    let marginal = |(column, name): (usize, &String)| {
        let (draws, exact) = (&draws.columns[column], &exact.columns[column]);
        Marginal {
            name: name.clone(),
            total_variation: total_variation(draws, exact),
            shift: (draws.mean() - exact.mean()) / exact.std_dev(),
            sd_ratio: draws.std_dev() / exact.std_dev(),
        }
    };
    exact.names.iter().enumerate().map(marginal).collect()
}

pub fn distance(marginals: &[Marginal]) -> f64 {
    marginals.iter().map(|marginal| marginal.total_variation).mean()
}

fn total_variation(draws: &[f64], exact: &[f64]) -> f64 {
    let mut sorted = exact.to_vec();
    sorted.sort_by(f64::total_cmp);
    let edges: Vec<f64> = (1..CELLS).map(|cell| sorted[cell * sorted.len() / CELLS]).collect();
    let mut masses = [0.0; CELLS];
    for draw in draws {
        masses[edges.partition_point(|edge| edge <= draw)] += 1.0 / draws.len() as f64;
    }
    0.5 * masses.iter().map(|mass| (mass - 1.0 / CELLS as f64).abs()).sum::<f64>()
}
