//! From PEST's observations to outputs, their data and predictions.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;

use super::control::{FilePair, PestObservation};
use super::draft::Draft;
use super::spelling::{csv_text, quoted, short};
use crate::base::error::{Error, Result, excerpt, first_few};
use crate::base::limits;
use crate::simulator::read::Instructions;

const WEIGHTED: &str = "observations.csv";
const UNWEIGHTED: &str = "unweighted.csv";
/// Groups whose names begin so are constraints or regularisation.
const NO_DATA: [&str; 7] = ["regul", "less_", "greater_", "l_", "g_", "<@", ">@"];

pub struct InstructionFile<'a> {
    pub pair: &'a FilePair,
    /// Its `file` is its path in the study.
    pub instructions: Instructions,
}

pub struct PestData<'a> {
    pub observations: &'a IndexMap<String, PestObservation>,
    pub files: &'a [InstructionFile<'a>],
    /// In lower case. Each is a prediction of its own.
    pub forecasts: Vec<String>,
    pub separators: Option<String>,
}

/// The sections, and the rows of their two tables.
#[derive(Default)]
struct DataSections {
    outputs: String,
    observed: String,
    forecasts: String,
    predictions: String,
    weighted: Vec<Vec<String>>,
    unweighted: Vec<Vec<String>>,
}

fn is_constraint(one: &PestObservation) -> bool {
    NO_DATA.iter().any(|start| one.group.to_lowercase().starts_with(start))
}

fn is_data(one: &PestObservation) -> bool {
    one.weight > 0.0 && !is_constraint(one)
}

impl PestData<'_> {
    /// `outputs`, `observed` and any `predictions`. `control` is the control file's name.
    pub fn sections(&self, control: &Path, draft: &mut Draft) -> Result<String> {
        self.list_the_unread(draft)?;
        let mut own = DataSections::default();
        self.add_forecasts(&mut own, draft);
        self.files.iter().for_each(|file| self.add_file(file, &mut own, draft));
        if own.weighted.is_empty() {
            let cause = "no observation that is read has a weight, outside the groups of constraints and regularisation";
            return Err(Error::input(control.display(), cause));
        }
        draft.add(WEIGHTED, csv_text(&["name", "group", "output", "value", "sd"], own.weighted.into_iter()));
        if !own.unweighted.is_empty() {
            draft.add(
                UNWEIGHTED,
                csv_text(&["name", "group", "prediction", "value", "sd"], own.unweighted.into_iter()),
            );
        }
        let mut text = format!("outputs:\n{}\nobserved:\n{}", own.outputs, own.observed);
        if !(own.forecasts.is_empty() && own.predictions.is_empty()) {
            text += &format!("\npredictions:\n{}{}", own.forecasts, own.predictions);
        }
        Ok(text)
    }

    fn list_the_unread(&self, draft: &mut Draft) -> Result<()> {
        let (mut read, mut unknown) = (HashSet::new(), Vec::new());
        for InstructionFile { pair, instructions } in self.files {
            for (key, name) in &instructions.names {
                if !read.insert(key) {
                    return Err(Error::input(
                        &pair.place,
                        format!("another instruction file reads `{}` too", excerpt(name)),
                    ));
                }
                unknown.extend((!self.observations.contains_key(key)).then(|| name.clone()));
            }
        }
        let names = |test: &dyn Fn(&String, &PestObservation) -> bool| -> Vec<String> {
            self.observations
                .iter()
                .filter(|(key, one)| test(key, one))
                .map(|(_, one)| one.name.clone())
                .collect()
        };
        let strange = self.forecasts.iter().filter(|name| !read.contains(name)).cloned().collect();
        for (what, listed) in [
            (
                "No instruction file reads these observations, so they are left out",
                names(&|key, _| !read.contains(key)),
            ),
            ("The control file lacks these names of the instruction files, so they are left out", unknown),
            ("No instruction file reads these forecasts", strange),
            (
                "These are constraints or regularisation, by their groups, and so are predictions and no data",
                names(&|_, one| one.weight > 0.0 && is_constraint(one)),
            ),
        ] {
            draft
                .omitted
                .extend((!listed.is_empty()).then(|| format!("{what}: {}.", first_few(listed.into_iter()))));
        }
        Ok(())
    }

    fn selector(&self, InstructionFile { pair, instructions }: &InstructionFile) -> String {
        let separator = self.separators.as_ref().map(|own| format!("    separator: {}\n", quoted(own)));
        let (from, file) = (quoted(&pair.model), quoted(&instructions.file));
        format!("    from: {from}\n    instructions: {file}\n{}", separator.unwrap_or_default())
    }

    /// So many have a prediction of their own, which leaves room for those of the files.
    fn has_own_prediction(&self, key: &str) -> bool {
        self.forecasts.iter().take(limits::PREDICTIONS / 2).any(|own| own == key)
    }

    fn add_forecasts(&self, own: &mut DataSections, draft: &mut Draft) {
        for key in self.forecasts.iter().filter(|key| self.has_own_prediction(key)) {
            if let Some((file, label)) =
                self.files.iter().find_map(|file| Some((file, file.instructions.names.get(key)?)))
            {
                let name = draft.names.claim(self.observations.get(key).map_or(label, |one| &one.name));
                own.forecasts +=
                    &format!("  {name}:\n{}    key: {{values: [{}]}}\n", self.selector(file), quoted(label));
            }
        }
    }

    fn add_file(&self, file: &InstructionFile, own: &mut DataSections, draft: &mut Draft) {
        let known =
            || file.instructions.names.keys().filter_map(|key| Some((key, self.observations.get(key)?)));
        let data: Vec<&PestObservation> = known().map(|(_, one)| one).filter(|one| is_data(one)).collect();
        let others = known().filter(|(key, one)| !is_data(one) && !self.has_own_prediction(key));
        let (candidates, others): (Vec<_>, Vec<_>) =
            others.map(|(_, one)| one).partition(|one| one.sd.is_some() && !is_constraint(one));
        let stem = Path::new(&file.pair.model).file_stem().unwrap_or_default().to_string_lossy();
        let row = |one: &PestObservation, name: &str, sd: Option<f64>| {
            vec![
                one.name.clone(),
                one.group.clone(),
                name.to_owned(),
                short(one.value),
                sd.map(short).unwrap_or_default(),
            ]
        };
        let entry = |name: &str, table: &str, heading: &str, has_noise: bool| {
            let column =
                |column: &str| format!("{{file: {table}, column: {column}, where: {{{heading}: {name}}}}}");
            let noise = has_noise.then(|| format!("    noise: {{normal: {{sd: {}}}}}\n", column("sd")));
            format!(
                "  {name}:\n{}    key: {{values: {}}}\n{}",
                self.selector(file),
                column("name"),
                noise.unwrap_or_default()
            )
        };
        if !data.is_empty() {
            let name = draft.names.claim(&stem);
            own.outputs += &entry(&name, WEIGHTED, "output", true);
            own.observed +=
                &format!("  {name}: {{file: {WEIGHTED}, column: value, where: {{output: {name}}}}}\n");
            own.weighted.extend(data.iter().map(|one| row(one, &name, one.sd.or(Some(one.weight.recip())))));
        }
        for (ending, values, has_noise) in [("candidates", candidates, true), ("unweighted", others, false)] {
            if !values.is_empty() {
                let name = draft.names.claim(&format!("{stem}_{ending}"));
                own.predictions += &entry(&name, UNWEIGHTED, "prediction", has_noise);
                own.unweighted.extend(values.iter().map(|one| row(one, &name, one.sd)));
            }
        }
    }
}
