// A sweep's sums over calls. A thread owns a row of P or of Q and keeps its sums in registers, while the rows of the
// other matrix pass through shared memory a tile at a time. The grid's second side splits those tiles.

constexpr int TRIANGLE = K * (K + 1) / 2;
// Sums for one row: its gradient, its Hessian, and for a sample its log-likelihood. Arrays of them are
// parts x WIDTH x rows.
constexpr int WIDTH = K + TRIANGLE + 1;
// A thread has room for a square of a Hessian with the side STRIP. The grid's third side chooses the square.
constexpr int STRIPS = (K + STRIP - 1) / STRIP;
constexpr int PADDED = (STRIPS * STRIP + 3) / 4 * 4;
constexpr int TILE_WORDS = TILE / WORD_CALLS;
constexpr int BLOCK_WORDS = THREADS / WORD_CALLS;
// Sums in f32 are added to those in f64 after this many tiles.
constexpr int FLUSH_TILES = 1024 / TILE;
// Calls in flight at once. More hide latency, but each holds K registers.
constexpr int GROUP = K <= 10 ? 4 : K <= 13 ? 2 : 1;
// As in admixture: a call is surprising if its residual times the range of its SNP's frequencies is above this.
constexpr float SURPRISE = 6;

// The first three are those of sweep.py. GRADIENT is NEWTON without the Hessian.
enum Mode { SCORE, NEWTON, EM, GRADIENT };

// Where the entry (a, b) of an upper triangle lies, for a <= b.
__device__ inline int corner(int a, int b) { return a * K - a * (a - 1) / 2 + b - a; }

// Exchanges the two homozygotes.
__device__ inline Word flip(Word codes, bool flipped) { return flipped ? codes ^ (~(codes ^ codes >> 1) & LOW_BITS) * 3 : codes; }

// The SNPs of a chunk that count. Those that need a new Hessian come first, so that few warps have both kinds.
struct Queue {
    // Two lists with room for `snps` each, and their lengths.
    const int* lists;
    const unsigned* lengths;
    int snps;

    __device__ bool has(Index place) const { return place < lengths[0] + lengths[1]; }
    __device__ bool needs_hessian(Index place) const { return place < lengths[0]; }
    __device__ int snp(Index place) const { return lists[needs_hessian(place) ? place : snps + place - lengths[0]]; }
};

struct Call {
    float h, product, inverse, residual;
    bool low, high, is_called;

    __device__ Call() {}

    __device__ Call(const float (&own)[K], const float* other, bool low, bool high)
        : h(own[0] * other[0]), low(low), high(high), is_called(high || !low) {
        UNROLLED for (int a = 1; a < K; ++a) h += own[a] * other[a];
        // Each allele's probability is h or 1 - h, with a sign, so that the residual is 1/first + 1/second.
        const float first = low ? h : h - 1, second = high ? h : h - 1;
        product = first * second;
        inverse = is_called ? __fdividef(1, product) : 0;
        residual = (first + second) * inverse;
    }

    __device__ float curvature() const { return residual * residual - 2 * inverse; }
    // For EM: the copies of each allele over its probability.
    __device__ float counted_share() const { return __fdividef(high ? (low ? 2 : 1) : 0, h); }
    __device__ float other_share() const { return __fdividef(low ? 0 : high ? 1 : 2, 1 - h); }
};

// Where a block's sums go. Read from shared memory, it stops the compiler from keeping each address in a register.
struct Layout {
    int stride, top, left;
};

struct Sums {
    // For EM, the Hessian's first row holds a SNP's sums for the other allele.
    float gradient[STRIP], hessian[STRIP][STRIP];
    // The populations at which this block's square starts.
    int top, left;

    __device__ Sums(int mode) : gradient{}, hessian{} {
        int row = 0, column = STRIPS == 1 ? 0 : blockIdx.z;
        while (mode == NEWTON && column >= STRIPS) column -= STRIPS - ++row;
        top = (mode == NEWTON ? row : column) * STRIP, left = column * STRIP;
    }

    __device__ void add_gradient(const float* other, float slope) {
        UNROLLED for (int a = 0; a < STRIP; ++a) gradient[a] += slope * other[top + a];
    }

    __device__ void add_hessian(const float* other, float centre, float curvature) {
        UNROLLED for (int a = 0; a < STRIP; ++a) {
            const float scaled = curvature * (other[top + a] - centre);
            UNROLLED for (int b = STRIPS == 1 ? a : 0; b < STRIP; ++b) hessian[a][b] += scaled * (other[left + b] - centre);
        }
    }

    __device__ void flush(int mode, double* sums, const Layout& layout) {
        const Index stride = layout.stride;
        const int top = STRIPS == 1 ? 0 : layout.top, left = STRIPS == 1 ? 0 : layout.left;
        UNROLLED for (int a = 0; a < STRIP; ++a) {
            if (top == left && top + a < K) sums[(top + a) * stride] += gradient[a];
            if (mode == EM && top + a < K) sums[(K + top + a) * stride] += hessian[0][a], hessian[0][a] = 0;
            gradient[a] = 0;
        }
        if (mode != NEWTON) return;
        UNROLLED for (int a = 0; a < STRIP; ++a) {
            double* row = sums + (K + corner(top + a, left)) * stride;
            UNROLLED for (int b = STRIPS == 1 ? a : 0; b < STRIP; ++b) {
                if (top + a <= left + b && left + b < K) row[b * stride] += hessian[a][b];
                hessian[a][b] = 0;
            }
        }
    }
};

