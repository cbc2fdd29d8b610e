// Lets the kernels' source compile for the CPU. Each thread of a block is a fibre, which runs from one barrier to the
// next. They take turns in a shuffled order, so that a missing barrier gives a wrong result.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <ucontext.h>
#include <utility>

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)

using std::max;
using std::min;

static struct { unsigned x, y, z; } threadIdx, blockIdx, gridDim;

static inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
static inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
static inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
static inline unsigned atomicAdd(unsigned* total, unsigned term) { return std::exchange(*total, *total + term); }
static inline float __fdividef(float a, float b) { return a / b; }

namespace emulation {
constexpr int STACK_BYTES = 64 << 10;
static ucontext_t scheduler, fibres[THREADS];
static char stacks[THREADS][STACK_BYTES];
static bool finished[THREADS];
static void (*body)();
static bool has_fibres, is_sound;

static void start() {
    body();
    finished[threadIdx.x] = true;
}

static void begin_fibre(int thread) {
    getcontext(&fibres[thread]);
    fibres[thread].uc_stack = {stacks[thread], 0, STACK_BYTES};
    fibres[thread].uc_link = &scheduler;
    makecontext(&fibres[thread], start, 0);
    finished[thread] = false;
}

static void take_turn(int thread) {
    threadIdx.x = thread;
    swapcontext(&scheduler, &fibres[thread]);
}

// Clears `is_sound` if some threads waited at a barrier that others never reached.
static void run_block() {
    int order[THREADS];
    std::iota(order, order + THREADS, 0);
    const auto shuffle = [&] {
        for (int place = 1; place < THREADS; ++place) std::swap(order[place], order[rand() % (place + 1)]);
    };
    shuffle();
    has_fibres = true;
    begin_fibre(order[0]), take_turn(order[0]);
    // If the first thread met no barrier then neither may the rest, and plain calls are far quicker.
    has_fibres = !finished[order[0]];
    for (int place = 1; place < THREADS; ++place) {
        if (has_fibres) begin_fibre(order[place]), take_turn(order[place]);
        else threadIdx.x = order[place], body();
    }
    while (has_fibres) {
        if (long done = std::count(finished, finished + THREADS, true)) {
            is_sound &= done == THREADS;
            return;
        }
        shuffle();
        for (int thread : order) take_turn(thread);
    }
}

static void** arguments;

template <class... Parameters, size_t... PLACES>
static void call(void (*kernel)(Parameters...), std::index_sequence<PLACES...>) {
    kernel(*(Parameters*)arguments[PLACES]...);
}

template <class... Parameters>
static void call(void (*kernel)(Parameters...)) {
    call(kernel, std::index_sequence_for<Parameters...>());
}
}

static void __syncthreads() {
    if (emulation::has_fibres) swapcontext(&emulation::fibres[threadIdx.x], &emulation::scheduler);
    else emulation::is_sound = false;
}

// The stand-in for NVRTC ends the source with this for each kernel.
#define LAUNCHABLE(kernel) extern "C" __global__ void call_##kernel() { emulation::call(kernel); }

#include KERNEL_SOURCE

extern "C" __global__ bool emulate(void (*body)(), void** arguments, unsigned x, unsigned y, unsigned z, unsigned threads) {
    emulation::body = body, emulation::arguments = arguments, emulation::is_sound = threads == THREADS;
    gridDim = {x, y, z};
    for (unsigned index = 0; emulation::is_sound && index < x * y * z; ++index) {
        blockIdx = {index % x, index / x % y, index / x / y};
        emulation::run_block();
    }
    return emulation::is_sound;
}
