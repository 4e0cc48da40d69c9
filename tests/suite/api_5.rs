//! A program that uses what release 0.5.0 added to the public API, with every type written out. It is never edited.

use std::path::PathBuf;

use simfer::{
    Compared, Comparison, Data, Failures, Forecast, ForecastSummary, Labelled, Model, PredictionEstimate,
    Result, Run, Score, Status, Warning, Workflow,
};

const WORKFLOW: &str = "parameters: {a: {normal: {mean: 0, sd: 1}}}
outputs: {x: {noise: {normal: {sd: 0.5}}}}
predictions: {twice: 2 * x}
observed: {x: 1}
inference: {simulations: 30, draws: 200}
";

#[test]
fn forecasts_and_comparisons_keep_their_types() -> Result<()> {
    let scratch = tempfile::tempdir().unwrap();
    let [run, today, again, other, table] =
        ["run", "today", "again", "other", "table.csv"].map(|name| scratch.path().join(name));
    let identity = |theta: &[f64], _: u32| Ok(theta.to_vec());
    let inference = Run::new(Workflow::from_yaml(WORKFLOW)?).simulator(identity).out(&run).execute()?;
    let PredictionEstimate {
        name, is_output, length, method, error, coverage, mean, sd, q05, q50, q95, ..
    } = Vec::clone(&inference.summary().predictions).remove(0);
    let _: ([String; 2], bool, usize, [Option<f64>; 2]) =
        ([name, method], is_output, length, [error, coverage]);
    let numbers: [f64; 5] = [0.0, sd, q05, q50, q95];
    assert!(numbers[2..].is_sorted() && mean > sd);

    std::fs::write(&table, "site,x\nnorth,0.5\nsouth,0.7\n").unwrap();
    let predict = |forecast: &Forecast, out: &PathBuf| -> Result<ForecastSummary> {
        Run::new(Workflow::of_run(&run)?).simulator(identity).out(out).predict(forecast)
    };
    let forecast: Forecast = Forecast::of(&run).runs(20_usize);
    predict(&forecast, &today)?;
    let ForecastSummary {
        simulations,
        reused,
        predictions,
        differences,
        scores,
        failures,
        notes,
        warnings,
        ..
    } = predict(&forecast.held_back(Data::from_file(&table)?).baseline(&today), &again)?;
    let _: ([Vec<PredictionEstimate>; 2], Failures, [Vec<Warning>; 2]) =
        ([predictions, differences], failures, [notes, warnings]);
    let Score { name, values, coverage_50, coverage_90, crps, with_noise, .. } =
        Vec::clone(&scores).remove(0);
    let counts: [usize; 4] = [simulations, reused, values, Status::of(&run)?.table_rows];
    let _: (String, [f64; 3], bool) = (name, [coverage_50, coverage_90, crps], with_noise);
    assert_eq!(counts, [20, 0, 2, 0]);

    let model = Model::open(&run)?;
    let Labelled { label, folder, .. } =
        model.infer_by(&Data::from_file(&table)?, "site", scratch.path().join("by"))?.remove(0);
    let _: (String, PathBuf) = (label, folder);
    model.set("parameters.a.normal.sd", "0.9")?.infer(None, &other)?;
    let Comparison { models, .. } = Comparison::of(&[run, other])?;
    let Compared { folder, log_evidence, log_bayes_factor, error, probability, cautions, .. } =
        Vec::clone(&models).remove(0);
    let _: (PathBuf, [f64; 3], Vec<String>) = (folder, [log_evidence, log_bayes_factor, error], cautions);
    assert!((0.5..1.0).contains(&probability));
    Ok(())
}
