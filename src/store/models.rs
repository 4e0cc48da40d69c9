//! The files below models/.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::store::record::v3::Model;
use crate::store::record::{ModelFile, Unreadable};

pub const DIRECTORY: &str = "models";
const EXTENSION: &str = "safetensors";

/// What a model's file turned out to hold.
pub enum StoredModel {
    Model(Box<Model>),
    /// The file is damaged, for this cause.
    Damage(String),
}

pub fn path(folder: &Path, round: usize) -> PathBuf {
    folder.join(DIRECTORY).join(format!("round-{round}.{EXTENSION}"))
}

pub fn write(path: &Path, model: Model) -> Result<()> {
    let bytes =
        model.into_bytes().map_err(|error| Error::Inference(format!("cannot save the model: {error}")))?;
    files::write_bytes(path, bytes)
}

pub fn decode(path: &Path, bytes: &[u8]) -> Result<StoredModel> {
    match Model::of_any_format(bytes) {
        Ok(model) => Ok(StoredModel::Model(Box::new(model))),
        Err(Unreadable::Damaged(cause)) => Ok(StoredModel::Damage(cause)),
        Err(Unreadable::Undecodable(cause)) => Err(Error::undecodable(path, format!("the model ({cause})"))),
    }
}

/// Refuses a folder with a model that training would overwrite though it is intact.
pub fn check_all(folder: &Path) -> Result<()> {
    let paths =
        fs::read_dir(folder.join(DIRECTORY)).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)) {
        if let Ok(bytes) = fs::read(&path) {
            decode(&path, &bytes)?;
        }
    }
    Ok(())
}
