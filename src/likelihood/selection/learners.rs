//! The learner of each form.

use std::cell::OnceCell;

use super::learner::{FitContext, Learner, Learnt, Phase, Terms};
use crate::base::error::Result;
use crate::likelihood::emulator::{Emulator, EmulatorFit, EmulatorOptions};
use crate::likelihood::flow::{FlowLikelihood, FlowOptions, Outline, Parents, Summarised};
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::replicates::ReplicatesTrainer;
use crate::likelihood::sequence::SequenceTrainer;
use crate::likelihood::{Form, Region, sizes};
use crate::problem::{Kind, Observation};

/// A smaller lead over a form that is briefly trained is gone once that is trained fully.
const LEAST_LEAD: f64 = 0.1;
/// A sequence's networks see so many rows that fewer members do, and each costs time in every evaluation.
const MOST_IN_SEQUENCE: usize = 4;
/// Its errors add up over its values, so a shorter training would not even find the posterior.
const SHORTEST_FOR_SEQUENCE: f64 = 0.4;

pub fn all<'a>(context: &'a FitContext<'a>) -> Vec<Box<dyn Learner + 'a>> {
    vec![
        Box::new(EmulatorLearner(context)),
        Box::new(ReplicatesLearner { context, trainer: OnceCell::new() }),
        Box::new(FlowLearner(context)),
        Box::new(SequenceLearner { context, trainer: OnceCell::new() }),
        Box::new(SummariesLearner(context)),
    ]
}

struct EmulatorLearner<'a>(&'a FitContext<'a>);

impl Learner for EmulatorLearner<'_> {
    fn form(&self) -> Form {
        Form::Emulator
    }

    fn entry(&self) -> Result<Option<Terms>> {
        Ok(self.0.allows(Form::Emulator).then(|| Terms::of_rank(0)))
    }

    /// It chooses for itself which of the runs to use.
    fn fit(&self, _: &[usize], _: &Observation, options: FlowOptions) -> Result<Learnt> {
        let FitContext { data, prior, observation, forms, phase, coverage, is_amortized, nearness, .. } =
            *self.0;
        let inputs = forms.emulated_inputs();
        // The cost is cubic in the runs.
        let most_runs = if phase == Phase::Final { 1200 } else { 500 }.max(3 * inputs.len());
        let own = EmulatorOptions { nearness, inputs, prior, coverage, most_runs, stop: options.stop };
        let EmulatorFit { emulator, covers } = Emulator::fit(data, &observation.distinct_trials(), own)?;
        (options.progress)(1, 1);
        let mut region = Region::of(data, &covers).bounded_only_in(inputs);
        region.is_truncated = !is_amortized;
        Ok(Learnt { likelihood: Box::new(emulator), region })
    }
}

struct FlowLearner<'a>(&'a FitContext<'a>);

impl FlowLearner<'_> {
    /// The number of values that it would model.
    fn width(&self) -> Result<usize> {
        Ok(self.0.outline()?.omissions.iter().filter(|omission| omission.is_none()).count())
    }
}

impl Learner for FlowLearner<'_> {
    fn form(&self) -> Form {
        Form::Flow
    }

    fn entry(&self) -> Result<Option<Terms>> {
        if !self.0.allows(Form::Flow) || self.0.has_declared_summaries() || self.0.is_too_large_for_flow() {
            return Ok(None);
        }
        let (width, usual) = (self.width()?, Terms::of_rank(2));
        if width <= sizes::FEW {
            return Ok(Some(usual));
        }
        // Its training in all is capped at that of a few values, which among many would teach the networks nothing.
        let length = usual.effort.length * (sizes::FEW as f64 / width as f64);
        let effort = match width > sizes::MANY {
            true => Effort { members: 0, ..usual.effort },
            false => Effort { length, ..usual.effort },
        };
        Ok(Some(Terms { rank: 4, least_lead: LEAST_LEAD, effort }))
    }

    fn fit(&self, positions: &[usize], served: &Observation, options: FlowOptions) -> Result<Learnt> {
        let FitContext { data, observation, .. } = *self.0;
        // Such a flow cannot read every earlier value. With only its neighbours it is biased, and would lose to a sequence
        // that it beats in the last round.
        let needs_test = (sizes::SHORT..=sizes::FEW).contains(&self.width()?);
        let options = if needs_test { FlowOptions { parents: Parents::Tested, ..options } } else { options };
        let flow = FlowLikelihood::fit(data, positions, self.0.outline()?, observation, served, options)?;
        Ok(self.0.learnt(flow, positions))
    }
}

