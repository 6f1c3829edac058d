# The matrix to run before merging.
#
# An engine serves a slice of it: a direction, a signature, a layout and a rank, and perhaps only one group, only
# depthwise, only some filters or only aligned channels. So no covering array here mixes ranks or kinds of grouping,
# directions, signatures and layouts are always multiplied out, and each family keeps its other keys ordinary.
name: standard
direction: [fwd, dgrad, wgrad]
signature: [fp32, fp16, bf16, fp16/fp32, bf16/fp32]
layout: [nchw, nhwc]
full: [direction, signature, layout]
n: 2
problems:
  # The windows for which kernels are specialised.
  - name: common-windows
    filter: [1, 2, 3, 4, 5, 7]
    stride: [1, 2]
    pad: [0, same, 2]
    n: [1, 2, 3]
    cover: 1
    full: [direction, signature, layout, filter, stride]
    problems:
      - c: [3, 8, 17]
        k: [5, 8, 18]
        problems: &common-sizes
          - {size: [7, 34, 69]}
          - {size: [7x10, 12x9, 8x19]}
          - {size: [7x8x9, 8x7x7, 7x7x10], n: [1, 2], filter: [1, 2, 3, 5]}
      - {c: [3, 8, 33], k: c, groups: c, problems: *common-sizes}
      - {c: 32, k: 32, n: 2, pad: same, filter: [1, 3], stride: [1, 2], size: [24, 6x8, 2x4x4], cover: all}

  # Every pair of values of the window's keys, with other values on each axis.
  - name: windows
    cover: 2
    problems:
      - c: [3, 8]
        k: [5, 8]
        problems: &windows
          - {size: [9, 14, 23], filter: [1, 2, 3, 4, 5], stride: [1, 2, 3], dilation: [1, 2, 3], pad: [0, 1, 2, 5]}
          - size: [9x12, 14x7, 11x11]
            filter: [1, 3, 2x3, 3x1, 1x4]
            stride: [1, 2, 1x2, 3x1]
            dilation: [1, 2, 1x3, 2x1]
            pad: [0, 1, 0x2, 3x1]
          - size: [5x6x7, 8x5x6]
            filter: [1, 3, 1x2x3, 3x1x2, 2x3x1]
            stride: [1, 2, 1x2x3, 2x1x1]
            dilation: [1, 2, 2x1x3, 1x2x1]
            pad: [0, 1, 0x1x2, 2x0x1]
      - {groups: [2, 3], c: [2*groups, 8*groups], k: [3*groups, 8*groups], problems: *windows}
      - {c: [3, 8], k: c, groups: c, problems: *windows}

  # Each of these stands alone, so that an engine that declines the others still meets it.
  - name: relations
    problems:
      - c: 8
        k: 16
        problems: &relations
          - {name: one-pixel, size: [1, 1x1, 1x1x1], filter: [1, 3], pad: same}
          - {name: filter-is-image, size: [3, 3x3, 3x3x3, 6, 5x4, 2x3x4], filter: size}
          - {name: filter-is-image-padded, size: [3, 3x3, 3x3x3], filter: size, pad: 1, stride: [1, 3]}
          - {name: dilated-filter-is-image, size: [5, 5x5, 5x5x5], filter: 3, dilation: 2}
          - {name: one-output-with-remainder, size: [4, 4x4, 4x4x4], filter: 3, stride: 2}
          - {name: output-is-image-under-stride, size: [3, 3x3, 3x3x3], filter: 1, stride: 2, pad: 1}
          - {name: one-output-row, size: [3x9, 9x3, 3x5x4, 5x3x4, 4x5x3], filter: 3}
          - {name: flat-axis, size: [1x9, 9x1, 1x5x4, 5x1x4, 4x5x1], filter: 3, pad: 1}
          - {name: filter-is-stride, size: [13, 8x13, 4x5x9], filter: [2, 4], stride: filter}
          - {name: filter-is-stride-padded, size: [8, 8x6, 2x4x6], filter: 2, stride: 2, pad: 1}
          - {name: filter-is-stride-dilated, size: [8, 8x6, 4x4x6], filter: 2, stride: 2, dilation: 2}
          - {name: stride-past-filter, size: [14, 14x11, 6x7x9], filter: 3, stride: 4, pad: 1}
          - {name: stride-past-image, size: [2, 2x3, 2x1x3], filter: 3, stride: 4, pad: 1}
          - {name: remainder-under-stride, size: [10, 10x8, 4x6x8], filter: 3, stride: 2, pad: [0, 1]}
          - {name: pointwise-padded, size: [7, 5x7, 2x3x5], filter: 1, pad: 1}
          - {name: pointwise-dilated, size: [7, 5x7, 2x3x5], filter: 1, dilation: 2}
          - {name: dilated, size: [13, 9x13, 5x6x7], filter: 3, dilation: 2, pad: 2}
          - {name: stride-is-dilation, size: [13, 9x13, 5x6x7], filter: 3, stride: 2, dilation: 2, pad: 2}
          - {name: dilation-past-image, size: [3, 3x4, 2x3x4], filter: 3, dilation: 5, pad: 5}
          - {name: filter-past-image, size: [2, 2x3, 2x1x3], filter: 5, pad: 2}
          - {name: pad-is-filter, size: [5, 5x4, 2x3x4], filter: 3, pad: 3}
          - {name: pad-past-image, size: [2, 2x3, 1x2x1], n: 1, filter: [2, 3], pad: 4}
          - {name: pad-before-only, size: [8, 8x7, 3x4x5], filter: [1, 3], pad: 2, pad_after: 0}
          - {name: pad-after-only, size: [8, 8x7, 3x4x5], filter: [1, 3], pad: 0, pad_after: 1}
          - {name: uneven-strided, size: [9, 8x7, 3x4x5], filter: 3, stride: 2, dilation: 2, pad: 1, pad_after: 4}
          - {name: uneven-axes, size: 7x6, filter: 3, pad: 1x0, pad_after: 0x2}
          - {name: uneven-axes, size: 4x5x6, filter: 3, pad: 1x0x2, pad_after: 0x2x1}
      - {c: 8, k: 8, groups: 8, problems: *relations}
      - {name: all-ones, n: 1, c: 1, k: 1, size: [1, 1x1, 1x1x1], filter: [1, 3], pad: same}
      - {name: odd-totals, n: 1, c: 3, k: 3, groups: [1, 3], size: [5, 5x3, 3x5x3], filter: 3, pad: 1}
      - {name: stem, n: 1, c: 3, k: 16, size: [37, 19x22, 5x9x10], filter: 7, stride: 2, pad: 3}
      - {name: patches, c: 3, k: 8, size: [48, 32x48], filter: 16, stride: 16}

  - name: wide-filters
    n: 1
    c: 4
    k: 4
    groups: [1, 4]
    pad: same
    problems:
      - {size: 70, filter: [9, 17, 32, 33, 65, 129, 257]}
      - {size: 13x18, filter: [9, 11, 17, 31, 1x33, 33x1]}
      - {size: 5x6x8, filter: [7, 9x1x1, 1x9x9, 1x1x33]}

  - name: causal
    c: [5, 64]
    k: c
    groups: c
    size: [1, 3, 64, 151, 1025, 2056]
    pad_after: 0
    cover: 1
    problems:
      - {filter: 2, pad: 1}
      - {filter: 3, pad: 2}
      - {filter: 4, pad: 3}
      - {c: 8, groups: 1, size: 5x6x7, filter: 3, pad: 2x1x1, pad_after: 0x1x1}

  # One short of a tile, the whole tile and one more, on each axis of the GEMM in turn.
  - name: channel-tails
    size: [11, 3x5, 2x2x3]
    filter: [1, 3]
    pad: same
    problems:
      - c: &tails [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 96, 127, 128, 129, 255, 256, 257]
        k: 16
      - {c: 16, k: *tails}
      - {c: *tails, k: c, groups: c, filter: 3}
      - {c: [33, 128], k: [65, 128], n: 1}
      - {c: [256, 257], k: c, filter: 1}

  - name: group-tails
    filter: [1, 3]
    pad: same
    cover: 1
    problems:
      - groups: [2, 3, 5]
        c: [1*groups, 3*groups, 4*groups, 15*groups, 16*groups, 17*groups, 32*groups, 33*groups, 65*groups]
        k: [1*groups, 2*groups, 5*groups, 15*groups, 16*groups, 17*groups, 32*groups, 33*groups, 65*groups]
        problems: &small-sizes
          - {size: 11}
          - {size: 3x5}
          - {size: 2x2x3}
      - {groups: [32, 33, 65], c: [2*groups, 4*groups], k: [2*groups, 4*groups], problems: *small-sizes}
      - {groups: [3, 8, 17], c: groups, k: [2*groups, 3*groups, 4*groups], filter: 3, problems: *small-sizes}

  # The tails fall on the count of pixels, and on each spatial axis.
  - name: pixel-tails
    n: 1
    pad: same
    size:
      [4, 5, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 511, 512, 513, 1024, 1025,
       4x4, 1x17, 31x1, 4x8, 3x11, 7x9, 8x8, 5x13, 1x127, 8x16, 3x43, 15x17, 16x16, 1x257,
       2x32, 3x33, 2x64, 3x65, 2x129, 2x256, 17x15, 32x2, 33x3, 65x2, 257x2, 32x32, 33x35,
       1x3x5, 2x2x4, 17x1x1, 1x31x1, 2x4x4, 3x1x11, 3x3x7, 4x4x4, 5x13x1, 1x1x127, 4x4x8, 1x3x43, 3x5x17, 4x8x8,
       1x1x257, 2x2x33, 2x33x2, 33x2x2, 2x2x64, 2x2x65, 9x9x9, 3x3x129, 3x129x3, 129x3x3]
    problems:
      - {c: 8, k: 8, filter: [1, 3]}
      - {c: 4, k: 4, groups: 4, filter: 3}

  - name: batch-tails
    n: [4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257]
    c: 8
    k: 8
    size: [3, 1x3, 1x1x3]
    pad: same
    problems:
      - {filter: 3}
      - {filter: 1, n: [17, 64, 257]}
      - {filter: 3, groups: 8, n: [17, 64, 257]}

  # Several tiles on every axis at once, with tails and without.
  - name: many-tiles
    pad: same
    problems:
      - {n: 3, c: 70, k: 133, size: [91, 7x13, 3x5x7], filter: 1}
      - {n: 2, c: 128, k: 256, size: [128, 8x16, 4x4x8], filter: 1}
      - {n: 3, c: 35, k: 67, size: [91, 7x13, 3x3x5], filter: 3}
      - {n: 2, c: 64, k: 64, size: [128, 8x16, 4x4x4], filter: 3}
      - {n: 3, c: 40, k: 72, size: [91, 11x13, 3x5x7], filter: 3, stride: 2}
      - {n: 3, c: 70, k: 70, groups: 70, size: [301, 19x37, 5x6x19], filter: 3, stride: [1, 2]}
      - {n: 2, c: 72, k: 136, groups: 2, size: [75, 5x15, 3x3x4], filter: 3}
      - {n: 2, c: 16, k: 24, size: [3136, 56x56, 7x14x14], filter: 3}
      - {n: 1, c: 3, k: 8, size: [9001, 131x133, 17x18x35], filter: 3, stride: [1, 2]}
      - {n: 1, c: 1030, k: 40, size: [9, 3x3, 1x3x3], filter: 1}
      - {n: 1, c: 40, k: 1030, size: [9, 3x3, 1x3x3], filter: 1}
      - {n: 1, c: 1030, k: 1030, groups: 1030, size: [9, 3x3, 2x2x3], filter: 3}

  # The tails above have ordinary windows. A halo or a tile's origin that is wrong for another shows from the second tile.
  - name: windows-across-tiles
    problems:
      - size: [301, 3x141, 71x4, 3x3x71, 3x37x4, 37x4x3]
        problems:
          - c: 8
            k: 8
            problems: &other-windows
              - {filter: 1, stride: 2}
              - {filter: 3}
              - {filter: 3, stride: 2, pad: 1}
              - {filter: 3, dilation: 2, pad: 2}
              - {filter: 2, stride: 3, dilation: 2, pad: 2, pad_after: 1}
          - {c: 2, k: 2, groups: 2, problems: *other-windows}
          - {c: 2, k: 2, groups: [1, 2], filter: [5, 7], pad: same, size: [301, 3x71, 35x4, 1x2x35]}
      - size: [9, 4x5, 3x3x4]
        n: 1
        problems:
          - {c: 64, k: 32, problems: *other-windows}
          - {c: 5, k: 133, problems: *other-windows}
          - {c: 67, k: 67, groups: 67, problems: *other-windows}
          - {c: 3, k: 6, groups: 3, n: 9, problems: *other-windows}
          - {c: 34, k: 2, groups: 2, problems: *other-windows}
          - {c: 33, k: 5, filter: 5, pad: 2}
      - c: 2
        k: 2
        groups: [1, 2]
        problems:
          - size: [77, 14x37, 3x14x15]
            problems:
              - {filter: 3, dilation: 12, pad: 12}
              - {filter: 3, stride: 2, dilation: 4, pad: 3}
              - {filter: 3, stride: 4, dilation: 2, pad: 1}
              - {filter: [6, 8], stride: 5, pad: 3}
          - {size: 37x39, filter: 3x2, stride: 2x1, dilation: 1x2, pad: 1x0}
          - {size: 9x19x35, filter: 1x2x3, stride: 1x2x1, dilation: 1x1x2, pad: 0x2x1}

  # Long enough for narrow partial sums to show, and for split-K to have a last, short part.
  - name: long-sums
    pad: same
    filter: [1, 3]
    problems:
      - {direction: fwd, n: 1, c: [1032, 4099], k: 8, size: [5, 2x3, 2x1x2]}
      - {direction: dgrad, n: 1, c: 8, k: [1032, 4099], size: [5, 2x3, 2x1x2]}
      - {n: 3, c: 8, k: 8, groups: [1, 8], size: [1399, 37x38, 9x11x14]}
      - {direction: wgrad, n: 4, c: 16, k: 16, size: [4096, 64x64, 16x16x16], filter: 1}
      - {direction: wgrad, n: 5, c: 2, k: 2, groups: [1, 2], size: [14009, 113x124, 23x25x24], filter: 3}
      - {direction: wgrad, n: 7, c: 1, k: 1, size: [150001, 383x392, 51x53x56], filter: 1}

  # The paths for long sums and for aligned channels have windows and groups of their own.
  - name: long-sums-with-windows
    problems:
      - {direction: wgrad, c: 4, k: 4, groups: [1, 4], size: [9001, 95x97, 19x22x23], problems: *other-windows}
      - {n: 1, c: 264, k: 264, groups: 2, size: [3, 1x3, 1x1x3], filter: [1, 3], pad: same}
      - {direction: fwd, n: 1, c: 515, k: 8, size: [9, 4x5, 3x3x4], problems: *other-windows}
      - {direction: dgrad, n: 1, c: 8, k: 515, size: [9, 4x5, 3x3x4], problems: *other-windows}
  - name: aligned-layers
    n: 1
    size: [16, 4x8, 2x2x4]
    pad: same
    problems:
      - {c: [64, 128], k: [64, 128], filter: 1, stride: 2}
      - {c: 64, k: 64, filter: 3, stride: 2}
      - {c: [48, 96, 160, 192], k: c, filter: 1}
      - {c: [4, 12, 24], k: [12, 20, 24], groups: 2, filter: [1, 3], cover: 1}
      - {c: 2, k: 2, groups: [1, 2], size: [77, 3x77, 37x3, 1x2x37], filter: 3, dilation: [18, 36]}

  # Past 16 bits on one axis, with the rest tiny. The `limits` matrix has the values on either side.
  - name: past-16-bits
    n: 1
    c: 1
    k: 1
    size: [2, 1x2, 1x1x2]
    filter: [1, 3]
    pad: same
    problems:
      - {n: 65537}
      - {c: 65537}
      - {k: 65537}
      - {c: 65537, k: c, groups: c, filter: 3}
      - {size: [65537, 1x65537, 65537x1, 1x1x65537, 1x65537x1, 65537x1x1]}
      - problems: [{size: 2, filter: 65537}, {size: 1x2, filter: 1x65537}, {size: 1x1x2, filter: 1x1x65537}]
      - {n: 257, c: 8, k: 256, size: [1, 1x1, 1x1x1], filter: 1}
      - direction: fwd
        filter: 1
        post_ops: bias+relu
        graph: [fused, linked]
        problems: [{k: 65537}, {c: 65537, k: c, groups: c, graph: linked}, {size: [65537, 1x65537, 1x1x65537]}]

  # More results than a capped grid, of 4,096 blocks of 256 threads, covers in one pass.
  - {name: past-one-grid, direction: [fwd, dgrad], n: 1, c: 8, k: 8, size: [131101, 361x365, 50x51x52], filter: 1}

  # Each differs from the first in one field, and most keep its output's shape: a cache whose key lacks the field fails.
  - name: neighbours
    c: 8
    k: 8
    filter: 3
    stride: 2
    pad: 1
    problems:
      - size: 12
        problems: &neighbours
          - {}
          - {n: 4}
          - {c: 16}
          - {k: 16}
          - {groups: [2, 8]}
          - {filter: 4}
          - {stride: [1, 3]}
          - {dilation: 2}
          - {pad_after: 0}
          - {pad: 2, pad_after: 1}
          - {pad: 0, pad_after: 1}
      - {size: 11}
      - {size: 12x10, problems: *neighbours}
      - {size: [11x10, 12x9, 10x12]}
      - {size: 4x6x8, problems: *neighbours}
      - {size: [3x6x8, 4x5x8, 4x6x7]}
      - {size: [12, 12x8, 4x8x12], stride: 4, dilation: [1, 2]}
      - {size: [12, 12x8, 4x8x12], stride: 5}

  # Further layouts and types meet a shorter list, with something of every family above.
  - layout: [nchw/nhwc/nchw, nhwc/nchw/nhwc, nchw/nchw/nhwc, nhwc/nhwc/nchw, nchw/nhwc/nhwc, nhwc/nchw/nchw, gnchw, gnhwc]
    name: further-layouts
    problems: &short-list
      - {c: 1, k: 9, size: [10, 6x7, 3x4x5], filter: 3, pad: 1}
      - {c: 33, k: 65, n: 3, size: [43, 5x9, 2x3x4], filter: [1, 3], pad: same}
      - {c: 64, k: 32, size: [64, 8x8, 2x4x4], filter: [1, 3], pad: same}
      - {c: 16, k: 8, size: [10, 10x7, 4x5x6], filter: [1, 3], stride: 2, pad: 1}
      - {c: 6, k: 15, groups: 3, size: [13, 9x8, 5x6x7], filter: 2, stride: 2, dilation: 2, pad: 3, pad_after: 1}
      - {c: 32, k: 48, groups: 2, size: [17, 5x7, 2x3x4], filter: 3, pad: 1}
      - {c: 17, k: 17, groups: 17, size: [35, 7x9, 3x4x5], filter: 3, stride: [1, 2], pad: 1}
      - {c: 257, k: 129, size: [3, 1x3, 1x1x3], filter: 1}
      - {c: 4, k: 4, n: 3, size: [1399, 37x38, 9x11x14], filter: 3, pad: 1}
      - {c: 5, k: 3, size: 11x9, filter: 3x2, stride: 2x1, dilation: 1x2, pad: 1x0}
      - {c: 5, k: 3, size: 5x7x9, filter: 1x2x3, stride: 1x3x2, dilation: 1x2x1, pad: 0x2x1}
  - name: further-types
    signature:
      [fp64, tf32, int8/int32, int8, uint8/int8/int32/int32,
       fp8e4m3/fp32, fp8e5m2/fp32, fp8e4m3fnuz/fp32, fp8e5m2fnuz/fp32]
    problems:
      - problems: *short-list
      - {c: 8, k: 8, groups: [1, 8], size: [9, 6x7, 3x4x5], filter: 5, pad: 2}
      - {direction: fwd, n: 1, c: [1031, 4104], k: 8, size: [5, 2x3, 2x1x2], filter: [1, 3], pad: same}
      - {direction: dgrad, n: 1, c: 8, k: [1031, 4104], size: [5, 2x3, 2x1x2], filter: [1, 3], pad: same}
      - {direction: fwd, c: 17, k: 9, size: [11, 3x5, 2x2x3], filter: 3, pad: 1, post_ops: [bias, scale+bias+relu, sum]}

  # The kinds of problem that an engine opts in to.
  - name: offset
    offset: [1x0x0, 0x1x0, 0x0x1, 2, 4]
    problems:
      - {c: 16, k: 16, size: [16, 4x8, 2x2x8], filter: 3, pad: 1}
      - {c: 16, k: 16, size: [16, 4x8, 2x2x8], filter: 1, offset: 1}
      - {c: 16, k: 16, groups: 16, size: [16, 4x8, 2x2x8], filter: 3, pad: 1, offset: 1}
  - name: strided
    c: 8
    k: 8
    pad: same
    problems:
      - size: 8
        filter: [1, 3]
        problems:
          - {x_strides: [100x11x1, 200x1x19, 300x18x2]}
          - {y_strides: [100x11x1, 200x1x19]}
          - {filter: 3, w_strides: 50x5x1}
          - {filter: 3, groups: 8, x_strides: 100x11x1, y_strides: 200x1x19}
          - {n: 1, filter: 3, x_strides: 1x8x1, y_strides: 3x1x8}
      - size: 5x8
        filter: [1, 3]
        problems:
          - {x_strides: [600x60x11x1, 700x1x110x13, 900x100x18x2]}
          - {y_strides: [600x60x11x1, 700x1x110x13]}
          - {filter: 3, w_strides: 200x20x5x1}
          - {filter: 3, groups: 8, x_strides: 600x60x11x1, y_strides: 700x1x110x13}
          - {n: 1, filter: 3, x_strides: 1x40x8x1, y_strides: 3x1x64x8}
      - size: 2x3x4
        filter: [1, 3]
        problems:
          - {x_strides: [500x50x20x5x1, 500x1x200x50x11]}
          - {y_strides: [500x50x20x5x1, 500x1x200x50x11]}
          - {filter: 3, w_strides: 600x70x20x5x1}
          - {filter: 3, groups: 8, x_strides: 500x50x20x5x1, y_strides: 500x1x200x50x11}
          - {n: 1, filter: 3, x_strides: 1x24x12x4x1, y_strides: 3x1x96x32x8}
  - name: transposed
    transposed: true
    size: [9, 5x4, 2x3x4]
    problems:
      - {c: 17, k: 33, filter: 3, pad: 1}
      - {c: 16, k: 8, filter: [2, 4], stride: 2}
      - {c: 8, k: 8, groups: [1, 8], filter: 3, stride: 2, pad: 1, output_pad: [0, 1]}
      - {c: 6, k: 9, groups: [1, 3], filter: 2, stride: 3, dilation: 2, pad: 1, pad_after: 0, output_pad: 2}
      - {c: 3, k: 5, filter: 3, dilation: 2, output_pad: 1}
  - name: flipped
    flipped: true
    c: 8
    k: 8
    size: [11, 7x6, 4x5x6]
    problems:
      - {groups: [1, 8], filter: 3, pad: 1}
      - {groups: 2, filter: 2, stride: 2, dilation: 2, pad: 2, pad_after: 1}
  - name: post-ops
    direction: [fwd, dgrad]
    c: 17
    k: 33
    size: [11, 3x5, 2x2x3]
    filter: 3
    pad: 1
    problems:
      - post_ops:
          [bias, relu, bias+relu, scale+bias, sum, "bias+sum:0.5+leaky_relu", "leaky_relu:0.2", "leaky_relu:1.5",
           "clip:-1:2", sigmoid, tanh, bias+silu, gelu, gelu_tanh, add+relu, "mul:c+min:scalar+max:nw"]
      - {c: 16, k: 128, filter: 1, pad: 0, post_ops: [bias, bias+relu]}
      - {c: 18, k: 18, groups: [3, 18], stride: 2, post_ops: [bias, bias+relu]}
      - {post_ops: ["sum:0.3", "clip:-0.7:1.3"]}
      - post_ops: [bias, add+relu, scale+bias, "sum:0.3"]
        problems:
          - {n: 1, c: 1032, k: 8, direction: fwd}
          - {n: 1, c: 8, k: 1032, direction: dgrad}
          - {c: 8, k: 8, size: [301, 17x19, 5x7x9]}
          - {c: 8, k: 8, filter: 1, stride: 2, pad: [0, 1]}
          - {c: 6, k: 12, groups: [3, 6]}
      - {post_ops: bias+relu, graph: [linked, "linked:fp32"]}
  - name: bias-gradient
    direction: bgrad
    c: groups
    filter: 1
    problems:
      - {groups: 1, k: [1, 33, 64, 257], size: [65, 7x9, 4x4x4]}
      - {groups: 3, k: 15, n: 5, size: [4099, 61x67, 15x16x17]}
      - {groups: 1, k: 8, n: [1, 3], size: [1, 32, 256, 257, 1x1, 4x8, 16x16, 1x257, 1x1x1, 2x4x4, 4x8x8, 1x1x257]}
      - {groups: 1, k: 2, n: [257, 65537], size: [2, 1x2, 1x1x2]}
      - {groups: 1, k: 65537, size: [2, 1x2, 1x1x2]}
