// Leaves a sentinel in shared memory, which a GPU does not clear between kernels.
#include "elements.h"

// Each block takes all that a block can have, so that a launch of a few for each compute unit reaches them all.
extern "C" __global__ void poison_shared(u64, u64 sentinel, u64 words) {
    extern __shared__ u64 memory[];
    volatile u64* const kept = memory;
    for (u32 i = threadIdx.x; i < words; i += blockDim.x) kept[i] = sentinel * 0x0101010101010101ull;
}
