//! The forms that networks may take in a round, and the comparison that chooses one.

use std::sync::OnceLock;

use super::task::Task;
use crate::base::error::Result;
use crate::likelihood::flow::{FlowOptions, FlowTrainer, Parents, SHORTEST_SERIES, Summarised};
use crate::likelihood::held_out::{Pool, Scores, TESTS};
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::replicates::ReplicatesTrainer;
use crate::likelihood::sequence::SequenceTrainer;
use crate::likelihood::{Dataset, Form, Likelihood};
use crate::problem::{Kind, Observation};
use crate::rounds::design::Phase;
use crate::rounds::design::comparison::{Candidate, Comparison, Entry};

/// A shorter output gains too little from sharing a network to repay the comparison.
const SHORTEST_SEQUENCE: usize = 12;
/// For a comparison, a flow has the effort of this many outputs, however many it has. With more outputs than this it is
/// also the dearer form, and has to prove itself.
const FEW_OUTPUTS: usize = 24;
/// The nats by which it must then lead. A smaller lead over a form that is briefly trained is gone once that is trained fully.
const DEAR_FLOW_LEAD: f64 = 0.1;
/// Past this, that effort would train nothing, and the flow's linear part stands for it.
const MOST_WITH_NETWORKS: usize = 200;
const COMPARED: Effort = Effort::new(2, 0.4);

/// Each form's trainer is made when it is first needed.
pub struct Candidates<'a> {
    task: &'a Task<'a>,
    data: &'a Dataset<'a>,
    flow: OnceLock<FlowTrainer<'a>>,
    replicates: OnceLock<Option<ReplicatesTrainer<'a>>>,
    sequence: OnceLock<SequenceTrainer<'a>>,
}

impl<'a> Candidates<'a> {
    pub fn new(task: &'a Task<'a>, data: &'a Dataset<'a>) -> Self {
        Self { task, data, flow: OnceLock::new(), replicates: OnceLock::new(), sequence: OnceLock::new() }
    }

