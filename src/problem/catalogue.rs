//! A list of any number of rows in no order, as a fixed number of columns of x: its count, and then its rows.

use rand::seq::SliceRandom;

use crate::base::limits;
use crate::base::seed::Seed;

/// x has room for this many times the observed rows, and for no fewer than the next, or the last if nothing is observed.
const ROOM: usize = 4;
const LEAST_ROOM: usize = 100;
const ROOM_WITHOUT_DATA: usize = 2000;

/// Which part of an expression's values an observable is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Portion {
    #[default]
    Whole,
    /// The number of rows of a catalogue that has this many values in each.
    Count(usize),
    /// Those rows, and then NaN.
    Rows(usize),
}

/// How many values x holds of a catalogue, given the longest that was observed, if any was.
pub fn catalogue_room(longest: Option<usize>, width: usize) -> usize {
    let rows = longest.map_or(ROOM_WITHOUT_DATA, |values| (ROOM * values / width).max(LEAST_ROOM));
    (rows.min(limits::OUTPUTS / 2 / width) * width).max(longest.unwrap_or(0))
}

/// Without the rows that have no value, by which a table fills up a short catalogue.
pub fn catalogue_rows(values: &[f64], width: usize) -> Vec<f64> {
    values.chunks(width).filter(|row| !row.iter().all(|value| value.is_nan())).flatten().copied().collect()
}

impl Portion {
    /// `room` is the observable's length, if that is known.
    pub fn of(self, values: Vec<f64>, room: Option<usize>) -> Vec<f64> {
        match self {
            Self::Whole => values,
            Self::Count(width) => vec![(values.len() / width) as f64],
            Self::Rows(width) => {
                let mut rows = shuffled(&values, width);
                // Any first rows are a fair sample of a catalogue that has more.
                rows.resize(room.unwrap_or(rows.len()), f64::NAN);
                rows
            }
        }
    }
}

/// In an order that looks random, and is the same whatever the given one is.
fn shuffled(values: &[f64], width: usize) -> Vec<f64> {
    let mut rows: Vec<&[f64]> = values.chunks_exact(width).collect();
    let bits = |value: &f64| if value.is_nan() { 0 } else { value.to_bits() };
    rows.sort_by(|a, b| a.iter().map(bits).cmp(b.iter().map(bits)));
    let seed =
        rows.iter().copied().flatten().fold(Seed::new(0), |seed, value| seed.child("", bits(value) as usize));
    rows.shuffle(&mut seed.rng());
    rows.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_the_rows_changes_nothing_and_sorted_ones_do_not_stay_so() {
        let rows: Vec<[f64; 2]> = (0..40).map(|row| [f64::from(row), -f64::from(row)]).collect();
        let reversed: Vec<f64> = rows.iter().rev().flatten().copied().collect();
        let x = Portion::Rows(2).of(rows.concat(), Some(100));
        assert_eq!(x[..80], Portion::Rows(2).of(reversed, None));
        assert!(x[80..].iter().all(|value| value.is_nan()) && x[..80].chunks(2).all(|row| row[0] == -row[1]));
        assert!(!x[..80].iter().step_by(2).is_sorted());
    }
}
