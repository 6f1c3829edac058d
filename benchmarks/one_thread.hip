// The usual GPU reference: one thread for each output element, summing in float64. 2D, channels first, one group.

struct Layer {
    int n, c, k, size, filter, out, stride, pad;
};

__device__ long long thread_number() { return blockIdx.x * (long long)blockDim.x + threadIdx.x; }

extern "C" __global__ void fwd(const float* x, const float* w, double* y, Layer l) {
    const long long i = thread_number();
    const int ox = i % l.out, oy = i / l.out % l.out, k = i / l.out / l.out % l.k, n = i / l.out / l.out / l.k;
    if (n >= l.n) return;
    double sum = 0;
    for (long long c = 0; c < l.c; ++c)
        for (int ty = 0; ty < l.filter; ++ty)
            for (int tx = 0; tx < l.filter; ++tx) {
                const int iy = oy * l.stride + ty - l.pad, ix = ox * l.stride + tx - l.pad;
                if (iy < 0 || iy >= l.size || ix < 0 || ix >= l.size) continue;
                sum += double(x[((n * l.c + c) * l.size + iy) * l.size + ix]) *
                       w[((k * l.c + c) * l.filter + ty) * l.filter + tx];
            }
    y[i] = sum;
}

extern "C" __global__ void dgrad(const float* dy, const float* w, double* dx, Layer l) {
    const long long i = thread_number();
    const int ix = i % l.size, iy = i / l.size % l.size, c = i / l.size / l.size % l.c, n = i / l.size / l.size / l.c;
    if (n >= l.n) return;
    double sum = 0;
    for (int ty = 0; ty < l.filter; ++ty)
        for (int tx = 0; tx < l.filter; ++tx) {
            const int py = iy + l.pad - ty, px = ix + l.pad - tx, oy = py / l.stride, ox = px / l.stride;
            if (py < 0 || px < 0 || py % l.stride || px % l.stride || oy >= l.out || ox >= l.out) continue;
            for (long long k = 0; k < l.k; ++k)
                sum += double(dy[((n * l.k + k) * l.out + oy) * l.out + ox]) *
                       w[((k * l.c + c) * l.filter + ty) * l.filter + tx];
        }
    dx[i] = sum;
}

extern "C" __global__ void wgrad(const float* x, const float* dy, double* dw, Layer l) {
    const long long i = thread_number();
    const int tx = i % l.filter, ty = i / l.filter % l.filter;
    const int c = i / l.filter / l.filter % l.c, k = i / l.filter / l.filter / l.c;
    if (k >= l.k) return;
    double sum = 0;
    for (long long n = 0; n < l.n; ++n)
        for (int oy = 0; oy < l.out; ++oy)
            for (int ox = 0; ox < l.out; ++ox) {
                const int iy = oy * l.stride + ty - l.pad, ix = ox * l.stride + tx - l.pad;
                if (iy < 0 || iy >= l.size || ix < 0 || ix >= l.size) continue;
                sum += double(x[((n * l.c + c) * l.size + iy) * l.size + ix]) *
                       dy[((n * l.k + k) * l.out + oy) * l.out + ox];
            }
    dw[i] = sum;
}
