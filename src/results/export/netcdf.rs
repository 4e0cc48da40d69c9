//! posterior.nc: NetCDF-4 in the groups that ArviZ reads.

use std::path::Path;

use netcdf_writer::{NcAttrValue, NcFileBuilder, NcWriteFormat, NcWriteOptions};

use super::netcdf_group::{Built, NetcdfGroup, values};
use crate::base::error::Result;
use crate::base::files;
use crate::base::math::matrix::Matrix;
use crate::problem::{Coordinates, Domain, Groups, Joint, Problem, Side};
use crate::results::analysis::Results;
use crate::results::prediction::{DrawSelection, Predicted, PredictedSeries};
use crate::store::NETCDF;

pub fn write_netcdf(folder: &Path, results: &Results) -> Result<()> {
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
                results.problem,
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
) -> Result<()> {
    write(folder, || {
        let mut file = NcFileBuilder::new();
        let draws = Matrix::from_rows(
            joint.quantities().len(),
            thetas.rows().map(|theta| joint.with_derived(theta.to_vec())),
        );
        add_draws(&mut file, "posterior", joint, &draws, 1)?;
        add_predictions(&mut file, &predicted.selection, &Vec::from_iter(&predicted.series), joint.problem)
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
    problem: &Problem,
) -> Built<()> {
    let mut group = NetcdfGroup::new(
        file,
        "predictions",
        shape(selection.chains, selection.rows.len() / selection.chains),
    )?;
    group.reserved.extend(all.iter().map(|series| series.name.clone()));
    // A prediction's dimension has the same name with or without the outputs beside it.
    let (mut all, mut timed) = (all.to_vec(), Vec::new());
    all.sort_by_key(|series| series.is_output);
    for PredictedSeries { name, clean, noisy, .. } in all {
        let (length, own) = (clean.width(), group.claim(name));
        let coordinates = problem.coordinates_of(name, length);
        let positions = group.dimensions_of(&own, &coordinates, length)?;
        group.add_numbers(&own, positions.clone(), clean.values(), &Domain::Real)?;
        if let Some(noisy) = noisy {
            let name = group.claim_new(&format!("{own}_noisy"));
            group.add_numbers(&name, positions, noisy.values(), &Domain::Real)?;
        }
        timed.extend((coordinates.timeline.is_known() && length > 1).then_some((own, coordinates)));
    }
    if timed.is_empty() {
        return Ok(());
    }
    let mut group = NetcdfGroup::new(file, "predictions_constant_data", Vec::new())?;
    for (name, coordinates) in timed {
        let timeline = &coordinates.timeline;
        let times: Vec<f64> = timeline.times.iter().flat_map(|time| vec![*time; timeline.width()]).collect();
        let positions = group.dimensions_of(&name, &coordinates, times.len())?;
        let variable =
            group.file.add_variable_path::<f64>(format!("{}/{name}_time", group.name), &positions)?;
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
        group.reserved.extend(results.observables().map(|(name, _)| name.to_owned()));
        for (name, columns) in results.observables() {
            let (coordinates, name) = (results.coordinates(name, columns.len()), group.claim(name));
            let dimensions = group.dimensions_of(&name, &coordinates, columns.len())?;
            // A gap is NaN, which no integer can hold.
            let is_whole = |table: &Matrix| {
                values(table, columns.clone()).iter().all(|value| value.fract() == 0.0 && value.abs() < 1e15)
            };
            let domain = if is_whole(predictive) && is_whole(table) { Domain::Whole } else { Domain::Real };
            group.add_numbers(&name, dimensions, &values(table, columns), &domain)?;
        }
    }
    let Groups { groupings, cells, of_trials } = &observation.groups;
    let has_places = problem.measurement.outputs.iter().any(|output| output.coordinates.places.is_some());
    if !problem.conditions.is_empty()
        || !groupings.is_empty()
        || !observation.censored.is_empty()
        || has_places
    {
        let mut group = NetcdfGroup::new(&mut file, "constant_data", Vec::from_iter(trials))?;
        group
            .reserved
            .extend(results.observables().map(|(name, _)| name.to_owned()).chain(problem.conditions.clone()));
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
        add_censoring_and_places(&mut group, results)?;
    }
    Ok(file)
}

/// `NAME_censored` is -1 where the observed value is an upper limit, 1 where it is a lower one, and otherwise 0.
fn add_censoring_and_places(group: &mut NetcdfGroup, results: &Results) -> Built<()> {
    let (observation, outputs) = (results.observation, &results.problem.measurement.outputs);
    for (index, output) in outputs.iter().enumerate().filter(|(_, output)| results.is_output(&output.name)) {
        let length = observation.output_lengths[index];
        let mut sides = vec![0.0; observation.trials.height() * length];
        for one in observation.censored.iter().filter(|one| one.output == index) {
            sides[one.trial * length + one.position] = if one.side == Side::Below { -1.0 } else { 1.0 };
        }
        let coordinates = output.coordinates.fitted_to(length);
        let is_censored = sides.iter().any(|side| *side != 0.0);
        if !is_censored && coordinates.places.is_none() {
            continue;
        }
        let dimensions = group.dimensions_of(&output.name, &coordinates, length)?;
        if is_censored {
            let name = group.claim_new(&format!("{}_censored", output.name));
            group.add_numbers(&name, dimensions.clone(), &sides, &Domain::Whole)?;
        }
        let Coordinates { places: Some(places), .. } = coordinates else { continue };
        for (axis, heading) in places.axes.iter().enumerate() {
            let along: Vec<f64> =
                (0..length).map(|at| places.points[at * places.points.len() / length][axis]).collect();
            let name = group.claim_new(&format!("{}_{heading}", output.name));
            let path = format!("{}/{name}", group.name);
            let variable = group.file.add_variable_path::<f64>(path, &dimensions)?;
            group.file.write_variable(variable, &along)?;
        }
    }
    Ok(())
}
