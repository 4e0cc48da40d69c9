//! posterior.nc: NetCDF-4 in the groups that ArviZ reads.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use netcdf_writer::{DimensionId, NcAttrValue, NcFileBuilder, NcWriteFormat, NcWriteOptions};

use crate::analysis::Results;
use crate::error::Result;
use crate::files;
use crate::matrix::Matrix;
use crate::store::NETCDF;

type Built<T> = netcdf_writer::Result<T>;

pub fn write_netcdf(folder: &Path, results: &Results) -> Result<()> {
    files::write(&folder.join(NETCDF), |file| {
        let written =
            build(results).and_then(|built| built.to_vec(NcWriteOptions { format: NcWriteFormat::Nc4 }));
        file.write_all(&written.map_err(std::io::Error::other)?.1)
    })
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
    let (mut file, names) = (NcFileBuilder::new(), problem.quantities());
    let trials = Some(("trial", observation.trials.height())).filter(|(_, count)| *count > 1);
    let shape = |chains: usize, draws: usize| vec![("chain", chains), ("draw", draws)];
    let observables = || results.observables().map(|(name, columns)| (name, columns.len() > 1, columns));

    Group::new(&mut file, "posterior", shape(*chains, draws.height() / chains))?
        .fill(draws, vectors(&names))?;
    Group::new(&mut file, "prior", shape(1, prior.height()))?.fill(prior, vectors(&names))?;
    let drawn = shape(*predictive_chains, *predictive_draws).into_iter().chain(trials).collect();
    Group::new(&mut file, "posterior_predictive", drawn)?.fill(predictive, observables())?;
    Group::new(&mut file, "observed_data", trials.into_iter().collect())?
        .fill(&observation.trials, observables())?;
    if !problem.conditions.is_empty() {
        let conditions = Matrix::from_rows(problem.conditions.len(), &observation.conditions);
        Group::new(&mut file, "constant_data", trials.into_iter().collect())?
            .fill(&conditions, vectors(&problem.conditions))?;
    }
    Ok(file)
}

/// A name, whether it is a vector, and its columns.
type Variable<'a> = (&'a str, bool, Range<usize>);

/// Joins `name[1]`, `name[2]` and so on.
fn vectors(names: &[String]) -> impl Iterator<Item = Variable<'_>> {
    fn stem(name: &str) -> &str {
        name.split('[').next().unwrap_or_default()
    }
    names.chunk_by(|a, b| stem(a) == stem(b)).scan(0, |first, run| {
        *first += run.len();
        Some((stem(&run[0]), run[0].ends_with(']'), *first - run.len()..*first))
    })
}

struct Group<'a> {
    file: &'a mut NcFileBuilder,
    name: &'static str,
    /// The dimensions that a table's rows run through.
    rows: Vec<DimensionId>,
    taken: HashSet<String>,
}

impl<'a> Group<'a> {
    fn new(file: &'a mut NcFileBuilder, name: &'static str, rows: Vec<(&str, usize)>) -> Built<Self> {
        for (key, value) in
            [("inference_library", "simfer"), ("inference_library_version", env!("CARGO_PKG_VERSION"))]
        {
            file.add_group_attribute(name, key, NcAttrValue::Chars(value.to_owned()))?;
        }
        let mut group =
            Self { file, name, rows: Vec::new(), taken: ["chain", "draw"].map(str::to_owned).into() };
        for (dimension, size) in rows {
            group.taken.insert(dimension.to_owned());
            let dimension = group.dimension(dimension, 0..size)?;
            group.rows.push(dimension);
        }
        Ok(group)
    }

    fn dimension(&mut self, name: &str, coordinates: Range<usize>) -> Built<DimensionId> {
        let path = format!("{}/{name}", self.name);
        let dimension = self.file.add_dimension_path(&path, coordinates.len() as u64)?;
        let variable = self.file.add_variable_path::<i64>(path, &[dimension])?;
        self.file.write_variable(variable, &coordinates.map(|value| value as i64).collect::<Vec<_>>())?;
        Ok(dimension)
    }

    /// An output may have any name, and NetCDF takes fewer.
    fn claim(&mut self, wanted: &str) -> String {
        let mut name: String =
            wanted.chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        while name.is_empty() || !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    fn fill<'b>(mut self, table: &Matrix, variables: impl Iterator<Item = Variable<'b>>) -> Built<()> {
        for (name, is_vector, columns) in variables {
            let (name, mut dimensions) = (self.claim(name), self.rows.clone());
            if is_vector {
                // From 1, so that ArviZ's labels are those of posterior.csv.
                let dimension = self.claim(&format!("{name}_dim_0"));
                dimensions.push(self.dimension(&dimension, 1..columns.len() + 1)?);
            }
            let variable =
                self.file.add_variable_path::<f64>(format!("{}/{name}", self.name), &dimensions)?;
            self.file.write_variable(
                variable,
                &table.rows().flat_map(|row| &row[columns.clone()]).copied().collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }
}
