// Ways to lose bits.
#pragma once

#include "fault.h"

template <class Narrow, class Real>
__device__ inline Real through(Real value) { return Real(widen(Narrow(float(value)))); }

__device__ inline float truncated_to_tf32(float value) { return __uint_as_float(__float_as_uint(value) & ~0x1fffu); }

__device__ inline float rounded_to_tf32(float value) {
    return truncated_to_tf32(__uint_as_float(__float_as_uint(value) + 0x1000));
}

// To so many significant bits.
__device__ inline double truncated(double value, int bits) {
    return __longlong_as_double(__double_as_longlong(value) & -(1LL << (53 - bits)));
}

__device__ inline double ties_away_from_zero(double value, int bits) {
    return truncated(__longlong_as_double(__double_as_longlong(value) + (1LL << (52 - bits))), bits);
}
