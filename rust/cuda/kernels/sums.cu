// The sums over calls. A thread owns a row of P or of Q and keeps its sums in registers, while the rows of the
// other matrix pass through shared memory a tile at a time. Nothing is added across threads, so no result depends
// on their timing.

// Up to 16 populations, a thread has room for a whole Hessian. Beyond, each block takes one square of it.
constexpr int STRIPS = (K + STRIP - 1) / STRIP;
constexpr int PADDED = (STRIPS * STRIP + 3) / 4 * 4;
constexpr int TILE_WORDS = TILE / WORD_CALLS;
constexpr int BLOCK_WORDS = THREADS / WORD_CALLS;
// f32 sums are added to the f64 ones after this many tiles.
constexpr int FLUSH_TILES = 1024 / TILE;
// More calls in flight hide latency, but need registers.
constexpr int UNROLLED = K <= 8 ? 4 : 1;

struct __align__(16) Tile {
    float others[TILE][PADDED];
    // What the residuals multiply. For Q's Newton step it is p less its mean, which keeps f32 Hessians sound.
    float operands[TILE][PADDED];
    float weights[TILE];
    unsigned codes[TILE][BLOCK_WORDS];
    // Between a row's sums. Read from here, it stops the compiler from keeping the address of each in a register.
    int stride;
};

__device__ inline unsigned flip(unsigned codes, bool flipped) { return flipped ? codes ^ (~codes & LOW_BITS) << 1 : codes; }

template <bool BY_SNP, Mode MODE>
__device__ inline void load_tile(const Pass& pass, int first, Tile& tile) {
    const int count = BY_SNP ? pass.samples : pass.snps;
    if (threadIdx.x == 0) tile.stride = BY_SNP ? pass.snps : pass.samples;
    for (int place = threadIdx.x; place < TILE; place += THREADS) {
        const int other = min(first + place, count - 1);
        const float* row = (BY_SNP ? pass.q : pass.oriented) + (long long)other * K;
        float mean = 0;
        for (int a = 0; !BY_SNP && MODE == NEWTON && a < K; ++a) mean += row[a] / K;
        for (int a = 0; a < PADDED; ++a) {
            tile.others[place][a] = a < K ? row[a] : 0;
            tile.operands[place][a] = a < K ? row[a] - mean : 0;
        }
        tile.weights[place] = first + place >= count ? 0 : BY_SNP ? pass.sample_weights[other] : pass.snp_weights[other];
    }
    for (int index = threadIdx.x; !BY_SNP && index < TILE * BLOCK_WORDS; index += THREADS) {
        const int snp = first + index / BLOCK_WORDS, word = blockIdx.x * BLOCK_WORDS + index % BLOCK_WORDS;
        const bool inside = snp < count && word < pass.words;
        tile.codes[index / BLOCK_WORDS][index % BLOCK_WORDS] =
            inside ? flip(pass.calls[(long long)snp * pass.words + word], pass.flipped[snp]) : ~0u;
    }
}

template <bool BY_SNP, Mode MODE>
struct Sums {
    // For EM, the Hessian's first row holds a SNP's sums for the other allele.
    float gradient[STRIP], hessian[STRIP][STRIP];
    // The likelihood is mantissa x 2^exponent, which takes no logarithm for each call.
    float mantissa;
    int exponent;
    // The populations at which this block's square starts.
    int top, left;

    __device__ inline void clear() {
#pragma unroll
        for (int a = 0; a < STRIP; ++a) {
            gradient[a] = 0;
#pragma unroll
            for (int b = 0; b < STRIP; ++b) hessian[a][b] = 0;
        }
        exponent = 0;
    }

    __device__ inline void add(const float (&own)[K], const Tile& tile, int place, unsigned code) {
        float h = 0;
#pragma unroll
        for (int a = 0; a < K; ++a) h += own[a] * tile.others[place][a];
        // Each allele's probability is h or 1 - h, with a sign, so that the residual is 1/first + 1/second.
        const float first = code < 1 ? h - 1 : h, second = code < 2 ? h - 1 : h;
        const float weight = code == MISSING ? 0 : tile.weights[place];
        const float product = code == MISSING ? 1 : first * second;
        for (float times = tile.weights[place]; !BY_SNP && times > 0; --times) {
            const int bits = __float_as_int(mantissa * fabsf(product));
            exponent += (bits >> 23) - 127;
            mantissa = __int_as_float((bits & 0x7fffff) | 0x3f800000);
        }
        const float *rows = tile.operands[place] + top, *columns = tile.operands[place] + left;
        if (MODE == NEWTON) {
            const float inverse = __fdividef(1, product), residual = (first + second) * inverse;
            const float slope = weight * residual, curvature = weight * (residual * residual - 2 * inverse);
#pragma unroll
            for (int a = 0; a < STRIP; ++a) {
                gradient[a] += slope * rows[a];
                const float scaled = curvature * rows[a];
#pragma unroll
                for (int b = STRIPS == 1 ? a : 0; b < STRIP; ++b) hessian[a][b] += scaled * columns[b];
            }
        } else if (MODE == EM) {
            const float counted = __fdividef(weight * code, h), other = __fdividef(weight * (2.0f - code), 1 - h);
#pragma unroll
            for (int a = 0; a < STRIP; ++a) {
                gradient[a] += counted * rows[a] + (BY_SNP ? 0 : other * (1 - rows[a]));
                if (BY_SNP) hessian[0][a] += other * rows[a];
            }
        }
    }

