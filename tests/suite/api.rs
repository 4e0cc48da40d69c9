//! A program that uses the whole public API of the first release, with every type written out. It is never edited.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use serde::Serialize;
use serde::de::DeserializeOwned;
use simfer::{
    At, Check, Coverage, Data, Diagnosis, Error, Estimate, Event, Evidence, FailureCause, FailureRegion,
    Failures, Finding, Frame, Inference, Model, Result, Run, Simulator, State, Status, Stop, Summary,
    Verdict, Warning, Workflow,
};

const WORKFLOW: &str = "parameters: {a: {uniform: {min: -2, max: 2}}}
derived: {twice: 2 * a}
observed: {x: 0.5}
inference: {simulations: 300, rounds: 1, draws: 200, members: 2}";

struct Shifted;

impl Simulator for Shifted {
    fn simulate(&self, theta: &[f64], seed: u32) -> std::result::Result<Vec<f64>, String> {
        let noise: f64 = rand::rngs::ChaCha8Rng::seed_from_u64(seed.into()).random();
        if theta[0] < -1.0 { Err("too low".to_owned()) } else { Ok(vec![theta[0] + noise]) }
    }

    fn version(&self) -> String {
        "1".to_owned()
    }
}

macro_rules! implement {
    ($bounds:tt: $($type:ty),+) => { $(implement!(@one $bounds $type);)+ };
    (@one [$($bound:tt)+] $type:ty) => { const _: fn() = || { fn holds<T: $($bound)+>() {} holds::<$type>() }; };
}

