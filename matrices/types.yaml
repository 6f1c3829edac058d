# The types beyond fp32, fp16 and bf16.
name: types
direction: [fwd, dgrad, wgrad]
layout: [nchw, nhwc]
n: 2
filter: 3
pad: 1
problems:
  - signature: [fp64, tf32, int8/int32, uint8/int32, fp8e4m3/fp32, fp8e5m2/fp32, fp8e4m3fnuz/fp32, fp8e5m2fnuz/fp32]
    problems: &shapes
      - {name: tails, c: 17, k: 33, size: 5x7}
      - {name: grouped, c: 6, k: 9, groups: 3, size: 13, stride: 2, dilation: 2}
      - {name: depthwise, c: 5, k: 5, groups: 5, size: 3x4x5}
      - {name: long-sums, n: 5, c: 96, k: 96, size: 4x5, filter: 1, pad: 0}
  - {direction: fwd, signature: [uint8/int8/int32/int32, uint8/int8/uint8/int32], problems: *shapes}
  - {signature: [int8, uint8, fp8e4m3, fp8e5m2, fp8e4m3fnuz, fp8e5m2fnuz], problems: *shapes}
  - direction: fwd
    signature: [int8, uint8/int8/uint8/int32]
    post_ops: [scale, scale+bias+relu]
    problems: *shapes
