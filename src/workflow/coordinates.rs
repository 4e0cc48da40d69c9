//! The coordinates of each output and prediction: from its own keys, else from the run folder, else from the observed file.

use std::path::Path;
use std::sync::Arc;

use super::catalogues::catalogue_width;
use super::entry::Entry;
use super::following::followed;
use super::lists::{self, from_file, is_same_file, is_table, observed_entry, rows_at, table_at};
use super::parameters::{Names, groupings};
use super::selectors::{self, PLACE};
use super::table::{KeyChoice, Matching, Table, TableCell, TableSeries, is_time};
use super::words::words_in_values;
use crate::base::error::{Result, excerpt};
use crate::base::limits;
use crate::problem::expression::Inputs;
use crate::problem::{
    Coordinates, KeyColumn, KeyRole, Locations, NamedCoordinates, Replicated, RowMatch, RowOrder, Timeline,
    distinct_rows,
};
use crate::simulator::read::{Column, KeyPart, Output, Selector, TextSelector, Which};

/// The keys of an output or a prediction that only describe its values.
pub const KEYS: [&str; 3] = ["times", "places", "shape"];
const MOST_AXES: usize = 3;

pub struct CoordinateReader<'a> {
    pub root: &'a Entry<'a>,
    pub names: &'a Names,
    pub directory: &'a Path,
    pub kept: &'a NamedCoordinates,
    /// Whether the workflow is a trained model's, which has none of the keys that gave those.
    pub is_of_model: bool,
}

