//! What a run gave before any selector: taken for the run folder to keep, and read again by other selectors.

use std::path::Path;

use super::read::{self, Output, Reading, Source, Sources};
use super::{Array, Returned};
use crate::problem::Failure;
use crate::store::record::v6::{Raw, RawArray, RawFile};

/// `simulator.keep`.
#[derive(Clone, Debug, Default)]
pub enum Keeping {
    /// What the selectors read.
    #[default]
    Selected,
    /// These streams and files. A file's name may be a pattern.
    Listed(Vec<Source>),
}

impl Keeping {
    pub fn is_off(&self) -> bool {
        matches!(self, Self::Listed(sources) if sources.is_empty())
    }

    /// Of a process that has ended well in `directory`.
    pub fn of_process(&self, outputs: &[Output], sources: &mut Sources, directory: &Path) -> Raw {
        let wanted: Vec<Source> = match self {
            Self::Selected => outputs.iter().flat_map(Output::sources).cloned().collect(),
            Self::Listed(listed) => listed.iter().flat_map(|source| matching(source, directory)).collect(),
        };
        let mut files: Vec<RawFile> = Vec::new();
        for source in wanted {
            let name = source.to_string();
            if !files.iter().any(|file| file.name == name) {
                files
                    .extend(sources.bytes(&source).ok().map(|bytes| RawFile { name, bytes: bytes.to_vec() }));
            }
        }
        Raw::Program(files)
    }
}

fn matching(source: &Source, directory: &Path) -> Vec<Source> {
    let Some(name) = source.file().filter(|name| !directory.join(name).exists()) else {
        return vec![source.clone()];
    };
    let pattern = Path::new(&glob::Pattern::escape(&directory.to_string_lossy())).join(name);
    let found = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten();
    found.filter_map(|path| Some(Source::File(path.strip_prefix(directory).ok()?.to_owned()))).collect()
}

/// Whether the journal has every number of an answer, so that the answer itself need not be kept.
pub fn is_read_whole(outputs: &[Output]) -> bool {
    matches!(outputs, [only] if only.is_plain())
}

/// Of a stream worker's answer. `None` if the journal will have all of it.
pub fn of_line(line: &[u8], outputs: &[Output]) -> Option<Raw> {
    let has_words = || line.iter().any(|byte| byte.is_ascii_alphabetic() && !b"eEdD".contains(byte));
    let file = || RawFile { name: Source::Stdout.to_string(), bytes: line.to_vec() };
    (!is_read_whole(outputs) || has_words()).then(|| Raw::Program(vec![file()]))
}

/// Of what a function returned. `None` if the journal will have all of it.
pub fn of_function(returned: &Returned, outputs: &[Output]) -> Option<Raw> {
    let is_read = |name: &String| outputs.iter().any(|output| output.name == *name);
    let list = |name: &str, values: &Vec<f64>| RawArray {
        name: name.to_owned(),
        values: values.clone(),
        shape: Vec::new(),
        labels: Vec::new(),
    };
    let is_whole = |array: &Array| {
        array.labels.is_empty() && (is_read(&array.name) || array.name.is_empty() && is_read_whole(outputs))
    };
    let arrays = match returned {
        Returned::Values(values) if !is_read_whole(outputs) => vec![list("", values)],
        Returned::Named(lists) if !lists.iter().all(|(name, _)| is_read(name)) => {
            lists.iter().map(|(name, values)| list(name, values)).collect()
        }
        Returned::Arrays(arrays) if !arrays.iter().all(is_whole) => {
            let stored =
                |Array { name, values, shape, labels }: Array| RawArray { name, values, shape, labels };
            arrays.iter().cloned().map(stored).collect()
        }
        _ => return None,
    };
    Some(Raw::Function(arrays))
}

/// What was kept of a run, ready to be read.
pub enum Reopened {
    Program(Sources),
    Function(Vec<Array>),
}

impl From<Raw> for Reopened {
    fn from(raw: Raw) -> Self {
        match raw {
            Raw::Program(files) => Self::Program(Sources::of_kept(
                files.into_iter().map(|file| (Source::named(&file.name), file.bytes)),
            )),
            Raw::Function(arrays) => {
                let working =
                    |RawArray { name, values, shape, labels }| Array { name, values, shape, labels };
                Self::Function(arrays.into_iter().map(working).collect())
            }
        }
    }
}

impl Reopened {
    /// A line of numbers that was read whole.
    pub fn of_values(values: Vec<f64>) -> Self {
        Self::Function(vec![Array { values, ..Array::default() }])
    }

    /// `None` if what the output reads was not kept.
    pub fn read(&mut self, output: &Output) -> Option<Result<Reading, Failure>> {
        let only = std::slice::from_ref(output);
        let readings = match self {
            Self::Program(sources) => {
                output.sources().all(|source| sources.was_kept(source)).then(|| read::read_all(only, sources))
            }
            Self::Function(arrays) => {
                let is_there = |array: &Array| array.name.is_empty() || array.name == output.name;
                (arrays.iter().any(is_there) || output.has_labels())
                    .then(|| Returned::Arrays(arrays.clone()).read(only))
            }
        };
        readings.map(|readings| readings.map(|mut readings| readings.swap_remove(0)))
    }
}
