//! report.html, and each of its figures as SVG.

mod axis;
mod density;
mod figure;
mod learning;
mod posterior;
mod predictive;
mod text;

use std::collections::BTreeMap;
use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde_json::json;

use crate::analysis::Results;
use crate::diagnostics::{Details, Diagnosis, Verdict};
use crate::error::{Error, Result};
use crate::store::{Manifest, PLOTS, REPORT};
use crate::warning::Warning;
use crate::{files, stats};
use figure::Figure;
use predictive::Predictions;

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
        let Self {
            results: Results { summary, problem, .. }, diagnosis, manifest, workflow, is_reuse, ..
        } = self;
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
            "is_cut": problem.parameters.len() > posterior::MOST_IN_CORNER,
            "most_panels": posterior::MOST_PANELS,
            "plots": plots,
        });
        // A template whose name ends in .html escapes every value.
        let mut environment = Environment::new();
        environment.add_filter("beside", |value: Value, spread: Value| {
            stats::resolving(number(value), number(spread))
        });
        environment.add_filter("digits", |value: Value, digits: usize| match number(value) {
            whole if whole.fract() == 0.0 && whole.abs() < 1e7 => whole.to_string(),
            value => stats::rounded(value, digits),
        });
        environment.add_filter("prose", prose);
        let page = environment.render_named_str("report.html", include_str!("report.html"), Serde(context));
        files::write_bytes(&folder.join(REPORT), page.map_err(broken)?)
    }

    fn figures(&self) -> Vec<(&'static str, Option<Figure>)> {
        let Self { results, details, diagnosis, .. } = *self;
        let (names, quantities) = (&results.problem.parameters, posterior::quantities(results));
        let (parameters, derived) = quantities.split_at(names.len());
        let predictions = Predictions::new(
            results,
            &details.nearby,
            diagnosis.map_or(&[], |diagnosis| &diagnosis.predictive),
        );
        vec![
            ("corner", Some(posterior::corner(parameters))),
            (
                "marginals",
                posterior::marginals(if names.len() > posterior::MOST_IN_CORNER {
                    &quantities
                } else {
                    derived
                }),
            ),
            ("predictive", predictions.figure()),
            ("misfit", predictions.misfit()),
            ("rounds", learning::rounds(&details.stages, names)),
            ("losses", learning::losses(&results.likelihood.training_log().losses)),
            ("traces", posterior::traces(results, parameters)),
            ("calibration", learning::ranks(&details.ranks, names)),
            ("sbc", diagnosis.and_then(|diagnosis| learning::ranks(&diagnosis.ranks, names))),
            ("coverage", diagnosis.and_then(|diagnosis| learning::coverage(&diagnosis.joint_ranks))),
            ("failures", learning::failures(&details.failure_rates, names)),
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
