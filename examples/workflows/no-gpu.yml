# Checks a HIP kernel on the emulator, on an ordinary runner. Copy it to .github/workflows/, and set ENGINE.
# Your requirements.txt has the line `conv-conformance @ git+URL@COMMIT`.
name: Convolutions on the emulator

on: [push, pull_request]

permissions:
  contents: read

env:
  ENGINE: kernels/engine.py:my_kernel

jobs:
  conformance:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        arch: [gfx942, gfx1100] # waves of 64 and of 32
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - name: Check the kernel
        run: >
          conformance run standard --engine "$ENGINE" --device emulator --arch ${{ matrix.arch }}
          --require-device -n auto --json results/results.jsonl
      - name: Write the reports
        if: ${{ !cancelled() }}
        run: >
          conformance report results/results.jsonl
          --html results/report.html --junit results/junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: conformance-${{ matrix.arch }}
          path: results/
