//! The keys beside `file` that say how a table is read.

use super::entry::Entry;
use super::selectors;
use super::table::{Filter, Options, RowTest, TableOrigin};
use crate::base::dates;
use crate::base::error::Result;

pub const KEYS: [&str; 5] = ["file", "decimal", "sheet", "missing", "where"];
/// A last day is included up to this far before its end, in days.
const INSTANT: f64 = 1e-7;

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
    })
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
