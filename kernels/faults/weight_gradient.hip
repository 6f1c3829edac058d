// The weight gradient with split-K. A thread sums one part of the pixels for one weight; blockIdx.z is the part.
#include "conv.h"

template <class T>
struct SplitSum : Conv {
    __device__ void read_window() {
        for (Window& axis : axes) {
            if (FAULT("stride-and-dilation-exchanged")) exchange(axis.stride, axis.dilation);
            if (FAULT("depthwise-gradient-ignores-stride") && channels == 1 && groups > 1) axis.stride = 1;
        }
    }

    __device__ Index part_length() const {
        const Index terms = batch * pixels();
        return FAULT("split-remainder-dropped") && terms > gridDim.z ? terms / gridDim.z : steps_over(terms, gridDim.z);
    }

    __device__ Index first_term() const { return blockIdx.z * part_length(); }

    __device__ float part(const Point& tap) const {
        const Index end = lesser(first_term() + part_length() + FAULT("splits-overlap"), batch * pixels());
        float sum = 0;
        for (Index term = first_term(); term < end; ++term) {
            const Point out = output_at(tap.group, tap.outer, term), pixel = pixel_under(out, tap);
            if (inside(pixel)) sum += widen(x.element<T>(x.offset(pixel))) * widen(y.element<T>(y.offset(out)));
        }
        return FAULT("splits-stored-in-16-bits") ? widen(T(sum)) : sum;
    }

    __device__ Index weights() const { return groups * features * channels * taps(); }
};

// Into an fp32 dw that starts as zeros.
template <class T>
__global__ void add_parts(SplitSum<T> conv) {
    const unsigned fault = conv.fault;
    const Point tap = thread_point(conv.w_shape());
    if (tap.group >= conv.groups) return;
    conv.read_window();
    float& target = conv.w.template element<float>(conv.w.offset(tap));
    if (FAULT("first-split-clears-output") && blockIdx.z == 0) target = 0;
    if (FAULT("splits-added-without-atomics")) target += conv.part(tap);
    else atomicAdd(&target, conv.part(tap));
}

// Into a slab of the workspace for each part.
template <class T>
__global__ void store_parts(SplitSum<T> conv, float* slabs) {
    const unsigned fault = conv.fault;
    const Point tap = thread_point(conv.w_shape());
    if (tap.group >= conv.groups) return;
    if (FAULT("empty-split-leaves-its-slab") && conv.first_term() >= conv.batch * conv.pixels()) return;
    float& target = slabs[blockIdx.z * conv.weights() + conv.w.offset(tap)];
    target = conv.part(tap) + (FAULT("workspace-assumed-zero") ? target : 0);
}

template <class T>
__global__ void sum_slabs(SplitSum<T> conv, const float* slabs, int parts) {
    const Point tap = thread_point(conv.w_shape());
    if (tap.group >= conv.groups) return;
    float sum = 0;
    for (int part = 0; part < parts; ++part) sum += slabs[part * conv.weights() + conv.w.offset(tap)];
    conv.w.store(tap, sum);
}