implement!([Send + Sync + Unpin]: Run, Model, Inference, Error, Stop, Workflow, Data, Frame, Check, Event, At<'static>);
implement!([Send + Sync + Clone + Debug + Serialize]: Summary, Estimate, Evidence, Failures, FailureCause, FailureRegion, Status);
implement!([Send + Sync + Clone + Debug + Serialize + DeserializeOwned]: Diagnosis, Finding, Coverage, Warning, Verdict);
implement!([Clone + Debug]: Workflow, Data, Frame, Check, Stop, Event);
implement!([Copy + Debug]: At<'static>, Coverage, Verdict, State);
implement!([Eq]: Warning, Verdict, State);
implement!([PartialEq]: Event);
implement!([Serialize]: State);
implement!([Default]: Stop, Failures);
implement!([Display]: Summary, Diagnosis, Verdict, Check);
implement!([std::error::Error]: Error);
implement!([Simulator]: fn(&[f64], u32) -> std::result::Result<Vec<f64>, String>);

fn progress(event: &Event) -> [usize; 2] {
    match *event {
        Event::Simulated { round, done, total, .. } | Event::Trained { round, done, total, .. }
            if round < 2 =>
        {
            [done, total]
        }
        Event::Sampled { done, total, .. } | Event::Inferred { done, total, .. } => [done, total],
        Event::Tempered { done, total, .. } | Event::Concluded { done, total, .. } => [done, total],
        Event::Planned { round, done, total, computing, .. } if round > 0 && !computing.is_zero() => {
            [done, total]
        }
        _ => [0, 0],
    }
}

fn read_summary(summary: &Summary) {
    let counts: [usize; 6] =
        [summary.simulations, summary.reused, summary.rounds, summary.trials, summary.draws, summary.chains];
    assert_eq!(counts, [300, 0, 1, 1, 200, 4]);
    let thinning: usize = summary.thinning;
    assert!(thinning > 0);
    let estimates: [&Vec<Estimate>; 2] = [&summary.parameters, &summary.derived];
    for (estimates, expected) in estimates.into_iter().zip(["a", "twice"]) {
        let Estimate { name, mean, sd, q05, q50, q95, ess_bulk, ess_tail, r_hat, mle, map, .. } =
            estimates[0].clone();
        let (name, figures): (String, [f64; 10]) =
            (name, [mean, sd, q05, q50, q95, ess_bulk, ess_tail, r_hat, mle, map]);
        assert!(name == expected && figures.iter().all(|figure| figure.is_finite()));
    }
    let Evidence { log_evidence, error, basis, caution, .. } = summary.evidence.clone();
    let (figures, basis, _): ([f64; 2], String, Option<String>) = ([log_evidence, error], basis, caution);
    assert!(figures.iter().all(|figure| figure.is_finite()) && !basis.is_empty());

    let Failures { count, causes, regions, rate_in_posterior, .. } = summary.failures.clone();
    let (count, rate): (usize, f64) = (count, rate_in_posterior);
    let FailureCause { cause, count: of_cause, example, .. } = Vec::clone(&causes).remove(0);
    let (words, of_cause): ([String; 2], usize) = ([cause, example], of_cause);
    assert!(of_cause == count && words[1].contains("too low") && rate < 0.5);
    let FailureRegion { parameter, low, high, rate, rate_elsewhere, .. } = Vec::clone(&regions).remove(0);
    let (parameter, figures): (String, [f64; 4]) = (parameter, [low, high, rate, rate_elsewhere]);
    assert!(parameter == "a" && figures[0] < figures[1] && figures[2] > figures[3]);

    let Finding { code, measure, value, limit, .. } = Vec::clone(&summary.checks).remove(0);
    let (words, figures): ([String; 2], [f64; 2]) = ([code, measure], [value, limit]);
    assert!(words[0] == "misspecified" && figures[0] <= figures[1]);
    let lists: [&Vec<Warning>; 2] = [&summary.notes, &summary.warnings];
    let Warning { code, message, .. } = lists[0][0].clone();
    let words: [String; 2] = [code, message];
    assert!(words[0] == "kind" && !lists[0][0].is_fault());
    assert!([Verdict::Passed, Verdict::Caution, Verdict::Failed].contains(&summary.verdict()));
}

fn use_model(folder: &Path, scratch: &Path) -> Result<()> {
    let model: Model = Model::open(folder)?.set("inference.draws", "100")?.seed(2_u64).threads(1_usize);
    let model = model.stop(Stop::default()).on_event(|event: Event| assert!(progress(&event).is_sorted()));
    let names: [Vec<String>; 2] = [model.inputs(), model.outputs()];
    assert_eq!(names, [["a"], ["x"]]);

    let point: Data = model.point(&[("a", 0.2)])?;
    for at in [At::Prior, At::Posterior, At::Each(&point)] {
        let frame: Frame = model.sample(at, 3_usize)?;
        let (names, _): (&[String], &[Warning]) = (frame.names(), frame.warnings());
        assert!(names == ["a", "x"] && frame.rows().len() == 3);
    }
    let scores: Frame = model.density(&Data::from_rows([[0.2, 0.6]]))?;
    let z: Option<Vec<f64>> = scores.column("z[1]");
    let back: Frame = model.invert(&Data::from_rows([vec![0.2, z.unwrap()[0]]]))?;
    let row: &[f64] = back.rows().next().unwrap();
    assert!((row[1] - 0.6).abs() < 1e-3);
    let mut text = Vec::new();
    let written: std::io::Result<()> = back.write_csv(&mut text);
    assert!(written.is_ok() && text.starts_with(b"a,x\n"));
    Frame::of_simulations(folder)?.save(scratch.join("table.csv"))?;

    std::fs::write(scratch.join("new.csv"), "0.4\n0.9\n").unwrap();
    let data: Data = Data::from_file(scratch.join("new.csv"))?;
    let together: Inference = model.infer(Some(&data), scratch.join("together"))?;
    let apart: Vec<Summary> = model.infer_each(&data, scratch.join("apart"))?;
    assert_eq!([together.summary().trials, apart.len()], [2, 2]);
    let report: PathBuf = model.report()?;
    let () = model.export_getdist(scratch.join("chain"))?;
    assert!(report.exists() && scratch.join("chain.txt").exists());
    Ok(())
}

#[test]
fn a_program_written_for_the_first_release_still_works() -> Result<(), Error> {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, file) = (scratch.path().join("out"), scratch.path().join("study.yaml"));
    std::fs::write(&file, WORKFLOW).unwrap();
    let schema: String = Workflow::schema();
    assert!(schema.contains("parameters"));
    let workflow: Workflow = Workflow::from_file(&file)?.set("inference.members", "2")?;
    let events = Arc::new(AtomicUsize::new(0));
    let counted = events.clone();
    let run: Run =
        Run::new(workflow).simulator(Shifted).out(&folder).seed(3_u64).workers(2_usize).threads(2_usize);
    let run = run.task_program("simfer").stop(Stop::new()).on_event(move |event| {
        counted.fetch_add(progress(&event)[1], Ordering::Relaxed);
    });

    let Check { problems, run_time, .. } = run.check()?;
    let (problems, _): (Vec<String>, Duration) = (problems, run_time);
    assert_eq!(problems, [""; 0]);
    let inference: Inference = run.execute()?;
    let (draws, place): (Option<Vec<f64>>, &Path) = (inference.draws("twice"), inference.folder());
    assert!(draws.unwrap().len() == 200 && place == folder && events.load(Ordering::Relaxed) > 0);
    read_summary(inference.summary());

    let Status { state, simulations, budget, round, failures, simulator_seconds, damaged_records, .. } =
        Status::of(&folder)?;
    let counts: [usize; 4] = [simulations, budget, round, damaged_records];
    let (failures, seconds): (BTreeMap<String, usize>, f64) = (failures, simulator_seconds);
    assert!(state == State::Finished && ![State::Running, State::Stopped].contains(&state));
    assert!(counts == [300, 300, 1, 0] && failures.len() == 1 && seconds >= 0.0);

    let diagnosis: Diagnosis = Run::of_folder(&folder)?.simulator(Shifted).diagnose(90_usize)?;
    let counts: [usize; 2] = [diagnosis.simulations, diagnosis.observations];
    let _: ([&Vec<Warning>; 2], &Vec<Finding>, Verdict) =
        ([&diagnosis.notes, &diagnosis.warnings], &diagnosis.checks, diagnosis.verdict());
    let Coverage { level, highest_density, tarp, .. } = Vec::clone(&diagnosis.coverage)[0];
    let shares: [f64; 3] = [level, highest_density, tarp];
    assert!(counts[0] == 90 && shares.iter().all(|share| (0.0..=1.0).contains(share)));
    use_model(&folder, scratch.path())
}

fn describe(error: &Error) -> String {
    match error {
        Error::Input { place, cause, .. } => String::clone(place) + &String::clone(cause),
        Error::Folder { folder, cause, .. } => {
            format!("{}{}", PathBuf::clone(folder).display(), String::clone(cause))
        }
        Error::Simulator { 0: message, .. } | Error::Inference { 0: message, .. } => String::clone(message),
        Error::Io { action, path, source, .. } => {
            let parts: (&'static str, &PathBuf, &std::io::Error) = (action, path, source);
            format!("{parts:?}")
        }
        Error::Stopped => "stopped".to_owned(),
        _ => String::new(),
    }
}

#[test]
fn errors_keep_their_variants() {
    let scratch = tempfile::tempdir().unwrap();
    let unparsed = Workflow::from_yaml("a: [").unwrap_err();
    assert!(unparsed.is_bad_input() && describe(&unparsed).starts_with("workflow"));
    assert!(describe(&Status::of(scratch.path()).unwrap_err()).contains("not a run folder"));
    let stop = Stop::new();
    stop.request();
    let closure = |theta: &[f64], _: u32| Ok(theta.to_vec());
    let run =
        Run::new(Workflow::from_yaml(WORKFLOW).unwrap()).simulator(closure).out(scratch.path()).stop(stop);
    assert_eq!(describe(&run.execute().err().unwrap()), "stopped");
}
