//! VCF text. Only the fixed columns and GT are looked at.

use memchr::memchr;

use crate::calls::{self, MISSING};
use crate::variant_calls::{Decoded, Format, push_variant};
use crate::{Fault, lossy};

const FIXED_COLUMNS: usize = 9;

pub(crate) struct Vcf {
    samples: Vec<String>,
}

/// The samples of a #CHROM line.
pub(crate) fn sample_names(line: &[u8]) -> Result<Vec<String>, Fault> {
    let columns = line.trim_ascii_end().split(|&byte| byte == b'\t');
    match columns.clone().count() {
        1 => Err("the columns of its #CHROM line are not separated by tabs".into()),
        ..=FIXED_COLUMNS => Err("its #CHROM line lists no samples, so it holds no genotypes".into()),
        _ => Ok(columns.skip(FIXED_COLUMNS).map(|name| String::from_utf8_lossy(name).into_owned()).collect()),
    }
}

impl Format for Vcf {
    const RECORD: &str = "line";

    fn header(bytes: &[u8], at_end: bool) -> Result<Option<(Self, usize, usize)>, Fault> {
        let (mut rest, mut lines) = (bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes), 0);
        while let Some(length) = Self::record_length(rest, at_end) {
            let line = rest.split_off(..length).expect("just measured");
            lines += 1;
            if line.starts_with(b"#CHROM") {
                return Ok(Some((Self { samples: sample_names(line)? }, bytes.len() - rest.len(), lines)));
            }
            if !line.starts_with(b"#") && !line.trim_ascii().is_empty() {
                return Err(format!(
                    "line {lines} comes before any #CHROM line, so this is not a whole VCF file"
                ));
            }
        }
        Ok(None)
    }

    fn samples(&self) -> &[String] {
        &self.samples
    }

    fn record_length(bytes: &[u8], at_end: bool) -> Option<usize> {
        memchr(b'\n', bytes).map(|end| end + 1).or((at_end && !bytes.is_empty()).then_some(bytes.len()))
    }

    #[inline(always)]
    fn decode(&self, line: &[u8], codes: &mut [u8], variants: &mut Vec<u8>) -> Result<Decoded, Fault> {
        let mut rest = line.trim_ascii_end();
        if rest.is_empty() {
            return Ok(Decoded::Blank);
        }
        if rest.starts_with(b"#") {
            return Err(
                "a second header begins. Give the files separately, or join them with bcftools concat".into(),
            );
        }
        let mut fixed = [&rest[..0]; FIXED_COLUMNS];
        for field in &mut fixed {
            let end = memchr(b'\t', rest).ok_or_else(|| self.ragged(line))?;
            (*field, rest) = (&rest[..end], &rest[end + 1..]);
        }
        let [chromosome, position, id, reference, alternate, .., format] = fixed;
        if alternate.contains(&b',') {
            return Ok(Decoded::Multiallelic);
        }
        // VCF 4.3, section 1.6.2: GT comes first if it is there at all.
        if format != b"GT" && !format.starts_with(b"GT:") {
            return Ok(Decoded::WithoutGenotypes);
        }
        if !(1..=18).contains(&position.len()) || !position.iter().all(u8::is_ascii_digit) {
            return Err(format!("the position {:?} is not a whole number", lossy(position)));
        }
        let has_alt = alternate != b".";
        if !(has_alt && decode_regular(rest, codes)) {
            self.decode_any(rest, has_alt, codes)
                .map_err(|fault| fault.unwrap_or_else(|| self.ragged(line)))?;
        }
        push_variant(variants, [chromosome, id, position, alternate, reference])?;
        Ok(Decoded::Row)
    }
}

impl Vcf {
    fn ragged(&self, line: &[u8]) -> Fault {
        let columns = line.trim_ascii_end().split(|&byte| byte == b'\t').count();
        format!(
            "it has {columns} tab-separated columns, but the header has {}",
            FIXED_COLUMNS + self.samples.len()
        )
    }

    /// Fails with `None` if there are too many or too few samples.
    #[inline(always)]
    fn decode_any(&self, text: &[u8], has_alt: bool, codes: &mut [u8]) -> Result<(), Option<Fault>> {
        let mut ends = memchr::memchr_iter(b'\t', text).chain([text.len()]);
        let mut start = 0;
        for (code, sample) in codes.iter_mut().zip(&self.samples) {
            let end = ends.next().ok_or(None)?;
            let field = &text[start..end];
            start = end + 1;
            *code = match *field {
                [a, separator, b] | [a, separator, b, b':', ..] if has_alt && is_regular(a, separator, b) => {
                    regular_code(a, b)
                }
                _ => parse_call(field, has_alt).map_err(|fault| format!("sample {sample} {fault}"))?,
            };
        }
        if ends.next().is_some() { Err(None) } else { Ok(()) }
    }
}

#[inline(always)]
fn is_regular(a: u8, separator: u8, b: u8) -> bool {
    let is_allele = |allele: u8| (allele == b'.') | (allele | 1 == b'1');
    is_allele(a) & is_allele(b) & ((separator == b'/') | (separator == b'|'))
}

#[inline(always)]
fn regular_code(a: u8, b: u8) -> u8 {
    let called = (((a & b & 1) ^ 1) << 1) | (((a | b) & 1) ^ 1);
    if (a == b'.') | (b == b'.') { MISSING } else { called }
}

/// The usual line, with nothing but three characters for each sample. It has no branches, so it vectorises.
#[inline(always)]
fn decode_regular(text: &[u8], codes: &mut [u8]) -> bool {
    let ((fields, &[a, separator, b]), Some((last, codes))) = (text.as_chunks::<4>(), codes.split_last_mut())
    else {
        return false;
    };
    if fields.len() != codes.len() {
        return false;
    }
    *last = regular_code(a, b);
    let mut regular = is_regular(a, separator, b);
    for (code, &field) in codes.iter_mut().zip(fields) {
        let word = u32::from_le_bytes(field);
        let (a, separator, b, end) = (word as u8, (word >> 8) as u8, (word >> 16) as u8, (word >> 24) as u8);
        *code = regular_code(a, b);
        regular &= is_regular(a, separator, b) & (end == b'\t');
    }
    regular
}

fn parse_call(field: &[u8], has_alt: bool) -> Result<u8, Fault> {
    let call = &field[..memchr(b':', field).unwrap_or(field.len())];
    let is_separator = |byte: &u8| b"/|".contains(byte);
    // VCF 4.4 lets a call begin with its first allele's phasing.
    let alleles = call[usize::from(call.first().is_some_and(is_separator))..].split(is_separator);
    let number = |allele: &[u8]| str::from_utf8(allele).ok()?.parse().ok();
    if alleles.clone().any(|allele| allele != b"." && number(allele).is_none()) {
        return Err(format!("has {:?}, which is not a genotype", lossy(call)));
    }
    calls::encode(alleles.map(number), has_alt)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_agrees_with_the_general_one() {
        for (a, b) in b".01".iter().flat_map(|&a| b".01".map(|b| (a, b))) {
            assert!(is_regular(a, b'|', b));
            assert_eq!(Ok(regular_code(a, b)), parse_call(&[a, b'/', b], true));
        }
    }
}
