//! The workflows in workflows/, with their real programs.

use crate::exact::{assert_follows, bell, share, tolerance};
use crate::study::Study;

/// Runs a copy of an example, so that its build leaves the repository alone.
fn example(name: &str, options: &[&str]) -> Study {
    let study = Study::new("");
    study.copy("workflows", "workflows");
    study.copy("simulators", "simulators");
    let workflow = format!("workflows/{name}.yaml");
    study
        .simfer(&[&["run", &workflow, "--out", "out"], options].concat())
        .is(0, &["ESS bulk", "out/posterior.csv"]);
    study
}

fn mean_and_sd(study: &Study, name: &str) -> (f64, f64) {
    let summary = study.summary();
    let mut estimates = ["parameters", "derived"].iter().flat_map(|key| summary[key].as_array().unwrap());
    let estimate = estimates.find(|estimate| estimate["name"] == name).unwrap();
    (estimate["mean"].as_f64().unwrap(), estimate["sd"].as_f64().unwrap())
}

/// Each row is a name, with its exact mean and sd.
fn assert_near(study: &Study, exact: &[(&str, f64, f64)]) {
    for (name, exact_mean, exact_sd) in exact {
        let (mean, sd) = mean_and_sd(study, name);
        assert!(
            (mean - exact_mean).abs() < 0.3 * exact_sd && (0.8..1.25).contains(&(sd / exact_sd)),
            "{name}: {mean} ± {sd}"
        );
    }
}

/// The reference is quadrature of the exact likelihood.
fn assert_influenza(study: &Study) {
    assert_near(
        study,
        &[
            ("beta", 1.7349, 0.0528),
            ("gamma", 0.5420, 0.0454),
            ("phi_inv", 0.1375, 0.0748),
            ("R0", 3.2224, 0.2758),
        ],
    );
    assert_eq!(study.warnings(), [""; 0]);
}

/// The truth lies within four posterior sd, and that sd is below the stated share of it.
fn assert_recovers(study: &Study, truths: &[(&str, f64, f64)]) {
    for (name, truth, precision) in truths {
        let (mean, sd) = mean_and_sd(study, name);
        assert!((mean - truth).abs() < 4.0 * sd && sd < precision * truth, "{name}: {mean} ± {sd}");
    }
}

#[test]
fn influenza_in_cpp() {
    let study = example("flu", &[]);
    assert_influenza(&study);
    assert!(study.read("out/posterior.csv").starts_with(b"chain,draw,beta,gamma,phi_inv,R0\n0,0,"));
    assert_eq!(study.draws("R0").len(), 10_000);
}

#[test]
#[ignore = "needs gfortran"]
fn influenza_in_fortran() {
    assert_influenza(&example("flu_fortran", &[]));
}

#[test]
fn two_moons_from_a_stream_worker() {
    let study = example("two_moons", &[]);
    let (first, second) = (study.draws("theta1"), study.draws("theta2"));
    let sums: Vec<f64> = first.iter().zip(&second).map(|(a, b)| a + b).collect();
    assert!((share(&sums, |sum| sum > 0.0) - 0.5).abs() < tolerance(sums.len(), 1000));
    // Each θ implies the radius that the simulator drew.
    let radius = |(a, b): (&f64, &f64)| ((a + b).abs() / 2_f64.sqrt() - 0.25).hypot((a - b) / 2_f64.sqrt());
    let radii: Vec<f64> = first.iter().zip(&second).map(radius).collect();
    assert_follows(&radii, 1000, (0.0, 0.2), |radius| bell(radius, 0.1, 0.01));
    assert_eq!(study.warnings(), [""; 0]);
}

#[test]
fn a_lattice_that_is_written_as_binary() {
    let study = example("lattice", &["--set", "inference.rounds=3"]);
    // By quadrature, with Kaufman's partition function.
    assert_near(&study, &[("coupling", 0.3744, 0.0147)]);
    assert_eq!(study.warnings(), [""; 0]);
}

