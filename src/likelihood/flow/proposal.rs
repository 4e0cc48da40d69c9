//! A flow of real values that gives many draws with their densities, on the fused kernels.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::density::LastPass;
use super::walk::OutputStep;
use super::{Flow, FlowOptions, Outline, Parents};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};
use crate::likelihood::encoding::EncodedValue;
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::nn::head::{COMPONENTS, HEAD, LOCATION, LOG_SCALE, LOG_WIDTHS, LOGITS, OFFSETS};
use crate::likelihood::nn::kernel::LANES;
use crate::likelihood::nn::kernel::mixture::{LOG_SCALE_LIMIT, LOG_WIDTH_LIMIT};
use crate::likelihood::training_set::TrainingSet;
use crate::problem::Kind;

pub struct ProposalFlow(Flow);

impl ProposalFlow {
    /// `None` if a column of `points` has no density. `progress` is told how many columns are done, and of how many.
    pub fn fit(
        context: Matrix,
        points: Matrix,
        effort: Effort,
        seed: Seed,
        stop: &Stop,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Option<Self>> {
        let (width, origins) = (points.width(), (0..points.height()).collect());
        let outline = Outline::plain(vec![Some(Kind::Real); width]);
        let options =
            FlowOptions { architecture: None, effort, parents: Parents::Neighbours, seed, stop, progress };
        let flow = Flow::fit(&TrainingSet { context, x: points, origins }, &outline, options)?;
        Ok((flow.conditionals.len() == width).then_some(Self(flow)))
    }

    pub fn given(&self, context: &[f64]) -> GivenFlow<'_> {
        GivenFlow { flow: &self.0, contexts: Matrix::from_rows(context.len(), [context; LANES]) }
    }
}

/// A [`ProposalFlow`] at one context.
pub struct GivenFlow<'a> {
    flow: &'a Flow,
    /// One block of the same row.
    contexts: Matrix,
}

impl GivenFlow<'_> {
    /// Adds the log density of each point of one block. With an `rng`, the points are drawn first.
    fn visit(&self, block: &mut [f64], totals: &mut [f64], mut rng: Option<&mut Rng>) {
        let width = self.flow.conditionals.len();
        self.flow.walk(&self.contexts, 0..totals.len(), |step| {
            let OutputStep { position, conditional, variable, prediction, table, centres } = step;
            let mut last = LastPass::default();
            if let Some(rng) = &mut rng {
                conditional.find_heads(variable, table, 0..totals.len(), &mut last);
                for (lane, point) in block.chunks_mut(width).enumerate() {
                    let member = rng.random_range(0..conditional.members.len());
                    let residual =
                        last.heads.lane(lane).nth(member).map_or(0.0, |head| draw_from(&head, rng));
                    point[position] = variable.raw(residual, prediction[lane]);
                }
            }
            let cells: Vec<EncodedValue> =
                block.chunks(width).map(|point| conditional.encoding.encode(point[position])).collect();
            centres.iter_mut().zip(&cells).for_each(|(centre, cell)| *centre = cell.centre);
            conditional.add_log_density(variable, table, prediction, &cells, &mut last, totals);
        });
    }

    fn visit_all(&self, points: &mut Matrix, mut rng: Option<&mut Rng>) -> Vec<f64> {
        let (mut totals, size) = (vec![0.0; points.height()], LANES * points.width());
        for (block, totals) in points.values_mut().chunks_mut(size).zip(totals.chunks_mut(LANES)) {
            self.visit(block, totals, rng.as_deref_mut());
        }
        totals
    }

    pub fn width(&self) -> usize {
        self.flow.conditionals.len()
    }

    /// Fills `points` with draws, and returns their log densities.
    pub fn draw_into(&self, points: &mut Matrix, rng: &mut Rng) -> Vec<f64> {
        self.visit_all(points, Some(rng))
    }

    pub fn log_densities_at(&self, points: &Matrix) -> Vec<f64> {
        self.visit_all(&mut points.clone(), None)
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
