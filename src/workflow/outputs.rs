//! `outputs` and `summaries`: what is read from a run, and how it becomes x.

use std::path::Path;
use std::sync::Arc;

use super::catalogues;
use super::coordinates::{self, CoordinateReader};
use super::entry::Entry;
use super::imported;
use super::lists::{self, ConstantRows, ListReader, Owner};
use super::noise::{self, NoiseReader};
use super::parameters::Names;
use super::selectors::{self, Keys, SelectorFiles};
use crate::base::error::Result;
use crate::base::limits;
use crate::problem::expression::{Expression, Inputs, Scope};
use crate::problem::{Kind, Measurement, Observable, RawOutput};
use crate::simulator::read::{Interpolation, Output, Source};
use crate::simulator::{Mode, Program};

pub const CHECKS: [&str; 5] = ["interpolate", "length", "min", "max", "sentinel"];

pub struct Outputs {
    pub outputs: Vec<Output>,
    pub measurement: Measurement,
}

impl Outputs {
    pub fn new(reader: &CoordinateReader, program: Option<&Program>, files: &ListReader) -> Result<Self> {
        let CoordinateReader { root, names, directory, .. } = *reader;
        let section = root.get("outputs");
        let entries = section.as_ref().map(Entry::all_entries).transpose()?.unwrap_or_default();
        if let Some(section) = section.filter(|_| entries.len() > limits::NAMED_OUTPUTS) {
            return Err(section
                .fail(format!("there are more named outputs than the limit of {}", limits::NAMED_OUTPUTS)));
        }
        let mut outputs = Vec::new();
        for (name, entry) in &entries {
            outputs.push(if entry.value.is_null() {
                Output::plain(name)
            } else {
                output(name, entry, names, program, directory, &[])?
            });
        }
        if outputs.is_empty() {
            outputs.extend(
                implied_names(root, names, program.is_some(), directory)?
                    .iter()
                    .map(|name| Output::plain(name)),
            );
        }
        reader.of_outputs(&mut outputs)?;
        let own: Scope = outputs
            .iter()
            .enumerate()
            .map(|(index, output)| (output.name.clone(), Expression::output(index)))
            .collect();

        let noise_scope: Scope = own.clone().into_iter().chain(names.scope.clone()).collect();
        let mut raw: Vec<_> = outputs
            .iter()
            .map(|output| RawOutput {
                coordinates: output.coordinates.clone(),
                ..RawOutput::named(&output.name)
            })
            .collect();
        for ((_, entry), output) in entries.iter().zip(&mut raw) {
            let RawOutput { name, coordinates, .. } = &*output;
            output.noise =
                NoiseReader { scope: &noise_scope, names, files, name, coordinates }.of_output(entry)?;
        }
        keep_constants_beside_data(root, &outputs, files)?;

        let mut scope: Scope = names.constants.clone().into_iter().chain(own).collect();
        let mut summaries = Vec::new();
        for (name, entry) in root.optional("summaries", Entry::entries)?.unwrap_or_default() {
            let typed = if entry.value.is_object() {
                entry.allow(&["expression", "kind"])?.require("expression")?
            } else {
                entry.clone()
            };
            let mut expression = typed.expression(&scope)?;
            let used: Vec<&Output> = (0..outputs.len())
                .filter(|output| expression.uses_output(*output))
                .map(|output| &outputs[output])
                .collect();
            if let Some(first) = used
                .first()
                .filter(|first| used.iter().all(|other| other.coordinates.has_keys_of(&first.coordinates)))
            {
                let owner = Owner { name: &first.name, coordinates: &first.coordinates };
                expression = typed.expression(&files.scope_for(&typed, &scope, owner)?)?;
            }
            scope.insert(name.to_owned(), expression.clone());
            let kind = entry.optional("kind", kind)?;
            summaries.push(Observable::new(name, expression, kind));
        }

        let mut observables = Vec::new();
        for (index, output) in outputs.iter().enumerate() {
            let imposed = entries.get(index).and_then(|(_, entry)| entry.get("kind"));
            if !summaries.iter().any(|summary| summary.expression.uses_output(index)) {
                let kind = imposed.as_ref().map(kind).transpose()?;
                match output.coordinates.catalogue {
                    Some(width) => {
                        observables.extend(catalogues::observables(&output.name, index, width, kind))
                    }
                    None => observables.push(Observable::new(&output.name, Expression::output(index), kind)),
                }
            } else if let Some(imposed) = imposed {
                return Err(
                    imposed.fail("this output is replaced by its summaries, so give the `kind` there")
                );
            }
        }
        observables.extend(summaries);
        let noises = raw.iter().filter_map(|output| output.noise.as_ref());
        let outliers = root.optional("outliers", |entry| noise::outliers(entry, names, noises))?;
        let measurement = Measurement { outputs: raw, observables, outliers };
        if let Some(catalogue) = measurement.catalogue() {
            let has_series = measurement.observables.iter().any(|one| one.kind == Some(Kind::Series));
            let cause =
                format!("`kind: series` cannot stand beside the catalogue `{}`; remove it", catalogue.name);
            root.get("outputs").filter(|_| has_series).map_or(Ok(()), |section| Err(section.fail(cause)))?;
        }
        for (index, output) in outputs.iter_mut().enumerate() {
            output.may_be_empty = measurement.is_summarised(index) && measurement.allows_empty(index);
        }
        Ok(Self { outputs, measurement })
    }
}

