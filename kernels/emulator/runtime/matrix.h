// The matrix instructions, by AMD's published layouts of matrices over lanes.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#define __device__
#define CONFORMANCE_INLINE inline
#include "../../prelude/std/type_traits.h"
// The two below need the one above.
#include "../../prelude/formats.h"
#include "../../prelude/fp8.h"
#include "../abi.h"
#include "dot.h"
#include "launch.h"

namespace emulator {

using namespace conformance_prelude;

template <class T>
T item_of(const void* items, int index) {
    T item;
    memcpy(&item, static_cast<const char*>(items) + index * sizeof(T), sizeof(T));
    return item;
}

template <class T>
void set_item(void* items, int index, T item) {
    memcpy(static_cast<char*>(items) + index * sizeof(T), &item, sizeof(T));
}

[[gnu::always_inline]] inline float from_half(uint16_t bits) {
#ifdef __F16C__
    __fp16 half;
    memcpy(&half, &bits, sizeof half);
    return half;
#else
    return HalfFormat::decode(bits);
#endif
}

template <class Sum>
[[gnu::always_inline]] inline Sum load(Element type, const void* items, int index) {
    switch (type) {
        case Element::f32: return item_of<float>(items, index);
        case Element::f16: return from_half(item_of<uint16_t>(items, index));
        case Element::bf16: return Bfloat16Format::decode(item_of<uint16_t>(items, index));
        case Element::xf32: return reinterpret<float>(item_of<uint32_t>(items, index) & 0xffffe000);
        case Element::f64: return item_of<double>(items, index);
        case Element::i8: return item_of<int8_t>(items, index);
        case Element::u8: return item_of<uint8_t>(items, index);
        case Element::i32: return item_of<int32_t>(items, index);
        case Element::e4m3: return E4m3::decode(item_of<uint8_t>(items, index));
        case Element::e5m2: return E5m2::decode(item_of<uint8_t>(items, index));
        case Element::e4m3_fnuz: return E4m3Fnuz::decode(item_of<uint8_t>(items, index));
        default: return E5m2Fnuz::decode(item_of<uint8_t>(items, index));
    }
}

template <Element type, class Sum>
[[gnu::always_inline]] inline void store(void* items, int index, Sum value, bool saturate) {
    if constexpr (type == Element::f16) set_item(items, index, HalfFormat::encode(value));
    else if constexpr (type == Element::bf16) set_item(items, index, Bfloat16Format::encode(value));
    else if constexpr (type != Element::i32) set_item(items, index, value);
    else set_item(items, index, uint32_t(int64_t(saturate ? fmin(fmax(value, INT32_MIN), INT32_MAX) : value)));
}

// Calls `action` with the type as a constant, so that its loops do not switch on it.
template <Element type = Element::f16, class Action>
[[gnu::always_inline]] inline void with_type(Element given, Action action) {
    if (given == type) return action(integral_constant<Element, type>());
    if constexpr (type != Element::e5m2_fnuz) with_type<Element(1 + int(type))>(given, action);
}

// Turns each lane's items into a column.
template <class Sum>
void gather(Element type, const void* const* lanes, int lane_count, int items, Sum (*out)[max_lanes]) {
    with_type(type, [&](auto constant) {
        for (int first = 0; first < lane_count; first += 8) {
            for (int item = 0; item < items; ++item) {
                Sum column[8];  // so that they are converted and stored as one vector
#pragma GCC unroll 8
                for (int lane = 0; lane < 8; ++lane) column[lane] = load<Sum>(constant, lanes[first + lane], item);
                memcpy(&out[item][first], column, sizeof column);
            }
        }
    });
}

// Where an element of a matrix is kept.
struct Slot {
    int lane, item;
};

// MFMA and gfx12's WMMA: a row of A, or a column of B, is cut into runs of k, one to a lane.
// On gfx11 a lane has the whole row, and each half of the wave has a copy.
inline int items_per_lane(const MatrixOperation& op) {
    return op.layout == LaneLayout::wmma_gfx11 ? op.k : op.m * op.k * op.blocks / launch->wave_size;
}

// Results come in columns, in runs of four rows to a lane (one row for float64).
[[gnu::always_inline]] inline Slot mfma_result(const MatrixOperation& op, int block, int row) {
    if (op.d_type == Element::f64) return op.m == 4 ? Slot{16 * row + 4 * block, 0} : Slot{16 * (row % 4), row / 4};
    int run = (block * op.m + row) / 4;
    int runs_across = op.m == 4 ? 16 : op.m == 16 ? 4 : 2;
    return {run % runs_across * op.m, run / runs_across * 4 + row % 4};
}

// The slot of a row's first column; the other columns are in the lanes that follow.
[[gnu::always_inline]] inline Slot result_row(const MatrixOperation& op, int block, int row) {
    if (op.layout == LaneLayout::mfma) return mfma_result(op, block, row);
    if (op.layout == LaneLayout::wmma_gfx12) return {row / 8 * 16, row % 8};
    bool is_narrow = op.d_type == Element::f16 || op.d_type == Element::bf16;
    return {row % 2 * 16, is_narrow ? row / 2 * 2 + op.high_half : row / 2};
}

// CBSZ and ABID hand one block's A to its neighbours.
inline int source_of_a(const MatrixOperation& op, int lane) {
    if (!op.cbsz) return lane;
    int block = lane / op.m % op.blocks;
    return lane + ((block >> op.cbsz << op.cbsz) + op.abid - block) * op.m;
}

// BLGP broadcasts or rotates groups of B's lanes.
inline int source_of_b(const MatrixOperation& op, int lane) {
    switch (op.blgp) {
    case 0: return lane;
    case 1: return lane % 32;
    case 2: return lane % 32 + 32;
    case 3: return (lane + 16) % 64;
    default: return lane % 16 + 16 * (op.blgp - 4);
    }
}

constexpr int max_items = 16;

// A wave's operands. The lanes of one item are side by side.
template <class Sum>
struct Operands {
    const int lanes = launch->wave_size, items;
    Sum a[max_items][max_lanes], b[max_items][max_lanes];
    void* d_lanes[max_lanes];

