//! posterior.nc: NetCDF-4 in the groups that ArviZ reads.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;
use netcdf_writer::{DimensionId, NcAttrValue, NcFileBuilder, NcWriteFormat, NcWriteOptions};

use crate::base::error::Result;
use crate::base::files;
use crate::base::math::circular;
use crate::base::math::matrix::Matrix;
use crate::problem::{Domain, Groups, Joint, Quantity, Variable};
use crate::results::analysis::Results;
use crate::results::prediction::{DrawSelection, Predicted, PredictedSeries};
use crate::store::NETCDF;
use crate::workflow::timeline::Timeline;

type Built<T> = netcdf_writer::Result<T>;

type Timelines = IndexMap<String, Timeline>;

pub fn write_netcdf(folder: &Path, results: &Results, timelines: &Timelines) -> Result<()> {
    write(folder, || {
        let mut file = build(results)?;
        let is_listed = |series: &&PredictedSeries| {
            results.summary["predictions"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|one| one["name"] == *series.name)
        };
        if let Some(Predicted { selection, series }) = &results.predicted {
            add_predictions(
                &mut file,
                selection,
                &series.iter().filter(is_listed).collect::<Vec<_>>(),
                timelines,
            )?;
        }
        Ok(file)
    })
}

/// `thetas` has a row for each run.
pub fn write_forecast_netcdf(
    folder: &Path,
    joint: &Joint,
    thetas: &Matrix,
    predicted: &Predicted,
    timelines: &Timelines,
) -> Result<()> {
    write(folder, || {
        let mut file = NcFileBuilder::new();
        let draws = Matrix::from_rows(
            joint.quantities().len(),
            thetas.rows().map(|theta| joint.with_derived(theta.to_vec())),
        );
        add_draws(&mut file, "posterior", joint, &draws, 1)?;
        add_predictions(&mut file, &predicted.selection, &Vec::from_iter(&predicted.series), timelines)
            .map(|()| file)
    })
}

fn write(folder: &Path, build: impl FnOnce() -> Built<NcFileBuilder>) -> Result<()> {
    files::write(&folder.join(NETCDF), |file| {
        let written = build().and_then(|built| built.to_vec(NcWriteOptions { format: NcWriteFormat::Nc4 }));
        file.write_all(&written.map_err(std::io::Error::other)?.1)
    })
}

fn shape(chains: usize, draws: usize) -> Vec<(&'static str, usize)> {
    vec![("chain", chains), ("draw", draws)]
}

fn add_draws(
    file: &mut NcFileBuilder,
    name: &'static str,
    joint: &Joint,
    table: &Matrix,
    chains: usize,
) -> Built<()> {
    let (mut group, quantities) =
        (NetcdfGroup::new(file, name, shape(chains, table.height() / chains))?, joint.quantities());
    // Their own names are claimed before any that is made from them.
    group.reserved.extend(joint.variables.iter().map(|variable| variable.name.clone()));
    joint.variables.iter().try_for_each(|variable| group.add_variable(joint, &quantities, variable, table))
}

/// Their chains and draws are the posterior's of the same numbers.
fn add_predictions(
    file: &mut NcFileBuilder,
    selection: &DrawSelection,
    all: &[&PredictedSeries],
    timelines: &Timelines,
) -> Built<()> {
    let mut group = NetcdfGroup::new(
        file,
        "predictions",
        shape(selection.chains, selection.rows.len() / selection.chains),
    )?;
    group.reserved.extend(all.iter().map(|series| series.name.clone()));
    let mut timed = Vec::new();
    for PredictedSeries { name, clean, noisy, .. } in all {
        let (length, own) = (clean.width(), group.claim(name));
        let positions = Vec::from_iter((length > 1).then(|| group.positions(&own, length)).transpose()?);
        group.add_numbers(&own, positions.clone(), clean.values(), &Domain::Real)?;
        if let Some(noisy) = noisy {
            let name = group.claim_new(&format!("{own}_noisy"));
            group.add_numbers(&name, positions, noisy.values(), &Domain::Real)?;
        }
        timed.extend(
            timelines
                .get(name)
                .map(|one| (own, one.fitted_to(length)))
                .filter(|(_, one)| one.is_known() && length > 1),
        );
    }
    if timed.is_empty() {
        return Ok(());
    }
    let mut group = NetcdfGroup::new(file, "predictions_constant_data", Vec::new())?;
    for (name, timeline) in timed {
        let times: Vec<f64> = timeline.times.iter().flat_map(|time| vec![*time; timeline.width()]).collect();
        let positions = group.positions(&name, times.len())?;
        let variable =
            group.file.add_variable_path::<f64>(format!("{}/{name}_time", group.name), &[positions])?;
        if timeline.is_date {
            group.file.add_variable_attribute(
                variable,
                "units",
                NcAttrValue::Chars("days since 1970-01-01".to_owned()),
            )?;
        }
        group.file.write_variable(variable, &times)?;
    }
    Ok(())
}

