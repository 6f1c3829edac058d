// Every direction of a convolution is  out[row, column] = sum over depth of a[row, depth] * b[column, depth].
// The host describes where those three matrices lie in the tensors (conformance/oracle/gpu/contraction.py),
// so no kernel knows of strides, dilation or padding. Index is unsigned, and its arithmetic wraps on purpose.
#pragma once

#include "elements.h"

constexpr int DIGITS = 4;

// A position in a tensor, or a move from one to another.
template <class Index>
struct alignas(16) Place {
    Index offset, at[3];

    __device__ __forceinline__ Place shifted(Index by) const { return {offset + by, {at[0], at[1], at[2]}}; }
};

template <class Index>
__device__ __forceinline__ Place<Index> operator+(const Place<Index>& p, const Place<Index>& q) {
    return {p.offset + q.offset, {p.at[0] + q.at[0], p.at[1] + q.at[1], p.at[2] + q.at[2]}};
}

// One index of a matrix: a number of mixed radix, each digit of which makes its own move.
template <class Index>
struct Walk {
    Place<Index> origin, move[DIGITS];
    Index radix[DIGITS];

    // From `end` on, a place that lies outside the tensor whatever is added to it.
    __device__ __forceinline__ Place<Index> locate(Index index, Index end) const {
        if (index >= end) return {0, {Index(1) << (8 * sizeof(Index) - 2), 0, 0}};
        Place<Index> place = origin;
#pragma unroll
        for (int i = 0; i < DIGITS; ++i) {
            const Index rest = index < radix[i] ? 0 : index / radix[i];
            const Index digit = index - rest * radix[i];
            place.offset += digit * move[i].offset;
#pragma unroll
            for (int axis = 0; axis < 3; ++axis) place.at[axis] += digit * move[i].at[axis];
            index = rest;
        }
        return place;
    }
};

template <class Index>
struct Matrix {
    Walk<Index> line;    // the rows of a and out, the columns of b
    Walk<Index> across;  // the depth of a and b, the columns of out
    Index extent[3];
    Index group_stride;

    __device__ __forceinline__ bool holds(const Place<Index>& place) const {
        return (place.at[0] < extent[0]) & (place.at[1] < extent[1]) & (place.at[2] < extent[2]);
    }

    // Zero outside the tensor.
    template <class Bits>
    __device__ __forceinline__ Bits load(const Bits* __restrict__ data, const Place<Index>& place) const {
        return holds(place) ? data[place.offset] : Bits(0);
    }
};

template <class Index>
struct Contraction {
    Matrix<Index> a, b, out;
    Index groups, rows, columns, depth;
};

// The depth is cut into parts. Each has its own plane of sums, followed by one of squares if those are wanted.
struct Sums {
    double* data;
    u64 plane;
    u64 part_depth;

    template <class Index>
    __device__ __forceinline__ Index begin(Index part, Index depth) const {
        return part * part_depth < depth ? Index(part * part_depth) : depth;
    }

    template <bool SQUARES>
    __device__ __forceinline__ void store(u64 part, u64 offset, double sum, double squares) const {
        double* target = data + part * plane * (SQUARES ? 2 : 1) + offset;
        target[0] = sum;
        if (SQUARES) target[plane] = squares;
    }
};

// Takes the lowest digit off a number of mixed radix.
template <class Index>
__device__ __forceinline__ Index take_digit(Index& number, Index radix) {
    const Index digit = number % radix;
    number /= radix;
    return digit;
}

template <class Index>
__device__ __forceinline__ Index tiles_of(Index count, Index tile) {
    return (count + tile - 1) / tile;
}
