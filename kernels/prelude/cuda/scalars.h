// clang's own 16-bit types, which NVRTC lacks. They differ from __half and __hip_bfloat16, as sources overload on all.
#pragma once

namespace conformance_prelude {

struct BuiltinBits {
    uint16_t x;
};
template <class Format> struct Builtin16 : Scalar<Format, BuiltinBits> {
    using Scalar<Format, BuiltinBits>::Scalar;
};
template <class Format> inline constexpr bool is_scalar16<Builtin16<Format>> = true;

}  // namespace conformance_prelude

#define _Float16 conformance_prelude::Builtin16<conformance_prelude::HalfFormat>
#define __bf16 conformance_prelude::Builtin16<conformance_prelude::Bfloat16Format>
#define __builtin_fabsf16(x) _Float16(fabsf(x))
