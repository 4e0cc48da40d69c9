//! Sobol indices and the worth of data, as text for people.

use std::fmt::{self, Display, Formatter};

use super::text::aligned;
use crate::base::math::stats::rounded;
use crate::base::warning::Warning;
use crate::results::sensitivity::{Sensitivity, SeriesIndices};
use crate::results::worth::{ValueWorth, Worth};

const MOST_SERIES: usize = 12;
const MOST_ROWS: usize = 5;

fn close(formatter: &mut Formatter, notes: &[Warning], warnings: &[Warning]) -> fmt::Result {
    notes.iter().try_for_each(|note| writeln!(formatter, "{}", note.message))?;
    warnings
        .iter()
        .try_for_each(|warning| writeln!(formatter, "\nwarning ({}): {}\n", warning.code, warning.message))
}

impl Display for Sensitivity {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        writeln!(
            formatter,
            "Sobol indices over the {}{}. Those of a list are means over its values.\n",
            self.over,
            if self.parameters.len() > MOST_ROWS {
                format!(", of the {MOST_ROWS} parameters that matter most")
            } else {
                String::new()
            }
        )?;
        for series in self.series.iter().take(MOST_SERIES) {
            let [first, total, error] =
                [&series.first, &series.total, &series.error].map(SeriesIndices::averaged);
            let row = |input: usize| {
                let number = |indices: &[f64]| format!("{:.3}", indices[input]);
                [format!("  {}", self.parameters[input]), number(&first), number(&total), number(&error)]
            };
            let mut rows = vec![[&series.name, "first", "total", "error"].map(str::to_owned)];
            rows.extend(series.ranking().into_iter().take(MOST_ROWS).map(row));
            match rows.len() {
                1 => writeln!(formatter, "{} does not vary with the parameters.\n", series.name)?,
                _ => writeln!(formatter, "{}\n", aligned(&rows).join("\n"))?,
            }
        }
        close(formatter, &self.notes, &self.warnings)
    }
}

impl Display for Worth {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        writeln!(
            formatter,
            "`{}` has a posterior sd of {}. A ratio is its variance with some values, over that without them.\n",
            self.target,
            rounded(self.variance.sqrt(), 3)
        )?;
        let outputs = |observed: bool| {
            self.outputs.iter().filter(|row| row.observed == observed).take(MOST_SERIES).collect()
        };
        let tables: [(&str, Vec<&ValueWorth>); 4] = [
            ("the observed values that told most", self.best(true, MOST_ROWS)),
            ("all that was observed of", outputs(true)),
            ("all the candidates of", outputs(false)),
            ("measure next, each with those above", self.next.iter().collect()),
        ];
        for (title, own) in tables.iter().filter(|(_, own)| !own.is_empty()) {
            let row = |one: &&ValueWorth| {
                [format!("  {}  {}", one.name, one.label), format!("{:.3}", one.variance_ratio)]
            };
            let rows: Vec<_> =
                [[(*title).to_owned(), "ratio".to_owned()]].into_iter().chain(own.iter().map(row)).collect();
            writeln!(formatter, "{}\n", aligned(&rows).join("\n"))?;
        }
        if self.next.is_empty() && !self.best(false, 1).is_empty() {
            writeln!(formatter, "No candidate is clearly expected to remove over 1% of the variance.")?;
        }
        close(formatter, &self.notes, &self.warnings)
    }
}
