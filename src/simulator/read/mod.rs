//! Finds a named output's numbers in what a run has left behind.

mod binary;
mod fields;
mod instructed;
mod instructions;
mod interpolate;
mod json;
mod key;
mod namelist;
mod pattern;
mod sources;
mod table;
mod text;

pub use binary::{Binary, Element, npy};
pub use fields::{Splitter, unbracketed};
pub use instructed::Instructed;
pub use instructions::Instructions;
pub use interpolate::Interpolation;
pub use json::JsonQuery;
pub use key::{Column, Key, KeyPart};
pub use pattern::{Pattern, Which, offset};
pub use sources::{Source, Sources};
pub use table::Selection;
pub use text::TextSelector;

use std::sync::Arc;

use crate::base::error::first_few;
use crate::base::limits;
use crate::problem::{
    Cause, Coordinates, Failure, KeyColumn, KeyKind, KeyPair, Replicated, RowMatch, Subject,
};

/// Numbers, each with the line of text that it came from, or 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub values: Vec<f64>,
    pub lines: Vec<usize>,
    /// That of the array which they were in, if any.
    pub shape: Vec<usize>,
    /// Why a prediction has none.
    pub lack: Option<Box<Failure>>,
}

impl Reading {
    pub fn without_lines(values: Vec<f64>) -> Self {
        Self { lines: vec![0; values.len()], values, ..Self::default() }
    }

    fn push(&mut self, value: f64, line: usize) -> Result<(), Failure> {
        within_limit(self.values.len() + 1)?;
        self.values.push(value);
        self.lines.push(line);
        Ok(())
    }
}

fn within_limit(count: usize) -> Result<(), Failure> {
    if count <= limits::VALUES {
        Ok(())
    } else {
        Err(Cause::TooLarge(usize::MAX).because(format!("more than {} values", limits::VALUES)))
    }
}

#[derive(Clone, Debug)]
pub enum Selector {
    Text(Box<TextSelector>),
    Json(JsonQuery),
    Namelist { name: String, which: Which, decimal_comma: bool },
    Binary(Binary),
    Instructed(Instructed),
}

impl Selector {
    /// The keys of the rows that it takes, a list for each of their columns. Empty if it takes none by key.
    pub fn keys(&self) -> Vec<&[String]> {
        match self {
            Self::Text(text) => {
                text.selection.key.iter().flat_map(|key| &key.parts).map(|part| &*part.values).collect()
            }
            Self::Instructed(instructed) => vec![&instructed.labels],
            _ => Vec::new(),
        }
    }

    /// Takes the same keys, of one column, in another order.
    pub fn reorder(&mut self, keys: &[String]) {
        match self {
            Self::Text(text) => {
                if let Some(key) = &mut text.selection.key {
                    *key = Key::new(vec![KeyPart::new(key.parts[0].column.clone(), keys.to_vec())]);
                }
            }
            Self::Instructed(own) if let Ok(reordered) = own.taking(keys.to_vec()) => *own = reordered,
            _ => {}
        }
    }
}

#[derive(Clone, Debug)]
pub struct Reader {
    pub source: Source,
    pub selector: Selector,
}

impl Reader {
    fn read(&self, sources: &mut Sources) -> Result<Reading, Failure> {
        let bytes = sources.bytes(&self.source)?;
        let text = || String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
        let reading = match &self.selector {
            Selector::Text(selector) => selector.read(&text()),
            Selector::Json(query) => query.read(&text()),
            Selector::Namelist { name, which, decimal_comma } => {
                namelist::read(&text(), name, *which, *decimal_comma)
            }
            Selector::Binary(layout) => layout.read(bytes),
            Selector::Instructed(instructed) => instructed.read(bytes),
        };
        let checked =
            reading.and_then(|reading| match reading.values.iter().position(|value| !value.is_finite()) {
                Some(index) => {
                    Err(Cause::Undefined.because(format!("{} is not finite", describe(&reading, index))))
                }
                None => Ok(reading),
            });
        checked.map_err(|failure| failure.cause.because(format!("{}: {}", self.source, failure.detail)))
    }
}

