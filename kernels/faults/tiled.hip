// The forward convolution as a GEMM through shared memory: faults of tails and barriers.
#include "conv.h"

constexpr int TILE = 16;  // as in launches.py

template <class T>
struct Tiled : Conv {
    __device__ Index depth() const { return channels * taps(); }

    __device__ float image_value(Point out, Index term) const {
        const Point pixel = pixel_under(out, weight_at(out.group, 0, term));
        return out.outer < batch && term < depth() && inside(pixel) ? widen(x.element<T>(x.offset(pixel))) : 0;
    }

    __device__ float filter_value(Index group, Index feature, Index term) const {
        // Features past the last are never stored, so their values do not matter.
        const bool exists = term < depth() && (feature < features || FAULT("feature-tail-loaded-unguarded"));
        return exists ? widen(w.element<T>(w.offset(weight_at(group, feature, term)))) : 0;
    }

    __device__ int terms_in_step(Index first) const {
        const Index left = depth() - first;
        if (FAULT("sum-tail-dropped") && left < TILE && first > 0) return 0;
        if (FAULT("last-step-is-the-remainder") && left <= TILE) return depth() % TILE;
        if (FAULT("tail-unrolled-by-four") && left < TILE && left > 4) return left / 4 * 4;
        return TILE;
    }

    // Neighbouring tiles go to the same one of eight chiplets.
    __device__ Index pixel_tile(Index tile, Index tiles) const {
        constexpr Index CHIPLETS = 8;
        const Index each = FAULT("swizzle-assumes-multiple-of-8") ? steps_over(tiles, CHIPLETS) : tiles / CHIPLETS;
        return tiles >= CHIPLETS && tile < each * CHIPLETS ? tile % CHIPLETS * each + tile / CHIPLETS : tile;
    }

    __device__ bool is_stored(const Point& out) const {
        return (out.outer < batch || FAULT("pixel-tail-stored-unguarded")) &&
               (out.inner < features || FAULT("feature-tail-stored-unguarded"));
    }

    __device__ void run() {
        __shared__ float image[TILE][TILE], filter[TILE][TILE];
        const int column = threadIdx.x, row = threadIdx.y;
        const Index pixel_tiles = steps_over(batch * pixels(), TILE);
        Index block = block_number();
        const Index first_feature = take(block, steps_over(features, TILE)) * TILE;
        const Index first_pixel = pixel_tile(take(block, pixel_tiles), pixel_tiles) * TILE;
        if (block >= groups) return;
        const Point out = output_at(block, first_feature + column, first_pixel + row);
        Point loaded = out;
        if (FAULT("tile-stays-in-its-first-image")) loaded.outer = first_pixel / pixels();
        if (FAULT("spare-threads-leave-before-loading") && out.inner >= features) return;

        float sum = 0;
        for (Index first = 0; first < depth(); first += TILE) {
            const bool in_tail = first + column >= depth();
            const bool stale = FAULT("sum-tail-keeps-last-step") && first > 0;
            const bool unset = stale || FAULT("tile-tail-never-written");
            if (!in_tail || !unset) image[row][column] = image_value(loaded, first + column);
            if (!in_tail || !stale) filter[row][column] = filter_value(out.group, first_feature + row, first + column);
            if (!FAULT("no-barrier-after-loading")) __syncthreads();
            for (int i = 0, count = terms_in_step(first); i < count; ++i) sum += image[row][i] * filter[column][i];
            const bool skips = FAULT("barrier-inside-bounds-check") && !is_stored(out);
            if (!skips && !FAULT("no-barrier-before-reloading")) __syncthreads();
        }
        if (is_stored(out)) y.store(out, sum);
    }
};

template <class T>
__global__ void tiled(Tiled<T> conv) { conv.run(); }
