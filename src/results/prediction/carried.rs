//! Carries the errors that the data show into gaps, forecasts and unobserved places: first the discrepancy, which is part
//! of a value, and then any correlated noise.

use super::by_row;
use crate::base::math::matrix::Matrix;
use crate::base::seed::{Rng, Seed};
use crate::base::warning::{Note, Warning};
use crate::problem::expression::Inputs;
use crate::problem::noise::{
    Additive, AdditiveAt, Correlogram, DiscrepancyAt, Factored, PreparedData, Transform,
};
use crate::problem::{
    Geometry, Noise, Observation, OutlierLaw, Predictand, PredictandSource, Problem, ValueList,
};

/// What the calibrated model gives for the data, in each row of the predictions.
pub struct Fitted<'a> {
    problem: &'a Problem,
    observation: &'a Observation,
    inputs: Matrix,
    /// A table for each output, before noise.
    outputs: Vec<Matrix>,
}

/// Which error of an output is carried.
#[derive(Clone, Copy, PartialEq)]
enum Carry {
    Discrepancy,
    Noise,
}

/// An observed output, and the predictands that share one of its errors.
struct Sharing {
    output: usize,
    noise: Additive,
    data: PreparedData,
    /// Of the output's values, and then those of the other lists.
    geometry: Geometry,
    /// Each predictand's position, and the place of its first value in that.
    members: Vec<(usize, usize)>,
}

fn row_of(tables: &[Matrix], row: usize) -> Vec<Vec<f64>> {
    tables.iter().map(|table| table.row(row).to_vec()).collect()
}

fn has_error(noise: Option<&Noise>, carry: Carry) -> Option<&Additive> {
    noise?.additive().filter(|noise| {
        if carry == Carry::Noise { noise.is_correlated() } else { noise.discrepancy().is_some() }
    })
}

impl<'a> Fitted<'a> {
    /// `None` unless there is one trial, and an error that could be carried. `outputs` gives their tables.
    pub fn new(
        problem: &'a Problem,
        observation: &'a Observation,
        inputs: &Matrix,
        outputs: impl FnOnce() -> Option<Vec<Matrix>>,
    ) -> Option<Self> {
        let noises = || problem.measurement.outputs.iter().map(|output| output.noise.as_ref());
        let is_carried = [Carry::Discrepancy, Carry::Noise]
            .iter()
            .any(|carry| noises().any(|one| has_error(one, *carry).is_some()));
        (is_carried && observation.trials.height() == 1 && !observation.is_absent()).then_some(())?;
        Some(Self { problem, observation, inputs: inputs.clone(), outputs: outputs()? })
    }

    fn outliers(&self, row: usize) -> Option<OutlierLaw> {
        self.problem.measurement.outliers.as_ref()?.at(self.inputs.row(row))
    }

