//! The increasing scalar maps of a stacked flow, each with parameters that a conditioner gives.

use candle_core::{DType, Result, Tensor};

use crate::store::record::v1::model::constants;

const BINS: usize = constants::SPLINE_BINS;
/// A spline is the identity beyond this.
const BOUND: f64 = constants::SPLINE_BOUND;
const SMALLEST: f64 = 1e-3;
const LOG_SCALE_LIMIT: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Map {
    /// y = (x - shift) × scale.
    Affine,
    /// The affine map, then a rational-quadratic spline (Durkan, Bekasov, Murray and Papamakarios 2019).
    Spline,
}

impl Map {
    /// Parameters for each value. All zeros give the identity.
    pub fn parameters(self) -> usize {
        match self {
            Self::Affine => 2,
            Self::Spline => 2 + 3 * BINS - 1,
        }
    }

    /// y and log dy/dx, for a column x and a row of parameters for each of its values.
    pub fn forward(self, x: &Tensor, parameters: &Tensor) -> Result<(Tensor, Tensor)> {
        let (shift, log_scale) = affine(parameters)?;
        let y = ((x - shift)? * log_scale.exp()?)?;
        if self == Self::Affine {
            return Ok((y, log_scale));
        }
        let inside = y.clamp(-BOUND, BOUND)?;
        let bin = Bin::holding(&inside, parameters, MapSide::X)?;
        let share = ((&inside - &bin.left)? / &bin.width)?;
        let (rest, derivative) = ((1.0 - &share)?, (&bin.height / &bin.width)?);
        let (square, both) = (share.sqr()?, (&share * &rest)?);
        let below = (&derivative + (bin.bend(&derivative)? * &both)?)?;
        let rise = ((&bin.height * ((&derivative * &square)? + (&bin.gradients[0] * &both)?)?)? / &below)?;
        let above = (((&bin.gradients[1] * square)? + ((&derivative * both)? * 2.0)?)?
            + (&bin.gradients[0] * rest.sqr()?)?)?;
        let log_derivative = ((derivative / below)?.sqr()? * above)?.log()?;
        Ok((((y - inside)? + (rise + bin.bottom)?)?, (log_scale + log_derivative)?))
    }

    pub fn inverse(self, y: &Tensor, parameters: &Tensor) -> Result<Tensor> {
        let mut y = y.clone();
        if self == Self::Spline {
            let inside = y.clamp(-BOUND, BOUND)?;
            let bin = Bin::holding(&inside, parameters, MapSide::Y)?;
            let (rise, derivative) = ((&inside - &bin.bottom)?, (&bin.height / &bin.width)?);
            // The share of the bin solves a t² + b t - c = 0; this form of the root does not cancel.
            let b = ((&bin.height * &bin.gradients[0])? - (&rise * bin.bend(&derivative)?)?)?;
            let (a, c) = (((&bin.height * &derivative)? - &b)?, (derivative * rise)?);
            let root = (b.sqr()? + ((a * &c)? * 4.0)?)?.relu()?.sqrt()?;
            let share = ((c * 2.0)? / (b + root)?)?;
            y = ((y - inside)? + ((share * bin.width)? + bin.left)?)?;
        }
        let (shift, log_scale) = affine(parameters)?;
        (y / log_scale.exp()?)? + shift
    }
}

fn columns(parameters: &Tensor, first: usize, count: usize) -> Result<Tensor> {
    parameters.narrow(1, first, count)?.contiguous()
}

fn affine(parameters: &Tensor) -> Result<(Tensor, Tensor)> {
    Ok((
        columns(parameters, 0, 1)?,
        ((columns(parameters, 1, 1)? / LOG_SCALE_LIMIT)?.tanh()? * LOG_SCALE_LIMIT)?,
    ))
}

/// Which side of the map some values are on.
#[derive(PartialEq)]
enum MapSide {
    X,
    Y,
}

/// The spline's bin in which each value lies.
struct Bin {
    left: Tensor,
    width: Tensor,
    bottom: Tensor,
    height: Tensor,
    /// The map's derivatives at the bin's two ends.
    gradients: [Tensor; 2],
}

impl Bin {
    fn holding(values: &Tensor, parameters: &Tensor, axis: MapSide) -> Result<Self> {
        let knots = |first: usize| {
            let shares = candle_nn::ops::softmax(&columns(parameters, first, BINS)?, 1)?
                .affine(1.0 - SMALLEST * BINS as f64, SMALLEST)?;
            shares.cumsum(1)?.pad_with_zeros(1, 1, 0)?.affine(2.0 * BOUND, -BOUND)
        };
        let (xs, ys) = (knots(2)?, knots(2 + BINS)?);
        // The derivative at both bounds is 1, as it is outside them.
        let gradients =
            (columns(parameters, 2 + 2 * BINS, BINS - 1)?.tanh()? * 3.0)?.pad_with_zeros(1, 1, 1)?.exp()?;
        let inner = columns(if axis == MapSide::Y { &ys } else { &xs }, 1, BINS - 1)?;
        let first = values.broadcast_ge(&inner)?.to_dtype(DType::U32)?.sum_keepdim(1)?.detach();
        let second = (&first + first.ones_like()?)?;
        let (left, bottom) = (xs.gather(&first, 1)?, ys.gather(&first, 1)?);
        Ok(Self {
            width: (xs.gather(&second, 1)? - &left)?,
            height: (ys.gather(&second, 1)? - &bottom)?,
            gradients: [gradients.gather(&first, 1)?, gradients.gather(&second, 1)?],
            left,
            bottom,
        })
    }

    fn bend(&self, mean_derivative: &Tensor) -> Result<Tensor> {
        (&self.gradients[0] + &self.gradients[1])? - (mean_derivative * 2.0)?
    }
}
