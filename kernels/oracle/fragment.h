// The part of a tile that one thread sums, by float64 matrix instructions where the device has them.
#pragma once

constexpr int TILE_DEPTH = 16;
// With an odd pitch, and lane group q taking the depths 4q to 4q + 3, no access to a tile has a bank conflict.
constexpr int PITCH = TILE_DEPTH + 1;

#if defined(__gfx90a__) || defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || defined(__gfx950__)

// A team is a wave. One instruction gives each lane four rows of one column of 16 x 16 sums.
struct Atom {
    static constexpr int LANES = 64, ROWS = 16, COLUMNS = 16, STEPS = 4;
    using Vector = double __attribute__((vector_size(32)));
    struct Left { double value[1]; };
    using Right = Left;

    static __device__ __forceinline__ int row(int lane, int i) { return lane / 16 + 4 * i; }
    static __device__ __forceinline__ int column(int lane, int) { return lane % 16; }

    static __device__ __forceinline__ Left left(const double* tile, int lane, int step) {
        return {{tile[lane % 16 * PITCH + lane / 16 * 4 + step]}};
    }
    static __device__ __forceinline__ Right right(const double* tile, int lane, int step) {
        return left(tile, lane, step);
    }
    static __device__ __forceinline__ void add_product(Vector& sum, const Left& a, const Right& b) {
        sum = __builtin_amdgcn_mfma_f64_16x16x4f64(a.value[0], b.value[0], sum, 0, 0, 0);
    }
};

#else

// A team is 32 threads, whatever the wave size. Each has two rows and two columns of 16 x 8 sums.
struct Atom {
    static constexpr int LANES = 32, ROWS = 16, COLUMNS = 8;
    using Vector = double[4];

    static __device__ __forceinline__ int row(int lane, int i) { return lane / 4 + i / 2 * 8; }
    static __device__ __forceinline__ int column(int lane, int i) { return lane % 4 * 2 + i % 2; }

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    static constexpr int STEPS = 2;
    struct Left { double value[4]; };
    struct Right { double value[2]; };

    static __device__ __forceinline__ Right right(const double* tile, int lane, int step) {
        const double* pair = tile + lane / 4 * PITCH + lane % 4 * 4 + step * 2;
        return {{pair[0], pair[1]}};
    }
    static __device__ __forceinline__ Left left(const double* tile, int lane, int step) {
        const Right upper = right(tile, lane, step), lower = right(tile + 8 * PITCH, lane, step);
        return {{upper.value[0], lower.value[0], upper.value[1], lower.value[1]}};
    }
    static __device__ __forceinline__ void add_product(Vector& sum, const Left& a, const Right& b) {
#if __CUDA_ARCH__ >= 900
        asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
            : "d"(a.value[0]), "d"(a.value[1]), "d"(a.value[2]), "d"(a.value[3]), "d"(b.value[0]), "d"(b.value[1]));
#else
#pragma unroll
        for (int i = 0; i < 4; ++i)
            asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                : "+d"(sum[i % 2 * 2]), "+d"(sum[i % 2 * 2 + 1])
                : "d"(a.value[i]), "d"(b.value[i / 2]));
#endif
    }
#else
    static constexpr int STEPS = TILE_DEPTH;
    struct Left { double value[2]; };
    using Right = Left;

    static __device__ __forceinline__ Left left(const double* tile, int lane, int step) {
        return {{tile[row(lane, 0) * PITCH + step], tile[row(lane, 2) * PITCH + step]}};
    }
    static __device__ __forceinline__ Right right(const double* tile, int lane, int step) {
        return {{tile[column(lane, 0) * PITCH + step], tile[column(lane, 1) * PITCH + step]}};
    }
    static __device__ __forceinline__ void add_product(Vector& sum, const Left& a, const Right& b) {
#pragma unroll
        for (int i = 0; i < 4; ++i) sum[i] += a.value[i / 2] * b.value[i % 2];
    }
#endif
};

#endif

template <class Operand>
__device__ __forceinline__ Operand squared(Operand operand) {
#pragma unroll
    for (double& value : operand.value) value *= value;
    return operand;
}

// A team's ROWS x COLUMNS sums, and the sums of the squared products.
template <int ROWS, int COLUMNS, bool SQUARES>
struct Fragment {
    static constexpr int DOWN = ROWS / Atom::ROWS, ACROSS = COLUMNS / Atom::COLUMNS;
    Atom::Vector sum[DOWN][ACROSS] = {}, squares[DOWN][ACROSS] = {};

    __device__ __forceinline__ void add_products(const double* a_tile, const double* b_tile, int lane) {
#pragma unroll 4
        for (int step = 0; step < Atom::STEPS; ++step) {
            Atom::Right b[ACROSS];
#pragma unroll
            for (int j = 0; j < ACROSS; ++j) b[j] = Atom::right(b_tile + j * Atom::COLUMNS * PITCH, lane, step);
#pragma unroll
            for (int i = 0; i < DOWN; ++i) {
                const Atom::Left a = Atom::left(a_tile + i * Atom::ROWS * PITCH, lane, step);
#pragma unroll
                for (int j = 0; j < ACROSS; ++j) {
                    Atom::add_product(sum[i][j], a, b[j]);
                    if (SQUARES) Atom::add_product(squares[i][j], squared(a), squared(b[j]));
                }
            }
        }
    }
};
