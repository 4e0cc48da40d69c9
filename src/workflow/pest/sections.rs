//! Splits a PEST control file into its sections and options, and gives a section's rows from either of its versions.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::base::error::{Error, Result, excerpt};
use crate::workflow::table::{TextRow, TextTable};
use crate::workflow::with_line_feeds;

/// A line of a control file, without its comment.
pub struct ControlLine {
    pub place: String,
    pub text: String,
}

impl ControlLine {
    /// Quotes hold a word with spaces together.
    pub fn words(&self) -> Vec<String> {
        let (mut words, mut rest) = (Vec::new(), self.text.trim());
        while let Some(first) = rest.chars().next() {
            let (word, after) = match first {
                '"' | '\'' => rest[1..].split_once(first).unwrap_or((&rest[1..], "")),
                _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
            };
            words.push(word.to_owned());
            rest = after.trim_start();
        }
        words
    }

    pub fn fail(&self, cause: impl ToString) -> Error {
        Error::input(&self.place, cause)
    }

    /// Its words, under these headings. The first `least` must be there.
    pub fn as_row(&self, headings: &[&str], least: usize) -> Result<TextRow> {
        let words = self.words();
        if words.len() < least {
            return Err(self.fail(format!(
                "expected `{}`, found `{}`",
                headings[..least].join(" "),
                excerpt(&self.text)
            )));
        }
        let cells = headings.iter().map(|heading| (*heading).to_owned()).zip(words).collect();
        Ok(TextRow { place: self.place.clone(), cells })
    }
}

pub struct Sections {
    directory: PathBuf,
    /// By their titles in lower case. They are taken out as they are read, so that none is passed over in silence.
    pub unread: IndexMap<String, Vec<ControlLine>>,
    /// Those of `++` lines and of `* control data keyword`, by their names in lower case.
    pub options: IndexMap<String, String>,
}

/// The path that a control file names, which may have been written on Windows.
pub fn portable(name: &str) -> String {
    let name = name.replace('\\', "/");
    name.trim_start_matches("./").to_owned()
}

impl Sections {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let directory = path.parent().unwrap_or(path).to_owned();
        let mut sections = Self { directory, unread: IndexMap::new(), options: IndexMap::new() };
        let text = with_line_feeds(text);
        let lines = (1..).zip(text.lines()).map(|(number, line): (usize, &str)| {
            let comment = line
                .match_indices('#')
                .find(|(at, _)| line[..*at].chars().last().is_none_or(char::is_whitespace));
            let text = line[..comment.map_or(line.len(), |(at, _)| at)].trim().to_owned();
            ControlLine { place: format!("{}:{number}", path.display()), text }
        });
        let mut lines = lines.filter(|line| !line.text.is_empty() && line.text != "\u{1a}");
        if !lines.next().is_some_and(|first| first.text.to_lowercase().starts_with("pcf")) {
            return Err(Error::input(path.display(), "a PEST control file begins with `pcf`"));
        }
        let mut title = None;
        for line in lines {
            if let Some(options) = line.text.strip_prefix("++") {
                sections
                    .add_options(options)
                    .ok_or_else(|| line.fail("expected options such as `++name(value)`"))?;
            } else if let Some(words) = line.text.strip_prefix('*') {
                let own = words.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
                title = Some(own);
            } else if title.as_deref() == Some("control data keyword") {
                let (name, value) = line.text.split_once(char::is_whitespace).unwrap_or((&line.text, ""));
                sections.options.insert(name.to_lowercase(), value.trim().to_owned());
            } else {
                let title =
                    title.clone().ok_or_else(|| line.fail("expected a section, such as `* control data`"))?;
                sections.unread.entry(title).or_default().push(line);
            }
        }
        Ok(sections)
    }

    fn add_options(&mut self, mut rest: &str) -> Option<()> {
        while !rest.is_empty() && !rest.starts_with('#') {
            let (name, after) = rest.split_once('(')?;
            let (value, after) = after.split_once(')')?;
            self.options.insert(name.trim().to_lowercase(), value.trim().to_owned());
            rest = after.trim_start_matches(['+', ' ', '\t']);
        }
        Some(())
    }

    pub fn take(&mut self, title: &str) -> Vec<ControlLine> {
        self.unread.shift_remove(title).unwrap_or_default()
    }

    /// The rows of the tables that `* TITLE external` lists, whose headers have one of the `names`.
    pub fn take_external(&mut self, title: &str, names: &[&str]) -> Result<Vec<TextRow>> {
        let mut all = Vec::new();
        for line in self.take(&format!("{title} external")) {
            let (words, mut separator, mut missing) = (line.words(), None, "nan".to_owned());
            for option in &words[1..] {
                match option.split_once('=').map(|(name, value)| (name.to_lowercase(), value)) {
                    Some((name, "w" | "W")) if name == "sep" => separator = Some(' '),
                    Some((name, value)) if name == "sep" => separator = value.chars().next(),
                    Some((name, value)) if name == "missing_values" => value.clone_into(&mut missing),
                    _ => {
                        return Err(line
                            .fail(format!("`{}` is neither `sep=` nor `missing_values=`", excerpt(option))));
                    }
                }
            }
            let mut rows =
                TextTable::read(&self.directory.join(portable(&words[0])), names, separator)?.rows();
            for row in &mut rows {
                row.cells.retain(|_, cell| !cell.eq_ignore_ascii_case(&missing));
            }
            all.extend(rows);
        }
        Ok(all)
    }
}
