//! The keys that say where an output's numbers are.

use std::path::{Component, Path, PathBuf};

use super::entry::Entry;
use super::read_up_to;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::problem::expression::{Inputs, Scope};
use crate::simulator::read::{
    Binary, Column, Element, Instructed, Instructions, JsonQuery, Key, KeyPart, Pattern, Reader, Selection,
    Selector, Source, Splitter, TextSelector, Which,
};

/// Keys that say where a series is, and not which of its rows are taken.
pub const PLACE: [&str; 9] =
    ["from", "find", "match", "column", "json", "namelist", "binary", "widths", "instructions"];
pub const KEYS: [&str; 16] = [
    "from",
    "find",
    "match",
    "offset",
    "rows",
    "until",
    "ignore",
    "column",
    "key",
    "widths",
    "separator",
    "decimal",
    "json",
    "namelist",
    "binary",
    "instructions",
];
const FARTHEST: isize = i32::MAX as isize;

/// How a selector comes by what it names beside the workflow.
pub struct SelectorFiles<'a> {
    pub directory: &'a Path,
    /// Reads the `values` of a `key` that points to a file.
    pub keys_in: fn(&Entry, &Path) -> Result<Vec<Vec<String>>>,
}

impl SelectorFiles<'_> {
    /// A list for each of so many columns.
    fn values_of(&self, key: &Entry, columns: usize) -> Result<Vec<Vec<String>>> {
        let typed = key.require("values")?;
        let lists = match typed.value.is_object() {
            true => (self.keys_in)(&typed, self.directory)?,
            false if columns > 1 => return Err(typed.fail("a key of several columns takes them from a file, as in `{file: data.csv, column: [well, time]}`")),
            false => vec![key_values(&typed)?],
        };
        match lists.len() {
            count if count == columns && count > 0 => Ok(lists),
            count => Err(typed.fail(format!("it has {count} column(s), and the key has {columns}"))),
        }
    }
}

