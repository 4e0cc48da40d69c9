//! kept.bin: what the runs gave before any selector, so that other selectors can read it later.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::frames::{Appender, FrameReader};
use crate::base::error::{During, Result};
use crate::store::record::v6::{KeptRun, Packed, Raw, ResultKey};

/// Fewer bytes would hardly shrink.
const SHORTEST_COMPRESSED: usize = 256;
const LEVEL: i32 = 1;

impl Packed {
    pub fn of(raw: &Raw) -> io::Result<Self> {
        thread_local! {
            // Setting one up takes longer than a short run.
            static COMPRESSOR: RefCell<Option<zstd::bulk::Compressor<'static>>> = const { RefCell::new(None) };
        }
        let bytes = postcard::to_stdvec(raw).map_err(io::Error::other)?;
        if bytes.len() < SHORTEST_COMPRESSED {
            return Ok(Self::Plain(bytes));
        }
        let mut compressor = COMPRESSOR.take().map_or_else(|| zstd::bulk::Compressor::new(LEVEL), Ok)?;
        let mut compressed = compressor.compress(&bytes)?;
        COMPRESSOR.set(Some(compressor));
        compressed.shrink_to_fit();
        Ok(Self::Zstd(compressed))
    }

    pub fn size(&self) -> usize {
        let (Self::Plain(bytes) | Self::Zstd(bytes)) = self;
        bytes.len()
    }

    fn unpacked(self) -> io::Result<Raw> {
        let bytes = match self {
            Self::Plain(bytes) => bytes,
            Self::Zstd(bytes) => zstd::decode_all(&bytes[..])?,
        };
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}

pub(super) struct KeptWriter {
    records: Appender,
    /// The bytes that may still be added.
    room: usize,
}

impl KeptWriter {
    /// The file may grow to `total` bytes.
    pub fn open(path: &Path, total: usize) -> Result<Self> {
        // A torn record is passed over by the reader, so the file need not be read now.
        let records = Appender::open(path, usize::MAX)?;
        let size = std::fs::metadata(path).during("read", path)?.len();
        Ok(Self { records, room: total.saturating_sub(size as usize) })
    }

    pub fn has_room(&self) -> bool {
        self.room > 0
    }

    pub fn append(&mut self, runs: Vec<KeptRun>) -> Result<()> {
        /// A frame's header, the key and the lengths take at most this many bytes.
        const OVERHEAD: usize = 28;
        let (had_room, room) = (self.has_room(), &mut self.room);
        let fitting = runs.into_iter().take_while(|run| {
            *room = room.saturating_sub(run.raw.size() + OVERHEAD);
            *room > 0
        });
        self.records.append(fitting)?;
        if had_room && !self.has_room() {
            tracing::warn!(
                "`simulator.max_kept` is reached, so other selectors will not be able to read the later runs"
            );
        }
        Ok(())
    }
}

/// Finds what is kept of a result, and holds no more than that in memory.
pub struct KeptRuns {
    reader: FrameReader,
    offsets: HashMap<ResultKey, usize>,
}

impl KeptRuns {
    /// `None` if there is no such file.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        let Some(mut reader) = FrameReader::open(path)? else { return Ok(None) };
        let mut offsets = HashMap::new();
        reader.each(|offset, run: KeptRun| _ = offsets.insert(run.result, offset))?;
        Ok(Some(Self { reader, offsets }))
    }

    pub fn of(&mut self, result: ResultKey) -> Result<Option<Raw>> {
        let Some(offset) = self.offsets.get(&result) else { return Ok(None) };
        let run: KeptRun = self.reader.at(*offset)?;
        run.raw.unpacked().during("read", self.reader.path()).map(Some)
    }
}