    /// `clean` has a table for each of the `predictands`, which may be a scenario's.
    fn sharing(&self, predictands: &[Predictand], clean: &[Matrix], carry: Carry) -> Vec<Sharing> {
        let measurement = &self.problem.measurement;
        let of_output = |output: usize| {
            let raw = &measurement.outputs[output];
            let (noise, data) =
                (has_error(raw.noise.as_ref(), carry)?, self.observation.data_of(output, measurement)?);
            let first = Some(ValueList { coordinates: &raw.coordinates, length: data.len() })
                .filter(|list| list.length == self.outputs[output].width())?;
            let (mut lists, mut members) = (vec![first], Vec::new());
            for (position, one) in
                predictands.iter().enumerate().filter(|(position, _)| clean[*position].width() > 0)
            {
                let list = ValueList { coordinates: &one.coordinates, length: clean[position].width() };
                let is_itself = one.name == raw.name
                    && list.length == first.length
                    && one.coordinates.places == raw.coordinates.places
                    && one.coordinates.timeline.fitted_to(list.length).times
                        == raw.coordinates.timeline.fitted_to(list.length).times;
                let (shares, fits) = match carry {
                    Carry::Discrepancy => (one.discrepancy.is_some(), list.lies_beside(first)),
                    Carry::Noise => {
                        let own = has_error(one.noise.as_ref(), carry);
                        (
                            own.is_some(),
                            own.is_some_and(|own| own.ar1.is_some())
                                && noise.ar1.is_some()
                                && list.is_timed_like(first),
                        )
                    }
                };
                if shares && is_itself {
                    members.push((position, 0));
                } else if shares
                    && fits
                    && (one.name == raw.name || one.coordinates.follows.as_ref() == Some(&raw.name))
                {
                    members.push((position, lists.iter().map(|list| list.length).sum()));
                    lists.push(list);
                }
            }
            let has_unseen =
                lists.len() > 1 || data.iter().any(|datum| datum.value.is_nan() || datum.censored.is_some());
            let noise =
                if carry == Carry::Noise { noise.clone().with_discrepancy(None) } else { noise.clone() };
            let sharing = || Sharing {
                output,
                data: Noise::Additive(noise.clone()).prepare(data),
                noise,
                geometry: Geometry::of(&lists),
                members,
            };
            (has_unseen || carry == Carry::Discrepancy).then(sharing)
        };
        (0..measurement.outputs.len()).filter_map(of_output).collect()
    }
}

/// What each prediction with a correlated error owes to the data.
pub fn notes(problem: &Problem, clean: &[Matrix], fitted: Option<&Fitted>) -> Vec<Warning> {
    let (predictands, mut notes) = (problem.predictands(), Vec::new());
    for (carry, error) in [(Carry::Discrepancy, "discrepancy"), (Carry::Noise, "correlated noise")] {
        let sharing = fitted.map(|fitted| fitted.sharing(&predictands, clean, carry)).unwrap_or_default();
        let measurement = fitted.map_or(&problem.measurement, |fitted| &fitted.problem.measurement);
        for (position, one) in predictands.iter().enumerate().skip(problem.measurement.outputs.len()) {
            let is_member = |shared: &&Sharing| shared.members.iter().any(|member| member.0 == position);
            let is_declared = match carry {
                Carry::Discrepancy => one.discrepancy.is_some(),
                Carry::Noise => has_error(one.noise.as_ref(), carry).is_some(),
            };
            let lacking = measurement.outputs.iter().find(|output| {
                one.coordinates.follows.as_ref() == Some(&output.name)
                    && has_error(output.noise.as_ref(), carry).is_some()
            });
            let name = &one.name;
            notes.extend(match (sharing.iter().find(is_member), lacking) {
                (Some(shared), _) => Some(format!(
                    "The {error} of `{name}` is conditioned on the residuals of `{}`.",
                    measurement.outputs[shared.output].name
                )),
                _ if is_declared && fitted.is_some() => Some(format!(
                    "The {error} of `{name}` is drawn afresh. To condition it on the data, name an output in `continues`, and give it \
                     times or places like that output's."
                )),
                _ if is_declared => Some(format!("The {error} of `{name}` is drawn afresh.")),
                (None, Some(output)) if carry == Carry::Discrepancy => Some(format!(
                    "`{name}` lacks the discrepancy of `{}`. Give it a `discrepancy`, and times or places like that output's.",
                    output.name
                )),
                _ => None,
            });
        }
    }
    notes.into_iter().map(|message| Warning::note(Note::Conditioned, message)).collect()
}

/// The last factor of a process, which serves again unless its range is a parameter.
#[derive(Default)]
struct LastFactor(Option<(Correlogram, Factored)>);

impl LastFactor {
    fn of(&mut self, correlogram: Correlogram, geometry: &Geometry) -> Option<&Factored> {
        if self.0.as_ref().is_none_or(|(last, _)| *last != correlogram) {
            self.0 = correlogram.over(geometry).map(|factored| (correlogram, factored));
        }
        self.0.as_ref().map(|(_, factored)| factored)
    }
}

