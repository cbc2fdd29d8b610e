// Lets the kernels' source compile for the CPU. Each thread of a block is a fibre, which runs from one barrier to the
// next. They take turns in a shuffled order, so that a missing barrier gives a wrong result.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <ucontext.h>
#include <vector>

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __shared__ static
#define __launch_bounds__(threads, blocks)
#define __align__(bytes) alignas(bytes)

using std::max;
using std::min;

static struct { unsigned x, y, z; } threadIdx, blockIdx;

static inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
static inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
static inline float __fdividef(float a, float b) { return a / b; }

namespace emulation {
constexpr int STACK_BYTES = 64 << 10;
static ucontext_t scheduler, fibres[THREADS];
static char stacks[THREADS][STACK_BYTES];
static bool finished[THREADS];
static void (*body)();

static void start() {
    body();
    finished[threadIdx.x] = true;
}

// False if some threads waited at a barrier that others never reached.
static bool run_block() {
    static std::minstd_rand random;
    std::vector<int> order(THREADS);
    std::iota(order.begin(), order.end(), 0);
    for (int thread : order) {
        getcontext(&fibres[thread]);
        fibres[thread].uc_stack = {stacks[thread], 0, STACK_BYTES};
        fibres[thread].uc_link = &scheduler;
        makecontext(&fibres[thread], start, 0);
        finished[thread] = false;
    }
    while (true) {
        std::shuffle(order.begin(), order.end(), random);
        for (int thread : order) {
            threadIdx.x = thread;
            swapcontext(&scheduler, &fibres[thread]);
        }
        if (long done = std::count(finished, finished + THREADS, true)) return done == THREADS;
    }
}
}

static void __syncthreads() { swapcontext(&emulation::fibres[threadIdx.x], &emulation::scheduler); }

#include KERNEL_SOURCE

extern "C" __global__ bool emulate(void (*kernel)(Pass), const Pass* pass, unsigned x, unsigned y, unsigned z, unsigned threads) {
    static decltype(kernel) current;
    static const Pass* argument;
    current = kernel, argument = pass;
    emulation::body = [] { current(*argument); };
    bool sound = threads == THREADS;
    for (unsigned index = 0; index < x * y * z; ++index) {
        blockIdx = {index % x, index / x % y, index / x / y};
        sound = sound && emulation::run_block();
    }
    return sound;
}
