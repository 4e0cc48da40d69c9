//! Images and maps with no hand-made summaries, each against its exact posterior.

use nalgebra::{DMatrix, DVector};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Poisson;
use simfer::{At, Data, Inference, Model, Verdict};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::exact::{assert_follows_trials, bell};
use crate::in_rust::{Rng, codes, normal};
use crate::predictions::band;
use crate::study::Study;

const SIMULATIONS: usize = 1000;
/// An image's learnt mean errs as that of so many trials does: by 0.11 sd, as in the benchmark of one model for many fields.
const AS_TRIALS: usize = 3;
const SIDE: usize = 10;
const RANGES: (f64, f64) = (0.5, 6.0);

fn study(range: (f64, f64), keys: &str, observed: &str) -> Study {
    let study = Study::new(&format!(
        "parameters: {{theta: {{uniform: {{min: {}, max: {}}}}}}}\noutputs: {{x: {{{keys}}}}}\n\
         observed: {{x: {{file: x.csv}}}}\ninference: {{simulations: {SIMULATIONS}, rounds: 3, draws: 2000}}",
        range.0, range.1
    ));
    study.write("x.csv", observed);
    study
}

fn csv<T: ToString>(values: &[T], columns: usize) -> String {
    let line = |row: &[T]| row.iter().map(T::to_string).collect::<Vec<_>>().join(",") + "\n";
    values.chunks(columns).map(line).collect()
}

/// `log_likelihood` is up to a constant.
#[track_caller]
fn assert_exact(inference: &Inference, range: (f64, f64), log_likelihood: impl Fn(f64) -> f64) {
    let summary = inference.summary();
    // The likelihood is costly, and smooth enough for a parabola through each three nodes.
    let step = (range.1 - range.0) / 200.0;
    let nodes: Vec<f64> = (0..=200).map(|node| log_likelihood(range.0 + step * f64::from(node))).collect();
    let peak = nodes.iter().copied().fold(f64::MIN, f64::max);
    assert_follows_trials(&inference.draws("theta").unwrap(), SIMULATIONS, AS_TRIALS, range, |theta| {
        let node = (((theta - range.0) / step).round() as usize).clamp(1, 199);
        let (offset, [below, at, above]) =
            ((theta - range.0) / step - node as f64, [nodes[node - 1], nodes[node], nodes[node + 1]]);
        (at + 0.5 * offset * (above - below + offset * (above - 2.0 * at + below)) - peak).exp()
    });
    assert_ne!(summary.verdict(), Verdict::Failed, "{summary}");
}

fn pixels() -> Vec<[f64; 2]> {
    (0..SIDE * SIDE).map(|pixel| [(pixel / SIDE) as f64, (pixel % SIDE) as f64]).collect()
}

fn covariance(places: &[[f64; 2]], range: f64) -> DMatrix<f64> {
    DMatrix::from_fn(places.len(), places.len(), |a, b| {
        (-(places[a][0] - places[b][0]).hypot(places[a][1] - places[b][1]) / range).exp()
    })
}

fn field(places: &[[f64; 2]], range: f64, rng: &mut Rng) -> Vec<f64> {
    let factor = covariance(places, range).cholesky().unwrap().unpack();
    (factor * DVector::from_fn(places.len(), |_, _| normal(rng))).data.into()
}

/// Of the values that are not NaN.
fn log_density(places: &[[f64; 2]], values: &[f64], range: f64) -> f64 {
    let (places, values): (Vec<[f64; 2]>, Vec<f64>) =
        places.iter().zip(values).filter(|(_, value)| !value.is_nan()).unzip();
    let (factor, values) = (covariance(&places, range).cholesky().unwrap(), DVector::from(values));
    -0.5 * (values.dot(&factor.solve(&values)) + factor.ln_determinant())
}

