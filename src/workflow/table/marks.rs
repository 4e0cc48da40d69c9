//! Decides between a decimal point and a decimal comma, and says where either may mark thousands.

use super::dialect::{Fault, bare, is_number, parse_number};
use super::records::Row;
use crate::base::error::excerpt;

/// What the points and commas in a table's numbers mean.
pub struct Marks {
    pub decimal_comma: bool,
    /// For each column, why that is in doubt there, if it is.
    pub doubts: Vec<Option<Fault>>,
}

fn may_be_thousands(cell: &str) -> bool {
    let parts = bare(cell).trim_start_matches('-').split_once([',', '.']);
    parts.is_some_and(|(whole, part)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && part.len() == 3
            && part.parse::<u16>().is_ok()
    })
}

impl Marks {
    /// The comma is the decimal mark if some number has one, and none has a point. Only where semicolons divide the cells
    /// is `1,204` taken for a fraction without more to go on.
    pub fn of(rows: &[Row], stated: Option<bool>, separator: char) -> Self {
        let width = rows[0].cells.len();
        if let Some(decimal_comma) = stated {
            return Self { decimal_comma, doubts: vec![None; width] };
        }
        let marked = |column: usize, mark: char| {
            rows.iter()
                .map(move |row| (row.line, &*row.cells[column]))
                .filter(move |(_, cell)| cell.contains(mark) && is_number(cell))
        };
        let all = |mark: char| (0..width).flat_map(move |column| marked(column, mark));
        let [has_commas, has_points] = [',', '.'].map(|mark| all(mark).next().is_some());
        let decimal_comma = has_commas && !has_points;
        let mark = if decimal_comma { ',' } else { '.' };
        let is_unproven = all(mark).all(|(_, cell)| may_be_thousands(cell));
        let doubt = |column: usize| {
            let (line, cell) = marked(column, ',').chain(marked(column, '.')).next()?;
            let largest = marked(column, mark)
                .filter_map(|(_, cell)| parse_number(bare(cell), decimal_comma))
                .fold(0.0, f64::max);
            // Where semicolons divide the cells, a point is most often a mark of thousands.
            let least = if separator == ';' && mark == '.' { 10 } else { 100 };
            let is_hundreds = |cell: &&String| {
                cell.parse::<u16>()
                    .is_ok_and(|whole| (least..999).contains(&whole) && f64::from(whole) > largest)
            };
            let why = if has_commas && has_points && cell.contains(',') {
                "other numbers have a decimal point".to_owned()
            } else if has_commas && has_points && is_unproven {
                "other numbers have a decimal comma".to_owned()
            } else if let Some(whole) =
                rows.iter().map(|row| &row.cells[column]).find(is_hundreds).filter(|_| is_unproven)
            {
                format!(
                    "beside {whole}, its `{mark}` may mark thousands, and it may be {}",
                    cell.replace(mark, "")
                )
            } else if is_unproven && decimal_comma && separator != ';' {
                "its comma may mark thousands".to_owned()
            } else {
                return None;
            };
            Some((
                line,
                format!(
                    "`{}` is ambiguous: {why}; remove any thousands marks, or set `decimal` to `comma` or `point`",
                    excerpt(cell)
                ),
            ))
        };
        Self { decimal_comma, doubts: (0..width).map(doubt).collect() }
    }
}
