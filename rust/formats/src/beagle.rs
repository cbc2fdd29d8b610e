//! Genotype likelihoods in Beagle's layout: a marker, two alleles, and three numbers for each sample.

use genotypes::likelihoods::word;

use crate::format::{Format, Problem};
use crate::rows::Rows;
use crate::vcf::Vcf;
use crate::{Fault, lossy};

const FIXED_COLUMNS: usize = 3;

pub(crate) struct Beagle {
    samples: Vec<String>,
    /// One that a spreadsheet put in place of blanks, or else a space.
    separator: u8,
}

impl Format for Beagle {
    const RECORD: &str = "line";

    fn header(bytes: &[u8], at_end: bool) -> Result<Option<(Self, usize, usize)>, Fault> {
        let (mut rest, mut lines) = (bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes), 0);
        while let Some(length) = Self::record_length(rest, at_end) {
            let (start, line) = (bytes.len() - rest.len(), rest.split_off(..length).expect("just measured"));
            lines += 1;
            let is_blank = |byte: &u8| b" \t".contains(byte);
            let separator = match line.trim_ascii().iter().filter(|byte| is_blank(byte)).nth(FIXED_COLUMNS) {
                Some(_) => b' ',
                None => *b";,".iter().find(|separator| line.contains(separator)).unwrap_or(&b' '),
            };
            let fields: Vec<_> = Fields { rest: line, separator }.collect();
            let Some(first) = fields.first() else { continue };
            let is_header = first.to_ascii_lowercase().ends_with(b"marker");
            if first.starts_with(b"#") && !is_header {
                continue;
            }
            let (triples @ [[fourth, ..], ..], []) =
                fields.get(FIXED_COLUMNS..).unwrap_or(&[]).as_chunks::<3>()
            else {
                return Err(format!(
                    "line {lines} has {} columns. A Beagle file has a marker, two alleles and then three columns \
                     for each sample",
                    fields.len()
                ));
            };
            return Ok(Some(if is_header || number(fourth).is_none() {
                let samples = triples.iter().map(name).collect::<Result<_, _>>()?;
                (Self { samples, separator }, start + length, lines)
            } else {
                let samples = (0..triples.len()).map(|sample| format!("Ind{sample}")).collect();
                (Self { samples, separator }, start, lines - 1)
            }));
        }
        Ok(None)
    }

    fn samples(&self) -> &[String] {
        &self.samples
    }

    fn record_length(bytes: &[u8], at_end: bool) -> Option<usize> {
        Vcf::record_length(bytes, at_end)
    }

    #[inline(always)]
    fn decode(&self, line: &[u8], rows: &mut Rows) -> Result<(), Problem> {
        let mut fields = Fields { rest: line, separator: self.separator };
        let Some(marker) = fields.next() else { return Ok(()) };
        // Files of chromosomes are often joined with their headers.
        if marker.starts_with(b"#") || marker.eq_ignore_ascii_case(b"marker") {
            return Ok(());
        }
        let names = [marker, fields.next().unwrap_or(b""), fields.next().unwrap_or(b"")];
        let words = rows.words.get_or_insert_default();
        let start = words.len();
        words.reserve(self.samples.len());
        for _ in &self.samples {
            match [fields.number(), fields.number(), fields.number()] {
                [Some(none), Some(one), Some(two)] => words.push(word([none, one, two])),
                _ => break,
            }
        }
        if words.len() - start < self.samples.len() || fields.next().is_some() {
            words.truncate(start);
            return Err(Problem::of_line(line, self.fault(line)));
        }
        rows.push_names(&names);
        rows.summary.with_likelihoods += 1;
        Ok(())
    }
}

