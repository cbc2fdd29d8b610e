// What all kernels share. K and the constants in capitals come from the host, as definitions.
//
// Every kernel takes one Pass, and synchronises only through __syncthreads, so the same source also runs on a CPU.

constexpr int TRIANGLE = K * (K + 1) / 2;
// Sums for one row: its gradient, its Hessian, and for a sample its log-likelihood.
constexpr int WIDTH = K + TRIANGLE + 1;
// Two bits a call: 0, 1 or 2 copies, or this.
constexpr unsigned MISSING = 3;
constexpr unsigned LOW_BITS = 0x55555555u;
constexpr int WORD_CALLS = 16;

enum Mode { SCORE, NEWTON, EM };

// The same as `Pass` in src/pass.rs. Arrays with a row for each SNP start at the first SNP of the chunk.
struct Pass {
    const unsigned* calls;
    const float* q;
    // Half of each sample's ploidy.
    const float* sample_weights;
    // How many of a SNP's alleles come from each population.
    const float* alleles;
    const unsigned char* snp_weights;
    const unsigned char* fixed;
    float* p;
    float* pressure;
    // P for the rarer allele, because f32 is coarse near 1.
    float* oriented;
    unsigned char* flipped;
    // Splits x WIDTH x rows.
    double* sums;
    // 2 TRIANGLE x rows, for the Hessians and their factors.
    float* scratch;
    float* gradients;
    float* hessians;
    // Each row's gain, or its log-likelihood.
    double* totals;
    int samples, snps, words, splits, mode;
    // The Hessian of every `kept_every`-th SNP is kept. The chunk starts at the SNP `first_snp`.
    int first_snp, kept_every;
};

// Where the entry (a, b) of an upper triangle lies, for a <= b.
__device__ inline int corner(int a, int b) { return a * K - a * (a - 1) / 2 + b - a; }

__device__ inline int thread_row() { return blockIdx.x * THREADS + threadIdx.x; }

// One row's entries of an array in which neighbouring threads have neighbouring addresses.
struct Column {
    float* first;
    long long stride;
    __device__ float& operator[](int entry) const { return first[entry * stride]; }
};

__device__ inline double sum_of_splits(const Pass& pass, int entry, int row, int rows) {
    double total = 0;
    for (int split = 0; split < pass.splits; ++split) total += pass.sums[((long long)split * WIDTH + entry) * rows + row];
    return total;
}

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 1)
// A loop over the populations. Unrolling the solver's would only lengthen its compilation.
#define EACH(a, from) _Pragma("unroll 1") for (int a = from; a < K; ++a)
