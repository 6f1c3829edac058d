// Operations across the lanes of a wave: shuffles, votes and matrix instructions.
#pragma once

#include "matrix.h"
#include "reports.h"

namespace emulator {

struct Group {
    Bits lanes;
    Site site;
    bool lacks_a_lane;  // one that it expects is waiting elsewhere

    bool goes_before(const Group& other) const {
        return lacks_a_lane != other.lacks_a_lane ? other.lacks_a_lane : site.line < other.site.line;
    }
};

inline Group group_at(const Wave& wave, Site site) {
    Bits lanes = 0, expected = 0;
    for (unsigned lane : Lanes{wave.exchanging}) {
        if (!(wave.threads[lane].site == site)) continue;
        lanes |= bit(lane);
        expected |= wave.threads[lane].expected;
    }
    return {lanes, site, (expected & wave.exchanging & ~lanes) != 0};
}

// Where lanes have diverged, those inside the branch must go first: the rest wait where the branch ends.
inline Group next_group(const Wave& wave) {
    Group best{};
    for (Bits left = wave.exchanging; left;) {
        Group group = group_at(wave, wave.threads[lowest(left)].site);
        if (!best.lanes || group.goes_before(best)) best = group;
        left &= ~group.lanes;
    }
    return best;
}

inline void multiply_in(const Wave& wave, const Group& group) {
    if (group.lanes != first_bits(launch->wave_size)) {
        stop("error", place(group.site), wave.threads[lowest(group.lanes)],
             text("reaches a matrix instruction with %d of the wave's %u lanes; it needs them all",
                  __builtin_popcountll(group.lanes), launch->wave_size));
    }
    const MatrixOperation* shares[max_lanes];
    for (unsigned lane : Lanes{group.lanes}) shares[lane] = wave.threads[lane].matrix;
    multiply(shares);
}

inline void complete_exchange(Wave& wave) {
    Group group = next_group(wave);
    Bits agreeing = 0, multiplying = 0;
    for (unsigned lane : Lanes{group.lanes}) {
        Thread& thread = wave.threads[lane];
        bool has_source = group.lanes & bit(thread.source_lane);
        thread.received = has_source ? wave.threads[thread.source_lane].offered : 0;  // as ds_bpermute does
        if (thread.offered) agreeing |= bit(lane);
        if (thread.matrix) multiplying |= bit(lane);
    }
    if (multiplying) multiply_in(wave, {multiplying, group.site, false});
    wave.ballot = agreeing;
    wave.exchanging &= ~group.lanes;
    wave.ready = group.lanes;
    wave.exchange_time = ++now;
}

}  // namespace emulator
