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
