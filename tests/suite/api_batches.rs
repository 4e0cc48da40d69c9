//! A program that uses release 0.5.0's batches and log likelihood, with every type written out. It is never edited.

use simfer::{Data, Model, Result, Returned, Run, Simulator, Workflow};

const WORKFLOW: &str = "parameters: {a: {uniform: {min: -3, max: 3}}}
outputs: {x: {noise: {normal: {sd: 0.5}}}}
observed: {x: 1}
inference: {simulations: 60, draws: 200, failures: accidental}
";

struct Identity;

impl Simulator for Identity {
    fn simulate(&self, _: &[f64], _: u32) -> std::result::Result<Vec<f64>, String> {
        unreachable!("every run is made in a batch")
    }

    fn simulate_batch(&self, thetas: &[Vec<f64>], _: &[u32]) -> Result<Vec<Returned>> {
        let one = |theta: &Vec<f64>| match theta[0] {
            ..-2.5 => Returned::Failed("too low".to_owned()),
            ..1.0 => Returned::Values(theta.clone()),
            _ => Returned::Named(vec![("other".to_owned(), vec![7.0]), ("x".to_owned(), theta.clone())]),
        };
        Ok(thetas.iter().map(one).collect())
    }

    fn batch_size(&self) -> usize {
        4
    }
}

#[test]
fn batches_and_the_log_likelihood_keep_their_types() -> Result<()> {
    let scratch = tempfile::tempdir().unwrap();
    let (run, table) = (scratch.path().join("run"), scratch.path().join("table.csv"));
    let inference = Run::new(Workflow::from_yaml(WORKFLOW)?).simulator(Identity).out(&run).execute()?;
    assert!(inference.summary().failures.count > 0);

    let model = Model::open(&run)?;
    let names: Vec<String> = model.parameters();
    std::fs::write(&table, "x\n0\n2\n").unwrap();
    let own: Vec<f64> = model.log_likelihood(None, &[0.5, 1.5, 4.0])?;
    let new: Vec<f64> = model.log_likelihood(Some(&Data::from_file(&table)?), &[1.0])?;
    let exact = |z: f64| -0.5 * z * z - (0.5 * std::f64::consts::TAU.sqrt()).ln();
    assert!(names == ["a"] && own[2] == f64::NEG_INFINITY);
    for (found, exact) in [(own[0], exact(1.0)), (own[1], exact(1.0)), (new[0], 2.0 * exact(2.0))] {
        assert!((found - exact).abs() < 0.01, "{found} against {exact}");
    }
    Ok(())
}
