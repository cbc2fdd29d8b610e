// Moves and sums of whole arrays of rows, for any K.

// As in admixture/src/moves.rs, a long move stops short of the bounds.
__device__ inline float limited(float from, float to) {
    return fminf(fmaxf(to, fmaxf(from - MAX_SHRINK * from, BOUND)), fminf(from + MAX_SHRINK * (1 - from), 1 - BOUND));
}

KERNEL extrapolate(const float* rows, const float* previous, const Byte* fixed, float* moved, int count, int k,
                   float factor, bool simplex) {
    const Index row = thread_index();
    if (row >= count) return;
    const bool is_fixed = fixed && fixed[row];
    const auto target = [=](Index at) { return limited(rows[at], rows[at] + factor * (rows[at] - previous[at])); };
    float total = simplex ? 0 : 1;
    ROLLED for (Index at = row * k; simplex && at < (row + 1) * k; ++at) total += target(at);
    ROLLED for (Index at = row * k; at < (row + 1) * k; ++at) moved[at] = is_fixed ? rows[at] : fmaxf(target(at) / total, BOUND);
}

// A thread takes one entry of P x basis. A frequency under multipliers stays at its bound.
KERNEL rebase(const float* p, const float* multipliers, const float* basis, float* moved, int count, int k) {
    const Index at = thread_index(), row = at / k;
    if (row >= count) return;
    float target = 0;
    ROLLED for (int a = 0; a < k; ++a) target += p[row * k + a] * basis[a * k + (at - row * k)];
    moved[at] = multipliers[at] == 0 ? limited(p[at], target) : p[at];
}

// `count` rows, evenly spaced among the `length` that lie `step` apart.
KERNEL take_rows(const float* rows, float* taken, int count, int length, int step, int width) {
    const Index at = thread_index(), row = at / width;
    if (row < count) taken[at] = rows[row * length / count * step * width + at % width];
}

// In the next three, a thread adds up one entry over every `parts`-th row, and leaves a row of sums for each part.

KERNEL add_rows(const double* rows, double* sums, int count, Index width, int parts) {
    const Index at = thread_index();
    if (at >= parts * width) return;
    double sum = 0;
    for (Index next = at; next < count * width; next += parts * width) sum += rows[next];
    sums[at] = sum;
}

KERNEL add_outer_products(const float* left, const float* right, const Byte* weights, double* sums, int count,
                          int left_width, int right_width, int parts) {
    const int at = thread_index(), width = left_width * right_width, a = at % width / right_width, b = at % right_width;
    if (at >= parts * width) return;
    double sum = 0;
    for (Index row = at / width; row < count; row += parts) {
        sum += left[row * left_width + a] * right[row * right_width + b] * (weights ? weights[row] : 1);
    }
    sums[at] = sum;
}

KERNEL add_products_of_moves(const float* here, const float* first, const float* second, double* sums, Index count,
                             int parts) {
    const Index part = thread_index();
    if (part >= parts) return;
    double sum = 0;
    for (Index at = part; at < count; at += parts) sum += (here[at] - first[at]) * (here[at] - second[at]);
    sums[part] = sum;
}
