//! The commands that use a trained model and give a table.

use std::path::PathBuf;

use simfer::{At, Data, Frame, Model, Result};

use super::arguments::{Out, Trained};

const DRAWS: usize = 1000;

pub fn open(Trained { folder, seed, threads, set }: Trained) -> Result<Model> {
    let mut model = set.iter().try_fold(Model::open(folder)?, |model, (key, value)| model.set(key, value))?;
    if let Some(seed) = seed {
        model = model.seed(seed);
    }
    if let Some(threads) = threads {
        model = model.threads(threads);
    }
    Ok(model)
}

pub fn sample(
    model: &Model,
    at: Option<PathBuf>,
    theta: &[(String, String)],
    z: Option<PathBuf>,
    count: Option<usize>,
) -> Result<Frame> {
    if let Some(table) = z {
        return model.invert(&Data::from_file(table)?);
    } else if !theta.is_empty() {
        return model.sample(At::Each(&model.point(theta)?), count.unwrap_or(DRAWS));
    }
    match at.as_ref().map(|at| (at.to_str(), at)) {
        None | Some((Some("posterior"), _)) => model.sample(At::Posterior, count.unwrap_or(DRAWS)),
        Some((Some("prior"), _)) => model.sample(At::Prior, count.unwrap_or(DRAWS)),
        Some((_, table)) => model.sample(At::Each(&Data::from_file(table)?), count.unwrap_or(1)),
    }
}

/// The text for stdout, and the exit code.
pub fn deliver(frame: &Frame, Out { out }: Out) -> Result<(String, u8)> {
    frame.warnings().iter().for_each(|warning| tracing::warn!("({}) {}", warning.code, warning.message));
    match out {
        Some(path) => frame.save(path)?,
        // A closed pipe is the reader's choice.
        None => _ = frame.write_csv(std::io::stdout().lock()),
    }
    Ok((String::new(), 0))
}
