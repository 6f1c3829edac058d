// Every direction of a convolution is  out[row, column] = sum over depth of a[row, depth] * b[column, depth].
// The host describes where those three matrices lie in the tensors (conformance/oracle/gpu/contraction.py),
// so no kernel knows of strides, dilation or padding. Index is unsigned, and its arithmetic wraps on purpose.
#pragma once

#include "elements.h"

constexpr int DIGITS = 4;

// A position in a tensor, or a move from one to another. Its spatial coordinates are signed bit fields of `at`,
// so that one addition moves them all. The lowest field is 1 for a row, column or depth that is past the end.
template <class Index>
struct alignas(2 * sizeof(Index)) Place {
    static constexpr int WORDS = sizeof(Index) == 4 ? 1 : 3;
    Index offset, at[WORDS];

    __device__ __forceinline__ Place moved(const Place& move, Index times = 1) const {
        Place place{offset + times * move.offset, {}};
#pragma unroll
        for (int i = 0; i < WORDS; ++i) place.at[i] = at[i] + times * move.at[i];
        return place;
    }

    __device__ __forceinline__ Place shifted(Index elements) const {
        Place place = *this;
        place.offset += elements;
        return place;
    }
};

// An index moves through two of the matrices: a row through a and out, a column through b and out,
// and the depth through a and b.
template <class Index>
struct Places {
    Place<Index> first, second;
};

// One index: a number of mixed radix, each digit of which makes its own moves.
template <class Index>
struct Walk {
    Places<Index> origin, move[DIGITS];
    Index radix[DIGITS - 1], count;

    __device__ __forceinline__ Places<Index> locate(Index index, Index end) const {
        if (index >= end) return {{0, {1}}, {0, {1}}};
        Places<Index> places = origin;
#pragma unroll
        for (int i = 0; i < DIGITS; ++i) {
            Index rest = 0;
            if (i < DIGITS - 1 && index >= radix[i]) rest = index / radix[i];
            const Index digit = i < DIGITS - 1 ? index - rest * radix[i] : index;
            places = {places.first.moved(move[i].first, digit), places.second.moved(move[i].second, digit)};
            index = rest;
        }
        return places;
    }

    __device__ __forceinline__ Places<Index> locate(Index index) const { return locate(index, count); }
};

template <class Index>
struct Matrix {
    Index group_stride, last[Place<Index>::WORDS], signs[Place<Index>::WORDS];

    // Neither a coordinate nor its distance from the last one is negative.
    __device__ __forceinline__ bool holds(const Place<Index>& place) const {
        Index negative = 0;
#pragma unroll
        for (int i = 0; i < Place<Index>::WORDS; ++i) negative |= (place.at[i] | (last[i] - place.at[i])) & signs[i];
        return negative == 0;
    }

    // Zero outside the tensor.
    template <class Bits>
    __device__ __forceinline__ Bits load(const Bits* __restrict__ data, const Place<Index>& place) const {
        return holds(place) ? data[place.offset] : Bits(0);
    }
};

template <class Index>
struct Contraction {
    Walk<Index> rows, columns, depth;
    Matrix<Index> a, b, out;
    Index groups;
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
