// What earlier blocks have released to later ones: all that they did before a fence, unless that came after their flag.
#pragma once

#include <stdlib.h>

#include "block.h"

namespace emulator {

class Releases {
public:
    void reset() { count = 0; }

    // The running block writes something that could be a flag.
    void note_write() {
        if (fence_time < block.start_time) return;
        if (!count || stretches[count - 1].start != block.start_time) {
            if (count == capacity) grow();
            stretches[count++].start = block.start_time;
        }
        stretches[count - 1].stop = fence_time;
    }

    void note_atomic() {
        note_write();
        if (fence_time >= block.start_time) flag_time = current->wave->flag_time = now;
    }

    // Until an atomic is seen, the flag may be a store to a __device__ variable, which has no hook. And on a GPU a
    // wave's lanes pass a fence together, before any of them goes on to the flag.
    void note_fence() {
        if (flag_time < block.start_time || current->wave->flag_time >= block.start_time) note_write();
    }

    bool cover(Time time) const {
        Size low = 0, high = count;
        while (low < high) {
            const Size middle = (low + high) / 2;
            if (stretches[middle].stop <= time) low = middle + 1;
            else high = middle;
        }
        return low < count && stretches[low].start <= time;
    }

private:
    struct Stretch {
        Time start, stop;
    };

    void grow() {
        capacity = 2 * capacity + 64;
        stretches = static_cast<Stretch*>(realloc(stretches, capacity * sizeof(Stretch)));
    }

    Stretch* stretches;  // in order, since blocks run one after another
    Size count, capacity;
    Time flag_time;  // of the latest atomic after a fence
};

inline Releases releases;

}  // namespace emulator
