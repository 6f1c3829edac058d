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
template <int A, int B, class Index, bool SQUARES, int ROWS, int COLUMNS, int RESIDENT>
__global__ void __launch_bounds__(THREADS, sizeof(Index) == 4 ? RESIDENT : 1)
contract_strips(u64 first_block, const Contraction<Index> c, const BitsOf<A>* a, const BitsOf<B>* b, const Sums sums,
                const Spread spread) {
    __shared__ Places<Index> depths[THREADS];

    const Index block_rows = spread.rows.count() * ROWS, block_groups = spread.groups.count() * spread.group_turns;
    Index part = first_block + blockIdx.x;
    const Index first_column = take_digit(part, tiles_of<Index>(c.columns.count, COLUMNS)) * COLUMNS;
    const Index first_group = take_digit(part, tiles_of(c.groups, block_groups)) * block_groups;
    const Index first_row = take_digit(part, tiles_of(c.rows.count, block_rows)) * block_rows + spread.rows.own();
    const Index begin = sums.begin(part, c.depth.count), end = sums.begin(part + 1, c.depth.count);

    Places<Index> rows[ROWS], columns[COLUMNS];
#pragma unroll
    for (int i = 0; i < ROWS; ++i) rows[i] = c.rows.locate(first_row + i * spread.rows.count());
#pragma unroll
    for (int j = 0; j < COLUMNS; ++j) columns[j] = c.columns.locate(first_column + j);

    for (u32 turn = 0; turn < spread.group_turns; ++turn) {
        const Index group = first_group + turn * spread.groups.count() + spread.groups.own();
        double sum[ROWS][COLUMNS] = {}, squares[ROWS][COLUMNS] = {};
        for (Index first = begin; first < end; first += THREADS) {
            if (turn == 0 || end - begin > THREADS) {
                __syncthreads();
                depths[threadIdx.x] = c.depth.locate(first + threadIdx.x, end);
                __syncthreads();
            }
            const u32 entries = group >= c.groups ? 0 : end - first < THREADS ? end - first : THREADS;
#pragma unroll 1
            for (u32 entry = spread.depth.own(); entry < entries; entry += spread.depth.count()) {
                const Place<Index> a_depth = depths[entry].first.shifted(group * c.a.group_stride);
                const Place<Index> b_depth = depths[entry].second.shifted(group * c.b.group_stride);
                BitsOf<A> left[ROWS];
                BitsOf<B> right[COLUMNS];
#pragma unroll
                for (int i = 0; i < ROWS; ++i) left[i] = c.a.load(a, rows[i].first.moved(a_depth));
#pragma unroll
                for (int j = 0; j < COLUMNS; ++j) right[j] = c.b.load(b, columns[j].first.moved(b_depth));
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
                const Place<Index> place = rows[i].second.moved(columns[j].second).shifted(group * c.out.group_stride);
                if (group < c.groups && c.out.holds(place))
                    sums.store<SQUARES>(u64(part) * spread.depth.count() + spread.depth.own(), place.offset,
                                        sum[i][j], squares[i][j]);
            }
    }
}
