//! PLINK's .ped: a line for each sample, with six fields and then two alleles for each variant, apart or as one field.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use genotypes::{Context, Error, Result};
use memmap2::MmapMut;

use crate::calls::MISSING;
use crate::{MAX_RECORD_BYTES, malformed};

const SAMPLE_FIELDS: usize = 6;
/// The file is turned on its side through a buffer of about this size.
const BATCH_BYTES: usize = 64 << 20;

pub struct Summary {
    /// The first six fields of each line.
    pub samples: Vec<u8>,
    /// A1 and A2 of each variant. A2 is the commoner, and an allele that never occurs is 0.
    pub alleles: Vec<[String; 2]>,
    /// Such a variant's row is meaningless.
    pub multiallelic: Vec<bool>,
}

/// The alleles of a variant, in the order in which they were met.
#[derive(Clone, Default)]
struct Seen {
    names: [Vec<u8>; 2],
    copies: [usize; 2],
    multiallelic: bool,
}

impl Seen {
    fn number(&mut self, allele: &[u8]) -> Option<usize> {
        if matches!(allele, b"0" | b"." | b"N" | b"?" | b"-9" | b"NA") {
            return None;
        }
        let number = self.names.iter().position(|name| name.eq_ignore_ascii_case(allele) || name.is_empty());
        match number {
            Some(number) if self.names[number].is_empty() => self.names[number] = allele.to_ascii_uppercase(),
            Some(_) => (),
            None => self.multiallelic = true,
        }
        number
    }

    /// With the first allele met as A2.
    fn code(&mut self, first: &[u8], second: &[u8]) -> u8 {
        let (Some(first), Some(second)) = (self.number(first), self.number(second)) else { return MISSING };
        self.copies[first] += 1;
        self.copies[second] += 1;
        [0b11, 0b10, 0b00][first + second]
    }
}

fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
}

/// The sample's six fields and the rest of the line. Names may hold spaces where tabs separate them.
fn split_sample(line: &[u8], snps: usize) -> (Vec<&[u8]>, &[u8]) {
    let mut tabbed: Vec<_> = line.splitn(SAMPLE_FIELDS + 1, |&byte| byte == b'\t').collect();
    if let Some(calls) = tabbed.pop()
        && tabbed.len() == SAMPLE_FIELDS
        && tabbed.iter().any(|name| name.trim_ascii().contains(&b' '))
        && [snps, 2 * snps].contains(&fields(calls).count())
        && fields(line).count() != SAMPLE_FIELDS + 2 * snps
    {
        return (tabbed.iter().map(|name| name.trim_ascii()).collect(), calls);
    }
    let names: Vec<_> = fields(line).take(SAMPLE_FIELDS).collect();
    let end = names.last().map_or(0, |last| last.as_ptr_range().end.addr() - line.as_ptr().addr());
    (names, &line[end..])
}

/// Whether each call is one field of two letters, as in AG.
fn is_compound(calls: &[u8], snps: usize) -> bool {
    fields(calls).all(|call| call.len() == 2) && fields(calls).count() == snps
}

/// Visits each line that is neither blank nor a comment, with its number.
fn each_line(
    context: &Context,
    path: &Path,
    mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path).map_err(Error::reading(path))?);
    let (mut line, mut number) = (vec![], 0);
    while file
        .by_ref()
        .take(MAX_RECORD_BYTES as u64)
        .read_until(b'\n', &mut line)
        .map_err(Error::reading(path))?
        > 0
    {
        context.proceed()?;
        number += 1;
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !text.is_empty() && !text.starts_with(b"#") {
            visit(number, text)?;
        }
        line.clear();
    }
    Ok(())
}

/// Appends the rows of a .ped file with `snps` variants to `bed`.
pub fn convert(context: &Context, path: &Path, snps: usize, bed: &Path) -> Result<Summary> {
    let expected = SAMPLE_FIELDS + 2 * snps;
    let check_width = |number: usize, found: usize| {
        let fault =
            format!("line {number} has {found} fields, but the {snps} variants of the .map need {expected}");
        if found == expected { Ok(()) } else { Err(malformed(path, fault)) }
    };
    let mut count: usize = 0;
    each_line(context, path, |number, line| {
        count += 1;
        // No room is claimed for a line that is too short to be right.
        if line.len() < 2 * SAMPLE_FIELDS + 3 * snps - 1 {
            check_width(number, fields(line).count())
        } else {
            Ok(())
        }
    })?;
    if count == 0 {
        return Err(malformed(path, "it has no line for any sample"));
    }
    let row_bytes = count.div_ceil(4);
    let mut map = extend(bed, snps * row_bytes).map_err(Error::writing(bed))?;
    let header = map.len() - snps * row_bytes;
    let rows = &mut map[header..];

    let batch_bytes = (BATCH_BYTES / snps.max(1)).clamp(1, row_bytes);
    let (mut batch, mut seen, mut samples, mut sample) =
        (vec![0; batch_bytes * snps], vec![Seen::default(); snps], vec![], 0);
    each_line(context, path, |number, line| {
        if sample == count {
            return Err(Error::Resized { path: path.to_owned() });
        }
        let (names, calls) = split_sample(line, snps);
        let (mut rest, mut read, compound) = (fields(calls), 0, is_compound(calls, snps));
        samples.extend(names.join(&b'\t'));
        samples.push(b'\n');
        for (byte, seen) in batch[sample / 4 % batch_bytes * snps..].iter_mut().zip(&mut seen) {
            let Some(call) = rest.next() else { break };
            let pair =
                if compound { Some(call.split_at(1)) } else { rest.next().map(|second| (call, second)) };
            let Some((first, second)) = pair else { break };
            *byte |= seen.code(first, second) << (2 * (sample % 4));
            read += 1;
        }
        if read < snps || rest.next().is_some() {
            check_width(number, names.len() + fields(calls).count())?;
        }
        sample += 1;
        if sample == count || sample.is_multiple_of(4 * batch_bytes) {
            let first_byte = (sample - 1) / 4 / batch_bytes * batch_bytes;
            for (snp, row) in rows.chunks_exact_mut(row_bytes).enumerate() {
                row[first_byte..]
                    .iter_mut()
                    .zip(batch[snp..].iter().step_by(snps))
                    .for_each(|(out, &byte)| *out = byte);
            }
            batch.fill(0);
        }
        Ok(())
    })?;

    let orient = |(row, seen): (&mut [u8], &Seen)| {
        let major = usize::from(seen.copies[1] > seen.copies[0]);
        if major == 1 {
            // Swap the homozygotes, whose two bits are alike.
            row.iter_mut().for_each(|byte| *byte ^= 3 * (!(*byte ^ *byte >> 1) & 0x55));
        }
        let name = |number: usize| {
            String::from_utf8_lossy(if seen.names[number].is_empty() { b"0" } else { &seen.names[number] })
                .into_owned()
        };
        [name(1 - major), name(major)]
    };
    let alleles = rows.chunks_exact_mut(row_bytes).zip(&seen).map(orient).collect();
    map.flush().map_err(Error::writing(bed))?;
    Ok(Summary { samples, alleles, multiallelic: seen.iter().map(|seen| seen.multiallelic).collect() })
}

/// Real zeros are written, so that a full disk is an error here rather than SIGBUS later.
fn extend(bed: &Path, bytes: usize) -> io::Result<MmapMut> {
    io::copy(&mut io::repeat(0).take(bytes as u64), &mut File::options().append(true).open(bed)?)?;
    // SAFETY: the file is a private temporary one.
    unsafe { MmapMut::map_mut(&File::options().read(true).write(true).open(bed)?) }
}
