//! The few values or trials that the rest of the data make unlikely, and whose removal would move the posterior.
//!
//! They are left out together, since each can hide the others by drawing the fit, or the noise's size, towards itself.

use super::rarity::{self, Rarity};
use super::trials::{self, TrialValue};
use super::{CheckResult, NormalScores};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::pareto::SmoothedWeights;
use crate::base::math::stats;
use crate::base::seed::{Seed, scatter};
use crate::base::warning::Code;
use crate::posterior::{Posterior, Sample};
use crate::problem::{DataUnit, Joint, Observation, name_ranges};

/// Values that are looked at, and the scores of those over all draws.
const MOST_VALUES: usize = 20_000;
const MOST_SCORES: usize = 8000;
const FEWEST_DRAWS: usize = 8;
const MOST_DRAWS: usize = 128;
/// Draws that are weighed, or made afresh.
const WEIGHED: usize = 1024;
const PARTICLES: usize = 256;
/// A group is worth leaving out on this much evidence, and is named on that.
const SUSPECTED: Rarity = Rarity { alone: 0.1, together: 0.02, far_out: 2.8 };
const CONFIRMED: Rarity = Rarity { alone: 0.004, together: 1e-3, far_out: 3.0 };
/// It has at most this share of the units, or a few, and never more than the most.
const LARGEST_SHARE: f64 = 0.2;
const FEW: usize = 2;
const MOST_IN_GROUP: usize = 100;
const MOST_PASSES: usize = 3;
/// Fewer values than this have no typical size of their own.
const FEWEST_FOR_SCALE: usize = 8;
/// The shift of a mean that matters, in posterior sd. A change of the sd counts by its logarithm, times this factor.
const MOST_SHIFT: f64 = 0.5;
const WORTH_OF_WIDTH: f64 = 1.5;

pub struct Influence<'a> {
    pub posterior: &'a Posterior<'a>,
    /// Its draws.
    pub thetas: &'a Matrix,
    pub seed: Seed,
    pub stop: &'a Stop,
}

/// A value's normal score across some draws.
#[derive(Clone, Copy)]
struct Spread {
    value: TrialValue,
    mean: f64,
    variance: f64,
}

/// The posterior without a group.
struct Without {
    thetas: Matrix,
    /// If not, the draws are only a part of the way there.
    is_reached: bool,
}

/// How far one parameter's posterior moves.
struct Movement {
    name: String,
    /// The mean and sd with the group, and without it.
    moments: [[f64; 2]; 2],
    size: f64,
}

