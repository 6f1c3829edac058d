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
    releases.reset();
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

// Null for any other memory. This is the hot path, and calls nothing.
[[gnu::always_inline]] inline Area* area_of(const void* address, Size length) {
    Size slot = (Size(address) - Size(shared_variables.items->begin)) / slot_bytes;
    if (slot < shared_variables.count) {
        return shared_variables.items[slot].holds(address, length) ? &shared_variables.items[slot] : nullptr;
    }
    for (Area& buffer : buffers) {
        if (buffer.holds(address, length)) return &buffer;
    }
    return nullptr;
}

// Outside every area, a kernel may touch its arguments, its constants, its __device__ variables and threadIdx.
[[gnu::noinline]] inline void check_stray(const void* address, Size length, const char* does, const void* code) {
    bool is_index = Size(address) - Size(&emulator_position) < sizeof emulator_position;
    bool is_module = launch->module.holds(address) && !launch->shared_slots.holds(address);
    if (is_index || is_module || launch->arguments.holds(address, length) || !length) return;
    stop("out-of-bounds", place(code), *current, text("%s %zu bytes at %s", does, length, position(address).chars));
}

inline bool is_unwritten(const Area& area, const Cell& cell) {
    return area.is_shared && !is_from_this_block(cell.write);
}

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
        // Other blocks' atomics race with the plain write that cleared the sum, so that one is remembered.
        bool keeps_plain =
            access.is_atomic && !area.is_shared && is_from_this_block(cell.write) && !cell.write.is_atomic;
        if (!keeps_plain) cell.write = access;
    }
}

[[gnu::noinline]] inline void note_write(Area& area, const void* address, Size length, const void* code,
                                         bool is_atomic) {
    if (pending_write.area) settle_write();
    if (!area.is_tracked) area.track();
    Size offset = static_cast<const char*>(address) - area.begin;
    area.fit(offset, length);
    pending_write.area = &area;
    pending_write.offset = offset;
    pending_write.length = length;
    pending_write.access = access_now(code, is_atomic);
    if (length <= sizeof pending_write.before) memcpy(pending_write.before, address, length);
}

// Kernels read the unused part of a tile, or a neighbour's output, and throw the value away. So these are doubts.
[[gnu::noinline]] inline void check_doubtful_read(const Area& area, Size offset, const Cell& cell,
                                                  const Access& access) {
    const PendingWrite& own = pending_write;
    if (own.area == &area && offset - own.offset < own.length) return;
    if (is_unwritten(area, cell)) {
        if (launch->stale_read.kind[0]) return;
        record(launch->stale_read, "stale-memory", place(launch->module.begin + access.code), *current,
               text("reads byte %zu of %s before anything has written it", offset, area.name));
    } else if (!cell.write.is_agreed && conflicts(cell.write, access.is_atomic)) {
        // A block that has looked at a flag means to use what it reads, and gets it here in any order of the blocks.
        bool is_awaited = block.has_polled && !is_from_this_block(cell.write) && !cell.write.is_atomic && !access.is_atomic;
        if (area.is_shared || is_awaited) stop_at_race(area, offset, access, "reads", cell.write, "wrote");
        if (!launch->racing_read.kind[0])
            record_race(launch->racing_read, area, offset, access, "reads", cell.write, "wrote");
    }
}

[[gnu::noinline]] inline void note_read(Area& area, const void* address, Size length, const void* code,
                                        bool is_atomic) {
    Size offset = static_cast<const char*>(address) - area.begin;
    area.fit(offset, length);
    for (Size at = offset; area.cells && at < offset + length; at += Size(1) << area.cell_shift) {
        Cell& cell = area.cells[at >> area.cell_shift];
        if (!is_behind_barrier(cell.write)) check_doubtful_read(area, at, cell, access_now(code, is_atomic));
        // The first reader since the last synchronisation is kept: every later writer has to be ordered after it.
        if (cell.read.time != now && (cell.read.time < block.barrier_time || is_ordered(cell.read))) {
            cell.read = access_now(code, is_atomic);
        }
    }
}

// The commonest read: of one cell that was written before the last barrier, and has had its first reader.
[[gnu::always_inline]] inline bool is_routine(const Area& area, const void* address, Size length) {
    Size offset = static_cast<const char*>(address) - area.begin;
    if (!area.cells || length != Size(1) << area.cell_shift || offset & (length - 1)) return false;
    const Cell& cell = area.cells[offset >> area.cell_shift];
    return is_behind_barrier(cell.write) && cell.read.time == now;
}

[[gnu::always_inline]] inline void check_read(const void* address, Size length, const void* code, bool is_atomic) {
    if (pool.stacks.holds(address) || !launch->sanitize) return;
    Area* area = area_of(address, length);
    if (!area) return check_stray(address, length, "reads", code);
    if (!is_atomic) area->was_read = true;
    if (area->is_tracked && !is_routine(*area, address, length)) note_read(*area, address, length, code, is_atomic);
}

[[gnu::always_inline]] inline void check_write(const void* address, Size length, const void* code, bool is_atomic) {
    if (pool.stacks.holds(address) || !launch->sanitize) return;
    if (!launch->shared_slots.holds(address)) releases.note_write();
    Area* area = area_of(address, length);
    area ? note_write(*area, address, length, code, is_atomic) : check_stray(address, length, "writes", code);
}

// The compiler saw an access leave its variable. For a shared one, check_stray has more to say.
inline void check_overrun(const void* address, const void* code) {
    if (!launch->sanitize || launch->shared_slots.holds(address)) return;
    const char* variable = pool.stacks.holds(address) ? "a local" : "a local, constant or __device__";
    stop("out-of-bounds", place(code), *current, text("reaches outside %s array", variable));
}

// No GPU instruction moves more than 16 bytes for a lane. Locals are in registers, where alignment means nothing.
inline void check_alignment(const void* address, Size alignment, const void* code) {
    if (alignment > 16) alignment = 16;
    if (!launch->sanitize || Size(address) % alignment == 0 || !area_of(address, 1)) return;
    stop("error", place(code), *current,
         text("makes a misaligned access: its type needs a multiple of %zu bytes, and it is %zu past one, at %s",
              alignment, Size(address) % alignment, position(address).chars));
}

}  // namespace emulator
