//! The part of a Gaussian noise's log likelihood that censored values keep from being quadratic.
//!
//! An AR(1) series forgets all that came before an exact value. So only the censored values and the one after each
//! stretch of them need the filter, which starts from the one before it.

use crate::problem::noise::autoregression;
use crate::problem::{Datum, Side, TimeSteps};

/// A value that is not missing, in time's order.
#[derive(Clone, Copy)]
pub struct SeenValue {
    pub position: usize,
    pub censored: Option<Side>,
    /// Whether it is censored, or follows one that is and depends on it.
    pub needs_filter: bool,
}

pub struct CensoredStretches {
    /// Those that need the filter, and the one before each.
    pub values: Vec<SeenValue>,
    steps: TimeSteps,
}

impl CensoredStretches {
    /// `steps` are those of an `ar1`, if there is one.
    pub fn among(seen: &[SeenValue], steps: Option<&TimeSteps>) -> Self {
        let leads_in =
            |place: usize| steps.is_some() && seen.get(place + 1).is_some_and(|next| next.needs_filter);
        let kept = (0..seen.len()).filter(|place| seen[*place].needs_filter || leads_in(*place));
        let values: Vec<SeenValue> = kept.map(|place| seen[place]).collect();
        let positions: Vec<usize> = values.iter().map(|value| value.position).collect();
        Self { steps: steps.map(|steps| steps.select(&positions)).unwrap_or_default(), values }
    }

    /// `errors` has one for each of `values`. The normal density's factor for the scale is included.
    pub fn log_density(&self, errors: &[f64], scale: f64, rho: f64) -> f64 {
        let datum = |(own, error): (&SeenValue, &f64)| Datum { value: error / scale, censored: own.censored };
        let series: Vec<Datum> = self.values.iter().zip(errors).map(datum).collect();
        // The filter would take these for gaps.
        if series.iter().any(|datum| datum.value.is_nan()) {
            return f64::NEG_INFINITY;
        }
        let mut total = 0.0;
        autoregression::filter(&series, rho, &self.steps, |term| {
            let SeenValue { censored, needs_filter, .. } = self.values[term.position];
            if needs_filter {
                total += term.log_density - if censored.is_none() { scale.ln() } else { 0.0 };
            }
        });
        total
    }
}
