//! A page of HTML from a template, with its figures inside it and in plots/.

use std::collections::BTreeMap;
use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, Value};
use rayon::prelude::*;
use serde_json::json;

use super::figure::Figure;
use super::text;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::math::stats;
use crate::base::warning::Warning;
use crate::results::checks::Verdict;
use crate::store::{PLOTS, REPORT};
use crate::workflow::PublicWorkflow;

const TEMPLATES: [(&str, &str); 6] = [
    ("page.html", include_str!("page.html")),
    ("parts.html", include_str!("parts.html")),
    ("report.html", include_str!("report.html")),
    ("forecast.html", include_str!("forecast.html")),
    ("sensitivity.html", include_str!("sensitivity.html")),
    ("worth.html", include_str!("worth.html")),
];

pub fn broken(error: impl ToString) -> Error {
    Error::Inference(format!("cannot make the report: {}", error.to_string()))
}

/// The template is given `context`, and the title, the verdict, the warnings, the plots and what may be
/// shown of the resolved `workflow`.
pub fn write(
    folder: &Path,
    template: &str,
    workflow: &str,
    mut context: serde_json::Value,
    mut warnings: Vec<Warning>,
    figures: Vec<(&str, Option<Figure>)>,
) -> Result<()> {
    let draw = |(name, figure): &(&str, Option<Figure>)| {
        let path = folder.join(PLOTS).join(format!("{name}.svg"));
        let Some(figure) = figure else {
            // It may be left from other results.
            std::fs::remove_file(path).ok();
            return Ok(None);
        };
        files::write_bytes(&path, figure.svg().map_err(broken)?)?;
        Ok(Some((name.to_string(), figure.in_parts().map_err(broken)?)))
    };
    let plots: Vec<_> = figures.par_iter().map(draw).collect::<Result<_>>()?;
    warnings.sort_by_key(|warning| !warning.is_fault());
    context["title"] = json!(
        std::path::absolute(folder).unwrap_or_default().file_name().unwrap_or_default().to_string_lossy()
    );
    context["verdict"] = json!(Verdict::of(&warnings));
    context["sentence"] = json!(Verdict::of(&warnings).to_string());
    context["warnings"] = warnings.iter().map(|warning| json!([warning, warning.is_fault()])).collect();
    let workflow = PublicWorkflow::new(workflow);
    workflow.redact(&mut context);
    context["workflow"] = json!(workflow.text);
    context["plots"] = json!(plots.into_iter().flatten().collect::<BTreeMap<_, _>>());

    // A template whose name ends in .html escapes every value.
    let mut environment = Environment::new();
    TEMPLATES.iter().try_for_each(|(name, source)| environment.add_template(name, source)).map_err(broken)?;
    environment
        .add_filter("beside", |value: Value, spread: Value| text::beside(number(value), number(spread)));
    environment.add_filter("digits", |value: Value, digits: usize| match number(value) {
        whole if whole.fract() == 0.0 && whole.abs() < 1e7 => whole.to_string(),
        value => stats::rounded(value, digits),
    });
    environment.add_filter("percent", |share: Value| format!("{:.0}%", 100.0 * number(share)));
    environment.add_filter("prose", prose);
    let page = environment.get_template(template).and_then(|template| template.render(Serde(context)));
    files::write_bytes(&folder.join(REPORT), page.map_err(broken)?)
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
