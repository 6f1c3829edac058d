// Threads that work together, in HIP's spellings.

// Each row of `out` has one number for each thread.
__global__ void lanes(float* out) {
    int thread = threadIdx.x, row = blockDim.x;
    float sum = thread;
    for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_down(sum, step);
    out[thread] = __shfl(sum, 0);
    out[row + thread] = __shfl_xor(double(thread), 1);
    out[2 * row + thread] = __half2float(__shfl_up(__float2half(thread), 1, 8));
    out[3 * row + thread] = __bfloat162float(__shfl_xor(__float2bfloat16(thread), 2));
    out[4 * row + thread] = __popcll(__ballot(thread % 4 == 0)) + 100 * __any(thread == 1) + 1000 * __all(thread < 999);
    out[5 * row + thread] = __lane_id();
}

__global__ void atomics(__half* halves, __hip_bfloat16* bfloats, float* floats) {
    atomicAdd(halves + threadIdx.x % 3, __float2half(1));
    atomicAdd(bfloats + threadIdx.x % 3, __float2bfloat16(1));
    unsafeAtomicAdd(floats, 1.0f);
    atomicMax(floats + 1, float(threadIdx.x));
}

// Fills all of its dynamic shared memory, and sums it.
__global__ void share(int* total, int count) {
    HIP_DYNAMIC_SHARED(int, numbers)
    for (int i = threadIdx.x; i < count; i += blockDim.x) numbers[i] = i % 7;
    __syncthreads();
    if (threadIdx.x == 0)
        for (int i = 0; i < count; ++i) *total += numbers[i];
}