fn build(results: &Results) -> Built<NcFileBuilder> {
    let Results {
        problem,
        observation,
        draws,
        chains,
        prior,
        predictive,
        predictive_chains,
        predictive_draws,
        ..
    } = results;
    let mut file = NcFileBuilder::new();
    let trials = Some(("trial", observation.trials.height())).filter(|(_, count)| *count > 1);
    add_draws(&mut file, "posterior", &results.joint, draws, *chains)?;
    add_draws(&mut file, "prior", &results.joint, prior, 1)?;
    let drawn = shape(*predictive_chains, *predictive_draws).into_iter().chain(trials).collect();
    for (name, rows, table) in [
        ("posterior_predictive", drawn, predictive),
        ("observed_data", Vec::from_iter(trials), &observation.trials),
    ] {
        let mut group = NetcdfGroup::new(&mut file, name, rows)?;
        for (name, columns) in results.observables() {
            let name = group.claim(name);
            let positions = (columns.len() > 1).then(|| group.positions(&name, columns.len())).transpose()?;
            group.add_numbers(&name, Vec::from_iter(positions), &values(table, columns), &Domain::Real)?;
        }
    }
    let Groups { groupings, cells, of_trials } = &observation.groups;
    if !problem.conditions.is_empty() || !groupings.is_empty() {
        let mut group = NetcdfGroup::new(&mut file, "constant_data", Vec::from_iter(trials))?;
        for (at, (name, domain)) in
            problem.conditions.iter().zip(&problem.domains[problem.parameters.len()..]).enumerate()
        {
            let name = group.claim(name);
            group.add_numbers(
                &name,
                Vec::new(),
                &observation.conditions.iter().map(|trial| trial[at]).collect::<Vec<_>>(),
                domain,
            )?;
        }
        for (at, grouping) in groupings.iter().enumerate().filter(|_| trials.is_some()) {
            let name = group.claim(&format!("{}_label", grouping.name));
            let variable =
                group.file.add_string_variable_path(format!("constant_data/{name}"), &group.rows)?;
            group.file.write_string_variable(
                variable,
                &of_trials.iter().map(|cell| &grouping.labels[cells[*cell][at]]).collect::<Vec<_>>(),
            )?;
        }
    }
    Ok(file)
}

/// Row by row.
fn values(table: &Matrix, columns: Range<usize>) -> Vec<f64> {
    table.rows().flat_map(|row| &row[columns.clone()]).copied().collect()
}

struct NetcdfGroup<'a> {
    file: &'a mut NcFileBuilder,
    name: &'static str,
    /// The dimensions that a table's rows run through.
    rows: Vec<DimensionId>,
    taken: HashSet<String>,
    reserved: HashSet<String>,
    /// The dimension for each set of groupings.
    labelled: HashMap<Vec<usize>, DimensionId>,
}

impl<'a> NetcdfGroup<'a> {
    fn new(file: &'a mut NcFileBuilder, name: &'static str, rows: Vec<(&str, usize)>) -> Built<Self> {
        let taken = ["chain", "draw"].map(str::to_owned).into();
        let mut group =
            Self { file, name, rows: Vec::new(), taken, reserved: HashSet::new(), labelled: HashMap::new() };
        group.attribute("inference_library", "simfer")?;
        group.attribute("inference_library_version", env!("CARGO_PKG_VERSION"))?;
        for (dimension, size) in rows {
            group.taken.insert(dimension.to_owned());
            let dimension = group.dimension(dimension, 0..size)?;
            group.rows.push(dimension);
        }
        Ok(group)
    }

    fn attribute(&mut self, key: &str, value: &str) -> Built<()> {
        self.file.add_group_attribute(self.name, key, NcAttrValue::Chars(value.to_owned()))
    }

    fn dimension(&mut self, name: &str, coordinates: Range<usize>) -> Built<DimensionId> {
        let path = format!("{}/{name}", self.name);
        let dimension = self.file.add_dimension_path(&path, coordinates.len() as u64)?;
        let variable = self.file.add_variable_path::<i64>(path, &[dimension])?;
        self.file.write_variable(variable, &coordinates.map(|value| value as i64).collect::<Vec<_>>())?;
        Ok(dimension)
    }

