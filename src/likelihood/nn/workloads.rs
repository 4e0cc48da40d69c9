//! The arithmetic of training and evaluation as closures, for benches/kernels.rs to time.

use std::hint::black_box;

use candle_core::{Device, Tensor, Var};
use pulp::{Simd, WithSimd};
use rand::RngExt;

use super::buffer::Buffer;
use super::definition::Conditioner;
use super::ensemble::{DEPTH, WIDTH};
use super::kernel::mixture::TARGET;
use super::kernel::{Block, Kernels, LANES, Optimiser};
use super::network::Network;
use super::shape::Shape;
use crate::base::seed::Seed;

/// Something to time. It is no part of the library's promise.
pub struct Workload {
    /// An instruction set, or `candle`.
    pub path: &'static str,
    /// `peak`, `evaluation` or `training`.
    pub task: &'static str,
    /// Operations in one call. Only those of matrix products count.
    pub operations: usize,
    /// One call.
    pub call: Box<dyn FnMut()>,
}

/// Independent multiply-adds, enough to hide their latency and few enough to stay in registers.
struct PeakLoop;

impl PeakLoop {
    const CHAINS: usize = 12;
    const STEPS: usize = 1000;
}

impl WithSimd for PeakLoop {
    /// The number of operations.
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let [factor, addend] = black_box([simd.splat_f32s(0.5); 2]);
        let mut sums = black_box([addend; Self::CHAINS]);
        for _ in 0..Self::STEPS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(*sum, factor, addend);
            }
        }
        black_box(sums);
        2 * S::F32_LANES * Self::CHAINS * Self::STEPS
    }
}

/// One block of rows through the default network with this many inputs, on every path that this processor has.
pub fn workloads(inputs: usize) -> candle_core::Result<Vec<Workload>> {
    let (shape, mut rng) = (Shape::new(inputs, WIDTH, DEPTH), Seed::new(1).rng());
    let network = Network::initial(shape, Seed::new(2));
    let mut rows = vec![0.0; LANES * (shape.inputs + TARGET)];
    for row in rows.chunks_mut(shape.inputs + TARGET) {
        row[..=shape.inputs].fill_with(|| rng.random_range(-2.0..2.0));
        row[shape.inputs + 1] = row[shape.inputs];
    }
    let forward = 2 * LANES * (0..=DEPTH).map(|layer| shape.layer(layer).weights().len()).sum::<usize>();
    // The gradient by the weights costs the same again, and so does that by the hidden units.
    let training =
        2 * forward + 2 * LANES * (1..=DEPTH).map(|layer| WIDTH * shape.layer(layer).outputs).sum::<usize>();

    let mut workloads = Vec::new();
    let mut add = |path, task, operations, call| workloads.push(Workload { path, task, operations, call });
    for (path, kernels) in Kernels::available().into_iter().skip(1) {
        let filled = || {
            let mut block = Block::new(shape);
            block.gather(rows.chunks(shape.inputs + TARGET));
            block
        };
        let (mut evaluated, mut trained, members) = (filled(), filled(), [network.clone()]);
        let mut optimiser = Optimiser::new(network.clone(), Buffer::zeros(shape.weight_count()));
        add(
            path,
            "peak",
            kernels.dispatch(PeakLoop),
            Box::new(move || _ = kernels.dispatch(PeakLoop)) as Box<dyn FnMut()>,
        );
        add(
            path,
            "evaluation",
            forward,
            Box::new(move || _ = black_box(kernels.evaluate(&members, &mut evaluated))),
        );
        add(path, "training", training, Box::new(move || kernels.add_gradient(&mut optimiser, &mut trained)));
    }

    let table = Tensor::from_vec(rows, (LANES, shape.inputs + TARGET), &Device::Cpu)?;
    let (inputs, points) =
        (table.narrow(1, 0, shape.inputs)?.contiguous()?, table.narrow(1, shape.inputs, 1)?);
    let loss =
        move |conditioner: &Conditioner| conditioner.mixtures(&inputs)?.log_density(&points)?.sum_all();
    let (fixed, same_loss) = (Conditioner::of(&network)?, loss.clone());
    let variable = Conditioner::new(shape, Var::new(&network.weights[..], &Device::Cpu)?.as_tensor())?;
    loss(&variable)?.backward()?;
    add("candle", "evaluation", forward, Box::new(move || _ = black_box(loss(&fixed))));
    add(
        "candle",
        "training",
        training,
        Box::new(move || _ = black_box(same_loss(&variable).and_then(|loss| loss.backward()))),
    );
    Ok(workloads)
}
