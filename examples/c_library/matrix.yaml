name: my-library
direction: wgrad
layout: nhwc
problems:
  - {n: [1, 3], c: 5, k: 7, size: 33, filter: [1, 4], stride: [1, 3], pad: same}
  - {name: long, n: 8, c: 2, k: 3, size: 4000, filter: 3, dilation: 2, pad: 2}
