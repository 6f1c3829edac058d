// A convolution as a matrix product whose operands are gathered into shared memory, a tile at a time.
//
// Rows are output pixels, columns are features, and terms are the taps of all channels. Where the image is spread,
// pixels `spread` apart meet the same taps; each such phase is a product of its own, so no tile multiplies the gaps.
//
// A block is a grid (y, z) of workers, each of blockDim.x threads, that hold a square `Patch` of the tile:
//   Element, Accumulator      the types in shared memory and in registers
//   SIDE, ROWS, COLUMNS       the size of a patch, and of the largest tile
//   DEPTH, PITCH              the terms in a tile, and the distance between its lines
//   stage(value)              an operand as an Element
//   accumulate(a, b)          adds the products of SIDE lines of each operand
//   HELD, sum(i), cell(i)     the sums that this thread holds, and where they lie in the patch
#pragma once

#include "convolution.h"
#include "epilogue.h"

struct Gemm {
    Sites rows, terms;  // of one phase; a tile may need fewer terms
    Index phases[RANK];
    Index row_tiles, column_tiles, splits, terms_per_split;
};

// A row and a term each contribute a part of the offset and of the position of their pixel.
struct Row {
    Index image_offset, position[RANK];
    Site out;
};

struct Term {
    Index image_offset, position[RANK], filter_offset;
    bool exists;
};

// One block's share of the work.
struct Tile {
    Index first_row, first_column, phase[RANK], split, group;
    Index first_tap[RANK], term_count;
    Sites terms;
};

constexpr int LOADERS = 4;  // threads that share a line: a wave's loads then suit either layout

// Leaves out the taps that meet only padding in every row of the tile.
__device__ inline void choose_taps(Tile& tile, const Convolution& conv, const Gemm& gemm, int rows) {
    const Site first_row = gemm.rows[tile.first_row];
    tile.terms = gemm.terms;
    tile.term_count = conv.channels;
#pragma unroll 1  // unrolled, its divisions make hipRTC four times slower
    for (int axis = 0; axis < RANK; ++axis) {
        const Axis& along = conv.axes[axis];
        const bool may_wrap = first_row.at[axis] + rows > gemm.rows.size[axis];
        const Index low = may_wrap ? 0 : first_row.at[axis];
        const Index high = (may_wrap ? gemm.rows.size[axis] : low + rows) - 1;
        const Index tap = along.first_tap(high * along.spread + tile.phase[axis]).index;
        const Index room = along.size - along.position(low * along.spread + tile.phase[axis], tap);
        tile.first_tap[axis] = tap;
        tile.terms.size[axis] = lesser(steps_over(along.taps - tap, along.period), steps_over(room, along.hop));
        tile.term_count *= tile.terms.size[axis];
    }
}

__device__ inline Tile find_tile(const Convolution& conv, const Gemm& gemm, int rows, int columns) {
    Index block = block_number();
    Tile tile;
    tile.first_column = take(block, gemm.column_tiles) * columns;
    tile.first_row = take(block, gemm.row_tiles) * rows;
    for (int axis = 0; axis < RANK; ++axis) tile.phase[axis] = take(block, gemm.phases[axis]);
    tile.split = take(block, gemm.splits);
    tile.group = block;
    choose_taps(tile, conv, gemm, rows);
    return tile;
}

__device__ inline Row find_row(const Convolution& conv, const Tile& tile, Site site) {
    Row row;
    for (int axis = 0; axis < RANK; ++axis) {
        site.at[axis] = site.at[axis] * conv.axes[axis].spread + tile.phase[axis];
        site.exists &= site.at[axis] < conv.axes[axis].out;
        row.position[axis] = conv.axes[axis].position(site.at[axis], tile.first_tap[axis]);
    }
    const Point corner = {tile.group, site.plane, 0, {row.position[0], row.position[1], row.position[2]}};
    row.image_offset = conv.image.offset(corner);
    row.out = site;
    return row;
}

__device__ inline Term find_term(const Convolution& conv, const Tile& tile, Site site) {
    Term term;
    Point tap = {tile.group, 0, site.plane};
    term.exists = site.exists;
    term.image_offset = site.plane * conv.image.stride.inner;
    for (int axis = 0; axis < RANK; ++axis) {
        tap.at[axis] = tile.first_tap[axis] + site.at[axis] * conv.axes[axis].period;
        term.position[axis] = site.at[axis] * conv.axes[axis].hop;
        term.image_offset += term.position[axis] * conv.image.stride.at[axis];
    }
    term.filter_offset = conv.filter.offset(tap);
    return term;
}