    Operands(const MatrixOperation& op, const MatrixOperation* const* fragments)
        : items(items_per_lane(op)) {
        const void *a_lanes[max_lanes], *b_lanes[max_lanes];
        for (int lane = 0; lane < lanes; ++lane) {
            const MatrixOperation& own = *fragments[lane];
            a_lanes[lane] = own.a, b_lanes[lane] = own.b, d_lanes[lane] = own.d;
        }
        for (int lane = 0; (op.cbsz || op.blgp) && lane < lanes; ++lane) {
            a_lanes[lane] = fragments[source_of_a(op, lane) & (lanes - 1)]->a;
            b_lanes[lane] = fragments[source_of_b(op, lane) & (lanes - 1)]->b;
        }
        gather(op.a_type, a_lanes, lanes, items, a);
        gather(op.b_type, b_lanes, lanes, items, b);
    }
};

// The lane that has the first run of k of a block's first row of A, or column of B.
inline int first_lane(const MatrixOperation& op, int block, Slot result) {
    return op.layout == LaneLayout::wmma_gfx11 ? result.lane : block * op.m;
}

// One fused multiply-add for each product.
template <class Sum, int m, Element d_type>
void multiply_as(MatrixOperation op, const Operands<Sum>& operands) {
    op.m = m, op.d_type = d_type;  // as they were, but now constants: the layouts divide by them
    const auto& [lanes, items, a, b, d_lanes] = operands;
    const int runs = op.k / items;

    // Several rows at once, since each sum is a chain of dependent additions.
    constexpr int rows = 4;
    typedef Sum Row __attribute__((vector_size(m * sizeof(Sum)), aligned(sizeof(Sum))));
    for (int block = 0; block < op.blocks; ++block) {
        for (int top = 0; top < m; top += rows) {
            Slot slots[rows];
            Row sums[rows];
            int first[rows];
#pragma GCC unroll 4
            for (int row = 0; row < rows; ++row) {
                const Slot slot = slots[row] = result_row(op, block, top + row);
                first[row] = first_lane(op, block, slot);
                for (int column = 0; column < m; ++column)
                    sums[row][column] = load<Sum>(d_type, d_lanes[slot.lane + column], slot.item);
            }
            for (int run = 0; run < runs; ++run) {
                for (int item = 0; item < items; ++item) {
#pragma GCC unroll 4
                    for (int row = 0; row < rows; ++row) {
                        const int lane = first[row] + run * op.blocks * m;
                        sums[row] += a[item][lane + top + row] * *reinterpret_cast<const Row*>(&b[item][lane]);
                    }
                }
            }
#pragma GCC unroll 4
            for (int row = 0; row < rows; ++row) {
                const Slot slot = slots[row];
                for (int column = 0; column < m; ++column)
                    store<d_type, Sum>(d_lanes[slot.lane + column], slot.item, sums[row][column], op.saturate);
            }
        }
    }
}

template <Element d_type, class Sum>
void multiply_as(const MatrixOperation& op, const Operands<Sum>& operands) {
    if (op.m == 32) return multiply_as<Sum, 32, d_type>(op, operands);
    op.m == 16 ? multiply_as<Sum, 16, d_type>(op, operands) : multiply_as<Sum, 4, d_type>(op, operands);
}

// Gives each factor as the multiplier sees it, and its scale.
inline void align(Family family, Element type, const float* given, double* factors, double* scales, int count) {
    using namespace dot;
    for (int first = 0; first < count; first += width) {
        const Values values = taken(__builtin_convertvector(item_of<Floats>(given + first, 0), Values), family, type);
        set_item(factors + first, 0, values);
        set_item(scales + first, 0, scale_of(values, least_normal(type)));
    }
}

// A few products at a time, in the order of the lanes and then of their items.
template <class Step>
void multiply_in_steps(const MatrixOperation op, const Operands<float>& operands) {
    using dot::Values;
    constexpr int count = sizeof Step::values / sizeof(Values), max_k = 32, max_m = 32;
    const auto& [lanes, items, given_a, given_b, d_lanes] = operands;
    double a[max_items * max_lanes], b[max_items * max_lanes];
    decltype(a) a_scales, b_scales;
    for (int item = 0, at = 0; item < items; ++item, at += max_lanes) {
        align(op.family, op.a_type, given_a[item], a + at, a_scales + at, lanes);
        align(op.family, op.b_type, given_b[item], b + at, b_scales + at, lanes);
    }
    int offsets[max_k];  // of each k, in those four arrays
    for (int k = 0; k < op.k; ++k) offsets[k] = k % items * max_lanes + k / items * op.blocks * op.m;

    for (int block = 0; block < op.blocks; ++block) {
        for (int row = 0; row < op.m; ++row) {
            const Slot slot = result_row(op, block, row);
            const int first = first_lane(op, block, slot);
            double sums[max_m];
            for (int column = 0; column < op.m; ++column)
                sums[column] = load<double>(op.d_type, d_lanes[slot.lane + column], slot.item);
            for (int k = 0; k < op.k; k += count) {
                for (int column = 0; column < op.m; column += dot::width) {
                    Step step;
#pragma GCC unroll 16
                    for (int i = 0; i < count; ++i) {
                        auto product = [at = first + offsets[k + i], row, column](double* left, double* right) {
                            return left[at + row] * *reinterpret_cast<Values*>(right + at + column);
                        };
                        step.values[i] = product(a, b), step.scales[i] = product(a_scales, b_scales);
                    }
                    auto& sum = *reinterpret_cast<Values*>(sums + column);
                    sum = step.add_to(sum, op.d_type);
                }
            }
            auto* keep = op.d_type == Element::f16 ? store<Element::f16, float> : store<Element::bf16, float>;
            for (int column = 0; column < op.m; ++column) {
                if (op.d_type == Element::f32) set_item(d_lanes[slot.lane + column], slot.item, float(sums[column]));
                else keep(d_lanes[slot.lane + column], slot.item, sums[column], false);
            }
        }
    }
}

// Whether all sums fit 24 bits, so that the quick way gives the same as the steps. It holds for most of the probes.
inline bool is_exact(const MatrixOperation& op, const Operands<float>& operands) {
    if (op.d_type != Element::f32 || op.family == Family::cdna2 || op.family == Family::rdna3) return false;
    dot::Extent a, b, c;
    for (int item = 0; item < operands.items; ++item)
        a.include(operands.a[item], operands.lanes), b.include(operands.b[item], operands.lanes);
    const int sums = op.m * op.m * op.blocks / operands.lanes;
    for (int lane = 0; lane < operands.lanes; ++lane) c.include(operands.d_lanes[lane], sums);
    const double product = a.largest(dot::least_normal(op.a_type)) * b.largest(dot::least_normal(op.b_type));
    const double finest = fmin(fmin(a.finest() * b.finest(), c.finest()), 0x1p100);
    return finest >= dot::least_float && op.k * product + c.largest() < finest * 0x1p24;
}

using Multiply = void(MatrixOperation, const Operands<float>&);

inline Multiply* steps_of(const MatrixOperation& op) {
    using namespace dot;
    const bool is_fp8 = op.a_type >= Element::e4m3, in_pairs = items_per_lane(op) == 2;
    switch (op.family) {
        case Family::cdna1: return in_pairs ? multiply_in_steps<Cdna1<2>> : multiply_in_steps<Cdna1<4>>;
        case Family::cdna2: return in_pairs ? multiply_in_steps<Cdna2<2>> : multiply_in_steps<Cdna2<4>>;
        case Family::cdna3:
            if (is_fp8) return multiply_in_steps<Cdna3<16>>;
            return in_pairs || op.k == 4 ? multiply_in_steps<Cdna3<4>> : multiply_in_steps<Cdna3<8>>;
        case Family::rdna3: return multiply_in_steps<Rdna3>;
        default: return is_fp8 ? multiply_in_steps<Rdna4<8>> : multiply_in_steps<Rdna4<4>>;
    }
}

// Whether every lane has only zero bits there.
template <class Items>
bool is_clear(const MatrixOperation* const* fragments, Items MatrixOperation::*items, int nbytes) {
    for (unsigned lane = 0; lane < launch->wave_size; ++lane) {
        for (int word = 0; word < nbytes / 4; ++word)
            if (item_of<uint32_t>(fragments[lane]->*items, word)) return false;
    }
    return true;
}

// Whether zeros times finite factors meet sums of zero. So it is past a problem's edge, which may be most of a tile.
inline bool stays_zero(const MatrixOperation& op, const MatrixOperation* const* fragments) {
    const int lanes = launch->wave_size, items = items_per_lane(op), nbytes = items * bytes_of(op.a_type);
    if (op.d_type != Element::f32) return false;
    const bool is_a_clear = is_clear(fragments, &MatrixOperation::a, nbytes);
    if (!is_a_clear && !is_clear(fragments, &MatrixOperation::b, nbytes)) return false;
    if (!is_clear(fragments, &MatrixOperation::d, op.m * op.m * op.blocks / lanes * 4)) return false;
    const void* others[max_lanes];
    for (int lane = 0; lane < lanes; ++lane) others[lane] = is_a_clear ? fragments[lane]->b : fragments[lane]->a;
    float factors[max_items][max_lanes];
    gather(is_a_clear ? op.b_type : op.a_type, others, lanes, items, factors);
    dot::Extent extent;
    for (int item = 0; item < items; ++item) extent.include(factors[item], lanes);
    return isfinite(extent.largest());
}

inline void multiply(const MatrixOperation* const* fragments) {
    const MatrixOperation& op = *fragments[0];
    if (op.d_type == Element::f64) return multiply_as<Element::f64>(op, Operands<double>(op, fragments));
    if (op.d_type == Element::i32) return multiply_as<Element::i32>(op, Operands<double>(op, fragments));  // exactly
    if (stays_zero(op, fragments)) return;
    const Operands<float> operands(op, fragments);
    const bool has_model = op.family != Family::cdna4 && op.family != Family::cdna5;  // none is published for those
    if (op.a_type == Element::f32 || !has_model || is_exact(op, operands)) return multiply_as<Element::f32>(op, operands);
    steps_of(op)(op, operands);
}

template <class Step>
float dot2_as(unsigned a, unsigned b, float sum) {
    Step step;
    for (int i = 0; i < 2; ++i) {
        const dot::Values left = dot::all(load<double>(Element::f16, &a, i));
        const dot::Values right = dot::all(load<double>(Element::f16, &b, i));
        step.values[i] = left * right;
        step.scales[i] = dot::scale_of(left, dot::least_half) * dot::scale_of(right, dot::least_half);
    }
    return step.add_to(dot::all(sum), Element::f32)[0];
}

// v_dot2_f32_f16. Only RDNA's are modelled; the others round the exact sum once.
inline float dot2(Family family, unsigned a, unsigned b, float sum) {
    if (family == Family::rdna3) return dot2_as<dot::Rdna3>(a, b, sum);
    return family == Family::rdna4 ? dot2_as<dot::Rdna4<2>>(a, b, sum) : dot2_as<dot::Cdna1<2>>(a, b, sum);
}

}  // namespace emulator
