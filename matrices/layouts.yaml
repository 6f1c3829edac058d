# Every way to lay tensors out: a layout for each, groups outermost, strides of their own, and offset pointers.
name: layouts
direction: [fwd, dgrad, wgrad]
signature: [fp32, bf16]
n: 2
filter: 3
pad: 1
problems:
  - name: packed
    layout:
      [nchw, nhwc, gnchw, gnhwc, gnhwc/nchw/nhwc, nchw/nhwc/gnchw,
       nchw/nchw/nhwc, nchw/nhwc/nchw, nchw/nhwc/nhwc, nhwc/nchw/nchw, nhwc/nchw/nhwc, nhwc/nhwc/nchw]
    problems:
      - {c: 6, k: 15, groups: 3, size: [11, 7x6, 3x4x5], stride: 2}
      - {c: 17, k: 33, size: 5x7}
      - {c: 5, k: 10, groups: 5, size: 5x7}

  - name: strided
    c: 4
    k: 6
    size: 5x7
    groups: [1, 2]
    problems:
      - {name: pitched-rows, x_strides: 160x40x8x1, y_strides: 300x50x10x1}
      - {name: sliced-channels, layout: nhwc, x_strides: 350x1x70x10, y_strides: 455x1x91x13}
      - {name: every-other-pixel, x_strides: 560x140x28x2}
      - {name: batch-innermost, x_strides: 1x70x14x2, y_strides: 1x70x14x2}
      - {name: width-before-height, x_strides: 140x35x1x5, y_strides: 210x35x1x5}
      - {name: filters-hwio, w_strides: 1x6x72x24}
      - {name: padded-filters, w_strides: 100x16x4x1}
      - {name: one-dimension, size: 9, x_strides: 100x1x11, w_strides: 40x1x5, y_strides: 90x13x1}
      - {name: three-dimensions, size: 2x3x4, x_strides: 500x50x20x5x1, y_strides: 500x1x200x50x11}

  - name: any-stride-on-size-one
    problems:
      - {n: 1, c: 4, k: 6, size: 5x7, x_strides: [0x35x7x1, 1x1x28x4], y_strides: 999x35x7x1}
      - {c: 1, k: 6, size: 5x7, x_strides: [35x1000x7x1, 35x0x7x1], w_strides: 9x2x3x1}
      - {c: 4, k: 6, size: 1x7, x_strides: 28x7x1x1, y_strides: 42x1x1x6}

  - name: offset
    layout: [nchw, nhwc]
    c: 16
    k: 16
    size: 4x8
    offset: [1x0x0, 0x1x0, 0x0x1, 2, 3x5x7]
