// The portable builtins of clang, which NVRTC lacks.
#pragma once

#define __builtin_fma fma
#define __builtin_fmaf fmaf
#define __builtin_fabs fabs
#define __builtin_fabsf fabsf
#define __builtin_fmax fmax
#define __builtin_fmaxf fmaxf
#define __builtin_fmin fmin
#define __builtin_fminf fminf
#define __builtin_sqrtf sqrtf
#define __builtin_rintf rintf
#define __builtin_expf expf
#define __builtin_isnan(x) ::isnan(double(x))
#define __builtin_isinf(x) ::isinf(double(x))
#define __builtin_inff() INFINITY
#define __builtin_huge_valf() INFINITY
#define __builtin_nanf(payload) NAN

#define __builtin_clz __clz
#define __builtin_clzll __clzll
#define __builtin_ctz(value) __clz(__brev(value))
#define __builtin_ctzll(value) __clzll(__brevll(value))
#define __builtin_popcount __popc
#define __builtin_popcountll __popcll

#define __is_same(...) conformance_std::is_same_v<__VA_ARGS__>
#define __builtin_memcpy memcpy
#define __builtin_memset memset
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) static_cast<void>(*(address) = (value))
#define __builtin_trap __trap
