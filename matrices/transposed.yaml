# Transposed convolutions, flipped filters and the bias gradient.
name: transposed
direction: [fwd, dgrad, wgrad]
signature: [fp32, fp16, bf16]
layout: [nchw, nhwc]
n: 2
problems:
  - name: upsampling
    transposed: true
    c: 17
    k: 9
    stride: 2
    problems:
      - {size: [9, 5x4, 2x3x4], filter: 2}
      - {size: 5x4, filter: 3, pad: 1, output_pad: 1}
      - {size: 5x4, filter: 4, pad: 1}
      - {size: 1x1, filter: 4, stride: 1}

  - name: triples
    transposed: true
    c: 6
    k: 12
    groups: [1, 3, 6]
    size: 4x5
    filter: [1, 3x2]
    stride: [1, 2, 3x2]
    dilation: [1, 2x3]
    pad: [0, 1]
    output_pad: [0, 1, 1x0]
    cover: 3
    full: [direction]

  - {name: uneven, transposed: true, c: 3, k: 5, size: 4x5, filter: 3, stride: 2, pad: 2x0, pad_after: 1x3}

  - name: flipped
    flipped: true
    c: 6
    k: 6
    problems:
      - {size: [11, 7x6, 3x4x5], filter: 3, pad: 1}
      - {groups: 3, size: 9x8, filter: 2x3, stride: 2x1, dilation: 1x2, pad: 2x0, pad_after: 0x1}
      - {transposed: true, size: 4x5, filter: 3x2, stride: 2, output_pad: 1}

  - name: bias-gradient
    direction: bgrad
    signature: [fp32, fp16, bf16, bf16/fp32]
    filter: 1
    problems:
      - {c: 1, k: [1, 33, 64], size: [65, 7x9, 2x3x4]}
      - {n: 5, c: 3, k: 6, groups: 3, size: 61x67}