#[test]
#[ignore = "needs ngspice"]
fn lynx_and_hare_in_ngspice() {
    let study = example("lynx_hare", &["--set", "inference.draws=2000"]);
    // From posteriordb's draws by Stan.
    assert_near(
        &study,
        &[
            ("alpha", 0.5469, 0.0631),
            ("gamma", 0.8001, 0.0894),
            ("hare0", 34.04, 2.92),
            ("lynx0", 5.936, 0.531),
            ("sigma_hare", 0.2481, 0.0433),
        ],
    );
    assert_ne!(study.summary()["verdict"], "failed");
}

#[test]
#[ignore = "needs gfortran"]
fn a_river_in_fortran() {
    let study = example("river", &["--set", "inference.draws=2000"]);
    let truths =
        [("capacity", 250.0), ("quick_share", 0.55), ("quick_days", 3.0), ("sigma", 0.2), ("rho", 0.8)];
    assert_recovers(&study, &truths.map(|(name, truth)| (name, truth, 0.2)));
    assert_eq!(study.warnings(), [""; 0]);
    assert_eq!(study.summary()["likelihood"], "emulator");
}

/// The tutorial's steps. Correlated errors widen the posterior past the runs that had settled it.
#[test]
#[ignore = "needs gfortran"]
fn a_river_whose_noise_is_corrected_goes_on_until_it_has_settled_again() {
    let independent = "outputs.flow.noise={lognormal: {sigma: sigma}}";
    let study = example("river", &["--set", "inference.draws=2000", "--set", independent]);
    assert!(study.warnings().iter().any(|code| code == "residuals_correlated"));

    let line = "run workflows/river.yaml --out out --set inference.draws=2000";
    study.line(line).is(0, &["The posterior had settled", "passed every check"]);
    assert_recovers(&study, &[("capacity", 250.0, 0.2), ("rho", 0.8, 0.2)]);
    let draws = study.read("out/posterior.csv");
    study.line(line).is(0, &[]);
    assert!(study.read("out/posterior.csv") == draws);
}

#[test]
#[ignore = "needs MODFLOW 6"]
fn an_aquifer_in_modflow() {
    let study = example("aquifer", &["--set", "inference.draws=1000"]);
    assert_recovers(&study, &[("K", 5.0, 0.1), ("Sy", 0.1, 0.2), ("recharge", 0.001, 0.2)]);
    let failures = &study.summary()["failures"];
    assert!(failures["causes"][0]["example"].as_str().unwrap().contains("sentinel"));
    assert_eq!(failures["regions"][0]["parameter"], "K");

    study.line("predict out -n 30 --out today").is(0, &[]);
    study
        .line("predict out -n 30 --set constants.pumping=600 --baseline today --out doubled")
        .is(0, &["drawdown"]);
    let [today, doubled] =
        ["today", "doubled"].map(|folder| study.column(&format!("{folder}/predictions.csv"), "drawdown"));
    // An unconfined aquifer thins as it is drawn down, so twice the pumping takes more than twice as much.
    assert!(
        today.iter().zip(&doubled).all(|(today, doubled)| (2.0..3.0).contains(&(doubled / today))),
        "{today:?} {doubled:?}"
    );
    let (learnt, real) = (&study.summary()["predictions"][1], today.iter().sum::<f64>() / 30.0);
    assert!(
        (learnt["mean"].as_f64().unwrap() - real).abs()
            < 4.0 * learnt["sd"].as_f64().unwrap() / 30_f64.sqrt()
    );
}

#[test]
#[ignore = "needs scrm"]
fn a_bottleneck_in_scrm() {
    let study = example("bottleneck", &["--set", "inference.simulations=600"]);
    assert_recovers(&study, &[("theta", 6.0, 0.2), ("size", 0.3, 0.5)]);
}
