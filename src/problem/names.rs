//! The names of columns, as results and messages write them.

/// Longer lists of names are cut short.
const MOST_RANGES: usize = 12;

/// The name itself for one value, and otherwise `name[1]`, `name[2]` and so on.
pub fn column_names(name: &str, length: usize) -> Vec<String> {
    (1..=length)
        .map(|position| if length == 1 { name.to_owned() } else { format!("{name}[{position}]") })
        .collect()
}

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
