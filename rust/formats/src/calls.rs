//! From a call's alleles to its .bed code, with REF as A2, as PLINK has it.

use crate::Fault;

pub(crate) const MISSING: u8 = 0b01;
pub(crate) const REFERENCE: u8 = 0b11;

/// GATK writes 0/0 where it has no read, and these fields show it.
pub(crate) const READ_FIELDS: [&str; 3] = ["DP", "AD", "PL"];
/// Calls that have one of these were imputed, and need no read.
pub(crate) const IMPUTED_FIELDS: [&str; 2] = ["DS", "HDS"];

/// `is_zero` says whether a call has only zeros in one of [`READ_FIELDS`], or `None` if it has no value there.
#[inline(always)]
pub(crate) fn has_no_read(is_zero: impl Fn(usize) -> Option<bool>) -> bool {
    match is_zero(0) {
        Some(zero) => zero && is_zero(1) != Some(false),
        None => is_zero(1).or_else(|| is_zero(2)) == Some(true),
    }
}

/// Which allele of a record a row counts beside REF. Alleles are numbered from 0 for REF.
#[derive(Clone, Copy)]
pub(crate) struct Counted {
    /// 0 if there is none.
    pub(crate) alternate: u32,
    /// The last that the record lists.
    pub(crate) highest: u32,
}

/// The code of a call from its allele numbers, where `None` is a missing allele.
///
/// A haploid call is stored as a homozygote. One that is half missing, or has a third allele, is missing.
#[inline(always)]
pub(crate) fn encode(alleles: impl Iterator<Item = Option<u32>>, counted: Counted) -> Result<u8, Fault> {
    let (mut ploidy, mut alts, mut complete) = (0, 0, true);
    for allele in alleles {
        ploidy += 1;
        match allele {
            Some(0) => (),
            Some(number) if number == counted.alternate => alts += 1,
            Some(number) if number > counted.highest => {
                return Err(format!("has allele {number}, which the record does not list"));
            }
            _ => complete = false,
        }
    }
    match ploidy {
        3.. if complete => {
            Err(format!("has a call of ploidy {ploidy}. Only haploid and diploid calls can be read"))
        }
        1 | 2 if complete => Ok([REFERENCE, 0b10, 0b00][alts * 2 / ploidy]),
        _ => Ok(MISSING),
    }
}

/// Appends one code a sample as a row of a .bed file. `codes` is filled up with zeros to a multiple of 4.
#[inline(always)]
pub(crate) fn push_row(codes: &[u8], rows: &mut Vec<u8>) {
    rows.extend(codes.as_chunks().0.iter().map(|&four| genotypes::pack_four(four)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_codes_fill_a_byte_from_its_low_end() {
        for byte in 0..=u8::MAX {
            let mut rows = vec![];
            push_row(&[0, 2, 4, 6].map(|shift| byte >> shift & 3), &mut rows);
            assert_eq!(rows, [byte]);
        }
    }
}
