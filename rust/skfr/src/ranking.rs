//! How much of the K-means loss each SNP removes when its cluster centres are set free.

use ndarray::{Array1, ArrayView1, ArrayView3, Axis};
use rayon::prelude::*;

/// Σ over clusters of calls × centre², on genotypes standardised as `slope · g + intercept`.
///
/// `counts` is SNPs × clusters × 3, by copies of the allele.
pub fn scores(counts: ArrayView3<u32>, slope: ArrayView1<f64>, intercept: ArrayView1<f64>) -> Array1<f64> {
    let clusters = counts.len_of(Axis(1));
    let counts = counts.as_standard_layout();
    let (counts, _) = counts.as_slice().expect("standard layout").as_chunks::<3>();
    let by_snp = counts.par_chunks(clusters).enumerate().with_min_len(1024).map(|(snp, counts)| {
        let score = |&[none, one, two]: &[u32; 3]| {
            let calls = f64::from(none + one + two);
            let sum = slope[snp] * (f64::from(one) + 2.0 * f64::from(two)) + intercept[snp] * calls;
            sum * sum / calls.max(1.0)
        };
        counts.iter().map(score).sum()
    });
    Array1::from_vec(by_snp.collect())
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn a_fixed_difference_scores_its_whole_variance() {
        let counts = array![[[4, 0, 0], [0, 0, 4], [0, 0, 0]], [[2, 0, 2], [2, 0, 2], [0, 0, 0]]];
        let scores = scores(counts.view(), array![1.0, 1.0].view(), array![-1.0, -1.0].view());
        assert_eq!(scores, array![8.0, 0.0]);
    }
}
