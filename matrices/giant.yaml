# Sizes at which 32-bit arithmetic fails. A name says what passes which limit, in one image or over a batch.
# One side has few channels and the sums are short, which keeps even a naive kernel quick. The largest needs 10 GiB.
name: giant
direction: [fwd, dgrad, wgrad]
signature: bf16
layout: [nchw, nhwc]
filter: 3
pad: 1
problems:
  - {name: bytes-2^31-image, signature: fp32, n: 1, c: 2060, k: 2, size: 511x514, stride: 2}
  - {name: bytes-2^31-batch, signature: fp32, n: 8, c: 2, k: 4100, size: 127x130, filter: 1x3, pad: 0x1}
  - {name: bytes-2^32-image, signature: fp32, n: 1, c: 2, k: 4100, size: 511x514, filter: 1, pad: 0}
  - {name: bytes-2^32-batch, signature: fp32, n: 17, c: 4100, k: 2, size: 127x130, stride: 3}

  - {name: elements-2^31-image, n: 1, c: 8200, k: 2, size: 511x514, stride: 3}
  - {name: elements-2^31-batch, n: 17, c: 2, k: 8200, size: 127x130, filter: 1, pad: 0}
  - {name: elements-2^31-depthwise, n: 33, c: 4100, k: 4100, groups: 4100, size: 127x130, stride: 3}
  - {name: elements-2^31-filter, layout: nchw, n: 1, c: 46400, k: 46400, size: 1x2, filter: 1, pad: 0}
  - {name: elements-2^31-axis, layout: nchw, n: 1, c: 1, k: 1, size: 2147600000, stride: 4099}
  - {name: elements-2^32-image, n: 1, c: 1, k: 16400, size: 511x514, filter: 1, pad: 0}
  - {name: elements-2^32-batch, n: 33, c: 8200, k: 2, size: 127x130, stride: 4}

  - {name: unfolded-2^31-image, n: 1, c: 912, k: 4, size: 511x514}
  - {name: unfolded-2^31-batch, n: 17, c: 912, k: 4, size: 127x130}
  - {name: unfolded-2^32-image, n: 1, c: 1824, k: 4, size: 511x514}
  - {name: unfolded-2^32-batch, n: 17, c: 1824, k: 4, size: 127x130}

  # A few elements that lie far apart, for engines that take strides. The emulator can run these, in 4.3 GB.
  - layout: nchw
    n: 3
    c: 4
    k: 4
    size: 4x5
    problems:
      - {name: far-apart-x, x_strides: 1073741900x20x5x1}
      - {name: far-apart-y, y_strides: 1073741900x20x5x1}

  # From public bug reports.
  - {name: rocm-libraries-4611, direction: fwd, signature: fp16, n: 1, c: 256, k: 256, size: 19x146x258, pad: 0}
  - {name: miopen-148, direction: fwd, signature: fp16, n: 4097, c: 2, k: 2, size: 512x512, filter: 8, stride: 8, pad: 0}
  - {name: pytorch-163539, direction: fwd, n: 1, c: 16, k: 16, size: 124x1282x722, filter: 1x3x3, pad: 0}
  - {name: pytorch-117736, direction: fwd, signature: fp16, n: 1, c: 514, k: 1, size: 2048x2048}
  - {name: pytorch-87354, direction: fwd, signature: fp32, n: 1, c: 32, k: 1, size: 512x512x256, filter: 1, pad: 0}
