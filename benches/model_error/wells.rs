//! An aquifer of six zones, with 60 wells that are observed and 30 that are predicted.

use std::ops::Range;
use std::path::Path;

use rand::SeedableRng;
use simfer::{Inference, Run, Workflow};
use statrs::statistics::Statistics;

use crate::aquifer::{Aquifer, CELLS, NOISE_SD, ZONES};
use crate::{Fallible, Rng, bands, normal};

const OBSERVED: usize = 60;
const WELLS: usize = 90;
const MODES: usize = 32;
pub const DISCREPANCY: [(&str, &str); 4] = [
    ("parameters.tau", "{loguniform: {min: 0.01, max: 1}}"),
    ("parameters.reach", "{loguniform: {min: 0.05, max: 1.5}}"),
    ("outputs.head.discrepancy", "{sd: tau, range: reach}"),
    ("predictions.other.discrepancy", "{sd: tau, range: reach}"),
];
/// So that no warning comes of the residuals' size alone.
pub const FREE_SD: [(&str, &str); 2] =
    [("parameters.sigma", "{loguniform: {min: 0.005, max: 1}}"), ("outputs.head.noise.normal.sd", "sigma")];

struct Site {
    seed: u64,
    wells: Vec<usize>,
    heads: Vec<f64>,
    observed: Vec<f64>,
}

impl Site {
    fn new(seed: u64, parameters: usize, aquifer: impl Fn(Vec<usize>) -> Aquifer) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let wells = rand::seq::index::sample(&mut rng, CELLS, WELLS).into_vec();
        let heads = aquifer(wells.clone()).heads(&Vec::from_iter((0..parameters).map(|_| normal(&mut rng))));
        let observed = heads[..OBSERVED].iter().map(|head| head + NOISE_SD * normal(&mut rng)).collect();
        Self { seed, wells, heads, observed }
    }

    fn fit(&self, folder: &Path, changes: &[(&str, &str)]) -> Fallible<Inference> {
        let aquifer = Aquifer::zoned(self.wells.clone());
        let place = |wells: Range<usize>| {
            format!(
                "column: {:?}, places: {:?}",
                Vec::from_iter(wells.start + 1..=wells.end),
                &aquifer.places()[wells]
            )
        };
        let zones: String =
            (1..=ZONES).map(|zone| format!("  zone{zone}: {{normal: {{mean: 0, sd: 1}}}}\n")).collect();
        let mut workflow = Workflow::from_yaml(&format!(
            "parameters:\n{zones}outputs:\n  head: {{{}, noise: {{normal: {{sd: {NOISE_SD}}}}}}}\npredictions:\n  other: {{{}}}\n\
             observed: {{head: {:?}}}\ninference: {{simulations: 120, draws: 1000}}",
            place(0..OBSERVED),
            place(OBSERVED..WELLS),
            self.observed
        ))?;
        for (key, value) in changes {
            workflow = workflow.set(key, value)?;
        }
        let run = Run::new(workflow).simulator(move |theta: &[f64], _| Ok(aquifer.heads(&theta[..ZONES])));
        Ok(run.seed(self.seed).out(folder).execute()?)
    }

    /// The share of the other wells whose 90% band holds the true head.
    fn coverage(&self, fit: &Inference) -> Fallible<f64> {
        let bands = bands::read(fit.folder(), "other")?;
        Ok(bands
            .iter()
            .zip(&self.heads[OBSERVED..])
            .map(|(band, head)| f64::from((band.q05..band.q95).contains(head)))
            .mean())
    }
}

fn codes(fit: &Inference) -> Vec<&str> {
    fit.summary().warnings.iter().map(|warning| warning.code.as_str()).collect()
}

pub fn heterogeneous(seeds: Range<u64>, changes: &[(&str, &str)]) -> Fallible<()> {
    println!("| seed | covered | warnings |\n|---|---|---|");
    let (mut shares, mut warned) = (Vec::new(), 0);
    for seed in seeds {
        let (site, scratch) =
            (Site::new(seed, MODES, |wells| Aquifer::heterogeneous(MODES, wells)), tempfile::tempdir()?);
        let fit = site.fit(&scratch.path().join("out"), changes)?;
        let covered = site.coverage(&fit)?;
        println!("| {seed} | {covered:.2} | {} |", codes(&fit).join(", "));
        shares.push(covered);
        warned += usize::from(codes(&fit).contains(&"residuals_correlated"));
    }
    let runs = shares.len();
    println!("\nThe 90% bands cover {:.3}, and {warned} of {runs} runs warn of correlation.", shares.mean());
    Ok(())
}

pub fn clean(seeds: Range<u64>) -> Fallible<()> {
    println!("| seed | warnings | greatest ratio of sds with `outliers` | warnings |\n|---|---|---|---|");
    let (mut ratios, mut warned) = (Vec::new(), 0);
    for seed in seeds {
        let (site, scratch) = (Site::new(seed, ZONES, Aquifer::zoned), tempfile::tempdir()?);
        let sds = |fit: &Inference| {
            Vec::from_iter((1..=ZONES).filter_map(|zone| Some(fit.draws(&format!("zone{zone}"))?.std_dev())))
        };
        let plain = site.fit(&scratch.path().join("out"), &[])?;
        let robust = site.fit(plain.folder(), &[("outliers", "{share: 0.05}")])?;
        let ratio =
            sds(&robust).iter().zip(sds(&plain)).map(|(robust, plain)| robust / plain).fold(0.0, f64::max);
        println!("| {seed} | {} | {ratio:.3} | {} |", codes(&plain).join(", "), codes(&robust).join(", "));
        ratios.push(ratio);
        warned += usize::from(
            codes(&plain).iter().any(|code| ["influential", "residuals_correlated"].contains(code)),
        );
    }
    let (runs, over) = (ratios.len(), ratios.iter().filter(|ratio| **ratio > 1.15).count());
    println!(
        "\n{warned} of {runs} runs warn of influence or correlation. The greatest ratio is {:.3} on average, and over 1.15 in {over}.",
        ratios.mean()
    );
    Ok(())
}
