// Releasing a block from a barrier, and telling a divergent barrier from a thread that has merely returned.
#pragma once

#include "reports.h"

namespace emulator {

// AMD's hardware counts the waves that arrive, wherever they do. So whole waves may meet at different
// barriers, as producers and consumers do, as long as they go on meeting to the end.
struct SplitMeeting {
    const Thread* first;
    const Thread* second;
    Site first_site, second_site;
};
inline SplitMeeting split_meeting;

[[noreturn]] inline void stop_at_divergent_barrier(const SplitMeeting& split) {
    stop("race", place(split.first_site), *split.first,
         text("waits at a divergent barrier: %s has passed it by and waits at %s", name(*split.second).chars,
              place(split.second_site).chars));
}

inline const Thread* first_at_barrier(const Wave& wave) {
    return wave.at_barrier ? &wave.threads[lowest(wave.at_barrier)] : nullptr;
}

inline void check_barrier() {
    if (split_meeting.first && !(split_meeting.first->wave->at_barrier && split_meeting.second->wave->at_barrier)) {
        stop_at_divergent_barrier(split_meeting);
    }
    const Thread* first = nullptr;
    for (unsigned index = 0; index < block.wave_count; ++index) {
        const Wave& wave = block.waves[index];
        const Thread* leader = first_at_barrier(wave);
        if (!leader) continue;
        for (unsigned lane : Lanes{wave.at_barrier}) {
            const Thread& other = wave.threads[lane];
            if (!(other.site == leader->site)) stop_at_divergent_barrier({leader, &other, leader->site, other.site});
        }
        if (!first) first = leader;
        if (!split_meeting.first && !(first->site == leader->site)) {
            split_meeting = {first, leader, first->site, leader->site};
        }
    }
}

// False when no thread is left.
inline bool release_barrier() {
    Bits any = 0;
    for (unsigned index = 0; index < block.wave_count; ++index) any |= block.waves[index].at_barrier;
    if (!any) return false;
    if (launch->sanitize) check_barrier();
    for (unsigned index = 0; index < block.wave_count; ++index) {
        Wave& wave = block.waves[index];
        wave.ready = wave.at_barrier;
        wave.at_barrier = 0;
    }
    block.tally = block.agreeing;
    block.agreeing = 0;
    block.barrier_time = ++now;
    return true;
}

}  // namespace emulator
