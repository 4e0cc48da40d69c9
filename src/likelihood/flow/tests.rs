//! The contract that a flow must meet.

use rand::RngExt;
use rand_distr::Poisson;

use super::linear::VariableSource;
use super::rows::Encoded;
use super::*;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};
use crate::likelihood::Omission;
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::screen::screen;
use crate::likelihood::training_set::TrainingSet;
use crate::store::record::{ModelFile, Unreadable, v1};
use crate::testing::{normal, normals};

impl ModelFile for v1::model::Flow {
    fn flows(&mut self) -> Vec<&mut Self> {
        vec![self]
    }
}

/// The default flow, and a stack of each mask and map.
fn families() -> impl Iterator<Item = Option<Architecture>> {
    let stack =
        |mask| [Map::Affine, Map::Spline].map(|map| Some(Architecture { mask, map, layers: 3, width: 24 }));
    [None].into_iter().chain([Mask::Autoregressive, Mask::Coupling].into_iter().flat_map(stack))
}

fn trained(rows: usize, length: f64, simulate: impl Fn(&[f64], &mut Rng) -> Vec<f64>) -> (Flow, TrainingSet) {
    trained_as(None, rows, length, simulate)
}

fn trained_as(
    architecture: Option<Architecture>,
    rows: usize,
    length: f64,
    simulate: impl Fn(&[f64], &mut Rng) -> Vec<f64>,
) -> (Flow, TrainingSet) {
    let (context, mut rng) = (normals(rows, 2, 1), Seed::new(2).rng());
    let x: Vec<Vec<f64>> = context.rows().map(|theta| simulate(theta, &mut rng)).collect();
    let data = TrainingSet { context, x: Matrix::from_rows(x[0].len(), &x), origins: (0..rows).collect() };
    (fitted(&data, architecture, length), data)
}

fn fitted(data: &TrainingSet, architecture: Option<Architecture>, length: f64) -> Flow {
    let kinds = vec![None; data.x.width()];
    let outline = Outline { omissions: screen(data, &kinds), ..Outline::plain(kinds) };
    let options = FlowOptions {
        architecture,
        effort: Effort::new(2, length),
        parents: Parents::Tested,
        seed: Seed::new(3),
        stop: &Stop::new(),
        progress: &|_, _| {},
    };
    Flow::fit(data, &outline, options).unwrap()
}

/// Two bumps, then a positive output that depends on the first, then one with a varying scale.
fn curved(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let first = theta[0] + if rng.random() { 2.0 } else { -2.0 } + 0.3 * normal(rng);
    vec![first, (first.sin() + theta[1] + 0.2 * normal(rng)).exp(), (0.5 * theta[0]).exp() * normal(rng)]
}

fn log_density(flow: &Flow, context: &Matrix, x: &Matrix) -> Vec<f64> {
    let encoded: Vec<Encoded> = x.rows().map(|row| flow.encode(row)).collect();
    flow.log_density(context, |row| &encoded[row])
}

#[test]
fn every_family_meets_the_contract() {
    for architecture in families() {
        let (flow, data) = trained_as(architecture, 1000, 0.4, curved);
        the_inverse_undoes_the_forward_map(&flow, &data);
        the_density_is_the_normal_density_times_the_jacobian(
            &flow,
            &data.select(&(0..200).collect::<Vec<_>>()),
        );
        saving_and_loading_keeps_the_flow_and_notices_damage(&flow);
    }
}

fn the_inverse_undoes_the_forward_map(flow: &Flow, data: &TrainingSet) {
    let back = flow.inverse(&data.context, &flow.forward(&data.context, &data.x).unwrap()).unwrap();
    for (x, back) in data.x.values().iter().zip(back.values()) {
        assert!((x - back).abs() < 1e-4 * (1.0 + x.abs()), "{x} came back as {back}");
    }
}

fn the_density_is_the_normal_density_times_the_jacobian(flow: &Flow, data: &TrainingSet) {
    // The networks work in `f32`, so the steps cannot be small, and a few straddle a sharp bend.
    let step = |x: f64| 1e-3 * x.abs().clamp(0.1, 1.0);
    let gradients = [0, 1, 2].map(|output| {
        [-1.0, 1.0].map(|side| {
            let mut x = data.x.clone();
            (0..x.height()).for_each(|row| x.row_mut(row)[output] += side * step(data.x.row(row)[output]));
            flow.forward(&data.context, &x).unwrap()
        })
    });
    let z = flow.forward(&data.context, &data.x).unwrap();
    let error = |(row, actual): (usize, f64)| {
        let jacobian = nalgebra::Matrix3::from_fn(|to, from| {
            (gradients[from][1].row(row)[to] - gradients[from][0].row(row)[to])
                / (2.0 * step(data.x.row(row)[from]))
        });
        (z.row(row).iter().copied().map(stats::normal_log_density).sum::<f64>() + jacobian.determinant().ln()
            - actual)
            .abs()
    };
    let errors = stats::sorted(
        &log_density(flow, &data.context, &data.x).into_iter().enumerate().map(error).collect::<Vec<_>>(),
    );
    assert!(stats::quantile(&errors, 0.5) < 2e-3 && stats::quantile(&errors, 1.0) < 0.05, "{errors:?}");
}

fn saving_and_loading_keeps_the_flow_and_notices_damage(flow: &Flow) {
    let mut bytes = flow.base_record().into_bytes().unwrap();
    assert_eq!(Flow::from(v1::model::Flow::from_bytes(&bytes).unwrap()), *flow);
    let last = bytes.len() - 9;
    bytes[last] ^= 1;
    assert!(matches!(v1::model::Flow::from_bytes(&bytes), Err(Unreadable::Damaged(_))));
}