impl CoordinateReader<'_> {
    /// Gives each output its coordinates.
    pub fn of_outputs(&self, outputs: &mut [Output]) -> Result<()> {
        let is_only = outputs.len() == 1;
        let sought: Vec<&str> = outputs.iter().map(|output| &*output.name).chain(self.of_trial()).collect();
        let section = self.root.get("observed").filter(|_| is_table(self.root));
        let table = section.and_then(|entry| rows_at(&entry, &["conditions"], &sought, self.directory).ok());
        for output in outputs {
            let name = output.name.clone();
            let entry = self.root.get("outputs").and_then(|section| section.get(&name));
            let mut own = self.declared(&name, entry.as_ref(), Some(output))?;
            let observed = match &table {
                _ if own.catalogue.is_some() => None,
                Some(table) => self.in_table(table, &name, &own, is_only),
                None => self.in_own_file(&name, &own),
            };
            if let Some(series) = observed {
                extend_to(&mut own, output, &series);
                self.complete(&mut own, &name, &series);
            }
            self.add_places(&mut own, &name, entry.as_ref())?;
            output.coordinates = Arc::new(own);
        }
        Ok(())
    }

    /// A prediction that is read from the same place as one of the `outputs` continues its times.
    pub fn of_prediction(
        &self,
        name: &str,
        entry: &Entry,
        mut reader: Option<&mut Output>,
        outputs: &[Output],
    ) -> Result<Arc<Coordinates>> {
        let mut own = self.declared(name, Some(entry), reader.as_deref_mut())?;
        if self.is_of_model {
            return Ok(Arc::new(own));
        } else if own.catalogue.is_some() {
            return Err(entry
                .require("shape")?
                .fail("only an output can be a catalogue; predict summaries of it"));
        }
        let is_alike = |output: &&Output| {
            let other = &self.root.value["outputs"][&output.name];
            other.is_object() && PLACE.iter().all(|key| other.get(key) == entry.value.get(key))
        };
        if let Some((reader, output)) = reader.as_deref().zip(outputs.iter().find(is_alike)) {
            let (before, continues) = (&output.coordinates.timeline, Some(output.name.clone()));
            if !own.timeline.is_known()
                && let Some(times) = continued(reader, output)
            {
                own.timeline = Timeline { times, continues, columns: own.timeline.columns, ..before.clone() };
            } else if own.timeline.is_known() && before.is_known() && own.timeline.is_date == before.is_date {
                own.timeline = Timeline { label: before.label.clone(), continues, ..own.timeline };
            }
        }
        self.add_places(&mut own, name, Some(entry))?;
        if reader.is_some() {
            own.follows = followed(entry, &own, outputs)?;
        }
        let own = Arc::new(own);
        reader.into_iter().for_each(|reader| reader.coordinates = own.clone());
        Ok(own)
    }

    /// What the entry itself says, with what the run folder adds to that.
    fn declared(
        &self,
        name: &str,
        entry: Option<&Entry>,
        mut reader: Option<&mut Output>,
    ) -> Result<Coordinates> {
        let kept = self.kept.get(name).map(|kept| Coordinates::clone(kept)).unwrap_or_default();
        let Some(entry) = entry.filter(|_| !self.is_of_model) else { return Ok(kept) };
        let mut own = Coordinates::default();
        if let Some(reader) = reader.as_deref_mut() {
            own.order = follow_order(reader, entry, &kept);
            self.add_selected(&mut own, reader, entry);
        }
        if let Some(width) = catalogue_width(entry)? {
            let timeline = Timeline { columns: own.timeline.columns, ..Timeline::default() };
            return Ok(Coordinates { catalogue: Some(width), timeline, ..Coordinates::default() });
        }
        if let Some(times) = entry.optional("times", |times| self.stated_times(times, name, &own))? {
            let key = KeyColumn::of_times(&times, column_names_in(&entry.require("times")?));
            if own.keys.is_empty() {
                own.width = Some(own.timeline.width());
            }
            own.keys.extend((own.keys.is_empty() || own.rows() == key.texts.len()).then_some(key));
            own.timeline = Timeline { columns: own.timeline.columns, ..times };
        }
        if let Some(shape) = entry.get("shape") {
            own.shape = shape.each(|length| length.count(1..=limits::VALUES))?;
            let size = own.shape.iter().try_fold(1_usize, |size, length| size.checked_mul(*length));
            let size =
                size.filter(|size| *size <= limits::VALUES && (1..=MOST_AXES).contains(&own.shape.len()));
            let size = size.ok_or_else(|| {
                shape.fail(format!("expected one to {MOST_AXES} axes, and at most {} values", limits::VALUES))
            })?;
            if let Some(length) =
                reader.map(|reader| *reader.length.get_or_insert(size)).filter(|length| *length != size)
            {
                return Err(shape.fail(format!("it has {size} values, and `length` is {length}")));
            }
        }
        let declared = kept.keys.iter().filter(|key| key.is_declared && key.role != KeyRole::Place);
        let is_as_kept = own.keys.iter().map(|key| &key.texts).eq(declared.map(|key| &key.texts));
        if is_as_kept {
            own.keys.extend(kept.keys.into_iter().filter(|key| !key.is_declared));
            own.width = kept.width.or(own.width);
            if !own.timeline.is_known() && kept.timeline.continues.is_none() {
                own.timeline = Timeline { columns: own.timeline.columns, ..kept.timeline };
            }
        }
        if own.shape.is_empty() {
            own.shape = kept.shape;
        }
        Ok(own)
    }

    /// The times of `interpolate`, or else the values of `key`.
    fn add_selected(&self, own: &mut Coordinates, reader: &Output, entry: &Entry) {
        let names_at = |path: [&str; 2]| {
            let (outer, inner) =
                (entry.get(path[0]), entry.get(path[0]).and_then(|outer| outer.get(path[1])));
            outer.iter().chain(&inner).flat_map(column_names_in).collect()
        };
        let text = text_of(reader);
        if let Some(interpolation) = &reader.interpolation {
            own.timeline = Timeline::of_numbers("time", interpolation.at.clone());
            // Times that are worked out from the observed file may be in another unit than its own.
            let words = words_in_values(&entry.value["interpolate"]["at"]);
            let constants = words.iter().filter_map(|word| self.root.get("constants")?.get(word));
            let observed = observed_entry(self.root, &reader.name);
            if !constants
                .into_iter()
                .any(|constant| observed.as_ref().is_some_and(|file| is_same_file(&constant, file)))
            {
                own.keys.push(KeyColumn::of_times(&own.timeline, names_at(["interpolate", "at"])));
            }
        } else if let [keys] = reader.reader.selector.keys()[..] {
            if let Some(key) = text.and_then(|text| text.selection.key.as_ref()) {
                own.timeline =
                    Timeline::of_texts(key.parts[0].column.name().unwrap_or("key"), keys).unwrap_or_default();
            }
            own.keys.push(KeyColumn::declared(KeyRole::Label, names_at(["key", "values"]), keys.to_vec()));
        } else if let Some(key) = text.and_then(|text| text.selection.key.as_ref()) {
            let in_file =
                entry.get("key").and_then(|key| key.get("values")?.list("column", selectors::column).ok());
            for (part, in_file) in key.parts.iter().zip(in_file.unwrap_or_default()) {
                add_key_part(own, part, &in_file);
            }
        }
        let columns = text.map_or(&[][..], |text| &text.selection.columns);
        let names: Option<Vec<String>> =
            columns.iter().map(|column| column.name().map(str::to_owned)).collect();
        own.timeline.columns = names.filter(|names| names.len() > 1).unwrap_or_default();
        let is_instructed = matches!(reader.reader.selector, Selector::Instructed(_));
        own.width = Some(columns.len()).filter(|width| *width > 0).or(is_instructed.then_some(1));
    }

    fn stated_times(&self, times: &Entry, name: &str, own: &Coordinates) -> Result<Timeline> {
        if times.value.is_object() {
            let column = selectors::column(&times.require("column")?)?;
            let table = table_at(times, &["column"], &Vec::from_iter(column.name()), self.directory)?;
            let (timeline, own) = (table.timeline_in(&column)?, Coordinates { width: None, ..own.clone() });
            let rows = table.rows_beside(&column, &own)?.sources(name, &own, Matching::Complete)?;
            let times = rows.map_or(timeline.times.clone(), |rows| {
                rows.iter().flatten().map(|row| timeline.times[*row]).collect()
            });
            return Ok(Timeline { times, ..timeline });
        }
        let texts = times.each(|time| Ok(time.text()?.to_owned()))?;
        if let Some(dated) = Timeline::of_texts("date", &texts).filter(|timeline| timeline.is_date) {
            return Ok(dated);
        }
        let values = times
            .expression(&self.names.constants)?
            .evaluate(Inputs::default())
            .map_err(|cause| times.fail(cause))?;
        match values.iter().all(|time| time.is_finite()) && !values.is_empty() {
            true => Ok(Timeline::of_numbers("time", values)),
            false => Err(times.fail(format!("a time is missing in `{}`", excerpt(&texts.join(", "))))),
        }
    }

    /// The output's values in the observed file, if they could be one series. `Observed` reports any error in reading them.
    fn in_own_file(&self, name: &str, own: &Coordinates) -> Option<TableSeries> {
        let entry = observed_entry(self.root, name)
            .filter(|entry| entry.value.is_object() && !is_table(self.root))?;
        from_file(&entry, name, own, self.directory).ok()
    }

    /// The columns that say what each trial is of.
    fn of_trial(&self) -> Vec<&str> {
        self.names.conditions.iter().map(String::as_str).chain(groupings(&self.names.prior)).collect()
    }

    /// Its column of a table, or else the keys and the shape of a row.
    fn in_table(&self, table: &Table, name: &str, own: &Coordinates, is_only: bool) -> Option<TableSeries> {
        let of_trial = self.of_trial();
        if table.length_of(name) == Some(1) || is_only && table.width() == 1 {
            return of_trial.is_empty().then(|| table.series(&[], name, own).ok())?;
        }
        let key = (is_only && own.keys.is_empty()).then(|| table.keys_across(name, &of_trial)).flatten();
        let cells = vec![TableCell::Exact(f64::NAN); key.as_ref().map_or(0, |key| key.texts.len())];
        // An array of three axes holds an image for each trial.
        let shape = if let [_, each @ ..] = &table.shape[..]
            && is_only
            && each.len() > 1
        {
            each.to_vec()
        } else {
            Vec::new()
        };
        Some(TableSeries {
            own: Vec::from_iter(key.as_ref().map(|_| 0)),
            candidates: Vec::from_iter(key),
            shape,
            ..TableSeries::plain(&table.name, cells)
        })
    }

    /// Adds the keys and the shape that only the observed file has.
    fn complete(&self, own: &mut Coordinates, name: &str, series: &TableSeries) {
        if own.shape.is_empty() {
            own.shape.clone_from(&series.shape);
        }
        if series.choice == KeyChoice::Position {
            own.keys.retain(|key| key.is_declared);
        }
        // New data may head the keys as this file does.
        let known = own.clone();
        let pairs = series.pairs(&known);
        for (key, before) in own.keys.iter_mut().zip(&known.keys) {
            let found = pairs
                .iter()
                .filter(|pair| std::ptr::eq(pair.wanted, before))
                .flat_map(|pair| &pair.given.headings);
            key.headings.extend(found.filter(|heading| !before.headings.contains(heading)).cloned());
        }
        let is_paired = |key: &KeyColumn| pairs.iter().any(|pair| std::ptr::eq(pair.given, key));
        let further: Vec<&KeyColumn> = series.own_keys().into_iter().filter(|key| !is_paired(key)).collect();
        if own.keys.is_empty() && !further.is_empty() {
            own.take_keys(&further, series.width);
            own.order = self.order_of(name, series);
        } else if series.choice != KeyChoice::Position
            && series.rows() == own.rows()
            && own.width.is_none_or(|width| width == series.width)
            && distinct_rows(pairs.iter().map(|pair| pair.wanted)) < own.rows()
        {
            let order = if pairs.is_empty() {
                Some((0..series.rows()).collect())
            } else {
                RowMatch::new(&pairs, Replicated::Nothing).permutation()
            };
            let further: Vec<KeyColumn> =
                further.iter().filter_map(|key| Some(key.select(order.clone()?))).collect();
            if pairs.is_empty() && own.order == RowOrder::AsGiven {
                own.order = self.order_of(name, series);
            }
            own.keys.extend(further);
        }
    }

    /// A program prints in order of time, unless it has been given the times of this very file.
    fn order_of(&self, name: &str, series: &TableSeries) -> RowOrder {
        let file = Path::new(&series.place).file_name().unwrap_or_default().to_string_lossy();
        let is_given = ["simulator", "constants"]
            .iter()
            .any(|section| self.root.value[section].to_string().contains(&*file));
        series.disorder(name).filter(|_| !is_given).map_or(RowOrder::AsGiven, RowOrder::Doubtful)
    }

    /// Places tell the rows apart where nothing else does.
    fn add_places(&self, own: &mut Coordinates, name: &str, entry: Option<&Entry>) -> Result<()> {
        let Some(places) = entry.and_then(|entry| entry.get("places")) else { return Ok(()) };
        let (points, mut axes) = if places.value.is_object() {
            let by_row =
                Coordinates { width: None, shape: Vec::new(), timeline: Timeline::default(), ..own.clone() };
            let series = from_file(&places, "", &by_row, self.directory)?;
            let values = lists::exact(&places, series.matched(name, &by_row, Matching::Complete)?)?;
            if own.keys.is_empty() {
                own.keys = series.own_keys().into_iter().cloned().collect();
            }
            (values.chunks(series.width).map(<[f64]>::to_vec).collect(), series.headings)
        } else {
            (places.each(|row| row.each(Entry::number))?, Vec::new())
        };
        let size = points.first().map_or(0, Vec::len);
        if let Some(row) = points
            .iter()
            .position(|point| point.len() != size || !point.iter().all(|value| value.is_finite()))
        {
            return Err(
                places.fail(format!("place {} does not have {size} numbers, as the first has", row + 1))
            );
        } else if !(1..=MOST_AXES).contains(&size) {
            return Err(
                places.fail(format!("a place has one to {MOST_AXES} coordinates, and these have {size}"))
            );
        }
        if axes.is_empty() {
            axes = ["x", "y", "z"][..size].iter().map(|axis| (*axis).to_owned()).collect();
        }
        if own.keys.is_empty() {
            let key = |(axis, name): (usize, &String)| {
                KeyColumn::declared(
                    KeyRole::Place,
                    vec![name.clone()],
                    points.iter().map(|point| point[axis].to_string()).collect(),
                )
            };
            (own.keys, own.width) = (axes.iter().enumerate().map(key).collect(), None);
        }
        own.places = Some(Locations { axes, points });
        Ok(())
    }
}

