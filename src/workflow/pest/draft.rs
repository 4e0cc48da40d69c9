//! A workflow and its files, before any of them is written.

use std::path::PathBuf;

use super::spelling::UsedNames;

pub enum DraftFile {
    Bytes(Vec<u8>),
    CopyOf(PathBuf),
    Directory,
}

pub struct Draft {
    pub names: UsedNames,
    /// By their paths in the study.
    pub files: Vec<(PathBuf, DraftFile)>,
    /// What could not be carried over.
    pub omitted: Vec<String>,
}

impl Draft {
    pub fn add(&mut self, name: &str, bytes: Vec<u8>) {
        self.files.push((name.into(), DraftFile::Bytes(bytes)));
    }
}
