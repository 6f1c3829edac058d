// A convolution as its author would write it down, and the right way to sum it.
#pragma once

#include "fault.h"

enum { D, H, W };

struct Window {
    Index size, taps, out, stride, dilation, before, after;

    __device__ Index position(Index o, Index tap) const { return o * stride + tap * dilation - before; }

    __device__ bool inside(Index position) const { return position >= 0 && position < size; }
};

// Each kernel derives from this, and adds functions but no data.
struct Conv {
    Tensor x, w, y;
    Index groups, batch, channels, features;  // c and k count within a group
    Window axes[RANK];
    int flipped;
    unsigned fault;

    __device__ Point x_shape() const { return {groups, batch, channels, {axes[D].size, axes[H].size, axes[W].size}}; }
    __device__ Point w_shape() const {
        return {groups, features, channels, {axes[D].taps, axes[H].taps, axes[W].taps}};
    }
    __device__ Point y_shape() const { return {groups, batch, features, {axes[D].out, axes[H].out, axes[W].out}}; }

    __device__ Index taps() const { return axes[D].taps * axes[H].taps * axes[W].taps; }
    __device__ Index pixels() const { return axes[D].out * axes[H].out * axes[W].out; }

    // The first channel of every tap of one feature.
    template <class Action>
    __device__ __forceinline__ void for_each_tap(Index group, Index feature, Action action) const {
        for (Index t = 0; t < axes[D].taps; ++t) {
            for (Index r = 0; r < axes[H].taps; ++r) {
                for (Index s = 0; s < axes[W].taps; ++s) action(Point{group, feature, 0, {t, r, s}});
            }
        }
    }

    // Where in x that tap of an output falls.
    __device__ Point pixel_under(const Point& out, const Point& tap) const {
        Point pixel = {out.group, out.outer, tap.inner, {}};
        for (int axis = 0; axis < RANK; ++axis) pixel.at[axis] = axes[axis].position(out.at[axis], tap.at[axis]);
        return pixel;
    }

    __device__ bool inside(const Point& pixel) const {
        return axes[D].inside(pixel.at[D]) && axes[H].inside(pixel.at[H]) && axes[W].inside(pixel.at[W]);
    }

    // From these offsets on.
    template <class T>
    __device__ float over_channels(Index pixel, Index weight) const {
        float sum = 0;
        for (Index c = 0; c < channels; ++c) {
            sum += widen(x.element<T>(pixel + c * x.stride.inner)) * widen(w.element<T>(weight + c * w.stride.inner));
        }
        return sum;
    }

    template <class T>
    __device__ float convolve(const Point& out) const {
        float sum = 0;
        for_each_tap(out.group, out.inner, [&](const Point& tap) {
            const Point pixel = pixel_under(out, tap);
            if (inside(pixel)) sum += over_channels<T>(x.offset(pixel), w.offset(tap));
        });
        return sum;
    }

    // The element of y at a pixel that is numbered through the whole batch.
    __device__ Point output_at(Index group, Index feature, Index number) const {
        Point out = {group, 0, feature, {}};
        for (int axis = W; axis >= D; --axis) out.at[axis] = take(number, axes[axis].out);
        out.outer = number;
        return out;
    }

    // The element of w at a term of the sum, with the channel fastest.
    __device__ Point weight_at(Index group, Index feature, Index term) const {
        Point tap = {group, feature, take(term, channels), {}};
        tap.at[W] = take(term, axes[W].taps);
        tap.at[H] = take(term, axes[H].taps);
        tap.at[D] = term;
        return tap;
    }
};

// The strides of a tensor with no gaps.
__device__ inline Point channels_first(const Point& shape, bool groups_outermost) {
    const Index plane = shape.at[D] * shape.at[H] * shape.at[W], block = shape.inner * plane;
    const Index group = groups_outermost ? shape.outer * block : block;
    const Index outer = groups_outermost ? block : shape.group * block;
    return {group, outer, plane, {shape.at[H] * shape.at[W], shape.at[W], 1}};
}

__device__ inline Point channels_last(const Point& shape) {
    const Index pixel = shape.group * shape.inner, row = shape.at[W] * pixel, slice = shape.at[H] * row;
    return {shape.inner, shape.at[D] * slice, 1, {slice, row, pixel}};
}
