//! Chooses a round's form of likelihood among those that apply, and fits it.

mod comparison;
mod held_out;
mod learner;
mod learners;

pub use comparison::{Ranking, Standing};
pub use held_out::HeldOut;
pub use learner::{FitContext, Learnt, Phase};

use super::flow::{FlowOptions, Parents};
use super::nn::ensemble::Effort;
use super::{Form, Likelihood};
use crate::base::error::Result;
use crate::problem::Observation;
use comparison::Scored;
use held_out::{HeldOutScores, TESTS};
use learner::{Learner, Terms};

/// Every form, for one round.
pub struct Learners<'a> {
    context: &'a FitContext<'a>,
    all: Vec<Box<dyn Learner + 'a>>,
}

impl<'a> Learners<'a> {
    pub fn new(context: &'a FitContext<'a>) -> Self {
        Self { context, all: learners::all(context) }
    }

    fn of(&self, form: Form) -> &dyn Learner {
        &**self.all.iter().find(|learner| learner.form() == form).expect("every form has a learner")
    }

    /// The forms that apply, from the one that is preferred.
    fn entrants(&self) -> Result<Vec<(Form, Terms)>> {
        let mut entrants = Vec::new();
        for learner in &self.all {
            entrants.extend(learner.entry()?.map(|terms| (learner.form(), terms)));
        }
        entrants.sort_by_key(|(_, terms)| terms.rank);
        Ok(entrants)
    }

    /// Whether an earlier ranking may stand. For the final model it must have had every entrant, and all of the tests.
    pub fn accept(&self, earlier: &Ranking) -> Result<bool> {
        if !earlier.holds_for(self.context.data.len()) {
            return Ok(false);
        } else if self.context.phase == Phase::Proposal {
            return Ok(self.of(earlier.winner()).entry()?.is_some());
        }
        let entrants = self.entrants()?;
        let has_entered = |(form, _): &(Form, Terms)| earlier.standings.iter().any(|one| one.form == *form);
        Ok(earlier.tests >= TESTS
            && entrants.len() == earlier.standings.len()
            && entrants.iter().all(has_entered))
    }

    /// Trains each entrant briefly on the simulations at these positions, and ranks them on those that they held out.
    pub fn compare(&self, positions: &[usize], options: FlowOptions) -> Result<Ranking> {
        let (FitContext { data, observation, .. }, entrants) = (self.context, self.entrants()?);
        if let [(only, _)] = entrants[..] {
            return Ok(Ranking::unopposed(only, data.len()));
        }
        let (no_trials, seed) = (observation.select([]), options.seed.child("comparison", 0));
        let train = |form: Form, effort: Effort| {
            let options = FlowOptions { effort, parents: Parents::Neighbours, seed, ..options };
            Ok(self.fit(form, positions, &no_trials, options)?.likelihood)
        };
        let brief = |(form, terms): &(Form, Terms)| train(*form, terms.effort);
        let fitted: Vec<Box<dyn Likelihood>> = entrants.iter().map(brief).collect::<Result<_>>()?;
        let likelihoods: Vec<&dyn Likelihood> = fitted.iter().map(AsRef::as_ref).collect();
        let rows: Vec<usize> = positions
            .iter()
            .filter_map(|position| data.successes.origins.binary_search(position).ok())
            .collect();
        let held_out = HeldOut::new(
            data,
            &rows,
            &likelihoods,
            &self.context.explosions(),
            options.seed.child("comparison", 1),
        );
        let score = |((form, terms), likelihood): (&(Form, Terms), &&dyn Likelihood)| {
            let HeldOutScores { log_densities, log_posteriors } = held_out.scores(*likelihood);
            let mut columns: Vec<usize> = likelihood.layout().modelled_columns().collect();
            columns.sort_unstable();
            let is_allowed = self.context.allows(*form);
            Scored {
                form: *form,
                is_allowed,
                least_lead: terms.least_lead,
                columns,
                log_densities,
                log_posteriors,
            }
        };
        let mut scored: Vec<Scored> = entrants.iter().zip(&likelihoods).map(score).collect();
        // The errors of a briefly trained sequence add up over its values, so it is trained in full before summaries replace it.
        if Ranking::of(&scored, data.len()).winner() == Form::Summaries
            && let Some(at) = scored.iter().position(|one| one.form == Form::Sequence && one.is_allowed)
        {
            let full = train(Form::Sequence, Effort::new(entrants[at].1.effort.members, 1.0))?;
            if held_out.is_unseen_by(&*full) {
                scored[at] = score((&entrants[at], &&*full));
            }
        }
        Ok(Ranking::of(&scored, data.len()))
    }

    /// Fits a form that applies, as [`Learner::fit`] does.
    pub fn fit(
        &self,
        form: Form,
        positions: &[usize],
        served: &Observation,
        options: FlowOptions,
    ) -> Result<Learnt> {
        self.of(form).fit(positions, served, options)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::OnceLock;

    use super::*;
    use crate::base::seed::Seed;
    use crate::likelihood::{Forms, TrainedFor, sizes};
    use crate::testing::{self, normal};

    /// The entrants for an output of this length whose values all differ in kind, each with its members.
    fn entrants(length: usize, phase: Phase, forms: &Forms) -> Vec<(Form, usize)> {
        let (problem, mut rng) = (testing::problem(1, length), Seed::new(1).rng());
        let simulations = testing::simulations(300, || {
            let theta = normal(&mut rng);
            (vec![theta], (0..length).map(|at| 5.0 * at as f64 + theta + normal(&mut rng)).collect())
        });
        let data = &testing::dataset(&simulations, &problem);
        let (prior, observation, outline) =
            (&problem.prior, &testing::first_as_observed(data), OnceLock::new());
        let (coverage, is_amortized, nearness) = (TrainedFor::Prior, true, None);
        let context =
            FitContext { data, prior, observation, forms, phase, coverage, is_amortized, nearness, outline };
        let entrants = Learners::new(&context).entrants().unwrap();
        entrants.iter().map(|(form, terms)| (*form, terms.effort.members)).collect()
    }

    #[test]
    fn the_forms_that_enter_change_at_each_size() {
        let (flow, sequence, summaries) = ((Form::Flow, 2), (Form::Sequence, 2), (Form::Summaries, 2));
        for (length, expected) in [
            (sizes::SHORT - 1, &[flow][..]),
            (sizes::SHORT, &[flow, sequence]),
            (sizes::FEW, &[flow, sequence]),
            (sizes::FEW + 1, &[sequence, flow]),
            (sizes::SHORTEST_SERIES - 1, &[sequence, flow]),
            (sizes::SHORTEST_SERIES, &[sequence, flow, summaries]),
            (sizes::MANY, &[sequence, flow, summaries]),
            (sizes::MANY + 1, &[sequence, (Form::Flow, 0), summaries]),
        ] {
            assert_eq!(entrants(length, Phase::Final, &Forms::new(None, None)), expected, "{length}");
        }
    }

    #[test]
    fn the_workflow_and_the_pilot_narrow_the_choice() {
        let forms =
            |forms: Forms| Vec::from_iter(entrants(40, Phase::Proposal, &forms).into_iter().map(|one| one.0));
        assert_eq!(forms(Forms::new(None, None)), [Form::Sequence, Form::Flow]);
        assert_eq!(forms(Forms::new(Some(Form::Flow), None)), [Form::Flow, Form::Summaries]);
        assert_eq!(forms(Forms::new(Some(Form::Sequence), None)), [Form::Sequence]);
        assert_eq!(forms(Forms::new(None, None).emulating(vec![0])), [Form::Emulator]);
    }
}
