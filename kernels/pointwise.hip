// One thread for each element: a step of a linked graph, or the sum of split-K's slabs.
#include "epilogue.h"
#include "indexing.h"

// The slabs follow one another along the source's group axis.
template <class Accumulator>
__global__ void pointwise(Point size, Tensor source, Index slabs, Epilogue epilogue) {
    const Point point = thread_point(size);
    if (point.group >= size.group) return;

    Accumulator sum = 0;
    for (Point part = point; part.group < slabs * size.group; part.group += size.group) {
        sum += Accumulator(source.load(part));
    }
    epilogue.finish(point, sum);
}
