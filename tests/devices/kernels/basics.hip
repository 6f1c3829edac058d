struct Shape {
    char tag;
    long long stride;
    short count;
};

namespace samples {
template <class T> __global__ void scale(T* __restrict__ out, float factor, Shape shape, short offset) {
    if (threadIdx.x < shape.count) out[threadIdx.x * shape.stride] = T(factor * threadIdx.x + offset + shape.tag);
}
}  // namespace samples

extern "C" __global__ void __launch_bounds__(64) bounded(int* out) { out[threadIdx.x] = threadIdx.x; }

extern "C" __global__ void stray(int* out) { out[1LL << 40] = 1; }
