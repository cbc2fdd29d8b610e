//! The two factors of a product, whichever way it is made.

use crate::Matrix;

pub struct Product<'a> {
    pub matrix: &'a Matrix,
    /// What 0, 1 and 2 copies of A2 stand for at each SNP. A missing call stands for 0.
    pub coding: &'a [[f32; 3]],
    /// Row-major, with `width` columns.
    pub operand: &'a [f32],
    pub width: usize,
}