    __device__ inline void flush(double* sums, long long stride) {
#pragma unroll
        for (int a = 0; a < STRIP; ++a) {
            if (MODE == SCORE || top + a >= K) continue;
            if (top == left) sums[(top + a) * stride] += gradient[a];
            if (MODE == EM && BY_SNP) sums[(K + top + a) * stride] += hessian[0][a];
#pragma unroll
            for (int b = STRIPS == 1 ? a : 0; b < STRIP; ++b) {
                if (MODE == NEWTON && top + a <= left + b && left + b < K) sums[(K + corner(top + a, left + b)) * stride] += hessian[a][b];
            }
        }
        if (!BY_SNP && blockIdx.z == 0) sums[(WIDTH - 1) * stride] += exponent * 0.6931471805599453;
        clear();
    }
};

// blockIdx.y splits the other matrix's tiles, and blockIdx.z is the square of the Hessian.
template <bool BY_SNP, Mode MODE>
__device__ inline void sum_calls(const Pass& pass) {
    __shared__ Tile tile;
    const int rows = BY_SNP ? pass.snps : pass.samples, row = min(thread_row(), rows - 1);
    const bool is_real = thread_row() < rows && (!BY_SNP || pass.snp_weights[row]);
    float own[K];
#pragma unroll
    for (int a = 0; a < K; ++a) own[a] = (BY_SNP ? pass.oriented : pass.q)[(long long)row * K + a];
    const bool flipped = BY_SNP && pass.flipped[row];
    double* out = pass.sums + (long long)blockIdx.y * WIDTH * rows + row;

    Sums<BY_SNP, MODE> sums;
    sums.clear();
    sums.mantissa = 1;
    int top = 0, left = STRIPS == 1 ? 0 : blockIdx.z;
    while (MODE == NEWTON && left >= STRIPS) left -= STRIPS - ++top;
    sums.top = (MODE == NEWTON ? top : left) * STRIP;
    sums.left = left * STRIP;

    const int tiles = ((BY_SNP ? pass.samples : pass.snps) + TILE - 1) / TILE;
    const int begin = (long long)tiles * blockIdx.y / pass.splits, end = (long long)tiles * (blockIdx.y + 1) / pass.splits;
    for (int index = begin; index < end; ++index) {
        __syncthreads();
        load_tile<BY_SNP, MODE>(pass, index * TILE, tile);
        __syncthreads();
        if (!is_real) continue;
        if (BY_SNP) {
            const int words = min(TILE_WORDS, pass.words - index * TILE_WORDS);
            const unsigned* calls = pass.calls + (long long)row * pass.words + index * TILE_WORDS;
            for (int word = 0; word < words; ++word) {
                unsigned codes = flip(calls[word], flipped);
#pragma unroll(UNROLLED)
                for (int call = 0; call < WORD_CALLS; ++call, codes >>= 2) sums.add(own, tile, word * WORD_CALLS + call, codes & 3);
            }
        } else {
#pragma unroll(UNROLLED)
            for (int place = 0; place < TILE; ++place) {
                const unsigned code = tile.codes[place][threadIdx.x / WORD_CALLS] >> 2 * (threadIdx.x % WORD_CALLS) & 3;
                if (tile.weights[place] > 0) sums.add(own, tile, place, code);
            }
        }
        if ((index - begin + 1) % FLUSH_TILES == 0 || index + 1 == end) sums.flush(out, tile.stride);
    }
    if (!BY_SNP && is_real && blockIdx.z == 0) out[(long long)(WIDTH - 1) * rows] += log((double)sums.mantissa);
}

KERNEL snp_newton_sums(const Pass pass) { sum_calls<true, NEWTON>(pass); }
KERNEL snp_em_sums(const Pass pass) { sum_calls<true, EM>(pass); }
KERNEL sample_newton_sums(const Pass pass) { sum_calls<false, NEWTON>(pass); }
KERNEL sample_em_sums(const Pass pass) { sum_calls<false, EM>(pass); }
KERNEL sample_score_sums(const Pass pass) { sum_calls<false, SCORE>(pass); }
