//! The quick questions to a trained model.

use std::path::PathBuf;

use pyo3::prelude::*;
use simfer::{At, Data, Frame, Result};

use crate::{bytes, log, numbers, raised};

/// A table's column names, its rows, and each of its warnings.
type Table = (Vec<String>, Vec<u8>, Vec<String>);

fn table(frame: &Frame) -> Table {
    let warnings = frame.warnings().iter().map(|warning| format!("{}: {}", warning.code, warning.message));
    (frame.names().to_vec(), bytes(frame.rows().flatten()), warnings.collect())
}

#[pyclass(frozen)]
pub struct Model {
    model: simfer::Model,
    observed: Option<Data>,
}

#[pymethods]
impl Model {
    /// `observed` is the file of the data whose likelihood it gives, in place of the run's own.
    #[new]
    fn open(py: Python, folder: PathBuf, seed: Option<u64>, observed: Option<PathBuf>) -> PyResult<Self> {
        log::install();
        let open = || -> Result<Self> {
            let model = seed.into_iter().fold(simfer::Model::open(folder)?, simfer::Model::seed);
            Ok(Self { model, observed: observed.map(Data::from_file).transpose()? })
        };
        py.detach(open).map_err(raised)
    }

    fn inputs(&self) -> Vec<String> {
        self.model.inputs()
    }

    fn outputs(&self) -> Vec<String> {
        self.model.outputs()
    }

    fn labels(&self) -> Vec<String> {
        self.model.labels()
    }

    fn shape_of(&self, output: &str) -> Option<Vec<usize>> {
        self.model.shape_of(output).map(<[usize]>::to_vec)
    }

    fn parameters(&self) -> PyResult<Vec<String>> {
        self.model.parameters_for(self.observed.as_ref()).map_err(raised)
    }

    fn report(&self, py: Python) -> PyResult<PathBuf> {
        py.detach(|| self.model.report()).map_err(raised)
    }

    /// At each row of a file, or else at the posterior or the prior.
    fn sample(&self, py: Python, count: usize, thetas: Option<PathBuf>, from_prior: bool) -> PyResult<Table> {
        let sample = || -> Result<Table> {
            let data = thetas.map(Data::from_file).transpose()?;
            let at = data.as_ref().map_or(if from_prior { At::Prior } else { At::Posterior }, At::Each);
            Ok(table(&self.model.sample(at, count)?))
        };
        py.detach(sample).map_err(raised)
    }

    fn density(&self, py: Python, pairs: PathBuf) -> PyResult<Table> {
        py.detach(|| Ok(table(&self.model.density(&Data::from_file(pairs)?)?))).map_err(raised)
    }

    fn log_likelihood(&self, py: Python, thetas: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| self.model.log_likelihood(self.observed.as_ref(), &numbers(thetas)))
            .map(|logs| bytes(&logs))
            .map_err(raised)
    }
}