/// A discrepancy over its sd, at each value of a geometry.
struct DrawnProcess {
    correlogram: Correlogram,
    transform: Transform,
    values: Vec<f64>,
}

impl Sharing {
    /// Also adds it to the fitted values, which are those of every output.
    fn draw_discrepancy(
        &self,
        fitted: &Fitted,
        row: usize,
        values: &mut Vec<f64>,
        last: &mut LastFactor,
        rng: &mut Rng,
    ) -> Option<DrawnProcess> {
        let outputs = row_of(&fitted.outputs, row);
        let noise = self
            .noise
            .at(Inputs { theta: fitted.inputs.row(row), seed: 0, outputs: &outputs }, values.len())
            .ok()?;
        let DiscrepancyAt { sd, correlogram } = noise.discrepancy.as_ref()?;
        let prior = last.of(*correlogram, &self.geometry)?;
        let process = noise.discrepancy_given(values, &self.data, fitted.outliers(row), prior, rng)?;
        *values =
            (0..values.len()).map(|at| noise.transform.shift(values[at], sd[at] * process[at])).collect();
        Some(DrawnProcess { correlogram: *correlogram, transform: noise.transform, values: process })
    }
}

/// Adds each predictand's discrepancy to its table, and works out the expressions again. `fitted` gets its own too.
pub fn add_discrepancy(
    problem: &Problem,
    inputs: &Matrix,
    clean: &mut [Matrix],
    fitted: Option<&mut Fitted>,
    seed: Seed,
) {
    let predictands = problem.predictands();
    if predictands.iter().all(|one| one.discrepancy.is_none()) {
        return;
    }
    let (given, tables) = (fitted.as_deref(), &*clean);
    let sharing =
        given.map(|fitted| fitted.sharing(&predictands, tables, Carry::Discrepancy)).unwrap_or_default();
    let alone = |(one, table): (&Predictand, &Matrix)| {
        let length = if one.discrepancy.is_some() { table.width() } else { 0 };
        Geometry::of(&[ValueList { coordinates: &one.coordinates, length }])
    };
    let own_geometries: Vec<Geometry> = predictands.iter().zip(tables).map(alone).collect();
    let of_row = |factors: &mut Vec<LastFactor>, row: usize| {
        let (seed, theta, before) = (seed.child("discrepancy", row), inputs.row(row), row_of(tables, row));
        let (own_factors, shared_factors) = factors.split_at_mut(predictands.len());
        let mut outputs = given.map(|fitted| row_of(&fitted.outputs, row)).unwrap_or_default();
        let draw = |(shared, last): (&Sharing, &mut LastFactor)| {
            shared.draw_discrepancy(
                given?,
                row,
                &mut outputs[shared.output],
                last,
                &mut seed.child("of output", shared.output).rng(),
            )
        };
        let processes: Vec<Option<DrawnProcess>> = sharing.iter().zip(shared_factors).map(draw).collect();
        let (mut after, at): (Vec<Vec<f64>>, _) = (Vec::new(), Inputs { theta, seed: 0, outputs: &before });
        for (position, (one, values)) in predictands.iter().zip(&before).enumerate() {
            let mut shifted = || {
                let DiscrepancyAt { sd, correlogram } =
                    one.discrepancy.as_ref()?.at(at, values.len()).ok()?;
                let shared = sharing.iter().zip(&processes).find_map(|(shared, drawn)| {
                    let (_, first) = shared.members.iter().find(|member| member.0 == position)?;
                    Some((drawn.as_ref()?, *first))
                });
                let own =
                    one.noise.as_ref().and_then(Noise::additive).and_then(|noise| noise.transform(at).ok());
                let transform =
                    own.or(shared.map(|(drawn, _)| drawn.transform)).unwrap_or(Transform::Identity);
                let process = match shared.filter(|(drawn, _)| drawn.correlogram == correlogram) {
                    Some((drawn, first)) => drawn.values[first..].to_vec(),
                    None => own_factors[position]
                        .of(correlogram, &own_geometries[position])?
                        .draw(&mut seed.child(&one.name, 0).rng()),
                };
                Some((0..values.len()).map(|at| transform.shift(values[at], sd[at] * process[at])).collect())
            };
            let is_derived = matches!(one.source, PredictandSource::Expression(_))
                && one.operands(position).iter().all(|operand| !before[*operand].is_empty());
            let changed = match one.discrepancy {
                _ if is_derived => {
                    one.evaluate(theta, &after, &[]).ok().filter(|own| own.len() == values.len())
                }
                Some(_) if !values.is_empty() => shifted(),
                _ => Some(values.clone()),
            };
            after.push(changed.unwrap_or_else(|| vec![f64::NAN; values.len()]));
        }
        [after, outputs].concat()
    };
    let factors = || Vec::from_iter((0..predictands.len() + sharing.len()).map(|_| LastFactor::default()));
    let of_data = given.into_iter().flat_map(|fitted| &fitted.outputs);
    let widths: Vec<usize> = tables.iter().chain(of_data).map(Matrix::width).collect();
    let shifted = by_row::tables(inputs.height(), &widths, factors, of_row);
    let of_data = fitted.into_iter().flat_map(|fitted| &mut fitted.outputs);
    clean.iter_mut().chain(of_data).zip(shifted).for_each(|(table, shifted)| *table = shifted);
}

