//! A quick classifier two-sample test, for comparing one change with another.
//!
//! Its network is smaller and trained for less time than the published protocol's, so its scores are not reported.

use nalgebra::DMatrix;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

const WIDTH: usize = 48;
const BATCH: usize = 128;
const EPOCHS: usize = 20;

/// A dense layer whose last column is its bias, with Adam's two moments.
struct Layer {
    weights: DMatrix<f32>,
    mean: DMatrix<f32>,
    square: DMatrix<f32>,
}

/// Each layer's input with a row of ones below it, then the logits. Points are columns.
fn forward(layers: &[Layer], points: DMatrix<f32>) -> (Vec<DMatrix<f32>>, DMatrix<f32>) {
    let (mut inputs, mut values) = (Vec::new(), points);
    for (index, layer) in layers.iter().enumerate() {
        let rows = values.nrows();
        let input = if index == 0 { values } else { values.map(|sum| sum.max(0.0)) }.insert_row(rows, 1.0);
        values = &layer.weights * &input;
        inputs.push(input);
    }
    (inputs, values)
}

/// The held-out accuracy with which a network tells `draws` from `reference`; both have a row for each draw.
pub fn c2st(reference: &DMatrix<f64>, draws: &DMatrix<f64>) -> f64 {
    let (mean, variance, count) =
        (reference.row_mean(), reference.row_variance(), reference.nrows().min(draws.nrows()));
    // Odd points are draws, and even ones are from the reference.
    let points = DMatrix::from_fn(reference.ncols(), 2 * count, |parameter, point| {
        let value = [reference, draws][point % 2][(point / 2, parameter)];
        ((value - mean[parameter]) / variance[parameter].sqrt()) as f32
    });
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut layer = |(inputs, outputs): (usize, usize)| {
        let (bound, zeros) = ((3.0 / inputs as f32).sqrt(), DMatrix::<f32>::zeros(outputs, inputs + 1));
        Layer { weights: zeros.map(|_| rng.random_range(-bound..bound)), mean: zeros.clone(), square: zeros }
    };
    let mut layers = [(points.nrows(), WIDTH), (WIDTH, WIDTH), (WIDTH, 1)].map(&mut layer);
    let mut order: Vec<usize> = (0..points.ncols()).collect();
    order.shuffle(&mut rng);
    let (held_out, training) = order.split_at_mut(points.ncols() / 3);
    for epoch in 0..EPOCHS {
        training.shuffle(&mut rng);
        let rate = 1e-2 * (1.0 - epoch as f32 / EPOCHS as f32);
        for batch in training.chunks(BATCH) {
            let (inputs, logits) = forward(&layers, points.select_columns(batch));
            let mut slopes = logits
                .map_with_location(|_, at, logit| 1.0 / (1.0 + (-logit).exp()) - (batch[at] % 2) as f32);
            for (layer, input) in layers.iter_mut().zip(inputs).rev() {
                let gradient = &slopes * input.transpose();
                slopes = (layer.weights.transpose() * slopes)
                    .zip_map(&input, |slope, unit| slope * f32::from(unit > 0.0));
                slopes = slopes.remove_row(input.nrows() - 1);
                layer.mean.zip_apply(&gradient, |mean, new| *mean = 0.9 * *mean + 0.1 * new + 1e-20);
                layer
                    .square
                    .zip_apply(&gradient, |square, new| *square = 0.99 * *square + 0.01 * new * new + 1e-16);
                layer.weights.zip_zip_apply(&layer.mean, &layer.square, |weight, mean, square| {
                    *weight -= rate * mean / square.sqrt()
                });
            }
        }
    }
    let logits = forward(&layers, points.select_columns(&*held_out)).1;
    logits.iter().zip(&*held_out).filter(|(logit, point)| (**logit > 0.0) == (*point % 2 == 1)).count() as f64
        / held_out.len() as f64
}
