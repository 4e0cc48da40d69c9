//! The library inside a program that has a tokio runtime of its own.

use simfer::{Model, Run, Workflow};

use crate::study::{Study, TOY};

#[test]
fn a_run_works_inside_either_kind_of_runtime() {
    let study = Study::toy();
    let workflow = TOY.replace("simulator:", "simulator:\n  env: {TRACES: .}");
    study.write("workflow.yaml", workflow);
    let expected = study.posterior(&[]);
    let builders =
        [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()];
    for (name, mut builder) in ["current", "multi"].into_iter().zip(builders) {
        builder.build().unwrap().block_on(async {
            let run =
                Run::new(Workflow::from_file(study.path("workflow.yaml")).unwrap()).out(study.path(name));
            assert!(run.check().unwrap().problems.is_empty());
            run.execute().unwrap();
            tokio::task::spawn_blocking(move || run.diagnose(60)).await.unwrap().unwrap();
            Model::open(study.path(name)).unwrap().infer(None, study.path(name).join("again")).unwrap();
        });
        assert!(study.read(&format!("{name}/posterior.csv")) == expected.as_bytes());
    }
}

/// Gives its outputs by name, and notes the size of each batch.
struct Batched(std::sync::Arc<std::sync::Mutex<Vec<usize>>>);

impl simfer::Simulator for Batched {
    fn simulate(&self, _: &[f64], _: u32) -> Result<Vec<f64>, String> {
        unreachable!("every run goes through the batch")
    }

    fn simulate_batch(&self, thetas: &[Vec<f64>], _: &[u32]) -> simfer::Result<Vec<simfer::Returned>> {
        self.0.lock().unwrap().push(thetas.len());
        let named = |theta: &Vec<f64>| {
            simfer::Returned::Named(vec![("other".into(), vec![9.0]), ("x".into(), theta.clone())])
        };
        Ok(thetas.iter().map(named).collect())
    }

    fn batch_size(&self) -> usize {
        3
    }
}

#[test]
fn batches_give_the_draws_of_single_calls() {
    let text = "parameters: {a: {normal: {mean: 0, sd: 1}}}\noutputs: {x: {noise: {normal: {sd: 1}}}}\nobserved: {x: 1}\ninference: {simulations: 30, draws: 200}";
    let (scratch, sizes) = (tempfile::tempdir().unwrap(), std::sync::Arc::default());
    let run = |name: &str| {
        simfer::Run::new(simfer::Workflow::from_yaml(text).unwrap()).out(scratch.path().join(name))
    };
    let batched = run("batched").simulator(Batched(std::sync::Arc::clone(&sizes))).execute().unwrap();
    let single = run("single").simulator(|theta: &[f64], _: u32| Ok(theta.to_vec())).execute().unwrap();
    assert_eq!(batched.draws("a"), single.draws("a"));
    assert_eq!(sizes.lock().unwrap().iter().max(), Some(&3));
}
