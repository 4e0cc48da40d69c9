//! Small networks: their definition in candle, the fused kernels that run them, and their training.

mod buffer;
#[cfg(any(test, feature = "bench"))]
mod definition;
pub mod dense;
pub mod ensemble;
pub mod folds;
pub mod head;
pub mod kernel;
mod losses;
mod network;
mod restricted;
mod scaling;
mod schedule;
mod shape;
#[cfg(test)]
mod tests;
mod training;
#[cfg(feature = "bench")]
mod workloads;

pub use buffer::Buffer;
pub use losses::{Loss, Losses};
pub use network::Network;
pub use restricted::Restricted;
pub use scaling::{SQUASH_KNEE, Scaling, Unit, squash, squash_derivative};
pub use shape::{Regressors, Shape};
#[cfg(feature = "bench")]
pub use workloads::workloads;
