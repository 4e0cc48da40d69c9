//! What a PEST control file says of the parameters, the observations and the model.

use std::collections::HashSet;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::sections::{Sections, portable};
use crate::base::error::{Error, Result, excerpt, first_few};
use crate::simulator::number;
use crate::workflow::table::TextRow;

const PARAMETER_COLUMNS: [&str; 10] = [
    "parnme",
    "partrans",
    "parchglim",
    "parval1",
    "parlbnd",
    "parubnd",
    "pargp",
    "scale",
    "offset",
    "dercom",
];
const OBSERVATION_COLUMNS: [&str; 4] = ["obsnme", "obsval", "weight", "obgnme"];
/// Those that version 2 adds, and its other names for the ones above.
const OTHER_COLUMNS: [&str; 6] = ["standard_deviation", "partied", "name", "transform", "value", "group"];

#[derive(Clone, Debug, PartialEq)]
pub enum Adjustment {
    Linear,
    Logarithmic,
    Fixed,
    /// To the parameter of this name, in lower case.
    Tied(String),
}

#[derive(Debug)]
pub struct PestParameter {
    pub name: String,
    pub place: String,
    pub adjustment: Adjustment,
    pub initial: f64,
    pub bounds: [f64; 2],
    pub scale: f64,
    pub offset: f64,
    /// In log10, for a logarithmic one.
    pub sd: Option<f64>,
}

#[derive(Debug)]
pub struct PestObservation {
    pub name: String,
    pub value: f64,
    pub weight: f64,
    pub group: String,
    pub sd: Option<f64>,
}

/// A template or an instruction file, and the model's file that goes with it.
#[derive(Debug)]
pub struct FilePair {
    pub own: String,
    pub model: String,
    pub place: String,
}

pub struct ControlFile {
    /// By their names in lower case, like the observations.
    pub parameters: IndexMap<String, PestParameter>,
    pub observations: IndexMap<String, PestObservation>,
    pub commands: Vec<String>,
    pub files: Vec<FilePair>,
    pub options: IndexMap<String, String>,
    /// What has been found that no workflow can say.
    pub omitted: Vec<String>,
}

fn number_in(row: &TextRow, headings: &[&str]) -> Result<Option<f64>> {
    let parse = |text: &str| {
        let value = number::parse(text, false).filter(|value| value.is_finite());
        value.ok_or_else(|| {
            row.fail(format!("`{}` must be a number, and is `{}`", headings[0], excerpt(text)))
        })
    };
    row.get(headings).map(parse).transpose()
}

fn required_number(row: &TextRow, headings: &[&str]) -> Result<f64> {
    row.require(headings).and(number_in(row, headings)).map(Option::unwrap_or_default)
}

fn standard_deviation(row: &TextRow) -> Result<Option<f64>> {
    match number_in(row, &["standard_deviation"])? {
        Some(sd) if sd <= 0.0 => Err(row.fail("`standard_deviation` must be above 0")),
        sd => Ok(sd),
    }
}

fn parameter(row: &TextRow) -> Result<PestParameter> {
    let adjustment = match &*row.require(&["partrans", "transform"])?.to_lowercase() {
        "none" => Adjustment::Linear,
        "log" => Adjustment::Logarithmic,
        "fixed" => Adjustment::Fixed,
        "tied" => Adjustment::Tied(row.get(&["partied"]).unwrap_or_default().to_lowercase()),
        other => {
            return Err(
                row.fail(format!("expected `none`, `log`, `fixed` or `tied`, found `{}`", excerpt(other)))
            );
        }
    };
    Ok(PestParameter {
        name: row.require(&["parnme", "name"])?.to_owned(),
        place: row.place.clone(),
        adjustment,
        initial: required_number(row, &["parval1", "value"])?,
        bounds: [
            required_number(row, &["parlbnd", "lower_bound"])?,
            required_number(row, &["parubnd", "upper_bound"])?,
        ],
        scale: number_in(row, &["scale"])?.unwrap_or(1.0),
        offset: number_in(row, &["offset"])?.unwrap_or(0.0),
        sd: standard_deviation(row)?,
    })
}

fn observation(row: &TextRow) -> Result<PestObservation> {
    let weight = required_number(row, &["weight"])?;
    if weight < 0.0 {
        return Err(row.fail("a weight cannot be negative"));
    }
    Ok(PestObservation {
        name: row.require(&["obsnme", "name"])?.to_owned(),
        value: required_number(row, &["obsval", "value"])?,
        weight,
        group: row.get(&["obgnme", "group"]).unwrap_or_default().to_owned(),
        sd: standard_deviation(row)?,
    })
}

/// Each row under its name in lower case. `heading` is that of the names.
fn by_name<T>(
    rows: &[TextRow],
    heading: &str,
    read: fn(&TextRow) -> Result<T>,
) -> Result<IndexMap<String, T>> {
    let mut all = IndexMap::new();
    for row in rows {
        let name = row.require(&[heading, "name"])?;
        if all.insert(name.to_lowercase(), read(row)?).is_some() {
            return Err(row.fail(format!("`{}` is there twice", excerpt(name))));
        }
    }
    Ok(all)
}