    fn flow(&self) -> Result<&FlowTrainer<'a>> {
        if let Some(trainer) = self.flow.get() {
            return Ok(trainer);
        }
        let trainer = FlowTrainer::new(self.data, self.task.observation, Summarised::Declared)?;
        Ok(self.flow.get_or_init(|| trainer))
    }

    fn replicates(&self) -> Result<Option<&ReplicatesTrainer<'a>>> {
        let outline = &self.flow()?.outline;
        Ok(self.replicates.get_or_init(|| ReplicatesTrainer::new(self.data, outline)).as_ref())
    }

    /// The number of observed values of each output that has a kind which passes the test.
    fn lengths(&self, test: fn(Option<Kind>) -> bool) -> Vec<usize> {
        let (observation, lacking) = (self.task.observation, self.task.observation.lacking());
        let chosen = self
            .data
            .measurement
            .observables
            .iter()
            .zip(observation.columns())
            .filter(|(one, _)| test(one.kind));
        chosen.map(|(_, columns)| columns.filter(|column| !lacking[*column]).count()).collect()
    }

    /// The values that a flow would model.
    fn width(&self) -> Result<usize> {
        Ok(self.flow()?.outline.omissions.iter().filter(|omission| omission.is_none()).count())
    }

    fn has_declared_summaries(&self) -> bool {
        !self.lengths(|kind| kind == Some(Kind::Series)).is_empty()
    }

    fn is_allowed(&self, candidate: Candidate) -> bool {
        let settings = &self.task.context.plan.settings;
        let wants_flow = settings.architecture.is_some() || self.has_declared_summaries();
        let form = settings.likelihood.or(wants_flow.then_some(Form::Flow));
        match candidate {
            Candidate::Flow => form != Some(Form::Sequence) && !self.has_declared_summaries(),
            Candidate::Summaries => form != Some(Form::Sequence),
            Candidate::Sequence | Candidate::Replicates => form != Some(Form::Flow),
        }
    }

    /// In order of preference.
    fn entrants(&self) -> Result<Vec<Candidate>> {
        let longest = |test| self.lengths(test).into_iter().max().unwrap_or(0);
        let (is_final, is_declared) = (self.task.round.phase == Phase::Final, self.has_declared_summaries());
        let is_long = longest(|kind| kind != Some(Kind::Ignored)) >= SHORTEST_SEQUENCE;
        // A limit belongs to one position, and these forms have one encoding for all.
        let is_censored = !self.task.observation.censored.is_empty();
        let has_sequence = match self.is_allowed(Candidate::Sequence) {
            _ if is_censored => false,
            true => is_long || !self.is_allowed(Candidate::Flow),
            // To see what the summaries lose.
            false => is_final && is_declared,
        };
        // They are slow to learn, and a guide need not be the best.
        let has_summaries = self.is_allowed(Candidate::Summaries)
            && (is_declared
                || longest(|kind| kind.is_none()) >= SHORTEST_SERIES && (is_final || !has_sequence));
        let has_replicates = self.is_allowed(Candidate::Replicates)
            && !is_declared
            && !is_censored
            && self.replicates()?.is_some();
        let (flow, sequence) =
            ((Candidate::Flow, self.is_allowed(Candidate::Flow)), (Candidate::Sequence, has_sequence));
        let [first, second] = if self.width()? > FEW_OUTPUTS { [sequence, flow] } else { [flow, sequence] };
        let all =
            [(Candidate::Replicates, has_replicates), first, second, (Candidate::Summaries, has_summaries)];
        Ok(all.into_iter().filter(|(_, enters)| *enters).map(|(candidate, _)| candidate).collect())
    }

    /// Whether an earlier comparison may stand. For the final model it must have had all the tests that a pool can give, and every entrant.
    pub fn may_keep(&self, earlier: &Comparison) -> Result<bool> {
        let has_entered =
            |candidate: &Candidate| earlier.standings.iter().any(|one| one.candidate == *candidate);
        Ok(match self.task.round.phase {
            Phase::Guiding => earlier.winner() != Candidate::Replicates || self.replicates()?.is_some(),
            Phase::Final => {
                let entrants = self.entrants()?;
                earlier.tests >= TESTS
                    && entrants.len() == earlier.standings.len()
                    && entrants.iter().all(has_entered)
            }
        })
    }

    /// Learns from the simulations at these positions a likelihood that serves each trial of `served`.
    pub fn fit(
        &self,
        candidate: Candidate,
        positions: &[usize],
        served: &Observation,
        options: FlowOptions,
    ) -> Result<Box<dyn Likelihood>> {
        let (data, observation) = (self.data, self.task.observation);
        let replicates = if candidate == Candidate::Replicates { self.replicates()? } else { None };
        Ok(match (candidate, replicates) {
            (_, Some(trainer)) => Box::new(trainer.fit(positions, options)?),
            (Candidate::Sequence, _) => Box::new(
                self.sequence
                    .get_or_init(|| SequenceTrainer::new(data, observation))
                    .fit(positions, options)?,
            ),
            (Candidate::Summaries, _) if !self.has_declared_summaries() => Box::new(
                FlowTrainer::new(data, observation, Summarised::EveryLong)?
                    .fit(positions, served, options)?,
            ),
            _ => Box::new(self.flow()?.fit(positions, served, options)?),
        })
    }

    /// Trains each entrant briefly on the simulations at these positions, unless there is only one.
    pub fn compare(&self, positions: &[usize], options: FlowOptions) -> Result<Comparison> {
        let (entrants, none) = (self.entrants()?, self.task.observation.select([]));
        let brief = |candidate: &Candidate| {
            let effort = match (candidate, self.width()?) {
                (Candidate::Flow, width) if width > MOST_WITH_NETWORKS => Effort { members: 0, ..COMPARED },
                (Candidate::Flow, width) => Effort {
                    length: COMPARED.length * (FEW_OUTPUTS as f64 / width as f64).min(1.0),
                    ..COMPARED
                },
                _ => COMPARED,
            };
            let seed = options.seed.child("comparison", 0);
            self.fit(
                *candidate,
                positions,
                &none,
                FlowOptions { effort, parents: Parents::Neighbours, seed, ..options },
            )
        };
        let compared = if entrants.len() > 1 { &entrants[..] } else { &[] };
        let likelihoods: Vec<Box<dyn Likelihood>> = compared.iter().map(brief).collect::<Result<_>>()?;
        let successes = &self.data.successes.groups;
        let rows: Vec<usize> =
            positions.iter().filter_map(|position| successes.binary_search(position).ok()).collect();
        let each: Vec<&dyn Likelihood> = likelihoods.iter().map(|likelihood| &**likelihood).collect();
        let pool = Pool::new(self.data, &rows, &each, options.seed.child("comparison", 1));
        let is_flow_dear = self.width()? > FEW_OUTPUTS;
        let entry = |(index, &candidate): (usize, &Candidate)| {
            let Scores { log_densities, log_posteriors } =
                each.get(index).map(|one| pool.scores(*one)).unwrap_or_default();
            let mut columns: Vec<usize> =
                each.get(index).map(|one| one.layout().modelled_columns().collect()).unwrap_or_default();
            columns.sort_unstable();
            Entry {
                candidate,
                is_allowed: self.is_allowed(candidate),
                least_lead: if candidate == Candidate::Flow && is_flow_dear { DEAR_FLOW_LEAD } else { 0.0 },
                columns,
                log_densities,
                log_posteriors,
            }
        };
        let comparison =
            Comparison::of(&entrants.iter().enumerate().map(entry).collect::<Vec<_>>(), self.data.len());
        Ok(comparison)
    }
}