struct __align__(16) Tile {
    float rows[TILE][PADDED], weights[TILE];
    // The rest is for a tile of SNPs. Q's Hessians take p less its mean, which keeps them sound in f32.
    float means[TILE];
    // The residual above which a call is surprising. It is negative if the SNP's ordinary calls are wanted too.
    float surprises[TILE];
    Word codes[BLOCK_WORDS][TILE];
    Layout layout;

    __device__ void set_row(int place, const float* row) {
        UNROLLED for (int a = 0; a < PADDED; ++a) rows[place][a] = a < K ? row[a] : 0;
    }
};

__device__ inline bool ends_a_run(int tile, const Part& part) {
    return (tile - part.begin + 1) % FLUSH_TILES == 0 || tile + 1 == part.end;
}

template <Mode MODE>
__device__ inline void add_samples(Sums& sums, const float (&p)[K], const Tile& tile, const Word* calls, int words, bool flipped) {
    constexpr int STEP = MODE == EM ? 1 : GROUP;
    // This is 1. The compiler tests a bit in one instruction if it cannot know the mask, and else in three.
    const Word low_bit = tile.layout.stride > 0;
    Word next = calls[0];
    ROLLED for (int word = 0; word < words; ++word) {
        Word codes = flip(next, flipped);
        if (word + 1 < words) next = calls[word + 1];
        ROLLED for (int first = word * WORD_CALLS; first < (word + 1) * WORD_CALLS; first += STEP, codes >>= 2 * STEP) {
            UNROLLED for (int index = 0; index < STEP; ++index) {
                const float *q = tile.rows[first + index], weight = tile.weights[first + index];
                const Call call(p, q, codes & low_bit << 2 * index, codes & low_bit << (2 * index + 1));
                sums.add_gradient(q, weight * (MODE == EM ? call.counted_share() : call.residual));
                if (MODE == NEWTON) sums.add_hessian(q, 0, weight * call.curvature());
                if (MODE != EM) continue;
                const float other = weight * call.other_share();
                UNROLLED for (int a = 0; a < STRIP; ++a) sums.hessian[0][a] += other * q[sums.top + a];
            }
        }
    }
}

// `oriented` is P for the rarer allele. The sums are in the order of the queue.
KERNEL snp_sums(const Word* calls, const float* q, const float* sample_weights, const float* oriented, const Byte* flipped,
                const int* lists, const unsigned* lengths, double* totals, int snps, int samples, int words, int mode) {
    __shared__ Tile tile;
    const Queue queue{lists, lengths, snps};
    const Index place = thread_index(), first_place = place - threadIdx.x;
    Sums sums(mode);
    if (!queue.has(first_place) || (sums.top != sums.left && !queue.needs_hessian(first_place))) return;
    const bool is_real = queue.has(place);
    const Index snp = queue.snp(is_real ? place : first_place);
    if (mode == NEWTON && !queue.needs_hessian(place)) mode = GRADIENT;
    float p[K];
    UNROLLED for (int a = 0; a < K; ++a) p[a] = oriented[snp * K + a];
    const bool is_flipped = flipped[snp];
    if (threadIdx.x == 0) tile.layout = {snps, sums.top, sums.left};

    const Part part((samples + TILE - 1) / TILE);
    for (int index = part.begin; index < part.end; ++index) {
        __syncthreads();
        if (threadIdx.x < TILE) {
            const Index sample = min(index * TILE + (int)threadIdx.x, samples - 1);
            tile.set_row(threadIdx.x, q + sample * K);
            tile.weights[threadIdx.x] = sample_weights[sample];
        }
        __syncthreads();
        if (!is_real) continue;
        const Word* own = calls + snp * words + index * TILE_WORDS;
        const int own_words = min(TILE_WORDS, words - index * TILE_WORDS);
        if (mode == GRADIENT) add_samples<GRADIENT>(sums, p, tile, own, own_words, is_flipped);
        if (mode == NEWTON) add_samples<NEWTON>(sums, p, tile, own, own_words, is_flipped);
        if (mode == EM) add_samples<EM>(sums, p, tile, own, own_words, is_flipped);
        if (ends_a_run(index, part)) sums.flush(mode, totals + (Index)blockIdx.y * WIDTH * snps + place, tile.layout);
    }
}

// mantissa x 2^exponent, which takes no logarithm for each call.
struct Likelihood {
    // A mantissa this large can take four calls of probability 1e-10.
    static constexpr int SCALE = 63;
    float mantissa = 1ull << SCALE;
    int exponent = 0;

    __device__ void multiply(const Call& call) { mantissa *= call.is_called ? fabsf(call.product) : 1; }

