// What each row does with its sums. A thread takes one row. The rules are those of the crate admixture.

// A stored Hessian is dropped once some call's probability may have changed by this share.
constexpr float STALE_CHANGE = 0.2f;

__device__ inline float within_bounds(float p) { return fminf(fmaxf(p, BOUND), 1 - BOUND); }

// One row's sums, over all their parts.
struct Totals {
    const double* first;
    Index rows;
    int parts;

    __device__ double operator[](int entry) const {
        double total = 0;
        for (Index part = 0; part < parts; ++part) total += first[(part * WIDTH + entry) * rows];
        return total;
    }
};

// Of one SNP in every `stored_every`, the Hessian and then the row of P at which it was taken are kept.
__device__ inline float* record_of(float* stored, Index snp, int stored_every) {
    return snp % stored_every ? nullptr : stored + snp / stored_every * (TRIANGLE + K);
}

__device__ inline bool is_stale(const float* p, const float* record) {
    bool stale = false;
    EACH(a, 0) {
        const float anchor = record[TRIANGLE + a], change = fabsf(p[a] - anchor);
        stale |= change > STALE_CHANGE * fminf(anchor, 1 - anchor) && change * change * record[corner(a, a)] > STALE_CHANGE * STALE_CHANGE;
    }
    return stale;
}

// Turns each row of P to the rarer allele, because f32 is coarse near 1.
KERNEL orient(const float* p, float* oriented, Byte* flipped, int snps) {
    const Index snp = thread_index();
    if (snp >= snps) return;
    float sum = 0;
    EACH(a, 0) sum += p[snp * K + a];
    const bool is_flipped = flipped[snp] = 2 * sum > K;
    EACH(a, 0) {
        // In f32, 1 - (1 - BOUND) is a little above BOUND.
        const float value = is_flipped ? 1 - p[snp * K + a] : p[snp * K + a];
        oriented[snp * K + a] = value < 1.002f * BOUND ? BOUND : value;
    }
}

// Fills a Queue, and gives a SNP that does not count its old row. A stored Hessian that has gone wrong makes its SNP
// swing, and so is not used again if its last gain was above `outlying_gain`.
KERNEL queue_snps(const float* p, const Byte* snp_weights, const double* gains, float* stored, float* moved, int* lists,
                  unsigned* lengths, int snps, int first_snp, int stored_every, float outlying_gain) {
    const Index snp = thread_index();
    if (snp >= snps) return;
    if (snp_weights && !snp_weights[snp]) {
        EACH(a, 0) moved[snp * K + a] = p[snp * K + a];
        return;
    }
    const float* record = record_of(stored, first_snp + snp, stored_every);
    const int list = record && gains[snp] <= outlying_gain && !is_stale(p + snp * K, record);
    lists[list * snps + atomicAdd(lengths + list, 1u)] = snp;
}

KERNEL snp_step(const double* totals, const int* lists, const unsigned* lengths, const float* p, const Byte* flipped,
                const Byte* snp_weights, const Byte* fixed, const double* alleles, float* oriented, float* moved,
                float* multipliers, double* gains, float* stored, float* scratch, int snps, int parts, int first_snp,
                int stored_every, int mode) {
    const Queue queue{lists, lengths, snps};
    const Index place = thread_index();
    if (!queue.has(place)) return;
    const Index snp = queue.snp(place);
    const Totals sums{totals + place, snps, parts};
    const bool is_fixed = fixed && fixed[snp];
    Program<false> program(scratch, place, snps);
    EACH(a, 0) program.row[a] = oriented[snp * K + a], program.offset[a] = 0;
    if (mode == EM) {
        EACH(a, 0) {
            const double copies = program.row[a] * sums[a], all = copies + (1 - program.row[a]) * sums[K + a];
            if (all > 0) program.row[a] = copies / all;
        }
    } else {
        const bool is_new = queue.needs_hessian(place);
        float* record = record_of(stored, first_snp + snp, stored_every);
        for (int entry = 0; entry < TRIANGLE; ++entry) {
            program.hessian[entry] = is_new ? sums[K + entry] : record[entry];
            if (is_new && record) record[entry] = program.hessian[entry];
        }
        // A frequency that is leaving its bound has its curvature lowered.
        float* scales = program.balance;
        EACH(a, 0) {
            if (is_new && record) record[TRIANGLE + a] = p[snp * K + a];
            program.gradient[a] = sums[a];
            const float outward = program.gradient[a] * (1 - 2 * program.row[a]);
            const float factor = 1 + fmaxf(outward / (float)(2 * alleles[a]), 0);
            // So steep a gradient may come from one carrier that the stored Hessian knows nothing of.
            if (!is_new && factor > 2) program.hessian[corner(a, a)] = fmaxf(program.hessian[corner(a, a)], outward * outward / 4);
            scales[a] = 1 / sqrtf(factor);
        }
        EACH(a, 0) EACH(b, a) program.hessian[corner(a, b)] *= scales[a] * scales[b];
        const float gain = program.solve();
        gains[snp] = is_fixed ? 0 : gain * (snp_weights ? snp_weights[snp] : 1);
        EACH(a, 0) {
            program.row[a] += program.step[a];
            multipliers[snp * K + a] = flipped[snp] ? -program.multipliers[a] : program.multipliers[a];
        }
    }
    EACH(a, 0) {
        const float value = within_bounds(program.row[a]);
        if (!is_fixed) oriented[snp * K + a] = value;
        moved[snp * K + a] = is_fixed ? p[snp * K + a] : fmaxf(flipped[snp] ? 1 - value : value, BOUND);
    }
}

