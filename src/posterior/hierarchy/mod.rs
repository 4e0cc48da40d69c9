//! The sampler of a hierarchy, whose cost is linear in the number of groups.
//!
//! SMC would need more particles and more stages with each group. Here a fixed number of chains are annealed, in as many
//! stages as one group needs, and each evaluation of the likelihood moves every group.

mod evidence;
mod gibbs;
mod link;
mod sites;
mod steps;
mod structure;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::Posterior;
use crate::base::error::{Error, Result};
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};
use crate::posterior::sampler::{self, Chains, Demand, GROUP, Kernel, LogEvidence};
use gibbs::{Chain, Gibbs, thetas_of};
use structure::Structure;

const CHAINS: usize = 2 * GROUP;
/// The factor by which the power rises in a stage, and the least power that annealing begins at.
const RISE: f64 = 2.0;
const LEAST_POWER: f64 = 1e-12;
const SWEEPS_IN_STAGE: usize = 4;
/// Further stages at each power that is asked for, and before the final chains.
const SETTLING: usize = 2;
const WARM_UP: usize = 6;
/// While annealing, a state is left behind if it is this many nats, and three interquartile ranges, below the others.
const LEFT_BEHIND: f64 = 10.0;
const DEMAND: Demand = Demand::WellMixed { widest_thinning: 32 };

#[derive(Clone)]
pub struct GibbsChains {
    chains: Vec<Chain>,
    /// Their θ after each sweep of the last stage, the latest first.
    pub recent: Matrix,
    power: f64,
    seed: Seed,
    stages: usize,
}

fn evaluated(structure: &Structure, thetas: &Matrix) -> Vec<Chain> {
    let of_group = |first: usize| {
        let own = thetas.select(first..first + GROUP);
        let cells = structure.evaluate(&own);
        own.rows()
            .zip(cells.rows())
            .map(|(theta, cells)| Chain { theta: theta.to_vec(), cells: cells.to_vec() })
            .collect::<Vec<_>>()
    };
    (0..thetas.height()).into_par_iter().step_by(GROUP).flat_map_iter(of_group).collect()
}

/// For each of these tempered log likelihoods that is left behind, its place and that of one which is not.
fn replacements(logs: &[f64], rng: &mut Rng) -> Vec<(usize, usize)> {
    let Some([_, low, _, high, _]) = stats::band(logs.iter().copied()) else { return Vec::new() };
    let (kept, left): (Vec<usize>, Vec<usize>) =
        (0..logs.len()).partition(|chain| logs[*chain] >= low - LEFT_BEHIND - 3.0 * (high - low));
    left.into_iter().filter_map(|chain| Some((chain, *kept.choose(rng)?))).collect()
}

impl GibbsChains {
    pub fn from_prior(posterior: &Posterior, seed: Seed) -> Self {
        let draws: Vec<Vec<f64>> = (0..CHAINS)
            .into_par_iter()
            .map(|chain| posterior.joint.draw(&mut seed.child("prior", chain).rng()))
            .collect();
        let recent = Matrix::from_rows(posterior.joint.width(), draws);
        Self { chains: evaluated(&Structure::new(posterior), &recent), recent, power: 0.0, seed, stages: 0 }
    }

    pub fn log_likelihoods(&self) -> Vec<f64> {
        self.chains.iter().map(|chain| chain.cells.iter().sum()).collect()
    }

    /// The power at which a typical cell's likelihood begins to matter.
    fn first_power(&self) -> f64 {
        let spread = |cell: usize| {
            stats::band(self.chains.iter().map(|chain| chain.cells[cell])).map(|band| band[3] - band[1])
        };
        let spreads = stats::band((0..self.chains[0].cells.len()).filter_map(spread));
        spreads.map_or(1.0, |band| band[3].recip()).max(LEAST_POWER)
    }

    pub fn temper(&mut self, posterior: &Posterior, goal: f64, stop: &Stop) -> Result<()> {
        let structure = Structure::new(posterior);
        while self.power < goal {
            self.power = if self.power == 0.0 { self.first_power() } else { RISE * self.power }.min(goal);
            for _ in 0..if self.power < goal { 1 } else { 1 + SETTLING } {
                self.replace_stragglers(&structure);
                self.stage(&structure, stop)?;
            }
            crate::posterior::sampler::Target::tempered(posterior, self.stages, self.power, goal);
        }
        match self.log_likelihoods().iter().all(|log| log.is_finite()) {
            true => Ok(()),
            false => Err(Error::Inference(
                "the learnt likelihood of some group is zero wherever its prior was sampled".to_owned(),
            )),
        }
    }

