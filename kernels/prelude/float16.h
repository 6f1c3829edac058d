// What __half and __hip_bfloat16 share, alone and in pairs: conversions and operators.
//
// An operation computes in float and rounds once more. Float has over twice their digits, so that is exact rounding.
#pragma once

namespace conformance_prelude {

template <class Format, class Raw> struct Scalar {
    uint16_t __x;

    Scalar() = default;
    __device__ constexpr Scalar(const Raw& raw) : __x(raw.x) {}
    __device__ Scalar(float value) : __x(Format::encode(value)) {}
    template <class T, enable_if_t<is_arithmetic_v<T>, int> = 0>
    __device__ Scalar(T value) : Scalar(narrow_to_odd(double(value))) {}

    __device__ operator float() const { return Format::decode(__x); }
    __device__ operator Raw() const { return reinterpret<Raw>(__x); }
};

template <class T, class Raw> struct alignas(4) Pair {
    T x, y;

    Pair() = default;
    __device__ constexpr Pair(const T& x, const T& y) : x(x), y(y) {}
    __device__ Pair(const Raw& raw) : Pair(reinterpret<Pair>(raw)) {}
    __device__ operator Raw() const { return reinterpret<Raw>(*this); }
};

// The types that get the operators and intrinsics. Each type's header enrols it.
template <class T> inline constexpr bool is_scalar16 = false;
template <class T> inline constexpr bool is_pair16 = false;

// The first such type among the arguments of an intrinsic, to which the others convert.
template <class... T> struct first_scalar16 {};
template <class T, class... Rest>
struct first_scalar16<T, Rest...> : conditional_t<is_scalar16<T>, type_identity<T>, first_scalar16<Rest...>> {};
template <class... T> using ScalarOf = typename first_scalar16<T...>::type;

template <class T, class Result = T> using IfScalar = enable_if_t<is_scalar16<T>, Result>;
template <class T, class Result = T> using IfPair = enable_if_t<is_pair16<T>, Result>;
template <class T, class Result = T> using IfEither = enable_if_t<is_scalar16<T> || is_pair16<T>, Result>;

}  // namespace conformance_prelude

#define CONFORMANCE_SCALAR(...) template <class T> CONFORMANCE_INLINE conformance_prelude::IfScalar<T, __VA_ARGS__>
#define CONFORMANCE_PAIR(...) template <class T> CONFORMANCE_INLINE conformance_prelude::IfPair<T, __VA_ARGS__>
#define CONFORMANCE_EITHER(...) template <class T> CONFORMANCE_INLINE conformance_prelude::IfEither<T, __VA_ARGS__>

// Comparisons of scalars, and arithmetic with other types, need nothing here: they convert to float.
#define CONFORMANCE_OPERATOR(op)                                                                          \
    CONFORMANCE_SCALAR(T) operator op(T a, T b) { return T(float(a) op float(b)); }                       \
    CONFORMANCE_PAIR(T) operator op(T a, T b) { return T(a.x op b.x, a.y op b.y); }                       \
    CONFORMANCE_EITHER(T&) operator op##=(T& a, conformance_std::type_identity_t<T> b) { return a = a op b; }
CONFORMANCE_OPERATOR(+)
CONFORMANCE_OPERATOR(-)
CONFORMANCE_OPERATOR(*)
CONFORMANCE_OPERATOR(/)
#undef CONFORMANCE_OPERATOR

CONFORMANCE_EITHER(T) operator+(T a) { return a; }
CONFORMANCE_SCALAR(T) operator-(T a) { return T(-float(a)); }
CONFORMANCE_PAIR(T) operator-(T a) { return T(-a.x, -a.y); }
CONFORMANCE_PAIR(bool) operator==(T a, T b) { return a.x == b.x && a.y == b.y; }
CONFORMANCE_PAIR(bool) operator!=(T a, T b) { return !(a == b); }
CONFORMANCE_SCALAR(T&) operator++(T& a) { return a += T(1.0f); }
CONFORMANCE_SCALAR(T&) operator--(T& a) { return a -= T(1.0f); }

CONFORMANCE_SCALAR(T) operator++(T& a, int) {
    T before = a;
    ++a;
    return before;
}

CONFORMANCE_SCALAR(T) operator--(T& a, int) {
    T before = a;
    --a;
    return before;
}
