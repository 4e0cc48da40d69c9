//! `outliers`: each unit of the data comes, now and then, from a broad law in place of the model.

use super::expression::{Expression, Inputs};

#[derive(Clone, Debug)]
pub struct Outliers {
    pub share: Expression,
    pub scale: Expression,
}

/// The settings at one θ.
#[derive(Clone, Copy, Debug)]
pub struct OutlierLaw {
    /// The chance that a unit is an outlier.
    pub share: f64,
    /// How many times as wide a declared noise then is.
    pub scale: f64,
}

/// A trial, or one value of the only trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DataUnit {
    pub trial: usize,
    /// The value's column of x.
    pub column: Option<usize>,
}

impl Outliers {
    /// `None` if a setting is out of range.
    pub fn at(&self, theta: &[f64]) -> Option<OutlierLaw> {
        let number = |setting: &Expression| {
            setting.evaluate(Inputs { theta, ..Inputs::default() }).ok()?.first().copied()
        };
        let law = OutlierLaw { share: number(&self.share)?, scale: number(&self.scale)? };
        ((0.0..1.0).contains(&law.share) && (1.0..f64::INFINITY).contains(&law.scale)).then_some(law)
    }

    pub fn uses_parameter(&self, column: usize) -> bool {
        self.share.uses_parameter(column) || self.scale.uses_parameter(column)
    }
}

/// One unit's density under the mixture.
#[derive(Clone, Copy)]
pub struct Mixed {
    pub log_density: f64,
    /// The chance that it is an outlier.
    pub chance: f64,
}

impl OutlierLaw {
    /// From the unit's log densities under the model and under the broad law.
    pub fn mix(self, usual: f64, broad: f64) -> Mixed {
        let top = usual.max(broad);
        if top == f64::NEG_INFINITY {
            return Mixed { log_density: top, chance: self.share };
        }
        // A density that cannot be worked out is 0.
        let height = |log: f64| if log == top { 1.0 } else { (log - top).exp().max(0.0) };
        let (usual, broad) = ((1.0 - self.share) * height(usual), self.share * height(broad));
        Mixed { log_density: top + (usual + broad).ln(), chance: broad / (usual + broad) }
    }
}
