//! K as a type. Where it is a constant, the small solvers unroll and their arrays become registers.

use crate::triangle;

pub(crate) trait Size: Copy {
    type Row<T: Copy>: AsRef<[T]> + AsMut<[T]>;
    type Triangle<T: Copy>: AsRef<[T]> + AsMut<[T]>;

    fn k(self) -> usize;
    fn row<T: Copy>(self, value: T) -> Self::Row<T>;
    fn triangle<T: Copy>(self, value: T) -> Self::Triangle<T>;
}

#[derive(Clone, Copy)]
pub(crate) struct Known<const K: usize, const PAIRS: usize>;

impl<const K: usize, const PAIRS: usize> Size for Known<K, PAIRS> {
    type Row<T: Copy> = [T; K];
    type Triangle<T: Copy> = [T; PAIRS];

    #[inline(always)]
    fn k(self) -> usize {
        K
    }

    #[inline(always)]
    fn row<T: Copy>(self, value: T) -> [T; K] {
        [value; K]
    }

    #[inline(always)]
    fn triangle<T: Copy>(self, value: T) -> [T; PAIRS] {
        [value; PAIRS]
    }
}

impl Size for usize {
    type Row<T: Copy> = Vec<T>;
    type Triangle<T: Copy> = Vec<T>;

    #[inline(always)]
    fn k(self) -> usize {
        self
    }

    #[inline(always)]
    fn row<T: Copy>(self, value: T) -> Vec<T> {
        vec![value; self]
    }

    #[inline(always)]
    fn triangle<T: Copy>(self, value: T) -> Vec<T> {
        vec![value; triangle(self)]
    }
}

/// Runs `$body` with `$k` as the [`Size`] `$size`. Only CPUs with vectors of eight or more get the constants,
/// since each costs time to compile.
macro_rules! with_size {
    ($simd:ident: $kind:ty, $k:expr, $size:ident => $body:expr) => {
        crate::size::with_size!(@ [2 3 4 5 6 7 8] $simd: $kind, $k, $size => $body)
    };
    (@ [$($known:literal)*] $simd:ident: $kind:ty, $k:expr, $size:ident => $body:expr) => {
        match $k {
            $($known if const { <$kind>::f32s::LEN >= 8 } => {
                let $size = crate::size::Known::<$known, { crate::triangle($known) }>;
                $simd.vectorize(#[inline(always)] || $body)
            })*
            $size => $simd.vectorize(#[inline(always)] || $body),
        }
    };
}
pub(crate) use with_size;