#[test]
fn a_masked_field_is_exact_and_its_gap_is_filled_as_kriging_fills_it() {
    let mut observed = field(&pixels(), 2.5, &mut Rng::seed_from_u64(1));
    [33, 34, 35, 43, 44, 45, 53, 54, 55, 7, 91].iter().for_each(|pixel| observed[*pixel] = f64::NAN);
    let study = study(RANGES, "shape: [10, 10]", &csv(&observed, SIDE));
    // Each gap learns from one value of a simulation. The usual budget leaves it 0.1 sd off, too near the limit below.
    let workflow = String::from_utf8(study.read("workflow.yaml")).unwrap();
    study.write("workflow.yaml", workflow.replace(&SIMULATIONS.to_string(), &(3 * SIMULATIONS).to_string()));
    let inference = study.run_in_rust(|theta, rng| field(&pixels(), theta[0], rng));
    assert_exact(&inference, RANGES, |range| log_density(&pixels(), &observed, range));

    let known: Vec<usize> = (0..observed.len()).filter(|pixel| !observed[*pixel].is_nan()).collect();
    let all = covariance(&pixels(), inference.summary().parameters[0].mean);
    let factor = all.select_rows(&known).select_columns(&known).cholesky().unwrap();
    for pixel in [33, 44, 7] {
        let shared = all.select_rows(&known).column(pixel).into_owned();
        let weights = factor.solve(&shared);
        let mean: f64 = weights.iter().zip(&known).map(|(weight, known)| weight * observed[*known]).sum();
        let sd = (1.0 - weights.dot(&shared)).sqrt();
        let [own_mean, own_sd] = ["mean", "sd"].map(|heading| {
            band(&study, "out", &format!("x[{}]", pixel + 1), heading).parse::<f64>().unwrap()
        });
        assert!((own_mean - mean).abs() < 0.25 * sd, "{pixel}: {own_mean}, not {mean} ± {sd}");
        assert!((own_sd / sd - 1.0).abs() < 0.15, "{pixel}: {own_sd}, not {sd}");
    }
}

#[test]
fn one_model_generates_scores_and_inverts_images_and_knows_one_that_it_cannot_give() {
    let mut rng = Rng::seed_from_u64(2);
    let observed = field(&pixels(), 3.5, &mut rng);
    let study = study((2.0, 6.0), "shape: [10, 10]", &csv(&observed, SIDE));
    let inference = study.run_in_rust(|theta, rng| field(&pixels(), theta[0], rng));
    assert_exact(&inference, (2.0, 6.0), |range| log_density(&pixels(), &observed, range));
    let report = String::from_utf8(study.read("out/report.html")).unwrap();
    assert!(report.contains("ariogram"));

    let model = Model::open(study.path("out")).unwrap();
    let images = model.sample(At::Each(&model.point(&[("theta", 3.0)]).unwrap()), 400).unwrap();
    images.save(study.path("images.csv")).unwrap();
    let scores = model.density(&Data::from_file(study.path("images.csv")).unwrap()).unwrap();
    // Under the model's own draws, the mean log ratio to the true density is the divergence between the two.
    let constant = 0.5 * 100.0 * std::f64::consts::TAU.ln();
    let ratios = images.rows().zip(scores.column("log_density").unwrap());
    let divergence =
        ratios.map(|(row, learnt)| learnt - log_density(&pixels(), &row[1..], 3.0) + constant).sum::<f64>()
            / 400.0;
    assert!((-0.2..1.0).contains(&divergence), "{divergence}");
    scores.save(study.path("scores.csv")).unwrap();
    let again = model.invert(&Data::from_file(study.path("scores.csv")).unwrap()).unwrap();
    for (first, second) in images.rows().flatten().zip(again.rows().flatten()) {
        assert!((first - second).abs() < 0.01, "{first} became {second}");
    }

    let mut shuffled = observed.clone();
    shuffled.shuffle(&mut rng);
    let striped: Vec<f64> = observed.iter().enumerate().map(|(at, value)| value + (at % 2) as f64).collect();
    for (name, image) in [("shuffled", shuffled), ("striped", striped)] {
        study.write("new.csv", csv(&image, SIDE));
        let new = Data::from_file(study.path("new.csv")).unwrap();
        let summary = model.infer(Some(&new), study.path(name)).unwrap().summary().clone();
        assert!(codes(&summary).contains(&"misspecified"), "{name}: {summary}");
    }
}

