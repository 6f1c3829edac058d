// The element types of the matrix instructions, to and from the host's.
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

template <class Sum>
[[gnu::always_inline]] inline Sum load(Element type, const void* items, int index) {
    switch (type) {
        case Element::f32: return item_of<float>(items, index);
        case Element::f16: return HalfFormat::decode(item_of<uint16_t>(items, index));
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

template <class Sum>
void decode(Element type, const void* items, int count, Sum* out, int pitch) {
    for (int index = 0; index < count; ++index) out[index * pitch] = load<Sum>(type, items, index);
}

inline void store(const MatrixOperation& op, void* items, int index, float value) {
    if (op.d_type == Element::f32) return set_item(items, index, value);
    set_item(items, index, op.d_type == Element::f16 ? HalfFormat::encode(value) : Bfloat16Format::encode(value));
}

inline void store(const MatrixOperation& op, void* items, int index, double value) {
    if (op.d_type == Element::f64) return set_item(items, index, value);
    if (op.saturate) value = fmin(fmax(value, INT32_MIN), INT32_MAX);
    set_item(items, index, uint32_t(int64_t(value)));
}

}  // namespace emulator
