//! One group of a NetCDF file: its names, its dimensions with their coordinates, and its variables.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use netcdf_writer::{DimensionId, NcAttrValue, NcFileBuilder};

use crate::base::math::circular;
use crate::base::math::matrix::Matrix;
use crate::problem::{
    Coordinates, Domain, Joint, KeyKind, KeyRole, Quantity, Timeline, Variable, distinct_rows,
};

pub type Built<T> = netcdf_writer::Result<T>;

const MILLISECONDS_IN_DAY: f64 = 86_400_000.0;

/// Row by row.
pub fn values(table: &Matrix, columns: Range<usize>) -> Vec<f64> {
    table.rows().flat_map(|row| &row[columns.clone()]).copied().collect()
}

pub struct NetcdfGroup<'a> {
    pub file: &'a mut NcFileBuilder,
    pub name: &'static str,
    /// The dimensions that a table's rows run through.
    pub rows: Vec<DimensionId>,
    taken: HashSet<String>,
    pub reserved: HashSet<String>,
    /// The dimension for each set of groupings.
    labelled: HashMap<Vec<usize>, DimensionId>,
    /// Lists that have the same keys, under the same name, share a dimension.
    keyed: HashMap<(String, Vec<String>), DimensionId>,
}

impl<'a> NetcdfGroup<'a> {
    pub fn new(file: &'a mut NcFileBuilder, name: &'static str, rows: Vec<(&str, usize)>) -> Built<Self> {
        let taken = ["chain", "draw"].map(str::to_owned).into();
        let mut group = Self {
            file,
            name,
            rows: Vec::new(),
            taken,
            reserved: HashSet::new(),
            labelled: HashMap::new(),
            keyed: HashMap::new(),
        };
        group.attribute("inference_library", "simfer")?;
        group.attribute("inference_library_version", env!("CARGO_PKG_VERSION"))?;
        for (dimension, size) in rows {
            group.taken.insert(dimension.to_owned());
            let dimension = group.dimension(dimension, 0..size)?;
            group.rows.push(dimension);
        }
        Ok(group)
    }

    fn attribute(&mut self, key: &str, value: &str) -> Built<()> {
        self.file.add_group_attribute(self.name, key, NcAttrValue::Chars(value.to_owned()))
    }

    fn dimension(&mut self, name: &str, coordinates: Range<usize>) -> Built<DimensionId> {
        let path = format!("{}/{name}", self.name);
        let dimension = self.file.add_dimension_path(&path, coordinates.len() as u64)?;
        let variable = self.file.add_variable_path::<i64>(path, &[dimension])?;
        self.file.write_variable(variable, &coordinates.map(|value| value as i64).collect::<Vec<_>>())?;
        Ok(dimension)
    }

    /// From 1, so that ArviZ's labels are those of posterior.csv.
    pub fn positions(&mut self, variable: &str, length: usize) -> Built<DimensionId> {
        let name = self.claim_new(&format!("{variable}_dim_0"));
        self.dimension(&name, 1..length + 1)
    }

    fn labels(&mut self, name: &str, labels: &[String]) -> Built<DimensionId> {
        let name = self.claim_new(name);
        let path = format!("{}/{name}", self.name);
        let dimension = self.file.add_dimension_path(&path, labels.len() as u64)?;
        let variable = self.file.add_string_variable_path(path, &[dimension])?;
        self.file.write_string_variable(variable, labels).map(|()| dimension)
    }

    /// The dimensions of a list of `length` values, each with its labels or times if it has any.
    pub fn dimensions_of(
        &mut self,
        variable: &str,
        coordinates: &Coordinates,
        length: usize,
    ) -> Built<Vec<DimensionId>> {
        if length == 1 {
            return Ok(Vec::new());
        } else if coordinates.shape.len() > 1 {
            let axis = |(axis, length): (usize, &usize)| {
                let name = self.claim_new(&format!("{variable}_dim_{axis}"));
                self.dimension(&name, 1..length + 1)
            };
            return coordinates.shape.iter().enumerate().map(axis).collect();
        }
        let (width, columns) = (coordinates.width.unwrap_or(1), &coordinates.timeline.columns);
        let has_keys = coordinates.keys.iter().any(|key| key.role != KeyRole::Place);
        if !has_keys && columns.len() != width {
            return Ok(vec![self.positions(variable, length)?]);
        }
        let mut dimensions = vec![if has_keys {
            self.keys(variable, coordinates)?
        } else {
            self.positions(variable, length / width)?
        }];
        if width > 1 {
            let numbered = || (1..=width).map(|column| column.to_string()).collect();
            let columns = if columns.len() == width { columns.clone() } else { numbered() };
            dimensions.push(self.labels(&format!("{variable}_column"), &columns)?);
        }
        Ok(dimensions)
    }

    /// Several labels of a row are joined. Dates are in the form that xarray decodes.
    fn keys(&mut self, variable: &str, coordinates: &Coordinates) -> Built<DimensionId> {
        let rows = 0..coordinates.rows();
        let first = &coordinates.keys[0];
        let is_enough = distinct_rows([first]) == distinct_rows(&coordinates.keys);
        let texts = if is_enough {
            first.texts.clone()
        } else {
            rows.map(|row| coordinates.describe_row(row)).collect()
        };
        let of_times = Some(coordinates.timeline.label.as_str())
            .filter(|_| first.role == KeyRole::Time && coordinates.timeline.is_known());
        let wanted = first
            .heading()
            .or(of_times)
            .filter(|_| is_enough)
            .map_or_else(|| format!("{variable}_label"), str::to_owned);
        if let Some(shared) = self.keyed.get(&(wanted.clone(), texts.clone())) {
            return Ok(*shared);
        }
        let name = if self.taken.contains(&wanted) { format!("{variable}_{wanted}") } else { wanted.clone() };
        // A label such as 007 is no number.
        let is_plain = |timeline: &Timeline| {
            first.role == KeyRole::Time
                || first.kind() == KeyKind::Date
                || timeline.times.iter().zip(&texts).all(|(time, text)| time.to_string() == *text)
        };
        let dimension = match Timeline::of_texts("", &texts).filter(is_plain) {
            Some(timeline) => self.times(&name, &timeline)?,
            None => self.labels(&name, &texts)?,
        };
        self.keyed.insert((wanted, texts), dimension);
        Ok(dimension)
    }

