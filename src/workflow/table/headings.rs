//! Finds a column by its heading.

/// Rows above the data, nearest first.
pub struct Headings {
    typed: Vec<Vec<String>>,
    /// Each row in loose spelling, and then each without its units.
    relaxed: Vec<Vec<String>>,
}

/// Without letter case and the marks between words.
fn loose(name: &str) -> String {
    name.to_lowercase().replace([' ', '-', '_'], "")
}

/// `depth` for `depth (m)` or `depth [m]`, but not for `depth[2]`.
pub fn without_unit(name: &str) -> &str {
    let parts = name.strip_suffix([')', ']']).and_then(|open| open.rsplit_once(['(', '[']));
    parts.filter(|(_, unit)| unit.parse::<usize>().is_err()).map_or(name, |(bare, _)| bare)
}

impl Headings {
    pub fn new(typed: Vec<Vec<String>>) -> Self {
        let respelt =
            |spell: fn(&String) -> String| typed.iter().map(move |row| row.iter().map(spell).collect());
        let relaxed = respelt(|name| loose(name)).chain(respelt(|name| loose(without_unit(name)))).collect();
        Self { typed, relaxed }
    }

    /// The same, with other names for some columns.
    pub fn renamed(&self, names: impl IntoIterator<Item = (usize, String)>) -> Self {
        let mut typed = self.typed.clone();
        for (column, name) in names {
            typed.iter_mut().for_each(|row| row[column].clone_from(&name));
        }
        Self::new(typed)
    }

    pub fn nearest(&self) -> Option<&[String]> {
        self.typed.first().map(Vec::as_slice)
    }

    /// The columns of this name. Spelling and units count only where they tell columns apart.
    pub fn find(&self, name: &str) -> Vec<usize> {
        let loose = loose(name);
        let rows =
            self.typed.iter().map(|row| (row, name)).chain(self.relaxed.iter().map(|row| (row, &*loose)));
        rows.map(|(row, name)| (0..row.len()).filter(|column| row[*column] == name).collect::<Vec<_>>())
            .find(|columns| !columns.is_empty())
            .unwrap_or_default()
    }
}

/// Whether a heading would be found under this name.
pub fn is_named(heading: &str, name: &str) -> bool {
    loose(without_unit(heading)) == loose(without_unit(name))
}

/// `x` for `x[3]`.
pub fn stem(name: &str) -> &str {
    name.split('[').next().unwrap_or(name)
}
