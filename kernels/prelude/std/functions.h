// <cmath>, and the small functions of <algorithm> and <utility>.
#pragma once

#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

// These go into std itself, where hipRTC's own overloads of a few would otherwise hide them.
namespace std {
using ::abs, ::fabs, ::fma, ::fmax, ::fmin, ::fmod, ::copysign, ::ldexp, ::frexp;
using ::ceil, ::floor, ::nearbyint, ::rint, ::round, ::trunc, ::lrint, ::lround;
using ::erf, ::erfc, ::exp, ::exp2, ::expm1, ::log, ::log10, ::log1p, ::log2, ::pow, ::sqrt, ::cbrt, ::hypot;
using ::acos, ::asin, ::atan, ::atan2, ::cos, ::cosh, ::sin, ::sinh, ::tan, ::tanh;
using ::isfinite, ::isinf, ::isnan, ::signbit;
using ::ceilf, ::erff, ::expf, ::fabsf, ::floorf, ::fmaf, ::fmaxf, ::fminf, ::logf, ::powf, ::roundf, ::sqrtf, ::tanhf;
using ::memcpy, ::memset, ::printf;
}  // namespace std

namespace conformance_std {

template <class T> __device__ constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> __device__ constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> __device__ constexpr const T& clamp(const T& value, const T& low, const T& high) {
    return value < low ? low : high < value ? high : value;
}

template <class T> __device__ constexpr remove_reference_t<T>&& move(T&& value) {
    return static_cast<remove_reference_t<T>&&>(value);
}
template <class T> __device__ constexpr T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }
template <class T> __device__ constexpr void swap(T& a, T& b) {
    T first = a;
    a = b;
    b = first;
}

template <class T, T... Values> struct integer_sequence {
    static __device__ constexpr size_t size() { return sizeof...(Values); }
};
template <class T, size_t Left, T... Values> struct count_down : count_down<T, Left - 1, T(Left - 1), Values...> {};
template <class T, T... Values> struct count_down<T, 0, Values...> : type_identity<integer_sequence<T, Values...>> {};
template <class T, T Count> using make_integer_sequence = typename count_down<T, Count>::type;
template <size_t... Values> using index_sequence = integer_sequence<size_t, Values...>;
template <size_t Count> using make_index_sequence = make_integer_sequence<size_t, Count>;

}  // namespace conformance_std
