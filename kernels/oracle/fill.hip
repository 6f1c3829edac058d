// Gives a tensor the values of a Fill (conformance/oracle/fills.py), or checks that it still has them.
#include "traversal.h"

// In the order of PATTERNS.
enum Pattern : u64 { RANDOM, SIGNS, CYCLE };

constexpr int MOST_PLANTED = 4;

struct Fill {
    u64 pattern, key, shared_key, is_signed;
    double low, step, scaled_count;  // count * 2^-53
    double odd_factor;
    u64 keep_start, keep_stop, keep_width;  // a width of zero keeps all
    struct {
        u64 index;
        double value;
    } planted[MOST_PLANTED];
};

struct Coordinates {
    Linear index, j, free, position, pixel_sum;
    u64 positions;
};

// 2^32 is 1 modulo 5.
__device__ __forceinline__ u32 modulo_5(u64 number) { return (u32(number >> 32) % 5 + u32(number) % 5) % 5; }

// The fill's values along one thread's run. PLAIN is for a random fill that is not thinned.
template <bool PLAIN>
struct Values {
    const Fill& fill;
    Line index, j, free, position, pixel_sum;
    u64 positions;
    Line counter{index.first * HASH_INCREMENT + fill.key, index.step * HASH_INCREMENT};
    u64 first_j_hash = hashed(fill.shared_key, j.first), first_free_hash = hashed(fill.key, free.first);
    u32 first_phase = modulo_5(j.first + pixel_sum.first);
    double even_step_factor = j[0] % 2 ? fill.odd_factor : 1, odd_step_factor = j[1] % 2 ? fill.odd_factor : 1;

    __device__ __forceinline__ Values(const Fill& fill, const Coordinates& c, const Run& run)
        : fill(fill), index(run.line(c.index)), j(run.line(c.j)), free(run.line(c.free)),
          position(run.line(c.position)), pixel_sum(run.line(c.pixel_sum)), positions(c.positions) {}

    __device__ __forceinline__ double with_sign(double value, u64 h) const {
        return __longlong_as_double(__double_as_longlong(value) ^ (h & fill.is_signed) << 63);
    }

    __device__ __forceinline__ double random(u32 i) const {
        const u64 h = mixed(counter[i]);
        return with_sign(floor(double(i64(h >> 11)) * fill.scaled_count) * fill.step + fill.low, h);
    }

    // A run changes at most one of j and free, so the other's hash is made once.
    __device__ __forceinline__ double balanced(u32 i) const {
        const double value = with_sign(fill.low, j.step ? hashed(fill.shared_key, j[i]) : first_j_hash);
        const u64 h = free.step ? hashed(fill.key, free[i]) : first_free_hash;
        if (fill.pattern == SIGNS) return with_sign(value, h);
        const u32 phase = (first_phase + i * u32(j.step + pixel_sum.step) + modulo_5(h)) % 5;
        return value * (phase < 2 ? 2 : phase == 3 ? -2 : -1);
    }

    __device__ __forceinline__ bool is_kept(u32 i) const {
        if (position[i] < fill.keep_start || position[i] >= fill.keep_stop) return false;
        const u64 within = position[i] % fill.keep_width;
        const u64 h = hashed(~fill.key, free[i] * positions + position[i] - within);
        return within == (h >> 32) * fill.keep_width >> 32;
    }

    // As if nothing were planted.
    __device__ __forceinline__ double drawn(u32 i) const {
        if (!PLAIN && fill.keep_width && !is_kept(i)) return 0;
        const double value = PLAIN || fill.pattern == RANDOM ? random(i) : balanced(i);
        return value * (i % 2 ? odd_step_factor : even_step_factor);
    }

    __device__ __forceinline__ double operator[](u32 i) const {
#pragma unroll
        for (int k = 0; k < MOST_PLANTED; ++k)
            if (index[i] == fill.planted[k].index) return fill.planted[k].value;
        return drawn(i);
    }
};

template <int TYPE, bool PLAIN>
__global__ void write_fill(u64 first_block, const Traversal traversal, const Array array, const Coordinates coordinates,
                           const Fill fill) {
    const int type = TYPE == ANY_TYPE ? array.type : TYPE;
    const Run run(traversal, thread_number(first_block));
    const Values<PLAIN> values(fill, coordinates, run);
    const Line offset = run.line(array.offset);
#pragma unroll 4
    for (u32 i = 0; i < run.length; ++i) store_bits(type, array.data, offset[i], encode(type, values.drawn(i)));
    // Planted afterwards, so that the loop above need not look for them.
#pragma unroll 1
    for (int k = MOST_PLANTED - 1; k >= 0; --k) {
        const u64 ahead = fill.planted[k].index - values.index.first, step = values.index.step;
        if (ahead < run.length * step && ahead % step == 0)
            store_bits(type, array.data, offset[ahead / step], encode(type, fill.planted[k].value));
    }
}

template <int TYPE, bool PLAIN>
__global__ void check_fill(u64 first_block, const Traversal traversal, const Array array, const Coordinates coordinates,
                           const Fill fill, Tally* changed) {
    const int type = TYPE == ANY_TYPE ? array.type : TYPE;
    const Run run(traversal, thread_number(first_block));
    const Values<PLAIN> values(fill, coordinates, run);
    const Line offset = run.line(array.offset);
    u32 count = 0, first = 0;
    for (u32 batch = 0; batch < run.length; batch += BATCH) {
        u64 bits[BATCH];
#pragma unroll
        for (u32 k = 0; k < BATCH; ++k) bits[k] = load_bits(type, array.data, offset[min(batch + k, run.length - 1)]);
#pragma unroll
        for (u32 k = 0; k < BATCH; ++k)
            if (batch + k < run.length && bits[k] != encode(type, values[batch + k]) && count++ == 0) first = batch + k;
    }
    changed->add(count, values.index[first]);
}