fn describe(reading: &Reading, index: usize) -> String {
    let place =
        if reading.lines[index] == 0 { String::new() } else { format!(", on line {}", reading.lines[index]) };
    format!("value {} ({}{place})", index + 1, crate::base::math::stats::rounded(reading.values[index], 6))
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub reader: Reader,
    pub interpolation: Option<Interpolation>,
    pub length: Option<usize>,
    pub coordinates: Arc<Coordinates>,
    /// The least and the greatest good value.
    pub range: (f64, f64),
    /// Values by which the program means "no result".
    pub sentinels: Vec<f64>,
    /// Whether no numbers at all are a result, and no failure.
    pub may_be_empty: bool,
    /// A run that lacks a prediction has not failed.
    pub is_prediction: bool,
}

impl Output {
    /// All the numbers on stdout, as they are.
    pub fn plain(name: &str) -> Self {
        let reader = Reader { source: Source::Stdout, selector: Selector::Text(Box::default()) };
        Self {
            name: name.to_owned(),
            reader,
            interpolation: None,
            length: None,
            coordinates: Arc::default(),
            range: (f64::MIN, f64::MAX),
            sentinels: Vec::new(),
            may_be_empty: false,
            is_prediction: false,
        }
    }

    pub fn is_plain(&self) -> bool {
        let selects =
            !matches!(&self.reader.selector, Selector::Text(text) if text.selection.columns.is_empty());
        !selects && self.interpolation.is_none()
    }

    /// Whether words tell its values apart.
    pub fn has_labels(&self) -> bool {
        self.coordinates.keys.iter().any(|key| key.kind() == KeyKind::Word)
    }

