# Convolutions with post-ops, as one fused kernel and as a linked graph of launches.
name: fused
signature: [fp32, fp16, bf16]
layout: [nchw, nhwc]
graph: [fused, linked]
n: 2
c: 5
k: 7
size: 6x5
filter: 3
pad: 1
problems:
  - name: benchdnn-self-test
    signature: fp32
    c: 64
    k: 128
    size: 7x7
    stride: 2
    pad: 0
    post_ops: relu+add:1x128x1x1

  - name: each-step
    post_ops: [bias, scale, sum, relu, leaky_relu, clip, sigmoid, tanh, silu, gelu, gelu_tanh, add, mul, min, max]

  - name: parameters
    graph: fused
    post_ops: ["sum:-0.5", "leaky_relu:0.2", "clip:-1:2"]

  - name: broadcasting
    signature: [fp32, bf16]
    post_ops: ["add:scalar", "mul:c", "min:nc", "max:hw", "add:w", "mul:n", "add:nchw:fp32"]
    cover: 2

  - name: chains
    post_ops:
      - bias+relu
      - scale+bias+clip:-1:2
      - bias+sum:0.5+leaky_relu:0.2
      - relu+sum:-2
      - bias+gelu+mul:c+add+tanh
      - add:c+add:hw+sigmoid
    cover: 2

  - name: geometries
    direction: [fwd, dgrad]
    signature: [fp32, fp16/fp32]
    post_ops: bias+relu+add
    problems:
      - {c: 33, k: 65, size: 9x8, filter: 1, pad: 0}
      - {c: 6, k: 9, groups: 3, stride: 2}
      - {c: 9, k: 9, groups: 9, size: 37}
      - {size: 3x4x5, dilation: 2, pad: 2}

  - name: intermediates
    signature: [fp16, bf16]
    post_ops: bias+silu+sum
    graph: ["linked:fp32", "linked:nchw", "linked:fp32:nhwc"]

  - name: quantised
    signature: [int8, uint8/int8/uint8/int32]
    graph: fused
    post_ops: [scale, scale+bias+relu]
