//! The scores in the benchmark's paper.

use std::collections::BTreeMap;
use std::path::Path;

use crate::{Fallible, mean};

/// Task, simulations, algorithm, observation and C2ST.
pub struct Published(Vec<(String, usize, String, usize, f64)>);

impl Published {
    pub fn read(folder: &Path) -> Fallible<Self> {
        let mut reader = csv::Reader::from_path(folder.join("published_c2st.csv"))?;
        Ok(Self(reader.deserialize().collect::<Result<_, _>>()?))
    }

    /// The best algorithm's mean over these observations; NaN for a budget that the paper did not try.
    pub fn best(&self, task: &str, budget: usize, observations: &[usize]) -> f64 {
        let mut by_algorithm: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        for row in
            self.0.iter().filter(|row| row.0 == task && row.1 == budget && observations.contains(&row.3))
        {
            by_algorithm.entry(&row.2).or_default().push(row.4);
        }
        by_algorithm.values().map(|scores| mean(scores)).fold(f64::NAN, f64::min)
    }
}
