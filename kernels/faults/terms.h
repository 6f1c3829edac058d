// The terms of one output of any direction, a block at a time.
#pragma once

#include "../convolution.h"

constexpr int BLOCK = 32;

template <class Real>
struct Block {
    Real a[BLOCK], b[BLOCK];
    int count;
};

template <class T, class Real, class Action>
__device__ __forceinline__ void for_each_block(const Convolution& conv, const Point& out, Action action) {
    const Axis &depth = conv.axes[0], &height = conv.axes[1], &width = conv.axes[2];
    const Tap front = depth.first_tap(out.at[0]), top = height.first_tap(out.at[1]), left = width.first_tap(out.at[2]);
    Block<Real> block;
    block.count = 0;
    for (Tap d = front; depth.has(d); d = depth.advance(d)) {
        for (Tap h = top; height.has(h); h = height.advance(h)) {
            for (Tap w = left; width.has(w); w = width.advance(w)) {
                const Index pixel = conv.image.offset({out.group, out.outer, 0, {d.position, h.position, w.position}});
                const Index weight = conv.filter.offset({out.group, out.inner, 0, {d.index, h.index, w.index}});
                for (Index c = 0; c < conv.channels; ++c) {
                    if (block.count == BLOCK) action(block), block.count = 0;
                    block.a[block.count] = widen(conv.image.element<T>(pixel + c * conv.image.stride.inner));
                    block.b[block.count++] = widen(conv.filter.element<T>(weight + c * conv.filter.stride.inner));
                }
            }
        }
    }
    action(block);
}
