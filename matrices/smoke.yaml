# A first look: every direction, signature and layout, on a few small shapes of each rank.
name: smoke
direction: [fwd, dgrad, wgrad]
signature: [fp32, fp16, bf16, fp16/fp32, bf16/fp32]
layout: [nchw, nhwc]
problems:
  - {name: padded, n: 2, c: 3, k: 6, size: 8x7, filter: 3, pad: 1}
  - {name: pointwise, n: 2, c: 33, k: 17, size: 5x7, filter: 1}
  - {name: unequal-axes, n: 2, c: 5, k: 4, size: 11x9, filter: 3x2, stride: 2x1, dilation: 1x2, pad: 1x0, pad_after: 0x2}
  - {name: grouped, n: 2, c: 6, k: 9, groups: 3, size: 7x6, filter: 3, stride: 2, pad: 1}
  - {name: depthwise, n: 2, c: 5, k: 5, groups: 5, size: 6x7, filter: 3, pad: 1}
  - {name: 1d, n: 3, c: 4, k: 5, size: 19, filter: 3, stride: 2, pad: 1}
  - {name: 1d-causal-depthwise, n: 2, c: 6, k: 6, groups: 6, size: 13, filter: 4, pad: 3, pad_after: 0}
  - {name: 3d, n: 2, c: 3, k: 4, size: 4x5x6, filter: 3, pad: 1}