impl Influence<'_> {
    /// `None` where a value's density given the others is not known, as for a single trial of a random program.
    pub fn check(&self) -> Result<Option<CheckResult>> {
        let Posterior { surrogate, observation, .. } = self.posterior;
        if observation.is_absent() || !self.has_trials() && surrogate.likelihood.emulation().is_none() {
            return Ok(None);
        }
        let mut group = self.unlikely(self.thetas, &[], SUSPECTED)?;
        let (mut size, mut message) = (0.0, String::new());
        for pass in 1..=MOST_PASSES {
            if group.is_empty() {
                break;
            }
            let without = self.without(&group, pass)?;
            let confirmed = self.unlikely(&without.thetas, &group, CONFIRMED)?;
            let is_same = self.units(&confirmed) == self.units(&group);
            if let Some(movement) =
                self.movement(&without).filter(|_| is_same || pass == MOST_PASSES && !confirmed.is_empty())
            {
                (size, message) = (movement.size, self.describe(&group, &movement, &without));
                break;
            }
            group = confirmed;
        }
        let measure =
            "shift of the posterior, in its sd, without the values or trials that the others make unlikely";
        Ok(Some(CheckResult::new(Code::Influential, measure, size, MOST_SHIFT, message)))
    }

    fn has_trials(&self) -> bool {
        self.posterior.observation.trials.height() > 1
    }

    fn unit(&self, TrialValue { trial, column }: TrialValue) -> DataUnit {
        DataUnit { trial, column: (!self.has_trials()).then_some(column) }
    }

    /// In order, and each once.
    fn units(&self, values: &[TrialValue]) -> Vec<DataUnit> {
        let mut units: Vec<DataUnit> = values.iter().map(|value| self.unit(*value)).collect();
        units.sort_unstable();
        units.dedup();
        units
    }

    fn spreads(&self, observation: &Observation, thetas: &Matrix) -> Result<Vec<Spread>> {
        let joint = Joint::new(self.posterior.joint.problem, observation);
        let Some(scores) = NormalScores::new(&*self.posterior.surrogate.likelihood, &joint, MOST_VALUES)
        else {
            return Ok(Vec::new());
        };
        let draws = (MOST_SCORES / observation.trials.values().len()).clamp(FEWEST_DRAWS, MOST_DRAWS);
        let (tables, mut spreads) = (scores.at(&thetas.select(0..draws.min(thetas.height())))?, Vec::new());
        for (row, &trial) in scores.trials.iter().enumerate() {
            for column in 0..observation.trials.width() {
                let z: Vec<f64> = tables.iter().map(|table| table.row(row)[column]).collect();
                spreads.push(Spread {
                    value: TrialValue { trial, column },
                    mean: stats::mean(&z),
                    variance: stats::variance(&z),
                });
            }
        }
        spreads.retain(|spread| !spread.mean.is_nan());
        Ok(spreads)
    }

    /// The values that chance does not explain, the furthest first. `thetas` are of the posterior without `left_out`.
    fn unlikely(&self, thetas: &Matrix, left_out: &[TrialValue], rarity: Rarity) -> Result<Vec<TrialValue>> {
        let (observation, units) = (self.posterior.observation, self.units(left_out));
        // A value's score may rest on its neighbours, so each that is left out is put back alone.
        let mut spreads =
            self.spreads(&observation.without(if self.has_trials() { &[] } else { &units }), thetas)?;
        for unit in units.iter().filter(|_| !self.has_trials()) {
            let others: Vec<DataUnit> = units.iter().copied().filter(|other| other != unit).collect();
            let all = self.spreads(&observation.without(&others), thetas)?;
            spreads.extend(all.into_iter().find(|spread| self.unit(spread.value) == *unit));
        }
        spreads.sort_by_key(|spread| spread.value);
        let scales = self.scales(&spreads, left_out.is_empty());
        // The variance of a score across a posterior that has seen the value is its leverage.
        let size = |Spread { value, mean, variance }: &Spread| {
            let own =
                if units.contains(&self.unit(*value)) { 1.0 + variance } else { 1.0 - variance.min(0.9) };
            (*value, mean.abs() / own.sqrt() / scales[value.column])
        };
        let mut sized: Vec<(TrialValue, f64)> = spreads.iter().map(size).collect();
        sized.sort_by(|a, b| b.1.total_cmp(&a.1));
        let all = self.units(&sized.iter().map(|one| one.0).collect::<Vec<_>>()).len();
        let most =
            ((LARGEST_SHARE * all as f64) as usize).clamp(FEW, MOST_IN_GROUP).min(all.saturating_sub(1));
        let count =
            rarity::unexplained(&sized.iter().map(|one| one.1).collect::<Vec<_>>(), sized.len(), rarity);
        Ok(sized.iter().take(count.min(most)).map(|one| one.0).collect())
    }

    /// For each column, the typical size of its output's scores. A noise that is too narrow throughout is another fault.
    /// One that outliers have widened makes the others small, which is only a reason to look.
    fn scales(&self, spreads: &[Spread], may_be_widened: bool) -> Vec<f64> {
        let of_output = |columns: std::ops::Range<usize>| {
            let own = spreads.iter().filter(|spread| columns.contains(&spread.value.column));
            let sizes = stats::sorted(
                &own.map(|spread| (spread.mean.powi(2) + spread.variance).sqrt()).collect::<Vec<_>>(),
            );
            let typical =
                if sizes.len() < FEWEST_FOR_SCALE { 1.0 } else { stats::quantile(&sizes, 0.5) / 0.6745 };
            // The median of a few values is too large by chance as often as not.
            let excess = typical / (1.0 + 1.5 / (sizes.len() as f64).sqrt());
            let is_narrowed = may_be_widened && self.posterior.surrogate.likelihood.emulation().is_some();
            vec![
                if is_narrowed && typical < 1.0 { typical.max(0.05) } else { excess.max(1.0) };
                columns.len()
            ]
        };
        self.posterior.observation.columns().flat_map(of_output).collect()
    }

    /// By weighing the draws where that can be relied on, and otherwise by sampling again.
    fn without(&self, group: &[TrialValue], pass: usize) -> Result<Without> {
        let Posterior { surrogate, observation, joint, .. } = self.posterior;
        let (units, thetas) = (self.units(group), self.thetas.select(0..WEIGHED.min(self.thetas.height())));
        let rest = observation.without(&units);
        let others = Posterior::new(joint.problem, surrogate, &rest)?;
        let logs = match self.has_trials() {
            true => {
                let own = observation.select(units.iter().map(|unit| unit.trial));
                Posterior::new(joint.problem, surrogate, &own)?
                    .log_likelihood_at(&thetas)
                    .iter()
                    .map(|log| -log)
                    .collect()
            }
            false => stats::difference(
                &others.log_likelihood_at(&thetas),
                &self.posterior.log_likelihood_at(&thetas),
            ),
        };
        let smoothed = SmoothedWeights::of(&logs);
        let is_reached =
            smoothed.are_reliable() && stats::effective_size(&smoothed.weights) > 0.1 * logs.len() as f64;
        if is_reached || joint.is_hierarchy() || others.has_very_many_trials() {
            let mut picked: Vec<(usize, usize)> =
                stats::systematic(&smoothed.weights, logs.len(), 0.5).enumerate().collect();
            // So that any first few are a fair sample.
            picked.sort_by_key(|(place, _)| scatter(*place, usize::MAX >> 32));
            return Ok(Without { thetas: thetas.select(picked.iter().map(|one| one.1)), is_reached });
        }
        let mut sample = Sample::from_prior(&others, PARTICLES, self.seed.child("without", pass));
        sample.temper(&others, 1.0, self.stop)?;
        Ok(Without { thetas: sample.thetas(others.prior), is_reached: true })
    }

    /// That of the parameter which moves furthest.
    fn movement(&self, without: &Without) -> Option<Movement> {
        let quantities = self.posterior.joint.quantities();
        let of_column = |column: usize| {
            let [with, other] = [self.thetas, &without.thetas].map(|thetas| thetas.column(column));
            let moments @ [[mean, sd], [other_mean, other_sd]] =
                [with, other].map(|own| [stats::mean(&own), stats::sd(&own)]);
            let of_width = if without.is_reached { WORTH_OF_WIDTH * (sd / other_sd).ln().abs() } else { 0.0 };
            let size = ((mean - other_mean).abs() / sd).max(of_width);
            Some(Movement { name: quantities[column].name.clone(), moments, size })
                .filter(|_| size.is_finite())
        };
        let is_ordered = |column: &usize| quantities[*column].domain.words().is_none();
        let movements: Vec<Movement> =
            (0..self.thetas.width()).filter(is_ordered).filter_map(of_column).collect();
        // The noise's own size always moves, and says less than what the user came for.
        let is_of_model = |movement: &Movement| {
            let source = quantities.iter().find(|one| one.name == movement.name).and_then(|one| one.source);
            movement.size > MOST_SHIFT
                && !source.is_some_and(|input| self.posterior.joint.problem.measurement.noise_uses(input))
        };
        movements
            .into_iter()
            .max_by(|a, b| is_of_model(a).cmp(&is_of_model(b)).then(a.size.total_cmp(&b.size)))
    }

    fn describe(
        &self,
        group: &[TrialValue],
        Movement { name, moments, .. }: &Movement,
        without: &Without,
    ) -> String {
        let Posterior { observation, joint, surrogate, .. } = self.posterior;
        let names = surrogate.likelihood.layout().names(&observation.value_names(&joint.problem.measurement));
        let which = match self.has_trials() {
            true => trials::name(group, observation, &names),
            false => name_ranges(
                &names,
                &self.units(group).iter().filter_map(|unit| unit.column).collect::<Vec<_>>(),
            ),
        };
        let [with, other] =
            moments.map(|[mean, sd]| format!("{} ± {}", stats::resolving(mean, sd), stats::rounded(sd, 2)));
        let shift = (moments[0][0] - moments[1][0]).abs() / moments[0][1];
        let change = match without.is_reached {
            true => format!("would be {other} in place of {with}, a shift of {shift:.1} sd"),
            false => format!("would move from {with} by at least {shift:.1} sd"),
        };
        let (count, share) = (self.units(group).len(), "{share: 0.05}");
        format!(
            "The other data make {count} {} unlikely, and the posterior rests on {}: {which}. Without {1}, `{name}` {change}. \
             Check {1}; if such errors are to be expected, add `outliers: {share}`, which reuses every run.",
            match (self.has_trials(), count) {
                (true, 1) => "trial",
                (true, _) => "trials",
                (false, 1) => "value",
                (false, _) => "values",
            },
            if count == 1 { "it" } else { "them" },
        )
    }
}
