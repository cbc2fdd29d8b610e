//! `openadmix._core`: the only crate that knows Python. Its stubs are in `python/openadmix/_core.pyi`.

mod arrays;
mod checking;
mod clustering;
mod correcting;
mod decoding;
mod errors;
mod fitting;
mod gpu;
mod layout;
mod packed;
mod regressing;
mod relatives;
mod workers;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const BOUND: f32 = admixture::BOUND;
    #[pymodule_export]
    use crate::checking::{fst, residual_sums};
    #[pymodule_export]
    use crate::clustering::{feature_scores, kmeans};
    #[pymodule_export]
    use crate::correcting::{maximise, regress};
    #[pymodule_export]
    use crate::decoding::{convert_ped, convert_tgeno, convert_variant_calls, with_tabs};
    #[pymodule_export]
    use crate::fitting::{Models, best_shift, extrapolate, rebase, sweep};
    #[pymodule_export]
    use crate::gpu::{Card, CardMark, CardMemory, CardModule, kernel_constants, places_in};
    #[pymodule_export]
    use crate::layout::layout;
    #[pymodule_export]
    use crate::packed::Packed;
    #[pymodule_export]
    use crate::regressing::minimise;
    #[pymodule_export]
    use crate::relatives::{pair_counts, screen_pairs, shared_calls, similar_sketches};
    #[pymodule_export]
    use crate::workers::{Workers, simd_levels};
}
