// <hip/hip_bf16.h>
#pragma once

struct __hip_bfloat16_raw {
    uint16_t x;
};
struct alignas(4) __hip_bfloat162_raw {
    uint16_t x, y;
};

struct __hip_bfloat16 : conformance_prelude::Scalar<conformance_prelude::Bfloat16Format, __hip_bfloat16_raw> {
    using Scalar::Scalar;
};
struct __hip_bfloat162 : conformance_prelude::Pair<__hip_bfloat16, __hip_bfloat162_raw> {
    using Pair::Pair;
};

namespace conformance_prelude {
template <> inline constexpr bool is_scalar16<__hip_bfloat16> = true;
template <> inline constexpr bool is_pair16<__hip_bfloat162> = true;
}  // namespace conformance_prelude

CONFORMANCE_CONVERSIONS(__hip_bfloat16, __hip_bfloat162, bfloat16)

#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)
