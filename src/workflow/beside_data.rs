//! The error bars and constants that a run read from its observed file, as new data have them.

use serde_json::{Map, Value};

use super::entry::Entry;
use super::lists::{self, Lists, is_same_file, observed_entry, reordered_key};
use super::table::Matching;
use super::words::words_in_values;
use super::{Data, Workflow, reading, selectors};
use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::problem::{Problem, ValueName};
use crate::simulator::read::Column;

/// A list that came from the file of an output's observed values.
struct BesideData<'a> {
    name: &'a str,
    entry: Entry<'a>,
    /// Whether nothing but a noise reads it.
    is_of_noise: bool,
}

impl Workflow {
    /// A list that was read as the observed values were `before` follows any change to how those are read.
    pub(super) fn with_same_rows_beside_data(mut self, before: &Self) -> Self {
        let (then, now) = (Entry::root(&before.document), self.document.clone());
        for output in ["outputs", "observed"]
            .iter()
            .filter_map(|section| then.value[section].as_object())
            .flat_map(Map::keys)
        {
            let Some((old, new)) =
                observed_entry(&then, output).zip(observed_entry(&Entry::root(&now), output))
            else {
                continue;
            };
            for BesideData { entry, .. } in beside_data(&then, output) {
                let Some(own) =
                    self.document.tree.pointer_mut(&format!("/{}", entry.keys().replace('.', "/")))
                else {
                    continue;
                };
                for key in reading::KEYS[1..]
                    .iter()
                    .filter(|key| entry.value[key] == old.value[key] && old.value[key] != new.value[key])
                {
                    own[key] = new.value[key].clone();
                }
            }
        }
        self
    }

    /// The lists of the noise that new data change. Any other change is refused, since the simulations were made without it.
    /// `kept` are the run's, and `lengths` those of its outputs.
    pub(crate) fn error_bars_in(
        &self,
        data: &Data,
        problem: &Problem,
        lengths: &[usize],
        kept: &Lists,
    ) -> Result<Lists> {
        let (root, mut changed) = (Entry::root(&self.document), Lists::new());
        for (output, length) in problem.measurement.outputs.iter().zip(lengths) {
            let coordinates = output.coordinates.fitted_to(*length);
            for BesideData { name, entry, is_of_noise } in beside_data(&root, &output.name) {
                let Some(in_file) = kept.get(&entry.keys()) else { continue };
                let columns = Some(entry.list("column", selectors::column)?).filter(|all| !all.is_empty());
                let columns = columns.unwrap_or_else(|| vec![Column::Named(name.to_owned())]);
                let names: Vec<&str> = columns.iter().filter_map(Column::name).collect();
                let table = self.read_as(&data.clone().unlogged(), Some(&entry), &names)?;
                let series = match table.has_columns(&columns) {
                    true => table.series(&columns, name, &coordinates)?,
                    false if is_of_noise => return Err(lacks_error_bars(data, &entry, &output.name)),
                    // Nothing says that it has changed.
                    false => continue,
                };
                let is_constant = entry.keys().starts_with("constants.");
                if is_constant
                    && !is_of_noise
                    && stats::bits(&lists::exact(&entry, series.cells.clone())?)
                        == stats::bits(in_file.values())
                {
                    continue;
                }
                let key = if is_constant { reordered_key(&entry, &output.name) } else { entry.keys() };
                let old = kept.get(&key).unwrap_or(in_file).values();
                let mut new =
                    lists::exact(&entry, series.matched(&output.name, &coordinates, Matching::Setting)?)?;
                new.iter_mut().zip(old).filter(|(new, _)| new.is_nan()).for_each(|(new, old)| *new = *old);
                let differs = |at: &usize| {
                    new.get(*at).map(|value| value.to_bits()) != old.get(*at).map(|value| value.to_bits())
                };
                let Some(first) = (0..new.len().max(old.len())).find(differs) else { continue };
                if !is_of_noise {
                    let value = coordinates
                        .names(name, old.len())
                        .into_iter()
                        .nth(first)
                        .unwrap_or(ValueName::from(name.to_owned()));
                    let text = |list: &[f64]| list.get(first).map_or("absent".to_owned(), f64::to_string);
                    let cause = format!(
                        "the constant `{name}` came from the run's data file, and differs here: {value} was {}, and is {}. The simulations were made \
                         with the old one, so point the workflow at this file, and use `simfer run`",
                        text(old),
                        text(&new)
                    );
                    return Err(Error::input(data.name(), cause));
                }
                changed.insert(key, Matrix::from_values(1, new));
            }
        }
        Ok(changed)
    }
}

fn lacks_error_bars(data: &Data, entry: &Entry, output: &str) -> Error {
    let is_constant = entry.keys().starts_with("constants.");
    let setting = if is_constant { format!("outputs.{output}.noise.FAMILY.SETTING") } else { entry.keys() };
    let cause = format!(
        "the run read `{}` from its data file, and these data have no such column; add it, or say which error bars hold, as in \
         `--set '{setting}={{file: ..., column: ...}}'`",
        entry.keys()
    );
    Error::input(data.name(), cause)
}

fn beside_data<'a>(root: &Entry<'a>, output: &str) -> Vec<BesideData<'a>> {
    let Some(observed) = observed_entry(root, output) else { return Vec::new() };
    let own = root.get("outputs").and_then(|section| section.get(output));
    let settings = own.iter().flat_map(reading::noise_files).filter(|(name, _)| *name != "covariance");
    let settings = settings.map(|(name, entry)| BesideData { name, entry, is_of_noise: true });

    let mut without_noise = root.value.clone();
    let outputs = without_noise.get_mut("outputs").and_then(Value::as_object_mut).into_iter().flatten();
    let noises: Vec<Value> =
        outputs.filter_map(|(_, output)| output.as_object_mut()?.remove("noise")).collect();
    for section in ["constants", "observed"] {
        without_noise[section].take();
    }
    let (in_noise, elsewhere) = (words_in_values(&noises.into()), words_in_values(&without_noise));
    let in_own_noise = words_in_values(&root.value["outputs"][output]["noise"]);
    let constant = |(name, entry): (&'a str, Entry<'a>)| {
        let has = |words: &[String]| words.iter().any(|word| word == name);
        let is_of_noise = has(&in_noise) && !has(&elsewhere);
        (entry.value.is_object() && (!is_of_noise || has(&in_own_noise))).then_some(BesideData {
            name,
            entry,
            is_of_noise,
        })
    };
    let constants = root.get("constants").and_then(|section| section.entries().ok()).unwrap_or_default();
    settings
        .chain(constants.into_iter().filter_map(constant))
        .filter(|list| is_same_file(&list.entry, &observed))
        .collect()
}
