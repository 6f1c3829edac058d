// Types that AMD's compiler has built in and the host's may lack.
#pragma once

#if defined(__clang__) && !defined(__FLT16_MAX__)
#define _Float16 __fp16  // with -fnative-half-type

// This compiler calls it with integers, and libgcc's expects vector registers.
extern "C" __attribute__((weak)) uint16_t __truncdfhf2(double value) { return __half(value).__x; }
#ifndef __F16C__
extern "C" __attribute__((weak)) uint16_t __gnu_f2h_ieee(float value) { return __half(value).__x; }
extern "C" __attribute__((weak)) float __gnu_h2f_ieee(uint16_t bits) { return __half(__half_raw{bits}); }
#endif
#elif !defined(__clang__) && defined(__x86_64__) && defined(__FLT16_MAX__)
#define __fp16 _Float16
#elif !defined(__FLT16_MAX__)
#define _Float16 __half
#endif

#if defined(__clang__) ? __clang_major__ < 17 : __GNUC__ < 13
#define __bf16 emulator::BuiltinBfloat16
#endif

// Exact or correctly rounded, through float.
#define __builtin_fabsf16(x) _Float16(fabsf(x))
#define __builtin_sqrtf16(x) _Float16(sqrtf(x))
#define __builtin_fminf16(x, y) _Float16(fminf(x, y))
#define __builtin_fmaxf16(x, y) _Float16(fmaxf(x, y))
#define __builtin_fmaf16(x, y, z) _Float16(double(x) * double(y) + double(z))

namespace emulator {

struct BuiltinBfloat16Bits {
    uint16_t x;
};
struct BuiltinBfloat16 : conformance_prelude::Scalar<conformance_prelude::Bfloat16Format, BuiltinBfloat16Bits> {
    using Scalar::Scalar;
};

// Stands for ext_vector_type where the compiler lacks it, or lacks the element type.
template <class T, int N, bool = __is_class(T)> struct Extended {
    typedef T Vector __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N> struct Extended<T, N, true> {
    struct alignas(N * sizeof(T)) Vector {
        T items[N];

        T& operator[](int index) { return items[index]; }
        const T& operator[](int index) const { return items[index]; }
    };
};
template <class T, int N> using ExtendedVector = typename Extended<T, N>::Vector;

}  // namespace emulator

namespace conformance_prelude {
template <> inline constexpr bool is_scalar16<emulator::BuiltinBfloat16> = true;
}  // namespace conformance_prelude
