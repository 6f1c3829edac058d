// For each piece of watched memory, who last wrote it and who has read it since.
#pragma once

#include "block.h"

namespace emulator {

struct Access {
    Time time;
    unsigned code;  // an offset in the kernel's module
    unsigned short thread;
    bool is_atomic;  // or volatile
    bool is_agreed;  // other threads stored the same value, so a reader need not have waited for this one
};

struct Cell {
    Access write, read;
};

// Never cleared: whatever an earlier launch left is older than `launch_time`, and so counts as nothing.
class CellArena {
public:
    void reset() { used = 0; }

    // Null when they do not fit.
    Cell* take(Size count) {
        if (!cells) cells = reinterpret_cast<Cell*>(reserve(capacity * sizeof(Cell), PROT_READ | PROT_WRITE));
        if (!cells || count > capacity - used) return nullptr;
        used += count;
        return cells + used - count;
    }

private:
    static constexpr Size capacity = 1 << 24;
    Cell* cells;
    Size used;
};

inline CellArena arena;

// A buffer or a shared variable. A cell stands for as many bytes as the narrowest access so far.
struct Area : Span {
    bool is_shared;
    bool is_tracked;  // a buffer is not until something writes to it
    bool was_read;    // other than by an atomic
    unsigned cell_shift;
    Cell* cells;  // null if there was no room, and then only bounds are checked

    void track() {
        is_tracked = true;
        cell_shift = 2;
        cells = arena.take(cell_count());
    }

    // Makes the cells small enough that the access covers whole ones.
    void fit(Size offset, Size length) {
        if (cells && (offset | length) & ((Size(1) << cell_shift) - 1)) split_cells(__builtin_ctzll(offset | length));
    }

private:
    Size cell_count() const { return (nbytes + (Size(1) << cell_shift) - 1) >> cell_shift; }

    [[gnu::noinline]] void split_cells(unsigned shift) {
        const Cell* coarse = cells;
        unsigned halvings = cell_shift - shift;
        cell_shift = shift;
        cells = arena.take(cell_count());
        for (Size index = 0; cells && index < cell_count(); ++index) cells[index] = coarse[index >> halvings];
    }
};

}  // namespace emulator
