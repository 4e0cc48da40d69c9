//! The likelihood as a generative model: draws of x, their density, and the map between x and z.

use rayon::prelude::*;

use super::Model;
use crate::api::frame::Frame;
use crate::base::error::{Error, Result, excerpt, suggest};
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::base::seed::Seed;
use crate::base::warning::{Code, Note, Reach, Warning};
use crate::likelihood::Omission;
use crate::problem::name_ranges;
use crate::results::checks::warnings;
use crate::workflow::Data;

/// Rows that one thread evaluates at a time.
const CHUNK: usize = 256;

/// The θ at which to draw x.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum At<'a> {
    /// A fresh θ from the prior for each draw.
    Prior,
    /// The run's own posterior draws.
    Posterior,
    /// Each row of a table of the parameters and any conditions.
    Each(&'a Data),
}

impl Model {
    /// Draws of x, each beside its θ: `count` in all, or `count` for each row of a table.
    pub fn sample(&self, at: At, count: usize) -> Result<Frame> {
        let (seed, width) = (Seed::new(self.seed), self.inputs().len());
        let given = match at {
            At::Prior => Matrix::default(),
            At::Posterior => self.draws()?,
            At::Each(data) => data.inputs_and(&self.plan.problem, &[], 0)?,
        };
        let total = if let At::Each(_) = at { count.saturating_mul(given.height()) } else { count };
        if count == 0 || total > limits::DRAWS || total * self.outputs().len() > 20 * limits::DRAWS {
            return Err(Error::input(
                "--count",
                format!(
                    "expected from 1 up to the limit of {} rows, and 20 times as many values",
                    limits::DRAWS
                ),
            ));
        }
        // A run with conditions or groups is asked about its own, in turn.
        let trial = |row: usize| row % self.observation.conditions.len();
        let joint = self.joint();
        let inputs = (0..total).map(|row| match at {
            At::Prior => [
                &self.plan.problem.prior.draw(&mut seed.child("prior draw", row).rng()),
                &self.observation.conditions[trial(row)][..],
            ]
            .concat(),
            At::Posterior => joint.inputs(given.row(row * given.height() / total), trial(row)),
            At::Each(_) => given.row(row / count).to_vec(),
        });
        self.generate(
            &Matrix::from_rows(width, inputs),
            &self.surrogate.likelihood.layout().draw_z(total, seed.child("z", 0)),
        )
    }

    /// One θ, from a value for each of [`Model::inputs`], in any order. Those that are fixed, or the
    /// population's, may be left out.
    pub fn point(&self, values: &[(&str, f64)]) -> Result<Data> {
        let (names, fail) = (self.inputs(), |cause: String| Error::input("--theta", cause));
        if let Some((stray, _)) = values.iter().find(|(name, _)| !names.iter().any(|known| known == name)) {
            return Err(fail(format!(
                "there is no `{}`; {}",
                excerpt(stray),
                suggest(stray, names.iter().map(String::as_str))
            )));
        }
        let value = |(column, name): (usize, &String)| {
            let found = values.iter().rfind(|(given, _)| given == name);
            found
                .map(|(_, value)| *value)
                .or(self.plan.problem.default_for(column))
                .ok_or_else(|| fail(format!("`{name}` is missing")))
        };
        Ok(Data::from_rows([names.iter().enumerate().map(value).collect::<Result<Vec<f64>>>()?]))
    }

    /// The x that each row's z stands for. The table has θ and `z[1]`, `z[2]` and so on, as [`Model::density`] gives them.
    pub fn invert(&self, table: &Data) -> Result<Frame> {
        // The room that a catalogue leaves has no z.
        let complete =
            if self.plan.problem.measurement.catalogue().is_some() { 0 } else { self.latents().len() };
        let (inputs, z) =
            table.inputs_and(&self.plan.problem, &self.latents(), complete)?.split(self.inputs().len());
        self.generate(&inputs, &z)
    }

