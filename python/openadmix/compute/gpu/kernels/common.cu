// What all kernels share. Constants in capitals that are not defined here come from launching.py.
//
// Threads synchronise only through __syncthreads, so the same source also runs on a CPU. They add only whole numbers
// to each other's, so no result depends on their timing.

// Sixteen calls in .bed coding. From its low bit, a call is 00 for no copy, 10 if missing, 01 for one and 11 for two.
using Word = unsigned;
using Byte = unsigned char;
using Index = long long;

constexpr int WORD_CALLS = 16;
// The low bit of every call, and so a word of missing calls.
constexpr Word LOW_BITS = 0x55555555u;

// launching.py reads each kernel's parameters from its source.
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 1)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

__device__ inline Index thread_index() { return (Index)blockIdx.x * THREADS + threadIdx.x; }

// This block's part of a sum of `length` terms that is split along the grid's second side.
struct Part {
    int begin, end;
    __device__ Part(Index length) : begin(length * blockIdx.y / gridDim.y), end(length * (blockIdx.y + 1) / gridDim.y) {}
};
