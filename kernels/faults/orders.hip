// Correct sums in fp32, in other orders and with other roundings. No fault is here: the names choose a control.
#include "rounding.h"
#include "terms.h"

struct Sum {
    unsigned fault;
    float total = 0, lanes[4] = {}, compensation = 0;

    __device__ static float pairwise(Block<float>& block) {
        for (int i = 0; i < block.count; ++i) block.a[i] *= block.b[i];
        for (int step = 1; step < block.count; step *= 2) {
            for (int i = 0; i + step < block.count; i += 2 * step) block.a[i] += block.a[i + step];
        }
        return block.count ? block.a[0] : 0;
    }

    // As published models of matrix cores have it: a few exact products are added at once, and the sum is truncated.
    __device__ void add_truncating(const Block<float>& block, int width) {
        for (int first = 0; first < block.count; first += width) {
            double sum = total;
            for (int i = first; i < first + width && i < block.count; ++i) sum += double(block.a[i]) * block.b[i];
            total = truncated(sum, 24);
        }
    }

    __device__ void add_compensated(float a, float b) {
        const float term = fmaf(a, b, -compensation), sum = total + term;
        compensation = (sum - total) - term;
        total = sum;
    }

    __device__ void add(Block<float>& block) {
        const float *a = block.a, *b = block.b;
        const int count = block.count;
        if (FAULT("fused-multiply-add")) for (int i = 0; i < count; ++i) total = fmaf(a[i], b[i], total);
        if (FAULT("unfused-multiply-add")) for (int i = 0; i < count; ++i) total += a[i] * b[i];
        if (FAULT("blocks-backwards")) for (int i = count - 1; i >= 0; --i) total += a[i] * b[i];
        if (FAULT("four-interleaved-sums")) for (int i = 0; i < count; ++i) lanes[i % 4] += a[i] * b[i];
        if (FAULT("compensated-sum")) for (int i = 0; i < count; ++i) add_compensated(a[i], b[i]);
        if (FAULT("pairwise-blocks")) total += pairwise(block);
        if (FAULT("truncating-blocks-of-4")) add_truncating(block, 4);
        if (FAULT("truncating-blocks-of-8")) add_truncating(block, 8);
    }

    __device__ float result() const { return total + ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])); }
};

// Compiled with -ffp-contract=off, so that only fmaf fuses.
template <class T>
__global__ void reordered(Point size, Convolution conv, Tensor output, unsigned order) {
    const Point out = thread_point(size);
    if (out.group >= size.group) return;
    Sum sum = {order};
    for_each_block<T, float>(conv, out, [&](Block<float>& block) { sum.add(block); });
    output.store(out, sum.result());
}
