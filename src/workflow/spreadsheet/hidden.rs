//! The hidden rows of a sheet, which calamine does not tell.

use std::error::Error;
use std::io::{BufReader, Cursor};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;

type Book<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// The numbers of the rows, from 1.
pub fn rows(bytes: &[u8], sheet: &str) -> Result<Vec<usize>, Box<dyn Error>> {
    let mut book = ZipArchive::new(Cursor::new(bytes))?;
    let linked = |key: &str, value: &str, wanted: &str, element: &BytesStart| {
        attribute(element, key).filter(|own| own == value).and_then(|_| attribute(element, wanted))
    };
    let ids = collect(&mut book, "xl/workbook.xml", "sheet", |element| linked("name", sheet, "id", element))?;
    let Some(id) = ids.first() else { return Ok(Vec::new()) };
    let targets = collect(&mut book, "xl/_rels/workbook.xml.rels", "Relationship", |element| {
        linked("Id", id, "Target", element)
    })?;
    let target = targets.first().ok_or("a sheet has no part")?;
    let path = target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned);
    let mut row = 0;
    collect(&mut book, &path, "row", |element| {
        row = attribute(element, "r").and_then(|number| number.parse().ok()).unwrap_or(row + 1);
        attribute(element, "hidden").filter(|flag| ["1", "true"].contains(&flag.as_str())).map(|_| row)
    })
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.attributes().flatten().find(|one| one.key.local_name().as_ref() == name)?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

/// What `read` makes of each element of this name, in one part of the book.
fn collect<T>(
    book: &mut Book,
    part: &str,
    name: &str,
    mut read: impl FnMut(&BytesStart) -> Option<T>,
) -> Result<Vec<T>, Box<dyn Error>> {
    let mut reader = Reader::from_reader(BufReader::new(book.by_name(part)?));
    let (mut found, mut buffer) = (Vec::new(), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(element) | Event::Empty(element) if element.local_name().as_ref() == name => {
                found.extend(read(&element))
            }
            Event::Eof => return Ok(found),
            _ => {}
        }
        buffer.clear();
    }
}
