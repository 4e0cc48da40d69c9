//! From the user's YAML file and tables to a checked `Plan`.
//!
//! It may import `base`, `problem`, `store`, `simulator` and `likelihood`.

mod beside_data;
mod catalogues;
mod continuing;
mod coordinates;
mod data;
mod document;
mod entry;
mod executor;
mod following;
pub mod held_back;
mod identity;
mod imported;
mod kept;
mod lists;
mod locate;
mod moved;
mod new_data;
mod noise;
mod observed;
mod of_folder;
mod other_keys;
mod outputs;
mod parameter_table;
mod parameters;
mod partial_rows;
mod pest;
mod pest_fields;
mod plan;
mod predictions;
mod prior;
#[cfg(test)]
mod prior_tests;
mod public;
mod reading;
#[cfg(test)]
mod reading_tests;
mod rounding;
mod scenario;
mod selectors;
mod settings;
mod simulator;
mod spreadsheet;
mod table;
mod templates;
#[cfg(test)]
mod tests;
mod translation;
mod trials;
mod words;

use std::io::Read;
use std::path::{Path, PathBuf};

pub use data::Data;
pub use identity::SelectorKey;
pub use observed::Observed;
pub use pest::PestImport;
pub use plan::{Plan, SimulatorSource};
pub use public::PublicWorkflow;
pub use reading::is_reading_key;
pub use settings::Until;
pub use translation::{Translation, Untranslatable};

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::problem::NamedCoordinates;
use crate::store::Archive;
use crate::store::record::v1::Order;
use document::Document;
use kept::Kept;
use lists::Lists;

/// A workflow as it was typed, with any changes. docs/workflow.md lists its keys.
///
/// Its syntax is checked when it is made, and its meaning when it is run.
#[derive(Clone, Debug)]
pub struct Workflow {
    document: Document,
    /// What its paths are relative to.
    directory: PathBuf,
    name: String,
    kept: Kept,
    /// Keys that have been set under `observed` for all new data, whatever the form of the run's own.
    new_data_keys: Option<Document>,
}

impl Workflow {
    fn new(document: Document, directory: PathBuf) -> Self {
        Self { document, directory, name: String::new(), kept: Kept::default(), new_data_keys: None }
    }

    fn with_parameter_table(mut self) -> Result<Self> {
        parameter_table::expand(&mut self.document, &self.directory).map(|()| self)
    }

