//! The syntax of PEST's instruction files.

use std::ops::Range;

use indexmap::IndexMap;

use crate::base::error::excerpt;
use crate::base::{digest, limits};
use crate::simulator::pest_template::heading;

/// Where a number stands. Columns count bytes, from 0.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Extent {
    /// `!name!`: the next word.
    Free,
    /// `[name]1:10`: these columns.
    Fixed(Range<usize>),
    /// `(name)1:10`: the word that reaches into them.
    SemiFixed(Range<usize>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum CursorMove {
    Lines(usize),
    Marker(Vec<u8>),
    Whitespace,
    Tab(usize),
    /// With its position among the names, unless it is `dum`.
    Read(Extent, Option<usize>),
}

#[derive(Clone, Debug)]
pub(super) struct Instruction {
    pub action: CursorMove,
    pub typed: String,
    pub line: usize,
}

#[derive(Clone, Debug)]
pub struct Instructions {
    /// As the workflow names it.
    pub file: String,
    pub digest: String,
    /// Each name as it was typed, under its lower case.
    pub names: IndexMap<String, String>,
    /// Those of each line, with its continuations.
    pub(super) lines: Vec<Vec<Instruction>>,
}

impl Instructions {
    pub fn is_one(source: &[u8]) -> bool {
        heading(source, ["pif", "jif"]).is_some()
    }

    /// An error comes with its line, from 1.
    pub fn parse(file: &str, source: &[u8]) -> Result<Self, (usize, String)> {
        let untagged =
            || Err("an instruction file begins with `pif` and a delimiter, as in `pif ~`".to_owned());
        let (delimiter, body) =
            heading(source, ["pif", "jif"]).unwrap_or_else(untagged).map_err(|cause| (1, cause))?;
        if b"![]():&".contains(&delimiter) {
            return Err((
                1,
                format!(
                    "`{}` has a meaning of its own, so it cannot be the delimiter",
                    char::from(delimiter)
                ),
            ));
        }
        let (file, digest) = (file.to_owned(), digest::of_bytes(source));
        let mut parsed = Self { file, digest, names: IndexMap::new(), lines: Vec::new() };
        for (line, text) in (2..).zip(body.split(|byte| *byte == b'\n')) {
            parsed.add_line(text, line, delimiter).map_err(|cause| (line, cause))?;
        }
        Ok(parsed)
    }

    fn add_line(&mut self, text: &[u8], line: usize, delimiter: u8) -> Result<(), String> {
        let text = text.trim_ascii();
        let continued = text.strip_prefix(b"&").filter(|_| !self.lines.is_empty());
        let parts: Vec<&[u8]> = continued.unwrap_or(text).split(|byte| *byte == delimiter).collect();
        let delimiter = char::from(delimiter);
        if parts.len().is_multiple_of(2) {
            return Err(format!("a marker has no closing `{delimiter}`"));
        }
        let mut own = Vec::new();
        for (position, part) in parts.into_iter().enumerate() {
            let typed = String::from_utf8_lossy(part);
            if position.is_multiple_of(2) {
                for word in typed.split_whitespace() {
                    own.push(Instruction { action: self.action(word)?, typed: word.to_owned(), line });
                }
            } else if part.is_empty() {
                return Err("a marker is empty".to_owned());
            } else {
                let typed = format!("{delimiter}{typed}{delimiter}");
                own.push(Instruction { action: CursorMove::Marker(part.to_vec()), typed, line });
            }
        }
        match self.lines.last_mut().filter(|_| continued.is_some()) {
            Some(last) => last.extend(own),
            None => self.lines.extend((!own.is_empty()).then_some(own)),
        }
        Ok(())
    }

    fn action(&mut self, word: &str) -> Result<CursorMove, String> {
        let count =
            |digits: &str| digits.parse().ok().filter(|count| (1..=limits::FILE_BYTES).contains(count));
        let in_columns = |open: char, close: char| {
            let (name, columns) = word.strip_prefix(open)?.rsplit_once(close)?;
            let (first, last) = columns.split_once(':')?;
            Some((name, count(first)? - 1..count(last)?)).filter(|(_, columns)| !columns.is_empty())
        };
        if word.eq_ignore_ascii_case("w") {
            Ok(CursorMove::Whitespace)
        } else if let Some(lines) = word.strip_prefix(['l', 'L']).and_then(count) {
            Ok(CursorMove::Lines(lines))
        } else if let Some(column) = word.strip_prefix(['t', 'T']).and_then(count) {
            Ok(CursorMove::Tab(column))
        } else if let Some(name) = word.strip_prefix('!').and_then(|rest| rest.strip_suffix('!')) {
            self.read(name, Extent::Free)
        } else if let Some((name, columns)) = in_columns('[', ']') {
            self.read(name, Extent::Fixed(columns))
        } else if let Some((name, columns)) = in_columns('(', ')') {
            self.read(name, Extent::SemiFixed(columns))
        } else {
            Err(format!(
                "`{}` is no instruction; expected a marker, or one like `l1`, `w`, `t20`, `!name!`, `[name]1:10` or `(name)1:10`",
                excerpt(word)
            ))
        }
    }

    fn read(&mut self, name: &str, extent: Extent) -> Result<CursorMove, String> {
        if name.is_empty() || name.contains('!') {
            return Err(format!("`{}` is not a name; put a space between two instructions", excerpt(name)));
        } else if name.eq_ignore_ascii_case("dum") {
            return Ok(CursorMove::Read(extent, None));
        }
        match self.names.insert_full(name.to_lowercase(), name.to_owned()) {
            (position, None) => Ok(CursorMove::Read(extent, Some(position))),
            _ => Err(format!("`{}` is read twice", excerpt(name))),
        }
    }
}
