//! The commands that may take long, each as a task.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use simfer::{Comparison, Data, Forecast, Labelled, Over, Result, Workflow};

use crate::answer::Answer;
use crate::raised;
use crate::task::{Options, Task};

/// A path, or else the text of a workflow.
#[derive(FromPyObject)]
pub struct Source {
    path: Option<PathBuf>,
    text: String,
}

impl Source {
    fn read(&self) -> Result<Workflow> {
        self.path.as_ref().map_or_else(|| Workflow::from_yaml(&self.text), Workflow::from_file)
    }
}

fn given_or_own(workflow: Option<Source>, folder: &Path) -> Result<Workflow> {
    workflow.map_or_else(|| Workflow::of_run(folder), |source| source.read())
}

#[pyfunction]
pub fn check(workflow: Source, options: Options) -> PyResult<Task> {
    Task::start(move |links| Ok(vec![Answer::of(&links.run(workflow.read()?, options)?.check()?)]))
}

#[pyfunction]
pub fn run(workflow: Source, options: Options) -> PyResult<Task> {
    Task::start(move |links| Ok(vec![Answer::of_posterior(links.run(workflow.read()?, options)?.execute()?)]))
}

/// The run's folder is that of the options.
#[pyfunction]
pub fn diagnose(simulations: usize, workflow: Option<Source>, options: Options) -> PyResult<Task> {
    Task::start(move |links| {
        Ok(vec![Answer::of(
            &links.run(given_or_own(workflow, &options.out)?, options)?.diagnose(simulations)?,
        )])
    })
}

#[pyfunction]
pub fn infer(folder: PathBuf, observed: Option<PathBuf>, options: Options) -> PyResult<Task> {
    Task::start(move |links| {
        let data = observed.map(Data::from_file).transpose()?;
        Ok(vec![Answer::of_posterior(links.model(folder, &options)?.infer(data.as_ref(), &options.out)?)])
    })
}

#[pyfunction]
pub fn infer_each(folder: PathBuf, observed: PathBuf, is_written: bool, options: Options) -> PyResult<Task> {
    Task::start(move |links| {
        let out = is_written.then_some(options.out.as_path());
        links.model(folder, &options)?.infer_each_with(&Data::from_file(observed)?, out, Answer::of_posterior)
    })
}

#[pyfunction]
pub fn infer_by(folder: PathBuf, observed: PathBuf, column: String, options: Options) -> PyResult<Task> {
    Task::start(move |links| {
        let all =
            links.model(folder, &options)?.infer_by(&Data::from_file(observed)?, &column, &options.out)?;
        let answer = |one: Labelled| Answer {
            text: one.summary.to_string(),
            folder: Some(one.folder),
            label: one.label,
            ..Answer::default()
        };
        Ok(all.into_iter().map(answer).collect())
    })
}

/// What a forecast is made from and compared with.
#[derive(FromPyObject)]
pub struct Scenario {
    folder: PathBuf,
    runs: usize,
    workflow: Option<Source>,
    held_back: Option<PathBuf>,
    baseline: Option<PathBuf>,
}

#[pyfunction]
pub fn predict(scenario: Scenario, options: Options) -> PyResult<Task> {
    let Scenario { folder, runs, workflow, held_back, baseline } = scenario;
    Task::start(move |links| {
        let forecast = baseline.into_iter().fold(Forecast::of(&folder).runs(runs), Forecast::baseline);
        let forecast =
            held_back.map(Data::from_file).transpose()?.into_iter().fold(forecast, Forecast::held_back);
        Ok(vec![Answer::of(&links.run(given_or_own(workflow, &folder)?, options)?.predict(&forecast)?)])
    })
}

#[pyfunction]
pub fn sensitivity(folder: PathBuf, is_over_prior: bool, options: Options) -> PyResult<Task> {
    let over = if is_over_prior { Over::Prior } else { Over::Posterior };
    Task::start(move |links| {
        Ok(vec![Answer::of(&links.model(folder, &options)?.sensitivity(over, &options.out)?)])
    })
}

#[pyfunction]
pub fn worth(folder: PathBuf, target: String, options: Options) -> PyResult<Task> {
    Task::start(move |links| {
        Ok(vec![Answer::of(&links.model(folder, &options)?.worth(&target, &options.out)?)])
    })
}

#[pyfunction]
pub fn compare(py: Python, folders: Vec<PathBuf>) -> PyResult<Answer> {
    py.detach(|| Comparison::of(&folders)).map(|comparison| Answer::of(&comparison)).map_err(raised)
}
