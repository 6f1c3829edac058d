// Uses the prelude as kernels in the wild do. Thread 0 writes the line of the first check that fails.
#ifdef WITH_INCLUDES
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include "hip/hip_fp8.h"
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdint.h>
#include <type_traits>

struct Tiny {};
namespace std {
template <> struct numeric_limits<Tiny> { static constexpr int digits = 3; };
}
static_assert(std::numeric_limits<Tiny>::digits == 3);
#endif

#ifndef __HIPCC_RTC__
#error every device defines __HIPCC_RTC__
#endif

typedef signed char int8_t;  // as sources written for hipRTC do
static_assert(sizeof(std::int64_t) == 8 && sizeof(uintptr_t) == 8 && sizeof(std::ptrdiff_t) == 8);
static_assert(std::numeric_limits<int8_t>::lowest() == -128 && std::numeric_limits<uint64_t>::max() == UINT64_MAX);
static_assert(std::numeric_limits<int>::max() == INT_MAX && std::numeric_limits<float>::lowest() == -FLT_MAX);
static_assert(std::numeric_limits<float>::infinity() > FLT_MAX);
static_assert(std::is_same_v<std::conditional_t<std::is_integral<short>::value, int, float>, int>);
static_assert(std::is_same<std::remove_cv_t<std::remove_pointer_t<const float*>>, float>::value);
static_assert(std::is_same_v<std::make_unsigned_t<int>, unsigned> && std::is_same_v<std::decay_t<const int&>, int>);
static_assert(std::is_same_v<std::common_type_t<int, float>, float> && std::is_signed_v<float>);
static_assert(std::is_trivially_copyable_v<__hip_bfloat16> && std::is_trivially_copyable_v<__hip_fp8_e5m2>);
static_assert(sizeof(__hip_bfloat162) == 4 && alignof(__hip_bfloat162) == 4 && alignof(__half2) == 4);
static_assert(std::make_index_sequence<5>::size() == 5);

constexpr int twice(int value) { return 2 * value; }

#define CHECK(...) \
    if (!(__VA_ARGS__)) return __LINE__

template <class Narrow> __device__ int check_arithmetic(float one) {
    Narrow a = Narrow(3 * one), b = static_cast<Narrow>(0.5f * one), sum = Narrow(0.0f);
    sum += a * b;
    sum -= -a / b;
    CHECK(float(sum) == 7.5f && b < a && a == a && a != b);
    CHECK(float(++a) == 4 && static_cast<int>(a) == 4 && static_cast<double>(b) == 0.5);
    using Limits = std::numeric_limits<Narrow>;
    CHECK(float(Limits::lowest()) == -float(Limits::max()) && float(Limits::max() + Limits::max()) == INFINITY);
    CHECK(Narrow(one) + Limits::epsilon() > Narrow(one) && float(Limits::infinity()) == __builtin_inff());
    CHECK(float(Narrow(4096 * one) + Narrow(one)) == 4096);
    return 0;
}

__device__ int check_half(float one) {
    __half a = __float2half(3 * one), b = 2, c = 0.5;
    CHECK(__half2float(__hfma(a, b, c)) == 6.5f && __hgt(a, b) && __heq(__hmax(a, b), a));
    CHECK(__half_as_ushort(c) == 0x3800 && __half2int_rz(__int2half_rn(-7)) == -7);
    CHECK(__half2float(__float2half_rz(2051 * one)) == 2050 && __half2float(__float2half_rd(-2049 * one)) == -2050);
    CHECK(__half2float(__float2half_ru(2049 * one)) == 2050 && __half2float(__float2half_rz(1e6f * one)) == 65504);
    half2 pair = __hfma2(__floats2half2_rn(one, 2), __half2half2(a), make_half2(b, c));
    CHECK(__low2float(pair) == 5 && __half22float2(pair + pair).y == 13 && float(pair.y) == 6.5f);
    return 0;
}

__device__ int check_bfloat16(float one) {
    __hip_bfloat16 a = __float2bfloat16(3 * one), b = 2.0f;
    CHECK(__bfloat162float(__hadd(a, __hmul(a, b))) == 9 && __bfloat16_as_ushort(b) == 0x4000);
    CHECK(float(__hip_bfloat16(257.0 * one + 0x1p-30)) == 258);  // through float, it would be a tie
    CHECK(__hip_bfloat16_raw(b).x == 0x4000 && __hisnan(__ushort_as_bfloat16(0x7fc0)));
    __hip_bfloat162 pair = __hmul2(__halves2bfloat162(a, b), __bfloat162bfloat162(b));
    CHECK(__bfloat1622float2(pair).x == 6 && __high2float(pair) == 4);
    CHECK(hip_bfloat16(259 * one, hip_bfloat16::truncate).data == 0x4381 && hip_bfloat16(259 * one).data == 0x4382);
    return 0;
}

struct Pair {
    float items[2];
    __host__ __device__ const float& operator[](int index) const { return items[index]; }
    __host__ float& operator[](int index) { return items[index]; }
};

__device__ int check_functions(float one) {
    static_assert(!__is_same(_Float16, __half));
    const Pair pair{{2049 * one, 257 * one}};
    CHECK(float(_Float16(pair[0])) == 2048 && float(__bf16(pair[1])) == 256 && !__builtin_isnan(_Float16(one)));
    CHECK(std::sqrt(4 * one) == 2 && std::fma(one, 2.0f, 3.0f) == 5 && std::abs(-one) == 1);
    CHECK(std::floor(1.5 * one) == 1);
    CHECK(std::isnan(NAN * one) && std::isinf(INFINITY * one) && std::isfinite(one));
    CHECK(std::min(one, 2.0f) == 1 && std::max<int>(one, 2) == 2 && min(int(one), 0) == 0 && twice(one) == 2);
    float4 vector = make_float4(one, 2, 3, 4);
    vector += vector * 2.0f;
    CHECK(vector.x == 3 && (vector - vector).y == 0 && vector.w == 12);
    CHECK(vector == vector && vector != -vector && __builtin_fmaf(one, 2, 3) == 5 && __builtin_ctz(8 * int(one)) == 3);
    std::uint_least16_t copy;
    __builtin_nontemporal_store(uint16_t(one), &copy);
    CHECK(__builtin_nontemporal_load(&copy) == int_fast8_t(1));
    CHECK(hipThreadIdx_x == 0 && hipGridDim_x == 1);
    assert(one == 1);
    return 0;
}

// N and T are also the names of template parameters in the prelude.
__global__ void dialect(int* line, float one) {
    static_assert(N == 3 && sizeof(T) == 8);
    int lines[] = {check_arithmetic<__half>(one), check_arithmetic<__hip_bfloat16>(one),
                   check_arithmetic<hip_bfloat16>(one), check_half(one), check_bfloat16(one), check_functions(one)};
    *line = 0;
    for (int failed : lines) *line = *line ? *line : failed;
}
