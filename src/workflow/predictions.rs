//! `predictions`: what is read from a run, or worked out from it, and never compared with data.

use super::coordinates::{self, CoordinateReader};
use super::entry::Entry;
use super::lists::ListReader;
use super::noise::NoiseReader;
use super::outputs;
use super::parameters::check_name;
use crate::base::error::Result;
use crate::base::limits;
use crate::problem::expression::{Expression, Scope};
use crate::problem::noise::Discrepancy;
use crate::problem::{Coordinates, Locations, Measurement, Predictand, PredictandSource};
use crate::simulator::Program;
use crate::simulator::read::Output;

pub struct Predictions {
    pub all: Vec<Predictand>,
    /// The selectors of the predictions that are read.
    pub readers: Vec<Output>,
}

impl Predictions {
    pub fn new(
        reader: &CoordinateReader,
        compared: &[Output],
        measurement: &Measurement,
        program: Option<&Program>,
        files: &ListReader,
    ) -> Result<Self> {
        let CoordinateReader { root, names, .. } = *reader;
        let entries = root.optional("predictions", Entry::all_entries)?.unwrap_or_default();
        if entries.len() > limits::PREDICTIONS {
            let cause = format!("there are more predictions than the limit of {}", limits::PREDICTIONS);
            return Err(root.require("predictions")?.fail(cause));
        }
        let summaries = measurement.observables.iter().map(|one| (one.name.clone(), one.expression.clone()));
        let outputs = measurement.outputs.iter().enumerate();
        let outputs = outputs.map(|(index, output)| (output.name.clone(), Expression::output(index)));
        let mut scope: Scope = summaries.chain(outputs).chain(names.scope.clone()).collect();
        let (mut all, mut readers) = (Vec::new(), Vec::new());
        for (position, (name, entry)) in (measurement.outputs.len()..).zip(entries) {
            check_name(name, &entry, scope.contains_key(name) || names.verbatim.contains_key(name))?;
            if let Some(kind) = entry.get("kind") {
                return Err(kind.fail("a prediction is never compared with data, so it has no `kind`"));
            }
            let source = match entry.get("expression") {
                Some(typed) => {
                    entry.allow(&[&["expression", "noise"][..], &coordinates::KEYS].concat())?;
                    PredictandSource::Expression(typed.expression(&scope)?)
                }
                None if entry.value.is_object() => {
                    let selected =
                        outputs::output(name, &entry, names, program, files.directory, &["continues"])?;
                    readers.push(Output { is_prediction: true, ..selected });
                    PredictandSource::Read(measurement.outputs.len() + readers.len() - 1)
                }
                None => PredictandSource::Expression(entry.expression(&scope)?),
            };
            scope.insert(name.to_owned(), Expression::output(position));
            let selected = readers.last_mut().filter(|_| matches!(source, PredictandSource::Read(_)));
            let coordinates = reader.of_prediction(name, &entry, selected, compared)?;
            let errors = NoiseReader { scope: &scope, names, files, name, coordinates: &coordinates };
            let noise = entry.optional("noise", |entry| errors.noise(entry))?;
            let own = entry.optional("discrepancy", |entry| errors.discrepancy(entry))?;
            let discrepancy = own.or_else(|| inherited(&coordinates, measurement));
            let is_mapped =
                |places: &&Locations| places.axes.len() > 1 && places.points.len() > limits::PLACES;
            if discrepancy.is_some() && coordinates.places.iter().any(|places| is_mapped(&places)) {
                let cause = format!("a discrepancy is drawn at no more than {} places", limits::PLACES);
                return Err(entry.require("places")?.fail(cause));
            }
            all.push(Predictand { name: name.to_owned(), source, noise, discrepancy, coordinates });
        }
        Ok(Self { all, readers })
    }
}

/// The discrepancy of the output that a prediction follows, unless its sd is particular to that output's values.
fn inherited(own: &Coordinates, measurement: &Measurement) -> Option<Discrepancy> {
    let output = measurement.outputs.iter().find(|output| own.follows.as_ref() == Some(&output.name))?;
    let is_general = |discrepancy: &&Discrepancy| {
        !discrepancy.sd.uses_outputs() && discrepancy.sd.lists().iter().all(|list| list.len() == 1)
    };
    let is_placed = own.places.is_some() || output.coordinates.places.is_none();
    output.noise.as_ref()?.discrepancy().filter(is_general).filter(|_| is_placed).cloned()
}
