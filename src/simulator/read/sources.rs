//! What a run has left behind: its streams, and the files in its directory.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::error::excerpt;
use crate::problem::{Cause, Failure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Stdout,
    Stderr,
    /// The stdout of the `post` command.
    Post,
    File(PathBuf),
}

impl Source {
    pub fn named(name: &str) -> Self {
        match name {
            "stdout" => Self::Stdout,
            "stderr" => Self::Stderr,
            "post" => Self::Post,
            _ => Self::File(name.into()),
        }
    }

    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Stdout => formatter.write_str("stdout"),
            Self::Stderr => formatter.write_str("stderr"),
            Self::Post => formatter.write_str("post"),
            Self::File(path) => path.display().fmt(formatter),
        }
    }
}

#[derive(Default)]
pub struct Sources {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub post: Vec<u8>,
    directory: PathBuf,
    most_bytes: usize,
    files: HashMap<PathBuf, Vec<u8>>,
    /// Files that are there as they were staged, and so are no results.
    pub unwritten: Vec<PathBuf>,
    /// Those that it has, if it is of a run that is long over.
    kept: Vec<Source>,
}

impl Sources {
    pub fn in_directory(directory: &Path, most_bytes: usize) -> Self {
        Self { directory: directory.to_owned(), most_bytes, ..Self::default() }
    }

    pub fn of_text(stdout: Vec<u8>) -> Self {
        Self { stdout, ..Self::default() }
    }

    pub fn of_kept(kept: impl Iterator<Item = (Source, Vec<u8>)>) -> Self {
        let mut sources = Self::default();
        for (source, bytes) in kept {
            match &source {
                Source::Stdout => sources.stdout = bytes,
                Source::Stderr => sources.stderr = bytes,
                Source::Post => sources.post = bytes,
                Source::File(name) => _ = sources.files.insert(name.clone(), bytes),
            }
            sources.kept.push(source);
        }
        sources
    }

    pub fn was_kept(&self, source: &Source) -> bool {
        self.kept.contains(source)
    }

    fn listing(&self) -> String {
        let entries = std::fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        if names.is_empty() {
            String::new()
        } else {
            format!("; its directory has {}", excerpt(&names.join(", ")))
        }
    }

    pub fn bytes(&mut self, source: &Source) -> Result<&[u8], Failure> {
        let name = match source {
            Source::Stdout => return Ok(&self.stdout),
            Source::Stderr => return Ok(&self.stderr),
            Source::Post => return Ok(&self.post),
            Source::File(name) => name,
        };
        if !self.files.contains_key(name) {
            let (path, mut bytes) = (self.directory.join(name), Vec::new());
            if self.unwritten.contains(name) {
                return Err(Cause::Missing.because(format!(
                    "the program did not write {source}, which is still the file that it was given"
                )));
            } else if !path.is_file() {
                return Err(
                    Cause::Missing.because(format!("the program wrote no file {source}{}", self.listing()))
                );
            }
            let read = std::fs::File::open(path)
                .and_then(|file| file.take(self.most_bytes as u64 + 1).read_to_end(&mut bytes));
            if read.map_err(|error| Cause::Unreadable.because(format!("cannot read {source}: {error}")))?
                > self.most_bytes
            {
                return Err(Cause::TooLarge(self.most_bytes)
                    .because(format!("{source} has more than {} bytes (`max_output`)", self.most_bytes)));
            }
            self.files.insert(name.clone(), bytes);
        }
        Ok(&self.files[name])
    }
}
