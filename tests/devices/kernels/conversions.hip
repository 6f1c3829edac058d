// Every narrow type, to float and back. Each is a plane of the outputs, in the order of TYPES in test_prelude.py.
template <class T> __device__ void convert(float*& decoded, float*& rounded, const float* values, int i, int count) {
    T code;
    memcpy(&code, &i, sizeof code);
    decoded[i] = float(code);
    rounded[i] = float(T(values[i]));
    decoded += count;
    rounded += count;
}

template <class... T> __device__ void convert_all(float* decoded, float* rounded, const float* values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) (convert<T>(decoded, rounded, values, i, count), ...);
}

extern "C" __global__ void conversions(float* decoded, float* rounded, const float* values, int count) {
    convert_all<__half, __hip_bfloat16, hip_bfloat16, __hip_fp8_e4m3, __hip_fp8_e5m2, __hip_fp8_e4m3_fnuz,
                __hip_fp8_e5m2_fnuz>(decoded, rounded, values, count);
}
