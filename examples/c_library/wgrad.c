// The weight gradient of a 1D convolution with one group, channels last, on the CPU.
#include <stddef.h>

typedef struct {
    int n, c, k, size, filter, stride, dilation, pad, out;
} Conv;

// Sums each image into its own part of the workspace, and then adds the parts.
void wgrad(const Conv* p, const float* x, const float* dy, float* dw, float* workspace) {
    const size_t weights = (size_t)p->k * p->filter * p->c;
    for (size_t n = 0; n < p->n; ++n) {
        for (size_t i = 0; i < weights; ++i) {
            const int k = i / p->c / p->filter, tap = i / p->c % p->filter, c = i % p->c;
            float sum = 0;
            for (int o = 0; o < p->out; ++o) {
                const int at = o * p->stride + tap * p->dilation - p->pad;
                if (at >= 0 && at < p->size) sum += x[(n * p->size + at) * p->c + c] * dy[(n * p->out + o) * p->k + k];
            }
            workspace[n * weights + i] = sum;
        }
    }
    for (size_t i = 0; i < weights; ++i) {
        dw[i] = 0;
        for (size_t n = 0; n < p->n; ++n) dw[i] += workspace[n * weights + i];
    }
}
