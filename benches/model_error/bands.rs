//! Reads the bands of a result.

use std::path::Path;

use serde::Deserialize;

use crate::Fallible;

#[derive(Deserialize)]
pub struct Band {
    name: String,
    pub mean: f64,
    pub sd: f64,
    pub q05: f64,
    pub q95: f64,
}

/// One for each value of an output or a prediction.
pub fn read(folder: &Path, name: &str) -> Fallible<Vec<Band>> {
    let mut bands: Vec<Band> =
        csv::Reader::from_path(folder.join("bands.csv"))?.deserialize().collect::<Result<_, _>>()?;
    bands.retain(|band| band.name.split('[').next() == Some(name));
    Ok(bands)
}
