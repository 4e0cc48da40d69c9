//! From PEST's parameters to priors, and to what the templates' fields stand for.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::control::{Adjustment, PestParameter};
use super::draft::Draft;
use super::spelling::{csv_text, quoted, short};
use crate::base::error::{Error, Result, excerpt, first_few};
use crate::base::limits;

/// More parameters, or substitutions, than this go into a table.
const MOST_INLINE: usize = 20;
const SETTINGS: [&str; 6] = ["mean", "sd", "mu", "sigma", "min", "max"];

pub struct PestPriors {
    /// The section `parameters`.
    pub section: String,
    /// The key of that name, or nothing.
    pub substitutions: String,
    pub count: usize,
}

struct PriorRow {
    name: String,
    family: &'static str,
    settings: [(&'static str, String); 4],
}

fn is_adjusted(one: &PestParameter) -> bool {
    matches!(one.adjustment, Adjustment::Linear | Adjustment::Logarithmic) && one.bounds[0] != one.bounds[1]
}

/// The bounds are `range` sd apart.
fn prior(one: &PestParameter, name: String, range: f64) -> Result<PriorRow> {
    let [low, high] = one.bounds;
    let fail = |cause: &str| Err(Error::input(&one.place, format!("`{}` {cause}", excerpt(&one.name))));
    let (min, max) = (("min", short(low)), ("max", short(high)));
    if !(low..=high).contains(&one.initial) {
        fail("does not start between its lower and its upper bound")
    } else if one.adjustment == Adjustment::Linear {
        let sd = one.sd.unwrap_or((high - low) / range);
        Ok(PriorRow {
            name,
            family: "normal",
            settings: [("mean", short(one.initial)), ("sd", short(sd)), min, max],
        })
    } else if low <= 0.0 {
        fail("is `log`, so its bounds must be above 0")
    } else {
        let of_bounds = format!("log({}/{})/{}", short(high), short(low), short(range));
        let sigma = one.sd.map_or(of_bounds, |sd| format!("log(10)*{}", short(sd)));
        let mu = format!("log({})", short(one.initial));
        Ok(PriorRow { name, family: "lognormal", settings: [("mu", mu), ("sigma", sigma), min, max] })
    }
}

/// What the program gets: the value times the scale, plus the offset. `names` are those of the adjusted parameters.
fn expression(
    one: &PestParameter,
    all: &IndexMap<String, PestParameter>,
    names: &HashMap<&str, String>,
) -> String {
    let parent = if let Adjustment::Tied(parent) = &one.adjustment { &all[parent] } else { one };
    let Some(mut text) = names.get(&*parent.name).cloned() else {
        return short(one.initial * one.scale + one.offset);
    };
    let factor = one.scale * if one.initial == parent.initial { 1.0 } else { one.initial / parent.initial };
    if factor != 1.0 {
        text += &format!("*{}", short(factor));
    }
    if one.offset != 0.0 {
        text += &format!("{}{}", if one.offset < 0.0 { '-' } else { '+' }, short(one.offset.abs()));
    }
    text
}

/// `fields` are the names in the templates, in lower case.
pub fn priors(
    all: &IndexMap<String, PestParameter>,
    fields: &HashSet<String>,
    range: f64,
    draft: &mut Draft,
) -> Result<PestPriors> {
    let adjusted: Vec<&PestParameter> = all.values().filter(|one| is_adjusted(one)).collect();
    if !(1..=limits::PARAMETERS).contains(&adjusted.len()) {
        let cause = format!(
            "{} parameters are adjustable, and there must be from 1 up to the limit of {}; fixed and tied ones do not count",
            adjusted.len(),
            limits::PARAMETERS
        );
        return Err(Error::input(&all[0].place, cause));
    }
    let names: HashMap<&str, String> =
        adjusted.iter().map(|one| (&*one.name, draft.names.claim(&one.name))).collect();
    let rows = adjusted
        .iter()
        .map(|one| prior(one, names[&*one.name].clone(), range))
        .collect::<Result<Vec<_>>>()?;
    let renamed: Vec<String> =
        adjusted.iter().map(|one| one.name.clone()).filter(|name| names[&**name] != *name).collect();
    if let Some(first) = renamed.first().map(|first| names[&**first].clone()) {
        let listed = first_few(renamed.into_iter());
        draft
            .omitted
            .push(format!("A workflow cannot have the names {listed}, so they are spelt as in `{first}`."));
    }
    let absent: Vec<String> =
        all.iter().filter(|(key, _)| !fields.contains(*key)).map(|(_, one)| one.name.clone()).collect();
    if !absent.is_empty() {
        draft.omitted.push(format!("No template has the parameters {}.", first_few(absent.into_iter())));
    }
    let meanings = all.values().map(|one| vec![one.name.clone(), expression(one, all, &names)]);
    let substitutions: Vec<Vec<String>> = meanings.filter(|pair| pair[0] != pair[1]).collect();
    Ok(PestPriors {
        count: rows.len(),
        section: section(&rows, draft),
        substitutions: key(substitutions, draft),
    })
}

fn section(rows: &[PriorRow], draft: &mut Draft) -> String {
    if rows.len() <= MOST_INLINE {
        let line = |PriorRow { name, family, settings }: &PriorRow| {
            let settings = settings.clone().map(|(key, value)| format!("{key}: {value}"));
            format!("  {name}: {{{family}: {{{}}}}}\n", settings.join(", "))
        };
        return format!("parameters:\n{}", rows.iter().map(line).collect::<String>());
    }
    let value = |row: &PriorRow, key: &str| {
        row.settings.iter().find(|setting| setting.0 == key).map(|own| own.1.clone())
    };
    let keys: Vec<&str> =
        SETTINGS.into_iter().filter(|key| rows.iter().any(|row| value(row, key).is_some())).collect();
    let cells = |row: &PriorRow| {
        let settings = keys.iter().map(|key| value(row, key).unwrap_or_default());
        [row.name.clone(), row.family.to_owned()].into_iter().chain(settings).collect()
    };
    draft.add("parameters.csv", csv_text(&[&["name", "prior"], &keys[..]].concat(), rows.iter().map(cells)));
    "parameters:\n  file: parameters.csv\n".to_owned()
}

fn key(substitutions: Vec<Vec<String>>, draft: &mut Draft) -> String {
    const HEADING: &str =
        "  # What the templates get for tied, fixed, scaled and renamed parameters.\n  substitutions:";
    match substitutions.len() {
        0 => String::new(),
        1..=MOST_INLINE => {
            let line = |pair: &Vec<String>| format!("    {}: {}\n", quoted(&pair[0]), pair[1]);
            format!("{HEADING}\n{}", substitutions.iter().map(line).collect::<String>())
        }
        _ => {
            draft.add("substitutions.csv", csv_text(&["name", "value"], substitutions.into_iter()));
            format!("{HEADING} substitutions.csv\n")
        }
    }
}