    __device__ void normalise() {
        const int bits = __float_as_int(mantissa);
        exponent += (bits >> 23) - (127 + SCALE);
        mantissa = __int_as_float((bits & 0x7fffff) | (127 + SCALE) << 23);
    }

    __device__ double logarithm() const { return exponent * 0.6931471805599453 + log((double)(mantissa / (1ull << SCALE))); }
};

template <Mode MODE>
__device__ inline void add_snps(Sums& sums, Likelihood& likelihood, const float (&q)[K], const Tile& tile, int snps,
                                bool has_weights, float thinning) {
    constexpr int STEP = MODE == EM ? 1 : GROUP;
    const Word low_bit = 1u << 2 * (threadIdx.x % WORD_CALLS), high_bit = 2 * low_bit;
    ROLLED for (int first = 0; first < snps; first += STEP) {
        Call calls[STEP];
        bool adds_to_hessian = false;
        UNROLLED for (int index = 0; index < STEP; ++index) {
            const float *p = tile.rows[first + index], weight = tile.weights[first + index];
            const Word codes = tile.codes[threadIdx.x / WORD_CALLS][first + index];
            const Call& call = calls[index] = Call(q, p, codes & low_bit, codes & high_bit);
            likelihood.multiply(call);
            if (MODE == NEWTON) sums.add_gradient(p, weight * call.residual);
            if (MODE == NEWTON) adds_to_hessian |= fabsf(call.residual) > tile.surprises[first + index];
            if (MODE != EM) continue;
            const float counted = weight * call.counted_share(), other = weight * call.other_share();
            UNROLLED for (int a = 0; a < STRIP; ++a) sums.gradient[a] += counted * p[sums.top + a] + other * (1 - p[sums.top + a]);
        }
        likelihood.normalise();
        if (!adds_to_hessian && !has_weights) continue;
        UNROLLED for (int index = 0; index < STEP; ++index) {
            const int place = first + index;
            const float size = fabsf(calls[index].residual), surprise = tile.surprises[place], weight = tile.weights[place];
            ROLLED for (float times = weight; times > 1; --times) likelihood.multiply(calls[index]), likelihood.normalise();
            if (MODE != NEWTON || !(size > surprise)) continue;
            const float stands_for = size > fabsf(surprise) ? 1 : thinning;
            sums.add_hessian(tile.rows[place], tile.means[place], stands_for * weight * calls[index].curvature());
        }
    }
}

// As in admixture, a Hessian takes every surprising call, and the ordinary ones of one SNP in `thinning`.
KERNEL sample_sums(const Word* calls, const float* q, const Byte* snp_weights, const float* oriented, const Byte* flipped,
                   double* totals, int snps, int samples, int words, int mode, int thinning, int phase) {
    __shared__ Tile tile;
    const Index sample = thread_index();
    const bool is_real = sample < samples;
    float own[K];
    UNROLLED for (int a = 0; a < K; ++a) own[a] = q[(is_real ? sample : 0) * K + a];
    Sums sums(mode);
    Likelihood likelihood;
    totals += (Index)blockIdx.y * WIDTH * samples + (is_real ? sample : 0);
    if (threadIdx.x == 0) tile.layout = {samples, sums.top, sums.left};

    const Part part((snps + TILE - 1) / TILE);
    for (int index = part.begin; index < part.end; ++index) {
        __syncthreads();
        if (const int place = threadIdx.x; place < TILE) {
            const int snp = min(index * TILE + place, snps - 1);
            const float* p = oriented + (Index)snp * K;
            const int weight = index * TILE + place >= snps ? 0 : snp_weights ? snp_weights[snp] : 1;
            float sum = 0, least = 1, most = 0;
            UNROLLED for (int a = 0; a < K; ++a) sum += p[a], least = fminf(least, p[a]), most = fmaxf(most, p[a]);
            tile.set_row(place, p);
            tile.weights[place] = weight, tile.means[place] = sum / K;
            tile.surprises[place] = __fdividef(weight && (snp + phase) % thinning == 0 ? -SURPRISE : SURPRISE, most - least + BOUND);
            UNROLLED for (int word = 0; word < BLOCK_WORDS; ++word) {
                const int at = blockIdx.x * BLOCK_WORDS + word;
                tile.codes[word][place] = weight && at < words ? flip(calls[(Index)snp * words + at], flipped[snp]) : LOW_BITS;
            }
        }
        __syncthreads();
        if (!is_real) continue;
        const int count = min(TILE, snps - index * TILE);
        if (mode == NEWTON) add_snps<NEWTON>(sums, likelihood, own, tile, count, snp_weights, thinning);
        if (mode == SCORE) add_snps<SCORE>(sums, likelihood, own, tile, count, snp_weights, thinning);
        if (mode == EM) add_snps<EM>(sums, likelihood, own, tile, count, snp_weights, thinning);
        if (!ends_a_run(index, part)) continue;
        if (mode != SCORE) sums.flush(mode == EM ? GRADIENT : mode, totals, tile.layout);
        if (blockIdx.z == 0) totals[(Index)(WIDTH - 1) * samples] += likelihood.logarithm();
        likelihood = {};
    }
}
