//! What a simulation's result depends on. A run folder compares it before it reuses anything.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::lists::Lists;
use super::templates::TemplateText;
use super::words::{words, words_in_values};
use super::{outputs, selectors};
use crate::base::digest;
use crate::base::math::matrix::Matrix;
use crate::problem::Problem;
use crate::simulator::read::{Output, Selector};
use crate::store::record::v4::WORDS;

/// Keys under `simulator` that change what a run gives.
const DECISIVE: [&str; 12] = [
    "command",
    "mode",
    "inputs",
    "stdin",
    "templates",
    "env",
    "pre",
    "post",
    "exit_codes",
    "require",
    "forbid",
    "version",
];

pub fn identity(
    tree: &Value,
    lists: &Lists,
    problem: &Problem,
    outputs: &[Output],
    templates: &[TemplateText],
) -> IndexMap<String, String> {
    let mut identity = IndexMap::new();
    let mut add = |name: String, value: String| identity.insert(name, value);
    let parameters = tree["parameters"].as_object().into_iter().flatten();
    add(
        "parameters".to_owned(),
        parameters.clone().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", "),
    );
    let mut used = HashSet::new();
    for (name, prior) in parameters {
        // A program is given these as they were typed.
        let is_verbatim = prior.get("fixed").or(prior.get("categorical")).is_some();
        add(format!("parameters.{name}"), canonical(prior, !is_verbatim));
        used.extend(words_in_values(prior));
    }
    for (key, list) in lists.iter().filter(|(key, _)| key.starts_with("parameters.")) {
        add(key.clone(), describe(list));
    }
    if !tree["constraints"].is_null() {
        add("constraints".to_owned(), canonical(&tree["constraints"], false).replace(' ', ""));
        used.extend(words_in_values(&tree["constraints"]));
    }
    if !problem.conditions.is_empty() {
        add("observed.conditions".to_owned(), problem.conditions.join(", "));
    }
    for (name, domain) in problem.conditions.iter().zip(&problem.domains[problem.parameters.len()..]) {
        domain
            .words()
            .map(|levels| add(format!("{WORDS}{name}"), Value::from(levels.typed.clone()).to_string()));
    }
    used.extend(words_in_values(&tree["simulator"]["inputs"]));
    for key in DECISIVE.iter().filter(|key| !tree["simulator"][**key].is_null()) {
        add(format!("simulator.{key}"), canonical(&tree["simulator"][*key], false));
    }

    for TemplateText { file, digest, words } in templates {
        if let Some(file) = file {
            add(format!("template:{file}"), digest.clone());
        }
        used.extend(words.iter().cloned());
    }
    // A derived value uses only names that come before it.
    for section in ["derived", "constants"] {
        for (name, value) in tree[section].as_object().into_iter().flatten().rev() {
            if used.contains(name) && !value.is_null() {
                used.extend(words(&canonical(value, false)));
                let key = format!("{section}.{name}");
                let text = lists.get(&key).map_or_else(|| canonical(value, false), describe);
                add(key, text);
            }
        }
    }

    let (predictions, compared): (Vec<&Output>, Vec<&Output>) =
        outputs.iter().partition(|output| output.is_prediction);
    let names = |outputs: &[&Output]| {
        outputs.iter().map(|output| output.name.as_str()).collect::<Vec<_>>().join(", ")
    };
    add("outputs".to_owned(), names(&compared));
    if !predictions.is_empty() {
        add("predictions".to_owned(), names(&predictions));
    }
    for Output { name, reader, interpolation, is_prediction, .. } in outputs {
        let section = if *is_prediction { "predictions" } else { "outputs" };
        for key in selectors::KEYS.iter().chain(&outputs::CHECKS) {
            let mut value = tree[section][name][*key].clone();
            value.as_object_mut().and_then(|settings| settings.remove("at"));
            if value["values"].is_object() {
                value["values"].take();
            }
            if !(value.is_null() || *key == "from" && value == "stdout") {
                add(format!("{section}.{name}.{key}"), canonical(&value, outputs::CHECKS.contains(key)));
            }
        }
        if let Selector::Instructed(own) = &reader.selector {
            add(
                format!("{section}.{name}.instructions"),
                format!("a file with the digest {}", own.instructions.digest),
            );
        }
        let columns: Vec<String> = reader.selector.keys().iter().map(|keys| keys.join("\n")).collect();
        if !columns.is_empty() && tree[section][name]["key"]["values"].is_object() {
            add(format!("keys:{name}"), digest::of_bytes(columns.join("\n\n")));
        }
        if let Some(interpolation) = interpolation {
            let times: Vec<u8> = interpolation.at.iter().flat_map(|time| time.to_le_bytes()).collect();
            add(format!("times:{name}"), digest::of_bytes(times));
        }
    }
    identity
}

/// The part of an identity that says how one output or prediction is read.
#[derive(PartialEq)]
pub struct SelectorKey(Vec<Option<String>>);

impl SelectorKey {
    /// `None` if the identity reads nothing of that name.
    pub fn of(identity: &IndexMap<String, String>, name: &str) -> Option<Self> {
        let is_listed = |section: &&str| {
            identity.get(*section).is_some_and(|names| names.split(", ").any(|own| own == name))
        };
        let section = ["outputs", "predictions"].into_iter().find(is_listed)?;
        let settings =
            selectors::KEYS.iter().chain(&outputs::CHECKS).map(|key| format!("{section}.{name}.{key}"));
        let keys = [format!("keys:{name}"), format!("times:{name}")].into_iter().chain(settings);
        Some(Self(keys.map(|key| identity.get(&key).cloned()).collect()))
    }

    /// Whether it is every number on stdout.
    pub fn takes_all(&self) -> bool {
        let names = ["keys", "times"].iter().chain(&selectors::KEYS).chain(&["interpolate"]);
        names.zip(&self.0).all(|(_, setting)| setting.is_none())
    }

    /// Whether the two differ at most in which keys or times they take.
    pub fn is_alike(&self, other: &Self) -> bool {
        let names = ["keys", "times"].iter().chain(&selectors::KEYS).chain(&outputs::CHECKS);
        let without_values = |text: &Option<String>| {
            text.as_ref().and_then(|text| text.split("values: ").next().map(str::to_owned))
        };
        names.zip(self.0.iter().zip(&other.0)).all(|(name, (own, other))| match *name {
            "keys" | "times" | "length" => true,
            "key" => without_values(own) == without_values(other),
            _ => own == other,
        })
    }
}

fn describe(list: &Matrix) -> String {
    format!("a list with the digest {}", digest::of_bytes(bytemuck::cast_slice(list.values())))
}

/// One spelling for a value, whatever its layout, the order of its keys and, if `numeric`, the spelling of its numbers.
fn canonical(value: &Value, numeric: bool) -> String {
    match value {
        Value::String(text) => match text.parse::<f64>() {
            Ok(number) if numeric => format!("{number:?}"),
            _ => format!("{value}"),
        },
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| canonical(item, numeric)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(map) => {
            let mut entries: Vec<String> =
                map.iter().map(|(key, value)| format!("{key}: {}", canonical(value, numeric))).collect();
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }
        _ => "null".to_owned(),
    }
}