    /// For each row of θ and x: θ, `log_density`, and its standard normal image `z[1]`, `z[2]` and so on.
    ///
    /// The density is that of a run that succeeds. If failures were modelled, `log_success` is the log chance of that.
    pub fn density(&self, table: &Data) -> Result<Frame> {
        let (likelihood, names) = (&*self.surrogate.likelihood, self.inputs());
        let (inputs, x) = table.inputs_and(&self.plan.problem, &self.outputs(), 0)?.split(names.len());
        if let Some(row) = (0..x.height()).find(|row| !likelihood.serves(x.row(*row))) {
            return Err(Error::input(
                table.name(),
                format!("row {} lacks a value that others depend on in this model", row + 1),
            ));
        }
        self.in_pool(|| {
            let chunk = |first: usize| {
                let rows = first..x.height().min(first + CHUNK);
                likelihood.log_density(&inputs.select(rows.clone()), &x.select(rows))
            };
            let densities: Vec<f64> =
                (0..x.height()).into_par_iter().step_by(CHUNK).flat_map_iter(chunk).collect();
            let (z, layout) = (likelihood.forward(&inputs, &x)?, likelihood.layout());
            let success =
                self.surrogate.success.as_ref().map(|success| success.log_probability(&inputs, 1.0));
            let row = |row: usize| {
                let mut values = inputs.row(row).to_vec();
                values.push(if likelihood.impossible(x.row(row)).is_empty() {
                    densities[row]
                } else {
                    f64::NEG_INFINITY
                });
                values.extend(success.as_ref().map(|success| success[row]));
                for (z, column) in z.row(row).iter().zip(layout.modelled_columns()) {
                    values.push(if x.row(row).get(column).is_some_and(|x| x.is_nan()) {
                        f64::NAN
                    } else {
                        *z
                    });
                }
                values
            };
            let own =
                ["log_density"].into_iter().chain(success.as_ref().map(|_| "log_success")).map(str::to_owned);
            Ok(Frame::new(
                names.into_iter().chain(own).chain(self.latents()).collect(),
                &self.plan.problem.domains,
                (0..x.height()).map(row),
                self.cautions(&inputs)?,
            ))
        })
    }

    fn latents(&self) -> Vec<String> {
        let is_taken = self.inputs().iter().any(|name| name.to_lowercase().starts_with("z["));
        (1..=self.surrogate.likelihood.layout().modelled.len())
            .map(|position| format!("{}[{position}]", if is_taken { "latent" } else { "z" }))
            .collect()
    }

    fn generate(&self, inputs: &Matrix, z: &Matrix) -> Result<Frame> {
        let likelihood = &self.surrogate.likelihood;
        let layout = likelihood.layout();
        let x = layout.complete(inputs.height(), &self.in_pool(|| likelihood.inverse(inputs, z))?);
        let (names, summarised) =
            (layout.names(&self.value_names()), layout.omitted_as(|reason| reason == Omission::Summarised));
        let shown: Vec<usize> =
            (0..names.len()).filter(|column| summarised.binary_search(column).is_err()).collect();
        let row = |(inputs, x): (&[f64], &[f64])| {
            inputs.iter().copied().chain(shown.iter().map(|column| x[*column])).collect()
        };
        let names = self.inputs().into_iter().chain(shown.iter().map(|column| names[*column].name.clone()));
        Ok(Frame::new(
            names.collect(),
            &self.plan.problem.domains,
            inputs.rows().zip(x.rows()).map(row),
            self.cautions(inputs)?,
        ))
    }

    /// What the caller should know of the model's answers at these inputs.
    fn cautions(&self, inputs: &Matrix) -> Result<Vec<Warning>> {
        let (layout, region) = (self.surrogate.likelihood.layout(), &self.surrogate.region);
        let named = |test: fn(Omission) -> bool| {
            let columns = layout.omitted_as(test);
            (!columns.is_empty()).then(|| name_ranges(&layout.names(&self.value_names()), &columns))
        };
        let summarised = named(|reason| reason == Omission::Summarised).map(|names| {
            Warning::note(Note::LearntSummaries, format!("The model is of learnt summaries of {names}, not of the values themselves: its draws, densities and z are the summaries'."))
        });
        let left_out = named(|reason| matches!(reason, Omission::Copy(_) | Omission::Uninformative | Omission::Ignored)).map(|names| {
            Warning::new(Code::NotModelled, format!("The model leaves out {names}, which are missing from its draws and have no part in its density."))
        });
        let outside = warnings::outside_training(
            "θ asked about",
            region.share_outside(inputs),
            warnings::Remedy::for_reuse(region),
        );
        let inherited = warnings::inherited(self.archive.warnings()?, Reach::EveryUse);
        Ok([summarised, left_out, outside].into_iter().flatten().chain(inherited).collect())
    }
}
