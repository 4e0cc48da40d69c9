//! The commands that use a trained model and give a table.

use std::path::PathBuf;

use simfer::{At, Data, Error, Frame, Model, Result};

use super::answer::Answer;
use super::arguments::{Out, RunFolderArgument, Trained};

const DRAWS: usize = 1000;

pub fn open(Trained { finished, set }: Trained) -> Result<Model> {
    set.iter().try_fold(as_it_is(finished)?, |model, (key, value)| model.set(key, value))
}

pub fn as_it_is(RunFolderArgument { folder, seed, threads }: RunFolderArgument) -> Result<Model> {
    let model = seed.into_iter().fold(Model::open(folder)?, Model::seed);
    Ok(threads.into_iter().fold(model, Model::threads))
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
        let theta: Vec<_> = theta
            .iter()
            .map(|(name, text)| Ok((name.as_str(), value(model, name, text.trim())?)))
            .collect::<Result<_>>()?;
        return model.sample(At::Each(&model.point(&theta)?), count.unwrap_or(DRAWS));
    }
    match at.as_ref().map(|at| (at.to_str(), at)) {
        None | Some((Some("posterior"), _)) => model.sample(At::Posterior, count.unwrap_or(DRAWS)),
        Some((Some("prior"), _)) => model.sample(At::Prior, count.unwrap_or(DRAWS)),
        Some((_, table)) => model.sample(At::Each(&Data::from_file(table)?), count.unwrap_or(1)),
    }
}

fn value(model: &Model, name: &str, text: &str) -> Result<f64> {
    let value =
        model.position_of(name, text).or_else(|| text.parse().ok().filter(|number: &f64| number.is_finite()));
    value.ok_or_else(|| {
        Error::input("--theta", format!("the value of `{name}` is not a number, nor one of its words"))
    })
}

pub fn deliver(frame: Frame, Out { out }: Out) -> Result<Answer> {
    frame.warnings().iter().for_each(|warning| tracing::warn!("({}) {}", warning.code, warning.message));
    match out {
        Some(path) => frame.save(&path).map(|()| Answer::saved(&path)),
        None => Ok(Answer::Table(frame)),
    }
}
