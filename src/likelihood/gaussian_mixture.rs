//! The distribution that an ensemble gives one output, in `f64`: its normal scores, and their inverse.

use crate::base::math::stats::{FARTHEST, normal_cdf, normal_log_density, normal_quantile, pick};
use crate::likelihood::nn::head::{COMPONENTS, LOCATION, LOG_SCALE, LOG_WIDTHS, LOGITS, OFFSETS};
use crate::likelihood::nn::kernel::Heads;
use crate::likelihood::nn::kernel::mixture::{LOG_SCALE_LIMIT, LOG_WIDTH_LIMIT};

#[derive(Clone, Copy)]
struct Component {
    weight: f64,
    mean: f64,
    scale: f64,
}

/// The components of each member in turn.
pub struct GaussianMixture(Vec<Component>);

/// Those of one of so many `members`.
fn components(head: &[f32], members: f64) -> [Component; COMPONENTS] {
    let scale = f64::from(head[LOG_SCALE].clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT)).exp();
    let logits: [f64; COMPONENTS] =
        std::array::from_fn(|k| if k == 0 { 0.0 } else { head[LOGITS + k].into() });
    let normaliser = crate::base::math::stats::log_sum_exp(&logits);
    std::array::from_fn(|k| Component {
        weight: (logits[k] - normaliser).exp() / members,
        mean: f64::from(head[LOCATION]) + scale * f64::from(head[OFFSETS + k]),
        scale: scale * f64::from(head[LOG_WIDTHS + k].clamp(-LOG_WIDTH_LIMIT, LOG_WIDTH_LIMIT)).exp(),
    })
}

impl GaussianMixture {
    pub fn of_heads(heads: &Heads, lane: usize) -> Self {
        let members = heads.lane(lane).count() as f64;
        Self(heads.lane(lane).flat_map(|head| components(&head, members)).collect())
    }

    /// The mean of the members' locations, which is quick to find.
    pub fn typical(heads: &Heads, lane: usize) -> f64 {
        heads.lane(lane).map(|head| f64::from(head[LOCATION])).sum::<f64>() / heads.lane(lane).count() as f64
    }

    /// A draw from the component that `uniform` picks. Only that one's member is worked out.
    pub fn draw(heads: &Heads, lane: usize, uniform: f64, z: f64) -> f64 {
        let place = uniform * heads.lane(lane).count() as f64;
        let Some(head) = heads.lane(lane).nth(place as usize) else { return f64::NAN };
        let parts = components(&head, 1.0);
        let Component { mean, scale, .. } = parts[pick(parts.iter().map(|part| part.weight), place.fract())];
        mean + scale * z
    }

    pub fn below(&self, u: f64) -> f64 {
        self.0.iter().map(|part| part.weight * normal_cdf((u - part.mean) / part.scale)).sum()
    }

    fn above(&self, u: f64) -> f64 {
        self.0.iter().map(|part| part.weight * normal_cdf((part.mean - u) / part.scale)).sum()
    }

    /// The normal score of a cell, from its nearer tail so that no precision is lost.
    pub fn score(&self, low: f64, high: f64) -> f64 {
        let middle = |tail: fn(&Self, f64) -> f64| {
            if low == high { tail(self, low) } else { 0.5 * (tail(self, low) + tail(self, high)) }
        };
        let below = middle(Self::below);
        let z = if below < 0.999 { normal_quantile(below) } else { -normal_quantile(middle(Self::above)) };
        z.clamp(-FARTHEST, FARTHEST)
    }

    /// Newton's method, kept between the components' own quantiles, which enclose the answer.
    pub fn invert(&self, z: f64) -> f64 {
        let z = z.clamp(-FARTHEST, FARTHEST);
        let quantiles: Vec<f64> = self.0.iter().map(|part| part.mean + part.scale * z).collect();
        let (mut low, mut high) = crate::base::math::stats::range(&quantiles);
        let mut u: f64 = self.0.iter().zip(&quantiles).map(|(part, quantile)| part.weight * quantile).sum();
        for step in 0..200 {
            let reached = self.score(u, u);
            if (reached - z).abs() < 1e-10 || high - low <= 1e-15 * u.abs() {
                break;
            }
            if reached < z {
                low = u;
            } else {
                high = u;
            }
            let density =
                self.0.iter().map(|p| p.weight * normal_log_density((u - p.mean) / p.scale).exp() / p.scale);
            let newton = u + (z - reached) * normal_log_density(reached).exp() / density.sum::<f64>();
            // Newton can crawl between narrow components, so later steps alternate with halving.
            let trusted = low < newton && newton < high && (step < 8 || step % 2 == 0);
            u = if trusted { newton } else { 0.5 * (low + high) };
        }
        u
    }
}
