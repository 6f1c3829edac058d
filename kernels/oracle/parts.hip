// Adds up the parts of a sum whose depth was cut, always in the same order.
#include "elements.h"

// Part p of the result is the sum of the parts p, p + kept, p + 2 * kept and so on. `result` may be `parts`.
extern "C" __global__ void add_parts(u64 first_block, const double* parts, double* result, u64 length, u64 count,
                                     u64 kept) {
    const u64 first = thread_number(first_block);
    if (first >= kept * length) return;
    double sum = 0;
#pragma unroll 8
    for (u64 i = first; i < count * length; i += kept * length) sum += parts[i];
    result[first] = sum;
}
