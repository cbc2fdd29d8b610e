//! A file's bytes, a batch at a time, whether it is plain, gzipped or bgzipped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use rayon::prelude::*;

const BATCH_BYTES_PER_THREAD: usize = 2 << 20;
const BLOCKS_PER_TASK: usize = 4;
/// SAM specification, section 4.1: a gzip header with one extra field, BC, that holds the block's size less 1.
const BGZF_HEADER_BYTES: usize = 18;
const BGZF_TRAILER_BYTES: usize = 8;
const BGZF_MAX_DATA: usize = 1 << 16;

enum Compression {
    Plain {
        file: File,
        position: u64,
    },
    Gzip(Box<MultiGzDecoder<BufReader<File>>>),
    /// noodles' own threaded reader would run on rayon's global pool, which hangs in a forked child.
    Bgzf {
        file: BufReader<File>,
        at_end_marker: bool,
    },
}

pub(crate) struct Stream {
    compression: Compression,
    buffer: Vec<u8>,
    /// The part of the buffer that has been read and not consumed.
    start: usize,
    end: usize,
}

fn is_bgzf(header: &[u8]) -> bool {
    header.starts_with(b"\x1f\x8b\x08\x04") && header.get(10..16) == Some(b"\x06\0BC\x02\0")
}

fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

impl Stream {
    pub(crate) fn new(file: File) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 18, file);
        let head = file.fill_buf()?;
        let compression = if is_bgzf(head) {
            Compression::Bgzf { file, at_end_marker: false }
        } else if head.starts_with(b"\x1f\x8b") {
            Compression::Gzip(Box::new(MultiGzDecoder::new(file)))
        } else {
            Compression::Plain { file: file.into_inner(), position: 0 }
        };
        Ok(Self { compression, buffer: vec![], start: 0, end: 0 })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Adds a batch to `bytes`. Returns false at the end of the file.
    pub(crate) fn extend(&mut self) -> io::Result<bool> {
        if self.bytes().len() > crate::MAX_RECORD_BYTES {
            return Err(damaged("a record is longer than the limit of 1 GiB"));
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        // A long record doubles the batch, so that it is not searched for its end over and over.
        let wanted = (BATCH_BYTES_PER_THREAD * rayon::current_num_threads()).max(self.end);
        if self.buffer.len() < self.end + wanted + BGZF_MAX_DATA {
            self.buffer.resize(self.end + wanted + 2 * BGZF_MAX_DATA, 0);
        }
        let room = &mut self.buffer[self.end..];
        let added = match &mut self.compression {
            Compression::Plain { file, position } => read_in_parallel(file, position, &mut room[..wanted])?,
            Compression::Gzip(reader) => read_up_to(reader, &mut room[..wanted])?,
            Compression::Bgzf { file, at_end_marker } => inflate(file, at_end_marker, wanted, room)?,
        };
        self.end += added;
        Ok(added > 0)
    }
}

/// Copying a cached file takes as long as decoding it, so every thread does a part.
fn read_in_parallel(file: &File, position: &mut u64, room: &mut [u8]) -> io::Result<usize> {
    let count = file.metadata()?.len().saturating_sub(*position).min(room.len() as u64) as usize;
    room[..count].par_chunks_mut(BATCH_BYTES_PER_THREAD).enumerate().try_for_each(|(task, part)| {
        positioned_io::ReadAt::read_exact_at(file, *position + (task * BATCH_BYTES_PER_THREAD) as u64, part)
    })?;
    *position += count as u64;
    Ok(count)
}

/// Straight into the room, where `io::copy` would pass each byte through a buffer of its own.
fn read_up_to(reader: &mut impl Read, room: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < room.len() {
        match reader.read(&mut room[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => (),
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

fn inflate(
    file: &mut BufReader<File>,
    at_end_marker: &mut bool,
    wanted: usize,
    mut room: &mut [u8],
) -> io::Result<usize> {
    let (mut tasks, mut total) = (vec![], 0);
    while total < wanted && !file.fill_buf()?.is_empty() {
        let (mut blocks, before) = (vec![], total);
        for _ in 0..BLOCKS_PER_TASK {
            if total < wanted && !file.fill_buf()?.is_empty() {
                let size = read_block(file, &mut blocks)?;
                *at_end_marker = size == 0;
                total += size;
            }
        }
        tasks.push((blocks, room.split_off_mut(..total - before).expect("there is room for one block more")));
    }
    if total == 0 && !*at_end_marker {
        return Err(damaged("the end-of-file marker is missing"));
    }
    tasks
        .into_par_iter()
        .try_for_each(|(blocks, out)| noodles_bgzf::io::Reader::new(&blocks[..]).read_exact(out))?;
    Ok(total)
}

/// Appends one compressed block, and returns the size of its data.
fn read_block(file: &mut impl Read, blocks: &mut Vec<u8>) -> io::Result<usize> {
    let mut header = [0; BGZF_HEADER_BYTES];
    file.read_exact(&mut header)?;
    let (start, length) = (blocks.len(), usize::from(u16::from_le_bytes([header[16], header[17]])) + 1);
    if !is_bgzf(&header) || length < BGZF_HEADER_BYTES + BGZF_TRAILER_BYTES {
        return Err(damaged("a block has no valid header"));
    }
    blocks.extend(header);
    blocks.resize(start + length, 0);
    file.read_exact(&mut blocks[start + BGZF_HEADER_BYTES..])?;
    match u32::from_le_bytes(*blocks.last_chunk().expect("checked above")) as usize {
        size @ ..=BGZF_MAX_DATA => Ok(size),
        _ => Err(damaged("a block claims too much data")),
    }
}
