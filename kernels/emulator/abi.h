// What a compiled kernel and the emulator's runtime agree on.
#pragma once

namespace emulator {

using Bits = unsigned long long;  // a value of up to 8 bytes, or one bit for each lane
using Size = __SIZE_TYPE__;

constexpr Size constant_argument_bytes = 4096;

struct Index {
    unsigned x, y, z;
};

template <class Triple>
struct Position {
    Triple thread, block, block_size, grid_size;
    unsigned lane;
};

// A place in the source. It tells one barrier or shuffle from another, however the compiler copies the code.
struct CallSite {
    const char* file;
    unsigned line;

    static constexpr CallSite here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
        return {file, line};
    }
};

enum class Element { f16, bf16, f32, xf32, f64, i8, u8, i32, e4m3, e5m2, e4m3_fnuz, e5m2_fnuz };
enum class LaneLayout { mfma, wmma_gfx11, wmma_gfx12 };
enum class Family { gcn, cdna1, cdna2, cdna3, cdna4, cdna5, rdna2, rdna3, rdna4 };

constexpr int bytes_of(Element type) {
    if (type == Element::f64) return 8;
    if (type == Element::f32 || type == Element::xf32 || type == Element::i32) return 4;
    return type == Element::f16 || type == Element::bf16 ? 2 : 1;
}

// One lane's fragment of `blocks` products of an m x k and a k x m matrix. `d` holds c on entry.
struct MatrixOperation {
    Family family;
    LaneLayout layout;
    int m, k, blocks;
    Element a_type, b_type, d_type;
    const void* a;
    const void* b;
    void* d;
    int cbsz, abid, blgp;  // MFMA's broadcasts
    bool high_half;        // gfx11 keeps a 16-bit result in one half of each register
    bool saturate;
};

}  // namespace emulator

#ifdef EMULATOR_DEVICE_PASS
#define EMULATOR_PURE __attribute__((pure))
#else
#define EMULATOR_PURE
#endif

#pragma GCC visibility push(default)
extern "C" {
void emulator_barrier(bool vote, emulator::CallSite site);
// The number of threads that voted yes at the latest barrier.
unsigned emulator_barrier_votes();
// `expected` are the lanes that the caller means to meet.
emulator::Bits emulator_ballot(bool vote, emulator::Bits expected, emulator::CallSite site);
emulator::Bits emulator_shuffle(emulator::Bits value, unsigned source_lane, emulator::CallSite site);
void emulator_multiply(const emulator::MatrixOperation* operation, emulator::CallSite site);
float emulator_dot2(emulator::Family family, unsigned a_halves, unsigned b_halves, float sum);
void emulator_fence();
// The two halves of an atomic. No other thread runs between them.
void emulator_atomic_read(const void* address, void* value, emulator::Size nbytes);
void emulator_atomic_write(void* address, const void* value, emulator::Size nbytes);
void emulator_assumes_wave(unsigned wave_size, emulator::CallSite site);
[[noreturn]] void emulator_stop(const char* kind, const char* message, emulator::CallSite site);
[[noreturn]] void emulator_fail_assertion(const char* condition, emulator::CallSite site);

// Pure as far as a kernel can tell, so that a repeated read is checked once. The result means nothing.
EMULATOR_PURE int emulator_read(const void* address, emulator::Size nbytes);
void emulator_write(const void* address, emulator::Size nbytes);
void emulator_misaligned(const void* address, emulator::Size alignment);
void emulator_overrun(const void* address);
void emulator_volatile_read(const void* address, emulator::Size nbytes);
void emulator_volatile_write(const void* address, emulator::Size nbytes);
}
#pragma GCC visibility pop