template <class Image>
__device__ inline Image gather_pixel(const Convolution& conv, const Row& row, const Term& term) {
    bool exists = term.exists;
    for (int axis = 0; axis < RANK; ++axis) exists &= conv.axes[axis].inside(row.position[axis] + term.position[axis]);
    return exists ? conv.pixel<Image>(row.image_offset + term.image_offset) : Image(0.0f);
}

template <class Filter>
__device__ inline Filter gather_weight(const Convolution& conv, Index feature, const Term& term) {
    const bool exists = term.exists && feature < conv.features;
    return exists ? conv.filter.element<Filter>(feature * conv.filter.stride.outer + term.filter_offset) : Filter(0.0f);
}

// Fills a tile with `gather(line, term)`. A thread issues all its loads for a line before it waits for any.
template <class Patch, class Gather>
__device__ __forceinline__ void stage(typename Patch::Element (*tile)[Patch::PITCH], int lines, int thread, int threads,
                                      Gather gather) {
    constexpr int LOADS = Patch::DEPTH / LOADERS;
    const int first = thread % LOADERS;
    for (int line = thread / LOADERS; line < lines; line += threads / LOADERS) {
        decltype(gather(0, 0)) values[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; ++i) values[i] = gather(line, first + i * LOADERS);
#pragma unroll
        for (int i = 0; i < LOADS; ++i) tile[line][first + i * LOADERS] = Patch::stage(values[i]);
    }
}

// The splits of a sum are stored as further groups.
template <class Patch>
__device__ __forceinline__ void store(const Patch& patch, const Convolution& conv, const Tile& tile, const Row* rows,
                                      const Epilogue& epilogue) {
    // Indexing a copy leaves the patch in registers, without a copy of the epilogue's code for each sum.
    typename Patch::Accumulator sums[Patch::HELD];
#pragma unroll
    for (int i = 0; i < Patch::HELD; ++i) sums[i] = patch.sum(i);
#pragma unroll 1
    for (int i = 0; i < Patch::HELD; ++i) {
        const Cell cell = Patch::cell(i);
        const Site& pixel = rows[threadIdx.y * Patch::SIDE + cell.row].out;
        const Index feature = tile.first_column + threadIdx.z * Patch::SIDE + cell.column;
        if (!pixel.exists || feature >= conv.features) continue;
        const Index slab = tile.split * conv.groups + tile.group;
        epilogue.finish({slab, pixel.plane, feature, {pixel.at[0], pixel.at[1], pixel.at[2]}}, sums[i]);
    }
}

template <class Image, class Filter, class Patch>
__device__ __forceinline__ void implicit_gemm(const Convolution& conv, const Gemm& gemm, const Epilogue& epilogue) {
    __shared__ Tile tile;
    __shared__ Row rows[Patch::ROWS];
    __shared__ Term terms[Patch::DEPTH];
    __shared__ typename Patch::Element pixels[Patch::ROWS][Patch::PITCH];
    __shared__ typename Patch::Element weights[Patch::COLUMNS][Patch::PITCH];

    const int threads = blockDim.x * blockDim.y * blockDim.z;
    const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const int height = blockDim.y * Patch::SIDE, width = blockDim.z * Patch::SIDE;
    if (thread == 0) tile = find_tile(conv, gemm, height, width);
    __syncthreads();
    if (tile.group >= conv.groups) return;
    for (int i = thread; i < height; i += threads) rows[i] = find_row(conv, tile, gemm.rows[tile.first_row + i]);
    __syncthreads();

    Patch patch = {};
    const Index begin = tile.split * gemm.terms_per_split, end = lesser(begin + gemm.terms_per_split, tile.term_count);
    for (Index first = begin; first < end; first += Patch::DEPTH) {
        for (int i = thread; i < Patch::DEPTH; i += threads) terms[i] = find_term(conv, tile, tile.terms[first + i]);
        __syncthreads();
        stage<Patch>(pixels, height, thread, threads,
                     [&](int row, int term) { return gather_pixel<Image>(conv, rows[row], terms[term]); });
        stage<Patch>(weights, width, thread, threads, [&](int column, int term) {
            return gather_weight<Filter>(conv, tile.first_column + column, terms[term]);
        });
        __syncthreads();
        patch.accumulate(pixels + threadIdx.y * Patch::SIDE, weights + threadIdx.z * Patch::SIDE);
    }
    store(patch, conv, tile, rows, epilogue);
}
