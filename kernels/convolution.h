// The one sum that every direction comes down to (see convolution.py):
//
//   output[g, n, k, o] = sum over c and t of  image[g, n, c, (o * stride + t * dilation - pad) / spread] * filter[g, k, c, t]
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

    __device__ Tap first_tap(Index o) const {
        Index index = 0, position = o * stride - pad;
        for (; index < taps && position % spread != 0; ++index) position += dilation;
        return {index, position / spread};
    }

    __device__ Tap next_tap(Tap tap) const { return {tap.index + period, tap.position + hop}; }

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
