//! VCF text. Only the fixed columns, GT, the likelihoods and what shows a call to have no read are looked at.

use std::cell::LazyCell;
use std::mem;

use memchr::memchr;

use crate::calls::{self, Counted, IMPUTED_FIELDS, MISSING, READ_FIELDS, REFERENCE};
use crate::format::{Format, Problem};
use crate::landmarks::Landmarks;
use crate::likelihoods::{self, from_logarithms};
use crate::rows::{Calls, Rows, Scratch, Site};
use crate::{Fault, lossy};

const FIXED_COLUMNS: usize = 9;
/// In place of the code of a call that is not three characters.
const IRREGULAR: u8 = 0xff;

pub(crate) struct Vcf {
    samples: Vec<String>,
    has_posteriors: bool,
}

/// Stacks folds the allele frequency into its GL, so that one read can make a heterozygote the least likely.
pub(crate) fn has_posteriors(header: &[u8]) -> bool {
    let sources = header.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"##source="));
    sources.into_iter().any(|line| memchr::memmem::find(line, b"Stacks").is_some())
}

/// The samples of a #CHROM line.
pub(crate) fn sample_names(line: &[u8]) -> Result<Vec<String>, Fault> {
    let columns = line.trim_ascii_end().split(|&byte| byte == b'\t');
    match columns.clone().count() {
        1 => Err("the columns of its #CHROM line are not separated by tabs".into()),
        ..=FIXED_COLUMNS => Err("its #CHROM line lists no samples, so it holds no genotypes".into()),
        _ => columns
            .skip(FIXED_COLUMNS)
            .map(|name| String::from_utf8(name.trim_ascii().to_vec()))
            .collect::<Result<_, _>>()
            .map_err(|_| "the names on its #CHROM line are not UTF-8 text. Save it in UTF-8".into()),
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
                let header = &bytes[..bytes.len() - rest.len()];
                let vcf = Self { samples: sample_names(line)?, has_posteriors: has_posteriors(header) };
                return Ok(Some((vcf, header.len(), lines)));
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

    fn has_posteriors(&self) -> bool {
        self.has_posteriors
    }

    fn record_length(bytes: &[u8], at_end: bool) -> Option<usize> {
        memchr(b'\n', bytes).map(|end| end + 1).or((at_end && !bytes.is_empty()).then_some(bytes.len()))
    }

    #[inline(always)]
    fn decode(&self, line: &[u8], rows: &mut Rows) -> Result<(), Problem> {
        let mut rest = line.trim_ascii_end();
        if rest.is_empty() {
            return Ok(());
        }
        if rest.starts_with(b"#") {
            return Err(Problem::Fatal(
                "a second header begins. Give the files separately, or join them with bcftools concat".into(),
            ));
        }
        let problem = |fault| Problem::of_line(line, fault);
        let mut fixed = [&rest[..0]; FIXED_COLUMNS];
        for field in &mut fixed {
            let end = memchr(b'\t', rest).ok_or_else(|| problem(self.ragged(line)))?;
            (*field, rest) = (&rest[..end], &rest[end + 1..]);
        }
        let [chromosome, position, id, reference, alternates, _, _, info, format] = fixed;
        let calls = Line { vcf: self, line, info, format, fields: rest };
        if !rows.wants(&calls) {
            return Ok(());
        }
        let position = whole_number(position)
            .ok_or_else(|| problem(format!("the position {:?} is not a whole number", lossy(position))))?;
        let site = Site { chromosome, id, position, reference, alternates };
        rows.push(&site, &calls).map_err(problem)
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
}

/// R writes round numbers as 1e+05.
fn whole_number(text: &[u8]) -> Option<u64> {
    let number: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    ((0.0..1e15).contains(&number) && number.fract() == 0.0).then_some(number as u64)
}

struct Line<'a> {
    vcf: &'a Vcf,
    line: &'a [u8],
    info: &'a [u8],
    format: &'a [u8],
    /// Those of the samples.
    fields: &'a [u8],
}

impl Line<'_> {
    #[inline(always)]
    fn landmarks<'a>(&self, scratch: &'a mut Scratch) -> Result<&'a Landmarks, Fault> {
        if !mem::replace(&mut scratch.is_of_record, true) {
            scratch.landmarks.find(scratch.level, self.fields);
        }
        let is_whole = scratch.landmarks.heads.len() == self.vcf.samples.len();
        is_whole.then_some(&scratch.landmarks).ok_or_else(|| self.vcf.ragged(self.line))
    }

    /// The place of GL or PL, and its scale.
    fn likelihood_field(&self) -> Option<(usize, f32)> {
        likelihoods::FIELDS.into_iter().find_map(|(name, scale)| Some((place(self.format, name)?, scale)))
    }
}

