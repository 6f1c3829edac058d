// In an instrumented build, what -fsanitize=thread and -fsanitize=alignment call. Their own runtimes are not used.
#pragma once

#ifdef EMULATOR_INSTRUMENTED

#ifdef __clang__
// clang instruments before it optimises, which keeps the reads whose values go unused. These are then inlined and
// vanish for locals, whose size the optimiser knows, and for threadIdx.
#define EMULATOR_HOOK extern "C" inline __attribute__((used, always_inline, nodebug, no_sanitize("thread", "alignment")))
#define EMULATOR_IS_INDEX(address) (size_t(address) - size_t(&emulator_position) < sizeof emulator_position)
#define EMULATOR_IS_LOCAL(address)                      \
    (__builtin_object_size(address, 0) != ~size_t(0) || \
     (__builtin_constant_p(EMULATOR_IS_INDEX(address)) && EMULATOR_IS_INDEX(address)))
#define EMULATOR_CALL __attribute__((nomerge))
#else
// These end in a jump, so the runtime sees the kernel as its caller.
#define EMULATOR_HOOK extern "C" __attribute__((used, no_sanitize("thread", "alignment")))
#define EMULATOR_IS_LOCAL(address) false
#define EMULATOR_CALL
#endif

#define EMULATOR_ACCESS(name, check, nbytes)                                \
    EMULATOR_HOOK void name(void* address) {                                \
        if (!EMULATOR_IS_LOCAL(address)) EMULATOR_CALL check(address, nbytes); \
    }
#define EMULATOR_ACCESSES(prefix, nbytes)                                             \
    EMULATOR_ACCESS(prefix##read##nbytes, emulator_read, nbytes)                      \
    EMULATOR_ACCESS(prefix##write##nbytes, emulator_write, nbytes)                    \
    EMULATOR_ACCESS(prefix##volatile_read##nbytes, emulator_volatile_read, nbytes)    \
    EMULATOR_ACCESS(prefix##volatile_write##nbytes, emulator_volatile_write, nbytes)
EMULATOR_ACCESSES(__tsan_, 1)
EMULATOR_ACCESSES(__tsan_, 2)
EMULATOR_ACCESSES(__tsan_, 4)
EMULATOR_ACCESSES(__tsan_, 8)
EMULATOR_ACCESSES(__tsan_, 16)

EMULATOR_HOOK void __tsan_init() {}
EMULATOR_HOOK void __tsan_vptr_update(void*, void*) {}
EMULATOR_HOOK void __tsan_vptr_read(void*) {}

// Under other names, as releases of g++ disagree on the type of the size.
EMULATOR_HOOK void emulator_read_range(void* address, size_t nbytes) __asm__("__tsan_read_range");
EMULATOR_HOOK void emulator_write_range(void* address, size_t nbytes) __asm__("__tsan_write_range");
EMULATOR_HOOK void emulator_read_range(void* address, size_t nbytes) {
    if (!EMULATOR_IS_LOCAL(address)) EMULATOR_CALL emulator_read(address, nbytes);
}
EMULATOR_HOOK void emulator_write_range(void* address, size_t nbytes) {
    if (!EMULATOR_IS_LOCAL(address)) EMULATOR_CALL emulator_write(address, nbytes);
}

extern "C" [[gnu::visibility("default")]] void emulator_misaligned(void* mismatch, void* address);
EMULATOR_HOOK void __ubsan_handle_type_mismatch_v1(void* mismatch, void* address) {
    if (!EMULATOR_IS_LOCAL(address)) EMULATOR_CALL emulator_misaligned(mismatch, address);
}

#ifdef __clang__
EMULATOR_ACCESSES(__tsan_unaligned_, 2)
EMULATOR_ACCESSES(__tsan_unaligned_, 4)
EMULATOR_ACCESSES(__tsan_unaligned_, 8)
EMULATOR_ACCESSES(__tsan_unaligned_, 16)

EMULATOR_HOOK void* __tsan_memmove(void* to, const void* from, size_t nbytes) {
    emulator_read_range(const_cast<void*>(from), nbytes);
    emulator_write_range(to, nbytes);
    return __builtin_memmove(to, from, nbytes);
}
EMULATOR_HOOK void* __tsan_memcpy(void* to, const void* from, size_t nbytes) {
    emulator_read_range(const_cast<void*>(from), nbytes);
    emulator_write_range(to, nbytes);
    return __builtin_memcpy(to, from, nbytes);
}
EMULATOR_HOOK void* __tsan_memset(void* to, int byte, size_t nbytes) {
    emulator_write_range(to, nbytes);
    return __builtin_memset(to, byte, nbytes);
}
#endif

#endif

namespace emulator {

// g++ instruments a memcpy only where it has turned it into one load and one store.
inline __attribute__((always_inline)) void announce_copy(void* to, const void* from, size_t nbytes) {
#if defined(EMULATOR_INSTRUMENTED) && !defined(__clang__)
    if (from && __builtin_constant_p(nbytes) && nbytes <= 8 && !(nbytes & (nbytes - 1))) return;
    if (from) emulator_read(from, nbytes);
    emulator_write(to, nbytes);
#endif
}

}  // namespace emulator
