// A 1x1 convolution of one input channel, which is right only while its Offset can count the outputs.
#include <hip/hip_bf16.h>

template <class Offset>
__global__ void scale_planes(const __hip_bfloat16* x, const __hip_bfloat16* w, __hip_bfloat16* y, int pixels) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x, k = blockIdx.y;
    if (pixel < pixels) y[Offset(k) * pixels + pixel] = __float2bfloat16(float(x[pixel]) * float(w[k]));
}
