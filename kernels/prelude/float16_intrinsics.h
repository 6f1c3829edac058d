// The intrinsics that have one name for __half and for __hip_bfloat16.
#pragma once

namespace conformance_prelude {
CONFORMANCE_INLINE float saturate(float value) { return fminf(fmaxf(value, 0.0f), 1.0f); }
}  // namespace conformance_prelude

// Each macro defines an intrinsic on scalars, from an expression in the floats a and b, and its form on pairs.
#define CONFORMANCE_UNARY(name, pair_name, expression) \
    CONFORMANCE_SCALAR(T) name(T value) {              \
        float a = value;                               \
        return T(expression);                          \
    }                                                  \
    CONFORMANCE_PAIR(T) pair_name(T a) { return T(name(a.x), name(a.y)); }

#define CONFORMANCE_BINARY(Result, name, pair_name, expression)                    \
    template <class A, class B, class T = conformance_prelude::ScalarOf<A, B>>     \
    CONFORMANCE_INLINE Result name(A first, B second) {                            \
        float a = T(first), b = T(second);                                         \
        return Result(expression);                                                 \
    }                                                                              \
    CONFORMANCE_PAIR(T) pair_name(T a, T b) { return T(name(a.x, b.x), name(a.y, b.y)); }

#define CONFORMANCE_COMPARISON(name, expression)                    \
    CONFORMANCE_BINARY(bool, __h##name, __h##name##2, expression)   \
    CONFORMANCE_PAIR(bool) __hb##name##2(T a, T b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }

CONFORMANCE_UNARY(__habs, __habs2, fabsf(a))
CONFORMANCE_UNARY(__hneg, __hneg2, -a)
CONFORMANCE_UNARY(hceil, h2ceil, ceilf(a))
CONFORMANCE_UNARY(hfloor, h2floor, floorf(a))
CONFORMANCE_UNARY(hrint, h2rint, rintf(a))
CONFORMANCE_UNARY(htrunc, h2trunc, truncf(a))
CONFORMANCE_UNARY(hrcp, h2rcp, 1.0f / a)
CONFORMANCE_UNARY(hsqrt, h2sqrt, sqrtf(a))
CONFORMANCE_UNARY(hrsqrt, h2rsqrt, 1.0f / sqrtf(a))
CONFORMANCE_UNARY(hexp, h2exp, expf(a))
CONFORMANCE_UNARY(hexp2, h2exp2, exp2f(a))
CONFORMANCE_UNARY(hexp10, h2exp10, powf(10.0f, a))
CONFORMANCE_UNARY(hlog, h2log, logf(a))
CONFORMANCE_UNARY(hlog2, h2log2, log2f(a))
CONFORMANCE_UNARY(hlog10, h2log10, log10f(a))
CONFORMANCE_UNARY(hsin, h2sin, sinf(a))
CONFORMANCE_UNARY(hcos, h2cos, cosf(a))

CONFORMANCE_BINARY(T, __hadd, __hadd2, a + b)
CONFORMANCE_BINARY(T, __hsub, __hsub2, a - b)
CONFORMANCE_BINARY(T, __hmul, __hmul2, a * b)
CONFORMANCE_BINARY(T, __hdiv, __h2div, a / b)
CONFORMANCE_BINARY(T, __hadd_rn, __hadd2_rn, a + b)
CONFORMANCE_BINARY(T, __hsub_rn, __hsub2_rn, a - b)
CONFORMANCE_BINARY(T, __hmul_rn, __hmul2_rn, a * b)
CONFORMANCE_BINARY(T, __hadd_sat, __hadd2_sat, conformance_prelude::saturate(a + b))
CONFORMANCE_BINARY(T, __hsub_sat, __hsub2_sat, conformance_prelude::saturate(a - b))
CONFORMANCE_BINARY(T, __hmul_sat, __hmul2_sat, conformance_prelude::saturate(a * b))
CONFORMANCE_BINARY(T, __hmax, __hmax2, fmaxf(a, b))
CONFORMANCE_BINARY(T, __hmin, __hmin2, fminf(a, b))
CONFORMANCE_BINARY(T, __hmax_nan, __hmax2_nan, a != a || a > b ? a : b)
CONFORMANCE_BINARY(T, __hmin_nan, __hmin2_nan, a != a || a < b ? a : b)

CONFORMANCE_COMPARISON(eq, a == b)
CONFORMANCE_COMPARISON(ne, a < b || a > b)
CONFORMANCE_COMPARISON(lt, a < b)
CONFORMANCE_COMPARISON(le, a <= b)
CONFORMANCE_COMPARISON(gt, a > b)
CONFORMANCE_COMPARISON(ge, a >= b)
CONFORMANCE_COMPARISON(equ, !(a < b || a > b))
CONFORMANCE_COMPARISON(neu, a != b)
CONFORMANCE_COMPARISON(ltu, !(a >= b))
CONFORMANCE_COMPARISON(leu, !(a > b))
CONFORMANCE_COMPARISON(gtu, !(a <= b))
CONFORMANCE_COMPARISON(geu, !(a < b))

#undef CONFORMANCE_UNARY
#undef CONFORMANCE_BINARY
#undef CONFORMANCE_COMPARISON

template <class A, class B, class C, class T = conformance_prelude::ScalarOf<A, B, C>>
CONFORMANCE_INLINE T __hfma(A a, B b, C c) {
    return T(double(T(a)) * double(T(b)) + double(T(c)));
}
CONFORMANCE_SCALAR(T) __hfma_sat(T a, T b, T c) { return T(conformance_prelude::saturate(__hfma(a, b, c))); }
CONFORMANCE_PAIR(T) __hfma2(T a, T b, T c) { return T(__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)); }
CONFORMANCE_PAIR(T) __hfma2_sat(T a, T b, T c) { return T(__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y)); }

