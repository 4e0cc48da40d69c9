//! The course of training, for people to look at.

use serde::{Deserialize, Serialize};

/// At each check, the loss of a training row and of a held-out one, less that of the linear fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Losses(pub Vec<[f64; 2]>);

impl Losses {
    /// A check at which training had diverged is passed over.
    pub(super) fn push(&mut self, training: f64, held_out: f64) {
        self.0.extend((training + held_out).is_finite().then_some([training, held_out]));
    }

    /// An output that stopped early keeps its last losses.
    pub(super) fn total(outputs: &[Self]) -> Self {
        let at = |check: usize| {
            let reached = outputs.iter().filter_map(|losses| losses.0.get(check).or(losses.0.last()));
            reached.fold([0.0; 2], |total, losses| [total[0] + losses[0], total[1] + losses[1]])
        };
        Self((0..outputs.iter().map(|losses| losses.0.len()).max().unwrap_or(0)).map(at).collect())
    }
}
