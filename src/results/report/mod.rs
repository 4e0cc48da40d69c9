//! report.html, and each of its figures as SVG.

mod axis;
mod density;
mod explained;
mod explained_text;
mod figure;
mod forecast;
mod generated;
mod image;
mod information;
mod learning;
mod maps;
mod page;
mod posterior;
mod predictions;
mod predictive;
mod residuals;
mod series;
mod shares;
mod text;
mod trials;
mod vectors;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

pub use explained::{of_sensitivity, of_worth};
pub use forecast::ForecastReport;

use crate::base::error::Result;
use crate::base::warning::{Note, Warning};
use crate::likelihood::TrialLimit;
use crate::problem::{Domain, Variable};
use crate::results::analysis::Results;
use crate::results::checks::{Details, Diagnosis};
use crate::rounds::design::proposal::proposal_trials;
use crate::store::Manifest;
use figure::Figure;
use learning::Named;
use predictions::Shown;
use predictive::Predictive;
use trials::Trials;

/// The first elements that stand for a long vector, where each has a panel.
const FEW_OF_A_VECTOR: usize = 3;

/// Everything that a report shows.
pub struct Report<'a> {
    pub results: &'a Results<'a>,
    pub details: &'a Details,
    pub diagnosis: Option<&'a Diagnosis>,
    pub manifest: &'a Manifest,
    /// The resolved workflow.
    pub workflow: &'a str,
    /// Whether the posterior is another than the run's own.
    pub is_reuse: bool,
}

impl Report<'_> {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let Self { results, details, diagnosis, manifest, workflow, is_reuse } = *self;
        let Results { summary, joint, observation, .. } = results;
        let mut warnings: Vec<Warning> =
            serde_json::from_value(summary["warnings"].clone()).map_err(page::broken)?;
        warnings.extend(diagnosis.iter().flat_map(|diagnosis| diagnosis.warnings.clone()));
        let predictive =
            Predictive::new(results, details, diagnosis.map_or(&[], |diagnosis| &diagnosis.predictive));
        let informed = information::by_information(results, self.columns(joint.parameters(), usize::MAX));
        let (trials, cornered) = (Trials::new(results), self.cornered(&informed));
        let digests = manifest.identity.iter().filter(|(key, _)| Manifest::is_digest(key));
        let context = json!({
            "summary": summary,
            "diagnosis": diagnosis,
            "identity": digests.map(|(key, digest)| (Manifest::title(key), digest)).collect::<Vec<_>>(),
            "run_seed": manifest.seed,
            "is_reuse": is_reuse,
            "is_cut": cornered.len() > posterior::MOST_IN_CORNER,
            "has_vectors": cornered.len() < informed.len(),
            "most_panels": posterior::MOST_PANELS,
            "has_data": !observation.is_absent(),
            "coverage": predictive.coverage(),
            "has_replicated": predictive.has_replicated(),
            "has_unbanded": predictive.has_unbanded(),
            "replicates": trials.replicates(),
            "proposed_for_some": self.proposed_for_some(),
        });
        let series =
            results.predicted.iter().flat_map(|predicted| &predicted.series).filter(|one| !one.is_output);
        let predicted = Shown { series: series.collect(), problem: results.problem, held_back: &[] };
        let mut figures = self.of_parameters(&cornered);
        figures.extend([
            ("predictive", predictive.figure()),
            ("misfit", predictive.misfit()),
            ("residuals", residuals::figure(results)?),
            ("map", maps::of_places(results, &predictive)),
            ("images", maps::images(results, &predictive)),
            ("generated", generated::images(results)),
            ("variograms", generated::variograms(results)),
            ("catalogues", generated::catalogues(results)),
            ("distributions", trials.distributions()),
            ("trials", trials.by_division()),
            ("forecast", predicted.series_figure()),
            ("predicted_images", predicted.image_figure()),
            ("predictions", predicted.scalar_figure()),
        ]);
        page::write(folder, "report.html", workflow, context, warnings, figures)
    }

    /// Whether the posterior of some round was given only a part of the trials.
    fn proposed_for_some(&self) -> bool {
        let Results { observation, likelihood, summary, .. } = self.results;
        let fell_back = summary["notes"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|note| note["code"] == Note::FellBack.to_string());
        // Before format 3, a flow had as few as an emulator.
        let limit = if fell_back || self.manifest.format < 3 {
            TrialLimit::FEW
        } else {
            likelihood.profile().proposal_trials
        };
        proposal_trials(observation, limit).trials.height() < observation.trials.height()
    }

    /// The columns of these variables that vary, with at most `most` of each long one.
    fn columns(&self, variables: &[Variable], most: usize) -> Vec<usize> {
        let own = |variable: &Variable| {
            variable.columns.clone().take(if posterior::is_long(variable) { most } else { usize::MAX })
        };
        variables
            .iter()
            .flat_map(own)
            .filter(|column| !self.results.quantities[*column].domain.is_fixed())
            .collect()
    }

    /// Those that the corner plot chooses among, the best informed first. Long vectors stand in it only if there is
    /// nothing else.
    fn cornered(&self, informed: &[usize]) -> Vec<usize> {
        let short = self.columns(self.results.joint.parameters(), 0);
        informed.iter().copied().filter(|column| short.is_empty() || short.contains(column)).collect()
    }

    fn of_parameters(&self, cornered: &[usize]) -> Vec<(&'static str, Option<Figure>)> {
        let Self { results, details, diagnosis, .. } = *self;
        let Results { problem, joint, quantities, .. } = results;
        let (is_cut, traced) =
            (cornered.len() > posterior::MOST_IN_CORNER, self.columns(joint.parameters(), FEW_OF_A_VECTOR));
        let mut in_corner = cornered[..cornered.len().min(posterior::MOST_IN_CORNER)].to_vec();
        in_corner.sort_unstable();
        let mut alone =
            self.columns(&joint.variables[if is_cut { 0 } else { joint.parameters().len() }..], 0);
        alone.truncate(posterior::MOST_PANELS);
        // Categories and angles have no quantiles to follow.
        let is_ordered =
            |column: &&usize| matches!(quantities[**column].domain, Domain::Real | Domain::Whole);
        let ordered: Vec<Named> = traced
            .iter()
            .filter(is_ordered)
            .map(|&column| Named { column, name: &quantities[column].name })
            .collect();
        let sources: BTreeSet<usize> =
            traced.iter().filter_map(|column| quantities[*column].source).collect();
        let inputs = sources.into_iter().filter(|column| !problem.prior.has_default(*column));
        let of_trial: Vec<Named> =
            inputs.map(|column| Named { column, name: &problem.parameters[column] }).collect();
        vec![
            ("corner", Some(posterior::corner(&posterior::quantities(results, &in_corner)))),
            ("intervals", is_cut.then(|| information::intervals(results, cornered)).flatten()),
            ("marginals", posterior::marginals(&posterior::quantities(results, &alone))),
            ("vectors", vectors::figure(results)),
            ("rounds", learning::rounds(&details.stages, &results.draws, self.proposed_for_some(), &ordered)),
            ("losses", learning::losses(&results.likelihood.training_log().losses)),
            ("traces", posterior::traces(results, &posterior::quantities(results, &traced))),
            ("calibration", learning::ranks(&details.ranks, &of_trial)),
            ("sbc", diagnosis.and_then(|diagnosis| learning::ranks(&diagnosis.ranks, &of_trial))),
            ("coverage", diagnosis.and_then(|diagnosis| learning::coverage(&diagnosis.joint_ranks))),
            ("failures", learning::failures(&details.failure_rates, &of_trial)),
        ]
    }
}
