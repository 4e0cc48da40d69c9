//! A stochastic SEIR epidemic, of which half of the cases are reported. Their running total is fitted and then forecast.

use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rand_distr::Binomial;
use rayon::prelude::*;
use simfer::{Run, Workflow};
use statrs::function::factorial::ln_binomial;
use statrs::statistics::Statistics;

use crate::{Fallible, Rng, bands};

const PEOPLE: u64 = 5000;
const FITTED: usize = 40;
const FORECAST: usize = 20;
const ONSET: f64 = 0.3;
const CONTACTS: [f64; 2] = [0.25, 0.6];
const RECOVERY: [f64; 2] = [0.1, 0.3];
/// Draws from the prior, each with a particle filter whose estimate of the likelihood is its weight.
const THETAS: u64 = 8000;
const PARTICLES: usize = 200;

#[derive(Clone, Copy)]
struct State {
    susceptible: u64,
    exposed: u64,
    infectious: u64,
}

const START: State = State { susceptible: PEOPLE - 20, exposed: 10, infectious: 10 };

fn some_of(count: u64, chance: f64, rng: &mut Rng) -> u64 {
    rng.sample(Binomial::new(count, chance).expect("it is a chance"))
}

impl State {
    /// Returns the day's new cases.
    fn advance(&mut self, theta: &[f64], rng: &mut Rng) -> u64 {
        let infected =
            some_of(self.susceptible, -(-theta[0] * self.infectious as f64 / PEOPLE as f64).exp_m1(), rng);
        let (cases, recovered) = (some_of(self.exposed, ONSET, rng), some_of(self.infectious, theta[1], rng));
        self.susceptible -= infected;
        self.exposed = self.exposed + infected - cases;
        self.infectious = self.infectious + cases - recovered;
        cases
    }

    fn totals(mut self, theta: &[f64], mut total: f64, days: usize, rng: &mut Rng) -> Vec<f64> {
        let day = |_| {
            total += some_of(self.advance(theta, rng), 0.5, rng) as f64;
            total
        };
        (0..days).map(day).collect()
    }
}

struct Weighted {
    log_weight: f64,
    forecasts: Vec<Vec<f64>>,
}

fn filter(observed: &[f64], rng: &mut Rng) -> Option<Weighted> {
    let theta = [CONTACTS, RECOVERY].map(|[min, max]| rng.random_range(min..max));
    let (mut states, mut log_weight, mut before) = (vec![START; PARTICLES], 0.0, 0.0);
    for total in observed {
        let reported = (total - std::mem::replace(&mut before, *total)) as u64;
        let chance = |state: &mut State| {
            let cases = state.advance(&theta, rng);
            (ln_binomial(cases, reported) - cases as f64 * 2_f64.ln()).exp()
        };
        let weights: Vec<f64> = states.iter_mut().map(chance).collect();
        let ancestors = WeightedIndex::new(&weights).ok()?;
        log_weight += weights.mean().ln();
        states = (0..PARTICLES).map(|_| states[rng.sample(&ancestors)]).collect();
    }
    let forecasts = states[..40].iter().map(|state| state.totals(&theta, before, FORECAST, rng)).collect();
    Some(Weighted { log_weight, forecasts })
}

/// Each day's mean and sd.
fn moments(filters: &[Weighted]) -> Vec<[f64; 2]> {
    let top = filters.iter().map(|one| one.log_weight).fold(f64::MIN, f64::max);
    let sum = |day: usize, power: i32| -> f64 {
        let own = |one: &Weighted| {
            (one.log_weight - top).exp() * one.forecasts.iter().map(|path| path[day].powi(power)).mean()
        };
        filters.iter().map(own).sum()
    };
    let of_day = |day: usize| {
        let [mean, square] = [1, 2].map(|power| sum(day, power) / sum(day, 0));
        [mean, (square - mean * mean).sqrt()]
    };
    (0..FORECAST).map(of_day).collect()
}

fn worst_shift(means: impl Iterator<Item = f64>, exact: &[[f64; 2]]) -> f64 {
    means.zip(exact).map(|(found, [mean, sd])| (found - mean) / sd).abs_max()
}

pub fn measure(seed: u64) -> Fallible<()> {
    let observed = START.totals(&[0.42, 0.2], 0.0, FITTED, &mut Rng::seed_from_u64(seed));
    let workflow = Workflow::from_yaml(&format!(
        "parameters:\n  contacts: {{uniform: {{min: {}, max: {}}}}}\n  recovery: {{uniform: {{min: {}, max: {}}}}}\n\
         outputs: {{cases: {{column: {:?}}}}}\npredictions: {{later: {{column: {:?}}}}}\nobserved: {{cases: {observed:?}}}\n\
         inference: {{simulations: 4000}}",
        CONTACTS[0],
        CONTACTS[1],
        RECOVERY[0],
        RECOVERY[1],
        Vec::from_iter(1..=FITTED),
        Vec::from_iter(FITTED + 1..=FITTED + FORECAST)
    ))?;
    let simulator = |theta: &[f64], seed: u32| {
        Ok(START.totals(theta, 0.0, FITTED + FORECAST, &mut Rng::seed_from_u64(seed.into())))
    };
    let scratch = tempfile::tempdir()?;
    let fit = Run::new(workflow).simulator(simulator).seed(seed).out(scratch.path().join("out")).execute()?;

    let filters: Vec<Weighted> = (0..THETAS)
        .into_par_iter()
        .filter_map(|own| filter(&observed, &mut Rng::seed_from_u64(seed << 32 | own)))
        .collect();
    let (exact, found) = (moments(&filters), bands::read(fit.folder(), "later")?);
    let halves = filters.split_at(filters.len() / 2);
    println!(
        "seed {seed}: the worst day's mean is off by {:.2} sd, where the stated error is {:.2} and the filter's halves differ by {:.2}; \
         the sds are {:.2} of the exact ones; {:?}",
        worst_shift(found.iter().map(|band| band.mean), &exact),
        fit.summary().predictions[0].error.unwrap_or(f64::NAN),
        worst_shift(moments(halves.0).iter().map(|day| day[0]), &moments(halves.1)),
        found.iter().zip(&exact).map(|(band, [_, sd])| band.sd / sd).mean(),
        fit.summary().verdict()
    );
    Ok(())
}
