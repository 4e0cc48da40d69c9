//! The course of training, for people to look at.

/// The loss of a row, less that of the linear fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loss {
    pub training: f64,
    pub held_out: f64,
}

/// One for each check.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Losses(pub Vec<Loss>);

impl Losses {
    /// A check at which training had diverged is passed over.
    pub(super) fn push(&mut self, loss: Loss) {
        if (loss.training + loss.held_out).is_finite() {
            self.0.push(loss);
        }
    }

    /// An output that stopped early keeps its last losses.
    pub fn total(outputs: &[Self]) -> Self {
        let at = |check: usize| {
            let reached = || outputs.iter().filter_map(|losses| losses.0.get(check).or(losses.0.last()));
            Loss {
                training: reached().map(|loss| loss.training).sum(),
                held_out: reached().map(|loss| loss.held_out).sum(),
            }
        };
        Self((0..outputs.iter().map(|losses| losses.0.len()).max().unwrap_or(0)).map(at).collect())
    }
}