impl Beagle {
    #[cold]
    fn fault(&self, line: &[u8]) -> Fault {
        let fields: Vec<_> = Fields { rest: line, separator: self.separator }.collect();
        let expected = FIXED_COLUMNS + 3 * self.samples.len();
        match fields.iter().skip(FIXED_COLUMNS).position(|field| number(field).is_none()) {
            Some(place) if fields.len() == expected => format!(
                "sample {} has {:?}, which is not a likelihood. They must be numbers of 0 or more, and not logarithms",
                self.samples[place / 3],
                lossy(fields[FIXED_COLUMNS + place])
            ),
            _ => format!("it has {} columns, but the first line has {expected}", fields.len()),
        }
    }
}

/// What a sample's three headings share. R and pandas write `Ind3`, `Ind3.1` and `Ind3.2`.
fn name(headings: &[&[u8]; 3]) -> Result<String, Fault> {
    let [first, second, third] = headings;
    let shared =
        (0..first.len()).take_while(|&n| [second, third].iter().all(|own| own.get(n) == first.get(n)));
    let shared = &first[..shared.count()];
    let end = if shared == *first {
        Some(first.len())
    } else {
        shared.iter().rposition(|byte| b"_.:-".contains(byte))
    };
    String::from_utf8(first[..end.unwrap_or(first.len())].to_vec())
        .map_err(|_| "the names on its first line are not UTF-8 text. Save it in UTF-8".into())
}

/// NaN for a value that is missing, and `None` for what is no likelihood.
fn number(field: &[u8]) -> Option<f32> {
    if matches!(field, b"NA" | b"." | b"") {
        return Some(f32::NAN);
    }
    let text = str::from_utf8(field).ok()?;
    let value: f32 = text.parse().or_else(|_| text.replace(',', ".").parse()).ok()?;
    (value.is_nan() || (0.0..f32::INFINITY).contains(&value)).then_some(value)
}

struct Fields<'a> {
    rest: &'a [u8],
    separator: u8,
}

impl Fields<'_> {
    #[inline(always)]
    fn divides(&self, byte: u8) -> bool {
        byte <= b' ' || byte == self.separator
    }

    /// ANGSD's own form, such as `0.333333`, is read eight bytes at once.
    #[inline(always)]
    fn number(&mut self) -> Option<f32> {
        const ONES: u64 = 0x0101_0101_0101_0101;
        if let Some((&[before, ref text @ .., after], _)) = self.rest.split_first_chunk::<10>() {
            let digits = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*b"0.000000");
            let is_usual = (digits | digits.wrapping_add(6 * ONES)) & (0xf0 * ONES) | digits & 0xff00 == 0;
            if is_usual & self.divides(before) & self.divides(after) {
                self.rest = &self.rest[9..];
                let digits = digits & !0xff | (digits & 0xff) << 8;
                let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
                let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
                return Some((fours as u32 * 10_000 + (fours >> 32) as u32) as f32 / 1e6);
            }
        }
        number(self.next()?)
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = &'a [u8];

    /// Without any quotes.
    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = &self.rest[self.rest.iter().position(|&byte| !self.divides(byte))?..];
        let field;
        (field, self.rest) =
            rest.split_at(rest.iter().position(|&byte| self.divides(byte)).unwrap_or(rest.len()));
        Some(field.strip_prefix(b"\"").and_then(|field| field.strip_suffix(b"\"")).unwrap_or(field))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_agrees_with_the_general_one() {
        for text in
            ["0.333333", "1.000000", "9.876543", "0.000001", "0.33333x", "0,250000", "12345678", "1e-06"]
        {
            let line = format!("\t{text}\t0.5\n");
            let mut fields = Fields { rest: line.as_bytes(), separator: b' ' };
            assert_eq!([fields.number(), fields.number()], [number(text.as_bytes()), Some(0.5)]);
        }
    }

    #[test]
    fn a_name_is_what_its_headings_share() {
        assert_eq!(name(&[b"Ind3", b"Ind3.1", b"Ind3.2"]).unwrap(), "Ind3");
        assert_eq!(name(&[b"a_1_AA", b"a_1_Aa", b"a_1_aa"]).unwrap(), "a_1");
    }
}
