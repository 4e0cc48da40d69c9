//! run.json: the folder's format, and what its simulations are simulations of.

use std::io::ErrorKind;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::error::{During, Error, Result, excerpt};

pub const NAME: &str = "run.json";
pub const FORMAT: u64 = 1;
const DIGESTS: [(&str, &str); 3] =
    [("file:", "the file"), ("template:", "the template"), ("times:", "the list of times for")];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u64,
    pub seed: u64,
    pub budget: usize,
    /// The directory that the workflow's paths are relative to.
    pub directory: String,
    pub parameters: Vec<String>,
    pub conditions: Vec<String>,
    pub outputs: Vec<String>,
    /// Everything that a simulation's result depends on. Its keys are part of the format.
    pub identity: IndexMap<String, String>,
    /// A digest of everything else that the posterior depends on.
    pub settings: String,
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

    /// Whether a key of `identity` holds a digest, and not the text of a setting.
    pub fn is_digest(key: &str) -> bool {
        DIGESTS.iter().any(|(prefix, _)| key.starts_with(prefix))
    }

    /// A key of `identity` in words.
    pub fn title(key: &str) -> String {
        let worded = DIGESTS
            .iter()
            .find_map(|(prefix, words)| Some(format!("{words} `{}`", key.strip_prefix(prefix)?)));
        worded.unwrap_or_else(|| format!("`{key}`"))
    }

    /// Why this run's simulations cannot serve `new`.
    pub(super) fn differences(&self, new: &Self) -> Vec<String> {
        let added = new.identity.keys().filter(|name| !self.identity.contains_key(*name));
        let describe = |key: &String| {
            let name = Self::title(key);
            match (self.identity.get(key), new.identity.get(key)) {
                (old, new) if old == new => None,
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
        self.identity.keys().chain(added).filter_map(describe).chain(seed).collect()
    }
}
