// Atomic addition for the 16-bit types and their pairs.
#pragma once

namespace conformance_prelude {

template <class T> CONFORMANCE_INLINE T add_atomically(T* address, T value) {
    using Bits = conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    Bits expected = 0;
    while (true) {
        T sum = reinterpret<T>(expected) + value;
        Bits seen = atomicCAS(reinterpret_cast<Bits*>(address), expected, reinterpret<Bits>(sum));
        if (seen == expected) return reinterpret<T>(seen);
        expected = seen;
    }
}

}  // namespace conformance_prelude

// Templates, so that where a compiler has its own overload, that one is chosen.
#define CONFORMANCE_ATOMIC_ADD(T)                                                       \
    template <class = void> CONFORMANCE_INLINE T atomicAdd(T* address, T value) {       \
        return conformance_prelude::add_atomically(address, value);                     \
    }                                                                                   \
    template <class = void> CONFORMANCE_INLINE T unsafeAtomicAdd(T* address, T value) { \
        return conformance_prelude::add_atomically(address, value);                     \
    }
CONFORMANCE_ATOMIC_ADD(__half)
CONFORMANCE_ATOMIC_ADD(__half2)
CONFORMANCE_ATOMIC_ADD(__hip_bfloat16)
CONFORMANCE_ATOMIC_ADD(__hip_bfloat162)
#undef CONFORMANCE_ATOMIC_ADD
