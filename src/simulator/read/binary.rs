//! Reads numbers from raw bytes, Fortran sequential records and NumPy files.

use std::io;

use super::{Reading, Which, pattern};
use crate::problem::{Cause, Failure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float(usize),
    Signed(usize),
    Unsigned(usize),
    /// A .npy file, which states its own type.
    Npy,
}

#[derive(Clone, Debug)]
pub struct Binary {
    pub element: Element,
    pub big_endian: bool,
    /// The data begin after this text.
    pub after: Option<String>,
    pub record: Option<Which>,
    /// Bytes before the numbers, in the file or in each record.
    pub skip: usize,
    pub count: Option<usize>,
    /// Whether `skip` and `count` repeat to the end.
    pub repeat: bool,
    /// Values in a row; a .npy file gives its own.
    pub width: Option<usize>,
    /// The columns, counted from 1, or back from -1.
    pub columns: Vec<isize>,
}

fn unreadable(cause: impl Into<String>) -> Failure {
    Cause::Unreadable.because(cause)
}

impl Binary {
    pub(super) fn read(&self, mut bytes: &[u8]) -> Result<Reading, Failure> {
        if let Some(marker) = &self.after {
            let absent =
                || Cause::Missing.because(format!("`{}` is not there", crate::base::error::excerpt(marker)));
            bytes =
                &bytes[memchr::memmem::find(bytes, marker.as_bytes()).ok_or_else(absent)? + marker.len()..];
        }
        let (mut values, mut width, mut shape) = (Vec::new(), self.width, Vec::new());
        match (self.element, self.record) {
            (Element::Npy, _) => {
                (values, shape) =
                    npy(bytes).map_err(|error| unreadable(format!("not a .npy file of numbers: {error}")))?;
                width = width.or(shape.last().copied());
            }
            (_, None) => self.decode_blocks(bytes, &mut values)?,
            (_, Some(which)) => {
                let records = self.records(bytes)?;
                records[which.take(records.len(), &"a record")?]
                    .iter()
                    .try_for_each(|record| self.decode_blocks(record, &mut values))?;
            }
        }
        super::within_limit(values.len())?;
        if self.columns.is_empty() {
            return Ok(Reading { shape, ..Reading::without_lines(values) });
        }
        let width = width.unwrap_or(values.len()).max(1);
        if !values.len().is_multiple_of(width) {
            return Err(unreadable(format!("{} values do not make rows of {width}", values.len())));
        }
        let mut reading = Reading::default();
        for (row, column) in
            values.chunks(width).flat_map(|row| self.columns.iter().map(move |column| (row, *column)))
        {
            let offset = pattern::offset(column, width)
                .ok_or_else(|| unreadable(format!("there is no column {column} among {width}")))?;
            reading.push(row[offset], 0)?;
        }
        Ok(reading)
    }

    /// Each record stands between two copies of its length, of four bytes each.
    fn records<'a>(&self, mut bytes: &'a [u8]) -> Result<Vec<&'a [u8]>, Failure> {
        let mut records = Vec::new();
        while !bytes.is_empty() {
            let split = || {
                let (marker, rest) = bytes.split_at_checked(4)?;
                let (record, rest) = rest.split_at_checked(self.bits(marker) as usize)?;
                Some((record, rest.strip_prefix(marker)?))
            };
            let broken = || {
                unreadable(format!(
                    "record {} is cut off or not a Fortran record; is `endian` right?",
                    records.len() + 1
                ))
            };
            let (record, rest) = split().ok_or_else(broken)?;
            records.push(record);
            bytes = rest;
        }
        Ok(records)
    }

    fn decode_blocks(&self, mut bytes: &[u8], values: &mut Vec<f64>) -> Result<(), Failure> {
        let (Element::Float(size) | Element::Signed(size) | Element::Unsigned(size)) = self.element else {
            return Ok(());
        };
        loop {
            let short = || {
                Cause::Missing.because(format!("only {} bytes are left for `skip` and `count`", bytes.len()))
            };
            let body = bytes.get(self.skip..).ok_or_else(short)?;
            let (block, rest) = body
                .split_at_checked(self.count.map_or(body.len(), |count| count * size))
                .ok_or_else(short)?;
            if !block.len().is_multiple_of(size) {
                return Err(unreadable(format!(
                    "{} bytes are not a whole number of {size}-byte values",
                    block.len()
                )));
            }
            super::within_limit(values.len() + block.len() / size)?;
            values.extend(block.chunks(size).map(|value| self.decode(value)));
            if !self.repeat || rest.is_empty() {
                return Ok(());
            }
            bytes = rest;
        }
    }

    fn bits(&self, bytes: &[u8]) -> u64 {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
    }

    fn decode(&self, bytes: &[u8]) -> f64 {
        let (bits, unused) = (self.bits(bytes), 64 - 8 * bytes.len());
        match self.element {
            Element::Float(4) => f64::from(f32::from_bits(bits as u32)),
            Element::Float(_) | Element::Npy => f64::from_bits(bits),
            Element::Signed(_) => ((bits << unused) as i64 >> unused) as f64,
            Element::Unsigned(_) => bits as f64,
        }
    }
}

/// The values row by row, whatever the file's order, and the array's shape.
pub fn npy(bytes: &[u8]) -> io::Result<(Vec<f64>, Vec<usize>)> {
    fn typed<T: npyz::Deserialize>(bytes: &[u8], convert: fn(T) -> f64) -> io::Result<Vec<f64>> {
        let data = npyz::NpyFile::new(bytes)?.data::<T>().map_err(io::Error::other)?;
        data.take(crate::base::limits::VALUES + 1).map(|value| value.map(convert)).collect()
    }
    let file = npyz::NpyFile::new(bytes)?;
    let values = typed::<f64>(bytes, |value| value)
        .or_else(|first| typed::<f32>(bytes, f64::from).map_err(|_| first))
        .or_else(|first| typed::<i64>(bytes, |value| value as f64).map_err(|_| first))
        .or_else(|first| typed::<i32>(bytes, f64::from).map_err(|_| first))
        .or_else(|first| typed::<i16>(bytes, f64::from).map_err(|_| first))
        .or_else(|first| typed::<u64>(bytes, |value| value as f64).map_err(|_| first))
        .or_else(|first| typed::<u32>(bytes, f64::from).map_err(|_| first))
        .or_else(|first| typed::<u16>(bytes, f64::from).map_err(|_| first))
        .or_else(|first| typed::<i8>(bytes, f64::from).map_err(|_| first))
        .or_else(|first| typed::<npyz::half::f16>(bytes, f64::from).map_err(|_| first))
        .or_else(|first| typed::<u8>(bytes, f64::from).map_err(|_| first))
        .or_else(|first| typed::<bool>(bytes, f64::from).map_err(|_| first))?;
    let stored_at = |mut index: usize| {
        let axes = file.shape().iter().zip(file.strides()).rev();
        axes.fold(0, |at, (&length, &stride)| {
            let along = index % length as usize;
            index /= length as usize;
            at + along * stride as usize
        })
    };
    let ordered = (0..values.len()).map(|index| values.get(stored_at(index)).copied().unwrap_or(f64::NAN));
    Ok((ordered.collect(), file.shape().iter().map(|length| *length as usize).collect()))
}
