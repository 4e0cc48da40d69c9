//! The groups that trials belong to, by their labels in some columns of the data.

use std::collections::BTreeSet;

use indexmap::IndexSet;

/// One column of labels.
#[derive(Clone, Debug, PartialEq)]
pub struct Grouping {
    pub name: String,
    /// As they were typed.
    pub labels: Vec<String>,
}

/// A *cell* is a combination of labels, one from each grouping. Its trials share all of their parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Groups {
    pub groupings: Vec<Grouping>,
    /// The position of each cell's label in each grouping. With no grouping there is one cell.
    pub cells: Vec<Vec<usize>>,
    /// Each trial's cell. Empty if there is no grouping.
    pub of_trials: Vec<usize>,
}

/// A column's name, and each trial's label in it.
#[derive(Clone, Debug)]
pub struct Labels {
    pub name: String,
    pub of_trials: Vec<String>,
}

impl Default for Groups {
    fn default() -> Self {
        Self { groupings: Vec::new(), cells: vec![Vec::new()], of_trials: Vec::new() }
    }
}

impl Groups {
    /// With the labels in the order in which they first appear.
    pub fn new(columns: &[Labels]) -> Self {
        let Some(first) = columns.first() else { return Self::default() };
        let (mut labels, mut cells) = (vec![IndexSet::new(); columns.len()], IndexSet::new());
        let cell = |trial: usize| {
            let positions = columns
                .iter()
                .zip(&mut labels)
                .map(|(column, seen)| seen.insert_full(&column.of_trials[trial]).0);
            cells.insert_full(positions.collect::<Vec<usize>>()).0
        };
        let of_trials = (0..first.of_trials.len()).map(cell).collect();
        let grouping = |(column, labels): (&Labels, IndexSet<&String>)| Grouping {
            name: column.name.clone(),
            labels: labels.into_iter().cloned().collect(),
        };
        Self {
            groupings: columns.iter().zip(labels).map(grouping).collect(),
            cells: Vec::from_iter(cells),
            of_trials,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.groupings.is_empty()
    }

    pub fn cell_of(&self, trial: usize) -> usize {
        self.of_trials.get(trial).copied().unwrap_or(0)
    }

    /// The labels of the grouping that has most.
    pub fn count(&self) -> usize {
        self.groupings.iter().map(|grouping| grouping.labels.len()).max().unwrap_or(1)
    }

    /// The groups of these trials, with every label kept.
    pub fn select(&self, trials: impl IntoIterator<Item = usize>) -> Self {
        let of_trials = trials.into_iter().filter_map(|trial| self.of_trials.get(trial).copied()).collect();
        Self { groupings: self.groupings.clone(), cells: self.cells.clone(), of_trials }
    }

    /// The same trials, with the labels and cells of `run` first. If they share no label with it, they keep their own.
    pub fn after(&self, run: &Self) -> Self {
        let pairs = || self.groupings.iter().zip(&run.groupings);
        let shares_a_label =
            pairs().any(|(own, other)| own.labels.iter().any(|label| other.labels.contains(label)));
        if self.groupings.len() != run.groupings.len()
            || pairs().any(|(own, other)| own.name != other.name)
            || !shares_a_label
        {
            return self.clone();
        }
        self.arranged(run)
    }

    /// The same trials, with their labels and cells in an order that does not depend on that of the rows.
    pub fn sorted(&self) -> Self {
        let groupings =
            self.groupings.iter().map(|one| Grouping { name: one.name.clone(), labels: Vec::new() });
        self.arranged(&Self { groupings: groupings.collect(), cells: Vec::new(), of_trials: Vec::new() })
    }

    /// With the labels and cells of `leading` first, and then the others in order.
    fn arranged(&self, leading: &Self) -> Self {
        let joined = |(own, first): (&Grouping, &Grouping)| {
            let mut others = own.labels.clone();
            others.sort_by_cached_key(|label| (natural_order(label), label.clone()));
            first.labels.iter().cloned().chain(others).collect()
        };
        let labels: Vec<IndexSet<String>> =
            self.groupings.iter().zip(&leading.groupings).map(joined).collect();
        let moved = |cell: &Vec<usize>| -> Vec<usize> {
            let each = self.groupings.iter().zip(cell).zip(&labels);
            each.filter_map(|((grouping, label), all)| all.get_index_of(&grouping.labels[*label])).collect()
        };
        let own: Vec<Vec<usize>> = self.cells.iter().map(moved).collect();
        let cells: IndexSet<&Vec<usize>> = leading.cells.iter().chain(BTreeSet::from_iter(&own)).collect();
        let grouping = |(own, labels): (&Grouping, &IndexSet<String>)| Grouping {
            name: own.name.clone(),
            labels: labels.iter().cloned().collect(),
        };
        Self {
            groupings: self.groupings.iter().zip(&labels).map(grouping).collect(),
            of_trials: self.of_trials.iter().filter_map(|cell| cells.get_index_of(&own[*cell])).collect(),
            cells: cells.into_iter().cloned().collect(),
        }
    }

    /// Each trial's label in one grouping.
    fn labels_in(&self, grouping: usize) -> impl Iterator<Item = String> {
        self.of_trials
            .iter()
            .map(move |cell| self.groupings[grouping].labels[self.cells[*cell][grouping]].clone())
    }

    pub fn without_unused_labels(&self) -> Self {
        let column = |(index, grouping): (usize, &Grouping)| Labels {
            name: grouping.name.clone(),
            of_trials: self.labels_in(index).collect(),
        };
        Self::new(&self.groupings.iter().enumerate().map(column).collect::<Vec<_>>()).sorted()
    }

    /// A cell's labels in words, as in "`subject` 3".
    pub fn describe(&self, cell: usize) -> String {
        let each = self.groupings.iter().zip(&self.cells[cell]);
        let named = each.map(|(grouping, label)| {
            format!("`{}` {}", grouping.name, crate::base::error::excerpt(&grouping.labels[*label]))
        });
        named.collect::<Vec<_>>().join(", ")
    }
}

/// Each run of digits counts as a number, so that `s2` comes before `s10`.
fn natural_order(label: &str) -> Vec<(Option<u128>, String)> {
    let characters: Vec<char> = label.chars().collect();
    let runs = characters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_iter);
    runs.map(|run| (run.parse().ok(), run.to_lowercase())).collect()
}
