//! BCF 2. noodles reads the dictionaries and each record's site; GT is scanned from the raw bytes.

use noodles_vcf::header::StringMaps;
use noodles_vcf::variant::record::AlternateBases;

use crate::variant_calls::{Decoded, Format, push_variant};
use crate::{Fault, calls, vcf};

const MAGIC_BYTES: usize = 5;
const MAX_DICTIONARY_INDEX: usize = 1 << 24;

pub(crate) struct Bcf {
    samples: Vec<String>,
    dictionaries: StringMaps,
    genotype_key: Option<usize>,
}

fn length_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

fn dictionaries(header: &str) -> Result<StringMaps, Fault> {
    let is_entry = |line: &&str| {
        ["##contig=", "##FILTER=", "##INFO=", "##FORMAT="].iter().any(|key| line.starts_with(key))
    };
    let index = |line: &str| line.rsplit_once("IDX=")?.1.split([',', '>']).next()?.parse::<usize>().ok();
    if header.lines().filter(is_entry).filter_map(index).any(|index| index > MAX_DICTIONARY_INDEX) {
        return Err("its header has an IDX that is too large".into());
    }
    // From 4.3 on, noodles refuses definitions that differ from the reserved ones, as those of real files often do.
    let lines: Vec<_> = ["##fileformat=VCFv4.2"].into_iter().chain(header.lines().filter(is_entry)).collect();
    lines.join("\n").parse().map_err(|error| format!("its header cannot be read ({error})"))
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
        let header = String::from_utf8_lossy(text);
        let columns =
            header.lines().find(|line| line.starts_with("#CHROM")).ok_or("its header has no #CHROM line")?;
        let (samples, dictionaries) =
            (vcf::sample_names(columns.trim_end_matches('\0').as_bytes())?, dictionaries(&header)?);
        let genotype_key = dictionaries.strings().get_index_of("GT");
        Ok(Some((Self { samples, dictionaries, genotype_key }, MAGIC_BYTES + 4 + text.len(), 0)))
    }

    fn samples(&self) -> &[String] {
        &self.samples
    }

    fn record_length(bytes: &[u8], _: bool) -> Option<usize> {
        Some(8 + length_at(bytes, 0)? + length_at(bytes, 4)?).filter(|&length| length <= bytes.len())
    }

    #[inline(always)]
    fn decode(&self, bytes: &[u8], codes: &mut [u8], variants: &mut Vec<u8>) -> Result<Decoded, Fault> {
        let damaged = |error: std::io::Error| format!("it is damaged ({error})");
        let mut record = noodles_bcf::Record::default();
        if noodles_bcf::io::Reader::from(bytes).read_record(&mut record).map_err(damaged)? == 0 {
            return Err("it is empty".into());
        }
        let (alternates, samples) = (record.alternate_bases(), record.samples().map_err(damaged)?);
        if alternates.len() > 1 {
            return Ok(Decoded::Multiallelic);
        }
        let alternate = alternates.iter().next().transpose().map_err(damaged)?.flatten();
        let found = self.find_genotypes(samples.as_ref(), samples.format_count());
        let Some((width, values)) = found.ok_or("its samples' fields are damaged")? else {
            return Ok(Decoded::WithoutGenotypes);
        };
        let calls = values.chunks_exact(values.len() / codes.len());
        for ((code, call), sample) in codes.iter_mut().zip(calls).zip(&self.samples) {
            // VCF 4.3, section 6.3.3: (allele + 1) << 1 | phased. Negative values are missing, or pad a short call.
            let numbers = call.chunks_exact(width).map(integer).take_while(|&value| value >= 0);
            let alleles = numbers.map(|value| (value as u32 >> 1).checked_sub(1));
            *code = calls::encode(alleles, alternate.is_some())
                .map_err(|fault| format!("sample {sample} {fault}"))?;
        }
        let chromosome = record.reference_sequence_name(&self.dictionaries).map_err(damaged)?;
        let position =
            record.variant_start().transpose().map_err(damaged)?.map_or(0, usize::from).to_string();
        let (id, reference, alternate) =
            (record.ids(), record.reference_bases(), alternate.unwrap_or(".").as_bytes());
        push_variant(
            variants,
            [chromosome.as_bytes(), id.as_ref(), position.as_bytes(), alternate, reference.as_ref()],
        )?;
        Ok(Decoded::Row)
    }
}

impl Bcf {
    /// The bytes in one of GT's values, and all its values. The outer `None` means damage.
    fn find_genotypes<'a>(&self, mut fields: &'a [u8], count: usize) -> Option<Option<(usize, &'a [u8])>> {
        for _ in 0..count {
            let key = typed_integer(&mut fields)?;
            let descriptor = *fields.split_off_first()?;
            let length = if descriptor >> 4 == 15 {
                typed_integer(&mut fields)?
            } else {
                usize::from(descriptor >> 4)
            };
            let width = *[0, 1, 2, 4, 0, 4, 0, 1].get(usize::from(descriptor & 15))?;
            let values = fields.split_off(..length.checked_mul(width * self.samples.len())?)?;
            if Some(key) == self.genotype_key && !values.is_empty() {
                return (descriptor & 15 <= 3).then_some(Some((width, values)));
            }
        }
        Some(None)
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
