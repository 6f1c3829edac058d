// The atomics that HIP has and CUDA has not.
#pragma once

CONFORMANCE_INLINE float unsafeAtomicAdd(float* address, float value) { return atomicAdd(address, value); }
CONFORMANCE_INLINE double unsafeAtomicAdd(double* address, double value) { return atomicAdd(address, value); }
CONFORMANCE_INLINE float safeAtomicAdd(float* address, float value) { return atomicAdd(address, value); }
CONFORMANCE_INLINE double safeAtomicAdd(double* address, double value) { return atomicAdd(address, value); }
CONFORMANCE_INLINE void atomicAddNoRet(float* address, float value) { atomicAdd(address, value); }

namespace conformance_prelude {

template <class T, class Update> CONFORMANCE_INLINE T update_atomically(T* address, Update update) {
    using Bits = conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    Bits expected = 0;
    while (true) {
        Bits updated = reinterpret<Bits>(update(reinterpret<T>(expected)));
        Bits seen = atomicCAS(reinterpret_cast<Bits*>(address), expected, updated);
        if (seen == expected) return reinterpret<T>(seen);
        expected = seen;
    }
}

template <class T> using IfFloating = enable_if_t<is_floating_point_v<T>, T>;

}  // namespace conformance_prelude

template <class T> CONFORMANCE_INLINE T atomicMax(T* address, conformance_prelude::IfFloating<T> value) {
    return conformance_prelude::update_atomically(address, [=](T old) { return old < value ? value : old; });
}
template <class T> CONFORMANCE_INLINE T atomicMin(T* address, conformance_prelude::IfFloating<T> value) {
    return conformance_prelude::update_atomically(address, [=](T old) { return value < old ? value : old; });
}
template <class T> CONFORMANCE_INLINE T atomicSub(T* address, conformance_prelude::IfFloating<T> value) {
    return atomicAdd(address, -value);
}
CONFORMANCE_INLINE int64_t atomicAdd(int64_t* address, int64_t value) {
    return atomicAdd(reinterpret_cast<uint64_t*>(address), uint64_t(value));
}
CONFORMANCE_INLINE unsigned long atomicAdd(unsigned long* address, unsigned long value) {
    return atomicAdd(reinterpret_cast<uint64_t*>(address), uint64_t(value));
}
