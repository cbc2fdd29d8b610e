// Passes over calls that need no model. A SNP is a row of `words` words, filled up with missing calls.

// The sixteen calls of a row that are at these places, or with none, its own word.
__device__ inline Word pick(const Word* row, const unsigned* places, int word, int samples) {
    if (!places) return row[word];
    Word picked = 0;
    UNROLLED for (int call = 0; call < WORD_CALLS; ++call) {
        const unsigned place = places[min(word * WORD_CALLS + call, samples - 1)];
        picked |= (row[place / WORD_CALLS] >> 2 * (place % WORD_CALLS) & 3) << 2 * call;
    }
    return picked;
}

// Makes a view's rows from those of a larger one. genotypes/src/places.rs describes the arguments.
KERNEL cut_out(const Word* whole, int whole_words, const unsigned* snp_places, const unsigned* sample_places,
               const Word* tape, const unsigned* starts, const unsigned* stored_samples, Word* calls, int snps,
               int samples, int words) {
    const Index at = thread_index(), snp = at / words;
    if (snp >= snps) return;
    const int word = at - snp * words, real_calls = max(0, samples - word * WORD_CALLS);
    Word hidden = real_calls < WORD_CALLS ? ~0u << 2 * real_calls : 0;
    if (tape) hidden |= pick(tape + 2 * starts[snp], stored_samples, word, samples);
    const Word picked = pick(whole + (Index)snp_places[snp] * whole_words, sample_places, word, samples);
    calls[at] = (picked & ~hidden) | (LOW_BITS & hidden);
}

// Adds to SNPs x clusters x 3. `members` has a row of words for each cluster, with the low bit of each member set.
KERNEL count_by_snp(const Word* calls, const Word* members, unsigned* counts, int snps, int words) {
    const Index snp = thread_index();
    if (snp >= snps) return;
    unsigned none = 0, one = 0, two = 0;
    const Part part(words);
    for (int word = part.begin; word < part.end; ++word) {
        const Word low = calls[snp * words + word], high = low >> 1, inside = members[(Index)blockIdx.z * words + word];
        none += __popc(~low & ~high & inside), one += __popc(~low & high & inside), two += __popc(low & high & inside);
    }
    unsigned* own = counts + (snp * gridDim.z + blockIdx.z) * 3;
    atomicAdd(own, none), atomicAdd(own + 1, one), atomicAdd(own + 2, two);
}

// Adds to samples x 3.
KERNEL count_by_sample(const Word* calls, unsigned* counts, int snps, int samples, int words) {
    const Index sample = thread_index();
    if (sample >= samples) return;
    unsigned none = 0, one = 0, two = 0;
    const Part part(snps);
    for (Index snp = part.begin; snp < part.end; ++snp) {
        const Word code = calls[snp * words + sample / WORD_CALLS] >> 2 * (sample % WORD_CALLS) & 3;
        none += code == 0, one += code == 2, two += code == 3;
    }
    atomicAdd(counts + 3 * sample, none), atomicAdd(counts + 3 * sample + 1, one), atomicAdd(counts + 3 * sample + 2, two);
}

// A product takes PRODUCT_COLUMNS columns of its operand at once. A SNP's `coding` has a value for each of the 4 codes.
struct __align__(16) Columns {
    float values[PRODUCT_COLUMNS];
};

// Sums in f32 are added to those in f64 after this many terms.
constexpr int PRODUCT_RUN = 256;

// Leaves this part's sum of term(i) x operand[i].
template <class Term>
__device__ inline void multiply(const float* operand, int length, Term term, double* sums) {
    double total[PRODUCT_COLUMNS] = {};
    const Part part((length + PRODUCT_RUN - 1) / PRODUCT_RUN);
    for (int run = part.begin; run < part.end; ++run) {
        float sum[PRODUCT_COLUMNS] = {};
        for (int index = run * PRODUCT_RUN; index < min(length, (run + 1) * PRODUCT_RUN); ++index) {
            const Columns row = ((const Columns*)operand)[index];
            const float value = term(index);
            UNROLLED for (int column = 0; column < PRODUCT_COLUMNS; ++column) sum[column] += value * row.values[column];
        }
        UNROLLED for (int column = 0; column < PRODUCT_COLUMNS; ++column) total[column] += sum[column];
    }
    UNROLLED for (int column = 0; column < PRODUCT_COLUMNS; ++column) sums[column] = total[column];
}

KERNEL product_by_snp(const Word* calls, const float* coding, const float* operand, double* sums, int snps, int samples,
                      int words) {
    const Index snp = thread_index();
    if (snp >= snps) return;
    const float none = coding[4 * snp], one = coding[4 * snp + 2], two = coding[4 * snp + 3];
    Word codes = 0;
    const auto term = [&](int sample) {
        // Neighbouring threads read other rows, so each word is read only once.
        codes = sample % WORD_CALLS ? codes >> 2 : calls[snp * words + sample / WORD_CALLS];
        return codes & 2 ? (codes & 1 ? two : one) : (codes & 1 ? 0 : none);
    };
    multiply(operand, samples, term, sums + ((Index)blockIdx.y * snps + snp) * PRODUCT_COLUMNS);
}

KERNEL product_by_sample(const Word* calls, const float* coding, const float* operand, double* sums, int snps,
                         int samples, int words) {
    const Index sample = thread_index();
    if (sample >= samples) return;
    const auto term = [=](Index snp) {
        return coding[4 * snp + (calls[snp * words + sample / WORD_CALLS] >> 2 * (sample % WORD_CALLS) & 3)];
    };
    multiply(operand, snps, term, sums + ((Index)blockIdx.y * samples + sample) * PRODUCT_COLUMNS);
}
