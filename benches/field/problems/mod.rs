//! The suite: each problem's name, kind and budget.

mod aquifer;
mod arch;
mod banded;
mod blowflies;
mod boehm;
mod cavanagh;
mod curves;
mod darcy;
mod diffusion;
mod fulda;
mod gamma_mixture;
mod gaussian_fields;
mod gr4j;
mod image;
mod influenza;
mod ising;
mod lapses;
mod logger;
mod long_memory;
mod lynx_hare;
mod matern;
mod modes;
mod ode;
mod order_statistics;
mod planet;
mod posteriordb;
mod races;
mod random_effect;
mod reactions;
mod sequence;
mod sources;
mod spot;
mod state_space;
mod theta_logistic;
mod threshold;
mod tomography;
mod wiener;
mod wrong_summary;
mod zones;

use std::path::{Path, PathBuf};

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::{Fallible, Rng};
use Kind::{
    Catalogues, Curves, Deterministic, Grids, Hierarchy, LongMemory, ManyParameters, ModelError, Modes,
    Sequences, Trials, VaguePriors,
};
use Source::{Outside, Real, Synthetic};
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
    Problem::new(
        "diffusion",
        Trials,
        20_000,
        Synthetic(|rng| diffusion::case(100, Conditions::One, 0.0, rng)),
    ),
    Problem::new(
        "diffusion_conditions",
        Trials,
        50_000,
        Synthetic(|rng| diffusion::case(300, Conditions::Two, 0.0, rng)),
    ),
    Problem::new("gamma_mixture", Trials, 50_000, Synthetic(gamma_mixture::case)),
    Problem::new("race", Trials, 20_000, Synthetic(races::race)),
    Problem::new("deadline", Trials, 5000, Synthetic(races::deadline)),
    Problem::new("cavanagh", Hierarchy, 200_000, Real(cavanagh::case)),
    Problem::new("zones", ModelError, 120, Synthetic(zones::with_discrepancy)),
    Problem::new("bad_wells", ModelError, 120, Synthetic(zones::with_bad_wells)),
    Problem::new("logger", ModelError, 40, Synthetic(logger::case)),
    Problem::new(
        "lapses",
        ModelError,
        30_000,
        Synthetic(|rng| diffusion::case(300, Conditions::Two, 0.03, rng)),
    ),
    Problem::new("wrong_summary", ModelError, 2000, Synthetic(wrong_summary::case)),
    Problem::new(
        "Bennett5",
        Curves,
        200,
        Outside(|folder| curves::nist("Bennett5", curves::BENNETT5, folder)),
    ),
    Problem::new("BoxBOD", Curves, 150, Outside(|folder| curves::nist("BoxBOD", curves::BOX_BOD, folder))),
    Problem::new(
        "Eckerle4",
        Curves,
        200,
        Outside(|folder| curves::nist("Eckerle4", curves::ECKERLE4, folder)),
    ),
    Problem::new("ENSO", Curves, 500, Outside(|folder| curves::nist("ENSO", curves::ENSO, folder))),
    Problem::new("Gauss3", Curves, 450, Outside(|folder| curves::nist("Gauss3", curves::GAUSS3, folder))),
    Problem::new(
        "Lanczos3",
        Curves,
        350,
        Outside(|folder| curves::nist("Lanczos3", curves::LANCZOS, folder)),
    ),
    Problem::new("MGH09", Curves, 250, Outside(|folder| curves::nist("MGH09", curves::MGH09, folder))),
    Problem::new("MGH17", Curves, 300, Outside(|folder| curves::nist("MGH17", curves::MGH17, folder))),
    Problem::new("Rat43", Curves, 250, Outside(|folder| curves::nist("Rat43", curves::RAT43, folder))),
    Problem::new("Thurber", Curves, 400, Outside(|folder| curves::nist("Thurber", curves::CUBICS, folder))),
    Problem::new("thermistor", Curves, 200, Synthetic(|rng| curves::THERMISTOR.case(rng))),
    Problem::new("expansion", Curves, 400, Synthetic(|rng| curves::EXPANSION.case(rng))),
    Problem::new("three_decays", Curves, 350, Synthetic(|rng| curves::THREE_DECAYS.case(rng))),
    Problem::new("quadratics", Curves, 300, Synthetic(|rng| curves::QUADRATICS.case(rng))),
    Problem::new("ageing", Curves, 200, Synthetic(|rng| curves::AGEING.case(rng))),
    Problem::new("boehm", Curves, 300, Outside(boehm::case)),
    Problem::new("aliases", Modes, 300, Synthetic(|_| modes::TWO_WEEKS_APART.case())),
    Problem::new("nightly_aliases", Modes, 300, Synthetic(|_| modes::IN_A_ROW.case())),
    Problem::new("flip_flop", Modes, 150, Synthetic(modes::flip_flop)),
    Problem::new("arma11", VaguePriors, 5000, Outside(posteriordb::arma)),
    Problem::new("garch11", VaguePriors, 5000, Outside(posteriordb::garch)),
    Problem::new("hmm_example", VaguePriors, 5000, Outside(posteriordb::hidden_markov)),
    Problem::new("gp_regr", VaguePriors, 5000, Outside(posteriordb::gaussian_process)),
    Problem::new("anisotropic", Grids, 1000, Synthetic(gaussian_fields::anisotropic)),
    Problem::new("exponential", Grids, 2000, Synthetic(gaussian_fields::exponential)),
    Problem::new("ising", Grids, 1000, Synthetic(ising::case)),
    Problem::new("spot", Grids, 5000, Synthetic(spot::case)),
    Problem::new("scattered", Grids, 2000, Synthetic(gaussian_fields::scattered)),
    Problem::new("matern32", Grids, 500, Synthetic(|rng| matern::case(32, rng))),
    Problem::new("matern128", Grids, 500, Synthetic(|rng| matern::case(128, rng))),
    Problem::new("sources", Catalogues, 3000, Synthetic(sources::case)),
    Problem::new("oscillator", LongMemory, 3000, Synthetic(long_memory::oscillator)),
    Problem::new("fractional_noise", LongMemory, 3000, Synthetic(long_memory::fractional_noise)),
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
    ModelError,
    Curves,
    Modes,
    VaguePriors,
    Grids,
    Catalogues,
    LongMemory,
}

