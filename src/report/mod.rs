//! report.html, and each of its figures as SVG.

mod axis;
mod density;
mod figure;
mod learning;
mod posterior;
mod predictive;
mod text;
mod vectors;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde_json::json;

use crate::analysis::Results;
use crate::diagnostics::{Details, Diagnosis, Verdict};
use crate::error::{Error, Result};
use crate::problem::{Domain, Variable};
use crate::store::{Manifest, PLOTS, REPORT};
use crate::warning::Warning;
use crate::{files, stats};
use figure::Figure;
use learning::Named;
use predictive::Predictions;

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

fn broken(error: impl ToString) -> Error {
    Error::Inference(format!("cannot make the report: {}", error.to_string()))
}

impl Report<'_> {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let Self { results: Results { summary, .. }, diagnosis, manifest, workflow, is_reuse, .. } = self;
        let mut plots = BTreeMap::new();
        for (name, figure) in self.figures() {
            let Some(svg) = figure.as_ref().map(Figure::svg).transpose().map_err(broken)? else { continue };
            files::write_bytes(&folder.join(PLOTS).join(format!("{name}.svg")), &svg)?;
            plots.insert(name, svg);
        }
        let mut warnings: Vec<Warning> =
            serde_json::from_value(summary["warnings"].clone()).map_err(broken)?;
        warnings.extend(diagnosis.iter().flat_map(|diagnosis| diagnosis.warnings.clone()));
        warnings.sort_by_key(|warning| !warning.is_fault());
        let digests = manifest.identity.iter().filter(|(key, _)| Manifest::is_digest(key));
        let context = json!({
            "title": std::path::absolute(folder).unwrap_or_default().file_name().unwrap_or_default().to_string_lossy(),
            "verdict": Verdict::of(&warnings),
            "sentence": Verdict::of(&warnings).to_string(),
            "warnings": warnings.iter().map(|warning| (warning, warning.is_fault())).collect::<Vec<_>>(),
            "summary": summary,
            "diagnosis": diagnosis,
            "identity": digests.map(|(key, digest)| (Manifest::title(key), digest)).collect::<Vec<_>>(),
            "run_seed": manifest.seed,
            "workflow": workflow,
            "is_reuse": is_reuse,
            "is_cut": self.cornered().len() > posterior::MOST_IN_CORNER,
            "has_vectors": self.results.joint.parameters().iter().any(posterior::is_long),
            "most_panels": posterior::MOST_PANELS,
            "plots": plots,
        });
        // A template whose name ends in .html escapes every value.
        let mut environment = Environment::new();
        environment
            .add_filter("beside", |value: Value, spread: Value| text::beside(number(value), number(spread)));
        environment.add_filter("digits", |value: Value, digits: usize| match number(value) {
            whole if whole.fract() == 0.0 && whole.abs() < 1e7 => whole.to_string(),
            value => stats::rounded(value, digits),
        });
        environment.add_filter("prose", prose);
        let page = environment.render_named_str("report.html", include_str!("report.html"), Serde(context));
        files::write_bytes(&folder.join(REPORT), page.map_err(broken)?)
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

    /// Those that the corner plot chooses among. Long vectors stand in it only if there is nothing else.
    fn cornered(&self) -> Vec<usize> {
        let parameters = self.results.joint.parameters();
        let short = self.columns(parameters, 0);
        if short.is_empty() { self.columns(parameters, FEW_OF_A_VECTOR) } else { short }
    }

    fn figures(&self) -> Vec<(&'static str, Option<Figure>)> {
        let Self { results, details, diagnosis, .. } = *self;
        let Results { problem, joint, quantities, .. } = results;
        let (cornered, traced) = (
            posterior::quantities(results, &self.cornered()),
            self.columns(joint.parameters(), FEW_OF_A_VECTOR),
        );
        let apart = if cornered.len() > posterior::MOST_IN_CORNER { 0 } else { joint.parameters().len() };
        let mut alone = self.columns(&joint.variables[apart..], 0);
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
        let predictions = Predictions::new(
            results,
            &details.nearby,
            diagnosis.map_or(&[], |diagnosis| &diagnosis.predictive),
        );
        vec![
            ("corner", Some(posterior::corner(&cornered))),
            ("marginals", posterior::marginals(&posterior::quantities(results, &alone))),
            ("vectors", vectors::figure(results)),
            ("predictive", predictions.figure()),
            ("misfit", predictions.misfit()),
            ("rounds", learning::rounds(&details.stages, &ordered)),
            ("losses", learning::losses(&results.likelihood.training_log().losses)),
            ("traces", posterior::traces(results, &posterior::quantities(results, &traced))),
            ("calibration", learning::ranks(&details.ranks, &of_trial)),
            ("sbc", diagnosis.and_then(|diagnosis| learning::ranks(&diagnosis.ranks, &of_trial))),
            ("coverage", diagnosis.and_then(|diagnosis| learning::coverage(&diagnosis.joint_ranks))),
            ("failures", learning::failures(&details.failure_rates, &of_trial)),
        ]
    }
}

/// JSON has `null` for a number that is not finite.
fn number(value: Value) -> f64 {
    f64::try_from(value).unwrap_or(f64::NAN)
}

/// A message as HTML, with what it has in backticks as code.
fn prose(text: &str) -> Value {
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => minijinja::HtmlEscape(part).to_string(),
        _ => format!("<code>{}</code>", minijinja::HtmlEscape(part)),
    };
    Value::from_safe_string(text.split('`').enumerate().map(part).collect())
}
