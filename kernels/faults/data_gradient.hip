// The data gradient, which is also the transposed convolution: gathered for each input, or scattered from each output.
#include "conv.h"

template <class T>
struct Gather : Conv {
    // The output that this tap joins to a position, or -1.
    __device__ Index output_of(const Window& axis, Index position, Index tap) const {
        const Index spread = position + axis.before - tap * axis.dilation;
        if (FAULT("taps-stepped-by-stride") && (position + axis.before - tap) % axis.stride) return -1;
        const bool whole = FAULT("negative-remainder-slips") ? spread % axis.stride <= 0 : spread % axis.stride == 0;
        const Index o = spread / axis.stride;
        return whole && o < axis.out ? o : -1;
    }

    __device__ float over_features(Index gradient, Index weight) const {
        float sum = 0;
        for (Index k = 0; k < features; ++k, gradient += y.stride.inner, weight += w.stride.outer) {
            sum += widen(y.element<T>(gradient)) * widen(w.element<T>(weight));
        }
        return sum;
    }

    // The positions after the last window: a remainder under the stride, or output padding.
    __device__ static Index uncovered(const Window& axis) {
        return axis.size + axis.after - 1 - axis.position(axis.out - 1, axis.taps - 1);
    }

    __device__ void read_problem() {
        for (Window& axis : axes) {
            if (FAULT("output-padding-put-before")) axis.before -= uncovered(axis);
            if (FAULT("gradient-padding-without-dilation")) axis.before += (axis.taps - 1) * (axis.dilation - 1);
        }
        if (FAULT("filter-group-offset-missing")) w.stride.group = 0;
        if (FAULT("transposed-filter-read-as-plain")) w.stride.outer = taps(), w.stride.inner = features * taps();
    }

    __device__ void run() {
        const Point in = thread_point(x_shape());
        if (in.group >= groups) return;
        const bool past_windows = in.at[H] >= axes[H].size + axes[H].after - uncovered(axes[H]);
        if (past_windows && (FAULT("remainder-rows-unwritten") || FAULT("output-padding-unwritten"))) return;
        read_problem();
        float sum = 0;
        bool reached = false;
        for_each_tap(in.group, 0, [&](Point tap) {
            Point out = {in.group, in.outer, 0, {}};
            for (int axis = 0; axis < RANK; ++axis) {
                out.at[axis] = output_of(axes[axis], in.at[axis], tap.at[axis]);
                if (out.at[axis] < 0) return;
                if (FAULT("gradient-filter-not-flipped")) tap.at[axis] = axes[axis].taps - 1 - tap.at[axis];
            }
            tap.inner = in.inner;
            sum += over_features(y.offset(out), w.offset(tap));
            reached = true;
        });
        if (reached || !FAULT("holes-between-strides-unwritten")) x.store(in, sum);
    }
};

// Adds into an fp32 dx that starts as zeros.
template <class T>
struct Scatter : Conv {
    // Windows that cannot overlap need no atomics.
    __device__ bool windows_overlap() const {
        for (const Window& axis : axes) {
            const Index dilation = FAULT("overlap-test-ignores-dilation") ? 1 : axis.dilation;
            if ((axis.taps - 1) * dilation >= axis.stride) return true;
        }
        return false;
    }

    __device__ void run() {
        const Point out = thread_point({groups, batch, channels, {axes[D].out, axes[H].out, axes[W].out}});
        if (out.group >= groups) return;
        const bool atomic = windows_overlap() && !FAULT("scatter-without-atomics");
        for_each_tap(out.group, 0, [&](Point tap) {
            tap.inner = out.inner;
            const Point pixel = pixel_under(out, tap);
            if (!inside(pixel)) return;
            Point gradient = out;
            float sum = 0;
            for (gradient.inner = tap.outer = 0; tap.outer < features; gradient.inner = ++tap.outer) {
                sum += widen(y.element<T>(y.offset(gradient))) * widen(w.element<T>(w.offset(tap)));
            }
            float& target = x.element<float>(x.offset(pixel));
            if (atomic) atomicAdd(&target, sum);
            else target += sum;
        });
    }
};

template <class T>
__global__ void gather(Gather<T> conv) { conv.run(); }

template <class T>
__global__ void scatter(Scatter<T> conv) { conv.run(); }