#[test]
fn a_field_at_scattered_places_is_exact() {
    let mut rng = Rng::seed_from_u64(3);
    let places: Vec<[f64; 2]> = (0..70).map(|_| [(); 2].map(|()| rng.random_range(0.0..10.0))).collect();
    let observed = field(&places, 2.0, &mut rng);
    let own = places.clone();
    let inference = study(RANGES, &format!("places: {places:?}"), &csv(&observed, 1))
        .run_in_rust(move |theta, rng| field(&own, theta[0], rng));
    assert_exact(&inference, RANGES, |range| log_density(&places, &observed, range));
}

#[test]
fn counts_in_one_channel_that_follow_the_other_are_exact() {
    let rate = |theta: f64, height: f64| (1.0 + theta * height).exp();
    let simulate = move |theta: &[f64], rng: &mut Rng| -> Vec<f64> {
        let heights = field(&pixels(), 2.0, rng);
        heights
            .iter()
            .flat_map(|height| [*height, rng.sample(Poisson::new(rate(theta[0], *height)).unwrap())])
            .collect()
    };
    let (observed, range) = (simulate(&[0.3], &mut Rng::seed_from_u64(4)), (-0.8, 0.8));
    let inference = study(range, "shape: [10, 10, 2]", &csv(&observed, 2)).run_in_rust(simulate);
    assert_exact(&inference, range, |theta| {
        observed.chunks(2).map(|pixel| pixel[1] * rate(theta, pixel[0]).ln() - rate(theta, pixel[0])).sum()
    });
}

#[test]
fn labels_that_spread_from_above_and_from_the_left_are_exact() {
    let chances = |theta: f64, earlier: &[f64]| {
        let at = earlier.len();
        let neighbours =
            [(at >= SIDE).then(|| earlier[at - SIDE]), (!at.is_multiple_of(SIDE)).then(|| earlier[at - 1])];
        let weights = [0.0, 1.0, 2.0]
            .map(|label| (theta * neighbours.iter().filter(|own| **own == Some(label)).count() as f64).exp());
        weights.map(|weight| weight / weights.iter().sum::<f64>())
    };
    let simulate = move |theta: &[f64], rng: &mut Rng| {
        let mut labels = Vec::new();
        for _ in 0..SIDE * SIDE {
            let ([first, second, _], toss) = (chances(theta[0], &labels), rng.random::<f64>());
            labels.push(f64::from(toss > first) + f64::from(toss > first + second));
        }
        labels
    };
    let (observed, range) = (simulate(&[1.0], &mut Rng::seed_from_u64(5)), (0.0, 2.0));
    let inference = study(range, "shape: [10, 10], kind: label", &csv(&observed, SIDE)).run_in_rust(simulate);
    assert_exact(&inference, range, |theta| {
        (0..observed.len()).map(|at| chances(theta, &observed[..at])[observed[at] as usize].ln()).sum()
    });
}

#[test]
fn pixels_under_a_detection_limit_are_exact() {
    let simulate = |theta: &[f64], rng: &mut Rng| Vec::from_iter((0..100).map(|_| theta[0] + normal(rng)));
    let (values, range) = (simulate(&[-0.3], &mut Rng::seed_from_u64(6)), (-2.0, 2.0));
    let cells: Vec<String> =
        values.iter().map(|value| if *value < 0.0 { "<0".to_owned() } else { value.to_string() }).collect();
    let inference = study(range, "shape: [10, 10]", &csv(&cells, SIDE)).run_in_rust(simulate);
    let chance = |theta: f64, value: f64| {
        if value < 0.0 { Normal::standard().cdf(-theta) } else { bell(value, theta, 1.0) }
    };
    assert_exact(&inference, range, |theta| values.iter().map(|value| chance(theta, *value).ln()).sum());
}
