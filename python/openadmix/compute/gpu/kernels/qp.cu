// One small quadratic program a thread, by the block principal pivoting of admixture/src/qp.rs, which gives the reasons.
//
// It maximises g.d - d'Hd/2 over lower <= d <= upper, and on the simplex also sum(d) = 0.

// A loop over the populations. Unrolling the solver's would only lengthen its compilation.
#define EACH(a, from) ROLLED for (int a = from; a < K; ++a)

// One row's entries of an array in which neighbouring threads have neighbouring addresses.
struct Column {
    float* first;
    Index stride;
    __device__ float& operator[](int entry) const { return first[entry * stride]; }
};

template <bool SIMPLEX>
struct Program {
    Column hessian, factor;
    // The step starts from row + offset.
    float row[K], offset[K], gradient[K];
    // The solution, and the model's gradient after it: zero except where a bound holds it back.
    float step[K], multipliers[K];
    float lower[K], upper[K], inverse_pivot[K], balance[K];
    // -1 at the lower bound, 1 at the upper, and 0 if free.
    int held[K];

    // `scratch` is 2 TRIANGLE x rows.
    __device__ Program(float* scratch, Index index, Index rows)
        : hessian{scratch + index, rows}, factor{scratch + TRIANGLE * rows + index, rows} {}

    // Returns the gain.
    __device__ float solve() {
        set_bounds();
        bool settled = false;
        for (int round = 0; round < MAX_ROUNDS && !settled; ++round) {
            solve_face();
            settled = !exchange_bounds(round < BLOCK_ROUNDS);
        }
        if (!settled) settle_for_less();
        float gain = 0;
        EACH(a, 0) gain += step[a] * (gradient[a] + multipliers[a]);
        return gain / 2;
    }

    __device__ float diagonal(int a) const { return hessian[corner(a, a)] + LEAST_CURVATURE; }

    __device__ void set_bounds() {
        EACH(a, 0) {
            const float reach = MAX_SHRINK / sqrtf(diagonal(a)), guess = gradient[a] / diagonal(a);
            lower[a] = fmaxf(BOUND - row[a], -fmaxf(reach, MAX_SHRINK * row[a])) - offset[a];
            upper[a] = SIMPLEX ? 3e38f : fminf(1 - BOUND - row[a], fmaxf(reach, MAX_SHRINK * (1 - row[a]))) - offset[a];
            held[a] = guess <= lower[a] ? -1 : guess >= upper[a];
            if (SIMPLEX && !(lower[a] > -0.5f * MAX_SHRINK / K)) held[a] = 0;
        }
    }

    __device__ void solve_face() {
        EACH(a, 0) step[a] = held[a] < 0 ? lower[a] : held[a] ? upper[a] : 0;
        update_multipliers();
        factorise();
        substitute(multipliers);
        EACH(a, 0) step[a] += multipliers[a];
        float sum_multiplier = 0;
        if (SIMPLEX) {
            EACH(a, 0) balance[a] = 1;
            substitute(balance);
            float excess = 0, response = 0;
            EACH(a, 0) excess += step[a], response += balance[a];
            sum_multiplier = excess / fmaxf(response, 1e-37f);
            EACH(a, 0) step[a] -= sum_multiplier * balance[a];
        }
        update_multipliers();
        EACH(a, 0) multipliers[a] = held[a] ? multipliers[a] - sum_multiplier : 0;
    }

    __device__ void update_multipliers() {
        EACH(a, 0) {
            float sum = 0;
            EACH(b, 0) sum += hessian[corner(min(a, b), max(a, b))] * step[b];
            multipliers[a] = gradient[a] - sum;
        }
    }

    // H = U'D^-1 U over the free coordinates. A held one drops out through an inverse pivot of zero.
    __device__ void factorise() {
        EACH(a, 0) {
            EACH(b, a) {
                float entry = hessian[corner(a, b)];
                for (int c = 0; c < a; ++c) entry -= factor[corner(c, a)] * inverse_pivot[c] * factor[corner(c, b)];
                factor[corner(a, b)] = entry;
            }
            const float ridge = RIDGE * diagonal(a) + LEAST_CURVATURE;
            inverse_pivot[a] = held[a] ? 0 : 1 / (fmaxf(factor[corner(a, a)], 0) + ridge);
        }
    }

    __device__ void substitute(float* values) const {
        EACH(a, 0) EACH(b, a + 1) values[b] -= factor[corner(a, b)] * values[a] * inverse_pivot[a];
        EACH(back, 0) {
            const int a = K - 1 - back;
            EACH(b, a + 1) values[a] -= factor[corner(a, b)] * values[b];
            values[a] *= inverse_pivot[a];
        }
    }

    __device__ bool exchange_bounds(bool all_at_once) {
        bool changed = false;
        EACH(a, 0) {
            const bool pulls_away = held[a] * multipliers[a] < 0 && multipliers[a] * multipliers[a] > diagonal(a) * LEAST_GAIN;
            const int now = held[a] ? (pulls_away ? 0 : held[a]) : step[a] < lower[a] ? -1 : step[a] > upper[a];
            if (now != held[a] && (all_at_once || !changed)) held[a] = now, changed = true;
        }
        return changed;
    }

    // Makes the step feasible, and goes only as far along it as helps.
    __device__ void settle_for_less() {
        float excess = 0, room = 0, slope = 0, curvature = 0;
        EACH(a, 0) step[a] = fminf(fmaxf(step[a], lower[a]), upper[a]), excess += step[a], room += step[a] - lower[a];
        EACH(a, 0) step[a] -= SIMPLEX ? excess * (step[a] - lower[a]) / room : 0;
        update_multipliers();
        EACH(a, 0) slope += step[a] * gradient[a], curvature += step[a] * (gradient[a] - multipliers[a]);
        const float length = fminf(fmaxf(slope / fmaxf(curvature, 1e-37f), 0), 1);
        EACH(a, 0) multipliers[a] = gradient[a] + (multipliers[a] - gradient[a]) * length, step[a] *= length;
    }
};
