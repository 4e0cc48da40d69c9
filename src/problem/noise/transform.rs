//! The scales on which a noise may be additive.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    Identity,
    Log,
    /// (v^λ - 1) / λ, for a λ other than 0.
    BoxCox(f64),
}

impl Transform {
    pub fn box_cox(lambda: f64) -> Self {
        if lambda.abs() < 1e-12 { Self::Log } else { Self::BoxCox(lambda) }
    }

    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Identity => value,
            Self::Log => value.ln(),
            Self::BoxCox(lambda) => {
                // `exp_m1` is several times slower, and only a small λ needs it.
                let power = lambda * value.ln();
                if lambda.abs() < 1e-3 { power.exp_m1() / lambda } else { (power.exp() - 1.0) / lambda }
            }
        }
    }

    pub fn apply_all(self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|value| self.apply(*value)).collect()
    }

    /// Whatever lies below the image of zero is zero.
    pub fn invert(self, image: f64) -> f64 {
        match self {
            Self::Identity => image,
            Self::Log => image.exp(),
            Self::BoxCox(lambda) => {
                let excess = (lambda * image).clamp(-1.0, f64::INFINITY);
                (if lambda.abs() < 1e-3 { excess.ln_1p() } else { (1.0 + excess).ln() } / lambda).exp()
            }
        }
    }

    /// The value whose image is that of `value`, plus `error`.
    pub fn shift(self, value: f64, error: f64) -> f64 {
        match self {
            Self::Log if value >= 0.0 => value * error.exp(),
            // A negative λ has no value for an image past -1 / λ, as a positive one has none below it.
            Self::BoxCox(_) => match self.invert(self.apply(value) + error) {
                f64::INFINITY => 0.0,
                shifted => shifted,
            },
            _ => self.invert(self.apply(value) + error),
        }
    }

    pub fn derivative(self, value: f64) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Log => value.recip(),
            Self::BoxCox(lambda) => value.powf(lambda - 1.0),
        }
    }

    pub fn log_derivative(self, value: f64) -> f64 {
        match self {
            Self::Identity => 0.0,
            Self::Log => -value.ln(),
            Self::BoxCox(lambda) => (lambda - 1.0) * value.ln(),
        }
    }

    /// Whether noise can take a value down to exactly zero, which then has a probability of its own.
    pub fn reaches_zero(self) -> bool {
        matches!(self, Self::BoxCox(lambda) if lambda > 0.0)
    }
}