CONFORMANCE_SCALAR(bool) __hisnan(T a) { return a != a; }
CONFORMANCE_SCALAR(int) __hisinf(T a) { return (a == INFINITY) - (a == -INFINITY); }
CONFORMANCE_PAIR(T) __hisnan2(T a) { return T(__hisnan(a.x), __hisnan(a.y)); }

CONFORMANCE_PAIR(float) __low2float(T a) { return a.x; }
CONFORMANCE_PAIR(float) __high2float(T a) { return a.y; }
CONFORMANCE_PAIR(T) __lowhigh2highlow(T a) { return T(a.y, a.x); }

namespace conformance_prelude {

// `value` rounded towards `target`: zero, or either infinity. Neighbouring magnitudes have neighbouring codes.
template <class T> CONFORMANCE_INLINE T round_towards(float target, float value) {
    T nearest = value;
    bool overshot = target < value ? nearest > value : nearest < value;
    if (!overshot) return nearest;
    return reinterpret<T>(uint16_t(reinterpret<uint16_t>(nearest) + (fabsf(nearest) > fabsf(value) ? -1 : 1)));
}

}  // namespace conformance_prelude

// The conversions whose names spell the type: __float2half, __bfloat162float, __ushort_as_half and their kin.
#define CONFORMANCE_CONVERSIONS(T, T2, name)                                                                         \
    CONFORMANCE_INLINE T __float2##name(float a) { return a; }                                                       \
    CONFORMANCE_INLINE T __double2##name(double a) { return a; }                                                     \
    CONFORMANCE_INLINE T __float2##name##_rn(float a) { return a; }                                                  \
    CONFORMANCE_INLINE T __float2##name##_rz(float a) { return conformance_prelude::round_towards<T>(0, a); }        \
    CONFORMANCE_INLINE T __float2##name##_ru(float a) { return conformance_prelude::round_towards<T>(INFINITY, a); } \
    CONFORMANCE_INLINE T __float2##name##_rd(float a) { return conformance_prelude::round_towards<T>(-INFINITY, a); }\
    CONFORMANCE_INLINE float __##name##2float(T a) { return a; }                                                     \
    CONFORMANCE_INLINE T __short_as_##name(short a) { return conformance_prelude::reinterpret<T>(a); }               \
    CONFORMANCE_INLINE T __ushort_as_##name(ushort a) { return conformance_prelude::reinterpret<T>(a); }             \
    CONFORMANCE_INLINE short __##name##_as_short(T a) { return a.__x; }                                              \
    CONFORMANCE_INLINE ushort __##name##_as_ushort(T a) { return a.__x; }                                            \
    CONFORMANCE_INLINE T2 make_##name##2(T a, T b) { return T2(a, b); }                                              \
    CONFORMANCE_INLINE T2 __halves2##name##2(T a, T b) { return T2(a, b); }                                          \
    CONFORMANCE_INLINE T2 __##name##2##name##2(T a) { return T2(a, a); }                                             \
    CONFORMANCE_INLINE T2 __float2##name##2_rn(float a) { return T2(a, a); }                                         \
    CONFORMANCE_INLINE T2 __floats2##name##2_rn(float a, float b) { return T2(a, b); }                               \
    CONFORMANCE_INLINE T2 __float22##name##2_rn(float2 a) { return T2(a.x, a.y); }                                   \
    CONFORMANCE_INLINE float2 __##name##22float2(T2 a) { return float2{float(a.x), float(a.y)}; }                    \
    CONFORMANCE_INLINE T __low2##name(T2 a) { return a.x; }                                                          \
    CONFORMANCE_INLINE T __high2##name(T2 a) { return a.y; }                                                         \
    CONFORMANCE_INLINE T2 __low2##name##2(T2 a) { return T2(a.x, a.x); }                                             \
    CONFORMANCE_INLINE T2 __high2##name##2(T2 a) { return T2(a.y, a.y); }                                            \
    CONFORMANCE_INLINE T2 __lows2##name##2(T2 a, T2 b) { return T2(a.x, b.x); }                                      \
    CONFORMANCE_INLINE T2 __highs2##name##2(T2 a, T2 b) { return T2(a.y, b.y); }                                     \
    CONFORMANCE_INTEGER_CONVERSIONS(T, name, short, short)                                                           \
    CONFORMANCE_INTEGER_CONVERSIONS(T, name, ushort, ushort)                                                         \
    CONFORMANCE_INTEGER_CONVERSIONS(T, name, int, int)                                                               \
    CONFORMANCE_INTEGER_CONVERSIONS(T, name, uint, uint)                                                             \
    CONFORMANCE_INTEGER_CONVERSIONS(T, name, int64_t, ll)                                                            \
    CONFORMANCE_INTEGER_CONVERSIONS(T, name, uint64_t, ull)

#define CONFORMANCE_INTEGER_CONVERSIONS(T, name, Integer, integer)                                   \
    CONFORMANCE_INLINE T __##integer##2##name##_rn(Integer a) { return a; }                          \
    CONFORMANCE_INLINE Integer __##name##2##integer##_rn(T a) { return Integer(rintf(a)); }          \
    CONFORMANCE_INLINE Integer __##name##2##integer##_rz(T a) { return Integer(float(a)); }          \
    CONFORMANCE_INLINE Integer __##name##2##integer##_ru(T a) { return Integer(ceilf(a)); }          \
    CONFORMANCE_INLINE Integer __##name##2##integer##_rd(T a) { return Integer(floorf(a)); }
