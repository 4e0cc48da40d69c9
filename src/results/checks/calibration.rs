//! Where true parameters fall in their own posteriors. If those are right, the ranks are uniform.

use super::CheckResult;
use super::finding::more_simulations;
use crate::base::math::stats;
use crate::base::warning::Code;

/// Fewer tests than this show nothing.
pub const FEWEST: usize = 30;
/// Standard errors past which a difference is real.
const SIGNIFICANT: f64 = 3.7;
/// Real differences that are smaller than these do not matter: a shift in posterior sd, and a ratio of sd.
const MOST_SHIFT: f64 = 0.3;
const MOST_SPREAD: f64 = 1.25;

/// A rank's normal score, cut off so that one miss cannot decide.
pub fn scores(ranks: &[f64]) -> Vec<f64> {
    ranks.iter().map(|rank| stats::normal_quantile(*rank).clamp(-3.5, 3.5)).collect()
}

/// `ranks` has a list for each parameter. `tests` says what they are of, and the flow was learnt from `simulations`.
pub fn judge(ranks: &[Vec<f64>], names: &[String], tests: &str, simulations: usize) -> Vec<CheckResult> {
    let count = ranks.first().map_or(0, Vec::len);
    if count < FEWEST {
        return Vec::new();
    }
    let (error, advice) = (SIGNIFICANT / (count as f64).sqrt(), more_simulations(simulations));
    let worst = |statistic: fn(&[f64]) -> f64| {
        let values = ranks.iter().map(|ranks| statistic(&scores(ranks))).zip(names);
        values.max_by(|a, b| a.0.abs().total_cmp(&b.0.abs())).unwrap_or((0.0, &names[0]))
    };
    let ((shift, shifted), (spread, narrow)) = (worst(stats::mean), worst(stats::sd));
    let side = if shift > 0.0 { "low" } else { "high" };
    vec![
        CheckResult::new(
            Code::Biased,
            "largest shift of a parameter from the truth, in posterior sd",
            shift.abs(),
            MOST_SHIFT.max(error),
            format!(
                "On {count} {tests}, the posterior of `{shifted}` was too {side} by {:.1} of its sd. {advice}",
                shift.abs()
            ),
        ),
        CheckResult::new(
            Code::Overconfident,
            "largest ratio of a parameter's real error to its posterior sd",
            spread,
            MOST_SPREAD.max(1.0 + error / 2_f64.sqrt()),
            format!(
                "On {count} {tests}, the posterior of `{narrow}` was too narrow: its errors were {spread:.1} times its sd. {advice}"
            ),
        ),
    ]
}

/// A test of all parameters together, whose `ranks` are uniform if the joint posterior is right.
pub fn jointly(test: &str, ranks: &[f64], simulations: usize) -> CheckResult {
    // Kolmogorov's statistic passes this once in five thousand.
    let limit = (2.15 / (ranks.len() as f64).sqrt()).max(0.1);
    let gap = stats::distance_from_uniform(ranks);
    let message = format!(
        "The joint posterior is miscalibrated: its {test} is off by up to {:.0} percentage points. {}",
        100.0 * gap,
        more_simulations(simulations)
    );
    CheckResult::new(Code::Miscalibrated, &format!("largest error of the {test}"), gap, limit, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seed::Seed;
    use crate::likelihood::HeldOut;
    use crate::testing::{self, normal};

    /// The warnings for a flow that learnt x = θ + 0.3 z, on rows that have x = θ + shift + sd z.
    fn codes(shift: f64, sd: f64) -> Vec<String> {
        let (problem, mut rng) = (testing::problem(1, 1), Seed::new(1).rng());
        let mut simulate = |shift: f64, sd: f64| {
            testing::simulations(1000, || {
                let theta = normal(&mut rng);
                (vec![theta], vec![theta + shift + sd * normal(&mut rng)])
            })
        };
        let (learnt, tested) = (simulate(0.0, 0.3), simulate(shift, sd));
        let likelihood = testing::flow(&testing::dataset(&learnt, &problem));
        let pool: Vec<usize> = (0..1000).collect();
        let tested = testing::dataset(&tested, &problem);
        let ranks = HeldOut::new(&tested, &pool, &[&likelihood], &Default::default(), Seed::new(3))
            .ranks(&likelihood, 1);
        let (mut checks, mut warnings) = (Vec::new(), Vec::new());
        judge(&ranks, &["theta".to_owned()], "rows", 1000)
            .into_iter()
            .for_each(|one| one.record(&mut checks, &mut warnings));
        assert_eq!(checks.len(), 2);
        warnings.into_iter().map(|warning| warning.code).collect()
    }

    #[test]
    fn a_narrow_flow_and_a_shifted_one_each_raise_their_own_warning() {
        assert_eq!(codes(0.0, 0.3), [""; 0]);
        assert_eq!(codes(0.0, 0.5), ["overconfident"]);
        assert_eq!(codes(0.2, 0.3), ["biased"]);
    }
}
