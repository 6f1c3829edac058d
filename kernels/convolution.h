// The one sum that every direction comes down to (see convolution.py):
//
//   output[g, n, k, o] = sum over c and t of  image[g, n, c, position] * filter[g, k, c, t]
//   position = (o * stride + t * dilation - pad) / spread
//
// A term exists where the division is exact and the position lies inside the image.
#pragma once

#include "indexing.h"

struct Tap {
    Index index;     // in the filter
    Index position;  // in the image
};

struct Axis {
    Index size, taps, out, stride, dilation, pad, spread;
    Index period;  // from one tap whose division is exact to the next
    Index hop;     // and how far apart their positions are

    __device__ Index spread_position(Index o, Index tap) const { return o * stride + tap * dilation - pad; }

    __device__ Index position(Index o, Index tap) const { return spread_position(o, tap) / spread; }

    __device__ Tap advance(Tap tap, Index hops = 1) const {
        return {tap.index + hops * period, tap.position + hops * hop};
    }

    // The first whose division is exact and that lies past the padding before the image.
    __device__ Tap first_tap(Index o) const {
        Index index = 0;
        while (index < taps && spread_position(o, index) % spread != 0) ++index;
        const Tap tap = {index, position(o, index)};
        return advance(tap, steps_over(-tap.position, hop));
    }

    __device__ bool has(Tap tap) const { return tap.index < taps && tap.position < size; }

    __device__ bool inside(Index position) const { return position >= 0 && position < size; }
};

struct Convolution {
    Tensor image, filter;
    Index groups, channels, features;  // c and k count within a group
    Axis axes[RANK];

    // The bias gradient has no image, only ones.
    template <class Image>
    __device__ Image pixel(Index offset) const { return image.data ? image.element<Image>(offset) : Image(1.0f); }
};