/// One of the several columns of a key. The first that holds times gives the output its times.
fn add_key_part(own: &mut Coordinates, part: &KeyPart, in_file: &Column) {
    let headings: Vec<String> =
        [in_file, &part.column].into_iter().filter_map(Column::name).map(str::to_owned).collect();
    let mut key = KeyColumn::declared(KeyRole::Label, headings, part.values.clone());
    let times = Timeline::of_texts(key.heading().unwrap_or("date"), &key.texts)
        .filter(|times| times.is_date || key.headings.iter().any(|heading| is_time(heading)));
    if let Some(times) = times.filter(|_| !own.timeline.is_known()) {
        (own.timeline, key.role) = (times, KeyRole::Time);
    }
    own.keys.push(key);
}

fn text_of(output: &Output) -> Option<&TextSelector> {
    if let Selector::Text(text) = &output.reader.selector { Some(text) } else { None }
}

/// The name in an entry's `column`, if it has one.
fn column_names_in(entry: &Entry) -> Vec<String> {
    entry
        .list("column", selectors::column)
        .unwrap_or_default()
        .iter()
        .filter_map(Column::name)
        .map(str::to_owned)
        .collect()
}

/// A file of keys or times that has only been reordered is read in the run folder's order, so that its simulations still serve.
fn follow_order(reader: &mut Output, entry: &Entry, kept: &Coordinates) -> RowOrder {
    let Some(kept) = kept.keys.first().filter(|key| key.is_declared && kept.order != RowOrder::Superseded)
    else {
        return RowOrder::AsGiven;
    };
    let is_reordered = |texts: &[String]| {
        let [mut own, mut other] = [texts.to_vec(), kept.texts.clone()];
        own.sort_unstable();
        other.sort_unstable();
        own == other && texts != kept.texts
    };
    if let Some(interpolation) = &mut reader.interpolation {
        let texts: Vec<String> = interpolation.at.iter().map(f64::to_string).collect();
        if entry.value["interpolate"]["at"].is_object() && is_reordered(&texts) {
            interpolation.at = kept.texts.iter().filter_map(|time| time.parse().ok()).collect();
            return RowOrder::OfFolder;
        }
    } else if entry.value["key"]["values"].is_object()
        && matches!(reader.reader.selector.keys()[..], [only] if is_reordered(only))
    {
        reader.reader.selector.reorder(&kept.texts);
        return RowOrder::OfFolder;
    }
    RowOrder::AsGiven
}

