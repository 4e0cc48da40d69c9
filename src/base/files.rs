//! Copies files, and writes them so that each appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;
use walkdir::WalkDir;

use crate::base::error::{During, Result};

pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let partial = path.with_added_extension("tmp");
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = BufWriter::new(File::create(&partial)?);
        fill(&mut file)?;
        file.into_inner()?.sync_data()?;
        fs::rename(&partial, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&partial))).during("write", path)
}

pub fn write_bytes(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write(path, |file| file.write_all(bytes.as_ref()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, |file| {
        serde_json::to_writer_pretty(&mut *file, value)?;
        writeln!(file)
    })
}

/// Copies a file or a directory. Links inside a directory stay links.
pub fn copy_tree(source: &Path, destination: &Path) -> io::Result<()> {
    if source.is_file() {
        return fs::copy(source, destination).map(drop);
    }
    for entry in WalkDir::new(source) {
        let entry = entry?;
        let target = destination.join(entry.path().strip_prefix(source).map_err(io::Error::other)?);
        if entry.depth() == 0 || entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_symlink() {
            let pointed_at = fs::canonicalize(entry.path()).or_else(|_| fs::read_link(entry.path()))?;
            std::os::unix::fs::symlink(pointed_at, target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
