#pragma once

#include "elements.h"

constexpr u64 HASH_INCREMENT = 0x9E3779B97F4A7C15ull;

__device__ __forceinline__ u64 mixed(u64 h) {
    h = (h ^ h >> 30) * 0xBF58476D1CE4E5B9ull;
    h = (h ^ h >> 27) * 0x94D049BB133111EBull;
    return h ^ h >> 31;
}

// As `hashed` in conformance/oracle/fills.py.
__device__ __forceinline__ u64 hashed(u64 key, u64 index) { return mixed(index * HASH_INCREMENT + key); }
