//! The names of columns, as results and messages write them.

use crate::base::error::excerpt;

/// Up to this many neighbours that have labels are each named.
const MOST_LABELLED: usize = 5;
/// Longer lists of names are cut short.
const MOST_RANGES: usize = 12;

/// The name itself for one value, and otherwise `name[1]`, `name[2]` and so on.
pub fn column_names(name: &str, length: usize) -> Vec<String> {
    (1..=length)
        .map(|position| if length == 1 { name.to_owned() } else { format!("{name}[{position}]") })
        .collect()
}

/// A value's name, such as `head[3]`, with its label or time if it has one.
#[derive(Clone, Debug)]
pub struct ValueName {
    pub name: String,
    pub label: String,
}

impl From<String> for ValueName {
    fn from(name: String) -> Self {
        Self { name, label: String::new() }
    }
}

impl ValueName {
    /// The label in brackets after a space, or nothing.
    pub fn aside(&self) -> String {
        if self.label.is_empty() { String::new() } else { format!(" ({})", excerpt(&self.label)) }
    }
}

impl std::fmt::Display for ValueName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "`{}`{}", self.name, self.aside())
    }
}

/// Columns in increasing order, as in "`x[1..9]` (W1 to W9), `y`".
pub fn name_ranges(names: &[ValueName], columns: &[usize]) -> String {
    let stem = |column: usize| names[column].name.rsplit_once('[').map(|(stem, _)| stem);
    if let [first, second, _, _, _, .., last] = *columns
        && second > first + 1
        && stem(first) == stem(last)
        && columns.windows(2).all(|pair| pair[1] - pair[0] == second - first)
    {
        return format!("{}, {} and so on to {}", names[first], names[second], names[last]);
    }
    let runs: Vec<&[usize]> =
        columns.chunk_by(|a, b| a + 1 == *b && stem(*a).is_some() && stem(*a) == stem(*b)).collect();
    let show = |run: &&[usize]| match run {
        [first, _, .., last] if run.len() > MOST_LABELLED || names[*first].label.is_empty() => {
            let (first, last) = (&names[*first], &names[*last]);
            let end = last.name.rsplit('[').next().unwrap_or_default();
            let label = if first.label.is_empty() {
                String::new()
            } else {
                format!("{} to {}", first.label, last.label)
            };
            ValueName { name: format!("{}..{end}", first.name.trim_end_matches(']')), label }.to_string()
        }
        few => few.iter().map(|column| names[*column].to_string()).collect::<Vec<_>>().join(", "),
    };
    let shown = runs.iter().take(MOST_RANGES).map(show).collect::<Vec<_>>().join(", ");
    match runs.iter().skip(MOST_RANGES).map(|run| run.len()).sum() {
        0_usize => shown,
        more => format!("{shown} and {more} more"),
    }
}