#[test]
fn the_probabilities_of_counts_and_labels_sum_to_one() {
    let (flow, _) = trained(1000, 0.3, |theta, rng| {
        vec![rng.sample(Poisson::new(theta[0].exp()).unwrap()), f64::from(normal(rng) < theta[1])]
    });
    let x = Matrix::from_rows(2, (0..4000).map(|index| [f64::from(index / 2), f64::from(index % 2)]));
    for theta in [[-1.5, 0.0], [0.0, 1.0], [2.0, -1.0]] {
        let context = Matrix::from_rows(2, vec![theta; x.height()]);
        let total: f64 = log_density(&flow, &context, &x).iter().map(|log| log.exp()).sum();
        assert!((total - 1.0).abs() < 1e-3, "{total} at {theta:?}");
    }
}

#[test]
fn a_million_draws_from_a_barely_trained_steep_flow_are_finite_and_round_trip() {
    let (context, z) = (normals(1_000_000, 2, 7), normals(1_000_000, 1, 8));
    // With one output the masks are alike. A stack works in `f32`.
    for (architecture, precision) in families().zip([1e-5, 1e-3, 1e-3]) {
        let (flow, _) = trained_as(architecture, 200, 0.1, |theta, rng| {
            vec![theta[0].signum() * 5.0 + (2.0 * theta[1]).exp() * 1e-2 * normal(rng)]
        });
        let x = flow.inverse(&context, &z).unwrap();
        assert!(x.values().iter().all(|value| value.is_finite()));
        let back = flow.forward(&context, &x).unwrap();
        assert!(z.values().iter().zip(back.values()).all(|(z, back)| (z - back).abs() < precision));
    }
}

#[test]
fn screening_drops_copies_and_distractors_and_keeps_what_tells_jointly() {
    let (flow, _) = trained(2000, 0.05, |theta, rng| {
        let (level, shared) = (theta[0] + normal(rng), normal(rng));
        let spread = theta[1].exp() * normal(rng);
        let mut x = vec![
            level,
            level.exp(),
            spread,
            level - 2.0 * spread,
            shared,
            theta[1] + shared + 0.1 * normal(rng),
        ];
        x.extend((0..60).map(|_| normal(rng).powi(3)));
        x
    });
    assert_eq!(flow.outputs().collect::<Vec<_>>(), [0, 2, 4, 5]);
    assert_eq!(flow.omitted[0], Omitted { column: 1, reason: Omission::Copy(0) });
    assert!(matches!(flow.omitted[1], Omitted { column: 3, reason: Omission::Copy(_) }));
}

#[test]
fn an_output_reads_the_earlier_ones_that_it_depends_on_however_it_does() {
    let (flow, _) = trained(3000, 0.1, |theta, rng| {
        let shared = [(); 4].map(|()| normal(rng));
        let mut x: Vec<f64> = shared.iter().map(|noise| theta[0].sin() + noise).collect();
        x.push(theta[1] + 0.3 * shared[0] + normal(rng));
        x.push(theta[1] + shared[1].abs() * normal(rng));
        x.push(theta[1] + 0.5 * theta[0].tanh() * shared[2] + normal(rng));
        x.extend((0..40).map(|_| rng.sample(Poisson::new(theta[0].tanh() + 1.2).unwrap())));
        x.push(theta[1] + shared[3] + normal(rng));
        x
    });
    let read = |position: usize| -> Vec<VariableSource> {
        let column =
            flow.variables.iter().find(|column| column.source == VariableSource::Output(position)).unwrap();
        column
            .inputs
            .iter()
            .map(|input| flow.variables[*input].source)
            .filter(|source| matches!(source, VariableSource::Output(_)))
            .collect()
    };
    for (output, parent) in [(4, 0), (5, 1), (6, 2), (47, 3)] {
        assert_eq!(read(output).first(), Some(&VariableSource::Output(parent)), "output {output}");
    }
    // Each of the counts has about one chance in twenty of a false alarm.
    assert!((7..47).filter(|output| !read(*output).is_empty()).count() <= 8);
}

#[test]
fn copies_of_one_simulation_show_no_dependence_and_make_no_atoms() {
    let (thetas, mut rng) = (normals(300, 2, 1), Seed::new(2).rng());
    let mut data =
        TrainingSet { context: Matrix::with_width(2), x: Matrix::with_width(10), origins: Vec::new() };
    for (group, theta) in thetas.rows().enumerate() {
        let outputs: Vec<f64> = (0..10).map(|_| theta[0] + normal(&mut rng)).collect();
        for _ in 0..16 {
            // The first output has no noise of its own.
            let noisy = outputs
                .iter()
                .enumerate()
                .map(|(column, value)| value + column.min(1) as f64 * 0.1 * normal(&mut rng));
            data.push(theta, &noisy.collect::<Vec<_>>(), group);
        }
    }
    let flow = fitted(&data, None, 0.3);
    let is_output = |index: &&usize| matches!(flow.variables[**index].source, VariableSource::Output(_));
    let parents: usize =
        flow.variables.iter().map(|variable| variable.inputs.iter().filter(is_output).count()).sum();
    assert!(parents <= 2, "{parents} of 45 independent pairs");

    // With this few simulations, sixteen equal values would be more than a hundredth of the rows.
    let few = data.select(&(0..16 * 60).collect::<Vec<_>>());
    let encoding = &fitted(&few, None, 0.1).conditionals[0].encoding;
    assert!(
        matches!(encoding, crate::likelihood::encoding::Encoding::Continuous { atoms, .. } if atoms.is_empty()),
        "{encoding:?}"
    );
}
