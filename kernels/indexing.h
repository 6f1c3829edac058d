// From one running number to coordinates.
#pragma once

#include "tensor.h"

__device__ inline Index lesser(Index a, Index b) { return a < b ? a : b; }

// How many steps it takes to cover a distance. None, if that is negative.
__device__ inline Index steps_over(Index distance, Index step) { return distance > 0 ? (distance - 1) / step + 1 : 0; }

// Grids are nearly square, since neither vendor allows enough blocks along one dimension.
__device__ inline Index block_number() { return Index(blockIdx.y) * gridDim.x + blockIdx.x; }

// Removes the fastest coordinate from `number`. What is left after the slowest one is zero, unless it was out of range.
__device__ inline Index take(Index& number, Index size) {
    const Index coordinate = number % size;
    number /= size;
    return coordinate;
}

// This thread's element, in a launch of one thread for each. In spare threads, the group is out of range.
__device__ inline Point thread_point(const Point& size) {
    Index number = block_number() * blockDim.x + threadIdx.x;
    Point point;
    for (int axis = RANK - 1; axis >= 0; --axis) point.at[axis] = take(number, size.at[axis]);
    point.inner = take(number, size.inner);
    point.outer = take(number, size.outer);
    point.group = number;
    return point;
}

// A place in a tile.
struct Cell {
    int row, column;
};

// A pixel of one image, or a tap of one channel.
struct Site {
    Index plane, at[RANK];
    bool exists;
};

// The sites of several planes, numbered in the order that is kinder to memory.
struct Sites {
    Index planes, size[RANK];
    int planes_fastest;

    __device__ Site operator[](Index number) const {
        Site site;
        if (planes_fastest) site.plane = take(number, planes);
        for (int axis = RANK - 1; axis >= 0; --axis) site.at[axis] = take(number, size[axis]);
        if (!planes_fastest) site.plane = take(number, planes);
        site.exists = number == 0;
        return site;
    }
};
