//! The least value of a smooth function with a known gradient, by L-BFGS (Nocedal 1980).

use std::collections::VecDeque;

use crate::base::math::stats::{add_scaled, difference, dot};

/// Steps that the estimate of the curvature remembers.
const MEMORY: usize = 12;
const MOST_HALVINGS: usize = 12;
/// No coordinate moves further than this in one step.
const LONGEST_STEP: f64 = 2.0;

#[derive(Clone)]
pub struct Evaluation {
    pub value: f64,
    pub gradient: Vec<f64>,
}

struct CurvaturePair {
    moved: Vec<f64>,
    gradient_change: Vec<f64>,
}

/// Ends after `most_steps`, or when three in a row have gained less than `tolerance`. `function` gives nothing where it
/// is not defined.
pub fn minimise(
    start: Vec<f64>,
    most_steps: usize,
    tolerance: f64,
    function: impl Fn(&[f64]) -> Option<Evaluation>,
) -> Vec<f64> {
    let Some(mut here) = function(&start) else { return start };
    let (mut point, mut steps, mut idle) = (start, VecDeque::new(), 0);
    for _ in 0..most_steps {
        let direction = descent(&here.gradient, &steps);
        let longest = direction.iter().fold(0.0, |longest: f64, part| longest.max(part.abs()));
        let full = if steps.is_empty() { 0.5 / longest } else { (LONGEST_STEP / longest).min(1.0) };
        let derivative = dot(&direction, &here.gradient);
        let lengths = (0..MOST_HALVINGS).map(|halvings| full * 0.4_f64.powi(halvings as i32));
        // A shorter step could gain nothing that matters.
        let accepted =
            lengths.take_while(|length| -length * derivative > 0.01 * tolerance).find_map(|length| {
                let tried: Vec<f64> =
                    point.iter().zip(&direction).map(|(from, along)| from + length * along).collect();
                function(&tried)
                    .filter(|there| there.value < here.value + 1e-4 * length * derivative)
                    .map(|there| (tried, there))
            });
        let Some((next, there)) = accepted else { break };
        let step = CurvaturePair {
            moved: difference(&next, &point),
            gradient_change: difference(&there.gradient, &here.gradient),
        };
        if dot(&step.moved, &step.gradient_change) > 0.0 {
            steps.push_front(step);
            steps.truncate(MEMORY);
        }
        idle = if here.value - there.value < tolerance { idle + 1 } else { 0 };
        (point, here) = (next, there);
        if idle == 3 {
            break;
        }
    }
    point
}

/// The two-loop recursion. The newest step is first.
fn descent(gradient: &[f64], steps: &VecDeque<CurvaturePair>) -> Vec<f64> {
    let curvature = |step: &CurvaturePair| dot(&step.moved, &step.gradient_change);
    let mut direction: Vec<f64> = gradient.iter().map(|part| -part).collect();
    let mut shares = Vec::new();
    for step in steps {
        let share = dot(&step.moved, &direction) / curvature(step);
        add_scaled(&mut direction, -share, &step.gradient_change);
        shares.push(share);
    }
    if let Some(newest) = steps.front() {
        let scale = curvature(newest) / dot(&newest.gradient_change, &newest.gradient_change);
        direction.iter_mut().for_each(|part| *part *= scale);
    }
    for (step, share) in steps.iter().zip(shares).rev() {
        let undone = dot(&step.gradient_change, &direction) / curvature(step);
        add_scaled(&mut direction, share - undone, &step.moved);
    }
    direction
}