    /// From 1, so that ArviZ's labels are those of posterior.csv.
    fn positions(&mut self, variable: &str, length: usize) -> Built<DimensionId> {
        let name = self.claim_new(&format!("{variable}_dim_0"));
        self.dimension(&name, 1..length + 1)
    }

    fn labels(&mut self, name: &str, labels: &[String]) -> Built<DimensionId> {
        let name = self.claim_new(name);
        let path = format!("{}/{name}", self.name);
        let dimension = self.file.add_dimension_path(&path, labels.len() as u64)?;
        let variable = self.file.add_string_variable_path(path, &[dimension])?;
        self.file.write_string_variable(variable, labels).map(|()| dimension)
    }

    fn claim(&mut self, wanted: &str) -> String {
        self.reserved.remove(wanted);
        self.claim_new(wanted)
    }

    /// An output may have any name, and NetCDF takes fewer.
    fn claim_new(&mut self, wanted: &str) -> String {
        let mut name: String =
            wanted.chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        while name.is_empty() || self.reserved.contains(&name) || !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    /// `own` are its dimensions after those of the rows. ArviZ takes whole numbers for discrete.
    fn add_numbers(
        &mut self,
        name: &str,
        own: Vec<DimensionId>,
        values: &[f64],
        domain: &Domain,
    ) -> Built<()> {
        let (path, dimensions) = (format!("{}/{name}", self.name), [self.rows.clone(), own].concat());
        if *domain != Domain::Whole && domain.words().is_none() {
            let variable = self.file.add_variable_path::<f64>(path, &dimensions)?;
            return self.file.write_variable(variable, values);
        }
        let variable = self.file.add_variable_path::<i64>(path, &dimensions)?;
        if let Some(levels) = domain.words() {
            let words = serde_json::Value::from(levels.typed.clone()).to_string();
            self.file.add_variable_attribute(variable, "words", NcAttrValue::Chars(words))?;
        }
        self.file.write_variable(variable, &values.iter().map(|value| *value as i64).collect::<Vec<_>>())
    }

    /// With further variables whose plain means are right, where its own would not be.
    fn add_variable(
        &mut self,
        joint: &Joint,
        quantities: &[Quantity],
        variable: &Variable,
        table: &Matrix,
    ) -> Built<()> {
        let (name, own) = (self.claim(&variable.name), &quantities[variable.columns.clone()]);
        let (domain, all) = (&own[0].domain, values(table, variable.columns.clone()));
        if domain.is_fixed() {
            let typed: Vec<String> =
                own.iter().zip(&all).filter_map(|(one, value)| one.domain.text(*value)).collect();
            return self.attribute(&format!("fixed_{name}"), &typed.join(" "));
        }
        if !variable.groupings.is_empty() && !self.labelled.contains_key(&variable.groupings) {
            let names: Vec<&str> =
                variable.groupings.iter().map(|one| &*joint.groups().groupings[*one].name).collect();
            let dimension = self.labels(&names.join("_"), &joint.labels(variable))?;
            self.labelled.insert(variable.groupings.clone(), dimension);
        }
        let mut dimensions = Vec::from_iter(self.labelled.get(&variable.groupings).copied());
        dimensions.extend(variable.is_vector.then(|| self.positions(&name, variable.length)).transpose()?);
        self.add_numbers(&name, dimensions.clone(), &all, domain)?;
        match domain {
            Domain::Periodic(_) => {
                let unwrapped = |column: usize| match quantities[column].domain {
                    Domain::Periodic(circle) => circular::unwrapped(circle, &table.column(column)),
                    _ => table.column(column),
                };
                let by_column = Matrix::from_rows(table.height(), variable.columns.clone().map(unwrapped));
                let name = self.claim_new(&format!("{name}_unwrapped"));
                self.add_numbers(
                    &name,
                    dimensions,
                    crate::base::math::linalg::transposed(&by_column).values(),
                    &Domain::Real,
                )
            }
            Domain::Levels(levels) if own.len() == 1 => {
                dimensions.push(self.labels(&format!("{name}_value"), &levels.typed)?);
                let indicators: Vec<f64> = all
                    .iter()
                    .flat_map(|value| levels.values.iter().map(move |level| f64::from(level == value)))
                    .collect();
                let name = self.claim_new(&format!("{name}_is"));
                self.add_numbers(&name, dimensions, &indicators, &Domain::Whole)
            }
            _ => Ok(()),
        }
    }
}
