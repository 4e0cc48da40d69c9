//! What the fields of PEST templates stand for: the workflow's names in any letter case, or `simulator.substitutions`.

use std::collections::HashMap;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::entry::Entry;
use super::read_up_to;
use super::table::TextTable;
use crate::base::error::{Error, Result, excerpt, suggest};
use crate::base::limits;
use crate::problem::expression::{Expression, Scope};
use crate::simulator::{Format, PestField, PestTemplate, Template};

struct Substitution {
    expression: String,
    place: String,
}

/// Each map is by a field's name in lower case.
pub struct PestFields {
    substitutions: HashMap<String, Substitution>,
    /// Among all templates, so that a parameter has one value everywhere.
    narrowest: HashMap<String, usize>,
}

pub struct FilledTemplate {
    pub template: Template,
    /// The expression of each distinct field, with its narrowest width.
    pub meanings: Vec<String>,
}

impl PestFields {
    /// `section` is `simulator`.
    pub fn new(section: &Entry, directory: &Path) -> Result<Self> {
        let listed = section.get("templates").into_iter().flat_map(|templates| match templates.entries() {
            Ok(entries) => entries.into_iter().map(|(_, file)| file).collect(),
            Err(_) => templates.items(),
        });
        let mut narrowest = HashMap::new();
        for file in listed.chain(section.get("stdin").and_then(|stdin| stdin.get("file"))) {
            // A mistake is reported where the template is read.
            let source = read_up_to(&directory.join(file.text()?), limits::FILE_BYTES).unwrap_or_default();
            for field in PestTemplate::parse(&source).into_iter().flatten().flat_map(|parsed| parsed.fields) {
                let width = narrowest.entry(field.name.to_lowercase()).or_insert(field.width);
                *width = field.width.min(*width);
            }
        }
        let substitutions = section.optional("substitutions", |entry| substitutions(entry, directory))?;
        Ok(Self { substitutions: substitutions.unwrap_or_default(), narrowest })
    }

    /// `verbatim` holds the constants as they were typed. An error comes with its line.
    pub fn fill(
        &self,
        parsed: &PestTemplate,
        scope: &Scope,
        verbatim: &IndexMap<String, String>,
    ) -> Result<FilledTemplate, (usize, String)> {
        let known: IndexSet<&str> = scope.keys().chain(verbatim.keys()).map(String::as_str).collect();
        let (mut parts, mut meanings) = (Vec::new(), IndexSet::new());
        for field in &parsed.fields {
            let name = field.name.to_lowercase();
            let narrowest = self.narrowest.get(&name).copied().unwrap_or(field.width);
            let format = Format::of_field(field.width, narrowest);
            let value = |text: &str| {
                let typed = format!("the field `{}` on line {}", excerpt(&field.name), field.line);
                Template::of_value(typed, Expression::parse(text, scope)?, format)
            };
            let (meaning, filled) = match self.substitutions.get(&name) {
                Some(Substitution { expression, place }) => {
                    (expression.clone(), value(expression).map_err(|cause| format!("by {place}: {cause}")))
                }
                None => {
                    let own = own_name(field, &known).map_err(|cause| (field.line, cause))?;
                    let as_typed = verbatim.get(&own).and_then(|text| format.padded(text.clone()).ok());
                    let filled = as_typed.map_or_else(|| value(&own), |text| Ok(Template::literal(text)));
                    (own, filled)
                }
            };
            let filled =
                filled.map_err(|cause| (field.line, format!("in `{}`: {cause}", excerpt(&field.name))))?;
            parts.extend([Template::literal(field.before), filled]);
            meanings.insert(format!("{meaning} {narrowest}"));
        }
        // PEST ends the last line, and Fortran needs that.
        let is_ended = parsed.after.ends_with(b"\n");
        parts.extend([Template::literal(parsed.after), Template::literal(if is_ended { "" } else { "\n" })]);
        Ok(FilledTemplate { template: Template::joined(parts), meanings: Vec::from_iter(meanings) })
    }
}

/// The field's name as the workflow spells it. It may pick an element, as `k[3]` does.
fn own_name(field: &PestField, known: &IndexSet<&str>) -> Result<String, String> {
    let (name, element) = field.name.split_at(field.name.find('[').unwrap_or(field.name.len()));
    if known.contains(name) {
        return Ok(field.name.clone());
    }
    match known.iter().filter(|own| own.eq_ignore_ascii_case(name)).collect::<Vec<_>>()[..] {
        [only] => Ok(format!("{only}{element}")),
        [] => Err(format!(
            "`{}` is no parameter, constant or derived value, and not among `simulator.substitutions`; {}",
            excerpt(name),
            suggest(name, known.iter().copied())
        )),
        [one, other, ..] => Err(format!("`{}` could be `{one}` or `{other}`", excerpt(name))),
    }
}

/// A map, or the path of a table with the columns `name` and `value`.
fn substitutions(entry: &Entry, directory: &Path) -> Result<HashMap<String, Substitution>> {
    let mut all = HashMap::new();
    let mut add = |name: &str, expression: &str, place: String| {
        let substitution = Substitution { expression: expression.to_owned(), place: place.clone() };
        match all.insert(name.to_lowercase(), substitution) {
            Some(_) => Err(Error::input(place, format!("`{}` is there twice", excerpt(name)))),
            None => Ok(()),
        }
    };
    if let Some(file) = entry.value.as_str() {
        for row in TextTable::read(&directory.join(file), &["name"], None)?.rows() {
            add(row.require(&["name"])?, row.require(&["value"])?, row.place.clone())?;
        }
    } else {
        entry.entries()?.iter().try_for_each(|(name, value)| add(name, value.text()?, value.place()))?;
    }
    Ok(all)
}
