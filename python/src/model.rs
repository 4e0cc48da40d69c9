//! The quick questions to a trained model.

use std::path::PathBuf;

use pyo3::prelude::*;
use simfer::{At, Data, Frame, LogLikelihood, Result};

use crate::answer::Table;
use crate::{bytes, log, numbers, raised};

#[derive(IntoPyObject)]
struct Axes {
    shape: Vec<usize>,
    heading: String,
    labels: Vec<String>,
    times: Vec<String>,
}

#[pyclass(frozen)]
pub struct Model(simfer::Model);

impl Model {
    fn table(py: Python, frame: impl FnOnce() -> Result<Frame> + Send) -> PyResult<Table> {
        py.detach(|| frame().map(|frame| Table::of(&frame))).map_err(raised)
    }
}

#[pymethods]
impl Model {
    #[new]
    fn open(py: Python, folder: PathBuf) -> PyResult<Self> {
        log::install();
        py.detach(|| simfer::Model::open(folder)).map(Self).map_err(raised)
    }

    fn seeded(&self, seed: u64) -> Self {
        Self(self.0.clone().seed(seed))
    }

    fn inputs(&self) -> Vec<String> {
        self.0.inputs()
    }

    fn outputs(&self) -> Vec<String> {
        self.0.outputs()
    }

    fn labels(&self) -> Vec<String> {
        self.0.labels()
    }

    fn shape_of(&self, output: &str) -> Option<Vec<usize>> {
        self.0.shape_of(output).map(<[usize]>::to_vec)
    }

    fn axes_of(&self, name: &str, length: usize) -> Axes {
        let own = self.0.axes_of(name, length);
        Axes { shape: own.shape, heading: own.heading, labels: own.labels, times: own.times }
    }

    fn report(&self, py: Python) -> PyResult<PathBuf> {
        py.detach(|| self.0.report()).map_err(raised)
    }

    fn export_getdist(&self, py: Python, root: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.export_getdist(root)).map_err(raised)
    }

    /// At each row of a file, or else at the posterior or the prior.
    fn sample(&self, py: Python, count: usize, thetas: Option<PathBuf>, from_prior: bool) -> PyResult<Table> {
        Self::table(py, || {
            let data = thetas.map(Data::from_file).transpose()?;
            self.0.sample(
                data.as_ref().map_or(if from_prior { At::Prior } else { At::Posterior }, At::Each),
                count,
            )
        })
    }

    fn density(&self, py: Python, pairs: PathBuf) -> PyResult<Table> {
        Self::table(py, || self.0.density(&Data::from_file(pairs)?))
    }

    fn invert(&self, py: Python, table: PathBuf) -> PyResult<Table> {
        Self::table(py, || self.0.invert(&Data::from_file(table)?))
    }

    /// Of the data in a file, or else of the run's own.
    fn bind(&self, py: Python, observed: Option<PathBuf>) -> PyResult<Likelihood> {
        py.detach(|| self.0.bind(observed.map(Data::from_file).transpose()?.as_ref()))
            .map(Likelihood)
            .map_err(raised)
    }
}

#[pyfunction]
pub fn simulations(py: Python, folder: PathBuf) -> PyResult<Table> {
    Model::table(py, || Frame::of_simulations(folder))
}

#[pyclass(frozen)]
pub struct Likelihood(LogLikelihood);

#[pymethods]
impl Likelihood {
    fn parameters(&self) -> Vec<String> {
        self.0.parameters().to_vec()
    }

    fn values(&self, py: Python, thetas: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.values(&numbers(thetas))).map(|values| bytes(&values)).map_err(raised)
    }

    fn value_and_gradient(&self, py: Python, thetas: &[u8]) -> PyResult<(Vec<u8>, Vec<u8>)> {
        let found = py.detach(|| self.0.value_and_gradient(&numbers(thetas))).map_err(raised)?;
        Ok((bytes(&found.values), bytes(&found.gradients)))
    }
}