/// New data are compared with the constants that came from the observed file, in the order of the output's values.
fn keep_constants_beside_data(root: &Entry, outputs: &[Output], files: &ListReader) -> Result<()> {
    for (name, constant) in root.optional("constants", Entry::entries)?.unwrap_or_default() {
        for output in outputs.iter().filter(|_| constant.value.is_object()) {
            if lists::observed_entry(root, &output.name)
                .is_some_and(|observed| lists::is_same_file(&observed, &constant))
            {
                let owner = Owner { name: &output.name, coordinates: &output.coordinates };
                // Its `where` may take other rows than the output's.
                files.reordered(&constant, name, owner, ConstantRows::AsMany).ok();
            }
        }
    }
    Ok(())
}

/// The output of a workflow with no `outputs`: the one that is observed, or `x`. A table with no program may name its own.
fn implied_names(root: &Entry, names: &Names, has_program: bool, directory: &Path) -> Result<Vec<String>> {
    let observed = root.get("observed").and_then(|observed| observed.entries().ok()).unwrap_or_default();
    let implied = match (&observed[..], root.get("table")) {
        _ if root.get("summaries").is_some() => None,
        ([(only, _)], _) if !lists::is_table(root) => Some(vec![(*only).to_owned()]),
        (_, Some(table)) if !has_program => {
            let is_predicted =
                |name: &String| root.get("predictions").is_some_and(|all| all.value.get(name).is_some());
            imported::output_names(&table, names, directory)?
                .map(|all| all.into_iter().filter(|name| !is_predicted(name)).collect::<Vec<_>>())
                .filter(|all| !all.is_empty())
        }
        _ => None,
    };
    Ok(implied.unwrap_or_else(|| vec!["x".to_owned()]))
}

/// The entry may have `further` keys, which are not read here.
pub fn output(
    name: &str,
    entry: &Entry,
    names: &Names,
    program: Option<&Program>,
    directory: &Path,
    further: &[&str],
) -> Result<Output> {
    entry.allow(
        &[&selectors::KEYS[..], &CHECKS, &coordinates::KEYS, &["noise", "discrepancy", "kind"], further]
            .concat(),
    )?;
    let files = SelectorFiles { directory, keys_in: lists::keys_from_file };
    let reader = Keys(&[entry]).reader(&files)?;
    if reader.source != Source::Stdout && program.is_none_or(|program| program.mode == Mode::Stream) {
        return Err(entry
            .require("from")?
            .fail("this simulator answers with one line of numbers, so the source must be `stdout`"));
    } else if reader.source == Source::Post && program.is_some_and(|program| program.post.is_empty()) {
        return Err(entry.require("from")?.fail("there is no `simulator.post` command"));
    }
    let interpolation = |settings: &Entry| {
        settings.allow(&[&selectors::KEYS[..], &["at", "reach"]].concat())?;
        if !selectors::KEYS.iter().any(|key| settings.get(key).is_some()) {
            return Err(settings.fail("say where the simulated times are, as in `column: time`"));
        }
        let at = settings.require("at")?;
        let times = if at.value.is_object() {
            lists::numbers_from_file(&at, "time", directory)?
        } else {
            at.expression(&names.constants)?.evaluate(Inputs::default()).map_err(|cause| at.fail(cause))?
        };
        if !times.iter().all(|time| time.is_finite()) {
            return Err(at.fail("a time is missing"));
        }
        let reach = settings.optional("reach", Entry::number)?.unwrap_or(0.0).abs();
        Ok(Interpolation { times: Keys(&[settings, entry]).reader(&files)?, at: times, reach })
    };
    let bound = |key, default: f64| Ok(entry.optional(key, Entry::bound)?.unwrap_or(default));
    Ok(Output {
        name: name.to_owned(),
        reader,
        interpolation: entry.optional("interpolate", interpolation)?,
        length: entry.optional("length", |length| length.count(1..=limits::VALUES))?,
        coordinates: Arc::default(),
        range: (bound("min", f64::MIN)?, bound("max", f64::MAX)?),
        sentinels: entry.list("sentinel", Entry::number)?,
        may_be_empty: false,
        is_prediction: false,
    })
}

fn kind(entry: &Entry) -> Result<Kind> {
    use Kind::{Count, HeavyTailed, Ignored, Label, Positive, Real, Series, ZeroInflated};
    entry.choice(&[
        ("real", Real),
        ("positive", Positive),
        ("heavy_tailed", HeavyTailed),
        ("count", Count),
        ("binary", Label),
        ("label", Label),
        ("zero_inflated", ZeroInflated),
        ("series", Series),
        ("ignored", Ignored),
    ])
}
