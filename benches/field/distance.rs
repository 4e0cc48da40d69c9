//! How far one sample lies from an exact one.

use statrs::statistics::Statistics;

use crate::draws::Draws;
use crate::verdicts::{loses_mode, total_variation};

/// One parameter's draws against the exact ones.
pub struct Marginal {
    pub name: String,
    /// On cells of equal exact mass.
    pub total_variation: f64,
    /// Of the mean, in exact sd.
    pub shift: f64,
    pub sd_ratio: f64,
    pub has_lost_mode: bool,
}

pub fn marginals(draws: &Draws, exact: &Draws) -> Vec<Marginal> {
    let marginal = |(column, name): (usize, &String)| {
        let (draws, exact) = (&draws.columns[column], &exact.columns[column]);
        Marginal {
            name: name.clone(),
            total_variation: total_variation(draws, exact),
            has_lost_mode: loses_mode(draws, exact),
            shift: (draws.mean() - exact.mean()) / exact.std_dev(),
            sd_ratio: draws.std_dev() / exact.std_dev(),
        }
    };
    exact.names.iter().enumerate().map(marginal).collect()
}

pub fn distance(marginals: &[Marginal]) -> f64 {
    marginals.iter().map(|marginal| marginal.total_variation).mean()
}
