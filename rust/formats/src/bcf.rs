//! BCF 2. noodles reads each record's site; the calls are scanned from the raw bytes.

use std::collections::HashMap;

use noodles_vcf::variant::record::AlternateBases;

use crate::calls::{self, Counted, IMPUTED_FIELDS, MISSING, READ_FIELDS, REFERENCE};
use crate::dictionaries::Dictionaries;
use crate::format::{Format, Problem};
use crate::likelihoods::{self, from_logarithms};
use crate::rows::{Calls, Rows, Scratch, Site};
use crate::{Fault, vcf};

const MAGIC_BYTES: usize = 5;
/// VCF 4.3, section 6.3.1: after two lengths, CHROM and POS comes the length of the reference that is covered.
const SPAN_OFFSET: usize = 16;

pub(crate) struct Bcf {
    samples: Vec<String>,
    contigs: HashMap<usize, String>,
    genotype_key: Option<usize>,
    read_keys: [Option<usize>; READ_FIELDS.len()],
    imputed_keys: [Option<usize>; IMPUTED_FIELDS.len()],
    likelihood_keys: [Option<usize>; likelihoods::FIELDS.len()],
    has_posteriors: bool,
}

fn length_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

impl Format for Bcf {
    const RECORD: &str = "record";

    fn header(bytes: &[u8], _: bool) -> Result<Option<(Self, usize, usize)>, Fault> {
        if bytes.get(3).is_some_and(|&major| major != 2) {
            return Err("its header is not that of BCF version 2. Convert it with bcftools view".into());
        }
        let Some(text) =
            length_at(bytes, MAGIC_BYTES).and_then(|length| bytes[MAGIC_BYTES + 4..].get(..length))
        else {
            return Ok(None);
        };
        let mut lines = text.split(|&byte| byte == b'\n' || byte == 0);
        let columns =
            lines.find(|line| line.starts_with(b"#CHROM")).ok_or("its header has no #CHROM line")?;
        let Dictionaries { contigs, fields } = Dictionaries::of(&String::from_utf8_lossy(text));
        let key = |name: &str| fields.get(name).copied();
        let bcf = Self {
            samples: vcf::sample_names(columns)?,
            contigs,
            genotype_key: key("GT"),
            read_keys: READ_FIELDS.map(key),
            imputed_keys: IMPUTED_FIELDS.map(key),
            likelihood_keys: likelihoods::FIELDS.map(|(name, _)| key(name)),
            has_posteriors: vcf::has_posteriors(text),
        };
        Ok(Some((bcf, MAGIC_BYTES + 4 + text.len(), 0)))
    }

    fn samples(&self) -> &[String] {
        &self.samples
    }

    fn has_posteriors(&self) -> bool {
        self.has_posteriors
    }

    fn record_length(bytes: &[u8], _: bool) -> Option<usize> {
        Some(8 + length_at(bytes, 0)? + length_at(bytes, 4)?).filter(|&length| length <= bytes.len())
    }

    #[inline(always)]
    fn decode(&self, bytes: &[u8], rows: &mut Rows) -> Result<(), Problem> {
        let damaged = |error: std::io::Error| Problem::Fatal(format!("it is damaged ({error})"));
        let fatal = |fault: &str| Problem::Fatal(fault.into());
        let mut record = noodles_bcf::Record::default();
        if noodles_bcf::io::Reader::from(bytes).read_record(&mut record).map_err(damaged)? == 0 {
            return Err(fatal("it is empty"));
        }
        let (alleles, samples) = (record.alternate_bases(), record.samples().map_err(damaged)?);
        let alleles = alleles.iter().map(|allele| Ok(allele?.unwrap_or(".")));
        let alternates = alleles.collect::<std::io::Result<Vec<_>>>().map_err(damaged)?.join(",");
        let found = self.find_fields(samples.as_ref(), samples.format_count());
        let found = found.ok_or_else(|| fatal("its samples' fields are damaged"))?;
        if !rows.wants(&found) {
            return Ok(());
        }
        let contig = self.contigs.get(&record.reference_sequence_id().map_err(damaged)?);
        let (id, reference) = (record.ids(), record.reference_bases());
        let site = Site {
            chromosome: contig.ok_or_else(|| fatal("its contig is not in the header"))?.as_bytes(),
            id: id.as_ref(),
            position: record.variant_start().transpose().map_err(damaged)?.map_or(0, usize::from) as u64,
            reference: reference.as_ref(),
            alternates: if alternates.is_empty() { b"." } else { alternates.as_bytes() },
        };
        let span = length_at(bytes, SPAN_OFFSET).filter(|&span| span > site.reference.len());
        let end = span.map(|span| site.position + span as u64 - 1);
        rows.push(&site, &Record { end, ..found }).map_err(Problem::Odd)
    }
}

/// The numbers of one field, equally many for each sample.
#[derive(Clone, Copy)]
struct Field<'a> {
    values: &'a [u8],
    width: usize,
    sample_bytes: usize,
    is_float: bool,
}

type ReadFields<'a> = [Option<Field<'a>>; READ_FIELDS.len()];

impl Field<'_> {
    /// Negative values are missing, or pad a short list.
    #[inline(always)]
    fn of(&self, sample: usize) -> impl Iterator<Item = i32> {
        let own = &self.values[sample * self.sample_bytes..][..self.sample_bytes];
        own.chunks_exact(self.width).map(integer).take_while(|&value| value >= 0)
    }

    /// The same for integers or floats, among which those are NaN.
    #[inline(always)]
    fn numbers(&self, sample: usize) -> impl Iterator<Item = f32> {
        let number = |bits: i32| match self.is_float {
            true => Some(f32::from_bits(bits as u32)).filter(|value| !value.is_nan()),
            false => (bits >= 0).then_some(bits as f32),
        };
        let own = &self.values[sample * self.sample_bytes..][..self.sample_bytes];
        own.chunks_exact(self.width).map(integer).map_while(number)
    }
}