/// Draws the correlated noise of the values that were not observed, given the residuals of those that were.
pub struct CarriedNoise<'a> {
    fitted: &'a Fitted<'a>,
    sharing: Vec<Sharing>,
    /// For each of those, whether each value of its geometry lies at the time of one that was observed.
    is_observed: Vec<Vec<bool>>,
}

impl<'a> CarriedNoise<'a> {
    pub fn new(fitted: &'a Fitted<'a>, predictands: &[Predictand], clean: &[Matrix]) -> Self {
        let sharing = fitted.sharing(predictands, clean, Carry::Noise);
        let of_values = |Sharing { data, geometry, .. }: &Sharing| {
            let is_exact = |twin: usize| {
                data.data.values.get(twin).is_some_and(|one| !one.value.is_nan() && one.censored.is_none())
            };
            geometry.steps.twins().into_iter().map(is_exact).collect()
        };
        Self { fitted, is_observed: sharing.iter().map(of_values).collect(), sharing }
    }

    /// For each of so many predictands, the normal score of each value's noise. NaN or none where it is to be drawn afresh,
    /// as for a new measurement of an observed value.
    pub fn scores(&self, row: usize, predictands: usize, seed: Seed) -> Vec<Vec<f64>> {
        let mut all = vec![Vec::new(); predictands];
        for (shared, is_observed) in self.sharing.iter().zip(&self.is_observed) {
            let (outputs, mut rng) =
                (row_of(&self.fitted.outputs, row), seed.child("carried", shared.output).rng());
            let (inputs, clean) = (
                Inputs { theta: self.fitted.inputs.row(row), seed: 0, outputs: &outputs },
                &outputs[shared.output],
            );
            let noise = shared.noise.at(inputs, clean.len()).ok();
            let given = |noise| {
                AdditiveAt::scores_given(
                    noise,
                    clean,
                    &shared.data,
                    self.fitted.outliers(row),
                    &shared.geometry,
                    &mut rng,
                )
            };
            let Some(scores) = noise.as_ref().and_then(given) else { continue };
            let unseen = |(score, is_observed): (&f64, &bool)| if *is_observed { f64::NAN } else { *score };
            for &(position, first) in &shared.members {
                all[position] = scores[first..].iter().zip(&is_observed[first..]).map(unseen).collect();
            }
        }
        all
    }
}
