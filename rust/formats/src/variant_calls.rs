//! The loop that VCF, BCF and Beagle share: split a batch into records, decode them in parallel, write them in order.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use fearless_simd::{Level, dispatch};
use genotypes::{Context, Error, Result};
use rayon::prelude::*;

use crate::bcf::Bcf;
use crate::beagle::Beagle;
use crate::format::{Format, Problem};
use crate::keeper::Keeper;
pub use crate::likelihoods::Wanted;
use crate::rows::Rows;
pub use crate::rows::Summary;
use crate::stream::Stream;
use crate::vcf::Vcf;
use crate::{Fault, malformed};

/// With more odd records than this, and than one in `ODD_SHARE`, the fault is the file's and not the records'.
const MANY_ODD: usize = 20;
const ODD_SHARE: usize = 10;

/// The files to which rows are appended.
#[derive(Clone, Copy)]
pub struct Outputs<'a> {
    pub bed: &'a Path,
    pub likelihoods: &'a Path,
    pub wanted: Wanted,
}

pub fn convert(context: &Context, path: &Path, is_beagle: bool, outputs: Outputs) -> Result<Summary> {
    let mut stream = File::open(path).and_then(Stream::new).map_err(Error::reading(path))?;
    let out = File::options().append(true).open(outputs.bed).map_err(Error::writing(outputs.bed))?;
    stream.extend().map_err(|error| damaged(path, "its start", error))?;
    let converter = Converter { context, path, outputs, stream, out };
    match converter.stream.bytes() {
        _ if is_beagle => converter.run::<Beagle>(),
        [b'B', b'C', b'F', ..] => converter.run::<Bcf>(),
        _ => converter.run::<Vcf>(),
    }
}

fn damaged(path: &Path, place: &str, error: io::Error) -> Error {
    malformed(path, format!("cut short or damaged after {place} ({error}). Copy or download it again"))
}

struct Converter<'a> {
    context: &'a Context,
    path: &'a Path,
    outputs: Outputs<'a>,
    stream: Stream,
    out: File,
}

impl Converter<'_> {
    fn run<F: Format>(mut self) -> Result<Summary> {
        let mut at_end = false;
        let (format, length, mut done) = loop {
            match F::header(self.stream.bytes(), at_end).map_err(|fault| malformed(self.path, fault))? {
                Some(header) => break header,
                None if at_end => return Err(malformed(self.path, "it ends inside its header")),
                None => {
                    at_end = !self.stream.extend().map_err(|error| damaged(self.path, "its start", error))?
                }
            }
        };
        self.stream.consume(length);
        let mut summary = Summary { samples: format.samples().to_vec(), ..Summary::default() };
        let wanted = match self.outputs.wanted {
            Wanted::Either if format.has_posteriors() => Wanted::Calls,
            wanted => wanted,
        };
        let mut keeper = Keeper::new(self.outputs.likelihoods, wanted, summary.samples.len())?;
        loop {
            self.context.proceed()?;
            let (mut records, mut rest) = (vec![], self.stream.bytes());
            while let Some(length) = F::record_length(rest, at_end) {
                records.push(rest.split_off(..length).expect("the format measured it"));
            }
            let per_task = records.len().div_ceil(8 * rayon::current_num_threads()).max(1);
            // Once they are chosen, the likelihoods are still read as they were for the choice.
            let wanted = if keeper.wanted == Wanted::Calls { Wanted::Calls } else { wanted };
            let tasks = records.par_chunks(per_task).enumerate().map(|(task, records)| {
                decode_all(self.context.level, &format, wanted, records, done + task * per_task)
            });
            for batch in tasks.collect::<Vec<_>>() {
                let rows = batch.map_err(|fault| malformed(self.path, fault))?;
                self.out.write_all(&rows.packed).map_err(Error::writing(self.outputs.bed))?;
                keeper.add(&rows)?;
                summary.append(rows.summary);
            }
            done += records.len();
            if let Some(fault) = &summary.first_fault
                && summary.odd > MANY_ODD.max(done / ODD_SHARE)
            {
                return Err(malformed(self.path, format!("{fault}. {} more are odd too", summary.odd - 1)));
            }
            let (left, place) = (rest.len(), format!("{} {done}", F::RECORD));
            self.stream.consume(self.stream.bytes().len() - left);
            match (at_end, left) {
                (true, 0) => return Ok(Summary { table: keeper.finish(), ..summary }),
                (true, _) => return Err(damaged(self.path, &place, io::ErrorKind::UnexpectedEof.into())),
                _ => at_end = !self.stream.extend().map_err(|error| damaged(self.path, &place, error))?,
            }
        }
    }
}

fn decode_all<F: Format>(
    level: Level,
    format: &F,
    wanted: Wanted,
    records: &[&[u8]],
    earlier: usize,
) -> std::result::Result<Rows, Fault> {
    let mut rows = Rows::new(level, format.samples().len(), wanted);
    for (number, record) in (earlier + 1..).zip(records) {
        let placed = |fault| format!("{} {number}: {fault}", F::RECORD);
        match dispatch!(level, _ => format.decode(record, &mut rows)) {
            Ok(()) => (),
            Err(Problem::Fatal(fault)) => return Err(placed(fault)),
            Err(Problem::Odd(fault)) => {
                rows.summary.odd += 1;
                rows.summary.first_fault.get_or_insert_with(|| placed(fault));
            }
        }
    }
    Ok(rows)
}