/// Maps whose keys are sought in order, so that `interpolate` can vary its output's selector.
pub struct Keys<'a, 'b>(pub &'a [&'a Entry<'b>]);

impl<'b> Keys<'_, 'b> {
    fn get(&self, key: &str) -> Option<Entry<'b>> {
        self.0.iter().find_map(|map| map.get(key))
    }

    fn read<T>(&self, key: &str, read: impl FnOnce(&Entry<'b>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    fn list<T>(&self, key: &str, read: impl FnMut(&Entry<'b>) -> Result<T>) -> Result<Vec<T>> {
        Ok(self.read(key, |entry| entry.each(read))?.unwrap_or_default())
    }

    /// Refuses keys that mean nothing beside `main`.
    fn only(&self, main: &str, others: &[&str]) -> Result<()> {
        let is_stray = |key: &&&str| !["from", main].contains(key) && !others.contains(key);
        match KEYS.iter().filter(is_stray).find_map(|key| self.get(key)) {
            Some(stray) => Err(stray.fail(format!("this has no meaning with `{main}`"))),
            None => Ok(()),
        }
    }

    pub fn reader(&self, files: &SelectorFiles) -> Result<Reader> {
        let decimal_comma = self.read("decimal", decimal_comma)?.unwrap_or(false);
        let which = self.read("match", which)?.unwrap_or_default();
        let selector = if let Some(path) = self.get("json") {
            self.only("json", &[])?;
            Selector::Json(JsonQuery::parse(path.text()?).map_err(|cause| path.fail(cause))?)
        } else if let Some(name) = self.get("namelist") {
            self.only("namelist", &["match", "decimal"])?;
            Selector::Namelist { name: name.text()?.to_owned(), which, decimal_comma }
        } else if let Some(layout) = self.get("binary") {
            self.only("binary", &["column"])?;
            Selector::Binary(binary(&layout, self.list("column", position)?)?)
        } else if let Some(file) = self.get("instructions") {
            self.only("instructions", &["key", "separator"])?;
            Selector::Instructed(self.instructed(&file, files)?)
        } else {
            Selector::Text(Box::new(self.text(which, decimal_comma, files)?))
        };
        Ok(Reader { source: self.read("from", source)?.unwrap_or(Source::Stdout), selector })
    }

    fn instructed(&self, file: &Entry, files: &SelectorFiles) -> Result<Instructed> {
        let path = files.directory.join(file.text()?);
        let source = read_up_to(&path, limits::FILE_BYTES).map_err(|cause| file.fail(cause))?;
        let instructions = Instructions::parse(file.text()?, &source)
            .map_err(|(line, cause)| Error::input(format!("{}:{line}", path.display()), cause))?;
        if instructions.names.is_empty() {
            return Err(file.fail(format!("{} names no value", path.display())));
        }
        let all = Instructed::new(instructions, self.read("separator", Entry::text)?.unwrap_or_default());
        match self.get("key") {
            Some(key) => all
                .taking(files.values_of(key.allow(&["values"])?, 1)?.concat())
                .map_err(|cause| key.fail(cause)),
            None => Ok(all),
        }
    }

    fn text(&self, which: Which, decimal_comma: bool, files: &SelectorFiles) -> Result<TextSelector> {
        if let Some(stray) = self.get("match").filter(|_| self.get("find").is_none()) {
            return Err(
                stray.fail("`match` chooses among the lines that `find` finds, and there is no `find`")
            );
        }
        let separator = |entry: &Entry| match entry.text()?.chars().collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            ['t', 'a', 'b'] | ['\\', 't'] => Ok('\t'),
            _ => Err(entry.expected("one character, or `tab`")),
        };
        let key = |entry: &Entry| {
            let columns = entry.allow(&["column", "values"])?.require("column")?.each(column)?;
            let lists = files.values_of(entry, columns.len())?;
            Ok(Key::new(
                columns.into_iter().zip(lists).map(|(column, values)| KeyPart::new(column, values)).collect(),
            ))
        };
        let widths = self.list("widths", |width| width.count(1..=1000))?;
        Ok(TextSelector {
            find: self.read("find", pattern)?,
            which,
            offset: self.read("offset", |offset| offset.integer(-FARTHEST..=FARTHEST))?,
            rows: self.read("rows", |rows| rows.count(1..=limits::VALUES))?,
            until: self.read("until", pattern)?,
            ignore: self.list("ignore", pattern)?,
            selection: Selection {
                splitter: Splitter { widths, separator: self.read("separator", separator)?, decimal_comma },
                columns: self.list("column", column)?,
                key: self.read("key", key)?,
            },
        })
    }
}

/// A list of words or numbers, or a `range`.
fn key_values(entry: &Entry) -> Result<Vec<String>> {
    if !entry.value.as_str().is_some_and(|text| text.starts_with("range(")) {
        return entry.each(|value| Ok(value.text()?.to_owned()));
    }
    let numbers = entry
        .expression(&Scope::default())?
        .evaluate(Inputs::default())
        .map_err(|cause| entry.fail(cause))?;
    Ok(numbers.iter().map(f64::to_string).collect())
}

/// A path that stays within a run's own directory.
pub fn inside_run(entry: &Entry, name: &str) -> Result<PathBuf> {
    let parts = Path::new(name).components().filter(|part| *part != Component::CurDir);
    let path: PathBuf = parts.collect();
    if name.contains("{{") {
        Err(entry.fail("a file's name cannot hold a placeholder; each run has a directory of its own"))
    } else if path.as_os_str().is_empty()
        || !path.components().all(|part| matches!(part, Component::Normal(_)))
    {
        Err(entry.fail("this must be a relative path inside the run's own directory"))
    } else {
        Ok(path)
    }
}

