// The forward convolution on matrix cores, a wave for each 16 x 16 outputs: faults of the lane layout.
#include "../matrix_core.h"
#include "conv.h"

template <class T>
struct OnCores : Conv {
    using Core = MatrixCore<T>;

    __device__ unsigned short image_bits(const Point& out, Index term) const {
        const Point pixel = pixel_under(out, weight_at(out.group, 0, term));
        const bool exists = out.outer < batch && term < channels * taps() && inside(pixel);
        return exists ? x.element<unsigned short>(x.offset(pixel)) : 0;
    }

    __device__ unsigned short filter_bits(Index group, Index feature, Index term) const {
        const bool exists = feature < features && term < channels * taps();
        return exists ? w.element<unsigned short>(w.offset(weight_at(group, feature, term))) : 0;
    }

    // The fp64 instruction deals its rows to the lanes in turn, where the others give each lane four together.
    __device__ static int interleaved(int index) { return index % 4 * 4 + index / 4; }

    __device__ Cell sum_cell(int i) const {
        const Cell cell = Core::sum_cell(i);
        if (FAULT("core-sums-transposed")) return {cell.column, cell.row};
        return FAULT("core-rows-as-for-fp64") ? Cell{interleaved(cell.row), cell.column} : cell;
    }

    __device__ void run() const {
        Index block = block_number();
        const Index first_feature = take(block, steps_over(features, CORE_SIDE)) * CORE_SIDE;
        const Index first_pixel = take(block, steps_over(batch * pixels(), CORE_SIDE)) * CORE_SIDE, group = block;
        if (group >= groups) return;
        Core core = {};
        for (Index first = 0; first < channels * taps(); first += CORE_SIDE) {
            typename Core::Operand a, b;
            for (int i = 0; i < Core::OPERANDS; ++i) {
                const Cell cell = Core::operand_cell(i);
                const int term = FAULT("core-operands-in-different-orders") ? interleaved(cell.column) : cell.column;
                a[i] = image_bits(output_at(group, 0, first_pixel + cell.row), first + cell.column);
                b[i] = filter_bits(group, first_feature + cell.row, first + term);
            }
            core.add(a, b);
        }
        for (int i = 0; i < Core::SUMS; ++i) {
            const Cell cell = sum_cell(i);
            const Point out = output_at(group, first_feature + cell.column, first_pixel + cell.row);
            if (out.outer < batch && out.inner < features) y.store(out, core.sums[i]);
        }
    }
};

template <class T>
__global__ void on_cores(OnCores<T> conv) { conv.run(); }
