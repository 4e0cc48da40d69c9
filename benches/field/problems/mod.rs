//! The suite: each problem's name, kind and budget.

mod arch;
mod banded;
mod blowflies;
mod cavanagh;
mod darcy;
mod diffusion;
mod fulda;
mod gamma_mixture;
mod gr4j;
mod influenza;
mod lynx_hare;
mod ode;
mod order_statistics;
mod planet;
mod random_effect;
mod reactions;
mod sequence;
mod state_space;
mod theta_logistic;
mod threshold;
mod tomography;
mod wiener;

use std::path::Path;

use rand::SeedableRng;

use crate::case::Case;
use crate::{Fallible, Rng};
use Kind::{Deterministic, Hierarchy, ManyParameters, Sequences, Trials};
use Source::{Real, Synthetic};
use darcy::Size;
use diffusion::Conditions;

pub static SUITE: &[Problem] = &[
    Problem::new("influenza", Deterministic, 60, Real(influenza::case)),
    Problem::new("reactions", Deterministic, 50, Synthetic(|rng| reactions::case(0.1, rng))),
    Problem::new("reactions_precise", Deterministic, 200, Synthetic(|rng| reactions::case(0.002, rng))),
    Problem::new("lynx_hare", Deterministic, 400, Real(lynx_hare::case)),
    Problem::new("planet", Deterministic, 500, Synthetic(planet::case)),
    Problem::new("threshold", Deterministic, 300, Synthetic(threshold::case)),
    Problem::new("fulda", Deterministic, 300, Real(|data| fulda::case(fulda::Errors::Independent, data))),
    Problem::new("fulda_ar1", Deterministic, 500, Real(|data| fulda::case(fulda::Errors::Ar1, data))),
    Problem::new(
        "darcy32",
        ManyParameters,
        600,
        Synthetic(|rng| darcy::case(Size { modes: 32, wells: 60 }, rng)),
    ),
    Problem::new(
        "darcy128",
        ManyParameters,
        1500,
        Synthetic(|rng| darcy::case(Size { modes: 128, wells: 100 }, rng)),
    ),
    Problem::new("tomography", ManyParameters, 600, Synthetic(tomography::case)),
    Problem::new("arch", Sequences, 3000, Synthetic(arch::case)),
    Problem::new("theta_logistic", Sequences, 3000, Synthetic(theta_logistic::case)),
    Problem::new("state_space", Sequences, 5000, Synthetic(state_space::case)),
    Problem::new("random_effect", Sequences, 5000, Synthetic(random_effect::case)),
    Problem::new("order_statistics", Sequences, 5000, Synthetic(order_statistics::case)),
    Problem::new("blowflies", Sequences, 10_000, Real(blowflies::case)),
    Problem::new("diffusion", Trials, 20_000, Synthetic(|rng| diffusion::case(100, Conditions::One, rng))),
    Problem::new(
        "diffusion_conditions",
        Trials,
        50_000,
        Synthetic(|rng| diffusion::case(300, Conditions::Two, rng)),
    ),
    Problem::new("gamma_mixture", Trials, 50_000, Synthetic(gamma_mixture::case)),
    Problem::new("cavanagh", Hierarchy, 200_000, Real(cavanagh::case)),
];

pub struct Problem {
    pub name: &'static str,
    pub kind: Kind,
    pub budget: usize,
    source: Source,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Deterministic,
    ManyParameters,
    Sequences,
    Trials,
    Hierarchy,
}

/// Where the data come from.
enum Source {
    Synthetic(fn(&mut Rng) -> Case),
    Real(fn(&Path) -> Fallible<Case>),
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Deterministic => "deterministic",
            Self::ManyParameters => "many_parameters",
            Self::Sequences => "sequences",
            Self::Trials => "trials",
            Self::Hierarchy => "hierarchy",
        }
    }
}

impl Problem {
    const fn new(name: &'static str, kind: Kind, budget: usize, source: Source) -> Self {
        Self { name, kind, budget, source }
    }

    pub fn is_real(&self) -> bool {
        matches!(self.source, Real(_))
    }

    pub fn case(&self, seed: u64, data: Option<&Path>) -> Fallible<Case> {
        match self.source {
            Synthetic(make) => Ok(make(&mut Rng::seed_from_u64(seed))),
            Real(read) => read(data.ok_or("real data need --data")?),
        }
    }
}

/// The problems that have this name or kind; at least one.
pub fn matching(word: &str) -> Fallible<Vec<&'static Problem>> {
    let found: Vec<_> =
        SUITE.iter().filter(|problem| [problem.name, problem.kind.name()].contains(&word)).collect();
    if found.is_empty() {
        let known = SUITE.chunk_by(|a, b| a.kind == b.kind).map(|group| {
            let names: Vec<_> = group.iter().map(|problem| problem.name).collect();
            format!("\n  {}: {}", group[0].kind.name(), names.join(", "))
        });
        return Err(format!("`{word}` is no problem or kind; these are:{}", known.collect::<String>()).into());
    }
    Ok(found)
}
