//! A problem with one set of data: what simfer is given, and what only the benchmark knows.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::exact::{Gaussian, LeastSquares, Ridge};
use crate::prior::{self, Parameter};
use crate::{Fallible, Rng};

pub const WORKFLOW: &str = "workflow.yaml";

pub type Simulate = Box<dyn Fn(&[f64], &mut Rng) -> Result<Vec<f64>, String> + Send + Sync>;
pub type LogLikelihood = Box<dyn Fn(&[f64]) -> f64 + Send + Sync>;

pub struct Case {
    pub parameters: Vec<Parameter>,
    /// The workflow's YAML, less `parameters` and `inference`.
    pub sections: String,
    pub files: Vec<InputFile>,
    pub simulator: Simulator,
    /// Up to a constant, unless the reference is a maximum.
    pub log_likelihood: LogLikelihood,
    pub reference: Reference,
    /// The θ that made synthetic data.
    pub truth: Option<Vec<f64>>,
}

/// A file that the workflow names.
pub struct InputFile {
    pub name: &'static str,
    pub text: String,
}

pub enum Simulator {
    InRust(Simulate),
    /// The workflow's `simulator` section names it.
    Program,
}

/// What a posterior is compared with.
pub enum Reference {
    /// Draws by tempered SMC on the exact likelihood.
    Smc {
        particles: usize,
    },
    /// Draws by importance sampling, where the likelihood is too costly for SMC.
    Importance,
    /// Draws that came with the data.
    Published(PathBuf),
    /// In the unconstrained space.
    ClosedForm(Gaussian),
    /// Draws by Hamiltonian Monte Carlo, where there are too many parameters for SMC.
    Hmc(Arc<dyn LeastSquares>),
    Ridge(Ridge),
    Hierarchy(Hierarchy),
    /// No draws, but the θ of the highest likelihood that is known.
    Maximum(Vec<f64>),
}

pub type Sampler = Box<dyn Fn(usize, &mut Rng) -> Vec<Vec<f64>> + Send + Sync>;

/// Its case's `parameters` are only the posterior's columns, with their ranges.
pub struct Hierarchy {
    /// The workflow's `parameters`.
    pub priors: String,
    /// That many exact draws.
    pub sample: Sampler,
}

impl Simulator {
    pub fn deterministic(solve: impl Fn(&[f64]) -> Vec<f64> + Send + Sync + 'static) -> Self {
        Self::InRust(Box::new(move |theta, _| Ok(solve(theta))))
    }

    pub fn stochastic(simulate: impl Fn(&[f64], &mut Rng) -> Vec<f64> + Send + Sync + 'static) -> Self {
        Self::InRust(Box::new(move |theta, rng| Ok(simulate(theta, rng))))
    }
}

impl Case {
    pub fn names(&self) -> Vec<String> {
        self.parameters.iter().map(|parameter| parameter.name.clone()).collect()
    }

    /// The log likelihood at an unconstrained point; -∞ where it is undefined.
    pub fn log_likelihood_at(&self, z: &[f64]) -> f64 {
        let value = (self.log_likelihood)(&prior::constrain(&self.parameters, z));
        if value.is_finite() { value } else { f64::NEG_INFINITY }
    }

    pub fn write_workflow(&self, folder: &Path, budget: usize) -> Fallible<()> {
        fs::create_dir_all(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        for file in &self.files {
            fs::write(folder.join(file.name), &file.text)?;
        }
        let priors: String = match &self.reference {
            Reference::Hierarchy(hierarchy) => hierarchy.priors.clone(),
            _ => self
                .parameters
                .iter()
                .map(|Parameter { name, prior }| format!("  {name}: {prior}\n"))
                .collect(),
        };
        let text = format!("parameters:\n{priors}{}\ninference:\n  simulations: {budget}\n", self.sections);
        Ok(fs::write(folder.join(WORKFLOW), text)?)
    }
}