#[derive(Default)]
struct Record<'a> {
    samples: &'a [String],
    genotypes: Option<Field<'a>>,
    /// None of them if the calls are imputed.
    reads: ReadFields<'a>,
    likelihoods: [Option<Field<'a>>; likelihoods::FIELDS.len()],
    is_imputed: bool,
    end: Option<u64>,
}

impl Calls for Record<'_> {
    fn has_calls(&self) -> bool {
        self.genotypes.is_some()
    }

    fn has_likelihoods(&self) -> bool {
        self.likelihoods.iter().any(Option::is_some)
    }

    fn is_imputed(&self) -> bool {
        self.is_imputed
    }

    fn fill_likelihoods(&self, counted: Counted, words: &mut [u32], _: &mut Scratch) -> Result<(), Fault> {
        let mut fields = self.likelihoods.iter().zip(likelihoods::FIELDS);
        if let Some((field, scale)) = fields.find_map(|(field, (_, scale))| Some((field.as_ref()?, scale))) {
            for (sample, word) in words.iter_mut().enumerate() {
                let list = field.numbers(sample).map(|number| Some(scale * number));
                *word = from_logarithms(list, counted).unwrap_or(*word);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn fill(&self, counted: Counted, codes: &mut [u8], _: &mut Scratch) -> Result<usize, Fault> {
        // VCF 4.3, section 6.3.3: (allele + 1) << 1 | phased.
        let allele = |value: i32| (value as u32 >> 1).checked_sub(1);
        // Nearly all calls are two bytes that stand for REF, the first ALT or no allele, and are quicker to look up.
        let pair = |n: usize| [n / 3, n % 3].map(|half| allele(2 * half as i32)).into_iter();
        let usual: [_; 9] = std::array::from_fn(|n| calls::encode(pair(n), counted).ok());
        let Some(genotypes @ Field { values, width, sample_bytes, .. }) = self.genotypes else {
            return Ok(0);
        };
        for (sample, (code, call)) in codes.iter_mut().zip(values.chunks_exact(sample_bytes)).enumerate() {
            *code = if let [a @ ..6, b @ ..6] = *call
                && width == 1
                && let Some(code) = usual[usize::from(a / 2 * 3 + b / 2)]
            {
                code
            } else {
                calls::encode(genotypes.of(sample).map(allele), counted)
                    .map_err(|fault| format!("sample {} {fault}", self.samples[sample]))?
            };
        }
        let mut dropped = 0;
        if self.reads.iter().any(Option::is_some) {
            for (sample, code) in codes.iter_mut().enumerate() {
                if let Some(Field { values, sample_bytes: 1, .. }) = self.reads[0]
                    && values[sample].cast_signed() > 0
                {
                    continue;
                }
                let is_zero = |which: usize| Some(self.reads[which]?.of(sample).max()? == 0);
                if calls::has_no_read(is_zero) && *code == REFERENCE {
                    *code = MISSING;
                    dropped += 1;
                }
            }
        }
        Ok(dropped)
    }

    fn end(&self) -> Option<u64> {
        self.end
    }
}

impl Bcf {
    /// `None` means damage.
    fn find_fields<'a>(&'a self, mut fields: &'a [u8], count: usize) -> Option<Record<'a>> {
        let mut record = Record { samples: &self.samples, ..Record::default() };
        for _ in 0..count {
            let key = Some(typed_integer(&mut fields)?);
            let descriptor = *fields.split_off_first()?;
            let length = if descriptor >> 4 == 15 {
                typed_integer(&mut fields)?
            } else {
                usize::from(descriptor >> 4)
            };
            let width = *[0, 1, 2, 4, 0, 4, 0, 1].get(usize::from(descriptor & 15))?;
            let values = fields.split_off(..length.checked_mul(width * self.samples.len())?)?;
            let field = Field { values, width, sample_bytes: length * width, is_float: descriptor & 15 == 5 };
            let numbers = (descriptor & 15 <= 5 && !values.is_empty()).then_some(field);
            let integers = numbers.filter(|field| !field.is_float);
            if key == self.genotype_key && !values.is_empty() {
                record.genotypes = Some(integers?);
            } else if let Some(place) = self.read_keys.iter().position(|&wanted| wanted == key) {
                record.reads[place] = integers;
            }
            if let Some(place) = self.likelihood_keys.iter().position(|&wanted| wanted == key) {
                record.likelihoods[place] = numbers;
            }
            record.is_imputed |= self.imputed_keys.contains(&key);
        }
        Some(Record { reads: if record.is_imputed { ReadFields::default() } else { record.reads }, ..record })
    }
}

fn typed_integer(bytes: &mut &[u8]) -> Option<usize> {
    let width = match bytes.split_off_first()? {
        0x11 => 1,
        0x12 => 2,
        0x13 => 4,
        _ => return None,
    };
    integer(bytes.split_off(..width)?).try_into().ok()
}

#[inline(always)]
fn integer(bytes: &[u8]) -> i32 {
    match *bytes {
        [a] => i32::from(a as i8),
        [a, b] => i32::from(i16::from_le_bytes([a, b])),
        [a, b, c, d] => i32::from_le_bytes([a, b, c, d]),
        _ => unreachable!("integers have 1, 2 or 4 bytes"),
    }
}
