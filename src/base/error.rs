//! The one error type. Each message says what went wrong, where, and what to do.

use std::path::{Path, PathBuf};

/// The result of anything in simfer that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why simfer could not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A workflow, a data file or an option is wrong.
    #[error("{place}: {cause}")]
    #[non_exhaustive]
    Input {
        /// A file and line, or the option.
        place: String,
        /// What is wrong there.
        cause: String,
    },
    /// The run folder cannot serve this run: it is in use, too new, or holds another simulator's results.
    #[error("{}: {cause}", folder.display())]
    #[non_exhaustive]
    Folder {
        /// The run folder.
        folder: PathBuf,
        /// What stands in the way.
        cause: String,
    },
    /// Runs in the folder gave other values when they were made again, so the simulator is not the one that made them.
    #[error("{}: {cause}", folder.display())]
    #[non_exhaustive]
    Changed {
        /// The run folder.
        folder: PathBuf,
        /// What differs.
        cause: String,
    },
    /// The simulator could not be built or run, or gives nothing to learn from.
    #[error("{0}")]
    #[non_exhaustive]
    Simulator(String),
    /// Training or sampling broke down.
    #[error("{0}")]
    #[non_exhaustive]
    Inference(String),
    /// The operating system refused a file operation.
    #[error("cannot {action} {}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried, such as `write`.
        action: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// The run was asked to stop. Running it again resumes it.
    #[error("stopped")]
    Stopped,
}

impl Error {
    /// Whether the fault lies in what the user gave, and not in the run.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Input { .. } | Self::Folder { .. } | Self::Changed { .. })
    }

    /// Bad input: where it is, and what is wrong with it.
    #[doc(hidden)]
    pub fn input(place: impl ToString, cause: impl ToString) -> Self {
        Self::Input { place: place.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn folder(folder: &Path, cause: impl ToString) -> Self {
        Self::Folder { folder: folder.to_owned(), cause: cause.to_string() }
    }

    /// A record whose checksum holds is no damage, so it must not be cut off or made again.
    pub(crate) fn undecodable(file: &Path, what: impl std::fmt::Display) -> Self {
        let cause = format!(
            "{what} is intact, and this simfer cannot decode it; nothing was changed. Use the simfer that wrote it, or a newer one"
        );
        Self::folder(file, cause)
    }
}

/// Adds the action and the path to an I/O error.
pub(crate) trait During<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> During<T> for std::io::Result<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.to_owned(), source })
    }
}

/// The end of a message about an unknown name: the nearest known one, or else all of them.
pub(crate) fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let typed = excerpt(unknown).to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&typed, &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "there are none to choose from".to_owned(),
        Some(nearest) if likeness(nearest) >= 0.5 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("expected one of `{}`", known[..known.len().min(30)].join("`, `")),
    }
}

/// Foreign text, cut short and with control characters escaped, fit to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 160;
    let mut shown = String::new();
    for character in text.chars().take(LONGEST) {
        match character {
            '\t' => shown.push(' '),
            control if control.is_control() => shown.extend(control.escape_default()),
            plain => shown.push(plain),
        }
    }
    if text.chars().nth(LONGEST).is_some() {
        shown.push_str("...");
    }
    shown
}

/// The first few of these, as in "`a`, `b`, `c`, `d` and 2 more".
pub fn first_few(all: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 4;
    let more = all.len().saturating_sub(SHOWN);
    let shown: Vec<String> = all.take(SHOWN).map(|one| format!("`{}`", excerpt(&one))).collect();
    if more > 0 { format!("{} and {more} more", shown.join(", ")) } else { shown.join(", ") }
}
