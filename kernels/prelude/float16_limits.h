// std::numeric_limits of the 16-bit types.
#pragma once

namespace conformance_std {

template <class T, int Digits> struct float16_limits {
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_signed = true;
    static constexpr bool has_infinity = true, has_quiet_NaN = true;
    static constexpr int radix = 2, digits = Digits;
    static __device__ T min() { return from_bits(exponent_step); }
    static __device__ T max() { return from_bits(infinite - 1); }
    static __device__ T lowest() { return from_bits(0x8000 | (infinite - 1)); }
    static __device__ T epsilon() { return T(1.0f / exponent_step); }
    static __device__ T denorm_min() { return from_bits(1); }
    static __device__ T infinity() { return from_bits(infinite); }
    static __device__ T quiet_NaN() { return from_bits(0x7fff); }

  private:
    static constexpr int exponent_step = 1 << (Digits - 1), infinite = 0x8000 - exponent_step;
    static __device__ T from_bits(uint16_t bits) { return conformance_prelude::reinterpret<T>(bits); }
};

template <> struct numeric_limits<__half> : float16_limits<__half, 11> {};
template <> struct numeric_limits<__hip_bfloat16> : float16_limits<__hip_bfloat16, 8> {};
template <> struct numeric_limits<hip_bfloat16> : float16_limits<hip_bfloat16, 8> {};

}  // namespace conformance_std
