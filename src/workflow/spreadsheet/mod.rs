//! One sheet of an .xlsx file, as the text of a table whose lines are its rows.

mod hidden;

use std::collections::BTreeMap;
use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, Xlsx};

use crate::base::error::{excerpt, suggest};
use crate::base::{dates, limits};

pub const SEPARATOR: char = ';';

/// The cells of a sheet, by row and then by column.
type Cells = BTreeMap<u32, BTreeMap<u32, String>>;

pub struct Sheet {
    pub text: String,
    /// The lines of the rows that are hidden, in order.
    pub hidden: Vec<usize>,
}

/// A time that was filled down a column drifts by some milliseconds, which the spreadsheet does not show.
const DRIFT: f64 = 0.02;

fn date_text(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let typed = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}");
    let Some(seconds) = dates::parse(&typed).map(|days| days * 86_400.0) else { return typed };
    dates::text(if (seconds - seconds.round()).abs() < DRIFT { seconds.round() } else { seconds } / 86_400.0)
}

fn text(value: &DataRef) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(flag) => u8::from(*flag).to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::DateTime(time) if time.is_duration() => time.as_f64().to_string(),
        DataRef::DateTime(time) => date_text(time),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

fn cells(book: &mut Xlsx<Cursor<&[u8]>>, sheet: &str) -> Result<Cells, String> {
    let mut reader = book.worksheet_cells_reader(sheet).map_err(|error| error.to_string())?;
    let (mut cells, mut count, mut bytes) = (Cells::new(), 0, 0);
    while let Some(cell) = reader.next_cell_with_formula().map_err(|error| error.to_string())? {
        let ((row, column), text) = (cell.pos, text(&cell.value));
        if let Some(formula) = cell.formula.filter(|_| cell.value == DataRef::Empty) {
            return Err(format!(
                "row {}, column {} has the formula `{}`, and no value was saved for it; open the file in a spreadsheet, and save it again",
                row + 1,
                column + 1,
                excerpt(&formula)
            ));
        }
        (count, bytes) = (count + 1, bytes + text.len());
        if count > limits::VALUES || bytes > limits::FILE_BYTES {
            return Err(format!(
                "the sheet has more than the limit of {} cells, or of {} MiB",
                limits::VALUES,
                limits::FILE_BYTES >> 20
            ));
        } else if !text.is_empty() {
            cells.entry(row).or_default().insert(column, text.replace(['\n', '\r'], " "));
        }
    }
    Ok(cells)
}

/// `sheet` is a name, or a position from 1. It is needed if several have anything in them.
pub fn read(bytes: &[u8], sheet: Option<&str>) -> Result<Sheet, String> {
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(|error| format!("not an .xlsx file: {error}"))?;
    let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let names: Vec<String> = sheets.map(|sheet| sheet.name.clone()).collect();
    let (name, cells) = match sheet {
        Some(wanted) => {
            let by_name = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
            let name = by_name.or_else(|| names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
            let absent = || {
                format!(
                    "there is no sheet `{}`; {}",
                    excerpt(wanted),
                    suggest(wanted, names.iter().map(String::as_str))
                )
            };
            let name = name.ok_or_else(absent)?;
            (name.as_str(), cells(&mut book, name)?)
        }
        None => {
            let mut filled = names
                .iter()
                .map(|name| cells(&mut book, name).map(|cells| (name.as_str(), cells)))
                .filter(|found| !found.as_ref().is_ok_and(|(_, cells)| cells.is_empty()));
            match (filled.next(), filled.next()) {
                (_, Some(_)) => {
                    return Err(format!(
                        "it has several sheets; say which with `sheet`: `{}`",
                        excerpt(&names.join("`, `"))
                    ));
                }
                (only, None) => only.transpose()?.unwrap_or_default(),
            }
        }
    };
    let columns = || cells.values().flat_map(BTreeMap::keys);
    let (width, height) =
        (columns().max().map_or(0, |last| last + 1), cells.keys().next_back().map_or(0, |last| last + 1));
    if width as usize * cells.len() > limits::VALUES || height as usize > limits::VALUES {
        return Err(format!("the sheet spans more cells than the limit of {}", limits::VALUES));
    }
    let quoted = |cell: &String| {
        if cell.contains([SEPARATOR, '"']) {
            format!("\"{}\"", cell.replace('"', "\"\""))
        } else {
            cell.clone()
        }
    };
    let line = |row: &BTreeMap<u32, String>| {
        (0..width)
            .map(|column| row.get(&column).map(quoted).unwrap_or_default())
            .collect::<Vec<_>>()
            .join(&SEPARATOR.to_string())
    };
    // Among the numbers of a single column, an empty row is a gap.
    let first_number = cells
        .iter()
        .find(|(_, row)| row.values().all(|cell| cell.parse::<f64>().is_ok()))
        .map(|(row, _)| *row);
    let empty =
        |row: u32| if width == 1 && first_number.is_some_and(|first| row > first) { "NA" } else { "" };
    let text = (0..height).map(|row| cells.get(&row).map_or(empty(row).to_owned(), line) + "\n").collect();
    Ok(Sheet {
        text,
        hidden: hidden::rows(bytes, name).map_err(|error| format!("not an .xlsx file: {error}"))?,
    })
}
