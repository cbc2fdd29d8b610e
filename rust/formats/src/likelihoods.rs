//! The likelihoods of a VCF or BCF record.

use genotypes::likelihoods::{EMPTY, word};

use crate::calls::Counted;

/// The fields that hold likelihoods, the more exact first, and what turns their values into natural logarithms.
pub(crate) const FIELDS: [(&str, f32); 2] =
    [("GL", std::f32::consts::LN_10), ("PL", -0.1 * std::f32::consts::LN_10)];

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Calls,
    Likelihoods,
    /// The likelihoods if the calls are in doubt or absent.
    Either,
}

/// The word of one sample's list of logarithms, or `None` if that is no whole list for these alleles.
///
/// VCF 4.3, section 1.6.2: the genotype j/k with j ≤ k is at k(k + 1)/2 + j. A haploid has a value for each allele.
#[inline(always)]
pub(crate) fn from_logarithms(list: impl Iterator<Item = Option<f32>>, counted: Counted) -> Option<u32> {
    let (allele, alleles) = (counted.alternate.max(1) as usize, counted.highest as usize + 1);
    let mixed = allele * (allele + 1) / 2;
    let (places, mut found) = ([mixed + allele, mixed, 0, allele], [0.0; 4]);
    let (mut count, mut most) = (0, f32::NEG_INFINITY);
    for value in list {
        let value = value.filter(|value| *value < f32::INFINITY)?;
        for (found, place) in found.iter_mut().zip(places) {
            *found = if place == count { value } else { *found };
        }
        (count, most) = (count + 1, most.max(value));
    }
    let [alternate, both, reference, haploid] = found.map(|value| value - most);
    let triple = match count {
        _ if allele >= alleles => return None,
        _ if count == alleles * (alleles + 1) / 2 => [alternate.exp(), both.exp(), reference.exp()],
        // These make the likelihood linear in the frequency, as that of one allele is.
        _ if count == alleles => [haploid.exp(), haploid.exp().midpoint(reference.exp()), reference.exp()],
        _ => return None,
    };
    // The reads show a third allele, if the likeliest genotype is none of these.
    Some(if triple.contains(&1.0) { word(triple) } else { EMPTY })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_by_its_alleles() {
        let read = |list: &[f32], alternate, highest| {
            from_logarithms(list.iter().map(|value| Some(value.ln())), Counted { alternate, highest })
        };
        assert_eq!(read(&[1.0, 0.5, 0.0], 1, 1), Some(word([0.0, 0.5, 1.0])));
        assert_eq!(read(&[1.0, 0.0], 1, 1), Some(word([0.0, 0.5, 1.0])));
        assert_eq!(read(&[0.5, 0.1, 0.1, 1.0, 0.1, 0.0], 2, 2), Some(word([0.0, 1.0, 0.5])));
        assert_eq!(read(&[0.5, 0.1, 0.1, 1.0, 0.1, 0.0], 1, 2), Some(EMPTY));
        assert_eq!(read(&[1.0, 0.5, 0.5, 0.0], 1, 1), None);
    }
}
