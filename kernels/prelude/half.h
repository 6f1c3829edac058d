// <hip/hip_fp16.h>
#pragma once

struct __half_raw {
    uint16_t x;
};
struct __half2_raw {
    __half_raw x, y;
};

struct __half : conformance_prelude::Scalar<conformance_prelude::HalfFormat, __half_raw> {
    using Scalar::Scalar;
};
struct __half2 : conformance_prelude::Pair<__half, __half2_raw> {
    using Pair::Pair;
};
using half = __half;
using half2 = __half2;

namespace conformance_prelude {
template <> inline constexpr bool is_scalar16<__half> = true;
template <> inline constexpr bool is_pair16<__half2> = true;
}  // namespace conformance_prelude

CONFORMANCE_CONVERSIONS(__half, __half2, half)