    /// A group, or a whole chain, that is caught in a false mode takes the values of another chain.
    fn replace_stragglers(&mut self, structure: &Structure) {
        let mut rng = self.seed.child("stragglers", self.stages).rng();
        for level in &structure.levels {
            let (mut thetas, mut is_changed) = (thetas_of(&self.chains), false);
            let logs = Matrix::from_rows(
                level.real.len(),
                self.chains.iter().map(|chain| structure.by_label(level, &chain.cells)),
            );
            for label in 0..logs.width() {
                for (chain, donor) in replacements(
                    &logs.rows().map(|row| self.power * row[label]).collect::<Vec<_>>(),
                    &mut rng,
                ) {
                    structure.copy_label(level, label, &self.chains[donor].theta, thetas.row_mut(chain));
                    is_changed = true;
                }
            }
            if is_changed {
                self.chains = evaluated(structure, &thetas);
            }
        }
        let is_admitted = |chain: &Chain| structure.joint.log_density(&chain.theta).is_finite();
        let height = |chain: &Chain| {
            if is_admitted(chain) { self.power * chain.cells.iter().sum::<f64>() } else { f64::NEG_INFINITY }
        };
        for (chain, donor) in replacements(&self.chains.iter().map(height).collect::<Vec<_>>(), &mut rng) {
            self.chains[chain] = self.chains[donor].clone();
        }
    }

    fn kernel<'a>(&self, structure: &'a Structure<'a>) -> Gibbs<'a> {
        Gibbs::new(
            structure,
            &thetas_of(&self.chains),
            &self.recent,
            self.power,
            &mut self.seed.child("fit", self.stages).rng(),
        )
    }

    /// Fits a kernel to the chains, and moves them by it.
    fn stage<'a>(&mut self, structure: &'a Structure<'a>, stop: &Stop) -> Result<Gibbs<'a>> {
        let (kernel, mut states) = (self.kernel(structure), Vec::new());
        for sweep in self.stages * SWEEPS_IN_STAGE..(self.stages + 1) * SWEEPS_IN_STAGE {
            stop.check()?;
            self.chains.par_chunks_mut(GROUP).enumerate().for_each(|(group, chains)| {
                kernel.advance(
                    chains,
                    sweep..sweep + 1,
                    &mut self.seed.child("sweep", sweep).child("group", group).rng(),
                );
            });
            states.push(thetas_of(&self.chains));
        }
        self.recent = Matrix::from_rows(self.recent.width(), states.iter().rev().flat_map(Matrix::rows));
        self.stages += 1;
        Ok(kernel)
    }

    /// The inputs of trials from all over the data, with each group's values drawn afresh from its approximation.
    pub fn propose(&self, posterior: &Posterior, count: usize) -> Vec<Vec<f64>> {
        let (structure, joint) = (Structure::new(posterior), &posterior.joint);
        let (kernel, in_batch) = (self.kernel(&structure), joint.groups().count().div_ceil(4));
        let batch = |index: usize| {
            let (mut rng, known) =
                (self.seed.child("proposals", index).rng(), self.recent.row(index % self.recent.height()));
            let mut fresh = known.to_vec();
            for (position, level) in structure.levels.iter().enumerate() {
                for (columns, normal) in
                    level.real.iter().zip(kernel.conditionals(position, known).unwrap_or_default())
                {
                    let scores: Vec<f64> = columns.iter().map(|_| rng.sample(StandardNormal)).collect();
                    link::write(columns, &normal.at(&scores), &mut fresh);
                }
            }
            let inputs = |_| {
                let trial = rng.random_range(0..posterior.observation.trials.height());
                Some(joint.inputs(&fresh, trial))
                    .filter(|inputs| posterior.prior.admits(inputs))
                    .unwrap_or_else(|| joint.inputs(known, trial))
            };
            (0..in_batch.min(count - index * in_batch)).map(inputs).collect::<Vec<_>>()
        };
        (0..count.div_ceil(in_batch)).into_par_iter().flat_map_iter(batch).collect()
    }

    pub fn sample(
        &mut self,
        posterior: &Posterior,
        draws: usize,
        seed: Seed,
        stop: &Stop,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Chains> {
        let structure = Structure::new(posterior);
        let mut kernel = self.stage(&structure, stop)?;
        for _ in 1..WARM_UP {
            kernel = self.stage(&structure, stop)?;
        }
        sampler::run_chains(&kernel, &self.chains, draws, DEMAND, seed, stop, progress)
    }

    /// Under the prior before any constraint has cut it.
    pub fn log_evidence(&self, posterior: &Posterior, seed: Seed) -> LogEvidence {
        evidence::estimate(&self.kernel(&Structure::new(posterior)), self.recent.row(0), seed)
    }
}
