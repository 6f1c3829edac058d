# Either side of 16 bits on each axis in turn, with the rest tiny: launch limits, and indices that are too narrow.
name: limits
direction: [fwd, dgrad, wgrad]
signature: [fp32, fp16, bf16, fp16/fp32, bf16/fp32]
layout: [nchw, nhwc]
n: 1
c: 1
k: 1
size: [2, 1x2, 1x1x2]
filter: [1, 3]
pad: same
problems:
  - {name: batch, n: &edge [65535, 65536, 65537]}
  - {name: input-channels, c: *edge}
  - {name: output-channels, k: *edge}
  - {name: groups, groups: *edge, c: groups, k: groups}
  - {name: width, size: [65535, 65536, 65537, 1x65535, 1x65536, 1x65537, 1x1x65535, 1x1x65536, 1x1x65537]}
  - {name: height, size: [65535x1, 65536x1, 65537x1, 1x65535x1, 1x65536x1, 1x65537x1]}
  - {name: depth, size: [65535x1x1, 65536x1x1, 65537x1x1]}
  - {name: pixels, size: [255x257, 256x256, 15x17x257, 16x64x64]}
  - name: filter
    size: [65535, 65536, 65537, 1x65535, 1x65536, 1x65537, 1x1x65535, 1x1x65536, 1x1x65537]
    filter: size
    pad: 0
