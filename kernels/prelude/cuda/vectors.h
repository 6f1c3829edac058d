// HIP's vector types have operators, element by element; CUDA's have none.
#pragma once

namespace conformance_prelude {

template <class T>
inline constexpr bool is_vector =
    is_one_of<T, char2, char3, char4, uchar2, uchar3, uchar4, short2, short3, short4, ushort2, ushort3, ushort4, int2,
              int3, int4, uint2, uint3, uint4, longlong2, ulonglong2, float2, float3, float4,
              double2, double3, double4>;

// The vector type of a vector with its like or with a number. For any other operands, there is none.
template <class A, class B>
using VectorOf = enable_if_t<is_vector<A> ? is_same_v<A, B> || is_arithmetic_v<B> : is_vector<B> && is_arithmetic_v<A>,
                             conditional_t<is_vector<A>, A, B>>;

template <class Vector> inline constexpr int length = sizeof(Vector) / sizeof(Vector::x);

template <class Vector, class T> CONFORMANCE_INLINE auto element(const T& operand, int index) {
    if constexpr (is_vector<T>) return (&operand.x)[index];
    else return decltype(Vector::x)(operand);
}

}  // namespace conformance_prelude

#define CONFORMANCE_OPERATOR(op)                                                                 \
    template <class A, class B, class Vector = conformance_prelude::VectorOf<A, B>>              \
    CONFORMANCE_INLINE Vector operator op(const A& a, const B& b) {                              \
        using namespace conformance_prelude;                                                     \
        Vector result;                                                                           \
        for (int i = 0; i < length<Vector>; ++i)                                                 \
            (&result.x)[i] = element<Vector>(a, i) op element<Vector>(b, i);                     \
        return result;                                                                           \
    }                                                                                            \
    template <class A, class B, class Vector = conformance_prelude::VectorOf<A, B>>              \
    CONFORMANCE_INLINE Vector& operator op##=(A& a, const B& b) { return a = a op b; }
CONFORMANCE_OPERATOR(+)
CONFORMANCE_OPERATOR(-)
CONFORMANCE_OPERATOR(*)
CONFORMANCE_OPERATOR(/)
#undef CONFORMANCE_OPERATOR

template <class A, class Vector = conformance_prelude::VectorOf<A, A>> CONFORMANCE_INLINE Vector operator-(const A& a) {
    return a * -1;
}

template <class A, class B, class Vector = conformance_prelude::VectorOf<A, B>>
CONFORMANCE_INLINE bool operator==(const A& a, const B& b) {
    using namespace conformance_prelude;
    for (int i = 0; i < length<Vector>; ++i)
        if (element<Vector>(a, i) != element<Vector>(b, i)) return false;
    return true;
}

template <class A, class B, class = conformance_prelude::VectorOf<A, B>>
CONFORMANCE_INLINE bool operator!=(const A& a, const B& b) {
    return !(a == b);
}