fn place(format: &[u8], name: &str) -> Option<usize> {
    format.split(|&byte| byte == b':').position(|key| key == name.as_bytes())
}

fn is_imputed(format: &[u8]) -> bool {
    IMPUTED_FIELDS.into_iter().any(|name| place(format, name).is_some())
}

/// PL's small whole numbers are quicker to read without the general parser.
#[inline(always)]
fn number(text: &[u8]) -> Option<f32> {
    if matches!(text.len(), 1..8) && text.iter().all(u8::is_ascii_digit) {
        return Some(text.iter().fold(0, |number, &digit| 10 * number + u32::from(digit - b'0')) as f32);
    }
    str::from_utf8(text).ok()?.parse().ok()
}

impl Calls for Line<'_> {
    /// VCF 4.3, section 1.6.2: GT comes first if it is there at all.
    fn has_calls(&self) -> bool {
        self.format == b"GT" || self.format.starts_with(b"GT:")
    }

    fn has_likelihoods(&self) -> bool {
        self.likelihood_field().is_some()
    }

    fn is_imputed(&self) -> bool {
        is_imputed(self.format)
    }

    fn fill_likelihoods(
        &self,
        counted: Counted,
        words: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<(), Fault> {
        let (landmarks, Some((place, scale))) = (self.landmarks(scratch)?, self.likelihood_field()) else {
            return Ok(());
        };
        for (sample, word) in words.iter_mut().enumerate() {
            if let Some(list) = self.fields[landmarks.field(sample)].split(|&byte| byte == b':').nth(place) {
                let list = list.split(|&byte| byte == b',').map(|text| Some(scale * number(text)?));
                *word = from_logarithms(list, counted).unwrap_or(*word);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn fill(&self, counted: Counted, codes: &mut [u8], scratch: &mut Scratch) -> Result<usize, Fault> {
        let (digits, text) = (Digits::of(counted), self.fields);
        if self.format == b"GT" && decode_regular(text, digits, codes) {
            return Ok(0);
        }
        let landmarks = self.landmarks(scratch)?;
        if !decode_heads(&landmarks.heads, digits, codes) {
            for (sample, code) in codes.iter_mut().enumerate().filter(|(_, code)| **code == IRREGULAR) {
                *code = parse_call(&text[landmarks.field(sample)], counted)
                    .map_err(|fault| format!("sample {} {fault}", self.vcf.samples[sample]))?;
            }
        }
        let (reads, mut dropped) = (LazyCell::new(|| Reads::of(self.format)), 0);
        for sample in landmarks.with_zeros() {
            if codes[sample] == REFERENCE && reads.are_none(&text[landmarks.field(sample)]) {
                codes[sample] = MISSING;
                dropped += 1;
            }
        }
        Ok(dropped)
    }

    fn end(&self) -> Option<u64> {
        whole_number(self.info.split(|&byte| byte == b';').find_map(|entry| entry.strip_prefix(b"END="))?)
    }
}

/// Where a line's calls have the fields that count their reads. Imputed calls have none.
struct Reads {
    places: [Option<usize>; READ_FIELDS.len()],
}

impl Reads {
    fn of(format: &[u8]) -> Self {
        Self { places: READ_FIELDS.map(|name| place(format, name).filter(|_| !is_imputed(format))) }
    }

    #[inline(always)]
    fn are_none(&self, field: &[u8]) -> bool {
        calls::has_no_read(|which| {
            let value = field.split(|&byte| byte == b':').nth(self.places[which]?)?;
            value.first()?.is_ascii_digit().then(|| value.iter().all(|byte| b"0,".contains(byte)))
        })
    }
}

/// [`Counted`] for calls whose alleles are one character each.
#[derive(Clone, Copy)]
struct Digits {
    alternate: u8,
    highest: u8,
}

impl Digits {
    fn of(counted: Counted) -> Self {
        let alternate = if counted.alternate <= 9 { counted.alternate as u8 } else { 0 };
        Self { alternate: b'0' + alternate, highest: counted.highest.min(9) as u8 }
    }

    #[inline(always)]
    fn is_regular(self, a: u8, separator: u8, b: u8) -> bool {
        let is_allele = |allele: u8| (allele == b'.') | (allele.wrapping_sub(b'0') <= self.highest);
        is_allele(a) & is_allele(b) & ((separator == b'/') | (separator == b'|'))
    }

    #[inline(always)]
    fn code(self, a: u8, b: u8) -> u8 {
        let (first, second) = (a == b'0', b == b'0');
        let called = (u8::from(first | second) << 1) | u8::from(first & second);
        let is_known = (first | (a == self.alternate)) & (second | (b == self.alternate));
        std::hint::select_unpredictable(is_known, called, MISSING)
    }
}

/// The usual line, with nothing but three characters for each sample. It has no branches, so it vectorises.
#[inline(always)]
fn decode_regular(text: &[u8], digits: Digits, codes: &mut [u8]) -> bool {
    let ((fields, &[a, separator, b]), Some((last, codes))) = (text.as_chunks::<4>(), codes.split_last_mut())
    else {
        return false;
    };
    if fields.len() != codes.len() {
        return false;
    }
    *last = digits.code(a, b);
    let mut regular = digits.is_regular(a, separator, b);
    for (code, &field) in codes.iter_mut().zip(fields) {
        let (a, separator, b, end) = characters(field);
        *code = digits.code(a, b);
        regular &= digits.is_regular(a, separator, b) & (end == b'\t');
    }
    regular
}

/// The same for calls that have more fields. Returns false if it left any as [`IRREGULAR`].
#[inline(always)]
fn decode_heads(heads: &[[u8; 4]], digits: Digits, codes: &mut [u8]) -> bool {
    let mut all_regular = true;
    for (code, &head) in codes.iter_mut().zip(heads) {
        let (a, separator, b, end) = characters(head);
        let regular = digits.is_regular(a, separator, b) & ((end == b':') | (end == b'\t'));
        *code = std::hint::select_unpredictable(regular, digits.code(a, b), IRREGULAR);
        all_regular &= regular;
    }
    all_regular
}

/// By shifts, which the compiler vectorises better than it does four loads.
#[inline(always)]
fn characters(field: [u8; 4]) -> (u8, u8, u8, u8) {
    let word = u32::from_le_bytes(field);
    (word as u8, (word >> 8) as u8, (word >> 16) as u8, (word >> 24) as u8)
}

fn parse_call(field: &[u8], counted: Counted) -> Result<u8, Fault> {
    let call = &field[..memchr(b':', field).unwrap_or(field.len())];
    let is_separator = |byte: &u8| b"/|".contains(byte);
    // VCF 4.4 lets a call begin with its first allele's phasing.
    let alleles = call[usize::from(call.first().is_some_and(is_separator))..].split(is_separator);
    let number = |allele: &[u8]| str::from_utf8(allele).ok()?.parse().ok();
    if alleles.clone().any(|allele| allele != b"." && number(allele).is_none()) {
        return Err(format!("has {:?}, which is not a genotype", lossy(call)));
    }
    calls::encode(alleles.map(number), counted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_agrees_with_the_general_one() {
        for (a, b) in b".012".iter().flat_map(|&a| b".012".map(|b| (a, b))) {
            for counted in (0..3).map(|alternate| Counted { alternate, highest: 2 }) {
                assert!(Digits::of(counted).is_regular(a, b'|', b));
                assert_eq!(Ok(Digits::of(counted).code(a, b)), parse_call(&[a, b'/', b], counted));
            }
        }
    }
}