    /// What it reads: its values, and any times.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        [&self.reader.source].into_iter().chain(self.interpolation.as_ref().map(|own| &own.times.source))
    }

    fn read(&self, sources: &mut Sources) -> Result<Reading, Failure> {
        let reading = self.reader.read(sources)?;
        self.check_values(&reading)?;
        let reading = match &self.interpolation {
            Some(interpolation) => {
                interpolation.apply(&interpolation.times.read(sources)?.values, &reading)?
            }
            None => reading,
        };
        self.check_length(reading)
    }

    /// A run that lacks a prediction has not failed.
    pub fn spared(&self, reading: Result<Reading, Failure>) -> Result<Reading, Failure> {
        match reading {
            Err(lack) if self.is_prediction => {
                Ok(Reading { lack: Some(Box::new(lack)), ..Reading::default() })
            }
            reading => reading,
        }
    }

    /// Checks numbers that need no reading.
    pub fn accept(&self, values: Vec<f64>) -> Result<Reading, Failure> {
        self.accept_array(values, &[], &[])
    }

    /// Checks the numbers that a partial run has.
    pub fn check_present(&self, values: &[f64]) -> Result<(), Failure> {
        let present = values.iter().copied().filter(|value| !value.is_nan()).collect();
        self.check_values(&Reading::without_lines(present)).map_err(|failure| self.named(&failure))
    }

    /// The array's `labels` are of its rows. It may have none.
    pub fn accept_array(
        &self,
        values: Vec<f64>,
        shape: &[usize],
        labels: &[String],
    ) -> Result<Reading, Failure> {
        let accept = || {
            let reading =
                Reading { shape: shape.to_vec(), ..Reading::without_lines(self.by_labels(values, labels)?) };
            self.check_values(&reading).and_then(|()| self.check_length(reading))
        };
        accept().map_err(|failure| self.named(&failure))
    }

    /// The rows that have the output's keys, in its order. As with `key`, others are passed over.
    fn by_labels(&self, values: Vec<f64>, labels: &[String]) -> Result<Vec<f64>, Failure> {
        let given = KeyColumn::of_labels(labels.to_vec());
        let alike = self
            .coordinates
            .keys
            .iter()
            .filter(|_| !labels.is_empty())
            .find(|key| key.kind() == given.kind());
        let Some(wanted) = alike.filter(|_| values.len() > 1) else { return Ok(values) };
        let found = RowMatch::new(&[KeyPair { wanted, given: &given }], Replicated::LastRow);
        let absent = found.absent();
        if !absent.is_empty() {
            let lacking = first_few(absent.iter().map(|row| wanted.texts[*row].clone()));
            return Err(Cause::Missing.because(format!(
                "its labels are {}, and lack {lacking}",
                first_few(labels.iter().cloned())
            )));
        }
        let width = values.len() / labels.len();
        Ok(found.sources.iter().flatten().flat_map(|row| &values[row * width..][..width]).copied().collect())
    }

    fn check_values(&self, reading: &Reading) -> Result<(), Failure> {
        for (index, value) in reading.values.iter().enumerate() {
            // A sentinel that has been through single precision is no longer exact.
            let fault =
                if self.sentinels.iter().any(|sentinel| (value - sentinel).abs() <= 1e-7 * sentinel.abs()) {
                    "is a sentinel"
                } else if !value.is_finite() {
                    "is not finite"
                } else if *value < self.range.0 {
                    "is below `min`"
                } else if *value > self.range.1 {
                    "is above `max`"
                } else {
                    continue;
                };
            let cause = if value.is_finite() { Cause::Range } else { Cause::Undefined };
            return Err(cause.because(format!("{} {fault}", describe(reading, index))));
        }
        Ok(())
    }

    fn check_length(&self, reading: Reading) -> Result<Reading, Failure> {
        self.coordinates.check_shape(&reading.shape).map_err(|cause| Cause::Length.because(cause))?;
        match (reading.values.len(), self.length) {
            (0, None) if self.may_be_empty => Ok(reading),
            (0, _) => Err(self.emptiness()),
            (found, _)
                if let Some(width) =
                    self.coordinates.catalogue.filter(|width| !found.is_multiple_of(*width)) =>
            {
                Err(Cause::Length.because(format!("{found} values do not make rows of {width}")))
            }
            (found, Some(length)) if found != length => {
                Err(Cause::Length.because(format!("{found} values, and `length` is {length}")))
            }
            _ => Ok(reading),
        }
    }

    fn emptiness(&self) -> Failure {
        let failure = Cause::Missing.because(format!("there are no numbers in {}", self.reader.source));
        Failure { subject: Subject::EmptyOutput(self.name.clone()), ..failure }
    }

    /// Whether an earlier run failed only for giving no values, which is now a result.
    pub fn now_allows(&self, failure: &Failure) -> bool {
        self.may_be_empty && self.length.is_none() && failure.subject == self.emptiness().subject
    }

    fn named(&self, failure: &Failure) -> Failure {
        let (role, subject) = match self.is_prediction {
            true => ("prediction", Subject::Prediction(self.name.clone())),
            false if failure.subject == Subject::Run => ("output", Subject::Output(self.name.clone())),
            false => ("output", failure.subject.clone()),
        };
        Failure { subject, ..failure.cause.because(format!("{role} `{}`: {}", self.name, failure.detail)) }
    }
}

pub fn read_all(outputs: &[Output], sources: &mut Sources) -> Result<Vec<Reading>, Failure> {
    let read =
        |output: &Output| output.spared(output.read(sources).map_err(|failure| output.named(&failure)));
    outputs.iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::{Job, Simulation};
    use crate::store::record::v1;

    #[test]
    fn a_stored_failure_keeps_its_subject() {
        let (plain, prediction) =
            (Output::plain("x"), Output { is_prediction: true, ..Output::plain("later") });
        for (failure, subject) in [
            (plain.accept(Vec::new()), Subject::EmptyOutput("x".to_owned())),
            (plain.accept(vec![f64::NAN]), Subject::Output("x".to_owned())),
            (prediction.accept(Vec::new()), Subject::Prediction("later".to_owned())),
        ] {
            let run = Simulation::new(
                Job { id: 0, seed: 1, theta: Vec::new() },
                0.0,
                Vec::new(),
                failure.err().map(Box::new),
            );
            assert_eq!(run.failure.as_ref().unwrap().subject, subject);
            assert_eq!(Simulation::from(v1::Simulation::from(&run)), run);
        }
    }
}
