//! Draws from the exact posterior, by samplers that share no code with simfer.

pub mod check;
mod gaussian;
mod hmc;
mod importance;
mod ridge;

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use nalgebra::DVector;
use rand::SeedableRng;

use crate::case::{Case, Reference};
use crate::draws::Draws;
pub use crate::smc::resample;
use crate::smc::{self, Target};
use crate::{Fallible, Rng, prior};
pub use gaussian::Gaussian;
pub use hmc::{LeastSquares, Linearised};
pub use ridge::Ridge;

const DRAWS: usize = 10_000;
/// Enough for a posterior with one mode.
pub const PARTICLES: usize = 2000;
/// To check importance sampling, whose likelihoods are costly.
const FEW_PARTICLES: usize = 200;
/// Raise this when a sampler changes, so that cached draws are made again.
const SAMPLER_VERSION: u32 = 1;

/// Independent samples of one posterior.
#[derive(Clone, Copy, Hash)]
enum Replicate {
    First,
    Second,
}

/// The draws that runs are judged by.
pub fn draws(problem: &str, case: &Case) -> Fallible<Draws> {
    match &case.reference {
        Reference::Published(path) => Draws::read(path, &case.names()),
        _ => cached(problem, case, Replicate::First),
    }
}

fn cached(problem: &str, case: &Case, replicate: Replicate) -> Fallible<Draws> {
    let key = fingerprint(case, replicate);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("field");
    let path = folder.join(format!("{problem}-{key:016x}.csv"));
    if !path.exists() {
        let rows = sample(case, replicate, &mut Rng::seed_from_u64(key))?;
        fs::create_dir_all(&folder)?;
        // An interrupted write must not pass for a whole sample.
        let partial = tempfile::NamedTempFile::new_in(&folder)?;
        fs::write(&partial, Draws::from_rows(case.names(), &rows).to_csv())?;
        partial.persist(&path)?;
    }
    Draws::read(&path, &case.names())
}

fn sample(case: &Case, replicate: Replicate, rng: &mut Rng) -> Fallible<Vec<Vec<f64>>> {
    let constrain = |z: DVector<f64>| prior::constrain(&case.parameters, z.as_slice());
    match &case.reference {
        Reference::Smc { particles } => by_smc(case, *particles, DRAWS, rng),
        Reference::Importance => match replicate {
            Replicate::First => importance::sample(case, DRAWS, rng),
            Replicate::Second => by_smc(case, FEW_PARTICLES, DRAWS / 5, rng),
        },
        Reference::Published(_) => by_smc(case, PARTICLES, DRAWS, rng),
        Reference::ClosedForm(posterior) => {
            Ok((0..DRAWS).map(|_| constrain(posterior.sample(rng))).collect())
        }
        Reference::Hmc(model) => {
            Ok(hmc::sample(&**model, case.parameters.len(), DRAWS, rng).into_iter().map(constrain).collect())
        }
        Reference::Ridge(ridge) => ridge.sample(case, DRAWS, rng),
        Reference::Hierarchy(hierarchy) => Ok((hierarchy.sample)(DRAWS, rng)),
        Reference::Maximum(_) => Err("this problem has no exact draws".into()),
    }
}

fn by_smc(case: &Case, particles: usize, draws: usize, rng: &mut Rng) -> Fallible<Vec<Vec<f64>>> {
    let target = Target { dimension: case.parameters.len(), log_likelihood: &|z| case.log_likelihood_at(z) };
    Ok(smc::sample(&target, particles, draws, rng)?
        .iter()
        .map(|z| prior::constrain(&case.parameters, z))
        .collect())
}

/// The likelihood at a few draws from the prior changes with the model, the prior and the data alike.
fn fingerprint(case: &Case, replicate: Replicate) -> u64 {
    let mut hasher = DefaultHasher::new();
    (SAMPLER_VERSION, DRAWS, replicate, case.names()).hash(&mut hasher);
    match &case.reference {
        Reference::Smc { particles } => particles.hash(&mut hasher),
        Reference::Hierarchy(hierarchy) => hierarchy.priors.hash(&mut hasher),
        _ => {}
    }
    if let Reference::Ridge(_) = case.reference {
        // Far from so thin a mode, the data make no difference that single precision shows.
        case.sections.hash(&mut hasher);
    }
    let mut rng = Rng::seed_from_u64(0);
    for _ in 0..32 {
        let theta = prior::sample(&case.parameters, &mut rng);
        // Single precision hides the rounding that differs between builds.
        ((case.log_likelihood)(&theta) as f32).to_bits().hash(&mut hasher);
    }
    hasher.finish()
}