/// Lets the declared keys cover an observed series that has more rows, where the workflow says how they go on.
fn extend_to(own: &mut Coordinates, output: &Output, series: &TableSeries) {
    let (rows, declared) = (series.rows(), own.rows());
    if declared == 0 || rows <= declared || !own.keys[0].is_declared {
        return;
    }
    let is_selected = output.interpolation.is_some() || !output.reader.selector.keys().is_empty();
    let is_multiple = declared > 1 && rows.is_multiple_of(declared);
    let mut repeat = |row_of: &dyn Fn(usize) -> usize| {
        own.keys = own.keys.iter().map(|key| key.select((0..rows).map(row_of))).collect();
        own.width = Some(series.width);
    };
    if !is_selected {
        // Even times go on as far as need be.
        if let Some(times) =
            own.timeline.extended(0..rows as isize).filter(|_| own.width == Some(series.width))
        {
            own.timeline.times = times;
            own.keys = vec![KeyColumn::of_times(&own.timeline, own.keys[0].headings.clone())];
        }
    } else if is_multiple
        && text_of(output).is_some_and(|text| text.which == Which::Every)
        && output.interpolation.is_none()
    {
        repeat(&|row| row % declared);
    } else if is_multiple
        && series.width == 1
        && text_of(output).map_or(output.interpolation.is_some(), |text| {
            [0, rows / declared].contains(&text.selection.columns.len())
        })
    {
        // The file has a row for each of the values at a key.
        repeat(&|row| row / (rows / declared));
    }
}

/// The first times of a prediction that is read so many rows below an output.
fn continued(prediction: &Output, output: &Output) -> Option<Vec<f64>> {
    let first_row = |output: &Output| {
        let text =
            text_of(output).filter(|text| text.selection.key.is_none() && output.interpolation.is_none())?;
        // With no offset, the rows begin below the line that is found, or below a header.
        let usual =
            isize::from(text.find.is_some() || text.selection.columns.iter().any(|one| one.name().is_some()));
        Some(text.offset.unwrap_or(usual)).filter(|offset| *offset >= 0)
    };
    let first = first_row(prediction)? - first_row(output)?;
    output.coordinates.timeline.extended(first..first + 3)
}
