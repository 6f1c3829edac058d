// Correct kernels that a careless sanitizer would accuse, in the order of CORRECT in test_sanitizer.py.
#include <hip/hip_runtime.h>

__device__ float from_first_lane(float value) { return __shfl(value, 0); }

__global__ void kernel(const float* __restrict__ x, float* __restrict__ y, int* counter, int which) {
    __shared__ float tile[128];
    __shared__ unsigned char bytes[128];
    __shared__ int flag;
    const int t = threadIdx.x;
    if (which == 0) {
        if (t >= 100) return;
        tile[t] = x[t];
        __syncthreads();
        y[t] = tile[99 - t];
    } else if (which == 1) {
        tile[t] = x[t];
        __builtin_amdgcn_wave_barrier();
        y[t] = tile[t ^ 1];
    } else if (which == 2) {
        flag = 7;
        __builtin_amdgcn_wave_barrier();
        y[t] = flag;
    } else if (which == 3) {
        if (t == 0) tile[0] = 0;
        __syncthreads();
        atomicAdd(tile, x[t]);
        __syncthreads();
        if (t == 0) atomicAdd(y, tile[0]);
    } else if (which == 4) {
        if (t == 1) y[blockIdx.x] = blockIdx.x + 1;
        __threadfence();
        __syncthreads();
        if (t == 0) flag = atomicAdd(counter, 1) == gridDim.x - 1;
        __syncthreads();
        if (flag && t == 2) y[4] = y[0] + y[1] + y[2] + y[3];
    } else if (which == 5) {
        if (t < 100) tile[t] = x[t];
        __syncthreads();
        float value = tile[t];
        if (t < 100) y[t] = value;
    } else if (which == 6) {
        tile[t] = x[t];
        for (int half = 64; half >= 32; half /= 2) {
            __syncthreads();
            if (t < half) tile[t] += tile[t + half];
        }
        __syncthreads();
        volatile float* sums = tile;
        if (t < 16) {
            sums[t] += sums[t + 16];
            if (t < 8) sums[t] += sums[t + 8];
            if (t < 4) sums[t] += sums[t + 4];
            sums[t] += sums[t + 2];
            sums[t] += sums[t + 1];
        }
        if (t == 0) y[0] = sums[0];
    } else if (which == 7) {
        if (t < 64) {
            tile[t] = x[t];
            __syncthreads();
        } else {
            __syncthreads();
            y[t] = tile[t - 64];
        }
    } else if (which == 8) {
        bytes[t] = t;
        __syncthreads();
        y[t] = bytes[127 - t];
    } else if (which == 9) {
        for (bool done = false; !done;) {
            if (atomicCAS(counter, 0, 1) != 0) continue;
            y[0] += 1;
            __threadfence();
            atomicExch(counter, 0);
            done = true;
        }
    } else if (which == 10) {
        if (t == 127) atomicExch(counter, 5);
        while (t == 0 && (y[0] = atomicAdd(counter, 0)) == 0) {}
    } else if (which == 11) {
        float local[9];
        for (int i = 0; i < 9; ++i) local[i] = x[t] + i;
        y[t] = reinterpret_cast<float4*>(local + 1 + *counter)->w;
    } else if (which == 12) {
        float unused = y[0];
        if (t == 0) y[blockIdx.x] = blockIdx.x + 1;
    } else {
        float value = x[t];
        if (t % warpSize < 2) value = __shfl_xor(value, 1);
        y[t] = from_first_lane(value);
    }
}