    /// Reads a workflow file. Paths in it are relative to that file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |cause: String| Error::input(path.display(), cause);
        let bytes = read_up_to(path, limits::WORKFLOW_BYTES).map_err(unreadable)?;
        let document = Document::parse(path.display().to_string(), &decode(&bytes))?;
        let absolute = std::path::absolute(path).map_err(|error| unreadable(error.to_string()))?;
        let directory = absolute.parent().unwrap_or(&absolute).to_owned();
        // Every study that `simfer init` begins has a file of this name.
        let name = path
            .file_stem()
            .filter(|stem| *stem != "workflow")
            .or(directory.file_name())
            .unwrap_or("workflow".as_ref());
        Self { name: name.to_string_lossy().into_owned(), ..Self::new(document, directory.clone()) }
            .with_parameter_table()
    }

    /// Reads a workflow from text. Paths in it are relative to the current directory.
    pub fn from_yaml(text: &str) -> Result<Self> {
        let name = "workflow".to_owned();
        let directory =
            std::env::current_dir().map_err(|error| Error::input("the current directory", error))?;
        Self { name: name.clone(), ..Self::new(Document::parse(name, text)?, directory) }
            .with_parameter_table()
    }

    /// The workflow of a finished run, as it was then. Paths in it are relative to where it was, or has moved to with the run.
    pub fn of_run(folder: impl AsRef<Path>) -> Result<Self> {
        let archive = Archive::open(Archive::behind(folder.as_ref()))?;
        archive.totals()?;
        Self::as_run(&archive)
    }

    /// Replaces the value at a dotted key, such as `inference.simulations`, with a value in YAML.
    pub fn set(mut self, key: &str, value: &str) -> Result<Self> {
        if let [section @ ("observed" | "table"), inner, ..] = key.trim().split('.').collect::<Vec<_>>()[..]
            && self.document.tree[section].is_string()
            && (inner == "file" || is_reading_key(inner))
        {
            self.document.tree[section] = serde_json::json!({"file": self.document.tree[section]});
        }
        self.document.set(key, value)?;
        // A list that a run folder has kept gives way to the file that is named now.
        let within = |outer: &str, inner: &str| format!("{inner}.").starts_with(&format!("{outer}."));
        self.kept.lists.retain(|kept, _| !within(key.trim(), kept) && !within(kept, key.trim()));
        self.with_parameter_table()
    }

    /// The JSON Schema of a workflow file, which gives editors completion.
    pub fn schema() -> String {
        let schema: serde_json::Value =
            serde_yaml::from_str(include_str!("schema.yaml")).expect("the schema is valid YAML");
        format!("{schema:#}\n")
    }

    /// A run's workflow, with its paths relative to where it was run.
    pub(crate) fn as_run(archive: &Archive) -> Result<Self> {
        let document = Document::parse(archive.workflow_path().display().to_string(), &archive.workflow()?)?;
        let directory = moved::directory(archive.manifest.directory.as_ref(), &archive.path, &document.tree);
        Ok(Self::new(document, directory))
    }

    /// What a task on a cluster needs of a workflow. The program has been built.
    pub(crate) fn of_order(order: &Order) -> Result<Self> {
        let document = Document::parse("the workflow".to_owned(), &order.workflow)?;
        let mut workflow = Self::new(document, order.directory.clone());
        workflow.kept.coordinates.clone_from(&order.coordinates);
        ["table", "simulator.build"].into_iter().try_fold(workflow, |workflow, key| workflow.set(key, "null"))
    }

    /// What a trained model needs of a run's workflow. That reads no other file, so the folder may have been moved.
    pub(crate) fn of_archive(archive: &Archive) -> Result<Self> {
        let mut document = Self::as_run(archive)?.document;
        let mut tree = serde_json::json!({"inference": {"simulations": "100", "rounds": "1", "draws": document.tree["inference"]["draws"]}});
        for section in ["parameters", "constraints", "constants", "derived", "summaries", "outliers"] {
            tree[section] = document.tree[section].clone();
        }
        for name in &archive.manifest.outputs {
            for key in ["noise", "discrepancy"] {
                tree["outputs"][name][key] = document.tree["outputs"][name][key].clone();
            }
        }
        for (name, typed) in document.tree["predictions"].as_object().into_iter().flatten() {
            let kept = serde_json::json!({"expression": typed["expression"], "noise": typed["noise"], "discrepancy": typed["discrepancy"]});
            tree["predictions"][name] = if typed.is_object() { kept } else { typed.clone() };
            tree["predictions"][name]
                .as_object_mut()
                .into_iter()
                .for_each(|keys| keys.retain(|_, value| !value.is_null()));
        }
        document.tree = tree;
        let kept = Kept {
            conditions: archive.manifest.conditions.clone(),
            domains: archive.manifest.condition_domains(),
            lists: archive.lists()?,
            coordinates: Self::coordinates_of(archive)?,
            is_of_model: true,
            varied: archive.manifest.lineage.varied.clone(),
            ..Kept::default()
        };
        Ok(Self { kept, ..Self::new(document, PathBuf::new()) })
    }

    /// A trained model's workflow, with other lists and coordinates in the place of the run's.
    pub(crate) fn with_kept(&self, lists: Lists, coordinates: NamedCoordinates) -> Self {
        let mut changed = self.clone();
        changed.kept.lists.extend(lists);
        changed.kept.coordinates.extend(coordinates);
        changed
    }

    /// Whether the two have the same noise, but for the contents and names of its files.
    pub(crate) fn has_noise_of(&self, other: &Self) -> bool {
        of_folder::without_files(&self.document.tree["outputs"])
            == of_folder::without_files(&other.document.tree["outputs"])
    }

    /// As YAML, with its changes.
    pub(crate) fn text(&self) -> String {
        document::to_yaml(&self.document.tree)
    }

    pub(crate) fn observes_as(&self, other: &Self) -> bool {
        self.document.tree["observed"] == other.document.tree["observed"]
    }

    pub(crate) fn has_program(&self) -> bool {
        !self.document.tree["simulator"]["command"].is_null()
    }

    pub(crate) fn has_one_round(&self) -> bool {
        self.document.tree["inference"]["rounds"] == "1"
    }

    pub(crate) fn measuring(&self) -> String {
        self.document.measuring()
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn plan(&self, source: SimulatorSource) -> Result<Plan> {
        Plan::new(&self.document, &self.directory, &self.kept, source)
    }
}

fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// UTF-8, unless a byte-order mark says UTF-16.
fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

fn read_up_to(path: &Path, most_bytes: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(most_bytes as u64 + 1).read_to_end(&mut bytes));
    match read.map_err(|error| format!("cannot read {}: {error}", path.display()))? {
        size if size > most_bytes => {
            Err(format!("{} is larger than the limit of {} MiB", path.display(), most_bytes >> 20))
        }
        _ => Ok(bytes),
    }
}
