//! The kernels against their definition in candle.

use candle_core::{Device, Tensor, Var};

use super::buffer::Buffer;
use super::definition::Conditioner;
use super::kernel::{Block, Kernels, LANES, Optimiser};
use super::{Network, Shape};
use crate::seed::Seed;
use crate::testing::normal;

#[test]
fn kernels_agree_with_candle_in_values_and_gradients() -> candle_core::Result<()> {
    let mut rng = Seed::new(4).rng();
    for (shape, cells) in
        [(Shape::new(8, 32, 3), false), (Shape::new(4, 48, 2), true), (Shape::new(12, 16, 0), true)]
    {
        let mut network = Network::initial(shape, Seed::new(5));
        network.weights.iter_mut().for_each(|weight| *weight += 0.05 * normal(&mut rng) as f32);
        let row = |lane: usize| {
            let mut row: Vec<f32> = (0..=shape.inputs).map(|_| normal(&mut rng) as f32).collect();
            let (low, width) = (row[shape.inputs], if cells { [1e-3, 0.3, 2.0, 1e7][lane % 4] } else { 0.0 });
            row.extend([low + width, (low + width) - low]);
            row
        };
        let rows: Vec<Vec<f32>> = (0..LANES).map(row).collect();

        let exact = |values: Vec<f32>| Tensor::new(values, &Device::Cpu)?.to_dtype(candle_core::DType::F64);
        let table = exact(rows.concat())?.reshape((LANES, ()))?;
        let weights = Var::from_tensor(&exact(network.weights.to_vec())?)?;
        let mixtures =
            Conditioner::new(shape, &weights)?.mixtures(&table.narrow(1, 0, shape.inputs)?.contiguous()?)?;
        let (low, high) = (table.narrow(1, shape.inputs, 1)?, table.narrow(1, shape.inputs + 1, 1)?);
        let values = if cells { mixtures.log_mass(&low, &high)? } else { mixtures.log_density(&low)? };
        let gradient: Vec<f64> = values.sum_all()?.neg()?.backward()?.get(&weights).unwrap().to_vec1()?;
        assert!(gradient.iter().all(|slope| *slope != 0.0), "a weight has no gradient");

        for (name, kernels) in Kernels::available() {
            let mut block = Block::new(shape);
            block.gather(rows.iter().map(Vec::as_slice));
            let fused = kernels.evaluate(std::slice::from_ref(&network), &mut block);
            for (fused, exact) in fused.iter().zip(values.to_vec1::<f64>()?) {
                assert!((f64::from(*fused) - exact).abs() < 5e-4, "{name}: value {fused} against {exact}");
            }
            let mut optimiser = Optimiser::new(network.clone(), Buffer::zeros(shape.weight_count()));
            kernels.add_gradient(&mut optimiser, &mut block);
            for (fused, exact) in optimiser.gradient.iter().zip(&gradient) {
                assert!(
                    (f64::from(*fused) - exact).abs() < 2e-3 * (1.0 + exact.abs()),
                    "{name}: {fused} against {exact}"
                );
            }
        }
    }
    Ok(())
}
