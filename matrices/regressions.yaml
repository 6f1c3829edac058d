# Small problems on which a released library once failed, each named after its public report.
name: regressions
n: 1
problems:
  - {name: pytorch-120547, c: 16, k: 16, groups: 16, size: 1, filter: 32, pad: 16, x_strides: 16x1x16}
  - {name: pytorch-25101, direction: dgrad, c: 9, k: 3, size: 32x32, filter: 5, stride: 3, pad: 1}
  - {name: pytorch-163347, signature: bf16, c: 1, k: 1, size: 2x2, filter: 2}
  - {name: pytorch-105941, signature: fp16, c: 2, k: 1, size: 2x2, filter: 1, stride: 2}
  - {name: pytorch-50042, direction: wgrad, c: 24, k: 24, groups: 24, size: 6x6, filter: 3, stride: 2, pad: 1}
  - {name: pytorch-82060, layout: [nchw/nhwc/nchw, nchw/nhwc/nhwc], c: 1, k: 64, size: 100x100, filter: 3, pad: 1}
  - {name: pytorch-99519, transposed: true, layout: nhwc, c: 1, k: 2, size: 2x2, filter: 5}
  - {name: pytorch-129207, c: 1, k: 65537, size: 3, filter: 3, pad: 1}
  - {name: miopen-917, direction: dgrad, signature: fp16, n: 8, c: 16, k: 32, size: 14x14, filter: 1, pad: 1}
  - {name: miopen-1189, signature: fp16, n: 128, c: 832, k: 128, size: 7x7, filter: 1, dilation: 2}
  - {name: miopen-1672, direction: dgrad, n: 8, c: 32, k: 32, size: 1x18x18, filter: 1}
  - {name: rocm-libraries-8029, direction: wgrad, signature: bf16, layout: nhwc,
     n: 8, c: 16, k: 16, size: 16x16x16, filter: 1}
  - {name: onednn-5080, signature: int8/int32, layout: nhwc,
     c: 1, k: 1, size: 32x64, filter: 2x4, stride: 2x1, pad: 0x1, pad_after: 0x2}
  - {name: iree-23786, direction: wgrad, signature: bf16, layout: nhwc,
     n: 16, c: 288, k: 288, groups: 3, size: 48x32, filter: 3, stride: 2, pad: 1}
