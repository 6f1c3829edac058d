// HIP's cross-lane functions, which take no mask.
#pragma once

namespace conformance_prelude {

// An AMD wave runs in lockstep, and the lanes in a branch meet at each of these functions. NVIDIA's may drift apart,
// so __activemask() can miss lanes that are on their way. A full mask waits for every lane that has not exited.
inline constexpr uint32_t all_lanes = ~0u;

template <class T, class Shuffle> CONFORMANCE_INLINE T shuffle_words(T value, Shuffle shuffle) {
    uint32_t words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof value);
    for (uint32_t& word : words) word = shuffle(word);
    memcpy(&value, words, sizeof value);
    return value;
}

}  // namespace conformance_prelude

#define CONFORMANCE_SHUFFLE(name)                                                                        \
    CONFORMANCE_EITHER(T) name##_sync(uint32_t mask, T value, int lane, int width = warpSize) {          \
        return conformance_prelude::shuffle_words(                                                       \
            value, [=](uint32_t word) { return name##_sync(mask, word, lane, width); });                 \
    }                                                                                                    \
    template <class T> CONFORMANCE_INLINE T conformance##name(T value, int lane, int width = warpSize) { \
        return name##_sync(conformance_prelude::all_lanes, value, lane, width);                          \
    }
CONFORMANCE_SHUFFLE(__shfl)
CONFORMANCE_SHUFFLE(__shfl_up)
CONFORMANCE_SHUFFLE(__shfl_down)
CONFORMANCE_SHUFFLE(__shfl_xor)
#undef CONFORMANCE_SHUFFLE

// Macros, because some releases of NVRTC still declare these names.
#define __shfl conformance__shfl
#define __shfl_up conformance__shfl_up
#define __shfl_down conformance__shfl_down
#define __shfl_xor conformance__shfl_xor
#define __ballot(...) uint64_t(__ballot_sync(__activemask(), __VA_ARGS__))
#define __any(...) __any_sync(__activemask(), __VA_ARGS__)
#define __all(...) __all_sync(__activemask(), __VA_ARGS__)

CONFORMANCE_INLINE uint32_t __lane_id() {
    uint32_t lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}
