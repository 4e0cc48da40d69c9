//! What the forms of likelihood have in common, to and from its record.

use super::encoding::{Codes, Encoding, Warp};
use super::layout::{Omission, Omitted};
use crate::likelihood::nn::kernel::mixture;
use crate::likelihood::nn::{self, Buffer, Loss, Losses, Network, Regressors, Shape, head};
use crate::store::record::v1::model::{self as record, constants};
use crate::store::record::{same_variants, v3};

// Stored weights mean what they did only under these.
const _: () = assert!(
    head::COMPONENTS == constants::COMPONENTS
        && head::HEAD == constants::HEAD
        && mixture::LOG_SCALE_LIMIT == constants::LOG_SCALE_LIMIT
        && mixture::LOG_WIDTH_LIMIT == constants::LOG_WIDTH_LIMIT
        && nn::SQUASH_KNEE == constants::SQUASH_KNEE
);

pub fn each<A, B: From<A>>(items: impl IntoIterator<Item = A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

pub fn omissions_record(omitted: &[Omitted]) -> Vec<(usize, record::Omission)> {
    omitted.iter().map(|omitted| (omitted.column, omitted.reason.into())).collect()
}

pub fn omissions_from(record: Vec<(usize, record::Omission)>) -> Vec<Omitted> {
    record.into_iter().map(|(column, reason)| Omitted { column, reason: reason.into() }).collect()
}

impl From<&Losses> for Vec<[f64; 2]> {
    fn from(losses: &Losses) -> Self {
        losses.0.iter().map(|loss| [loss.training, loss.held_out]).collect()
    }
}

impl From<Vec<[f64; 2]>> for Losses {
    fn from(record: Vec<[f64; 2]>) -> Self {
        Self(record.into_iter().map(|[training, held_out]| Loss { training, held_out }).collect())
    }
}

impl From<&Network> for record::Network {
    fn from(network: &Network) -> Self {
        let Shape { inputs, width, depth, regressors: Regressors { first, count } } = network.shape;
        let regressors = (count > 0).then_some([first, count]);
        Self { shape: record::Shape { inputs, width, depth, regressors }, weights: network.weights.to_vec() }
    }
}

impl From<record::Network> for Network {
    fn from(network: record::Network) -> Self {
        let record::Shape { inputs, width, depth, regressors } = network.shape;
        let regressors =
            regressors.map_or_else(Regressors::default, |[first, count]| Regressors { first, count });
        Self { shape: Shape { inputs, width, depth, regressors }, weights: Buffer::of(&network.weights) }
    }
}

/// An encoding's record leaves out its codes.
impl From<&Encoding> for record::Encoding {
    fn from(encoding: &Encoding) -> Self {
        match encoding.clone() {
            Encoding::Continuous { warp, atoms, gap, floored, capped } => {
                Self::Continuous { warp: warp.into(), atoms, gap, floored, capped }
            }
            Encoding::Count { warp, step, floored } => Self::Count { warp: warp.into(), step, floored },
            Encoding::Label { levels } => Self::Label { levels },
            Encoding::Coded { measured, .. } => (&*measured).into(),
        }
    }
}

impl From<record::Encoding> for Encoding {
    fn from(encoding: record::Encoding) -> Self {
        match encoding {
            record::Encoding::Continuous { warp, atoms, gap, floored, capped } => {
                Self::Continuous { warp: warp.into(), atoms, gap, floored, capped }
            }
            record::Encoding::Count { warp, step, floored } => {
                Self::Count { warp: warp.into(), step, floored }
            }
            record::Encoding::Label { levels } => Self::Label { levels },
        }
    }
}

impl Encoding {
    pub fn codes_record(&self) -> Option<v3::Codes> {
        let Self::Coded { codes: Codes { values, bound, gap }, .. } = self.clone() else { return None };
        Some(v3::Codes { values, bound, gap })
    }

    pub fn with_codes(self, record: Option<v3::Codes>) -> Self {
        let Some(v3::Codes { values, bound, gap }) = record else { return self };
        Self::Coded { measured: Box::new(self), codes: Codes { values, bound, gap } }
    }
}

same_variants!(Warp, record::Warp: Identity, Log, Root { offset }, Asinh { centre, scale }, Between { low, high });
same_variants!(Omission, record::Omission: Constant(value), AlmostConstant(value), Copy(original), Uninformative, Summarised, Ignored);
