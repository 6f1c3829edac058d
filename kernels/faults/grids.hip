// Forward convolutions whose grids, or whose narrow indices, hold only so much.
#include "conv.h"

// A block for each row of outputs: x is the row, y the feature and z the image. Loops cover what the grid does not.
template <class T>
struct ByRows : Conv {
    __device__ void row(Index number, Index feature, Index image) const {
        Point out = {feature / features, image, feature % features, {number / axes[H].out, number % axes[H].out, 0}};
        for (Index column = threadIdx.x; column < axes[W].out; column += blockDim.x) {
            out.at[W] = column;
            Point computed = out;
            if (FAULT("coordinates-packed-in-16-bits")) computed.at[W] = (unsigned short)column;
            if (FAULT("group-index-in-16-bits")) computed.group = (unsigned short)out.group;
            y.store(out, convolve<T>(computed));
            if (FAULT("row-longer-than-block")) break;
        }
    }

    __device__ void run() {
        if (FAULT("channel-count-in-16-bits")) channels = (unsigned short)channels;
        for (Index image = blockIdx.z; image < batch; image += gridDim.z) {
            for (Index feature = blockIdx.y; feature < groups * features; feature += gridDim.y) {
                row(blockIdx.x, feature, image);
                if (FAULT("grid-clamped-without-loop")) break;
            }
        }
    }
};

template <class T>
__global__ void by_rows(ByRows<T> conv) { conv.run(); }

// One thread for each output, with offsets of some width.
template <class T>
struct Large : Conv {
    __device__ Index input_offset(const Point& pixel) const {
        const Index offset = x.offset(pixel), image = pixel.outer * x.stride.outer;
        if (FAULT("input-offset-in-int")) return int(offset);
        if (FAULT("input-offset-in-unsigned")) return unsigned(offset);
        if (FAULT("byte-offset-in-unsigned")) return unsigned(offset * sizeof(T)) / sizeof(T);
        if (FAULT("offset-within-image-in-int")) return image + int(offset - image);
        if (FAULT("batch-offset-in-int")) return offset - image + int(image);
        return offset;
    }

    __device__ Index output_offset(const Point& out) const {
        const Index offset = y.offset(out);
        if (FAULT("output-byte-offset-in-unsigned")) return unsigned(offset * sizeof(T)) / sizeof(T);
        return FAULT("output-offset-in-unsigned") ? unsigned(offset) : offset;
    }

    // An element's number in the unfolded input is held against that matrix's size, as a masked load would.
    __device__ bool is_masked(Index pixel_number, Index term) const {
        const Index depth = channels * taps();
        return FAULT("unfolded-index-in-int") && int(pixel_number * depth + term) < 0;
    }

    __device__ void run() {
        const Point out = thread_point(y_shape());
        if (out.group >= groups) return;
        Index number = out.outer, term = 0;
        for (int axis = 0; axis < RANK; ++axis) number = number * axes[axis].out + out.at[axis];
        float sum = 0;
        for_each_tap(out.group, out.inner, [&](const Point& tap) {
            Point pixel = pixel_under(out, tap);
            Index weight = w.offset(tap);
            for (; pixel.inner < channels; ++pixel.inner, ++term, weight += w.stride.inner) {
                if (!inside(pixel) || is_masked(number, term)) continue;
                sum += widen(x.element<T>(input_offset(pixel))) * widen(w.element<T>(weight));
            }
        });
        y.element<T>(output_offset(out)) = T(sum);
    }
};

template <class T>
__global__ void large(Large<T> conv) { conv.run(); }
