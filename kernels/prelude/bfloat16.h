// <hip/hip_bfloat16.h>: the older type, whose bits are public and whose constructor is explicit.
#pragma once

struct hip_bfloat16 {
    uint16_t data;

    enum truncate_t { truncate };

    hip_bfloat16() = default;
    explicit __device__ hip_bfloat16(float value) : data(conformance_prelude::Bfloat16Format::encode(value)) {}
    explicit __device__ hip_bfloat16(float value, truncate_t)
        : data(conformance_prelude::reinterpret<uint32_t>(value) >> 16 | (value != value ? 0x40 : 0)) {}

    __device__ operator float() const { return conformance_prelude::Bfloat16Format::decode(data); }
    __device__ hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }

    static __device__ hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
    static __device__ hip_bfloat16 round_to_bfloat16(float value, truncate_t) { return hip_bfloat16(value, truncate); }
};

namespace conformance_prelude {
template <> inline constexpr bool is_scalar16<hip_bfloat16> = true;
}  // namespace conformance_prelude
