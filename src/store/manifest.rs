//! run.json: the folder's format, and what its simulations are simulations of.

use std::io::ErrorKind;
use std::path::Path;

use indexmap::IndexMap;

use crate::base::error::{During, Error, Result, excerpt};
use crate::base::seed::Seed;
use crate::problem::{Domain, Levels};
use crate::store::record::FORMAT;
pub use crate::store::record::v1::Manifest;
use crate::store::record::v4::WORDS;
use crate::store::record::v5::PREDICTED_FROM;

pub const NAME: &str = "run.json";
/// The key of `identity` for the version of a function.
pub const VERSION: &str = "Simulator::version";
const DIGESTS: [(&str, &str); 4] = [
    ("file:", "the file"),
    ("template:", "the template"),
    ("times:", "the list of times for"),
    ("keys:", "the list of keys for"),
];

/// One way in which a folder's simulations are not those that are asked for.
pub struct IdentityChange {
    pub text: String,
    /// Whether it makes the simulator another, so that none of its runs can serve.
    pub is_of_program: bool,
}

/// Whether a key of `identity` is of the simulator itself, and not of what it is given or of how it is read.
fn is_of_program(key: &str) -> bool {
    let is_setting = key.starts_with("simulator.") && key != "simulator.inputs";
    is_setting || key == VERSION || key.starts_with("file:") || key.starts_with("template:")
}

impl IdentityChange {
    /// One to a line.
    pub fn list(all: &[Self]) -> String {
        all.iter().map(|one| &*one.text).collect::<Vec<_>>().join("\n  ")
    }
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(NAME);
        let bytes = match std::fs::read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            bytes => bytes.during("read", &path)?,
        };
        let damaged = |error: serde_json::Error| Error::folder(folder, format!("{NAME} is damaged: {error}"));
        let fields: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        if let Some(newer) = fields["format"].as_u64().filter(|format| *format > FORMAT) {
            let cause = format!(
                "it has format version {newer}, and this simfer reads up to {FORMAT}; use a newer simfer"
            );
            return Err(Error::folder(folder, cause));
        }
        serde_json::from_value(fields).map_err(damaged)
    }

    /// The root of the run's randomness. No study of a folder repeats another's seeds.
    pub fn root_seed(&self) -> Seed {
        match self.lineage.study {
            0 => Seed::new(self.seed),
            study => Seed::new(self.seed).child("study", study),
        }
    }

    /// Another study's identity, with this run's checksums and version of the program.
    pub fn with_program_of(&self, mut identity: IndexMap<String, String>) -> IndexMap<String, String> {
        let own = self.identity.iter().filter(|(key, _)| is_of_program(key));
        identity.extend(own.map(|(key, value)| (key.clone(), value.clone())));
        identity
    }

    /// Whether `simfer predict` made the folder.
    pub fn is_forecast(&self) -> bool {
        self.identity.contains_key(PREDICTED_FROM)
    }

    /// One for each condition.
    pub fn condition_domains(&self) -> Vec<Domain> {
        let words = |name: &String| serde_json::from_str(self.identity.get(&format!("{WORDS}{name}"))?).ok();
        self.conditions
            .iter()
            .map(|name| words(name).map_or(Domain::Real, |words| Domain::Levels(Levels::words(words))))
            .collect()
    }

    /// Whether a key of `identity` holds a digest, and not the text of a setting.
    pub fn is_digest(key: &str) -> bool {
        DIGESTS.iter().any(|(prefix, _)| key.starts_with(prefix))
    }

    /// A key of `identity` in words.
    pub fn title(key: &str) -> String {
        let worded = DIGESTS
            .iter()
            .chain(&[(WORDS, "the list of words in")])
            .find_map(|(prefix, words)| Some(format!("{words} `{}`", key.strip_prefix(prefix)?)));
        worded.unwrap_or_else(|| format!("`{key}`"))
    }

    /// Up to format 5, a Python function's version was a digest of its code. Replays take the place of that.
    fn is_code_digest(&self, version: &str) -> bool {
        let digits = version.trim_matches('"');
        self.format <= 5 && digits.len() == 16 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    }

    /// Why this run's simulations cannot serve `new` as they stand.
    pub fn differences(&self, new: &Self) -> Vec<IdentityChange> {
        let added = new.identity.keys().filter(|name| !self.identity.contains_key(*name));
        let describe = |key: &String| {
            let name = Self::title(key);
            match (self.identity.get(key), new.identity.get(key)) {
                (old, new) if old == new => None,
                (Some(old), Some(new)) if key == VERSION && self.is_code_digest(old) && new == "\"\"" => None,
                (Some(_), Some(_)) if Self::is_digest(key) => Some(format!("{name} has changed")),
                (Some(old), Some(new)) => {
                    Some(format!("{name} was {}, and is now {}", excerpt(old), excerpt(new)))
                }
                (Some(_), None) => Some(format!("{name} no longer counts")),
                (None, _) => Some(format!("{name} is new")),
            }
        };
        let seed =
            (self.seed != new.seed).then(|| format!("the seed was {}, and is now {}", self.seed, new.seed));
        let difference =
            |key: &String| Some(IdentityChange { is_of_program: is_of_program(key), text: describe(key)? });
        let seed = seed.map(|text| IdentityChange { is_of_program: false, text });
        self.identity.keys().chain(added).filter_map(difference).chain(seed).collect()
    }
}
