//! The kernels against their definition in candle.

use candle_core::{Device, Tensor, Var};

use super::buffer::Buffer;
use super::definition::Conditioner;
use super::kernel::{Block, HeadGradients, Heads, Kernels, LANES, Optimiser};
use super::{Network, Regressors, Restricted, Shape};
use crate::base::seed::Seed;
use crate::testing::normal;

#[test]
fn kernels_agree_with_candle_in_values_and_gradients() -> candle_core::Result<()> {
    let mut rng = Seed::new(4).rng();
    for (shape, cells) in [
        (Shape::new(8, 32, 3), false),
        (Shape::new(4, 48, 2), true),
        (Shape::new(12, 16, 0), true),
        (Shape { regressors: Regressors { first: 2, count: 48 }, ..Shape::new(52, 32, 3) }, false),
    ] {
        let mut network = Network::initial(shape, Seed::new(5));
        network.weights.iter_mut().for_each(|weight| *weight += 0.05 * normal(&mut rng) as f32);
        let row = |lane: usize| {
            let mut row: Vec<f32> = (0..=shape.inputs).map(|_| normal(&mut rng) as f32).collect();
            // Some regressors lie past the knee.
            row[2] *= if shape.regressors.count > 0 { 2.5 } else { 1.0 };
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
        assert!(gradient.iter().all(|derivative| *derivative != 0.0), "a weight has no gradient");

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

#[test]
fn kernels_agree_with_candle_in_an_ensembles_gradients_by_its_inputs() -> candle_core::Result<()> {
    let mut rng = Seed::new(6).rng();
    for shape in [Shape::new(8, 32, 3), Shape::new(4, 16, 0)] {
        let mut members = [7, 8].map(|seed| Network::initial(shape, Seed::new(seed)));
        members
            .iter_mut()
            .flat_map(|member| member.weights.iter_mut())
            .for_each(|weight| *weight += 0.1 * normal(&mut rng) as f32);
        let row = |_| {
            let row: Vec<f32> = (0..=shape.inputs).map(|_| normal(&mut rng) as f32).collect();
            [&row[..], &[row[shape.inputs], 0.0]].concat()
        };
        let rows: Vec<Vec<f32>> = (0..LANES).map(row).collect();
        let exact = |values: Vec<f32>| Tensor::new(values, &Device::Cpu)?.to_dtype(candle_core::DType::F64);
        let table = Var::from_tensor(&exact(rows.concat())?.reshape((LANES, ()))?)?;
        let (inputs, points) =
            (table.narrow(1, 0, shape.inputs)?.contiguous()?, table.narrow(1, shape.inputs, 1)?);
        let (mut logs, mut scores) = (Vec::new(), Vec::new());
        for member in &members {
            let mixtures = Conditioner::new(shape, &exact(member.weights.to_vec())?)?.mixtures(&inputs)?;
            let weights = mixtures.log_weights.exp()?;
            let mean = (&weights * &mixtures.means)?.sum_keepdim(1)?;
            let squares =
                (mixtures.means.broadcast_sub(&mean)?.sqr()? + (&mixtures.log_scales * 2.0)?.exp()?)?;
            scores.push(((&points - mean)? / (weights * squares)?.sum_keepdim(1)?.sqrt()?)?);
            logs.push(mixtures.log_density(&points)?);
        }
        // Three times the log of the mean density, and the mean score.
        let total = ((Tensor::stack(&logs, 1)?.log_sum_exp(1)?.sum_all()? * 3.0)?
            + (Tensor::cat(&scores, 1)?.sum_all()? * 0.5)?)?;
        let gradient: Vec<Vec<f64>> = total.backward()?.get(&table).unwrap().to_vec2()?;

        for (name, kernels) in Kernels::available() {
            let (mut block, mut heads, mut by_heads) =
                (Block::new(shape), Heads::default(), HeadGradients::zeros(2));
            block.gather(rows.iter().map(Vec::as_slice));
            kernels.find_heads(&members, &mut block, &mut heads);
            let by_shift =
                kernels.differentiate_heads(&heads, block.lines().1, &[3.0; LANES], &mut by_heads).by_shift;
            let by_point = |lane: usize| {
                3.0 * by_shift[lane] + by_heads.add_score(&heads, lane, rows[lane][shape.inputs], 1.0)
            };
            let by_points: Vec<f32> = (0..LANES).map(by_point).collect();
            let mut lines = vec![0.0; shape.inputs * LANES];
            kernels.pull_back(&members, &mut block, &by_heads, &mut lines);
            for (at, fused) in lines.into_iter().chain(by_points).enumerate() {
                let exact = gradient[at % LANES][at / LANES];
                assert!(
                    (f64::from(fused) - exact).abs() < 2e-3 * (1.0 + exact.abs()),
                    "{name}: {fused} against {exact}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn fixing_the_later_inputs_changes_no_probability() {
    let mut rng = Seed::new(7).rng();
    let with_regressors = Shape { regressors: Regressors { first: 4, count: 7 }, ..Shape::new(12, 32, 3) };
    for (shape, free) in [(with_regressors, 3), (Shape::new(12, 32, 3), 0), (Shape::new(12, 16, 0), 5)] {
        let mut whole = [Network::initial(shape, Seed::new(8))];
        whole[0].weights.iter_mut().for_each(|weight| *weight += 0.1 * normal(&mut rng) as f32);
        let mut restricted = Restricted::new(&whole, free);
        for _ in 0..2 {
            let inputs: Vec<f32> = (0..12).map(|_| 2.5 * normal(&mut rng) as f32).collect();
            restricted.fix(&inputs[free..]);
            let probability = |members: &[Network], inputs: &[f32]| {
                let (mut row, mut block) = (inputs.to_vec(), Block::new(members[0].shape));
                row.resize(members[0].shape.inputs, 0.0);
                row.extend([0.4, 0.4, 0.0]);
                block.gather([&row[..]].into_iter());
                Kernels::best().evaluate(members, &mut block)[0]
            };
            let (own, exact) =
                (probability(&restricted.members, &inputs[..free]), probability(&whole, &inputs));
            assert!((own - exact).abs() < 1e-3 * (1.0 + exact.abs()), "{own} against {exact}");
        }
    }
}