fn unused_columns(rows: &[TextRow], known: &[&str], of: &str) -> Option<String> {
    let is_bound = |row: &TextRow, heading: &str| {
        heading.ends_with("er_bound") && row.get(&["parlbnd", "weight"]).is_none()
    };
    let headings =
        rows.iter().flat_map(|row| row.cells.keys().filter(move |heading| !is_bound(row, heading)));
    let is_unknown = |heading: &&String| !known.iter().chain(&OTHER_COLUMNS).any(|known| known == heading);
    let unused: IndexSet<String> = headings.filter(is_unknown).map(|heading| excerpt(heading)).collect();
    (!unused.is_empty())
        .then(|| format!("These columns of the {of} are not used: {}.", Vec::from_iter(unused).join(", ")))
}

impl ControlFile {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut sections = Sections::parse(path, text)?;
        let mut omitted = Vec::new();
        let parameters = parameters(&mut sections, &mut omitted)?;
        let inline = sections.take("observation data");
        let mut rows =
            inline.iter().map(|line| line.as_row(&OBSERVATION_COLUMNS, 4)).collect::<Result<Vec<_>>>()?;
        rows.extend(sections.take_external("observation data", &["obsnme", "name"])?);
        omitted.extend(unused_columns(&rows, &OBSERVATION_COLUMNS, "observations"));
        let mut control = Self {
            parameters,
            observations: by_name(&rows, "obsnme", observation)?,
            commands: sections.take("model command line").into_iter().map(|line| line.text).collect(),
            files: file_pairs(&mut sections)?,
            options: IndexMap::new(),
            omitted,
        };
        let counts = [
            control.parameters.len(),
            control.observations.len(),
            control.commands.len(),
            control.files.len(),
        ];
        let titles = ["parameter data", "observation data", "model command line", "model input/output"];
        if let Some((title, _)) = titles.iter().zip(counts).find(|(_, count)| *count == 0) {
            return Err(Error::input(path.display(), format!("the section `* {title}` is missing or empty")));
        }
        control.list_the_rest(sections);
        Ok(control)
    }

    fn list_the_rest(&mut self, mut sections: Sections) {
        let stated =
            sections.unread.get("control data").and_then(|lines| lines.get(1)).map(|line| line.words());
        let found = [("parameters", self.parameters.len()), ("observations", self.observations.len())];
        for (stated, (what, found)) in stated.iter().flatten().zip(found) {
            if *stated != found.to_string() {
                self.omitted.push(format!(
                    "`* control data` counts {} {what}, and the file has {found}.",
                    excerpt(stated)
                ));
            }
        }
        let groups = sections.take("observation groups");
        let has_file =
            |words: &Vec<String>| words.iter().skip(1).any(|word| number::parse(word, false).is_none());
        let correlated: Vec<String> =
            groups.iter().map(|line| line.words()).filter(has_file).map(|words| words[0].clone()).collect();
        if !correlated.is_empty() {
            self.omitted.push(format!(
                "The covariance files of the groups {} are not read, so their errors are independent, with sd 1 / weight; see `multivariate_normal` noise.",
                first_few(correlated.into_iter())
            ));
        }
        let titles = ["prior information", "prior information external"];
        if titles.map(|title| !sections.take(title).is_empty()).contains(&true) {
            self.omitted.push("The equations of `* prior information` are left out: each prior is from its parameter's initial value and bounds alone.".to_owned());
        }
        let titles: Vec<String> =
            sections.unread.keys().map(|title| format!("`* {}`", excerpt(title))).collect();
        if !titles.is_empty() {
            self.omitted.push(format!(
                "These sections steer PEST's own method, and are not used: {}.",
                titles.join(", ")
            ));
        }
        self.options = sections.options;
    }
}

fn parameters(sections: &mut Sections, omitted: &mut Vec<String>) -> Result<IndexMap<String, PestParameter>> {
    let (ties, lines): (Vec<_>, Vec<_>) =
        sections.take("parameter data").into_iter().partition(|line| line.words().len() == 2);
    let mut rows = lines.iter().map(|line| line.as_row(&PARAMETER_COLUMNS, 9)).collect::<Result<Vec<_>>>()?;
    rows.extend(sections.take_external("parameter data", &["parnme", "name"])?);
    omitted.extend(unused_columns(&rows, &PARAMETER_COLUMNS, "parameters"));
    let mut all = by_name(&rows, "parnme", parameter)?;
    for line in ties {
        let words = line.words();
        match all.get_mut(&words[0].to_lowercase()).map(|one| &mut one.adjustment) {
            Some(Adjustment::Tied(parent)) => *parent = words[1].to_lowercase(),
            _ => {
                return Err(
                    line.fail(format!("this ties `{}`, which is no `tied` parameter", excerpt(&words[0])))
                );
            }
        }
    }
    for one in all.values() {
        let Adjustment::Tied(name) = &one.adjustment else { continue };
        let cause = match all.get(name) {
            None if name.is_empty() => "nothing says to which".to_owned(),
            None => format!("there is no parameter `{}`", excerpt(name)),
            Some(PestParameter { adjustment: Adjustment::Tied(_), .. }) => {
                format!("so is `{}`", excerpt(name))
            }
            Some(parent) if parent.initial == 0.0 => {
                format!("`{}` starts at 0, so they have no ratio", excerpt(name))
            }
            Some(_) => continue,
        };
        return Err(Error::input(
            &one.place,
            format!("`{}` is tied to another parameter, and {cause}", excerpt(&one.name)),
        ));
    }
    Ok(all)
}

