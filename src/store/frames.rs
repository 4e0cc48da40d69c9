//! Records in a file that is only appended to.
//!
//! A frame is a mark, the payload's length, a CRC-32 of the payload, and the payload. A reader that meets
//! damage looks for the next mark, so damage costs only the records that it touches.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{During, Error, Result};

const MARK: [u8; 4] = *b"\xffSIM";
const HEADER_BYTES: usize = 12;
const READ_BYTES: usize = 1 << 20;
/// A record is safe from a kill as soon as it is written, and from a power cut after about this long.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Whether the bytes end before the frame that they begin with does.
fn is_torn(bytes: &[u8]) -> bool {
    word(bytes, 4).is_none_or(|length| HEADER_BYTES + length as usize > bytes.len())
}

/// A record, and the bytes that its frame takes.
pub struct FramedRecord<T> {
    pub record: T,
    pub size: usize,
}

/// The payload of the frame that the bytes begin with, if its checksum holds.
fn payload(bytes: &[u8]) -> Option<&[u8]> {
    // A power cut can leave zeros behind a mark, and zero is the checksum of nothing.
    let length = word(bytes, 4).filter(|length| *length > 0 && bytes.starts_with(&MARK))?;
    let payload = bytes.get(HEADER_BYTES..HEADER_BYTES + length as usize)?;
    (Some(crc32fast::hash(payload)) == word(bytes, 8)).then_some(payload)
}

/// The frame that the bytes begin with; nothing if it is torn or damaged.
///
/// An error is a record that is as it was written, and of a kind or layout that this release does not know.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> postcard::Result<Option<FramedRecord<T>>> {
    let Some(payload) = payload(bytes) else { return Ok(None) };
    match postcard::take_from_bytes(payload)? {
        (record, []) => Ok(Some(FramedRecord { record, size: HEADER_BYTES + payload.len() })),
        _ => Err(postcard::Error::DeserializeBadEncoding),
    }
}

/// Where the first intact frame after the damaged one at the start is.
pub fn skip_damage(bytes: &[u8]) -> Option<usize> {
    memchr::memmem::find_iter(bytes, &MARK).find(|next| *next > 0 && payload(&bytes[*next..]).is_some())
}

pub fn encode(record: &impl Serialize, bytes: &mut Vec<u8>) -> io::Result<()> {
    let payload = postcard::to_stdvec(record).map_err(io::Error::other)?;
    let length = u32::try_from(payload.len())
        .map_err(|_| io::Error::other("a round is too large; use more `rounds`"))?;
    bytes.extend([MARK, length.to_le_bytes(), crc32fast::hash(&payload).to_le_bytes()].as_flattened());
    bytes.extend(payload);
    Ok(())
}

/// Reads a file of frames without holding all of it.
struct Window<R> {
    source: R,
    bytes: Vec<u8>,
    /// How many of those have been passed.
    passed: usize,
}

impl<R: Read> Window<R> {
    fn new(source: R) -> Self {
        Self { source, bytes: Vec::new(), passed: 0 }
    }

    /// The next frame at least, unless the file ends first.
    fn frame(&mut self) -> io::Result<&[u8]> {
        let length = word(self.next(HEADER_BYTES)?, 4).unwrap_or(0);
        self.next(HEADER_BYTES + length as usize)
    }

    fn rest(&mut self) -> io::Result<&[u8]> {
        self.next(usize::MAX)
    }

    fn pass(&mut self, count: usize) {
        self.passed += count;
    }

    fn next(&mut self, count: usize) -> io::Result<&[u8]> {
        let lacking = count.saturating_sub(self.bytes.len() - self.passed);
        if lacking > 0 {
            self.bytes.drain(..std::mem::take(&mut self.passed));
            (&mut self.source).take(lacking.max(READ_BYTES) as u64).read_to_end(&mut self.bytes)?;
        }
        Ok(&self.bytes[self.passed..])
    }
}

/// Visits each intact record with its offset. Returns the offsets of the damage, apart from a torn record at the end.
pub fn walk<T: DeserializeOwned>(
    source: impl Read,
    path: &Path,
    mut visit: impl FnMut(Range<usize>, T) -> Result<()>,
) -> Result<Vec<usize>> {
    let (mut window, mut at, mut damaged) = (Window::new(source), 0, Vec::new());
    loop {
        let bytes = window.frame().during("read", path)?;
        if bytes.is_empty() {
            return Ok(damaged);
        }
        let size = match decode(bytes).map_err(|_| undecodable(path, at))? {
            Some(FramedRecord { record, size }) => visit(at..at + size, record).map(|()| size)?,
            None => {
                let rest = window.rest().during("read", path)?;
                let skipped = skip_damage(rest);
                damaged.extend((skipped.is_some() || !is_torn(rest)).then_some(at));
                let Some(skipped) = skipped else { return Ok(damaged) };
                skipped
            }
        };
        window.pass(size);
        at += size;
    }
}

pub fn undecodable(path: &Path, offset: usize) -> Error {
    Error::undecodable(path, format!("the record at byte {offset}"))
}

/// Reads single records of a file, in any order.
pub struct FrameReader {
    file: File,
    path: PathBuf,
}

impl FrameReader {
    /// `None` if there is no such file.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => Ok(Some(Self { file: file.during("read", path)?, path: path.to_owned() })),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Visits each intact record, with its offset.
    pub fn each<T: DeserializeOwned>(&mut self, mut visit: impl FnMut(usize, T)) -> Result<()> {
        self.file.rewind().during("read", &self.path)?;
        let visit = |bytes: Range<usize>, record| {
            visit(bytes.start, record);
            Ok(())
        };
        walk(&self.file, &self.path, visit).map(drop)
    }

    pub fn at<T: DeserializeOwned>(&self, offset: usize) -> Result<T> {
        let read = |size: usize| {
            let mut bytes = vec![0; size];
            self.file.read_exact_at(&mut bytes, offset as u64).during("read", &self.path).map(|()| bytes)
        };
        let length = word(&read(HEADER_BYTES)?, 4).unwrap_or(0) as usize;
        let framed = decode(&read(HEADER_BYTES + length)?).ok().flatten();
        framed.map(|framed| framed.record).ok_or_else(|| undecodable(&self.path, offset))
    }
}

pub struct Appender {
    file: File,
    path: PathBuf,
    synced: Instant,
}

impl Appender {
    /// Cuts off whatever follows the last good record.
    pub fn open(path: &Path, intact_bytes: usize) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path).during("open", path)?;
        if file.metadata().during("read", path)?.len() > intact_bytes as u64 {
            tracing::warn!("the last record of {} is incomplete, and will be made again", path.display());
            file.set_len(intact_bytes as u64).during("repair", path)?;
        }
        Ok(Self { file, path: path.to_owned(), synced: Instant::now() })
    }

    pub fn append(&mut self, records: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        let mut bytes = Vec::new();
        let framed = records.into_iter().try_for_each(|record| encode(&record, &mut bytes));
        framed.and_then(|()| self.file.write_all(&bytes)).during("write", &self.path)?;
        if self.synced.elapsed() > SYNC_INTERVAL { self.sync() } else { Ok(()) }
    }

    pub fn moved_to(&mut self, path: &Path) {
        path.clone_into(&mut self.path);
    }

    pub fn sync(&mut self) -> Result<()> {
        self.synced = Instant::now();
        self.file.sync_data().during("write", &self.path)
    }
}
