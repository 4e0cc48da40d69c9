//! `inference`, `flow` and `executor`: how the problem is to be solved.

use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::executor::executor;
use super::selectors;
use crate::base::error::Result;
use crate::base::limits;
use crate::likelihood::{Architecture, Form, Forms, Map, Mask, Profile};
use crate::problem::{FailurePolicy, Patience};
use crate::simulator::executor::slurm::Slurm;
use crate::simulator::raw::Keeping;

const FEWEST_SIMULATIONS: usize = 20;
/// By default there are this many rounds, unless they would be smaller than this.
const ROUNDS: usize = 8;
/// Below this budget each simulation counts for more than the time of a fit, so there are more rounds.
const SMALL_BUDGET: usize = 400;
const ROUNDS_OF_SMALL: usize = 12;
/// Even so few simulations show where the next are wanted.
const FEWEST_IN_ROUND: usize = 8;

#[derive(Clone, Debug)]
pub struct Settings {
    /// 0 if there is no simulator.
    pub simulations: usize,
    /// As the user gave them; 1 if nothing is observed.
    pub rounds: Option<usize>,
    /// Simulations that may be under way at once. A run fills in its default.
    pub concurrency: Option<usize>,
    pub forms: Forms,
    pub until: Until,
    pub draws: usize,
    pub members: usize,
    pub failures: FailurePolicy,
    pub patience: Patience,
    pub keeping: Keeping,
    /// The bytes that it may take in all.
    pub most_kept: usize,
    pub workers: Option<usize>,
    pub slurm: Option<Slurm>,
    pub scratch: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    Budget,
    Settled,
}

impl Settings {
    /// The rounds of a flow that spends its whole budget.
    pub fn flow_rounds(&self) -> usize {
        let most = if self.simulations < SMALL_BUDGET { ROUNDS_OF_SMALL } else { ROUNDS };
        self.rounds.unwrap_or((self.simulations / FEWEST_IN_ROUND).clamp(1, most))
    }

    /// Whether every simulation is from the prior, so that the model serves any observation.
    pub fn is_amortized(&self, profile: Profile) -> bool {
        match profile.picks_its_runs {
            true => self.rounds == Some(1) || self.simulations == 0,
            false => self.flow_rounds() == 1,
        }
    }

    pub(super) fn failures(root: &Entry) -> Result<FailurePolicy> {
        use FailurePolicy::{Accidental, Auto, Informative};
        let entry = root.get("inference").and_then(|section| section.get("failures"));
        entry.map_or(Ok(Auto), |entry| {
            entry.choice(&[("auto", Auto), ("informative", Informative), ("accidental", Accidental)])
        })
    }

    /// `imported` counts the rows of `table`.
    pub(super) fn new(root: &Entry, has_simulator: bool, imported: usize, directory: &Path) -> Result<Self> {
        let inference = root.get("inference");
        inference
            .as_ref()
            .map(|section| {
                section.allow(&[
                    "simulations",
                    "rounds",
                    "draws",
                    "members",
                    "failures",
                    "likelihood",
                    "until",
                    "concurrency",
                ])
            })
            .transpose()?;
        let setting = |key: &str| inference.as_ref().and_then(|section| section.get(key));
        let count = |key, range| setting(key).map(|entry| entry.count(range)).transpose();
        let missing = "the budget is missing; give it as in `inference: {simulations: 2000}`";
        let simulations = match (has_simulator, setting("simulations")) {
            (true, Some(budget)) => budget.count(FEWEST_SIMULATIONS..=limits::SIMULATIONS)?,
            (true, None) => return Err(inference.as_ref().unwrap_or(root).fail(missing)),
            (false, Some(budget)) => {
                return Err(budget.fail("there is no `simulator` to make them; the whole `table` is used"));
            }
            (false, None) => 0,
        };
        let (workers, slurm) = root.optional("executor", executor)?.unwrap_or_default();
        let of_simulator = |key: &str| root.get("simulator").and_then(|section| section.get(key));
        Ok(Self {
            simulations,
            rounds: count("rounds", 1..=(simulations / 10).clamp(1, limits::ROUNDS))?,
            concurrency: count("concurrency", 1..=limits::SIMULATIONS)?,
            forms: Forms::new(
                setting("likelihood").map(|entry| entry.choice(&Form::CHOICES)).transpose()?.flatten(),
                root.optional("flow", architecture)?.flatten(),
            ),
            until: setting("until")
                .map(|entry| entry.choice(&[("budget", Until::Budget), ("settled", Until::Settled)]))
                .transpose()?
                .unwrap_or(Until::Budget),
            draws: count("draws", 100..=limits::DRAWS)?.unwrap_or(10_000),
            members: count("members", 1..=limits::MEMBERS)?.unwrap_or(match simulations + imported {
                // Averaging matters most where each member has little to learn from.
                ..=2000 => 8,
                2001..10_000 => 6,
                _ => 4,
            }),
            failures: Self::failures(root)?,
            patience: of_simulator("patience").as_ref().map_or(Ok(Patience::Default), patience)?,
            keeping: of_simulator("keep")
                .map(|entry| entry.each(selectors::source))
                .transpose()?
                .map_or_else(Keeping::default, Keeping::Listed),
            most_kept: of_simulator("max_kept").as_ref().map_or(Ok(limits::KEPT_BYTES), Entry::bytes)?,
            workers,
            slurm,
            scratch: of_simulator("scratch")
                .map(|entry| entry.text().map(|path| directory.join(path)))
                .transpose()?,
        })
    }
}

fn patience(entry: &Entry) -> Result<Patience> {
    match entry.text()?.ends_with(char::is_alphabetic) {
        true => entry.duration().map(Patience::Time),
        false => entry.count(1..=limits::SIMULATIONS).map(Patience::Runs),
    }
}

/// A family's name, or a map of `family` and changes to it.
fn architecture(entry: &Entry) -> Result<Option<Architecture>> {
    use {Map::*, Mask::*};
    let families = [
        ("default", None),
        ("maf", Some((Autoregressive, Affine))),
        ("realnvp", Some((Coupling, Affine))),
        ("nsf", Some((Coupling, Spline))),
    ];
    let chosen = match entry.value.is_object() {
        true => entry
            .allow(&["family", "layer", "map", "layers", "width"])?
            .optional("family", |name| name.choice(&families))?
            .unwrap_or(families[1].1),
        false => entry.choice(&families)?,
    };
    let Some((mask, map)) = chosen else {
        return if entry.value.is_object() { entry.allow(&["family"]).map(|_| None) } else { Ok(None) };
    };
    Ok(Some(Architecture {
        mask: entry
            .optional("layer", |layer| {
                layer.choice(&[("autoregressive", Autoregressive), ("coupling", Coupling)])
            })?
            .unwrap_or(mask),
        map: entry
            .optional("map", |map| map.choice(&[("affine", Affine), ("spline", Spline)]))?
            .unwrap_or(map),
        layers: entry.optional("layers", |layers| layers.count(1..=32))?.unwrap_or(4),
        width: entry.optional("width", |width| width.count(4..=1024))?.unwrap_or(48),
    }))
}
