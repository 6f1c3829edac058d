// <hip/hip_fp8.h>: the scalar types. As in ROCm, a finite value that is too large saturates.
#pragma once

namespace conformance_prelude {

template <class Format> struct Fp8 {
    uint8_t __x;

    Fp8() = default;
    __device__ Fp8(float value) : __x(Format::encode(value, true)) {}
    template <class T, enable_if_t<is_arithmetic_v<T>, int> = 0>
    __device__ Fp8(T value) : Fp8(narrow_to_odd(double(value))) {}

    __device__ operator float() const { return Format::decode(__x); }
};

using E4m3 = Fp8Format<3, 7, 0x7e>;
using E5m2 = Fp8Format<2, 15, 0x7b>;
using E4m3Fnuz = Fp8Format<3, 8, 0x7f>;
using E5m2Fnuz = Fp8Format<2, 16, 0x7f>;

}  // namespace conformance_prelude

#ifndef CONFORMANCE_HAS_FP8_OCP
using __hip_fp8_e4m3 = conformance_prelude::Fp8<conformance_prelude::E4m3>;
using __hip_fp8_e5m2 = conformance_prelude::Fp8<conformance_prelude::E5m2>;
#endif
#ifndef CONFORMANCE_HAS_FP8_FNUZ
using __hip_fp8_e4m3_fnuz = conformance_prelude::Fp8<conformance_prelude::E4m3Fnuz>;
using __hip_fp8_e5m2_fnuz = conformance_prelude::Fp8<conformance_prelude::E5m2Fnuz>;
#endif

#if !defined(CONFORMANCE_HAS_FP8_OCP) && !defined(CONFORMANCE_HAS_FP8_FNUZ)
typedef uint8_t __hip_fp8_storage_t;
enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };

CONFORMANCE_INLINE uint8_t __hip_cvt_float_to_fp8(float value, __hip_saturation_t saturate,
                                                  __hip_fp8_interpretation_t format) {
    switch (format) {
        case __HIP_E4M3: return conformance_prelude::E4m3::encode(value, saturate);
        case __HIP_E5M2: return conformance_prelude::E5m2::encode(value, saturate);
        case __HIP_E4M3_FNUZ: return conformance_prelude::E4m3Fnuz::encode(value, saturate);
        default: return conformance_prelude::E5m2Fnuz::encode(value, saturate);
    }
}
#endif
