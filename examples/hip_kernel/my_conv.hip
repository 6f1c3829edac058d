#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

struct Pair {
    int h, w;
};

// Forward convolution, channels first. A block computes one output channel of one image.
template <class T>
__global__ void my_conv(const T* x, const T* w, T* y, int channels, Pair size, Pair filter, Pair stride, Pair dilation,
                        Pair pad, Pair out) {
    const size_t n = blockIdx.x, k = blockIdx.y;
    x += n * channels * size.h * size.w;
    w += k * channels * filter.h * filter.w;
    y += (n * gridDim.y + k) * out.h * out.w;

    for (int pixel = threadIdx.x; pixel < out.h * out.w; pixel += blockDim.x) {
        float sum = 0;
        for (int c = 0; c < channels; ++c) {
            for (int r = 0; r < filter.h; ++r) {
                for (int s = 0; s < filter.w; ++s) {
                    const int row = pixel / out.w * stride.h + r * dilation.h - pad.h;
                    const int column = pixel % out.w * stride.w + s * dilation.w - pad.w;
                    if (row < 0 || row >= size.h || column < 0 || column >= size.w) continue;
                    sum += float(x[(c * size.h + row) * size.w + column]) * float(w[(c * filter.h + r) * filter.w + s]);
                }
            }
        }
        y[pixel] = T(sum);
    }
}
