//! K-means on a few dense coordinates, such as principal components.

use fastrand::Rng;
use ndarray::Array2;
use rayon::prelude::*;

const MAX_ROUNDS: usize = 50;

/// The centres and loss of one run for each seed, from a greedy K-means++ start.
pub fn cluster(points: &[f32], width: usize, k: usize, seeds: &[u64]) -> Vec<(Array2<f32>, f64)> {
    // By column, so that the distances from one centre to all points vectorise.
    let columns: Vec<Vec<f32>> =
        (0..width).map(|c| points.iter().skip(c).step_by(width).copied().collect()).collect();
    let points = Points { rows: points, columns };
    seeds.par_iter().map(|&seed| points.refine(points.seed(k, &mut Rng::with_seed(seed)))).collect()
}

struct Points<'a> {
    rows: &'a [f32],
    columns: Vec<Vec<f32>>,
}

fn total(distances: &[f32]) -> f64 {
    distances.iter().map(|&distance| f64::from(distance)).sum()
}

impl Points<'_> {
    fn len(&self) -> usize {
        self.columns[0].len()
    }

    fn row(&self, index: usize) -> &[f32] {
        &self.rows[index * self.columns.len()..][..self.columns.len()]
    }

    fn distances(&self, centre: &[f32]) -> Vec<f32> {
        let mut distances = vec![0.0; self.len()];
        for (column, coordinate) in self.columns.iter().zip(centre) {
            distances.iter_mut().zip(column).for_each(|(sum, value)| *sum += (value - coordinate).powi(2));
        }
        distances
    }

    /// Each centre is the best of a few points, drawn in proportion to their squared distance from the rest.
    fn seed(&self, k: usize, rng: &mut Rng) -> Vec<f32> {
        let mut centres = self.row(rng.u32(..self.len() as u32) as usize).to_vec();
        let mut nearest = self.distances(&centres);
        for _ in 1..k {
            let loss = total(&nearest);
            let candidates = (0..2 + k.ilog2()).map(|_| {
                let mut left = rng.f64() * loss;
                let drawn = nearest.iter().position(|&distance| {
                    left -= f64::from(distance);
                    left < 0.0
                });
                let point = drawn.unwrap_or(0);
                let mut distances = self.distances(self.row(point));
                distances.iter_mut().zip(&nearest).for_each(|(new, old)| *new = new.min(*old));
                (total(&distances), point, distances)
            });
            let (_, point, distances) = candidates.min_by(|a, b| a.0.total_cmp(&b.0)).expect("two or more");
            centres.extend_from_slice(self.row(point));
            nearest = distances;
        }
        centres
    }

    fn refine(&self, mut centres: Vec<f32>) -> (Array2<f32>, f64) {
        let width = self.columns.len();
        let k = centres.len() / width;
        let mut loss = f64::INFINITY;
        for _ in 0..MAX_ROUNDS {
            let (mut labels, mut nearest) = (vec![0; self.len()], vec![f32::INFINITY; self.len()]);
            for (label, centre) in (0u32..).zip(centres.chunks_exact(width)) {
                for ((best, least), distance) in
                    labels.iter_mut().zip(&mut nearest).zip(self.distances(centre))
                {
                    *best = if distance < *least { label } else { *best };
                    *least = least.min(distance);
                }
            }
            let previous = std::mem::replace(&mut loss, total(&nearest));
            if loss >= previous * (1.0 - 1e-4) {
                break;
            }
            let (mut sums, mut sizes) = (vec![0.0; centres.len()], vec![0u32; k]);
            for (index, &label) in labels.iter().enumerate() {
                sizes[label as usize] += 1;
                let sums = sums[label as usize * width..].iter_mut();
                sums.zip(self.row(index)).for_each(|(sum, &value)| *sum += f64::from(value));
            }
            for (index, centre) in
                centres.iter_mut().enumerate().filter(|(index, _)| sizes[index / width] > 0)
            {
                *centre = (sums[index] / f64::from(sizes[index / width])) as f32;
            }
        }
        (Array2::from_shape_vec((k, width), centres).expect("whole rows"), loss)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_separate_groups() {
        let points = [0.0, 0.0, 0.0, 2.0, 10.0, 0.0, 10.0, 2.0, 50.0, 50.0];
        for (centres, loss) in cluster(&points, 2, 3, &[1, 2, 3]) {
            assert_eq!((centres.sum(), loss), (112.0, 4.0));
        }
    }

    #[test]
    fn identical_points_are_no_obstacle() {
        assert_eq!(cluster(&[1.0; 6], 1, 3, &[1])[0].1, 0.0);
    }
}
