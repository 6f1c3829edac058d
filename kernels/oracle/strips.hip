// A contraction with few columns, such as a depthwise layer: each thread reads what it needs from global memory.
#include "contraction.h"

constexpr int THREADS = 256;

// How a block's threads spread over one index. The host gives neighbours in memory to neighbouring threads.
struct Lanes {
    u32 count_bits, first_bit;

    __device__ __forceinline__ u32 count() const { return 1u << count_bits; }
    __device__ __forceinline__ u32 own() const { return (threadIdx.x >> first_bit) & (count() - 1); }
};

struct Spread {
    Lanes groups, rows, depth;
    u32 group_turns;  // a thread serves this many groups, since finding its rows costs more than a short sum
};

// Each thread has ROWS x COLUMNS sums. Each depth lane of each block writes a part of its own.
template <int A, int B, class Index, bool SQUARES, int ROWS, int COLUMNS>
__global__ void __launch_bounds__(THREADS, 2)
contract_strips(u64 first_block, const Contraction<Index> c, const BitsOf<A>* a, const BitsOf<B>* b, const Sums sums,
                const Spread spread) {
    __shared__ Place<Index> a_depths[THREADS], b_depths[THREADS];

    const Index block_rows = spread.rows.count() * ROWS, block_groups = spread.groups.count() * spread.group_turns;
    Index part = first_block + blockIdx.x;
    const Index first_column = take_digit(part, tiles_of<Index>(c.columns, COLUMNS)) * COLUMNS;
    const Index first_group = take_digit(part, tiles_of(c.groups, block_groups)) * block_groups;
    const Index first_row = take_digit(part, tiles_of(c.rows, block_rows)) * block_rows + spread.rows.own();
    const Index begin = sums.begin(part, c.depth), end = sums.begin(part + 1, c.depth);

    Place<Index> a_rows[ROWS], out_rows[ROWS], b_columns[COLUMNS], out_columns[COLUMNS];
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
        a_rows[i] = c.a.line.locate(first_row + i * spread.rows.count(), c.rows);
        out_rows[i] = c.out.line.locate(first_row + i * spread.rows.count(), c.rows);
    }
#pragma unroll
    for (int j = 0; j < COLUMNS; ++j) {
        b_columns[j] = c.b.line.locate(first_column + j, c.columns);
        out_columns[j] = c.out.across.locate(first_column + j, c.columns);
    }

    for (u32 turn = 0; turn < spread.group_turns; ++turn) {
        const Index group = first_group + turn * spread.groups.count() + spread.groups.own();
        double sum[ROWS][COLUMNS] = {}, squares[ROWS][COLUMNS] = {};
        for (Index first = begin; first < end; first += THREADS) {
            if (turn == 0 || end - begin > THREADS) {
                __syncthreads();
                a_depths[threadIdx.x] = c.a.across.locate(first + threadIdx.x, end);
                b_depths[threadIdx.x] = c.b.across.locate(first + threadIdx.x, end);
                __syncthreads();
            }
            const u32 entries = group >= c.groups ? 0 : end - first < THREADS ? end - first : THREADS;
            for (u32 entry = spread.depth.own(); entry < entries; entry += spread.depth.count()) {
                const Place<Index> a_depth = a_depths[entry].shifted(group * c.a.group_stride);
                const Place<Index> b_depth = b_depths[entry].shifted(group * c.b.group_stride);
                BitsOf<A> left[ROWS];
                BitsOf<B> right[COLUMNS];
#pragma unroll
                for (int i = 0; i < ROWS; ++i) left[i] = c.a.load(a, a_rows[i] + a_depth);
#pragma unroll
                for (int j = 0; j < COLUMNS; ++j) right[j] = c.b.load(b, b_columns[j] + b_depth);
#pragma unroll
                for (int i = 0; i < ROWS; ++i)
#pragma unroll
                    for (int j = 0; j < COLUMNS; ++j) {
                        const double product = decode(A, left[i]) * decode(B, right[j]);
                        sum[i][j] += product;
                        if (SQUARES) squares[i][j] += product * product;
                    }
            }
        }
#pragma unroll
        for (int i = 0; i < ROWS; ++i)
#pragma unroll
            for (int j = 0; j < COLUMNS; ++j) {
                const Place<Index> place = out_rows[i] + out_columns[j];
                if (group < c.groups && c.out.holds(place))
                    sums.store<SQUARES>(u64(part) * spread.depth.count() + spread.depth.own(),
                                        group * c.out.group_stride + place.offset, sum[i][j], squares[i][j]);
            }
    }
}
