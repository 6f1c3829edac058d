# Characteristic layers of today's networks, at their real sizes, without their biases. These want a GPU.
name: models
direction: [fwd, dgrad, wgrad]
signature: [fp32, fp16, bf16]
layout: [nchw, nhwc]
problems:
  - name: mobilenet-v2
    n: 8
    problems:
      - {c: 3, k: 32, size: 224x224, filter: 3, stride: 2, pad: 1}
      - k: c
        groups: c
        filter: 3
        pad: 1
        problems:
          - {c: 32, size: 112x112}
          - {c: 96, size: 112x112, stride: 2}
          - {c: 144, size: 56x56, stride: [1, 2]}
          - {c: 192, size: 28x28, stride: [1, 2]}
          - {c: [384, 576], size: 14x14}
          - {c: 576, size: 14x14, stride: 2}
          - {c: 960, size: 7x7}
      - filter: 1
        problems:
          - {c: 32, k: 16, size: 112x112}
          - {c: 16, k: 96, size: 112x112}
          - {c: 144, k: 24, size: 56x56}
          - {c: 32, k: 192, size: 28x28}
          - {c: 576, k: 96, size: 14x14}
          - {c: 960, k: 160, size: 7x7}
          - {c: 320, k: 1280, size: 7x7}

  - name: convnext-tiny
    n: 8
    problems:
      - {c: 3, k: 96, size: 224x224, filter: 4, stride: 4}
      - k: c
        groups: c
        filter: 7
        pad: 3
        problems: [{c: 96, size: 56x56}, {c: 192, size: 28x28}, {c: 384, size: 14x14}, {c: 768, size: 7x7}]
      - k: 2*c
        filter: 2
        stride: 2
        problems: [{c: 96, size: 56x56}, {c: 192, size: 28x28}, {c: 384, size: 14x14}]

  # Stable Diffusion 1.5 at 512x512.
  - name: diffusion-unet
    n: 2
    filter: 3
    pad: 1
    problems:
      - {c: [4, 320, 640, 960], k: 320, size: 64x64}
      - {c: 320, k: 320, size: 64x64, stride: 2}
      - {c: [320, 640, 1920], k: 640, size: 32x32}
      - {c: [640, 1280, 2560], k: 1280, size: 16x16}
      - {c: [1280, 2560], k: 1280, size: 8x8}
      - {c: 320, k: 4, size: 64x64}
      - {c: 960, k: 320, size: 64x64, filter: 1, pad: 0}
      - {c: 2560, k: 1280, size: 16x16, filter: 1, pad: 0}
  - name: diffusion-vae
    n: 1
    filter: 3
    pad: 1
    problems:
      - {c: [3, 128, 256], k: 128, size: 512x512}
      - {c: 128, k: 128, size: 512x512, stride: 2, pad: 0, pad_after: 1}
      - {c: 256, k: 256, size: 256x256}
      - {c: 512, k: 512, size: 128x128}
      - {c: [4, 512], k: 512, size: 64x64}
      - {c: 512, k: 8, size: 64x64}
      - {c: 128, k: 3, size: 512x512}

  # As nnU-Net builds it, on a patch of 128 voxels a side.
  - name: unet-3d
    n: 1
    filter: 3
    pad: 1
    problems:
      - {c: [1, 32], k: 32, size: 128x128x128}
      - {c: 32, k: 64, size: 128x128x128, stride: 2}
      - {c: [64, 128], k: 64, size: 64x64x64}
      - {c: 256, k: 256, size: 16x16x16}
      - {c: 320, k: 320, size: 4x4x4}
      - {c: 128, k: 64, size: 32x32x32, filter: 2, stride: 2, pad: 0, transposed: true}
      - {c: 32, k: 3, size: 128x128x128, filter: 1, pad: 0}

  # After Wan's: causal in time, on a chunk of four frames of 240x416.
  - name: video-vae
    n: 1
    filter: 3
    pad: 2x1x1
    pad_after: 0x1x1
    problems:
      - {c: [3, 96], k: 96, size: 4x240x416}
      - {c: [96, 192], k: 192, size: 4x120x208}
      - {c: 384, k: 384, size: 2x60x104}
      - {c: 16, k: 384, size: 1x30x52}
      - {c: 96, k: 3, size: 4x240x416}
      - {c: 192, k: 192, size: 5x60x104, filter: 3x1x1, stride: 2x1x1, pad: 0, pad_after: 0}

  - name: whisper-stem
    n: 2
    size: 3000
    filter: 3
    pad: 1
    problems:
      - {c: 80, k: 384}
      - {c: 128, k: 1280}
      - {c: [384, 1280], k: c, stride: 2}

  # Mamba's.
  - {name: causal-depthwise, n: 2, c: [1536, 5120], k: c, groups: c, size: 2048, filter: 4, pad: 3, pad_after: 0}
