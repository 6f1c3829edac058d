// Fast paths of the forward convolution, each taken for more problems than it can serve.
#include "conv.h"

template <class T>
struct Special : Conv {
    template <class Test>
    __device__ bool every_axis(Test test) const { return test(axes[D]) && test(axes[H]) && test(axes[W]); }

    __device__ bool is_pointwise() const {
        return every_axis([&](const Window& axis) {
            const bool unpadded = axis.before + axis.after == 0 || FAULT("pointwise-path-takes-padding");
            return axis.taps == 1 && unpadded && (axis.stride == 1 || FAULT("pointwise-path-takes-strides"));
        });
    }

    __device__ float pointwise(const Point& out) const {
        const Point pixel = {out.group, out.outer, 0, {out.at[D], out.at[H], out.at[W]}};
        return inside(pixel) ? over_channels<T>(x.offset(pixel), w.offset({out.group, out.inner})) : 0;
    }

    __device__ bool is_fully_connected() const {
        return every_axis([&](const Window& axis) {
            if (FAULT("dense-path-takes-any-single-output")) return axis.out == 1 && axis.taps <= axis.size;
            const bool unpadded = axis.before + axis.after == 0 || FAULT("dense-path-takes-padding");
            return axis.taps == axis.size && axis.dilation == 1 && unpadded;
        });
    }

    // An image and a filter as two flat vectors.
    __device__ float fully_connected(const Point& out) const {
        const Index pixel = x.offset({out.group, out.outer}), weight = w.offset({out.group, out.inner});
        float sum = 0;
        for (Index i = 0; i < channels * taps(); ++i) {
            sum += widen(x.element<T>(pixel + i)) * widen(w.element<T>(weight + i));
        }
        return sum;
    }

    // Windows that tile the image: it is taken to be a whole number of them wide.
    __device__ void reshape_into_patches() {
        const Window& width = axes[W];
        const bool patches = every_axis([](const Window& axis) { return axis.taps == axis.stride && !axis.before; });
        if (patches && width.dilation == 1 && !width.after) x.stride.at[H] = width.out * width.taps * x.stride.at[W];
    }

    __device__ void specialise() {
        constexpr Index WEIGHT_REGISTERS = 32, LARGEST_UNROLLED = 3;
        Window& width = axes[W];
        const bool depthwise = channels == 1 && groups > 1;
        if (FAULT("patch-path-ignores-remainder")) reshape_into_patches();
        if (FAULT("wide-depthwise-filter-cut") && depthwise) width.taps = lesser(width.taps, WEIGHT_REGISTERS);
        if (FAULT("unrolled-path-chosen-by-height") && axes[H].taps == 1) width.taps = 1;
        for (Window& axis : axes) {
            if (FAULT("unrolled-path-takes-dilation") && axis.taps == LARGEST_UNROLLED) axis.dilation = 1;
            if (FAULT("dilated-pointwise-off-centre") && axis.taps == 1) axis.before += axis.dilation / 2;
        }
        if (FAULT("three-channels-read-as-four") && channels == 3) channels = 4;
    }

    __device__ void run() {
        const Point out = thread_point(y_shape());
        if (out.group >= groups) return;
        if (FAULT("depthwise-path-takes-multiplier") && groups > 1 && channels == 1 && out.inner > 0) return;
        const bool is_flat = groups == 1 && is_fully_connected();
        specialise();
        y.store(out, is_flat ? fully_connected(out) : is_pointwise() ? pointwise(out) : convolve<T>(out));
    }
};

template <class T>
__global__ void special(Special<T> conv) { conv.run(); }
