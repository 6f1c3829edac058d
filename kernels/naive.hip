// One thread for each output element.
#include "convolution.h"
#include "epilogue.h"

template <class Image, class Filter, class Accumulator>
__device__ __forceinline__ Accumulator convolve(const Convolution& conv, const Point& out) {
    const Axis &depth = conv.axes[0], &height = conv.axes[1], &width = conv.axes[2];
    const Tap front = depth.first_tap(out.at[0]), top = height.first_tap(out.at[1]), left = width.first_tap(out.at[2]);
    Accumulator sum = 0;
    for (Tap d = front; depth.has(d); d = depth.advance(d)) {
        for (Tap h = top; height.has(h); h = height.advance(h)) {
            for (Tap w = left; width.has(w); w = width.advance(w)) {
                const Index pixel = conv.image.offset({out.group, out.outer, 0, {d.position, h.position, w.position}});
                const Index weight = conv.filter.offset({out.group, out.inner, 0, {d.index, h.index, w.index}});
                for (Index c = 0; c < conv.channels; ++c) {
                    const Accumulator a = widen(conv.pixel<Image>(pixel + c * conv.image.stride.inner));
                    const Accumulator b = widen(conv.filter.element<Filter>(weight + c * conv.filter.stride.inner));
                    sum += a * b;
                }
            }
        }
    }
    return sum;
}

// A block spans a few pixels (x) and a few features (y), so that a wave's loads share cache lines in any layout.
template <class Image, class Filter, class Accumulator>
__global__ void naive(Convolution conv, Sites pixels, Index pixel_blocks, Index feature_blocks, Epilogue epilogue) {
    Index block = block_number();
    const Index feature = take(block, feature_blocks) * blockDim.y + threadIdx.y;
    const Site pixel = pixels[take(block, pixel_blocks) * blockDim.x + threadIdx.x];
    const Index group = block;
    if (group >= conv.groups || feature >= conv.features || !pixel.exists) return;
    const Point out = {group, pixel.plane, feature, {pixel.at[0], pixel.at[1], pixel.at[2]}};
    epilogue.finish(out, convolve<Image, Filter, Accumulator>(conv, out));
}
