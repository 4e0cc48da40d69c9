//! The keys beside `file` that say how a table is read.

use super::entry::Entry;
use super::selectors;
use super::table::{Filter, Options, RowTest, TableOrigin};
use crate::base::dates;
use crate::base::error::Result;
use crate::simulator::read::Column;

pub const KEYS: [&str; 8] = ["file", "decimal", "sheet", "missing", "where", "header", "row_names", "key"];
/// A last day is included up to this far before its end, in days.
const INSTANT: f64 = 1e-7;

/// Whether a key beside `file` says how that file is read.
pub fn is_reading_key(key: &str) -> bool {
    key == "column" || (key != "file" && KEYS.contains(&key))
}

pub fn options(entry: &Entry) -> Result<Options> {
    let filters = entry.optional("where", Entry::all_entries)?.unwrap_or_default();
    let filter =
        |(column, test): &(&str, Entry)| Ok(Filter { column: (*column).to_owned(), test: test_of(test)? });
    Ok(Options {
        origin: TableOrigin::Person,
        decimal_comma: entry.optional("decimal", selectors::decimal_comma)?,
        sheet: entry.optional("sheet", |sheet| Ok(sheet.text()?.to_owned()))?,
        missing: entry.list("missing", |code| Ok(code.text()?.trim().to_owned()))?,
        filters: filters.iter().map(filter).collect::<Result<_>>()?,
        header: entry.optional("header", Entry::flag)?,
        row_names: entry.optional("row_names", Entry::flag)?,
        key: entry.optional("key", |key| key.each(selectors::column))?,
        chosen: Vec::new(),
        measured: measured_columns(&entry.to_root()),
    })
}

/// The settings of an output's noise that are read from a file.
pub fn noise_files<'a>(output: &Entry<'a>) -> Vec<(&'a str, Entry<'a>)> {
    let families = output.get("noise").and_then(|noise| noise.entries().ok()).unwrap_or_default();
    let settings = families.iter().flat_map(|(_, settings)| settings.entries().unwrap_or_default());
    settings.filter(|(_, setting)| setting.value.is_object()).collect()
}

/// The columns that some observation or noise reads, in whichever file.
fn measured_columns(root: &Entry) -> Vec<Column> {
    let section =
        |name: &str| root.get(name).and_then(|section| section.all_entries().ok()).unwrap_or_default();
    let outputs = section("outputs");
    let noises: Vec<_> = outputs.iter().flat_map(|(_, output)| noise_files(output)).collect();
    let stated = section("observed").into_iter().chain(noises).flat_map(|(name, entry)| {
        entry
            .list("column", selectors::column)
            .ok()
            .filter(|all| !all.is_empty())
            .unwrap_or_else(|| vec![Column::Named(name.to_owned())])
    });
    stated.chain(outputs.iter().map(|(name, _)| Column::Named((*name).to_owned()))).collect()
}

fn test_of(entry: &Entry) -> Result<RowTest> {
    if !entry.value.is_object() {
        let wanted = entry.each(|one| Ok(one.text()?.trim().to_owned()))?;
        return if wanted.is_empty() {
            Err(entry.fail("the list is empty"))
        } else {
            Ok(RowTest::OneOf(wanted))
        };
    }
    let ends = entry.allow(&["min", "max"])?.entries()?;
    let is_date = ends.iter().any(|(_, end)| end.bound().is_err());
    let end = |end: &Entry| match is_date {
        true => dates::parse(end.text()?)
            .ok_or_else(|| end.expected("a number at both ends, or a date such as 1981-12-31 at both")),
        false => end.bound(),
    };
    let (low, high) = (
        entry.optional("min", end)?.unwrap_or(f64::NEG_INFINITY),
        entry.optional("max", end)?.unwrap_or(f64::INFINITY),
    );
    let is_whole_day =
        is_date && entry.get("max").is_some_and(|max| max.text().is_ok_and(|text| !text.contains(':')));
    if ends.is_empty() || low > high {
        return Err(entry.fail("expected a `min`, a `max` or both, and the `min` no more than the `max`"));
    }
    Ok(RowTest::Between { low, high: if is_whole_day { high + 1.0 - INSTANT } else { high }, is_date })
}