fn file_pairs(sections: &mut Sections) -> Result<Vec<FilePair>> {
    let (columns, mut rows, mut seen) = (["pest_file", "model_file"], Vec::new(), HashSet::new());
    for title in ["model input/output", "model input", "model output"] {
        rows.extend(
            sections.take(title).iter().map(|line| line.as_row(&columns, 2)).collect::<Result<Vec<_>>>()?,
        );
        rows.extend(sections.take_external(title, &columns)?);
    }
    let mut pair = |row: &TextRow| {
        let (own, model) = (portable(row.require(&columns[..1])?), portable(row.require(&columns[1..])?));
        match seen.insert((own.clone(), model.clone())) {
            true => Ok(FilePair { own, model, place: row.place.clone() }),
            false => Err(row.fail("this pair of files is there twice")),
        }
    };
    rows.iter().map(&mut pair).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MODEL: &str = "* model command line\n./m\n* model input/output\n\"a b.tpl\" .\\a.in\n";

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(60))]
        #[test]
        fn both_versions_give_the_same(
            rows in prop::collection::vec((0..4_usize, 1e-9..1e9_f64, -5.0..5.0_f64), 1..8),
            separator in prop::sample::select(vec![",", ";", " "]),
        ) {
            let cells = |(row, (kind, initial, offset)): (usize, &(usize, f64, f64))| {
                let kind = ["LOG", "none", "fixed", "tied"][if row == 0 { 0 } else { *kind }];
                format!("P:{row} {kind} factor {} 1e-10 1D10 g 2 {offset} 1", format!("{initial:e}").replace('e', "D"))
            };
            let lines: Vec<String> = rows.iter().enumerate().map(cells).collect();
            let ties = lines.iter().enumerate().filter(|(_, line)| line.contains("tied")).map(|(row, _)| format!("p:{row} P:0\n"));
            let first = format!(
                "pcf\r\n* parameter data\n{} # a remark\n{}* observation data\no 1 2 g\n{MODEL}++forecasts(o) ++x(1)",
                lines.join("\n\n"),
                ties.collect::<String>()
            );
            let folder = tempfile::tempdir().unwrap();
            let table = format!("{} partied\n{} p:0\n", PARAMETER_COLUMNS.join(" "), lines.join(" p:0\n"));
            std::fs::write(folder.path().join("p.csv"), table.replace(' ', separator)).unwrap();
            let second = format!(
                "pcf version=2\n* control data keyword\nFORECASTS o\nx 1\n* parameter data external\np.csv sep={}\n\
                 * observation data\no 1 2 g\n{MODEL}",
                separator.replace(' ', "w")
            );
            for text in [first, second] {
                let control = ControlFile::parse(&folder.path().join("c.pst"), &text).unwrap();
                prop_assert_eq!(control.parameters.len(), rows.len());
                for (one, (_, initial, offset)) in control.parameters.values().zip(&rows) {
                    prop_assert_eq!([one.initial, one.offset, one.scale, one.bounds[1]], [*initial, *offset, 2.0, 1e10]);
                    prop_assert!(!matches!(&one.adjustment, Adjustment::Tied(parent) if parent != "p:0"));
                }
                prop_assert_eq!((&*control.files[0].own, &*control.files[0].model), ("a b.tpl", "a.in"));
                prop_assert_eq!((&*control.options["forecasts"], control.options.len()), ("o", 2));
            }
        }

        #[test]
        fn any_lines_give_a_setup_or_a_place(lines in prop::collection::vec(prop::sample::select(vec![
            "* parameter data", "* observation data", "* observation groups", "* model input external", MODEL, "*", "++", "++a(",
            "a log factor 1 0 2 g 1 0", "b tied factor 1 0 2 g 1 0 1", "b a", "o 1 2 g", "\"", "é # é", "''",
        ]), 0..14)) {
            match ControlFile::parse(Path::new("c.pst"), &format!("pcf\n{}", lines.join("\n"))) {
                Ok(control) => prop_assert!(!control.parameters.is_empty() && !control.observations.is_empty()),
                Err(error) => prop_assert!(error.is_bad_input()),
            }
        }
    }
}