    fn times(&mut self, name: &str, Timeline { times, is_date, .. }: &Timeline) -> Built<DimensionId> {
        let name = self.claim_new(name);
        let path = format!("{}/{name}", self.name);
        let dimension = self.file.add_dimension_path(&path, times.len() as u64)?;
        if !is_date && times.iter().any(|time| time.fract() != 0.0 || time.abs() > 1e15) {
            let variable = self.file.add_variable_path::<f64>(path, &[dimension])?;
            return self.file.write_variable(variable, times).map(|()| dimension);
        }
        let (variable, unit) = (
            self.file.add_variable_path::<i64>(path, &[dimension])?,
            if *is_date { MILLISECONDS_IN_DAY } else { 1.0 },
        );
        if *is_date {
            self.file.add_variable_attribute(
                variable,
                "units",
                NcAttrValue::Chars("milliseconds since 1970-01-01".to_owned()),
            )?;
        }
        self.file.write_variable(
            variable,
            &times.iter().map(|time| (time * unit).round() as i64).collect::<Vec<_>>(),
        )?;
        Ok(dimension)
    }

    pub fn claim(&mut self, wanted: &str) -> String {
        self.reserved.remove(wanted);
        self.claim_new(wanted)
    }

    /// An output may have any name, and NetCDF takes fewer.
    pub fn claim_new(&mut self, wanted: &str) -> String {
        let mut name: String =
            wanted.chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        while name.is_empty() || self.reserved.contains(&name) || !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    /// `own` are its dimensions after those of the rows. ArviZ takes whole numbers for discrete.
    pub fn add_numbers(
        &mut self,
        name: &str,
        own: Vec<DimensionId>,
        values: &[f64],
        domain: &Domain,
    ) -> Built<()> {
        let (path, dimensions) = (format!("{}/{name}", self.name), [self.rows.clone(), own].concat());
        if *domain != Domain::Whole && domain.words().is_none() {
            let variable = self.file.add_variable_path::<f64>(path, &dimensions)?;
            return self.file.write_variable(variable, values);
        }
        let variable = self.file.add_variable_path::<i64>(path, &dimensions)?;
        if let Some(levels) = domain.words() {
            let words = serde_json::Value::from(levels.typed.clone()).to_string();
            self.file.add_variable_attribute(variable, "words", NcAttrValue::Chars(words))?;
        }
        self.file.write_variable(variable, &values.iter().map(|value| *value as i64).collect::<Vec<_>>())
    }

    /// With further variables whose plain means are right, where its own would not be.
    pub fn add_variable(
        &mut self,
        joint: &Joint,
        quantities: &[Quantity],
        variable: &Variable,
        table: &Matrix,
    ) -> Built<()> {
        let (name, own) = (self.claim(&variable.name), &quantities[variable.columns.clone()]);
        let (domain, all) = (&own[0].domain, values(table, variable.columns.clone()));
        if domain.is_fixed() {
            let typed: Vec<String> =
                own.iter().zip(&all).filter_map(|(one, value)| one.domain.text(*value)).collect();
            return self.attribute(&format!("fixed_{name}"), &typed.join(" "));
        }
        if !variable.groupings.is_empty() && !self.labelled.contains_key(&variable.groupings) {
            let names: Vec<&str> =
                variable.groupings.iter().map(|one| &*joint.groups().groupings[*one].name).collect();
            let dimension = self.labels(&names.join("_"), &joint.labels(variable))?;
            self.labelled.insert(variable.groupings.clone(), dimension);
        }
        let mut dimensions = Vec::from_iter(self.labelled.get(&variable.groupings).copied());
        dimensions.extend(variable.is_vector.then(|| self.positions(&name, variable.length)).transpose()?);
        self.add_numbers(&name, dimensions.clone(), &all, domain)?;
        match domain {
            Domain::Periodic(_) => {
                let unwrapped = |column: usize| match quantities[column].domain {
                    Domain::Periodic(circle) => circular::unwrapped(circle, &table.column(column)),
                    _ => table.column(column),
                };
                let by_column = Matrix::from_rows(table.height(), variable.columns.clone().map(unwrapped));
                let name = self.claim_new(&format!("{name}_unwrapped"));
                self.add_numbers(
                    &name,
                    dimensions,
                    crate::base::math::linalg::transposed(&by_column).values(),
                    &Domain::Real,
                )
            }
            Domain::Levels(levels) if own.len() == 1 => {
                dimensions.push(self.labels(&format!("{name}_value"), &levels.typed)?);
                let indicators: Vec<f64> = all
                    .iter()
                    .flat_map(|value| levels.values.iter().map(move |level| f64::from(level == value)))
                    .collect();
                let name = self.claim_new(&format!("{name}_is"));
                self.add_numbers(&name, dimensions, &indicators, &Domain::Whole)
            }
            _ => Ok(()),
        }
    }
}
