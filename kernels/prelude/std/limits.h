// <limits> and <cfloat>.
#pragma once

#define FLT_MIN 0x1p-126f
#define FLT_MAX 0x1.fffffep127f
#define FLT_EPSILON 0x1p-23f
#define FLT_MANT_DIG 24
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_EPSILON 0x1p-52
#define DBL_MANT_DIG 53
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define HUGE_VALF INFINITY
#define HUGE_VAL double(INFINITY)

namespace conformance_std {

template <class T> struct integer_limits {
    static constexpr bool is_specialized = true, is_integer = true, is_exact = true, is_signed = is_signed_v<T>;
    static constexpr bool is_iec559 = false, has_infinity = false, has_quiet_NaN = false;
    static constexpr int radix = 2, digits = is_same_v<T, bool> ? 1 : 8 * sizeof(T) - is_signed;
    static __device__ constexpr T max() { return T(~0ULL >> (64 - digits)); }
    static __device__ constexpr T min() { return is_signed ? T(-max() - 1) : T(0); }
    static __device__ constexpr T lowest() { return min(); }
    static __device__ constexpr T epsilon() { return 0; }
    static __device__ constexpr T infinity() { return 0; }
    static __device__ constexpr T quiet_NaN() { return 0; }
};

template <class T> struct floating_limits {
    static constexpr bool is_single = sizeof(T) == 4;
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_signed = true;
    static constexpr bool is_iec559 = true, has_infinity = true, has_quiet_NaN = true;
    static constexpr int radix = 2, digits = is_single ? FLT_MANT_DIG : DBL_MANT_DIG;
    static constexpr int max_exponent = is_single ? 128 : 1024, min_exponent = 3 - max_exponent;
    static __device__ constexpr T max() { return T(is_single ? FLT_MAX : DBL_MAX); }
    static __device__ constexpr T min() { return T(is_single ? FLT_MIN : DBL_MIN); }
    static __device__ constexpr T lowest() { return -max(); }
    static __device__ constexpr T epsilon() { return T(is_single ? FLT_EPSILON : DBL_EPSILON); }
    static __device__ constexpr T denorm_min() { return T(is_single ? 0x1p-149 : 0x1p-1074); }
    static __device__ constexpr T infinity() { return INFINITY; }
    static __device__ constexpr T quiet_NaN() { return NAN; }
};

struct unknown_limits {
    static constexpr bool is_specialized = false, is_integer = false, has_infinity = false, has_quiet_NaN = false;
};

template <class T>
struct numeric_limits : conditional_t<is_integral_v<T>, integer_limits<remove_cv_t<T>>,
                        conditional_t<is_floating_point_v<T>, floating_limits<remove_cv_t<T>>, unknown_limits>> {};

}  // namespace conformance_std
