// Holds each access of an instrumented kernel against the watched buffers and the shared variables.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "races.h"

namespace emulator {

struct Areas {
    Area* items;
    Size count;

    Area* begin() const { return items; }
    Area* end() const { return items + count; }

    void cover(Spans spans, bool is_shared) {
        items = static_cast<Area*>(realloc(items, (spans.count + 1) * sizeof(Area)));
        count = 0;
        for (const Span& span : spans) items[count++] = {span, is_shared};
    }
};

inline Areas buffers, shared_variables;

// A write is announced before it happens, and whether it changed anything is known only afterwards.
struct PendingWrite {
    Area* area;
    Size offset, length;
    Access access;
    char before[256];
};
inline PendingWrite pending_write;

inline void start_watching() {
    arena.reset();
    pending_write.area = nullptr;
    buffers.cover(launch->watched, false);
    shared_variables.cover(launch->shared, true);
    for (Area& variable : shared_variables) variable.track();
}

inline Text position(const void* address) {
    const Span* nearest = nullptr;
    Size least = Size(1) << 36;
    for (const Span& span : launch->shared_slots.holds(address) ? launch->shared : launch->watched) {
        long offset = static_cast<const char*>(address) - span.begin;
        Size distance = offset < 0 ? -offset : Size(offset) < span.nbytes ? 0 : offset - span.nbytes + 1;
        if (distance < least) nearest = &span, least = distance;
    }
    if (!nearest) return text("address 0x%zx, which is in no buffer", Size(address));
    long offset = static_cast<const char*>(address) - nearest->begin;
    return text("byte %ld of %s, which has %zu bytes", offset, nearest->name, nearest->nbytes);
}

// Null for memory that needs no watching: locals, constants, __device__ variables and threadIdx.
[[gnu::noinline]] inline Area* outside_every_area(const void* address, Size length, const char* does, const void* code) {
    bool is_index = Size(address) - Size(&emulator_position) < sizeof emulator_position;
    bool is_module = launch->module.holds(address) && !launch->shared_slots.holds(address);
    if (is_index || is_module || !length) return nullptr;
    stop("out-of-bounds", place(code), *current, text("%s %zu bytes at %s", does, length, position(address).chars));
}

inline Area* area_of(const void* address, Size length, const char* does, const void* code) {
    if (launch->shared_slots.holds(address)) {
        Size slot = (Size(address) - Size(launch->shared.items->begin)) >> __builtin_ctzll(launch->slot_bytes);
        if (slot < shared_variables.count && shared_variables.items[slot].holds(address, length)) {
            return &shared_variables.items[slot];
        }
    } else if (pool.stacks.holds(address)) {
        return nullptr;
    } else {
        for (Area& buffer : buffers) {
            if (buffer.holds(address, length)) return &buffer;
        }
    }
    return outside_every_area(address, length, does, code);
}

inline bool is_unwritten(const Area& area, const Cell& cell) { return area.is_shared && !is_from_this_block(cell.write); }

// Storing the value that is already there harms nobody.
[[gnu::noinline]] inline void settle_write() {
    Area& area = *pending_write.area;
    pending_write.area = nullptr;
    const Access& access = pending_write.access;
    const Size offset = pending_write.offset, length = pending_write.length;
    bool changed = length > sizeof pending_write.before || memcmp(pending_write.before, area.begin + offset, length);
    for (Size at = offset; area.cells && at < offset + length; at += Size(1) << area.cell_shift) {
        Cell& cell = area.cells[at >> area.cell_shift];
        if (!changed && !is_unwritten(area, cell) && cell.write.time >= launch_time) {
            cell.write.is_agreed |= !access.is_atomic && !is_ordered(cell.write);
            continue;
        }
        if (!is_unwritten(area, cell) && conflicts(cell.write, access.is_atomic)) {
            stop_at_race(area, at, access, "writes", cell.write, "wrote");
        }
        if (area.is_shared && is_from_this_block(cell.read) && conflicts(cell.read, access.is_atomic)) {
            stop_at_race(area, at, access, "writes", cell.read, "read");
        }
        cell.write = access;
    }
}

inline void note_write(Area& area, const void* address, Size length, const Access& access) {
    if (pending_write.area) settle_write();
    if (!area.is_tracked) area.track();
    Size offset = static_cast<const char*>(address) - area.begin;
    area.fit(offset, length);
    pending_write.area = &area;
    pending_write.offset = offset;
    pending_write.length = length;
    pending_write.access = access;
    if (length <= sizeof pending_write.before) memcpy(pending_write.before, address, length);
}

// Kernels read the unused part of a tile, or a neighbour's output, and throw the value away. So these are doubts.
[[gnu::noinline]] inline void check_doubtful_read(const Area& area, Size offset, const Cell& cell, const Access& access) {
    const PendingWrite& own = pending_write;
    if (own.area == &area && offset - own.offset < own.length) return;
    if (is_unwritten(area, cell)) {
        if (launch->stale_read.kind[0]) return;
        record(launch->stale_read, "stale-memory", place(launch->module.begin + access.code), *current,
               text("reads byte %zu of %s before anything has written it", offset, area.name));
    } else if (!cell.write.is_agreed && conflicts(cell.write, access.is_atomic)) {
        if (area.is_shared) stop_at_race(area, offset, access, "reads", cell.write, "wrote");
        if (!launch->racing_read.kind[0]) record_race(launch->racing_read, area, offset, access, "reads", cell.write, "wrote");
    }
}

[[gnu::noinline]] inline void note_read(Area& area, const void* address, Size length, const void* code, bool is_atomic) {
    Size offset = static_cast<const char*>(address) - area.begin;
    area.fit(offset, length);
    for (Size at = offset; area.cells && at < offset + length; at += Size(1) << area.cell_shift) {
        Cell& cell = area.cells[at >> area.cell_shift];
        bool is_behind_barrier = is_from_this_block(cell.write) && cell.write.time < block.barrier_time;
        if (!is_behind_barrier) check_doubtful_read(area, at, cell, access_now(code, is_atomic));
        // The first reader since the last synchronisation is kept: every later writer has to be ordered after it.
        if (cell.read.time != now && (cell.read.time < block.barrier_time || is_ordered(cell.read))) {
            cell.read = access_now(code, is_atomic);
        }
    }
}

inline void check_read(const void* address, Size length, const void* code, bool is_atomic) {
    if (!launch->sanitize) return;
    Area* area = area_of(address, length, "reads", code);
    if (area && area->is_tracked) note_read(*area, address, length, code, is_atomic);
}

inline void check_write(const void* address, Size length, const void* code, bool is_atomic) {
    if (!launch->sanitize) return;
    if (Area* area = area_of(address, length, "writes", code)) note_write(*area, address, length, access_now(code, is_atomic));
}

// No GPU instruction moves more than 16 bytes for a lane. Locals are in registers, where alignment means nothing.
inline void check_alignment(const void* address, Size alignment, const void* code) {
    if (alignment > 16) alignment = 16;
    if (!launch->sanitize || Size(address) % alignment == 0 || !area_of(address, 1, "accesses", code)) return;
    stop("error", place(code), *current,
         text("makes a misaligned access: its type needs a multiple of %zu bytes, and it is at %s", alignment,
              position(address).chars));
}

}  // namespace emulator
