name: my-kernel
signature: [fp32, fp16]
problems:
  - {name: padded, n: 1, c: 3, k: 6, size: 8x8, filter: 3, pad: 1}
  # Every list multiplies out: this line is 12 problems in each signature.
  - {n: 2, c: [15, 16, 17], k: 4, size: 14x11, filter: [1, 3x2], stride: [1, 2x1], pad: same}
  - {name: dilated, n: 1, c: 2, k: 2, size: 9x12, filter: 3, dilation: 2x3, pad: 0x1, pad_after: 2x0}
