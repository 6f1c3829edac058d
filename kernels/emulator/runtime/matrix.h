// The matrix instructions, by AMD's published layouts of matrices over lanes.
#pragma once

#include "elements.h"
#include "launch.h"

namespace emulator {

// Where an element of a matrix is kept.
struct Home {
    int lane, item;
};

// MFMA and gfx12's WMMA: a row of A, or a column of B, is cut into runs of k, one to a lane.
// On gfx11 a lane has the whole row, and each half of the wave has a copy.
inline int items_per_lane(const MatrixOperation& op) {
    return op.layout == LaneLayout::wmma_gfx11 ? op.k : op.m * op.k * op.blocks / launch->wave_size;
}

// Results come in columns, in runs of four rows to a lane (one row for float64).
inline Home mfma_result(const MatrixOperation& op, int block, int row) {
    if (op.d_type == Element::f64) return op.m == 4 ? Home{16 * row + 4 * block, 0} : Home{16 * (row % 4), row / 4};
    int run = (block * op.m + row) / 4;
    int runs_across = op.m == 4 ? 16 : op.m == 16 ? 4 : 2;
    return {run % runs_across * op.m, run / runs_across * 4 + row % 4};
}

// The home of a row's first column; the other columns are in the lanes that follow.
inline Home result_row(const MatrixOperation& op, int block, int row) {
    if (op.layout == LaneLayout::mfma) return mfma_result(op, block, row);
    if (op.layout == LaneLayout::wmma_gfx12) return {row / 8 * 16, row % 8};
    bool is_narrow = op.d_type == Element::f16 || op.d_type == Element::bf16;
    return {row % 2 * 16, is_narrow ? row / 2 * 2 + op.high_half : row / 2};
}

// CBSZ and ABID hand one block's A to its neighbours.
inline int source_of_a(const MatrixOperation& op, int lane) {
    if (!op.cbsz) return lane;
    int block = lane / op.m % op.blocks;
    return lane + ((block >> op.cbsz << op.cbsz) + op.abid - block) * op.m;
}

// BLGP broadcasts or rotates groups of B's lanes.
inline int source_of_b(const MatrixOperation& op, int lane) {
    switch (op.blgp) {
    case 0: return lane;
    case 1: return lane % 32;
    case 2: return lane % 32 + 32;
    case 3: return (lane + 16) % 64;
    default: return lane % 16 + 16 * (op.blgp - 4);
    }
}

template <class Sum, int m>
void multiply_as(const MatrixOperation* const* shares) {
    const MatrixOperation& op = *shares[0];
    const int lanes = launch->wave_size, items = items_per_lane(op);
    constexpr int max_items = 16;
    Sum a[max_items][max_lanes], b[max_items][max_lanes];
    for (int lane = 0; lane < lanes; ++lane) {
        decode(op.a_type, shares[source_of_a(op, lane) % lanes]->a, items, &a[0][lane], max_lanes);
        decode(op.b_type, shares[source_of_b(op, lane) % lanes]->b, items, &b[0][lane], max_lanes);
    }
    for (int block = 0; block < op.blocks; ++block) {
        for (int row = 0; row < m; ++row) {
            Home home = result_row(op, block, row);
            const MatrixOperation* const* owners = shares + home.lane;
            Sum sums[m];
            for (int column = 0; column < m; ++column)
                sums[column] = load<Sum>(op.d_type, owners[column]->d, home.item);
            int first = op.layout == LaneLayout::wmma_gfx11 ? home.lane : block * m;
            for (int run = 0; run < op.k / items; ++run) {
                int lane = first + run * op.blocks * m;
                for (int item = 0; item < items; ++item) {
                    Sum factor = a[item][lane + row];
                    for (int column = 0; column < m; ++column) sums[column] += factor * b[item][lane + column];
                }
            }
            for (int column = 0; column < m; ++column) store(op, owners[column]->d, home.item, sums[column]);
        }
    }
}

template <class Sum>
void multiply_as(const MatrixOperation* const* shares) {
    int m = shares[0]->m;
    m == 32 ? multiply_as<Sum, 32>(shares) : m == 16 ? multiply_as<Sum, 16>(shares) : multiply_as<Sum, 4>(shares);
}

// float64 holds every integer sum exactly.
inline void multiply(const MatrixOperation* const* shares) {
    Element type = shares[0]->d_type;
    type == Element::f64 || type == Element::i32 ? multiply_as<double>(shares) : multiply_as<float>(shares);
}

}  // namespace emulator
