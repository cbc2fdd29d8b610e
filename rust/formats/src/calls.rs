//! From a call's alleles to its .bed code, with REF as A2, as PLINK has it.

use crate::Fault;

pub(crate) const MISSING: u8 = 0b01;

/// The code of a call from its allele numbers, where `None` is a missing allele and 0 is REF.
///
/// A haploid call is stored as a homozygote, and a half-missing one as missing.
#[inline(always)]
pub(crate) fn encode(alleles: impl Iterator<Item = Option<u32>>, has_alt: bool) -> Result<u8, Fault> {
    let (mut ploidy, mut alts, mut complete) = (0, 0, true);
    for allele in alleles {
        ploidy += 1;
        match allele {
            None => complete = false,
            Some(number) if number <= u32::from(has_alt) => alts += number,
            Some(number) => return Err(format!("has allele {number}, which the record does not list")),
        }
    }
    match ploidy {
        3.. if complete => {
            Err(format!("has a call of ploidy {ploidy}. Only haploid and diploid calls can be read"))
        }
        1 | 2 if complete => Ok([0b11, 0b10, 0b00][(alts * 2 / ploidy) as usize]),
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
