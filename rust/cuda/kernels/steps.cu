// What each row does with its sums. A thread takes one row.

__device__ inline float within_bounds(float p) { return fminf(fmaxf(p, BOUND), 1 - BOUND); }

KERNEL orient(const Pass pass) {
    const int snp = thread_row();
    if (snp >= pass.snps) return;
    const float* p = pass.p + (long long)snp * K;
    float sum = 0;
    EACH(a, 0) sum += p[a];
    const bool flipped = 2 * sum > K;
    pass.flipped[snp] = flipped;
    EACH(a, 0) {
        // In f32, 1 - (1 - BOUND) is a little above BOUND.
        const float value = flipped ? 1 - p[a] : p[a];
        pass.oriented[(long long)snp * K + a] = value < 1.002f * BOUND ? BOUND : value;
    }
}

__device__ inline void set_frequency(const Pass& pass, int snp, int a, float value) {
    if (pass.fixed[snp]) return;
    pass.oriented[(long long)snp * K + a] = value;
    pass.p[(long long)snp * K + a] = fmaxf(pass.flipped[snp] ? 1 - value : value, BOUND);
}

KERNEL snp_newton_step(const Pass pass) {
    const int snp = thread_row();
    if (snp >= pass.snps || !pass.snp_weights[snp]) return;
    Program<false> program(pass, snp, pass.snps);
    const int place = pass.first_snp + snp;
    const bool is_kept = pass.hessians && place % pass.kept_every == 0;
    float* kept = !is_kept ? nullptr : pass.hessians + (long long)(place / pass.kept_every) * TRIANGLE;
    // As in admixture/src/frequencies.rs, a frequency that is leaving its bound has its curvature lowered.
    float* scales = program.balance;
    EACH(a, 0) {
        program.row[a] = pass.oriented[(long long)snp * K + a];
        program.gradient[a] = sum_of_splits(pass, a, snp, pass.snps);
        scales[a] = 1 / sqrtf(1 + fmaxf(program.gradient[a] * (1 - 2 * program.row[a]) / pass.alleles[a], 0));
    }
    EACH(a, 0) EACH(b, a) {
        const float entry = sum_of_splits(pass, K + corner(a, b), snp, pass.snps);
        program.hessian[corner(a, b)] = entry * scales[a] * scales[b];
        if (kept) kept[corner(a, b)] = entry;
    }
    const float gain = program.solve();
    pass.totals[snp] = pass.fixed[snp] ? 0 : pass.snp_weights[snp] * gain;
    EACH(a, 0) {
        set_frequency(pass, snp, a, within_bounds(program.row[a] + program.step[a]));
        pass.pressure[(long long)snp * K + a] = pass.flipped[snp] ? -program.pressure[a] : program.pressure[a];
    }
}

KERNEL snp_em_step(const Pass pass) {
    const int snp = thread_row();
    if (snp >= pass.snps || !pass.snp_weights[snp]) return;
    EACH(a, 0) {
        const float p = pass.oriented[(long long)snp * K + a];
        const double copies = p * sum_of_splits(pass, a, snp, pass.snps);
        const double alleles = copies + (1 - p) * sum_of_splits(pass, K + a, snp, pass.snps);
        if (alleles > 0) set_frequency(pass, snp, a, within_bounds(copies / alleles));
    }
}

KERNEL gather_samples(const Pass pass) {
    const int sample = thread_row();
    if (sample >= pass.samples) return;
    const double weight = pass.sample_weights[sample];
    pass.totals[sample] = weight * sum_of_splits(pass, WIDTH - 1, sample, pass.samples);
    for (int a = 0; pass.mode != SCORE && a < K; ++a) {
        pass.gradients[(long long)sample * K + a] = weight * sum_of_splits(pass, a, sample, pass.samples);
    }
    for (int entry = 0; pass.mode == NEWTON && entry < TRIANGLE; ++entry) {
        pass.hessians[(long long)sample * TRIANGLE + entry] = weight * sum_of_splits(pass, K + entry, sample, pass.samples);
    }
}

// Takes the rows in `q` with their gradients and Hessians, and leaves the best ones in `p`.
KERNEL sample_newton_step(const Pass pass) {
    const int sample = thread_row();
    if (sample >= pass.samples) return;
    Program<true> program(pass, sample, pass.samples);
    const float *gradient = pass.gradients + (long long)sample * K, *hessian = pass.hessians + (long long)sample * TRIANGLE;
    // As in admixture/src/models.rs, the model is changed off the simplex so that it is well conditioned.
    float mean = 0, curvature = 3e38f, total = 0;
    EACH(a, 0) {
        program.row[a] = pass.q[(long long)sample * K + a];
        mean += program.row[a] * gradient[a];
        curvature = fminf(curvature, hessian[corner(a, a)] / K);
    }
    EACH(a, 0) {
        program.gradient[a] = gradient[a] - mean;
        EACH(b, a) program.hessian[corner(a, b)] = hessian[corner(a, b)] + curvature;
    }
    pass.totals[sample] = program.solve();
    EACH(a, 0) total += program.row[a] = fmaxf(program.row[a] + program.step[a], BOUND);
    EACH(a, 0) pass.p[(long long)sample * K + a] = fmaxf(program.row[a] / total, BOUND);
}
