//! Reads one variable from Fortran namelist output.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Reading, Splitter, Which};
use crate::problem::{Cause, Failure};

/// A string, one that goes on, a path, a comment, the start or end of a group, or a name with its subscripts and `=`.
static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    let marks = r#"'[^']*'|"[^"]*"|(?<open>['"]).*|[\w.~-]*(?:/[\w.~-]+)+/?|(?<comment>!.*)|[&$](?<group>\w*)|(?<end>/)|(?<name>[A-Za-z](?:[\w%]|\([^()=]*\))*)\s*="#;
    Regex::new(marks).unwrap_or_else(|error| unreachable!("{error}"))
});

struct NamelistEntry {
    group: String,
    /// Which group of the text it is in, from 1.
    block: usize,
    name: String,
    /// The assignment's values, line by line.
    lines: Vec<(usize, String)>,
}

/// `wanted` is `name` or `group.name`, in any letter case.
pub(super) fn read(text: &str, wanted: &str, which: Which, decimal_comma: bool) -> Result<Reading, Failure> {
    let lowered = wanted.to_lowercase();
    let (group, name) =
        lowered.split_once('.').map_or((None, &*lowered), |(group, name)| (Some(group), name));
    let is_wanted = |found: &NamelistEntry| {
        let is_whole =
            found.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('('));
        group.is_none_or(|group| group == found.group)
            && (is_whole || without_subscripts(&found.name) == name)
    };
    let found = assignments(text, is_wanted);
    let blocks: Vec<&[NamelistEntry]> = found.chunk_by(|a, b| a.block == b.block).collect();
    let (splitter, mut reading) = (Splitter { decimal_comma, ..Splitter::default() }, Reading::default());
    for block in &blocks[which.take(blocks.len(), &format!("the namelist variable `{wanted}`"))?] {
        let start = reading.values.len();
        let elements: Vec<&str> =
            block.iter().map(|one| one.name.rsplit_once('%').map_or("", |(of, _)| of)).collect();
        let subscripts = |element: &&str| -> Vec<isize> {
            element.split(['(', ',', ')']).rev().filter_map(|part| part.parse().ok()).collect()
        };
        let is_component = !block[0].name.starts_with(name);
        if is_component && !elements.iter().map(subscripts).is_sorted() {
            return Err(Cause::Unreadable.because(format!("the elements of `{wanted}` are not in order")));
        }
        for assignment in *block {
            let rest = assignment.name.strip_prefix(name).unwrap_or_default();
            let subscript = rest.trim_start_matches('(').split([':', ')']).next();
            let first = subscript.and_then(|first| first.parse::<usize>().ok());
            if block.len() > 1 && first.is_some_and(|first| first != reading.values.len() - start + 1) {
                return Err(
                    Cause::Unreadable.because(format!("the elements of `{wanted}` are not in order from 1"))
                );
            }
            for (number, line) in &assignment.lines {
                // Some compilers carry a line's last comma over to the next.
                let line = spelt_out(line.trim().trim_start_matches([',', ';']), decimal_comma);
                splitter
                    .fields(&line, *number)?
                    .iter()
                    .try_for_each(|field| reading.push(field.number(*number)?, *number))?;
            }
        }
    }
    Ok(reading)
}

/// `s%flux` for `s(2)%flux`.
fn without_subscripts(name: &str) -> String {
    name.split(['(', ')']).step_by(2).collect()
}

/// With 1 and 0 for logical values, each repeat of a complex number, and a space after commas that must divide values.
fn spelt_out(line: &str, decimal_comma: bool) -> String {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
        let special = r"(?i)(?<count>\d{1,6})\*(?<complex>\([^()]*\))|\.?\b(?:(?<yes>t|true)|f|false)\b\.?";
        Regex::new(special).unwrap_or_else(|error| unreachable!("{error}"))
    });
    let line = SPECIAL.replace_all(line, |found: &Captures| match found.name("complex") {
        Some(complex) => format!("{} ", complex.as_str()).repeat(found["count"].parse().unwrap_or(0)),
        None => u8::from(found.name("yes").is_some()).to_string(),
    });
    // With decimal commas, semicolons divide the values.
    if decimal_comma || line.contains(';') { line.into_owned() } else { line.replace(',', ", ") }
}

fn assignments(text: &str, is_wanted: impl Fn(&NamelistEntry) -> bool) -> Vec<NamelistEntry> {
    let (mut found, mut group, mut block) = (Vec::<NamelistEntry>::new(), None, 0);
    let (mut collecting, mut open_quote) = (false, None::<String>);
    for (number, mut line) in (1..).zip(text.lines()) {
        if let Some(quote) = &open_quote {
            let Some((_, rest)) = line.split_once(quote.as_str()) else { continue };
            (line, open_quote) = (rest, None);
        }
        let mut done = 0;
        for marks in MARKS.captures_iter(line).map(Some).chain([None]) {
            let named = |name| {
                marks.as_ref().and_then(|marks| marks.name(name)).map(|found| found.as_str().to_lowercase())
            };
            let (opened, name, ended) = (named("group"), named("name"), named("end").is_some());
            open_quote = open_quote.or(named("open").filter(|_| group.is_some()));
            let is_string = opened.is_none() && name.is_none() && !ended && named("comment").is_none();
            let span = match &marks {
                Some(_) if is_string => continue,
                Some(marks) => marks.get_match().range(),
                None => line.len()..line.len(),
            };
            if let Some(current) = found.last_mut().filter(|_| collecting) {
                current.lines.push((number, line[done..span.start].to_owned()));
            }
            done = span.end;
            if ended || opened.is_some() {
                (group, block, collecting) =
                    (opened.filter(|name| !["", "end"].contains(&&**name)), block + 1, false);
            } else if let Some((group, name)) = group.clone().zip(name) {
                let assignment =
                    NamelistEntry { group, block, name: name.replace(' ', ""), lines: Vec::new() };
                collecting = is_wanted(&assignment);
                found.extend(collecting.then_some(assignment));
            }
        }
    }
    // A group that never ends was cut off, perhaps within a number.
    found.retain(|assignment| group.is_none() || assignment.block != block);
    found
}
