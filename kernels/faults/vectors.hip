// The forward convolution over channels-last tensors, with loads and stores of several elements.
#include "conv.h"

template <class T, int N>
struct alignas(N * sizeof(T)) Pack {
    T at[N];
};

template <class T>
struct Vectorised : Conv {
    static constexpr int WIDTH = 16 / sizeof(T);
    using Vector = Pack<T, WIDTH>;

    __device__ static Index misalignment(const Tensor& tensor) { return size_t(tensor.data) / sizeof(T) % WIDTH; }

    __device__ bool can_vectorise() const {
        const bool rows = channels % WIDTH == 0 || FAULT("vector-loads-ignore-row-length");
        const bool input = !misalignment(x) || FAULT("vector-loads-ignore-pointer") || FAULT("pointer-rounded-down");
        return rows && input && !misalignment(w);
    }

    __device__ static Vector load(const Tensor& tensor, Index offset) {
        return *reinterpret_cast<const Vector*>(&tensor.element<T>(offset));
    }

    __device__ float in_vectors(Index pixel, Index weight) const {
        if (FAULT("pointer-rounded-down")) pixel -= misalignment(x);
        float sum = 0;
        Index c = 0;
        for (; c + WIDTH <= channels; c += WIDTH) {
            const Vector a = load(x, pixel + c), b = load(w, weight + c);
            for (int i = 0; i < WIDTH; ++i) sum += widen(a.at[i]) * widen(b.at[i]);
        }
        for (; c < channels; ++c) sum += widen(x.element<T>(pixel + c)) * widen(w.element<T>(weight + c));
        return sum;
    }

    // The next channel is fetched while this one is multiplied.
    __device__ float pipelined(Index pixel, Index weight) const {
        const volatile unsigned char* bytes = reinterpret_cast<unsigned char*>(&x.element<T>(pixel));
        for (Index c = 1; c < channels + FAULT("prefetch-past-the-end"); ++c) (void)bytes[c * sizeof(T)];
        return over_channels<T>(pixel, weight);
    }

    __device__ T element(Index number) const {
        const Index feature = take(number, features), group = take(number, groups);
        const Point out = output_at(group, feature, number);
        float sum = 0;
        for_each_tap(group, feature, [&](const Point& tap) {
            const Point pixel = pixel_under(out, tap);
            if (!inside(pixel) || out.outer >= batch) return;
            const Index a = x.offset(pixel), b = w.offset(tap);
            sum += can_vectorise() ? in_vectors(a, b) : pipelined(a, b);
        });
        return T(sum);
    }

    // A thread writes two neighbouring elements.
    __device__ void run() const {
        const Index first = 2 * (block_number() * blockDim.x + threadIdx.x);
        const Index total = batch * pixels() * groups * features;
        if (first >= total) return;
        const bool is_pair = first + 1 < total || FAULT("odd-total-stored-as-a-pair");
        if (!is_pair && FAULT("odd-total-loses-its-last")) return;
        y.element<T>(first) = element(first);
        if (is_pair) y.element<T>(first + 1) = element(first + 1);
    }
};

template <class T>
__global__ void vectorised(Vectorised<T> conv) { conv.run(); }

// Reverses each filter where it lies, so that a plain kernel can serve a flipped problem.
template <class T>
__global__ void reverse_filters(Conv conv) {
    const Index filter = block_number() * blockDim.x + threadIdx.x;
    if (filter >= conv.groups * conv.features * conv.channels) return;
    T* taps = &conv.w.element<T>(filter * conv.taps());
    for (Index low = 0, high = conv.taps() - 1; low < high; ++low, --high) exchange(taps[low], taps[high]);
}
