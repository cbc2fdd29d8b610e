//! Prints one core's peak rate of f32 fused multiply-adds, in billions a second.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::{Level, dispatch, prelude::*};

/// Enough independent sums to hide the latency, and few enough to stay in registers.
const SUMS: usize = 12;
const ROUNDS: usize = 200_000_000;

#[inline(always)]
fn rate<S: Simd>(simd: S) -> f64 {
    let factor = black_box(S::f32s::splat(simd, 0.5));
    let mut sums = black_box([factor; SUMS]);
    let started = Instant::now();
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, factor);
        }
    }
    for sum in sums {
        black_box(sum);
    }
    (ROUNDS * SUMS * S::f32s::LEN) as f64 / started.elapsed().as_secs_f64() / 1e9
}

fn main() {
    println!("{:.1}", dispatch!(Level::new(), simd => rate(simd)));
}
