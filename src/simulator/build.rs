//! Runs the workflow's build command when something that it may read has changed.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tokio::process::Command;
use walkdir::WalkDir;

use super::Guardian;
use super::child::{self, Ending};
use super::clock::Clock;
use crate::base::digest;
use crate::base::error::{During, Error, Result};
use crate::base::event::Stop;

/// A compiler reads headers and modules that its command does not name.
const SOURCE_ENDINGS: [&str; 20] = [
    "c", "cc", "cpp", "cxx", "cu", "h", "hh", "hpp", "hxx", "inc", "f", "for", "f77", "f90", "f95", "f03",
    "f08", "fi", "rs", "go",
];
const MOST_SOURCES: usize = 20_000;

#[derive(Clone, Debug)]
pub struct Build {
    pub command: Vec<String>,
    pub directory: PathBuf,
}

impl Build {
    /// `program` is what the build should leave behind.
    pub async fn run(&self, program: &Path, guardian: &Guardian, stop: &Stop) -> Result<()> {
        let stamps = self.directory.join(".simfer");
        fs::create_dir_all(&stamps).during("create", &stamps)?;
        let path = stamps.join(format!("build-{}", digest::of_bytes(self.command.join("\0"))));
        let mut stamp =
            File::options().read(true).append(true).create(true).open(&path).during("open", &path)?;
        // Runs that start together must not build over each other. A file system without locks gets no such care.
        while matches!(stamp.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            stop.check()?;
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        let mut recorded = Vec::new();
        stamp.rewind().and_then(|()| stamp.read_to_end(&mut recorded)).during("read", &path)?;
        // A command such as `make` names no file, and knows best whether there is work to do.
        if self.named_files().next().is_some() && recorded == self.state(program).as_bytes() {
            return Ok(());
        }
        stamp.set_len(0).during("write", &path)?;

        let shown = child::shown(&self.command);
        tracing::info!("building: {shown}");
        let failed =
            |cause: String| Error::Simulator(format!("the build failed: {cause}\n  command: {shown}"));
        let mut command =
            Command::new(child::find_program(&self.command[0], &self.directory).map_err(failed)?);
        command.args(&self.command[1..]).current_dir(&self.directory);
        let clock = Clock::running(None);
        let ended = tokio::select! {
            ended = child::run(command, None, &clock, crate::base::limits::FILE_BYTES, guardian) => ended,
            () = stop.requested() => return Err(Error::Stopped),
        };
        let ended = ended.map_err(|error| failed(error.to_string()))?;
        let cause = match ended.ending {
            Ending::Exited(status) if status.success() => {
                return stamp.write_all(self.state(program).as_bytes()).during("write", &path);
            }
            Ending::Exited(status) => status.to_string(),
            Ending::Terminal => "it waited for an answer at the terminal".to_owned(),
            Ending::TimedOut | Ending::TooLarge => "it printed too much".to_owned(),
        };
        let printed = child::printed(&ended.stdout, &ended.stderr, 20);
        Err(Error::Simulator(format!("{}\n{printed}", failed(cause))))
    }

    fn named_files(&self) -> impl Iterator<Item = PathBuf> {
        self.command.iter().map(|argument| self.directory.join(argument)).filter(|path| path.is_file())
    }

    /// The size and time of the program, the named files, and the source files in and below their directories.
    fn state(&self, program: &Path) -> String {
        let mut files: Vec<PathBuf> = self.named_files().collect();
        let mut directories: Vec<&Path> = files.iter().filter_map(|file| file.parent()).collect();
        directories.dedup();
        let worth_a_look = |entry: &walkdir::DirEntry| {
            let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.depth() == 0
                || !(hidden || entry.file_type().is_dir() && entry.path().join("run.json").exists())
        };
        let walk = |directory| WalkDir::new(directory).max_depth(3).into_iter().filter_entry(worth_a_look);
        let nearby = directories.into_iter().flat_map(walk).flatten().take(MOST_SOURCES);
        let is_source = |path: &PathBuf| {
            path.extension()
                .is_some_and(|ending| SOURCE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
        };
        let sources: Vec<PathBuf> = nearby.map(walkdir::DirEntry::into_path).filter(is_source).collect();
        files.extend(sources);
        files.push(program.to_owned());
        files.sort();
        let line = |path: &PathBuf| {
            let facts =
                path.metadata().map(|file| format!("{} {}.{}", file.len(), file.mtime(), file.mtime_nsec()));
            format!("{} {}\n", path.display(), facts.unwrap_or_default())
        };
        files.iter().map(line).collect()
    }
}
