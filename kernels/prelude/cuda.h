// The prelude of the cuda device: HIP's spellings on top of NVRTC. No header of the CUDA toolkit is needed.
#pragma once

#define __HIPCC_RTC__ 1
#define __HIPCC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIP_PLATFORM_NVIDIA__ 1

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

// hipRTC ignores a function that is only for the host; NVRTC would refuse it.
#undef __host__
#define __host__

// HIP code uses it in constant expressions, which CUDA's variable does not allow.
#define warpSize conformance_warp_size
inline constexpr int warpSize = 32;

#include "portable.h"
#include "signature.h"
#include "cuda/atomics.h"
#include "cuda/builtins.h"
#include "cuda/scalars.h"
#include "cuda/vectors.h"
#include "cuda/wave.h"

namespace __hip_internal = conformance_std;

CONFORMANCE_INLINE void abort() { __trap(); }
CONFORMANCE_EITHER(T) __ldg(const T* address) { return *address; }
