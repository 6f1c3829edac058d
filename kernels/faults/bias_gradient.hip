// The bias gradient, a block for each channel: faults of reductions across lanes and waves.
#include "conv.h"

constexpr int THREADS = 128, MOST_CHANNELS = 1024;  // the first as in launches.py

__device__ float totals[MOST_CHANNELS];

template <class T>
struct BiasGradient : Conv {
    __device__ float share_of_thread(Index group, Index feature) const {
        const Index terms = FAULT("bias-gradient-of-first-image") ? pixels() : batch * pixels();
        float sum = 0;
        for (Index term = threadIdx.x; term < terms; term += THREADS) {
            sum += widen(y.element<T>(y.offset(output_at(group, feature, term))));
        }
        return sum;
    }

    __device__ float over_wave(float sum) const {
        const int lanes = FAULT("wave-of-32-assumed") ? 32 : FAULT("wave-of-64-assumed") ? 64 : warpSize;
        for (int distance = lanes / 2; distance > 0; distance /= 2) sum += __shfl_down(sum, distance);
        return sum;
    }

    // Counts down by twos, and so never reaches zero from an odd number.
    __device__ void count_images_in_pairs() const {
        for (volatile Index left = batch; left != 0;) left = left - 2;
    }

    __device__ void run() const {
        __shared__ float waves[THREADS / 32];
        const Index group = blockIdx.x / features, feature = blockIdx.x % features;
        if (FAULT("unrolled-loop-misses-its-end")) count_images_in_pairs();
        const float of_wave = over_wave(share_of_thread(group, feature));
        if (threadIdx.x % warpSize == 0) waves[threadIdx.x / warpSize] = of_wave;
        if (!FAULT("no-barrier-between-waves")) __syncthreads();
        if (threadIdx.x != 0) return;
        float sum = 0;
        const int count = FAULT("wave-count-assumes-32-lanes") ? THREADS / 32 : THREADS / warpSize;
        for (int wave = 0; wave < count; ++wave) sum += waves[wave];
        if (FAULT("global-totals-never-cleared")) sum += atomicAdd(&totals[blockIdx.x % MOST_CHANNELS], sum);
        w.store({group, feature}, sum);
    }
};

template <class T>
__global__ void bias_gradient(BiasGradient<T> conv) { conv.run(); }