KERNEL gather_samples(const double* totals, const float* sample_weights, double* logliks, float* gradients,
                      float* hessians, int samples, int parts, int mode) {
    const Index sample = thread_index();
    if (sample >= samples) return;
    const Totals sums{totals + sample, samples, parts};
    const double weight = sample_weights[sample];
    logliks[sample] = weight * sums[WIDTH - 1];
    // Newton's gradient is that for p less its mean, like its Hessian.
    double mean = 0;
    if (mode == NEWTON) EACH(a, 0) mean += sums[a] / K;
    if (mode != SCORE) EACH(a, 0) gradients[sample * K + a] = weight * (sums[a] - mean);
    for (int entry = 0; mode == NEWTON && entry < TRIANGLE; ++entry) hessians[sample * TRIANGLE + entry] = weight * sums[K + entry];
}

__device__ inline void put_on_simplex(const float* values, float* row) {
    float total = 0;
    EACH(a, 0) total += values[a];
    EACH(a, 0) row[a] = fmaxf(values[a] / total, BOUND);
}

// With a K x K `shift` S, a row q moves to q + qS + step, and only the step has a price.
KERNEL sample_newton_step(const float* q, const float* gradients, const float* hessians, const Byte* fixed,
                          const float* shift, float* moved, float* multipliers, double* gains, float* scratch, int samples) {
    const Index sample = thread_index();
    if (sample >= samples) return;
    if (fixed && fixed[sample]) {
        EACH(a, 0) moved[sample * K + a] = q[sample * K + a], multipliers[sample * K + a] = 0;
        gains[sample] = 0;
        return;
    }
    Program<true> program(scratch, sample, samples);
    const float *gradient = gradients + sample * K, *hessian = hessians + sample * TRIANGLE;
    // The model is changed off the simplex, so that it is well conditioned.
    float mean = 0, curvature = 3e38f;
    EACH(a, 0) {
        program.row[a] = q[sample * K + a];
        mean += program.row[a] * gradient[a];
        curvature = fminf(curvature, hessian[corner(a, a)] / K);
    }
    EACH(a, 0) {
        program.gradient[a] = gradient[a] - mean;
        program.offset[a] = 0;
        if (shift) EACH(b, 0) program.offset[a] += program.row[b] * shift[b * K + a];
        EACH(b, a) program.hessian[corner(a, b)] = hessian[corner(a, b)] + curvature;
    }
    gains[sample] = program.solve();
    EACH(a, 0) {
        program.row[a] = fmaxf(program.row[a] + program.offset[a] + program.step[a], BOUND);
        multipliers[sample * K + a] = program.multipliers[a];
    }
    put_on_simplex(program.row, moved + sample * K);
}

KERNEL sample_em_step(const float* q, const float* factors, const Byte* fixed, float* moved, int samples) {
    const Index sample = thread_index();
    if (sample >= samples) return;
    const bool is_fixed = fixed && fixed[sample];
    float* row = moved + sample * K;
    // A sample with no calls has factors of 0, and keeps its row.
    EACH(a, 0) row[a] = q[sample * K + a] * (is_fixed ? 1 : fmaxf(factors[sample * K + a], 1e-20f));
    if (!is_fixed) put_on_simplex(row, row);
}
