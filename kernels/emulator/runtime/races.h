// Whether two accesses to the same bytes are ordered, and what to say when they are not.
#pragma once

#include "barriers.h"
#include "releases.h"
#include "shadow.h"

namespace emulator {

inline Access access_now(const void* code, bool is_atomic) {
    return {now, unsigned(Size(code) - Size(launch->module.begin)), static_cast<unsigned short>(current->number),
            is_atomic};
}

inline bool is_from_this_block(const Access& access) { return access.time >= block.start_time; }

inline bool is_behind_barrier(const Access& access) {
    return is_from_this_block(access) && access.time < block.barrier_time;
}

// Whether the running thread can count on `earlier` having happened.
inline bool is_ordered(const Access& earlier) {
    if (is_from_this_block(earlier)) {
        if (earlier.time < block.barrier_time || earlier.thread == current->number) return true;
        const Wave* wave = current->wave;
        if (block.threads[earlier.thread].wave == wave && earlier.time < wave->exchange_time) return true;
    } else if (earlier.time < launch_time) {
        return true;
    }
    // A fence after it and a flag read since: which flag is not followed, so this errs towards silence.
    return block.has_polled && (is_from_this_block(earlier) ? earlier.time < fence_time : releases.cover(earlier.time));
}

inline bool conflicts(const Access& earlier, bool is_atomic) {
    return !is_ordered(earlier) && !(is_atomic && earlier.is_atomic);
}

inline Text what_is_missing(const Access& earlier) {
    if (!is_from_this_block(earlier) && block.has_polled)
        return text("a flag orders them only if a fence, and a barrier if others wrote, lie between that write and it");
    if (!is_from_this_block(earlier))
        return text("blocks run in no fixed order, so this needs atomics, or a fence and a flag");
    const Wave* wave = block.threads[earlier.thread].wave;
    if (wave == current->wave)
        return text("a barrier is missing (within a wave, __builtin_amdgcn_wave_barrier is enough)");
    if (launch->wave_size == 32 && earlier.thread / 64 == current->number / 64 && now > block.barrier_time) {
        return text("a barrier is missing: a wave has 32 lanes here, not 64, so they are in different waves");
    }
    return text("a barrier is missing");
}

[[gnu::cold]] inline void record_race(Report& report, const Area& area, Size offset, const Access& later,
                                      const char* does, const Access& earlier, const char* did) {
    if (split_meeting.first && is_from_this_block(earlier)) stop_at_divergent_barrier(split_meeting);
    Text other = is_from_this_block(earlier) ? name(block.threads[earlier.thread]) : text("another block");
    record(report, "race", place(launch->module.begin + later.code), *current,
           text("%s byte %zu of %s, which %s %s at %s; %s", does, offset, area.name, other.chars, did,
                place(launch->module.begin + earlier.code).chars, what_is_missing(earlier).chars));
}

[[noreturn]] inline void stop_at_race(const Area& area, Size offset, const Access& later, const char* does,
                                      const Access& earlier, const char* did) {
    record_race(launch->fault, area, offset, later, does, earlier, did);
    leave();
}

}  // namespace emulator
