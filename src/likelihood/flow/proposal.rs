//! A flow of real values that gives many draws with their densities, on the fused kernels.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::density::LastPass;
use super::walk::Step;
use super::{Flow, FlowOptions, Outline, Parents};
use crate::error::Result;
use crate::event::Stop;
use crate::likelihood::encoding::Cell;
use crate::likelihood::training_set::TrainingSet;
use crate::matrix::Matrix;
use crate::mcmc::Proposed;
use crate::nn::ensemble::Effort;
use crate::nn::head::{COMPONENTS, HEAD, LOCATION, LOG_SCALE, LOG_WIDTHS, LOGITS, OFFSETS};
use crate::nn::kernel::LANES;
use crate::nn::kernel::mixture::{LOG_SCALE_LIMIT, LOG_WIDTH_LIMIT};
use crate::problem::Kind;
use crate::seed::{Rng, Seed};
use crate::stats;

pub struct ProposalFlow(Flow);

impl ProposalFlow {
    /// Nothing if a column of `points` has no density. `progress` is told how many columns are done, and of how many.
    pub fn fit(
        context: Matrix,
        points: Matrix,
        effort: Effort,
        seed: Seed,
        stop: &Stop,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Option<Self>> {
        let (width, groups) = (points.width(), (0..points.height()).collect());
        let outline = Outline {
            kinds: vec![Some(Kind::Real); width],
            omissions: vec![None; width],
            series: Vec::new(),
            expected: Matrix::with_width(width),
            edges: None,
        };
        let options =
            FlowOptions { architecture: None, effort, parents: Parents::Neighbours, seed, stop, progress };
        let flow = Flow::fit(&TrainingSet { context, x: points, groups }, &outline, options)?;
        Ok((flow.conditionals.len() == width).then_some(Self(flow)))
    }

    /// At least `count`, in whole blocks.
    pub fn draw(&self, context: &[f64], count: usize, rng: &mut Rng) -> Proposed {
        let (contexts, width) =
            (Matrix::from_rows(context.len(), [context; LANES]), self.0.conditionals.len());
        let mut points = Matrix::filled(count.next_multiple_of(LANES), width, 0.0);
        let (mut log_densities, mut last) = (vec![0.0; points.height()], LastPass::default());
        for (block, totals) in
            points.values_mut().chunks_mut(LANES * width).zip(log_densities.chunks_mut(LANES))
        {
            self.0.walk(
                &contexts,
                0..LANES,
                |Step { position, conditional, variable, prediction, table, centres }| {
                    last = LastPass::default();
                    conditional.find_heads(variable, table, 0..LANES, &mut last);
                    for (lane, centre) in centres.iter_mut().enumerate() {
                        let member = rng.random_range(0..conditional.members.len());
                        let residual =
                            last.heads.lane(lane).nth(member).map_or(0.0, |head| draw_from(&head, rng));
                        *centre = variable.raw(residual, prediction[lane]);
                        block[lane * width + position] = *centre;
                    }
                    let cells: Vec<Cell> = centres.iter().map(|x| conditional.encoding.encode(*x)).collect();
                    conditional.add_log_density(variable, table, prediction, &cells, &mut last, totals);
                },
            );
        }
        Proposed { points, log_densities }
    }
}

fn draw_from(head: &[f32; HEAD], rng: &mut Rng) -> f64 {
    let logits: [f32; COMPONENTS] = std::array::from_fn(|k| if k == 0 { 0.0 } else { head[LOGITS + k] });
    let largest = logits.into_iter().fold(0.0, f32::max);
    let k = stats::pick(logits.map(|logit| f64::from((logit - largest).exp())).into_iter(), rng.random());
    let scale = head[LOG_SCALE].clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT).exp();
    let width = head[LOG_WIDTHS + k].clamp(-LOG_WIDTH_LIMIT, LOG_WIDTH_LIMIT).exp();
    f64::from(head[LOCATION] + scale * (head[OFFSETS + k] + width * rng.sample::<f32, _>(StandardNormal)))
}
