# Every distinct convolution of ResNet-50 at 224x224.
name: resnet50
direction: [fwd, dgrad, wgrad]
signature: [fp32, fp16, bf16]
layout: [nchw, nhwc]
n: 64
# This is v1.5, as torchvision and MLPerf have it: a stage's stride is in its first 3x3.
problems:
  - {name: conv1, c: 3, k: 64, size: 224x224, filter: 7, stride: 2, pad: 3}

  - {name: res2a-reduce, c: 64, k: 64, size: 56x56, filter: 1}
  - {name: res2-3x3, c: 64, k: 64, size: 56x56, filter: 3, pad: 1}
  - {name: res2-expand, c: 64, k: 256, size: 56x56, filter: 1}
  - {name: res2-reduce, c: 256, k: 64, size: 56x56, filter: 1}

  - {name: res3a-reduce, c: 256, k: 128, size: 56x56, filter: 1}
  - {name: res3a-3x3, c: 128, k: 128, size: 56x56, filter: 3, stride: 2, pad: 1}
  - {name: res3a-shortcut, c: 256, k: 512, size: 56x56, filter: 1, stride: 2}
  - {name: res3-expand, c: 128, k: 512, size: 28x28, filter: 1}
  - {name: res3-reduce, c: 512, k: 128, size: 28x28, filter: 1}
  - {name: res3-3x3, c: 128, k: 128, size: 28x28, filter: 3, pad: 1}

  - {name: res4a-reduce, c: 512, k: 256, size: 28x28, filter: 1}
  - {name: res4a-3x3, c: 256, k: 256, size: 28x28, filter: 3, stride: 2, pad: 1}
  - {name: res4a-shortcut, c: 512, k: 1024, size: 28x28, filter: 1, stride: 2}
  - {name: res4-expand, c: 256, k: 1024, size: 14x14, filter: 1}
  - {name: res4-reduce, c: 1024, k: 256, size: 14x14, filter: 1}
  - {name: res4-3x3, c: 256, k: 256, size: 14x14, filter: 3, pad: 1}

  - {name: res5a-reduce, c: 1024, k: 512, size: 14x14, filter: 1}
  - {name: res5a-3x3, c: 512, k: 512, size: 14x14, filter: 3, stride: 2, pad: 1}
  - {name: res5a-shortcut, c: 1024, k: 2048, size: 14x14, filter: 1, stride: 2}
  - {name: res5-expand, c: 512, k: 2048, size: 7x7, filter: 1}
  - {name: res5-reduce, c: 2048, k: 512, size: 7x7, filter: 1}
  - {name: res5-3x3, c: 512, k: 512, size: 7x7, filter: 3, pad: 1}