struct SummariesLearner<'a>(&'a FitContext<'a>);

impl Learner for SummariesLearner<'_> {
    fn form(&self) -> Form {
        Form::Summaries
    }

    fn entry(&self) -> Result<Option<Terms>> {
        let context = self.0;
        // The data would be cut at their limit everywhere, and the simulations only where the data happen to be.
        let has_series =
            context.longest(|kind| kind.is_none()) >= Some(sizes::SHORTEST_SERIES) && !context.is_censored();
        // No single value could then be found to be an outlier.
        let has_series = has_series && context.data.measurement.outliers.is_none();
        // They are slow to learn, and the model of a proposal round need not be the best.
        let is_worthwhile = context.phase == Phase::Final || !context.allows(Form::Sequence);
        let applies = context.has_declared_summaries() || has_series && is_worthwhile;
        let least_lead = if context.allows(Form::Sequence) { LEAST_LEAD } else { 0.0 };
        Ok((applies && context.allows(Form::Summaries)).then(|| Terms { least_lead, ..Terms::of_rank(5) }))
    }

    fn fit(&self, positions: &[usize], served: &Observation, options: FlowOptions) -> Result<Learnt> {
        let FitContext { data, observation, .. } = *self.0;
        let outline = match self.0.has_declared_summaries() {
            true => self.0.outline()?,
            false => &Outline::of(data, observation, Summarised::EveryLong)?,
        };
        let flow = FlowLikelihood::fit(data, positions, outline, observation, served, options)?;
        Ok(self.0.learnt(flow, positions))
    }
}

struct SequenceLearner<'a> {
    context: &'a FitContext<'a>,
    trainer: OnceCell<SequenceTrainer<'a>>,
}

impl Learner for SequenceLearner<'_> {
    fn form(&self) -> Form {
        Form::Sequence
    }

    fn entry(&self) -> Result<Option<Terms>> {
        let context = self.context;
        let applies = if context.allows(Form::Sequence) {
            let is_long = context.longest(|kind| kind != Some(Kind::Ignored)) >= Some(sizes::SHORT);
            if !is_long && !context.is_censored() && context.has_correlated_series() {
                return Ok(Some(Terms::of_rank(1)));
            }
            is_long || !context.allows(Form::Flow)
        } else {
            // It cannot win, but shows what the user's summaries lose.
            context.phase == Phase::Final
                && context.has_declared_summaries()
                && !context.is_censored()
                && context.allows(Form::Summaries)
        };
        Ok(applies.then(|| Terms::of_rank(3)))
    }

    fn fit(&self, positions: &[usize], _: &Observation, options: FlowOptions) -> Result<Learnt> {
        let FitContext { data, observation, .. } = *self.context;
        let members = options.effort.members.min(MOST_IN_SEQUENCE);
        let length = options.effort.length.max(SHORTEST_FOR_SEQUENCE);
        let options = FlowOptions { effort: Effort { members, length, ..options.effort }, ..options };
        let trainer =
            self.trainer.get_or_init(|| SequenceTrainer::new(data, observation, self.context.explosions()));
        Ok(self.context.learnt(trainer.fit(positions, options)?, positions))
    }
}

struct ReplicatesLearner<'a> {
    context: &'a FitContext<'a>,
    trainer: OnceCell<Option<ReplicatesTrainer<'a>>>,
}

impl<'a> ReplicatesLearner<'a> {
    /// `None` if the columns of x are no replicates.
    fn trainer(&self) -> Result<Option<&ReplicatesTrainer<'a>>> {
        let outline = self.context.outline()?;
        Ok(self.trainer.get_or_init(|| ReplicatesTrainer::new(self.context.data, outline)).as_ref())
    }
}

impl Learner for ReplicatesLearner<'_> {
    fn form(&self) -> Form {
        Form::Replicates
    }

    fn entry(&self) -> Result<Option<Terms>> {
        let context = self.context;
        let may_apply = context.allows(Form::Replicates)
            && !context.has_declared_summaries()
            && !context.is_censored()
            && !context.is_too_large_for_flow();
        Ok((may_apply && self.trainer()?.is_some()).then(|| Terms::of_rank(0)))
    }

    fn fit(&self, positions: &[usize], _: &Observation, options: FlowOptions) -> Result<Learnt> {
        let trainer = self.trainer()?.expect("only a form that has entered is fitted");
        Ok(self.context.learnt(trainer.fit(positions, options)?, positions))
    }
}