pub fn source(entry: &Entry) -> Result<Source> {
    Ok(match Source::named(entry.text()?) {
        Source::File(_) => Source::File(inside_run(entry, entry.text()?)?),
        stream => stream,
    })
}

pub fn decimal_comma(entry: &Entry) -> Result<bool> {
    entry.choice(&[("point", false), ("comma", true), (".", false), (",", true)])
}

fn pattern(entry: &Entry) -> Result<Pattern> {
    pattern_with(entry, &[])
}

/// Literal text, `{text: ...}` or `{regex: ...}`; a map may have the `other` keys too.
pub fn pattern_with(entry: &Entry, other: &[&str]) -> Result<Pattern> {
    let parsed = match entry.value.as_str() {
        Some(text) => Pattern::literal(text),
        None => match (entry.allow(&[&["regex", "text"], other].concat())?.get("regex"), entry.get("text")) {
            (Some(regex), None) => Pattern::regex(regex.text()?),
            (None, Some(text)) => Pattern::literal(text.text()?),
            _ => return Err(entry.fail("expected either `regex` or `text`")),
        },
    };
    parsed.map_err(|cause| entry.fail(cause))
}

fn position(entry: &Entry) -> Result<isize> {
    let position = entry.integer(-FARTHEST..=FARTHEST).ok().filter(|position| *position != 0);
    position.ok_or_else(|| entry.expected("a position that counts from 1, or back from -1"))
}

/// `{name: ...}` is for a name that looks like a number.
pub fn column(entry: &Entry) -> Result<Column> {
    if entry.value.is_object() {
        return Ok(Column::Named(entry.allow(&["name"])?.require("name")?.text()?.to_owned()));
    }
    let text = entry.text()?;
    if text.parse::<isize>().is_ok() {
        position(entry).map(Column::Numbered)
    } else {
        Ok(Column::Named(text.to_owned()))
    }
}

fn which(entry: &Entry) -> Result<Which> {
    if entry.number().is_ok() {
        return position(entry).map(Which::Nth);
    }
    entry.choice(&[("first", Which::Nth(1)), ("last", Which::Nth(-1)), ("every", Which::Every)])
}

fn binary(entry: &Entry, columns: Vec<isize>) -> Result<Binary> {
    use Element::{Float, Npy, Signed, Unsigned};
    let element = |entry: &Entry| {
        entry.choice(&[
            ("f64", Float(8)),
            ("f32", Float(4)),
            ("i64", Signed(8)),
            ("i32", Signed(4)),
            ("i16", Signed(2)),
            ("i8", Signed(1)),
            ("u64", Unsigned(8)),
            ("u32", Unsigned(4)),
            ("u16", Unsigned(2)),
            ("u8", Unsigned(1)),
            ("npy", Npy),
        ])
    };
    let element = if entry.value.is_object() { element(&entry.require("type")?)? } else { element(entry)? };
    if entry.value.is_object() {
        let raw = ["type", "width", "endian", "after", "record", "skip", "count", "repeat"];
        entry.allow(if element == Npy { &raw[..2] } else { &raw })?;
    }
    let layout = Binary {
        element,
        big_endian: entry
            .optional("endian", |order| order.choice(&[("little", false), ("big", true)]))?
            .unwrap_or(false),
        after: entry.optional("after", |marker| Ok(marker.text()?.to_owned()))?,
        record: entry.optional("record", which)?,
        skip: entry.optional("skip", |bytes| bytes.count(0..=FARTHEST.unsigned_abs()))?.unwrap_or(0),
        count: entry.optional("count", |count| count.count(1..=limits::VALUES))?,
        repeat: entry.optional("repeat", Entry::flag)?.unwrap_or(false),
        width: entry.optional("width", |width| width.count(1..=limits::VALUES))?,
        columns,
    };
    if layout.repeat && layout.count.is_none() {
        return Err(entry.fail("`repeat` needs the `count` of values in each block"));
    }
    Ok(layout)
}
