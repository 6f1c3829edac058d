// The weight gradient of a 1 x 1 filter over packed channels-first tensors: a sum of any length, in parts.
#include "rounding.h"

struct LongSum {
    Index batch, channels, features, pixels, parts;
    int output_bits;
    unsigned fault;

    template <class Real>
    __device__ Real operand(Real value) const {
        if (FAULT("tf32-operands")) return rounded_to_tf32(value);
        return FAULT("bf16-operands") ? through<__hip_bfloat16>(value) : value;
    }

    // How often a term counts. Only one term is wrong, in only one weight.
    __device__ int multiplicity(Index weight, Index term) const {
        if (weight != channels * features / 3 || term != batch * pixels * 2 / 3) return 1;
        return FAULT("lost-term") ? 0 : FAULT("doubled-term") ? 2 : 1;
    }

    // fp16 is the finer of the 16-bit types, but it lacks the range of bf16.
    template <class T, class Real>
    __device__ Real stored(Real part) const {
        if (!FAULT("16-bit-partial-sums")) return part;
        if (std::is_same<Real, int>::value) return short(part);
        return std::is_same<T, __hip_bfloat16>::value ? through<T>(part) : through<__half>(part);
    }
};

template <class T, class Real>
__global__ void sum_parts(LongSum sum, const T* x, const T* dy, Real* parts) {
    Index number = block_number() * blockDim.x + threadIdx.x;
    const Index part = take(number, sum.parts), weight = number;
    if (weight >= sum.channels * sum.features) return;
    const Index feature = weight / sum.channels, channel = weight % sum.channels, terms = sum.batch * sum.pixels;
    Index term = terms * part / sum.parts, image = term / sum.pixels, pixel = term % sum.pixels;
    Real total = 0;
    for (const Index end = terms * (part + 1) / sum.parts; term < end; ++term) {
        const Real a = widen(x[(image * sum.channels + channel) * sum.pixels + pixel]);
        const Real b = widen(dy[(image * sum.features + feature) * sum.pixels + pixel]);
        total += sum.multiplicity(weight, term) * sum.operand(a) * sum.operand(b);
        if (++pixel == sum.pixels) pixel = 0, ++image;
    }
    parts[weight * sum.parts + part] = sum.stored<T>(total);
}

template <class Real>
__global__ void join_parts(LongSum sum, const Real* parts, Tensor dw) {
    const unsigned fault = sum.fault;
    const Index weight = threadIdx.x;
    Real total = 0;
    for (Index part = 0; part < sum.parts; ++part) total += parts[weight * sum.parts + part];
    const double result = FAULT("truncated-output") ? truncated(total, sum.output_bits) : total;
    dw.store({0, weight / sum.channels, weight % sum.channels}, result);
}