/// Where the data come from.
enum Source {
    Synthetic(fn(&mut Rng) -> Case),
    Real(fn(&Path) -> Fallible<Case>),
    Outside(fn(&Path) -> Fallible<Case>),
}

/// Other people's files, which are no part of the project.
#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub struct Folders {
    /// The real observations: boarding-school/, lynx-hare/, fulda/, blowflies/ and cavanagh/
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The problems that others wrote: nist/, posteriordb/ and boehm/
    #[arg(long, value_name = "DIR")]
    outside: Option<PathBuf>,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Deterministic => "deterministic",
            Self::ManyParameters => "many_parameters",
            Self::Sequences => "sequences",
            Self::Trials => "trials",
            Self::Hierarchy => "hierarchy",
            Self::ModelError => "model_error",
            Self::Curves => "curves",
            Self::Modes => "modes",
            Self::VaguePriors => "vague_priors",
            Self::Grids => "grids",
            Self::Catalogues => "catalogues",
            Self::LongMemory => "long_memory",
        }
    }
}

impl Problem {
    const fn new(name: &'static str, kind: Kind, budget: usize, source: Source) -> Self {
        Self { name, kind, budget, source }
    }

    pub fn is_real(&self) -> bool {
        !matches!(self.source, Synthetic(_))
    }

    /// The option that would give its data, unless they are at hand.
    pub fn lacks(&self, folders: &Folders) -> Option<&'static str> {
        match self.source {
            Real(_) if folders.data.is_none() => Some("--data"),
            Outside(_) if folders.outside.is_none() => Some("--outside"),
            _ => None,
        }
    }

    pub fn case(&self, seed: u64, folders: &Folders) -> Fallible<Case> {
        match self.source {
            Synthetic(make) => Ok(make(&mut Rng::seed_from_u64(seed))),
            Real(read) => read(folders.data.as_deref().ok_or("it needs --data")?),
            Outside(read) => read(folders.outside.as_deref().ok_or("it needs --outside")?),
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
