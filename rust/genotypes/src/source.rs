//! Where packed rows lie: a mapped .bed, a .bed that is read, or memory.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use positioned_io::ReadAt;

use crate::{Error, Result};

const BED_HEADER_BYTES: usize = 3;

/// SNP-major rows in .bed coding: 00 is A1/A1, 01 missing, 10 A1/A2 and 11 A2/A2.
///
/// With a `table`, the rows hold the cells of [`crate::likelihoods`] instead.
pub struct Source {
    storage: Storage,
    pub(crate) table: Option<Vec<u32>>,
    pub(crate) snps: usize,
    pub(crate) samples: usize,
}

enum Storage {
    Memory(Vec<u8>),
    Bed { path: PathBuf, file: File, map: Option<Mmap> },
}

impl Source {
    pub fn in_memory(rows: Vec<u8>, snps: usize, samples: usize, table: Option<Vec<u32>>) -> Self {
        let (length, source) = (rows.len(), Self { storage: Storage::Memory(rows), table, snps, samples });
        assert_eq!(length, snps * source.row_bytes());
        source
    }

    pub fn open_bed(
        path: &Path,
        snps: usize,
        samples: usize,
        mapped: bool,
        table: Option<Vec<u32>>,
    ) -> Result<Self> {
        let file = File::open(path).map_err(Error::reading(path))?;
        // SAFETY: the map is only read, any bytes are valid calls, and each reader first checks the size.
        let map = mapped.then(|| unsafe { Mmap::map(&file) }).transpose().map_err(Error::reading(path))?;
        let source =
            Self { storage: Storage::Bed { path: path.to_owned(), file, map }, table, snps, samples };
        source.check_size()?;
        Ok(source)
    }

    /// Where the file can be opened again: `None` for rows in memory, or if it has been removed or replaced.
    pub(crate) fn path(&self) -> Option<&Path> {
        let Storage::Bed { path, file, .. } = &self.storage else { return None };
        let (ours, named) = (file.metadata().ok()?, path.metadata().ok()?);
        (ours.len() == named.len() && ours.modified().ok() == named.modified().ok()).then_some(path)
    }

    pub(crate) fn row_bytes(&self) -> usize {
        if self.table.is_some() { 2 * self.samples } else { self.samples.div_ceil(4) }
    }

    /// A file cut short under its map would end the process with SIGBUS.
    pub(crate) fn check_size(&self) -> Result<()> {
        let Storage::Bed { path, file, .. } = &self.storage else { return Ok(()) };
        let size = file.metadata().map_err(Error::reading(path))?.len();
        if size != (BED_HEADER_BYTES + self.snps * self.row_bytes()) as u64 {
            return Err(Error::Resized { path: path.clone() });
        }
        Ok(())
    }

    /// All rows, if they can be addressed without reading.
    pub(crate) fn resident(&self) -> Option<&[u8]> {
        match &self.storage {
            Storage::Memory(rows) => Some(rows),
            Storage::Bed { map, .. } => map.as_ref().map(|map| &map[BED_HEADER_BYTES..]),
        }
    }

    /// Reads rows of a source that is not resident.
    pub(crate) fn read(&self, rows: Range<usize>, buffer: &mut Vec<u8>) -> Result<()> {
        let Storage::Bed { path, file, .. } = &self.storage else { unreachable!("memory is resident") };
        buffer.resize(rows.len() * self.row_bytes(), 0);
        let offset = BED_HEADER_BYTES + rows.start * self.row_bytes();
        file.read_exact_at(offset as u64, buffer).map_err(Error::reading(path))
    }
}
