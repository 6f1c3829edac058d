# The cases in the vendors' own test suites.
name: vendor
problems:
  - name: hipdnn-forward
    signature: [fp32, fp16, bf16, fp16/fp32, bf16/fp32]
    n: 1
    problems:
      - {c: 1, k: 1, size: 4x4, filter: 3}
      - {c: 3, k: 6, size: 8x8, filter: 3, pad: 1}
      - {c: 1, k: 2, size: 8x8, filter: 3, stride: 2}
      - {c: 1, k: 1, size: 2x2, filter: 1}

  - name: hipdnn-weight-gradient
    direction: wgrad
    signature: [fp32, fp16, bf16]
    layout: [nchw, nhwc]
    problems:
      - {n: 16, c: 16, k: 16, size: 16x16, filter: 3, pad: 1}

  - name: composable-kernel-3d-forward
    layout: [nchw, nhwc]
    problems:
      - {n: 2, c: 16, k: 16, size: 7x7x7, filter: 3, stride: 2, pad: 1}
      - {n: 4, c: 32, k: 32, size: 14x14x14, filter: 3, pad: 1}
      - {n: 2, c: 24, k: 24, size: 8x8x8, filter: 1}
