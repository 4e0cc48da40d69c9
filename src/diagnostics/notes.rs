//! Says in words how each output was modelled.

use indexmap::IndexMap;

use crate::event::Warning;
use crate::flow::{Flow, Omission};

/// Longer lists of names are cut short.
const MOST_RANGES: usize = 12;
const MISSING: &str = "missing from the observation";

/// Columns in increasing order, as in "`x[1..3]`, `y`".
pub fn name_ranges(names: &[String], columns: &[usize]) -> String {
    let stem = |column: usize| names[column].rsplit_once('[').map(|(stem, _)| stem);
    let runs: Vec<&[usize]> =
        columns.chunk_by(|a, b| a + 1 == *b && stem(*a).is_some() && stem(*a) == stem(*b)).collect();
    let show = |run: &&[usize]| match run {
        [first, _, .., last] => {
            format!(
                "`{}..{}`",
                names[*first].trim_end_matches(']'),
                names[*last].rsplit('[').next().unwrap_or_default()
            )
        }
        few => few.iter().map(|column| format!("`{}`", names[*column])).collect::<Vec<_>>().join(", "),
    };
    let shown = runs.iter().take(MOST_RANGES).map(show).collect::<Vec<_>>().join(", ");
    match runs.iter().skip(MOST_RANGES).map(|run| run.len()).sum() {
        0_usize => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub fn notes(flow: &Flow, names: &[String], lacking: &[bool], focused: bool) -> Vec<Warning> {
    let mut groups: IndexMap<(&str, String), Vec<usize>> = IndexMap::new();
    for (column, kind) in flow.kinds() {
        let is_missing = lacking.get(column) == Some(&true);
        let note = if is_missing {
            ("missing", format!("Left out, as {MISSING}"))
        } else {
            ("kind", format!("Modelled as {kind}"))
        };
        groups.entry(note).or_default().push(column);
    }
    let place = if focused { " near the posterior" } else { "" };
    for (column, omission) in flow.omissions() {
        let (code, why) = match omission {
            Omission::Constant(value) => ("constant", format!("constant ({value}){place}")),
            Omission::AlmostConstant(value) => ("almost_constant", format!("almost always {value}{place}")),
            Omission::Copy(original) => {
                ("copy", format!("a copy of `{}`, or following from it and others", names[*original]))
            }
            Omission::Uninformative => ("unrelated", "showing no dependence on the parameters".to_owned()),
            Omission::Summarised => {
                ("learnt_summaries", "a series whose learnt summaries are modelled in its place".to_owned())
            }
            Omission::Ignored if lacking[*column] => ("missing", MISSING.to_owned()),
            Omission::Ignored => ("ignored", "ignored in training".to_owned()),
        };
        groups.entry((code, format!("Left out, as {why}"))).or_default().push(*column);
    }
    groups.values_mut().for_each(|columns| columns.sort_unstable());
    groups
        .iter()
        .map(|((code, what), columns)| {
            Warning::new(code, format!("{what}: {}.", name_ranges(names, columns)))
        })
        .collect()
}
